//! The kinds of output, and how each knows an earlier file of its own.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use seffer_trace::Form;

use super::is_trace;
use super::seal::{Seal, State};

/// What a command writes.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A recording cannot be made again, so even an earlier trace is replaced only by force.
    Trace,
    /// A collector's trace, which is continued.
    Collected,
    /// The trace of a command that makes its own calls, and can make them again.
    RepeatableTrace,
    Model,
    Shard,
    Report,
    Plot,
    Palladio,
    Dot,
    Mermaid,
    /// An experiment's table, which is continued. The experiment checks that the rows are its own.
    Table,
}

impl Kind {
    /// Why the existing file at `path` may be replaced only by force, if that is so.
    pub(super) fn objection(self, path: &Path) -> io::Result<Option<String>> {
        let is_own = match self {
            Self::Trace => return Ok(Some("exists already".into())),
            Self::Collected => matches!(Form::of(path), Ok(Form::Collected)),
            Self::RepeatableTrace => is_trace(path),
            Self::Model => has_format(path, "seffer-model")?,
            Self::Shard => has_format(path, "seffer-shard")?,
            Self::Table => true,
            Self::Report | Self::Plot | Self::Palladio | Self::Dot | Self::Mermaid => false,
        };
        let state = match self.seal() {
            Some(seal) => seal.check(path)?,
            None => State::Absent,
        };
        Ok(match state {
            State::Intact => None,
            State::Broken => Some("has been edited since seffer wrote it".into()),
            State::Absent if is_own => None,
            State::Absent if is_trace(path) => Some(format!("is a trace, not {}", self.noun())),
            State::Absent => Some(format!("exists already, and is not {}", self.noun())),
        })
    }

    pub(super) fn is_trace(self) -> bool {
        matches!(self, Self::Trace | Self::Collected | Self::RepeatableTrace)
    }

    /// Users edit these outputs, and other programs write most of their formats too.
    pub(super) fn seal(self) -> Option<Seal> {
        Some(match self {
            Self::Model => Seal::json(),
            Self::Report => Seal::comment("report", "<!--", " -->"),
            Self::Plot => Seal::comment("plot", "<!--", " -->"),
            Self::Palladio => Seal::comment("export", "<!--", " -->"),
            Self::Dot => Seal::comment("diagram", "//", ""),
            Self::Mermaid => Seal::comment("diagram", "%%", ""),
            _ => return None,
        })
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Trace | Self::RepeatableTrace => "a trace",
            Self::Collected => "a collector's trace",
            Self::Model => "a model",
            Self::Shard => "a shard",
            Self::Report => "a report as seffer wrote it",
            Self::Plot => "a plot as seffer wrote it",
            Self::Palladio => "a Palladio file as seffer wrote it",
            Self::Dot | Self::Mermaid => "a diagram as seffer wrote it",
            Self::Table => "an experiment's table",
        }
    }
}

/// Whether the file is a JSON object that begins by naming this format.
fn has_format(path: &Path, format: &str) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    start.retain(|byte| byte.is_ascii_graphic());
    Ok(start.starts_with(format!("{{\"format\":\"{format}\"").as_bytes()))
}
