//! The messages of the server.

use std::iter;

use seffer_proto::NativeStatus;

use super::types::{self, Formats};
use super::{Awaited, Connection, Description, Phase};
use crate::cursor::Cursor;
use crate::framer::Frame;
use crate::sql::Columns;
use crate::{CallSink, Context, Unreadable};

const AUTHENTICATION: u8 = b'R';
const COMMAND_COMPLETE: u8 = b'C';
const COPY_BOTH_RESPONSE: u8 = b'W';
pub(super) const COPY_DATA: u8 = b'd';
const COPY_IN_RESPONSE: u8 = b'G';
pub(super) const DATA_ROW: u8 = b'D';
const EMPTY_QUERY_RESPONSE: u8 = b'I';
const ERROR_RESPONSE: u8 = b'E';
const NO_DATA: u8 = b'n';
const PARAMETER_DESCRIPTION: u8 = b't';
const PARSE_COMPLETE: u8 = b'1';
const PORTAL_SUSPENDED: u8 = b's';
const READY_FOR_QUERY: u8 = b'Z';
const ROW_DESCRIPTION: u8 = b'T';

/// The field of an error that holds its SQLSTATE.
const CODE_FIELD: u8 = b'C';
/// What `ReadyForQuery` says outside a transaction.
const IDLE: &[u8] = b"I";
/// The commands whose tags end in the number of rows that they have changed.
const CHANGES: [&str; 5] = ["COPY", "DELETE", "INSERT", "MERGE", "UPDATE"];

impl Connection {
    pub(super) fn server_sends(
        &mut self,
        frame: &Frame,
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        let tag = frame.header[0];
        if self.phase != Phase::Ready {
            match (tag, self.phase) {
                (READY_FOR_QUERY, _) => self.phase = Phase::Ready,
                (AUTHENTICATION, _) if frame.payload == [0; 4] => {
                    self.phase = Phase::Login { binds_channel: false };
                }
                (ERROR_RESPONSE, Phase::Login { binds_channel: true }) => {
                    calls.channel_binding_failed();
                }
                _ => {}
            }
            return Ok(());
        }
        while self.awaited.pop_front_if(|first| matches!(first, Awaited::CopyEnd)).is_some() {}
        if matches!(tag, DATA_ROW | COPY_DATA | COMMAND_COMPLETE | ERROR_RESPONSE) {
            self.reply.size += frame.size();
        }
        match (tag, self.awaited.front()) {
            (DATA_ROW, _) => self.add_row(frame),
            (COPY_DATA, _) => self.reply.add_row(frame.length, &Columns::default(), iter::empty()),
            (ROW_DESCRIPTION | NO_DATA, _) => self.add_description(frame.payload),
            (PARAMETER_DESCRIPTION, Some(Awaited::Describe(Some(prepared)))) => {
                let types = types::read_types(&mut Cursor(frame.payload));
                prepared.described_types.get_or_init(|| types.unwrap_or_default());
            }
            (PARSE_COMPLETE, Some(Awaited::Parse(_))) => drop(self.awaited.pop_front()),
            (COMMAND_COMPLETE, _) => {
                if let Some(rows) = affected_rows(frame.payload) {
                    self.reply.add_affected(rows);
                }
                self.complete(calls);
            }
            (EMPTY_QUERY_RESPONSE | PORTAL_SUSPENDED, _) => self.complete(calls),
            (ERROR_RESPONSE, Some(_)) => {
                self.error = Some(NativeStatus::sql(sql_state(frame.payload).unwrap_or_default()));
                self.is_copying = false;
            }
            (COPY_IN_RESPONSE, _) => self.begin_copy(),
            (COPY_BOTH_RESPONSE, _) => return Err(Unreadable::Switched),
            (READY_FOR_QUERY, _) => {
                self.become_ready(calls);
                if frame.payload == IDLE && self.awaited.is_empty() {
                    self.portals.clear();
                }
            }
            // The others acknowledge a message that is not awaited, or come unasked.
            _ => {}
        }
        Ok(())
    }

    fn add_description(&mut self, payload: &[u8]) {
        let read = || read_description(Cursor(payload), &self.context).unwrap_or_default();
        match self.awaited.pop_front_if(|first| matches!(first, Awaited::Describe(_))) {
            Some(Awaited::Describe(Some(prepared))) => {
                prepared.description.get_or_init(read);
            }
            _ => self.description = read(),
        }
    }

    fn add_row(&mut self, frame: &Frame) {
        let unknown = Description::default();
        let text = Formats::default();
        let (description, formats) = match self.awaited.front() {
            Some(Awaited::Execute(Some((prepared, formats)))) => {
                (prepared.description.get().unwrap_or(&unknown), formats)
            }
            Some(Awaited::Query) => (&self.description, &text),
            _ => (&unknown, &text),
        };
        // The number of cells comes first.
        let mut input = Cursor(frame.payload.get(2..).unwrap_or_default());
        let cells = description.types.iter().enumerate().map_while(|(index, type_id)| {
            types::read_cell(&mut input, *type_id, formats.is_binary(index))
        });
        self.reply.add_row(frame.length, &description.columns, cells);
    }

    /// Ends an execution, unless it has yet to be committed. A simple query may have more to come.
    fn complete(&mut self, calls: &mut dyn CallSink) {
        if self.awaited.pop_front_if(|first| matches!(first, Awaited::Execute(_))).is_none() {
            return;
        }
        if matches!(self.awaited.front(), Some(Awaited::Sync)) {
            self.awaited.push_front(Awaited::Commit);
        } else {
            self.reply.finish(None, calls);
        }
    }

    /// The server ignores each `Sync` until the client has sent all rows.
    fn begin_copy(&mut self) {
        let mut has_ended = false;
        self.awaited.retain(|awaited| match awaited {
            Awaited::CopyEnd if !has_ended => {
                has_ended = true;
                false
            }
            Awaited::Sync => has_ended,
            _ => true,
        });
        self.is_copying = !has_ended;
    }

    /// Ends all calls up to the query or the `Sync` that the server has now answered.
    fn become_ready(&mut self, calls: &mut dyn CallSink) {
        let mut error = self.error.take();
        let mut is_skipping = false;
        let mut unparsed = None;
        let is_simple = matches!(self.awaited.front(), Some(Awaited::Query));
        while let Some(awaited) = self.awaited.pop_front() {
            match awaited {
                Awaited::Query | Awaited::Execute(_) | Awaited::Commit if is_skipping => {
                    self.reply.skip(calls);
                }
                Awaited::Query | Awaited::Execute(_) | Awaited::Commit => {
                    is_skipping = error.is_some();
                    self.reply.finish(error.take(), calls);
                }
                Awaited::Parse(statement) => unparsed = unparsed.or(Some(statement)),
                Awaited::Describe(_) | Awaited::CopyEnd => {}
                Awaited::Sync => break,
            }
            if is_simple {
                break;
            }
        }
        // A client does not execute what it has failed to prepare, but its call has failed all the same.
        if let (Some(statement), Some(_)) = (unparsed, error)
            && self.awaited.is_empty()
        {
            self.session.start(&statement, None, 0, calls);
            self.reply.finish(error, calls);
        }
        self.reply.reset();
    }
}

fn read_description(mut input: Cursor, context: &Context) -> Option<Description> {
    let mut description = Description::default();
    for _column in 0..input.big_endian(2)? {
        let name = input.terminated()?;
        let table = input.big_endian(4)?;
        let _position_in_table = input.take(2)?;
        description.types.push(input.big_endian(4)? as u32);
        let _size_modifier_and_format = input.take(8)?;
        let is_count = table == 0 && name.ends_with(b"count");
        description.columns.push(name, is_count, context);
    }
    Some(description)
}

/// Reads a tag such as `INSERT 0 5`.
fn affected_rows(payload: &[u8]) -> Option<u64> {
    let tag = str::from_utf8(Cursor(payload).terminated()?).ok()?;
    let (command, numbers) = tag.split_once(' ')?;
    if CHANGES.contains(&command) { numbers.rsplit(' ').next()?.parse().ok() } else { None }
}

fn sql_state(payload: &[u8]) -> Option<&[u8]> {
    payload.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(&[CODE_FIELD]))
}
