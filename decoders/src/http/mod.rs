//! HTTP: the framing of version 1, and the digests of messages in any version.
//!
//! ```text
//! GET /users/ann/feed?limit=5&id=7&id=8    {path: {segment2: #text(3)}, query: {limit: 5, id: [#text(1), #text(1)]}}
//! 200, with [{"n": 1}] as JSON             {status: "200", body: [{n: 1}]}
//! ```

mod chunks;
mod conversation;
mod form;
mod json;
mod message;
#[cfg(test)]
mod tests;
mod values;

pub use self::conversation::{Conversation, Event};
pub use self::message::{MessageDigester, RoutePlaces};
