//! Says where a response time goes.
//!
//! Only the time on the critical path counts, so the parts add up even where calls overlap:
//!
//! ```text
//! work 1 s
//! in parallel  Db/Read()       takes 3 s
//! and          Log/Write()     takes 2 s, and delays nothing
//!
//! 4 s: Db 75%, own 25%
//! ```

mod critical_path;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;

use seffer_proto::OperationId;

use crate::interpret::{Sampling, Times};
use crate::predict::Runner;
use crate::{Behaviour, Model, PredictError, Question, Step, StepId, Walk};
use critical_path::Timeline;
pub use text::Part;

/// The effort that one breakdown takes by default. Commands make one or more for every operation.
const BUDGET: u64 = 60_000;
/// The runs that find out how much effort a run takes. So many are made whatever the budget.
const PILOT_RUNS: u64 = 3;
/// More runs than this do not change a whole percentage.
const MAX_RUNS: u64 = 251;
/// So many runs may be made if they take this much effort for each of the operation's own steps. An
/// operation above many tiers gets fewer, or the time for all tiers would grow with their square.
const EFFORT_PER_OWN_STEP: f64 = 10.0;
/// It still gets this many, if the budget allows.
const FEW_RUNS: u64 = 31;

/// The mean response time of an operation, in parts that add up to it. All are in seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Breakdown {
    /// The time in each operation that it calls itself, with all that this calls in turn.
    pub callees: BTreeMap<OperationId, f64>,
    /// Its own time.
    pub own: f64,
    /// The transit time of its calls.
    pub transit: f64,
    /// The time in queues, in any component.
    pub waiting: f64,
    /// The same time, without the waiting, by the steps of its behaviour that ran.
    pub steps: BTreeMap<StepId, StepTime>,
}

/// What one step adds to a mean request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StepTime {
    /// How often it runs.
    pub runs: f64,
    /// How many of those runs take any time. A loop without iterations takes none.
    pub busy_runs: f64,
    /// The seconds for which it delays the reply. Only calls and own time have any.
    pub seconds: f64,
}

impl Breakdown {
    /// The response time.
    pub fn seconds(&self) -> f64 {
        self.callees.values().sum::<f64>() + self.own + self.transit + self.waiting
    }

    /// How often `step` runs, and for how long it and the steps inside it delay the reply.
    pub fn of_step(&self, step: &Step) -> StepTime {
        let own = |step: &Step| self.steps.get(&step.id).copied().unwrap_or_default();
        let seconds = Walk::new(std::slice::from_ref(step)).map(|inner| own(inner).seconds).sum();
        StepTime { seconds, ..own(step) }
    }

    /// The same shares of a response time of `seconds`, such as a more exact estimate gives.
    #[must_use]
    pub fn scaled_to(mut self, seconds: f64) -> Self {
        let before = self.seconds();
        if before > 0.0 {
            let steps = self.steps.values_mut().map(|step| &mut step.seconds);
            let others = [&mut self.own, &mut self.transit, &mut self.waiting];
            for part in self.callees.values_mut().chain(steps).chain(others) {
                *part *= seconds / before;
            }
        }
        self
    }

    /// The breakdown under a load that makes the response time `seconds`. The difference is waiting.
    #[must_use]
    pub fn with_total(mut self, seconds: f64) -> Self {
        self.waiting = (self.waiting + seconds - self.seconds()).max(0.0);
        self.scaled_to(seconds)
    }

    fn add(&mut self, other: Self, weight: f64) {
        for (callee, seconds) in other.callees {
            *self.callees.entry(callee).or_default() += weight * seconds;
        }
        for (id, time) in other.steps {
            let sum = self.steps.entry(id).or_default();
            sum.runs += weight * time.runs;
            sum.busy_runs += weight * time.busy_runs;
            sum.seconds += weight * time.seconds;
        }
        self.own += weight * other.own;
        self.transit += weight * other.transit;
        self.waiting += weight * other.waiting;
    }
}

impl Model {
    /// Where the time of the requests in `question` goes, at the load that was recorded.
    ///
    /// It samples fewer runs than [`predict`](Self::predict) does, so its total may differ a little.
    pub fn breakdown(&self, question: &Question) -> Result<Breakdown, PredictError> {
        let (model, classes) = self.with_settings(question)?;
        let behaviour = model.entry(question)?;
        let strata = Runner::strata(&model, behaviour, &classes, question);
        let all: f64 = strata.iter().map(|(_, share)| share).sum();
        let budget = question.budget.unwrap_or(BUDGET) / strata.len().max(1) as u64;

        let mut breakdown = Breakdown::default();
        for (runner, share) in strata {
            let sampler = Sampler { runner, behaviour, seed: question.seed };
            breakdown.add(sampler.estimate(budget)?, share / all);
        }
        if breakdown.seconds().is_finite() { Ok(breakdown) } else { Err(PredictError::Undefined) }
    }
}

/// Makes the runs for one request class, or for the given request.
struct Sampler<'a> {
    runner: Runner<'a>,
    behaviour: &'a Behaviour,
    seed: u64,
}

/// The mean of some runs.
#[derive(Default)]
struct Estimate {
    breakdown: Breakdown,
    effort: u64,
    has_joined: bool,
    is_random: bool,
}

impl Sampler<'_> {
    fn estimate(&self, budget: u64) -> Result<Breakdown, PredictError> {
        let pilot = self.sample(PILOT_RUNS, Times::Mean)?;
        let effort = pilot.effort.max(1);
        let own_steps: f64 = pilot.breakdown.steps.values().map(|step| step.runs).sum();
        let share = (EFFORT_PER_OWN_STEP * own_steps / effort as f64).min(1.0);
        let wanted = ((share * MAX_RUNS as f64) as u64).max(FEW_RUNS);
        let runs = (budget / effort).clamp(PILOT_RUNS, wanted);
        let mut estimate = pilot;
        if estimate.is_random && !estimate.has_joined && runs > PILOT_RUNS {
            estimate = self.sample(runs, Times::Mean)?;
        }
        // Which of several threads is the slowest depends on how their times scatter.
        if estimate.has_joined {
            estimate = self.sample(runs, Times::Drawn)?;
        }
        Ok(estimate.breakdown)
    }

    fn sample(&self, runs: u64, times: Times) -> Result<Estimate, PredictError> {
        let mut sampling = Sampling::new(runs, self.seed);
        let runs = sampling.runs;
        let mut estimate = Estimate::default();
        let mut timeline = Timeline::new(self.behaviour);
        for _ in 0..runs {
            let run = self.runner.run(&mut sampling, times, &mut timeline)?;
            estimate.effort += run.effort / runs;
            estimate.has_joined |= run.has_joined;
            timeline.end_run(run.outcome.seconds);
            sampling.advance();
        }
        estimate.is_random = sampling.has_chosen();
        estimate.breakdown.add(timeline.into_totals(), 1.0 / runs as f64);
        Ok(estimate)
    }
}
