//! The figures of a message, and their variables in PCM.

use seffer_proto::{Aspect, Field, Label, MessageShape, Name, Path, Schema, Segment, Shape};

use crate::palladio::stoex::{Characterisation, INNER, Key, Type, identifier};

/// The parameter whose `BYTESIZE` is that of the whole request.
pub(super) const REQUEST: &str = "request";

/// Something that is told about a message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Figure {
    Value(Path, Type),
    Len(Path),
    Has(Path),
    /// The case of a oneof.
    Case(Path),
    /// The encoded bytes of an inner message, or of the whole.
    Size(Path),
    /// How often a list of enums holds one value.
    Occurrences(Path, Name),
    /// The status that a reply comes with.
    Status,
}

impl Figure {
    pub(super) fn whole_size() -> Self {
        Self::Size(Path::default())
    }

    pub(super) fn path(&self) -> &[Segment] {
        match self {
            Self::Value(path, _)
            | Self::Len(path)
            | Self::Has(path)
            | Self::Case(path)
            | Self::Size(path)
            | Self::Occurrences(path, _) => path.segments(),
            Self::Status => &[],
        }
    }

    /// The variable in a message called `root`. A request's fields are parameters, and have none.
    pub(super) fn key(&self, root: Option<&str>) -> Key {
        let mut segments: Vec<_> = root.map(str::to_owned).into_iter().collect();
        segments.extend(spell(self.path()));
        let number = Characterisation::Value(Type::Number);
        let (suffix, characterisation) = match self {
            Self::Value(_, value_type) => (None, Characterisation::Value(*value_type)),
            Self::Len(_) => (None, Characterisation::NumberOfElements),
            Self::Has(_) => (None, Characterisation::Structure),
            Self::Case(_) | Self::Status => (None, Characterisation::Type),
            Self::Size(_) if self.path().is_empty() => (None, Characterisation::Bytesize),
            // The network would add a second BYTESIZE to the first.
            Self::Size(_) => (Some("_size".to_owned()), number),
            Self::Occurrences(_, case) => (Some(identifier(&format!("count_{case}"))), number),
        };
        segments.extend(suffix);
        if segments.is_empty() {
            segments.push(REQUEST.to_owned());
        }
        Key { segments, characterisation }
    }
}

pub(super) fn spell(path: &[Segment]) -> impl Iterator<Item = String> {
    path.iter().map(|segment| match segment {
        Segment::Field(name) => identifier(name),
        Segment::Each => INNER.to_owned(),
    })
}

/// A message type, which the schema need not know.
#[derive(Clone, Copy)]
pub(super) struct MessageType<'m> {
    pub(super) schema: &'m Schema,
    name: &'m str,
}

impl<'m> MessageType<'m> {
    pub(super) fn request(schema: &'m Schema, method: &str) -> Self {
        Self { schema, name: schema.methods.get(method).map_or("", |shape| &shape.request) }
    }

    pub(super) fn reply(schema: &'m Schema, method: &str) -> Self {
        Self { schema, name: schema.methods.get(method).map_or("", |shape| &shape.reply) }
    }

    pub(super) fn name(self) -> &'m str {
        self.name
    }

    pub(super) fn field(self, path: &[Segment]) -> Option<&'m Field> {
        self.schema.field_at(self.name, path)
    }

    /// The shape of the message at `path`.
    pub(super) fn shape(self, path: &[Segment]) -> Option<&'m MessageShape> {
        match self.field(path).map(|field| &field.shape) {
            Some(Shape::Message(name)) => self.schema.messages.get(name),
            None if path.is_empty() => self.schema.messages.get(self.name),
            _ => None,
        }
    }

    /// The names of the top-level fields and oneofs.
    pub(super) fn members(self) -> impl Iterator<Item = &'m Name> {
        let names = |shape: &'m MessageShape| {
            shape.fields.iter().map(|field| &field.name).chain(shape.oneofs())
        };
        self.shape(&[]).into_iter().flat_map(names)
    }

    /// Whether `path` is a timestamp or duration, whose parts are variables of their own.
    pub(super) fn is_time(self, path: &[Segment]) -> bool {
        self.field(path).is_some_and(|f| matches!(f.shape, Shape::Timestamp | Shape::Duration))
    }

    pub(super) fn figure(self, path: &Path, aspect: Aspect) -> Figure {
        let shape = self.field(path.segments()).map(|field| &field.shape);
        let path = path.clone();
        match (aspect, shape) {
            (Aspect::Len, _) => Figure::Len(path),
            (Aspect::Has, _) => Figure::Has(path),
            (Aspect::Size, _) => Figure::Size(path),
            (_, None) => Figure::Case(path),
            (_, Some(Shape::Bool)) => Figure::Value(path, Type::Bool),
            (_, Some(Shape::Enum(_) | Shape::KeptText)) => Figure::Value(path, Type::Text),
            (_, Some(_)) => Figure::Value(path, Type::Number),
        }
    }

    /// The fields with presence that `path` is or lies in, outermost first.
    pub(super) fn optionals(self, path: &[Segment]) -> impl Iterator<Item = &[Segment]> {
        let optional = |prefix: &&[Segment]| {
            self.field(prefix).is_some_and(|field| field.label == Label::Optional)
        };
        (1..=path.len()).map(|end| &path[..end]).filter(optional).collect::<Vec<_>>().into_iter()
    }

    /// The oneof that the field at `path` is a case of, and that case's name.
    pub(super) fn oneof(self, path: &[Segment]) -> Option<(Path, &'m Name)> {
        let (field, (_, parent)) = (self.field(path)?, path.split_last()?);
        Some((Path::from(parent).field(field.oneof.clone()?), &field.name))
    }
}
