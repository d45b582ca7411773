//! The choice among curves that fit the rows, by description length and forward validation.
//!
//! The curves are compared from the shortest to the longest. A longer one must save more bits than
//! it costs, on all rows and on the largest when those are held out. Where the shorter one already
//! comes near, only independent evidence counts.
//!
//! ```text
//! 0.5 * n + 20                           leaves a ripple of 3%
//! if n > 342 then 0.52 * n + 7 else …    fits closer, but loses: it mends only a part of the ripple
//! ```

use super::growth::Scored;
use super::noise::{Curve, NoiseModel, mean_size};
use super::shape::breaks;
use super::terms::numbers_in;
use super::validation::Fold;
use crate::data::distinct;
use crate::tree::Tree;

/// A curve is not validated if its score is worse than that of a shorter one by this many bits.
const HOPELESS_BITS: f64 = 4.0;
/// Lengths are compared in steps of this many bits.
const LENGTH_STEP: f64 = 0.1;
/// What a bit of forward validation counts. The held-out rows are part of the misfit as well.
const VALIDATION_WEIGHT: f64 = 0.5;
/// However alike neighbouring residuals are, they are worth this many independent rows.
const MIN_EFFECTIVE_ROWS: f64 = 12.0;
/// Two curves are near each other in a row if they differ by less than this share.
const NEAR: f64 = 0.1;
/// They may be further apart in a tenth of the rows, but in no more than this many.
const MAX_FAR_ROWS: usize = 2;
/// Where a curve comes near, one with more breaks must make the error this many times smaller.
const BREAK_ERROR_RATIO: f64 = 2.0;

struct Finalist {
    curve: Curve,
    formula_bits: f64,
    /// The misfit and the bits of forward validation.
    data_bits: f64,
}

/// The curve that is likeliest to hold beyond the rows. `curves` are sorted by their scores.
pub(super) fn choose(mut curves: Vec<Scored>, noise: &NoiseModel) -> Option<Curve> {
    let best = &curves.first()?.curve;
    let folds = Fold::for_curve(&best.tree, noise.data);
    let usual_error = best.error();
    let length = |scored: &Scored| (scored.formula_bits() / LENGTH_STEP).round() as i64;
    curves.sort_by_key(length);
    curves.dedup_by_key(|scored| length(scored));

    let mut least_score = f64::INFINITY;
    let mut winner: Option<Finalist> = None;
    for scored in curves {
        if scored.score > least_score + HOPELESS_BITS {
            continue;
        }
        least_score = least_score.min(scored.score);
        let validation =
            |fold: &Fold| fold.extrapolation_bits(&scored.curve.tree, usual_error, noise);
        let validation = folds.iter().map(validation).sum::<f64>() / folds.len().max(1) as f64;
        let finalist = Finalist {
            formula_bits: scored.formula_bits(),
            data_bits: scored.curve.misfit + VALIDATION_WEIGHT * validation,
            curve: scored.curve,
        };
        if winner.as_ref().is_none_or(|shorter| finalist.beats(shorter, noise)) {
            winner = Some(finalist);
        }
    }
    winner.map(|winner| winner.curve)
}

impl Finalist {
    fn beats(&self, shorter: &Self, noise: &NoiseModel) -> bool {
        let breaks = |finalist: &Self| breaks(&finalist.curve.tree, &noise.data.catalog);
        let is_near = comes_near(&shorter.curve.tree, &self.curve.tree, 0.0, noise);
        if is_near
            && breaks(self) > breaks(shorter)
            && shorter.curve.error() < BREAK_ERROR_RATIO * self.curve.error()
        {
            return false;
        }
        let share = independent_share(if is_near { &shorter.curve } else { &self.curve }, noise);
        share * (shorter.data_bits - self.data_bits) > self.formula_bits - shorter.formula_bits
    }
}

/// The effective sample size as a share of the rows, from the autocorrelation of the residuals along
/// each number. Residuals that resemble their neighbours, as those of a ripple do, are less evidence
/// for a further part than independent ones.
fn independent_share(curve: &Curve, noise: &NoiseModel) -> f64 {
    let data = noise.data;
    let count = data.rows() as f64;
    let scales = curve.row_scales();
    let residual = |row: usize| curve.residuals[row] * scales[row];
    let mut rows: Vec<_> = (0..data.rows()).collect();
    let squares: f64 = rows.iter().map(|&row| residual(row) * residual(row)).sum();
    let mut correlation: f64 = 0.0;
    for feature in numbers_in(&curve.tree, data) {
        let cells = &data.columns[feature];
        rows.sort_by(|a, b| cells[*a].total_cmp(&cells[*b]));
        let lagged: f64 = rows.windows(2).map(|pair| residual(pair[0]) * residual(pair[1])).sum();
        correlation = correlation.max(lagged / squares);
    }
    let standard_error = (1.0 - correlation * correlation) / count.sqrt();
    let correlation = (correlation - standard_error).max(0.0);
    ((1.0 - correlation) / (1.0 + correlation)).max(MIN_EFFECTIVE_ROWS / count).min(1.0)
}

/// Whether `simple` gives practically the same values as `detailed`. An `allowance` widens the share
/// by which they may differ.
pub(super) fn comes_near(
    simple: &Tree,
    detailed: &Tree,
    allowance: f64,
    noise: &NoiseModel,
) -> bool {
    let data = noise.data;
    let observed = &data.target.values;
    // Where errors count as differences, small values are judged by the size of usual ones.
    let least_size = noise.knee.min(mean_size(observed));
    let resolution = resolution(observed);
    let tolerance = |value: f64| (NEAR + allowance) * (value.abs() + least_size) + resolution;
    let pairs = data.values(simple).into_iter().zip(data.values(detailed));
    let far_rows = pairs.filter(|(a, b)| (a - b).abs() > tolerance(*b)).count();
    far_rows <= MAX_FAR_ROWS.min(data.rows() / 10)
}

/// The step to which `values` were rounded if they repeat much, and otherwise 0.
fn resolution(values: &[f64]) -> f64 {
    let different = distinct(values.iter().copied());
    if 2 * different.len() > values.len() {
        return 0.0;
    }
    different.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use seffer_model::{Binary, Expr};

    use super::*;
    use crate::data::Data;
    use crate::{Column, Table, Values};

    #[test]
    fn of_two_curves_with_nearly_equal_scores_the_one_that_extrapolates_wins() {
        let sizes: Vec<_> = (1..=60).map(f64::from).collect();
        let noisy = |n: &f64| (10.0 * n + n * n) * (1.0 + 0.03 * libm::sin(n * n));
        let target = Values::Numbers(sizes.iter().map(noisy).collect());
        let columns = vec![Column::new(Expr::named("n"), Values::Numbers(sizes))];
        let data = Data::new(&Table::new("time", columns, target).unwrap());
        let noise = NoiseModel::usual(&data);
        let n = Tree::feature(0);
        let power = n.with(Binary::Pow, 1.6).with(Binary::Mul, 5.0);
        let quadratic = Tree::binary(Binary::Mul, &n.with(Binary::Add, 9.0), &n);
        let [power, quadratic] = [power, quadratic].map(|tree| noise.tuned(tree, 30).unwrap());

        // The quadratic is made so long that its closer fit alone does not pay for it.
        let score = power.misfit + 10.0;
        let curves = vec![
            Scored { score, curve: power },
            Scored { score: score + 1.0, curve: quadratic.clone() },
        ];
        assert_eq!(choose(curves, &noise).unwrap().tree, quadratic.tree);
    }
}
