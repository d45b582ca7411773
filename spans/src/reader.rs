//! Reads spans from many files or requests, which share their evidence on the names of routes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use seffer_trace::naming::{FinalNames, Namer, single_line};

use crate::collected::BlockWriter;
use crate::formats::{json, protobuf};
use crate::pipeline::{Pipeline, Store};
use crate::{SpanOptions, SpanStatistics};

/// How an OTLP export request is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// The binary form.
    Protobuf,
    /// JSON.
    Json,
}

/// Reads spans, from several threads at once if need be.
pub struct SpanReader {
    options: SpanOptions,
    namer: Mutex<Namer>,
}

impl SpanReader {
    /// Provisional names are numbered from `first_number`, which must be above 0.
    pub fn new(options: SpanOptions, first_number: u64) -> Self {
        let namer = Namer::new(first_number, options.routes.clone(), options.keeps_paths);
        Self { options, namer: Mutex::new(namer) }
    }

    /// Turns an export request into blocks for a [collected](seffer_trace::Form::Collected) trace.
    ///
    /// # Errors
    /// If the request is malformed, returns the place and the cause, worded for the sender.
    pub fn read_request(
        &self,
        body: &[u8],
        encoding: Encoding,
    ) -> Result<(Vec<u8>, SpanStatistics), String> {
        let mut blocks = BlockWriter::default();
        let mut pipeline = self.pipeline(&mut blocks);
        let read = match encoding {
            Encoding::Protobuf => protobuf::read(body, &mut pipeline),
            Encoding::Json => json::read(body, &mut pipeline),
        };
        read.map_err(|error| error.to_string().replace("the file", "the request"))?;
        let statistics = pipeline.statistics;
        Ok((blocks.into_bytes(), statistics))
    }

    /// The final name for each provisional one, by the evidence so far.
    pub fn final_names(&self) -> FinalNames {
        let mut final_names = self.namer().final_names();
        for final_name in final_names.names.values_mut() {
            final_name.name = single_line(&final_name.name);
        }
        final_names
    }

    /// What was left out or not found in the spans that `statistics` count, worded for the user.
    pub fn warnings(&self, statistics: &SpanStatistics) -> Vec<String> {
        statistics.warnings(&self.options, &self.namer())
    }

    pub(crate) fn pipeline<'a>(&'a self, store: &'a mut dyn Store) -> Pipeline<'a> {
        let Self { options, namer } = self;
        Pipeline { options, namer, statistics: SpanStatistics::default(), store }
    }

    fn namer(&self) -> MutexGuard<'_, Namer> {
        self.namer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
