use seffer_proto::Status;
use seffer_trace::Gap;

use super::*;

#[test]
fn context_names_the_parent_among_overlapping_executions() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(1, 10);
    scenario.outgoing(2, 3).parent = Some(CallId(1));
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!((causes[2], doubtful), (Cause::Context(1), vec![false; 3]));
}

#[test]
fn context_from_another_component_is_no_parent() {
    let mut scenario = Scenario::default();
    scenario.add("Gateway", "web.Site/Page", 0, 10 * MS);
    scenario.incoming(1, 9);
    scenario.outgoing(2, 3).parent = Some(CallId(0));
    assert_eq!(scenario.attribute().causes[2], Cause::Inferred(1));
}

#[test]
fn executions_that_nothing_tells_apart_are_in_doubt_even_if_they_get_no_call() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(0, 10);
    scenario.outgoing(2, 3);
    scenario.incoming(20, 22);
    scenario.incoming(21, 23);
    scenario.incoming(30, 40);
    scenario.outgoing(31, 32);
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!(doubtful, [true, true, false, false, false, false, false]);
    assert_eq!(causes[6], Cause::Inferred(5));
}

#[test]
fn a_trace_id_or_a_deadline_settles_a_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 100).trace_id = Some(7);
    scenario.incoming(10, 100).deadline = Some(500 * MS);
    scenario.outgoing(20, 21).trace_id = Some(7);
    scenario.outgoing(30, 31).deadline = Some(500 * MS + 100);
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!(causes[2..], [Cause::Context(0), Cause::Inferred(1)]);
    assert_eq!(doubtful, [false; 4]);
}

#[test]
fn a_deadline_that_fits_by_chance_settles_nothing() {
    let mut scenario = Scenario::default();
    for nth in 0..50 {
        let at = 100 * nth;
        scenario.incoming(at, at + 30).deadline = Some((at + 1000) * MS);
        scenario.incoming(at + 10, at + 40).request = numbers(&[nth]);
        let call = scenario.outgoing(at + 12, at + 14);
        call.request = numbers(&[nth]);
        call.deadline = Some((at + if nth == 7 { 1000 } else { 1012 }) * MS);
    }
    assert_eq!(scenario.attribute().children, [0, 1, 0].repeat(50));
}

#[test]
fn a_long_poll_only_waits_but_a_slow_operation_works() {
    let causes_of = |seconds: &[u64]| {
        let mut scenario = Scenario::default();
        let mut now = 0;
        for seconds in seconds.repeat(3) {
            now = scenario.incoming(now, now + 1000 * seconds).end / MS;
        }
        scenario.attribute().causes
    };
    assert_eq!(causes_of(&[30, 2, 30, 17, 0, 30]), [Cause::LongLived; 18]);
    assert_eq!(causes_of(&[30, 2, 25, 17, 0, 28]), [Cause::Outside; 18]);
    assert_eq!(causes_of(&[2; 6]), [Cause::Outside; 18]);
}

#[test]
fn an_open_stream_hides_nothing() {
    let mut scenario = Scenario::default();
    scenario.add("Proxy", "kv.Store/Watch", 0, 50 * MS).status = None;
    scenario.incoming(10, 20);
    scenario.outgoing(11, 12);
    scenario.outgoing(30, 31);
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!(causes, [Cause::LongLived, Cause::Outside, Cause::Inferred(1), Cause::Background]);
    assert!(!doubtful[1]);
}

#[test]
fn executions_that_overlap_a_gap_are_in_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10);
    scenario.incoming(20, 30);
    let gap = Gap::new(Some("Proxy".into()), "Store".into(), 25 * MS..26 * MS, 1);
    scenario.recording.gaps.push(gap);
    assert_eq!(scenario.attribute().doubtful, [false, true]);
}

#[test]
fn a_dropped_execution_still_puts_its_neighbour_in_doubt() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10).dropped = true;
    scenario.incoming(1, 10);
    scenario.outgoing(2, 3);
    scenario.incoming(20, 30);
    scenario.outgoing(21, 22).dropped = true;
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!((doubtful[1], doubtful[3], causes[4]), (true, false, Cause::Dropped));
}

#[test]
fn executions_in_different_replicas_do_not_compete() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 10).instance = Some("a".into());
    scenario.incoming(1, 10).instance = Some("b".into());
    scenario.outgoing(2, 3).caller_instance = Some("b".into());
    scenario.outgoing(2, 3).caller_instance = Some("a".into());
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert_eq!(causes[2..], [Cause::Inferred(1), Cause::Inferred(0)]);
    assert_eq!(doubtful, [false; 4]);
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
    let Outcome { causes, children, .. } = scenario.attribute();
    assert_eq!(causes.iter().filter(|cause| matches!(cause, Cause::Context(_))).count(), 5);
    assert_eq!((children[0], children[700], children.iter().sum()), (1, 1, 5));
}

#[test]
fn a_stream_is_long_lived_by_its_share_of_the_whole_recording() {
    let mut scenario = Scenario::default();
    scenario.add("Proxy", "kv.Store/Watch", 0, 90_000 * MS);
    scenario.add("Proxy", "kv.Store/Watch", MS, 2000 * MS).status = Some(Status::CANCELLED);
    scenario.add("Proxy", "kv.Store/Scan", 2 * MS, 20_000 * MS);
    scenario.incoming(100_000, 100_001);
    let causes = scenario.attribute().causes;
    assert_eq!(causes, [Cause::LongLived, Cause::LongLived, Cause::Outside, Cause::Outside]);
}
