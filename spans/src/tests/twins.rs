//! Calls that both a tap and a span saw.

use seffer_proto::wire::Digest;
use seffer_trace::{Batcher, Call, CallId, Clock, Encoder, Event, RecordBatch, Route, Start, Tap};

use super::assembly::{EPOCH, merge, names, span};
use super::*;
use SpanKind::{Client, Server};

const MS: u64 = 1_000_000;
const BUY: u32 = 0;
const GET: u32 = 1;

/// A call at one of the two routes of an agent beside the shop.
struct Tapped {
    route: u32,
    trace_id: Option<u64>,
    time: [u64; 2],
}

/// The size of each call's request is its position.
fn batches(calls: &[Tapped]) -> Vec<RecordBatch> {
    let mut encoder = Encoder::default();
    encoder.push(&Event::Clock(Clock::new("agent".into(), EPOCH)));
    encoder.push(&Event::Tap(Tap::new(None, "Front".into())));
    encoder.push(&Event::Tap(Tap::new(Some("Front".into()), "Cart".into())));
    encoder.push(&Event::Route(Route::new(BUY, "a.Shop/Buy".into())));
    encoder.push(&Event::Route(Route::new(GET, "a.Cart/Get".into())));
    for (&Tapped { route, trace_id, time: [start, end] }, size) in calls.iter().zip(0..) {
        let call = CallId(size + 1);
        let digest = Digest { size, compressed_size: None, fields: None };
        encoder.push(&Event::Start(Start { trace_id, ..Start::new(call, start, route) }));
        encoder.push(&Event::Message { call, time: start, side: Side::Request, digest });
        encoder.push(&Event::End { call, time: end, status: Status::OK });
    }
    encoder.push(&Event::Close { time: 100_000 * MS });
    let mut batcher = Batcher::default();
    let mut batches = batcher.feed(&encoder.take());
    batches.push(batcher.declarations());
    batches
}

/// The spans of a request that makes this many `queries`.
fn request(trace: u128, [start, end]: [u64; 2], queries: u64) -> Vec<Span> {
    let mut spans = vec![span([1, 0], Server, "shop", "a.Shop/Buy", [start, end])];
    for nth in 1..=queries {
        let query = span([1 + nth, 1], Client, "shop", "SELECT ?", [start + nth, start + nth + 1]);
        spans.push(Span { peer: Some("sqlite".into()), ..query });
    }
    spans.into_iter().map(|span| Span { trace, ..span }).collect()
}

/// For each call from outside, the size of its request and how many calls it made while it ran.
fn sizes_and_children(calls: &[Call]) -> Vec<(u64, usize)> {
    let describe = |parent: &Call| {
        let children = calls.iter().filter(|call| call.parent == Some(parent.id));
        let inside = children.filter(|call| parent.start < call.start && call.end <= parent.end);
        (parent.request.as_message().unwrap().size, inside.count())
    };
    calls.iter().filter(|call| call.caller.is_none()).map(describe).collect()
}

#[test]
fn a_tap_s_call_gets_the_queries_of_its_span_by_time_among_overlapping_calls() {
    let time = |nth: u64| [nth * MS, nth * MS + (3 + nth % 5) * MS];
    let tapped: Vec<_> =
        (0..3000).map(|nth| Tapped { route: BUY, trace_id: None, time: time(nth) }).collect();
    let spans = (0..3000).flat_map(|nth| {
        let [start, end] = time(nth);
        request(1 + u128::from(nth), [start + 200_000, end - 100_000], nth % 4)
    });
    let (calls, merged) = merge(&spans.collect::<Vec<_>>(), &batches(&tapped));
    let expected: Vec<_> = (0..3000).map(|nth| (nth, nth as usize % 4)).collect();
    assert!(sizes_and_children(&calls) == expected);
    assert!(names(&calls).contains(&"Front > sqlite:sqlite/SELECT ?".into()));
    assert_eq!(merged.problems, [""; 0]);
}

#[test]
fn a_trace_id_joins_calls_whose_clocks_disagree() {
    let tapped = [5, 6].map(|id| Tapped { route: BUY, trace_id: Some(id), time: [id, 9 * MS] });
    let spans = [request(6, [900 * MS, 905 * MS], 2), request(5, [901 * MS, 905 * MS], 1)];
    let (calls, _) = merge(&spans.concat(), &batches(&tapped));
    assert_eq!(sizes_and_children(&calls), [(0, 1), (1, 2)]);
}

#[test]
fn an_outgoing_call_that_both_saw_counts_once_and_gets_the_span_s_parent() {
    let tapped = [
        Tapped { route: BUY, trace_id: None, time: [0, 9 * MS] },
        Tapped { route: GET, trace_id: None, time: [3 * MS, 4 * MS] },
    ];
    let mut spans = request(7, [MS, 8 * MS], 0);
    spans.push(span([2, 1], Client, "shop", "a.Cart/Get", [2 * MS, 5 * MS]));
    let (calls, _) = merge(&spans, &batches(&tapped));
    assert_eq!(names(&calls), [" > Front:a.Shop/Buy", "Front > Cart:a.Cart/Get"]);
    assert_eq!(calls[1].parent, Some(calls[0].id));
}

#[test]
fn calls_that_only_one_source_saw_are_not_learned_from() {
    let tapped =
        [0, 100].map(|at| Tapped { route: BUY, trace_id: None, time: [at * MS, (at + 9) * MS] });
    let spans = [request(5, [MS, 8 * MS], 1), request(6, [500 * MS, 508 * MS], 0)];
    let (calls, merged) = merge(&spans.concat(), &batches(&tapped));
    let entries = calls.iter().filter(|call| call.caller.is_none());
    assert_eq!(entries.map(|call| call.incomplete).collect::<Vec<_>>(), [false, true]);
    assert!(merged.problems[0].starts_with("spans saw 1 call of tapped operations"));
}

#[test]
fn sources_without_any_twin_stay_apart_with_a_warning() {
    let tapped = [Tapped { route: BUY, trace_id: None, time: [0, 9 * MS] }];
    let (calls, merged) = merge(&request(5, [500 * MS, 508 * MS], 0), &batches(&tapped));
    assert_eq!(names(&calls), [" > Front:a.Shop/Buy", " > shop:a.Shop/Buy"]);
    assert!(merged.problems[0].starts_with("both a tap and spans saw calls of Front:a.Shop/Buy"));
}
