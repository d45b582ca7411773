use std::cell::Cell;

use seffer_proto::{Message, Status, Value};
use seffer_trace::{Call, CallId, Gap, Recording};

use super::*;
use crate::hash::splitmix64;

thread_local! {
    /// The most calls that the last pass has held at once.
    pub(super) static MOST_HELD: Cell<usize> = const { Cell::new(0) };
}

/// What was decided for each call, by start.
struct Outcome {
    causes: Vec<Cause>,
    doubtful: Vec<bool>,
    children: Vec<usize>,
    suspected_timers: BTreeSet<(OperationId, OperationId)>,
}

fn attribute(recording: &Recording) -> Outcome {
    let mut source = RecordingSource::new(recording.clone());
    let mut calls = Vec::new();
    let suspected_timers =
        Attribution::new(&mut source).unwrap().run(0, &mut |call| calls.push(call));
    calls.sort_by_key(|call| call.execution.number);
    assert_eq!(calls.len(), recording.calls.len());
    Outcome {
        causes: calls.iter().map(|call| call.cause).collect(),
        doubtful: calls.iter().map(|call| call.flaw.is_some()).collect(),
        children: calls.iter().map(|call| call.execution.children.len()).collect(),
        suspected_timers: suspected_timers.unwrap(),
    }
}

const MS: u64 = 1_000_000;

#[derive(Default)]
struct Scenario(Recording);

impl Scenario {
    fn add(&mut self, component: &str, method: &str, start: u64, end: u64) -> &mut Call {
        let id = CallId(self.0.calls.len() as u64);
        self.0.calls.push(Call::new(id, OperationId::new(component, method), start * MS, end * MS));
        self.0.calls.last_mut().unwrap()
    }

    fn incoming(&mut self, start: u64, end: u64) -> &mut Call {
        self.add("Proxy", "kv.Store/Get", start, end)
    }

    fn outgoing(&mut self, start: u64, end: u64) -> &mut Call {
        let call = self.add("Store", "kv.Store/Get", start, end);
        call.caller = Some("Proxy".into());
        call
    }
}

#[test]
fn context_names_the_parent_among_overlapping_executions() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(1, 10);
    scenario.outgoing(2, 3).parent = Some(CallId(1));
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    assert_eq!((causes[2], doubtful), (Cause::FeatureScope(1), vec![false; 3]));
}

#[test]
fn context_from_another_component_is_no_parent() {
    let mut scenario = Scenario::default();
    scenario.add("Gateway", "web.Site/Page", 0, 10);
    scenario.incoming(1, 9);
    scenario.outgoing(2, 3).parent = Some(CallId(0));
    assert_eq!(attribute(&scenario.0).causes[2], Cause::Time(1));
}

#[test]
fn overlapping_executions_are_in_doubt_even_if_they_made_no_call() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(1, 10);
    scenario.outgoing(2, 3);
    scenario.incoming(20, 22);
    scenario.incoming(21, 23);
    scenario.incoming(30, 40);
    scenario.outgoing(31, 32);
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    assert_eq!(doubtful, [true, true, false, true, true, false, false]);
    assert_eq!(causes[6], Cause::Time(5));
}

#[test]
fn a_trace_id_or_a_deadline_settles_a_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 100).trace_id = Some(7);
    scenario.incoming(10, 100).deadline = Some(500 * MS);
    scenario.outgoing(20, 21).trace_id = Some(7);
    scenario.outgoing(30, 31).deadline = Some(500 * MS + 100);
    assert_eq!(attribute(&scenario.0).causes[2..], [Cause::FeatureScope(0), Cause::Time(1)]);
}

#[test]
fn an_open_stream_hides_nothing() {
    let mut scenario = Scenario::default();
    scenario.add("Proxy", "kv.Store/Watch", 0, 50).status = None;
    scenario.incoming(10, 20);
    scenario.outgoing(11, 12);
    scenario.outgoing(30, 31);
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    assert_eq!(causes, [Cause::LongLived, Cause::Outside, Cause::Time(1), Cause::Background]);
    assert!(!doubtful[1]);
}

#[test]
fn a_poll_is_background_even_while_an_execution_runs() {
    let mut scenario = Scenario::default();
    let poll = Value::Message(Message::opaque(9));
    for nth in 0..100 {
        let at = 100 * nth;
        scenario.incoming(at, at + 10);
        scenario.outgoing(at + 1, at + 2);
        scenario.outgoing(at + if nth % 10 == 0 { 5 } else { 50 }, at + 51).request = poll.clone();
    }
    let causes = attribute(&scenario.0).causes;
    assert!(causes.chunks(3).all(|nth| matches!(nth, [_, Cause::Time(_), Cause::Background])));
}

#[test]
fn executions_that_overlap_a_gap_are_in_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(20, 30);
    scenario.0.gaps.push(Gap::new(Some("Proxy".into()), "Store".into(), 25 * MS..26 * MS, 1));
    assert_eq!(attribute(&scenario.0).doubtful, [false, true]);
}

#[test]
fn a_dropped_execution_still_puts_its_neighbour_in_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10).dropped = true;
    scenario.incoming(1, 10);
    scenario.outgoing(2, 3);
    scenario.incoming(20, 30);
    scenario.outgoing(21, 22).dropped = true;
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    assert_eq!((doubtful[1], doubtful[3], causes[4]), (true, false, Cause::Dropped));
}

#[test]
fn executions_in_different_replicas_do_not_compete() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10).instance = Some("a".into());
    scenario.incoming(1, 10).instance = Some("b".into());
    scenario.outgoing(2, 3).caller_instance = Some("b".into());
    scenario.outgoing(2, 3).caller_instance = Some("a".into());
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    assert_eq!(causes[2..], [Cause::Time(1), Cause::Time(0)]);
    assert_eq!(doubtful, [false; 4]);
}

#[test]
fn a_poll_that_meets_a_few_short_executions_by_chance_is_background() {
    let mut scenario = Scenario::default();
    for nth in 0..40 {
        let at = 200 * nth;
        scenario.incoming(at, at + 3);
        scenario.outgoing(at + if nth % 8 == 0 { 1 } else { 100 }, at + 101);
    }
    assert!(attribute(&scenario.0).causes.chunks(2).all(|nth| nth[1] == Cause::Background));
}

/// Attributes 300 executions of 10 to 16 ms without a pause, and calls without context at `times`.
fn saturated(times: impl Fn(&[(u64, u64)]) -> Vec<u64>) -> Outcome {
    let (mut scenario, mut spans, mut now) = (Scenario::default(), Vec::new(), 0);
    for nth in 0..300 {
        let end = now + 10 + splitmix64(1, nth) % 7;
        let parent = scenario.incoming(now, end).id;
        scenario.outgoing(now + 1, now + 2).parent = Some(parent);
        spans.push((std::mem::replace(&mut now, end), end));
    }
    for at in times(&spans) {
        scenario.outgoing(at, at + 1).operation.method = "kv.Store/Other".into();
    }
    attribute(&scenario.0)
}

#[test]
fn a_timer_is_known_by_its_rhythm_in_a_component_that_is_never_idle() {
    let Outcome { causes, suspected_timers, .. } =
        saturated(|_| (1..70).map(|beat| 50 * beat + beat % 3).collect());
    assert_eq!(causes.iter().filter(|cause| **cause == Cause::Background).count(), 69);
    assert!(suspected_timers.is_empty());
}

#[test]
fn calls_that_keep_the_pace_of_requests_are_only_suspected_timers() {
    for every in [1, 5] {
        let Outcome { causes, suspected_timers, .. } =
            saturated(|spans| spans.iter().step_by(every).map(|(_, end)| end - 2).collect());
        assert!(!causes.contains(&Cause::Background), "{every}");
        let methods: Vec<_> = suspected_timers.into_iter().map(|(_, s)| s.method).collect();
        assert_eq!(methods, ["kv.Store/Other".into()]);
    }
}

#[test]
fn a_call_finds_a_parent_that_has_ended_however_long_ago() {
    let mut scenario = Scenario::default();
    for nth in 0..2000 {
        scenario.incoming(10 * nth, 10 * nth + 5);
    }
    let late = [(0, 19_000), (700, 7006), (900, 11_559), (901, 11_579), (902, 11_599)];
    for (parent, start) in late {
        scenario.outgoing(start, start + 3000).parent = Some(CallId(parent));
    }
    let Outcome { causes, children, .. } = attribute(&scenario.0);
    assert_eq!(causes.iter().filter(|cause| matches!(cause, Cause::FeatureScope(_))).count(), 5);
    assert_eq!((children[0], children[700], children.iter().sum()), (1, 1, 5));
}

#[test]
fn a_stream_is_long_lived_by_its_share_of_the_whole_recording() {
    let mut scenario = Scenario::default();
    scenario.add("Proxy", "kv.Store/Watch", 0, 90_000);
    scenario.add("Proxy", "kv.Store/Watch", 1, 2000).status = Some(Status::CANCELLED);
    scenario.add("Proxy", "kv.Store/Scan", 2, 20_000);
    scenario.incoming(100_000, 100_001);
    let causes = attribute(&scenario.0).causes;
    assert_eq!(causes, [Cause::LongLived, Cause::LongLived, Cause::Outside, Cause::Outside]);
}

#[test]
fn few_calls_are_held_of_a_busy_service_with_a_watch_a_poll_and_no_context() {
    let mut scenario = Scenario::default();
    scenario.add("Proxy", "kv.Store/Watch", 0, 300_000).status = None;
    for nth in 0..30_000 {
        let at = 10 * nth;
        scenario.incoming(at, at + 10);
        scenario.outgoing(at + 1, at + 2).request = Value::Message(Message::opaque(100 + nth));
    }
    for beat in 1..290 {
        let at = 1003 * beat;
        scenario.outgoing(at, at + 1).request = Value::Message(Message::opaque(9));
    }
    let Outcome { causes, doubtful, .. } = attribute(&scenario.0);
    let count = |is: fn(&Cause) -> bool| causes.iter().filter(|cause| is(cause)).count();
    assert_eq!(count(|cause| *cause == Cause::Background), 289);
    assert_eq!(count(|cause| matches!(cause, Cause::Time(_))), 30_000);
    assert!(!doubtful.contains(&true));
    assert!((3..10).contains(&MOST_HELD.get()), "{}", MOST_HELD.get());
}
