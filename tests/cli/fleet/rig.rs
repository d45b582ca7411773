//! Spans of a shop, and a plain HTTP client.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::common::Folder;

pub(crate) const QUERY: &str = "SELECT price FROM items WHERE id = ?";

/// OTLP with `orders` requests to `route`, each of which makes `queries(items)` queries.
pub(crate) fn shop(orders: u64, route: &str, queries: fn(u64) -> u64) -> String {
    let text = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let mut spans = Vec::new();
    for order in 1..=orders {
        let items = order * 7 % 23 + 1;
        let zero = 1_700_000_000_000_000_000 + order * 100_000_000;
        let span = |id: u64, kind: u8, [start, end]: [u64; 2], attributes: Value| {
            json!({"traceId": format!("{order:032x}"), "spanId": format!("{id:016x}"), "parentSpanId": if id > 1 { "0000000000000001" } else { "" },
                "kind": kind, "name": "x", "startTimeUnixNano": zero + start * 100_000, "endTimeUnixNano": zero + end * 100_000, "attributes": attributes})
        };
        let count = json!({"key": "cart.items", "value": {"intValue": items}});
        let attributes = json!([text("http.method", "POST"), text("http.route", route), count]);
        spans.push(span(1, 2, [0, 10 * queries(items) + 5], attributes));
        for nth in 0..queries(items) {
            let attributes = json!([
                text("db.system", "sqlite"),
                text("db.statement", &QUERY.replace('?', &(order + nth).to_string()))
            ]);
            spans.push(span(2 + nth, 3, [10 * nth + 1, 10 * nth + 9], attributes));
        }
    }
    json!({"resourceSpans": [{"resource": {"attributes": [text("service.name", "shop")]}, "scopeSpans": [{"spans": spans}]}]}).to_string()
}

pub(crate) const USERS: [&str; 14] = [
    "alice", "bernard", "carol", "david", "esther", "frank", "grace", "heidi", "ingrid", "judith",
    "mallory", "oscar", "peggy", "walter",
];

/// Spans without routes, of one user's page on one site and of two fixed pages on another.
pub(crate) fn visits(user: usize) -> String {
    let urls = [
        format!("http://git/{}/stars", USERS[user]),
        "http://airport/hangar/refuel".into(),
        "http://airport/hangar/wash".into(),
    ];
    let span = |(url, nth): (&String, usize)| {
        json!({"traceId": format!("{nth:x}"), "id": "1", "kind": "CLIENT", "name": "GET", "timestamp": 1000 * nth, "duration": 5,
            "localEndpoint": {"serviceName": "app"}, "tags": {"http.method": "GET", "http.url": url}})
    };
    Value::from_iter(urls.iter().cycle().take(30).zip(30 * user + 1..).map(span)).to_string()
}

pub(crate) fn assert_holds_no_user(folder: &Folder, trace: &str) {
    let bytes = folder.read(trace);
    let text = String::from_utf8_lossy(&bytes);
    assert_eq!(USERS.iter().find(|user| text.contains(**user)), None);
}

pub(crate) fn operations(folder: &Folder, trace: &str) -> Vec<String> {
    let calls = folder.run(&["inspect", trace, "--calls"]).json_lines();
    let operations = calls.iter().map(|call| call["operation"].as_str().unwrap().to_owned());
    BTreeSet::from_iter(operations).into_iter().collect()
}

/// Imports `spans` to `NAME.trace`, and learns `NAME.json`.
pub(crate) fn learn(folder: &Folder, name: &str, spans: &str) {
    let [trace, model] = ["trace", "json"].map(|ending| format!("{name}.{ending}"));
    folder.write("spans.jsonl", spans);
    folder.run(&["import", "spans.jsonl", "--attribute", "cart.items", "-o", &trace]).succeeds();
    folder.run(&["learn", &trace, "-o", &model]).succeeds();
}

pub(crate) fn calls(folder: &Folder, trace: &str) -> usize {
    folder.run(&["inspect", trace, "--calls"]).stdout.lines().count()
}

/// The status and the body of the answer to `request`, such as `GET /`.
pub(crate) fn http(address: &str, request: &str, headers: &str, body: &[u8]) -> (u16, String) {
    let mut socket = TcpStream::connect(address).unwrap();
    let mut answer = Vec::new();
    let head = format!(
        "{request} HTTP/1.1\r\nhost: test\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
    socket.read_to_end(&mut answer).unwrap();
    let answer = String::from_utf8_lossy(&answer);
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}
