//! The evidence by which outgoing calls are matched with incoming ones.

use h2::Reason;

use crate::rig::*;

const GATE: &str = "one_at_a_time = true\ngate_wait = '1h'";

#[tokio::test]
async fn baggage_names_the_parent() {
    let mut rig = Rig::new("").await;
    let traceparent = ("traceparent", "00-0000000000000000000000000000002a-00000000000000aa-01");
    let headers = [("baggage", "user=ann"), ("grpc-timeout", "3S"), traceparent];
    let outer = rig.client(FRONT).await.call("t.S/Call", &headers);
    let execution = rig.service.next().await;
    let context = execution.header("baggage").unwrap();
    let inner = rig.client(BACK).await.call("t.S/Call", &[("baggage", &context)]);
    let leaf = rig.service.next().await;
    let baggage = leaf.header("baggage");
    leaf.reply();
    inner.outcome().await;
    execution.reply();
    outer.outcome().await;

    let [parent, child] = &rig.recording().await.calls[..] else { panic!("two calls") };
    assert_eq!((parent.parent, child.parent), (None, Some(parent.id)));
    assert_eq!(baggage, Some(format!("seffer={:016x},user=ann", child.id.0)));
    assert_eq!((parent.trace_id, parent.deadline), (Some(42), Some(parent.start + 3_000_000_000)));
    assert_eq!(child.caller.as_deref(), Some("Front"));
}

#[tokio::test(flavor = "multi_thread")]
async fn sequential_calls_never_overlap_and_children_lie_within_parents() {
    let mut rig = Rig::new("").await;
    let (front, back) = (rig.client(FRONT).await, rig.client(BACK).await);
    for _execution in 0..300 {
        let outer = front.call("t.S/Call", &[]);
        let execution = rig.service.next().await;
        rig.service.complete(back.call("t.S/Call", &[])).await;
        execution.reply();
        outer.outcome().await;
    }
    let calls = rig.recording().await.calls;
    let times =
        calls.chunks(2).flat_map(|pair| [pair[0].start, pair[1].start, pair[1].end, pair[0].end]);
    assert_eq!(calls.len(), 600);
    assert!(times.is_sorted());
}

#[tokio::test]
async fn the_gate_waits_for_an_execution_and_for_the_calls_that_it_made() {
    let (mut rig, front) = Rig::with_client(GATE).await;
    let first = front.call("t.S/Call", &[]);
    let execution = rig.service.next().await;
    let (mut cancelled, second) = (front.call("t.S/Poll", &[]), front.call("t.S/Call", &[]));
    assert!(!rig.service.gets_a_call().await);
    cancelled.body.send_reset(Reason::CANCEL);

    let inner = rig.client(BACK).await.call("t.S/Call", &[]);
    let late_call = rig.service.next().await;
    execution.reply();
    first.outcome().await;
    assert!(!rig.service.gets_a_call().await);
    late_call.reply();
    inner.outcome().await;
    rig.service.complete(second).await;

    let [first, inner, second] = &rig.recording().await.calls[..] else { panic!("three calls") };
    assert!(first.end <= inner.end && inner.end <= second.start);
    assert!(first.waited == 0 && second.start - second.waited <= inner.start);
}

#[tokio::test]
async fn background_calls_and_two_way_streams_pass_the_gate() {
    let (mut rig, front) = Rig::with_client(&format!("{GATE}\nbackground = ['t.S/Poll']")).await;
    let mut open = Vec::new();
    for method in ["t.S/Chat", "t.S/Poll", "t.S/Call", "grpc.health.v1.Health/Check"] {
        open.push((front.call(method, &[]), rig.service.next().await));
    }
    open.into_iter().for_each(|(_, incoming)| incoming.reply());
    assert_eq!(rig.warnings(), [""; 0]);
    let background: Vec<bool> =
        rig.recording().await.calls.iter().map(|call| call.background).collect();
    assert_eq!(background, [false, true, false, true]);
}

#[tokio::test]
async fn no_call_queues_for_longer_than_gate_wait() {
    let (mut rig, front) = Rig::with_client("one_at_a_time = true\ngate_wait = '50ms'").await;
    let mut running = Vec::new();
    let _calls = [(); 4].map(|()| front.call("t.S/Call", &[]));
    for _call in 0..4 {
        running.push(rig.service.next().await);
    }
    running.into_iter().for_each(Incoming::reply);
    rig.assert_warned("a call to Front waited 50ms");
    assert!(rig.recording().await.calls[3].waited >= 50_000_000);
}

#[tokio::test]
async fn each_replica_has_a_gate_of_its_own() {
    let mut rig = Rig::configured(tempfile::tempdir().unwrap(), Default::default(), |service| {
        let tap = tap(service, "Front");
        format!("{PROTOS}\n{tap}\n{GATE}\ninstance = 'a'\n{tap}\n{GATE}\ninstance = 'b'")
    })
    .await;
    let (a, b) = (rig.client(0).await, rig.client(1).await);
    let (_first, at_a) = (a.call("t.S/Call", &[]), rig.service.next().await);
    let (_second, at_b) = (b.call("t.S/Call", &[]), rig.service.next().await);
    [at_a, at_b].into_iter().for_each(Incoming::reply);
    let instances: Vec<_> = rig.recording().await.calls.into_iter().map(|c| c.instance).collect();
    assert_eq!(instances, [Some("a".into()), Some("b".into())]);
}

#[tokio::test]
async fn a_stream_or_long_poll_that_outlasts_gate_wait_releases_the_gate() {
    for (method, warnings) in [("t.S/Watch", 0), ("t.S/Poll", 1)] {
        let (mut rig, front) = Rig::with_client("one_at_a_time = true\ngate_wait = '20ms'").await;
        let (_long, open) = (front.call(method, &[]), rig.service.next().await);
        assert!(!rig.service.gets_a_call().await);
        let advice = format!("a call of {method} has run for 20ms");
        let said = rig.warnings();
        assert_eq!(said.iter().filter(|text| text.starts_with(&advice)).count(), warnings);
        rig.service.complete(front.call("t.S/Call", &[])).await;
        open.reply();
        assert_eq!(rig.recording().await.calls[1].waited, 0);
    }
}

#[tokio::test]
async fn a_call_that_comes_back_with_baggage_passes_the_gate() {
    let (mut rig, front) = Rig::with_client(GATE).await;
    let (_outer, execution) = (front.call("t.S/Call", &[]), rig.service.next().await);
    let _unrelated = front.call("t.S/Poll", &[("baggage", "seffer=1")]);
    let _inner = front.call("t.S/Call", &[("baggage", &execution.header("baggage").unwrap())]);
    assert_eq!(rig.service.next().await.request.uri().path(), "/t.S/Call");
    assert!(!rig.service.gets_a_call().await);
}

#[tokio::test]
async fn a_call_from_a_component_that_is_being_called_passes_the_gate() {
    let service = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = service.local_addr().unwrap();
    let reentry = format!("{GATE}\n{}\ncaller = 'Back'\n{GATE}", tap(address, "Front"));
    let rig = Rig::with(&reentry, Default::default(), Some(address)).await;
    let mut service = Service::new(service);
    let (front, again, back) = (rig.client(0).await, rig.client(1).await, rig.client(2).await);
    let _outer = (front.call("t.S/Call", &[]), service.next().await);
    let _unrelated = again.call("t.S/Poll", &[]);
    assert!(!service.gets_a_call().await);
    let _outgoing = (back.call("t.S/Call", &[]), service.next().await);
    let _inner = again.call("t.S/Call", &[]);
    assert_eq!(service.next().await.request.uri().path(), "/t.S/Call");
}

/// 400 sequential executions with two calls each. A quarter of the executions are kept.
async fn sampled(propagates_baggage: bool) -> seffer_trace::Recording {
    let options = seffer_agent::Options::default().sample(seffer_trace::SampleRate::new(0.25));
    let mut rig = Rig::with("", options, None).await;
    let (front, back) = (rig.client(FRONT).await, rig.client(BACK).await);
    for _execution in 0..400 {
        let (outer, execution) = (front.call("t.S/Call", &[]), rig.service.next().await);
        let baggage = execution.header("baggage").unwrap();
        let headers: &[_] = if propagates_baggage { &[("baggage", &*baggage)] } else { &[] };
        for _call in 0..2 {
            rig.service.complete(back.call("t.S/Call", headers)).await;
        }
        execution.reply();
        outer.outcome().await;
    }
    let (recording, summary) = rig.stop().await;
    let kept = recording.calls.len() / 3;
    assert!((50..150).contains(&kept) && recording.sample_rate == Some(0.25), "{kept}");
    assert_eq!(summary.taps[FRONT].counts.dropped, 400 - kept as u64);
    for execution in recording.calls.chunks(3) {
        let [outer, first, second] = execution else { panic!("{execution:?}") };
        assert!(outer.caller.is_none() && first.caller.is_some() && second.end <= outer.end);
        assert_eq!(second.request, outer.request);
    }
    recording
}

#[tokio::test]
async fn sampling_follows_baggage_and_then_stores_nothing_of_the_rest() {
    // Only the first keeps its times, as the service is not yet known to propagate context.
    assert!(sampled(true).await.dropped.len() <= 1);
}

#[tokio::test]
async fn sampling_without_context_keeps_the_times_of_dropped_executions() {
    let recording = sampled(false).await;
    assert_eq!(recording.dropped.len(), 400 - recording.calls.len() / 3);
    assert!(recording.dropped.iter().all(|call| call.caller.is_none() && call.start < call.end));
}
