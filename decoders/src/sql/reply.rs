//! The reply to a statement: its rows, how many rows it has changed, and its error.
//!
//! ```text
//! {rows: [{id: #text(2), name: #text(5)}, …], affected: 0, error: "23505"}
//! ```

use seffer_proto::document::Writer;
use seffer_proto::wire::MAX_ELEMENTS;
use seffer_proto::{FingerprintKey, NativeStatus, Status};
use seffer_trace::naming::sql::field_name;

use super::Datum;
use crate::{Budget, CallSink, Context, Lease};

/// The cells of the first columns are recorded, and then those of columns that are named like keys.
const FIRST_COLUMNS: usize = 4;
const MAX_COLUMNS: usize = 12;
const KEY_ENDINGS: [&str; 4] = ["_id", "Id", "_key", "_uuid"];

/// The columns of a result, each with how its cells are recorded.
#[derive(Debug, Default)]
pub(crate) struct Columns {
    recorded: Vec<Column>,
    /// How many columns there are.
    count: usize,
}

#[derive(Debug)]
struct Column {
    index: usize,
    name: String,
    key: Option<FingerprintKey>,
    is_count: bool,
}

/// A reply that is arriving.
pub(crate) struct Reply {
    /// The document, which ends within the list of rows.
    document: Writer,
    lease: Lease,
    listed: usize,
    unlisted: u64,
    pub(crate) size: u64,
    affected: Option<u64>,
    /// The bytes that the client has sent for `COPY` or `LOAD DATA`.
    copied: Option<u64>,
}

impl Columns {
    /// Adds the next column. One that `is_count` holds the result of `COUNT`.
    pub(crate) fn push(&mut self, name: &[u8], is_count: bool, context: &Context) {
        let index = self.count;
        self.count += 1;
        let name = str::from_utf8(name).unwrap_or_default();
        let is_key = name == "id" || KEY_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if self.recorded.len() >= MAX_COLUMNS || index >= FIRST_COLUMNS && !is_key {
            return;
        }
        let stated = if is_count { Some("count".to_owned()) } else { field_name(name) };
        let key = context.key_for(stated.as_deref().unwrap_or_default());
        let name = match stated {
            Some(name) if self.recorded.iter().all(|column| column.name != name) => name,
            _ => format!("column{}", index + 1),
        };
        self.recorded.push(Column { index, name, key, is_count });
    }
}

impl Reply {
    pub(crate) fn new(budget: &Budget) -> Self {
        let mut reply = Self {
            document: Writer::default(),
            lease: budget.lease(),
            listed: 0,
            unlisted: 0,
            size: 0,
            affected: None,
            copied: None,
        };
        reply.reset();
        reply
    }

    /// Adds a row of `size` bytes. `cells` may end early, and is read only as far as it is needed.
    pub(crate) fn add_row<'a>(
        &mut self,
        size: u64,
        columns: &Columns,
        cells: impl Iterator<Item = Datum<'a>>,
    ) {
        let is_full = self.unlisted > 0 || self.listed >= MAX_ELEMENTS;
        if is_full || !self.lease.cover(self.document.position()) {
            self.unlisted += 1;
            return;
        }
        self.listed += 1;
        self.document.begin_object();
        let mut cells = cells.enumerate();
        for column in &columns.recorded {
            let Some((_, cell)) = cells.find(|(index, _)| *index == column.index) else { break };
            let out = self.document.field(&column.name);
            if column.is_count {
                cell.write_quantity(out);
            } else {
                cell.write(column.key.as_ref(), out);
            }
        }
        self.document.end_object(size);
    }

    pub(crate) fn add_affected(&mut self, rows: u64) {
        self.affected = Some(self.affected.unwrap_or(0).saturating_add(rows));
    }

    pub(crate) fn add_copied(&mut self, bytes: u64) {
        *self.copied.get_or_insert(0) += bytes;
    }

    /// Ends the oldest open call with this reply, and begins the next reply.
    pub(crate) fn finish(&mut self, error: Option<NativeStatus>, calls: &mut dyn CallSink) {
        self.finish_as(error.map_or(Status::OK, Status::from), error, calls);
    }

    /// Works like [`Self::finish`] for a call that the server has skipped after an error.
    pub(crate) fn skip(&mut self, calls: &mut dyn CallSink) {
        self.finish_as(Status::ABORTED, None, calls);
    }

    fn finish_as(&mut self, status: Status, error: Option<NativeStatus>, calls: &mut dyn CallSink) {
        self.document.end_list(self.unlisted);
        for (name, count) in [("affected", self.affected), ("copied", self.copied)] {
            if let Some(count) = count {
                self.document.field(name).count(count);
            }
        }
        if let Some(error) = error {
            error.write(&mut self.document);
        }
        calls.end(status, self.document.digest(self.size));
        self.reset();
    }

    /// Forgets all that has arrived.
    pub(crate) fn reset(&mut self) {
        self.document.clear().field("rows").begin_list();
        self.lease.release();
        self.listed = 0;
        self.unlisted = 0;
        self.size = 0;
        self.affected = None;
        self.copied = None;
    }
}
