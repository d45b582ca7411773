//! Finds the width of the steps in a noisy staircase.
//!
//! A smooth curve through a staircase leaves a sawtooth in its residuals. Gradients cannot find its
//! period, so the widths are scanned, as in a periodogram.
//!
//! ```text
//! curve      0.31 * n + 7.4
//! sawtooth   ceil(n / 16) - n / 16
//! term       ceil(n / 16)
//! ```

use seffer_model::{Binary, Unary};

use super::autodiff::Derivatives;
use super::least_squares::products;
use super::noise::{Curve, NoiseModel};
use super::shape::free_constants;
use crate::data::distinct;
use crate::number;
use crate::regression::Basis;
use crate::tree::Tree;

/// Fewer steps are no evidence that more will follow.
const MIN_STEPS: usize = 3;
const MAX_STEPS: usize = 40;
/// How many widths are tried between one number of steps and the next.
const COARSE: usize = 8;
/// How many finer widths are then tried on either side of the best.
const FINE: i32 = 12;
/// The bits that the sawtooth must explain.
const MIN_BITS: f64 = 10.0;

/// `ceil(feature / width)` or `floor(feature / width)`, if the residuals of `curve` have that period.
pub(super) fn staircase(curve: &Curve, feature: usize, noise: &NoiseModel) -> Option<Tree> {
    let data = noise.data;
    let cells = &data.columns[feature];
    let values = distinct(cells.iter().copied());
    let largest = *values.last().filter(|largest| **largest > 0.0)?;
    let derivatives = Derivatives::of(&curve.tree, &data.columns, data.rows());
    let offset = noise.sensitivity(&derivatives, 0);
    let free = free_constants(&curve.tree);
    let mut jacobian: Vec<_> = free.iter().map(|&at| noise.sensitivity(&derivatives, at)).collect();
    jacobian.push(offset.clone());
    let basis = Basis::new(&jacobian, &curve.residuals, &curve.row_scales());
    let bits_saved = |rounding: Unary, width: f64| {
        let sawtooth: Vec<_> =
            cells.iter().map(|x| rounding.apply(x / width) - x / width).collect();
        noise.bits_saved(basis.share_explained(&[products(&offset, &sawtooth)]))
    };

    // A step needs two values to show that it is flat.
    let max_steps = MAX_STEPS.min(values.len() / 2);
    let counts = (MIN_STEPS * COARSE..=max_steps * COARSE).map(|nth| nth as f64 / COARSE as f64);
    let scan = counts.map(|steps| (bits_saved(Unary::Ceil, largest / steps), steps));
    let (bits, steps) = scan.max_by(|a, b| a.0.total_cmp(&b.0))?;
    if bits < MIN_BITS {
        return None;
    }

    let nearby = (-FINE..=FINE).map(|nth| steps + f64::from(nth) / f64::from(FINE) / COARSE as f64);
    let spellings =
        |steps: f64| (1..=4).map(move |digits| number::rounded(largest / steps, digits));
    let mut best = None;
    let mut most_bits = f64::MIN;
    for width in distinct(nearby.flat_map(spellings)) {
        for rounding in [Unary::Ceil, Unary::Floor] {
            let bits = bits_saved(rounding, width) - number::bits(width);
            if bits > most_bits {
                best =
                    Some(Tree::unary(rounding, &Tree::feature(feature).with(Binary::Div, width)));
                most_bits = bits;
            }
        }
    }
    best
}
