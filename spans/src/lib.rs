//! Reads the spans of tracing systems, from files and from senders.
//!
//! `formats` parses each into a `RawSpan`, `convention` keeps of that what a trace holds, and an
//! [`Intake`] names it and hands it to a store.

mod convention;
pub mod formats;
mod import;
mod options;
mod raw;
mod tally;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::{Mutex, PoisonError};

use seffer_proto::Name;
use seffer_trace::naming::Namer;
pub use seffer_trace::{
    Delivery, Joined, Joiner, Protocol, Resumption, Sampling, Span, SpanKind, groups,
};

pub use self::convention::line;
use self::convention::{Label, Service, Unnamed};
pub use self::import::{ImportError, Imported, Importer};
pub use self::options::SpanOptions;
pub use self::raw::RECORDS;
use self::raw::RawSpan;
pub use self::tally::Tally;

/// What a span turns out to be.
pub enum Item<'a> {
    Span(&'a Span),
    /// An agent's records, which the span only carried.
    RecordBatch(&'a [u8]),
}

/// An item while it waits for its service, which a file may name after its spans.
enum Pending {
    Span(Box<Unnamed>),
    RecordBatch(Vec<u8>),
}

/// Stores an item, and says whether it was whole.
pub type Store<'a> = &'a mut dyn FnMut(Item) -> io::Result<bool>;

/// The way from a parser to a store.
pub struct Intake<'a> {
    pub options: &'a SpanOptions,
    /// A collector's requests share it.
    pub namer: &'a Mutex<Namer>,
    pub tally: &'a mut Tally,
    pub store: Store<'a>,
}

impl Intake<'_> {
    /// None if the span cannot be used.
    fn convert(&mut self, raw: RawSpan) -> Option<Pending> {
        self.tally.note_raw(&raw, self.options);
        if let Some(records) = raw.attributes.get(RECORDS) {
            return Some(Pending::RecordBatch(records.bytes().unwrap_or_default()));
        }
        let span = convention::read(&raw, self.options);
        self.tally.incomplete += u64::from(span.is_none());
        span.map(|span| Pending::Span(Box::new(span)))
    }

    fn put(&mut self, pending: Pending, service: &Service) -> io::Result<()> {
        let is_whole = match pending {
            Pending::Span(span) => {
                let span = self.complete(*span, service);
                (self.store)(Item::Span(&span))?
            }
            Pending::RecordBatch(bytes) => (self.store)(Item::RecordBatch(&bytes))?,
        };
        self.tally.damaged += u64::from(!is_whole);
        Ok(())
    }

    fn complete(&mut self, Unnamed { mut span, name, peer }: Unnamed, service: &Service) -> Span {
        (span.service, span.namespace) = (service.name.clone(), service.namespace.clone());
        let request = span.trace as u64;
        // A path belongs to whoever serves it. Each of a broker's clients has its own few topics.
        let owner = match &peer {
            Some(peer) if span.protocol != Protocol::Messaging => peer.scope(),
            _ => &service.name,
        };
        (span.name, span.name_number) = self.name(&name, owner, request);
        if let Some(peer) = &peer {
            let (name, number) = self.name(peer, &service.name, request);
            (span.peer, span.peer_number) = (Some(name), number);
        }
        if span.sampling == Sampling::Unstated {
            span.sampling = service.sampling;
        }
        self.tally.note_span(&span, service);
        if let Some(rate) = self.options.sampled {
            span.sampling = Sampling::Probability(rate.share());
        }
        span
    }

    /// The name to store, and its number if it is provisional.
    fn name(&self, label: &Label, scope: &str, request: u64) -> (Name, Option<u64>) {
        match label {
            Label::Fixed(name) => (line(name), None),
            Label::Raw(raw) => {
                let mut namer = self.namer.lock().unwrap_or_else(PoisonError::into_inner);
                let provisional = namer.name(raw, scope, request);
                (line(&provisional.name), provisional.number)
            }
        }
    }
}
