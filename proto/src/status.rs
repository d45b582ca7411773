//! How a call ended.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{Name, Scalar};

/// A gRPC status code. Codes beyond the standard ones occur, and print as `CODE_400`.
///
/// Formulas hold a status as the category of its name, as in `lookup.status == "NOT_FOUND"`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Status(pub u32);

macro_rules! standard_codes {
    ($($name:ident = $code:literal,)*) => {
        #[allow(missing_docs, reason = "gRPC defines them")]
        impl Status {
            $(pub const $name: Self = Self($code);)*
        }

        /// The names of the standard statuses, indexed by code.
        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

standard_codes! {
    OK = 0,
    CANCELLED = 1,
    UNKNOWN = 2,
    INVALID_ARGUMENT = 3,
    DEADLINE_EXCEEDED = 4,
    NOT_FOUND = 5,
    ALREADY_EXISTS = 6,
    PERMISSION_DENIED = 7,
    RESOURCE_EXHAUSTED = 8,
    FAILED_PRECONDITION = 9,
    ABORTED = 10,
    OUT_OF_RANGE = 11,
    UNIMPLEMENTED = 12,
    INTERNAL = 13,
    UNAVAILABLE = 14,
    DATA_LOSS = 15,
    UNAUTHENTICATED = 16,
}

impl Status {
    /// The codes that gRPC defines.
    pub fn standard() -> impl Iterator<Item = Self> {
        (0..NAMES.len() as u32).map(Self)
    }

    /// Whether the call succeeded.
    pub fn is_ok(self) -> bool {
        self == Self::OK
    }

    /// The status that gRPC derives from the HTTP status of a reply that has no `grpc-status`.
    pub fn of_http(status: u16) -> Self {
        match status {
            400 => Self::INTERNAL,
            401 => Self::UNAUTHENTICATED,
            403 => Self::PERMISSION_DENIED,
            404 => Self::UNIMPLEMENTED,
            429 | 502..=504 => Self::UNAVAILABLE,
            _ => Self::UNKNOWN,
        }
    }

    /// The status that prints as `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        let standard = NAMES.iter().position(|known| *known == name).map(|code| code as u32);
        standard.or_else(|| name.strip_prefix("CODE_")?.parse().ok()).map(Self)
    }

    /// The status that a formula's value stands for. Any other value is `UNKNOWN`.
    pub fn from_scalar(value: &Scalar) -> Self {
        Self::from_name(value.category()).unwrap_or(Self::UNKNOWN)
    }

    /// The name, such as `NOT_FOUND`. Only a code beyond the standard ones allocates.
    pub fn name(self) -> Name {
        static SHARED: LazyLock<Vec<Name>> =
            LazyLock::new(|| NAMES.iter().map(|&name| name.into()).collect());
        SHARED.get(self.0 as usize).cloned().unwrap_or_else(|| format!("CODE_{}", self.0).into())
    }
}

impl From<Status> for Scalar {
    fn from(status: Status) -> Self {
        Self::Category(status.name())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_codes_agree() {
        assert_eq!(Status::UNAUTHENTICATED.to_string(), "UNAUTHENTICATED");
        assert_eq!(Status(400).to_string(), "CODE_400");
        for status in Status::standard().chain([Status(400)]) {
            assert_eq!(Status::from_scalar(&status.into()), status);
        }
        assert_eq!(Status::from_name("ok"), None);
    }
}
