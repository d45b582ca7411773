//! Flattens the messages of a call into columns of numbers, which are quick to compare.
//!
//! ```text
//! Order { user: "ann", items: [{ id: 7 }, { id: 9 }] }
//!
//! user  [fingerprint]    len(user)  [3]    len(items)  [2]    items[].id  [7, 9]
//! ```

use std::ops::Range;

use seffer_proto::{Name, Side, Status, Value};
use seffer_trace::Call;

use crate::attribution::routes::element_at;
use crate::hash::{hash_text, splitmix64};

/// The column that holds a 1 for each call, so that its sum counts them.
pub(super) const ONE: usize = 0;
const STATUS: usize = 1;
/// A request has at most this many columns, and so has a reply. Further fields are ignored.
const MAX_COLUMNS: usize = 48;
/// A column holds at most this many values. Its count and its sum include the others.
const MAX_VALUES: usize = 256;
/// Fingerprints are offset by this, so that they equal no length. The sum is still exact as a float.
const FINGERPRINTS: u64 = 1 << 52;

/// What inference sees of a call.
pub(super) struct Observation {
    pub(super) number: usize,
    pub(super) operation: usize,
    /// When the callee began and ended it. The end is [`Self::UNKNOWN_END`] if it is far off.
    pub(super) served: Range<u64>,
    /// When the caller began and ended it.
    pub(super) sent: Range<u64>,
    /// A hash of the request, by which equal requests are recognised.
    pub(super) request_hash: u64,
    /// A hash of the operation, the request, the status and the reply.
    pub(super) content_hash: u64,
    columns: Vec<Column>,
    values: Vec<f64>,
}

struct Column {
    /// The position in `values` of its last value, plus one.
    end: usize,
    total: Total,
}

/// The number and the sum of some values.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub(super) count: usize,
    pub(super) sum: f64,
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// A number, a flag, or the length of a list.
    Number,
    /// A hash of a category's name.
    Category,
    /// The fingerprint of a string, or its length if it has none. Only equality means anything.
    Text,
    /// The length of a string or the size of a message, which other columns determine.
    Size,
}

#[derive(Clone, Copy)]
pub(super) struct ColumnType {
    pub(super) content: Content,
    pub(super) side: Side,
    pub(super) is_in_list: bool,
}

/// Gives each field of each operation its column, as the fields are first seen.
#[derive(Default)]
pub(super) struct Layouts {
    /// Indexed by operation.
    layouts: Vec<Layout>,
}

struct Layout {
    request: FieldNode,
    reply: FieldNode,
    columns: Vec<ColumnBuffer>,
}

/// A field, with those below it. The elements of a list are its only child.
#[derive(Default)]
struct FieldNode {
    /// Its columns, indexed by [`Content`].
    columns: [Option<usize>; 4],
    children: Vec<(Name, FieldNode)>,
}

/// A column of the call that is being flattened.
struct ColumnBuffer {
    column_type: ColumnType,
    values: Vec<f64>,
    total: Total,
}

/// A walk over one message.
struct Walk<'a> {
    side: Side,
    columns: &'a mut Vec<ColumnBuffer>,
    /// How many more columns the message may have.
    room: usize,
    hash: u64,
}

impl Observation {
    pub(super) const UNKNOWN_END: u64 = u64::MAX;

    /// A call of which only the times are known.
    pub(super) fn without_messages(number: usize, operation: usize, time: Range<u64>) -> Self {
        Self {
            number,
            operation,
            served: time.clone(),
            sent: time,
            request_hash: 0,
            content_hash: operation as u64,
            columns: vec![Column { end: 1, total: Total { count: 1, sum: 1.0 } }],
            values: vec![1.0],
        }
    }

    pub(super) fn has_messages(&self) -> bool {
        self.columns.len() > STATUS
    }

    pub(super) fn values(&self, column: usize) -> &[f64] {
        let Some(Column { end, .. }) = self.columns.get(column) else { return &[] };
        let start = column.checked_sub(1).map_or(0, |previous| self.columns[previous].end);
        &self.values[start..*end]
    }

    /// The total of each column.
    pub(super) fn totals(&self) -> impl ExactSizeIterator<Item = Total> {
        self.columns.iter().map(|column| column.total)
    }
}

impl Layouts {
    pub(super) fn observe(&mut self, number: usize, operation: usize, call: &Call) -> Observation {
        let served = call.start..call.end;
        let sent = call.caller_time.clone();
        let sent = sent.unwrap_or(call.start.saturating_sub(call.waited)..call.end);
        if call.dropped {
            return Observation {
                sent,
                ..Observation::without_messages(number, operation, served)
            };
        }
        let Layout { request, reply, columns } = element_at(&mut self.layouts, operation);
        let status = call.status.unwrap_or(Status::UNKNOWN).0;
        columns[ONE].push(1.0);
        columns[STATUS].push(status.into());
        let request_hash = Walk::over(&call.request, request, Side::Request, columns);
        let reply_hash = Walk::over(&call.reply, reply, Side::Reply, columns);
        let content = [request_hash, reply_hash, status.into()];

        let mut values = Vec::with_capacity(columns.iter().map(|it| it.values.len()).sum());
        let take = |buffer: &mut ColumnBuffer| {
            values.append(&mut buffer.values);
            Column { end: values.len(), total: std::mem::take(&mut buffer.total) }
        };
        let columns = columns.iter_mut().map(take).collect();
        let content_hash = content.into_iter().fold(operation as u64, splitmix64);
        Observation { number, operation, served, sent, request_hash, content_hash, columns, values }
    }

    /// The columns of an operation, with their types.
    pub(super) fn columns(&self, operation: usize) -> impl Iterator<Item = (usize, ColumnType)> {
        let columns = self.layouts.get(operation).into_iter().flat_map(|layout| &layout.columns);
        columns.map(|buffer| buffer.column_type).enumerate()
    }
}

impl Default for Layout {
    fn default() -> Self {
        let column = |content, side| ColumnBuffer::new(content, side, false);
        let columns =
            vec![column(Content::Number, Side::Request), column(Content::Category, Side::Reply)];
        Self { request: FieldNode::default(), reply: FieldNode::default(), columns }
    }
}

impl FieldNode {
    /// The child called `name`, which is usually at `position`. A new one is added if `may_grow`.
    fn child(&mut self, name: &str, position: usize, may_grow: bool) -> Option<&mut Self> {
        let is_named = |(known, _): &(Name, Self)| **known == *name;
        let found = if self.children.get(position).is_some_and(is_named) {
            Some(position)
        } else {
            self.children.iter().position(is_named)
        };
        if let Some(at) = found {
            return Some(&mut self.children[at].1);
        }
        if !may_grow {
            return None;
        }
        self.children.push((name.into(), Self::default()));
        self.children.last_mut().map(|(_, child)| child)
    }
}

impl ColumnBuffer {
    fn new(content: Content, side: Side, is_in_list: bool) -> Self {
        let column_type = ColumnType { content, side, is_in_list };
        Self { column_type, values: Vec::new(), total: Total::default() }
    }

    fn push(&mut self, value: f64) {
        self.total.count += 1;
        self.total.sum += value;
        if self.values.len() < MAX_VALUES {
            self.values.push(value);
        }
    }
}

impl Walk<'_> {
    /// Adds the values of a whole message to `columns`, and returns their hash.
    fn over(
        message: &Value,
        root: &mut FieldNode,
        side: Side,
        columns: &mut Vec<ColumnBuffer>,
    ) -> u64 {
        let used = columns.iter().filter(|buffer| buffer.column_type.side == side).count();
        let mut walk = Walk { side, columns, room: MAX_COLUMNS - used, hash: 0 };
        if let Value::Message(message) = message {
            let content = if message.fields.is_empty() { Content::Number } else { Content::Size };
            walk.push(root, content, false, message.size as f64);
        }
        walk.visit(message, root, false);
        walk.hash
    }

    fn visit(&mut self, value: &Value, node: &mut FieldNode, is_in_list: bool) {
        let mut push = |content, value| self.push(node, content, is_in_list, value);
        match *value {
            Value::Unset => {}
            Value::Bool(flag) => push(Content::Number, flag.into()),
            Value::Int(number) => push(Content::Number, number as f64),
            Value::Uint(number) => push(Content::Number, number as f64),
            Value::Float(number) if number.is_finite() => push(Content::Number, number),
            Value::Float(_) => {}
            Value::Category(ref name) => push(Content::Category, (hash_text(0, name) >> 32) as f64),
            Value::Length(length) => {
                push(Content::Text, length as f64);
                push(Content::Size, length as f64);
            }
            Value::Fingerprinted { length, fingerprint } => {
                push(Content::Text, (FINGERPRINTS + fingerprint.get()) as f64);
                push(Content::Size, length as f64);
            }
            Value::Message(ref message) => {
                for (position, (name, field)) in message.fields.iter().enumerate() {
                    if let Some(child) = node.child(name, position, self.room > 0) {
                        self.visit(field, child, is_in_list);
                    }
                }
            }
            Value::List(ref list) => {
                push(Content::Number, list.len() as f64);
                if let Some(child) = node.child("", 0, self.room > 0) {
                    for item in &list.items {
                        self.visit(item, child, true);
                    }
                }
            }
        }
    }

    fn push(&mut self, node: &mut FieldNode, content: Content, is_in_list: bool, value: f64) {
        self.hash = splitmix64(self.hash, value.to_bits());
        let column = &mut node.columns[content as usize];
        if column.is_none() && self.room > 0 {
            self.room -= 1;
            *column = Some(self.columns.len());
            self.columns.push(ColumnBuffer::new(content, self.side, is_in_list));
        }
        if let Some(column) = *column {
            self.columns[column].push(value);
        }
    }
}
