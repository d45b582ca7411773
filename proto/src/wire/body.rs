//! Splits one direction of a gRPC call into messages, and inflates those that are compressed.

use std::io::{self, Write};
use std::sync::Arc;

use flate2::write::{GzDecoder, ZlibDecoder};

use super::zstd::ZstdDecoder;
use super::{Digest, Digester, Limits, Plan};

/// A flag byte and a length.
const PREFIX_BYTES: usize = 5;
/// Past this size a compressed message is left alone, and recorded by its size on the wire.
const MAX_INFLATED_BYTES: u64 = 64 << 20;

/// Digests the messages of a request or reply, from pieces of any size.
pub struct BodyDigester {
    codec: Option<Codec>,
    prefix: [u8; PREFIX_BYTES],
    /// How many bytes of the current message have come, its prefix included.
    received: u64,
    content: Content,
    payload: Payload,
}

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Deflate,
    Zstd,
}

/// How the current message's bytes reach [`Content`].
enum Payload {
    Plain,
    Compressed(Box<dyn Inflater>),
    Unreadable,
}

/// The plain bytes of the current message.
struct Content {
    plan: Option<Arc<Plan>>,
    digester: Digester,
    size: u64,
    decodes: bool,
}

impl BodyDigester {
    /// Starts on a body with this `grpc-encoding`. Without a plan, messages are only measured.
    pub fn new(plan: Option<Arc<Plan>>, encoding: Option<&[u8]>) -> Self {
        let codec = match encoding {
            Some(b"gzip") => Some(Codec::Gzip),
            Some(b"deflate") => Some(Codec::Deflate),
            Some(b"zstd") => Some(Codec::Zstd),
            _ => None,
        };
        let digester = Digester::new(Limits::RECORDING);
        let content = Content { plan, digester, size: 0, decodes: false };
        Self { codec, prefix: [0; PREFIX_BYTES], received: 0, content, payload: Payload::Plain }
    }

    /// Takes the body's next bytes, and reports each message that they complete.
    pub fn feed(&mut self, mut bytes: &[u8], mut report: impl FnMut(Digest)) {
        while !bytes.is_empty() {
            let goal = if self.in_prefix() { PREFIX_BYTES as u64 } else { self.framed_length() };
            let (piece, rest) =
                bytes.split_at((goal - self.received).min(bytes.len() as u64) as usize);
            bytes = rest;
            if self.in_prefix() {
                self.take_prefix(piece);
            } else {
                self.take_payload(piece);
            }
            if self.received == self.framed_length() {
                report(self.end_message());
            }
        }
    }

    /// Ends the body. A message that it cuts off is known by the bytes that came.
    pub fn finish(&mut self) -> Option<Digest<'static>> {
        let size = std::mem::take(&mut self.received).checked_sub(PREFIX_BYTES as u64)?;
        Some(Digest { size, compressed_size: None, fields: None })
    }

    fn in_prefix(&self) -> bool {
        self.received < PREFIX_BYTES as u64
    }

    fn wire_size(&self) -> u64 {
        let [_, length @ ..] = self.prefix;
        u32::from_be_bytes(length).into()
    }

    fn framed_length(&self) -> u64 {
        PREFIX_BYTES as u64 + self.wire_size()
    }

    fn take_prefix(&mut self, piece: &[u8]) {
        self.prefix[self.received as usize..][..piece.len()].copy_from_slice(piece);
        self.received += piece.len() as u64;
        if self.in_prefix() {
            return;
        }
        self.content.begin();
        self.payload = match (self.prefix[0], self.codec) {
            (0, _) => Payload::Plain,
            (1, Some(_)) if self.wire_size() == 0 => Payload::Plain,
            (1, Some(Codec::Gzip)) => Payload::Compressed(Box::new(GzDecoder::new(Vec::new()))),
            (1, Some(Codec::Deflate)) => {
                Payload::Compressed(Box::new(ZlibDecoder::new(Vec::new())))
            }
            (1, Some(Codec::Zstd)) => Payload::Compressed(Box::new(ZstdDecoder::new())),
            _ => Payload::Unreadable,
        };
    }

    fn take_payload(&mut self, piece: &[u8]) {
        self.received += piece.len() as u64;
        match &mut self.payload {
            Payload::Plain => self.content.feed(piece),
            Payload::Compressed(inflater) => {
                if self.content.inflate(inflater.as_mut(), piece).is_err() {
                    self.payload = Payload::Unreadable;
                }
            }
            Payload::Unreadable => {}
        }
    }

    fn end_message(&mut self) -> Digest<'_> {
        self.received = 0;
        let wire_size = self.wire_size();
        let compressed_size = (self.prefix[0] != 0).then_some(wire_size);
        let is_whole = match std::mem::replace(&mut self.payload, Payload::Plain) {
            Payload::Plain => true,
            Payload::Compressed(mut inflater) => {
                inflater.end().is_ok() && self.content.drain(inflater.as_mut()).is_ok()
            }
            Payload::Unreadable => false,
        };
        if !is_whole {
            return Digest { size: wire_size, compressed_size, fields: None };
        }
        let Content { plan, digester, size, decodes } = &mut self.content;
        let fields = plan.as_ref().filter(|_| *decodes).and_then(|plan| digester.finish(plan).ok());
        Digest { size: *size, compressed_size, fields }
    }
}

impl Content {
    fn begin(&mut self) {
        (self.size, self.decodes) = (0, self.plan.is_some());
        if let Some(plan) = &self.plan {
            self.digester.begin(plan);
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        if self.decodes
            && let Some(plan) = &self.plan
        {
            self.decodes = self.digester.feed(plan, bytes).is_ok();
        }
    }

    /// Each write yields a codec's window at most, so a large message is never held.
    fn inflate(&mut self, inflater: &mut dyn Inflater, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match inflater.write(bytes)? {
                0 => return Err(io::ErrorKind::InvalidData.into()),
                used => bytes = &bytes[used..],
            }
            self.drain(inflater)?;
        }
        Ok(())
    }

    fn drain(&mut self, inflater: &mut dyn Inflater) -> io::Result<()> {
        self.feed(inflater.output());
        inflater.output().clear();
        if self.size > MAX_INFLATED_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    }
}

/// A decoder that is written to, and collects its output.
trait Inflater: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;
    fn end(&mut self) -> io::Result<()>;
}

impl Inflater for GzDecoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}

impl Inflater for ZstdDecoder {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    fn end(&mut self) -> io::Result<()> {
        if self.is_between_frames() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Inflater for ZlibDecoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}
