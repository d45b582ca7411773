//! What a recording shows of needless calls and connections, which no step can express.

use seffer_proto::{Name, OperationId};
use serde::{Deserialize, Serialize};

/// Calls that had the same request and reply as an earlier call of the same execution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepeatedCalls {
    /// The operation that was called.
    pub callee: OperationId,
    /// The mean number of such calls in an execution.
    pub calls: f64,
    /// The share of executions that had any.
    pub executions: f64,
}

/// How many connections a component opened to another, for the calls of all its operations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionCount {
    /// The component that was called.
    pub callee: Name,
    /// The connections that were opened.
    pub opened: u64,
    /// The calls that they carried.
    pub calls: u64,
}
