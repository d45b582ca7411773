//! Splits one direction of a gRPC call into messages, inflates the compressed ones and digests each.
//!
//! The bytes may arrive in chunks of any size, and no message is ever buffered whole.
//!
//! ```text
//! chunks     [00 00 00] [00 02 08] [01 00 00 00 00 00]
//! messages    00 00 00   00 02 08   01                    two bytes, reported in the third chunk
//!                                      00 00 00 00 00     empty, also reported in the third chunk
//! ```

use std::sync::Arc;

use super::frame::{self, PREFIX_BYTES};
use super::{Digest, Digester, Encoding, Inflater, Limits, Plan};

/// Digests the messages of a request or reply body.
pub struct BodyDigester {
    encoding: Option<Encoding>,
    prefix: [u8; PREFIX_BYTES],
    /// How many bytes of the current message have arrived, its prefix included.
    received: u64,
    payload: Payload,
    content: Content,
}

/// How the current message is encoded on the wire.
enum Payload {
    Plain,
    Compressed(Inflater),
    Unreadable,
}

/// Measures and digests the uncompressed bytes of the current message.
struct Content {
    plan: Option<Arc<Plan>>,
    digester: Digester,
    size: u64,
    /// False if there is no plan, or once the bytes have turned out not to fit it.
    is_decoding: bool,
}

impl BodyDigester {
    /// Starts on a body with this `grpc-encoding`. Without a plan, messages are only measured.
    pub fn new(plan: Option<Arc<Plan>>, encoding: Option<&[u8]>) -> Self {
        let encoding = encoding.and_then(Encoding::named);
        let digester = Digester::new(Limits::RECORDING);
        let content = Content { plan, digester, size: 0, is_decoding: false };
        Self { encoding, prefix: [0; PREFIX_BYTES], received: 0, payload: Payload::Plain, content }
    }

    /// Takes the body's next bytes, and reports each message that they complete.
    pub fn feed(&mut self, mut bytes: &[u8], report: impl FnMut(Digest)) {
        self.consume(&mut bytes, report);
    }

    /// Works like [`Self::feed`], but advances `bytes` past each chunk before it decodes the chunk.
    /// A caller that catches a panic can therefore [`Self::recover`] and go on with the rest.
    pub fn consume(&mut self, bytes: &mut &[u8], mut report: impl FnMut(Digest)) {
        while !bytes.is_empty() {
            let goal = if self.in_prefix() { PREFIX_BYTES as u64 } else { self.framed_length() };
            let (chunk, rest) =
                bytes.split_at((goal - self.received).min(bytes.len() as u64) as usize);
            *bytes = rest;
            if self.in_prefix() {
                self.take_prefix(chunk);
            } else {
                self.take_payload(chunk);
            }
            if self.received == self.framed_length() {
                report(self.end_message());
                self.received = 0;
            }
        }
    }

    /// Stops decoding after a panic in [`Self::consume`]: from now on messages are only measured.
    /// Returns the current message if it is complete, because its report did not succeed.
    pub fn recover(&mut self) -> Option<Digest<'static>> {
        self.encoding = None;
        self.content.plan = None;
        self.payload = Payload::Unreadable;
        if self.received < self.framed_length() {
            return None;
        }
        self.received = 0;
        Some(self.opaque_digest())
    }

    /// Ends the body. If that cuts a message short, returns the size of the part that arrived.
    pub fn finish(&mut self) -> Option<Digest<'static>> {
        let size = std::mem::take(&mut self.received).checked_sub(PREFIX_BYTES as u64)?;
        Some(Digest { size, compressed_size: None, fields: None })
    }

    fn in_prefix(&self) -> bool {
        self.received < PREFIX_BYTES as u64
    }

    fn wire_size(&self) -> u64 {
        frame::message_length(&self.prefix).into()
    }

    /// While the prefix is incomplete, this is some length beyond what has arrived.
    fn framed_length(&self) -> u64 {
        PREFIX_BYTES as u64 + self.wire_size()
    }

    fn take_prefix(&mut self, chunk: &[u8]) {
        self.prefix[self.received as usize..][..chunk.len()].copy_from_slice(chunk);
        self.received += chunk.len() as u64;
        if self.in_prefix() {
            return;
        }
        self.content.begin();
        let compression_flag = self.prefix[0];
        self.payload = match (compression_flag, self.encoding) {
            (0, _) => Payload::Plain,
            (1, Some(_)) if self.wire_size() == 0 => Payload::Plain,
            (1, Some(encoding)) => Payload::Compressed(Inflater::new(encoding)),
            _ => Payload::Unreadable,
        };
    }

    fn take_payload(&mut self, chunk: &[u8]) {
        self.received += chunk.len() as u64;
        match &mut self.payload {
            Payload::Plain => self.content.feed(chunk),
            Payload::Compressed(inflater) => {
                if inflater.feed(chunk, |bytes| self.content.feed(bytes)).is_err() {
                    self.payload = Payload::Unreadable;
                }
            }
            Payload::Unreadable => {}
        }
    }

    fn end_message(&mut self) -> Digest<'_> {
        let opaque = self.opaque_digest();
        let is_readable = match std::mem::replace(&mut self.payload, Payload::Plain) {
            Payload::Plain => true,
            Payload::Compressed(inflater) => {
                inflater.finish(|bytes| self.content.feed(bytes)).is_ok()
            }
            Payload::Unreadable => false,
        };
        if !is_readable {
            return opaque;
        }
        let Content { plan, digester, size, is_decoding } = &mut self.content;
        let fields = match plan {
            Some(plan) if *is_decoding => digester.finish(plan).ok(),
            _ => None,
        };
        Digest { size: *size, fields, ..opaque }
    }

    /// The digest that knows the current message only by its size on the wire.
    fn opaque_digest(&self) -> Digest<'static> {
        let size = self.wire_size();
        Digest { size, compressed_size: (self.prefix[0] != 0).then_some(size), fields: None }
    }
}

impl Content {
    fn begin(&mut self) {
        self.size = 0;
        self.is_decoding = self.plan.is_some();
        if let Some(plan) = &self.plan {
            self.digester.begin(plan);
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        if self.is_decoding
            && let Some(plan) = &self.plan
        {
            self.is_decoding = self.digester.feed(plan, bytes).is_ok();
        }
    }
}
