//! Makes a trace of files of spans.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::Path;

use seffer_proto::OperationId;
use seffer_trace::merge::Merged;
use seffer_trace::naming::FinalNames;

use crate::assemble::TraceBuilder;
use crate::formats::{self, ReadError};
use crate::{SpanOptions, SpanReader, SpanStatistics};

/// Reads OTLP (JSON, JSON lines or protobuf), Jaeger JSON and Zipkin v2, plain or in gzip or zstd,
/// and makes one trace of all the files. Its memory does not grow with their size.
///
/// ```
/// use seffer_spans::{Importer, SpanOptions};
///
/// let zipkin = r#"[{"traceId": "a1", "id": "b2", "kind": "SERVER", "name": "get /cart",
///     "timestamp": 1700000000000000, "duration": 900, "localEndpoint": {"serviceName": "shop"}}]"#;
/// let mut importer = Importer::new(SpanOptions::default());
/// importer.read(zipkin.as_bytes(), "spans.json".as_ref())?;
/// let mut trace = Vec::new();
/// assert_eq!(importer.write(&mut trace)?.trace.calls, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Importer {
    reader: SpanReader,
    statistics: SpanStatistics,
    builder: TraceBuilder,
}

/// What an [`Importer`] has read and written.
#[derive(Clone, Debug)]
pub struct Imported {
    /// How many spans the files held.
    pub spans: u64,
    /// What was written. The problems include those of reading the files.
    pub trace: Merged,
    /// The operations that are HTTP routes or destinations of messages.
    pub routes: BTreeSet<OperationId>,
    /// The patterns, such as `/reports/*`, whose last `*` stands for something that looks like a word.
    pub hiding_words: BTreeSet<String>,
}

impl Importer {
    /// An importer that has read nothing yet.
    pub fn new(options: SpanOptions) -> Self {
        let reader = SpanReader::new(options, 1);
        Self { reader, statistics: SpanStatistics::default(), builder: TraceBuilder::default() }
    }

    /// Reads a file, and returns how many spans it held. Errors call the file `path`.
    pub fn read(&mut self, mut source: impl Read, path: &Path) -> Result<u64, ReadError> {
        let mut pipeline = self.reader.pipeline(&mut self.builder);
        formats::read(&mut source, &mut pipeline).map_err(|error| match error {
            ReadError::Malformed(cause) => {
                ReadError::Malformed(format!("cannot import {}: {cause}", path.display()))
            }
            ReadError::Store(_) => error,
        })?;
        let spans = pipeline.statistics.spans;
        self.statistics.add(pipeline.statistics);
        Ok(spans)
    }

    /// Writes the trace.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<Imported> {
        let FinalNames { names, hiding_words } = self.reader.final_names();
        for (number, final_name) in names {
            self.builder.names.final_names.insert(number, final_name.name);
        }
        let (mut trace, routes) = self.builder.write(out)?;
        trace.problems.splice(..0, self.reader.warnings(&self.statistics));
        Ok(Imported { spans: self.statistics.spans, trace, routes, hiding_words })
    }
}
