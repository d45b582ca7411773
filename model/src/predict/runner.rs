//! Runs the interpreter on a question's requests, as often as an estimate needs.

use std::cell::Cell;
use std::sync::Arc;

use seffer_proto::Value;

use super::Question;
use super::response_times::ResponseTimes;
use super::totals::{Collector, Totals};
use crate::interpret::{
    Chance, ChoicePoint, Enumeration, Interpreter, Layouts, Sampling, Times, TooLarge,
};
use crate::{Behaviour, Model, Observer, Outcome, RequestClass};

/// Beyond this number of runs, sampling is about as good as enumeration and much quicker.
const MAX_ENUMERATED_RUNS: u64 = 5000;

/// Where the request of each run comes from.
enum Requests<'a> {
    Given(Arc<Value>),
    Drawn(&'a RequestClass),
}

/// Makes the runs for one stratum: a request class, or the given request.
pub(crate) struct Runner<'a> {
    pub(super) model: &'a Model,
    behaviour: &'a Behaviour,
    requests: Requests<'a>,
    /// All of the workload's classes whose lists have one kind of element.
    element_kinds: Vec<&'a RequestClass>,
    /// Whether the requests may be unlike the recorded ones.
    is_novel: bool,
    pub(super) max_steps: u64,
    layouts: Cell<Layouts>,
}

/// One finished run.
pub(crate) struct Run {
    request: Arc<Value>,
    pub(crate) outcome: Outcome,
    pub(crate) effort: u64,
    pub(crate) has_joined: bool,
}

impl<'a> Runner<'a> {
    /// A runner for the question's request or else for each of `classes`, with its share.
    pub(crate) fn strata(
        model: &'a Model,
        behaviour: &'a Behaviour,
        classes: &'a [RequestClass],
        question: &Question,
    ) -> Vec<(Self, f64)> {
        let runner = |requests| Self {
            model,
            behaviour,
            requests,
            element_kinds: classes.iter().filter(|class| class.is_of_one_kind).collect(),
            is_novel: question.is_novel(),
            max_steps: question.max_steps,
            layouts: Cell::default(),
        };
        let occurring = classes.iter().filter(|class| class.share > 0.0);
        match &question.request {
            Some(request) => vec![(runner(Requests::Given(Arc::new(request.clone()))), 1.0)],
            None => occurring.map(|class| (runner(Requests::Drawn(class)), class.share)).collect(),
        }
    }

    /// The exact totals, unless there are too many runs to enumerate; and a run's mean effort.
    /// `affordable` gives the number of runs that may be made, if they have a given mean effort.
    pub(super) fn enumerate(
        &self,
        affordable: impl Fn(u64) -> u64,
    ) -> Result<(Option<Totals>, u64), TooLarge> {
        let mut enumeration = Enumeration::default();
        let mut totals = Totals::default();
        let mut effort = 0;
        let mut runs = 0;
        loop {
            let (collected, run_effort) = self.collect(&mut enumeration)?;
            totals.include(collected, enumeration.probability());
            effort += run_effort;
            runs += 1;
            let mean_effort = (effort / runs).max(1);
            let limit = MAX_ENUMERATED_RUNS.min(affordable(mean_effort));
            let is_hopeless = enumeration.estimated_runs() > limit as f64;
            let is_done = !enumeration.advance();
            if is_done || is_hopeless || runs >= limit {
                return Ok((is_done.then_some(totals), mean_effort));
            }
        }
    }

    /// The totals of sampled runs.
    pub(super) fn sample(&self, mut sampling: Sampling) -> Result<Totals, TooLarge> {
        let mut totals = Totals::default();
        for _ in 0..sampling.runs {
            totals.include(self.collect(&mut sampling)?.0, 1.0);
            sampling.advance();
        }
        Ok(totals)
    }

    /// Samples runs with drawn times, which together stand for `share` of all requests.
    pub(super) fn sample_times(
        &self,
        mut sampling: Sampling,
        share: f64,
        times: &mut ResponseTimes,
    ) -> Result<(), TooLarge> {
        for _ in 0..sampling.runs {
            let run = self.run(&mut sampling, Times::Drawn, &mut ())?;
            times.runs.push((run.outcome.seconds, share / sampling.runs as f64));
            times.has_joined |= run.has_joined;
            sampling.advance();
        }
        Ok(())
    }

    /// The totals and the effort of one run with mean times.
    fn collect(&self, chance: &mut impl Chance) -> Result<(Totals, u64), TooLarge> {
        let mut collector = Collector::new(self.is_novel);
        let run = self.run(chance, Times::Mean, &mut collector)?;
        Ok((collector.finish(&run.request, &run.outcome), run.effort))
    }

    pub(crate) fn run(
        &self,
        chance: &mut impl Chance,
        times: Times,
        observer: &mut impl Observer,
    ) -> Result<Run, TooLarge> {
        let mut interpreter = Interpreter::new(self.model, chance, times, observer);
        interpreter.layouts = self.layouts.take();
        interpreter.effort.limit = self.max_steps;
        let request = match &self.requests {
            Requests::Given(request) => request.clone(),
            Requests::Drawn(class) => {
                let mut request = interpreter.request(self.request_type(), &class.request)?;
                if times != Times::Mean && class.is_of_one_kind {
                    self.mix_elements(&mut interpreter, &mut request)?;
                }
                Arc::new(request)
            }
        };
        let outcome = interpreter.execute(self.behaviour, request.clone())?;
        let Interpreter { effort, has_joined, layouts, .. } = interpreter;
        self.layouts.set(layouts);
        Ok(Run { request, outcome, effort: effort.spent, has_joined })
    }

    fn request_type(&self) -> &str {
        self.model.types(&self.behaviour.operation).0
    }

    /// Draws a kind for each position in the lists of `request`, and replaces the elements there.
    /// Lists of a single kind give the right means, but too wide a spread: they are all quick or
    /// all slow.
    fn mix_elements(
        &self,
        interpreter: &mut Interpreter<impl Chance, impl Observer>,
        request: &mut Value,
    ) -> Result<(), TooLarge> {
        let Value::Message(request) = request else { return Ok(()) };
        let kinds = &self.element_kinds;
        let donors =
            kinds.iter().map(|kind| interpreter.request(self.request_type(), &kind.request));
        let donors: Vec<Value> = donors.collect::<Result<_, _>>()?;
        let lens =
            request.fields.iter().filter_map(|(_, field)| Some(field.as_list()?.items.len()));
        let total: f64 = kinds.iter().map(|kind| kind.share).sum();
        let point = ChoicePoint::at(&kinds[0].request.fields);
        for position in 0..lens.max().unwrap_or(0) {
            let shares = kinds.iter().map(|kind| kind.share / total);
            let donor = &donors[interpreter.chance.choose(point, shares)];
            for (name, field) in &mut request.fields {
                let theirs = donor.as_message().and_then(|donor| donor.field(name)?.as_list());
                if let (Value::List(ours), Some(theirs)) = (field, theirs)
                    && position < ours.items.len()
                    && !theirs.items.is_empty()
                {
                    ours.items[position] = theirs.items[position % theirs.items.len()].clone();
                }
            }
        }
        Ok(())
    }
}
