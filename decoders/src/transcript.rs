//! Writes down what a decoder reports, so that tests and fuzzers can compare two runs.

use std::collections::VecDeque;
use std::sync::Arc;

use seffer_proto::document::Node;
use seffer_proto::route::RequestLine;
use seffer_proto::wire::Digest;
use seffer_proto::{FingerprintKey, Protocol, Side, Status};
use seffer_trace::naming::FieldChoices;

use crate::http::{Conversation, Event, MessageDigester, RoutePlaces};
use crate::{Budget, CallSink, Context, Operation, Unreadable, decoder};

/// What was reported of one connection.
#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    /// A line for each start and each end of a call.
    pub lines: Vec<String>,
    /// The size and the document of each message.
    pub messages: Vec<(u64, Vec<u8>)>,
    open: usize,
}

/// Decodes the chunks of one connection.
///
/// # Panics
/// If the decoder breaks its contract: it ends a call that is not open, or writes a bad document.
pub fn transcribe<'a>(
    protocol: Protocol,
    chunks: impl IntoIterator<Item = (Side, &'a [u8])>,
) -> Transcript {
    let key = FingerprintKey::from_secret(b"transcript");
    let context = Arc::new(Context::new(key, Budget::new(64 << 20), FieldChoices::default()));
    let mut transcript = Transcript::default();
    let mut chunks = chunks.into_iter();
    let result = match decoder(protocol, context.clone()) {
        Some(mut decoder) => {
            chunks.try_for_each(|(side, bytes)| decoder.feed(side, bytes, &mut transcript))
        }
        None => transcribe_http(&context, chunks, &mut transcript),
    };
    transcript.lines.extend(result.err().map(|cause| format!("{cause:?}")));
    transcript
}

fn transcribe_http<'a>(
    context: &Arc<Context>,
    chunks: impl Iterator<Item = (Side, &'a [u8])>,
    transcript: &mut Transcript,
) -> Result<(), Unreadable> {
    let places = RoutePlaces::new(context, "");
    let mut conversation = Conversation::default();
    let mut unread = [Vec::new(), Vec::new()];
    let mut messages = [VecDeque::new(), VecDeque::new()];
    for (side, bytes) in chunks {
        unread[side as usize].extend_from_slice(bytes);
        let mut input = &unread[side as usize][..];
        let messages = &mut messages[side as usize];
        while let Some((_, event)) = conversation.next(side, &mut input) {
            match event {
                Event::Request { method, target, headers } => {
                    let message = MessageDigester::request(
                        context,
                        &places,
                        RequestLine::new(method, target),
                        &headers,
                    );
                    messages.push_back((method.to_owned(), message));
                }
                Event::Reply { status, headers } => {
                    let message = MessageDigester::reply(context, &places, status, &headers);
                    messages.push_back(("->".to_owned(), message));
                }
                Event::Content(content) => messages[0].1.feed(content),
                Event::End => {
                    let (label, mut message) = messages.pop_front().expect("a message is open");
                    transcript.add(&label, message.finish());
                }
                Event::Framing => {}
                Event::Unreadable(cause) => return Err(cause),
            }
        }
        unread[side as usize] = input.to_vec();
    }
    Ok(())
}

impl Transcript {
    fn add(&mut self, label: &str, digest: Digest) {
        let message = match digest.fields {
            Some(fields) => Node::parse(fields, 0).expect("the document is valid").to_string(),
            None => "opaque".to_owned(),
        };
        self.lines.push(format!("{label} {message}"));
        self.messages.push((digest.size, digest.fields.unwrap_or_default().to_vec()));
    }
}

impl CallSink for Transcript {
    fn start(&mut self, operation: Operation, request: Digest) {
        self.open += 1;
        let mark = if operation.is_background { " (background)" } else { "" };
        self.add(&format!("{}{mark}", operation.name), request);
    }

    fn end(&mut self, status: Status, reply: Digest) {
        self.open = self.open.checked_sub(1).expect("a call is open");
        self.add(&format!("-> {status}"), reply);
    }

    fn channel_binding_failed(&mut self) {
        self.lines.push("channel binding failed".into());
    }
}
