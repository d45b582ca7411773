//! A request with the answers that the stubs gave to it, saved so that both can be repeated.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use seffer_proto::{Name, Status, Value};
use serde::{Deserialize, Serialize};

use crate::Error;

/// All that was put into a service during one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The method that was called.
    pub(crate) method: Name,
    /// The request as it was sent, in base64.
    request: String,
    pub(crate) answers: Vec<GivenAnswer>,
}

/// How a stub answered one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GivenAnswer {
    pub(crate) method: Name,
    pub(crate) status: Status,
    pub(crate) reply: Value,
    /// Seeds the delay, and the content of the reply's strings.
    pub(crate) seed: u64,
}

impl Case {
    pub(super) fn new(method: Name, request: &[u8], answers: Vec<GivenAnswer>) -> Self {
        Self { method, request: STANDARD.encode(request), answers }
    }

    /// Whether any stub was called. If none was, the request alone repeats the case.
    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    /// The request as it was sent: each gRPC message behind its prefix, or the text of HTTP.
    pub fn request(&self) -> Bytes {
        STANDARD.decode(&self.request).expect("it was checked or encoded here").into()
    }

    /// The text of its file.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a case is plain data") + "\n"
    }

    /// Reads the text of its file.
    ///
    /// # Errors
    /// If `explore` did not write the text.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::Other(format!("this is no case that `explore` has saved: {cause}"))
        };
        let case: Self = serde_json::from_str(text).map_err(|cause| invalid(&cause))?;
        STANDARD.decode(&case.request).map_err(|cause| invalid(&cause))?;
        Ok(case)
    }
}
