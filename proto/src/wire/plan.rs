//! A message type, compiled so that reading it needs no look-up by name.

use std::collections::HashMap;

use crate::{EnumShape, Field, IntEncoding, Label, MessageShape, Name, Schema, Shape, Value};

/// How to read one message type and all that it contains.
#[derive(Debug)]
pub struct Plan {
    /// The root first.
    pub(super) types: Vec<TypePlan>,
    is_stream: bool,
}

#[derive(Debug)]
pub(super) struct TypePlan {
    /// In the schema's order.
    pub(super) fields: Vec<FieldPlan>,
    pub(super) oneofs: Vec<Name>,
    /// A timestamp or duration, whose two fields make one number.
    pub(super) is_time: bool,
    /// Field numbers and positions, sorted.
    by_number: Vec<(u32, usize)>,
}

#[derive(Debug)]
pub(super) struct FieldPlan {
    pub(super) name: Name,
    pub(super) kind: Kind,
    pub(super) is_list: bool,
    pub(super) is_map: bool,
    pub(super) is_group: bool,
    pub(super) dropped: bool,
    /// A position in [`TypePlan::oneofs`].
    pub(super) oneof: Option<usize>,
    /// The value of the field where it is not sent.
    pub(super) absent: Value,
}

#[derive(Debug)]
pub(super) enum Kind {
    Bool,
    Int(IntEncoding),
    Float,
    Double,
    Enum(EnumShape),
    /// A string or bytes field that is kept by length.
    Length,
    /// A string that is kept.
    Text,
    /// A position in [`Plan::types`].
    Message(usize),
}

impl Plan {
    /// The plan for a type, or for each message of a `stream T`; none if the schema lacks it.
    pub fn compile(schema: &Schema, message_type: &str) -> Option<Self> {
        let streamed = schema.messages.get(message_type)?.streamed_type();
        let mut compiler = Compiler { schema, queue: Vec::new(), positions: HashMap::new() };
        compiler.position(Source::Named(streamed.map_or(message_type, |name| name)));
        let mut types = Vec::new();
        while let Some(&source) = compiler.queue.get(types.len()) {
            types.push(compiler.compile(source)?);
        }
        Some(Self { types, is_stream: streamed.is_some() })
    }

    /// Whether the type is a `stream T`.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }
}

impl TypePlan {
    /// The position of the field with this number.
    pub(super) fn position(&self, number: u32) -> Option<usize> {
        // Most types number their fields from 1 without holes.
        match self.by_number.get(number.wrapping_sub(1) as usize) {
            Some(&(found, position)) if found == number => Some(position),
            _ => {
                let at = self.by_number.binary_search_by_key(&number, |entry| entry.0).ok()?;
                Some(self.by_number[at].1)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source<'a> {
    Named(&'a str),
    Time,
}

struct Compiler<'a> {
    schema: &'a Schema,
    queue: Vec<Source<'a>>,
    positions: HashMap<Source<'a>, usize>,
}

impl<'a> Compiler<'a> {
    fn position(&mut self, source: Source<'a>) -> usize {
        *self.positions.entry(source).or_insert_with(|| {
            self.queue.push(source);
            self.queue.len() - 1
        })
    }

    fn compile(&mut self, source: Source<'a>) -> Option<TypePlan> {
        let Source::Named(name) = source else { return Some(time_plan()) };
        let shape = self.schema.messages.get(name)?;
        let kinds = shape.fields.iter().map(|field| self.kind(&field.shape));
        Some(type_plan(shape, kinds.collect::<Option<_>>()?))
    }

    fn kind(&mut self, shape: &'a Shape) -> Option<Kind> {
        Some(match shape {
            Shape::Bool => Kind::Bool,
            Shape::Int(encoding) => Kind::Int(*encoding),
            Shape::Float => Kind::Float,
            Shape::Double => Kind::Double,
            Shape::Text | Shape::Bytes => Kind::Length,
            Shape::KeptText => Kind::Text,
            Shape::Enum(name) => Kind::Enum(self.schema.enums.get(name)?.clone()),
            Shape::Timestamp | Shape::Duration => Kind::Message(self.position(Source::Time)),
            Shape::Message(name) => Kind::Message(self.position(Source::Named(name))),
        })
    }
}

fn type_plan(shape: &MessageShape, kinds: Vec<Kind>) -> TypePlan {
    let oneofs: Vec<Name> = shape.oneofs().into_iter().cloned().collect();
    let fields = shape.fields.iter().zip(kinds).map(|(field, kind)| FieldPlan {
        name: field.name.clone(),
        is_list: field.label.is_list(),
        is_map: field.label == Label::Map,
        is_group: field.group,
        dropped: field.dropped,
        oneof: oneofs.iter().position(|name| Some(name) == field.oneof.as_ref()),
        absent: absent(field, &kind),
        kind,
    });
    let mut by_number: Vec<_> = shape.fields.iter().map(|field| field.number).zip(0..).collect();
    by_number.sort_unstable();
    TypePlan { fields: fields.collect(), oneofs, is_time: false, by_number }
}

fn time_plan() -> TypePlan {
    let parts = [("seconds", 1, IntEncoding::Int64), ("nanos", 2, IntEncoding::Int32)];
    let fields =
        parts.map(|(name, n, encoding)| Field::new(name, n, Shape::Int(encoding), Label::Single));
    let kinds = parts.map(|(.., encoding)| Kind::Int(encoding));
    TypePlan { is_time: true, ..type_plan(&MessageShape { fields: fields.into() }, kinds.into()) }
}

fn absent(field: &Field, kind: &Kind) -> Value {
    if field.label.is_list() {
        return Value::List(Default::default());
    }
    field.declared_default().unwrap_or_else(|| match kind {
        _ if field.label == Label::Optional => Value::Unset,
        Kind::Bool => Value::Bool(false),
        Kind::Int(encoding) if encoding.is_unsigned() => Value::Uint(0),
        Kind::Int(_) => Value::Int(0),
        Kind::Float | Kind::Double => Value::Float(0.0),
        Kind::Enum(shape) => {
            Value::Category(shape.name_of(shape.values.first().map_or(0, |v| v.1)))
        }
        Kind::Length => Value::Length(0),
        Kind::Text => Value::Category("".into()),
        Kind::Message(_) => Value::Unset,
    })
}
