//! What becomes of a request, by whichever protocol it came.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use seffer_spans::Delivery;
use seffer_trace::naming::Namer;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::names::Names;
use super::{Collected, CollectorOptions, Store};
use seffer_spans::formats::{Failure, json, protobuf};
use seffer_spans::{Intake, Item, Tally, line};

/// No request is larger, packed or unpacked.
pub(super) const MAX_REQUEST: usize = 32 << 20;
/// So many requests are read at once, which bounds the memory.
const AT_ONCE: usize = 8;
/// A request that takes longer, waiting included, is refused for the sender to try again.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Protobuf,
    Json,
}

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
    turns: Semaphore,
    store: Mutex<Store>,
    namer: Mutex<Namer>,
    names: Mutex<Names>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    tally: Tally,
    refused: u64,
    /// Each kind of refusal is one warning.
    warned: HashSet<Discriminant<Refusal>>,
}

impl Receiver {
    pub(super) fn new(store: Store, options: CollectorOptions) -> Self {
        // The numbers of other runs, in this file or in one that is joined with it, must differ.
        let first_number = RandomState::new().hash_one(()) >> 1 | 1;
        Self {
            namer: Mutex::new(options.spans.namer(first_number)),
            names: Mutex::default(),
            options,
            turns: Semaphore::new(AT_ONCE),
            store: Mutex::new(store),
            seen: Mutex::default(),
        }
    }

    pub(super) fn collected(&self) -> Collected {
        let Seen { tally, refused, .. } = &*lock(&self.seen);
        Collected {
            spans: tally.spans,
            refused: *refused,
            warnings: tally.warnings(&self.options.spans, &lock(&self.namer)),
            routes: BTreeSet::new(),
            hiding_words: BTreeSet::new(),
        }
    }

    /// Writes the final names of routes that are due, or all of them if this `is_last`. Returns the
    /// patterns that hide words.
    pub(super) fn settle(&self, is_last: bool) -> io::Result<BTreeSet<String>> {
        let mut names = lock(&self.names);
        let verdicts = lock(&self.namer).verdicts();
        let due = names.due(verdicts.names, is_last);
        if !due.is_empty() {
            let mut delivery = Delivery::default();
            due.iter().for_each(|(number, name)| delivery.add_name(*number, &line(name)));
            lock(&self.store).append(&delivery.into_bytes())?;
            names.note_written(due);
        }
        Ok(verdicts.hiding_words)
    }

    /// Settles all routes, and says what was received.
    pub(super) fn finish(&self) -> Collected {
        let mut collected = self.collected();
        match self.settle(true) {
            Ok(hiding_words) => collected.hiding_words = hiding_words,
            Err(cause) => {
                collected.warnings.push(format!("cannot write the names of routes: {cause}"))
            }
        }
        collected.routes = lock(&self.names).written().map(|name| line(name)).collect();
        collected
    }

    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.options.token else { return Ok(()) };
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_right = given.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        });
        if is_right { Ok(()) } else { Err(Refusal::Token) }
    }

    /// Runs `work`, which reads and stores a request, once there is room.
    pub(super) async fn in_turn<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let work = async {
            let _turn = self.turns.acquire().await;
            work.await
        };
        tokio::time::timeout(PATIENCE, work).await.map_err(|_| Refusal::Slow)
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        body: Bytes,
        encoding: Encoding,
        is_packed: bool,
    ) -> Result<ExportTraceServiceResponse, Refusal> {
        let work = move || self.store(&if is_packed { unpack(&body)? } else { body }, encoding);
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|cause| Refusal::Unwritten(cause.to_string()))?
    }

    pub(super) fn note(&self, refusal: &Refusal) {
        let mut seen = lock(&self.seen);
        seen.refused += 1;
        if seen.warned.insert(discriminant(refusal)) {
            (self.options.warn)(&format!("refused a request: {refusal}"));
        }
    }

    fn store(
        &self,
        body: &[u8],
        encoding: Encoding,
    ) -> Result<ExportTraceServiceResponse, Refusal> {
        let (mut delivery, mut tally) = (Delivery::default(), Tally::default());
        let store = &mut |item: Item| {
            Ok(match item {
                Item::Span(span) => {
                    delivery.add_span(span);
                    true
                }
                Item::RecordBatch(bytes) => delivery.add_batch(bytes),
            })
        };
        let intake = &mut Intake {
            options: &self.options.spans,
            namer: &self.namer,
            tally: &mut tally,
            store,
        };
        let read = match encoding {
            Encoding::Protobuf => protobuf::read(body, intake),
            Encoding::Json => json::read(body, intake),
        };
        read.map_err(|failure| match failure {
            Failure::Input(cause) => Refusal::Malformed(cause.replace("the file", "the request")),
            Failure::Store(cause) => Refusal::Unwritten(cause.to_string()),
        })?;
        let (bytes, mut store) = (delivery.into_bytes(), lock(&self.store));
        store.append(&bytes).map_err(|cause| Refusal::Unwritten(cause.to_string()))?;

        let rejected = tally.incomplete + tally.damaged;
        lock(&self.seen).tally.add(tally);
        let partial_success = (rejected > 0).then(|| ExportTracePartialSuccess {
            rejected_spans: rejected as i64,
            error_message: "they lack an id or a start, or their records are damaged".into(),
        });
        Ok(ExportTraceServiceResponse { partial_success })
    }
}

fn unpack(body: &[u8]) -> Result<Bytes, Refusal> {
    let mut unpacked = Vec::new();
    match MultiGzDecoder::new(body).take(MAX_REQUEST as u64 + 1).read_to_end(&mut unpacked) {
        Ok(..=MAX_REQUEST) => Ok(unpacked.into()),
        Ok(_) => Err(Refusal::TooLarge),
        Err(cause) => Err(Refusal::Malformed(format!("its gzip cannot be read: {cause}"))),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
