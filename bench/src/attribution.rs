//! Measures attribution: it hides the true parents of recorded calls, and compares them with those
//! that are inferred.

use std::collections::{BTreeMap, HashMap};

use seffer_proto::Name;
use seffer_trace::{Call, CallId, Recording};

/// A recording without its context, and the truth that the context told.
pub struct Blindfold {
    /// The calls, without parents and trace ids.
    pub recording: Recording,
    parents: HashMap<CallId, CallId>,
}

/// How well the calls of one recording were attributed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// The mean number of executions that were running in the caller when a call began.
    pub concurrency: f64,
    /// The calls that a recorded component made.
    pub calls: usize,
    /// Those that were given their true parent, or none if they have none.
    pub right_calls: usize,
    /// The executions of the components that make calls.
    pub executions: usize,
    /// Those that attribution is sure of.
    pub sure: usize,
    /// The sure ones that have their true calls, or calls of equal content in their place.
    pub right_sure: usize,
}

impl Blindfold {
    /// Hides the context of all calls. Each is timed as a tap beside its caller would see it.
    pub fn new(mut recording: Recording) -> Self {
        let mut parents = HashMap::new();
        for call in &mut recording.calls {
            parents.extend(call.parent.take().map(|parent| (call.id, parent)));
            call.trace_id = None;
            if let Some(time) = call.caller_time.take() {
                call.start = time.start;
                call.end = time.end;
            }
        }
        Self { recording, parents }
    }

    /// Keeps only the calls that `component` served or made.
    pub fn keep_component(&mut self, component: &str) {
        let is_it = |name: &Name| **name == *component;
        let calls = &mut self.recording.calls;
        calls.retain(|call| is_it(&call.operation.component) || call.caller.iter().any(is_it));
        for call in calls {
            call.caller.take_if(|caller| !is_it(caller));
        }
    }

    /// Brings the requests `factor` times closer together. Each keeps its own timing.
    pub fn crowd(&mut self, factor: f64) {
        let calls = &mut self.recording.calls;
        let starts: HashMap<_, _> = calls.iter().map(|call| (call.id, call.start)).collect();
        for call in calls {
            let ancestors = std::iter::successors(Some(&call.id), |id| self.parents.get(id));
            let arrival = ancestors.map_while(|id| starts.get(id)).last().copied().unwrap_or(0);
            let moved = |time: u64| (arrival as f64 / factor) as u64 + time.saturating_sub(arrival);
            call.deadline = call.deadline.map(moved);
            call.start = moved(call.start);
            call.end = moved(call.end);
        }
    }

    /// Attributes the calls, and compares the result with the truth.
    pub fn score(&self, seed: u64) -> Score {
        let calls: HashMap<_, _> = self.recording.calls.iter().map(|it| (it.id, it)).collect();
        let decided = seffer_learner::attribute(self.recording.clone(), seed);
        let mut score = Score { concurrency: self.concurrency(), ..Score::default() };
        let mut true_children: HashMap<CallId, Vec<&Call>> = HashMap::new();
        let mut children: HashMap<CallId, Vec<&Call>> = HashMap::new();
        let mut callers = Vec::new();
        for decision in &decided {
            let Some(&call) = calls.get(&decision.call) else { continue };
            let Some(caller) = &call.caller else { continue };
            if !callers.contains(&caller) {
                callers.push(caller);
            }
            let truth = self.parents.get(&call.id).copied();
            score.calls += 1;
            score.right_calls += usize::from(decision.parent == truth);
            for (parent, lists) in [(truth, &mut true_children), (decision.parent, &mut children)] {
                if let Some(parent) = parent {
                    lists.entry(parent).or_default().push(call);
                }
            }
        }
        for decision in &decided {
            let Some(call) = calls.get(&decision.call) else { continue };
            if !callers.contains(&&call.operation.component) {
                continue;
            }
            let [truth, found] = [&true_children, &children]
                .map(|lists| lists.get(&call.id).map_or(&[][..], Vec::as_slice));
            score.executions += 1;
            score.sure += usize::from(decision.is_sure);
            score.right_sure += usize::from(decision.is_sure && have_equal_contents(truth, found));
        }
        score
    }

    fn concurrency(&self) -> f64 {
        let mut changes: BTreeMap<&Name, [Vec<u64>; 2]> = BTreeMap::new();
        for call in &self.recording.calls {
            let [starts, ends] = changes.entry(&call.operation.component).or_default();
            starts.push(call.start);
            ends.push(call.end);
        }
        for times in changes.values_mut().flatten() {
            times.sort_unstable();
        }
        let mut running = Vec::new();
        for call in &self.recording.calls {
            if let Some(times) = call.caller.as_ref().and_then(|caller| changes.get(caller)) {
                let [begun, ended] =
                    times.each_ref().map(|times| times.partition_point(|&at| at <= call.start));
                running.push(begun - ended);
            }
        }
        running.iter().sum::<usize>() as f64 / running.len().max(1) as f64
    }
}

/// Whether the calls can be paired so that each pair has the same operation, messages and status.
fn have_equal_contents(truth: &[&Call], found: &[&Call]) -> bool {
    let mut unpaired = found.to_vec();
    for a in truth {
        let is_equal = |b: &&Call| {
            (&a.operation, &a.request, &a.reply, a.status)
                == (&b.operation, &b.request, &b.reply, b.status)
        };
        let Some(at) = unpaired.iter().position(is_equal) else { return false };
        unpaired.remove(at);
    }
    unpaired.is_empty()
}

impl Score {
    /// The shares of the calls that are right, of the executions that are sure, and of the sure
    /// ones that are right.
    pub fn shares(&self) -> [f64; 3] {
        let pairs = [
            (self.right_calls, self.calls),
            (self.sure, self.executions),
            (self.right_sure, self.sure),
        ];
        pairs.map(|(part, whole)| if whole == 0 { 1.0 } else { part as f64 / whole as f64 })
    }
}

#[cfg(test)]
mod tests {
    use seffer_proto::{Message, OperationId, Value};

    use super::*;

    /// Requests of 100 ns that begin at `starts`. Each makes a call after this `delay`, whose size
    /// tells it from the others.
    fn blindfold(starts: &[u64], delay: u64) -> Blindfold {
        let mut recording = Recording::default();
        for (&start, nth) in starts.iter().zip(0..) {
            let id = CallId(2 * nth);
            recording.calls.push(Call::new(
                id,
                OperationId::new("A", "a.A/Run"),
                start,
                start + 100,
            ));
            let get = OperationId::new("B", "a.B/Get");
            recording.calls.push(Call {
                caller: Some("A".into()),
                parent: Some(id),
                request: Value::Message(Message::opaque(nth)),
                ..Call::new(CallId(2 * nth + 1), get, start + delay, start + delay + 10)
            });
        }
        Blindfold::new(recording)
    }

    #[test]
    fn a_call_after_its_parent_counts_as_wrong() {
        assert_eq!(blindfold(&[0, 1000], 50).score(1).shares(), [1.0, 1.0, 1.0]);
        assert_eq!(blindfold(&[0, 1000], 500).score(1).shares(), [0.0, 1.0, 0.0]);
    }

    #[test]
    fn closer_requests_keep_their_own_timing() {
        let mut blindfold = blindfold(&[0, 1000], 50);
        assert_eq!(blindfold.concurrency(), 1.0);
        blindfold.crowd(50.0);
        let starts: Vec<_> = blindfold.recording.calls.iter().map(|call| call.start).collect();
        assert_eq!((starts, blindfold.concurrency()), (vec![0, 50, 20, 70], 2.0));
    }
}
