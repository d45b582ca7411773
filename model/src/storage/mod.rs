//! `model.json`.

mod migrate;
#[cfg(test)]
mod tests;
mod types;
mod validate;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;

pub(crate) use migrate::StoredDoubt;
pub use types::Kind;
pub(crate) use types::kind_of;

use crate::{Background, Behaviour, Model};

const FORMAT: &str = "seffer-model";
const VERSION: u64 = 2;
/// Of JSON arrays and objects; a nested step takes three levels.
const MAX_NESTING: usize = 400;

/// Text that is no usable model.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// Not JSON, or not of a model's form.
    #[error("line {line}, column {column}: {cause}")]
    Syntax {
        /// From 1.
        line: usize,
        /// From 1.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
    /// Some other kind of file.
    #[error("this is not a seffer model; `seffer learn` makes one from a trace")]
    NotAModel,
    /// Written by a later seffer.
    #[error(
        "the model has format version {0}, and this seffer reads up to {VERSION}; upgrade seffer"
    )]
    Newer(u64),
    /// Nested past the limit.
    #[error("the file nests more than {MAX_NESTING} levels deep")]
    TooDeep,
    /// Well-formed, but a step makes no sense.
    #[error("{place}: {cause}")]
    Invalid {
        /// The operation, and the step's id.
        place: String,
        /// What is wrong there.
        cause: String,
    },
}

impl From<serde_json::Error> for ModelError {
    fn from(error: serde_json::Error) -> Self {
        let (line, column, text) = (error.line(), error.column(), error.to_string());
        let cause = match error.classify() {
            Category::Eof => "the file ends too early; it may have been cut off",
            _ => text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause),
        };
        Self::Syntax { line, column, cause: cause.to_owned() }
    }
}

#[derive(Deserialize)]
struct Heading {
    format: Option<serde_json::Value>,
    version: Option<u64>,
}

/// The file's own type. It spells out [`Model`]'s fields, as `flatten` would lose error positions.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<Behaviours, Backgrounds, Schema> {
    format: String,
    version: u64,
    behaviours: Behaviours,
    background: Backgrounds,
    schema: Schema,
    /// The command adds it, to notice edits before it replaces the file.
    #[serde(default, skip_serializing, rename = "seffer_checksum")]
    _checksum: IgnoredAny,
}

impl Model {
    /// The text of `model.json`.
    pub fn to_json(&self) -> String {
        let Self { behaviours, background, schema } = self;
        let file = File {
            format: FORMAT.into(),
            version: VERSION,
            behaviours,
            background,
            schema,
            _checksum: IgnoredAny,
        };
        let text = serde_json::to_string_pretty(&file).expect("every key of a model is a string");
        join_short_lines(&text)
    }

    /// Reads the text of `model.json`, and checks that every formula can be evaluated.
    ///
    /// # Errors
    /// If it is broken, no model, or of a newer format.
    pub fn from_json(text: &str) -> Result<Self, ModelError> {
        let text = text.trim_start_matches('\u{feff}');
        if !text.trim_start().starts_with('{') {
            return Err(ModelError::NotAModel);
        } else if nesting(text) > MAX_NESTING {
            return Err(ModelError::TooDeep);
        }
        let heading: Heading = parse(text)?;
        match (heading.format.is_some_and(|format| format == FORMAT), heading.version) {
            (true, Some(version)) if version > VERSION => return Err(ModelError::Newer(version)),
            (true, Some(1..)) => {}
            _ => return Err(ModelError::NotAModel),
        }
        let file: File<Vec<Behaviour>, Vec<Background>, _> = parse(text)?;
        let mut model =
            Self { behaviours: file.behaviours, background: file.background, schema: file.schema };
        model.validate()?;
        if file.version == 1 {
            migrate::from_version_1(&mut model);
        }
        Ok(model)
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let parsed = T::deserialize(&mut reader)?;
    reader.end().map(|()| parsed)
}

fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest, mut quoted, mut escaped) = (0usize, 0, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Puts each short array or object of pretty-printed JSON on one line, to keep diffs readable.
fn join_short_lines(pretty: &str) -> String {
    const WIDTH: usize = 80;
    let mut lines: Vec<String> = Vec::new();
    let mut opened = Vec::new();
    for line in pretty.lines() {
        lines.push(line.to_owned());
        if line.ends_with(['[', '{']) {
            opened.push(lines.len() - 1);
        } else if line.trim_start().starts_with([']', '}'])
            && let Some(first) = opened.pop()
            && lines[first..].iter().map(|line| line.trim().len() + 1).sum::<usize>() <= WIDTH
        {
            let rest: Vec<_> =
                lines.drain(first + 1..).map(|line| line.trim().to_owned()).collect();
            lines[first] = format!("{} {}", lines[first], rest.join(" "));
        }
    }
    lines.join("\n") + "\n"
}
