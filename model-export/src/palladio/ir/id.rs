//! Ids that derive from names, so that they stay the same from one export to the next.

use std::fmt;

use seffer_proto::OperationId;
use siphasher::sip::SipHasher13;

/// A longer name, such as a statement, is cut to this many bytes and followed by its hash.
const MAX_NAME_BYTES: usize = 80;

/// The id of a PCM element: escaped names joined by `_`, as in `interface_shop--2EFront_Buy`.
///
/// It is safe in a link, and different sequences of names give different ids.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(String);

impl Id {
    pub(crate) fn new(name: &str) -> Self {
        let mut text = String::new();
        let mut bytes = name.bytes().take(MAX_NAME_BYTES).peekable();
        while let Some(byte) = bytes.next() {
            // Two dashes start an escape, so a dash is kept only before a letter or digit.
            let is_lone_dash = byte == b'-' && bytes.peek().is_some_and(u8::is_ascii_alphanumeric);
            if byte.is_ascii_alphanumeric() || is_lone_dash {
                text.push(char::from(byte));
            } else {
                text += &format!("--{byte:02X}");
            }
        }
        if name.len() > MAX_NAME_BYTES {
            text += &format!("--x{:016X}", SipHasher13::new().hash(name.as_bytes()));
        }
        Self(text)
    }

    /// Appends one name.
    pub(crate) fn child(&self, name: &str) -> Self {
        self.join(&Self::new(name))
    }

    /// Appends the names of an operation's component and method.
    pub(crate) fn operation(&self, operation: &OperationId) -> Self {
        self.child(&operation.component).child(&operation.method)
    }

    /// Appends all names of another id.
    pub(crate) fn join(&self, rest: &Self) -> Self {
        Self(format!("{self}_{rest}"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[test]
fn different_names_give_different_safe_ids() {
    let long = ["", "a", "b"].map(|end| "x".repeat(MAX_NAME_BYTES) + end);
    let [x, xa, xb] = long.each_ref().map(String::as_str);
    let names = ["", "a", "a_b", "a-b", "a b", "a--20b", "a- b", "a-", "-", "#/é", "b", x, xa, xb];
    let pairs = names.iter().flat_map(|a| names.map(|b| Id::new(a).child(b)));
    let ids: std::collections::BTreeSet<_> = pairs.chain(names.map(Id::new)).collect();
    assert_eq!(ids.len(), names.len() * (names.len() + 1));
    let safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    assert!(ids.iter().all(|id| id.0.chars().all(safe)));
}
