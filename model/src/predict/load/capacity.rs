//! Finds the greatest rate and the bottleneck.
//!
//! By the utilisation law, no rate can pass a limit's size divided by a request's demand on it. The
//! lowest such bound names the bottleneck. A worker is also held while its calls wait at other
//! limits, so with several limits the demands are measured in a closed loop that saturates them.

use std::iter::zip;

use super::{Bound, Capacity, Limit, Resource, Simulation, TASKS};
use crate::schedule::{Deadlock, Traffic};
use crate::{Action, Behaviour, Model, PredictError};

/// The closed loop has this many times the users that would just fill the bottleneck, and some more.
const OVERLOAD: f64 = 4.0;
const SPARE_USERS: f64 = 32.0;
const MAX_DEMAND_ERROR: f64 = 0.5;

impl Simulation {
    pub(super) fn find_capacity(&mut self, model: &Model) {
        let limits = &self.mix.stations.limits;
        let demands = self.mix.demands();
        let bound = |station: usize| {
            let limit = limits[station].clone();
            Bound { rate: limit.total() / demands[station], limit }
        };
        let mut limited: Vec<usize> = (0..limits.len()).collect();
        limited.retain(|&station| bound(station).rate.is_finite());
        limited.sort_by(|&a, &b| bound(a).rate.total_cmp(&bound(b).rate));

        let component = |limit: &Limit| model.component(&limit.component);
        // Cores that are only known to be available say nothing of threads and locks.
        let is_seen = |limit: &Limit| {
            limit.resource != Resource::Cores
                || component(limit).is_some_and(|it| it.cores.is_some())
        };
        let is_cpu = |limit: &Limit| {
            limit.resource == Resource::Cores
                && component(limit).is_some_and(|it| it.available_cores.is_some())
        };
        let bounds = || limited.iter().map(|&station| bound(station));
        let mut greatest = bounds().next().filter(|_| bounds().any(|it| is_seen(&it.limit)));
        if let Some(greatest) = &mut greatest
            && limited.len() > 1
        {
            match self.saturated_rate(greatest.rate) {
                Ok(rate) => greatest.rate = greatest.rate.min(rate),
                Err(Deadlock) => self.warnings.push(PredictError::Deadlock.to_string()),
            }
        }
        let own = model.component(&self.mix.operations[0].component);
        self.capacity = Capacity {
            greatest,
            cpu: bounds().find(|bound| is_cpu(&bound.limit)),
            seen_at_once: own.and_then(|component| component.seen_at_once),
        };
        self.demand_error = self.demand_error(model, limited.first().copied());
    }

    /// The rate that the limits allow when they are saturated. It is at most about `bound`.
    fn saturated_rate(&self, bound: f64) -> Result<f64, Deadlock> {
        let to_fill = bound * self.mix.sum(|entry| entry.plan.seconds);
        let users = ((OVERLOAD * to_fill + SPARE_USERS) as u32).min(self.max_users());
        let run = self.measure(Traffic::Users(users), TASKS / 4.0)?;
        let stations = zip(&self.mix.stations.limits, &run.usage);
        let rates = stations.map(|(limit, usage)| limit.total() / usage.busy.max(0.0));
        Ok(rates.fold(f64::INFINITY, f64::min))
    }

    /// Two standard errors of the mean demand on the `bottleneck`, or else of the mean response
    /// time, as a share of that mean. A hand-written model has no executions, and no such error.
    fn demand_error(&self, model: &Model, bottleneck: Option<usize>) -> f64 {
        let behaviours = self.mix.operations.iter().filter_map(|it| model.behaviour(it));
        let recorded: u64 = behaviours.map(timed_executions).sum();
        let moment = |power: i32| {
            let sum = self.mix.sum(|entry| match bottleneck {
                Some(station) => entry.plan.demands.get(&station).map_or(0.0, |it| it.powi(power)),
                None => entry.plan.seconds.powi(power),
            });
            sum / self.mix.requests()
        };
        if recorded == 0 || moment(1) <= 0.0 {
            return 0.0;
        }
        let relative_variance = (moment(2) / moment(1).powi(2) - 1.0).max(0.0);
        (2.0 * (relative_variance / recorded as f64).sqrt()).min(MAX_DEMAND_ERROR)
    }
}

/// The number of executions that the times of `behaviour` come from, which may be a sample.
fn timed_executions(behaviour: &Behaviour) -> u64 {
    let rows = behaviour.walk().filter_map(|step| match &step.action {
        Action::Work { seconds } => Some(seconds.evidence.rows),
        _ => None,
    });
    behaviour.executions.min(rows.max().unwrap_or(u64::MAX))
}
