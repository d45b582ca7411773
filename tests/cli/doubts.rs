//! Commands that read a model warn of its doubts, and `check` does not pass on too little evidence.

use serde_json::json;

use crate::common::Folder;

/// Imports a trace with one request per entry of `queries`, which makes that many queries.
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
    folder.run_line("learn old.trace -o model.json").succeeds();
    folder
}

#[test]
fn every_answer_states_an_unexplained_step_in_text_and_json() {
    let folder = learned();
    let doubt = "is not fully explained";
    for command in [
        "predict model.json search",
        "check model.json old.trace",
        "export model.json -o pcm",
        "export model.json --format dot -o graph.dot",
    ] {
        folder.run_line(command).succeeds().says(doubt);
        let answer = folder.run_line(&format!("{command} --json")).json();
        assert!(answer["warnings"][0].as_str().unwrap().contains(doubt), "{command}");
    }
    folder.run_line("report model.json -o report.html").succeeds().says(doubt);
    for file in ["report.html", "pcm/.project"] {
        assert!(folder.read_text(file).contains(doubt), "{file}");
    }
}

#[test]
fn check_fails_on_too_few_executions_and_says_how_many_it_needs() {
    let folder = learned();
    import(&folder, "few.trace", counts(5));
    let run = folder.run_line("check model.json few.trace").says("no entry operation has enough");
    assert_eq!(run.status, Some(1));
    run.prints("not judged: it has 5 executions, and needs ");
}
