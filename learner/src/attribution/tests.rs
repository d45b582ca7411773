use std::cell::Cell;

use seffer_proto::{Message, Status, Value};
use seffer_trace::{Call, CallId, Gap, Recording};

use super::*;
use crate::execution::scramble;

thread_local! {
    /// The most calls that the last pass has held at once.
    pub(super) static MOST_HELD: Cell<usize> = const { Cell::new(0) };
}

/// What was decided for each call, by start.
struct Decisions {
    causes: Vec<Cause>,
    doubtful: Vec<bool>,
    children: Vec<usize>,
    strays: BTreeSet<(OperationId, OperationId)>,
}

fn attribute(recording: &Recording) -> Decisions {
    let (mut source, mut calls) = (RecordingSource::new(recording.clone()), Vec::new());
    let strays = Attribution::survey(&mut source).unwrap().run(0, &mut |call| calls.push(call));
    calls.sort_by_key(|call| call.execution.number);
    assert_eq!(calls.len(), recording.calls.len());
    Decisions {
        causes: calls.iter().map(|call| call.cause).collect(),
        doubtful: calls.iter().map(|call| call.flaw.is_some()).collect(),
        children: calls.iter().map(|call| call.execution.children.len()).collect(),
        strays: strays.unwrap(),
    }
}

const MS: u64 = 1_000_000;

#[derive(Default)]
struct Scene(Recording);

impl Scene {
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
    let mut scene = Scene::default();
    scene.incoming(0, 10);
    scene.incoming(1, 10);
    scene.outgoing(2, 3).parent = Some(CallId(1));
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    assert_eq!((causes[2], doubtful), (Cause::Context(1), vec![false; 3]));
}

#[test]
fn context_from_another_component_is_no_parent() {
    let mut scene = Scene::default();
    scene.add("Gateway", "web.Site/Page", 0, 10);
    scene.incoming(1, 9);
    scene.outgoing(2, 3).parent = Some(CallId(0));
    assert_eq!(attribute(&scene.0).causes[2], Cause::Time(1));
}

#[test]
fn overlapping_executions_are_in_doubt_even_if_they_made_no_call() {
    let mut scene = Scene::default();
    scene.incoming(0, 10);
    scene.incoming(1, 10);
    scene.outgoing(2, 3);
    scene.incoming(20, 22);
    scene.incoming(21, 23);
    scene.incoming(30, 40);
    scene.outgoing(31, 32);
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    assert_eq!(doubtful, [true, true, false, true, true, false, false]);
    assert_eq!(causes[6], Cause::Time(5));
}

#[test]
fn a_trace_id_or_a_deadline_settles_a_doubt() {
    let mut scene = Scene::default();
    scene.incoming(0, 100).trace_id = Some(7);
    scene.incoming(10, 100).deadline = Some(500 * MS);
    scene.outgoing(20, 21).trace_id = Some(7);
    scene.outgoing(30, 31).deadline = Some(500 * MS + 100);
    assert_eq!(attribute(&scene.0).causes[2..], [Cause::Context(0), Cause::Time(1)]);
}

#[test]
fn an_open_stream_hides_nothing() {
    let mut scene = Scene::default();
    scene.add("Proxy", "kv.Store/Watch", 0, 50).status = None;
    scene.incoming(10, 20);
    scene.outgoing(11, 12);
    scene.outgoing(30, 31);
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    assert_eq!(causes, [Cause::Standing, Cause::Outside, Cause::Time(1), Cause::Background]);
    assert!(!doubtful[1]);
}

#[test]
fn a_poll_is_background_even_while_an_execution_runs() {
    let mut scene = Scene::default();
    let poll = Value::Message(Message::opaque(9));
    for round in 0..100 {
        let at = 100 * round;
        scene.incoming(at, at + 10);
        scene.outgoing(at + 1, at + 2);
        scene.outgoing(at + if round % 10 == 0 { 5 } else { 50 }, at + 51).request = poll.clone();
    }
    let causes = attribute(&scene.0).causes;
    assert!(causes.chunks(3).all(|round| matches!(round, [_, Cause::Time(_), Cause::Background])));
}

#[test]
fn executions_that_overlap_a_gap_are_in_doubt() {
    let mut scene = Scene::default();
    scene.incoming(0, 10);
    scene.incoming(20, 30);
    scene.0.gaps.push(Gap::new(Some("Proxy".into()), "Store".into(), 25 * MS..26 * MS, 1));
    assert_eq!(attribute(&scene.0).doubtful, [false, true]);
}

#[test]
fn a_dropped_execution_still_puts_its_neighbour_in_doubt() {
    let mut scene = Scene::default();
    scene.incoming(0, 10).dropped = true;
    scene.incoming(1, 10);
    scene.outgoing(2, 3);
    scene.incoming(20, 30);
    scene.outgoing(21, 22).dropped = true;
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    assert_eq!((doubtful[1], doubtful[3], causes[4]), (true, false, Cause::Dropped));
}

#[test]
fn executions_in_different_replicas_do_not_compete() {
    let mut scene = Scene::default();
    scene.incoming(0, 10).instance = Some("a".into());
    scene.incoming(1, 10).instance = Some("b".into());
    scene.outgoing(2, 3).caller_instance = Some("b".into());
    scene.outgoing(2, 3).caller_instance = Some("a".into());
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    assert_eq!(causes[2..], [Cause::Time(1), Cause::Time(0)]);
    assert_eq!(doubtful, [false; 4]);
}

#[test]
fn a_sampled_recording_gives_the_rate_of_all_requests() {
    let mut scene = Scene::default();
    (0..100).for_each(|nth| scene.incoming(10 * nth, 10 * nth + 10).dropped = nth % 4 != 0);
    let mut recording = scene.0;
    (recording.dropped, recording.calls) = recording.calls.into_iter().partition(|c| c.dropped);
    recording.sample_rate = Some(0.25);
    let mut learner = crate::Learner::new(1);
    learner.add(recording);
    let behaviour = learner.learn(|_, _| {}).unwrap().behaviours.remove(0);
    assert_eq!((behaviour.executions, behaviour.outside_rate), (25, 100.0));
}

#[test]
fn a_poll_that_meets_a_few_short_executions_by_chance_is_background() {
    let mut scene = Scene::default();
    for round in 0..40 {
        let at = 200 * round;
        scene.incoming(at, at + 3);
        scene.outgoing(at + if round % 8 == 0 { 1 } else { 100 }, at + 101);
    }
    assert!(attribute(&scene.0).causes.chunks(2).all(|round| round[1] == Cause::Background));
}

/// 300 executions of 10 to 16 ms without a pause, and further calls at these times.
fn saturated(times: impl Fn(&[(u64, u64)]) -> Vec<u64>) -> Decisions {
    let (mut scene, mut spans, mut now) = (Scene::default(), Vec::new(), 0);
    for nth in 0..300 {
        let end = now + 10 + scramble(1, nth) % 7;
        let parent = scene.incoming(now, end).id;
        scene.outgoing(now + 1, now + 2).parent = Some(parent);
        spans.push((std::mem::replace(&mut now, end), end));
    }
    for at in times(&spans) {
        scene.outgoing(at, at + 1).operation.method = "kv.Store/Other".into();
    }
    attribute(&scene.0)
}

#[test]
fn a_timer_is_known_by_its_rhythm_in_a_component_that_is_never_idle() {
    let Decisions { causes, strays, .. } =
        saturated(|_| (1..70).map(|beat| 50 * beat + beat % 3).collect());
    assert_eq!(causes.iter().filter(|cause| **cause == Cause::Background).count(), 69);
    assert!(strays.is_empty());
}

#[test]
fn calls_that_keep_the_pace_of_requests_are_no_timer_but_strays() {
    for every in [1, 5] {
        let Decisions { causes, strays, .. } =
            saturated(|spans| spans.iter().step_by(every).map(|(_, end)| end - 2).collect());
        assert!(!causes.contains(&Cause::Background), "{every}");
        let methods: Vec<_> = strays.into_iter().map(|(_, s)| s.method).collect();
        assert_eq!(methods, ["kv.Store/Other".into()]);
    }
}

#[test]
fn a_call_finds_a_parent_that_has_ended_however_long_ago() {
    let mut scene = Scene::default();
    (0..2000).for_each(|nth| _ = scene.incoming(10 * nth, 10 * nth + 5));
    let late = [(0, 19_000), (700, 7006), (900, 11_559), (901, 11_579), (902, 11_599)];
    for (parent, start) in late {
        scene.outgoing(start, start + 3000).parent = Some(CallId(parent));
    }
    let Decisions { causes, children, .. } = attribute(&scene.0);
    assert_eq!(causes.iter().filter(|cause| matches!(cause, Cause::Context(_))).count(), 5);
    assert_eq!((children[0], children[700], children.iter().sum()), (1, 1, 5));
}

#[test]
fn a_stream_is_standing_by_its_share_of_the_whole_recording() {
    let mut scene = Scene::default();
    scene.add("Proxy", "kv.Store/Watch", 0, 90_000);
    scene.add("Proxy", "kv.Store/Watch", 1, 2000).status = Some(Status::CANCELLED);
    scene.add("Proxy", "kv.Store/Scan", 2, 20_000);
    scene.incoming(100_000, 100_001);
    let causes = attribute(&scene.0).causes;
    assert_eq!(causes, [Cause::Standing, Cause::Standing, Cause::Outside, Cause::Outside]);
}

#[test]
fn few_calls_are_held_of_a_busy_service_with_a_watch_a_poll_and_no_context() {
    let mut scene = Scene::default();
    scene.add("Proxy", "kv.Store/Watch", 0, 300_000).status = None;
    for round in 0..30_000 {
        let at = 10 * round;
        scene.incoming(at, at + 10);
        scene.outgoing(at + 1, at + 2).request = Value::Message(Message::opaque(100 + round));
    }
    for beat in 1..290 {
        let at = 1003 * beat;
        scene.outgoing(at, at + 1).request = Value::Message(Message::opaque(9));
    }
    let Decisions { causes, doubtful, .. } = attribute(&scene.0);
    let count = |is: fn(&Cause) -> bool| causes.iter().filter(|cause| is(cause)).count();
    assert_eq!(count(|cause| *cause == Cause::Background), 289);
    assert_eq!(count(|cause| matches!(cause, Cause::Time(_))), 30_000);
    assert!(!doubtful.contains(&true));
    assert!((3..10).contains(&MOST_HELD.get()), "{}", MOST_HELD.get());
}
