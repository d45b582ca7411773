//! Compiles a message type into tables, so that reading a message needs no look-up by name.

mod shared;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use prost::encoding::WireType;

use self::shared::SharedTypes;
use crate::{
    EnumShape, Field, FingerprintKey, IntEncoding, Label, MessageShape, Name, Schema, Shape, Value,
};

/// A compiled message type, together with all types that it contains.
#[derive(Debug)]
pub struct Plan {
    pub(super) types: Arc<[TypePlan]>,
    /// The index of the plan's own type in `types`.
    pub(super) root: usize,
    is_stream: bool,
    /// Without a key, digests have no fingerprints.
    pub(super) key: Option<FingerprintKey>,
    /// While this is alive, other plans for the same schema can share `types`.
    _shared: Option<Arc<SharedTypes>>,
}

#[derive(Debug)]
pub(super) struct TypePlan {
    /// The fields in the schema's order.
    pub(super) fields: Vec<FieldPlan>,
    pub(super) oneofs: Vec<Name>,
    /// Whether this is a timestamp or duration, whose two fields become one number of seconds.
    pub(super) is_time: bool,
    /// Whether its fields are single [plain](FieldPlan::is_plain) scalars, outside any oneof.
    pub(super) is_flat: bool,
    /// The number and index of each field, sorted by number.
    by_number: Vec<(u32, usize)>,
    /// The cases of an `Any`. There may be thousands, and every message takes time for each of its
    /// `fields`, so the cases are kept apart.
    pub(super) cases: Option<Box<Cases>>,
}

/// The types that an `Any` may hold.
#[derive(Debug)]
pub(super) struct Cases {
    /// The cases in the schema's order.
    pub(super) list: Vec<Case>,
    /// The index into `list` for the full name of each type.
    pub(super) by_type: HashMap<Box<str>, usize>,
}

#[derive(Debug)]
pub(super) struct Case {
    pub(super) name: Name,
    /// An index into [`Plan::types`], or `None` if payloads of this type are not recorded.
    pub(super) type_index: Option<usize>,
}

#[derive(Debug)]
pub(super) struct FieldPlan {
    pub(super) index: usize,
    pub(super) number: u32,
    pub(super) name: Name,
    pub(super) kind: Kind,
    pub(super) is_list: bool,
    pub(super) is_map: bool,
    pub(super) wire_type: WireType,
    pub(super) dropped: bool,
    pub(super) secret: bool,
    /// An index into [`TypePlan::oneofs`].
    pub(super) oneof: Option<usize>,
    /// The value that the field has if it is not sent.
    pub(super) absent: Value,
}

/// How the values of a field are recorded.
#[derive(Debug)]
pub(super) enum Kind {
    Bool,
    Int(IntEncoding),
    Float,
    Double,
    Enum(EnumShape),
    /// A string or bytes field that is kept by length and fingerprint.
    Length,
    /// A string whose text is kept.
    Text,
    /// The `type_url` of an `Any`.
    TypeUrl {
        is_kept: bool,
    },
    /// The `value` of an `Any`.
    Payload,
    /// A message of the type with this index in [`Plan::types`].
    Message(usize),
}

impl Plan {
    /// Compiles a type, or the `T` of a `stream T`. Returns `None` if the schema lacks a type.
    pub fn compile(schema: &Schema, message_type: &str) -> Option<Self> {
        let name = schema.streamed_type(message_type).unwrap_or(message_type);
        let is_stream = schema.is_stream(message_type);
        if let Some(types) = compile_types(schema, [name], OnAny::GiveUp) {
            return Some(Self { types, root: 0, is_stream, key: None, _shared: None });
        }
        let shared = SharedTypes::of(schema)?;
        let root = schema.messages.keys().position(|known| **known == *name)?;
        Some(Self {
            types: shared.types.clone(),
            root,
            is_stream,
            key: None,
            _shared: Some(shared),
        })
    }

    /// Makes digests with this plan have fingerprints. Expanding them needs no key.
    #[must_use]
    pub fn with_key(self, key: FingerprintKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Compiles a type for characterisations that are not stored.
    pub(crate) fn local(schema: &Schema, message_type: &str) -> Option<Self> {
        Some(Self::compile(schema, message_type)?.with_key(FingerprintKey::LOCAL))
    }

    /// Whether the type is a `stream T`.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }
}

impl FieldPlan {
    /// Whether each value that is sent gets recorded, as a number or a length.
    pub(super) fn is_plain(&self) -> bool {
        match &self.kind {
            _ if self.dropped => false,
            Kind::Bool | Kind::Int(_) | Kind::Float | Kind::Double | Kind::Length => true,
            Kind::Enum(shape) => !shape.closed,
            _ => false,
        }
    }

    /// Whether the field is a list of numbers, which may be sent packed.
    pub(super) fn is_packable(&self) -> bool {
        self.is_list && !matches!(self.wire_type, WireType::LengthDelimited | WireType::StartGroup)
    }
}

impl TypePlan {
    pub(super) fn field(&self, number: u32) -> Option<&FieldPlan> {
        // Most types number their fields from 1 without gaps.
        let guess = number.wrapping_sub(1) as usize;
        let at = match self.by_number.get(guess) {
            Some(&(found, _)) if found == number => guess,
            _ => self.by_number.binary_search_by_key(&number, |entry| entry.0).ok()?,
        };
        Some(&self.fields[self.by_number[at].1])
    }
}

/// What the compiler does at an `Any`, whose cases lead to every type of the schema.
#[derive(Clone, Copy, PartialEq)]
enum OnAny {
    GiveUp,
    CompileCases,
}

/// Compiles `roots` in their order, followed by the types that they reach.
fn compile_types<'a>(
    schema: &'a Schema,
    roots: impl IntoIterator<Item = &'a str>,
    on_any: OnAny,
) -> Option<Arc<[TypePlan]>> {
    let mut compiler = Compiler { schema, on_any, queue: Vec::new(), indices: HashMap::new() };
    for root in roots {
        compiler.index_of(root);
    }
    let mut types = Vec::new();
    while let Some(&name) = compiler.queue.get(types.len()) {
        types.push(compiler.compile(name)?);
    }
    Some(types.into())
}

/// The name under which the one plan for timestamps and durations is queued. No type can have it.
const TIME: &str = "seconds and nanos";

struct Compiler<'a> {
    schema: &'a Schema,
    on_any: OnAny,
    /// The names of the types in the order of their indices.
    queue: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> Compiler<'a> {
    /// The index of a type. A type that is new is queued for compilation.
    fn index_of(&mut self, name: &'a str) -> usize {
        *self.indices.entry(name).or_insert_with(|| {
            self.queue.push(name);
            self.queue.len() - 1
        })
    }

    fn compile(&mut self, name: &str) -> Option<TypePlan> {
        static TIME_SHAPE: LazyLock<MessageShape> = LazyLock::new(MessageShape::seconds_and_nanos);
        let is_time = name == TIME;
        let shape = if is_time { &*TIME_SHAPE } else { self.schema.messages.get(name)? };
        let (declared, _) = shape.split_cases();
        let oneofs: Vec<Name> =
            MessageShape::new(declared.into()).oneofs().into_iter().cloned().collect();
        let fields: Vec<_> = (0..)
            .zip(declared)
            .map(|(index, field)| self.field(index, field, &oneofs))
            .collect::<Option<_>>()?;
        let mut by_number: Vec<_> = declared.iter().map(|field| field.number).zip(0..).collect();
        by_number.sort_unstable();
        // The fast path adds defaults at the end of a run, which would round a sum of floats differently.
        let has_float_default =
            |field: &FieldPlan| matches!(field.absent, Value::Float(x) if x != 0.0);
        let is_flat = !is_time
            && !fields.iter().any(has_float_default)
            && !shape.records_type()
            && oneofs.is_empty()
            && fields.iter().all(|field| field.is_plain() && !field.is_list);
        let mut plan = TypePlan { fields, oneofs, is_time, is_flat, by_number, cases: None };
        if shape.records_type() {
            plan.cases = Some(Box::new(self.cases(shape)?));
            plan.fields[0].kind = Kind::TypeUrl { is_kept: declared[0].shape == Shape::KeptText };
            plan.fields[1].kind = Kind::Payload;
        }
        Some(plan)
    }

    fn field(&mut self, index: usize, field: &'a Field, oneofs: &[Name]) -> Option<FieldPlan> {
        let kind = self.kind(&field.shape)?;
        let is_group = field.group && matches!(kind, Kind::Message(_));
        Some(FieldPlan {
            index,
            number: field.number,
            name: field.name.clone(),
            is_list: field.label.is_list(),
            is_map: field.label == Label::Map,
            wire_type: if is_group { WireType::StartGroup } else { field.shape.wire_type() },
            dropped: field.dropped,
            secret: field.secret,
            oneof: oneofs.iter().position(|name| Some(name) == field.oneof.as_ref()),
            absent: absent_value(field, &kind),
            kind,
        })
    }

    fn cases(&mut self, any: &'a MessageShape) -> Option<Cases> {
        if self.on_any == OnAny::GiveUp {
            return None;
        }
        let mut cases = Cases { list: Vec::new(), by_type: HashMap::new() };
        for field in any.split_cases().1 {
            let type_index = match self.kind(&field.shape)? {
                Kind::Message(index) if any.records_payload() && !field.dropped => Some(index),
                _ => None,
            };
            cases.by_type.insert(field.payload_type()?.into(), cases.list.len());
            cases.list.push(Case { name: field.name.clone(), type_index });
        }
        Some(cases)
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
            Shape::Timestamp | Shape::Duration => Kind::Message(self.index_of(TIME)),
            Shape::Message(name) => Kind::Message(self.index_of(name)),
        })
    }
}

fn absent_value(field: &Field, kind: &Kind) -> Value {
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
        Kind::Length | Kind::Payload | Kind::TypeUrl { is_kept: false } => Value::Length(0),
        Kind::Text | Kind::TypeUrl { is_kept: true } => Value::Category("".into()),
        Kind::Message(_) => Value::Unset,
    })
}
