//! Lets the concurrent threads of one request compete for workers, connections and cores.
//!
//! Threads that start together meet the same queue, so they get the same recorded waiting. And they
//! cannot end before each limit has served them all:
//!
//! ```text
//! repeat 100 times, in parallel      4 workers take at least 100 * 10 ms / 4 = 250 ms
//!   Db/Query()                       which takes 10 ms
//! ```

use seffer_proto::{Name, OperationId};

use super::{Chance, Interpreter, Observer, Thread, Times};
use crate::{Behaviour, Waiting};

/// What the threads of the outermost concurrent step have met so far.
#[derive(Default)]
pub(super) struct Contention<'a> {
    /// How many concurrent steps are running.
    depth: usize,
    /// How many executions were running when it began.
    outer_executions: usize,
    /// The queueing time and the slowdown of each operation.
    waits: Vec<(&'a OperationId, [f64; 2])>,
    demands: Vec<Demand<'a>>,
}

struct Demand<'a> {
    limit: Limit<'a>,
    /// The seconds that other requests are ahead.
    queued: f64,
    /// The seconds that all its workers, connections or cores are kept busy.
    busy: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Limit<'a> {
    Workers(&'a Name),
    Cores(&'a Name),
    Connections { caller: &'a Name, callee: &'a Name },
}

/// The start of a concurrent step, and each demand until then.
pub(super) struct Forked {
    start: f64,
    busy: Vec<f64>,
}

impl<'a> Contention<'a> {
    fn add(&mut self, limit: Limit<'a>, queued: f64, busy: f64) {
        match self.demands.iter_mut().find(|demand| demand.limit == limit) {
            Some(demand) => demand.busy += busy,
            None => self.demands.push(Demand { limit, queued, busy }),
        }
    }
}

impl<'a, C: Chance, O: Observer> Interpreter<'a, C, O> {
    /// The queueing time and the slowdown of an execution, as at the recorded load.
    pub(super) fn recorded_waiting(&mut self, behaviour: &'a Behaviour) -> [f64; 2] {
        let Some(Waiting { queued, slowdown, .. }) = &behaviour.waiting else { return [0.0; 2] };
        if self.times == Times::WithoutWaiting {
            return [0.0; 2];
        }
        let known = self.contention.waits.iter().find(|(it, _)| **it == behaviour.operation);
        if let Some(&(_, waiting)) = known {
            return waiting;
        }
        let [slowdown, queued] = [slowdown, queued].map(|time| self.time_from(time));
        if self.contention.depth > 0 {
            self.contention.waits.push((&behaviour.operation, [queued, slowdown]));
        }
        [queued, slowdown]
    }

    /// Notes that an execution has `queued`, and then held a worker for `seconds`, of which it
    /// `worked` some.
    pub(super) fn note_execution(
        &mut self,
        behaviour: &'a Behaviour,
        queued: f64,
        seconds: f64,
        worked: f64,
    ) {
        let name = &behaviour.operation.component;
        let Some(component) = self.is_contended().then(|| self.model.component(name)).flatten()
        else {
            return;
        };
        let replicas = f64::from(component.replicas);
        if let Some(workers) = component.workers
            && self.stack.iter().all(|outer| outer.component != *name)
        {
            let held = (seconds - component.latency).max(0.0);
            self.contention.add(Limit::Workers(name), queued, held / f64::from(workers) / replicas);
        }
        if let Some((cores, share)) = component.cpu(behaviour) {
            self.contention.add(Limit::Cores(name), queued, worked * share / cores / replicas);
        }
    }

    /// Notes that the current execution has called `callee` for `seconds`.
    pub(super) fn note_call(&mut self, callee: &'a Name, seconds: f64) {
        let caller = &self.current().component;
        if self.is_contended()
            && let Some(component) = self.model.component(caller)
            && let Some(pool) = component.pools.iter().find(|pool| pool.callee == *callee)
        {
            // The caller's executions within the concurrent step may be on different replicas.
            let is_spread = self.stack.len() > self.contention.outer_executions;
            let size = f64::from(pool.connections)
                * if is_spread { component.replicas.into() } else { 1.0 };
            self.contention.add(Limit::Connections { caller, callee }, 0.0, seconds / size);
        }
    }

    /// Begins a concurrent step.
    pub(super) fn begin_threads(&mut self, at_most: usize, thread: &Thread) -> Forked {
        self.observer.forked(at_most);
        if self.contention.depth == 0 {
            self.contention.outer_executions = self.stack.len();
        }
        self.contention.depth += 1;
        let busy = self.contention.demands.iter().map(|demand| demand.busy).collect();
        Forked { start: thread.seconds, busy }
    }

    /// Ends a concurrent step. `thread` has waited for its slowest thread.
    pub(super) fn join_threads(&mut self, forked: Forked, thread: &mut Thread) {
        let before = forked.busy.into_iter().chain(std::iter::repeat(0.0));
        let demands =
            self.contention.demands.iter().zip(before).filter(|(it, before)| it.busy > *before);
        let served = demands.map(|(it, before)| it.queued + it.busy - before).fold(0.0, f64::max);
        if forked.start + served > thread.seconds {
            self.observer.contended(self.current(), thread.seconds..forked.start + served);
            thread.seconds = forked.start + served;
        }
        self.contention.depth -= 1;
        if self.contention.depth == 0 {
            self.contention.waits.clear();
            self.contention.demands.clear();
        }
    }

    /// Runs `steps` that nothing waits for, so their demands delay no other thread.
    pub(super) fn without_contention<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.contention);
        let result = steps(self);
        self.contention = outer;
        result
    }

    /// Whether threads compete here. In a simulation, that is left to the scheduler.
    fn is_contended(&self) -> bool {
        self.contention.depth > 0 && self.times != Times::WithoutWaiting
    }
}
