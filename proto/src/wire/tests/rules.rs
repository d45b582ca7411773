//! Protobuf's rules for decoding, one by one.

use super::*;

/// The fields of a value, and of those within it, on one line.
fn show(value: &Value) -> String {
    match value {
        Value::Message(message) => {
            let fields = message.fields.iter().map(|(name, v)| format!("{name}: {}", show(v)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Value::List(list) => {
            format!("[{}]", list.items.iter().map(show).collect::<Vec<_>>().join(", "))
        }
        Value::Int(number) => number.to_string(),
        Value::Category(name) => format!("'{name}'"),
        Value::Fingerprinted { length, .. } => format!("Length({length})"),
        other => format!("{other:?}"),
    }
}

/// Checks the characterisation of the joined `parts`, both whole and fed byte by byte.
#[track_caller]
pub(super) fn check(schema: &Schema, parts: &[&[u8]], expected: &str) {
    let bytes = parts.concat();
    assert_eq!(show(&schema.characterise("t.M", &bytes)), expected);
    assert_eq!(messages(schema, "identity", &framed(0, &bytes), 1), [message(schema, &bytes)]);
}

#[test]
fn absent_scalars_have_their_default_unless_they_have_presence() {
    let schema = schema(
        "proto3",
        "message M { int32 a = 1; string b = 2; optional int32 c = 3; M d = 4; oneof o { bool e = 5; } }",
    );
    check(&schema, &[], "{a: 0, b: Length(0), c: Unset, d: Unset, e: Unset, o: ''}");
    check(&schema, &[&[0x18, 0]], "{a: 0, b: Length(0), c: 0, d: Unset, e: Unset, o: ''}");
}

#[test]
fn a_missing_required_field_is_unset() {
    let schema = schema("proto2", "message M { required int32 a = 1; optional int32 b = 2; }");
    check(&schema, &[&[0x10, 4]], "{a: Unset, b: 4}");
}

#[test]
fn a_group_ends_only_at_its_own_number() {
    let schema = schema("proto2", "message M { optional group G = 1 { optional int32 a = 1; } }");
    check(&schema, &[&[0x0b, 0x13, 0x08, 9, 0x14, 0x08, 3, 0x0c]], "{g: {a: 3}}");
    assert!(message(&schema, &[0x0b, 0x14]).opaque);
}

#[test]
fn an_unknown_number_is_absent_from_a_closed_enum_and_kept_by_an_open_one() {
    let body = |label| {
        format!(
            "enum E {{ A = 0; B = 1; }}
             message M {{ {label} E e = 1; repeated E list = 2; map<int32, E> m = 3; }}"
        )
    };
    let entries = [field(3, &[0x08, 5, 0x10, 1]), field(3, &[0x08, 5, 0x10, 7])].concat();
    let bytes: &[&[u8]] = &[&[0x08, 1, 0x08, 7], &field(2, &[7, 1]), &entries];
    let (closed, open) = (schema("proto2", &body("optional")), schema("proto3", &body("")));
    check(&closed, bytes, "{e: 'B', list: ['B'], m: [{key: 5, value: 'B'}]}");
    check(&open, bytes, "{e: '7', list: ['7', 'B'], m: [{key: 5, value: '7'}]}");
}

#[test]
fn packed_and_unpacked_parts_make_one_list() {
    for syntax in ["proto2", "proto3"] {
        let schema = schema(syntax, "message M { repeated int32 n = 1; }");
        let unknown = field(9, b"skipped");
        check(
            &schema,
            &[&field(1, &[1, 2]), &unknown, &[0x08, 3], &field(1, &[4])],
            "{n: [1, 2, 3, 4]}",
        );
    }
}

#[test]
fn the_last_entry_of_a_key_wins() {
    let mut schema =
        schema("proto3", "message M { map<string, int32> a = 1; map<int32, int32> b = 2; }");
    let text = |key: &[u8], value| field(1, &[&[0x10, value][..], &field(1, key)].concat());
    let (zero, absent) = (field(2, &[0x08, 0, 0x10, 5]), field(2, &[0x10, 6]));
    let bytes: &[&[u8]] = &[&text(b"ab", 1), &zero, &text(b"ba", 2), &text(b"ab", 3), &absent];
    let expected = |first, second| {
        format!(
            "{{a: [{{key: {first}, value: 2}}, {{key: {second}, value: 3}}], b: [{{key: 0, value: 6}}]}}"
        )
    };
    check(&schema, bytes, &expected("Length(2)", "Length(2)"));
    schema.keep_text("t.M.AEntry.key").unwrap();
    check(&schema, bytes, &expected("'ba'", "'ab'"));
    schema.ignore("t.M.AEntry.key").unwrap();
    check(&schema, &[&text(b"a", 1), &text(b"b", 2)], "{a: [{value: 1}, {value: 2}], b: []}");
}

#[test]
fn scalars_are_replaced_messages_merged_and_oneofs_cleared() {
    let schema = schema(
        "proto3",
        "message M { oneof o { N n = 1; int32 other = 2; } }
         message N { int32 a = 1; int32 b = 2; repeated int32 c = 3; }",
    );
    let (first, second) = (field(1, &[0x08, 1, 0x10, 2, 0x18, 3]), field(1, &[0x18, 5, 0x08, 4]));
    check(&schema, &[&first, &second], "{n: {a: 4, b: 2, c: [3, 5]}, other: Unset, o: 'n'}");
    check(
        &schema,
        &[&first, &[0x10, 1], &second],
        "{n: {a: 4, b: 0, c: [5]}, other: Unset, o: 'n'}",
    );
}

#[test]
fn times_are_seconds_and_wrappers_tell_zero_from_unset() {
    let schema = schema(
        "proto3",
        "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
         message M { google.protobuf.Timestamp t = 1; google.protobuf.Int32Value a = 2;
                     google.protobuf.Int32Value b = 3; }",
    );
    let time = field(1, &[0x08, 2, 0x10, 0x80, 0xca, 0xb5, 0xee, 0x01]);
    check(&schema, &[&time, &field(2, b"")], "{t: Float(2.5), a: {value: 0}, b: Unset}");
}
