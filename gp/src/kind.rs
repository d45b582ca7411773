//! The types of values.

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    /// A number that may only be copied, subtracted, or compared for equality with a feature.
    Identifier,
    Flag,
    Category,
}

impl Kind {
    /// The kind without the restrictions on identifiers.
    pub(crate) fn general(self) -> Self {
        if self == Self::Identifier { Self::Number } else { self }
    }
}
