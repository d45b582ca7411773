//! Predicts what happens under a load: response times, utilisation, and the greatest rate.
//!
//! The interpreter makes the plans of a [`mix`] of requests, with own times that are free of
//! waiting. The [scheduler](crate::schedule) then lets them compete for the model's limits.

mod capacity;
mod limit;
mod mix;
mod planner;
#[cfg(test)]
mod tests;
mod times;
mod warnings;

use std::collections::BTreeMap;
use std::iter::zip;

use seffer_proto::Name;

pub use limit::{Bound, Capacity, Limit, Resource};
pub(super) use mix::MAX_STEPS;
use mix::Mix;
pub use times::LoadedTimes;

use super::{PredictError, Question};
use crate::schedule::{Deadlock, Station, Task, Traffic, Usage, simulate};
use crate::{Component, Model};

/// A simulation measures as many requests as have this many tasks, within these bounds.
const TASKS: f64 = 2e6;
const MIN_REQUESTS: usize = 20;
const MAX_REQUESTS: usize = 150_000;
/// A closed loop measures at least this many requests of each user.
const REQUESTS_PER_USER: usize = 8;
/// No simulation runs many more tasks than this.
const MAX_TASKS: f64 = 3e7;
/// The loads of a curve, as shares of the greatest rate.
const CURVE: [f64; 9] = [0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.85, 0.9, 0.95];
/// Those that a range of rates should not pass over.
const KNEE: [f64; 4] = [0.5, 0.7, 0.8, 0.9];

/// The requests of a question among all others, ready to be simulated at any load.
#[derive(Clone, Debug)]
pub struct Simulation {
    mix: Mix,
    /// One for each limit of the mix.
    stations: Vec<Station>,
    capacity: Capacity,
    /// The rates that would be the greatest if components could use only one core.
    single_core_bounds: Vec<Bound>,
    /// The share by which the recording may have missed the demand on the bottleneck.
    demand_error: f64,
    seed: u64,
    warnings: Vec<String>,
}

/// What happens under one load.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadPrediction {
    /// The requests per second of the operation that is asked about.
    pub rate: f64,
    /// Its response times; none if the system cannot keep up with the rate.
    pub times: Option<LoadedTimes>,
    /// Each component that any request reaches.
    pub components: BTreeMap<Name, ComponentLoad>,
    /// The doubts about the load. Those of [`Model::predict`] for the same question hold as well.
    pub warnings: Vec<String>,
}

impl LoadPrediction {
    /// Whether any request loses time at a limit.
    pub fn has_waiting(&self) -> bool {
        self.components.values().any(|it| it.waiting_seconds.is_some_and(|time| time > 1e-9))
    }
}

/// How busy one component is with all requests of the mix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ComponentLoad {
    /// Its busiest limit, if it has any.
    pub limit: Option<Limit>,
    /// The share of that limit that is in use. Above the greatest rate, it is the share that would
    /// be needed, and may pass 1.
    pub utilisation: Option<f64>,
    /// The mean time that a request of the mix loses at all its limits; none above the greatest rate.
    pub waiting_seconds: Option<f64>,
    /// The mean number of executions that it runs at once, in all replicas together.
    pub at_once: f64,
}

/// The outcome of one simulation.
struct Run {
    /// The response times of the operation that is asked about, in the order of arrival.
    seconds: Vec<f64>,
    /// The mean response time of all requests.
    mean_of_mix: f64,
    /// Each station's usage for one request of that operation, and the others that come with it.
    usage: Vec<Usage>,
}

impl From<Deadlock> for PredictError {
    fn from(_: Deadlock) -> Self {
        Self::Deadlock
    }
}

impl Model {
    /// Prepares to simulate the requests of `question`, with those of the other operations in their
    /// recorded proportions, and finds the greatest rate.
    pub fn simulation(&self, question: &Question) -> Result<Simulation, PredictError> {
        let (model, classes) = self.with_settings(question)?;
        let mix =
            Mix::new(&model, question, &classes).map_err(|_| PredictError::TooLargeForLoad)?;
        if !mix.sum(|entry| entry.plan.seconds).is_finite() {
            return Err(PredictError::Undefined);
        }
        let station = |limit: &Limit| {
            let component = model.component(&limit.component);
            let unlimited = component.filter(|it| limit.size.is_infinite() && it.cores.is_none());
            let crowd = unlimited.and_then(|it| it.seen_at_once).unwrap_or(u32::MAX);
            let balancing = component.map(|it| it.balancing).unwrap_or_default();
            Station { size: limit.size, replicas: limit.replicas, balancing, crowd }
        };
        let recorded = self.entry(question)?.outside_rate;
        let mut simulation = Simulation {
            single_core_bounds: warnings::single_core_bounds(&model, &mix, recorded),
            stations: mix.stations.limits.iter().map(station).collect(),
            mix,
            capacity: Capacity::default(),
            demand_error: 0.0,
            seed: question.seed,
            warnings: Vec::new(),
        };
        simulation.find_capacity(&model);
        simulation.warnings.extend(warnings::about_mix(&model, &simulation.mix, question.seed));
        Ok(simulation)
    }

    /// The capacity of a [`simulation`](Self::simulation). It takes no time if there is no limit.
    pub fn capacity(&self, question: &Question) -> Result<Capacity, PredictError> {
        let (model, _) = self.with_settings(question)?;
        if model.components.iter().any(Component::has_limit) {
            return Ok(self.simulation(question)?.capacity);
        }
        let own = model.component(&question.operation.component);
        Ok(Capacity { seen_at_once: own.and_then(|it| it.seen_at_once), ..Capacity::default() })
    }
}

impl Simulation {
    /// The greatest rate and the bottleneck.
    pub fn capacity(&self) -> &Capacity {
        &self.capacity
    }

    /// The doubts about the capacity. Every [`LoadPrediction`] has them too.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The most users that [`run`](Self::run) simulates. It depends on the size of the requests.
    pub fn max_users(&self) -> u32 {
        let users = MAX_TASKS / self.tasks_per_request() / (REQUESTS_PER_USER + 3) as f64;
        users.clamp(1.0, 100_000.0) as u32
    }

    /// Simulates a load. A rate counts the requests of the operation that is asked about, while
    /// users send those of all operations.
    pub fn run(&self, traffic: Traffic) -> Result<LoadPrediction, PredictError> {
        match traffic {
            Traffic::Rate(rate) if !(rate > 0.0 && rate.is_finite()) => Err(PredictError::Rate),
            Traffic::Users(users) if !(1..=self.max_users()).contains(&users) => {
                Err(PredictError::Users(self.max_users()))
            }
            Traffic::Rate(rate) if self.capacity.bound().is_some_and(|it| rate >= it.rate) => {
                Ok(self.overloaded(rate))
            }
            _ => Ok(self.keeping_up(traffic, TASKS)?),
        }
    }

    /// `loads` in ascending order, and between them the rates at which the curve turns upwards.
    pub fn with_knee(&self, loads: &[Traffic]) -> Vec<Traffic> {
        let (Some(bound), [Traffic::Rate(low), .., Traffic::Rate(high)]) =
            (self.capacity.bound(), loads)
        else {
            return loads.to_vec();
        };
        let rate = |load: &Traffic| if let Traffic::Rate(rate) = load { Some(*rate) } else { None };
        let mut rates: Vec<f64> = loads.iter().filter_map(rate).collect();
        for share in KNEE {
            let wanted = share * bound.rate;
            let rounded = format!("{wanted:.1e}").parse().unwrap_or(wanted);
            let is_new = rates.iter().all(|rate| (rate - rounded).abs() > 0.04 * bound.rate);
            if is_new && (*low..high.min(bound.rate)).contains(&rounded) {
                rates.push(rounded);
            }
        }
        rates.sort_by(f64::total_cmp);
        rates.into_iter().map(Traffic::Rate).collect()
    }

    /// Quick and rougher runs from a light load to nearly the [bound](Capacity::bound), if there
    /// is one.
    pub fn curve(&self) -> Result<Vec<LoadPrediction>, PredictError> {
        let rates = self.capacity.bound().into_iter().flat_map(|it| CURVE.map(|x| x * it.rate));
        let tasks = TASKS / CURVE.len() as f64;
        rates.map(|rate| Ok(self.keeping_up(Traffic::Rate(rate), tasks)?)).collect()
    }

    fn overloaded(&self, rate: f64) -> LoadPrediction {
        let usage = self.mix.demands().into_iter().map(|busy| Usage { busy, ..Usage::default() });
        let mut components = self.component_loads(rate, &usage.collect::<Vec<_>>());
        for component in components.values_mut() {
            component.waiting_seconds = None;
        }
        LoadPrediction { rate, times: None, components, warnings: self.warnings.clone() }
    }

    fn keeping_up(&self, traffic: Traffic, tasks: f64) -> Result<LoadPrediction, Deadlock> {
        let run = self.measure(traffic, tasks)?;
        // Less work at one rate is like the same work at a lower rate, on a faster clock.
        let factor = 1.0 - self.demand_error;
        let (rate, lighter) = match traffic {
            Traffic::Rate(rate) if self.demand_error > 0.0 && self.capacity.bound().is_some() => {
                (rate, self.measure(Traffic::Rate(factor * rate), tasks)?.seconds)
            }
            Traffic::Rate(rate) => (rate, run.seconds.clone()),
            Traffic::Users(users) => {
                let by_littles_law = f64::from(users) / run.mean_of_mix / self.mix.requests();
                (by_littles_law.min(f64::MAX), run.seconds.clone())
            }
        };
        let lighter: Vec<f64> = lighter.iter().map(|seconds| factor * seconds).collect();
        let times = LoadedTimes::new(&run.seconds, &lighter);
        let components = self.component_loads(rate, &run.usage);
        let mut warnings = self.warnings.clone();
        warnings.extend(warnings::beyond_recording(&self.mix, &self.stations, &run.usage));
        let bounds = self.single_core_bounds.iter();
        warnings.extend(bounds.filter_map(|bound| warnings::about_threads(bound, rate)));
        if let Some(bound) = self.capacity.bound() {
            warnings.extend(warnings::about_backlog(bound, rate));
            warnings.extend(warnings::about_precision(&times, run.seconds.len()));
        }
        Ok(LoadPrediction { rate, times: Some(times), components, warnings })
    }

    fn tasks_per_request(&self) -> f64 {
        self.mix.sum(|entry| entry.plan.size as f64) / self.mix.requests()
    }

    /// Simulates requests with about this many `tasks`, between others that fill and keep up the
    /// queues.
    fn measure(&self, traffic: Traffic, tasks: f64) -> Result<Run, Deadlock> {
        let (traffic, users) = match traffic {
            Traffic::Rate(rate) => (Traffic::Rate(rate * self.mix.requests()), 0),
            Traffic::Users(users) => (traffic, users as usize),
        };
        let count = (tasks / self.tasks_per_request()) as usize;
        let count = count.clamp(MIN_REQUESTS, MAX_REQUESTS).max(REQUESTS_PER_USER * users);
        let before = self.mix.draw((count / 10).max(2 * users), self.seed ^ 1);
        let mut measured = self.mix.draw(count, self.seed);
        let after = self.mix.draw((count / 50).max(users), self.seed ^ 2);
        // However rare the operation is, there has to be an answer.
        if measured.iter().all(|entry| entry.operation != 0) {
            measured.push(&self.mix.entries[0]);
        }

        let all = before.iter().chain(&measured).chain(&after);
        let requests: Vec<&[Task]> = all.map(|entry| &entry.plan.tasks[..]).collect();
        let range = before.len()..before.len() + measured.len();
        let result = simulate(&self.stations, &requests, range, traffic, self.seed)?;

        let scale = self.mix.requests() / measured.len() as f64;
        let scaled =
            |all: &Usage| Usage { busy: scale * all.busy, waited: scale * all.waited, ..*all };
        let asked = zip(&measured, &result.seconds).filter(|(entry, _)| entry.operation == 0);
        Ok(Run {
            seconds: asked.map(|(_, seconds)| *seconds).collect(),
            mean_of_mix: times::mean(&result.seconds),
            usage: result.usage.iter().map(scaled).collect(),
        })
    }

    /// Applies the utilisation law to each station.
    fn component_loads(&self, rate: f64, usage: &[Usage]) -> BTreeMap<Name, ComponentLoad> {
        let requests = self.mix.requests();
        let mut loads: BTreeMap<Name, ComponentLoad> = BTreeMap::new();
        for (limit, Usage { busy, waited, .. }) in zip(&self.mix.stations.limits, usage) {
            let load = loads.entry(limit.component.clone()).or_default();
            *load.waiting_seconds.get_or_insert(0.0) += waited / requests;
            if limit.resource == Resource::Workers {
                load.at_once = rate * busy;
            }
            let utilisation = rate * busy / limit.total();
            if limit.size.is_finite() && load.utilisation.is_none_or(|other| other < utilisation) {
                load.limit = Some(limit.clone());
                load.utilisation = Some(utilisation);
            }
        }
        loads
    }
}
