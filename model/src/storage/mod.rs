//! Reads and writes `model.json`.

mod components;
mod migrate;
#[cfg(test)]
mod tests;
mod validate;

use std::borrow::Cow;

use seffer_proto::Schema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::{Background, Behaviour, Component, Model};

const FORMAT: &str = "seffer-model";
const VERSION: u64 = 2;
/// The limit on the nesting of JSON arrays and objects. A nested step takes three levels.
const MAX_NESTING: usize = 400;

/// Why a text is not a usable model.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The text is not JSON, or does not have a model's form.
    #[error("{}{}", position(.0), syntax_cause(.0))]
    Syntax(serde_json::Error),
    /// The text is some other kind of file.
    #[error("this is not a seffer model; `seffer learn` makes one from a trace")]
    NotAModel,
    /// A later version of seffer wrote the model.
    #[error(
        "the model has format version {0}, and this seffer reads up to {VERSION}; upgrade seffer"
    )]
    Newer(u64),
    /// The text is nested too deeply.
    #[error("the file nests more than {MAX_NESTING} levels deep")]
    TooDeep,
    /// The model is well formed, but a step cannot be run as it is written.
    #[error("{place}: {cause}")]
    Invalid {
        /// The operation, and the step's id.
        place: String,
        /// What is wrong there.
        cause: String,
    },
}

/// Where the error is. That is not known for a file that had to be migrated first.
fn position(error: &serde_json::Error) -> String {
    match error.line() {
        0 => String::new(),
        line => format!("line {line}, column {}: ", error.column()),
    }
}

/// The error's message without its position.
fn syntax_cause(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "the file ends too early; it may have been cut off".to_owned();
    }
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}

/// The keys that are read first, so that another format is not reported as a syntax error.
#[derive(Deserialize)]
struct Heading {
    format: Option<serde_json::Value>,
    version: Option<u64>,
}

/// The whole file. It repeats [`Model`]'s fields, as `serde(flatten)` would lose error positions.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    format: String,
    version: u64,
    behaviours: Cow<'a, [Behaviour]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    components: Cow<'a, [Component]>,
    background: Cow<'a, [Background]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    ignored: Cow<'a, [String]>,
    schema: Cow<'a, Schema>,
    /// The command adds a checksum, to notice edits before it replaces the file.
    #[serde(default, skip_serializing, rename = "seffer_checksum")]
    _checksum: IgnoredAny,
}

impl Model {
    /// The text of `model.json`.
    pub fn to_json(&self) -> String {
        let file = File {
            format: FORMAT.into(),
            version: VERSION,
            behaviours: Cow::Borrowed(&self.behaviours),
            components: Cow::Borrowed(&self.components),
            background: Cow::Borrowed(&self.background),
            ignored: Cow::Borrowed(&self.ignored),
            schema: Cow::Borrowed(&self.schema),
            _checksum: IgnoredAny,
        };
        let text = serde_json::to_string_pretty(&file).expect("every key of a model is a string");
        join_short_lines(&text)
    }

    /// Reads the text of `model.json`, and checks that every formula can be evaluated.
    pub fn from_json(text: &str) -> Result<Self, ModelError> {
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
        let file: File = parse(text).or_else(|error| {
            let mut json: serde_json::Value = parse(text)?;
            if !migrate::unify_loops(&mut json, text) {
                return Err(error);
            }
            File::deserialize(json).map_err(ModelError::Syntax)
        })?;
        let mut model = Self {
            components: file.components.into_owned(),
            background: file.background.into_owned(),
            ignored: file.ignored.into_owned(),
            ..Self::of_named(file.schema.into_owned(), file.behaviours.into_owned())
        };
        model.validate()?;
        if file.version == 1 {
            migrate::from_version_1(&mut model);
        }
        Ok(model)
    }
}

/// Parses JSON without serde's recursion limit, which is lower than [`MAX_NESTING`].
fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ModelError> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let parsed = T::deserialize(&mut reader).map_err(ModelError::Syntax)?;
    reader.end().map_err(ModelError::Syntax)?;
    Ok(parsed)
}

/// The greatest depth of brackets and braces outside strings.
fn nesting(text: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut quoted = false;
    let mut escaped = false;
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
