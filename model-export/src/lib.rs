//! Writes behaviour models as Palladio projects, as diagrams and as a page.
//!
//! [`palladio()`], [`diagrams()`] and [`report()`] each turn a [`Model`](seffer_model::Model) into
//! text. This crate does no I/O and knows nothing of learning.
//!
//! ```no_run
//! use seffer_model::Model;
//! use seffer_model_export::{Options, palladio, report};
//!
//! let model = Model::from_json(&std::fs::read_to_string("model.json")?)?;
//! for file in palladio(&model, &Options::default())?.files {
//!     std::fs::write(&file.name, &file.text)?;
//! }
//! std::fs::write("report.html", report(&model, "model.json", 1, || {}))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call_graph;
mod diagram;
mod palladio;
pub mod plot;
mod report;
mod text;

pub use diagram::{Notation, diagram, diagrams};
pub use palladio::{ExportError, File, Options, OwnTime, Project, palladio};
pub use report::report;
