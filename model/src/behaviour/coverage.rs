//! The range of values that each field had in the recorded requests, even if no formula reads it.
//!
//! A service that sends batches of 100 makes one call for every recorded `n` from 1 to 50, so its
//! behaviour does not mention `n`. Only the coverage can tell that `n = 500` is an extrapolation.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Aspect, Name, Path, Scalar, Schema, Segment, Shape, Value, Variable};
use serde::{Deserialize, Serialize};

use crate::Expr;
use crate::units::number;

/// Numbers above this size are mostly ids and timestamps, whose range means nothing.
const ID_SIZE: f64 = 1e6;
/// Messages that are nested more deeply than this may have any value.
const MAX_DEPTH: usize = 6;

/// The values that one field of the requests has had. Bounds are rounded up to 1, 2 or 5 times a
/// power of ten, so that they reveal nothing about a single request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Nothing is known, or any value is as good as another.
    #[default]
    Any,
    /// The field was never set.
    Unset,
    /// Numbers up to this magnitude, or strings up to this length.
    UpTo(f64),
    /// These values of a flag or an enum.
    OneOf(BTreeSet<Name>),
    /// A list up to this length, with the coverage of its elements.
    List(f64, Box<Coverage>),
    /// A message with these fields. Its other fields were never set.
    Fields(BTreeMap<Name, Coverage>),
}

impl Coverage {
    /// The coverage of `requests`, which have the type `message`. A field whose name satisfies
    /// `is_id` may have any value.
    pub fn of<'a>(
        schema: &Schema,
        message: &Name,
        requests: impl Iterator<Item = &'a Value>,
        is_id: fn(&str) -> bool,
    ) -> Self {
        let shape = Shape::Message(message.clone());
        let mut coverage = Self::Unset;
        for request in requests {
            coverage.add(schema, &shape, request, 0);
        }
        coverage.forget_ids(is_id);
        coverage
    }

    fn forget_ids(&mut self, is_id: fn(&str) -> bool) {
        match self {
            Self::List(_, elements) => elements.forget_ids(is_id),
            Self::Fields(fields) => {
                for (name, covered) in fields {
                    match covered {
                        Self::UpTo(_) if is_id(name) => *covered = Self::Any,
                        Self::List(_, ids) if is_id(name) => **ids = Self::Any,
                        _ => covered.forget_ids(is_id),
                    }
                }
            }
            Self::Any | Self::Unset | Self::UpTo(_) | Self::OneOf(_) => {}
        }
    }

    pub(crate) fn is_any(&self) -> bool {
        *self == Self::Any
    }

    /// Widens the coverage to include `value`.
    fn add(&mut self, schema: &Schema, shape: &Shape, value: &Value, depth: usize) {
        if *self == Self::Unset {
            *self = match (value, shape) {
                (Value::Unset, _) => return,
                (Value::List(_), _) => Self::List(0.0, Box::new(Self::Unset)),
                (Value::Message(message), _) if !message.opaque && depth <= MAX_DEPTH => {
                    Self::Fields(BTreeMap::new())
                }
                (_, Shape::Bool | Shape::Enum(_)) => Self::OneOf(BTreeSet::new()),
                (Value::Message(_), _) | (_, Shape::KeptText | Shape::Timestamp) => Self::Any,
                _ => Self::UpTo(0.0),
            };
        }
        match (&mut *self, value) {
            (Self::Any | Self::Unset, _) | (_, Value::Unset) => {}
            (Self::List(most, elements), Value::List(list)) => {
                raise(most, list.len() as f64);
                for item in &list.items {
                    elements.add(schema, shape, item, depth);
                }
            }
            (Self::Fields(fields), Value::Message(message)) => {
                let Shape::Message(name) = shape else { return };
                let declared = schema.messages.get(name).map_or(&[][..], |shape| &shape.fields);
                // A oneof's case is skipped, as the coverage of its members says the same.
                for field in declared {
                    if let Some(value) = message.field(&field.name).filter(|v| **v != Value::Unset)
                    {
                        let covered = fields.entry(field.name.clone()).or_insert(Self::Unset);
                        covered.add(schema, &field.shape, value, depth + 1);
                    }
                }
            }
            (Self::OneOf(names), _) => {
                names.insert(name_of(&value.aspect(Aspect::Value)));
            }
            (Self::UpTo(most), Value::Length(length) | Value::Fingerprinted { length, .. }) => {
                raise(most, *length as f64)
            }
            (Self::UpTo(most), _) => {
                raise(most, value.aspect(Aspect::Value).number().abs());
                if *most > ID_SIZE {
                    *self = Self::Any;
                }
            }
            (Self::List(..) | Self::Fields(_), _) => {}
        }
    }

    /// Adds a warning for each variable in `value` that lies outside the coverage, under the
    /// variable's name. `path` leads from the request to `value`.
    pub(crate) fn check_value(
        &self,
        path: &Path,
        value: &Value,
        warnings: &mut BTreeMap<String, String>,
    ) {
        let aspect = match value {
            Value::Unset => return,
            Value::Length(_) | Value::Fingerprinted { .. } | Value::List(_) => Aspect::Len,
            Value::Message(_) => Aspect::Has,
            _ => Aspect::Value,
        };
        if let Some((name, warning)) = self.check(path, aspect, &value.aspect(aspect)) {
            warnings.entry(name).or_insert(warning);
        }
        match (self, value) {
            (Self::List(_, elements), Value::List(list)) if **elements != Self::Unset => {
                let path = path.each();
                for item in &list.items {
                    elements.check_value(&path, item, warnings);
                }
            }
            (Self::Fields(fields), Value::Message(message)) => {
                for (name, value) in &message.fields {
                    let is_oneof_case = matches!(value, Value::Category(case)
                        if case.is_empty() || message.field(case).is_some());
                    if fields.contains_key(name) || !is_oneof_case {
                        let covered = fields.get(name).unwrap_or(&Self::Unset);
                        covered.check_value(&path.field(name.clone()), value, warnings);
                    }
                }
            }
            _ => {}
        }
    }

    /// The name of `target` and a warning, if setting it to `value` leaves the coverage.
    pub(crate) fn check_setting(
        &self,
        target: &Variable,
        value: &Scalar,
    ) -> Option<(String, String)> {
        let mut covered = self;
        for segment in target.path.segments() {
            covered = match (covered, segment) {
                (Self::Fields(fields), Segment::Field(name)) => fields.get(name)?,
                (Self::List(_, elements), Segment::Each) => elements,
                _ => return None,
            };
        }
        covered.check(&target.path, target.aspect, value)
    }

    fn check(&self, path: &Path, aspect: Aspect, value: &Scalar) -> Option<(String, String)> {
        let recorded = match self {
            Self::UpTo(most) | Self::List(most, _) if value.number().abs() > *most => {
                format!("no recorded request had more than {}", number(*most))
            }
            Self::OneOf(names) if aspect == Aspect::Value && !names.contains(&name_of(value)) => {
                "no recorded request had that value".to_owned()
            }
            Self::Unset if !value.loosely_equals(&Scalar::Unset) => {
                "no recorded request had it".to_owned()
            }
            _ => return None,
        };
        let name = Expr::read(path.clone(), aspect).to_string();
        let value = Expr::from(value.clone());
        let warning = format!(
            "{name} = {value}, and {recorded}, so this is an extrapolation; record such requests \
             to be sure"
        );
        Some((name, warning))
    }
}

fn name_of(value: &Scalar) -> Name {
    match value {
        Scalar::Category(name) => name.clone(),
        flag => flag.is_true().to_string().into(),
    }
}

/// Raises `bound` to the next 1, 2 or 5 times a power of ten that covers `value`.
fn raise(bound: &mut f64, value: f64) {
    if value > *bound && value.is_finite() {
        let exponent = libm::log10(value).floor();
        let round = |digit: u8| format!("{digit}e{exponent}").parse().unwrap_or(value);
        *bound =
            [1, 2, 5, 10].map(round).into_iter().find(|round| *round >= value).unwrap_or(value);
    }
}
