//! Random service programs, whose traces need no network, and how well they are recovered.
//!
//! A program is a [`Model`] that is written at random and run by the model's own interpreter.
//!
//! ```
//! use seffer_bench::programs::{Program, State};
//!
//! let program = Program::generate(3, State::None);
//! let learned = program.learn(100, 1)?;
//! assert!(program.score(&learned).exact > 0.5);
//! # Ok::<(), seffer_learner::LearnError>(())
//! ```

mod callees;
mod change;
mod dice;
mod domain;
mod exploring;
mod recording;
mod scope;
mod score;
mod steps;
mod types;
mod writer;

use seffer_model::{Behaviour, Model};
use seffer_proto::Value;

pub use change::Changed;
use dice::Dice;
use domain::Field;
pub use score::Score;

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
    /// Nothing: the request decides every call.
    None,
    /// Some replies, failures and branches are up to chance.
    Hidden,
}

impl Program {
    /// The program of this number.
    pub fn generate(seed: u64, state: State) -> Self {
        let mut dice = Dice::new(seed);
        let request = domain::request(&mut dice);
        let model = writer::write(dice, state, &request);
        let entry = model.behaviours.iter().position(|b| b.outside_rate > 0.0).unwrap_or_default();
        Self { model, entry, request }
    }

    /// What it truly does.
    pub fn model(&self) -> &Model {
        &self.model
    }

    fn entry(&self) -> &Behaviour {
        &self.model.behaviours[self.entry]
    }

    /// A request whose numbers and lengths are up to `scale` times as large as recorded ones.
    fn draw(&self, dice: &mut Dice, scale: u64) -> Value {
        let message = self.model.types(&self.entry().operation).0;
        domain::draw(&self.model.schema, message, &self.request, dice, scale)
    }
}
