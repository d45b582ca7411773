use std::cell::Cell;

use seffer_trace::{Detail, Entry};

use super::*;
use crate::hash::splitmix64;

fn count(causes: &[Cause], is_counted: fn(&Cause) -> bool) -> usize {
    causes.iter().filter(|cause| is_counted(cause)).count()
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
    let causes = scenario.attribute().causes;
    assert!(causes.chunks(3).all(|nth| matches!(nth, [_, Cause::Inferred(_), Cause::Background])));
}

#[test]
fn a_poll_that_meets_a_few_short_executions_by_chance_is_background() {
    let mut scenario = Scenario::default();
    for nth in 0..40 {
        let at = 200 * nth;
        scenario.incoming(at, at + 3);
        scenario.outgoing(at + if nth % 8 == 0 { 1 } else { 100 }, at + 101);
    }
    assert!(scenario.attribute().causes.chunks(2).all(|nth| nth[1] == Cause::Background));
}

/// Attributes 300 executions of 10 to 16 ms without a pause, and calls without context at `times`.
fn saturated(times: impl Fn(&[(u64, u64)]) -> Vec<u64>) -> Outcome {
    let mut scenario = Scenario::default();
    let mut spans = Vec::new();
    let mut now = 0;
    for nth in 0..300 {
        let end = now + 10 + splitmix64(1, nth) % 7;
        let parent = scenario.incoming(now, end).id;
        scenario.outgoing(now + 1, now + 2).parent = Some(parent);
        spans.push((now, end));
        now = end;
    }
    for at in times(&spans) {
        scenario.outgoing(at, at + 1).operation.method = "kv.Store/Other".into();
    }
    scenario.attribute()
}

#[test]
fn a_timer_is_known_by_its_rhythm_in_a_component_that_is_never_idle() {
    let Outcome { causes, doubtful, .. } =
        saturated(|_| (1..70).map(|beat| 50 * beat + beat % 3).collect());
    assert_eq!(count(&causes, |cause| *cause == Cause::Background), 69);
    assert!(!doubtful.contains(&true));
}

#[test]
fn calls_that_keep_the_pace_of_requests_are_no_timer() {
    for every in [1, 5] {
        let Outcome { causes, .. } =
            saturated(|spans| spans.iter().step_by(every).map(|(_, end)| end - 2).collect());
        assert!(!causes.contains(&Cause::Background), "{every}");
    }
}

#[test]
fn a_rare_call_of_a_service_that_is_often_idle_is_no_timer() {
    let mut scenario = Scenario::default();
    for nth in 0..20_000 {
        scenario.incoming(20 * nth, 20 * nth + 10);
        scenario.outgoing(20 * nth + 1, 20 * nth + 2);
    }
    for nth in [3, 4000, 9001] {
        scenario.outgoing(20 * nth + 5, 20 * nth + 6).operation.method = "kv.Store/Rare".into();
    }
    let Outcome { causes, doubtful, .. } = scenario.attribute();
    assert!(!causes.contains(&Cause::Background) && !doubtful.contains(&true));
}

/// Counts the calls that the current pass has read.
struct Counting<'a> {
    source: RecordingSource,
    read: &'a Cell<usize>,
}

impl Source for Counting<'_> {
    fn rewind(&mut self, detail: Detail) -> Result<(), TraceError> {
        self.read.set(0);
        self.source.rewind(detail)
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, TraceError> {
        let entry = self.source.next_entry()?;
        self.read.set(self.read.get() + usize::from(matches!(entry, Some(Entry::Begun(_)))));
        Ok(entry)
    }

    fn schema(&self) -> &Schema {
        self.source.schema()
    }

    fn sample_rate(&self) -> Option<f64> {
        None
    }
}

#[test]
fn few_calls_are_held_of_a_busy_service_with_a_poll_and_no_context() {
    let mut scenario = Scenario::default();
    for nth in 0..30_000 {
        let at = 10 * nth;
        scenario.incoming(at, at + 10);
        scenario.outgoing(at + 1, at + 2).request = Value::Message(Message::opaque(100 + nth));
    }
    for beat in 1..290 {
        let at = 1003 * beat;
        scenario.outgoing(at, at + 1).request = Value::Message(Message::opaque(9));
    }
    let read = Cell::new(0);
    let mut source = Counting { source: RecordingSource::new(scenario.recording), read: &read };
    let mut causes = Vec::new();
    let mut most_held = 0;
    let mut sink = |call: Attributed| {
        assert_eq!(call.flaw, None);
        most_held = most_held.max(read.get() - causes.len());
        causes.push(call.cause);
    };
    Attribution::new(&mut source).unwrap().run(0, 1, &mut sink).unwrap();
    assert_eq!(count(&causes, |cause| *cause == Cause::Background), 289);
    assert_eq!(count(&causes, |cause| matches!(cause, Cause::Inferred(_))), 30_000);
    assert!((3..20).contains(&most_held), "{most_held}");
}
