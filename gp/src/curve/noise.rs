//! The noise around a curve: Student's t-distribution, on a scale where the noise is even.
//!
//! The scale is a shifted logarithm. Its `knee` decides whether errors count as ratios or as
//! differences:
//!
//! ```text
//! residual = ln(1 + observed / knee) - ln(1 + predicted / knee)
//! ```

use seffer_model::Unary;

use super::autodiff::Derivatives;
use super::least_squares::finite_or_zero;
use super::tuning::FEW_STEPS;
use crate::data::Data;
use crate::simd::{self, Arch};
use crate::tree::Tree;

/// With so few degrees of freedom a far outlier has almost no influence, and little is lost
/// against least squares where the noise is normal.
const DEGREES_OF_FREEDOM: f64 = 5.0;
/// The standard deviation that comes from rounding to whole numbers.
const ROUNDING_SPREAD: f64 = 0.3;
/// The steps of expectation maximisation that estimate the spread.
const SPREAD_STEPS: usize = 6;
/// The bits that another scale must save to replace the usual one.
const OTHER_SCALE_BITS: f64 = 10.0;

/// Rows, and the scale on which their noise is even.
pub(super) struct NoiseModel<'a> {
    pub data: &'a Data,
    /// Above this size errors count as ratios, and below it as differences.
    pub knee: f64,
    /// The target on that scale.
    pub scaled_target: Vec<f64>,
    /// The bits that make misfits on different scales comparable.
    scale_bits: f64,
    min_spread: f64,
}

/// A tree with what it leaves unexplained.
#[derive(Clone)]
pub(super) struct Curve {
    pub tree: Tree,
    /// The bits of the target given the tree, up to a constant.
    pub misfit: f64,
    pub residuals: Vec<f64>,
    spread: f64,
}

impl<'a> NoiseModel<'a> {
    pub(super) fn new(data: &'a Data, knee: f64) -> Self {
        let values = &data.target.values;
        let scale_bits: f64 = values.iter().map(|value| libm::log2(value.abs() + knee)).sum();
        let rounding = if data.target.scale.whole { ROUNDING_SPREAD } else { 0.0 };
        let min_spread = 1e-14 + rounding / libm::exp2(scale_bits / data.rows() as f64);
        let scaled_target = values.iter().map(|value| to_scale(*value, knee)).collect();
        Self { data, knee, scaled_target, scale_bits, min_spread }
    }

    /// Ratios, or differences if the target has both signs.
    pub(super) fn usual(data: &'a Data) -> Self {
        Self::new(data, knees(data)[0])
    }

    /// The scale that suits the residuals of `tree` best.
    pub(super) fn suited_to(tree: &Tree, data: &'a Data) -> Self {
        let mut models = knees(data).map(|knee| Self::new(data, knee)).into_iter();
        let misfit =
            |model: &Self| model.tuned(tree.clone(), FEW_STEPS).map_or(f64::MAX, |c| c.misfit);
        let mut best = models.next().expect("there are three scales");
        let mut limit = misfit(&best) - OTHER_SCALE_BITS;
        for model in models {
            let bits = misfit(&model);
            if bits < limit {
                best = model;
                limit = bits;
            }
        }
        best
    }

    /// `tree` with its residuals, unless it is undefined in a row.
    pub(super) fn curve(&self, tree: Tree) -> Option<Curve> {
        let values = self.data.values(&tree);
        if !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        let residuals = self.residuals(&values);
        // Any multiple of 0 is 0, so rows that are rightly 0 say nothing of the spread.
        let informative = residuals.iter().zip(&values).filter(|(r, v)| **r != 0.0 || **v != 0.0);
        let spread = self.spread(&informative.map(|(residual, _)| *residual).collect::<Vec<_>>());
        // One logarithm serves four rows, which is faster and cannot overflow.
        let product = |rows: &[f64]| rows.iter().map(|r| tail_factor(*r, spread)).product::<f64>();
        let tails: f64 = residuals.chunks(4).map(|rows| libm::log2(product(rows))).sum();
        let bits =
            values.len() as f64 * libm::log2(spread) + (DEGREES_OF_FREEDOM + 1.0) / 2.0 * tails;
        let misfit = self.data.target.independence * (bits + self.scale_bits);
        misfit.is_finite().then_some(Curve { tree, misfit, residuals, spread })
    }

    pub(super) fn residuals(&self, values: &[f64]) -> Vec<f64> {
        let mut residuals = self.scaled_target.clone();
        let knee = self.knee;
        simd::run(
            Arch::new(),
            #[inline(always)]
            || {
                for (residual, value) in residuals.iter_mut().zip(values) {
                    *residual -= to_scale(*value, knee);
                }
            },
        );
        residuals
    }

    /// The value of the target that has `scaled` as its place on the scale.
    pub(super) fn unscaled(&self, scaled: f64) -> f64 {
        (libm::expm1(scaled.abs()) * self.knee).copysign(scaled)
    }

    /// What predicting `value` in `row` would cost, with the spread of `curve`.
    pub(super) fn row_cost(&self, curve: &Curve, row: usize, value: f64) -> f64 {
        let residual = self.scaled_target[row] - to_scale(value, self.knee);
        libm::log(tail_factor(residual, curve.spread)).min(1e3)
    }

    /// The derivative of the scaled prediction by the node at `at`: a column of the Jacobian.
    pub(super) fn sensitivity(&self, derivatives: &Derivatives, at: usize) -> Vec<f64> {
        let rows = derivatives.derivative(at).iter().zip(derivatives.value(0));
        rows.map(|(slope, value)| finite_or_zero(slope / (value.abs() + self.knee))).collect()
    }

    /// The bits that are saved by explaining a `share` of the residuals' square sum.
    pub(super) fn bits_saved(&self, share: f64) -> f64 {
        let rows = self.data.rows() as f64 * self.data.target.independence;
        -0.5 * rows * libm::log2(1.0 - share.min(0.999))
    }

    /// The likeliest spread, by expectation maximisation.
    fn spread(&self, residuals: &[f64]) -> f64 {
        let mut spread = mean_size(residuals).max(self.min_spread);
        for _ in 0..SPREAD_STEPS {
            let mut squares = 0.0;
            let mut weights = 0.0;
            for residual in residuals {
                let weight = 1.0 / tail_factor(*residual, spread);
                squares += weight * residual * residual;
                weights += weight;
            }
            spread = (squares / weights).sqrt().max(self.min_spread);
        }
        spread
    }
}

impl Curve {
    /// Row factors under which least squares takes a step towards the likeliest curve.
    pub(super) fn row_scales(&self) -> Vec<f64> {
        self.residuals.iter().map(|residual| row_scale(*residual, self.spread)).collect()
    }

    /// The mean size of the residuals.
    pub(super) fn error(&self) -> f64 {
        mean_size(&self.residuals)
    }
}

/// The knees for ratios, for ratios among large values only, and for differences. The most
/// plausible comes first.
fn knees(data: &Data) -> [f64; 3] {
    let values = &data.target.values;
    let smallest = data.target.scale.knee;
    let typical = smallest + mean_size(values);
    let mut knees = [smallest, typical / 2.0, 100.0 * typical];
    if values.iter().any(|value| *value < 0.0) && values.iter().any(|value| *value > 0.0) {
        knees.reverse();
    }
    knees
}

pub(super) fn mean_size(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64
}

#[inline(always)]
pub(super) fn to_scale(value: f64, knee: f64) -> f64 {
    Unary::Ln.apply(1.0 + value.abs() / knee).copysign(value)
}

/// The square root of a row's weight in iteratively reweighted least squares.
pub(super) fn row_scale(residual: f64, spread: f64) -> f64 {
    tail_factor(residual, spread).sqrt().recip()
}

/// The density of a residual is a negative power of this.
fn tail_factor(residual: f64, spread: f64) -> f64 {
    1.0 + residual * residual * (1.0 / (DEGREES_OF_FREEDOM * spread * spread))
}
