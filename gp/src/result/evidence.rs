//! What the rows say for a formula, and what they leave open.

use seffer_model::{Binary, Evidence, Expr, FeatureRange, Threshold};

use super::Observed;
use crate::data::Loss;
use crate::number;
use crate::polish::outcomes;
use crate::tree::{Kind, Node, Tree};

const MAX_RIVALS: usize = 4;
/// Features are tried in each other's place on so many rows first.
const PROBE: usize = 16;

/// The rows on either side of a threshold that pin it down.
struct Sides {
    lower: Vec<usize>,
    upper: Vec<usize>,
}

impl Observed<'_> {
    pub(super) fn bare_evidence(&self) -> Evidence {
        Evidence { rows: self.data.rows() as u64, ..Evidence::default() }
    }

    pub(super) fn evidence(&self, tree: &Tree, loss: Loss) -> Evidence {
        let hits = self.data.hits(tree);
        let trusted: Vec<_> = hits.iter().map(|hit| *hit || loss != Loss::Exceptions).collect();
        let mut evidence = self.bare_evidence();
        evidence.explained = hits.iter().filter(|hit| **hit).count() as f64 / hits.len() as f64;
        evidence.ranges =
            tree.features().into_iter().filter_map(|feature| self.range(feature)).collect();
        evidence.alternatives = self.substitutes(tree);
        for at in 0..tree.len() {
            let Some(sides) = self.sides(tree, at, &trusted) else { continue };
            let feature = tree.subtree(at + 1);
            if let Some((below, above)) = sides.gap(&self.data.values(&feature)) {
                let feature = feature.to_expr(&self.data.catalog);
                evidence.thresholds.push(Threshold { input: feature, below, above });
                evidence.alternatives.extend(self.other_thresholds(tree, at, &sides));
            }
        }
        let mut seen = vec![tree.to_expr(&self.data.catalog)];
        evidence.alternatives.retain(|rival| {
            !seen.contains(rival) && {
                seen.push(rival.clone());
                true
            }
        });
        evidence.alternatives.truncate(MAX_RIVALS);
        evidence
    }

    fn range(&self, feature: usize) -> Option<FeatureRange> {
        let (cells, feature) =
            (self.data.columns[feature].iter().copied(), &self.data.catalog.features[feature]);
        let (min, max) = (cells.clone().reduce(f64::min)?, cells.reduce(f64::max)?);
        (feature.kind == Kind::Number).then(|| FeatureRange {
            input: feature.source.clone(),
            min,
            max,
        })
    }

    fn sides(&self, tree: &Tree, at: usize, trusted: &[bool]) -> Option<Sides> {
        let (_, limit) = tree.threshold(at)?;
        let [fails, holds] = outcomes(tree, at, self.data);
        let feature = self.data.values(&tree.subtree(at + 1));
        let decided = (0..feature.len()).filter(|&row| trusted[row] && fails[row] != holds[row]);
        let (upper, lower) = decided.partition(|&row| feature[row] > limit);
        Some(Sides { lower, upper })
    }

    /// `tree` with another feature in place of one of its own, where that changes no value.
    fn substitutes(&self, tree: &Tree) -> Vec<Expr> {
        let catalog = &self.data.catalog;
        let (expr, probe) = (tree.to_expr(catalog), self.data.thinned(PROBE));
        let (first_values, values) = (probe.values(tree), self.data.values(tree));
        let mut rivals = Vec::new();
        for own in tree.features() {
            let feature = &catalog.features[own];
            let swapped =
                |twin: &Expr| expr.rewrite(&mut |e| (*e == feature.source).then(|| twin.clone()));
            rivals.extend(feature.duplicates.iter().map(swapped));
            for other in self.data.features(feature.kind).into_iter().filter(|other| *other != own)
            {
                let places = (0..tree.len()).filter(|&at| tree[at] == Node::Feature(own));
                let rival =
                    places.fold(tree.clone(), |tree, at| tree.with_node(at, Node::Feature(other)));
                if probe.values(&rival) == first_values && self.data.values(&rival) == values {
                    rivals.push(rival.to_expr(catalog));
                }
            }
        }
        rivals
    }

    /// `tree` with a threshold on another feature that parts the rows just as the one at `at` does.
    fn other_thresholds(&self, tree: &Tree, at: usize, sides: &Sides) -> Vec<Expr> {
        let op = if tree[at] == Node::Binary(Binary::Greater) {
            Binary::Greater
        } else {
            Binary::LessEqual
        };
        let rival = |feature: usize| {
            let (below, above) = sides.gap(&self.data.columns[feature])?;
            let guard = Tree::feature(feature).with(op, number::simplest(below, above));
            Some(tree.splice(at, &guard).to_expr(&self.data.catalog))
        };
        let others = self.data.features(Kind::Number).into_iter();
        others.filter(|&feature| tree[at + 1] != Node::Feature(feature)).filter_map(rival).collect()
    }
}

impl Sides {
    /// The greatest of `cells` on the lower side and the least on the upper, if they do not overlap.
    fn gap(&self, cells: &[f64]) -> Option<(f64, f64)> {
        let mut first_rows = self.lower.iter().zip(&self.upper).take(PROBE);
        if first_rows.any(|(&lower, &upper)| cells[lower] >= cells[upper]) {
            return None;
        }
        let below = self.lower.iter().map(|&row| cells[row]).reduce(f64::max)?;
        let above = self.upper.iter().map(|&row| cells[row]).reduce(f64::min)?;
        (below < above && below.is_finite() && above.is_finite()).then_some((below, above))
    }
}
