//! Estimates a sum or a count as the length of its list times one element.
//!
//! By Wald's identity that has the right mean. A formula keeps its mean too, if it is linear in the
//! estimate.
//!
//! ```text
//! 3 + sum(x[]) / 2          the sum is estimated
//! ceil(sum(x[]) / 8)        the sum is needed exactly, as the formula is not linear in it
//! sum(x[] where x[] > 5)    likewise, as the two reads of x[] would be two draws
//! ```

use seffer_model::{Aggregate, Aggregation, Binary, Expr, Unary};
use seffer_proto::{Aspect, Path};

use crate::palladio::assumption::Assumption;
use crate::palladio::lower::seff::elements::ElementAccess;
use crate::palladio::lower::seff::{Precision, SeffBuilder};
use crate::palladio::stoex::Term;

/// The inputs of `expr`, except for the aggregates whose estimates would keep its mean.
pub(super) fn needed_exactly(expr: &Expr) -> Vec<&Expr> {
    match expr {
        _ if expr.as_aggregate().is_some_and(can_be_estimated) => Vec::new(),
        Expr::Unary(Unary::Neg, a) => needed_exactly(a),
        Expr::Binary(Binary::Add | Binary::Sub, a, b) => {
            [needed_exactly(a), needed_exactly(b)].concat()
        }
        Expr::Binary(Binary::Mul | Binary::Div, a, b) if !b.has_aggregate() => needed_exactly(a),
        Expr::Binary(Binary::Mul, a, b) if !a.has_aggregate() => needed_exactly(b),
        Expr::If(condition, a, b) => {
            [condition.inputs(), needed_exactly(a), needed_exactly(b)].concat()
        }
        _ => expr.inputs(),
    }
}

/// The inputs of `expr`, except for the aggregates that have an estimate, even a biased one.
pub(super) fn without_totals(expr: &Expr) -> Vec<&Expr> {
    let mut inputs = expr.inputs();
    inputs.retain(|input| !input.as_aggregate().is_some_and(is_plain_total));
    inputs
}

fn is_plain_total(aggregate: Aggregate) -> bool {
    matches!(aggregate.op, Aggregation::Sum | Aggregation::Count)
        && !aggregate.inputs().iter().any(|input| input.has_aggregate())
}

fn can_be_estimated(aggregate: Aggregate) -> bool {
    let inputs = aggregate.inputs();
    let is_drawn_again = |(at, input): (usize, &&Expr)| {
        !input.element_lists().is_empty() && inputs[..at].contains(input)
    };
    is_plain_total(aggregate) && !inputs.iter().enumerate().any(is_drawn_again)
}

impl SeffBuilder<'_, '_> {
    pub(super) fn estimate(&mut self, aggregate: Aggregate) -> Term {
        if self.mode.precision == Precision::Magnitude {
            self.assume_magnitude();
        } else {
            self.lowering.assumptions.add(Assumption::TotalFromOneElement);
        }
        self.estimate_over(aggregate, &self.loops_of(aggregate))
    }

    fn estimate_over(&mut self, aggregate: Aggregate, loops: &[Vec<Path>]) -> Term {
        let Some((lists, inner)) = loops.split_first() else {
            let is_taken = aggregate.filter.map_or(true.into(), |filter| self.lower_expr(filter));
            return is_taken.if_else(self.lower_expr(aggregate.term).into_number(), 0.0);
        };
        let count = self.read(&lists[0], Aspect::Len);
        let outer = self.elements.len();
        self.push_elements(lists, || ElementAccess::Redrawn);
        let element = self.estimate_over(aggregate, inner);
        self.elements.truncate(outer);
        count.times_element(element)
    }
}
