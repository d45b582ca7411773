//! Digests the message inside an `Any`.
//!
//! The payload has a digester of its own, so an error in it does not affect the outer message.

use super::Digester;
use crate::binary::WriteBinary;
use crate::schema::is_full_name;
use crate::wire::plan::{Cases, Plan};
use crate::wire::{Limits, MAX_DEPTH, code};

/// A longer type name is neither looked up nor recorded.
const MAX_NAME_BYTES: usize = 256;
/// The largest payload that is buffered if it comes before its type URL.
pub(in crate::wire) const MAX_BUFFERED_BYTES: u64 = 64 << 10;
/// The name that is recorded for a URL that does not end in the name of a type.
const NO_NAME: &str = "?";

/// An `Any` whose end has not come yet.
pub(super) struct OpenAny {
    /// An index into [`Plan::types`].
    type_index: usize,
    /// How many messages are open, this one included.
    depth: usize,
    /// The limits that remain for the payload's digest.
    limits: Limits,
    url: Option<Url>,
    payload: Payload,
}

/// The part of a type URL after its last slash.
#[derive(Default)]
struct Url {
    has_slash: bool,
    /// The name is cut one byte past the limit, so that an overlong one can be recognised.
    name: Vec<u8>,
}

enum Payload {
    Empty,
    /// The payload came before the URL, so its type is not known yet.
    Buffered(Vec<u8>),
    Decoding {
        case: usize,
        size: u64,
        digester: Box<Digester>,
    },
    Skipped,
}

impl OpenAny {
    pub(super) fn new(type_index: usize, depth: usize, limits: Limits) -> Self {
        Self { type_index, depth, limits, url: None, payload: Payload::Empty }
    }

    pub(super) fn begin_url(&mut self) {
        self.url = Some(Url::default());
    }

    pub(super) fn extend_url(&mut self, text: &[u8]) {
        let url = self.url.get_or_insert_default();
        let tail = text.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        if tail.len() < text.len() {
            url.has_slash = true;
            url.name.clear();
        }
        url.name.extend(tail.iter().take(MAX_NAME_BYTES + 1 - url.name.len()));
    }

    pub(super) fn begin_payload(&mut self, plan: &Plan, size: u64) {
        self.payload = match self.url {
            _ if size == 0 => Payload::Empty,
            None if size <= MAX_BUFFERED_BYTES => Payload::Buffered(Vec::new()),
            _ => self.decode_payload(plan, size),
        };
    }

    pub(super) fn extend_payload(&mut self, plan: &Plan, bytes: &[u8]) {
        match &mut self.payload {
            Payload::Buffered(buffered) => buffered.extend_from_slice(bytes),
            Payload::Decoding { digester, .. } => {
                if digester.feed(plan, bytes).is_err() {
                    self.payload = Payload::Skipped;
                }
            }
            Payload::Empty | Payload::Skipped => {}
        }
    }

    /// Writes the payload's digest or, if it could not be decoded, the name of its type.
    pub(super) fn close(mut self, plan: &Plan, digest: &mut Vec<u8>) {
        match &mut self.payload {
            Payload::Empty => self.payload = self.decode_payload(plan, 0),
            Payload::Buffered(buffered) => {
                let buffered = std::mem::take(buffered);
                self.payload = self.decode_payload(plan, buffered.len() as u64);
                self.extend_payload(plan, &buffered);
            }
            Payload::Decoding { .. } | Payload::Skipped => {}
        }
        let cases = self.cases(plan);
        let known = self.case(plan);
        let Some(url) = &self.url else { return };
        // A later URL may name a different type from the one that the payload was decoded as.
        if let Payload::Decoding { case, size, digester } = &mut self.payload
            && known == Some(*case)
            && let Ok(entries) = digester.finish(plan)
        {
            digest.varint((code::FIRST_CASE + *case) as u64);
            digest.extend_from_slice(entries);
            digest.varint(code::END as u64);
            digest.varint(*size);
        } else {
            let name = known.map_or_else(|| url.unknown_name(), |case| &cases.list[case].name);
            digest.varint(code::TYPE_NAME as u64);
            digest.delimited(name.as_bytes());
        }
    }

    fn cases<'p>(&self, plan: &'p Plan) -> &'p Cases {
        plan.types[self.type_index].cases.as_ref().expect("only an `Any` with cases is opened")
    }

    /// The index of the case that the URL names.
    fn case(&self, plan: &Plan) -> Option<usize> {
        self.cases(plan).by_type.get(self.url.as_ref()?.name()?).copied()
    }

    /// Starts to decode a payload of `size` bytes, if its type is known and recorded.
    fn decode_payload(&self, plan: &Plan, size: u64) -> Payload {
        if self.depth <= MAX_DEPTH
            && let Some(case) = self.case(plan)
            && let Some(type_index) = self.cases(plan).list[case].type_index
        {
            let digester = Digester::for_payload(plan, type_index, self.depth, self.limits);
            return Payload::Decoding { case, size, digester: Box::new(digester) };
        }
        Payload::Skipped
    }
}

impl Url {
    fn name(&self) -> Option<&str> {
        str::from_utf8(&self.name).ok().filter(|name| name.len() <= MAX_NAME_BYTES)
    }

    /// The name to record for an unknown type. The URL could hold private text, so it is recorded
    /// only if it has the form `…/package.Message`.
    fn unknown_name(&self) -> &str {
        let is_type = |name: &str| {
            let message = name.rsplit_once('.').map_or("", |(_, message)| message);
            is_full_name(name) && message.starts_with(|first: char| first.is_ascii_uppercase())
        };
        match self.name() {
            Some("") if !self.has_slash => "",
            Some(name) if self.has_slash && is_type(name) => name,
            _ => NO_NAME,
        }
    }
}
