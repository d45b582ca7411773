//! Runs a program as the system under test. Active learning chooses its requests, or they are
//! drawn at random from the same ranges.

use std::sync::Arc;

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, parse_variable};
use seffer_proto::{Scalar, Value, Variable};
use seffer_testbed::active_learning::{self, CallCounts, Exploration, SystemUnderTest};
use seffer_testbed::inputs::{InputSpace, MessageSpace, Range, Sampler, TestCase};
use seffer_trace::Recording;

use super::domain::{Domain, ENUM_VALUES, Field};
use super::random::Random;
use super::recording::{REQUEST_INTERVAL, add_call};
use super::{EXTRAPOLATION, Program};

struct SimulatedSystem<'p> {
    program: &'p Program,
    recording: Recording,
    random: Random,
    requests: u64,
}

impl Program {
    /// Explores the program with at most `budget` requests.
    ///
    /// # Errors
    /// If no model can be learned.
    pub fn explore(&self, budget: usize, seed: u64) -> Result<Exploration, LearnError> {
        let entries = vec![(self.entry().operation.clone(), self.request_space())];
        let space = InputSpace::new(entries, Vec::new(), Vec::new());
        let mut system = SimulatedSystem::new(self, seed);
        active_learning::explore(&space, &mut system, budget, seed, |_| {})
    }

    /// Learns a model from requests that are drawn uniformly from the ranges that exploring has.
    ///
    /// # Errors
    /// If there is no request.
    pub fn drive(&self, requests: usize, seed: u64) -> Result<Model, LearnError> {
        let space = self.request_space();
        let mut system = SimulatedSystem::new(self, seed);
        for _ in 0..requests {
            let request = space.draw(&Sampler::uniform(system.random.seed()), None);
            system.serve(&request);
        }
        system.learn()
    }

    /// The ranges that a user would write who knows the request but nothing else of the program.
    /// They reach as far as the requests on which a model is scored.
    fn request_space(&self) -> MessageSpace {
        let mut rules = Rules::default();
        rules.add_fields("", &self.request, EXTRAPOLATION);
        let schema = Arc::new(self.model.schema.clone());
        let message = self.model.types(&self.entry().operation).0.into();
        MessageSpace::new(&schema, &message, &rules.0, None).expect("the rules fit")
    }
}

#[derive(Default)]
struct Rules(Vec<(Variable, Range)>);

impl Rules {
    fn add(&mut self, variable: &str, range: Range) {
        self.0.push((parse_variable(variable).expect("a generated variable parses"), range));
    }

    fn add_fields(&mut self, prefix: &str, fields: &[Field], scale: u64) {
        for (index, Field { name, domain }) in fields.iter().enumerate() {
            let path = format!("{prefix}{name}");
            match domain {
                Domain::Oneof(cases) => self.add_fields(prefix, cases, scale),
                Domain::Parallel(element) => {
                    let length = format!("len({prefix}{})", fields[index - 1].name);
                    self.add(
                        &format!("len({path})"),
                        Range::evenly([Scalar::Category(length.into())]),
                    );
                    self.add_value(&format!("{path}[]"), element, 1);
                }
                Domain::Message(_) => {
                    self.add(&format!("has({path})"), Range::chance(0.6));
                    self.add_value(&path, domain, scale);
                }
                _ => self.add_value(&path, domain, scale),
            }
        }
    }

    fn add_value(&mut self, path: &str, domain: &Domain, scale: u64) {
        let between = |min: u64, max: u64| Range::Between(min as f64, max as f64);
        match domain {
            Domain::Number(max) => self.add(path, between(0, max * scale)),
            Domain::Bytes(max) => self.add(&format!("len({path})"), between(1, max * scale)),
            Domain::Id => self.add(path, between(1 << 40, 1 << 52)),
            Domain::Key => self.add(path, between(1 << 40, (1 << 40) + 20)),
            Domain::Enum(count) => {
                let values = ENUM_VALUES[..*count].iter();
                self.add(path, Range::evenly(values.map(|&value| Scalar::Category(value.into()))));
            }
            Domain::Message(fields) => self.add_fields(&format!("{path}."), fields, scale),
            Domain::List { most, element, .. } => {
                self.add(&format!("len({path})"), between(0, most * scale));
                self.add_value(&format!("{path}[]"), element, 1);
            }
            Domain::Flag | Domain::Oneof(_) | Domain::Parallel(_) => {}
        }
    }
}

impl<'p> SimulatedSystem<'p> {
    fn new(program: &'p Program, seed: u64) -> Self {
        let recording = Recording { schema: program.model.schema.clone(), ..Recording::default() };
        Self { program, recording, random: Random::new(seed), requests: 0 }
    }

    fn serve(&mut self, request: &Value) {
        let Program { model, .. } = self.program;
        // Encoding and characterising gives the request as a tap records it, with every field.
        let message = model.types(&self.program.entry().operation).0;
        let encoded = model.schema.encode(message, request, &mut |_| {});
        let encoded: Vec<_> = encoded.iter().map(Vec::as_slice).collect();
        let request = model.schema.characterise_all(message, &encoded);
        if let Ok(run) = model.simulate(self.program.entry(), request, self.random.seed()) {
            add_call(&mut self.recording.calls, run, None, self.requests * REQUEST_INTERVAL);
        }
        self.requests += 1;
    }
}

impl SystemUnderTest for SimulatedSystem<'_> {
    type Error = LearnError;

    fn send(&mut self, _: &TestCase, request: Value) -> Result<(), LearnError> {
        self.serve(&request);
        Ok(())
    }

    fn call_counts(&mut self) -> Result<CallCounts, LearnError> {
        Ok(active_learning::count_calls(&self.recording.calls))
    }

    fn learn(&mut self) -> Result<Model, LearnError> {
        let mut recording = self.recording.clone();
        recording.calls.sort_by_key(|call| call.start);
        let mut learner = Learner::new(1).without_validation();
        learner.add(recording);
        learner.learn(|_, _| {})
    }
}
