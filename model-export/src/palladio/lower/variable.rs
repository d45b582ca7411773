//! The variables of a message, and what PCM calls them.
//!
//! ```text
//! len(files[].data) of the request    files.INNER.data.NUMBER_OF_ELEMENTS
//! has(gift) of the SEFF's own reply   RETURN.gift.STRUCTURE
//! the status of the call `query`      query.TYPE
//! ```

use seffer_proto::{Aspect, Field, Label, MessageShape, Name, Path, Schema, Segment, Shape};

use crate::palladio::stoex::{CharacterisationType, INNER, NUMBER, PcmVariable, Type, identifier};

/// The parameter whose `BYTESIZE` is the size of the whole request.
pub(super) const REQUEST: &str = "request";

/// One number, flag or category of a message.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MessageVariable {
    Value(Path, Type),
    Len(Path),
    /// A length in those elements of a list that are of one kind.
    LenOfKind(Path, Name),
    Has(Path),
    /// The case of a oneof.
    Case(Path),
    /// The encoded size of an inner message, or with the empty path of the whole message.
    Size(Path),
    /// How often a list of enums holds one value.
    Occurrences(Path, Name),
    /// The status of a reply.
    Status,
}

impl MessageVariable {
    pub(super) fn path(&self) -> &[Segment] {
        match self {
            Self::Value(path, _)
            | Self::Len(path)
            | Self::LenOfKind(path, _)
            | Self::Has(path)
            | Self::Case(path)
            | Self::Size(path)
            | Self::Occurrences(path, _) => path.segments(),
            Self::Status => &[],
        }
    }

    /// Names the variable in the message `root`. A request has none: its fields are parameters.
    pub(super) fn to_pcm(&self, root: Option<&str>) -> PcmVariable {
        let mut segments = Vec::from_iter(root.map(str::to_owned));
        segments.extend(self.path().iter().map(|segment| match segment {
            Segment::Field(name) => identifier(name),
            Segment::Each => INNER.to_owned(),
        }));
        let (suffix, characterisation) = match self {
            Self::Value(_, value_type) => (None, CharacterisationType::Value(*value_type)),
            Self::Len(_) => (None, CharacterisationType::NumberOfElements),
            Self::LenOfKind(_, case) => {
                (Some(identifier(&format!("if_{case}"))), CharacterisationType::NumberOfElements)
            }
            Self::Has(_) => (None, CharacterisationType::Structure),
            Self::Case(_) | Self::Status => (None, CharacterisationType::Type),
            Self::Size(_) if self.path().is_empty() => (None, CharacterisationType::Bytesize),
            // The network adds up all `BYTESIZE`s, and would count an inner message twice.
            Self::Size(_) => (Some("_size".to_owned()), NUMBER),
            Self::Occurrences(_, case) => (Some(identifier(&format!("count_{case}"))), NUMBER),
        };
        segments.extend(suffix);
        if segments.is_empty() {
            segments.push(REQUEST.to_owned());
        }
        PcmVariable { segments, characterisation }
    }
}

/// The type of a request or a reply. If the schema does not know it, it has no fields.
#[derive(Clone, Copy)]
pub(super) struct MessageType<'m> {
    pub(super) schema: &'m Schema,
    pub(super) name: &'m str,
}

impl<'m> MessageType<'m> {
    pub(super) fn request(schema: &'m Schema, method: &str) -> Self {
        Self { schema, name: schema.methods.get(method).map_or("", |shape| &shape.request) }
    }

    pub(super) fn reply(schema: &'m Schema, method: &str) -> Self {
        Self { schema, name: schema.methods.get(method).map_or("", |shape| &shape.reply) }
    }

    pub(super) fn field(self, path: &[Segment]) -> Option<&'m Field> {
        self.schema.field_at(self.name, path)
    }

    /// Returns the shape of the inner message at `path`, or with the empty path its own.
    pub(super) fn shape(self, path: &[Segment]) -> Option<&'m MessageShape> {
        match self.field(path).map(|field| &field.shape) {
            Some(Shape::Message(name)) => self.schema.messages.get(name),
            None if path.is_empty() => self.schema.messages.get(self.name),
            _ => None,
        }
    }

    /// Whether `path` is a timestamp or duration, which PCM sees as `seconds` and `nanos`.
    pub(super) fn is_time(self, path: &[Segment]) -> bool {
        self.field(path).is_some_and(|f| matches!(f.shape, Shape::Timestamp | Shape::Duration))
    }

    /// Gives a formula's variable its type.
    pub(super) fn variable(self, path: &Path, aspect: Aspect) -> MessageVariable {
        let shape = self.field(path.segments()).map(|field| &field.shape);
        let path = path.clone();
        match (aspect, shape) {
            (Aspect::Len, _) => MessageVariable::Len(path),
            (Aspect::Has, _) => MessageVariable::Has(path),
            (Aspect::Size, _) => MessageVariable::Size(path),
            (_, None) => MessageVariable::Case(path),
            (_, Some(Shape::Bool)) => MessageVariable::Value(path, Type::Flag),
            (_, Some(Shape::Enum(_) | Shape::KeptText)) => {
                MessageVariable::Value(path, Type::Category)
            }
            (_, Some(_)) => MessageVariable::Value(path, Type::Number),
        }
    }

    /// Lists the prefixes of `path` that are optional fields, shortest first.
    pub(super) fn optional_prefixes(self, path: &[Segment]) -> impl Iterator<Item = &[Segment]> {
        let prefixes = (1..=path.len()).map(|end| &path[..end]);
        prefixes
            .filter(move |prefix| self.field(prefix).is_some_and(|f| f.label == Label::Optional))
    }

    /// If the field at `path` is a case of a oneof, returns the oneof's variable and that case.
    pub(super) fn oneof(self, path: &[Segment]) -> Option<(MessageVariable, &'m Name)> {
        let field = self.field(path)?;
        let oneof = Path::from(path.split_last()?.1).field(field.oneof.clone()?);
        Some((MessageVariable::Case(oneof), &field.name))
    }
}
