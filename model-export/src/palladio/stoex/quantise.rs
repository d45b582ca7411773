//! Reduces a measured distribution to the few outcomes that a modeller would write.
//!
//! The distribution is cut into slices, and each slice becomes its mean. That keeps the mean of the
//! whole. Cuts are added where they restore the most variance, until the spread and the tail are
//! close. They lie at round chances, so those are short too.

use seffer_proto::Scalar;

use super::{Term, short};

/// A distribution with no more outcomes than this is short as it is.
const FEW_OUTCOMES: usize = 4;
/// The share of the second moment that may be lost. The wait in a queue is proportional to that.
const MOMENT_TOLERANCE: f64 = 0.02;
/// The shares of values above the median, and above the 90th and the 99th percentile.
const TAILS: [f64; 3] = [0.5, 0.1, 0.01];
/// How far such a percentile may move, as a share of itself or of the mean if that is greater.
const PERCENTILE_TOLERANCE: f64 = 0.05;
/// The significant digits that the share above a cut may have.
const CUT_DIGITS: [i32; 3] = [2, 3, 4];
/// Shares that differ by less than this part of themselves differ only by rounding errors.
const EPSILON: f64 = 1e-9;

impl Term {
    /// Reduces each PMF of numbers in the term.
    pub(crate) fn quantised(mut self) -> Self {
        self.quantise();
        self
    }

    fn quantise(&mut self) {
        if let Self::Pmf(outcomes) = self
            && outcomes.len() > FEW_OUTCOMES
            && outcomes[0].0.is_number()
        {
            *self = Self::pmf(Descending::of(outcomes).quantised());
        }
        self.operands_mut().into_iter().for_each(Self::quantise);
    }
}

/// A place in a distribution: the share of values above it, and what they add to the mean.
#[derive(Clone, Copy, Default)]
struct Cut {
    share: f64,
    total: f64,
}

/// The values between two cuts.
#[derive(Clone, Copy)]
struct Slice(Cut, Cut);

impl Slice {
    fn share(self) -> f64 {
        self.1.share - self.0.share
    }

    fn mean(self) -> f64 {
        (self.1.total - self.0.total) / self.share()
    }

    /// What the slice adds to the second moment once all its values are its mean.
    fn moment(self) -> f64 {
        self.share() * self.mean().powi(2)
    }

    /// Whether it has the values just below the greatest `share` of them.
    fn contains(self, share: f64) -> bool {
        (self.0.share..self.1.share).contains(&(share * (1.0 + EPSILON)))
    }

    fn split(self, cut: Cut) -> Option<[Self; 2]> {
        let is_inside = self.0.share < cut.share && cut.share < self.1.share * (1.0 - EPSILON);
        is_inside.then_some([Self(self.0, cut), Self(cut, self.1)])
    }
}

/// The outcomes from the greatest down, each with the cut below it.
struct Descending {
    outcomes: Vec<(f64, Cut)>,
    moment: f64,
}

impl Descending {
    fn of(outcomes: &[(Scalar, f64)]) -> Self {
        let mut sorted: Vec<_> = outcomes.iter().map(|(x, p)| (x.number(), *p)).collect();
        sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let outcomes = sorted.iter().scan(Cut::default(), |cut, (x, p)| {
            *cut = Cut { share: cut.share + p, total: cut.total + p * x };
            Some((*x, *cut))
        });
        Self { outcomes: outcomes.collect(), moment: sorted.iter().map(|(x, p)| p * x * x).sum() }
    }

    /// Returns the outcome just below the greatest `share` of values.
    fn below(&self, share: f64) -> (f64, Cut) {
        let index = self.outcomes.partition_point(|(_, cut)| cut.share <= share * (1.0 + EPSILON));
        self.outcomes[index.min(self.outcomes.len() - 1)]
    }

    fn cut_at(&self, share: f64) -> Cut {
        let (value, end) = self.below(share);
        Cut { share, total: end.total - (end.share - share) * value }
    }

    /// Lists a cut near each outcome, at shares with as few digits as lose little of the spread.
    fn round_cuts(&self) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for digits in CUT_DIGITS {
            // Rounding up leaves no part of a rare stall in the zeros below it.
            let shares = self.outcomes.iter().map(|(_, cut)| rounded_up(cut.share, digits));
            cuts = [0.0].into_iter().chain(shares).map(|share| self.cut_at(share)).collect();
            cuts.dedup_by_key(|cut| cut.share);
            let kept: f64 = cuts.windows(2).map(|ends| Slice(ends[0], ends[1]).moment()).sum();
            if kept >= (1.0 - MOMENT_TOLERANCE / 2.0) * self.moment {
                break;
            }
        }
        cuts
    }

    fn quantised(&self) -> Vec<(Scalar, f64)> {
        let cuts = self.round_cuts();
        let whole = Slice(Cut::default(), self.cut_at(1.0));
        let mut slices = vec![whole];
        while let Some((index, parts)) = self.best_split(&slices, &cuts, whole.mean()) {
            slices.splice(index..=index, parts);
        }
        slices.iter().rev().map(|it| (Scalar::Number(short(it.mean())), it.share())).collect()
    }

    /// Of the slices that are too coarse, finds the one whose split restores the most variance.
    /// Once the spread is close, a split that mends a percentile comes first.
    fn best_split(&self, slices: &[Slice], cuts: &[Cut], mean: f64) -> Option<(usize, [Slice; 2])> {
        let kept: f64 = slices.iter().map(|slice| slice.moment()).sum();
        let lacks_spread = kept < (1.0 - MOMENT_TOLERANCE) * self.moment;
        let misses_percentile = |slice: Slice| {
            TAILS.into_iter().filter(|tail| slice.contains(*tail)).any(|tail| {
                let (percentile, _) = self.below(tail);
                (slice.mean() - percentile).abs() > PERCENTILE_TOLERANCE * percentile.max(mean)
            })
        };
        let (mut best, mut best_score) = (None, (false, 0.0));
        for (index, &slice) in slices.iter().enumerate() {
            if !lacks_spread && !misses_percentile(slice) {
                continue;
            }
            for [upper, lower] in cuts.iter().filter_map(|cut| slice.split(*cut)) {
                let gain = upper.moment() + lower.moment() - slice.moment();
                let mends = !lacks_spread && !misses_percentile(upper) && !misses_percentile(lower);
                if (mends, gain) > best_score {
                    (best, best_score) = (Some((index, [upper, lower])), (mends, gain));
                }
            }
        }
        best
    }
}

fn rounded_up(share: f64, significant_digits: i32) -> f64 {
    let scale = 10_f64.powi(significant_digits - 1 - share.log10().floor() as i32);
    short((share * scale * (1.0 - EPSILON)).ceil() / scale)
}

#[cfg(test)]
mod tests {
    use seffer_model::Distribution;

    use super::*;

    type Quantile = fn(f64) -> f64;

    /// Returns a sample as a model holds it, and as the export does.
    fn before_and_after(quantile: Quantile) -> [Distribution; 2] {
        let value = |nth| (Scalar::Number(quantile((f64::from(nth) + 0.5) / 7001.0)), 1.0);
        let before = Distribution::of((0..7001).map(value)).unwrap();
        let after = match Term::pmf(before.outcomes().to_vec()).quantised() {
            Term::Pmf(outcomes) => Distribution::in_full(outcomes).unwrap(),
            Term::Constant(value) => Distribution::certain(value),
            other => panic!("{other:?}"),
        };
        [before, after]
    }

    #[test]
    fn a_few_outcomes_keep_the_mean_the_spread_and_the_tail() {
        let shapes: [(Quantile, usize); 5] = [
            (|q| 1.0 + q / 50.0, 1),
            (|q| 165e-6 + 74e-6 * q, 5),
            (|q| -(1.0 - q).ln(), 12),
            (|q| (1.0 - q).powf(-0.6), 14),
            (|q| if q < 0.897 { 1.0 + q } else { 100.0 + q }, 6),
        ];
        for (quantile, most) in shapes {
            let [before, after] = before_and_after(quantile);
            let moment = |it: &Distribution| -> f64 {
                it.outcomes().iter().map(|(x, p)| p * x.number().powi(2)).sum()
            };
            assert!(after.outcomes().len() <= most, "{after:?}");
            assert!((after.mean() / before.mean() - 1.0).abs() < 5e-4, "{after:?}");
            assert!(moment(&after) > 0.975 * moment(&before), "{after:?}");
            let [own, exported] = [&before, &after].map(|it| it.quantile(0.99 - 1e-6).number());
            assert!((exported / own - 1.0).abs() < 0.06, "{own} in {after:?}");
        }
    }

    #[test]
    fn a_rare_stall_stays_rare() {
        let [before, after] = before_and_after(|q| if q < 0.9563 { 0.0 } else { q - 0.9 });
        let (least, chance) = &after.outcomes()[0];
        assert_eq!((least.number(), short(*chance)), (0.0, 0.956));
        assert!((after.mean() / before.mean() - 1.0).abs() < 5e-4, "{after:?}");
    }
}
