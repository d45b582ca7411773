//! What the rows say for a formula, and what they leave open.

use seffer_model::{Evidence, Expr, FeatureRange, Threshold};

use super::Observed;
use crate::data::Loss;
use crate::number;
use crate::tree::{Kind, Node, Tree};

const MAX_ALTERNATIVES: usize = 4;
/// Features are tried in each other's place on this many rows first.
const PROBE_ROWS: usize = 16;

/// The rows on either side of a threshold that it decides.
struct Sides {
    lower: Vec<usize>,
    upper: Vec<usize>,
}

impl Observed<'_> {
    pub(super) fn evidence_without_formula(&self) -> Evidence {
        Evidence { rows: self.data.rows() as u64, ..Evidence::default() }
    }

    pub(super) fn evidence(&self, tree: &Tree, loss: Loss) -> Evidence {
        let expr = tree.to_expr(&self.data.catalog);
        let hits = self.data.hits(tree);
        // An exception says nothing of where a threshold lies.
        let trusted: Vec<bool> = hits.iter().map(|hit| *hit || loss != Loss::Exceptions).collect();
        let mut evidence = self.evidence_without_formula();
        evidence.explained = hits.iter().filter(|hit| **hit).count() as f64 / hits.len() as f64;
        evidence.ranges = tree.features().into_iter().filter_map(|at| self.range(at)).collect();
        let mut alternatives = self.with_other_features(tree);
        for at in 0..tree.len() {
            let Some(sides) = self.sides(tree, at, &trusted) else { continue };
            let operand = tree.subtree(at + 1);
            if let Some((below, above)) = sides.gap(&self.data.values(&operand)) {
                let input = operand.to_expr(&self.data.catalog);
                evidence.thresholds.push(Threshold { input, below, above });
                alternatives.extend(self.with_other_thresholds(tree, at, &sides));
            }
        }
        // A count that is written as `any` has neither a range nor a threshold.
        let parts = expr.subexpressions();
        evidence.ranges.retain(|range| parts.contains(&&range.input));
        evidence.thresholds.retain(|threshold| parts.contains(&&threshold.input));
        for other in alternatives {
            let is_new = other != expr && !evidence.alternatives.contains(&other);
            if is_new && evidence.alternatives.len() < MAX_ALTERNATIVES {
                evidence.alternatives.push(other);
            }
        }
        evidence
    }

    fn range(&self, at: usize) -> Option<FeatureRange> {
        let feature = &self.data.catalog.features[at];
        let cells = self.data.columns[at].iter().copied();
        let min = cells.clone().reduce(f64::min)?;
        let max = cells.reduce(f64::max)?;
        (feature.kind == Kind::Number).then(|| FeatureRange {
            input: feature.source.clone(),
            min,
            max,
        })
    }

    fn sides(&self, tree: &Tree, at: usize, trusted: &[bool]) -> Option<Sides> {
        let (_, threshold) = tree.threshold(at)?;
        let [if_false, if_true] = self.data.outcomes(tree, at);
        let operand = self.data.values(&tree.subtree(at + 1));
        let decided =
            (0..operand.len()).filter(|&row| trusted[row] && if_false[row] != if_true[row]);
        let (upper, lower) = decided.partition(|&row| operand[row] > threshold);
        Some(Sides { lower, upper })
    }

    /// `tree` with another feature in place of one of its own, where that changes no value.
    fn with_other_features(&self, tree: &Tree) -> Vec<Expr> {
        let catalog = &self.data.catalog;
        let expr = tree.to_expr(catalog);
        let probe = self.data.thinned(PROBE_ROWS);
        let probe_values = probe.values(tree);
        let values = self.data.values(tree);
        let mut alternatives = Vec::new();
        for own in tree.features() {
            let feature = &catalog.features[own];
            for duplicate in &feature.duplicates {
                alternatives.push(
                    expr.rewrite(&mut |part| (*part == feature.source).then(|| duplicate.clone())),
                );
            }
            for other in self.data.features(feature.kind).into_iter().filter(|other| *other != own)
            {
                let changed = tree.with_feature(own, &[Node::Feature(other)]);
                if probe.values(&changed) == probe_values && self.data.values(&changed) == values {
                    alternatives.push(changed.to_expr(catalog));
                }
            }
        }
        alternatives
    }

    /// `tree` with a threshold on another feature that divides the rows just as the one at `at` does.
    fn with_other_thresholds(&self, tree: &Tree, at: usize, sides: &Sides) -> Vec<Expr> {
        let mut alternatives = Vec::new();
        for feature in self.data.features(Kind::Number) {
            if tree[at + 1] != Node::Feature(feature)
                && let Some((below, above)) = sides.gap(&self.data.columns[feature])
            {
                let guard = [
                    tree[at],
                    Node::Feature(feature),
                    Node::Number(number::simplest(below, above)),
                ];
                alternatives.push(tree.splice(at, &guard).to_expr(&self.data.catalog));
            }
        }
        alternatives
    }
}

impl Sides {
    /// The greatest of `cells` on the lower side and the least on the upper, if they do not overlap.
    fn gap(&self, cells: &[f64]) -> Option<(f64, f64)> {
        let mut first_rows = self.lower.iter().zip(&self.upper).take(PROBE_ROWS);
        if first_rows.any(|(&lower, &upper)| cells[lower] >= cells[upper]) {
            return None;
        }
        let below = self.lower.iter().map(|&row| cells[row]).reduce(f64::max)?;
        let above = self.upper.iter().map(|&row| cells[row]).reduce(f64::min)?;
        (below < above && below.is_finite() && above.is_finite()).then_some((below, above))
    }
}
