use prost::Message as _;
use prost_reflect::prost_types::FileDescriptorProto;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::schema::tests::schema;
use crate::wire::tests::field;
use crate::{Label, Schema, Value};

/// With type names as they are written, which is how some servers send them.
fn parse(name: &str, body: &str) -> FileDescriptorProto {
    let source = format!("syntax = 'proto3'; package t; {body}");
    let file = protox::file::File::from_source(name, &source).unwrap();
    FileDescriptorProto { source_code_info: None, ..file.file_descriptor_proto().clone() }
}

fn shop() -> [Vec<u8>; 3] {
    let service = "import 'elsewhere/a.proto'; import 'b.proto'; import 'annotations.proto';
                   service S { rpc UseA(A) returns (A); rpc UseB(A) returns (stream B); }";
    let a = "message A { google.protobuf.Timestamp at = 1; map<int32, E> m = 2; enum E { X = 0; }
                         oneof o { google.protobuf.Struct s = 3; bool b = 4; } }";
    [("s.proto", service), ("a.proto", a), ("b.proto", "message B { A a = 1; }")]
        .map(|(name, body)| parse(name, body).encode_to_vec())
}

fn methods(schema: &Schema) -> Vec<&str> {
    schema.methods.keys().map(|name| &**name).collect()
}

#[test]
fn order_duplicates_placeholders_and_import_names_do_not_matter() {
    let [service, a, b] = shop();
    let (expected, warnings) = Schema::from_descriptors(&shop());
    assert_eq!((methods(&expected), warnings), (vec!["t.S/UseA", "t.S/UseB"], vec![]));
    let placeholder = parse("a.proto", "").encode_to_vec();
    let files = [placeholder, b.clone(), service.clone(), a, service, b];
    assert_eq!(Schema::from_descriptors(&files), (expected, vec![]));
}

#[test]
fn a_bad_file_affects_only_the_methods_that_need_it() {
    let [service, a, b] = shop();
    let other = |body| parse("b.proto", body).encode_to_vec();
    let future = [b.clone(), field(12, b"editions"), vec![0x70, 0xff, 0x0f]].concat();
    for (files, cause) in [
        (vec![], "no usable file declares `B`"),
        (vec![b[..b.len() - 2].to_vec()], "the descriptor of b.proto is damaged"),
        (vec![future], "an edition after 2024"),
        (vec![other("message B { bool x = 1; bool y = 1; }")], "repeated number for `y`"),
        (vec![b, other("message B {}")], "`t.B` is declared in two different ways"),
    ] {
        let (schema, warnings) =
            Schema::from_descriptors(&[files, vec![service.clone(), a.clone()]].concat());
        assert_eq!(methods(&schema), ["t.S/UseA"]);
        assert!(!schema.messages.contains_key("t.B"));
        assert!(warnings[0].contains(cause), "{warnings:?}");
        assert!(warnings.last().unwrap().ends_with("t.S/UseB is recorded by size only"));
    }
}

#[test]
fn damaged_descriptors_give_only_methods_that_can_be_read() {
    let rng = &mut Pcg64::seed_from_u64(1);
    for _ in 0..300 {
        let mut files = shop();
        let file = &mut files[rng.random_range(0..3)];
        let at = rng.random_range(0..file.len());
        file[at] ^= 1 << rng.random_range(0..8);
        let (schema, _) = Schema::from_descriptors(&files);
        for method in schema.methods.values() {
            assert!(!schema.characterise(&method.reply, b"").as_message().unwrap().opaque);
        }
    }
}

#[test]
fn editions_set_presence_packing_closedness_and_groups() {
    let set = super::FileSet::decode(&include_bytes!("../../../samples/editions.binpb")[..]);
    let (schema, warnings) = Schema::from_descriptors(&set.unwrap().files);
    assert_eq!(warnings, [""; 0]);
    let fields = schema.messages["t.M"].fields.iter().map(|f| (&*f.name, f.label, f.group));
    let expected = [
        ("explicit", Label::Optional, false),
        ("implicit", Label::Single, false),
        ("required", Label::Optional, false),
        ("packed", Label::Packed, false),
        ("expanded", Label::Repeated, false),
        ("delimited", Label::Optional, true),
        ("prefixed", Label::Optional, false),
        ("entries", Label::Map, false),
        ("open", Label::Optional, false),
        ("closed", Label::Optional, false),
    ];
    assert_eq!(fields.collect::<Vec<_>>(), expected);
    assert!(!schema.messages["t.M.EntriesEntry"].fields[1].group);
    assert!(!schema.enums["t.Open"].closed && schema.enums["t.Closed"].closed);
}

#[test]
fn declared_defaults_of_every_kind_are_read() {
    let schema = schema(
        "proto2",
        r#"enum E { option allow_alias = true; A = 0; B = 1; ALIAS = 1; }
           message M { optional uint64 a = 1 [default = 0xffffffffffffffff];
                       optional float b = 2 [default = 0.1]; optional double c = 3 [default = -inf];
                       optional E d = 4 [default = ALIAS]; optional bool e = 5 [default = true];
                       optional string f = 6 [default = "é\n"];
                       optional bytes g = 7 [default = "\0\xff\\\n'7"]; }"#,
    );
    let fields = &schema.messages["t.M"].fields;
    let expected = [
        Value::Uint(u64::MAX),
        Value::Float(0.1_f32.into()),
        Value::Float(f64::NEG_INFINITY),
        Value::Category("B".into()),
        Value::Bool(true),
        Value::Length(3),
        Value::Length(6),
    ];
    assert_eq!(fields.iter().flat_map(|f| f.declared_default()).collect::<Vec<_>>(), expected);
    assert_eq!(fields[6].default.as_deref(), Some("\0\u{ff}\\\n'7"));
}
