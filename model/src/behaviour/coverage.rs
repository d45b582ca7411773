//! How far the recorded requests went in each field, also in those that no formula reads.
//!
//! A service that sends batches of 100 makes one call for every recorded `n` from 1 to 50, so its
//! behaviour does not mention `n`. Only the coverage can tell that `n = 500` is an extrapolation.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Aspect, Name, Path, Scalar, Schema, Segment, Shape, Value, Variable};
use serde::{Deserialize, Serialize};

use crate::Expr;
use crate::units::number;

/// Numbers from this size are mostly ids and times, whose order means nothing.
const ID_SIZE: f64 = 1e6;
/// Messages are followed so deep.
const MAX_DEPTH: usize = 6;

/// The values that one part of the requests has had. Bounds are rounded up to 1, 2 or 5 times a
/// power of ten, so that they tell nothing of one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Nothing is known, or any value is as good as another.
    #[default]
    Any,
    /// It was never set.
    Unset,
    /// Numbers up to this magnitude, or strings up to this length.
    UpTo(f64),
    /// These values of a flag or an enum.
    OneOf(BTreeSet<Name>),
    /// A list of up to so many elements like this.
    List(f64, Box<Coverage>),
    /// A message with these fields; its others were never set.
    Fields(BTreeMap<Name, Coverage>),
}

impl Coverage {
    /// Of `requests` of the type `message`. A field that `is_id` by its name may have any value.
    pub fn of<'a>(
        schema: &Schema,
        message: &Name,
        requests: impl Iterator<Item = &'a Value>,
        is_id: fn(&str) -> bool,
    ) -> Self {
        let (mut coverage, shape) = (Self::Unset, Shape::Message(message.clone()));
        requests.for_each(|request| coverage.add(schema, &shape, request, 0));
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
                list.items.iter().for_each(|item| elements.add(schema, shape, item, depth));
            }
            (Self::Fields(fields), Value::Message(message)) => {
                let Shape::Message(name) = shape else { return };
                let declared = schema.messages.get(name).map_or(&[][..], |shape| &shape.fields);
                // A oneof's case is no field; which of its fields were set says the same.
                for field in declared {
                    if let Some(value) = message.field(&field.name).filter(|v| **v != Value::Unset)
                    {
                        let covered = fields.entry(field.name.clone()).or_insert(Self::Unset);
                        covered.add(schema, &field.shape, value, depth + 1);
                    }
                }
            }
            (Self::OneOf(names), _) => drop(names.insert(name_of(&value.aspect(Aspect::Value)))),
            (Self::UpTo(most), Value::Length(length)) => raise(most, *length as f64),
            (Self::UpTo(most), _) => {
                raise(most, value.aspect(Aspect::Value).number().abs());
                if *most > ID_SIZE {
                    *self = Self::Any;
                }
            }
            (Self::List(..) | Self::Fields(_), _) => {}
        }
    }

    /// For each field of `request` that lies beyond this coverage: its name and a warning.
    pub(crate) fn check_request(&self, request: &Value) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        self.check_value(request, &mut Vec::new(), &mut found);
        found
    }

    /// Likewise for a request in which `target` is set to `value`.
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
        covered.check(target.path.segments(), target.aspect, value)
    }

    fn check_value(
        &self,
        value: &Value,
        path: &mut Vec<Segment>,
        found: &mut BTreeMap<String, String>,
    ) {
        let aspect = match value {
            Value::Unset => return,
            Value::Length(_) | Value::List(_) => Aspect::Len,
            Value::Message(_) => Aspect::Has,
            _ => Aspect::Value,
        };
        if let Some((name, warning)) = self.check(path, aspect, &value.aspect(aspect)) {
            found.entry(name).or_insert(warning);
        }
        match (self, value) {
            (Self::List(_, elements), Value::List(list)) if **elements != Self::Unset => {
                path.push(Segment::Each);
                list.items.iter().for_each(|item| elements.check_value(item, path, found));
                path.pop();
            }
            (Self::Fields(fields), Value::Message(message)) => {
                for (name, value) in &message.fields {
                    let is_oneof = matches!(value, Value::Category(case) if case.is_empty() || message.field(case).is_some());
                    if fields.contains_key(name) || !is_oneof {
                        path.push(Segment::Field(name.clone()));
                        fields.get(name).unwrap_or(&Self::Unset).check_value(value, path, found);
                        path.pop();
                    }
                }
            }
            _ => {}
        }
    }

    fn check(&self, path: &[Segment], aspect: Aspect, value: &Scalar) -> Option<(String, String)> {
        let recorded = match self {
            Self::UpTo(most) | Self::List(most, _) if value.number().abs() > *most => {
                format!("no recorded request had more than {}", number(*most))
            }
            Self::OneOf(names) if aspect == Aspect::Value && !names.contains(&name_of(value)) => {
                "no recorded request had that value".to_owned()
            }
            Self::Unset if !value.same(&Scalar::Unset) => "no recorded request had it".to_owned(),
            _ => return None,
        };
        let name = Expr::read(Path::from(path), aspect).to_string();
        let value = Expr::from(value.clone());
        let warning = format!(
            "{name} = {value}, and {recorded}, so this is an extrapolation; record such requests to be sure"
        );
        Some((name, warning))
    }
}

fn name_of(value: &Scalar) -> Name {
    match value {
        Scalar::Category(name) => name.clone(),
        flag => if flag.is_true() { "true" } else { "false" }.into(),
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
