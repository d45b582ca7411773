//! The checksummed frame around a run of records, and the search for the next one after damage.

use std::io::{self, Read};
use std::ops::Range;

/// The length of the records, their checksum, and a checksum of those two.
pub(super) const HEADER_BYTES: usize = 12;

/// So many bytes are asked of a file at least.
const READ_BYTES: usize = 1 << 16;

/// What was found where a block should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Block {
    Whole,
    /// The file ends within the block, so its records could not be checked.
    Torn,
    Damaged,
    /// The file ends before the block.
    Missing,
}

pub(super) fn write(records: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&(records.len() as u32).to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(records).to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(&out[start..]).to_le_bytes());
    out.extend_from_slice(records);
}

/// Takes one block from the front of `bytes`. If it is whole, `records` gets its records.
pub(super) fn read(bytes: &mut &[u8], records: &mut Vec<u8>) -> io::Result<Block> {
    let (block, length) = inspect(bytes);
    if block == Block::Whole {
        bytes[HEADER_BYTES..length].clone_into(records);
        *bytes = &bytes[length..];
    }
    Ok(block)
}

/// What `bytes` begin with, and how many bytes it takes to tell.
fn inspect(bytes: &[u8]) -> (Block, usize) {
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        return (if bytes.is_empty() { Block::Missing } else { Block::Torn }, HEADER_BYTES);
    };
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    if crc32fast::hash(&header[..8]) != word(2) {
        return (Block::Damaged, HEADER_BYTES);
    }
    let block = match rest.get(..word(0) as usize) {
        None => Block::Torn,
        Some(records) if crc32fast::hash(records) == word(1) => Block::Whole,
        Some(_) => Block::Damaged,
    };
    (block, HEADER_BYTES.saturating_add(word(0) as usize))
}

/// The blocks of a file whose header has been read.
pub(super) struct Blocks<R> {
    source: R,
    is_at_end: bool,
    buffer: Vec<u8>,
    /// Where the next block begins, in `buffer` and in the file.
    cursor: usize,
    offset: u64,
    /// The bytes of all blocks that were checked in vain.
    wasted: u64,
}

/// What [`Blocks::next`] has found.
pub(super) struct Found<'a> {
    /// Unless it is whole, no further block follows.
    pub(super) block: Block,
    /// Of a whole block, or what there is of a torn one.
    pub(super) records: &'a [u8],
    /// The damaged bytes before the block. It ends where the block begins, and is mostly empty.
    pub(super) skipped: Range<u64>,
}

impl<R: Read> Blocks<R> {
    pub(super) fn new(source: R) -> Self {
        let offset = super::header::BYTES;
        Self { source, is_at_end: false, buffer: Vec::new(), cursor: 0, offset, wasted: 0 }
    }

    pub(super) fn source(&self) -> &R {
        &self.source
    }

    /// Forgets all that was read. The caller puts the source back to the first block.
    pub(super) fn restart(&mut self) -> &mut R {
        self.buffer.clear();
        (self.is_at_end, self.cursor, self.wasted) = (false, 0, 0);
        self.offset = super::header::BYTES;
        &mut self.source
    }

    /// The next whole block, wherever it begins; or else what the file ends with.
    pub(super) fn next(&mut self) -> io::Result<Found<'_>> {
        let start = self.offset;
        let (first, mut length) = self.inspect()?;
        // A torn block is in the buffer up to the file's end, so it stays where it is.
        let torn = (self.cursor + HEADER_BYTES).min(self.buffer.len());
        let mut block = first;
        while block != Block::Whole {
            if block == Block::Missing {
                let records = if first == Block::Torn { &self.buffer[torn..] } else { &[] };
                return Ok(Found { block: first, records, skipped: start..start });
            }
            self.skip(block, length);
            (block, length) = self.inspect()?;
        }
        let (skipped, cursor) = (start..self.offset, self.cursor);
        self.advance(length);
        Ok(Found { block, records: &self.buffer[cursor + HEADER_BYTES..self.cursor], skipped })
    }

    /// Bytes may have been lost from a damaged block, so the next can begin anywhere inside it. Only
    /// if that has been tried too often is its length believed, which keeps the search linear.
    fn skip(&mut self, block: Block, length: usize) {
        if block == Block::Damaged && length > HEADER_BYTES {
            self.wasted += length as u64;
            if self.wasted > 2 * (self.offset + length as u64) {
                return self.advance(length);
            }
        }
        self.advance(1);
    }

    fn advance(&mut self, bytes: usize) {
        self.cursor += bytes;
        self.offset += bytes as u64;
    }

    fn inspect(&mut self) -> io::Result<(Block, usize)> {
        loop {
            let (block, length) = inspect(&self.buffer[self.cursor..]);
            if self.is_at_end || matches!(block, Block::Whole | Block::Damaged) {
                return Ok((block, length));
            }
            self.buffer.drain(..std::mem::take(&mut self.cursor));
            // The buffer grows with the bytes that are there, not with the length that is claimed.
            let wanted = length.max(READ_BYTES);
            let read = (&mut self.source).take(wanted as u64).read_to_end(&mut self.buffer)?;
            self.is_at_end = read < wanted;
        }
    }
}

/// Where the last whole block of a file ends, and what stands there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    pub(super) offset: u64,
    pub(super) found: Block,
}

/// Gives `found` the records of each whole block after a file's header, until it says that they make
/// no sense. Damage between blocks is passed over in silence.
pub(super) fn each(
    source: &mut impl Read,
    mut found: impl FnMut(&[u8]) -> io::Result<bool>,
) -> io::Result<Ending> {
    let mut blocks = Blocks::new(source);
    loop {
        let Found { block, records, skipped: Range { end: offset, .. } } = blocks.next()?;
        match block {
            Block::Whole if found(records)? => {}
            Block::Whole => return Ok(Ending { offset, found: Block::Damaged }),
            _ => return Ok(Ending { offset, found: block }),
        }
    }
}
