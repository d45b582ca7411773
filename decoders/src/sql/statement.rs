//! A statement: its name, and how its literals and parameters become a request.

use std::borrow::Cow;
use std::sync::Arc;

use seffer_proto::document::Writer;
use seffer_proto::wire::Digest;
use seffer_proto::{FingerprintKey, Name};
use seffer_trace::naming::single_line;
use seffer_trace::naming::sql::{self, Argument, Source, Values};

use super::{Datum, write_list};
use crate::{CallSink, Context, Operation};

/// A longer statement is parsed each time that it is prepared.
const MAX_CACHED_BYTES: usize = 4 << 10;
/// The names of a statement that is not understood, and of one that has only comments.
const OTHER: &str = "(other)";
const EMPTY: &str = "(empty)";
/// A driver sets up a connection with these statements, and with queries for these settings.
const SETUP_STATEMENTS: [&str; 3] = ["SET", "SHOW", "USE"];
const SETTINGS: [&str; 6] =
    ["@", "current_schema(", "current_setting(", "database(", "set_config(", "version("];

#[derive(Debug)]
pub(crate) struct Statement {
    name: Name,
    role: Role,
    /// Each argument, with the key for its values or for each column of its rows. There are none if
    /// the statement was too long to be read whole.
    arguments: Option<Vec<(Argument, Vec<Option<FingerprintKey>>)>>,
    /// Roughly how much memory it takes.
    pub(crate) bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Work,
    /// It is background traffic until the connection has begun to work.
    Setup,
    /// It is always background traffic.
    Upkeep,
}

/// Starts the calls of one connection.
#[derive(Default)]
pub(crate) struct Session {
    has_worked: bool,
}

impl Statement {
    /// Parses `text`, which `is_whole` or only the start of a statement, for the database `system`.
    pub(crate) fn parse(text: &[u8], is_whole: bool, system: &str, context: &Context) -> Self {
        let text = decode(text);
        let name = match sql::name(&text, system) {
            Some(name) => single_line(&name),
            None if sql::is_blank(&text, system) => EMPTY.into(),
            None => OTHER.into(),
        };
        let with_keys = |argument: Argument| {
            let keys = match &argument.values {
                Values::Rows { columns, .. } => {
                    columns.iter().map(|it| context.key_for(it)).collect()
                }
                _ => vec![context.key_for(&argument.name)],
            };
            (argument, keys)
        };
        let arguments =
            is_whole.then(|| sql::arguments(&text, system).into_iter().map(with_keys).collect());
        // Each value of a list takes about two bytes of text at the least.
        let bytes = size_of::<Self>() + text.len() * (1 + size_of::<Source>() / 2);
        Self { role: Role::of(&name), name, arguments, bytes }
    }

    /// Works like [`Self::parse`] for a statement that is prepared, and so is likely to recur.
    pub(crate) fn prepare(
        text: &[u8],
        is_whole: bool,
        system: &str,
        context: &Context,
    ) -> Arc<Self> {
        let parse = || Arc::new(Self::parse(text, is_whole, system, context));
        match str::from_utf8(text) {
            Ok(text) if is_whole && text.len() <= MAX_CACHED_BYTES => {
                context.statements.get(text).unwrap_or_else(|| {
                    let statement = parse();
                    context.statements.insert(text, statement.clone());
                    statement
                })
            }
            _ => parse(),
        }
    }

    /// Stands for a command that has no text, or whose text the tap has not seen.
    pub(crate) fn command(name: &str) -> Self {
        Self { name: name.into(), role: Role::Work, arguments: Some(Vec::new()), bytes: 0 }
    }

    /// Stands for a command that only looks after the connection.
    pub(crate) fn upkeep(name: &str) -> Self {
        Self { role: Role::Upkeep, ..Self::command(name) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The request of the statement with these parameters, if its arguments are known.
    pub(crate) fn bind(&self, parameters: &[Datum]) -> Option<Writer> {
        let mut out = Writer::default();
        let datum = |source| resolve(source, parameters);
        for (Argument { name, values }, keys) in self.arguments.as_ref()? {
            let key = keys.first().and_then(Option::as_ref);
            out.field(name);
            match values {
                Values::Quantity(source) => datum(source).write_quantity(&mut out),
                Values::Single(source) => datum(source).write(key, &mut out),
                Values::Array(source) => match &*datum(source) {
                    Datum::Text(text) => crate::postgres::text_array(text).write(key, &mut out),
                    other => other.write(key, &mut out),
                },
                Values::List(sources) => write_list(sources, &mut out, |source, out| {
                    resolve(source, parameters).write(key, out);
                }),
                Values::Rows { columns, rows } => write_list(rows, &mut out, |row, out| {
                    out.begin_object();
                    for ((column, key), source) in columns.iter().zip(keys).zip(row) {
                        resolve(source, parameters).write(key.as_ref(), out.field(column));
                    }
                    out.end_object(0);
                }),
            }
        }
        Some(out)
    }
}

fn resolve<'a>(source: &'a Source, parameters: &'a [Datum<'a>]) -> Cow<'a, Datum<'a>> {
    match source {
        Source::Literal(text) => Cow::Owned(Datum::Text(text.as_bytes().into())),
        Source::Parameter(index) if let Some(datum) = parameters.get(*index) => {
            Cow::Borrowed(datum)
        }
        Source::Parameter(_) | Source::Null => Cow::Owned(Datum::Null),
    }
}

/// Reads a statement as text. Each byte of binary data becomes one character, so lengths are kept.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    const SUBSTITUTE: char = '\x1a';
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| SUBSTITUTE));
    }
    text.into()
}

impl Role {
    fn of(name: &str) -> Self {
        let verb = name.split(' ').next().unwrap_or_default();
        let reads_settings = || {
            let lower = name.to_ascii_lowercase();
            !lower.contains(" from ") && SETTINGS.iter().any(|setting| lower.contains(setting))
        };
        if [EMPTY, "DEALLOCATE"].contains(&verb) {
            Self::Upkeep
        } else if SETUP_STATEMENTS.contains(&verb)
            || verb.eq_ignore_ascii_case("SELECT") && reads_settings()
        {
            Self::Setup
        } else {
            Self::Work
        }
    }
}

impl Session {
    /// Reports a call of `statement`. Its request has `size` bytes, and is opaque if it is none.
    pub(crate) fn start(
        &mut self,
        statement: &Statement,
        request: Option<&Writer>,
        size: u64,
        calls: &mut dyn CallSink,
    ) {
        self.has_worked |= statement.role == Role::Work;
        let is_background = statement.role == Role::Upkeep || !self.has_worked;
        let request = request.map_or(Digest::opaque(size), |request| request.digest(size));
        calls.start(Operation { name: &statement.name, is_background }, request);
    }
}
