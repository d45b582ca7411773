//! Finds the heads and the bodies in both directions of an HTTP/1 connection (RFC 9112).

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};
use httparse::{ParserConfig, Status};
use seffer_proto::Side;

use super::chunks::Chunks;
use crate::Unreadable;
use crate::framer::take;

/// A head that is larger, or has more lines, makes its connection unreadable. Servers allow less.
const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 512;
/// A client may send this many requests ahead.
const MAX_PIPELINED: usize = 1024;

/// What a run of bytes is.
#[derive(Debug)]
#[allow(missing_docs, reason = "HTTP defines the fields")]
pub enum Event<'a> {
    /// The whole head of a request.
    Request { method: &'a str, target: &'a str, headers: HeaderMap },
    /// The whole head of the final reply to the oldest request.
    Reply { status: u16, headers: HeaderMap },
    /// A part of a body, without its transfer coding.
    Content(&'a [u8]),
    /// The message is complete. This event has no bytes.
    End,
    /// Bytes that are only to be passed on: the sizes of chunks, an interim reply, or anything
    /// after [`Event::Unreadable`].
    Framing,
    /// This direction can be read no further. This event has no bytes.
    Unreadable(Unreadable),
}

/// The state of one connection.
#[derive(Default)]
pub struct Conversation {
    /// For the requests and the replies.
    states: [State; 2],
    /// The requests whose final replies have not begun.
    awaited: VecDeque<RequestKind>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Head,
    /// A body of which this many bytes are left.
    Counted(u64),
    Chunked(Chunks),
    /// A body that ends with the connection.
    UntilClose,
    /// The reply that has switched to another protocol is still to be ended.
    Switching,
    /// This is still to be reported.
    Failed(Unreadable),
    Unread,
}

/// What of a request decides how its reply is framed.
#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Plain,
    Head,
    Connect,
    Upgrade,
}

impl Conversation {
    /// Consumes the bytes of the next event from `input`, and returns them with the event.
    ///
    /// If there is none, `input` is empty or holds the start of a head. That has to be offered
    /// again, together with the bytes that follow it.
    pub fn next<'a>(&mut self, side: Side, input: &mut &'a [u8]) -> Option<(&'a [u8], Event<'a>)> {
        let all = *input;
        let event = self.step(side, input).unwrap_or_else(|cause| {
            self.states[side as usize] = State::Unread;
            *input = all;
            Some(Event::Unreadable(cause))
        })?;
        Some((&all[..all.len() - input.len()], event))
    }

    /// Whether the server completes the current reply by hanging up.
    pub fn ends_with_connection(&self) -> bool {
        self.states[Side::Reply as usize] == State::UntilClose
    }

    /// Whether no request has begun whose reply has not ended.
    pub fn is_idle(&self) -> bool {
        self.awaited.is_empty() && self.states == [State::Head; 2]
    }

    fn step<'a>(
        &mut self,
        side: Side,
        input: &mut &'a [u8],
    ) -> Result<Option<Event<'a>>, Unreadable> {
        let state = &mut self.states[side as usize];
        Ok(Some(match state {
            State::Counted(0) | State::Chunked(Chunks::Done) => {
                *state = State::Head;
                Event::End
            }
            State::Switching => {
                *state = State::Failed(Unreadable::Switched);
                Event::End
            }
            State::Failed(cause) => return Err(*cause),
            _ if input.is_empty() => return Ok(None),
            State::Head if matches!(input[0], b'\r' | b'\n') => {
                take(input, 1);
                Event::Framing
            }
            State::Head => return self.head(side, input),
            State::Counted(remaining) => {
                let content = take(input, *remaining);
                *remaining -= content.len() as u64;
                Event::Content(content)
            }
            State::Chunked(chunks) => chunks.next(input)?.map_or(Event::Framing, Event::Content),
            State::UntilClose => Event::Content(std::mem::take(input)),
            State::Unread => {
                *input = &[];
                Event::Framing
            }
        }))
    }

    fn head<'a>(
        &mut self,
        side: Side,
        input: &mut &'a [u8],
    ) -> Result<Option<Event<'a>>, Unreadable> {
        let start = &input[..input.len().min(MAX_HEAD_BYTES)];
        let head = if side == Side::Request { self.request(start) } else { self.reply(start) }?;
        match head {
            Some((length, event)) => {
                *input = &input[length..];
                Ok(Some(event))
            }
            None if start.len() < MAX_HEAD_BYTES => Ok(None),
            None => Err(Unreadable::OutOfMemory),
        }
    }

    /// The length of the head that `input` begins with, and its event.
    fn request<'a>(&mut self, input: &'a [u8]) -> Result<Option<(usize, Event<'a>)>, Unreadable> {
        // What follows such a request before its reply may be in the other protocol already.
        if matches!(self.awaited.back(), Some(RequestKind::Connect | RequestKind::Upgrade)) {
            return Err(Unreadable::Switched);
        }
        if self.awaited.len() >= MAX_PIPELINED {
            return Err(Unreadable::OutOfMemory);
        }
        let mut lines = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut []);
        let parsed = request.parse_with_uninit_headers(input, &mut lines);
        let Status::Complete(length) = parsed.map_err(|_| Unreadable::Malformed)? else {
            return Ok(None);
        };
        let (method, target) = request.method.zip(request.path).ok_or(Unreadable::Malformed)?;
        let headers = header_map(request.headers);
        self.states[Side::Request as usize] = match body(&headers)? {
            Some(State::UntilClose) => return Err(Unreadable::Malformed),
            stated => stated.unwrap_or(State::Counted(0)),
        };
        self.awaited.push_back(match method {
            "HEAD" => RequestKind::Head,
            "CONNECT" => RequestKind::Connect,
            _ if headers.contains_key(UPGRADE) => RequestKind::Upgrade,
            _ => RequestKind::Plain,
        });
        Ok(Some((length, Event::Request { method, target, headers })))
    }

    fn reply(&mut self, input: &[u8]) -> Result<Option<(usize, Event<'static>)>, Unreadable> {
        let mut lines = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut reply = httparse::Response::new(&mut []);
        let parsed = ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut reply, input, &mut lines);
        let Status::Complete(length) = parsed.map_err(|_| Unreadable::Malformed)? else {
            return Ok(None);
        };
        let status = reply.code.ok_or(Unreadable::Malformed)?;
        if matches!(status, 100 | 102..200) {
            return Ok(Some((length, Event::Framing)));
        }
        // A server may say 408 unasked before it hangs up, and that is no fault.
        let Some(kind) = self.awaited.pop_front() else {
            self.states[Side::Reply as usize] = State::Unread;
            return Ok(Some((length, Event::Framing)));
        };
        let headers = header_map(reply.headers);
        self.states[Side::Reply as usize] = match (kind, status) {
            (_, 101) | (RequestKind::Connect, 200..300) => {
                self.states[Side::Request as usize] = State::Unread;
                State::Switching
            }
            (RequestKind::Head, _) | (_, 204 | 304) => State::Counted(0),
            _ => body(&headers)?.unwrap_or(State::UntilClose),
        };
        Ok(Some((length, Event::Reply { status, headers })))
    }
}

fn header_map(lines: &[httparse::Header]) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(lines.len());
    for line in lines {
        let name = HeaderName::from_bytes(line.name.as_bytes());
        if let (Ok(name), Ok(value)) = (name, HeaderValue::from_bytes(line.value)) {
            headers.append(name, value);
        }
    }
    headers
}

/// How the body is framed, if the headers say so. A transfer coding overrides a length.
fn body(headers: &HeaderMap) -> Result<Option<State>, Unreadable> {
    let items = |name| {
        let lines = headers.get_all(name).into_iter();
        lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
    };
    if let Some(coding) = items(TRANSFER_ENCODING).next_back() {
        let is_chunked = coding.eq_ignore_ascii_case(b"chunked");
        return Ok(Some(if is_chunked {
            State::Chunked(Chunks::START)
        } else {
            State::UntilClose
        }));
    }
    let mut lengths = items(CONTENT_LENGTH);
    let Some(digits) = lengths.next() else { return Ok(None) };
    let length = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
    match length {
        Some(length) if lengths.all(|other| other == digits) => Ok(Some(State::Counted(length))),
        _ => Err(Unreadable::Malformed),
    }
}
