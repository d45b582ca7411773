//! Describes methods and the types that they reach.

use std::collections::HashSet;

use super::default::default_text;
use super::format::{self, Dialect, MessageType, Method, Type};
use super::index::{Definition, Index};
use crate::schema::any::{ANY, is_full_name};
use crate::schema::{MAX_FIELD_NUMBER, STREAM_FIELD};
use crate::{EnumShape, Field, IntEncoding, Label, MessageShape, MethodShape, Name, Schema, Shape};

/// The types of `google.protobuf` that hold data. The others describe schemas.
const WELL_KNOWN_DATA: [&str; 17] = [
    "Any",
    "BoolValue",
    "BytesValue",
    "DoubleValue",
    "Duration",
    "Empty",
    "FieldMask",
    "FloatValue",
    "Int32Value",
    "Int64Value",
    "ListValue",
    "StringValue",
    "Struct",
    "Timestamp",
    "UInt32Value",
    "UInt64Value",
    "Value",
];

/// Adds a method of `service` to the schema; or leaves the schema as it was, and says why.
pub(super) fn add_method(
    schema: &mut Schema,
    index: &Index,
    service: &str,
    method: &Method,
) -> Result<(), String> {
    let shape = add_types(schema, index, |describer| {
        Ok(MethodShape {
            request: describer.body(service, &method.input_type, method.client_streaming)?,
            reply: describer.body(service, &method.output_type, method.server_streaming)?,
        })
    })?;
    schema.methods.insert(format!("{service}/{}", method.name).into(), shape);
    Ok(())
}

/// If a method reaches an `Any`, adds every usable message type, and makes each a case of it.
pub(super) fn add_packed_types(schema: &mut Schema, index: &Index) {
    if !schema.messages.contains_key(ANY) {
        return;
    }
    let is_data = |name: &&str| {
        let well_known = name.strip_prefix("google.protobuf.");
        is_full_name(name) && well_known.is_none_or(|name| WELL_KNOWN_DATA.contains(&name))
    };
    let usable = index.messages().into_iter().filter(is_data).filter_map(|name| {
        let shape = add_types(schema, index, |describer| describer.named_shape("", name));
        Some((name, shape.ok()?))
    });
    let types = usable.collect();
    schema.messages.entry(ANY.into()).or_default().add_cases(types);
}

/// Adds the types that `start` names and those that they reach, all or none.
fn add_types<T>(
    schema: &mut Schema,
    index: &Index,
    start: impl FnOnce(&mut Describer) -> Result<T, String>,
) -> Result<T, String> {
    let mut describer =
        Describer { index, known: schema, added: Schema::default(), pending: Vec::new() };
    let outcome = start(&mut describer)?;
    while let Some((name, message, dialect)) = describer.pending.pop() {
        let shape = describer.message(&name, message, dialect)?;
        describer.added.messages.insert(name, shape);
    }
    let Schema { messages, enums, .. } = describer.added;
    schema.messages.extend(messages);
    schema.enums.extend(enums);
    Ok(outcome)
}

struct Describer<'a> {
    index: &'a Index<'a>,
    known: &'a Schema,
    added: Schema,
    /// Types that are named in `added` but have no fields yet.
    pending: Vec<(Name, &'a MessageType, Dialect)>,
}

impl<'a> Describer<'a> {
    fn body(&mut self, scope: &str, type_name: &str, is_stream: bool) -> Result<Name, String> {
        let (name, Definition::Message(message, dialect)) = self.index.resolve(scope, type_name)?
        else {
            return Err(format!("`{type_name}` is not a message"));
        };
        let name = self.enqueue(name, message, dialect);
        if !is_stream {
            return Ok(name);
        }
        let stream = Name::from(format!("stream {name}"));
        let fields = vec![Field::new(STREAM_FIELD, 1, Shape::Message(name), Label::Stream)];
        self.added.messages.insert(stream.clone(), MessageShape::new(fields));
        Ok(stream)
    }

    fn enqueue(&mut self, name: &str, message: &'a MessageType, dialect: Dialect) -> Name {
        let name = Name::from(name);
        if !self.known.messages.contains_key(&name) {
            self.added.messages.entry(name.clone()).or_insert_with(|| {
                self.pending.push((name.clone(), message, dialect));
                MessageShape::default()
            });
        }
        name
    }

    fn message(
        &mut self,
        name: &str,
        message: &MessageType,
        dialect: Dialect,
    ) -> Result<MessageShape, String> {
        check(message).map_err(|cause| format!("`{name}` {cause}"))?;
        let fields = message
            .fields
            .iter()
            .map(|field| self.field(name, message, field, dialect.with(&field.options.features)));
        Ok(MessageShape::new(fields.collect::<Result<_, _>>()?))
    }

    fn field(
        &mut self,
        scope: &str,
        parent: &MessageType,
        declared: &format::Field,
        dialect: Dialect,
    ) -> Result<Field, String> {
        let shape = self.shape(scope, declared)?;
        let is_message = matches!(shape, Shape::Message(_) | Shape::Timestamp | Shape::Duration);
        let is_map = declared.is_repeated()
            && is_message
            && matches!(self.index.resolve(scope, &declared.type_name),
                Ok((_, Definition::Message(entry, _))) if entry.options.map_entry);
        let has_presence = declared.oneof_index.is_some()
            || declared.proto3_optional
            || !(dialect.implicit_presence || parent.options.map_entry);
        let is_packed = declared.options.packed.unwrap_or(!dialect.expanded_lists)
            && !(is_message || matches!(shape, Shape::Text | Shape::Bytes));
        let label = match declared.is_repeated() {
            true if is_map => Label::Map,
            true if is_packed => Label::Packed,
            true => Label::Repeated,
            false if is_message || has_presence => Label::Optional,
            false => Label::Single,
        };

        let mut field = Field::new(&declared.name, declared.number, shape, label);
        field.required = declared.is_required();
        let oneof = declared.oneof_index.filter(|_| !declared.proto3_optional);
        field.oneof = oneof.map(|at| parent.oneofs[at as usize].name.as_str().into());
        field.group = declared.kind() == Type::Group
            || (dialect.groups && is_message && !is_map && !parent.options.map_entry);
        field.dropped = declared.options.debug_redact;
        if !declared.json_name.is_empty() && *field.json_name() != *declared.json_name {
            field.json_name = Some(declared.json_name.as_str().into());
        }
        // The service reads a declared default where the field is absent, and so must a model.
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

    fn shape(&mut self, scope: &str, field: &format::Field) -> Result<Shape, String> {
        Ok(match field.kind() {
            Type::Double => Shape::Double,
            Type::Float => Shape::Float,
            Type::Int32 => Shape::Int(IntEncoding::Int32),
            Type::Int64 => Shape::Int(IntEncoding::Int64),
            Type::Uint32 => Shape::Int(IntEncoding::Uint32),
            Type::Uint64 => Shape::Int(IntEncoding::Uint64),
            Type::Sint32 => Shape::Int(IntEncoding::Sint32),
            Type::Sint64 => Shape::Int(IntEncoding::Sint64),
            Type::Fixed32 => Shape::Int(IntEncoding::Fixed32),
            Type::Fixed64 => Shape::Int(IntEncoding::Fixed64),
            Type::Sfixed32 => Shape::Int(IntEncoding::Sfixed32),
            Type::Sfixed64 => Shape::Int(IntEncoding::Sfixed64),
            Type::Bool => Shape::Bool,
            Type::String => Shape::Text,
            Type::Bytes => Shape::Bytes,
            Type::Unstated | Type::Group | Type::Message | Type::Enum => {
                self.named_shape(scope, &field.type_name)?
            }
        })
    }

    fn named_shape(&mut self, scope: &str, type_name: &str) -> Result<Shape, String> {
        Ok(match self.index.resolve(scope, type_name)? {
            ("google.protobuf.Timestamp", _) => Shape::Timestamp,
            ("google.protobuf.Duration", _) => Shape::Duration,
            (name, Definition::Message(message, dialect)) => {
                Shape::Message(self.enqueue(name, message, dialect))
            }
            (name, Definition::Enum(declared, _)) if declared.values.is_empty() => {
                return Err(format!("`{name}` has no values"));
            }
            (name, Definition::Enum(declared, dialect)) => {
                let values =
                    declared.values.iter().map(|value| ((*value.name).into(), value.number));
                self.added.enums.entry(name.into()).or_insert_with(|| EnumShape {
                    values: values.collect(),
                    closed: dialect.closed_enums,
                });
                Shape::Enum(name.into())
            }
        })
    }
}

/// Checks what a compiler would have, since descriptors may come from anywhere.
fn check(message: &MessageType) -> Result<(), String> {
    let mut names = HashSet::new();
    let oneofs = message.oneofs.iter().map(|oneof| &oneof.name);
    for name in message.fields.iter().map(|field| &field.name).chain(oneofs) {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if name.is_empty() || !is_word || !names.insert(name) {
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
