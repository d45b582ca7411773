//! Keeps the times of executions, in bounded memory.
//!
//! Queueing shows only among neighbours, so a random sample will not do. Each replica's executions
//! are cut into chunks. The busiest chunks stay whole, for the search. Of the others, only the
//! sampled executions stay, with those that ran beside them, so that their waiting can be told.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use seffer_proto::{Name, OperationId};

use super::arrivals::Arrivals;
use crate::attribution::{Attributed, Flaw};
use crate::execution::{Execution, join_intervals, meets_any};

/// A chunk ends when it has this many visits, or this many calls.
const CHUNK_VISITS: usize = 8192;
const CHUNK_CALLS: usize = 65_536;
/// A component's whole chunks have at most about this many visits and calls together.
const WHOLE_SIZE: usize = 40_000;
/// A visit keeps at most this many of its calls.
const MAX_CALLS: usize = 128;

/// The times of one execution. Operations are given by their numbers.
pub(super) struct Visit {
    /// The number of its call.
    pub(super) number: usize,
    pub(super) operation: u32,
    pub(super) time: Range<u64>,
    pub(super) calls: Box<[Outgoing]>,
    /// Whether it made further calls, which are not kept.
    pub(super) is_cut: bool,
    /// Whether its own time says anything. One that failed may have been given up in the queue.
    pub(super) is_evidence: bool,
    /// It is alive as long as a sample holds the execution.
    sampled: Weak<Execution>,
}

/// A call that a visit made.
pub(super) struct Outgoing {
    pub(super) operation: u32,
    pub(super) time: Range<u64>,
    pub(super) transit: u64,
}

impl Visit {
    pub(super) fn is_sampled(&self) -> bool {
        self.sampled.strong_count() > 0
    }
}

/// Where an execution ran, and how it came there.
pub(crate) struct Serving {
    instance: Option<Name>,
    is_from_outside: bool,
    is_timed_by_caller: bool,
}

impl Serving {
    pub(crate) fn of(call: &Attributed) -> Self {
        Self {
            instance: call.instance.clone(),
            is_from_outside: call.caller.is_none(),
            is_timed_by_caller: call.is_timed_by_caller,
        }
    }
}

/// The visits of all components.
#[derive(Default)]
pub(crate) struct Visits {
    numbers: HashMap<OperationId, u32>,
    operations: Vec<OperationId>,
    components: BTreeMap<Name, ComponentVisits>,
}

#[derive(Default)]
pub(super) struct ComponentVisits {
    /// Whether a recording lacks some of its executions.
    pub(super) is_sampled: bool,
    /// Whether it has reported no time of its own.
    pub(super) is_timed_by_callers: bool,
    /// Whether its replicas took turns in some recording.
    pub(super) is_round_robin: bool,
    /// Whether requests from outside came in bunches in some recording.
    pub(super) has_bunches: bool,
    /// The first arrivals in the current recording.
    arrivals: Arrivals,
    /// The replicas in the current recording.
    current: BTreeMap<Option<Name>, Replica>,
    /// The most replicas that were in use at a time in an earlier recording.
    replicas: u32,
    /// The busiest chunk comes first.
    whole: Vec<Chunk>,
    thinned: Vec<Chunk>,
    /// The size of the thinned chunks when they were last thinned out together.
    thinned_size: usize,
}

struct Replica {
    /// Its position among the replicas, by their first executions.
    number: usize,
    executions: u64,
    /// From its first execution to its last.
    time: Range<u64>,
    chunk: Chunk,
}

/// Visits of one replica that ended one after another.
#[derive(Default)]
struct Chunk {
    visits: Vec<Visit>,
    calls: usize,
    /// How many of them arrived while another was open. It is set when the chunk ends.
    crowded: usize,
}

impl Visits {
    /// Adds an execution, after the samples have taken it or not.
    pub(crate) fn add(&mut self, serving: Serving, execution: &Arc<Execution>, flaw: Option<Flaw>) {
        let Execution { call, children, weight, .. } = &**execution;
        let operation = self.number(&call.operation);
        let calls = children.iter().take(MAX_CALLS).map(|child| Outgoing {
            operation: self.number(&child.operation),
            time: child.start..child.end,
            transit: child.transit,
        });
        let is_held = Arc::strong_count(execution) > 1;
        let visit = Visit {
            number: call.number,
            operation,
            time: call.start..call.end,
            calls: calls.collect(),
            is_cut: children.len() > MAX_CALLS,
            is_evidence: !call.failed() && !matches!(flaw, Some(Flaw::Gap | Flaw::Incomplete)),
            sampled: if is_held { Arc::downgrade(execution) } else { Weak::new() },
        };
        let new = || ComponentVisits { is_timed_by_callers: true, ..ComponentVisits::default() };
        let component = self.components.entry(call.operation.component.clone()).or_insert_with(new);
        component.is_timed_by_callers &= serving.is_timed_by_caller;
        component.is_sampled |= *weight != 1.0;
        component.add(serving, visit);
    }

    /// Ends a recording. If it `is_sampled`, it lacks executions.
    pub(crate) fn end_recording(&mut self, is_sampled: bool) {
        for component in self.components.values_mut().filter(|it| !it.current.is_empty()) {
            component.is_sampled |= is_sampled;
            let replicas = std::mem::take(&mut component.current);
            // A replica that has taken over from another is no further one.
            let in_use = |at: u64| {
                replicas.values().filter(|it| (it.time.start..=it.time.end).contains(&at)).count()
            };
            let most = replicas.values().map(|replica| in_use(replica.time.start)).max();
            // Nor is one that gets few calls. This is the inverse of Simpson's index.
            let pairs = |count: u64| count as f64 * count.saturating_sub(1) as f64;
            let alike: f64 = replicas.values().map(|it| pairs(it.executions)).sum();
            let even = pairs(replicas.values().map(|it| it.executions).sum()) / alike;
            let count = (most.unwrap_or(0) as u32).min(even.round() as u32);
            component.replicas = component.replicas.max(count);
            let arrivals = std::mem::take(&mut component.arrivals);
            component.is_round_robin |= count > 1 && arrivals.take_turns(count);
            component.has_bunches |= arrivals.come_in_bunches();
            for replica in replicas.into_values() {
                component.end_chunk(replica.chunk);
            }
        }
    }

    /// Notes that all recordings may lack executions.
    pub(crate) fn mark_sampled(&mut self) {
        for component in self.components.values_mut() {
            component.is_sampled = true;
        }
    }

    /// The operations in the order of their numbers, and the visits of each component.
    pub(super) fn finish(self) -> (Vec<OperationId>, BTreeMap<Name, ComponentVisits>) {
        (self.operations, self.components)
    }

    fn number(&mut self, operation: &OperationId) -> u32 {
        if let Some(&number) = self.numbers.get(operation) {
            return number;
        }
        let number = self.operations.len() as u32;
        self.operations.push(operation.clone());
        self.numbers.insert(operation.clone(), number);
        number
    }
}

impl ComponentVisits {
    pub(super) fn replicas(&self) -> u32 {
        self.replicas.clamp(1, seffer_model::Component::MAX_REPLICAS)
    }

    /// The chunks that are whole, each sorted by arrival.
    pub(super) fn busiest(&self) -> impl Iterator<Item = &[Visit]> {
        self.whole.iter().map(|chunk| &chunk.visits[..])
    }

    /// Chunks that together have all sampled executions and their neighbours.
    pub(super) fn all(&self) -> impl Iterator<Item = &[Visit]> {
        self.whole.iter().chain(&self.thinned).map(|chunk| &chunk.visits[..])
    }

    fn add(&mut self, serving: Serving, visit: Visit) {
        let number = self.current.len();
        let new =
            || Replica { number, executions: 0, time: visit.time.clone(), chunk: Chunk::default() };
        let Replica { number, executions, time, chunk } =
            self.current.entry(serving.instance).or_insert_with(new);
        self.arrivals.add(visit.time.start, *number, serving.is_from_outside);
        *executions += 1;
        *time = time.start.min(visit.time.start)..time.end.max(visit.time.end);
        chunk.calls += visit.calls.len();
        chunk.visits.push(visit);
        if chunk.visits.len() >= CHUNK_VISITS || chunk.calls >= CHUNK_CALLS {
            let full = std::mem::take(chunk);
            self.end_chunk(full);
        }
    }

    fn end_chunk(&mut self, mut chunk: Chunk) {
        chunk.visits.sort_unstable_by_key(|visit| (visit.time.start, visit.number));
        let mut busy_until = 0;
        for Visit { time, .. } in &chunk.visits {
            chunk.crowded += usize::from(time.start < busy_until);
            busy_until = busy_until.max(time.end);
        }
        let position = self.whole.partition_point(|other| other.crowded >= chunk.crowded);
        self.whole.insert(position, chunk);
        while self.whole.len() > 1 && size(&self.whole) > WHOLE_SIZE {
            self.thinned.extend(self.whole.pop().map(Chunk::thinned));
        }
        // Samples keep giving up old executions for new ones.
        if size(&self.thinned) > 2 * self.thinned_size {
            let chunks = self.thinned.drain(..).map(Chunk::thinned);
            self.thinned = chunks.filter(|chunk| !chunk.visits.is_empty()).collect();
            self.thinned_size = size(&self.thinned);
        }
    }
}

impl Chunk {
    /// Only the visits that are sampled, or ran beside one that is.
    fn thinned(mut self) -> Self {
        let sampled = self.visits.iter().filter(|visit| visit.is_sampled());
        let mut times: Vec<_> = sampled.map(|visit| visit.time.clone()).collect();
        join_intervals(&mut times);
        self.visits.retain(|visit| meets_any(&times, visit.time.start, visit.time.end));
        self.visits.shrink_to_fit();
        self.calls = self.visits.iter().map(|visit| visit.calls.len()).sum();
        self
    }
}

fn size(chunks: &[Chunk]) -> usize {
    chunks.iter().map(|chunk| chunk.visits.len() + chunk.calls).sum()
}
