//! Turns the bytes of HTTP, PostgreSQL, MySQL and Redis into calls whose messages are
//! [documents](seffer_proto::document).
//!
//! A decoder touches no socket. It is fed the bytes of each side in chunks of any size, and what
//! it reports does not depend on where they are cut. The three databases share the interface
//! [`Decoder`]. A tap has to edit the requests of [`http`], so that module has one of its own.

mod budget;
mod context;
mod cursor;
mod framer;
pub mod http;
pub mod mysql;
pub mod postgres;
mod redis;
mod short_text;
mod sql;
#[cfg(test)]
mod testing;
mod transcript;

use std::sync::Arc;

use seffer_proto::wire::Digest;
use seffer_proto::{Protocol, Side, Status};

pub use self::budget::{Budget, Lease};
pub use self::context::Context;
pub use self::transcript::{Transcript, transcribe};

/// Follows one connection to a database.
pub trait Decoder: Send {
    /// Takes the next bytes from one side. After an error, the decoder must not be fed again.
    fn feed(
        &mut self,
        side: Side,
        bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable>;
}

/// Takes the calls of one connection. A database answers them in the order of their starts.
pub trait CallSink {
    /// A whole request has arrived.
    fn start(&mut self, operation: Operation, request: Digest);

    /// The oldest open call has ended.
    fn end(&mut self, status: Status, reply: Digest);

    /// A login has failed that was bound to the certificate which the client saw.
    fn channel_binding_failed(&mut self) {}
}

/// What a call asks of a database.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// The statement without its values, or the command.
    pub name: &'a str,
    /// Whether the call only sets up the connection or keeps it alive. It then belongs to no
    /// execution, as it falls into whichever one happens to need a new connection.
    pub is_background: bool,
}

/// Why the rest of a connection cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unreadable {
    /// The two ends have started TLS or another encryption.
    Encrypted,
    /// The two ends compress their traffic.
    Compressed,
    /// The connection no longer carries calls, but replication or a WebSocket, say.
    Switched,
    /// The client may have turned the server's replies off.
    Unanswered,
    /// The [`Budget`] has no room for what the connection needs.
    OutOfMemory,
    /// The bytes are not in the protocol.
    Malformed,
}

/// A decoder for a new connection, or none if `protocol` is not that of a database.
pub fn decoder(protocol: Protocol, context: Arc<Context>) -> Option<Box<dyn Decoder>> {
    match protocol {
        Protocol::Postgres => Some(Box::new(postgres::Postgres::new(context))),
        Protocol::Mysql => Some(Box::new(mysql::Mysql::new(context))),
        Protocol::Redis => Some(Box::new(redis::Redis::new(context))),
        Protocol::Grpc | Protocol::Http => None,
    }
}
