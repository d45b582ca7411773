//! Aggregates, which turn a list into one value, and the lists that they run over.
//!
//! An aggregate runs over the innermost list that its own variables enter. If they enter none, it
//! runs over the list around the aggregates inside it.
//!
//! ```text
//! sum(items[].price where items[].price > limit)    runs over items
//! count(days[] > max(days[]) / 2)                   both run over all of days
//! max(sum(orders[].items[].price))                  max runs over orders, sum over one's items
//! ```

use seffer_proto::{Scalar, Segment};

use super::{Binary, Expr, Scope};

/// The ways to turn the values of a list into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "named as in formulas")]
pub enum Aggregation {
    Sum,
    /// The number of elements for which a condition holds.
    Count,
    Min,
    Max,
    Any,
    All,
    First,
    Last,
    /// The number of different values. All NaNs are one value.
    CountDistinct,
}

impl Aggregation {
    /// The aggregate of `values`, the same on every machine. Conditions are 0 and 1. Without
    /// values, `All` gives 1 and all others give 0.
    #[inline]
    pub fn apply(self, mut values: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::Sum => values.fold(0.0, |sum, value| sum + value),
            Self::Count => values.filter(|value| *value != 0.0).count() as f64,
            Self::Min => values.reduce(|a, b| Binary::Min.apply(a, b)).unwrap_or(0.0),
            Self::Max => values.reduce(|a, b| Binary::Max.apply(a, b)).unwrap_or(0.0),
            Self::Any => f64::from(values.any(|value| value != 0.0)),
            Self::All => f64::from(values.all(|value| value != 0.0)),
            Self::First => values.next().unwrap_or(0.0),
            Self::Last => values.last().unwrap_or(0.0),
            Self::CountDistinct => {
                let mut keys: Vec<u64> = values.map(canonical_bits).collect();
                keys.sort_unstable();
                keys.dedup();
                keys.len() as f64
            }
        }
    }

    /// The aggregate of no elements.
    pub fn of_nothing(self) -> Scalar {
        match self {
            Self::Sum | Self::Count | Self::Min | Self::Max | Self::CountDistinct => {
                Scalar::Number(0.0)
            }
            Self::Any => Scalar::Bool(false),
            Self::All => Scalar::Bool(true),
            Self::First | Self::Last => Scalar::Unset,
        }
    }

    /// Whether the result is the value of one of the elements.
    pub fn selects_an_element(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::First | Self::Last)
    }
}

/// The bits of `value`, with one form for both zeros and one for all NaNs.
#[inline]
pub(crate) fn canonical_bits(value: f64) -> u64 {
    // Adding 0 turns -0 into 0.
    if value.is_nan() { f64::NAN.to_bits() } else { (value + 0.0).to_bits() }
}

/// The parts of an [`Expr::Aggregate`], borrowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aggregate<'a> {
    /// How the values are combined.
    pub op: Aggregation,
    /// The value of one element.
    pub term: &'a Expr,
    /// The condition under which an element takes part.
    pub filter: Option<&'a Expr>,
}

/// The paths of the lists that concern an aggregate.
struct Lists<'a> {
    /// The lists that decide what it runs over, in the order of their first use.
    entered: Vec<&'a [Segment]>,
    /// The lists around the aggregates inside it.
    around_nested: Vec<&'a [Segment]>,
}

impl<'a> Aggregate<'a> {
    /// The variables and nested aggregates that the term and the filter read, with repeats.
    pub fn inputs(self) -> Vec<&'a Expr> {
        let mut inputs = self.term.inputs();
        inputs.extend(self.filter.into_iter().flat_map(Expr::inputs));
        inputs
    }

    /// The value of the current element in `scope`, unless the filter leaves it out.
    #[inline]
    pub(crate) fn element_value(self, scope: &impl Scope) -> Option<Scalar> {
        if self.filter.is_some_and(|filter| !filter.evaluate(scope).is_true()) {
            return None;
        }
        Some(self.term.evaluate(scope))
    }

    /// The path of the list that it runs over: `orders[].items` for `sum(orders[].items[].price)`.
    pub fn list(self) -> Option<&'a [Segment]> {
        innermost(&self.lists().entered)
    }

    /// The nested loops that visit its elements, outermost first. A loop's first list gives its
    /// count, and its other lists are read at the same position.
    ///
    /// A list around the innermost one needs no loop if it `has_current_element`.
    pub fn loops(
        self,
        has_current_element: impl Fn(&[Segment]) -> bool,
    ) -> Vec<Vec<&'a [Segment]>> {
        let entered = self.lists().entered;
        let Some(list) = innermost(&entered) else { return Vec::new() };
        let mut loops = Vec::new();
        let ends = (0..=list.len()).filter(|&end| list.get(end).is_none_or(is_each));
        for (level, end) in ends.enumerate() {
            let is_first_outer = loops.is_empty() && end < list.len();
            let stays = |list: &[Segment]| is_first_outer && has_current_element(list);
            let first = &list[..end];
            if !stays(first) {
                let mut lists = vec![first];
                let beside = entered.iter().filter(|it| depth(it) == level && **it != first);
                lists.extend(beside.filter(|it| !stays(it)));
                loops.push(lists);
            }
        }
        loops
    }

    /// The lists whose current element, if they have one, affects the result.
    pub(crate) fn outer_lists(self) -> Vec<&'a [Segment]> {
        let Lists { entered, around_nested } = self.lists();
        let level = innermost(&entered).map_or(0, depth);
        let (own, mut outer): (Vec<_>, Vec<_>) =
            entered.into_iter().partition(|list| depth(list) == level);
        for list in around_nested {
            if !own.iter().any(|own| list.starts_with(own)) && !outer.contains(&list) {
                outer.push(list);
            }
        }
        outer
    }

    fn lists(self) -> Lists<'a> {
        let mut entered = Vec::new();
        let mut around_nested = Vec::new();
        for input in self.inputs() {
            let is_variable = matches!(input, Expr::Variable(_));
            let found = if is_variable { &mut entered } else { &mut around_nested };
            for list in input.element_lists() {
                if !found.contains(&list) {
                    found.push(list);
                }
            }
        }
        if entered.is_empty() {
            std::mem::swap(&mut entered, &mut around_nested);
        }
        Lists { entered, around_nested }
    }
}

impl Expr {
    /// This expression as it would be for lists of one element: each aggregate that selects an
    /// element is replaced by its term. `max(x[]) > 30` becomes `x[] > 30`.
    #[must_use]
    pub fn for_one_element(&self) -> Self {
        self.rewrite(&mut |part| match part {
            Self::Aggregate { op, term, .. } if op.selects_an_element() => {
                Some(term.for_one_element())
            }
            _ => None,
        })
    }

    /// Whether an aggregate in this expression evaluates `part` for each of its elements, as
    /// `count(days[] > 30)` does with `days[]`.
    pub fn reads_per_element(&self, part: &Self) -> bool {
        let has_part = |input: &&Self| input.subexpressions()[1..].contains(&part);
        self.has_aggregate()
            && !part.element_lists().is_empty()
            && self.inputs().iter().any(has_part)
    }

    /// `op(self where condition)` in `scope`, unless no element meets `condition`.
    pub fn select(&self, op: Aggregation, condition: Self, scope: &dyn Scope) -> Option<Scalar> {
        let exists = Aggregate { op: Aggregation::Any, term: &condition, filter: None };
        if !scope.aggregate(exists).is_true() {
            return None;
        }
        Some(scope.aggregate(Aggregate { op, term: self, filter: Some(&condition) }))
    }
}

fn is_each(segment: &Segment) -> bool {
    *segment == Segment::Each
}

/// The number of lists around `list`.
fn depth(list: &[Segment]) -> usize {
    list.iter().filter(|segment| is_each(segment)).count()
}

/// The first of the most deeply nested `lists`.
fn innermost<'a>(lists: &[&'a [Segment]]) -> Option<&'a [Segment]> {
    lists.iter().copied().rev().max_by_key(|list| depth(list))
}
