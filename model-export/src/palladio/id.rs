//! Ids that derive from names.

use std::fmt::{self, Write};

/// The id of a PCM element: names joined by `_`, in the letters that are safe in a link.
///
/// Different sequences of names give different ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(String);

impl Id {
    pub(super) fn new(name: &str) -> Self {
        let mut text = String::new();
        let bytes = name.as_bytes();
        for (at, &byte) in bytes.iter().enumerate() {
            // Two dashes start an escape, so a dash stands for itself only before a plain letter.
            let lone_dash =
                byte == b'-' && bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric);
            if byte.is_ascii_alphanumeric() || lone_dash {
                text.push(char::from(byte));
            } else {
                let _ = write!(text, "--{byte:02X}");
            }
        }
        Self(text)
    }

    /// The id of the part of this element that is called `name`.
    pub(super) fn child(&self, name: &str) -> Self {
        self.join(&Self::new(name))
    }

    pub(super) fn join(&self, rest: &Self) -> Self {
        Self(format!("{self}_{rest}"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Id;

    #[test]
    fn different_names_give_different_safe_ids() {
        let names = ["", "a", "a_b", "a-b", "a b", "a--20b", "a- b", "a-", "-", "#/é", "b"];
        let pairs = names.iter().flat_map(|a| names.map(|b| Id::new(a).child(b)));
        let ids: BTreeSet<_> = pairs.chain(names.map(Id::new)).map(|id| id.to_string()).collect();
        assert_eq!(ids.len(), names.len() * (names.len() + 1));
        let safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        assert!(ids.iter().all(|id| id.chars().all(safe)));
    }
}
