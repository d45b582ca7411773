//! The file-sharing system of Krogmann, Kuperberg and Reussner's case study, on loopback sockets.
//!
//! The [`Backends`] and the business logic, [`FileShare`], start separately, so that taps can go
//! between them. A [`Client`] sends the uploads that a [`Workload`] makes.

mod backends;
mod content;
mod logic;
mod messages;
#[cfg(test)]
mod tests;
mod transport;
mod workload;

pub use backends::{Backend, Backends};
pub use logic::FileShare;
pub use transport::{Client, Socket};
pub use workload::{Upload, Workload};

/// The text of `fileshare.proto`.
pub const PROTO: &str = include_str!("../../proto/fileshare.proto");
