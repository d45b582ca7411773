//! The first bytes of a trace, and why a file is none.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::block;
use super::record::kind;

/// The line ends show when a transfer has treated the file as text.
pub(super) const MAGIC: &[u8; 10] = b"\x89seffer\r\n\n";
/// Follows the magic bytes. New kinds of records do not raise it, as readers skip them.
pub(super) const VERSION: u16 = 1;
pub(super) const BYTES: u64 = MAGIC.len() as u64 + 2;

/// A trace cannot be read at all. Damage further on is no error; see [`Reader::problems`].
///
/// [`Reader::problems`]: super::Reader::problems
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum TraceError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is empty; `seffer record` writes a trace", path.display())]
    Empty { path: PathBuf },
    #[error(
        "{} does not begin as a trace does; `seffer record` writes one, and `seffer import` makes one of spans",
        path.display()
    )]
    NotATrace { path: PathBuf },
    #[error(
        "{} is a trace of version {version}, and this seffer reads version {VERSION}; use a newer seffer",
        path.display()
    )]
    Newer { path: PathBuf, version: u16 },
    #[error(
        "cannot join the calls of {} in {}: {cause}; set TMPDIR to a folder with room",
        path.display(), std::env::temp_dir().display()
    )]
    Join { path: PathBuf, cause: io::Error },
    #[error(
        "{} and {} hold spans of the same requests, which would count twice; name one of them, or import all spans with one command",
        paths[0].display(), paths[1].display()
    )]
    Overlap { paths: [PathBuf; 2] },
}

/// What a trace holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Calls in the order of time.
    Calls,
    /// Spans and batches as a collector received them. They are joined when they are read.
    Collected,
}

impl Form {
    /// Of the trace at `path`, from its first bytes.
    pub fn of(path: &Path) -> Result<Self, TraceError> {
        open(path).map(|(_, form)| form)
    }
}

impl TraceError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

pub(super) fn bytes() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// The file at its first block.
pub(super) fn open(path: &Path) -> Result<(BufReader<File>, Form), TraceError> {
    let mut file =
        BufReader::with_capacity(1 << 16, File::open(path).map_err(TraceError::io(path))?);
    read(&mut file, path).map(|form| (file, form))
}

pub(super) fn read(source: &mut impl BufRead, path: &Path) -> Result<Form, TraceError> {
    let mut header = Vec::new();
    source.take(BYTES).read_to_end(&mut header).map_err(TraceError::io(path))?;
    let version = header.strip_prefix(MAGIC).and_then(|rest| rest.try_into().ok());
    match version.map(u16::from_le_bytes) {
        Some(VERSION) => {}
        Some(version) if version > VERSION => {
            return Err(TraceError::Newer { path: path.to_owned(), version });
        }
        _ if header.is_empty() => return Err(TraceError::Empty { path: path.to_owned() }),
        _ => return Err(TraceError::NotATrace { path: path.to_owned() }),
    }
    let next = source.fill_buf().map_err(TraceError::io(path))?;
    Ok(if next.get(block::HEADER_BYTES) == Some(&kind::COLLECTED) {
        Form::Collected
    } else {
        Form::Calls
    })
}
