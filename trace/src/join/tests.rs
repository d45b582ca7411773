use std::fs;

use super::*;
use crate::{
    Attribute, Clock, Delivery, Encoder, Event, Protocol, Resumption, Route, Sampling, Side,
    SpanKind, Start, Tap,
};
use crate::{Call, CallId, Recording};
use SpanKind::{Client, Consumer, Internal, Producer, Server};
use seffer_proto::{Status, Value};

const EPOCH: u64 = 1_700_000_000_000_000_000;

/// `ids` are its own and its parent's.
fn span(ids: [u64; 2], kind: SpanKind, service: &str, name: &str, time: [u64; 2]) -> Span {
    let mut span = Span::new(7, ids[0], kind, name.into(), EPOCH + time[0]..EPOCH + time[1]);
    (span.parent, span.service) = ((ids[1] != 0).then_some(ids[1]), service.into());
    span.protocol = if name.contains('/') { Protocol::Rpc } else { Protocol::Unknown };
    span
}

fn read(bytes: &[u8]) -> Recording {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut recording = Recording::read(file.path()).unwrap();
    recording.calls.sort_by_key(|call| call.start);
    recording
}

fn join(spans: &[Span], batches: &[RecordBatch]) -> (Vec<Call>, Joined) {
    let (mut joiner, mut bytes) = (Joiner::default(), Vec::new());
    spans.iter().for_each(|span| joiner.add_span(span).unwrap());
    batches.iter().for_each(|batch| assert!(joiner.add_batch(&batch.bytes).unwrap()));
    let joined = joiner.write(&mut bytes).unwrap();
    let recording = read(&bytes);
    assert_eq!(recording.problems, joined.problems, "every reader of the trace hears of them");
    (recording.calls, joined)
}

fn names(calls: &[Call]) -> Vec<String> {
    calls
        .iter()
        .map(|call| format!("{} > {}", call.caller.as_deref().unwrap_or(""), call.operation))
        .collect()
}

/// The callee's clock is far ahead.
fn request() -> Vec<Span> {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Internal, "shop", "helper", [50, 900]),
        span([3, 2], Client, "shop", "a.Cart/Get", [100, 400]),
        span([4, 3], Server, "cart", "a.Cart/Get", [90_000, 90_200]),
        span([5, 2], Client, "shop", "SELECT ?", [500, 800]),
    ];
    spans[1].attributes.push((Side::Request, "items".into(), Attribute::Number(3.0.into())));
    (spans[0].sampling, spans[4].peer) = (Sampling::Probability(0.5), Some("sqlite".into()));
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
    let (calls, joined) = join(&spans, &[]);
    assert_is_the_request(&calls);
    assert_eq!((joined.duplicates, joined.sample_rate, joined.problems), (5, Some(0.5), vec![]));
}

#[test]
fn ends_may_share_an_id() {
    let mut spans = request();
    (spans[3].id, spans[3].parent) = (3, Some(2));
    assert_is_the_request(&join(&spans, &[]).0);
}

#[test]
fn calls_outlive_a_missing_parent_and_a_cycle() {
    let mut spans = request();
    spans.remove(1);
    let calls = join(&spans, &[]).0;
    assert!(calls.len() == 3 && calls[1..].iter().all(|call| call.parent == Some(calls[0].id)));

    let mut spans = request();
    spans[0].parent = Some(4);
    assert_eq!(join(&spans, &[]).0.len(), 3);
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
    let calls = join(&spans, &[]).0;
    assert_eq!([calls[2].start, calls[3].start], [calls[1].end; 2]);
    assert_eq!(names(&calls[1..]), ["shop > carts:a.Cart/Get"; 3]);
}

#[test]
fn a_call_ends_when_its_caller_gives_up() {
    let mut spans = request();
    (spans[2].status, spans[3].end) = (Status::DEADLINE_EXCEEDED, spans[3].end + 5000);
    let call = &join(&spans, &[]).0[1];
    assert_eq!((call.end - call.start, call.status), (300, Some(Status::DEADLINE_EXCEEDED)));
}

#[test]
fn a_client_span_alone_goes_where_its_like_went() {
    let mut spans = vec![
        span([1, 0], Server, "shop", "buy", [0, 1000]),
        span([2, 1], Client, "shop", "GET *", [100, 200]),
        span([3, 1], Client, "shop", "GET *", [300, 600]),
        span([4, 3], Server, "stock", "GET {id}", [400, 500]),
    ];
    spans[1].status = Status::UNAVAILABLE;
    assert_eq!(names(&join(&spans, &[]).0[1..]), ["shop > stock:stock/GET {id}"; 2]);
}

#[test]
fn an_orphan_on_a_skewed_clock_is_no_request_from_outside() {
    let mut spans = request();
    spans.remove(2);
    let (calls, joined) = join(&spans, &[]);
    assert!(calls[0].incomplete && calls[1..].iter().all(|call| call.parent.is_some()));
    assert!(joined.problems[0].starts_with("the parent is missing for 1 span"));
}

#[test]
fn stray_values_and_one_slow_call_are_not_misread() {
    let spans = [(1, 11_000_000_000), (2, 5), (3, 5)].map(|(trace, end)| {
        let mut span = span([1, 0], Server, "shop", "a.Shop/Buy", [0, end]);
        let value =
            if trace == 1 { Attribute::Text("n/a".into()) } else { Attribute::Number(3.0.into()) };
        (span.trace, span.attributes) = (trace, vec![(Side::Request, "n".into(), value)]);
        span
    });
    let (calls, joined) = join(&spans, &[]);
    assert_eq!(format!("{calls:?}").matches("Float(3.0)").count(), 2);
    assert!(calls.iter().all(|call| !call.background));
    assert!(joined.problems[0].contains("another type than usual in 1 span"));
}

#[test]
fn integers_keep_all_their_digits() {
    let (id, largest) = (-(1_i64 << 60) - 1, u64::MAX - 1);
    let mut root = span([1, 0], Server, "shop", "buy", [0, 9]);
    root.attributes = vec![
        (Side::Request, "id".into(), Attribute::Number(i128::from(id).into())),
        (
            Side::Request,
            "ids".into(),
            Attribute::Numbers(vec![7.0.into(), i128::from(largest).into()]),
        ),
    ];
    let Value::Message(request) = &join(&[root], &[]).0[0].request else { panic!("no request") };
    let Value::List(ids) = &request.fields[1].1 else { panic!("no list") };
    assert_eq!(request.fields[0].1, Value::Int(id));
    assert_eq!(ids.items, [Value::Uint(7), Value::Uint(largest)]);
}

/// For one request with each sampling, what each of its calls stands for; and the warnings.
fn weights(samplings: &[Sampling]) -> (Vec<f64>, String) {
    let mut spans = Vec::new();
    for (trace, sampling) in (1..).zip(samplings) {
        for mut span in request() {
            (span.trace, span.start, span.end) =
                (trace, span.start + 1_000_000 * trace as u64, span.end + 1_000_000 * trace as u64);
            span.sampling = if span.parent.is_none() { *sampling } else { Sampling::Unstated };
            spans.push(span);
        }
    }
    let (calls, joined) = join(&spans, &[]);
    let weight = |call: &Call| (call.weight / joined.sample_rate.unwrap_or(1.0)).round();
    assert!(calls.chunks(3).all(|trace| trace.iter().all(|call| call.weight == trace[0].weight)));
    (calls.iter().step_by(3).map(weight).collect(), joined.problems.join("\n"))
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
    assert_eq!(names(&join(&spans, &[]).0), [" > shop:shop/buy", "shop > stock:stock/take"]);
    // The client span shows that both names are of one process.
    spans.push(span([4, 2], Client, "stock", "a.Cart/Get", [410, 490]));
    assert_eq!(names(&join(&spans, &[]).0), [" > shop:shop/buy", "shop > Cart:a.Cart/Get"]);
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
    spans.iter_mut().for_each(|span| span.is_endless = span.start == span.end);
    let calls = join(&spans, &[]).0;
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
        (span.protocol, span.peer) = (Protocol::Messaging, Some("mq".into()));
    }
    assert_eq!(
        names(&join(&spans, &[]).0[1..]),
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
    let calls = join(&spans, &[]).0;
    assert!(matches!(&calls[1..], [Call { reply: Value::Message(reply), .. }] if reply.size == 77));
}

#[test]
fn only_services_of_one_name_are_told_apart_by_their_namespaces() {
    let mut spans = request();
    spans.iter_mut().for_each(|span| span.namespace = Some("eu".into()));
    assert_is_the_request(&join(&spans, &[]).0);
    (spans[3].service, spans[3].namespace) = ("shop".into(), Some("us".into()));
    assert_eq!(names(&join(&spans, &[]).0)[1], "eu/shop > us/shop:a.Cart/Get");
}

#[test]
fn a_provisional_name_is_replaced_by_the_last_record_that_settles_it() {
    let mut root = span([1, 0], Server, "shop", "GET *", [0, 9]);
    root.name_number = Some(5);
    let named = |records: &[&str]| {
        let mut delivery = Delivery::default();
        delivery.add_span(&root);
        records.iter().for_each(|name| delivery.add_name(5, name));
        let recording = read(&[Delivery::empty_trace(), delivery.into_bytes()].concat());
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
    let (mut encoder, mut batcher) = (Encoder::default(), Batcher::default());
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
    let mut batches = batcher.feed(&encoder.take());
    batches.push(batcher.declarations());
    batches
}

#[test]
fn a_call_that_two_taps_saw_or_that_came_twice_counts_once() {
    let near = batches("near", 0, Some("Shop"), &[(1, None, [100, 400]), (2, None, [500, 600])]);
    let far = batches("far", 5_000_000, None, &[(1 << 50, Some(1), [0, 200])]);
    let (calls, joined) = join(&[], &[&far[..], &near, &far].concat());
    assert_eq!(names(&calls), ["Shop > Cart:a.Cart/Get"; 2]);
    let std::ops::Range { start, end } = calls[0].caller_time.clone().unwrap();
    assert_eq!((end - start, calls[0].end - calls[0].start), (300, 200));
    assert!(start <= calls[0].start && calls[0].end <= end && joined.duplicates > 0);
}

fn collected(batches: &[RecordBatch]) -> Vec<u8> {
    let mut delivery = Delivery::default();
    request().iter().for_each(|span| delivery.add_span(span));
    batches.iter().for_each(|batch| assert!(delivery.add_batch(&batch.bytes)));
    [Delivery::empty_trace(), delivery.into_bytes()].concat()
}

fn three_calls() -> Vec<RecordBatch> {
    batches("a", 5000, None, &[(1, None, [1, 2]), (2, None, [3, 4]), (3, None, [5, 6])])
}

#[test]
fn a_batch_that_never_came_is_a_gap() {
    let mut batches = three_calls();
    batches.remove(1);
    assert_eq!(read(&collected(&batches)).gaps.iter().map(|gap| gap.lost).sum::<u64>(), 1);
    assert!(!Delivery::default().add_batch(&batches[0].bytes[..batches[0].bytes.len() - 1]));
}

#[test]
fn a_collector_goes_on_after_the_last_whole_block() {
    let (file, bytes) = (tempfile::NamedTempFile::new().unwrap(), collected(&[]));
    let resumption = |bytes: &[u8]| {
        fs::write(&file, bytes).map(|()| Resumption::of(file.path()).unwrap()).unwrap()
    };
    assert_eq!(resumption(&bytes), Resumption::At(bytes.len() as u64));
    assert_eq!(
        resumption(&bytes[..bytes.len() - 1]),
        Resumption::At(Delivery::empty_trace().len() as u64)
    );
    assert_eq!(resumption(&Encoder::default().take()), Resumption::OtherForm);
}

/// The sample holds `collected(&three_calls())`.
#[test]
fn a_collected_file_of_version_1_stays_readable() {
    let calls = read(
        &fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/version-1-collected.trace"))
            .unwrap(),
    )
    .calls;
    assert_is_the_request(&calls[..3]);
    assert_eq!(names(&calls[3..]), [" > Cart:a.Cart/Get"; 3]);
}
