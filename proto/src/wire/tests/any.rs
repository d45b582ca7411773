//! Messages that are packed in an `Any`.

use super::rules::check;
use super::*;
use crate::wire::digester::any::MAX_BUFFERED_BYTES;

const IMPORT: &str = "import 'google/protobuf/any.proto';";

/// The only method reaches `Order` through the `Any` alone.
fn shop() -> Schema {
    let body = "message M { google.protobuf.Any a = 1; int32 n = 2; }
                message Order { int32 count = 1; string user = 2; int32 pin = 3; }";
    schema("proto3", &format!("{IMPORT} {body}"))
}

fn any(url: &str, payload: &[u8]) -> Vec<u8> {
    field(1, &[field(1, url.as_bytes()), field(2, payload)].concat())
}

fn inner<'m>(message: &'m Message, name: &str) -> &'m Message {
    message.field(name).and_then(Value::as_message).unwrap()
}

fn decoded(count: u8) -> String {
    let order = format!("t_Order: {{count: {count}, user: Length(0)}}");
    format!("{{a: {{type_url: Length(9), value: Length(0), {order}, type: 't_Order'}}, n: 0}}")
}

fn undecoded(url: usize, value: usize, name: &str) -> String {
    format!("{{a: {{type_url: Length({url}), value: Length({value}), type: '{name}'}}, n: 0}}")
}

#[test]
fn a_known_type_is_read_whichever_field_comes_first() {
    let (url, payload) = (field(1, b"x/t.Order"), field(2, &[0x08, 7]));
    let unknown_group = [0x1b, 0x08, 1, 0x1c];
    check(&shop(), &[&field(1, &[&url[..], &unknown_group, &payload].concat())], &decoded(7));
    check(&shop(), &[&field(1, &[&payload[..], &unknown_group, &url].concat())], &decoded(7));
    check(&shop(), &[&field(1, &url)], &decoded(0));
    check(&shop(), &[&field(1, b"")], &undecoded(0, 0, ""));
}

#[test]
fn only_a_payload_before_its_type_is_limited_in_size() {
    let order = field(2, &vec![b'x'; MAX_BUFFERED_BYTES as usize]);
    let early = field(1, &[field(2, &order), field(1, b"x/t.Order")].concat());
    check(&shop(), &[&early], &undecoded(9, order.len(), "t_Order"));
    let usual = message(&shop(), &any("x/t.Order", &order));
    let user = inner(inner(&usual, "a"), "t_Order").field("user");
    assert_eq!(user, Some(&Value::Length(MAX_BUFFERED_BYTES)));
}

#[test]
fn a_payload_that_does_not_fit_affects_only_its_any() {
    for payload in [&[0x0a, 0][..], &[0x12, 9], &[0x08, 0x80], &[0x2b, 0x2b]] {
        let expected = undecoded(9, 2, "t_Order").replace("n: 0", "n: 5");
        check(&shop(), &[&any("x/t.Order", payload), &[0x10, 5]], &expected);
    }
}

#[test]
fn an_unknown_type_is_named_only_if_it_looks_like_one() {
    let (schema, long) = (shop(), format!("x/p.{}", "A".repeat(255)));
    for (url, name) in [
        ("https://host/a/b/other.v1.Thing", "other.v1.Thing"),
        ("other.Thing", "?"),
        ("host/users/Alice", "?"),
        ("host/alice.smith", "?"),
        ("host/a@b.Com", "?"),
        ("host/4111.Card", "?"),
        ("host/a..B", "?"),
        ("host/", "?"),
        (&long, "?"),
        ("", ""),
    ] {
        check(&schema, &[&any(url, &[0x08, 1])], &undecoded(url.len(), 2, name));
    }
}

#[test]
fn the_last_url_and_the_last_payload_count() {
    let (schema, first) = (shop(), any("x/t.Order", &[0x08, 7, 0x12, 0]));
    let only = |number, bytes| field(1, &field(number, bytes));
    check(&schema, &[&first, &any("x/t.Order", &[0x12, 0])], &decoded(0));
    check(&schema, &[&first, &only(1, b"y/t.Order")], &decoded(7));
    check(&schema, &[&first, &only(1, b"x/t.M")], &undecoded(5, 4, "t_M"));
    check(&schema, &[&first, &only(2, &[0x08, 1])], &undecoded(9, 2, "t_Order"));
    let renamed = field(1, &[&first[2..], &field(1, b"x/t.M")].concat());
    check(&schema, &[&renamed], &undecoded(5, 4, "t_M"));
}

#[test]
fn nesting_ends_at_the_any_that_is_too_deep() {
    let bytes = (0..MAX_DEPTH).fold(Vec::new(), |payload, _| any("x/t.M", &payload));
    let root = messages(&shop(), "identity", &framed(0, &bytes), 50).remove(0);
    let chain = std::iter::successors(Some(&root), |outer| {
        outer.field("a")?.as_message()?.field("t_M")?.as_message()
    });
    // The 50th packed message is 100 deep, and has an `Any` of its own.
    assert_eq!(chain.count(), MAX_DEPTH / 2);
}

#[test]
fn privacy_rules_hold_inside() {
    let mut schema = shop();
    let order = any("x/t.Order", &[&[0x08, 7, 0x18, 99][..], &field(2, b"ann")].concat());
    let listed = |schema: &Schema, path: &str| schema.kept_values().contains(&path.to_owned());
    check(&schema, &[&order], &decoded(7).replace("user: Length(0)", "user: Length(3)"));
    assert_eq!(schema.dropped_fields().collect::<Vec<_>>(), ["t.Order.pin"]);
    assert!(listed(&schema, "t.Order.count") && !listed(&schema, "t.Order.user"));

    // A live plan of the unedited schema must not be reused for the edited one.
    let _earlier = Plan::compile(&schema, "t.M");
    schema.keep_text("t.Order.user").unwrap();
    schema.ignore("t.Order.count").unwrap();
    check(&schema, &[&order], &decoded(7).replace("count: 7, user: Length(0)", "user: 'ann'"));
    assert!(!listed(&schema, "t.Order.count") && listed(&schema, "t.Order.user"));

    schema.keep_text("google.protobuf.Any.type_url").unwrap();
    for (field, expected) in [
        ("t_Order", "type_url: 'x/t.Order', value: Length(9), type: 't_Order'"),
        ("value", "type_url: 'x/t.Order', type: 't_Order'"),
        ("type_url", "value: Length(9)"),
    ] {
        let mut schema = schema.clone();
        schema.ignore(&format!("google.protobuf.Any.{field}")).unwrap();
        check(&schema, &[&order], &format!("{{a: {{{expected}}}, n: 0}}"));
        assert!(!listed(&schema, "t.Order.user"), "{field}");
        assert_eq!(listed(&schema, "google.protobuf.Any.type"), field != "type_url");
    }
}

#[test]
fn an_any_that_is_named_like_a_secret_is_dropped() {
    let schema =
        schema("proto3", &format!("{IMPORT} message M {{ google.protobuf.Any pin = 1; }}"));
    check(&schema, &[&any("x/google.protobuf.Int32Value", &[0x08, 99])], "{}");
}

#[test]
fn the_size_follows_from_the_fields() {
    let schema = shop();
    for bytes in [
        any("x/t.Order", &field(2, &[b'x'; 200])),
        any("x/t.Order", &[0xff; 3]),
        any("x/other.Thing", &[1; 9]),
        any("x/google.protobuf.Duration", &[0x08, 3]),
        field(1, &field(1, b"x/t.Order")),
    ] {
        let root = message(&schema, &bytes);
        let any = inner(&root, "a");
        assert_eq!(schema.encoded_size("google.protobuf.Any", &any.fields), any.size, "{any:?}");
    }
}

#[test]
fn a_stored_schema_without_cases_gives_two_lengths() {
    let mut schema = shop();
    schema.messages.get_mut("google.protobuf.Any").unwrap().fields.truncate(2);
    let expected = "{a: {type_url: Length(9), value: Length(2)}, n: 0}";
    check(&schema, &[&any("x/t.Order", &[0x08, 7])], expected);
}

#[test]
fn a_request_may_be_an_any_and_names_of_cases_stay_apart() {
    let body = "message M { google.protobuf.Any a = 1; message N {} } message M_N { bool b = 1; }";
    let schema = schema("proto3", &format!("{IMPORT} {body}"));
    for (url, case) in [("/t.M.N", "t_M_N"), ("/t.M_N", "t_M_N_")] {
        let value = schema.characterise("google.protobuf.Any", &field(1, url.as_bytes()));
        assert!(value.as_message().unwrap().field(case).is_some(), "{value:?}");
    }
}

#[test]
fn thousands_of_types_are_compiled_once_and_cost_a_message_nothing() {
    let types: String = (0..2000).map(|n| format!("message T{n} {{ int32 n = 1; }}")).collect();
    let body = format!("{IMPORT} {types} message M {{ repeated google.protobuf.Any all = 1; }}");
    let schema = schema("proto3", &body);
    let plan = |name| Plan::compile(&schema, name).unwrap();
    assert!(Arc::ptr_eq(&plan("t.M").types, &plan("stream t.M").types));
    assert_eq!(plan("t.T7").types.len(), 1);

    let root = message(&schema, &any("x/t.T1999", &[0x08, 2]).repeat(MAX_ELEMENTS + 3));
    let all = root.field("all").unwrap().as_list().unwrap();
    assert_eq!(all.items[0].as_message().unwrap().fields.len(), 4);
    let rest = all.overflow.as_ref().unwrap();
    let n = Variable::new(Path::named("t_T1999").field("n"), Aspect::Value);
    assert!(rest.sums.contains(&(n, 6.0)));
    assert!(rest.sums.len() + rest.counts.len() < 20);
}
