//! Describes a [`Schema`] to `prost-reflect`, since traces and models hold no descriptors.
//!
//! The descriptors fit [normalised](super::normalise) JSON: an enum is an `int32`, a map is a list
//! of entries, an `Any` is an ordinary message, and there are no oneofs.

use std::collections::{BTreeMap, HashSet};

use prost_reflect::prost_types::field_descriptor_proto::{Label as Cardinality, Type};
use prost_reflect::prost_types::{
    DescriptorProto, FieldDescriptorProto, FieldOptions, FileDescriptorProto,
};
use prost_reflect::{DescriptorError, DescriptorPool};

use crate::schema::{ANY, DURATION, SCALAR_TYPES, TIMESTAMP};
use crate::{Field, Label, MessageShape, Schema, Shape};

/// Declares all protobuf message types in one file without a package, each under its full name.
pub(super) fn describe(schema: &Schema) -> Result<DescriptorPool, DescriptorError> {
    let fields = schema.messages.values().flat_map(|shape| &shape.fields);
    let maps = fields.filter(|field| field.label == Label::Map);
    let map_entries: HashSet<&str> = maps.filter_map(|map| map.shape.message_type()).collect();

    let time = MessageShape::seconds_and_nanos();
    let mut shapes = BTreeMap::from([(TIMESTAMP, &time), (DURATION, &time)]);
    let encodable = schema.messages.iter().filter(|(_, shape)| !shape.attributes);
    shapes.extend(encodable.map(|(name, shape)| (&**name, shape)));
    let describe_message = |(name, shape): (&str, &MessageShape)| DescriptorProto {
        name: Some(name_of(name).to_owned()),
        field: (shape.split_cases().0.iter())
            .map(|field| describe_field(field, map_entries.contains(name)))
            .collect(),
        ..Default::default()
    };
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(FileDescriptorProto {
        syntax: Some("proto3".to_owned()),
        message_type: shapes.into_iter().map(describe_message).collect(),
        ..Default::default()
    })?;
    Ok(pool)
}

/// The name of a type in the pool. `Any` is renamed, or `prost-reflect` would treat it specially.
pub(super) fn name_of(type_name: &str) -> &str {
    if type_name == ANY { "packed Any" } else { type_name }
}

fn describe_field(field: &Field, is_in_map_entry: bool) -> FieldDescriptorProto {
    let kind = match &field.shape {
        Shape::Enum(_) => Type::Int32,
        Shape::KeptText => Type::String,
        _ if field.group => Type::Group,
        shape => SCALAR_TYPES
            .iter()
            .find(|(_, known)| known == shape)
            .map_or(Type::Message, |found| found.0),
    };
    let label = if field.label.is_list() { Cardinality::Repeated } else { Cardinality::Optional };
    // Google's libraries write the key and value of a map entry even if they are zero.
    let writes_zero = field.label == Label::Optional || field.default.is_some() || is_in_map_entry;
    FieldDescriptorProto {
        // proto3 forbids names that differ only in case, which proto2 and span attributes allow.
        name: Some(format!("#{}", field.number)),
        json_name: Some(field.name.to_string()),
        number: Some(field.number as i32),
        label: Some(label.into()),
        r#type: Some(kind.into()),
        type_name: field.shape.message_type().map(|name| format!(".{}", name_of(name))),
        proto3_optional: Some(writes_zero),
        options: Some(FieldOptions {
            packed: Some(field.label == Label::Packed),
            ..Default::default()
        }),
        ..Default::default()
    }
}
