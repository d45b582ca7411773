//! The request of a command: its keys and arguments by length and fingerprint, and its quantities.
//!
//! ```text
//! HSET cart:7 pear 2        {key: #text(6), key_end: #text(1), arguments: [#text(4), #text(1)]}
//! LRANGE feed 0 19          {key: #text(4), arguments: [], start: 0, stop: 19}
//! ```

use seffer_proto::document::Writer;
use seffer_proto::wire::MAX_ELEMENTS;
use seffer_proto::{FingerprintKey, TextDigest};

use super::commands::{Command, Keys, Role};
use crate::short_text::{ShortText, quantity};

/// A request that is arriving.
pub(super) struct Request {
    pub(super) command: &'static Command,
    key: Option<TextDigest>,
    /// What follows the last colon of the key. It is often a copy of an id, as in `cart:7`.
    key_end: Option<TextDigest>,
    /// The keys of a command that has only keys, and otherwise the remaining arguments.
    listed: Vec<TextDigest>,
    unlisted: u64,
    quantities: Vec<(&'static str, i64)>,
    /// The names of the next arguments, if those are quantities.
    expected: &'static [&'static str],
    /// Whether it is a `CLIENT REPLY`, which can turn replies off.
    pub(super) sets_replies: bool,
}

impl Request {
    pub(super) fn new(command: &'static Command) -> Self {
        Self {
            command,
            key: None,
            key_end: None,
            listed: Vec::new(),
            unlisted: 0,
            quantities: Vec::new(),
            expected: &[],
            sets_replies: false,
        }
    }

    pub(super) fn add(&mut self, argument: &ShortText, key: &FingerprintKey) {
        let is = |word: &str| argument.start().eq_ignore_ascii_case(word.as_bytes());
        if self.command.role == Role::Upkeep {
            self.sets_replies |= self.command.name == "CLIENT" && is("REPLY");
        } else if self.command.keys == Keys::First && self.key.is_none() {
            self.key = Some(argument.digest(Some(key)));
            let content = argument.content().unwrap_or_default();
            self.key_end = memchr::memrchr(b':', content)
                .map(|colon| TextDigest::of(&content[colon + 1..], Some(key)));
            self.expected = self.command.quantities;
        } else if let Some(&name) = self.expected.split_off_first() {
            self.quantities.retain(|(known, _)| *known != name);
            self.quantities.extend(quantity(argument.start()).map(|number| (name, number)));
        } else if self.command.has_options && is("COUNT") {
            self.expected = &["count"];
        } else if self.command.has_options && is("LIMIT") {
            self.expected = &["offset", "count"];
        } else if self.listed.len() < MAX_ELEMENTS {
            let key = if self.command.role == Role::Other { None } else { Some(key) };
            self.listed.push(argument.digest(key));
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn write(&self, out: &mut Writer) {
        if self.command.role == Role::Upkeep {
            return;
        }
        for (name, text) in [("key", self.key), ("key_end", self.key_end)] {
            if let Some(text) = text {
                out.field(name).text(text);
            }
        }
        out.field(if self.command.keys == Keys::All { "keys" } else { "arguments" }).begin_list();
        for text in &self.listed {
            out.text(*text);
        }
        out.end_list(self.unlisted);
        for (name, number) in &self.quantities {
            out.field(name).integer(*number);
        }
    }
}
