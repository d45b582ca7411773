//! PostgreSQL's frontend and backend protocol, version 3.
//!
//! A call is a simple query, or the execution of a portal. The client may send many messages ahead,
//! so those that await an answer form a queue, which the server's messages work off.
//!
//! ```text
//! client   Parse  Bind  Describe  Execute  Sync
//! server                                         …  RowDescription  DataRow  CommandComplete  ReadyForQuery
//! call                            [=====================================================================]
//! ```

mod backend;
mod frontend;
pub mod startup;
#[cfg(test)]
mod tests;
mod types;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use seffer_proto::document::Writer;
use seffer_proto::{NativeStatus, Side};

use self::types::Formats;
pub(crate) use self::types::text_array;
use crate::framer::{Extent, Framer};
use crate::sql::{Columns, MAX_REQUEST_BYTES, MAX_ROW_BYTES, Reply, Session, Statement};
use crate::{CallSink, Context, Decoder, Lease, Unreadable};

/// The name of the system, which chooses the dialect of statements.
const SYSTEM: &str = "postgresql";
/// A message has a tag and a length, which counts itself. The first message has no tag.
const LENGTH_BYTES: usize = 4;
const HEADER_BYTES: usize = 1 + LENGTH_BYTES;
/// The server refuses longer messages.
const MAX_MESSAGE_BYTES: u64 = 1 << 30;

pub(crate) struct Postgres {
    frontend: Framer,
    backend: Framer,
    connection: Connection,
}

struct Connection {
    context: Arc<Context>,
    phase: Phase,
    session: Session,
    statements: HashMap<Box<[u8]>, Arc<Prepared>>,
    portals: HashMap<Box<[u8]>, Portal>,
    awaited: VecDeque<Awaited>,
    /// Covers `awaited`.
    lease: Lease,
    /// The bytes that the client has sent since the last call started.
    request_size: u64,
    /// Whether the server awaits the rows of a `COPY`, and so ignores `Sync`.
    is_copying: bool,
    reply: Reply,
    /// The result of the simple query that is being answered.
    description: Description,
    /// The error after which the server skips all messages up to `Sync`.
    error: Option<NativeStatus>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The client's next message has no tag.
    Startup,
    /// The client has asked for encryption, and the server answers with one byte.
    Negotiation,
    Login {
        binds_channel: bool,
    },
    Ready,
}

/// A prepared statement, with what the server has told of it so far.
struct Prepared {
    statement: Arc<Statement>,
    /// The type of each parameter. It is 0 where the client leaves the choice to the server.
    declared_types: Vec<u32>,
    described_types: OnceLock<Vec<u32>>,
    description: OnceLock<Description>,
    _lease: Lease,
}

/// A prepared statement with values for its parameters.
struct Portal {
    prepared: Arc<Prepared>,
    request: Option<Writer>,
    result_formats: Formats,
    _lease: Lease,
}

/// The columns of a result, and their types.
#[derive(Default)]
struct Description {
    columns: Columns,
    types: Vec<u32>,
}

/// A message of the client that the server has not answered yet.
enum Awaited {
    /// A simple query, or a call of a function. It is answered up to `ReadyForQuery`.
    Query,
    Parse(Arc<Statement>),
    Describe(Option<Arc<Prepared>>),
    Execute(Option<(Arc<Prepared>, Formats)>),
    /// An execution that has completed, but may yet fail when the following `Sync` commits it.
    Commit,
    Sync,
    /// The end of the rows of a `COPY`.
    CopyEnd,
}

impl Postgres {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let budget = context.budget.clone();
        let connection = Connection {
            context,
            phase: Phase::Startup,
            session: Session::default(),
            statements: HashMap::new(),
            portals: HashMap::new(),
            awaited: VecDeque::new(),
            lease: budget.lease(),
            request_size: 0,
            is_copying: false,
            reply: Reply::new(&budget),
            description: Description::default(),
            error: None,
        };
        Self { frontend: Framer::new(&budget), backend: Framer::new(&budget), connection }
    }

    fn feed_frontend(
        &mut self,
        mut bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        loop {
            if self.connection.phase == Phase::Startup {
                let frame = self.frontend.next(&mut bytes, LENGTH_BYTES, startup::measure)?;
                let Some(frame) = frame else { return Ok(()) };
                self.connection.start_up(frame.payload)?;
            } else {
                let frame = self.frontend.next(&mut bytes, HEADER_BYTES, |header| {
                    measure(
                        header,
                        if header[0] == frontend::COPY_DATA { 0 } else { MAX_REQUEST_BYTES },
                    )
                })?;
                let Some(frame) = frame else { return Ok(()) };
                self.connection.client_sends(&frame, calls)?;
            }
        }
    }

    fn feed_backend(
        &mut self,
        mut bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        if self.connection.phase == Phase::Negotiation
            && let Some(&answer) = bytes.split_off_first()
        {
            if answer != startup::REFUSAL {
                return Err(Unreadable::Encrypted);
            }
            self.connection.phase = Phase::Startup;
        }
        let measure = |header: &[u8]| match header[0] {
            backend::COPY_DATA => measure(header, 0),
            backend::DATA_ROW => measure(header, MAX_ROW_BYTES),
            _ => measure(header, MAX_REQUEST_BYTES),
        };
        while let Some(frame) = self.backend.next(&mut bytes, HEADER_BYTES, measure)? {
            self.connection.server_sends(&frame, calls)?;
        }
        Ok(())
    }
}

impl Decoder for Postgres {
    fn feed(
        &mut self,
        side: Side,
        bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        match side {
            Side::Request => self.feed_frontend(bytes, calls),
            Side::Reply => self.feed_backend(bytes, calls),
        }
    }
}

fn measure(header: &[u8], kept: usize) -> Result<Extent, Unreadable> {
    let &[tag, a, b, c, d] = header else { return Err(Unreadable::Malformed) };
    match u64::from(u32::from_be_bytes([a, b, c, d])).checked_sub(LENGTH_BYTES as u64) {
        Some(length @ ..=MAX_MESSAGE_BYTES) if tag.is_ascii_alphanumeric() => {
            Ok(Extent { length, kept })
        }
        _ => Err(Unreadable::Malformed),
    }
}
