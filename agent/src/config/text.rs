//! The text of a TOML file, and errors that name a line of it.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Spanned;

/// A config or one of its schemas is missing or wrong. The text names the file, line and cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(super) String);

/// The text of a config file, which turns the byte ranges of its values into line numbers.
pub struct ConfigText<'a> {
    pub(super) path: &'a Path,
    pub(super) text: String,
}

impl<'a> ConfigText<'a> {
    /// Reads the file at `path`.
    pub fn read(path: &'a Path) -> Result<Self, ConfigError> {
        let text = seffer_files::text::read(path)
            .map_err(|cause| ConfigError(format!("cannot read {}: {cause}", path.display())))?;
        Ok(Self { path, text })
    }

    /// Parses the whole text as a `T`.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| self.toml_error(&error, "this table"))
    }

    /// The folder that the config's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The place where `span` begins, as `path:line`.
    pub fn place(&self, span: Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    /// An error about the value at `span`.
    pub fn error(&self, span: Range<usize>, cause: impl Display) -> ConfigError {
        ConfigError(format!("{}: {cause}", self.place(span)))
    }

    /// An error about the file as a whole.
    pub fn file_error(&self, cause: impl Display) -> ConfigError {
        ConfigError(format!("{}: {cause}", self.path.display()))
    }

    /// Converts an optional value. If that fails, the error names the value's line.
    pub(super) fn convert<T, U>(
        &self,
        value: &Option<Spanned<T>>,
        convert: impl FnOnce(&T) -> Result<U, String>,
    ) -> Result<Option<U>, ConfigError> {
        let Some(value) = value else { return Ok(None) };
        convert(value.get_ref()).map(Some).map_err(|cause| self.error(value.span(), cause))
    }

    /// Rewords serde's message in TOML's terms. `table` names the table that may lack a key.
    pub(super) fn toml_error(&self, error: &toml::de::Error, table: &str) -> ConfigError {
        let cause = error.message().replace("missing field", &format!("{table} lacks the key"));
        let cause = cause.replace("unknown field", "unknown key");
        let cause = cause.replace("expected a sequence", "expected a list in [brackets]");
        match error.span() {
            Some(span) => self.error(span, cause),
            None => self.file_error(cause),
        }
    }
}
