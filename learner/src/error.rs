//! The error of learning and of checking.

use seffer_model::ModelError;

/// Why there is no model.
#[derive(Debug, thiserror::Error)]
pub enum LearnError {
    /// Nothing was recorded but health checks and unfinished calls.
    #[error(
        "there is no finished call to learn from, other than health checks; send requests while recording"
    )]
    NoCalls,
    /// A model reads attributes of spans that the recordings do not have.
    #[error("the model depends on {}, which no span in the traces has; import or collect with the same --attribute flags", .0.join(", "))]
    Attributes(Vec<String>),
    /// The system would not start the worker threads.
    #[error("cannot start threads: {0}")]
    Threads(String),
    /// The recordings disagree on a type, or the learner is at fault.
    #[error(
        "the learned model is inconsistent; were the traces recorded with different schemas? {0}"
    )]
    Inconsistent(#[from] ModelError),
}
