//! Description length: how many bits the target takes once a formula's values are known.

use std::f64::consts::{LN_2, PI};

use super::Target;
use crate::gp::tree::Kind;

/// What it costs to say whether a formula is exact.
const VERDICT: f64 = 1.0;
/// A curve is never the whole truth, so further detail has to earn more than its length.
const CURVE_PARSIMONY: f64 = 1.5;

/// A way of coding what a formula leaves unexplained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::gp) enum Loss {
    /// Which rows are missed, and their values.
    Exceptions,
    /// Each ratio of observed to predicted, by a Laplace distribution of its logarithm.
    Scatter,
    /// Flags, by one probability where a condition holds and another where it does not.
    Odds,
}

/// The description length of a tree and of the target given the tree.
#[derive(Clone, Copy, Debug)]
pub(in crate::gp) struct Score {
    pub formula: f64,
    pub misfit: f64,
    pub loss: Loss,
    pub misses: usize,
}

/// How many flags there are of each value, `false` first.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::gp) struct Counts(pub [usize; 2]);

impl Score {
    pub(in crate::gp) const USELESS: Self =
        Self { formula: 0.0, misfit: f64::INFINITY, loss: Loss::Exceptions, misses: usize::MAX };

    /// What searches minimise.
    pub(in crate::gp) fn cost(&self) -> f64 {
        self.misfit + self.formula * if self.loss == Loss::Scatter { CURVE_PARSIMONY } else { 1.0 }
    }

    pub(in crate::gp) fn is_exact(&self) -> bool {
        self.misses == 0
    }
}

impl Counts {
    pub(in crate::gp) fn total(self) -> usize {
        self.0[0] + self.0[1]
    }

    /// The share of `true`, drawn a little towards a half.
    pub(in crate::gp) fn share(self) -> f64 {
        (self.0[1] as f64 + 0.5) / (self.total() as f64 + 1.0)
    }

    /// The bits of the flags, if each is `worth` so much of an independent one.
    pub(in crate::gp) fn bits(self, worth: f64) -> f64 {
        let [no, yes] = self.0.map(|count| count as f64 * worth);
        VERDICT + if self.0.contains(&0) { 1.0 } else { sequence_bits(no, yes) }
    }
}

impl Target {
    pub(in crate::gp) fn losses(&self) -> &'static [Loss] {
        match self.kind {
            Kind::Flag => &[Loss::Odds],
            Kind::Category => &[Loss::Exceptions],
            _ if self.measured => &[Loss::Scatter],
            _ => &[Loss::Exceptions, Loss::Scatter],
        }
    }

    /// The bits of the target given `values`. `tally` is scratch space.
    pub(super) fn misfit(&self, loss: Loss, values: &[f64], tally: &mut Vec<Counts>) -> f64 {
        if values.iter().any(|value| !value.is_finite()) {
            return f64::INFINITY;
        }
        match loss {
            Loss::Exceptions => self.exception_bits(values, tally),
            Loss::Scatter => self.scatter_bits(values),
            Loss::Odds => self.odds_bits(values),
        }
    }

    /// The bits of the target with no formula at all.
    pub(in crate::gp) fn unexplained_bits(&self) -> f64 {
        let rows = self.values.len();
        if self.kind == Kind::Flag {
            return self.cells(&vec![0.0; rows])[0].bits(self.worth);
        }
        let mut tally = Vec::new();
        self.tally(|_| false, &mut tally);
        let listed = VERDICT + self.listing_bits(&tally, 0);
        if self.kind == Kind::Category {
            return listed;
        }
        let scattered = self.scatter_bits(&vec![self.median(); rows]);
        if self.continuous { scattered } else { listed.min(scattered) }
    }

    /// The binary logarithm of the number of orders that the flags could have come in.
    pub(in crate::gp) fn arrangement_bits(&self) -> f64 {
        let yes = self.values.iter().sum::<f64>() * self.worth;
        let all = self.values.len() as f64 * self.worth;
        log2_gamma(all + 1.0) - log2_gamma(yes + 1.0) - log2_gamma(all - yes + 1.0)
    }

    /// The flags where a condition fails, and where it holds.
    pub(in crate::gp) fn cells(&self, condition: &[f64]) -> [Counts; 2] {
        let mut cells = [Counts::default(); 2];
        for (holds, flag) in condition.iter().zip(&self.values) {
            cells[usize::from(*holds != 0.0)].0[usize::from(*flag != 0.0)] += 1;
        }
        cells
    }

    fn odds_bits(&self, condition: &[f64]) -> f64 {
        let [fails, holds] = self.cells(condition);
        if fails.0[1] + holds.0[0] == 0 {
            return VERDICT;
        }
        // Of a condition and its negation, the one that makes the flag likelier is preferred.
        let backwards = f64::from(holds.share() < fails.share());
        VERDICT + fails.bits(self.worth) + holds.bits(self.worth) + backwards
    }

    fn exception_bits(&self, values: &[f64], tally: &mut Vec<Counts>) -> f64 {
        self.tally(|row| self.is_hit(row, values[row]), tally);
        let hits: usize = tally.iter().map(|class| class.0[1]).sum();
        if hits == values.len() {
            return VERDICT;
        }
        let places =
            sequence_bits(hits as f64 * self.worth, (values.len() - hits) as f64 * self.worth);
        VERDICT + places + self.listing_bits(tally, hits)
    }

    /// Counts, for each different value, the rows that are missed and those that are hit.
    fn tally(&self, is_hit: impl Fn(usize) -> bool, tally: &mut Vec<Counts>) {
        tally.clear();
        tally.resize(self.literals.len(), Counts::default());
        for (row, &class) in self.classes.iter().enumerate() {
            tally[class].0[usize::from(is_hit(row))] += 1;
        }
    }

    /// The bits of the missed values: each spelled out, or only the first of its kind and the
    /// others by reference. A value that also occurs among the `hits` can be pointed to there.
    fn listing_bits(&self, tally: &[Counts], hits: usize) -> f64 {
        let (mut novel, mut again, mut firsts, mut repeats, mut orders) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for (&Counts([missed, hit]), &literal) in tally.iter().zip(&self.literals) {
            if missed == 0 {
                continue;
            }
            novel += 1.0;
            firsts += if hit == 0 {
                literal
            } else {
                literal.min(1.0 + libm::log2(hits as f64 / hit as f64))
            };
            if missed > 1 {
                let copies = (missed - 1) as f64 * self.worth;
                again += copies;
                repeats += copies * literal;
                orders += log2_gamma(copies + 1.0);
            }
        }
        let references = log2_gamma(again + novel) - log2_gamma(novel) - orders;
        firsts + repeats.min(sequence_bits(novel - 1.0, again) + references)
    }

    fn scatter_bits(&self, values: &[f64]) -> f64 {
        let (mut rows, mut deviation, mut widths, mut impossible) = (0.0, 0.0, 0.0, 0.0);
        for (row, &value) in values.iter().enumerate() {
            // Any multiple of 0 is 0, so there the target is either free or needs a correction.
            if value == 0.0 && self.values[row] == 0.0 {
                continue;
            }
            impossible += f64::from(value == 0.0);
            rows += 1.0;
            deviation += self.residual(row, value).abs();
            widths += self.widths[row];
        }
        if deviation == 0.0 {
            return VERDICT;
        }
        // The entropy of a two-sided geometric distribution with this mean number of steps.
        let steps = deviation / rows / libm::exp2(widths / rows);
        let per_row =
            (libm::log1p(steps) + steps * libm::log1p(1.0 / steps)) / LN_2 + (2.0 * steps).min(1.0);
        let corrections = impossible * libm::log2(2.0 * values.len() as f64);
        let spread = 0.5 * libm::log2(1.0 + rows * self.worth);
        VERDICT + spread + self.worth * (rows * per_row + corrections)
    }
}

/// The Krichevsky-Trofimov code of a binary sequence, which includes learning its probability.
fn sequence_bits(zeros: f64, ones: f64) -> f64 {
    log2_gamma(zeros + ones + 1.0) + libm::log2(PI)
        - log2_gamma(zeros + 0.5)
        - log2_gamma(ones + 0.5)
}

fn log2_gamma(x: f64) -> f64 {
    libm::lgamma(x) / LN_2
}
