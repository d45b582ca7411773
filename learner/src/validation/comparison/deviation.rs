//! The one test of whether a recording differs from a model by more than chance.
//!
//! A value that the model is sure of is tested by counting the executions that contradict it. A
//! value that it leaves to chance gets a z-test of the mean.
//!
//! ```text
//! repeat len(files) times    7 of 300 fresh executions make another number of calls: a change
//! if chance(0.3)             0.34 calls per execution, with a standard error of 0.04: no change
//! ```

use serde::{Deserialize, Serialize};

/// A mean differs if it is off by this many standard errors, and by more than its tolerance.
const STANDARD_ERRORS: f64 = 4.5;
/// The usual tolerance, as a share of the expected mean.
pub(super) const TOLERANCE: f64 = 0.1;
/// The variance is known only roughly below `FEW_EXECUTIONS`, and not at all below
/// `LEAST_EXECUTIONS`.
const FEW_EXECUTIONS: u64 = 10;
const LEAST_EXECUTIONS: u64 = 3;
/// By chance, an execution exceeds all its runs at most once in 13 times. This many seldom do.
const FEW_OUTLIERS: u64 = 5;
/// A doubled count has at most this many times the variance.
const DOUBLED_VARIANCE: f64 = 4.0;
/// In its own trace, a model may be contradicted by this share of the executions.
const STRAY_CONTRADICTIONS: f64 = 0.01;
/// In a fresh trace, contradictions count if luck would give them less often than this.
const LUCK: f64 = 0.01;
/// No trace is asked to be longer than this.
const MAX_EXECUTIONS: u64 = 1 << 20;

/// Which recording a model is compared with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TraceKind {
    /// The recording that it was learned from.
    Own,
    /// Another recording. The behaviour was `learned` from this many executions.
    Fresh { learned: u64 },
}

/// How far the recorded values of one quantity are from the predicted ones, per execution.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Deviation {
    pub(crate) expected: f64,
    pub(crate) seen: f64,
    /// The standard error of `seen - expected`; infinite if it is not known.
    pub(super) standard_error: f64,
    /// A smaller difference does not matter, however certain it is.
    pub(super) tolerance: f64,
    /// The executions that contradict a value that the model is sure of.
    pub(crate) contradictions: u64,
    /// The contradicting executions that have more than the model gives.
    pub(crate) excesses: u64,
    /// The number of contradictions that is significant.
    pub(super) too_many: u64,
    /// How many executions it takes to show a doubling, or `None` if no number would do.
    pub(crate) needed: Option<u64>,
    /// Whether the model would have to be learned from that many as well.
    pub(crate) needs_larger_model: bool,
}

impl Deviation {
    /// A difference between two means.
    pub(super) fn of_means(expected: f64, seen: f64, standard_error: f64, tolerance: f64) -> Self {
        Self { expected, seen, standard_error, tolerance, ..Self::default() }
    }

    pub(crate) fn is_significant(&self) -> bool {
        let is_contradicted = self.contradictions >= self.too_many.max(1);
        let limit = self.tolerance.max(STANDARD_ERRORS * self.standard_error);
        is_contradicted || (self.seen - self.expected).abs() > limit
    }
}

/// The weighted sums from which a mean and a variance follow.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    pub(super) fn add(&mut self, value: f64, weight: f64) {
        self.sum += weight * value;
        self.squares += weight * value * value;
    }

    pub(super) fn include(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// Values that were not added count as 0.
    pub(super) fn mean(&self, all: Weights) -> f64 {
        self.sum / all.total()
    }

    pub(super) fn variance(&self, all: Weights) -> f64 {
        (self.squares / all.total() - self.mean(all).powi(2)).max(0.0)
    }
}

/// The weights of some executions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Weights {
    pub(super) count: u64,
    /// The sum of the weights, and of their squares.
    moments: Moments,
}

impl Weights {
    pub(super) fn add(&mut self, weight: f64) {
        self.count += 1;
        self.moments.add(weight, 1.0);
    }

    pub(super) fn include(&mut self, other: Self) {
        self.count += other.count;
        self.moments.include(other.moments);
    }

    fn total(&self) -> f64 {
        self.moments.sum.max(f64::MIN_POSITIVE)
    }

    /// How many executions of equal weight would tell as much (Kish's effective sample size).
    pub(super) fn effective(&self) -> f64 {
        if self.count == 0 { 0.0 } else { self.moments.sum.powi(2) / self.moments.squares }
    }
}

/// Collects one quantity over replayed executions.
#[derive(Clone, Copy, Default)]
pub(super) struct Statistics {
    expected: Moments,
    seen: Moments,
    /// Among the executions whose value the model is sure of: those in which it expects more than
    /// 0, those that contradict it, and those that exceed it.
    exercised: u64,
    contradictions: u64,
    excesses: u64,
    /// Among the other executions: seen minus expected, and the variance that the model gives.
    residuals: Moments,
    variances: Moments,
    is_random: bool,
    /// The executions with more than twice what any run gave.
    outliers: u64,
    /// A difference that does not matter, on top of the usual tolerance. Only calls and bytes have
    /// one, as they add up and the values of a field do not.
    slack: Option<Moments>,
}

impl Statistics {
    /// Adds an execution whose value the model is sure of.
    pub(super) fn add_certain(&mut self, expected: f64, seen: f64, differs: bool, weight: f64) {
        self.expected.add(expected, weight);
        self.seen.add(seen, weight);
        self.exercised += u64::from(expected != 0.0);
        self.contradictions += u64::from(differs);
        self.excesses += u64::from(differs && seen >= expected);
    }

    /// Adds an execution whose value the model leaves to chance, with the values of some `runs`.
    pub(super) fn add_random(&mut self, runs: &[f64], seen: f64, weight: f64) {
        let mean = runs.iter().sum::<f64>() / runs.len() as f64;
        let squares: f64 = runs.iter().map(|run| (run - mean).powi(2)).sum();
        self.expected.add(mean, weight);
        self.seen.add(seen, weight);
        self.residuals.add(seen - mean, weight);
        self.variances.add(squares / runs.len() as f64, weight);
        self.is_random = true;
        self.outliers += u64::from(runs.iter().all(|run| seen > 2.0 * run));
    }

    pub(super) fn allow(&mut self, slack: f64, weight: f64) {
        self.slack.get_or_insert_default().add(slack, weight);
    }

    pub(super) fn deviation(&self, all: Weights, trace: TraceKind) -> Deviation {
        let expected = self.expected.mean(all);
        // If the recording scatters more than the model says, its variance is used.
        let variance = self.variances.mean(all).max(self.residuals.variance(all));
        let standard_error = if self.outliers >= FEW_OUTLIERS && 2 * self.outliers > all.count {
            // Most executions are far beyond the model. Their wide scatter must not hide that.
            0.0
        } else if self.is_random && all.count >= LEAST_EXECUTIONS {
            let roughness = (FEW_EXECUTIONS as f64 / all.count as f64).max(1.0);
            (roughness * variance * trace.scatter(all.effective())).sqrt()
        } else if !self.is_random && self.slack.is_some() && self.contradictions > 1 {
            // A few contradictions count if they move the mean, as N+1 queries in rare requests do.
            0.0
        } else {
            f64::INFINITY
        };
        let needed = self.needed(all, |_| trace);
        Deviation {
            expected,
            seen: self.seen.mean(all),
            standard_error,
            tolerance: TOLERANCE * expected.abs() + self.slack.unwrap_or_default().mean(all),
            contradictions: self.contradictions,
            excesses: self.excesses,
            too_many: trace.too_many(all.count),
            needed: needed.or_else(|| self.needed(all, |learned| TraceKind::Fresh { learned })),
            needs_larger_model: needed.is_none(),
        }
    }

    /// How many executions like these would show a doubling, in the `trace` of that length.
    fn needed(&self, all: Weights, trace: impl Fn(u64) -> TraceKind) -> Option<u64> {
        let modelled = self.variances.mean(all);
        let recorded = self.residuals.variance(all);
        let variance = if modelled > 0.0 {
            recorded.clamp(modelled, DOUBLED_VARIANCE * modelled)
        } else {
            recorded
        };
        let efficiency = all.effective() / all.count as f64;
        least(|executions| {
            let trace = trace(executions);
            if !self.is_random {
                return executions * self.exercised / all.count.max(1)
                    >= trace.too_many(executions);
            }
            // One more standard error leaves room for the doubled mean to scatter.
            let error = (variance * trace.scatter(efficiency * executions as f64)).sqrt();
            executions >= FEW_EXECUTIONS
                && self.expected.mean(all) > (STANDARD_ERRORS + 1.0) * error
        })
    }
}

impl TraceKind {
    /// The variance of the difference between its mean and the model's, for values of variance 1.
    fn scatter(self, executions: f64) -> f64 {
        match self {
            Self::Own => 1.0 / executions,
            Self::Fresh { learned } => 1.0 / executions + 1.0 / learned.max(1) as f64,
        }
    }

    /// The least number of contradictions among this many `executions` that luck does not explain.
    ///
    /// If the model merely missed a rare case, each one falls into the fresh trace with that
    /// trace's share of all executions. For equally long traces this gives seven.
    fn too_many(self, executions: u64) -> u64 {
        let executions = executions as f64;
        let bound = match self {
            Self::Own => STRAY_CONTRADICTIONS * executions,
            Self::Fresh { learned } => {
                libm::log(LUCK) / libm::log(executions / (executions + learned.max(1) as f64))
            }
        };
        bound as u64 + 1
    }
}

/// The least number of executions that is enough. It is exact up to 20, and then within a tenth.
fn least(is_enough: impl Fn(u64) -> bool) -> Option<u64> {
    let sizes = std::iter::successors(Some(1), |size| Some(size + (size / 10).max(1)));
    sizes.take_while(|&size| size <= MAX_EXECUTIONS).find(|&size| is_enough(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRESH: TraceKind = TraceKind::Fresh { learned: 300 };

    fn deviation(executions: u64, mut add: impl FnMut(&mut Statistics, u64)) -> Deviation {
        let (mut statistics, mut all) = (Statistics::default(), Weights::default());
        for nth in 0..executions {
            all.add(1.0);
            add(&mut statistics, nth);
        }
        statistics.deviation(all, FRESH)
    }

    #[test]
    fn seven_contradictions_are_too_many_in_an_equally_long_trace() {
        let with = |wrong| deviation(300, |o, nth| o.add_certain(1.0, 2.0, nth < wrong, 1.0));
        assert_eq!([6, 7].map(|wrong| with(wrong).is_significant()), [false, true]);
    }

    #[test]
    fn a_tenfold_count_shows_in_a_few_executions() {
        let seen = [10.0, 60.0, 20.0, 90.0, 10.0, 70.0, 30.0, 90.0];
        let tenfold =
            deviation(8, |o, nth| o.add_random(&[1.0, 3.0, 9.0], seen[nth as usize], 1.0));
        assert!(tenfold.is_significant());
    }

    #[test]
    fn a_doubling_shows_in_as_many_executions_as_are_said_to_be_needed() {
        let counts = [1.0, 2.0, 3.0, 4.0, 9.0];
        let scaled = |executions, factor: f64| {
            deviation(executions, |o, nth| {
                o.add_random(&counts, factor * counts[nth as usize % 5], 1.0)
            })
        };
        assert!(scaled(5, 2.0).needed.unwrap() > 10 && !scaled(5, 2.0).is_significant());
        let needed = scaled(100, 2.0).needed.unwrap();
        assert!(scaled(needed, 2.0).is_significant() && !scaled(needed, 1.0).is_significant());
    }
}
