//! Each command that answers from a model passes its doubts on, and `check` passes only what it judged.

use crate::common::Folder;
use serde_json::{Value, json};

/// Imports requests that each make as many queries as `queries` says.
fn import(folder: &Folder, trace: &str, queries: impl Iterator<Item = u64>) {
    let mut spans = Vec::new();
    for (request, queries) in (1_u64..).zip(queries) {
        let span = |id: u64, name: &str, kind: u8, start: u64, length: u64| {
            let nanoseconds = |ms: u64| ((request * 100 + ms) * 1_000_000).to_string();
            json!({
                "traceId": format!("{request:032x}"), "spanId": format!("{id:016x}"),
                "parentSpanId": if id == 1 { "" } else { "0000000000000001" },
                "name": name, "kind": kind,
                "startTimeUnixNano": nanoseconds(start), "endTimeUnixNano": nanoseconds(start + length),
            })
        };
        spans.push(span(1, "search", 2, 0, 2 * queries + 1));
        spans.extend((0..queries).map(|nth| span(2 + nth, "query", 3, 1 + 2 * nth, 1)));
    }
    let service =
        json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    let export =
        json!({"resourceSpans": [{"resource": service, "scopeSpans": [{"spans": spans}]}]});
    folder.write("spans.json", export.to_string());
    folder.run(&["import", "spans.json", "-o", trace]).succeeds();
}

/// Counts from 1 to 9 that nothing in the spans explains.
fn counts(requests: usize) -> impl Iterator<Item = u64> {
    [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7].into_iter().cycle().take(requests)
}

fn learned() -> Folder {
    let folder = Folder::new();
    import(&folder, "old.trace", counts(280));
    folder.run(&["learn", "old.trace", "-o", "model.json"]).succeeds();
    folder
}

#[test]
fn every_answer_states_an_unexplained_step_in_text_and_json() {
    let (folder, doubt) = (learned(), "is not fully explained");
    for command in [
        &["predict", "model.json", "search"][..],
        &["check", "model.json", "old.trace"],
        &["export", "model.json", "-o", "pcm"],
        &["export", "model.json", "--format", "dot", "-o", "graph.dot"],
    ] {
        assert!(folder.run(command).succeeds().stderr.contains(doubt), "{command:?}");
        let printed = folder.run(&[command, &["--json"]].concat()).succeeds().stdout;
        let answer: Value = serde_json::from_str(&printed).unwrap();
        assert!(answer["warnings"][0].as_str().unwrap().contains(doubt), "{command:?}");
    }
    let run = folder.run(&["report", "model.json", "-o", "report.html"]).succeeds();
    assert!(run.stderr.contains(doubt));
    for file in ["report.html", "pcm/.project"] {
        assert!(String::from_utf8(folder.read(file)).unwrap().contains(doubt), "{file}");
    }
}

#[test]
fn check_fails_on_too_few_executions_and_says_how_many_it_needs() {
    let folder = learned();
    import(&folder, "few.trace", counts(5));
    let run = folder.run(&["check", "model.json", "few.trace"]);
    assert_eq!(run.status, Some(1));
    assert!(run.stdout.contains("not judged: it has 5 executions, and needs "), "{}", run.stdout);
    assert!(run.stderr.contains("no entry operation has enough"), "{}", run.stderr);
}
