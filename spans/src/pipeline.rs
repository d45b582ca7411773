//! The way of each span from a parser to a store: it is counted, interpreted and named.

use std::io;
use std::sync::{Mutex, PoisonError};

use seffer_proto::Name;
use seffer_trace::naming::{Namer, single_line};

use crate::convention::{self, Label, Service, UnnamedSpan};
use crate::raw::{RECORDS_ATTRIBUTE, RawSpan};
use crate::span::{Protocol, Sampling, Span};
use crate::{SpanOptions, SpanStatistics};

/// Where the results go.
pub(crate) trait Store {
    fn add_span(&mut self, span: &Span) -> io::Result<()>;
    /// Adds the bytes of a record batch if they are intact, and returns whether they are.
    fn add_batch(&mut self, bytes: &[u8]) -> io::Result<bool>;
}

/// A span that waits for its service, which a file may state after its spans.
pub(crate) enum Pending {
    Span(Box<UnnamedSpan>),
    /// An agent's records, which the span only carried.
    RecordBatch(Vec<u8>),
}

/// Handles the spans of one file or request.
pub(crate) struct Pipeline<'a> {
    pub(crate) options: &'a SpanOptions,
    pub(crate) namer: &'a Mutex<Namer>,
    pub(crate) statistics: SpanStatistics,
    pub(crate) store: &'a mut dyn Store,
}

impl Pipeline<'_> {
    /// Does what needs no service. Returns none if the span cannot be used.
    pub(crate) fn prepare(&mut self, raw: &RawSpan) -> Option<Pending> {
        self.statistics.note_raw(raw, self.options);
        if let Some(records) = raw.attributes.get(RECORDS_ATTRIBUTE) {
            return Some(Pending::RecordBatch(records.bytes().unwrap_or_default()));
        }
        let span = convention::read(raw, self.options);
        self.statistics.incomplete += u64::from(span.is_none());
        span.map(|span| Pending::Span(Box::new(span)))
    }

    pub(crate) fn store(&mut self, pending: Pending, service: &Service) -> io::Result<()> {
        match pending {
            Pending::Span(span) => {
                let span = self.complete(*span, service);
                self.store.add_span(&span)?;
            }
            Pending::RecordBatch(bytes) => {
                self.statistics.damaged += u64::from(!self.store.add_batch(&bytes)?);
            }
        }
        Ok(())
    }

    fn complete(&mut self, unnamed: UnnamedSpan, service: &Service) -> Span {
        let UnnamedSpan { mut span, name, peer } = unnamed;
        span.service = service.name.clone();
        span.namespace = service.namespace.clone();
        span.replica = service.replica;
        let request = span.trace as u64;
        // Paths are compared among the calls to one server. Topics are compared within one client,
        // as a broker has many and each client only a few.
        let scope = match &peer {
            Some(peer) if span.protocol != Protocol::Messaging => peer.scope(),
            _ => &service.name,
        };
        (span.name, span.name_number) = self.name(&name, scope, request);
        if let Some(peer) = &peer {
            let (name, number) = self.name(peer, &service.name, request);
            span.peer = Some(name);
            span.peer_number = number;
        }
        if span.sampling == Sampling::Unstated {
            span.sampling = service.sampling;
        }
        self.statistics.note_span(&span, service);
        if let Some(rate) = self.options.sampled {
            span.sampling = Sampling::Probability(rate.share());
        }
        span
    }

    /// Returns the name to store, and its number if it is provisional.
    fn name(&self, label: &Label, scope: &str, request: u64) -> (Name, Option<u64>) {
        match label {
            Label::Fixed(name) => (single_line(name), None),
            Label::Raw(raw) => {
                let mut namer = self.namer.lock().unwrap_or_else(PoisonError::into_inner);
                let provisional = namer.name(raw, scope, request);
                (single_line(&provisional.name), provisional.number)
            }
        }
    }
}
