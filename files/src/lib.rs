//! Puts output files in place: whole, with their permissions, and never over a live one.
//!
//! A [`AtomicFile`] is written beside its destination and then renamed. Whoever writes a file holds its
//! [`lock`]. This crate knows nothing of what the files hold.
//!
//! ```
//! use std::io::Write;
//! use seffer_files::{Access, AtomicFile, Scratch};
//!
//! let folder = Scratch::new()?;
//! let path = folder.path().join("notes.txt");
//! let mut draft = AtomicFile::new(&path, Access::Usual)?;
//! draft.file().write_all(b"whole")?;
//! assert!(!path.exists());
//! draft.install()?;
//! assert_eq!(std::fs::read(&path)?, b"whole");
//! # Ok::<(), std::io::Error>(())
//! ```

mod access;
mod atomic_file;
mod lock;
mod temporary;
pub mod text;

pub use access::Access;
pub use atomic_file::AtomicFile;
pub use lock::lock;
pub use temporary::{Scratch, remove_temporaries};
