//! Observes a run of the interpreter, and writes down its tasks for the scheduler.
//!
//! A call becomes these tasks, of which those without a limit or a time are left out:
//!
//! ```text
//! take a connection, transit, take a worker, the callee's steps, release it, transit, release it
//! ```

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId, Value};

use super::{Limit, Resource};
use crate::schedule::{Place, Task};
use crate::{Behaviour, Call, Component, Formula, Model, Observer, Outcome, Scope};

/// What one request does if nothing is in its way.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub(super) tasks: Vec<Task>,
    /// The number of its tasks at any depth.
    pub(super) size: usize,
    /// Its response time.
    pub(super) seconds: f64,
    /// The seconds for which it keeps each station busy.
    pub(super) demands: BTreeMap<usize, f64>,
}

/// The stations that plans refer to, by their positions. Each component that is reached has one for
/// its workers, even if those are unlimited, as that shows how many executions it runs at once.
#[derive(Clone, Debug, Default)]
pub(super) struct Stations {
    pub(super) limits: Vec<Limit>,
    positions: BTreeMap<(Name, Resource), usize>,
}

impl Stations {
    fn position(&mut self, component: &Component, resource: Resource, size: f64) -> usize {
        let Component { name, replicas, .. } = component;
        *self.positions.entry((name.clone(), resource.clone())).or_insert_with(|| {
            let limit = Limit { component: name.clone(), resource, size, replicas: *replicas };
            self.limits.push(limit);
            self.limits.len() - 1
        })
    }
}

pub(super) struct Planner<'a> {
    model: &'a Model,
    stations: &'a mut Stations,
    plan: Plan,
    /// The tasks of the threads that enclose the current one, whose tasks are in `plan`.
    outer_threads: Vec<Vec<Task>>,
    executions: Vec<Execution>,
    calls: Vec<OpenCall>,
    /// The transit time of the call that is about to begin.
    transit: f64,
    begun: u32,
}

/// An execution that is running.
struct Execution {
    component: Name,
    number: u32,
    /// It has no worker of its own if its component is already working on the request.
    worker: Option<Place>,
    /// Its cores, and the CPU seconds that it uses per second of own time.
    cores: Option<(Place, f64)>,
    /// The part of its coming own time that has already been planned, as a limit's latency.
    planned: f64,
    latency: f64,
}

struct OpenCall {
    transit: f64,
    /// The connection, and its latency.
    connection: Option<(Place, f64)>,
    /// The number of executions that were running when it began.
    depth: usize,
}

impl<'a> Planner<'a> {
    pub(super) fn new(model: &'a Model, stations: &'a mut Stations) -> Self {
        Self {
            model,
            stations,
            plan: Plan::default(),
            outer_threads: Vec::new(),
            executions: Vec::new(),
            calls: Vec::new(),
            transit: 0.0,
            begun: 0,
        }
    }

    /// The plan of the run, whose request ended with `outcome`.
    pub(super) fn finish(mut self, outcome: &Outcome) -> Plan {
        self.leave(outcome);
        Plan { seconds: outcome.seconds, ..self.plan }
    }

    fn push(&mut self, task: Task) {
        self.plan.size += 1;
        self.plan.tasks.push(task);
    }

    fn delay(&mut self, seconds: f64) {
        if let Some(Task::Delay(last)) = self.plan.tasks.last_mut() {
            *last += seconds;
        } else if seconds > 0.0 {
            self.push(Task::Delay(seconds));
        }
    }

    fn add_demand(&mut self, place: Place, seconds: f64) {
        *self.plan.demands.entry(place.station).or_default() += seconds;
    }

    /// Ends the innermost execution.
    fn leave(&mut self, outcome: &Outcome) {
        if let Some(Execution { worker: Some(worker), latency, planned, .. }) =
            self.executions.pop()
        {
            self.push(Task::Release(worker));
            self.add_demand(worker, (outcome.seconds + planned - latency).max(0.0));
        }
    }

    /// The connection that the innermost execution needs to call `callee`, and its latency.
    fn connection(&mut self, callee: &Name) -> Option<(Place, f64)> {
        let caller = self.executions.last()?;
        let component = self.model.component(&caller.component)?;
        let pool = component.pools.iter().find(|pool| pool.callee == *callee)?;
        let resource = Resource::Connections(callee.clone());
        let station = self.stations.position(component, resource, pool.connections.into());
        let mut held = self.calls.iter().filter_map(|call| call.connection);
        if held.any(|(place, _)| place.station == station) {
            return None;
        }
        Some((Place { station, execution: caller.number }, pool.latency))
    }
}

impl Observer for Planner<'_> {
    fn entered(&mut self, behaviour: &Behaviour, _: &dyn Scope) {
        let name = &behaviour.operation.component;
        let unknown = Component::new(name.clone());
        let component = self.model.component(name).unwrap_or(&unknown);
        let outer = self.executions.iter().find(|outer| outer.component == *name);
        let is_reentered = outer.is_some();
        let number = outer.map_or(self.begun, |outer| outer.number);
        self.begun += 1;

        let mut place = |resource, size| {
            let station = self.stations.position(component, resource, size);
            Place { station, execution: number }
        };
        let workers = component.workers.map_or(f64::INFINITY, f64::from);
        let worker = (!is_reentered).then(|| place(Resource::Workers, workers));
        let cores = component.cpu(behaviour).map(|(size, share)| {
            // Own time was measured on the available cores, so it cannot have used more.
            let most = component.available_cores.map_or(share, |cores| cores.max(1.0));
            (place(Resource::Cores, size), share.min(most))
        });
        let latency = if is_reentered { 0.0 } else { component.latency };
        if let Some(worker) = worker {
            self.delay(latency);
            self.push(Task::Acquire(worker));
        }
        let component = name.clone();
        self.executions.push(Execution {
            component,
            number,
            worker,
            cores,
            planned: latency,
            latency,
        });
    }

    fn worked(&mut self, _: &OperationId, _: &Formula, seconds: f64) {
        let Some(execution) = self.executions.last_mut() else { return };
        let rest = (seconds - execution.planned).max(0.0);
        execution.planned -= seconds - rest;
        let Some((at, share)) = execution.cores else { return self.delay(rest) };
        let computing = rest.min(seconds * share);
        if computing > 0.0 {
            let cores = share.max(1.0);
            self.push(Task::Compute { at, seconds: computing, cores });
            self.add_demand(at, computing * cores);
        }
        self.delay(rest - computing);
    }

    fn in_transit(&mut self, seconds: f64) {
        self.transit = seconds;
    }

    fn calling(&mut self, call: &Call, _: &Value, _: f64) -> Option<Outcome> {
        let transit = std::mem::take(&mut self.transit);
        let connection = self.connection(&call.operation.component);
        if let Some((place, _)) = connection {
            self.push(Task::Acquire(place));
        }
        self.delay(transit / 2.0);
        self.calls.push(OpenCall { transit, connection, depth: self.executions.len() });
        None
    }

    fn returned(&mut self, _: &OperationId, _: &Value, outcome: &Outcome) {
        let Some(OpenCall { transit, connection, depth }) = self.calls.pop() else { return };
        // A call that is nested too deeply has no execution.
        if self.executions.len() > depth {
            self.leave(outcome);
        }
        self.delay(transit / 2.0);
        if let Some((place, latency)) = connection {
            self.delay(latency);
            self.push(Task::Release(place));
            self.add_demand(place, transit + outcome.seconds + latency);
            self.executions[depth - 1].planned += latency;
        }
    }

    fn forked(&mut self, at_most: usize) {
        self.push(Task::Parallel { at_most, branches: Vec::new() });
    }

    fn thread_began(&mut self) {
        self.outer_threads.push(std::mem::take(&mut self.plan.tasks));
    }

    fn thread_ended(&mut self, is_detached: bool) {
        let outer = self.outer_threads.pop().unwrap_or_default();
        let tasks = std::mem::replace(&mut self.plan.tasks, outer);
        if is_detached {
            self.push(Task::Detached(tasks));
        } else if let Some(Task::Parallel { branches, .. }) = self.plan.tasks.last_mut() {
            branches.push(tasks);
            self.plan.size += 1;
        }
    }
}
