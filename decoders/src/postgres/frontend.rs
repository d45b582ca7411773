//! The messages of the client.

use std::sync::{Arc, OnceLock};

use super::startup::{Opening, binds_channel};
use super::types::{self, Formats};
use super::{Awaited, Connection, Phase, Portal, Prepared, SYSTEM};
use crate::cursor::Cursor;
use crate::framer::Frame;
use crate::sql::{Datum, Statement};
use crate::{CallSink, Lease, Unreadable};

const BIND: u8 = b'B';
const CLOSE: u8 = b'C';
pub(super) const COPY_DATA: u8 = b'd';
const COPY_DONE: u8 = b'c';
const COPY_FAIL: u8 = b'f';
const DESCRIBE: u8 = b'D';
const EXECUTE: u8 = b'E';
const FLUSH: u8 = b'H';
const FUNCTION_CALL: u8 = b'F';
const PARSE: u8 = b'P';
const PASSWORD: u8 = b'p';
const QUERY: u8 = b'Q';
const SYNC: u8 = b'S';
const TERMINATE: u8 = b'X';
/// `Describe` and `Close` are about a statement if they begin with this, and otherwise a portal.
const STATEMENT: u8 = b'S';

/// The name of a call whose statement was prepared in SQL, or whose portal is a cursor.
const UNKNOWN_STATEMENT: &str = "EXECUTE";

impl Connection {
    pub(super) fn start_up(&mut self, code: &[u8]) -> Result<(), Unreadable> {
        self.phase = match code.try_into().ok().and_then(Opening::of) {
            Some(Opening::Session) => Phase::Login { binds_channel: false },
            Some(Opening::Tls | Opening::Gss) => Phase::Negotiation,
            Some(Opening::Cancel) => Phase::Startup,
            None => return Err(Unreadable::Malformed),
        };
        Ok(())
    }

    pub(super) fn client_sends(
        &mut self,
        frame: &Frame,
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        let tag = frame.header[0];
        // Preparing is left out of the size, as a driver does it only for some calls.
        if matches!(tag, BIND | EXECUTE | QUERY | FUNCTION_CALL) {
            self.request_size += frame.size();
        }
        let mut input = Cursor(frame.payload);
        let awaited = match tag {
            QUERY => Some(self.query(frame, calls)),
            PARSE => Some(self.parse(frame)?),
            BIND => return self.bind(frame),
            DESCRIBE => Some(self.describe(&mut input).ok_or(Unreadable::Malformed)?),
            EXECUTE => Some(self.execute(input.terminated().ok_or(Unreadable::Malformed)?, calls)),
            FUNCTION_CALL => {
                self.start(&Statement::command("FUNCTION"), calls);
                Some(Awaited::Query)
            }
            SYNC if self.is_copying => None,
            SYNC => {
                self.request_size = 0;
                Some(Awaited::Sync)
            }
            COPY_DONE | COPY_FAIL if self.is_copying => {
                self.is_copying = false;
                None
            }
            COPY_DONE | COPY_FAIL => Some(Awaited::CopyEnd),
            COPY_DATA => {
                self.reply.add_copied(frame.length);
                None
            }
            CLOSE => return self.close(&mut input).ok_or(Unreadable::Malformed),
            PASSWORD if binds_channel(frame.payload) && self.phase != Phase::Ready => {
                self.phase = Phase::Login { binds_channel: true };
                None
            }
            PASSWORD | FLUSH | TERMINATE => None,
            _ => return Err(Unreadable::Malformed),
        };
        self.awaited.extend(awaited);
        if !self.lease.cover(self.awaited.len() * size_of::<Awaited>()) {
            return Err(Unreadable::OutOfMemory);
        }
        Ok(())
    }

    fn start(&mut self, statement: &Statement, calls: &mut dyn CallSink) {
        let size = std::mem::take(&mut self.request_size);
        self.session.start(statement, statement.bind(&[]).as_ref(), size, calls);
    }

    fn query(&mut self, frame: &Frame, calls: &mut dyn CallSink) -> Awaited {
        let text = frame.payload.strip_suffix(&[0]).unwrap_or(frame.payload);
        let statement = Statement::parse(text, frame.is_whole(), SYSTEM, &self.context);
        self.note_deallocation(&statement, text);
        self.start(&statement, calls);
        Awaited::Query
    }

    fn parse(&mut self, frame: &Frame) -> Result<Awaited, Unreadable> {
        let mut input = Cursor(frame.payload);
        let name = input.terminated().ok_or(Unreadable::Malformed)?;
        let text = input.terminated().unwrap_or(input.0);
        let statement = Statement::prepare(text, frame.is_whole(), SYSTEM, &self.context);
        self.note_deallocation(&statement, text);
        let prepared = Prepared {
            _lease: self.lease_of(name.len() + size_of::<Prepared>() + statement.bytes)?,
            statement: statement.clone(),
            declared_types: types::read_types(&mut input).unwrap_or_default(),
            described_types: OnceLock::new(),
            description: OnceLock::new(),
        };
        self.statements.insert(name.into(), Arc::new(prepared));
        Ok(Awaited::Parse(statement))
    }

    fn bind(&mut self, frame: &Frame) -> Result<(), Unreadable> {
        let mut input = Cursor(frame.payload);
        let names = input.terminated().zip(input.terminated());
        let (portal, statement) = names.ok_or(Unreadable::Malformed)?;
        let Some(prepared) = self.statements.get(statement).cloned() else {
            self.portals.remove(portal);
            return Ok(());
        };
        let parameters = read_parameters(&mut input, &prepared);
        let request = parameters.and_then(|parameters| prepared.statement.bind(&parameters));
        let bytes =
            portal.len() + size_of::<Portal>() + request.as_ref().map_or(0, |it| it.position());
        let result_formats = Formats::read(&mut input).unwrap_or_default();
        let bound = Portal { prepared, request, result_formats, _lease: self.lease_of(bytes)? };
        self.portals.insert(portal.into(), bound);
        Ok(())
    }

    fn describe(&self, input: &mut Cursor) -> Option<Awaited> {
        let prepared = if input.byte()? == STATEMENT {
            self.statements.get(input.terminated()?)
        } else {
            self.portals.get(input.terminated()?).map(|portal| &portal.prepared)
        };
        Some(Awaited::Describe(prepared.cloned()))
    }

    fn execute(&mut self, portal: &[u8], calls: &mut dyn CallSink) -> Awaited {
        let Some(Portal { prepared, request, result_formats, .. }) = self.portals.get(portal)
        else {
            self.start(&Statement::command(UNKNOWN_STATEMENT), calls);
            return Awaited::Execute(None);
        };
        let size = std::mem::take(&mut self.request_size);
        self.session.start(&prepared.statement, request.as_ref(), size, calls);
        Awaited::Execute(Some((prepared.clone(), result_formats.clone())))
    }

    fn close(&mut self, input: &mut Cursor) -> Option<()> {
        if input.byte()? == STATEMENT {
            self.statements.remove(input.terminated()?);
        } else {
            self.portals.remove(input.terminated()?);
        }
        Some(())
    }

    /// Forgets the statements that a `DEALLOCATE` removes, as some drivers use that for `Close`.
    fn note_deallocation(&mut self, statement: &Statement, text: &[u8]) {
        if !["DEALLOCATE", "DISCARD"].contains(&statement.name()) {
            return;
        }
        let mut words = text.rsplit(|byte| byte.is_ascii_whitespace() || b"\";".contains(byte));
        match words.find(|word| !word.is_empty()) {
            Some(name) if !name.eq_ignore_ascii_case(b"ALL") => drop(self.statements.remove(name)),
            _ => self.statements.clear(),
        }
    }

    fn lease_of(&self, bytes: usize) -> Result<Lease, Unreadable> {
        let mut lease = self.context.budget.lease();
        if lease.resize(bytes) { Ok(lease) } else { Err(Unreadable::OutOfMemory) }
    }
}

/// The parameters in a `Bind`, or none if some lie beyond the bytes that were kept of it.
fn read_parameters<'a>(input: &mut Cursor<'a>, prepared: &Prepared) -> Option<Vec<Datum<'a>>> {
    let formats = Formats::read(input)?;
    let types = prepared.described_types.get().unwrap_or(&prepared.declared_types);
    let count = input.big_endian(2)? as usize;
    let read = |index: usize| {
        let type_id = types.get(index).copied().unwrap_or_default();
        types::read_value(input, type_id, formats.is_binary(index))
    };
    (0..count).map(read).collect()
}
