//! The warnings that a trace stores for everyone who reads it.

/// The file stores a problem as plain text, in which this ending marks an unknown sample rate.
const SAMPLING_ADVICE: &str = "; give import or collect the share that was kept, with --sampled";

/// Something that was missing or uncertain when a trace was recorded or merged, worded for the user.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    /// A sampler dropped requests without stating how many, so rates may be too low.
    #[error("{0}{SAMPLING_ADVICE}")]
    UnknownSampleRate(String),
    /// Any other problem.
    #[error("{0}")]
    Other(String),
}

impl Problem {
    /// The inverse of `to_string`.
    pub(crate) fn parse(text: String) -> Self {
        match text.strip_suffix(SAMPLING_ADVICE) {
            Some(cause) => Self::UnknownSampleRate(cause.to_owned()),
            None => Self::Other(text),
        }
    }
}
