//! Evaluates an aggregate in a frame, by visiting the elements of its list.
//!
//! A nested aggregate that is the same for all elements is evaluated only once (loop-invariant code
//! motion), so that this takes two passes, and not one for each element:
//!
//! ```text
//! count(days[] > max(days[]) / 2)
//! ```

use seffer_proto::{Scalar, Segment, Value, Variable};

use super::Frame;
use super::accumulator::Accumulator;
use super::overflow::{CappedElements, varies_in};
use crate::{Aggregate, Expr, Scope};

/// A frame, with the current elements of the aggregates that are being evaluated in it.
#[derive(Clone, Copy)]
pub(super) struct ElementScope<'a> {
    frame: &'a Frame,
    innermost: Option<&'a Cursor<'a>>,
    /// The values of the invariant aggregates, each under the address of its term.
    invariants: &'a [(&'a Expr, Scalar)],
}

/// The current position in lists that are read side by side.
struct Cursor<'a> {
    lists: &'a [&'a [Segment]],
    position: usize,
    outer: Option<&'a Cursor<'a>>,
}

impl<'a> ElementScope<'a> {
    pub(super) fn new(frame: &'a Frame) -> Self {
        Self { frame, innermost: None, invariants: &[] }
    }

    fn position(&self, list: &[Segment]) -> Option<usize> {
        for cursor in std::iter::successors(self.innermost, |cursor| cursor.outer) {
            // An older position in a list inside these belongs to another element.
            if let Some(found) = cursor.lists.iter().find(|known| list.starts_with(known)) {
                return (found.len() == list.len()).then_some(cursor.position);
            }
        }
        self.frame.cursor(list)
    }

    fn value(&self, path: &[Segment]) -> &'a Value {
        let (origin, from) = self.frame.origin(path);
        origin.descend(path, from, &|list| self.position(list))
    }

    /// Adds the value of each element that `loops` lead to.
    fn visit(&self, aggregate: Aggregate, loops: &[Vec<&[Segment]>], result: &mut Accumulator) {
        let Some((lists, inner)) = loops.split_first() else {
            if let Some(value) = aggregate.element_value(self) {
                result.add(value, 1.0);
            }
            return;
        };
        let Some(list) = self.value(lists[0]).as_list() else { return };
        let start = result.totals();
        for position in 0..list.items.len() {
            let cursor = Cursor { lists, position, outer: self.innermost };
            ElementScope { innermost: Some(&cursor), ..*self }.visit(aggregate, inner, result);
            if result.is_settled() {
                return;
            }
        }
        let Some(overflow) = &list.overflow else { return };
        let capped = CappedElements { overflow, aggregate, loops };
        if !capped.add_recorded(self, result) {
            result.extrapolate(start, overflow.len as f64 / list.items.len().max(1) as f64);
        }
    }
}

impl Scope for ElementScope<'_> {
    fn read(&self, Variable { path, aspect }: &Variable) -> Scalar {
        self.value(path.segments()).aspect(*aspect)
    }

    fn aggregate(&self, aggregate: Aggregate) -> Scalar {
        let mut known = self.invariants.iter();
        if let Some((_, value)) = known.find(|(term, _)| std::ptr::eq(*term, aggregate.term)) {
            return value.clone();
        }
        let loops = aggregate.loops(|list| self.position(list).is_some());
        if loops.is_empty() {
            return aggregate.op.of_nothing();
        }
        let mut invariants = Vec::new();
        for input in aggregate.inputs() {
            if let Some(nested) = input.as_aggregate()
                && !varies_in(input, &loops)
            {
                invariants.push((nested.term, self.aggregate(nested)));
            }
        }
        let mut result = Accumulator::new(aggregate.op);
        ElementScope { invariants: &invariants, ..*self }.visit(aggregate, &loops, &mut result);
        result.finish()
    }
}
