//! Moves a limit's latency out of the steps that hold it as own time, as `predict` does under load.
//!
//! ```text
//! of workers   work 5 ms; call          →   wait 1 ms; acquire; work 4 ms; call; release
//! of a pool    call; work 5 ms          →   acquire; call; wait 1 ms; release; work 4 ms
//! ```

use std::collections::BTreeMap;

use seffer_model::{Action, Behaviour, Component, Step, StepId};

/// The seconds that are moved within one SEFF.
#[derive(Default)]
pub(super) struct Latencies<'m> {
    /// Those that pass before a worker is taken.
    pub(super) before_worker: f64,
    /// Those that a step of work gives up, or that a call gains.
    of_steps: BTreeMap<&'m str, f64>,
}

impl<'m> Latencies<'m> {
    pub(super) fn of(behaviour: &'m Behaviour, component: &Component, takes_worker: bool) -> Self {
        let mut latencies = Self::default();
        if let Some(first) = behaviour.steps.iter().find(is_work).filter(|_| takes_worker) {
            latencies.before_worker = component.latency;
            latencies.add(first, component.latency);
        }
        latencies.add_pools(&behaviour.steps, component);
        latencies
    }

    /// A call takes its latency from the next work in its block. The last call takes it from the
    /// first, which in a loop comes next.
    fn add_pools(&mut self, steps: &'m [Step], component: &Component) {
        let mut next_work = steps.iter().find(is_work);
        for step in steps.iter().rev() {
            next_work = Some(step).filter(is_work).or(next_work);
            let callee = step.action.as_call().map(|call| &call.operation.component);
            let pool = component.pools.iter().find(|pool| Some(&pool.callee) == callee);
            if let Some((pool, work)) = pool.zip(next_work) {
                self.add(step, pool.latency);
                self.add(work, pool.latency);
            }
            for block in step.action.blocks() {
                self.add_pools(block, component);
            }
        }
    }

    fn add(&mut self, step: &'m Step, seconds: f64) {
        *self.of_steps.entry(step.id.as_str()).or_default() += seconds;
    }

    pub(super) fn at(&self, step: &StepId) -> f64 {
        self.of_steps.get(step.as_str()).copied().unwrap_or(0.0)
    }
}

/// Whether a step is own time other than a stall, which is mostly 0.
fn is_work(step: &&Step) -> bool {
    matches!(step.action, Action::Work { .. }) && !step.id.as_str().starts_with("stall")
}
