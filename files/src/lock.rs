//! The advisory lock by which processes see that a file is being written.

use std::fs::{File, TryLockError};
use std::io;

/// Marks `file` as being written, until it is closed.
///
/// # Errors
/// With [`io::ErrorKind::ResourceBusy`] if another writer has marked it.
pub fn lock(file: &File) -> io::Result<()> {
    // On Windows a lock would shut out readers too.
    if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another seffer is writing it"));
    }
    // A file system without locks can still be written to.
    Ok(())
}
