//! `seffer inspect`, as a user runs it.

use std::borrow::Cow;
use std::process::Stdio;
use std::sync::Arc;

use seffer_proto::wire::{BodyDigester, Plan, frame};
use seffer_proto::{Schema, Side, Status};
use seffer_trace::{CallId, Encoder, Event, Route, Start, Tap};

use crate::common::Folder;

const PROTO: &str = "syntax = 'proto3'; package shop; enum Kind { PLAIN = 0; GIFT = 1; }
message Line { int32 quantity = 1; Kind kind = 2; }
message Order { repeated Line lines = 1; optional string coupon = 2; }
service Shop { rpc Place(Order) returns (Order); }";
const MILLISECOND: u64 = 1_000_000;

/// A trace of `count` orders, one a second. The nth has n % 3 lines and takes n ms; each tenth fails.
fn orders(count: u64) -> Folder {
    let folder = Folder::new();
    folder.write("shop.proto", PROTO);
    let schema = Schema::load(&[folder.path("shop.proto")], &[]).unwrap().schema;
    let mut digester = BodyDigester::new(Plan::compile(&schema, "shop.Order").map(Arc::new), None);
    let route = Route { schema: Some(0), ..Route::new(0, "shop.Shop/Place".into()) };

    let mut encoder = Encoder::default();
    encoder.push(&Event::Schema(Cow::Borrowed(&schema)));
    encoder.push(&Event::Tap(Tap::new(None, "Shop".into())));
    encoder.push(&Event::Tap(Tap::new(Some("Shop".into()), "Stock".into())));
    encoder.push(&Event::Route(route));
    for n in 1..=count {
        let call = CallId(n);
        let time = (n - 1) * 1000 * MILLISECOND;
        let order = [0x0a, 4, 0x08, (n % 100) as u8, 0x10, (n % 2) as u8].repeat(n as usize % 3);
        encoder.push(&Event::Start(Start::new(call, time, 0)));
        digester.feed(&[&frame::prefix(order.len() as u32), &order[..]].concat(), |digest| {
            encoder.push(&Event::Message { call, time, side: Side::Request, digest });
        });
        let status = if n % 10 == 0 { Status::INTERNAL } else { Status::OK };
        encoder.push(&Event::End { call, time: time + n * MILLISECOND, status });
    }
    encoder.push(&Event::Gap { tap: 0, start: MILLISECOND, end: 2 * MILLISECOND, lost: 4 });
    encoder.push(&Event::Close { time: count * 1000 * MILLISECOND });
    folder.write("calls.trace", encoder.take());
    folder
}

#[test]
fn the_summary_has_latencies_and_field_ranges() {
    let run = orders(20).run(&["inspect", "calls.trace"]).succeeds();
    let expected = "\
20 calls in 20 s

component  operation        calls  calls/s  errors    p50    p90    p99    max
Shop       shop.Shop/Place     20        1       2  10 ms  18 ms  20 ms  20 ms
no calls passed the tap Shop -> Stock

Shop:shop.Shop/Place
  callers                        (outside)
  status                         OK (18), INTERNAL (2)
  encoded_size(request)          0 to 12 bytes, mean 6.3
  len(request.lines)             0 to 2, mean 1.05
  encoded_size(request.lines[])  4 bytes
  request.lines[].quantity       1 to 20, mean 10.7
  request.lines[].kind           PLAIN (11), GIFT (10)
  request.coupon                 unset in 20 of 20
  reply                          unset in 20 of 20
";
    assert_eq!(run.stdout, expected);
    assert_eq!(
        run.stderr,
        "warning: the tap (outside) -> Shop lost 4 calls between 1 ms and 2 ms\n"
    );
}

#[test]
fn calls_are_one_json_line_each() {
    let lines = orders(10).run(&["inspect", "calls.trace", "--calls"]).succeeds().stdout;
    let calls: Vec<serde_json::Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        (calls.len(), &calls[0]["end_ns"], &calls[9]["status"]),
        (10, &MILLISECOND.into(), &"INTERNAL".into())
    );
    let lines = r#"{"len":1,"items":[{"size":4,"fields":{"quantity":1,"kind":"GIFT"}}]}"#;
    assert_eq!(
        calls[0]["request"]["fields"].to_string(),
        format!(r#"{{"lines":{lines},"coupon":null}}"#)
    );
}

#[test]
fn a_torn_trace_is_read_with_a_warning() {
    let folder = orders(100);
    let whole = folder.read("calls.trace");
    folder.write("calls.trace", &whole[..whole.len() - 200]);
    let run = folder.run(&["inspect", "calls.trace", "--calls"]).succeeds();
    assert!((90..100).contains(&run.stdout.lines().count()));
    assert!(run.stderr.starts_with("warning: calls.trace is cut off"), "{}", run.stderr);
}

#[test]
fn what_is_not_a_trace_is_refused() {
    let folder = orders(0);
    let inspect = |name| folder.run(&["inspect", name]);
    inspect("calls.trace").refuses("calls.trace holds no calls");
    inspect("gone.trace").refuses("cannot read gone.trace: No such file");
    inspect("shop.proto").refuses("shop.proto does not begin as a trace does");
    inspect(".").refuses("cannot read .");
    folder.write("empty.trace", "");
    inspect("empty.trace").refuses("empty.trace is empty");
    folder.write("newer.trace", [&folder.read("calls.trace")[..10], &[9, 0]].concat());
    inspect("newer.trace").refuses("a trace of version 9");
}

#[test]
fn a_closed_pipe_is_a_normal_end() {
    let folder = orders(5000);
    let mut command = folder.command(&["inspect", "calls.trace", "--calls"]);
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(process.stdout.take());
    let output = process.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
