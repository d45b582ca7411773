//! From files of spans to a trace.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use seffer_proto::trace::naming::Namer;
use seffer_proto::trace::{Joined, Joiner};

use super::formats::{self, Failure};
use super::{Intake, Item, SpanOptions, Tally, line};
use crate::Error;

/// Reads OTLP (JSON, JSON lines or protobuf), Jaeger JSON and Zipkin v2, plain or in gzip or zstd, and makes
/// one trace of all. Its memory does not grow with the files.
///
/// ```
/// use seffer_agent::{Importer, SpanOptions};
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
#[non_exhaustive]
pub struct Imported {
    /// How many spans the files held.
    pub spans: u64,
    /// The trace. Its problems include those of reading.
    pub joined: Joined,
    /// The patterns, such as `/reports/*`, whose last `*` stands for something that looks like a word.
    pub hiding_words: BTreeSet<String>,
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
    pub fn read(&mut self, mut source: impl Read, path: &Path) -> Result<u64, Error> {
        let (Self { options, namer, tally, joiner }, path) = (self, path.to_owned());
        let before = tally.spans;
        let store = &mut |item: Item| match item {
            Item::Span(span) => joiner.add_span(span).map(|()| true),
            Item::Parcel(bytes) => joiner.add_parcel(bytes),
        };
        match formats::read(&mut source, &mut Intake { options, namer, tally, store }) {
            Ok(()) => Ok(tally.spans - before),
            Err(Failure::Input(cause)) => Err(Error::Spans { path, cause }),
            Err(Failure::Store(cause)) => Err(Error::Scratch { cause }),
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
