use crate::schema::tests::schema;
use crate::{JsonEncoder, Schema, Value};

fn shop() -> Schema {
    schema(
        "proto3",
        "import 'google/protobuf/any.proto'; import 'google/protobuf/field_mask.proto';
         import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto';
         import 'google/protobuf/wrappers.proto';
         enum Kind { PLAIN = 0; GIFT = 1; }
         message M {
           int32 page_size = 1; repeated M parts = 2; bytes data = 3 [json_name = 'blob']; Kind kind = 4;
           oneof by { uint64 id = 5; string name = 6; } repeated int32 numbers = 7;
           google.protobuf.Timestamp at = 8; google.protobuf.Int32Value limit = 9;
           google.protobuf.Value extra = 10; google.protobuf.FieldMask mask = 11; google.protobuf.Any any = 12;
           map<string, int32> tags = 13; map<bool, double> weights = 14; float ratio = 15;
         }",
    )
}

#[test]
fn json_is_characterised_like_its_wire_form() {
    // A model file holds only the serialised schema.
    let schema: Schema = serde_json::from_str(&serde_json::to_string(&shop()).unwrap()).unwrap();
    let encoder = JsonEncoder::new(&schema, "t.M").unwrap();
    for (json, wire) in [
        (r#"{"page_size": 3}"#, &b"\x08\x03"[..]),
        (r#"{"pageSize": "3.0", "kind": "PLAIN", "name": null}"#, b"\x08\x03"),
        (r#"{"blob": "-_8", "kind": 1}"#, b"\x1a\x02\xfb\xff\x20\x01"),
        (r#"{"id": 0, "numbers": [1, 1e2]}"#, b"\x28\x00\x3a\x02\x01\x64"),
        (r#"{"at": "1970-01-01T01:00:05+01:00", "limit": 0}"#, b"\x42\x02\x08\x05\x4a\x00"),
        (r#"{"extra": [null]}"#, b"\x52\x06\x32\x04\x0a\x02\x08\x00"),
        (r#"{"tags": {"bb": 0, "a": 1}}"#, b"\x6a\x06\x0a\x02bb\x10\x00\x6a\x05\x0a\x01a\x10\x01"),
        (r#"{"ratio": 3.4028235e38}"#, b"\x7d\xff\xff\x7f\x7f"),
        (r#"{"any": {}}"#, b"\x62\x00"),
        (r#"{"mask": "aB,c"}"#, b"\x5a\x08\x0a\x03a_b\x0a\x01c"),
        (r#"{"any": {"@type": "x/t.M", "id": 1}}"#, b"\x62\x0b\x0a\x05x/t.M\x12\x02\x28\x01"),
        (
            r#"{"any": {"@type": "/google.protobuf.Duration", "value": "3s"}}"#,
            b"\x62\x1f\x0a\x19/google.protobuf.Duration\x12\x02\x08\x03",
        ),
    ] {
        assert_eq!(encoder.characterise(json).unwrap(), schema.characterise("t.M", wire), "{json}");
    }
}

#[test]
fn lists_are_not_capped() {
    let json = format!(r#"{{"numbers": {:?}}}"#, vec![1; 10_000]);
    let value = JsonEncoder::new(&shop(), "t.M").unwrap().characterise(&json).unwrap();
    let numbers = value.as_message().unwrap().field("numbers").and_then(Value::as_list);
    assert_eq!(numbers.unwrap().items.len(), 10_000);
}

#[test]
fn a_stream_is_a_list_of_messages() {
    let schema = shop();
    let encoder = JsonEncoder::new(&schema, "stream t.M").unwrap();
    let bare = encoder.characterise(r#"[{"id": 1}, {}]"#).unwrap();
    assert_eq!(bare, encoder.characterise(r#"{"messages": [{"id": 1}, {}]}"#).unwrap());
    let stream = bare.as_message().unwrap();
    assert_eq!((stream.size, stream.field("messages").unwrap().as_list().unwrap().len()), (2, 2));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let schema = shop();
    let encoder = JsonEncoder::new(&schema, "t.M").unwrap();
    let deep = format!(r#"{{"extra": {}{}}}"#, "[".repeat(51), "]".repeat(51));
    for (json, expected) in [
        (r#"{"ratio": "1e39"}"#, "ratio: expected a 32-bit float"),
        (&*deep, "extra: error decoding"),
        (r#"{"tags": {"a": null}}"#, r#"tags["a"]: expected a value, found null"#),
        (r#"{"weights": {"true": []}}"#, "weights[0].value: invalid type: sequence"),
        (r#"{"page_size": 1, "pageSize": 2}"#, "only one of `page_size` and `pageSize`"),
        (
            r#"{"parts": [{}, {"pagesize": 1}]}"#,
            "parts[1]: `t.M` has no field `pagesize`; did you mean `page_size`?",
        ),
        (
            r#"{"parts": [{"kind": "GIFTS"}]}"#,
            "parts[0].kind: `t.Kind` has no value `GIFTS`; did you mean `GIFT`?",
        ),
        (r#"{"id": -1}"#, "id: expected a whole number from 0 to 18446744073709551615, found -1"),
        (r#"{"numbers": [1.5]}"#, "numbers[0]: expected a whole number"),
        (r#"{"numbers": 1}"#, "numbers: expected a list, found 1"),
        (r#"{"data": "!"}"#, "data: invalid base64"),
        (r#"{"id": 1, "name": ""}"#, "only one of `id` and `name` may be set"),
        (r#"{"any": {"@type": "x/t.N"}}"#, "any: the schema has no message type `t.N`"),
        (r#"{"any": {"id": 1}}"#, "any: an `Any` needs the key `@type`"),
        ("[]", "expected an object for `t.M`, found a list"),
        ("{", "not valid JSON"),
    ] {
        let error = encoder.characterise(json).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}
