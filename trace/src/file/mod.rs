//! The layout of a trace file: a header, then checksummed blocks of records.
//!
//! ```text
//! file   = magic (10 bytes), version (2 bytes), block*
//! block  = length, CRC-32 of the records, CRC-32 of those 8 bytes, record*
//! record = kind (1 byte), length (varint), body
//! ```
//!
//! Readers skip records of unknown kinds, so a new kind needs no new version.

pub(crate) mod block;
pub(crate) mod damage;
mod encoder;
pub(crate) mod record;
mod scanner;

use std::path::Path;

pub use self::block::write_block;
pub use self::encoder::Encoder;
pub use self::record::append_record;
pub(crate) use self::scanner::{Lookahead, ScannedBlock};
pub use self::scanner::{Scan, Scanner};
use crate::TraceError;

/// Begins every trace. The line ends reveal a transfer that has treated the file as text.
pub(crate) const MAGIC: &[u8; 10] = b"\x89seffer\r\n\n";
pub(crate) const VERSION: u16 = 2;
pub(crate) const HEADER_BYTES: usize = MAGIC.len() + size_of::<u16>();

/// What a trace holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The events of calls, in the order of time.
    Calls,
    /// Whatever a collector received, in the order of arrival. `seffer-spans` reads this form.
    Collected,
}

impl Form {
    /// Reads the form from the first bytes of the trace at `path`.
    pub fn of(path: &Path) -> Result<Self, TraceError> {
        Ok(Scanner::open(path)?.form())
    }

    /// The bytes of a trace of this form that holds nothing yet.
    pub fn empty_trace(self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        if self == Self::Collected {
            write_block(&[record::kind::COLLECTED, 0], &mut bytes);
        }
        bytes
    }
}

/// The 64-bit FNV-1a hash. Traces store its results, so it must never change.
pub fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
