//! Learns behaviour models from traces, and formulas from tables by genetic programming.
//!
//! A [`Learner`] takes recordings through these stages: it attributes each call to the execution
//! that made it, searches for each operation's skeleton, and fits a formula to each of the
//! skeleton's tables. The engine for that, [`gp`], sees only a [`Table`] and is usable alone. This
//! crate knows nothing of sockets or XML.
//!
//! ```no_run
//! let mut learner = seffer_learner::Learner::new(1);
//! learner.add(seffer_trace::Recording::read("calls.trace".as_ref())?);
//! let model = learner.learn(|done, total| eprintln!("{done} of {total}"))?;
//! print!("{}", model.show(seffer_model::Detail::Outline));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attribution;
pub mod check;
mod comparison;
mod cpu;
mod execution;
mod finish;
mod learn;
mod observations;
mod sample;
mod structure;
mod tables;

pub use execution::scramble;
pub use learn::{LearnError, Learner, Shard, ShardError, Share};
pub use observations::Contents;
