//! The digester's stack of open messages.

use prost::encoding::WireType;

use super::any::OpenAny;
use super::map_keys::{self, KeyedEntry, MapKey};
use super::token::Token;
use super::{Digester, Entry};
use crate::binary::{DecodeError, WriteBinary};
use crate::wire::code;
use crate::wire::plan::{FieldPlan, Plan};
use crate::wire::totals::Totals;

/// A message or group whose end has not come yet.
pub(super) struct OpenMessage {
    /// An index into [`Plan::types`]. A group that is being skipped has none.
    pub(super) type_index: Option<usize>,
    /// The message's entry in the digest. The root and skipped groups have none.
    entry: Option<Entry>,
    start: u64,
    /// The offset at which the message ends. A group has no length, and uses its parent's end.
    pub(super) end: u64,
    /// The field number that a group's end tag must have.
    pub(super) group_number: Option<u32>,
    /// Where the message's part of [`Digester::element_counts`] begins.
    pub(super) first_count: usize,
    /// Where the message's part of [`Digester::map_entries`] begins.
    first_map_entry: usize,
    pub(super) role: Role,
    /// Whether it lies in a secret field, at any depth.
    pub(super) is_secret: bool,
    /// The index and the totals of each list field that has overflowed.
    totals: Vec<(usize, Totals)>,
}

/// What an open message is to its parent.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Value,
    MapEntry(MapKey),
    /// A map entry that holds an undeclared number of a closed enum. Protobuf drops all of it.
    DiscardedMapEntry,
}

impl OpenMessage {
    pub(super) fn totals_of(&mut self, field: usize) -> &mut Totals {
        let at = self.totals.iter().position(|(known, _)| *known == field).unwrap_or_else(|| {
            self.totals.push((field, Totals::default()));
            self.totals.len() - 1
        });
        &mut self.totals[at].1
    }
}

impl Digester {
    /// The innermost open message.
    pub(super) fn current(&self) -> &OpenMessage {
        self.stack.last().expect("the root stays open")
    }

    pub(super) fn current_mut(&mut self) -> &mut OpenMessage {
        self.stack.last_mut().expect("the root stays open")
    }

    /// The state of the current message, which must be an `Any`.
    pub(super) fn current_any(&mut self) -> &mut OpenAny {
        let type_index = self.current().type_index.expect("only typed messages have fields");
        let depth = self.depth();
        let mut limits = self.limits.after(self.digest.len());
        if self.current().is_secret {
            limits.max_fingerprinted = 0;
        }
        self.any.get_or_insert_with(|| Box::new(OpenAny::new(type_index, depth, limits)))
    }

    /// How many messages are open, including the root and those around it.
    pub(super) fn depth(&self) -> usize {
        self.outer_depth + self.stack.len()
    }

    /// A field of the current message.
    pub(super) fn field<'p>(&self, plan: &'p Plan, index: usize) -> &'p FieldPlan {
        let type_index = self.current().type_index.expect("only typed messages have fields");
        &plan.types[type_index].fields[index]
    }

    /// Enters the message or group that `token` begins in `field`.
    pub(super) fn open_message(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        type_index: usize,
        token: Token,
        end: u64,
    ) {
        let entry = Some(self.open_entry(field));
        let is_group = token.wire_type == WireType::StartGroup;
        let end = if is_group { self.current().end } else { end };
        let is_secret = field.secret || self.current().is_secret;
        self.push_message(plan, Some(type_index), entry, end, is_group.then_some(token.number));
        self.current_mut().is_secret = is_secret;
        // Dropped keys are not compared, so such a map keeps all of its entries.
        if field.is_map && plan.types[type_index].fields.first().is_some_and(|key| !key.dropped) {
            self.current_mut().role = Role::MapEntry(MapKey::default());
        }
    }

    pub(super) fn push_message(
        &mut self,
        plan: &Plan,
        type_index: Option<usize>,
        entry: Option<Entry>,
        end: u64,
        group_number: Option<u32>,
    ) {
        let first_count = self.element_counts.len();
        let fields = type_index.map_or(0, |at| plan.types[at].fields.len());
        self.element_counts.resize(first_count + fields, 0);
        self.stack.push(OpenMessage {
            type_index,
            entry,
            start: self.offset,
            end,
            group_number,
            first_count,
            first_map_entry: self.map_entries.len(),
            role: Role::Value,
            is_secret: false,
            totals: Vec::new(),
        });
    }

    /// Leaves an inner message whose content ends at the offset `end`, and completes its entry.
    pub(super) fn close_message(&mut self, plan: &Plan, end: u64) -> Result<(), DecodeError> {
        let message = self.pop_message(plan);
        self.flat_list = None;
        let Some(entry) = message.entry else { return Ok(()) };
        let field = self.field(plan, entry.field);
        let is_flat = message.type_index.is_some_and(|at| plan.types[at].is_flat);
        if is_flat && field.is_list && !field.is_map && message.group_number.is_none() {
            self.flat_list = Some(entry.field);
        }
        self.digest.varint(code::END as u64);
        self.digest.varint(end - message.start);
        match message.role {
            Role::DiscardedMapEntry => {
                self.digest.truncate(entry.start);
                return Ok(());
            }
            Role::MapEntry(key) if !entry.overflows => {
                let bytes = entry.start..self.digest.len();
                self.map_entries.push(KeyedEntry { field: entry.field, key, bytes });
            }
            _ => {}
        }
        self.close_entry(plan, entry)
    }

    /// Pops the current message, and does what had to wait for its end: it writes the payload of an
    /// `Any`, removes replaced map entries and writes the totals of lists.
    pub(super) fn pop_message(&mut self, plan: &Plan) -> OpenMessage {
        let message = self.stack.pop().expect("the root is closed last");
        self.element_counts.truncate(message.first_count);
        // A skipped group inside an `Any` must not close the `Any`.
        if message.type_index.is_some()
            && let Some(any) = self.any.take()
        {
            any.close(plan, &mut self.digest);
        }
        if self.map_entries.len() > message.first_map_entry {
            let entries = &mut self.map_entries[message.first_map_entry..];
            map_keys::remove_replaced(entries, &mut self.digest);
            self.map_entries.truncate(message.first_map_entry);
        }
        for (field, totals) in &message.totals {
            self.digest.varints(&[code::TOTALS as u64, *field as u64]);
            totals.write(&mut self.digest);
        }
        message
    }
}
