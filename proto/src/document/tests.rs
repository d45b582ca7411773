use serde_json::{Value as Json, json};

use super::*;
use crate::binary::DecodeError;
use crate::{Aspect, Scalar, Schema, Value};

/// Writes JSON as a document. A key of digits is data, and `?7` is the word with the alias 7.
fn write(json: &Json, out: &mut Writer) {
    match json {
        Json::Null => out.null(),
        Json::Bool(flag) => out.flag(*flag),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => out.integer(integer),
            None => out.float(number.as_f64().unwrap()),
        },
        Json::String(text) => out.text(TextDigest::of(text.as_bytes(), None)),
        Json::Array(items) => {
            out.begin_list();
            for item in items {
                write(item, out);
            }
            out.end_list(0);
        }
        Json::Object(entries) => {
            out.begin_object();
            for (key, value) in entries {
                let key = match key.strip_prefix('?') {
                    Some(alias) => Key::Word { alias: Alias(alias.parse().unwrap()), length: 9 },
                    None if key.parse::<u64>().is_ok() => {
                        Key::Data(TextDigest::of(key.as_bytes(), None))
                    }
                    None => Key::Name(key),
                };
                write(value, out.key(key));
            }
            out.end_object(0);
        }
    }
}

/// Infers a schema for the field `x` with these values, and expands them by it.
fn read(values: Json) -> (Schema, Vec<Value>) {
    let write_x = |value| {
        let mut out = Writer::default();
        write(value, out.field("x"));
        out
    };
    let written: Vec<_> = values.as_array().unwrap().iter().map(write_x).collect();
    read_documents(&written)
}

fn read_documents(written: &[Writer]) -> (Schema, Vec<Value>) {
    let documents: Vec<_> =
        written.iter().map(|out| Node::parse(out.digest(0).fields.unwrap(), 0).unwrap()).collect();
    let mut observed = Observed::default();
    for document in &documents {
        observed.add(document);
    }
    let names = Names::from([(Alias(1), "sku".into())]);
    let mut schema = Schema::default();
    observed.declare("M", &names, &mut schema);
    let x = |document| {
        let message = expand(document, "M", &schema, &names);
        message.as_message().unwrap().field("x").cloned().unwrap_or(Value::Unset)
    };
    let values = documents.iter().map(x).collect();
    (schema, values)
}

/// A value as JSON, with each string as its length in quotes.
fn plain(value: &Value) -> Json {
    match value {
        Value::Unset => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::Int(integer) => json!(integer),
        Value::Float(number) => json!(number),
        Value::List(list) => list.items.iter().map(plain).collect(),
        Value::Message(message) => {
            message.fields.iter().map(|(name, value)| (name.to_string(), plain(value))).collect()
        }
        text => json!(text.aspect(Aspect::Len).number().to_string()),
    }
}

#[track_caller]
fn check(values: Json, expected: Json) {
    assert_eq!(read(values).1.iter().map(plain).collect::<Json>(), expected);
}

#[test]
fn the_most_frequent_kind_decides_the_type() {
    check(json!([1, 2, 2.5]), json!([1.0, 2.0, 2.5]));
    check(json!([1, 2, "n/a", null]), json!([1, 2, null, null]));
    check(json!(["ab", "c", 1234]), json!(["2", "1", "4"]));
    check(json!([{"a": 1}, {"a": 2}, [{"a": 3}]]), json!([{"a": 1}, {"a": 2}, null]));
}

#[test]
fn what_can_repeat_is_a_list() {
    check(json!([1, 2, 3, null, [4, 5]]), json!([[1], [2], [3], [], [4, 5]]));
    check(json!([[], []]), json!([[], []]));
    check(json!([[[1], [2, 3]]]), json!([[{"_items": [1]}, {"_items": [2, 3]}]]));
}

#[test]
fn a_field_is_optional_if_any_object_lacks_it() {
    let (schema, _) = read(json!([{"a": 1, "c": 1}, {"a": 2, "b": true, "c": null}]));
    let labels =
        schema.messages["M.x"].fields.iter().map(|it| format!("{} {:?}", it.name, it.label));
    assert_eq!(Vec::from_iter(labels), ["a Single", "c Optional", "b Optional"]);
}

#[test]
fn an_object_whose_keys_are_data_is_a_map() {
    check(
        json!([{"17": {"?1": 1}, "?2": {"?1": 2}, "name": {"?1": 3}}]),
        json!([[
            {"key": "2", "value": {"sku": 1}},
            {"key": "9", "value": {"sku": 2}},
            {"key": "4", "value": {"sku": 3}},
        ]]),
    );
    check(json!([[{"17": 1}]]), json!([[{"_entries": [{"key": "2", "value": 1}]}]]));
    check(json!([{"a": 1, "?1": 2, "?2": 3}]), json!([{"a": 1, "sku": 2}]));
}

#[test]
fn a_long_list_keeps_its_length_and_only_totals_that_are_complete() {
    let list = |unlisted| {
        let mut out = Writer::default();
        out.field("x").begin_list();
        for _element in 0..5000 {
            out.integer(2);
        }
        out.end_list(unlisted);
        out
    };
    let (_, values) = read_documents(&[list(0), list(10)]);
    let lengths = values.iter().map(|value| value.aspect(Aspect::Len));
    assert_eq!(Vec::from_iter(lengths), [Scalar::Number(5000.0), Scalar::Number(5010.0)]);
    let sums = |value: &Value| value.as_list().unwrap().overflow.clone().unwrap().sums;
    assert_eq!((sums(&values[0])[0].1, sums(&values[1]).len()), (2.0 * 904.0, 0));
}

#[test]
fn a_document_that_is_cut_or_too_deep_is_an_error() {
    let mut out = Writer::default();
    write(&json!({"a": [1.5, "bc", {"?1": true}]}), out.field("x"));
    let bytes = out.digest(0).fields.unwrap();
    for end in 1..bytes.len() {
        assert_eq!(Node::parse(&bytes[..end], 0), Err(DecodeError::Truncated), "{end}");
    }
    let mut out = Writer::default();
    out.field("x");
    for _level in 0..100_000 {
        out.begin_list();
    }
    assert_eq!(Node::parse(out.digest(0).fields.unwrap(), 0), Err(DecodeError::Invalid));
}

#[test]
fn a_schema_widens_to_hold_the_values_of_another_recording() {
    let (mut narrow, _) = read(json!([{"a": 1, "b": 1, "c": []}]));
    let (wide, _) = read(json!([{"a": [1, 2], "b": 0.5, "c": [{"d": true}]}]));
    assert_eq!(narrow.conflicting_field(&wide).as_deref(), Some("M.x.a"));
    narrow.widen(&wide);
    assert_eq!(narrow, wide);
}

#[test]
fn a_request_in_json_fits_an_inferred_schema() {
    let (schema, _) = read(json!([{"limit": 1, "ids": ["a"], "sizes": {"17": 1}}]));
    let characterise = |json: Json| {
        let encoder = crate::JsonEncoder::new(&schema, "M").unwrap();
        encoder.characterise(&json.to_string()).map(|it| plain(&it)).map_err(|it| it.to_string())
    };
    assert_eq!(
        characterise(json!({"x": {"limit": "5", "ids": 123, "sizes": {"ab": 2}, "token": 1}})),
        Ok(json!({"x": {"limit": 5, "ids": ["3"], "sizes": [{"key": "2", "value": 2}]}}))
    );
    let error = |json| characterise(json).unwrap_err();
    assert_eq!(
        error(json!({"x": {"limt": 5}})),
        "x: there is no field `limt`; did you mean `limit`?"
    );
    assert_eq!(
        error(json!({"x": {"limit": "all"}})),
        "x.limit: expected a whole number, found \"all\""
    );
    assert_eq!(error(json!({"limit": 5})), "there is no field `limit`; the fields are x");
}
