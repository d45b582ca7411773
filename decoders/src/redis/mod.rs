//! The protocol of Redis and Valkey, RESP2 and RESP3.
//!
//! Each command is a call, and the server answers them in order. Only publish and subscribe break
//! that rule: a subscription is confirmed once for each channel, and publications come unasked.

mod commands;
mod reply;
mod request;
mod resp;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use seffer_proto::document::Writer;
use seffer_proto::{Side, Status};

use self::commands::{Command, Role};
use self::reply::Reply;
use self::request::Request;
use self::resp::{Lexer, Token};
use crate::short_text::ShortText;
use crate::{CallSink, Context, Decoder, Lease, Operation, Unreadable};

/// The first bytes that state a type. A client's line that begins with any other is a command.
const COMMAND_KINDS: &[u8] = b"*";
const ARGUMENT_KINDS: &[u8] = b"$";
const REPLY_KINDS: &[u8] = b"$*+-:_#,(!=%|~>";
/// The first byte of TLS.
const TLS_HANDSHAKE: u8 = 0x16;

pub(crate) struct Redis {
    context: Arc<Context>,
    client: Lexer,
    server: Lexer,
    has_begun: bool,
    /// How many strings of the current command are still to come.
    remaining: u64,
    request: Option<Request>,
    reply: Reply,
    /// The latest request or reply. Its memory serves for the next.
    document: Writer,
    /// The commands that await their replies.
    awaited: VecDeque<&'static Command>,
    /// Covers `awaited`.
    lease: Lease,
    is_subscribed: bool,
}

impl Redis {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self {
            lease: context.budget.lease(),
            context,
            client: Lexer::default(),
            server: Lexer::default(),
            has_begun: false,
            remaining: 0,
            request: None,
            reply: Reply::default(),
            document: Writer::default(),
            awaited: VecDeque::new(),
            is_subscribed: false,
        }
    }

    fn feed_client(
        &mut self,
        mut bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        if !self.has_begun && bytes.first() == Some(&TLS_HANDSHAKE) {
            return Err(Unreadable::Encrypted);
        }
        self.has_begun |= !bytes.is_empty();
        loop {
            let kinds = if self.remaining > 0 { ARGUMENT_KINDS } else { COMMAND_KINDS };
            let Some(token) = self.client.next(&mut bytes, kinds)? else { return Ok(()) };
            match (token, self.remaining) {
                (Token::Array(count), 0) => self.remaining = count,
                (Token::Nil, 0) => {}
                (Token::String, 1..) => {
                    self.remaining -= 1;
                    add_word(&mut self.request, &self.client.text, &self.context);
                }
                (Token::Inline, 0) => {
                    let words = self.client.text.start().split(u8::is_ascii_whitespace);
                    for word in words.filter(|word| !word.is_empty()) {
                        let mut text = ShortText::default();
                        text.extend(word);
                        add_word(&mut self.request, &text, &self.context);
                    }
                }
                _ => return Err(Unreadable::Malformed),
            }
            if self.remaining == 0 {
                self.start(calls)?;
            }
        }
    }

    /// Reports the command that has just ended. The server ignores an empty one.
    fn start(&mut self, calls: &mut dyn CallSink) -> Result<(), Unreadable> {
        let size = std::mem::take(&mut self.client.size);
        let Some(request) = self.request.take() else { return Ok(()) };
        let command = request.command;
        if command.role == Role::Streaming {
            return Err(Unreadable::Switched);
        } else if request.sets_replies {
            return Err(Unreadable::Unanswered);
        }
        self.awaited.push_back(command);
        if !self.lease.cover(self.awaited.len() * size_of::<&Command>()) {
            return Err(Unreadable::OutOfMemory);
        }
        request.write(self.document.clear());
        let is_background = command.role == Role::Upkeep;
        // The size of a login would tell the length of its password.
        let size = if is_background { 0 } else { size };
        calls.start(Operation { name: command.name, is_background }, self.document.digest(size));
        Ok(())
    }

    fn feed_server(
        &mut self,
        mut bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        while let Some(token) = self.server.next(&mut bytes, REPLY_KINDS)? {
            if self.reply.add(token, &self.server.text, &self.context.key)? {
                self.end(calls);
            }
        }
        Ok(())
    }

    /// Ends the oldest call, if the message that has just ended is its reply.
    fn end(&mut self, calls: &mut dyn CallSink) {
        let reply = std::mem::take(&mut self.reply);
        let size = std::mem::take(&mut self.server.size);
        let oldest = self.awaited.front();
        let is_subscribing = oldest.is_some_and(|command| command.role == Role::Subscription);
        // In RESP2 these messages are plain arrays, which an ordinary reply could look like.
        let may_be_unasked = reply.is_push() || self.is_subscribed || is_subscribing;
        let is_answer = match reply.confirms {
            Some(confirmed) if may_be_unasked => {
                self.is_subscribed = !reply.is_push() && reply.count != Some(0);
                oldest.is_some_and(|command| command.name == confirmed.name)
            }
            _ => !(reply.is_push() || may_be_unasked && reply.is_publication),
        };
        if is_answer && let Some(command) = self.awaited.pop_front() {
            self.is_subscribed &= command.name != "RESET";
            reply.write(command, self.document.clear());
            calls.end(reply.error.map_or(Status::OK, Status::from), self.document.digest(size));
        }
    }
}

/// Adds the name of a command, or its next argument.
fn add_word(request: &mut Option<Request>, word: &ShortText, context: &Context) {
    match request {
        Some(request) => request.add(word, &context.key),
        None => *request = Some(Request::new(Command::named(word.start()))),
    }
}

impl Decoder for Redis {
    fn feed(
        &mut self,
        side: Side,
        bytes: &[u8],
        calls: &mut dyn CallSink,
    ) -> Result<(), Unreadable> {
        match side {
            Side::Request => self.feed_client(bytes, calls),
            Side::Reply => self.feed_server(bytes, calls),
        }
    }
}
