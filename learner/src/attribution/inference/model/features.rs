//! The numbers of a track that may decide what its execution does next.

use std::collections::BTreeSet;

use seffer_proto::Side;

use super::Example;
use crate::attribution::inference::observation::{ColumnType, Content, Layouts, ONE};
use crate::attribution::inference::track::{Field, Owner, Track};

/// A tree chooses among at most this many features of each sort.
const MAX_FEATURES: usize = 96;
/// A field can count calls or elements if it has only whole numbers up to this.
const MAX_AMOUNT: f64 = 10_000.0;
/// The value of a feature whose field is absent.
const ABSENT: f64 = -1e30;

#[derive(Clone, Copy)]
pub(super) enum Feature {
    /// The field's value in the latest message, or the greatest of its values there.
    Greatest(Field),
    Least(Field),
    /// The sum of all its values so far, such as the number of calls.
    Sum(Field),
    /// One sum less another, such as the length of a list less the elements that were sent.
    Remainder {
        amount: Field,
        done: Field,
    },
    /// The element of a list that the next call of an operation is for. With an `offset` of 1, it
    /// is the element that the latest call was for.
    Element {
        list: Field,
        calls: Field,
        offset: usize,
    },
}

impl Feature {
    pub(super) fn value(self, track: &Track) -> f64 {
        let latest = |field| track.latest(field).iter().copied();
        let value = match self {
            Self::Greatest(field) => latest(field).reduce(f64::max),
            Self::Least(field) => latest(field).reduce(f64::min),
            Self::Sum(field) => Some(track.total(field).sum),
            Self::Remainder { amount, done } => {
                Some(track.total(amount).sum - track.total(done).sum)
            }
            Self::Element { list, calls, offset } => {
                let index = track.total(calls).count.checked_sub(offset);
                index.and_then(|index| track.nth(list, index))
            }
        };
        value.unwrap_or(ABSENT)
    }
}

/// The fields that any of the examples' tracks has. The execution's come first, then those of the
/// operation that was called last, and then the others.
pub(super) fn fields(examples: &[&Example], layouts: &Layouts) -> Vec<(Field, ColumnType)> {
    let Some(first) = examples.first() else { return Vec::new() };
    let owners: BTreeSet<_> = examples.iter().flat_map(|example| example.track.owners()).collect();
    let mut owners = Vec::from_iter(owners);
    let latest = first.track.previous.map(Owner::Calls);
    owners.sort_by_key(|&owner| (owner != Owner::Execution, Some(owner) != latest));
    let mut fields = Vec::new();
    for owner in owners {
        let operation = match owner {
            Owner::Execution => first.track.execution().operation,
            Owner::Calls(operation) => operation,
        };
        for (column, column_type) in layouts.columns(operation) {
            fields.push((Field { owner, column }, column_type));
        }
    }
    fields
}

/// The features that vary among the examples, each with its values.
pub(super) fn columns(examples: &[&Example], layouts: &Layouts) -> Vec<(Feature, Vec<f64>)> {
    let mut fields = fields(examples, layouts);
    fields.retain(|(_, column)| column.content != Content::Text);
    let select = |is_wanted: &dyn Fn(Field, ColumnType) -> bool| -> Vec<Field> {
        let wanted = fields.iter().filter(|&&(field, column)| is_wanted(field, column));
        wanted.map(|(field, _)| *field).collect()
    };
    let values_of = |field| examples.iter().flat_map(move |example| example.track.latest(field));
    let counters = select(&|field, _| field.column == ONE && field.owner != Owner::Execution);
    let lists = select(&|_, column| column.is_in_list);
    let amounts = select(&|field, column| {
        let is_amount = |value: &f64| value.fract() == 0.0 && (0.0..=MAX_AMOUNT).contains(value);
        column.content == Content::Number
            && field.column != ONE
            && values_of(field).all(is_amount)
            && values_of(field).any(|value| *value > 0.0)
    });
    let sent = select(&|field, column| {
        column.side == Side::Request && field.owner != Owner::Execution && amounts.contains(&field)
    });

    let mut plain: Vec<_> = counters.iter().copied().map(Feature::Sum).collect();
    for &(field, column) in &fields {
        plain.push(Feature::Greatest(field));
        if column.is_in_list {
            plain.push(Feature::Least(field));
        }
    }
    plain.extend(amounts.iter().copied().map(Feature::Sum));
    let mut remainders = Vec::new();
    for &done in counters.iter().chain(&sent) {
        let others = amounts.iter().chain(&counters).filter(|amount| **amount != done);
        remainders.extend(others.map(|&amount| Feature::Remainder { amount, done }));
    }
    let mut elements = Vec::new();
    for &list in &lists {
        for &calls in counters.iter().filter(|calls| calls.owner != list.owner) {
            elements.extend([0, 1].map(|offset| Feature::Element { list, calls, offset }));
        }
    }

    let evaluate = |feature: Feature| {
        let values: Vec<_> = examples.iter().map(|it| feature.value(&it.track)).collect();
        values.iter().any(|value| *value != values[0]).then_some((feature, values))
    };
    let varying = |sort: Vec<Feature>| sort.into_iter().filter_map(evaluate).take(MAX_FEATURES);
    [plain, remainders, elements].into_iter().flat_map(varying).collect()
}
