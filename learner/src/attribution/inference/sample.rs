//! Takes the sample that a component's model is learned from: a few windows of consecutive steps,
//! spread evenly over the recording and over the replicas.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::lookahead::Step;
use super::observation::Observation;
use super::traffic::Traffic;

/// A sample has this many windows, unless it is the whole recording.
const WINDOWS: usize = 4;

/// The steps of one replica during some time.
pub(super) type Window = Vec<Step>;

/// What the second pass finds out about one component.
pub(super) struct Sample {
    pub(super) windows: Vec<Window>,
    pub(super) traffic: Traffic,
    /// How many calls the component served or made in the whole recording.
    pub(super) calls: usize,
    /// How many calls a window has.
    window_calls: usize,
    replicas: BTreeMap<usize, Replica>,
}

#[derive(Default)]
struct Replica {
    /// The position of its next call, if the calls of all replicas were laid end to end.
    position: usize,
    running: BTreeMap<usize, Arc<Observation>>,
    /// Its open window.
    window: Option<usize>,
}

impl Sample {
    /// An empty sample of about `size` calls. `replicas` gives each one's number and its calls.
    pub(super) fn new(replicas: impl Iterator<Item = (usize, usize)>, size: usize) -> Self {
        let mut calls = 0;
        let mut positioned = BTreeMap::new();
        for (number, own_calls) in replicas {
            positioned.insert(number, Replica { position: calls, ..Replica::default() });
            calls += own_calls;
        }
        Self {
            windows: Vec::new(),
            traffic: Traffic::default(),
            calls,
            window_calls: size.div_ceil(WINDOWS),
            replicas: positioned,
        }
    }

    pub(super) fn add(&mut self, number: usize, step: Step) {
        let replica = self.replicas.entry(number).or_default();
        self.traffic.add(number, &step, replica.running.len());
        if !matches!(step, Step::End(..)) {
            let period = self.calls.div_ceil(WINDOWS).max(1);
            if replica.position % period >= self.window_calls {
                replica.window = None;
            } else if replica.window.is_none() {
                replica.window = Some(self.windows.len());
                self.windows.push(replica.running.values().map(already_running).collect());
            }
            replica.position += 1;
        }
        match &step {
            Step::Begin(call) => _ = replica.running.insert(call.number, call.clone()),
            Step::End(number, _) => _ = replica.running.remove(number),
            Step::CallFor(..) | Step::Call(..) => {}
        }
        if let Some(window) = replica.window {
            self.windows[window].push(step);
        }
    }
}

/// An execution that began before its window competes for calls, but lacks its first ones. Without
/// its messages, it is modelled apart from the whole executions.
fn already_running(call: &Arc<Observation>) -> Step {
    let time = call.served.clone();
    Step::Begin(Arc::new(Observation::without_messages(call.number, call.operation, time)))
}
