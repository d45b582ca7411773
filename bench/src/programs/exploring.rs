//! A program as a subject: its requests are chosen by the learner, or drawn from the same ranges.

use std::sync::Arc;

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, parse_variable};
use seffer_proto::{Scalar, Status, Value};
use seffer_testbed::explore::strategy::{Exploration, Probe, Subject, Tally, Terrain, explore};
use seffer_testbed::inputs::{Draft, Range, Space};
use seffer_trace::Recording;

use super::Program;
use super::dice::Dice;
use super::domain::{Domain, Field, KINDS};
use super::recording::{PAUSE, add};

/// The ranges reach as far as the requests on which a model is scored.
const SCALE: u64 = 5;

struct Stage<'p> {
    program: &'p Program,
    terrain: &'p Terrain,
    recording: Recording,
    dice: Dice,
    requests: u64,
}

impl Program {
    /// Explores it with at most so many requests. `progress` is told of each round.
    ///
    /// # Errors
    /// If no model can be learned.
    pub fn explore(
        &self,
        most: usize,
        seed: u64,
        progress: impl FnMut(&Exploration),
    ) -> Result<Exploration, LearnError> {
        let terrain = self.terrain();
        explore(&terrain, &mut Stage::new(self, &terrain, seed), most, seed, progress)
    }

    /// The model of so many requests, drawn evenly from the ranges that exploring has.
    ///
    /// # Errors
    /// If there is no request.
    pub fn drive(&self, requests: usize, seed: u64) -> Result<Model, LearnError> {
        let (terrain, space) = (self.terrain(), self.space());
        let mut stage = Stage::new(self, &terrain, seed);
        for _ in 0..requests {
            let request = space.draw(&Draft::new(stage.dice.seed()), None);
            stage.perform(request);
        }
        stage.learn()
    }

    fn terrain(&self) -> Terrain {
        let entries = vec![(self.entry().operation.clone(), self.space())];
        Terrain::new(entries, Vec::new(), Vec::new()).expect("there is an entry")
    }

    /// As a user would write it, who knows the request's ranges and nothing of the program.
    fn space(&self) -> Space {
        let mut rules = Vec::new();
        add_rules("", &self.request, SCALE, &mut rules);
        let rules = rules
            .into_iter()
            .map(|(key, range)| (parse_variable(&key).expect("a written key parses"), range));
        let message = self.model.types(&self.entry().operation).0.into();
        Space::new(&Arc::new(self.model.schema.clone()), &message, &Vec::from_iter(rules), None)
            .expect("the rules fit")
    }
}

fn add_rules(prefix: &str, fields: &[Field], scale: u64, rules: &mut Vec<(String, Range)>) {
    for (at, Field { name, domain }) in fields.iter().enumerate() {
        let path = format!("{prefix}{name}");
        match domain {
            Domain::Oneof(cases) => cases.iter().for_each(|Field { name, domain }| {
                add_value(format!("{prefix}{name}"), domain, scale, rules);
            }),
            Domain::Beside(element) => {
                let leader = format!("len({prefix}{})", fields[at - 1].name);
                rules.push((format!("len({path})"), Range::fixed(Scalar::Category(leader.into()))));
                add_value(format!("{path}[]"), element, 1, rules);
            }
            Domain::Message(_) => {
                rules.push((format!("has({path})"), Range::chance(0.6)));
                add_value(path, domain, scale, rules);
            }
            _ => add_value(path, domain, scale, rules),
        }
    }
}

fn add_value(path: String, domain: &Domain, scale: u64, rules: &mut Vec<(String, Range)>) {
    let between = |min: u64, max: u64| Range::Between { min: min as f64, max: max as f64 };
    match domain {
        Domain::Number(most) => rules.push((path, between(0, most * scale))),
        Domain::Bytes(most) => rules.push((format!("len({path})"), between(1, most * scale))),
        Domain::Id => rules.push((path, between(1 << 40, 1 << 52))),
        Domain::Kind(count) => rules.push((
            path,
            Range::evenly(KINDS[..*count].iter().map(|&kind| Scalar::Category(kind.into()))),
        )),
        Domain::Message(fields) => add_rules(&format!("{path}."), fields, scale, rules),
        Domain::List { most, element, .. } => {
            rules.push((format!("len({path})"), between(0, most * scale)));
            add_value(format!("{path}[]"), element, 1, rules);
        }
        _ => {}
    }
}

impl<'p> Stage<'p> {
    fn new(program: &'p Program, terrain: &'p Terrain, seed: u64) -> Self {
        let mut recording = Recording::default();
        recording.schema = program.model.schema.clone();
        Self { program, terrain, recording, dice: Dice::new(seed), requests: 0 }
    }

    fn perform(&mut self, request: Value) {
        let Program { model, .. } = self.program;
        // The request arrives as a tap would record it: with every field, set or not.
        let message = model.types(&self.program.entry().operation).0;
        let encoded = model.schema.encode(message, &request, &mut |_| {});
        let request = model
            .schema
            .characterise_all(message, &Vec::from_iter(encoded.iter().map(Vec::as_slice)));
        if let Ok(run) = model.perform(self.program.entry(), request, self.dice.seed()) {
            add(&mut self.recording.calls, run, None, self.requests * PAUSE);
        }
        self.requests += 1;
    }
}

impl Subject for Stage<'_> {
    type Error = LearnError;

    fn send(&mut self, probe: &Probe) -> Result<(), LearnError> {
        self.perform(self.terrain.request(probe).1);
        Ok(())
    }

    fn tally(&mut self) -> Result<Tally, LearnError> {
        let mut counts = std::collections::BTreeMap::<_, i64>::new();
        self.recording
            .calls
            .iter()
            .for_each(|call| *counts.entry((&call.operation, call.status)).or_default() += 1);
        let name = |status: Option<Status>| status.unwrap_or(Status::UNKNOWN);
        Ok(counts
            .into_iter()
            .map(|((operation, status), calls)| ((operation.clone(), name(status)), calls))
            .collect())
    }

    fn learn(&mut self) -> Result<Model, LearnError> {
        let (mut learner, mut recording) =
            (Learner::new(1).without_validation(), self.recording.clone());
        recording.calls.sort_by_key(|call| call.start);
        learner.add(recording);
        learner.learn(|_, _| {})
    }
}
