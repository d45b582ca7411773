//! Reads the text files that users provide, and writes seffer's output files atomically.
//!
//! - [`text::read`] turns a file into a string, whichever encoding and line endings it has.
//! - An [`AtomicFile`] is written beside its destination and then renamed, so no reader sees half
//!   of it. It keeps the permissions of the file that it replaces, and it does not replace a file
//!   whose [`lock`] another process holds.
//!
//! This crate knows nothing of what the files hold.

mod access;
mod atomic_file;
mod temporary;
pub mod text;

pub use access::Access;
pub use atomic_file::{AtomicFile, lock};
pub use temporary::{TemporaryFolder, remove_temporaries};
