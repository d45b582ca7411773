//! A compact description of services and their messages, which traces and models embed.
//!
//! Unlike protobuf's descriptors, a schema also says which fields are recorded and in what form.

mod any;
mod descriptors;
mod load;
mod privacy;
mod secrets;
mod sensitivity;
mod size;
mod sources;
#[cfg(test)]
pub(crate) mod tests;
mod well_known;

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use prost::encoding::WireType;
use serde::{Deserialize, Serialize};

pub(crate) use self::any::{TYPE_ONEOF, is_full_name};
pub(crate) use self::descriptors::SCALAR_TYPES;
pub use self::load::LoadedSchema;
pub use self::secrets::{sounds_secret, text_sounds_secret};
pub use self::sensitivity::Sensitivity;
pub(crate) use self::well_known::{ANY, DURATION, TIMESTAMP, is_well_known_data};
use crate::{Name, Segment, Value};

const MAX_FIELD_NUMBER: u32 = (1 << 29) - 1;

/// A schema could not be loaded or edited. The text names the file and line, or the field.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

/// The methods of some services, and the types that they use, by full name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The methods, by `pkg.Service/Method`.
    pub methods: BTreeMap<Name, MethodShape>,
    /// The message types, by `pkg.Message`.
    pub messages: BTreeMap<Name, MessageShape>,
    /// The enum types, by `pkg.Enum`.
    pub enums: BTreeMap<Name, EnumShape>,
}

/// The types of a method.
///
/// A stream of `pkg.T` is the message `stream pkg.T`, whose one field `messages` is a
/// [`Label::Stream`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MethodShape {
    /// The request's type.
    pub request: Name,
    /// The reply's type.
    pub reply: Name,
}

/// A message type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageShape {
    /// The fields in the order of their declaration.
    pub fields: Vec<Field>,
    /// Whether the fields only describe a message that is not protobuf, as the attributes of a span
    /// and the fields of a [document](crate::document) do. Its size does not follow from them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub attributes: bool,
}

/// An enum type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EnumShape {
    /// The name and number of each value. The first is the default.
    pub values: Vec<(Name, i32)>,
    /// Whether a number that is not declared counts as absent, as in proto2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closed: bool,
}

/// A field of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The name as it is declared.
    pub name: Name,
    /// The number on the wire. The cases of an `Any` have numbers too large for any tag.
    pub number: u32,
    /// The type of the value, or of each element.
    pub shape: Shape,
    /// How many values there are.
    pub label: Label,
    /// The oneof that the field is a case of. proto3's `optional` does not count as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oneof: Option<Name>,
    /// Whether the field is left out of recordings, so that no [`Message`](crate::Message) has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
    /// Whether the field is named like a secret, so that no string in it gets a fingerprint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// Whether the field is `required` in proto2's sense.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// The declared default as text, with one character per byte for `bytes`. A field that has a
    /// default is [`Label::Single`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) default: Option<Name>,
    /// The name in JSON, unless it is the declared one in lower camel case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) json_name: Option<Name>,
    /// Whether the value is a group: a message between a start and an end tag, without a length.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) group: bool,
}

/// How many values a field has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    /// Exactly one value, which is not sent if it equals the default.
    Single,
    /// One or none: a message, an `optional` field, a case of a oneof.
    Optional,
    /// A list with a tag before each element.
    Repeated,
    /// A list of numbers behind one tag.
    Packed,
    /// A list of entry messages.
    Map,
    /// The messages of a stream.
    Stream,
}

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// `bool`.
    Bool,
    /// Any of the integer types.
    Int(IntEncoding),
    /// `float`.
    Float,
    /// `double`.
    Double,
    /// `string`, kept by length and fingerprint.
    Text,
    /// `string`, kept as a category.
    KeptText,
    /// `bytes`, kept by length and fingerprint.
    Bytes,
    /// `google.protobuf.Timestamp`, kept as seconds.
    Timestamp,
    /// `google.protobuf.Duration`, kept as seconds.
    Duration,
    /// The enum of this name.
    Enum(Name),
    /// The message of this name.
    Message(Name),
}

/// Protobuf's integer types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "named as in .proto files")]
pub enum IntEncoding {
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
}

impl Shape {
    /// The full name of the type, if it is a message on the wire.
    pub(crate) fn message_type(&self) -> Option<&str> {
        match self {
            Self::Message(name) => Some(name),
            Self::Timestamp => Some(TIMESTAMP),
            Self::Duration => Some(DURATION),
            _ => None,
        }
    }

    /// How one value is laid out after its tag, unless it is a group.
    pub(crate) fn wire_type(&self) -> WireType {
        use IntEncoding::{Fixed32, Fixed64, Sfixed32, Sfixed64};
        match self {
            Self::Float | Self::Int(Fixed32 | Sfixed32) => WireType::ThirtyTwoBit,
            Self::Double | Self::Int(Fixed64 | Sfixed64) => WireType::SixtyFourBit,
            Self::Bool | Self::Int(_) | Self::Enum(_) => WireType::Varint,
            _ => WireType::LengthDelimited,
        }
    }
}

impl IntEncoding {
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::Int32 | Self::Sint32 | Self::Sfixed32 => i32::MIN.into()..=i32::MAX.into(),
            Self::Int64 | Self::Sint64 | Self::Sfixed64 => i64::MIN.into()..=i64::MAX.into(),
            Self::Uint32 | Self::Fixed32 => 0..=u32::MAX.into(),
            Self::Uint64 | Self::Fixed64 => 0..=u64::MAX.into(),
        }
    }

    /// Whether values are [`Value::Uint`]s.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Uint32 | Self::Uint64 | Self::Fixed32 | Self::Fixed64)
    }
}

impl Label {
    /// Whether values are [`Value::List`]s.
    pub fn is_list(self) -> bool {
        !matches!(self, Self::Single | Self::Optional)
    }
}

impl Field {
    /// A recorded field that is in no oneof and has no options.
    pub fn new(name: &str, number: u32, shape: Shape, label: Label) -> Self {
        Self {
            name: name.into(),
            number,
            shape,
            label,
            oneof: None,
            dropped: false,
            secret: false,
            required: false,
            default: None,
            json_name: None,
            group: false,
        }
    }

    pub(crate) fn json_name(&self) -> Name {
        self.json_name.clone().unwrap_or_else(|| lower_camel_case(&self.name).into())
    }

    pub(crate) fn declared_default(&self) -> Option<Value> {
        let text = self.default.as_ref()?;
        match &self.shape {
            Shape::Bool => text.parse().ok().map(Value::Bool),
            Shape::Int(encoding) if encoding.is_unsigned() => text.parse().ok().map(Value::Uint),
            Shape::Int(_) => text.parse().ok().map(Value::Int),
            Shape::Float | Shape::Double => text.parse().ok().map(Value::Float),
            Shape::Text => Some(Value::Length(text.len() as u64)),
            Shape::Bytes => Some(Value::Length(text.chars().count() as u64)),
            Shape::KeptText | Shape::Enum(_) => Some(Value::Category(text.clone())),
            Shape::Timestamp | Shape::Duration | Shape::Message(_) => None,
        }
    }
}

fn lower_camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        joined.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        joined.extend(letters);
    }
    joined
}

impl EnumShape {
    /// The name of the value `number`. An undeclared value is named by its digits.
    pub(crate) fn name_of(&self, number: i32) -> Name {
        let declared = self.values.iter().find(|(_, known)| *known == number);
        declared.map_or_else(|| number.to_string().into(), |(name, _)| name.clone())
    }
}

impl MessageShape {
    /// A protobuf message type with these fields.
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, attributes: false }
    }

    /// The field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| *field.name == *name)
    }

    /// The names of the oneofs, each once, in the order of their first fields.
    pub fn oneofs(&self) -> Vec<&Name> {
        let mut names = Vec::new();
        for name in self.fields.iter().filter_map(|field| field.oneof.as_ref()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

impl Schema {
    /// The part of this schema that one method needs.
    pub fn for_method(&self, method: &str) -> Self {
        let mut part = Self::default();
        let Some((name, types)) = self.methods.get_key_value(method) else { return part };
        part.methods.insert(name.clone(), types.clone());
        let mut pending = vec![&types.request, &types.reply];
        while let Some(name) = pending.pop() {
            if let Some(cases) = self.enums.get(name) {
                part.enums.entry(name.clone()).or_insert_with(|| cases.clone());
            } else if let Some(message) = self.messages.get(name)
                && !part.messages.contains_key(name)
            {
                part.messages.insert(name.clone(), message.clone());
                pending.extend(message.fields.iter().filter_map(|field| match &field.shape {
                    Shape::Message(inner) | Shape::Enum(inner) => Some(inner),
                    _ => None,
                }));
            }
        }
        part
    }

    /// Adds the methods, types, fields and enum values that only `other` has.
    ///
    /// Where both schemas define the same name, this schema's definition stays.
    pub fn merge(&mut self, other: &Schema) {
        for (name, method) in &other.methods {
            self.methods.entry(name.clone()).or_insert_with(|| method.clone());
        }
        for (name, theirs) in &other.messages {
            let ours = self.messages.entry(name.clone()).or_default();
            ours.attributes |= theirs.attributes;
            let mut names: HashSet<Name> = ours.fields.iter().map(|f| f.name.clone()).collect();
            let missing = theirs.fields.iter().filter(|field| names.insert(field.name.clone()));
            ours.fields.extend(missing.cloned());
        }
        for (name, theirs) in &other.enums {
            let ours = self.enums.entry(name.clone()).or_insert_with(|| theirs.clone());
            for value in &theirs.values {
                if ours.values.iter().all(|(known, _)| *known != value.0) {
                    ours.values.push(value.clone());
                }
            }
        }
    }

    /// Finds a field, as `pkg.Message.field`, whose name or number has another meaning in `other`.
    pub fn conflicting_field(&self, other: &Schema) -> Option<String> {
        self.messages.iter().find_map(|(name, shape)| {
            let known = &other.messages.get(name)?.fields;
            let field = shape.fields.iter().find(|field| {
                known.iter().any(|known| {
                    let is_same = known.name == field.name
                        && known.shape == field.shape
                        && known.label.is_list() == field.label.is_list();
                    (known.name == field.name || known.number == field.number) && !is_same
                })
            });
            field.map(|field| format!("{name}.{}", field.name))
        })
    }

    /// Whether `message_type` is a stream of messages.
    pub fn is_stream(&self, message_type: &str) -> bool {
        self.streamed_type(message_type).is_some()
    }

    /// The type of each message, if `message_type` is a stream.
    pub(crate) fn streamed_type(&self, message_type: &str) -> Option<&str> {
        match self.messages.get(message_type)?.fields.as_slice() {
            [Field { label: Label::Stream, shape: Shape::Message(name), .. }] => Some(name),
            _ => None,
        }
    }

    /// Whether the encoded size of a message of this type follows from its fields.
    pub fn explains_size(&self, message: &str) -> bool {
        self.messages.get(message).is_some_and(|shape| !shape.attributes)
    }

    /// The field at `path` in a message of the type `message`. A path to a oneof gives none.
    pub fn field_at(&self, message: &str, path: &[Segment]) -> Option<&Field> {
        let mut names = path.iter().filter_map(Segment::name);
        let first = self.messages.get(message)?.field(names.next()?)?;
        names.try_fold(first, |field, name| match &field.shape {
            Shape::Message(inner) => self.messages.get(inner)?.field(name),
            _ => None,
        })
    }
}
