//! Finds each component's workers, cores and connection pools from the queueing in a recording, and
//! takes that queueing out of the executions.
//!
//! A hypothesis such as "2 workers" says how long each execution waited, and so what its own work
//! was. The right one makes that work simple, and independent of the crowd that it met.
//!
//! ```text
//! recorded      |------|                 own work: 8, 8 and 13 without a limit
//!                 |------|                         8, 2 and 8 with 1 worker
//!                   |·····------|                  8, 8 and 8 with 2 workers
//! ```

mod arrivals;
mod density;
mod discipline;
mod likelihood;
mod limit;
mod plausibility;
mod pool;
mod timeline;
mod visits;
mod waits;

use std::collections::BTreeMap;
use std::iter::zip;

use itertools::iproduct;
use rayon::prelude::*;
use seffer_model::units::percent;
use seffer_model::{
    Action, Balancing, Behaviour, Component, Concurrency, ConnectionPool, Step, Waiting,
};
use seffer_proto::{Name, OperationId};

use crate::execution::{Execution, seconds};
use crate::timing::CpuReadings;
use discipline::Discipline;
use limit::{Limit, Verdict};
use pool::Pool;
use timeline::Timeline;
use visits::ComponentVisits;
pub(crate) use visits::{Serving, Visits};
use waits::AllWaits;

/// A limit is taken only if at least this many executions or calls have waited for it.
const MIN_WAITED: usize = 50;
/// If the time outside a worker is longer than these nanoseconds, it is work and not the network.
const MAX_NETWORK_LATENCY: u64 = 2_000_000;
/// A load is steady if the variance of the number of open executions is below this share of its
/// mean. Random arrivals give 1 or more.
const STEADY: f64 = 0.3;

/// The limits of all components, and what they cost the sampled executions.
pub(crate) struct Limits {
    pub(crate) components: Vec<Component>,
    waits: AllWaits,
}

impl Limits {
    pub(crate) fn find(visits: Visits, cpu: &CpuReadings) -> Self {
        let demands = cpu.demands();
        let (operations, components) = visits.finish();
        let cpu_seconds: Vec<_> =
            operations.iter().map(|operation| Some(demands.get(operation)?.seconds)).collect();
        let has_bunches: Vec<bool> = components.values().map(|it| it.has_bunches).collect();
        let search = |(name, visits): (Name, ComponentVisits)| {
            let component = Component {
                replicas: visits.replicas(),
                balancing: if visits.is_round_robin {
                    Balancing::RoundRobin
                } else {
                    Balancing::Random
                },
                available_cores: cpu.available_cores(&name),
                ..Component::new(name)
            };
            ComponentSearch { component, operations: &operations }.run(&visits, &cpu_seconds)
        };
        let components: Vec<_> = components.into_iter().collect();
        let (mut components, each): (Vec<_>, Vec<_>) =
            components.into_par_iter().map(search).unzip();
        if components.iter().any(Component::has_limit) {
            for (component, _) in zip(&mut components, has_bunches).filter(|(_, has)| *has) {
                let doubt = "its requests came in bunches, while a simulation sends them one by one \
                             at random, and so shows less waiting";
                component.doubts.push(doubt.to_owned());
            }
        }
        let mut waits = AllWaits::default();
        each.into_iter().for_each(|of_component| waits.include(of_component));
        Self { components, waits }
    }

    /// Shortens `executions` by the time that they lost at limits, and returns that time. They are
    /// a sample of so many `recorded` ones.
    pub(crate) fn remove_waiting(
        &self,
        executions: &mut [Execution],
        recorded: u64,
    ) -> Option<Waiting> {
        self.waits.remove(executions, recorded)
    }

    /// A pool holds a parallel loop to its size, so the loop has no such limit of its own.
    pub(crate) fn leave_to_pools(&self, behaviour: &mut Behaviour) {
        let own = self.components.iter().find(|it| it.name == behaviour.operation.component);
        let pools = own.map_or(&[][..], |component| &component.pools);
        behaviour.visit_mut(&mut |step: &mut Step| {
            if let Action::Loop(run) = &mut step.action
                && let Concurrency::AtMost(lanes) = run.concurrency
            {
                let uses = |pool: &ConnectionPool, step: &Step| {
                    matches!(&step.action, Action::Call(call) if call.operation.component == pool.callee)
                };
                let mut alike = pools.iter().filter(|pool| pool.connections == lanes);
                if alike.any(|pool| run.body.iter().any(|step| uses(pool, step))) {
                    run.concurrency = Concurrency::Parallel;
                }
            }
        });
    }
}

struct ComponentSearch<'a> {
    component: Component,
    /// The operations that visits refer to by their positions.
    operations: &'a [OperationId],
}

impl ComponentSearch<'_> {
    /// `cpu_seconds` has the CPU time of one execution of each operation, where that was read.
    fn run(
        mut self,
        visits: &ComponentVisits,
        cpu_seconds: &[Option<f64>],
    ) -> (Component, AllWaits) {
        if visits.is_sampled {
            let doubt = "its calls were sampled, which hides queues, so no limit was looked for; \
                         record all calls for a minute";
            self.component.doubts.push(doubt.to_owned());
            return (self.component, AllWaits::default());
        }
        let timelines: Vec<Timeline> = visits.busiest().map(Timeline::new).collect();
        let verdict = Limit::find(&timelines, cpu_seconds);
        let is_unexplained = matches!(verdict, Verdict::Unexplained);
        let limit = match verdict {
            Verdict::Found(limit) if limit.discipline != Discipline::Workers => Some(limit),
            Verdict::Found(limit) if !self.is_rather_a_pool(&limit, visits, cpu_seconds) => {
                Some(limit)
            }
            _ => None,
        };
        let mut pools = self.pools(&timelines, limit.as_ref());
        pools.retain(|_, pool| limit.as_ref().is_none_or(|limit| !limit.implies(pool)));
        self.describe(&timelines, limit.as_ref(), &pools, is_unexplained);
        if let Some(limit) = &limit {
            self.add_doubts(limit, visits, &timelines, cpu_seconds);
        }
        let mut waits = AllWaits::default();
        if limit.is_some() || !pools.is_empty() {
            for timeline in visits.all().map(Timeline::new) {
                waits.add(&timeline, self.operations, limit.as_ref(), pools.values());
            }
        }
        (self.component, waits)
    }

    /// The pools that explain the waiting which `limit` leaves, by their callees.
    fn pools(&self, timelines: &[Timeline], limit: Option<&Limit>) -> BTreeMap<Name, Pool> {
        let mut callees: BTreeMap<&Name, Vec<u32>> = BTreeMap::new();
        for operation in timeline::called_operations(timelines) {
            let callee = &self.operations[operation as usize].component;
            if *callee != self.component.name {
                callees.entry(callee).or_default().push(operation);
            }
        }
        let lost: Vec<_> =
            timelines.iter().map(|timeline| limit::losses(limit, timeline)).collect();
        let find = |(callee, operations): (&Name, _)| {
            Some((callee.clone(), Pool::find(operations, timelines, &lost)?))
        };
        callees.into_iter().filter_map(find).collect()
    }

    /// Workers that spend nearly all their time in one callee look like connections to it. Work that
    /// is done before the wait tells the two apart; without any, this adds a doubt.
    fn is_rather_a_pool(
        &mut self,
        limit: &Limit,
        visits: &ComponentVisits,
        cpu_seconds: &[Option<f64>],
    ) -> bool {
        let mut timelines: Vec<Timeline> = visits.busiest().map(Timeline::new).collect();
        let mut pools = self.pools(&timelines, None);
        pools.retain(|_, pool| pool.size <= limit.size);
        let Some((callee, pool)) = pools.iter().find(|(_, pool)| pool.size == limit.size) else {
            // The wait for a smaller pool looks like one for workers too, so they must show without it.
            for (pool, timeline) in iproduct!(pools.values(), 0..timelines.len()) {
                let timeline = &mut timelines[timeline];
                for (interval, _) in pool.waits(timeline, &limit::losses(None, timeline)) {
                    timeline.intervals[interval].is_evidence = false;
                }
            }
            return !pools.is_empty()
                && !matches!(Limit::find(&timelines, cpu_seconds), Verdict::Found(_));
        };
        if limit.latency > MAX_NETWORK_LATENCY {
            return true;
        }
        if pool.is_always_busy() {
            self.component.doubts.push(format!(
                "its workers do little but call {callee}, so the limit of {} may be that of a \
                 connection pool",
                limit.size
            ));
        }
        false
    }

    fn add_doubts(
        &mut self,
        limit: &Limit,
        visits: &ComponentVisits,
        timelines: &[Timeline],
        cpu_seconds: &[Option<f64>],
    ) {
        let Component { name, core_share, doubts, .. } = &mut self.component;
        let is_own = |operation: u32| self.operations[operation as usize].component == *name;
        let has_readings =
            zip(0.., cpu_seconds).any(|(it, seconds)| seconds.is_some() && is_own(it));
        doubts.extend(limit.doubt());
        if let Some(share) = core_share.filter(|_| !has_readings) {
            doubts.push(format!(
                "about {} of its own time runs one at a time, which may be one core or a lock; \
                 record with `pid` or `cgroup` to tell",
                percent(share)
            ));
        }
        if limit.discipline != Discipline::Workers {
            return;
        }
        if visits.is_timed_by_callers {
            doubts.push(format!(
                "it has no spans of its own, so its limit of {} may be that of its callers' \
                 connection pools",
                limit.size
            ));
        }
        if timeline::called_operations(timelines).into_iter().any(is_own) {
            let doubt = "it calls itself, and such a call is taken to need no worker; if it does, \
                         there are more workers, and a high load may leave none for those calls";
            doubts.push(doubt.to_owned());
        }
    }

    fn describe(
        &mut self,
        timelines: &[Timeline],
        limit: Option<&Limit>,
        pools: &BTreeMap<Name, Pool>,
        is_unexplained: bool,
    ) {
        let component = &mut self.component;
        let mut crowds: Vec<u32> = timelines.iter().flat_map(Timeline::crowds).collect();
        crowds.sort_unstable();
        component.seen_at_once = Some(crowds.iter().nth_back(MIN_WAITED).map_or(1, |met| met + 1));
        if let Some(limit) = limit {
            if limit.discipline == Discipline::Workers {
                component.workers = Some(limit.size);
                component.latency = seconds(limit.latency);
            } else {
                component.cores = Some(limit.size);
                component.core_share = Some(limit.discipline.share()).filter(|share| *share < 1.0);
            }
        } else if pools.is_empty() && is_steady(&crowds) {
            component.doubts.push(format!(
                "it nearly always had about {} executions at a time, so any waiting is taken as \
                 own time; record with `seffer drive --rate`, whose load varies",
                crowds[crowds.len() / 2] + 1
            ));
        } else if pools.is_empty() && is_unexplained {
            let doubt = "it was slower when it had many executions, but no workers or cores explain \
                         that, so its times hold only near the recorded load; record at a lower \
                         rate, on a quiet machine";
            component.doubts.push(doubt.to_owned());
        }
        for (callee, pool) in pools {
            let latency = seconds(pool.latency);
            let described = ConnectionPool::new(callee.clone(), pool.size);
            component.pools.push(ConnectionPool { latency, ..described });
            if pool.waits_in_transit {
                component.doubts.push(format!(
                    "its calls wait on their way to {callee}, so the {} connections may be workers \
                     of {callee}",
                    pool.size
                ));
            }
        }
    }
}

/// Whether executions met others, and always about as many, as in a closed loop.
fn is_steady(crowds: &[u32]) -> bool {
    let mean_of = |value: &dyn Fn(f64) -> f64| {
        crowds.iter().map(|&met| value(met.into())).sum::<f64>() / crowds.len() as f64
    };
    let mean = mean_of(&|met| met);
    crowds.len() >= MIN_WAITED && mean > 0.9 && mean_of(&|met| (met - mean).powi(2)) < STEADY * mean
}

/// The value that this `share` of `values` lies below, or 0 if there are none.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let position = ((values.len() as f64 * share) as usize).min(last);
    *values.select_nth_unstable_by(position, f64::total_cmp).1
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}
