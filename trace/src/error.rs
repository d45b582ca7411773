//! Why a trace cannot be read.

use std::io;
use std::path::{Path, PathBuf};

/// A trace cannot be read at all. Damage after its header is not an error, but one of the
/// reader's [problems](crate::Reader::problems).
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
        "{} is a trace of version {version}, and this seffer reads version {supported}; use a newer seffer",
        path.display()
    )]
    Newer { path: PathBuf, version: u16, supported: u16 },
    #[error("{} is a collector's trace, which `seffer_spans::open` reads", path.display())]
    Collected { path: PathBuf },
}

impl TraceError {
    /// Returns a function for `map_err` that reports a failure to read `path`.
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
