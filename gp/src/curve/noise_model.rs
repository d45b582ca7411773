//! The noise around a curve, and the constants that suit it best.

use std::f64::consts::LN_2;

use super::autodiff::Derivatives;
use crate::data::Data;
use crate::number;
use crate::search::regression;
use crate::tree::{Node, Tree};

/// Residuals follow Student's distribution with so many degrees of freedom. It loses little
/// against least squares where noise is normal, and a far outlier has almost no influence.
const FREEDOM: f64 = 6.0;
/// Tuning ends when a step saves fewer bits than this.
const CONVERGED: f64 = 0.05;
/// The bits of a tuned constant beyond those of a single digit.
const PRECISION: f64 = 3.0;

/// Rows, and the scale on which their noise is even.
pub(super) struct NoiseModel<'a> {
    pub data: &'a Data,
    /// Above this size errors count as ratios, below it as differences.
    pub knee: f64,
    /// The target on that scale.
    pub warped: Vec<f64>,
    /// The bits that make misfits on different scales comparable.
    stretch: f64,
    /// The spread that rounding the target causes on its own.
    least_spread: f64,
}

/// A tree with what it leaves unexplained.
#[derive(Clone)]
pub(super) struct Curve {
    pub tree: Tree,
    /// The bits of the target, up to a constant.
    pub misfit: f64,
    pub residuals: Vec<f64>,
    spread: f64,
}

impl<'a> NoiseModel<'a> {
    pub(super) fn new(data: &'a Data, knee: f64) -> Self {
        let sizes = data.target.values.iter().map(|value| value.abs() + knee);
        let stretch: f64 = sizes.map(libm::log2).sum();
        let step = if data.target.scale.whole { 0.3 } else { 0.0 };
        let least_spread = 1e-14 + step / libm::exp2(stretch / data.rows() as f64);
        let warped = data.target.values.iter().map(|value| warp(*value, knee)).collect();
        Self { data, knee, warped, stretch, least_spread }
    }

    /// `tree` as it is, unless it is undefined on a row.
    pub(super) fn curve(&self, tree: Tree) -> Option<Curve> {
        let values = self.data.values(&tree);
        values.iter().all(|value| value.is_finite()).then_some(())?;
        let residuals: Vec<_> = (0..values.len()).map(|at| self.residual(at, values[at])).collect();
        // Any multiple of 0 is 0, so those rows say nothing of the spread.
        let telling = (0..values.len()).filter(|&row| values[row] != 0.0 || residuals[row] != 0.0);
        let spread = self.spread(&telling.map(|row| residuals[row]).collect::<Vec<_>>());
        let odds = |block: &[f64]| block.iter().map(|r| rarity(*r, spread)).product::<f64>();
        let tails = residuals.chunks(4).map(|block| libm::log2(odds(block))).sum::<f64>();
        let bits = values.len() as f64 * libm::log2(spread) + (FREEDOM + 1.0) / 2.0 * tails;
        let misfit = self.data.target.independence * (bits + self.stretch);
        misfit.is_finite().then_some(Curve { tree, misfit, residuals, spread })
    }

    pub(super) fn unwarp(&self, warped: f64) -> f64 {
        (libm::expm1(warped.abs()) * self.knee).copysign(warped)
    }

    fn residual(&self, row: usize, value: f64) -> f64 {
        self.warped[row] - warp(value, self.knee)
    }

    /// What `value` would cost in `row`, with the spread of `curve`.
    pub(super) fn row_cost(&self, curve: &Curve, row: usize, value: f64) -> f64 {
        libm::log(rarity(self.residual(row, value), curve.spread)).min(1e3)
    }

    /// The likeliest spread, by expectation maximisation.
    fn spread(&self, residuals: &[f64]) -> f64 {
        let mean = residuals.iter().map(|r| r.abs()).sum::<f64>() / residuals.len() as f64;
        (0..6).fold(mean.max(self.least_spread), |spread, _| {
            let (mut squares, mut total) = (0.0, 0.0);
            for residual in residuals {
                let weight = 1.0 / rarity(*residual, spread);
                (squares, total) = (squares + weight * residual * residual, total + weight);
            }
            (squares / total).sqrt().max(self.least_spread)
        })
    }

    /// How the residuals answer to the node at `at`.
    pub(super) fn jacobian_column(&self, derivatives: &Derivatives, at: usize) -> Vec<f64> {
        let jacobian = derivatives.derivative(at).iter().zip(derivatives.value(0));
        jacobian.map(|(slope, value)| finite(slope / (value.abs() + self.knee))).collect()
    }

    /// `tree` after up to `steps` of Levenberg and Marquardt's method on all of its constants.
    pub(super) fn tuned(&self, tree: Tree, steps: usize) -> Option<Curve> {
        let free = constants(&tree);
        Some(self.tuned_at(self.curve(tree)?, &free, steps))
    }

    fn tuned_at(&self, mut curve: Curve, free: &[usize], steps: usize) -> Curve {
        let mut damping = 1e-3;
        for _ in 0..if free.is_empty() { 0 } else { steps } {
            let derivatives = Derivatives::of(&curve.tree, &self.data.columns, self.data.rows());
            let jacobian: Vec<_> =
                free.iter().map(|&at| self.jacobian_column(&derivatives, at)).collect();
            let system =
                regression::LevenbergMarquardt::new(&jacobian, &curve.residuals, &curve.scales());
            let better = (0..5).find_map(|_| {
                let moves = free.iter().zip(system.solve(damping));
                let tree = moves.fold(curve.tree.clone(), |tree, (&at, by)| {
                    tree.with_node(at, Node::Number(value_at(&tree, at) + by))
                });
                let better = self.curve(tree).filter(|moved| moved.misfit < curve.misfit);
                damping *= if better.is_some() { 0.1 } else { 12.0 };
                better
            });
            let Some(better) = better else { break };
            let gain = curve.misfit - better.misfit;
            curve = better;
            if gain < CONVERGED {
                break;
            }
        }
        curve
    }

    /// Rounds one constant after another as far as pays, and lets the later ones make up for it.
    /// A digit is charged at `price` times its bits.
    pub(super) fn rounded(&self, curve: Curve, price: f64) -> Curve {
        let mut free = constants(&curve.tree);
        let mut curve = self.tuned_at(curve, &free, 40);
        // Exponents and rates come last in a term, and the factors before them can adapt.
        while let Some(at) = free.pop() {
            let value = value_at(&curve.tree, at);
            let mut best: Option<(f64, Curve)> = None;
            for digits in 1..=15 {
                let short = number::rounded(value, digits);
                let Some(tried) = self.curve(curve.tree.with_node(at, Node::Number(short))) else {
                    continue;
                };
                let tried = self.tuned_at(tried, &free, 6);
                let cost = tried.misfit + price * number::bits(short);
                let is_enough = tried.misfit < curve.misfit + 1.0;
                if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                    best = Some((cost, tried));
                }
                if is_enough {
                    break;
                }
            }
            curve = best.map_or(curve, |(_, rounded)| rounded);
        }
        curve
    }

    /// The bits of `tree` before its constants are rounded.
    pub(super) fn length(&self, tree: &Tree) -> f64 {
        let free = constants(tree);
        let blank = free.iter().fold(tree.clone(), |t, &at| t.with_node(at, Node::Number(3.0)));
        blank.bits(&self.data.catalog) + PRECISION * free.len() as f64
    }

    /// The bits by which a fit flatters itself when rows are few, as in the corrected AIC.
    pub(super) fn optimism(&self, tree: &Tree) -> f64 {
        let free = constants(tree).len() as f64;
        free * (free + 1.0) / (self.data.rows() as f64 - free - 1.0).max(0.5) / LN_2
    }
}

impl Curve {
    /// Row factors under which least squares takes a step towards the likeliest curve.
    pub(super) fn scales(&self) -> Vec<f64> {
        self.residuals.iter().map(|r| rarity(*r, self.spread).sqrt().recip()).collect()
    }
}

/// The places of the constants that are tuned: not those in conditions, and not a plain 1, which
/// only keeps the place of a factor.
pub(super) fn constants(tree: &Tree) -> Vec<usize> {
    let is_free = |&at: &usize| matches!(tree[at], Node::Number(value) if value != 1.0);
    quantities(tree).filter(is_free).collect()
}

/// The places of all nodes outside conditions.
pub(super) fn quantities(tree: &Tree) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| {
        Some(if tree[at] == Node::If { tree.end(at + 1) } else { at + 1 })
            .filter(|next| *next < tree.len())
    };
    std::iter::successors(Some(0), next)
}

pub(super) fn finite(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

fn value_at(tree: &Tree, at: usize) -> f64 {
    if let Node::Number(value) = tree[at] { value } else { unreachable!("a constant is there") }
}

fn warp(value: f64, knee: f64) -> f64 {
    libm::log1p(value.abs() / knee).copysign(value)
}

/// The density of a residual is a negative power of this.
fn rarity(residual: f64, spread: f64) -> f64 {
    1.0 + residual * residual * (1.0 / (FREEDOM * spread * spread))
}
