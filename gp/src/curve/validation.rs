//! Forward validation: the rows with the largest values of a feature are held out, and a curve
//! whose constants are tuned on the others must predict them.
//!
//! ```text
//! n        10  20  50  100  200  500  1000  2000 │ 5000  10000
//!          tuned on these                        │ held out
//! ```

use seffer_model::{Binary, Unary};

use super::noise::NoiseModel;
use super::shape::continuous_nodes;
use super::terms::numbers_in;
use super::tuning::MANY_STEPS;
use super::{DIGIT_PRICE, TUNING_ROWS, sample};
use crate::data::{Data, distinct};
use crate::tree::{Node, Tree};

/// About one row in this many is held out.
const HELD_OUT: usize = 5;
/// The remaining rows must have this many values of the feature, or they show no trend.
const MIN_VALUES: usize = 3;
/// At most this many features get a fold.
const MAX_FOLDS: usize = 3;
/// A held-out residual counts as at most this many usual errors, so that outliers do not decide.
const MAX_ERROR: f64 = 16.0;

/// A division of the rows by one feature.
pub(crate) struct Fold {
    pub feature: usize,
    /// The largest value of the feature that is not held out.
    pub limit: f64,
    /// The rows above the limit, ascending.
    pub held_out: Vec<usize>,
    /// The other rows, or a sample of them.
    remaining: Data,
}

impl Fold {
    /// A fold for each of the first numbers that `tree` reads, if they have enough values.
    pub(crate) fn for_curve(tree: &Tree, data: &Data) -> Vec<Self> {
        let folds =
            numbers_in(tree, data).into_iter().filter_map(|feature| Self::new(feature, data));
        folds.take(MAX_FOLDS).collect()
    }

    fn new(feature: usize, data: &Data) -> Option<Self> {
        let cells = &data.columns[feature];
        let [ref lower @ .., second_largest, _] = distinct(cells.iter().copied())[..] else {
            return None;
        };
        let mut sorted = cells.clone();
        let place = cells.len() - cells.len() / HELD_OUT - 1;
        let limit = sorted.select_nth_unstable_by(place, f64::total_cmp).1.min(second_largest);
        if lower.partition_point(|value| *value < limit) + 1 < MIN_VALUES {
            return None;
        }
        let held_out = (0..cells.len()).filter(|&row| cells[row] > limit).collect();
        let remaining = sample(&data.filter(|row| cells[row] <= limit), TUNING_ROWS);
        Some(Self { feature, limit, held_out, remaining })
    }

    /// `tree` as it would be shown for the remaining rows alone.
    pub(crate) fn refitted(&self, tree: &Tree) -> Option<Tree> {
        let tree = self.without_unused_parts(tree);
        NoiseModel::suited_to(&tree, &self.remaining).finished(&tree, DIGIT_PRICE)
    }

    /// The extra bits that the held-out rows take because `tree`, tuned without them, is further
    /// off there than by `usual_error`.
    pub(super) fn extrapolation_bits(
        &self,
        tree: &Tree,
        usual_error: f64,
        noise: &NoiseModel,
    ) -> f64 {
        let rows = self.held_out.len() as f64;
        let mut error = MAX_ERROR;
        let remaining = NoiseModel::new(&self.remaining, noise.knee);
        if let Some(refitted) = remaining.tuned(self.without_unused_parts(tree), MANY_STEPS) {
            let residuals = noise.residuals(&noise.data.values(&refitted.tree));
            let errors = self.held_out.iter().map(|&row| residuals[row].abs() / usual_error);
            error = errors.map(|error| error.min(MAX_ERROR)).sum::<f64>() / rows;
        }
        rows * noise.data.target.independence * libm::log2(error.max(1.0))
    }

    /// `tree` without the arms, caps and kinks that only held-out rows reach. Their constants would
    /// otherwise keep what those rows taught them.
    fn without_unused_parts(&self, tree: &Tree) -> Tree {
        let values = self.remaining.values(tree);
        for at in continuous_nodes(tree) {
            let replacements: Vec<_> = match tree[at] {
                Node::If => tree.operands(at).skip(1).map(|arm| tree.subtree(arm)).collect(),
                Node::Binary(Binary::Min | Binary::Max) => {
                    tree.operands(at).map(|side| tree.subtree(side)).collect()
                }
                Node::Unary(Unary::Hinge) => vec![Tree::number(0.0)],
                _ => continue,
            };
            let mut reduced = replacements.iter().map(|part| tree.splice(at, part));
            if let Some(same) = reduced.find(|less| self.remaining.values(less) == values) {
                return self.without_unused_parts(&same.simplified());
            }
        }
        tree.clone()
    }
}
