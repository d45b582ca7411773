//! Control characters in names reach no terminal.

use seffer_proto::{Status, is_unprintable};
use seffer_trace::{CallId, Encoder, Event, Route, Start, Tap};

use crate::common::Folder;

const NAME: &str = "a\x1b]0;title\x07\u{9b}2J\u{202e}\r\tb\nforged";

/// Forty requests, each with one call; every name holds `NAME`.
fn trace() -> Vec<u8> {
    let mut encoder = Encoder::default();
    let [front, back] = ["front", "back"].map(|name| format!("{name}{NAME}"));
    for (tap, (caller, callee)) in [(None, &front), (Some(&*front), &back)].into_iter().enumerate()
    {
        encoder.push(&Event::Tap(Tap::new(caller.map(Into::into), callee.as_str().into())));
        encoder.push(&Event::Route(Route::new(tap as u32, format!("t.S/M{tap}{NAME}").into())));
    }
    for n in 0..40 {
        let [request, call] = [2 * n, 2 * n + 1].map(CallId);
        let time = n * 1_000_000;
        encoder.push(&Event::Start(Start::new(request, time, 0)));
        let start = Start { parent: Some(request), ..Start::new(call, time + 1000, 1) };
        encoder.push(&Event::Start(start));
        encoder.push(&Event::End { call, time: time + 2000, status: Status::OK });
        encoder.push(&Event::End { call: request, time: time + 3000, status: Status::OK });
    }
    encoder.push(&Event::Gap { tap: 1, start: 0, end: 1, lost: 1 });
    encoder.push(&Event::Close { time: 40_000_000 });
    encoder.take()
}

#[test]
fn no_command_prints_a_control_character_of_a_name() {
    let folder = Folder::new();
    folder.write("calls.trace", trace());
    let rows = String::from_iter((1..20).map(|x| format!("{x},{}\n", 2 * x)));
    let column = NAME.replace(['\r', '\n'], "");
    folder.write("table.csv", format!("\"{column}\",y\n{rows}"));
    let operation = format!("t.S/M0{NAME}");
    for args in [
        &["learn", "calls.trace", "-o", "model.json"][..],
        &["inspect", "calls.trace"],
        &["inspect", "calls.trace", "--calls"],
        &["show", "model.json", "--all"],
        &["show", "model.json", "M9"],
        &["predict", "model.json", &operation],
        &["predict", "model.json", &operation, "--json"],
        &["check", "model.json", "calls.trace"],
        &["export", "model.json", "--format", "dot"],
        &["export", "model.json", "--format", "mermaid"],
        &["export", "model.json", "-o", "pcm"],
        &["fit", "table.csv", "--target", "y", "--effort", "0"],
        &["fit", "table.csv", "--target", "z"],
        &["inspect", NAME],
    ] {
        let run = folder.run(args);
        for line in run.stdout.split('\n').chain(run.stderr.split('\n')) {
            assert!(!line.contains(is_unprintable), "{args:?}: {line:?}");
            assert!(!line.starts_with("forged"), "{args:?}: {run:?}");
        }
    }
}

#[test]
fn json_output_still_has_the_names_as_they_are() {
    let folder = Folder::new();
    folder.write("calls.trace", trace());
    let calls = folder.run_line("inspect calls.trace --calls").json_lines();
    assert_eq!(calls[0]["callee"], format!("back{NAME}"));
}
