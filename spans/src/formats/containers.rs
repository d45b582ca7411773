//! Readers that unwrap the framing and compression of the OpenTelemetry Collector's file exporter.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Reads the contents of consecutive records, each of which follows its length in four bytes.
pub(super) struct LengthPrefixed<R> {
    source: io::Take<R>,
}

impl<R: BufRead> LengthPrefixed<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source: source.take(0) }
    }
}

impl<R: BufRead> Read for LengthPrefixed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.source.limit() == 0 {
            if self.source.get_mut().fill_buf()?.is_empty() {
                return Ok(0);
            }
            let mut length = [0; 4];
            self.source.get_mut().read_exact(&mut length)?;
            self.source.set_limit(u32::from_be_bytes(length).into());
        }
        match self.source.read(buffer)? {
            0 if !buffer.is_empty() => Err(ErrorKind::UnexpectedEof.into()),
            length => Ok(length),
        }
    }
}

/// Reads the contents of consecutive zstd frames. The library's own reader stops after the first.
pub(super) struct ZstdFrames<R> {
    source: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> ZstdFrames<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, decoder: FrameDecoder::new() }
    }

    /// Decodes a frame's header or a block.
    fn advance(&mut self) -> Result<(), FrameDecoderError> {
        if self.decoder.is_finished() {
            return self.decoder.init(&mut self.source);
        }
        self.decoder.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1)).map(drop)
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if self.decoder.is_finished() {
                let stated = self.decoder.get_checksum_from_data();
                if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                    return Err(io::Error::other("its zstd has a wrong checksum"));
                }
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
            }
            match self.advance() {
                Ok(()) => {}
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink())?;
                }
                Err(_) if self.source.fill_buf()?.is_empty() => {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                Err(cause) => {
                    return Err(io::Error::other(format!("its zstd is damaged: {cause}")));
                }
            }
        }
        self.decoder.read(buffer)
    }
}
