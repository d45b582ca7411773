//! `seffer findings`, and `learn --ignore`.

use serde_json::{Value, json};

use crate::common::Folder;

/// Imports 60 searches with `rows` queries each and an audit that writes, and as many pings.
fn import(folder: &Folder, rows: impl Fn(u64) -> u64) {
    let mut spans = Vec::new();
    for request in 1..=60 {
        let mut span =
            |trace: u64, [id, parent]: [u64; 2], name: &str, kind: u8, [start, end]: [u64; 2]| {
                let nanoseconds = |ms: u64| ((request * 100 + ms) * 1_000_000).to_string();
                spans.push(json!({
                "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"),
                "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
                "name": name, "kind": kind,
                "startTimeUnixNano": nanoseconds(start), "endTimeUnixNano": nanoseconds(end),
            }));
            };
        let queried = 2 * rows(request);
        span(request, [1, 0], "search", 2, [0, queried + 10]);
        for nth in 0..rows(request) {
            span(request, [10 + nth, 1], "query", 3, [2 * nth, 2 * nth + 1]);
        }
        span(request, [2, 1], "audit", 3, [queried + 1, queried + 9]);
        span(request, [3, 2], "append", 2, [queried + 2, queried + 8]);
        span(request, [4, 3], "flush", 3, [queried + 3, queried + 7]);
        span(1000 + request, [1, 0], "ping", 2, [90, 91]);
    }
    let service =
        json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    let export =
        json!({"resourceSpans": [{"resource": service, "scopeSpans": [{"spans": spans}]}]});
    folder.write("spans.json", export.to_string());
    folder.run_line("import spans.json -o calls.trace").succeeds();
}

#[test]
fn a_query_per_row_is_named_by_learn_and_listed_in_text_and_json() {
    let folder = Folder::new();
    import(&folder, |request| 1 + request * request % 11);
    let learned = folder.run_line("learn calls.trace -o model.json").succeeds();
    let last = learned.stderr.lines().last().unwrap();
    assert!(last.starts_with("1 finding in shop/search: a call in each of up to 10"), "{last}");
    assert!(last.ends_with("see `seffer findings model.json`"));

    let text =
        folder.run_line("findings model.json").succeeds().prints("at 10 times its iterations");
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 100));
    let answer = folder.run_line("findings model.json --json").json();
    let [finding] = &answer["findings"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!(
        (&finding["kind"], &finding["operation"]),
        (&json!("call_per_element"), &json!("shop/search"))
    );
    assert!(finding["calls"][0].as_str().unwrap().ends_with("/query"));
    let seconds = |cost: &Value| cost["seconds"].as_f64().unwrap();
    assert!((9.0..11.5).contains(&(seconds(&finding["tenfold"]) / seconds(finding))), "{finding}");
}

#[test]
fn a_tidy_service_has_no_findings() {
    let folder = Folder::new();
    import(&folder, |_| 1);
    folder.run_line("learn calls.trace -o model.json").succeeds().says("no findings");
    folder.run_line("findings model.json").succeeds().prints("no findings");
    assert_eq!(folder.run_line("findings model.json --json").json()["findings"], json!([]));
}

#[test]
fn ignored_operations_and_what_they_cause_are_left_out_of_learning_and_checking() {
    let folder = Folder::new();
    import(&folder, |_| 1);
    let learn = "learn calls.trace -o model.json --ignore PING --ignore append";
    folder.run_line(learn).succeeds().says("left out 1 operation for --ignore PING: shop/ping");
    let shown = folder.run_line("show model.json").succeeds().prints("(12 ms: own 92%").stdout;
    assert!(!["ping", "append", "flush"].iter().any(|name| shown.contains(name)), "{shown}");
    folder.run_line("check model.json calls.trace").succeeds();
    folder
        .run_line("learn calls.trace -o model.json --ignore pong")
        .refuses("no operation has that");
}
