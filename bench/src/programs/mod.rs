//! Random service programs measure how well the learner recovers behaviour.
//!
//! A program is a [`Model`] that is generated at random. The model's own interpreter runs it, so
//! its traces need no network, and the truth is known for any request.

mod domain;
mod exploring;
mod generator;
mod mutation;
mod random;
mod recording;
mod score;
mod steps;
#[cfg(test)]
mod tests;

use seffer_model::{Behaviour, Model};
use seffer_proto::Value;

use domain::Field;
pub use mutation::Mutant;
use random::Random;
pub use score::Score;

/// A model is also scored on requests that are up to this many times larger than recorded ones.
const EXTRAPOLATION: u64 = 5;

/// A system of services, with the ranges of its requests.
#[derive(Clone, Debug)]
pub struct Program {
    model: Model,
    /// The position of the behaviour that is called from outside.
    entry: usize,
    request: Vec<Field>,
}

/// What a program's calls depend on besides the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The request decides every call.
    None,
    /// Some replies, failures and branches are up to chance.
    Hidden,
}

/// The constructs that a program is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Branches, loops over whole lists, retries, pages and forks
    Basic,
    /// Those, and at least one filter, group, ranking, budget, `break`, list of replies or the like
    Lists,
}

impl Program {
    /// Generates a program of [`Kind::Basic`].
    pub fn generate(seed: u64, state: State) -> Self {
        Self::of_kind(Kind::Basic, seed, state)
    }

    /// Generates a program. The same arguments always give the same program.
    pub fn of_kind(kind: Kind, seed: u64, state: State) -> Self {
        let mut random = Random::new(seed);
        let request = match kind {
            Kind::Basic => domain::request(&mut random),
            Kind::Lists => domain::request_with_lists(&mut random),
        };
        let model = generator::generate(random, kind, state, &request);
        let entry = model.behaviours.iter().position(|b| b.outside_rate > 0.0).unwrap_or_default();
        Self { model, entry, request }
    }

    /// What the program really does.
    pub fn model(&self) -> &Model {
        &self.model
    }

    fn entry(&self) -> &Behaviour {
        &self.model.behaviours[self.entry]
    }

    /// Draws a request whose numbers and lengths are up to `scale` times as large as recorded ones.
    fn draw_request(&self, random: &mut Random, scale: u64) -> Value {
        let message = self.model.types(&self.entry().operation).0;
        domain::draw(&self.model.schema, message, &self.request, random, scale)
    }
}
