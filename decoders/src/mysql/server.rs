//! The packets of the server.

use std::sync::Arc;

use seffer_proto::NativeStatus;

use super::handshake::Capabilities;
use super::types::{self, Type};
use super::{Awaited, Connection, MAX_PAYLOAD_BYTES, Phase, Stage};
use crate::cursor::Cursor;
use crate::framer::Frame;
use crate::sql::Datum;
use crate::{CallSink, Unreadable};

// The first bytes of the packets that are no rows and no definitions.
const OK: u8 = 0x00;
const LOCAL_INFILE: u8 = 0xfb;
const EOF: u8 = 0xfe;
const ERROR: u8 = 0xff;

// The flags of the server's status.
const MORE_RESULTS: u64 = 0x0008;
const CURSOR_EXISTS: u64 = 0x0040;
const NO_BACKSLASH_ESCAPES: u64 = 0x0200;

/// MariaDB reports the progress of a statement as errors with this code.
const PROGRESS: [u8; 2] = [0xff, 0xff];
/// MySQL gives a duplicate key the SQLSTATE of its whole class, and PostgreSQL this one.
const DUPLICATE_ENTRY: u16 = 1062;
const UNIQUE_VIOLATION: &[u8] = b"23505";
/// The flag of a column that makes it unsigned.
const UNSIGNED: u64 = 0x20;
/// The bitmap of a binary row does not use its first bits.
const UNUSED_BITS: usize = 2;

impl Connection {
    pub(super) fn server_sends(
        &mut self,
        frame: &Frame,
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        match (self.phase, frame.payload) {
            (Phase::Ready, _) => return self.answer(frame, calls).ok_or(Unreadable::Malformed),
            // The server turns the client away, and will hang up.
            (_, [ERROR, ..]) => {}
            (Phase::Greeting, greeting) => {
                self.capabilities =
                    Capabilities::of_greeting(greeting).ok_or(Unreadable::Malformed)?;
                self.phase = Phase::Response;
            }
            (Phase::Authentication, [OK, rest @ ..]) => {
                self.read_ok(Cursor(rest)).ok_or(Unreadable::Malformed)?;
                self.phase = Phase::Ready;
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the next packet of the answer to the oldest command. Returns none if it does not fit.
    fn answer(&mut self, frame: &Frame, calls: &mut dyn CallSink) -> Option<()> {
        // A packet that nobody has asked for is an error before the server hangs up.
        let Some(&awaited) = self.awaited.front() else { return Some(()) };
        self.reply.size += frame.size();
        let (&first, rest) = frame.payload.split_first()?;
        let rest = Cursor(rest);
        // A row can begin with that byte too, but only if its first value fills the packet.
        let is_eof = first == EOF && frame.length < MAX_PAYLOAD_BYTES;
        match (awaited, self.stage) {
            _ if first == ERROR && rest.0.starts_with(&PROGRESS) => {}
            _ if first == ERROR => self.finish(Some(read_error(rest)?), calls),
            (Awaited::Call | Awaited::Acknowledgement, _) => self.finish(None, calls),
            (Awaited::FieldList, _) if is_eof => self.finish(None, calls),
            (Awaited::FieldList, _) => {}
            (Awaited::Prepare(number), Stage::Start) => self.begin_prepared(number, rest, calls)?,
            (Awaited::Fetch(number), Stage::Start) => {
                self.recall_columns(number);
                self.stage = Stage::Rows;
                self.reply.size -= frame.size();
                return self.answer(frame, calls);
            }
            (_, Stage::Start) if first == OK => {
                let (affected, status) = self.read_ok(rest)?;
                self.reply.add_affected(affected);
                self.end_result(status, calls);
            }
            (_, Stage::Start) if first == LOCAL_INFILE => self.is_sending_file = true,
            (_, Stage::Start) => self.begin_result(Cursor(frame.payload), calls)?,
            (_, Stage::Columns { skipped: skipped @ 1.., remaining }) => {
                self.expect_columns(skipped - 1, remaining, calls);
            }
            (_, Stage::Columns { remaining, .. }) => {
                self.add_column(Cursor(frame.payload))?;
                self.expect_columns(0, remaining - 1, calls);
            }
            (Awaited::Prepare(_), _) => self.finish(None, calls),
            (_, Stage::ColumnsEnd) if self.read_eof(rest)? & CURSOR_EXISTS != 0 => {
                self.finish(None, calls);
            }
            (_, Stage::ColumnsEnd) => self.stage = Stage::Rows,
            (_, Stage::Rows) if is_eof => {
                let status = self.read_eof(rest)?;
                self.end_result(status, calls);
            }
            (Awaited::Query, Stage::Rows) => {
                let mut input = Cursor(frame.payload);
                let cells = std::iter::from_fn(|| types::read_text(&mut input));
                self.reply.add_row(frame.length, &self.description.columns, cells);
            }
            (_, Stage::Rows) => self.add_binary_row(rest, frame.length)?,
        }
        Some(())
    }

    fn begin_prepared(
        &mut self,
        number: u64,
        mut input: Cursor,
        calls: &mut dyn CallSink,
    ) -> Option<()> {
        let id = u32::from_le_bytes(input.array()?);
        let columns = input.little_endian(2)?;
        let parameters = input.little_endian(2)?;
        if let Some(prepared) = self.statements.get_mut(&number) {
            prepared.parameters = parameters as usize;
            self.numbers.insert(id, number);
        }
        self.description = Arc::default();
        let _filler_and_warnings = input.take(3);
        if self.capabilities.has(Capabilities::OPTIONAL_METADATA) && input.byte() == Some(0) {
            self.finish(None, calls);
        } else {
            let has_eof = parameters > 0 && !self.capabilities.has(Capabilities::DEPRECATE_EOF);
            self.expect_columns(parameters + u64::from(has_eof), columns, calls);
        }
        Some(())
    }

    fn begin_result(&mut self, mut input: Cursor, calls: &mut dyn CallSink) -> Option<()> {
        let columns = types::read_count(&mut input)?;
        let may_omit = Capabilities::OPTIONAL_METADATA | Capabilities::CACHE_METADATA;
        if self.capabilities.has(may_omit) && input.byte() == Some(0) {
            self.recall_columns(self.awaited_statement());
            self.expect_columns(0, 0, calls);
        } else {
            self.description = Arc::default();
            self.expect_columns(0, columns, calls);
        }
        Some(())
    }

    /// Moves on to the next definition, or past the last one.
    fn expect_columns(&mut self, skipped: u64, remaining: u64, calls: &mut dyn CallSink) {
        if skipped + remaining > 0 {
            self.stage = Stage::Columns { skipped, remaining };
            return;
        }
        if let Some(prepared) = self.awaited_statement().and_then(|it| self.statements.get_mut(&it))
        {
            prepared.description = self.description.clone();
        }
        let has_eof = !self.capabilities.has(Capabilities::DEPRECATE_EOF);
        let is_preparing = matches!(self.awaited.front(), Some(Awaited::Prepare(_)));
        if is_preparing && (!has_eof || self.description.types.is_empty()) {
            self.finish(None, calls);
        } else {
            self.stage = if has_eof { Stage::ColumnsEnd } else { Stage::Rows };
        }
    }

    fn awaited_statement(&self) -> Option<u64> {
        match self.awaited.front()? {
            Awaited::Prepare(number) => Some(*number),
            Awaited::Execute(number) => *number,
            _ => None,
        }
    }

    fn recall_columns(&mut self, number: Option<u64>) {
        let prepared = number.and_then(|number| self.statements.get(&number));
        self.description =
            prepared.map(|prepared| prepared.description.clone()).unwrap_or_default();
    }

    fn add_column(&mut self, mut input: Cursor) -> Option<()> {
        /// The server allows no more columns.
        const MAX_COLUMNS: usize = 1 << 16;
        let mut string = || types::read_string(&mut input);
        let _catalog_schema_and_tables = [string()?, string()?, string()?, string()?];
        // The label of an expression is its text, literals and all. Only a column has a name.
        let label = string()?;
        let name = string()?;
        if self.capabilities.has(Capabilities::EXTENDED_METADATA) {
            string()?;
        }
        let _size_character_set_and_width = input.take(7)?;
        let code = input.byte()?;
        let is_unsigned = input.little_endian(2)? & UNSIGNED != 0;
        let label = label.to_ascii_lowercase();
        let is_count =
            name.is_empty() && (label.starts_with(b"count(") || label.ends_with(b"count"));
        let description = Arc::get_mut(&mut self.description)?;
        description.columns.push(name, is_count, &self.context);
        description.types.push(Type { code, is_unsigned });
        if description.types.len() > MAX_COLUMNS { None } else { Some(()) }
    }

    fn add_binary_row(&mut self, mut input: Cursor, size: u64) -> Option<()> {
        let description = &self.description;
        let nulls = input.take((description.types.len() + UNUSED_BITS).div_ceil(8))?;
        let cells = description.types.iter().enumerate().map_while(|(index, of)| {
            if types::is_null(nulls, index + UNUSED_BITS) {
                Some(Datum::Null)
            } else {
                types::read_binary(&mut input, *of)
            }
        });
        self.reply.add_row(size, &description.columns, cells);
        Some(())
    }

    /// Reads the number of affected rows and the server's status.
    fn read_ok(&mut self, mut input: Cursor) -> Option<(u64, u64)> {
        let affected = types::read_count(&mut input)?;
        let _inserted_id = types::read_count(&mut input)?;
        let status = input.little_endian(2)?;
        self.has_escapes = status & NO_BACKSLASH_ESCAPES == 0;
        Some((affected, status))
    }

    /// Reads the server's status from the packet that ends rows or definitions.
    fn read_eof(&mut self, mut input: Cursor) -> Option<u64> {
        if self.capabilities.has(Capabilities::DEPRECATE_EOF) {
            return self.read_ok(input).map(|(_, status)| status);
        }
        let _warnings = input.take(2)?;
        input.little_endian(2)
    }

    fn end_result(&mut self, status: u64, calls: &mut dyn CallSink) {
        self.stage = Stage::Start;
        if status & MORE_RESULTS == 0 {
            self.finish(None, calls);
        }
    }

    /// Ends the answer to the oldest command, and with it the command's call.
    fn finish(&mut self, error: Option<NativeStatus>, calls: &mut dyn CallSink) {
        self.stage = Stage::Start;
        match self.awaited.pop_front() {
            Some(Awaited::Query | Awaited::Execute(_) | Awaited::Fetch(_) | Awaited::Call) => {
                self.reply.finish(error, calls);
            }
            // A client does not execute what it has failed to prepare, but its call has failed all the same.
            Some(Awaited::Prepare(number))
                if error.is_some()
                    && let Some(prepared) = self.statements.remove(&number)
                    && self.awaited.is_empty() =>
            {
                self.session.start(&prepared.statement, None, 0, calls);
                self.reply.finish(error, calls);
            }
            _ => self.reply.reset(),
        }
    }
}

fn read_error(mut input: Cursor) -> Option<NativeStatus> {
    let code = u16::from_le_bytes(input.array()?);
    let state = input.0.strip_prefix(b"#").and_then(|rest| rest.get(..5)).unwrap_or_default();
    Some(NativeStatus::sql(if code == DUPLICATE_ENTRY { UNIQUE_VIOLATION } else { state }))
}
