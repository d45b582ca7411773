//! Why an agent or a collector could not start, or could not save its trace.

use std::io;
use std::path::PathBuf;

/// Why an agent or a collector could not start, or could not save its trace.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error("{place}: cannot listen on {address}: {cause}; choose another `listen` address")]
    Listen { place: String, address: String, cause: io::Error },
    #[error("{place}: nothing stands behind this tap, which has `stub = true`")]
    Stub { place: String },
    #[error("{} exists already; choose another name, or replace it with --force", path.display())]
    TraceExists { path: PathBuf },
    #[error("cannot ask {address} for its schema: {cause}; start the service, or list `protos`")]
    Reflection { address: String, cause: String },
    #[error("{0}")]
    Setting(String),
    #[error("cannot create {}: {cause}", path.display())]
    Create { path: PathBuf, cause: io::Error },
    #[error(
        "cannot finish writing {}: {cause}; it can be read up to that point, and lacks up to {missing} calls",
        path.display()
    )]
    Write { path: PathBuf, cause: io::Error, missing: u64 },
}
