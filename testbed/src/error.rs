//! Why the testbed could not do what it was asked to.

use std::io;

/// Why the testbed could not do what it was asked to. Each is worded for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A config or an experiment is wrong.
    #[error(transparent)]
    Config(#[from] seffer_agent::ConfigError),
    /// A tap or a stub could not listen, or the trace could not be written.
    #[error(transparent)]
    Agent(#[from] seffer_agent::Error),
    /// No connection could be made.
    #[error("cannot reach {address}: {cause}; start the service, or correct its address")]
    Unreachable {
        /// Where it was looked for.
        address: String,
        /// Why it was not found.
        cause: io::Error,
    },
    /// Another input is wrong, or a file cannot be used.
    #[error("{0}")]
    Input(String),
    /// The trace could not be read back.
    #[error(transparent)]
    Trace(#[from] seffer_trace::TraceError),
    /// No model could be learned.
    #[error(transparent)]
    Learn(#[from] seffer_learner::LearnError),
}
