//! Learns behaviour models from traces. This crate knows nothing of sockets or XML.
//!
//! A [`Learner`] takes recordings through these stages, each of which is a module:
//!
//! 1. `attribution` finds the execution that made each call.
//! 2. `sampling` keeps a bounded, weighted sample of each operation's executions, and `capacity`
//!    finds the limits that they queued at.
//! 3. `features` turns what is in scope at a step into a table for the formula engine.
//! 4. `structure` searches for each operation's skeleton: its calls, branches, loops and forks.
//! 5. `timing` separates warm-up and stalls from own time, and estimates CPU time.
//! 6. `fitting` fills each hole of the skeleton with a formula.
//! 7. `workload` describes the recorded requests as a few classes.
//! 8. `postprocess` removes unread and private values, simplifies the steps and names them.
//! 9. `validation` compares a model with its own recording, or in [`check`] with a fresh one.
//!
//! `pipeline` runs them in this order, on several threads or machines.
//!
//! ```no_run
//! let mut learner = seffer_learner::Learner::new(1);
//! learner.add(seffer_trace::Recording::read("calls.trace".as_ref())?);
//! let model = learner.learn(|done, total| eprintln!("{done} of {total}"))?;
//! print!("{}", model.show(seffer_model::Detail::Outline));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attribution;
mod capacity;
mod error;
mod execution;
mod explanation;
mod features;
mod fitting;
mod hash;
mod pipeline;
mod postprocess;
mod repeats;
mod sampling;
mod structure;
mod timing;
mod validation;
mod workload;

pub use attribution::{Parentage, attribute};
pub use error::LearnError;
pub use explanation::{Explanation, Explanations};
pub use hash::splitmix64;
pub use pipeline::{Learner, Shard, ShardError, Share};
pub use sampling::{InferenceSummary, TraceSummary};
pub use validation::check;
