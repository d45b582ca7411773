//! Collected traces, with spans and with the batches of agents.

use seffer_trace::{
    Batcher, Call, CallId, Clock, Encoder, Event, Form, RecordBatch, Recording, Route, Start, Tap,
};

use super::assembly::{EPOCH, fill, merge, names, read_trace, request, span};
use super::*;
use crate::collected::{BlockWriter, name_blocks};
use SpanKind::{Client, Server};

fn blocks(spans: &[Span], batches: &[RecordBatch]) -> Vec<u8> {
    fill::<BlockWriter>(spans, batches).into_bytes()
}

fn collected(spans: &[Span], batches: &[RecordBatch]) -> Vec<u8> {
    [Form::Collected.empty_trace(), blocks(spans, batches)].concat()
}

fn read_damaged(bytes: &[u8], at: usize) -> Recording {
    let mut damaged = bytes.to_vec();
    damaged[at] ^= 0x40;
    read_trace(&damaged)
}

#[test]
fn a_provisional_name_is_replaced_by_its_last_final_name() {
    let root = Span { name_number: Some(5), ..span([1, 0], Server, "shop", "GET *", [0, 9]) };
    let trace = collected(&[root], &[]);
    let named = |records: &[&str]| {
        let names: Vec<_> = records.iter().map(|&name| (5, name.into())).collect();
        let recording = read_trace(&[&trace[..], &name_blocks(&names)].concat());
        (recording.calls[0].operation.short_method().to_owned(), recording.problems.len())
    };
    assert_eq!(named(&[]), ("GET *".into(), 1));
    assert_eq!(named(&["GET a", "GET b"]), ("GET b".into(), 0));
}

/// An agent's calls of one method, each with its id, its parent and its time.
fn batches(
    agent: &str,
    skew: u64,
    caller: Option<&str>,
    calls: &[(u64, Option<u64>, [u64; 2])],
) -> Vec<RecordBatch> {
    let mut encoder = Encoder::default();
    encoder.push(&Event::Clock(Clock::new(agent.into(), EPOCH + skew)));
    encoder.push(&Event::Tap(Tap::new(caller.map(Into::into), "Cart".into())));
    encoder.push(&Event::Route(Route::new(0, "a.Cart/Get".into())));
    for &(id, parent, [start, end]) in calls {
        encoder.push(&Event::Start(Start {
            parent: parent.map(CallId),
            ..Start::new(CallId(id), start, 0)
        }));
        encoder.push(&Event::End { call: CallId(id), time: end, status: Status::OK });
    }
    encoder.push(&Event::Close { time: 10_000 });
    let mut batcher = Batcher::default();
    let mut batches = batcher.feed(&encoder.take());
    batches.push(batcher.declarations());
    batches
}

#[test]
fn a_call_that_two_taps_saw_or_that_came_twice_counts_once() {
    let near = batches("near", 0, Some("Shop"), &[(1, None, [100, 400]), (2, None, [500, 600])]);
    let far = batches("far", 5_000_000, None, &[(1 << 50, Some(1), [0, 200])]);
    let (calls, merged) = merge(&[], &[&far[..], &near, &far].concat());
    assert_eq!(names(&calls), ["Shop > Cart:a.Cart/Get"; 2]);
    let std::ops::Range { start, end } = calls[0].caller_time.clone().unwrap();
    assert_eq!((end - start, calls[0].end - calls[0].start), (300, 200));
    assert!(start <= calls[0].start && calls[0].end <= end && merged.duplicates > 0);
}

fn three_calls() -> Vec<RecordBatch> {
    batches("a", 5000, None, &[(1, None, [1, 2]), (2, None, [3, 4]), (3, None, [5, 6])])
}

#[test]
fn a_batch_that_never_came_is_a_gap() {
    let mut batches = three_calls();
    batches.remove(1);
    assert_eq!(
        read_trace(&collected(&request(), &batches)).gaps.iter().map(|gap| gap.lost).sum::<u64>(),
        1
    );
    let (_, cut) = batches[0].bytes.split_last().unwrap();
    assert!(!BlockWriter::default().add_batch(cut).unwrap());
}

/// The sample holds `collected(&request(), &three_calls())`.
#[test]
fn a_collected_file_of_version_1_stays_readable() {
    let calls = read_trace(include_bytes!("../../samples/version-1-collected.trace")).calls;
    // The spans of the call to the cart are the twin of one of the three that a tap saw.
    let request = [" > shop:shop/buy", "shop > sqlite:sqlite/SELECT ?", "shop > Cart:a.Cart/Get"];
    assert_eq!(names(&calls[..3]), request);
    assert_eq!(names(&calls[3..]), [" > Cart:a.Cart/Get"; 2]);
}

#[test]
fn executions_that_may_have_lost_spans_lie_in_a_gap() {
    let mut bytes = Form::Collected.empty_trace();
    // Each request has a call of its own, whose span is sent before the request's.
    for block in 0..20_u64 {
        for (ids, kind, time) in [([2, 1], Client, [100, 200]), ([1, 0], Server, [0, 900])] {
            let span = |n: u64| Span {
                trace: (n + 1).into(),
                ..span(ids, kind, "shop", "a", time.map(|time| 1000 * n + time))
            };
            bytes.extend(blocks(&Vec::from_iter((10 * block..10 * (block + 1)).map(span)), &[]));
        }
    }
    let mut most_lacking = 0;
    for at in (bytes.len() / 3..bytes.len() / 2).step_by(301) {
        let Recording { calls, gaps, problems, .. } = read_damaged(&bytes, at);
        assert!(calls.len() >= 390 && problems[0].contains("is damaged at byte"), "{problems:?}");
        let [gap] = &gaps[..] else { panic!("{gaps:?}") };
        let lacks_call = |request: &&Call| {
            request.caller.is_none() && calls.iter().all(|call| call.parent != Some(request.id))
        };
        let lacking = Vec::from_iter(calls.iter().filter(lacks_call));
        assert!(lacking.iter().all(|request| gap.start <= request.end && request.start <= gap.end));
        assert!(gap.end - gap.start <= 30_000, "{gap:?}");
        most_lacking = most_lacking.max(lacking.len());
    }
    assert_eq!(most_lacking, 10);
}

#[test]
fn the_gaps_of_services_with_one_name_are_at_their_components() {
    let mut bytes = Form::Collected.empty_trace();
    for n in 1..=40_u64 {
        let span = span([1, 0], Server, "shop", "a", [n * 100, n * 100 + 9]);
        let namespace = Some(["eu", "us"][n as usize % 2].into());
        bytes.extend(blocks(&[Span { trace: n.into(), namespace, ..span }], &[]));
    }
    let gaps = read_damaged(&bytes, bytes.len() / 2).gaps;
    let mut components = Vec::from_iter(gaps.iter().map(|gap| &*gap.callee));
    components.sort_unstable();
    assert_eq!(components, ["eu/shop", "us/shop"]);
}

#[test]
fn the_strings_in_a_list_keep_their_fingerprints_and_key_unless_they_are_secret() {
    let key = FingerprintKey::random();
    let mut options =
        SpanOptions::default().attribute(Side::Request, "skus").attribute(Side::Request, "tokens");
    options.fingerprint_key = Some(key);
    let span = json!([zipkin("SERVER", "a", json!({"skus": "[\"ab\"]", "tokens": "[\"ab\"]"}))]);
    let (spans, _) = read_with(span.to_string().as_bytes(), &options).unwrap();
    let call = read_trace(&collected(&spans, &[])).calls.remove(0);
    let first = |name| call.request.as_message()?.field(name)?.as_list()?.items.first().cloned();
    assert_eq!(first("skus"), Some(TextDigest::of(b"ab", Some(&key)).into()));
    assert_eq!(first("tokens"), Some(TextDigest::of(b"ab", None).into()));
    assert_eq!(call.key_id, Some(key.id()));
}
