//! From files of spans to a trace.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use seffer_trace::naming::Namer;
use seffer_trace::{Joined, Joiner};

use super::formats::{self, Failure};
use super::{Intake, Item, SpanOptions, Tally, line};

/// Reads OTLP (JSON, JSON lines or protobuf), Jaeger JSON and Zipkin v2, plain or in gzip or zstd, and makes
/// one trace of all. Its memory does not grow with the files.
///
/// ```
/// use seffer_spans::{Importer, SpanOptions};
///
/// let zipkin = r#"[{"traceId": "a1", "id": "b2", "kind": "SERVER", "name": "get /cart",
///     "timestamp": 1700000000000000, "duration": 900, "localEndpoint": {"serviceName": "shop"}}]"#;
/// let mut importer = Importer::new(SpanOptions::default());
/// importer.read(zipkin.as_bytes(), "spans.json".as_ref())?;
/// let mut trace = Vec::new();
/// assert_eq!(importer.write(&mut trace)?.joined.calls, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Importer {
    options: SpanOptions,
    namer: Mutex<Namer>,
    tally: Tally,
    joiner: Joiner,
}

/// What an [`Importer`] has read and written.
#[derive(Clone, Debug)]
pub struct Imported {
    /// How many spans the files held.
    pub spans: u64,
    /// The trace. Its problems include those of reading.
    pub joined: Joined,
    /// The patterns, such as `/reports/*`, whose last `*` stands for something that looks like a word.
    pub hiding_words: BTreeSet<String>,
}

/// Why a file of spans could not be imported.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum ImportError {
    #[error("cannot import {}: {cause}", path.display())]
    Input { path: PathBuf, cause: String },
    #[error("cannot sort spans in {}: {cause}; set TMPDIR to a folder with room", std::env::temp_dir().display())]
    Scratch { cause: io::Error },
}

impl Importer {
    /// One that has read nothing.
    pub fn new(options: SpanOptions) -> Self {
        Self {
            namer: Mutex::new(options.namer(1)),
            options,
            tally: Tally::default(),
            joiner: Joiner::default(),
        }
    }

    /// Reads a file, which errors call `path`, and says how many spans it held.
    pub fn read(&mut self, mut source: impl Read, path: &Path) -> Result<u64, ImportError> {
        let (Self { options, namer, tally, joiner }, path) = (self, path.to_owned());
        let before = tally.spans;
        let store = &mut |item: Item| match item {
            Item::Span(span) => joiner.add_span(span).map(|()| true),
            Item::RecordBatch(bytes) => joiner.add_batch(bytes),
        };
        match formats::read(&mut source, &mut Intake { options, namer, tally, store }) {
            Ok(()) => Ok(tally.spans - before),
            Err(Failure::Input(cause)) => Err(ImportError::Input { path, cause }),
            Err(Failure::Store(cause)) => Err(ImportError::Scratch { cause }),
        }
    }

    /// Writes the trace.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<Imported> {
        let namer = self.namer.into_inner().unwrap_or_else(PoisonError::into_inner);
        let verdicts = namer.verdicts();
        for (number, verdict) in verdicts.names {
            self.joiner.add_name(number, line(&verdict.name));
        }
        let mut joined = self.joiner.write(out)?;
        joined.problems.splice(..0, self.tally.warnings(&self.options, &namer));
        Ok(Imported { spans: self.tally.spans, joined, hiding_words: verdicts.hiding_words })
    }
}
