//! The testbed's errors.

use std::fmt::Display;
use std::io;

/// Why the testbed could not do what it was asked to. Each message is worded for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A config or an experiment is wrong.
    #[error(transparent)]
    Config(#[from] seffer_agent::ConfigError),
    /// A tap or a stub could not listen, or the trace could not be written.
    #[error(transparent)]
    Agent(#[from] seffer_agent::Error),
    /// No connection could be made to this address.
    #[error("cannot reach {0}: {1}; start the service, or correct its address")]
    Unreachable(String, io::Error),
    /// The trace could not be read back.
    #[error(transparent)]
    Trace(#[from] seffer_trace::TraceError),
    /// No model could be learned.
    #[error(transparent)]
    Learn(#[from] seffer_learner::LearnError),
    /// Any other failure, such as a wrong request or a file that cannot be used.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn cannot(action: &str, object: impl Display, cause: impl Display) -> Self {
        Self::Other(format!("cannot {action} {object}: {cause}"))
    }
}
