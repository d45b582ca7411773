//! The types of values.

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    /// A number that may only be copied, subtracted, or compared for equality with a feature.
    Identifier,
    Flag,
    Category,
    /// A category that may only be copied, counted, or compared with a feature of this kind.
    Fingerprint,
}

impl Kind {
    /// The kind without the restrictions on identifiers and fingerprints.
    pub(crate) fn general(self) -> Self {
        match self {
            Self::Identifier => Self::Number,
            Self::Fingerprint => Self::Category,
            other => other,
        }
    }
}
