//! The kinds of output, and which existing files each may replace without `--force`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use seffer_files::text::MAX_BYTES;
use seffer_trace::Form;

use super::checksum::{Checksum, ChecksumFormat};
use super::is_trace;

/// What a command writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OutputKind {
    /// A recording. It cannot be made again, so even an earlier trace is replaced only by force.
    Trace,
    /// A collector's trace, to which the collector appends.
    CollectorTrace,
    /// The trace of a command that makes its own calls, and can make them again.
    RepeatableTrace,
    Model,
    Shard,
    Report,
    Plot,
    Palladio,
    Dot,
    Mermaid,
    /// An experiment's table. The experiment checks that the rows are its own, and appends to them.
    ExperimentTable,
}

impl OutputKind {
    /// Says why the existing file at `path` may be replaced only by force, if that is so.
    pub(super) fn reason_to_keep(self, path: &Path) -> io::Result<Option<String>> {
        if let Some(format) = self.checksum_format() {
            // The bytes are not decoded, as saving in another encoding is an edit too.
            let text = String::from_utf8(read_start(path, MAX_BYTES)?).unwrap_or_default();
            match format.verify(&text) {
                Checksum::Valid => return Ok(None),
                Checksum::Invalid => {
                    return Ok(Some("has been edited since seffer wrote it".into()));
                }
                Checksum::Absent => {}
            }
        }
        let is_same_kind = match self {
            Self::Trace => return Ok(Some("exists already".into())),
            Self::CollectorTrace => matches!(Form::of(path), Ok(Form::Collected)),
            Self::RepeatableTrace => is_trace(path),
            Self::Model => has_format(path, "seffer-model")?,
            Self::Shard => has_format(path, "seffer-shard")?,
            Self::ExperimentTable => true,
            Self::Report | Self::Plot | Self::Palladio | Self::Dot | Self::Mermaid => false,
        };
        if is_same_kind {
            return Ok(None);
        }
        let found = if is_trace(path) { "is a trace," } else { "exists already, and is" };
        Ok(Some(format!("{found} not {}", self.noun())))
    }

    /// Outputs get a checksum if users edit them, or if other programs write the same format.
    pub(super) fn checksum_format(self) -> Option<ChecksumFormat> {
        Some(match self {
            Self::Model => ChecksumFormat::json(),
            Self::Report => ChecksumFormat::comment("report", "<!--", " -->"),
            Self::Plot => ChecksumFormat::comment("plot", "<!--", " -->"),
            Self::Palladio => ChecksumFormat::comment("export", "<!--", " -->"),
            Self::Dot => ChecksumFormat::comment("diagram", "//", ""),
            Self::Mermaid => ChecksumFormat::comment("diagram", "%%", ""),
            _ => return None,
        })
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Trace | Self::RepeatableTrace => "a trace",
            Self::CollectorTrace => "a collector's trace",
            Self::Model => "a model",
            Self::Shard => "a shard",
            Self::Report => "a report as seffer wrote it",
            Self::Plot => "a plot as seffer wrote it",
            Self::Palladio => "a Palladio file as seffer wrote it",
            Self::Dot | Self::Mermaid => "a diagram as seffer wrote it",
            Self::ExperimentTable => "an experiment's table",
        }
    }
}

/// Whether the file is a JSON object whose first key names this format.
fn has_format(path: &Path, format: &str) -> io::Result<bool> {
    let mut start = read_start(path, 256)?;
    start.retain(|byte| byte.is_ascii_graphic());
    Ok(start.starts_with(format!("{{\"format\":\"{format}\"").as_bytes()))
}

fn read_start(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
