//! What a model stores about its own uncertainty.

use std::fmt;

use seffer_proto::OperationId;
use serde::{Deserialize, Serialize};

use crate::units::count;

/// A reason not to rely on a behaviour.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredDoubt")]
pub struct Doubt {
    /// The topic, which decides the predictions that the doubt affects.
    pub about: Topic,
    /// What was seen and what to do, worded for the user.
    pub text: String,
}

/// The part of a behaviour that a doubt is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// What the operation does. This affects every prediction that involves the operation.
    Steps,
    /// How long the operation takes.
    Time,
    /// The recorded requests. This does not affect a prediction for a given request.
    Workload,
    /// The CPU time or the rate. This affects only predictions of load.
    Load,
}

impl Doubt {
    /// A doubt `about` one part of a behaviour.
    pub fn new(about: Topic, text: impl Into<String>) -> Self {
        Self { about, text: text.into() }
    }

    /// Says that `left_out` of `all` executions were not learned from, "because `reason`".
    pub fn left_out(left_out: u64, all: u64, reason: &str) -> Self {
        let all = count(all, "execution");
        let were = if left_out == 1 { "was" } else { "were" };
        Self::new(Topic::Steps, format!("{left_out} of {all} {were} left out, because {reason}"))
    }

    /// Says that `component` made `calls` calls of `callee` that belong to no request.
    pub fn unattributed(component: &str, callee: &OperationId, calls: u64) -> Self {
        let text = format!(
            "{component} made {} of {} outside any request, and these are not counted; if requests \
             cause them, have it hand on the trace context, and if not, list the method in \
             `background`",
            count(calls, "call"),
            callee.method
        );
        Self::new(Topic::Steps, text)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A doubt in `model.json`. Format 1 stores only its text.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredDoubt {
    Text(String),
    WithTopic { about: Topic, text: String },
}

impl From<StoredDoubt> for Doubt {
    fn from(stored: StoredDoubt) -> Self {
        match stored {
            StoredDoubt::Text(text) => Self::new(Topic::Steps, text),
            StoredDoubt::WithTopic { about, text } => Self::new(about, text),
        }
    }
}
