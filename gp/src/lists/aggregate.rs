//! An aggregate: an operation over a term, for the elements of a list that pass a filter.

use seffer_model::{Aggregation, Binary, Expr};
use seffer_proto::{Aspect, Path};

use super::elements::Elements;
use crate::data::Catalog;
use crate::tree::{Evaluator, Kind, Node, Tree};

/// What `first` and `last` of a category give for no element, unless the empty name has a number.
const UNSET: f64 = -1.0;

/// How an aggregate is set against a second one over the same elements. Neither alone need have any
/// bearing on the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relative {
    /// `max(t[]) - min(t[])` or `last(t[]) - first(t[])`.
    Minus(Aggregation),
    /// `sum(x[]) / len(x)`, which is undefined for no elements.
    PerElement,
    /// `sum(x[]) / max(len(x), 1)`.
    PerElementOrZero,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Aggregate {
    /// The position of the list in its table.
    pub list: usize,
    /// Never `All`, which is the negation of an `Any`.
    pub op: Aggregation,
    /// For `Count` and `Any`, `true`: their filter says it all.
    pub term: Tree,
    pub filter: Option<Tree>,
    pub relative: Option<Relative>,
}

/// Buffers for evaluating aggregates.
#[derive(Default)]
pub(super) struct Evaluators {
    term: Evaluator,
    filter: Evaluator,
    passed: Vec<f64>,
}

impl Aggregate {
    /// `count(filter)` or `any(filter)`.
    pub(super) fn of_filter(list: usize, op: Aggregation, filter: Tree) -> Self {
        Self { list, op, term: Node::Bool(true).into(), filter: Some(filter), relative: None }
    }

    pub(super) fn has_term(&self) -> bool {
        !matches!(self.op, Aggregation::Count | Aggregation::Any)
    }

    /// The kind of its value; none if it is ill-typed. `catalog` is that of the elements.
    pub(super) fn kind(&self, catalog: &Catalog) -> Option<Kind> {
        match (self.op, self.term.kind(0, catalog)?) {
            (_, kind) if matches!(self.relative, Some(Relative::Minus(_))) => {
                (kind.general() == Kind::Number).then_some(Kind::Number)
            }
            (Aggregation::Count, _) | (Aggregation::Sum, Kind::Number) => Some(Kind::Number),
            (Aggregation::Any, _) => Some(Kind::Flag),
            (Aggregation::CountDistinct, kind) if kind != Kind::Flag => Some(Kind::Number),
            (Aggregation::Min | Aggregation::Max, kind @ (Kind::Number | Kind::Identifier))
            | (Aggregation::First | Aggregation::Last, kind) => Some(kind),
            _ => None,
        }
    }

    /// Its description length, as one of so many `lists`.
    pub(super) fn bits(&self, catalog: &Catalog, lists: usize) -> f64 {
        let op = match self.op {
            Aggregation::Sum | Aggregation::Count => 2.0,
            Aggregation::Min | Aggregation::Max => 3.0,
            Aggregation::Any | Aggregation::All => 3.5,
            Aggregation::First | Aggregation::Last | Aggregation::CountDistinct => 4.0,
        };
        let filter = self.filter.as_ref().map_or(0.0, |filter| filter.bits(catalog));
        // Beside a term, it costs something to say that there is a filter.
        let term = if self.has_term() { self.term.bits(catalog) + filter.min(1.5) } else { 0.0 };
        let relative = match self.relative {
            None => 0.0,
            Some(Relative::Minus(_) | Relative::PerElement) => 5.0,
            Some(Relative::PerElementOrZero) => 6.0,
        };
        op + libm::log2(lists as f64) + term + filter + relative
    }

    pub(super) fn values(&self, elements: &Elements, evaluators: &mut Evaluators) -> Vec<f64> {
        let terms = elements.evaluate(&self.term, &mut evaluators.term);
        let catalog = &elements.data.catalog;
        let is_category = self.kind(catalog).map(Kind::general) == Some(Kind::Category);
        let empty_name = || catalog.categories.iter().position(|name| name.is_empty());
        let unset = if is_category { empty_name().map_or(UNSET, |at| at as f64) } else { UNSET };
        let apply = |values: &[f64]| match values {
            [] if is_category => unset,
            _ => {
                let own = self.op.apply(values.iter().copied());
                match self.relative {
                    None => own,
                    Some(Relative::Minus(other)) => own - other.apply(values.iter().copied()),
                    Some(Relative::PerElement) => own / values.len() as f64,
                    Some(Relative::PerElementOrZero) => own / values.len().max(1) as f64,
                }
            }
        };
        let Some(filter) = &self.filter else {
            return elements.by_row().map(|range| apply(&terms[range])).collect();
        };
        let passes = elements.evaluate(filter, &mut evaluators.filter);
        let passed = &mut evaluators.passed;
        passed.resize(terms.len(), 0.0);
        let of_row = |range: std::ops::Range<usize>| {
            // Copying without a branch is faster than a filter, whose outcomes are hard to predict.
            let mut count = 0;
            for element in range {
                passed[count] = terms[element];
                count += usize::from(passes[element] != 0.0);
            }
            apply(&passed[..count])
        };
        elements.by_row().map(of_row).collect()
    }

    pub(super) fn to_expr(&self, catalog: &Catalog) -> Expr {
        let filter = self.filter.as_ref().map(|filter| filter.to_expr(catalog));
        let with = |op: Aggregation| match &filter {
            Some(condition) if !self.has_term() => Expr::aggregate(op, condition.clone(), None),
            _ => Expr::aggregate(op, self.term.to_expr(catalog), filter.clone()),
        };
        let own = with(self.op);
        let count = match (&filter, own.as_aggregate().and_then(|own| own.list()).map(Path::from)) {
            (None, Some(list)) if list.lists().next().is_none() => Expr::read(list, Aspect::Len),
            // The elements of a list inside another are counted as the sum runs over them.
            _ => {
                let term = self.term.to_expr(catalog);
                let always = || Expr::binary(Binary::Equal, term.clone(), term.clone());
                Expr::aggregate(Aggregation::Count, filter.clone().unwrap_or_else(always), None)
            }
        };
        match self.relative {
            None => own,
            Some(Relative::Minus(other)) => Expr::binary(Binary::Sub, own, with(other)),
            Some(Relative::PerElement) => Expr::binary(Binary::Div, own, count),
            Some(Relative::PerElementOrZero) => {
                Expr::binary(Binary::Div, own, Expr::binary(Binary::Max, count, Expr::Number(1.0)))
            }
        }
    }

    /// The term and the filter.
    pub(super) fn trees(&self) -> impl Iterator<Item = &Tree> {
        std::iter::once(&self.term).chain(&self.filter)
    }

    /// A copy with `tree` as number `nth` of its [`trees`](Self::trees).
    pub(super) fn with_tree(&self, nth: usize, tree: Tree) -> Self {
        if nth == 0 {
            Self { term: tree, ..self.clone() }
        } else {
            Self { filter: Some(tree), ..self.clone() }
        }
    }
}
