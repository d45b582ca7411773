//! Tunes the constants of a curve by the Levenberg-Marquardt method, places its thresholds, and
//! rounds the result.
//!
//! ```text
//! start      2 * n^1.001
//! tuned      3.2871 * n^1.3719
//! rounded    3.3 * n^1.37
//! ```

use super::autodiff::Derivatives;
use super::least_squares::NormalEquations;
use super::noise::{Curve, NoiseModel};
use super::shape::{free_constants, selects_case};
use crate::number;
use crate::polish::{best_threshold, without_single_row_conditions};
use crate::tree::{Node, Tree};

/// Enough steps to compare curves.
pub(super) const FEW_STEPS: usize = 6;
/// Enough steps for a curve that is kept.
pub(super) const MANY_STEPS: usize = 30;
/// Tuning ends when a step saves fewer bits than this.
const CONVERGED_BITS: f64 = 0.05;
const FIRST_DAMPING: f64 = 1e-4;
/// How often the damping is raised before a step is given up.
const ATTEMPTS: usize = 6;
const MAX_DIGITS: i32 = 15;

impl NoiseModel<'_> {
    /// `tree` after up to `steps` of tuning, unless it is undefined in a row.
    pub(super) fn tuned(&self, tree: Tree, steps: usize) -> Option<Curve> {
        let free = free_constants(&tree);
        Some(self.tuned_at(self.curve(tree)?, &free, steps))
    }

    /// Tunes only the constants at the places in `free`.
    fn tuned_at(&self, mut curve: Curve, free: &[usize], steps: usize) -> Curve {
        if free.is_empty() {
            return curve;
        }
        let mut damping = FIRST_DAMPING;
        for _ in 0..steps {
            let Some(better) = self.step(&curve, free, &mut damping) else { break };
            let gain = curve.misfit - better.misfit;
            curve = better;
            if gain < CONVERGED_BITS {
                break;
            }
        }
        curve
    }

    fn step(&self, curve: &Curve, free: &[usize], damping: &mut f64) -> Option<Curve> {
        let derivatives = Derivatives::of(&curve.tree, &self.data.columns, self.data.rows());
        let jacobian: Vec<_> = free.iter().map(|&at| self.sensitivity(&derivatives, at)).collect();
        let equations = NormalEquations::new(&jacobian, &curve.residuals, &curve.row_scales());
        for _ in 0..ATTEMPTS {
            let mut nodes = curve.tree.to_vec();
            for (&at, change) in free.iter().zip(equations.solve_damped(*damping)) {
                nodes[at] = Node::Number(value_at(&curve.tree, at) + change);
            }
            if let Some(moved) = self.curve(nodes.into())
                && moved.misfit < curve.misfit
            {
                *damping /= 10.0;
                return Some(moved);
            }
            *damping *= 12.0;
        }
        None
    }

    /// `curve` with each threshold in the gap between rows that suits it best.
    pub(super) fn with_best_thresholds(&self, mut curve: Curve) -> Curve {
        for at in 0..curve.tree.len() {
            let Some((constant, limit)) = curve.tree.threshold(at) else { continue };
            if selects_case(&curve.tree, at, &self.data.catalog) {
                continue;
            }
            let cost = |row, value| self.row_cost(&curve, row, value);
            if let Some(better) = best_threshold(&curve.tree, at, self.data, cost)
                && better != limit
                && let Some(moved) =
                    self.tuned(curve.tree.with_node(constant, Node::Number(better)), 2)
                && moved.misfit <= curve.misfit
            {
                curve = moved;
            }
        }
        curve
    }

    /// `tree` as it is shown: tuned to these rows, rounded and simplified. A digit is charged
    /// `digit_price` times its bits.
    pub(super) fn finished(&self, tree: &Tree, digit_price: f64) -> Option<Tree> {
        let curve = self.tuned(without_single_row_conditions(tree, self.data), MANY_STEPS)?;
        let mut curve = self.with_best_thresholds(curve);
        // Exponents and rates come last in a term, so the factors before them can make up for
        // their rounding.
        let mut free = free_constants(&curve.tree);
        while let Some(at) = free.pop() {
            curve = self.with_round_constant(curve, at, &free, digit_price);
        }
        Some(curve.tree.simplified())
    }

    /// Rounds the constant at `at` as far as pays, and tunes those in `free` again.
    fn with_round_constant(&self, curve: Curve, at: usize, free: &[usize], price: f64) -> Curve {
        let value = value_at(&curve.tree, at);
        let mut best = curve.clone();
        let mut least_bits = f64::INFINITY;
        for digits in 0..=MAX_DIGITS {
            let round = if digits == 0 { 0.0 } else { number::rounded(value, digits) };
            let Some(tried) = self.curve(curve.tree.with_node(at, Node::Number(round))) else {
                continue;
            };
            let tried = self.tuned_at(tried, free, if digits == 0 { 1 } else { FEW_STEPS });
            let bits = tried.misfit + price * number::bits(round);
            let is_precise_enough = tried.misfit < curve.misfit + price;
            if bits < least_bits {
                best = tried;
                least_bits = bits;
            }
            if is_precise_enough {
                break;
            }
        }
        best
    }
}

fn value_at(tree: &Tree, at: usize) -> f64 {
    let Node::Number(value) = tree[at] else { unreachable!("only constants are tuned") };
    value
}
