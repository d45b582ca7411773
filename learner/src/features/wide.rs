//! Fits a table that has too many columns for the engine, by giving it only the most promising.
//!
//! The columns are screened against the target, and then against what the best formula so far
//! leaves unexplained (iterative screening).

use seffer_model::{Formula, Rule};
use seffer_proto::Scalar;

use super::fitter::{Fit, FormulaSearch};
use super::matrix::FeatureMatrix;
use super::{Effort, Feature, pick};

/// The engine compares columns in pairs, so it is never given more than this.
pub(super) const MAX_COLUMNS: usize = 80;
/// From a wider table, the engine is given this many columns.
const CHOSEN: usize = 40;
/// How often columns are chosen again, for what a formula has left unexplained.
const MAX_REVISIONS: usize = 3;

impl FormulaSearch<'_> {
    /// The best formula over any number of columns, with what can be said of its unexplained part.
    pub(super) fn among_all(&self, matrix: &FeatureMatrix) -> Fit {
        let mut fit = self.among_promising(matrix);
        if matches!(self.effort, Effort::Quick | Effort::Full) {
            let Formula { rule, evidence } = &mut fit.formula;
            evidence.pool = self.pool(rule);
            evidence.deciding_texts = self.deciding_texts(rule, matrix);
        }
        fit
    }

    fn among_promising(&self, matrix: &FeatureMatrix) -> Fit {
        if matrix.columns.len() <= MAX_COLUMNS {
            return self.without_ids(matrix);
        }
        let mut chosen = matrix.choose(&pick(self.target, &matrix.indices), Vec::new());
        let effort = if self.effort == Effort::Full { Effort::Quick } else { self.effort };
        let mut best = FormulaSearch { effort, ..*self }.without_ids(&matrix.narrowed(&chosen));
        // A strong column can hide a weak one, as `a` does `b` in `100 * a + b`.
        for _ in 0..MAX_REVISIONS {
            let Some(residuals) = self.residuals(&best.formula.rule, matrix) else { break };
            let revised = matrix.choose(&residuals, matrix.features_read_by(&best.formula.rule));
            let fit = FormulaSearch { effort, ..*self }.without_ids(&matrix.narrowed(&revised));
            if fit.bits >= best.bits {
                break;
            }
            chosen = revised;
            best = fit;
        }
        if effort == self.effort { best } else { self.without_ids(&matrix.narrowed(&chosen)) }
    }

    /// How far `rule` is off in each row, or `None` if it is exact or reads nothing.
    fn residuals(&self, rule: &Rule, matrix: &FeatureMatrix) -> Option<Vec<Scalar>> {
        if matches!(rule, Rule::Exact(_)) || rule.is_independent() || self.effort.is_timed() {
            return None;
        }
        let expr = rule.expr()?;
        let rest = |&index: &usize| match (&self.target[index], self.table.rows[index].value(expr))
        {
            (seen @ Scalar::Category(_), given) => Scalar::Bool(*seen == given),
            (seen, given) if seen.is_fingerprint() || given.is_fingerprint() => {
                Scalar::Bool(*seen == given)
            }
            (seen, given) => Scalar::Number(seen.as_number() - given.as_number()),
        };
        Some(matrix.indices.iter().map(rest).collect())
    }
}

impl FeatureMatrix {
    /// The most promising features for `target`, which has a value for each row of this matrix.
    pub(super) fn features_for(&self, target: &[Scalar]) -> Vec<Feature> {
        self.choose(target, Vec::new()).into_iter().map(|at| self.chosen_feature(at)).collect()
    }

    /// The sorted positions of the most promising columns, including those that are `kept`.
    fn choose(&self, target: &[Scalar], mut kept: Vec<usize>) -> Vec<usize> {
        for column in self.screening().ranking(&self.columns, target) {
            if kept.len() < CHOSEN && !kept.contains(&column) {
                kept.push(column);
            }
        }
        kept.sort_unstable();
        kept
    }

    fn narrowed(&self, chosen: &[usize]) -> Self {
        let columns =
            chosen.iter().map(|&at| (self.chosen_feature(at), self.columns[at].1.clone()));
        Self::new(self.indices.clone(), columns.collect())
    }

    /// The best of many columns often fits by luck, so a formula pays for the choice.
    fn chosen_feature(&self, at: usize) -> Feature {
        let mut feature = self.columns[at].0.clone();
        feature.extra_bits += libm::log2(self.columns.len() as f64 / CHOSEN as f64).max(0.0);
        feature
    }
}
