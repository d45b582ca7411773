//! Decompresses a message or a body from chunks of any size, in bounded memory.

use std::io::{self, Write};

use flate2::write::{GzDecoder, ZlibDecoder};

use super::zstd::ZstdDecoder;

/// Content that inflates past this size is an error.
const MAX_INFLATED_BYTES: u64 = 64 << 20;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in `grpc-encoding` and `content-encoding`")]
pub enum Encoding {
    Gzip,
    Deflate,
    Zstd,
}

/// Inflates one message or body.
pub struct Inflater {
    decoder: Box<dyn Decoder>,
    size: u64,
}

impl Encoding {
    /// The format that a header names, if it is one that can be read.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"gzip" => Some(Self::Gzip),
            b"deflate" => Some(Self::Deflate),
            b"zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Inflater {
    /// Starts on content in this format.
    pub fn new(encoding: Encoding) -> Self {
        let decoder: Box<dyn Decoder> = match encoding {
            Encoding::Gzip => Box::new(GzDecoder::new(Vec::new())),
            Encoding::Deflate => Box::new(ZlibDecoder::new(Vec::new())),
            Encoding::Zstd => Box::new(ZstdDecoder::new()),
        };
        Self { decoder, size: 0 }
    }

    /// Takes the next bytes, and passes on what they inflate to, at most one window at a time.
    pub fn feed(&mut self, mut bytes: &[u8], mut output: impl FnMut(&[u8])) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.decoder.write(bytes)? {
                0 => return Err(io::ErrorKind::InvalidData.into()),
                used => bytes = &bytes[used..],
            }
            self.drain(&mut output)?;
        }
        Ok(())
    }

    /// Passes on the rest. It is an error if the content is incomplete.
    pub fn finish(mut self, output: impl FnMut(&[u8])) -> io::Result<()> {
        self.decoder.end()?;
        self.drain(output)
    }

    fn drain(&mut self, mut output: impl FnMut(&[u8])) -> io::Result<()> {
        let inflated = self.decoder.output();
        self.size += inflated.len() as u64;
        output(inflated);
        inflated.clear();
        if self.size > MAX_INFLATED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(())
    }
}

/// A decompressor that is written to, and collects its output in a buffer.
trait Decoder: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;
    fn end(&mut self) -> io::Result<()>;
}

impl Decoder for GzDecoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}

impl Decoder for ZstdDecoder {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    fn end(&mut self) -> io::Result<()> {
        if self.is_between_frames() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Decoder for ZlibDecoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}
