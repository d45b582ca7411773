//! Digests the message inside an `Any`.
//!
//! The payload has a digester of its own, so whatever is wrong with it costs only this `Any`.

use super::digester::Digester;
use super::plan::{Cases, Plan};
use super::{Limits, MAX_DEPTH, code};
use crate::binary::Output;
use crate::schema::is_full_name;

/// A longer name is neither looked up nor recorded.
const MAX_NAME_BYTES: usize = 256;
/// How much of a payload is held while its type is still to come.
pub(super) const MAX_EARLY_BYTES: u64 = 64 << 10;
/// Stands for a URL that does not end in the name of a type.
const NO_NAME: &str = "?";

/// An `Any` whose end has not come yet.
pub(super) struct OpenAny {
    /// A position in [`Plan::types`].
    shape: usize,
    /// How many messages are open, this one included.
    depth: usize,
    /// What is left for the payload's digest.
    limits: Limits,
    url: Option<Url>,
    payload: Payload,
}

/// What matters of a type's URL: the part after its last slash.
#[derive(Default)]
struct Url {
    has_slash: bool,
    /// Cut one byte past the limit.
    name: Vec<u8>,
}

enum Payload {
    Empty,
    /// It came before the URL.
    Held(Vec<u8>),
    Read {
        case: usize,
        size: u64,
        digester: Box<Digester>,
    },
    Skipped,
}

impl OpenAny {
    pub(super) fn new(shape: usize, depth: usize, limits: Limits) -> Self {
        Self { shape, depth, limits, url: None, payload: Payload::Empty }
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
            None if size <= MAX_EARLY_BYTES => Payload::Held(Vec::new()),
            _ => self.reader(plan, size),
        };
    }

    pub(super) fn extend_payload(&mut self, plan: &Plan, bytes: &[u8]) {
        match &mut self.payload {
            Payload::Held(held) => held.extend_from_slice(bytes),
            Payload::Read { digester, .. } => {
                if digester.feed(plan, bytes).is_err() {
                    self.payload = Payload::Skipped;
                }
            }
            Payload::Empty | Payload::Skipped => {}
        }
    }

    /// Writes the packed message, or else the name of its type.
    pub(super) fn close(mut self, plan: &Plan, digest: &mut Vec<u8>) {
        match &mut self.payload {
            Payload::Empty => self.payload = self.reader(plan, 0),
            Payload::Held(held) => {
                let held = std::mem::take(held);
                self.payload = self.reader(plan, held.len() as u64);
                self.extend_payload(plan, &held);
            }
            Payload::Read { .. } | Payload::Skipped => {}
        }
        let (cases, known) = (self.cases(plan), self.case(plan));
        let Some(url) = &self.url else { return };
        // A second URL may have named another type than the payload was read as.
        if let Payload::Read { case, size, digester } = &mut self.payload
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
        plan.types[self.shape].cases.as_ref().expect("only an `Any` with cases is opened")
    }

    fn case(&self, plan: &Plan) -> Option<usize> {
        self.cases(plan).by_type.get(self.url.as_ref()?.name()?).copied()
    }

    fn reader(&self, plan: &Plan, size: u64) -> Payload {
        let case = self.case(plan).filter(|_| self.depth <= MAX_DEPTH);
        match case.map(|case| (case, self.cases(plan).list[case].shape)) {
            Some((case, Some(shape))) => {
                let digester = Box::new(Digester::nested(plan, shape, self.depth, self.limits));
                Payload::Read { case, size, digester }
            }
            _ => Payload::Skipped,
        }
    }
}

impl Url {
    fn name(&self) -> Option<&str> {
        str::from_utf8(&self.name).ok().filter(|name| name.len() <= MAX_NAME_BYTES)
    }

    /// The URL is text from the wire, so only what has the form `…/package.Message` is recorded.
    fn unknown_name(&self) -> &str {
        let is_type = |name: &&str| {
            let message = name.rsplit_once('.').map_or("", |(_, message)| message);
            is_full_name(name) && message.starts_with(|first: char| first.is_ascii_uppercase())
        };
        match self.name() {
            Some("") if !self.has_slash => "",
            name => name.filter(|_| self.has_slash).filter(is_type).unwrap_or(NO_NAME),
        }
    }
}
