//! What the rows leave open around the thresholds inside aggregates.

use seffer_model::Threshold;

use super::Aggregates;
use super::aggregate::Aggregate;
use crate::data::{Data, distinct};
use crate::run::Outcome;
use crate::tree::{Node, Tree};
use crate::{Fit, Settings, number};

/// A threshold in the filter of an aggregate.
struct Gap {
    /// The place of the constant in the filter.
    place: usize,
    operand: Tree,
    below: f64,
    above: f64,
}

impl Aggregates {
    /// The result of `outcome`, with the evidence for the thresholds inside its aggregates. `data`
    /// has all rows of the table.
    pub(crate) fn conclude(
        &mut self,
        outcome: &Outcome,
        data: &mut Data,
        weights: &[f64],
        settings: &Settings,
    ) -> Fit {
        let thresholds = outcome.best.as_ref().map(|best| self.settle_thresholds(&best.tree, data));
        let mut fit = outcome.conclude(data, weights, settings);
        fit.formula.evidence.thresholds.extend(thresholds.into_iter().flatten());
        fit
    }

    /// Moves each threshold in the aggregates of `tree` to the simplest number that changes no value
    /// of the tree, and returns the intervals that are left open.
    fn settle_thresholds(&mut self, tree: &Tree, data: &mut Data) -> Vec<Threshold> {
        let mut thresholds = Vec::new();
        for feature in tree.features().into_iter().filter(|feature| *feature >= self.base) {
            let at = feature - self.base;
            let nodes = self.added[at].filter.as_ref().map_or(0, |filter| filter.len());
            for comparison in 0..nodes {
                let aggregate = &self.added[at];
                let Some(gap) = self.gap(aggregate, comparison, feature, tree, data) else {
                    continue;
                };
                let input = gap.operand.to_expr(&self.lists[aggregate.list].catalog);
                thresholds.push(Threshold { input, below: gap.below, above: gap.above });
                self.added[at] =
                    with_threshold(aggregate, gap.place, number::simplest(gap.below, gap.above));
                self.add_columns(data);
            }
        }
        thresholds
    }

    /// The nearest values on either side of a threshold that it cannot pass without changing `tree`.
    fn gap(
        &self,
        aggregate: &Aggregate,
        comparison: usize,
        feature: usize,
        tree: &Tree,
        data: &Data,
    ) -> Option<Gap> {
        let filter = aggregate.filter.as_ref()?;
        let (place, threshold) = filter.threshold(comparison)?;
        let operand = filter.subtree(comparison + 1);
        let rows: Vec<usize> = (0..data.rows()).collect();
        let elements =
            self.lists[aggregate.list].select(data, &rows, |at| operand.features().contains(&at));
        let levels = distinct(elements.data.values(&operand));
        let values = data.values(tree);
        let mut moved = data.clone();
        let mut changes_nothing = |threshold: f64| {
            moved.columns[feature] =
                self.values(&with_threshold(aggregate, place, threshold), data);
            moved.values(tree) == values
        };
        // A threshold at a level has that level below it.
        let (lower, upper) = levels.split_at(levels.partition_point(|level| *level <= threshold));
        let below = *lower.get(lower.partition_point(|level| !changes_nothing(*level)))?;
        let above = *upper.get(upper.partition_point(|level| changes_nothing(*level)))?;
        changes_nothing(number::simplest(below, above)).then_some(Gap {
            place,
            operand,
            below,
            above,
        })
    }
}

fn with_threshold(aggregate: &Aggregate, place: usize, threshold: f64) -> Aggregate {
    let filter =
        aggregate.filter.as_ref().map(|filter| filter.with_node(place, Node::Number(threshold)));
    Aggregate { filter, ..aggregate.clone() }
}
