//! The aggregates that a search starts from, and those that are one change away from another.
//!
//! ```text
//! max(items[].price)                               the operation, the term, or a first condition
//! max(items[].price where items[].gift)            one more condition, or another in its place
//! max(items[].price where items[].price <= 900)    the constants
//! ```

use seffer_model::{Aggregation, Binary, Unary};

use super::aggregate::{Aggregate, Relative};
use super::elements::Elements;
use crate::data::{distinct, evenly_spaced};
use crate::number;
use crate::search::enumerate::{Production, enumerate, evaluate};
use crate::search::{cases, guard_parts};
use crate::tree::{Kind, Node, Tree};

/// The operations that take a term.
const OPERATIONS: [(Aggregation, Option<Relative>); 10] = {
    use Aggregation::{CountDistinct, First, Last, Max, Min, Sum};
    [
        (Sum, None),
        (Max, None),
        (Min, None),
        (First, None),
        (Last, None),
        (CountDistinct, None),
        (Max, Some(Relative::Minus(Min))),
        (Last, Some(Relative::Minus(First))),
        (Sum, Some(Relative::PerElement)),
        (Sum, Some(Relative::PerElementOrZero)),
    ]
};
/// The moduli that elements are first tried with, as when they are spread over shards.
const MODULI: [f64; 12] = [2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, 16.0, 32.0, 64.0];
/// A field's first thresholds and caps divide its values into this many parts.
const QUANTILES: usize = 6;
/// A tail has one of this many parts of a field's values.
const TAIL_PARTS: usize = 64;
/// A list offers at most this many conditions, and this many terms of two fields.
const MAX_CONDITIONS: usize = 160;
const MAX_COMPOUNDS: usize = 12;
const MAX_FILTER_CONDITIONS: usize = 3;
/// A field is compared with a feature of the row only if each outcome has this share of the elements.
const MIN_SHARE: f64 = 0.03;
const GRAMMAR: &[Production] = &[
    Production::Binary(Binary::Mul),
    Production::Binary(Binary::Add),
    Production::Binary(Binary::Sub),
];

/// What the aggregates of one list are made of.
pub(super) struct Neighbourhood {
    list: usize,
    pub elements: Elements,
    /// The fields, then the cases of categories, then terms of two numbers.
    terms: Vec<Tree>,
    conditions: Vec<Tree>,
}

impl Neighbourhood {
    pub(super) fn new(list: usize, elements: Elements) -> Self {
        let data = &elements.data;
        let numbers = elements.fields_of(Kind::Number);
        let mut conditions = cases(data);
        conditions.retain(|case| elements.reads_a_field(case));
        let mut terms = [&numbers[..], &conditions].concat();
        terms.extend(
            [Kind::Category, Kind::Identifier, Kind::Fingerprint]
                .into_iter()
                .flat_map(|kind| elements.fields_of(kind)),
        );
        let compounds = enumerate(numbers.clone(), GRAMMAR, numbers.len() + MAX_COMPOUNDS, data);
        terms.extend(
            compounds
                .into_iter()
                .map(|term| term.tree)
                .filter(|tree| tree.features().len() == 2 && tree.len() == 3),
        );

        for number in &numbers {
            let values = data.values(number);
            let thresholds = quantiles(&values).into_iter().chain(tails(&values));
            conditions.extend(thresholds.map(|at| number.with(Binary::Greater, at)));
        }
        conditions.extend(comparisons(&elements));
        let both_ways =
            conditions.into_iter().flat_map(|condition| [condition.negated(), condition]);
        let conditions = evaluate(both_ways.take(MAX_CONDITIONS), data)
            .into_iter()
            .map(|term| term.tree)
            .collect();
        Self { list, elements, terms, conditions }
    }

    /// The aggregates with a term or a condition, but not both.
    pub(super) fn simple(&self) -> Vec<Aggregate> {
        let mut all = self.with_each_term(None);
        for condition in &self.conditions {
            all.extend(self.without_term(condition));
        }
        for remainder in
            self.elements.fields_of(Kind::Number).iter().flat_map(|x| self.remainders(x))
        {
            all.extend(self.without_term(&remainder.with(Binary::Equal, 0.0)));
            let op = Aggregation::CountDistinct;
            all.push(Aggregate {
                list: self.list,
                op,
                term: remainder,
                filter: None,
                relative: None,
            });
        }
        all
    }

    /// The aggregates with a term and a condition.
    pub(super) fn filtered(&self) -> impl Iterator<Item = Aggregate> {
        let is_plain = |aggregate: &Aggregate| {
            let term = &aggregate.term;
            aggregate.relative.is_none()
                && (term.len() == 1 || term[0] == Node::Binary(Binary::Mul))
        };
        self.conditions
            .iter()
            .flat_map(|condition| self.with_each_term(Some(condition)))
            .filter(is_plain)
    }

    fn remainders(&self, term: &Tree) -> Vec<Tree> {
        let values = self.elements.data.values(term);
        if !values.iter().all(|value| number::is_whole(*value)) {
            return Vec::new();
        }
        // Among a few values, a remainder would only single some of them out.
        let levels = distinct(values).len() as f64;
        let moduli = MODULI.into_iter().filter(|modulus| 2.0 * modulus < levels);
        moduli.map(|modulus| term.with(Binary::Mod, modulus)).collect()
    }

    fn without_term(&self, filter: &Tree) -> [Aggregate; 2] {
        [Aggregation::Count, Aggregation::Any]
            .map(|op| Aggregate::of_filter(self.list, op, filter.clone()))
    }

    fn with_each_term(&self, filter: Option<&Tree>) -> Vec<Aggregate> {
        let mut all = Vec::new();
        for term in &self.terms {
            for (op, relative) in OPERATIONS {
                all.push(Aggregate {
                    list: self.list,
                    op,
                    term: term.clone(),
                    filter: filter.cloned(),
                    relative,
                });
            }
        }
        all.retain(|aggregate| aggregate.kind(&self.elements.data.catalog).is_some());
        all
    }

    /// The aggregates that differ from `aggregate` in their operation, term or filter.
    pub(super) fn around(&self, aggregate: &Aggregate) -> Vec<Aggregate> {
        let mut all = self.with_each_term(aggregate.filter.as_ref());
        all.extend(aggregate.filter.iter().flat_map(|filter| self.without_term(filter)));
        if aggregate.has_term() {
            all.extend(
                self.other_terms(&aggregate.term)
                    .into_iter()
                    .map(|term| aggregate.with_tree(0, term)),
            );
            all.extend(OPERATIONS.map(|(op, relative)| Aggregate {
                op,
                relative,
                ..aggregate.clone()
            }));
            all.push(Aggregate { filter: None, ..aggregate.clone() });
        }
        // `any(a and b)` is close to `first(b where a)`.
        if let (Aggregation::Any, Some(filter)) = (aggregate.op, &aggregate.filter) {
            let is_conjunction = filter[0] == Node::Binary(Binary::And);
            let parts: Vec<Tree> =
                if is_conjunction { filter.children().collect() } else { vec![filter.clone()] };
            for (nth, term) in parts.iter().enumerate() {
                let filter = parts.get(1 - nth).cloned();
                all.extend([Aggregation::First, Aggregation::Last].map(|op| Aggregate {
                    list: self.list,
                    op,
                    term: term.clone(),
                    filter: filter.clone(),
                    relative: None,
                }));
            }
        }
        let filters = match &aggregate.filter {
            Some(filter) => self.other_filters(filter),
            None => self.conditions.clone(),
        };
        all.extend(filters.into_iter().map(|filter| aggregate.with_tree(1, filter)));
        all
    }

    /// The core of `term`, rounded, capped or reduced to a remainder.
    fn other_terms(&self, term: &Tree) -> Vec<Tree> {
        let data = &self.elements.data;
        let is_core = |tree: &Tree| !tree.iter().any(|node| matches!(node, Node::Number(_)));
        let core = (0..term.len()).map(|at| term.subtree(at)).find(is_core);
        let Some(core) = core.filter(|core| core.kind(0, &data.catalog) == Some(Kind::Number))
        else {
            return Vec::new();
        };
        let bounds = quantiles(&data.values(&core));
        let mut terms = self.remainders(&core);
        terms.push(Tree::unary(Unary::Abs, &core));
        for &bound in &bounds {
            terms.extend([Binary::Min, Binary::Max].map(|op| core.with(op, bound)));
            terms.push(Tree::unary(Unary::Hinge, &core.with(Binary::Sub, bound)));
        }
        // Only round divisors are tried at first. Tuning the constants finds the others.
        let largest = bounds.last().copied().unwrap_or(0.0);
        let decimal =
            (0..9).flat_map(|zeros| [1.0, 2.5, 5.0].map(|digit| digit * 10f64.powi(zeros)));
        let divisors = (1..32).map(|bits| f64::from(1u32 << bits)).chain(decimal).chain([3.0]);
        for divisor in divisors.filter(|k| (2.0..=largest).contains(k) && number::is_whole(*k)) {
            terms.extend(
                [Unary::Ceil, Unary::Floor]
                    .map(|op| Tree::unary(op, &core.with(Binary::Div, divisor))),
            );
        }
        terms
    }

    /// `filter` with a condition more, a condition less, or another in the place of one.
    fn other_filters(&self, filter: &Tree) -> Vec<Tree> {
        let parts = guard_parts(filter);
        let has_room = parts.len().div_ceil(2) < MAX_FILTER_CONDITIONS;
        let mut filters = Vec::new();
        for at in parts {
            let part = filter.subtree(at);
            let mut grafts = Vec::new();
            if matches!(part[0], Node::Binary(Binary::And | Binary::Or)) {
                grafts.extend(part.children());
            } else {
                grafts.extend(self.conditions.iter().cloned());
            }
            for op in if has_room { &[Binary::And, Binary::Or][..] } else { &[] } {
                if at == 0 || filter[0] != Node::Binary(*op) {
                    grafts.extend(
                        self.conditions.iter().map(|other| Tree::binary(*op, &part, other)),
                    );
                }
            }
            filters.extend(grafts.iter().map(|graft| filter.splice(at, graft)));
        }
        filters
    }

    /// `aggregate` with one constant moved by a power of two, or rounded.
    pub(super) fn with_moved_constants(&self, aggregate: &Aggregate) -> Vec<Aggregate> {
        let mut all = Vec::new();
        for (nth, tree) in aggregate.trees().enumerate() {
            for at in 1..tree.len() {
                let Node::Number(value) = tree[at] else { continue };
                let Some(parent) =
                    (0..at).rfind(|&parent| tree.operands(parent).any(|child| child == at))
                else {
                    continue;
                };
                let operand = self.elements.data.values(&tree.subtree(parent + 1));
                let reach = operand.iter().fold(0.0, |reach, cell| (cell - value).abs().max(reach));
                let is_whole = operand.iter().all(|cell| number::is_whole(*cell));
                let unit = if is_whole { 1.0 } else { number::simplest(reach / 1e5, reach / 1e4) };
                let steps = std::iter::successors(Some(unit), |step| Some(2.0 * step)).take(40);
                let moved = steps
                    .take_while(|step| *step <= reach)
                    .flat_map(|step| [value - step, value + step]);
                let round = (1..=3).map(|digits| number::rounded(value, digits));
                for other in moved.map(|other| number::rounded(other, 12)).chain(round) {
                    all.push(aggregate.with_tree(nth, tree.with_node(at, Node::Number(other))));
                }
            }
        }
        all
    }
}

/// Round numbers that divide `values` into parts of equal size, or each value if there are few.
fn quantiles(values: &[f64]) -> Vec<f64> {
    let mut levels = distinct(values.iter().copied());
    if levels.len() <= 2 * QUANTILES {
        levels.pop();
        return levels;
    }
    let places = evenly_spaced(levels.len(), QUANTILES).skip(1);
    places.map(|at| number::simplest(levels[at - 1], levels[at + 1])).collect()
}

/// Thresholds that set only a few of many `values` apart, at either end.
fn tails(values: &[f64]) -> Vec<f64> {
    let levels = distinct(values.iter().copied());
    if levels.len() <= 2 * QUANTILES {
        return Vec::new();
    }
    let few = levels.len() / TAIL_PARTS;
    vec![levels[few], levels[levels.len() - 2 - few]]
}

/// Each field compared with each later field or feature of the row, where both outcomes occur.
fn comparisons(elements: &Elements) -> Vec<Tree> {
    let data = &elements.data;
    let mut trees = Vec::new();
    for kind in [Kind::Number, Kind::Category, Kind::Identifier, Kind::Fingerprint] {
        let features = data.features(kind);
        let ops = if kind == Kind::Number {
            &[Binary::Greater, Binary::Less][..]
        } else {
            &[Binary::Equal]
        };
        for (nth, &field) in
            features.iter().enumerate().filter(|(_, field)| **field < elements.fields)
        {
            for (&other, &op) in
                features[nth + 1..].iter().flat_map(|other| ops.iter().map(move |op| (other, op)))
            {
                let cells = data.columns[field].iter().zip(&data.columns[other]);
                let share = cells.map(|(a, b)| op.apply(*a, *b)).sum::<f64>() / data.rows() as f64;
                if (MIN_SHARE..1.0 - MIN_SHARE).contains(&share) {
                    trees.push((
                        (share - 0.5).abs(),
                        Tree::binary(op, &Tree::feature(field), &Tree::feature(other)),
                    ));
                }
            }
        }
    }
    // Values that are meant to be compared have like ranges.
    trees.sort_by(|a, b| a.0.total_cmp(&b.0));
    trees.into_iter().map(|(_, tree)| tree).collect()
}
