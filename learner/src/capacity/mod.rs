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
mod component;
mod density;
mod discipline;
mod likelihood;
mod limit;
mod plausibility;
mod pool;
mod timeline;
mod visits;
mod waits;

use std::iter::zip;

use rayon::prelude::*;
use seffer_model::{Action, Balancing, Behaviour, Component, Concurrency, Step, Waiting, Walk};
use seffer_proto::Name;

use crate::execution::Execution;
use crate::timing::CpuReadings;
use component::ComponentSearch;
use visits::ComponentVisits;
pub(crate) use visits::{Serving, Visits};
use waits::AllWaits;

/// A limit is taken only if at least this many executions or calls have waited for it.
const MIN_WAITED: usize = 50;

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
                && let Concurrency::AtMost(size) = run.concurrency
            {
                let actions = || Walk::new(&run.body).map(|step| &step.action);
                let is_pooled = |action: &Action| {
                    let Action::Call(call) = action else { return false };
                    pools
                        .iter()
                        .any(|it| it.callee == call.operation.component && it.connections == size)
                };
                // An iteration that leaves a parallel loop would no longer stop the later ones.
                let leaves =
                    |action: &Action| matches!(action, Action::Break {} | Action::Return { .. });
                if actions().any(is_pooled) && !actions().any(leaves) {
                    run.concurrency = Concurrency::Parallel;
                }
            }
        });
    }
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
