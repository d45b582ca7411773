//! Our own description of services and messages. Traces and models carry it with them.

mod any;
mod descriptors;
mod load;
mod privacy;
mod secrets;
mod size;
mod sources;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

pub(crate) use self::any::{TYPE_ONEOF, is_full_name};
pub use self::load::{Loaded, SchemaError};
pub use self::privacy::FieldError;
pub use self::secrets::sounds_secret;
use crate::{Name, Segment, Value};

/// The one field of a stream's type.
pub const STREAM_FIELD: &str = "messages";
const MAX_FIELD_NUMBER: u32 = (1 << 29) - 1;

/// The methods of some services, and the types that they use, by full name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// By `pkg.Service/Method`.
    pub methods: BTreeMap<Name, MethodShape>,
    /// By `pkg.Message`.
    pub messages: BTreeMap<Name, MessageShape>,
    /// By `pkg.Enum`.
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
    /// In the order of declaration.
    pub fields: Vec<Field>,
    /// The fields are attributes of spans. They take no bytes, and the size is a figure of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub attributes: bool,
}

/// An enum type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EnumShape {
    /// Names and numbers, the default first.
    pub values: Vec<(Name, i32)>,
    /// A number that is not declared counts as absent, as in proto2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closed: bool,
}

/// A field of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// As declared.
    pub name: Name,
    /// The number on the wire. The cases of an `Any` have numbers that no tag can hold.
    pub number: u32,
    /// The type of the value, or of each element.
    pub shape: Shape,
    /// How many values there are.
    pub label: Label,
    /// The oneof that the field is a case of. proto3's `optional` makes none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oneof: Option<Name>,
    /// The field is not recorded, and no [`Message`](crate::Message) has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
    /// A message without it is invalid, as proto2 allows to declare.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// A declared default, which makes the field [`Label::Single`]. Bytes have a character each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) default: Option<Name>,
    /// The name in JSON, unless it is the declared one in lower camel case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) json_name: Option<Name>,
    /// The message lies between two tags instead of behind a length.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) group: bool,
}

/// How many values a field has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    /// One, which is not sent while it is the default.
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
    /// `string`, kept by length.
    Text,
    /// `string`, kept as a category.
    KeptText,
    /// `bytes`, kept by length.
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

impl IntEncoding {
    /// Whether values are [`Value::Uint`](crate::Value::Uint)s.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Uint32 | Self::Uint64 | Self::Fixed32 | Self::Fixed64)
    }
}

impl Label {
    /// Whether values are [`Value::List`](crate::Value::List)s.
    pub fn is_list(self) -> bool {
        !matches!(self, Self::Single | Self::Optional)
    }
}

impl Field {
    pub fn new(name: &str, number: u32, shape: Shape, label: Label) -> Self {
        Self {
            name: name.into(),
            number,
            shape,
            label,
            oneof: None,
            dropped: false,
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
    /// The name of a number; one that is not declared is named by its digits.
    pub(crate) fn name_of(&self, number: i32) -> Name {
        let declared = self.values.iter().find(|(_, known)| *known == number);
        declared.map_or_else(|| number.to_string().into(), |(name, _)| name.clone())
    }
}

impl MessageShape {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, attributes: false }
    }

    /// The type of each message, if this is the type of a stream.
    pub(crate) fn streamed_type(&self) -> Option<&Name> {
        match self.fields.as_slice() {
            [Field { label: Label::Stream, shape: Shape::Message(name), .. }] => Some(name),
            _ => None,
        }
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
    /// Adds the methods, types, fields and enum values that only `other` has.
    ///
    /// Where both have one of a name, this schema's stays.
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

    /// A field, as `pkg.Message.field`, to which the two give different types or numbers.
    pub fn clash(&self, other: &Schema) -> Option<String> {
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

    /// Whether the encoded size of a message of this type follows from its fields.
    pub fn explains_size(&self, message: &str) -> bool {
        self.messages.get(message).is_some_and(|shape| !shape.attributes)
    }

    /// The last field that `path` names in a message of the type `message`. A oneof is no field.
    pub fn field_at(&self, message: &str, path: &[Segment]) -> Option<&Field> {
        let mut names = path.iter().filter_map(|segment| match segment {
            Segment::Field(name) => Some(name),
            Segment::Each => None,
        });
        let first = self.messages.get(message)?.field(names.next()?)?;
        names.try_fold(first, |field, name| match &field.shape {
            Shape::Message(inner) => self.messages.get(inner)?.field(name),
            _ => None,
        })
    }
}
