//! The packets of the client.

use std::collections::HashMap;
use std::sync::Arc;

use seffer_trace::naming::sql;

use super::handshake::{Capabilities, asks_for_tls};
use super::types::{self, Type};
use super::{Awaited, Connection, Phase, Prepared, sequence_number};
use crate::cursor::Cursor;
use crate::framer::Frame;
use crate::sql::{Datum, Statement};
use crate::{CallSink, Unreadable};

const QUIT: u8 = 0x01;
const INIT_DB: u8 = 0x02;
const QUERY: u8 = 0x03;
const FIELD_LIST: u8 = 0x04;
const PROCESS_INFO: u8 = 0x0a;
const PING: u8 = 0x0e;
const CHANGE_USER: u8 = 0x11;
const BINLOG_DUMP: u8 = 0x12;
const STMT_PREPARE: u8 = 0x16;
const STMT_EXECUTE: u8 = 0x17;
const STMT_SEND_LONG_DATA: u8 = 0x18;
const STMT_CLOSE: u8 = 0x19;
const STMT_FETCH: u8 = 0x1c;
const BINLOG_DUMP_GTID: u8 = 0x1e;
const RESET_CONNECTION: u8 = 0x1f;
const CLONE: u8 = 0x20;
const STMT_BULK_EXECUTE: u8 = 0xfa;

/// In MariaDB this id stands for the statement that was prepared last.
const LATEST_STATEMENT: u32 = u32::MAX;
/// The flag of a parameter's type that makes it unsigned.
const UNSIGNED: u8 = 0x80;

impl Connection {
    pub(super) fn client_sends(
        &mut self,
        frame: &Frame,
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        if self.phase == Phase::Response {
            return self.respond(frame.payload);
        }
        if self.is_sending_file {
            self.reply.add_copied(frame.length);
            self.is_sending_file = frame.length > 0;
            return Ok(());
        }
        // Any later packet of an exchange belongs to a login.
        if sequence_number(frame) > 0 {
            return Ok(());
        }
        let awaited = self.command(frame, calls)?;
        self.awaited.extend(awaited);
        if !self.lease.cover(self.awaited.len() * size_of::<Awaited>()) {
            return Err(Unreadable::OutOfMemory);
        }
        Ok(())
    }

    fn respond(&mut self, payload: &[u8]) -> Result<(), Unreadable> {
        if asks_for_tls(payload) {
            return Err(Unreadable::Encrypted);
        }
        self.capabilities.0 &= Capabilities::of_response(payload).ok_or(Unreadable::Malformed)?.0;
        self.phase = Phase::Authentication;
        if self.capabilities.has(Capabilities::COMPRESS | Capabilities::ZSTD) {
            Err(Unreadable::Compressed)
        } else if self.capabilities.has(Capabilities::PROTOCOL_41) {
            Ok(())
        } else {
            Err(Unreadable::Malformed)
        }
    }

    /// Reads a command, and returns what answer it awaits.
    fn command(
        &mut self,
        frame: &Frame,
        calls: &mut dyn CallSink,
    ) -> Result<Option<Awaited>, Unreadable> {
        let mut input = Cursor(frame.payload);
        let code = input.byte().ok_or(Unreadable::Malformed)?;
        Ok(Some(match code {
            QUERY => {
                let text = self.skip_attributes(input).ok_or(Unreadable::Malformed)?;
                let statement =
                    Statement::parse(text, frame.is_whole(), self.system(), &self.context);
                self.start(&statement, frame, calls);
                Awaited::Query
            }
            STMT_PREPARE => self.prepare(input.0, frame.is_whole())?,
            STMT_EXECUTE | STMT_BULK_EXECUTE => self.execute(frame, calls),
            STMT_FETCH => {
                self.start(&Statement::command("FETCH"), frame, calls);
                Awaited::Fetch(self.number(&mut input))
            }
            STMT_SEND_LONG_DATA => {
                self.add_long_data(input, frame.length);
                return Ok(None);
            }
            STMT_CLOSE => {
                self.close(input);
                return Ok(None);
            }
            PING | INIT_DB => {
                self.start(
                    &Statement::upkeep(if code == PING { "PING" } else { "USE" }),
                    frame,
                    calls,
                );
                Awaited::Call
            }
            PROCESS_INFO => {
                self.start(&Statement::upkeep("SHOW"), frame, calls);
                Awaited::Query
            }
            RESET_CONNECTION => {
                self.forget_statements();
                Awaited::Acknowledgement
            }
            CHANGE_USER => {
                self.forget_statements();
                self.phase = Phase::Authentication;
                return Ok(None);
            }
            FIELD_LIST => Awaited::FieldList,
            QUIT => return Ok(None),
            BINLOG_DUMP | BINLOG_DUMP_GTID | CLONE => return Err(Unreadable::Switched),
            _ => Awaited::Acknowledgement,
        }))
    }

    /// The name of the system, which chooses the dialect. An unknown one trusts no backslash.
    fn system(&self) -> &'static str {
        if self.has_escapes { "mysql" } else { "" }
    }

    fn start(&mut self, statement: &Statement, frame: &Frame, calls: &mut dyn CallSink) {
        self.session.start(statement, statement.bind(&[]).as_ref(), frame.size(), calls);
    }

    /// The text of a query, which may follow its attributes.
    fn skip_attributes<'a>(&self, mut input: Cursor<'a>) -> Option<&'a [u8]> {
        if self.capabilities.has(Capabilities::QUERY_ATTRIBUTES) {
            let count = types::read_count(&mut input)?.try_into().ok()?;
            let _sets = types::read_count(&mut input)?;
            read_parameters(&mut input, count, true, &mut Vec::new(), &HashMap::new())?;
        }
        Some(input.0)
    }

    fn prepare(&mut self, text: &[u8], is_whole: bool) -> Result<Awaited, Unreadable> {
        let statement = Statement::prepare(text, is_whole, self.system(), &self.context);
        let mut lease = self.context.budget.lease();
        if !lease.resize(size_of::<Prepared>() + statement.bytes) {
            return Err(Unreadable::OutOfMemory);
        }
        let prepared = Prepared {
            statement,
            parameters: sql::placeholders(&String::from_utf8_lossy(text), self.system()),
            types: Vec::new(),
            long_data: HashMap::new(),
            description: Arc::default(),
            _lease: lease,
        };
        self.latest_number += 1;
        self.statements.insert(self.latest_number, prepared);
        Ok(Awaited::Prepare(self.latest_number))
    }

    fn execute(&mut self, frame: &Frame, calls: &mut dyn CallSink) -> Awaited {
        let mut input = Cursor(&frame.payload[1..]);
        let number = self.number(&mut input);
        let Some(prepared) = number.and_then(|number| self.statements.get_mut(&number)) else {
            self.start(&Statement::command("EXECUTE"), frame, calls);
            return Awaited::Execute(None);
        };
        // The many rows of a bulk execution do not fit the arguments of the statement.
        let parameters = match frame.payload[0] {
            STMT_EXECUTE => prepared.read_execution(input, self.capabilities),
            _ => None,
        };
        let request = parameters.and_then(|parameters| prepared.statement.bind(&parameters));
        let sent_ahead: u64 = prepared.long_data.drain().map(|(_, length)| length).sum();
        self.session.start(&prepared.statement, request.as_ref(), frame.size() + sent_ahead, calls);
        Awaited::Execute(number)
    }

    fn add_long_data(&mut self, mut input: Cursor, payload_length: u64) -> Option<()> {
        /// The command, the statement and the parameter come before the data.
        const PREFIX_BYTES: u64 = 7;
        let number = self.number(&mut input)?;
        let prepared = self.statements.get_mut(&number)?;
        let index = input.little_endian(2)? as usize;
        if index < prepared.parameters {
            *prepared.long_data.entry(index).or_default() += payload_length - PREFIX_BYTES;
        }
        Some(())
    }

    fn close(&mut self, mut input: Cursor) {
        if let Some(number) = self.number(&mut input) {
            self.statements.remove(&number);
            self.numbers.retain(|_, known| *known != number);
        }
    }

    fn forget_statements(&mut self) {
        self.statements.clear();
        self.numbers.clear();
    }

    /// Reads the id of a prepared statement, and returns the statement's number.
    fn number(&self, input: &mut Cursor) -> Option<u64> {
        match u32::from_le_bytes(input.array()?) {
            LATEST_STATEMENT => Some(self.latest_number),
            id => self.numbers.get(&id).copied(),
        }
    }
}

impl Prepared {
    /// The parameters of an execution, or none if some lie beyond the bytes that were kept of it.
    fn read_execution<'a>(
        &mut self,
        mut input: Cursor<'a>,
        capabilities: Capabilities,
    ) -> Option<Vec<Datum<'a>>> {
        let _flags_and_iterations = input.take(5)?;
        let has_names = capabilities.has(Capabilities::QUERY_ATTRIBUTES);
        // Any attributes follow the parameters, and count among them.
        let count = match self.parameters {
            1.. if has_names => types::read_count(&mut input)?.try_into().ok()?,
            count => count,
        };
        read_parameters(&mut input, count, has_names, &mut self.types, &self.long_data)
    }
}

/// Reads a bitmap of nulls, perhaps new `types`, and the values that were not sent as `long_data`.
fn read_parameters<'a>(
    input: &mut Cursor<'a>,
    count: usize,
    has_names: bool,
    types: &mut Vec<Type>,
    long_data: &HashMap<usize, u64>,
) -> Option<Vec<Datum<'a>>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let nulls = input.take(count.div_ceil(8))?;
    if input.byte()? != 0 {
        types.clear();
        for _parameter in 0..count {
            let [code, flags] = input.array()?;
            types.push(Type { code, is_unsigned: flags & UNSIGNED != 0 });
            if has_names {
                types::read_string(input)?;
            }
        }
    }
    let read = |index| match long_data.get(&index) {
        Some(length) => Some(Datum::Unread(*length)),
        None if types::is_null(nulls, index) => Some(Datum::Null),
        None => types::read_binary(input, *types.get(index)?),
    };
    (0..count).map(read).collect()
}
