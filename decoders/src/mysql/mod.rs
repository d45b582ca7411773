//! The client and server protocol of MySQL and MariaDB.
//!
//! A call is a query, or the execution of a prepared statement. A packet does not say what it is,
//! so its meaning follows from the command that is being answered, from how far that answer has
//! come, and from the capabilities that the two ends agreed on at the login.
//!
//! ```text
//! client   Query
//! server          column count, definitions…, [EOF], rows…, EOF
//! call     [==================================================]
//! ```

mod client;
pub mod handshake;
mod server;
#[cfg(test)]
mod tests;
mod types;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use seffer_proto::Side;

use self::handshake::{Capabilities, HEADER_BYTES};
use self::types::Type;
use crate::framer::{Extent, Frame, Framer};
use crate::sql::{Columns, MAX_REQUEST_BYTES, MAX_ROW_BYTES, Reply, Session, Statement};
use crate::{CallSink, Context, Decoder, Lease, Unreadable};

/// A payload of this length goes on in the next packet.
const MAX_PAYLOAD_BYTES: u64 = 0xff_ffff;

pub(crate) struct Mysql {
    /// For the client and the server.
    framers: [Framer; 2],
    /// Whether the next packet of each only continues a long one.
    is_continued: [bool; 2],
    connection: Connection,
}

struct Connection {
    context: Arc<Context>,
    phase: Phase,
    capabilities: Capabilities,
    /// Whether a backslash escapes a quote. The server states that after each command.
    has_escapes: bool,
    session: Session,
    /// The prepared statements, by the numbers that the decoder counts them with. A client may
    /// execute the latest one before the server has given it an id.
    statements: HashMap<u64, Prepared>,
    numbers: HashMap<u32, u64>,
    latest_number: u64,
    awaited: VecDeque<Awaited>,
    /// Covers `awaited`.
    lease: Lease,
    /// Whether the client's packets are the file of a `LOAD DATA LOCAL`.
    is_sending_file: bool,
    stage: Stage,
    reply: Reply,
    /// The columns that are arriving, or that the arriving rows have.
    description: Arc<Description>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The server speaks first.
    Greeting,
    /// The client states its capabilities.
    Response,
    Authentication,
    Ready,
}

/// A command that the server has not answered yet. A number stands for a prepared statement.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Query,
    Prepare(u64),
    Execute(Option<u64>),
    /// Asks for further rows of a cursor.
    Fetch(Option<u64>),
    /// A call that is answered by one packet.
    Call,
    /// The same for a command that is no call.
    Acknowledgement,
    /// Asks for the columns of a table.
    FieldList,
}

/// How far the answer to the oldest command has come.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Start,
    /// This many packets are still to be skipped, and then this many definitions to be read.
    Columns {
        skipped: u64,
        remaining: u64,
    },
    /// The `EOF` after the definitions.
    ColumnsEnd,
    Rows,
}

struct Prepared {
    statement: Arc<Statement>,
    parameters: usize,
    /// The types of the latest execution. The client sends them only when they change.
    types: Vec<Type>,
    /// The length of each parameter that was sent ahead of the next execution.
    long_data: HashMap<usize, u64>,
    description: Arc<Description>,
    _lease: Lease,
}

#[derive(Default)]
struct Description {
    columns: Columns,
    types: Vec<Type>,
}

impl Mysql {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let budget = context.budget.clone();
        let connection = Connection {
            context,
            phase: Phase::Greeting,
            capabilities: Capabilities::default(),
            has_escapes: true,
            session: Session::default(),
            statements: HashMap::new(),
            numbers: HashMap::new(),
            latest_number: 0,
            awaited: VecDeque::new(),
            lease: budget.lease(),
            is_sending_file: false,
            stage: Stage::Start,
            reply: Reply::new(&budget),
            description: Arc::default(),
        };
        let framers = [Framer::new(&budget), Framer::new(&budget)];
        Self { framers, is_continued: [false; 2], connection }
    }
}

impl Decoder for Mysql {
    fn feed(
        &mut self,
        side: Side,
        mut bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        let kept = if side == Side::Request { MAX_REQUEST_BYTES } else { MAX_ROW_BYTES };
        let measure = |header: &[u8]| Ok(Extent { length: handshake::length(header) as u64, kept });
        if side == Side::Request && self.connection.phase == Phase::Greeting && !bytes.is_empty() {
            return Err(Unreadable::Malformed);
        }
        while let Some(frame) =
            self.framers[side as usize].next(&mut bytes, HEADER_BYTES, measure)?
        {
            let is_long = frame.length == MAX_PAYLOAD_BYTES;
            match (side, std::mem::replace(&mut self.is_continued[side as usize], is_long)) {
                (Side::Request, false) => self.connection.client_sends(&frame, calls)?,
                (Side::Reply, false) => self.connection.server_sends(&frame, calls)?,
                (Side::Request, true) => {}
                (Side::Reply, true) => self.connection.reply.size += frame.size(),
            }
        }
        Ok(())
    }
}

/// A packet's number within its exchange. Each command begins with 0.
fn sequence_number(frame: &Frame) -> u8 {
    frame.header[HEADER_BYTES - 1]
}
