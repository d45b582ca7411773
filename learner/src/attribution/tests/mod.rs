//! Made-up recordings of a proxy and its store, whose true parents are known.

mod context;
mod crowds;
mod timers;

use std::collections::HashMap;

use seffer_proto::{List, Message, Value};
use seffer_trace::Call;

use super::*;

const MS: u64 = 1_000_000;

#[derive(Default)]
struct Scenario {
    recording: Recording,
    /// The true parents that no context names.
    hidden: HashMap<CallId, CallId>,
}

/// What was decided for each call, by start.
struct Outcome {
    causes: Vec<Cause>,
    doubtful: Vec<bool>,
    children: Vec<usize>,
}

/// How attribution did.
#[derive(Debug)]
struct Accuracy {
    /// The share of the outgoing calls that have their true parent, or none if they have none.
    right: f64,
    /// The share of the incoming calls that it is sure of.
    sure: f64,
    /// How many sure ones do not have calls of the true contents.
    sure_and_wrong: usize,
}

impl Scenario {
    /// Times are nanoseconds here, and milliseconds in `incoming` and `outgoing`.
    fn add(&mut self, component: &str, method: &str, start: u64, end: u64) -> &mut Call {
        let id = CallId(self.recording.calls.len() as u64);
        self.recording.calls.push(Call::new(id, OperationId::new(component, method), start, end));
        self.recording.calls.last_mut().unwrap()
    }

    fn incoming(&mut self, start: u64, end: u64) -> &mut Call {
        self.add("Proxy", "kv.Store/Get", start * MS, end * MS)
    }

    fn outgoing(&mut self, start: u64, end: u64) -> &mut Call {
        let call = self.add("Store", "kv.Store/Get", start * MS, end * MS);
        call.caller = Some("Proxy".into());
        call
    }

    fn attribute(&self) -> Outcome {
        let mut source = RecordingSource::new(self.recording.clone());
        let mut calls = Vec::new();
        Attribution::new(&mut source).unwrap().run(0, 1, &mut |call| calls.push(call)).unwrap();
        calls.sort_by_key(|call| call.execution.number);
        assert_eq!(calls.len(), self.recording.calls.len());
        Outcome {
            causes: calls.iter().map(|call| call.cause).collect(),
            doubtful: calls.iter().map(|call| call.flaw.is_some()).collect(),
            children: calls.iter().map(|call| call.execution.children.len()).collect(),
        }
    }

    fn accuracy(&self) -> Accuracy {
        let call = |id: CallId| &self.recording.calls[id.0 as usize];
        let (outgoing, incoming): (Vec<_>, Vec<_>) = attribute(self.recording.clone(), 1)
            .into_iter()
            .filter(|decided| !call(decided.call).dropped)
            .partition(|decided| call(decided.call).caller.is_some());
        let truth = |id| self.hidden.get(&id).copied().or(call(id).parent);
        let mut contents: HashMap<Option<CallId>, [Vec<_>; 2]> = HashMap::new();
        for decided in &outgoing {
            let Call { operation, request, reply, .. } = call(decided.call);
            for (side, parent) in [truth(decided.call), decided.parent].into_iter().enumerate() {
                contents.entry(parent).or_default()[side].push((operation, request, reply));
            }
        }
        let sure = incoming.iter().filter(|it| it.is_sure);
        let is_wrong = |it: &&Parentage| contents.get(&Some(it.call)).is_some_and(|[a, b]| a != b);
        let right = outgoing.iter().filter(|it| it.parent == truth(it.call)).count();
        Accuracy {
            right: right as f64 / outgoing.len() as f64,
            sure: sure.clone().count() as f64 / incoming.len() as f64,
            sure_and_wrong: sure.filter(is_wrong).count(),
        }
    }
}

/// A message with a list of numbers.
fn numbers(values: &[u64]) -> Value {
    let list = List::new(values.iter().copied().map(Value::Uint).collect());
    Value::Message(Message::new(0, vec![("numbers".into(), Value::List(list))]))
}
