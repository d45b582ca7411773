//! Work that begins after its cause has ended.

use seffer_proto::Aspect;
use seffer_trace::Call;

use super::assembly::{calls_of, merge, names, span};
use super::*;
use crate::span::SpanId;
use SpanKind::{Client, Consumer, Internal, Producer, Server};

const MS: u64 = 1_000_000;

/// The position of each call's parent.
fn parents(calls: &[Call]) -> Vec<Option<usize>> {
    let position = |call: &Call| calls.iter().position(|other| Some(other.id) == call.parent);
    calls.iter().map(position).collect()
}

/// An order in a trace of its own, which sends a message at `time`.
fn order(trace: u128, time: u64) -> [Span; 2] {
    let mut send = span([2, 1], Producer, "shop", "send orders", [time, time + 2]);
    send.peer = Some("kafka".into());
    [span([1, 0], Server, "shop", "buy", [time - 1, time + 5]), send].map(|it| Span { trace, ..it })
}

/// A consumer of the messages of the orders in these `traces`, which sends a mail.
fn mailer(traces: &[u128], time: u64) -> [Span; 2] {
    let mut process = span([1, 0], Consumer, "mailer", "process orders", [time, time + 9]);
    process.links = traces.iter().map(|&trace| SpanId { trace, span: 2 }).collect();
    let mut mail = span([2, 1], Client, "mailer", "mail", [time + 1, time + 8]);
    mail.peer = Some("smtp".into());
    [process, mail].map(|it| Span { trace: 20, ..it })
}

#[test]
fn a_client_span_that_cannot_have_waited_causes_the_calls_below_it() {
    let calls = calls_of(&[
        span([1, 0], Client, "app", "start", [0, 50 * MS]),
        span([2, 1], Client, "worker", "schedule", [60 * MS, 60 * MS]),
        span([3, 2], Server, "worker", "step", [120 * MS, 120 * MS + 30_000]),
        span([4, 1], Internal, "worker", "complete", [370 * MS, 370 * MS]),
    ]);
    let [root, worker] = [" > worker:worker/", "worker > worker:worker/"];
    let expected = [(root, "start"), (worker, "schedule"), (worker, "step"), (worker, "complete")];
    assert_eq!(names(&calls), expected.map(|(ends, name)| format!("{ends}{name}")));
    assert_eq!(parents(&calls), [None, Some(0), Some(1), Some(0)]);
    assert_eq!(calls.iter().map(|call| call.start / MS).collect::<Vec<_>>(), [0, 60, 120, 370]);
    assert!(calls.iter().all(|call| !call.background && !call.incomplete));
}

#[test]
fn work_that_would_fit_into_its_sender_is_judged_by_the_other_requests() {
    let request = |trace, end| {
        let start = span([1, 0], Client, "app", "start", [0, 50 * MS]);
        [start, span([2, 1], Server, "worker", "run", [60 * MS, end])]
            .map(|it| Span { trace, ..it })
    };
    assert_eq!(parents(&calls_of(&request(1, 70 * MS))), [None]);
    let calls = calls_of(&[request(1, 70 * MS), request(2, 300 * MS)].concat());
    assert_eq!(parents(&calls), [None, None, Some(0), Some(1)]);
}

#[test]
fn a_link_ties_a_consumer_to_its_sender_even_if_its_clock_is_behind() {
    for trace in [10, 30] {
        for time in [500, 50] {
            let calls = calls_of(&[order(trace, 100), mailer(&[trace], time)].concat());
            assert_eq!(names(&calls)[2], "kafka > mailer:mailer/process orders");
            assert_eq!(parents(&calls), [None, Some(0), Some(1), Some(2)]);
            assert_eq!(calls[3].start - calls[2].start, 1);
        }
    }
}

#[test]
fn a_batch_runs_once_for_its_last_message_and_knows_its_size() {
    let spans = [order(10, 100), order(30, 300), order(11, 200), mailer(&[10, 30, 11], 500)];
    let calls = calls_of(&spans.concat());
    assert_eq!(parents(&calls)[6..], [Some(5), Some(6)]);
    let links = calls[6].request.as_message().unwrap().field("links").unwrap();
    assert_eq!(links.aspect(Aspect::Value).number(), 3.0);
}

#[test]
fn a_send_at_the_root_is_a_request_if_a_link_leads_to_it() {
    let [_, send] = order(10, 100);
    let send = Span { parent: None, ..send };
    assert!(calls_of(std::slice::from_ref(&send))[0].background);
    let calls = calls_of(&[&[send][..], &mailer(&[10], 500)].concat());
    assert_eq!((calls[0].background, parents(&calls)), (false, vec![None, Some(0), Some(1)]));
}

#[test]
fn a_link_to_a_missing_or_sampled_trace_leaves_a_request_from_outside_and_a_warning() {
    let mut sampled = order(10, 100);
    sampled[0].sampling = Sampling::Probability(0.1);
    for sender in [order(99, 100), sampled] {
        let (calls, merged) = merge(&[sender, mailer(&[10], 500)].concat(), &[]);
        assert_eq!(parents(&calls), [None, Some(0), None, Some(2)]);
        assert!(merged.problems[0].starts_with("the links of 1 consumer lead to spans"));
    }
}

#[test]
fn links_are_read_from_otlp_and_from_jaeger() {
    let otlp = OTLP.replace(
        r#""kind": 2"#,
        r#""kind": 5, "links": [{"traceId": "0000000000000000000000000000000B", "spanId": "0000000000000003"}, {}]"#,
    );
    let jaeger = json!({"data": [{"spans": [{"traceID": "a", "spanID": "2", "startTime": 5, "duration": 2,
        "references": [{"refType": "FOLLOWS_FROM", "traceID": "b", "spanID": "3"}],
        "tags": [{"key": "span.kind", "value": "consumer"}], "process": {"serviceName": "shop"}}]}]});
    for text in [otlp, jaeger.to_string()] {
        assert_eq!(read(text).unwrap()[0].links, [SpanId { trace: 11, span: 3 }]);
    }
}
