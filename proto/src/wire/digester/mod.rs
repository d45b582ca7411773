//! Reduces one message to a digest, from chunks of any size.
//!
//! This is a push parser: a state machine that is fed bytes as they pass the tap, and keeps a stack
//! of the messages that are open. It copies numbers to the digest, hashes short text and skips
//! over the rest.
//!
//! ```text
//! message M { int32 limit = 1; string name = 2; }
//! wire      08 03   12 04 "anna"      limit = 3, name = "anna"
//! digest    02 06   03 04             first field: 3 as zigzag; second field: length 4
//!                   ^ with a key, the fingerprint of "anna" comes before the length
//! ```
//!
//! Between chunks it buffers at most one incomplete token. It buffers no content, except for the
//! payload of an `Any` whose type is still to come.

pub(super) mod any;
mod map_keys;
mod runs;
mod stack;
mod token;

use prost::encoding::{WireType, key_len};

use self::any::OpenAny;
use self::map_keys::{KeyedEntry, MapKey};
use self::stack::{OpenMessage, Role};
use self::token::{Token, write_number};
use super::plan::{FieldPlan, Kind, Plan};
use super::{Limits, MAX_DEPTH, code, expand};
use crate::TextDigest;
use crate::binary::{ByteReader, DecodeError, WriteBinary};
use crate::fingerprint::Fingerprinter;

/// The field number of the key in a map entry.
const KEY_NUMBER: u32 = 1;

/// The parser's state. It can be reused for many messages, which saves allocations.
pub(super) struct Digester {
    limits: Limits,
    digest: Vec<u8>,
    /// The open messages, outermost first.
    stack: Vec<OpenMessage>,
    /// For each field of each open message, how many elements it has had so far.
    element_counts: Vec<usize>,
    /// The map entries of all open messages.
    map_entries: Vec<KeyedEntry>,
    /// How many bytes of the message have been consumed, not counting `partial_token`.
    offset: u64,
    state: State,
    /// The start of a token that the last chunk cut off.
    partial_token: Vec<u8>,
    /// How many messages enclose the root. This is 0 except for the payload of an `Any`.
    outer_depth: usize,
    /// At most one `Any` is open at a time, because its payload has a digester of its own.
    any: Option<Box<OpenAny>>,
    /// Hashes the content that goes to [`Sink::Fingerprint`].
    fingerprinter: Option<Fingerprinter>,
    /// The field of the current message in which a [flat](runs) element has just ended.
    flat_list: Option<usize>,
}

/// What the next bytes are. `end` is the offset at which the parser expects a tag again.
#[derive(Clone, Copy)]
enum State {
    Tag,
    /// The numbers of a packed list, without tags.
    Packed {
        end: u64,
        field: usize,
    },
    /// The content of a length-delimited field. A map key is also hashed.
    Content {
        end: u64,
        sink: Sink,
        is_key: bool,
    },
}

/// Where the content of a length-delimited field goes.
#[derive(Clone, Copy)]
enum Sink {
    Discard,
    KeptText(Entry),
    Fingerprint { entry: Entry, length: u64 },
    TypeUrl { is_kept: bool },
    Payload,
}

/// A value that is being written to the digest.
#[derive(Clone, Copy)]
struct Entry {
    field: usize,
    /// Where the entry begins in the digest.
    start: usize,
    /// Whether the value is an element past the list's cap, which must move to the list's totals.
    overflows: bool,
}

impl Digester {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            digest: Vec::with_capacity(256),
            stack: Vec::new(),
            element_counts: Vec::with_capacity(16),
            map_entries: Vec::new(),
            offset: 0,
            state: State::Tag,
            partial_token: Vec::new(),
            outer_depth: 0,
            any: None,
            fingerprinter: None,
            flat_list: None,
        }
    }

    /// Starts on the payload of an `Any`, which lies within `outer_depth` other messages.
    fn for_payload(plan: &Plan, type_index: usize, outer_depth: usize, limits: Limits) -> Self {
        let mut digester = Self { outer_depth, ..Self::new(limits) };
        digester.push_message(plan, Some(type_index), None, u64::MAX, None);
        digester
    }

    /// Starts on a new message.
    pub(super) fn begin(&mut self, plan: &Plan) {
        self.digest.clear();
        self.stack.clear();
        self.element_counts.clear();
        self.map_entries.clear();
        self.partial_token.clear();
        self.offset = 0;
        self.state = State::Tag;
        self.any = None;
        self.flat_list = None;
        self.push_message(plan, Some(plan.root), None, u64::MAX, None);
    }

    /// Consumes the message's next bytes. After an error, only [`Self::begin`] may be called.
    pub(super) fn feed(&mut self, plan: &Plan, mut bytes: &[u8]) -> Result<(), DecodeError> {
        while !bytes.is_empty() {
            let used = match self.state {
                State::Tag => match self.flat_list.take() {
                    Some(list) => self.read_flat_run(plan, self.field(plan, list), bytes)?,
                    None => self.read_token(plan, bytes, None)?,
                },
                State::Packed { end, field } => {
                    self.read_packed(plan, self.field(plan, field), end, bytes)?
                }
                State::Content { end, sink, is_key } => {
                    let used = (end - self.offset).min(bytes.len() as u64) as usize;
                    self.read_content(plan, &bytes[..used], sink, is_key);
                    used
                }
            };
            bytes = &bytes[used..];
            // The depth is checked first, because an empty message is closed again at once.
            if self.depth() > MAX_DEPTH + 1 {
                return Err(DecodeError::Invalid);
            }
            self.close_finished(plan)?;
            if self.digest.len() > self.limits.max_bytes {
                return Err(DecodeError::Invalid);
            }
        }
        Ok(())
    }

    /// Returns the digest, if the bytes so far were a whole message.
    pub(super) fn finish(&mut self, plan: &Plan) -> Result<&[u8], DecodeError> {
        let is_between_fields = matches!(self.state, State::Tag) && self.partial_token.is_empty();
        if self.stack.len() != 1 || !is_between_fields {
            return Err(DecodeError::Truncated);
        }
        self.pop_message(plan);
        Ok(&self.digest)
    }

    fn read_content(&mut self, plan: &Plan, content: &[u8], sink: Sink, is_key: bool) {
        self.offset += content.len() as u64;
        if is_key && let Role::MapEntry(key) = &mut self.current_mut().role {
            key.extend(content);
        }
        match sink {
            Sink::Discard => {}
            Sink::KeptText(_) => self.digest.extend_from_slice(content),
            Sink::Fingerprint { .. } => {
                if let Some(fingerprinter) = &mut self.fingerprinter {
                    fingerprinter.extend(content);
                }
            }
            Sink::TypeUrl { is_kept } => {
                self.current_any().extend_url(content);
                if is_kept {
                    self.digest.extend_from_slice(content);
                }
            }
            Sink::Payload => self.current_any().extend_payload(plan, content),
        }
    }

    /// Reads at least one number of a packed list, or saves its start.
    fn read_packed(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        end: u64,
        bytes: &[u8],
    ) -> Result<usize, DecodeError> {
        let used = self.read_token(plan, bytes, Some(field.wire_type))?;
        let has_more = used < bytes.len() && self.offset < end;
        if has_more && field.is_plain() && self.is_full(field) {
            return Ok(used + self.read_packed_run(plan, field, end, &bytes[used..])?);
        }
        Ok(used)
    }

    /// Reads and handles a token, or saves its start. Returns how many of `bytes` it used.
    fn read_token(
        &mut self,
        plan: &Plan,
        bytes: &[u8],
        packed: Option<WireType>,
    ) -> Result<usize, DecodeError> {
        let saved = self.partial_token.len();
        let head = &bytes[..bytes.len().min(Token::MAX_BYTES)];
        let source = if saved == 0 {
            head
        } else {
            self.partial_token.extend_from_slice(head);
            &self.partial_token
        };
        let mut input = ByteReader(source);
        match Token::read(&mut input, packed) {
            Ok(token) => {
                let length = source.len() - input.0.len();
                self.partial_token.clear();
                self.offset += length as u64;
                self.handle_token(plan, token)?;
                Ok(length - saved)
            }
            Err(DecodeError::Truncated) => {
                if saved == 0 {
                    self.partial_token.extend_from_slice(head);
                }
                Ok(head.len())
            }
            Err(error) => Err(error),
        }
    }

    fn handle_token(&mut self, plan: &Plan, token: Token) -> Result<(), DecodeError> {
        if let State::Packed { end, field } = self.state {
            if self.offset > end {
                return Err(DecodeError::Invalid);
            }
            return self.write_scalar(plan, self.field(plan, field), token.bits);
        }
        let length = if token.wire_type == WireType::LengthDelimited { token.bits } else { 0 };
        let end = self.offset.checked_add(length).filter(|end| *end <= self.current().end);
        let end = end.ok_or(DecodeError::Invalid)?;
        if token.wire_type == WireType::EndGroup {
            if self.current().group_number != Some(token.number) {
                return Err(DecodeError::Invalid);
            }
            return self.close_message(plan, end - key_len(token.number) as u64);
        }
        let type_index = self.current().type_index;
        let Some(field) = type_index.and_then(|at| plan.types[at].field(token.number)) else {
            self.skip_field(plan, token, end);
            return Ok(());
        };
        if field.dropped {
            // A dropped field still decides which case of its oneof is set.
            if field.oneof.is_some() {
                self.digest.varint((code::FIRST_FIELD + field.index) as u64);
            }
            self.skip_field(plan, token, end);
        } else if token.wire_type == field.wire_type {
            self.begin_value(plan, field, token, end)?;
        } else if token.wire_type == WireType::LengthDelimited && field.is_packable() {
            self.state = State::Packed { end, field: field.index };
        } else {
            // The schema does not fit this message, and defaults for its fields would mislead.
            return Err(DecodeError::Invalid);
        }
        Ok(())
    }

    fn skip_field(&mut self, plan: &Plan, token: Token, end: u64) {
        if token.wire_type == WireType::StartGroup {
            self.push_message(plan, None, None, self.current().end, Some(token.number));
        } else {
            self.state = State::Content { end, sink: Sink::Discard, is_key: false };
        }
    }

    /// Handles the token of a recorded field, and prepares for any content that follows it.
    fn begin_value(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        token: Token,
        end: u64,
    ) -> Result<(), DecodeError> {
        let is_key = token.number == KEY_NUMBER && matches!(self.current().role, Role::MapEntry(_));
        if is_key {
            self.current_mut().role = Role::MapEntry(MapKey::new(&field.kind, token.bits));
        }
        let sink = match field.kind {
            Kind::Message(type_index) => {
                self.open_message(plan, field, type_index, token, end);
                return Ok(());
            }
            Kind::Text | Kind::TypeUrl { is_kept: true } if token.bits > self.limits.max_text => {
                return Err(DecodeError::Invalid);
            }
            Kind::Text => {
                let sink = Sink::KeptText(self.open_entry(field));
                self.state = State::Content { end, sink, is_key };
                self.digest.varint(token.bits);
                return Ok(());
            }
            Kind::Length
                if let Some(key) = &plan.key
                    && self.gets_fingerprint(field, token.bits) =>
            {
                self.fingerprinter = Some(Fingerprinter::new(key));
                let sink = Sink::Fingerprint { entry: self.open_entry(field), length: token.bits };
                self.state = State::Content { end, sink, is_key };
                return Ok(());
            }
            Kind::Length => Sink::Discard,
            Kind::TypeUrl { is_kept } => {
                self.current_any().begin_url();
                Sink::TypeUrl { is_kept }
            }
            Kind::Payload => {
                self.current_any().begin_payload(plan, token.bits);
                Sink::Payload
            }
            _ => return self.write_scalar(plan, field, token.bits),
        };
        self.state = State::Content { end, sink, is_key };
        self.write_scalar(plan, field, token.bits)
    }

    fn gets_fingerprint(&self, field: &FieldPlan, length: u64) -> bool {
        (1..=self.limits.max_fingerprinted).contains(&length)
            && !field.secret
            && !self.current().is_secret
    }

    /// Writes a whole entry for a number, boolean, enum value or length.
    fn write_scalar(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        bits: u64,
    ) -> Result<(), DecodeError> {
        // A closed enum treats an undeclared number as an unknown field.
        if let Kind::Enum(shape) = &field.kind
            && shape.closed
            && shape.values.iter().all(|(_, number)| *number != bits as i32)
        {
            if matches!(self.current().role, Role::MapEntry(_)) {
                self.current_mut().role = Role::DiscardedMapEntry;
            }
            return Ok(());
        }
        let entry = self.open_entry(field);
        write_number(&mut self.digest, &field.kind, bits);
        self.close_entry(plan, entry)
    }

    /// Whether the next element of a list goes to its totals.
    fn is_full(&self, list: &FieldPlan) -> bool {
        let count = self.element_counts[self.current().first_count + list.index];
        count >= self.limits.max_elements || self.digest.len() > self.limits.soft_bytes
    }

    /// Writes the code that begins an entry, unless the value will go to its list's totals.
    #[inline]
    fn open_entry(&mut self, field: &FieldPlan) -> Entry {
        let start = self.digest.len();
        let overflows = field.is_list && self.is_full(field);
        let at = self.current().first_count + field.index;
        self.element_counts[at] += 1;
        if !overflows {
            self.digest.varint((code::FIRST_FIELD + field.index) as u64);
        }
        Entry { field: field.index, start, overflows }
    }

    /// Moves a finished entry from the digest to its list's totals, if it overflows the list.
    fn close_entry(&mut self, plan: &Plan, entry: Entry) -> Result<(), DecodeError> {
        if !entry.overflows {
            return Ok(());
        }
        let field = self.field(plan, entry.field);
        let element = expand::element(plan, field, &self.digest[entry.start..])?;
        self.digest.truncate(entry.start);
        let max_totals = self.limits.max_totals;
        let totals = self.current_mut().totals_of(entry.field);
        totals.add(&element);
        if totals.size() > max_totals { Err(DecodeError::Invalid) } else { Ok(()) }
    }

    /// Closes the field and all messages that end at the current offset.
    fn close_finished(&mut self, plan: &Plan) -> Result<(), DecodeError> {
        match self.state {
            State::Packed { end, .. } | State::Content { end, .. } if end != self.offset => {
                return Ok(());
            }
            State::Content { sink: Sink::KeptText(entry), .. } => self.close_entry(plan, entry)?,
            State::Content { sink: Sink::Fingerprint { entry, length }, .. } => {
                let fingerprint = self.fingerprinter.as_ref().map(Fingerprinter::finish);
                TextDigest { length, fingerprint }.write(&mut self.digest);
                self.close_entry(plan, entry)?;
            }
            _ => {}
        }
        self.state = State::Tag;
        while self.current().end == self.offset {
            // A group must be closed by its end tag before its parent ends.
            if self.current().group_number.is_some() {
                return Err(DecodeError::Invalid);
            }
            self.close_message(plan, self.offset)?;
        }
        Ok(())
    }
}
