//! Adapts `ruzstd`, which needs whole blocks, to input that arrives in chunks of any size.

use std::io::{self, ErrorKind, Write};

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// How much earlier output a frame may refer to. Only zstd's "ultra" levels want more.
const MAX_WINDOW_BYTES: u64 = 8 << 20;
/// The offset of the flags in a frame's header, after the magic number.
const FLAGS_AT: usize = 4;
const CHECKSUM_FLAG: u8 = 0x04;
const SINGLE_SEGMENT_FLAG: u8 = 0x20;
const BLOCK_HEADER_BYTES: usize = 3;
const CHECKSUM_BYTES: usize = 4;

/// Decodes at most one block for each write. RFC 8878 describes the format.
pub(super) struct ZstdDecoder {
    decoder: FrameDecoder,
    /// The part of a frame header or block that has arrived so far.
    pending: Vec<u8>,
    has_checksum: bool,
    pub(super) output: Vec<u8>,
}

impl ZstdDecoder {
    pub(super) fn new() -> Self {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(MAX_WINDOW_BYTES);
        Self { decoder, pending: Vec::new(), has_checksum: false, output: Vec::new() }
    }

    pub(super) fn is_between_frames(&self) -> bool {
        self.decoder.is_finished() && self.pending.is_empty()
    }

    /// The full length of the pending header or block, or a lower bound until enough has arrived.
    fn needed_bytes(&self) -> usize {
        if self.decoder.is_finished() {
            return self.pending.get(FLAGS_AT).map_or(FLAGS_AT + 1, |flags| header_length(*flags));
        }
        let [low, middle, high, ..] = self.pending[..] else { return BLOCK_HEADER_BYTES };
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let is_last = header & 1 == 1;
        // A run-length block states how often its one byte repeats.
        let is_run = header >> 1 & 3 == 1;
        let content = if is_run { 1 } else { header >> 3 };
        BLOCK_HEADER_BYTES + content + if is_last && self.has_checksum { CHECKSUM_BYTES } else { 0 }
    }

    fn decode_pending(&mut self) -> io::Result<()> {
        if self.decoder.is_finished() {
            self.has_checksum = self.pending[FLAGS_AT] & CHECKSUM_FLAG != 0;
            return self.decoder.init(&self.pending[..]).map_err(io::Error::other);
        }
        let one = BlockDecodingStrategy::UptoBlocks(1);
        self.decoder.decode_blocks(&self.pending[..], one).map_err(io::Error::other)?;
        self.decoder.collect_to_writer(&mut self.output)?;
        match self.decoder.get_checksum_from_data() {
            Some(sum) if Some(sum) != self.decoder.get_calculated_checksum() => {
                Err(ErrorKind::InvalidData.into())
            }
            _ => Ok(()),
        }
    }
}

impl Write for ZstdDecoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let used = bytes.len().min(self.needed_bytes() - self.pending.len());
        self.pending.extend_from_slice(&bytes[..used]);
        if self.pending.len() == self.needed_bytes() {
            self.decode_pending()?;
            self.pending.clear();
        }
        Ok(used)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn header_length(flags: u8) -> usize {
    let is_single_segment = flags & SINGLE_SEGMENT_FLAG != 0;
    let window = usize::from(!is_single_segment);
    let dictionary = [0, 1, 2, 4][usize::from(flags & 3)];
    let content_size = [usize::from(is_single_segment), 2, 4, 8][usize::from(flags >> 6)];
    FLAGS_AT + 1 + window + dictionary + content_size
}
