//! The export to the Palladio Component Model (PCM) 5.2, as its simulator SimuLizar reads it.
//!
//! [`lower`] turns a model into a [`tree`] of what PCM can say, with expressions from [`stoex`].
//! [`xml`] writes that tree.

mod assumption;
mod id;
mod lower;
mod routine;
mod stoex;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use seffer_model::{Model, ModelError};
use seffer_proto::OperationId;

/// How to export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The name of the Eclipse project, and the stem of its files' names.
    pub name: String,
    /// What own time becomes where the model has no share of CPU for it.
    pub own_time: OwnTime,
}

impl Default for Options {
    fn default() -> Self {
        Self { name: "seffer".to_owned(), own_time: OwnTime::default() }
    }
}

/// What a component's own time becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OwnTime {
    /// A delay, which does not grow under load.
    #[default]
    Delay,
    /// A demand on the component's processor, for which requests compete.
    Cpu,
}

/// A Palladio project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The five models and Eclipse's `.project`. They belong in one folder.
    pub files: Vec<File>,
    /// What the export assumes or approximates, worded for the user.
    pub assumptions: Vec<String>,
}

/// A file of a project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Its name, without a folder.
    pub name: String,
    /// Its content.
    pub text: String,
}

/// Why a model cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// [`Options::name`] cannot be part of a file's name and of a link to that file.
    #[error(
        "{0:?} cannot name a Palladio project; start with an ASCII letter or digit, and go on \
         with those, `-`, `_` or `.`"
    )]
    BadName(String),
    /// There is nothing to export.
    #[error("the model has no behaviours; learn it from a trace that holds calls")]
    Empty,
    /// The model does not pass [`Model::validate`].
    #[error(transparent)]
    Invalid(#[from] ModelError),
    /// A behaviour is beyond this export.
    #[error("{operation}: {cause}")]
    Unsupported {
        /// Whose behaviour it is.
        operation: OperationId,
        /// What is wrong, and what to do.
        cause: String,
    },
}

/// The Palladio project that makes the same calls as `model`, with the same mean sizes and times.
///
/// Ids derive from names, so the export of a changed model keeps those of what is still there.
///
/// # Errors
/// If the name is unfit for a file, or the model is empty or invalid.
pub fn palladio(model: &Model, options: &Options) -> Result<Project, ExportError> {
    let name = &options.name;
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(allowed) {
        return Err(ExportError::BadName(name.clone()));
    }
    if model.behaviours.is_empty() {
        return Err(ExportError::Empty);
    }
    model.validate()?;
    let (architecture, assumptions) = lower::lower(model, options.own_time)?;
    Ok(Project {
        files: xml::files(name, &architecture, &model.warnings()),
        assumptions: assumptions.worded(),
    })
}
