//! The values that calls carry, and the values in scope that they may be copies of.

use std::collections::BTreeMap;
use std::mem::discriminant;

use itertools::Itertools;
use seffer_model::{Expr, Formula, Frame};
use seffer_proto::{Aspect, Path, Scalar, Schema, Value};

use super::subtrace::CallEvent;
use crate::features::{
    Feature, FeatureScope, MessageLayout, Purpose, Row, TypedVariable, ValueKind,
};
use crate::hash::{hash_text, splitmix64};

/// Only this many of the variables that vary in a request are traced.
const MAX_VARIABLES: usize = 24;
/// A relation is voted on by this many calls, each with this many of the values in its scope.
pub(super) const VOTERS: usize = 48;

/// Something for each call, or each iteration, of each sub-trace.
pub(super) type ByTrace<T> = Vec<Vec<T>>;

/// A number that is the same for equal values alone.
pub(super) fn key(scalar: &Scalar) -> f64 {
    match scalar {
        Scalar::Category(name) => (hash_text(0, name) >> 12) as f64,
        // Its low bits are hashed into those of the nearest float, which keeps its size.
        Scalar::Integer(integer) => {
            f64::from_bits(scalar.number().to_bits() ^ (splitmix64(0, integer.get() as u64) >> 32))
        }
        other => other.as_number(),
    }
}

/// One variable of the requests of some calls.
pub(super) struct Sent {
    pub(super) kind: ValueKind,
    /// Inside a list it is the first element's, and NaN if there is none.
    pub(super) values: ByTrace<f64>,
}

impl Sent {
    /// The variables that vary among these calls, which are of one operation.
    pub(super) fn all(schema: &Schema, calls: &ByTrace<CallEvent>) -> Vec<Self> {
        let variables = request_variables(schema, &calls.concat());
        let column = |TypedVariable { variable, kind }: TypedVariable| {
            let is_listed = variable.path.lists().next().is_some();
            let path = variable.path.segments();
            let read = |event: &CallEvent| match event.call.request.descend(path, 0, &|_| Some(0)) {
                Value::Unset if is_listed => f64::NAN,
                value => key(&value.aspect(variable.aspect)),
            };
            let values: ByTrace<f64> = calls.iter().map(|c| c.iter().map(read).collect()).collect();
            let mut known = values.iter().flatten().filter(|value| !value.is_nan());
            let first = known.next()?;
            known.any(|value| value != first).then_some(Self { kind, values })
        };
        variables.into_iter().filter_map(column).take(MAX_VARIABLES).collect()
    }
}

/// The variables in the requests of `calls`, which are of one operation.
pub(super) fn request_variables(schema: &Schema, calls: &[CallEvent]) -> Vec<TypedVariable> {
    request_layout(schema, calls).variables
}

/// The lists in the requests of `calls`, which are of one operation, that are inside no other list.
pub(super) fn carried_lists(schema: &Schema, calls: &[CallEvent]) -> Vec<Path> {
    let mut lists = request_layout(schema, calls).lists;
    lists.retain(|list| list.lists().next().is_none());
    lists
}

fn request_layout(schema: &Schema, calls: &[CallEvent]) -> MessageLayout {
    let method = calls.first().and_then(|event| schema.methods.get(&event.call.operation.method));
    let requests = calls.iter().map(|event| &*event.call.request);
    method
        .map(|it| MessageLayout::of(schema, &it.request, &Path::default(), requests))
        .unwrap_or_default()
}

/// Whether `feature` is a number in `elements`, with an order and remainders. A fingerprint has none.
pub(super) fn is_ordered<'f>(feature: &Feature, elements: impl Iterator<Item = &'f Frame>) -> bool {
    let mut values = elements.take(VOTERS).map(|element| feature.source.evaluate(element));
    matches!(feature.kind, ValueKind::Number | ValueKind::Identifier)
        && !values.any(|it| it.is_fingerprint())
}

/// The value of an exact formula, with which a candidate is run.
pub(super) fn exactly(formula: &Formula, frame: &Frame) -> Scalar {
    formula.rule.expr().map_or(Scalar::Unset, |expr| expr.evaluate(frame))
}

/// A value in scope, or a variable of the elements of a list in scope.
pub(super) struct Source {
    pub(super) feature: Feature,
    /// The outermost list around it that no enclosing loop runs over.
    pub(super) list: Option<Path>,
}

impl Source {
    /// Single values come first.
    pub(super) fn all(context: &FeatureScope) -> Vec<Self> {
        let singles = context.features(Purpose::Logic).into_iter();
        let listed = context.list_variables().map(|typed| Self {
            feature: typed.into(),
            list: context.free_lists(&typed.variable.path).first().map(|&list| list.into()),
        });
        singles.map(|feature| Self { feature, list: None }).chain(listed).collect()
    }

    pub(super) fn values(&self, row: &Row) -> Vec<f64> {
        let (Some(list), Expr::Variable(variable)) = (&self.list, &self.feature.source) else {
            return vec![key(&self.feature.at(row))];
        };
        let (mut found, inside) = (Vec::new(), &variable.path.segments()[list.segments().len()..]);
        let is_message = |parent: &Value| parent.as_message().is_some();
        let mut add = |value: &Value, _: &[usize]| found.push(key(&value.aspect(variable.aspect)));
        row.frame.value(list).for_each_at(inside, &mut Vec::new(), &is_message, &mut add);
        found
    }
}

/// How a sent value is made from a held one: a header is added, or an encoding multiplies it.
#[derive(Clone, Copy)]
pub(super) struct Relation {
    scale: f64,
    shift: f64,
}

impl Relation {
    const COPY: Self = Self { scale: 1.0, shift: 0.0 };

    /// The held value that gives `sent`.
    pub(super) fn undo(self, sent: f64) -> f64 {
        // Adding 0 turns -0 into 0.
        (sent - self.shift) / self.scale + 0.0
    }

    /// A copy, and the shift and the whole factor that most of some calls agree on. Each voter is a
    /// sent value with the values that were held.
    pub(super) fn likely<'h>(
        [sent, held]: [&ValueKind; 2],
        voters: impl Iterator<Item = (f64, &'h [f64])> + Clone,
    ) -> Vec<Self> {
        let is_numeric =
            |kind: &ValueKind| matches!(kind, ValueKind::Number | ValueKind::Identifier);
        if (sent, held) != (&ValueKind::Number, &ValueKind::Number) {
            let alike = discriminant(sent) == discriminant(held);
            return Vec::from_iter(
                (alike || is_numeric(sent) && is_numeric(held)).then_some(Self::COPY),
            );
        }
        let winner = |constant: fn(f64, f64) -> f64| {
            let mut votes: BTreeMap<i64, usize> = BTreeMap::new();
            for (sent, held) in voters.clone().take(VOTERS) {
                let constants = held.iter().take(VOTERS).map(|&held| constant(sent, held));
                let whole = constants.filter(|c| c.fract() == 0.0).map(|c| c as i64);
                for constant in whole.sorted_unstable().dedup() {
                    *votes.entry(constant).or_default() += 1;
                }
            }
            votes.into_iter().max_by_key(|(_, votes)| *votes).map(|(constant, _)| constant as f64)
        };
        let shift = winner(|sent, held| sent - held).filter(|shift| *shift != 0.0);
        let scale = winner(|sent, held| sent / held).filter(|scale| *scale > 1.0);
        let shifted = shift.map(|shift| Self { scale: 1.0, shift });
        let scaled = scale.map(|scale| Self { scale, shift: 0.0 });
        [Some(Self::COPY), shifted, scaled].into_iter().flatten().collect()
    }
}

/// A hash of all that is kept of a message.
pub(super) fn fingerprint(value: &Value) -> u64 {
    match value {
        Value::Message(message) => {
            message.fields.iter().fold(1, |hash, (_, field)| splitmix64(hash, fingerprint(field)))
        }
        Value::List(list) => {
            list.items.iter().fold(2, |hash, item| splitmix64(hash, fingerprint(item)))
        }
        Value::Length(length) => *length,
        single => key(&single.aspect(Aspect::Value)).to_bits(),
    }
}
