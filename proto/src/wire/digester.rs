//! Reduces one message to a digest, from pieces of any size.

use super::any::OpenAny;
use super::keys::{self, Key, KeyedEntry};
use super::plan::{FieldPlan, Kind, Plan};
use super::token::{Token, WireType, write_number};
use super::totals::Totals;
use super::{Limits, MAX_DEPTH, code, expand};
use crate::binary::{Fault, Input, Output};

/// The number of the key in an entry of a map.
const KEY_NUMBER: u32 = 1;

/// A push parser. Between pieces it holds at most one cut token, and no payload but that of an
/// `Any` whose type is still to come.
pub(super) struct Digester {
    limits: Limits,
    digest: Vec<u8>,
    /// The open messages, outermost first.
    levels: Vec<Level>,
    /// Per field of each open message, how many elements it has had.
    counts: Vec<usize>,
    /// The entries of the maps of each open message.
    keyed: Vec<KeyedEntry>,
    /// How many of the message's bytes are consumed, not counting `cut`.
    position: u64,
    next: Next,
    /// The start of a token that the last piece did not finish.
    cut: Vec<u8>,
    /// How many messages may be open at once.
    max_levels: usize,
    /// An `Any` has no inner levels but skipped groups, so at most one is open.
    any: Option<Box<OpenAny>>,
}

/// What the coming bytes are.
#[derive(Clone, Copy)]
enum Next {
    Tag,
    Skipped {
        end: u64,
    },
    /// A string that is hashed as a key, and not kept.
    Key {
        end: u64,
    },
    Text {
        end: u64,
        entry: Entry,
        is_key: bool,
    },
    Packed {
        end: u64,
        field: usize,
        wire: WireType,
    },
    TypeUrl {
        end: u64,
        is_kept: bool,
    },
    Payload {
        end: u64,
    },
}

/// An open message or group.
struct Level {
    /// Its type and its entry in the parent; no type for a group that is skipped.
    shape: Option<usize>,
    entry: Option<Entry>,
    start: u64,
    /// A group has no length, and takes the end of its parent.
    end: u64,
    /// The number that a group's closing tag must have.
    group: Option<u32>,
    /// Where its fields begin in [`Digester::counts`].
    first_count: usize,
    /// Where its maps' entries begin in [`Digester::keyed`].
    first_keyed: usize,
    role: Role,
    /// By field, the elements past the cap.
    totals: Vec<(usize, Totals)>,
}

/// What an open message is to its parent.
#[derive(Clone, Copy)]
enum Role {
    Value,
    MapEntry(Key),
    /// An entry with an unknown number of a closed enum, which is absent as a whole.
    VoidEntry,
}

/// A value that is being written to the digest.
#[derive(Clone, Copy)]
struct Entry {
    field: usize,
    start: usize,
    /// It is an element past the cap, and must move to the totals.
    is_surplus: bool,
}

impl Digester {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            digest: Vec::with_capacity(64),
            levels: Vec::new(),
            counts: Vec::with_capacity(16),
            keyed: Vec::new(),
            position: 0,
            next: Next::Tag,
            cut: Vec::new(),
            max_levels: MAX_DEPTH + 1,
            any: None,
        }
    }

    /// Starts on a message of the type `shape` that lies within `depth` others.
    pub(super) fn nested(plan: &Plan, shape: usize, depth: usize, limits: Limits) -> Self {
        let mut digester = Self { max_levels: MAX_DEPTH + 1 - depth, ..Self::new(limits) };
        digester.push_level(plan, Some(shape), None, u64::MAX, None);
        digester
    }

    /// Starts on a new message.
    pub(super) fn begin(&mut self, plan: &Plan) {
        self.digest.clear();
        self.levels.clear();
        self.counts.clear();
        self.keyed.clear();
        self.cut.clear();
        (self.position, self.next, self.any) = (0, Next::Tag, None);
        self.push_level(plan, Some(plan.root), None, u64::MAX, None);
    }

    /// Takes the message's next bytes. After a fault, only [`Self::begin`] may follow.
    pub(super) fn feed(&mut self, plan: &Plan, mut bytes: &[u8]) -> Result<(), Fault> {
        while !bytes.is_empty() {
            let used = match self.next {
                Next::Tag => self.take_token(plan, bytes, None)?,
                Next::Packed { wire, .. } => self.take_token(plan, bytes, Some(wire))?,
                Next::Skipped { end } => self.advance(bytes, end).len(),
                Next::Key { end } => {
                    let text = self.advance(bytes, end);
                    self.extend_key(text);
                    text.len()
                }
                Next::Text { end, is_key, .. } => {
                    let text = self.advance(bytes, end);
                    if is_key {
                        self.extend_key(text);
                    }
                    self.digest.extend_from_slice(text);
                    text.len()
                }
                Next::TypeUrl { end, is_kept } => {
                    let text = self.advance(bytes, end);
                    self.open_any().extend_url(text);
                    self.digest.extend_from_slice(if is_kept { text } else { &[] });
                    text.len()
                }
                Next::Payload { end } => {
                    let payload = self.advance(bytes, end);
                    self.open_any().extend_payload(plan, payload);
                    payload.len()
                }
            };
            bytes = &bytes[used..];
            // Before an empty message is closed again, as no reader would take its digest.
            if self.levels.len() > self.max_levels {
                return Err(Fault::Invalid);
            }
            self.close_finished(plan)?;
            if self.digest.len() > self.limits.max_bytes {
                return Err(Fault::Invalid);
            }
        }
        Ok(())
    }

    /// The digest, if the bytes so far were a whole message.
    pub(super) fn finish(&mut self, plan: &Plan) -> Result<&[u8], Fault> {
        if self.levels.len() != 1 || !self.cut.is_empty() || !matches!(self.next, Next::Tag) {
            return Err(Fault::Short);
        }
        self.pop_level(plan);
        Ok(&self.digest)
    }

    fn level(&self) -> &Level {
        self.levels.last().expect("the root stays open")
    }

    fn level_mut(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the root stays open")
    }

    /// The `Any` that the innermost level is.
    fn open_any(&mut self) -> &mut OpenAny {
        let shape = self.level().shape.expect("only typed levels have fields");
        let depth = MAX_DEPTH + 1 - self.max_levels + self.levels.len();
        let limits = self.limits.after(self.digest.len());
        self.any.get_or_insert_with(|| Box::new(OpenAny::new(shape, depth, limits)))
    }

    fn extend_key(&mut self, text: &[u8]) {
        if let Role::MapEntry(key) = &mut self.level_mut().role {
            key.extend(text);
        }
    }

    fn field<'p>(&self, plan: &'p Plan, field: usize) -> &'p FieldPlan {
        &plan.types[self.level().shape.expect("only typed levels have fields")].fields[field]
    }

    /// Consumes `bytes` up to the position `end`.
    fn advance<'b>(&mut self, bytes: &'b [u8], end: u64) -> &'b [u8] {
        let count = (end - self.position).min(bytes.len() as u64);
        self.position += count;
        &bytes[..count as usize]
    }

    /// Reads and applies a token, or saves its start. Returns how many of `bytes` it used.
    fn take_token(
        &mut self,
        plan: &Plan,
        bytes: &[u8],
        packed: Option<WireType>,
    ) -> Result<usize, Fault> {
        let saved = self.cut.len();
        let head = &bytes[..bytes.len().min(Token::MAX_BYTES)];
        let source = if saved == 0 {
            head
        } else {
            self.cut.extend_from_slice(head);
            &self.cut
        };
        let mut input = Input(source);
        match Token::read(&mut input, packed) {
            Ok(token) => {
                let length = source.len() - input.0.len();
                self.cut.clear();
                self.position += length as u64;
                self.apply(plan, token)?;
                Ok(length - saved)
            }
            Err(Fault::Short) => {
                if saved == 0 {
                    self.cut.extend_from_slice(head);
                }
                Ok(head.len())
            }
            Err(fault) => Err(fault),
        }
    }

    fn apply(&mut self, plan: &Plan, token: Token) -> Result<(), Fault> {
        if let Next::Packed { end, field, .. } = self.next {
            return if self.position > end {
                Err(Fault::Invalid)
            } else {
                self.number(plan, field, token.bits)
            };
        }
        let length = if token.wire == WireType::Delimited { token.bits } else { 0 };
        let end = self.position.checked_add(length).filter(|end| *end <= self.level().end);
        let end = end.ok_or(Fault::Invalid)?;
        if token.wire == WireType::GroupEnd {
            let matches = self.level().group == Some(token.number);
            let tag_length = prost::encoding::key_len(token.number) as u64;
            return if matches {
                self.close_level(plan, end - tag_length)
            } else {
                Err(Fault::Invalid)
            };
        }
        match self.level().shape.and_then(|shape| plan.types[shape].position(token.number)) {
            Some(position) => self.known_field(plan, position, token, end),
            None => {
                self.skip(plan, token, end);
                Ok(())
            }
        }
    }

    fn skip(&mut self, plan: &Plan, token: Token, end: u64) {
        match token.wire {
            WireType::GroupStart => {
                self.push_level(plan, None, None, self.level().end, Some(token.number))
            }
            _ => self.next = Next::Skipped { end },
        }
    }

    fn known_field(
        &mut self,
        plan: &Plan,
        position: usize,
        token: Token,
        end: u64,
    ) -> Result<(), Fault> {
        let field = self.field(plan, position);
        let wire = WireType::of(field);
        if field.dropped {
            // It still decides the case of its oneof.
            if field.oneof.is_some() {
                self.digest.varint((code::FIRST_FIELD + position) as u64);
            }
            self.skip(plan, token, end);
        } else if token.wire == wire {
            return self.value(plan, position, token, end);
        } else if field.is_list && wire.is_number() && token.wire == WireType::Delimited {
            self.next = Next::Packed { end, field: position, wire };
        } else {
            // The schema is not this message's, and defaults in place of its fields would mislead.
            return Err(Fault::Invalid);
        }
        Ok(())
    }

    fn value(&mut self, plan: &Plan, position: usize, token: Token, end: u64) -> Result<(), Fault> {
        let field = self.field(plan, position);
        let is_key = token.number == KEY_NUMBER && matches!(self.level().role, Role::MapEntry(_));
        if is_key {
            self.level_mut().role = Role::MapEntry(Key::new(&field.kind, token.bits));
        }
        match field.kind {
            Kind::Message(shape) => {
                let entry = self.open_entry(field, position);
                let end = if field.is_group { self.level().end } else { end };
                let group = field.is_group.then_some(token.number);
                self.push_level(plan, Some(shape), Some(entry), end, group);
                // A dropped key is not looked at, so all of its entries stay.
                if field.is_map && plan.types[shape].fields.first().is_some_and(|key| !key.dropped)
                {
                    self.level_mut().role = Role::MapEntry(Key::default());
                }
            }
            Kind::Text | Kind::TypeUrl { is_kept: true } if token.bits > self.limits.max_text => {
                return Err(Fault::Invalid);
            }
            Kind::Text => {
                self.next = Next::Text { end, entry: self.open_entry(field, position), is_key };
                self.digest.varint(token.bits);
            }
            Kind::Length => {
                self.next = if is_key { Next::Key { end } } else { Next::Skipped { end } };
                self.number(plan, position, token.bits)?;
            }
            Kind::TypeUrl { is_kept } => {
                self.next = Next::TypeUrl { end, is_kept };
                self.open_any().begin_url();
                self.number(plan, position, token.bits)?;
            }
            Kind::Payload => {
                self.next = Next::Payload { end };
                self.open_any().begin_payload(plan, token.bits);
                self.number(plan, position, token.bits)?;
            }
            _ => self.number(plan, position, token.bits)?,
        }
        Ok(())
    }

    /// Writes a number, boolean, enum value or length.
    fn number(&mut self, plan: &Plan, position: usize, bits: u64) -> Result<(), Fault> {
        let field = self.field(plan, position);
        if let Kind::Enum(shape) = &field.kind
            && shape.closed
            && shape.values.iter().all(|(_, number)| *number != bits as i32)
        {
            if matches!(self.level().role, Role::MapEntry(_)) {
                self.level_mut().role = Role::VoidEntry;
            }
            return Ok(());
        }
        let entry = self.open_entry(field, position);
        write_number(&mut self.digest, &field.kind, bits);
        self.close_entry(plan, entry)
    }

    fn open_entry(&mut self, field: &FieldPlan, position: usize) -> Entry {
        let start = self.digest.len();
        let is_surplus = field.is_list && {
            let at = self.level().first_count + position;
            self.counts[at] += 1;
            self.counts[at] > self.limits.elements || start > self.limits.roomy_bytes
        };
        if !is_surplus {
            self.digest.varint((code::FIRST_FIELD + position) as u64);
        }
        Entry { field: position, start, is_surplus }
    }

    fn close_entry(&mut self, plan: &Plan, entry: Entry) -> Result<(), Fault> {
        let Entry { start, is_surplus: true, .. } = entry else { return Ok(()) };
        let element = expand::element(plan, self.field(plan, entry.field), &self.digest[start..])?;
        self.digest.truncate(start);
        let lists = &mut self.levels.last_mut().expect("the root stays open").totals;
        let at = lists.iter().position(|(field, _)| *field == entry.field).unwrap_or_else(|| {
            lists.push((entry.field, Totals::default()));
            lists.len() - 1
        });
        let totals = &mut lists[at].1;
        totals.add(&element);
        if totals.figures() > self.limits.max_totals { Err(Fault::Invalid) } else { Ok(()) }
    }

    /// Ends the payload and the messages that end at this position.
    fn close_finished(&mut self, plan: &Plan) -> Result<(), Fault> {
        match self.next {
            Next::Tag => {}
            Next::Skipped { end }
            | Next::Key { end }
            | Next::Packed { end, .. }
            | Next::TypeUrl { end, .. }
            | Next::Payload { end }
                if end == self.position => {}
            Next::Text { end, entry, .. } if end == self.position => {
                self.close_entry(plan, entry)?
            }
            _ => return Ok(()),
        }
        self.next = Next::Tag;
        while self.level().end == self.position {
            if self.level().group.is_some() {
                return Err(Fault::Invalid);
            }
            self.close_level(plan, self.position)?;
        }
        Ok(())
    }

    fn push_level(
        &mut self,
        plan: &Plan,
        shape: Option<usize>,
        entry: Option<Entry>,
        end: u64,
        group: Option<u32>,
    ) {
        let first_count = self.counts.len();
        self.counts
            .resize(first_count + shape.map_or(0, |shape| plan.types[shape].fields.len()), 0);
        let (start, totals) = (self.position, Vec::new());
        self.levels.push(Level {
            shape,
            entry,
            start,
            end,
            group,
            first_count,
            first_keyed: self.keyed.len(),
            role: Role::Value,
            totals,
        });
    }

    fn close_level(&mut self, plan: &Plan, end: u64) -> Result<(), Fault> {
        let level = self.pop_level(plan);
        let Some(entry) = level.entry else { return Ok(()) };
        self.digest.varint(code::END as u64);
        self.digest.varint(end - level.start);
        match level.role {
            Role::VoidEntry => {
                self.digest.truncate(entry.start);
                return Ok(());
            }
            Role::MapEntry(key) if !entry.is_surplus => {
                let bytes = entry.start..self.digest.len();
                self.keyed.push(KeyedEntry { field: entry.field, key, bytes });
            }
            _ => {}
        }
        self.close_entry(plan, entry)
    }

    fn pop_level(&mut self, plan: &Plan) -> Level {
        let level = self.levels.pop().expect("the root is closed last");
        self.counts.truncate(level.first_count);
        if let Some(any) = self.any.take_if(|_| level.shape.is_some()) {
            any.close(plan, &mut self.digest);
        }
        if self.keyed.len() > level.first_keyed {
            keys::remove_replaced(&mut self.keyed[level.first_keyed..], &mut self.digest);
            self.keyed.truncate(level.first_keyed);
        }
        for (field, totals) in &level.totals {
            self.digest.varint(code::TOTALS as u64);
            self.digest.varint(*field as u64);
            totals.write(&mut self.digest);
        }
        level
    }
}
