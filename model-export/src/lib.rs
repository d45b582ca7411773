//! Writes behaviour models as Palladio projects, as diagrams and as an HTML report.
//!
//! [`palladio()`], [`diagrams()`] and [`Report`] each turn a [`Model`](seffer_model::Model) into
//! text, and [`plot`] draws SVG. This crate does no I/O and knows nothing of learning.

mod call_graph;
mod diagram;
mod palladio;
pub mod plot;
mod report;
mod text;

pub use diagram::{Notation, diagram, diagrams};
pub use palladio::{ExportError, OwnTime, Project, palladio};
pub use report::{Report, ReportOptions, WhatIf};

/// A file for the caller to write.
#[derive(Debug)]
pub struct File {
    /// Its name, without a folder.
    pub name: String,
    /// Its content.
    pub text: String,
}
