//! Which strings get a fingerprint, and what a fingerprint shows.

use super::*;
use crate::{Fingerprint, FingerprintKey, JsonEncoder, List};

/// The value of each string at `path`, whose parts are separated by dots.
fn values(message: &Value, path: &str) -> Vec<Value> {
    let path = path.split('.').fold(Path::default(), |path, part| match part {
        "[]" => path.each(),
        name => path.field(name),
    });
    let mut found = Vec::new();
    message.for_each_at(path.segments(), &mut Vec::new(), &|_| true, &mut |value, _| {
        found.push(value.clone());
    });
    found
}

fn has_fingerprint(value: &Value) -> bool {
    matches!(value, Value::Fingerprinted { .. })
}

#[test]
fn equal_strings_of_up_to_256_bytes_have_equal_fingerprints() {
    let schema = schema("proto3", "message M { repeated bytes all = 1; }");
    let contents: [&[u8]; 6] = [b"ab", b"ba", b"ab", b"", &[7; 256], &[7; 257]];
    let bytes = contents.map(|content| field(1, content)).concat();
    let all = values(&schema.characterise("t.M", &bytes), "all.[]");
    let read = |at: usize| all[at].aspect(Aspect::Value);
    assert!(read(0) == read(2) && read(0) != read(1) && read(3) == Scalar::Unset);
    assert!(has_fingerprint(&all[4]) && all[5] == Value::Length(257));
    assert_eq!(all[4].aspect(Aspect::Len), Scalar::Number(256.0));
    for chunk_size in [1, 3, 100] {
        let chunked = messages(&schema, "identity", &framed(0, &bytes), chunk_size);
        assert_eq!(chunked, [message(&schema, &bytes)]);
    }
}

#[test]
fn another_key_gives_another_fingerprint_and_id() {
    let [a, b] = [FingerprintKey::random(), FingerprintKey::random()];
    assert!(a.fingerprint(b"USD") != b.fingerprint(b"USD") && a.id() != b.id());
    assert_eq!(FingerprintKey::from_secret(b"shared"), FingerprintKey::from_secret(b"shared"));
}

#[test]
fn no_string_in_a_secret_field_gets_a_fingerprint() {
    let schema = schema(
        "proto3",
        "import 'google/protobuf/any.proto'; import 'google/protobuf/wrappers.proto';
         message M {
           string password = 1; string apiKey = 2; string authorization = 3; string card_number = 4;
           repeated string tokens = 5; Pair credentials = 6; google.protobuf.StringValue pin = 7;
           google.protobuf.Any auth = 8; map<string, string> headers = 9; Plastic card = 10;
           string key = 11; string page_token = 12; Pair pair = 13; google.protobuf.Any extra = 14;
         }
         message Pair { string left = 1; Pair next = 2; }
         message Plastic { string number = 1; }",
    );
    let json = r#"{
        "password": "x", "apiKey": "x", "authorization": "x", "card_number": "x", "tokens": ["x"],
        "credentials": {"left": "x", "next": {"left": "x"}}, "pin": "x", "headers": {"x": "x"},
        "auth": {"@type": "a/t.Pair", "left": "x"}, "card": {"number": "x"},
        "key": "x", "page_token": "x", "pair": {"left": "x"}, "extra": {"@type": "a/t.Pair", "left": "x"}
    }"#;
    let message = JsonEncoder::new(&schema, "t.M").unwrap().characterise(json).unwrap();
    let secrets = "password apiKey authorization card_number tokens.[] credentials.left pin.value
                   credentials.next.left auth.t_Pair.left headers.[].value card.number";
    for path in secrets.split_whitespace() {
        assert_eq!(values(&message, path), [Value::Length(1)], "{path}");
    }
    for path in ["key", "page_token", "pair.left", "extra.t_Pair.left"] {
        assert!(has_fingerprint(&values(&message, path)[0]), "{path}");
    }
}

#[test]
fn a_request_in_json_tells_long_strings_apart_too() {
    let schema = schema("proto3", "message M { repeated string all = 1; }");
    let json = format!(r#"{{"all": ["{}", "{}"]}}"#, "a".repeat(300), "b".repeat(300));
    let message = JsonEncoder::new(&schema, "t.M").unwrap().characterise(&json).unwrap();
    let all = values(&message, "all.[]");
    assert_ne!(all[0].aspect(Aspect::Value), all[1].aspect(Aspect::Value));
}

#[test]
fn equal_fingerprints_are_encoded_as_equal_text() {
    let schema = schema("proto3", "message M { repeated string all = 1; }");
    let text = |id| Value::Fingerprinted { length: 8, fingerprint: Fingerprint::new(id) };
    let all = Value::List(List::new([1, 2, 1].map(text).into()));
    let wanted = Value::Message(Message::new(30, vec![("all".into(), all)]));
    let mut draws = 0;
    let mut random = |content: &mut [u8]| {
        draws += 1;
        content.fill(draws);
    };
    let made = schema.encode("t.M", &wanted, &mut random).remove(0);
    assert_eq!(made, [b"bbbbbbbb", b"cccccccc", b"bbbbbbbb"].map(|text| field(1, text)).concat());
}
