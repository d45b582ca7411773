//! On random schemas and messages, the characteriser agrees with prost-reflect's decoding.

use prost::Message as _;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Reflected,
};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;
use crate::schema::tests::source;
use crate::{JsonEncoder, List};

const TYPES: [&str; 21] = [
    "double",
    "float",
    "int32",
    "int64",
    "uint32",
    "uint64",
    "sint32",
    "sint64",
    "fixed32",
    "fixed64",
    "sfixed32",
    "sfixed64",
    "bool",
    "string",
    "bytes",
    "E",
    "M",
    "N",
    "google.protobuf.Duration",
    "google.protobuf.Any",
    "google.protobuf.Any",
];

fn random_fields(rng: &mut Pcg64, syntax: &str) -> String {
    let mut fields = String::new();
    for index in 0..rng.random_range(1..8) {
        let (kind, other) = (TYPES.choose(rng).unwrap(), TYPES.choose(rng).unwrap());
        let number = if rng.random() { 1 + index } else { 3000 - index };
        let field = format!("f{index} = {number}");
        fields += &match rng.random_range(0..6) {
            0 => format!("repeated {kind} {field};"),
            1 => format!("map<sint32, {kind}> {field};"),
            5 if rng.random() => format!("map<string, {kind}> {field};"),
            2 => {
                format!("oneof o{index} {{ {kind} {field}; {other} g{index} = {}; }}", 100 + index)
            }
            3 if syntax == "proto2" => {
                format!("repeated group F{index} = {number} {{ optional {kind} x = 1; }}")
            }
            3 | 4 if syntax == "proto3" => format!("{kind} {field};"),
            _ => format!("optional {kind} {field};"),
        };
    }
    fields
}

fn random_message(rng: &mut Pcg64, descriptor: &MessageDescriptor, depth: u32) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    if depth >= 3 {
        return message;
    }
    for field in descriptor.fields() {
        let count = rng.random_range(0..4);
        let value = if count == 0 {
            continue;
        } else if field.is_map() {
            let kind = field.kind().as_message().unwrap().map_entry_value_field().kind();
            // A map has one entry, since its order would be random. Keys repeat only at the root,
            // because the digester does not compare the keys of inner messages that merge.
            let key: i32 = if depth == 0 { rng.random_range(-1..2) } else { rng.random() };
            let key = match field.kind().as_message().unwrap().map_entry_key_field().kind() {
                Kind::String => MapKey::String(format!("{key:x}")),
                _ => MapKey::I32(key),
            };
            Reflected::Map([(key, random_value(rng, &kind, depth))].into())
        } else if field.is_list() {
            Reflected::List((0..count).map(|_| random_value(rng, &field.kind(), depth)).collect())
        } else {
            random_value(rng, &field.kind(), depth)
        };
        message.set_field(&field, value);
    }
    message
}

fn random_value(rng: &mut Pcg64, kind: &Kind, depth: u32) -> Reflected {
    let bits = rng.random::<i64>() >> rng.random_range(0..64);
    match kind {
        Kind::Double => Reflected::F64(bits as f64 / 8.0),
        Kind::Float => Reflected::F32(f32::from(bits as i16) / 8.0),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Reflected::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Reflected::I64(bits),
        Kind::Uint32 | Kind::Fixed32 => Reflected::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Reflected::U64(bits as u64),
        Kind::Bool => Reflected::Bool(rng.random()),
        Kind::String => Reflected::String("é".repeat(rng.random_range(0..90))),
        Kind::Bytes => Reflected::Bytes(vec![0xfb; rng.random_range(0..200)].into()),
        Kind::Enum(_) => Reflected::EnumNumber(rng.random_range(-1..2)),
        Kind::Message(inner) if inner.name() == "Duration" => {
            let mut span = DynamicMessage::new(inner.clone());
            span.set_field_by_number(1, Reflected::I64(rng.random_range(1..9999)));
            span.set_field_by_number(2, Reflected::I32(rng.random_range(1..1_000_000_000)));
            Reflected::Message(span)
        }
        Kind::Message(inner) if inner.name() == "Any" => {
            let name = *["t.M", "t.N", "t.Apart", "google.protobuf.Duration"].choose(rng).unwrap();
            let kind = Kind::Message(inner.parent_pool().get_message_by_name(name).unwrap());
            let mut any = DynamicMessage::new(inner.clone());
            any.set_field_by_number(1, Reflected::String(format!("type.googleapis.com/{name}")));
            pack(&mut any, &random_value(rng, &kind, depth));
            Reflected::Message(any)
        }
        Kind::Message(inner) => Reflected::Message(random_message(rng, inner, depth + 1)),
    }
}

/// Sets the payload. An empty one gets an unknown field, or a merge would keep an earlier payload.
fn pack(any: &mut DynamicMessage, message: &Reflected) {
    let mut bytes = message.as_message().unwrap().encode_to_vec();
    if bytes.is_empty() {
        bytes = field(999, b"");
    }
    any.set_field_by_number(2, Reflected::Bytes(bytes.into()));
}

/// The URL and the message of an `Any`.
fn unpack(any: &DynamicMessage) -> (String, DynamicMessage) {
    let [url, payload] = [1, 2].map(|number| any.get_field_by_number(number).unwrap());
    let url = url.as_str().unwrap();
    let name = url.rsplit('/').next().unwrap();
    let descriptor = any.descriptor().parent_pool().get_message_by_name(name).unwrap();
    (url.to_owned(), DynamicMessage::decode(descriptor, &payload.as_bytes().unwrap()[..]).unwrap())
}

/// The characterisation of a decoded message, as [`normalise`] would leave it.
fn expected_message(message: &DynamicMessage) -> Value {
    let descriptor = message.descriptor();
    let mut fields: Vec<_> = descriptor
        .fields()
        .map(|field| (field.name().into(), expected_field(message, &field)))
        .collect();
    for oneof in descriptor.oneofs().filter(|oneof| !oneof.is_synthetic()) {
        let case = oneof.fields().find(|field| message.has_field(field));
        fields.push((
            oneof.name().into(),
            Value::Category(case.as_ref().map_or("", |f| f.name()).into()),
        ));
    }
    Value::Message(Message::new(0, fields))
}

fn expected_field(message: &DynamicMessage, field: &FieldDescriptor) -> Value {
    if field.supports_presence() && !message.has_field(field) {
        return Value::Unset;
    }
    expected_value(&message.get_field(field), &field.kind())
}

fn recorded(content: &[u8]) -> Value {
    crate::TextDigest::of(content, Some(&crate::FingerprintKey::LOCAL)).into()
}

fn expected_value(value: &Reflected, kind: &Kind) -> Value {
    match value {
        Reflected::Bool(flag) => Value::Bool(*flag),
        Reflected::I32(number) => Value::Int((*number).into()),
        Reflected::I64(number) => Value::Int(*number),
        Reflected::U32(number) => Value::Uint((*number).into()),
        Reflected::U64(number) => Value::Uint(*number),
        Reflected::F32(number) => Value::Float((*number).into()),
        Reflected::F64(number) => Value::Float(*number),
        Reflected::String(text) => recorded(text.as_bytes()),
        Reflected::Bytes(bytes) => recorded(bytes),
        Reflected::EnumNumber(n) => {
            Value::Category(kind.as_enum().unwrap().get_value(*n).unwrap().name().into())
        }
        Reflected::Message(span) if span.descriptor().name() == "Duration" => {
            let part = |number| span.get_field_by_number(number).unwrap();
            Value::Float(
                part(1).as_i64().unwrap() as f64 + f64::from(part(2).as_i32().unwrap()) / 1e9,
            )
        }
        Reflected::Message(any) if any.descriptor().name() == "Any" => {
            let (url, packed) = unpack(any);
            let case = packed.descriptor().full_name().replace('.', "_");
            let fields = [
                ("type_url", Value::Length(url.len() as u64)),
                ("value", Value::Length(0)),
                (&case, expected_value(&Reflected::Message(packed), kind)),
                ("type", Value::Category(case.as_str().into())),
            ];
            Value::Message(Message::new(0, fields.map(|(name, v)| (name.into(), v)).into()))
        }
        Reflected::Message(message) => expected_message(message),
        Reflected::List(items) => {
            Value::List(List::new(items.iter().map(|item| expected_value(item, kind)).collect()))
        }
        Reflected::Map(entries) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let entries = entries.iter().map(|(key, value)| {
                let key = ("key".into(), expected_value(&key.clone().into(), &kind));
                Value::Message(Message::new(
                    0,
                    vec![key, ("value".into(), expected_value(value, &kind))],
                ))
            });
            Value::List(List::new(entries.collect()))
        }
    }
}

/// Removes what prost-reflect does not keep: sizes, and the order of fields and map entries.
fn normalise(mut value: Value) -> Value {
    let normalise_in_place =
        |value: &mut Value| *value = normalise(std::mem::replace(value, Value::Unset));
    match &mut value {
        Value::Message(message) => {
            message.size = 0;
            message.fields.sort_by(|a, b| a.0.cmp(&b.0));
            message.fields.iter_mut().for_each(|(_, field)| normalise_in_place(field));
        }
        Value::List(list) => {
            list.items.iter_mut().for_each(normalise_in_place);
            if list
                .items
                .iter()
                .any(|item| item.as_message().is_some_and(|m| m.field("key").is_some()))
            {
                list.items.sort_by_cached_key(|entry| format!("{entry:?}"));
            }
        }
        _ => {}
    }
    value
}

fn random_schema(rng: &mut Pcg64) -> (Schema, MessageDescriptor) {
    let syntax = *["proto2", "proto3"].choose(rng).unwrap();
    let [m, n, apart] = [(); 3].map(|()| random_fields(rng, syntax));
    let body = format!(
        "import 'google/protobuf/duration.proto'; import 'google/protobuf/any.proto';
         message Apart {{ {apart} }}
         enum E {{ A = 0; B = 1; C = -1; }} message M {{ {m} }} message N {{ {n} }}"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.proto"), source(syntax, &body)).unwrap();
    let mut compiler = protox::Compiler::new([folder.path()]).unwrap();
    let pool = compiler.open_file("t.proto").unwrap().descriptor_pool();
    let files: Vec<_> = pool.files().map(|file| file.encode_to_vec()).collect();
    (Schema::from_descriptors(&files).0, pool.get_message_by_name("t.M").unwrap())
}

#[test]
fn wire_and_json_agree_with_prost_reflect() {
    let mut packed = 0;
    for seed in 0..150 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (schema, descriptor) = random_schema(rng);
        let encoder = JsonEncoder::new(&schema, "t.M").unwrap();
        for _ in 0..10 {
            // Messages that are joined merge, which tests the rules for repeated fields.
            let parts = (0..rng.random_range(1..4))
                .map(|_| random_message(rng, &descriptor, 0).encode_to_vec());
            let bytes = parts.collect::<Vec<_>>().concat();
            let decoded = DynamicMessage::decode(descriptor.clone(), &bytes[..]).unwrap();
            let expected = normalise(expected_message(&decoded));

            let found = messages(&schema, "identity", &framed(0, &bytes), rng.random_range(1..40))
                .remove(0);
            assert_eq!(found.size, bytes.len() as u64);
            assert_eq!(normalise(Value::Message(found)), expected, "seed {seed}");

            let json = serde_json::to_string(&decoded).unwrap();
            packed += json.matches("@type").count();
            assert_eq!(normalise(encoder.characterise(&json).unwrap()), expected, "seed {seed}");
        }
    }
    assert!(packed > 500, "{packed}");
}

#[test]
fn a_message_made_from_a_characterisation_is_valid_and_has_it() {
    let mut compared = 0;
    for seed in 0..150 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (schema, descriptor) = random_schema(rng);
        for _ in 0..10 {
            let original = random_message(rng, &descriptor, 0);
            let wanted = schema.characterise("t.M", &original.encode_to_vec());
            let copied = [&original.encode_to_vec()[..]];
            let made =
                schema.encode_reply("t.M", &wanted, &copied, &mut |it| rng.fill(it)).remove(0);
            DynamicMessage::decode(descriptor.clone(), &made[..]).unwrap();
            // The payload of an `Any` is not generated, so such messages differ.
            if !serde_json::to_string(&original).unwrap().contains("@type") {
                assert_eq!(
                    normalise(schema.characterise("t.M", &made)),
                    normalise(wanted),
                    "{seed}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 500, "{compared}");
}

/// Gives each string and bytes field other content of its length, and counts the bytes.
fn rewrite_text(value: &mut Reflected) -> usize {
    match value {
        Reflected::String(text) => {
            *text = "s".repeat(text.len());
            text.len()
        }
        Reflected::Bytes(bytes) => {
            *bytes = vec![b'b'; bytes.len()].into();
            bytes.len()
        }
        Reflected::Message(any) if any.descriptor().name() == "Any" => {
            let (url, packed) = unpack(any);
            let mut packed = Reflected::Message(packed);
            let count = rewrite_text(&mut packed);
            any.set_field_by_number(1, Reflected::String(url.replace("googleapis", "other-host")));
            pack(any, &packed);
            count
        }
        Reflected::Message(message) => message.fields_mut().map(|(_, v)| rewrite_text(v)).sum(),
        Reflected::List(items) => items.iter_mut().map(rewrite_text).sum(),
        Reflected::Map(entries) => {
            let old: Vec<_> = entries.drain().collect();
            let rewrite = |(mut key, mut value)| {
                if let MapKey::String(text) = &mut key {
                    *text = "k".repeat(text.len());
                }
                let count = rewrite_text(&mut value);
                entries.insert(key, value);
                count
            };
            old.into_iter().map(rewrite).sum()
        }
        _ => 0,
    }
}

/// All that a trace would store of the message.
fn stored(schema: &Schema, message: &Reflected) -> Vec<String> {
    let mut digests = Vec::new();
    let mut digester = BodyDigester::new(Plan::compile(schema, "t.M").map(Arc::new), None);
    digester.feed(&framed(0, &message.as_message().unwrap().encode_to_vec()), |digest| {
        assert!(digest.fields.is_some());
        digests.push(format!("{digest:?}"));
    });
    digests
}

#[test]
fn a_digest_does_not_depend_on_the_content_of_strings_or_bytes() {
    let mut rewritten = 0;
    for seed in 0..100 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (schema, descriptor) = random_schema(rng);
        for _ in 0..10 {
            let mut message = Reflected::Message(random_message(rng, &descriptor, 0));
            let before = stored(&schema, &message);
            rewritten += rewrite_text(&mut message);
            assert_eq!(stored(&schema, &message), before, "seed {seed}");
        }
    }
    assert!(rewritten > 10_000, "{rewritten}");
}

#[test]
fn damaged_messages_read_alike_whole_and_in_chunks() {
    for seed in 0..100 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (schema, descriptor) = random_schema(rng);
        for _ in 0..30 {
            let mut bytes = random_message(rng, &descriptor, 0).encode_to_vec();
            bytes.insert(rng.random_range(0..=bytes.len()), rng.random());
            let chunked = messages(&schema, "identity", &framed(0, &bytes), rng.random_range(1..5));
            // The values are compared as text, since damage can produce NaNs.
            assert_eq!(
                format!("{chunked:?}"),
                format!("{:?}", [message(&schema, &bytes)]),
                "seed {seed}"
            );
        }
    }
}
