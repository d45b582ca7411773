//! Spans become calls.

use seffer_proto::Value;
use seffer_trace::merge::Merged;
use seffer_trace::{Call, RecordBatch, Recording};

use super::*;
use crate::assemble::TraceBuilder;
use SpanKind::{Client, Consumer, Internal, Producer, Server};

pub(super) const EPOCH: u64 = 1_700_000_000_000_000_000;

/// The `ids` are the span's own and its parent's, where 0 stands for none.
pub(super) fn span(
    ids: [u64; 2],
    kind: SpanKind,
    service: &str,
    name: &str,
    time: [u64; 2],
) -> Span {
    Span {
        trace: 7,
        id: ids[0],
        parent: (ids[1] != 0).then_some(ids[1]),
        kind,
        protocol: if name.contains('/') { Protocol::Rpc } else { Protocol::Unknown },
        service: service.into(),
        name: name.into(),
        start: EPOCH + time[0],
        end: EPOCH + time[1],
        ..Span::default()
    }
}

pub(super) fn read_trace(bytes: &[u8]) -> Recording {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Recording::from_reader(crate::open(&[file.path()]).unwrap()).unwrap()
}

pub(super) fn fill<S: Store + Default>(spans: &[Span], batches: &[RecordBatch]) -> S {
    let mut store = S::default();
    assert!(spans.iter().all(|span| store.add_span(span).is_ok()));
    assert!(batches.iter().all(|batch| store.add_batch(&batch.bytes).unwrap()));
    store
}

pub(super) fn merge(spans: &[Span], batches: &[RecordBatch]) -> (Vec<Call>, Merged) {
    let mut bytes = Vec::new();
    let (merged, _) = fill::<TraceBuilder>(spans, batches).write(&mut bytes).unwrap();
    let recording = read_trace(&bytes);
    assert_eq!(recording.problems, merged.problems, "every reader of the trace hears of them");
    (recording.calls, merged)
}

pub(super) fn calls_of(spans: &[Span]) -> Vec<Call> {
    merge(spans, &[]).0
}

pub(super) fn names(calls: &[Call]) -> Vec<String> {
    calls
        .iter()
        .map(|call| format!("{} > {}", call.caller.as_deref().unwrap_or(""), call.operation))
        .collect()
}

/// A request with an RPC and a query. The clock of the RPC's server is far ahead.
pub(super) fn request() -> Vec<Span> {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Internal, "shop", "helper", [50, 900]),
        span([3, 2], Client, "shop", "a.Cart/Get", [100, 400]),
        span([4, 3], Server, "cart", "a.Cart/Get", [90_000, 90_200]),
        span([5, 2], Client, "shop", "SELECT ?", [500, 800]),
    ];
    spans[1].attributes.push((Side::Request, "items".into(), Attribute::Number(3.0.into())));
    spans[0].sampling = Sampling::Probability(0.5);
    spans[4].peer = Some("sqlite".into());
    spans
}

#[track_caller]
fn assert_is_the_request(calls: &[Call]) {
    assert_eq!(
        names(calls),
        [" > shop:shop/buy", "shop > cart:a.Cart/Get", "shop > sqlite:sqlite/SELECT ?"]
    );
    let seen = calls[1].caller_time.clone().unwrap();
    let since = |time: u64| time - calls[0].start;
    assert_eq!(
        ([calls[1].start, calls[1].end].map(since), [seen.start, seen.end].map(since)),
        ([150, 350], [100, 400])
    );
    assert!(calls[1..].iter().all(|call| call.parent == Some(calls[0].id)));
    assert!(format!("{:?}", calls[0].request).contains("3.0"));
}

#[test]
fn both_ends_of_a_call_are_joined_on_the_caller_s_clock_in_any_order() {
    let mut spans = [request(), request()].concat();
    spans.reverse();
    let (calls, merged) = merge(&spans, &[]);
    assert_is_the_request(&calls);
    assert_eq!((merged.duplicates, merged.sample_rate, merged.problems), (5, Some(0.5), vec![]));
}

#[test]
fn ends_may_share_an_id() {
    let mut spans = request();
    spans[3] = Span { id: 3, parent: Some(2), ..spans[3].clone() };
    assert_is_the_request(&calls_of(&spans));
}

#[test]
fn calls_outlive_a_missing_parent_and_a_cycle() {
    let mut spans = request();
    spans.remove(1);
    let calls = calls_of(&spans);
    assert!(calls.len() == 3 && calls[1..].iter().all(|call| call.parent == Some(calls[0].id)));

    let mut spans = request();
    spans[0].parent = Some(4);
    assert_eq!(calls_of(&spans).len(), 3);
}

#[test]
fn starts_that_are_rounded_to_milliseconds_make_no_overlap() {
    let mut spans = vec![span([1, 0], Server, "shop", "buy", [0, 20_000_000])];
    for (id, time) in
        (2..).zip([[1_000_000, 4_600_000], [4_000_000, 9_000_000], [4_000_000, 8_000_000]])
    {
        spans.push(span([id, 1], Client, "shop", "a.Cart/Get", time));
    }
    spans[1].peer = Some("carts".into());
    let calls = calls_of(&spans);
    assert_eq!([calls[2].start, calls[3].start], [calls[1].end; 2]);
    assert_eq!(names(&calls[1..]), ["shop > carts:a.Cart/Get"; 3]);
}

#[test]
fn a_call_ends_when_its_caller_gives_up() {
    let mut spans = request();
    spans[2].status = Status::DEADLINE_EXCEEDED;
    spans[3].end += 5000;
    let call = &calls_of(&spans)[1];
    assert_eq!((call.end - call.start, call.status), (300, Some(Status::DEADLINE_EXCEEDED)));
}

#[test]
fn a_lone_client_span_gets_the_usual_target_of_its_call_site() {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Client, "shop", "GET *", [100, 200]),
        span([3, 1], Client, "shop", "GET *", [300, 600]),
        span([4, 3], Server, "stock", "GET {id}", [400, 500]),
    ];
    spans[1].status = Status::UNAVAILABLE;
    assert_eq!(names(&calls_of(&spans)[1..]), ["shop > stock:stock/GET {id}"; 2]);
}

#[test]
fn an_orphan_on_a_skewed_clock_is_not_a_request_from_outside() {
    let mut spans = request();
    spans.remove(2);
    let (calls, merged) = merge(&spans, &[]);
    assert!(calls[0].incomplete && calls[1..].iter().all(|call| call.parent.is_some()));
    assert!(merged.problems[0].starts_with("the parent is missing for 1 span"));
}

#[test]
fn odd_values_and_one_slow_call_are_not_misread() {
    let spans = [(1, 11_000_000_000), (2, 5), (3, 5)].map(|(trace, end)| {
        let span = span([1, 0], Server, "shop", "a.Shop/Buy", [0, end]);
        let value =
            if trace == 1 { Attribute::Text("n/a".into()) } else { Attribute::Number(3.0.into()) };
        Span { trace, attributes: vec![(Side::Request, "n".into(), value)], ..span }
    });
    let (calls, merged) = merge(&spans, &[]);
    assert_eq!(format!("{calls:?}").matches("Float(3.0)").count(), 2);
    assert!(calls.iter().all(|call| !call.background));
    assert!(merged.problems[0].contains("another type than usual in 1 span"));
}

#[test]
fn integers_keep_all_their_digits() {
    let id = -(1_i64 << 60) - 1;
    let largest = u64::MAX - 1;
    let mut root = span([1, 0], Server, "shop", "buy", [0, 9]);
    root.attributes = vec![
        (Side::Request, "id".into(), Attribute::Number(i128::from(id).into())),
        (
            Side::Request,
            "ids".into(),
            Attribute::Numbers(vec![7.0.into(), i128::from(largest).into()]),
        ),
    ];
    let Value::Message(request) = &calls_of(&[root])[0].request else { panic!("no request") };
    let Value::List(ids) = &request.fields[1].1 else { panic!("no list") };
    assert_eq!(request.fields[0].1, Value::Int(id));
    assert_eq!(ids.items, [Value::Uint(7), Value::Uint(largest)]);
}

/// Makes one request with each sampling, and returns the weight of each and the warnings.
fn weights(samplings: &[Sampling]) -> (Vec<f64>, String) {
    let mut spans = Vec::new();
    for (trace, sampling) in (1..).zip(samplings) {
        let delay = 1_000_000 * trace as u64;
        for span in request() {
            let sampling = if span.parent.is_none() { *sampling } else { Sampling::Unstated };
            spans.push(Span {
                trace,
                start: span.start + delay,
                end: span.end + delay,
                sampling,
                ..span
            });
        }
    }
    let (calls, merged) = merge(&spans, &[]);
    let weight = |call: &Call| (call.weight / merged.sample_rate.unwrap_or(1.0)).round();
    assert!(calls.chunks(3).all(|trace| trace.iter().all(|call| call.weight == trace[0].weight)));
    (calls.iter().step_by(3).map(weight).collect(), merged.problems.join("\n"))
}

#[test]
fn every_call_has_the_weight_of_its_own_trace() {
    let samplings = [1.0, 0.02, 0.25].map(Sampling::Probability);
    assert_eq!(weights(&samplings), (vec![1.0, 50.0, 4.0], String::new()));
}

#[test]
fn a_lower_bound_adds_nothing_to_the_estimated_total() {
    let samplings =
        [vec![Sampling::Probability(0.01); 30], vec![Sampling::LowerBound; 70]].concat();
    assert_eq!(weights(&samplings), (vec![30.0; 100], String::new()));
    assert!(weights(&samplings[28..]).1.contains("a rough estimate"));
}

#[test]
fn an_unknown_probability_is_said_and_not_guessed() {
    for sampling in [Sampling::LowerBound, Sampling::NoProbability] {
        let (weights, said) = weights(&[sampling; 2]);
        assert!(
            weights == [1.0; 2] && said.contains("kept 2 traces, so the true rate is unknown"),
            "{said}"
        );
    }
    let said = weights(&[Sampling::Unstated, Sampling::Probability(0.5)]).1;
    assert!(said.contains("no sampling is stated for 1 trace"), "{said}");
}

#[test]
fn a_span_without_a_kind_below_another_service_is_a_call() {
    let mut spans = vec![
        span([1, 0], Internal, "shop", "buy", [0, 1000]),
        span([2, 1], Internal, "shop", "helper", [100, 500]),
        span([3, 2], Internal, "stock", "take", [200, 400]),
    ];
    assert_eq!(names(&calls_of(&spans)), [" > shop:shop/buy", "shop > stock:stock/take"]);
    // The client span shows that both names are of one process.
    spans.push(span([4, 2], Client, "stock", "a.Cart/Get", [410, 490]));
    assert_eq!(names(&calls_of(&spans)), [" > shop:shop/buy", "shop > Cart:a.Cart/Get"]);
}

#[test]
fn a_span_without_a_duration_lasts_as_the_spans_around_it() {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([1, 0], Internal, "shop", "late tags", [0, 0]),
        span([2, 1], Client, "shop", "take", [100, 300]),
        span([2, 1], Server, "stock", "take", [100, 100]),
        span([3, 1], Producer, "shop", "send", [900, 900]),
        span([4, 3], Consumer, "mailer", "poll", [2000, 2000]),
        span([5, 4], Internal, "mailer", "handle", [2100, 2500]),
    ];
    spans[4].peer = Some("kafka".into());
    for span in &mut spans {
        span.lacks_duration = span.start == span.end;
    }
    let calls = calls_of(&spans);
    assert_eq!(names(&calls[2..]), ["shop > kafka:kafka/send", "kafka > mailer:mailer/poll"]);
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.end - call.start)), [1000, 200, 0, 500]);
    assert!(calls.iter().all(|call| !call.incomplete));
}

#[test]
fn receiving_is_a_call_to_the_broker_unless_it_continues_a_message() {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Client, "shop", "receive", [100, 200]),
        span([3, 1], Internal, "shop", "create", [300, 310]),
        span([4, 1], Internal, "shop", "create", [400, 410]),
        span([5, 4], Client, "mailer", "receive", [2000, 2100]),
    ];
    for span in &mut spans[1..] {
        span.protocol = Protocol::Messaging;
        span.peer = Some("mq".into());
    }
    assert_eq!(
        names(&calls_of(&spans)[1..]),
        ["shop > mq:mq/receive", "shop > mq:mq/create", "mq > mailer:mailer/receive"]
    );
}

#[test]
fn a_reply_s_size_is_taken_from_the_span_around_the_attempts() {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Client, "shop", "a.Cart/Get", [100, 400]),
        span([3, 2], Client, "shop", "a.Cart/Get", [110, 390]),
    ];
    spans[1].sizes = [None, Some(77)];
    let calls = calls_of(&spans);
    assert!(matches!(&calls[1..], [Call { reply: Value::Message(reply), .. }] if reply.size == 77));
}

#[test]
fn only_services_of_one_name_are_told_apart_by_their_namespaces() {
    let mut spans = request();
    for span in &mut spans {
        span.namespace = Some("eu".into());
    }
    assert_is_the_request(&calls_of(&spans));
    spans[3].service = "shop".into();
    spans[3].namespace = Some("us".into());
    assert_eq!(names(&calls_of(&spans))[1], "eu/shop > us/shop:a.Cart/Get");
}

#[test]
fn replicas_are_numbered_and_a_callee_without_spans_is_timed_by_its_caller() {
    let served = |id, replica| Span {
        replica,
        ..span([id, 0], Server, "shop", "GET /", [10 * id, 10 * id + 9])
    };
    let query =
        Span { peer: Some("db".into()), ..span([9, 1], Client, "shop", "SELECT", [12, 14]) };
    let calls = calls_of(&[served(1, 77), query, served(2, 5), served(3, 77)]);
    let seen = calls.iter().map(|call| (call.instance.as_deref(), call.is_timed_by_caller));
    assert_eq!(
        Vec::from_iter(seen),
        [(None, false), (None, true), (Some("2"), false), (None, false)]
    );
}

#[test]
fn a_span_that_comes_twice_is_one_call() {
    let root = span([1, 0], Server, "frontend", "GET /hotels", [1000, 9000]);
    let (_, merged) = merge(&[root.clone(), root], &[]);
    assert_eq!((merged.calls, merged.duplicates), (1, 1));
}
