//! Finds counts and sums over the elements of a list that lie beyond a threshold.
//!
//! There is one such column for every threshold, too many to offer. So the threshold is worked out
//! from the target, and only that column is added.

use seffer_model::{Binary, Expr, Formula, Rule};
use seffer_proto::{Aspect, Scalar};

use super::{Effort, Fitter, Input, Kind, Point, Sheet, Slot};

impl Slot {
    /// `count(len(docs[]) > 50)` or `sum(if … then … else 0)`, if that is the target in every row.
    pub(super) fn tally_beyond_threshold(&self, fitter: &Fitter) -> Option<Formula> {
        let terms = self.sheet.inputs.iter().filter_map(|input| match &input.source {
            Expr::Sum(term) => Some(&**term),
            _ => None,
        });
        let is_amount =
            |value: &Scalar| matches!(value, Scalar::Number(n) if *n >= 0.0 && n.fract() == 0.0);
        let flat = self.sheet.points.iter().all(|point| point.positions.is_empty());
        let ways = [(1.0, false), (-1.0, false), (1.0, true), (-1.0, true)];
        let mut tries = terms
            .filter(|_| flat && self.target.iter().all(is_amount))
            .flat_map(|term| ways.map(|way| (term, way)));
        tries.find_map(|(term, (sign, summed))| {
            let guard = self.taken_elements(term, sign, summed)?.fit_alone(fitter, Effort::Quick);
            let Rule::Exact(condition @ Expr::Binary(op, ..)) = &guard.rule else { return None };
            let tally = match summed {
                _ if !op.is_comparison() || *op == Binary::Equal => return None,
                true => Expr::Sum(Box::new(Expr::choose(
                    condition.clone(),
                    term.clone(),
                    Expr::Number(0.0),
                ))),
                false => Expr::Count(Box::new(condition.clone())),
            };
            let exact = self
                .sheet
                .points
                .iter()
                .zip(&self.target)
                .all(|(point, value)| point.value(&tally) == *value);
            let mut formula = Formula::from(tally);
            (formula.evidence.rows, formula.evidence.explained) = (self.target.len() as u64, 1.0);
            formula.evidence.thresholds = guard.evidence.thresholds;
            exact.then_some(formula)
        })
    }

    /// A row per element, saying whether it is among the greatest (or least) that make up the target.
    fn taken_elements(&self, term: &Expr, sign: f64, summed: bool) -> Option<Self> {
        let len = Expr::read(term.ranges_over()?, Aspect::Len);
        let (mut points, mut target) = (Vec::new(), Vec::new());
        for (point, total) in self.sheet.points.iter().zip(&self.target) {
            let element = |at: usize| {
                let point = Point { positions: vec![at], ..point.clone() };
                (point.value(term).number(), point)
            };
            let mut elements: Vec<_> =
                (0..point.value(&len).number() as usize).map(element).collect();
            elements.sort_by(|a, b| (sign * b.0).total_cmp(&(sign * a.0)));
            let mut missing = total.number();
            for (value, point) in elements {
                target.push(Scalar::Bool(missing > 0.0));
                missing -= if missing <= 0.0 {
                    0.0
                } else if summed {
                    value
                } else {
                    1.0
                };
                points.push(point);
            }
            if missing != 0.0 {
                return None;
            }
        }
        Some(Self {
            sheet: Sheet::new(vec![Input::new(term.clone(), Kind::Number)], points),
            target,
        })
    }
}
