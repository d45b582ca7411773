//! Writes behaviour models as Palladio projects.
//!
//! [`palladio()`] turns a [`Model`](seffer_model::Model) into the text of a project's files. This
//! crate does no I/O and knows nothing of learning.

mod palladio;

pub use palladio::{ExportError, File, Options, OwnTime, Project, palladio};
