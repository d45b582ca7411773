//! Turns protobuf descriptors into a [`Schema`].

use prost_reflect::{
    DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor, Syntax, Value,
};

use super::privacy::is_secret;
use super::{
    EnumShape, Field, IntEncoding, Label, MessageShape, MethodShape, STREAM_FIELD, Schema, Shape,
};
use crate::Name;

/// Every method of the pool, and the types that they reach.
pub(super) fn describe(pool: &DescriptorPool) -> Schema {
    let mut describer = Describer::default();
    for service in pool.services() {
        for method in service.methods() {
            let shape = MethodShape {
                request: describer.body(method.input(), method.is_client_streaming()),
                reply: describer.body(method.output(), method.is_server_streaming()),
            };
            let name = format!("{}/{}", service.full_name(), method.name());
            describer.schema.methods.insert(name.into(), shape);
        }
    }
    while let Some(message) = describer.pending.pop() {
        let fields = message.fields().map(|field| describer.field(&field));
        let mut fields: Vec<Field> = fields.collect();
        // The descriptor lists fields by number.
        let declared = &message.descriptor_proto().field;
        fields.sort_by_cached_key(|field| declared.iter().position(|d| d.name() == &*field.name));
        describer.schema.messages.insert(message.full_name().into(), MessageShape { fields });
    }
    describer.schema
}

#[derive(Default)]
struct Describer {
    schema: Schema,
    /// Types that are named in the schema but have no fields yet.
    pending: Vec<MessageDescriptor>,
}

impl Describer {
    fn body(&mut self, message: MessageDescriptor, is_stream: bool) -> Name {
        let name = self.message(message);
        if !is_stream {
            return name;
        }
        let stream = Name::from(format!("stream {name}"));
        let fields = vec![Field::new(STREAM_FIELD, 1, Shape::Message(name), Label::Stream)];
        self.schema.messages.insert(stream.clone(), MessageShape { fields });
        stream
    }

    fn message(&mut self, message: MessageDescriptor) -> Name {
        let name = Name::from(message.full_name());
        self.schema.messages.entry(name.clone()).or_insert_with(|| {
            self.pending.push(message);
            MessageShape::default()
        });
        name
    }

    fn enumeration(&mut self, descriptor: &EnumDescriptor) -> Name {
        let name = Name::from(descriptor.full_name());
        let declared = descriptor.enum_descriptor_proto().value.iter();
        self.schema.enums.entry(name.clone()).or_insert_with(|| EnumShape {
            values: declared.map(|value| (value.name().into(), value.number())).collect(),
            closed: descriptor.parent_file().syntax() == Syntax::Proto2,
        });
        name
    }

    fn field(&mut self, descriptor: &FieldDescriptor) -> Field {
        let shape = self.shape(descriptor.kind());
        let mut field =
            Field::new(descriptor.name(), descriptor.number(), shape, label(descriptor));
        let oneof = descriptor.containing_oneof().filter(|oneof| !oneof.is_synthetic());
        field.oneof = oneof.map(|oneof| oneof.name().into());
        field.group = descriptor.is_group();
        field.dropped = is_secret(descriptor);
        if *field.json_name() != *descriptor.json_name() {
            field.json_name = Some(descriptor.json_name().into());
        }
        // The service reads a declared default where the field is absent, and so must a model.
        if field.oneof.is_none() && descriptor.field_descriptor_proto().default_value.is_some() {
            field.default = default_text(descriptor).map(Name::from);
            field.label = Label::Single;
        }
        field
    }

    fn shape(&mut self, kind: Kind) -> Shape {
        match kind {
            Kind::Double => Shape::Double,
            Kind::Float => Shape::Float,
            Kind::Int32 => Shape::Int(IntEncoding::Int32),
            Kind::Int64 => Shape::Int(IntEncoding::Int64),
            Kind::Uint32 => Shape::Int(IntEncoding::Uint32),
            Kind::Uint64 => Shape::Int(IntEncoding::Uint64),
            Kind::Sint32 => Shape::Int(IntEncoding::Sint32),
            Kind::Sint64 => Shape::Int(IntEncoding::Sint64),
            Kind::Fixed32 => Shape::Int(IntEncoding::Fixed32),
            Kind::Fixed64 => Shape::Int(IntEncoding::Fixed64),
            Kind::Sfixed32 => Shape::Int(IntEncoding::Sfixed32),
            Kind::Sfixed64 => Shape::Int(IntEncoding::Sfixed64),
            Kind::Bool => Shape::Bool,
            Kind::String => Shape::Text,
            Kind::Bytes => Shape::Bytes,
            Kind::Enum(descriptor) => Shape::Enum(self.enumeration(&descriptor)),
            Kind::Message(message) => match message.full_name() {
                "google.protobuf.Timestamp" => Shape::Timestamp,
                "google.protobuf.Duration" => Shape::Duration,
                _ => Shape::Message(self.message(message)),
            },
        }
    }
}

fn label(field: &FieldDescriptor) -> Label {
    let is_entry_scalar =
        field.parent_message().is_map_entry() && field.kind().as_message().is_none();
    if field.is_map() {
        Label::Map
    } else if field.is_list() {
        if field.is_packed() { Label::Packed } else { Label::Repeated }
    } else if field.supports_presence() && !is_entry_scalar {
        Label::Optional
    } else {
        Label::Single
    }
}

fn default_text(field: &FieldDescriptor) -> Option<String> {
    Some(match field.default_value() {
        Value::Bool(flag) => flag.to_string(),
        Value::I32(number) => number.to_string(),
        Value::I64(number) => number.to_string(),
        Value::U32(number) => number.to_string(),
        Value::U64(number) => number.to_string(),
        Value::F32(number) => f64::from(number).to_string(),
        Value::F64(number) => number.to_string(),
        Value::String(text) => text,
        Value::Bytes(bytes) => bytes.iter().copied().map(char::from).collect(),
        Value::EnumNumber(number) => {
            let kind = field.kind();
            let declared = &kind.as_enum()?.enum_descriptor_proto().value;
            declared.iter().find(|value| value.number() == number)?.name().to_owned()
        }
        Value::Message(_) | Value::List(_) | Value::Map(_) => return None,
    })
}
