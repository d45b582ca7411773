//! Authenticates, reads and stores requests, whether they came by gRPC or by HTTP.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use seffer_spans::{Encoding, SpanReader, SpanStatistics, name_blocks};
use subtle::ConstantTimeEq;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::file::TraceFile;
use super::{Collected, CollectorOptions};
use crate::lock;
use crate::name_schedule::NameSchedule;

/// The limit on the bytes of a request, both before and after decompression.
pub(super) const MAX_REQUEST: usize = 32 << 20;
/// At most this many requests are decoded at once, which bounds the memory.
const MAX_CONCURRENT: usize = 8;
/// The bytes that requests may hold together before they have a permit. A sender that pauses thus
/// keeps no other waiting.
const MAX_ARRIVING: usize = 64 << 20;
/// A request that takes longer, waiting included, is refused for the sender to try again.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the bearer token is missing or wrong")]
    Token,
    #[error("it is over {} MiB; send smaller batches", MAX_REQUEST >> 20)]
    TooLarge,
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("it did not arrive in time")]
    Slow,
    #[error("the trace cannot be written: {0}")]
    Unwritten(String),
}

pub(super) struct Receiver {
    options: CollectorOptions,
    permits: Semaphore,
    /// One permit for each byte of [`MAX_ARRIVING`].
    arriving: Semaphore,
    reader: SpanReader,
    file: Mutex<TraceFile>,
    names: Mutex<NameSchedule>,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    statistics: SpanStatistics,
    refused: u64,
    /// The kinds of refusal that the user has been warned of, as each gets only one warning.
    warned: HashSet<Discriminant<Refusal>>,
}

impl Receiver {
    pub(super) fn new(file: TraceFile, options: CollectorOptions) -> Self {
        // The numbers of provisional names must differ from those of other runs, which may write to
        // this file or to one that is merged with it.
        let first_number = RandomState::new().hash_one(()) >> 1 | 1;
        Self {
            reader: SpanReader::new(options.spans.clone(), first_number),
            names: Mutex::default(),
            options,
            permits: Semaphore::new(MAX_CONCURRENT),
            arriving: Semaphore::new(MAX_ARRIVING),
            file: Mutex::new(file),
            totals: Mutex::default(),
        }
    }

    pub(super) fn collected(&self) -> Collected {
        let Totals { statistics, refused, .. } = &*lock(&self.totals);
        let warnings = self.reader.warnings(statistics);
        Collected { spans: statistics.spans, refused: *refused, warnings, ..Collected::default() }
    }

    /// Writes the final names of routes that are due, or all of them if this `is_last`. Returns the
    /// patterns that hide words.
    pub(super) fn write_names(&self, is_last: bool) -> io::Result<BTreeSet<String>> {
        let mut names = lock(&self.names);
        let final_names = self.reader.final_names();
        let due = names.due(final_names.names, is_last);
        if !due.is_empty() {
            lock(&self.file).append(&name_blocks(&due))?;
            names.written.extend(due);
        }
        Ok(final_names.hiding_words)
    }

    /// Writes all remaining names, and returns what was received.
    pub(super) fn finish(&self) -> Collected {
        let mut collected = self.collected();
        match self.write_names(true) {
            Ok(hiding_words) => collected.hiding_words = hiding_words,
            Err(cause) => {
                collected.warnings.push(format!("cannot write the names of routes: {cause}"))
            }
        }
        collected.routes = lock(&self.names).written.values().cloned().collect();
        collected
    }

    pub(super) fn authenticate(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.options.token else { return Ok(()) };
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_right = given.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        });
        if is_right { Ok(()) } else { Err(Refusal::Token) }
    }

    /// Reads a request's body. The permit is to be held while the request is decoded and stored.
    pub(super) async fn read(
        &self,
        body: Incoming,
    ) -> Result<(Bytes, SemaphorePermit<'_>), Refusal> {
        let reading = tokio::time::timeout(TIMEOUT, self.read_without_deadline(body));
        reading.await.map_err(|_| Refusal::Slow)?
    }

    async fn read_without_deadline(
        &self,
        mut body: Incoming,
    ) -> Result<(Bytes, SemaphorePermit<'_>), Refusal> {
        let acquire = async || self.permits.acquire().await.expect("it is never closed");
        let mut bytes = Vec::new();
        let mut room = self.arriving.try_acquire_many(0).expect("it is never closed");
        let mut permit = None;
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Refusal::Slow)?.into_data() else { continue };
            if bytes.len() + data.len() > MAX_REQUEST {
                return Err(Refusal::TooLarge);
            }
            if permit.is_none() {
                match self.arriving.try_acquire_many(data.len() as u32) {
                    Ok(more) => room.merge(more),
                    Err(_) => permit = Some(acquire().await),
                }
            }
            bytes.extend_from_slice(&data);
        }
        let permit = match permit {
            Some(permit) => permit,
            None => acquire().await,
        };
        Ok((bytes.into(), permit))
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        body: Bytes,
        encoding: Encoding,
        is_gzipped: bool,
    ) -> Result<ExportTraceServiceResponse, Refusal> {
        let work = move || self.store(&if is_gzipped { gunzip(&body)? } else { body }, encoding);
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|cause| Refusal::Unwritten(cause.to_string()))?
    }

    pub(super) fn note_refusal(&self, refusal: &Refusal) {
        let mut totals = lock(&self.totals);
        totals.refused += 1;
        if totals.warned.insert(discriminant(refusal)) {
            (self.options.warn)(&format!("refused a request: {refusal}"));
        }
    }

    fn store(
        &self,
        body: &[u8],
        encoding: Encoding,
    ) -> Result<ExportTraceServiceResponse, Refusal> {
        let (blocks, statistics) =
            self.reader.read_request(body, encoding).map_err(Refusal::Malformed)?;
        lock(&self.file).append(&blocks).map_err(|cause| Refusal::Unwritten(cause.to_string()))?;
        let rejected = statistics.rejected();
        lock(&self.totals).statistics.add(statistics);
        let partial_success = (rejected > 0).then(|| ExportTracePartialSuccess {
            rejected_spans: rejected as i64,
            error_message: "they lack an id or a start, or their records are damaged".into(),
        });
        Ok(ExportTraceServiceResponse { partial_success })
    }
}

fn gunzip(body: &[u8]) -> Result<Bytes, Refusal> {
    let mut unpacked = Vec::new();
    match MultiGzDecoder::new(body).take(MAX_REQUEST as u64 + 1).read_to_end(&mut unpacked) {
        Ok(..=MAX_REQUEST) => Ok(unpacked.into()),
        Ok(_) => Err(Refusal::TooLarge),
        Err(cause) => Err(Refusal::Malformed(format!("its gzip cannot be read: {cause}"))),
    }
}
