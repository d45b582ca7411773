//! Converts a method, and all types that it reaches, from descriptors to shapes.

use std::collections::HashSet;

use prost_reflect::prost_types::MethodDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::Type;

use super::default::default_text;
use super::format::{self, MessageType, ResolvedFeatures};
use super::index::{Definition, Index};
use crate::schema::any::is_full_name;
use crate::schema::{ANY, DURATION, MAX_FIELD_NUMBER, TIMESTAMP, is_well_known_data, well_known};
use crate::{
    EnumShape, Field, IntEncoding, Label, MessageShape, MethodShape, Name, STREAM_FIELD, Schema,
    Shape,
};

pub(crate) const SCALAR_TYPES: &[(Type, Shape)] = &[
    (Type::Double, Shape::Double),
    (Type::Float, Shape::Float),
    (Type::Int32, Shape::Int(IntEncoding::Int32)),
    (Type::Int64, Shape::Int(IntEncoding::Int64)),
    (Type::Uint32, Shape::Int(IntEncoding::Uint32)),
    (Type::Uint64, Shape::Int(IntEncoding::Uint64)),
    (Type::Sint32, Shape::Int(IntEncoding::Sint32)),
    (Type::Sint64, Shape::Int(IntEncoding::Sint64)),
    (Type::Fixed32, Shape::Int(IntEncoding::Fixed32)),
    (Type::Fixed64, Shape::Int(IntEncoding::Fixed64)),
    (Type::Sfixed32, Shape::Int(IntEncoding::Sfixed32)),
    (Type::Sfixed64, Shape::Int(IntEncoding::Sfixed64)),
    (Type::Bool, Shape::Bool),
    (Type::String, Shape::Text),
    (Type::Bytes, Shape::Bytes),
];

/// Adds a method of `service` and its types to the schema. An error leaves the schema unchanged.
pub(super) fn add_method(
    schema: &mut Schema,
    index: &Index,
    service: &str,
    method: &MethodDescriptorProto,
) -> Result<(), String> {
    let shape = add_types(schema, index, |converter| {
        Ok(MethodShape {
            request: converter.body(service, method.input_type(), method.client_streaming())?,
            reply: converter.body(service, method.output_type(), method.server_streaming())?,
        })
    })?;
    schema.methods.insert(format!("{service}/{}", method.name()).into(), shape);
    Ok(())
}

/// If a method reaches an `Any`, adds every usable message type, and makes each a case of it.
pub(super) fn add_any_cases(schema: &mut Schema, index: &Index) {
    if !schema.messages.contains_key(ANY) {
        return;
    }
    let is_data = |name: &&str| {
        is_full_name(name) && (!name.starts_with(well_known::PREFIX) || is_well_known_data(name))
    };
    let usable = index.messages().into_iter().filter(is_data).filter_map(|name| {
        let shape = add_types(schema, index, |converter| converter.named_shape("", name));
        Some((name, shape.ok()?))
    });
    let types = usable.collect();
    schema.messages.entry(ANY.into()).or_default().add_cases(types);
}

/// Adds the types that `start` enqueues and all that they reach. An error adds none of them.
fn add_types<T>(
    schema: &mut Schema,
    index: &Index,
    start: impl FnOnce(&mut Converter) -> Result<T, String>,
) -> Result<T, String> {
    let mut converter =
        Converter { index, known: schema, added: Schema::default(), pending: Vec::new() };
    let outcome = start(&mut converter)?;
    while let Some((name, message, features)) = converter.pending.pop() {
        let shape = converter.message(&name, message, features)?;
        converter.added.messages.insert(name, shape);
    }
    let Schema { messages, enums, .. } = converter.added;
    schema.messages.extend(messages);
    schema.enums.extend(enums);
    Ok(outcome)
}

/// Converts types with a work list, so that recursive types need no recursion.
struct Converter<'a> {
    index: &'a Index<'a>,
    known: &'a Schema,
    added: Schema,
    /// The types that have a placeholder in `added`, and whose fields are still to be converted.
    pending: Vec<(Name, &'a MessageType, ResolvedFeatures)>,
}

impl<'a> Converter<'a> {
    /// The name of the type of a request or reply.
    fn body(&mut self, scope: &str, type_name: &str, is_stream: bool) -> Result<Name, String> {
        let (name, Definition::Message(message, features)) =
            self.index.resolve(scope, type_name)?
        else {
            return Err(format!("`{type_name}` is not a message"));
        };
        let name = self.enqueue(name, message, features);
        if !is_stream {
            return Ok(name);
        }
        let stream = Name::from(format!("stream {name}"));
        let fields = vec![Field::new(STREAM_FIELD, 1, Shape::Message(name), Label::Stream)];
        self.added.messages.insert(stream.clone(), MessageShape::new(fields));
        Ok(stream)
    }

    fn enqueue(
        &mut self,
        name: &str,
        message: &'a MessageType,
        features: ResolvedFeatures,
    ) -> Name {
        let name = Name::from(name);
        if !self.known.messages.contains_key(&name) {
            self.added.messages.entry(name.clone()).or_insert_with(|| {
                self.pending.push((name.clone(), message, features));
                MessageShape::default()
            });
        }
        name
    }

    fn message(
        &mut self,
        name: &str,
        message: &MessageType,
        features: ResolvedFeatures,
    ) -> Result<MessageShape, String> {
        validate(message).map_err(|cause| format!("`{name}` {cause}"))?;
        let fields = message
            .fields
            .iter()
            .map(|field| self.field(name, message, field, features.with(&field.options.features)));
        Ok(MessageShape::new(fields.collect::<Result<_, _>>()?))
    }

    fn field(
        &mut self,
        scope: &str,
        parent: &MessageType,
        declared: &format::Field,
        features: ResolvedFeatures,
    ) -> Result<Field, String> {
        let shape = match SCALAR_TYPES.iter().find(|(kind, _)| declared.has_type(*kind)) {
            Some((_, scalar)) => scalar.clone(),
            None => self.named_shape(scope, &declared.type_name)?,
        };
        let is_message = shape.message_type().is_some();
        let is_map = declared.is_repeated()
            && is_message
            && matches!(self.index.resolve(scope, &declared.type_name),
                Ok((_, Definition::Message(entry, _))) if entry.options.map_entry);
        let has_presence = declared.oneof_index.is_some()
            || declared.proto3_optional
            || !(features.implicit_presence || parent.options.map_entry);
        let is_packed = declared.options.packed.unwrap_or(!features.expanded_lists)
            && !(is_message || matches!(shape, Shape::Text | Shape::Bytes));
        let label = if !declared.is_repeated() {
            if is_message || has_presence { Label::Optional } else { Label::Single }
        } else if is_map {
            Label::Map
        } else if is_packed {
            Label::Packed
        } else {
            Label::Repeated
        };

        let mut field = Field::new(&declared.name, declared.number, shape, label);
        field.required = declared.is_required();
        if !declared.proto3_optional {
            field.oneof = declared.oneof_index.map(|at| parent.oneofs[at as usize].name().into());
        }
        field.group = declared.has_type(Type::Group)
            || (features.groups && is_message && !is_map && !parent.options.map_entry);
        field.dropped = declared.options.debug_redact;
        if !declared.json_name.is_empty() && *field.json_name() != *declared.json_name {
            field.json_name = Some(declared.json_name.as_str().into());
        }
        // The service sees the declared default if the field is absent, so a model must see it too.
        if let Some(text) = &declared.default_value
            && field.oneof.is_none()
            && !(is_message || label.is_list())
        {
            let invalid = || format!("`{scope}.{}` has an invalid default", declared.name);
            field.default =
                Some(default_text(text, &field.shape, &self.added).ok_or_else(invalid)?);
            field.label = Label::Single;
        }
        Ok(field)
    }

    fn named_shape(&mut self, scope: &str, type_name: &str) -> Result<Shape, String> {
        Ok(match self.index.resolve(scope, type_name)? {
            (TIMESTAMP, _) => Shape::Timestamp,
            (DURATION, _) => Shape::Duration,
            (name, Definition::Message(message, features)) => {
                Shape::Message(self.enqueue(name, message, features))
            }
            (name, Definition::Enum(declared, _)) if declared.values.is_empty() => {
                return Err(format!("`{name}` has no values"));
            }
            (name, Definition::Enum(declared, features)) => {
                let values = declared.cases().map(|(name, number)| (name.into(), number));
                self.added.enums.entry(name.into()).or_insert_with(|| EnumShape {
                    values: values.collect(),
                    closed: features.closed_enums,
                });
                Shape::Enum(name.into())
            }
        })
    }
}

/// Repeats a compiler's checks, since a server may send descriptors that no compiler has seen.
fn validate(message: &MessageType) -> Result<(), String> {
    let mut names = HashSet::new();
    let oneofs = message.oneofs.iter().map(|oneof| oneof.name());
    for name in message.fields.iter().map(|field| &*field.name).chain(oneofs) {
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if name.is_empty() || !is_identifier || !names.insert(name) {
            return Err(format!("has an invalid or repeated name {name:?}"));
        }
    }
    let mut numbers = HashSet::new();
    for field in &message.fields {
        if !(1..=MAX_FIELD_NUMBER).contains(&field.number) || !numbers.insert(field.number) {
            return Err(format!("has an invalid or repeated number for `{}`", field.name));
        }
        let is_misplaced = |at| field.is_repeated() || at as usize >= message.oneofs.len();
        if field.oneof_index.is_some_and(is_misplaced) {
            return Err(format!("has an invalid oneof for `{}`", field.name));
        }
    }
    let parts = message.fields.iter().map(|field| (field.number, field.is_repeated()));
    if message.options.map_entry && !parts.eq([(1, false), (2, false)]) {
        return Err("is a map's entry without a key and a value".to_owned());
    }
    Ok(())
}
