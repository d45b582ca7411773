//! Finds counts and sums over the elements of a list that lie beyond a threshold.
//!
//! Every threshold would give another feature, so they cannot all be offered. Instead the target
//! says which elements were taken, and the engine finds the condition that separates those:
//!
//! ```text
//! len(docs[])     target    taken
//! 20, 90, 70         2      90, 70
//! 60, 40             1      60         count(len(docs[]) > 50)
//! ```

use itertools::Itertools;
use seffer_model::{Aggregation, Binary, Expr, Formula, Rule};
use seffer_proto::{Aspect, Scalar};

use super::{Effort, Feature, FeatureTable, Fitter, Hole, Row, ValueKind, exact_formula};

#[derive(Clone, Copy, PartialEq)]
enum Total {
    Count,
    Sum,
}

impl Hole {
    /// A formula such as `count(len(docs[]) > 50)`, if one gives the target in every row.
    pub(super) fn thresholded_total(&self, fitter: &Fitter) -> Option<Formula> {
        let is_amount =
            |value: &Scalar| matches!(value, Scalar::Number(n) if *n >= 0.0 && n.fract() == 0.0);
        let is_flat = self.table.rows.iter().all(|row| row.positions.is_empty());
        if !is_flat || !self.target.iter().all(is_amount) {
            return None;
        }
        self.table.features.iter().find_map(|feature| {
            let Expr::Aggregate { op: Aggregation::Sum, term, filter: None } = &feature.source
            else {
                return None;
            };
            [(Total::Count, 1.0), (Total::Count, -1.0), (Total::Sum, 1.0), (Total::Sum, -1.0)]
                .into_iter()
                .find_map(|(total, sign)| self.fit_total(fitter, term, total, sign))
        })
    }

    /// Tries a total of the greatest values of `term`, or of the least if `sign` is negative.
    fn fit_total(&self, fitter: &Fitter, term: &Expr, total: Total, sign: f64) -> Option<Formula> {
        let guard = self.taken_elements(term, total, sign)?.fit_alone(fitter, Effort::Quick);
        let Rule::Exact(condition @ Expr::Binary(op, ..)) = &guard.rule else { return None };
        if !op.is_comparison() || *op == Binary::Equal {
            return None;
        }
        let condition = condition.clone();
        let expr = match total {
            Total::Count => Expr::aggregate(Aggregation::Count, condition, None),
            Total::Sum => {
                let term = Expr::if_then_else(condition, term.clone(), Expr::Number(0.0));
                Expr::aggregate(Aggregation::Sum, term, None)
            }
        };
        let holds = self.observed().all(|(row, seen)| row.value(&expr) == *seen);
        let mut formula = exact_formula(expr, self.target.len() as u64);
        formula.evidence.thresholds = guard.evidence.thresholds;
        holds.then_some(formula)
    }

    /// A hole with a row for each element, whose target says whether the total includes it.
    fn taken_elements(&self, term: &Expr, total: Total, sign: f64) -> Option<Self> {
        let len = Expr::read(term.ranges_over()?, Aspect::Len);
        let mut rows = Vec::new();
        let mut target = Vec::new();
        for (row, seen) in self.observed() {
            let element = |at: usize| {
                let row = Row { positions: vec![at], ..row.clone() };
                (row.value(term).number(), row)
            };
            let elements = (0..row.value(&len).number() as usize).map(element);
            let elements = elements.sorted_by(|a, b| (sign * b.0).total_cmp(&(sign * a.0)));
            let mut missing = seen.number();
            for (value, row) in elements {
                target.push(Scalar::Bool(missing > 0.0));
                if missing > 0.0 {
                    missing -= if total == Total::Sum { value } else { 1.0 };
                }
                rows.push(row);
            }
            if missing != 0.0 {
                return None;
            }
        }
        let table = FeatureTable::new(vec![Feature::new(term.clone(), ValueKind::Number)], rows);
        Some(Self { table, target })
    }
}
