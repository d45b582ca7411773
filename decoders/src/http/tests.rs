use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_proto::document::Node;
use seffer_proto::route::RequestLine;
use seffer_proto::{FingerprintKey, Protocol};
use seffer_trace::naming::FieldChoices;
use serde_json::{Value, json};

use super::{MessageDigester, RoutePlaces};
use crate::testing::Dialogue;
use crate::{Budget, Context};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";

fn client(bytes: impl AsRef<[u8]>) -> Dialogue {
    Dialogue::new(Protocol::Http).client(bytes)
}

fn post(headers: &str, body: impl AsRef<[u8]>) -> Dialogue {
    let body = body.as_ref();
    let head = format!(
        "POST / HTTP/1.1\r\ncontent-type: {headers}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    client([head.as_bytes(), body].concat())
}

#[track_caller]
fn check_body(headers: &str, body: impl AsRef<[u8]>, expected: &str) {
    post(headers, body).check(&[&format!("POST {{query: {{}}, body: {expected}}}")]);
}

/// The document of a request with a body of JSON, which arrives in chunks of a kilobyte.
fn digest(route: &str, target: &str, body: &str, choices: FieldChoices, budget: usize) -> String {
    let context = Arc::new(Context::new(FingerprintKey::random(), Budget::new(budget), choices));
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON.parse().unwrap())]);
    let mut message = MessageDigester::request(
        &context,
        &RoutePlaces::new(&context, &format!("GET {route}")),
        RequestLine::new("GET", target),
        &headers,
    );
    for chunk in body.as_bytes().chunks(1000) {
        message.feed(chunk);
    }
    message
        .finish()
        .fields
        .map_or("opaque".into(), |fields| Node::parse(fields, 0).unwrap().to_string())
}

#[test]
fn each_way_to_frame_a_body_is_followed() {
    client("\r\nHEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n")
        .client("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: Chunked\r\nContent-Length: 1\r\n\r\n")
        .server("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")
        .server("HTTP/1.1 404 \r\nContent-Length: 7\r\n\r\nquillonHTTP/1.1 100 Continue\r\n\r\n")
        .client("A;x=1\r\n0123456789\r\n2\r\n\r\n\r\n0\r\ntrailer: 1\r\n\r\n")
        .server(NO_CONTENT)
        .check(&[
            "HEAD {query: {}}",
            "GET {query: {}}",
            "-> {status: \"200\"}",
            "-> {status: \"404\"}",
            "PUT {query: {}, body: #bytes(12)}",
            "-> {status: \"204\"}",
        ]);
}

#[test]
fn an_upgrade_is_a_call_and_what_follows_it_is_not_read() {
    let upgrade = || client("GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n");
    upgrade().server("HTTP/1.1 101 Switching Protocols\r\n\r\n\x01\x02").check(&[
        "GET {query: {}}",
        "-> {status: \"101\"}",
        "Switched",
    ]);
    upgrade().server(NO_CONTENT).client("GET / HTTP/1.1\r\n\r\n").check(&[
        "GET {query: {}}",
        "-> {status: \"204\"}",
        "GET {query: {}}",
    ]);
}

#[test]
fn doubtful_framing_is_not_guessed_at() {
    for headers in
        ["Content-Length: 1\r\nContent-Length: 2", "Content-Length: x", "Transfer-Encoding: gzip"]
    {
        client(format!("POST / HTTP/1.1\r\n{headers}\r\n\r\n")).check(&["Malformed"]);
    }
    client("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n11111111111111111\r\n")
        .check(&["Malformed"]);
}

#[test]
fn a_parameter_without_a_value_is_text_unless_it_is_a_common_word() {
    client("GET /?all&quillon HTTP/1.1\r\n\r\n")
        .check(&["GET {query: {all: text(0), #text(7): text(0)}}"]);
}

#[test]
fn a_query_keeps_only_its_quantities() {
    let query = "page=20&rate=0.5&all=true&search=quillon+%C3%A9&id=7&id=81&tags=a,b&items[]=3&pin=1234\
                 &filter=4111111111111111&key=007&ann@example.org=1";
    let dialogue = client(format!("GET /?{query} HTTP/1.1\r\n\r\n"));
    dialogue.check(&["GET {query: {page: 20, rate: 0.5, all: true, search: #text(10), \
         id: [#text(1), #text(2)], tags: [#text(1), #text(1)], items: [3], word(3): text(4), \
         filter: #text(16), key: #text(3), #text(15): 1}}"]);
    assert!(
        dialogue.transcript().has_copy(0, "quillon é") && dialogue.transcript().has_copy(0, "81")
    );
}

#[test]
fn json_is_characterised_like_protobuf() {
    let body = r#" {"id": 81, "price": -1.5e1, "items": [{"count": 2}, null, []], "password": "quillon",
        "secret": {"total": 1234}, "quillon": false, "message": "\u00e9\ud83d\ude00\n"} "#;
    let expected = "{id: #text(2), price: -15.0, items: [{count: 2}, null, []], password: text(7), \
                    secret: {total: null}, word(7): false, message: #text(7)}";
    check_body(JSON, body, expected);
    check_body(FORM, body.trim(), expected);
    assert!(post(JSON, body).transcript().has_copy(0, "é😀\n"));
    check_body("application/problem+json; charset=utf-8", "\u{feff}17", "17");
}

#[test]
fn a_number_that_may_be_a_card_or_a_one_time_password_has_only_its_fingerprint() {
    let body = r#"{"message": 4012888888881881, "price": 1798848000000, "count": 5000000000}"#;
    check_body(JSON, body, "{message: #text(16), price: 1798848000000, count: 5000000000}");
    check_body(JSON, r#"{"code": 481516}"#, "{word(4): #text(6)}");
    check_body(JSON, r#"{"code": 404}"#, "{word(4): 404}");
    check_body(FORM, "code=4815", "{word(4): #text(4)}");
}

#[test]
fn a_body_that_is_not_what_it_claims_is_bytes() {
    for body in ["{\"id\": 1", "[1,]", "{} {}", "\"\\x\"", "nul", "-quillon"] {
        check_body(JSON, body, &format!("#bytes({})", body.len()));
    }
    check_body(FORM, [0x89, b'=', 0, 1], "#bytes(4)");
    check_body(FORM, "page=2&email=quillon", "{page: 2, email: #text(7)}");
}

#[test]
fn a_compressed_body_is_inflated_or_opaque() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(b"[1, 2, 3]").unwrap();
    let compressed = encoder.finish().unwrap();
    let headers = |encoding| format!("{JSON}\r\ncontent-encoding: {encoding}");
    check_body(&headers("gzip"), &compressed, "[1, 2, 3]");
    assert_eq!(post(&headers("gzip"), &compressed).transcript().messages[0].0, 9);
    post(&headers("gzip"), &compressed[..12]).check(&["POST opaque"]);
    post(&headers("br"), &compressed).check(&["POST opaque"]);
}

#[test]
fn only_a_named_segment_can_keep_its_value() {
    let target = "http://shop.test/7/7/7/7/feed?";
    assert_eq!(
        digest("/*/{page}/:id/<int:pin>/feed", target, "", FieldChoices::default(), 0),
        "{path: {segment1: #text(1), page: 7, id: #text(1), pin: text(1)}, query: {}}"
    );
}

#[test]
fn the_user_can_keep_text_and_ignore_fields() {
    let choices = FieldChoices {
        kept: vec!["query.colour".into(), "body.items[].kind".into()],
        ignored: vec!["body.notes".into(), "path".into()],
        ..FieldChoices::default()
    };
    let body = r#"{"notes": {"id": [1]}, "items": [{"kind": "gift"}]}"#;
    assert_eq!(
        digest("/*", "/a?colour=red", body, choices, 0),
        r#"{path: {}, query: {colour: "red"}, body: {items: [{kind: "gift"}]}}"#
    );
}

#[test]
fn past_a_limit_a_list_is_still_counted() {
    let body = json!({"items": vec![json!({"count": 1}); 200_000], "total": 5}).to_string();
    for budget in [0, 1 << 30] {
        let document = digest("/", "/", &body, FieldChoices::default(), budget);
        let listed = document.matches("count").count();
        assert!(listed > 100 && (budget > 0 || listed < 1000), "{listed}");
        assert!(document.ends_with(&format!("{} more], total: 5}}}}", 200_000 - listed)));
    }
    assert_eq!(digest("/", "/", &"[".repeat(100), FieldChoices::default(), 0), "opaque");
}

/// A random value, and how its document prints.
fn random_value(rng: &mut Pcg64, depth: u32) -> (Value, String) {
    let inner = |rng: &mut Pcg64| -> (Vec<_>, Vec<_>) {
        (0..rng.random_range(0..4)).map(|_| random_value(rng, depth - 1)).unzip()
    };
    match rng.random_range(0..if depth == 0 { 3 } else { 5 }) {
        0 => {
            let integer = rng.random::<i32>() >> rng.random_range(0..32);
            (json!(integer), integer.to_string())
        }
        1 => {
            let number = rng.random::<f64>() * 1e30;
            (json!(number), format!("{number:?}"))
        }
        2 => {
            let letter = |_| ['a', '"', '\\', '\u{1}', 'é', '😀'][rng.random_range(0..6)];
            let text: String = (0..200).map(letter).skip(depth as usize * 50).collect();
            let mark = if text.len() <= 256 { "#" } else { "" };
            (json!(text), format!("{mark}text({})", text.len()))
        }
        3 => {
            let (values, printed) = inner(rng);
            (json!(values), format!("[{}]", printed.join(", ")))
        }
        _ => {
            let keys = ["data", "page", "total"];
            let (values, printed) = inner(rng);
            let printed: Vec<_> =
                keys.iter().zip(printed).map(|(key, it)| format!("{key}: {it}")).collect();
            (keys.into_iter().zip(values).collect(), format!("{{{}}}", printed.join(", ")))
        }
    }
}

#[test]
fn the_parser_agrees_with_what_serde_writes() {
    for seed in 0..40 {
        let (value, printed) = random_value(&mut Pcg64::seed_from_u64(seed), 3);
        check_body(JSON, format!("{value:#}"), &printed);
    }
}
