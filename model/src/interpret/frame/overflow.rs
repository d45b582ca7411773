//! Reads what a recording says about the elements past a list's cap.
//!
//! It has the sum of each number, and the count of each value of a flag or category. An aggregate
//! that reads just one flag or category of an element is therefore exact, unless order matters.
//!
//! ```text
//! past the cap   5 elements; sum of price = 80; kind: 3 times "A", 2 times "B"
//! exact          sum(items[].price), count(items[].kind != "A"), count_distinct(items[].kind)
//! not recorded   max(items[].price), sum(items[].price where items[].kind == "A")
//! ```

use seffer_proto::{Aspect, Overflow, Scalar, Segment, Variable};

use super::accumulator::Accumulator;
use crate::{Aggregate, Aggregation, Expr, Scope};

/// The elements that an aggregate cannot visit, as they are past the cap of its outermost loop.
pub(super) struct CappedElements<'a> {
    pub(super) overflow: &'a Overflow,
    pub(super) aggregate: Aggregate<'a>,
    pub(super) loops: &'a [Vec<&'a [Segment]>],
}

impl CappedElements<'_> {
    /// Adds the elements to `result` if the recording has what that takes. Returns whether it has.
    pub(super) fn add_recorded(&self, scope: &impl Scope, result: &mut Accumulator) -> bool {
        let Some(variable) = self.only_variable() else { return false };
        let Aggregate { op, term, filter } = self.aggregate;
        if let (Aggregation::Sum, Expr::Variable(_), None) = (op, term, filter)
            && let Some(sum) = self.sum(variable.path.segments(), variable.aspect)
        {
            result.add(Scalar::Number(sum), 1.0);
            return true;
        }
        let Some(mut counts) = self.counts(variable) else { return false };
        // The order is lost, so the most frequent value is the best guess at either end.
        counts.sort_by(|a, b| b.1.total_cmp(&a.1));
        if op == Aggregation::Last {
            counts.reverse();
        }
        for (value, times) in counts {
            let element = Substituted { scope, variable, value };
            if let Some(value) = self.aggregate.element_value(&element) {
                result.add(value, times);
            }
        }
        true
    }

    /// The variable of an element that the aggregate reads, if it reads nothing else of it.
    fn only_variable(&self) -> Option<&Variable> {
        let mut inputs = self.aggregate.inputs();
        inputs.retain(|input| varies_in(input, self.loops));
        inputs.dedup();
        if let [Expr::Variable(variable)] = inputs[..] { Some(variable) } else { None }
    }

    /// The variable at `path` as the totals name it, which is relative to an element.
    fn relative(&self, path: &[Segment], aspect: Aspect) -> Option<Variable> {
        let inside = path.strip_prefix(self.loops[0][0])?.strip_prefix(&[Segment::Each])?;
        Some(Variable::new(inside.into(), aspect))
    }

    fn sum(&self, path: &[Segment], aspect: Aspect) -> Option<f64> {
        let wanted = self.relative(path, aspect)?;
        self.overflow.sums.iter().find(|(known, _)| *known == wanted).map(|(_, sum)| *sum)
    }

    /// Each value that a flag or category has, with its count.
    fn counts(&self, variable: &Variable) -> Option<Vec<(Scalar, f64)>> {
        let wanted = self.relative(variable.path.segments(), variable.aspect)?;
        let recorded = self.overflow.counts.iter().filter(|(known, ..)| *known == wanted);
        let mut counts: Vec<_> = recorded.map(|(_, value, n)| (value.clone(), *n as f64)).collect();
        if counts.is_empty() {
            return None;
        }
        let elements = match self.loops {
            [_, .., innermost] => self.sum(innermost[0], Aspect::Len)?,
            _ => self.overflow.len as f64,
        };
        let unset = elements - counts.iter().map(|(_, count)| count).sum::<f64>();
        if unset > 0.0 {
            counts.push((Scalar::Unset, unset));
        }
        Some(counts)
    }
}

/// Whether `input` reads the current element of one of `loops`.
pub(super) fn varies_in(input: &Expr, loops: &[Vec<&[Segment]>]) -> bool {
    input.element_lists().iter().any(|list| loops.iter().any(|lists| lists.contains(list)))
}

/// A scope in which one variable has another value.
struct Substituted<'a, S> {
    scope: &'a S,
    variable: &'a Variable,
    value: Scalar,
}

impl<S: Scope> Scope for Substituted<'_, S> {
    fn read(&self, variable: &Variable) -> Scalar {
        if variable == self.variable { self.value.clone() } else { self.scope.read(variable) }
    }

    fn aggregate(&self, aggregate: Aggregate) -> Scalar {
        self.scope.aggregate(aggregate)
    }
}
