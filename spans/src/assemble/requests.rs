//! Sorts spans by their trace id, together with what [`links`](super::links) sends to each trace.

use std::io;

use seffer_proto::binary::{ByteReader, DecodeError};
use seffer_trace::merge::Sorter;

use super::links::{Answer, Query};
use super::names::Names;
use crate::span::Span;

/// A request with more spans than this, or more bytes of them, is assembled in parts.
pub(super) const MAX_SPANS: usize = 250_000;
const MAX_BYTES: usize = 48 << 20;

/// The first byte of each record.
const SPAN: u8 = 0;
const QUERY: u8 = 1;
const ANSWER: u8 = 2;

#[derive(Default)]
pub(super) struct Requests(Sorter);

/// What belongs to one trace id.
#[derive(Default)]
pub(super) struct Request {
    pub(super) spans: Vec<Span>,
    pub(super) queries: Vec<Query>,
    pub(super) answers: Vec<Answer>,
}

impl Requests {
    pub(super) fn add_span(&mut self, span: &Span) -> io::Result<()> {
        self.push(span.trace, span.start, SPAN, |out| span.write(out))
    }

    pub(super) fn add_query(&mut self, query: &Query) -> io::Result<()> {
        self.push(query.linked.trace, 0, QUERY, |out| query.write(out))
    }

    pub(super) fn add_answer(&mut self, trace: u128, answer: &Answer) -> io::Result<()> {
        self.push(trace, 0, ANSWER, |out| answer.write(out))
    }

    fn push(
        &mut self,
        trace: u128,
        time: u64,
        kind: u8,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<()> {
        self.0.push([(trace >> 64) as u64, trace as u64, time], |out| {
            out.push(kind);
            write(out);
        })
    }

    /// Passes each request to `visit`, which may add to the next pass. That has all spans again.
    pub(super) fn extra_pass(
        self,
        names: &Names,
        mut visit: impl FnMut(Request, &mut Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut next = Self::default();
        self.drain(names, |request| {
            request.spans.iter().try_for_each(|span| next.add_span(span))?;
            visit(request, &mut next)
        })?;
        Ok(next)
    }

    /// Passes each request to `visit`, and returns whether any had to be split.
    pub(super) fn drain(
        self,
        names: &Names,
        mut visit: impl FnMut(Request) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut request = Request::default();
        let mut trace = None;
        let mut bytes = 0;
        let mut was_split = false;
        self.0.drain(|[high, low, _], record| {
            let is_same_request = trace.replace([high, low]) == Some([high, low]);
            if !is_same_request || request.spans.len() >= MAX_SPANS || bytes >= MAX_BYTES {
                was_split |= is_same_request;
                bytes = 0;
                visit(std::mem::take(&mut request))?;
            }
            bytes += record.len();
            Ok(request.add(&mut ByteReader(record), names)?)
        })?;
        visit(request)?;
        Ok(was_split)
    }
}

impl Request {
    fn add(&mut self, record: &mut ByteReader, names: &Names) -> Result<(), DecodeError> {
        match record.byte()? {
            QUERY => self.queries.push(Query::read(record)?),
            ANSWER => self.answers.push(Answer::read(record)?),
            _ => {
                let mut span = Span::read(record)?;
                names.apply(&mut span);
                self.spans.push(span);
            }
        }
        Ok(())
    }
}
