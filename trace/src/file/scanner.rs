//! Reads a trace block by block. After damage it resynchronises: it tries each following byte as
//! the start of a block, until both checksums are right.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::block::{self, BlockState, PREFIX_BYTES};
use super::damage::Damage;
use super::record::kind;
use super::{Form, HEADER_BYTES, MAGIC, VERSION};
use crate::TraceError;

/// The least number of bytes that are read from the file at once.
const READ_BYTES: usize = 1 << 16;

/// An open trace of either form, which yields the records of its blocks.
pub struct Scanner {
    path: PathBuf,
    form: Form,
    file: Take<File>,
    is_at_end: bool,
    buffer: Vec<u8>,
    /// Where the next block begins in `buffer`.
    cursor: usize,
    /// Where the next block begins in the file.
    offset: u64,
    /// The total length of the blocks whose records had a wrong checksum.
    wasted: u64,
}

pub(crate) struct ScannedBlock<'a> {
    /// Unless the block is whole, no further block follows.
    pub(crate) state: BlockState,
    /// The records of a whole block, or what is left of a torn one.
    pub(crate) records: &'a [u8],
    /// The damaged bytes before the block, usually none. The range ends where the block begins.
    pub(crate) skipped: Range<u64>,
}

/// The file of a [`Scanner`], which shares its position with that scanner.
pub(crate) struct Lookahead {
    file: File,
    path: PathBuf,
}

/// How a [scan](Scanner::scan) of a whole trace went.
pub struct Scan {
    /// The offset after the last block that could be used.
    pub end: u64,
    /// Whether damage follows `end`, as opposed to a write that was cut off, or nothing.
    pub ends_in_damage: bool,
    /// What was skipped or left out, worded for the user.
    pub problems: Vec<String>,
}

impl Scanner {
    /// Opens a trace and checks its header.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        Self::new(File::open(path).map_err(TraceError::io(path))?, path)
    }

    /// Checks the header of a file that is open at its first byte. Messages call the file `path`.
    pub fn new(file: File, path: &Path) -> Result<Self, TraceError> {
        // The kind of the first record tells the form.
        const FIRST_KIND: usize = HEADER_BYTES + PREFIX_BYTES;
        let mut buffer = Vec::new();
        let mut beginning = (&file).take(FIRST_KIND as u64 + 1);
        beginning.read_to_end(&mut buffer).map_err(TraceError::io(path))?;

        let path = path.to_owned();
        let version = buffer.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        match version.copied().map(u16::from_le_bytes) {
            Some(1..=VERSION) => {}
            Some(version) if version > VERSION => {
                return Err(TraceError::Newer { path, version, supported: VERSION });
            }
            _ if buffer.is_empty() => return Err(TraceError::Empty { path }),
            _ => return Err(TraceError::NotATrace { path }),
        }
        let is_collected = buffer.get(FIRST_KIND) == Some(&kind::COLLECTED);
        Ok(Self {
            path,
            form: if is_collected { Form::Collected } else { Form::Calls },
            file: file.take(u64::MAX),
            is_at_end: false,
            buffer,
            cursor: HEADER_BYTES,
            offset: HEADER_BYTES as u64,
            wasted: 0,
        })
    }

    /// What messages call the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the trace holds.
    pub fn form(&self) -> Form {
        self.form
    }

    /// Passes the records of each whole block to `accept`, and tells it whether damaged bytes came
    /// right before them. If `accept` returns false, the block counts as damaged and the scan ends.
    pub fn scan(
        mut self,
        mut accept: impl FnMut(&[u8], bool) -> io::Result<bool>,
    ) -> io::Result<Scan> {
        let mut damage = Damage::default();
        let (state, end) = loop {
            let ScannedBlock { state, records, skipped } = self.next_block()?;
            if state != BlockState::Whole {
                break (state, skipped.end);
            }
            if !accept(records, damage.add(&skipped))? {
                break (BlockState::Damaged, skipped.end);
            }
        };
        let ends_in_damage = state == BlockState::Damaged;
        let mut problems = Vec::from_iter(damage.problem(&self.path));
        if state != BlockState::Missing {
            let what = if ends_in_damage { "is damaged" } else { "is cut off" };
            let name = self.path.display();
            problems.push(format!("{name} {what} at byte {end}, and the rest is left out"));
        }
        Ok(Scan { end, ends_in_damage, problems })
    }

    /// A way to read the whole file again while this scanner is in the middle of it.
    pub(crate) fn lookahead(&self) -> io::Result<Lookahead> {
        Ok(Lookahead { file: self.file.get_ref().try_clone()?, path: self.path.clone() })
    }

    /// The length of the file, or 0 if that is unknown.
    pub(crate) fn length(&self) -> u64 {
        self.file.get_ref().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Goes back to the first block. With `freeze`, no later pass reads further than this one did.
    pub(crate) fn rewind(&mut self, freeze: bool) -> io::Result<()> {
        let start = HEADER_BYTES as u64;
        let already_read = self.file.get_mut().stream_position()? - start;
        let unread = if freeze { 0 } else { self.file.limit() };
        self.file.set_limit(already_read.saturating_add(unread));
        self.file.get_mut().seek(SeekFrom::Start(start))?;
        self.buffer.clear();
        self.is_at_end = false;
        self.cursor = 0;
        self.offset = start;
        self.wasted = 0;
        Ok(())
    }

    /// Returns the next whole block, wherever it begins, or else whatever the file ends with.
    pub(crate) fn next_block(&mut self) -> io::Result<ScannedBlock<'_>> {
        let start = self.offset;
        let (first_state, mut length) = self.check_at_cursor()?;
        // A torn block reaches the end of the file, so the search does not move it in the buffer.
        let torn_records = (self.cursor + PREFIX_BYTES).min(self.buffer.len());
        let mut state = first_state;
        while state != BlockState::Whole {
            if state == BlockState::Missing {
                let is_torn = first_state == BlockState::Torn;
                let records = if is_torn { &self.buffer[torn_records..] } else { &[] };
                return Ok(ScannedBlock { state: first_state, records, skipped: start..start });
            }
            self.skip(state, length);
            (state, length) = self.check_at_cursor()?;
        }
        let skipped = start..self.offset;
        let records = self.cursor + PREFIX_BYTES..self.cursor + length;
        self.advance(length);
        Ok(ScannedBlock { state, records: &self.buffer[records], skipped })
    }

    /// Bytes may have been lost from a damaged block, so the next block can begin anywhere inside
    /// it. The stated length is trusted only after too much wasted work, which keeps a scan linear.
    fn skip(&mut self, state: BlockState, length: usize) {
        if state == BlockState::Damaged && length > PREFIX_BYTES {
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

    /// Reads from the file until the state of the block at the cursor is certain.
    fn check_at_cursor(&mut self) -> io::Result<(BlockState, usize)> {
        loop {
            let (state, length) = block::check(&self.buffer[self.cursor..]);
            if self.is_at_end || matches!(state, BlockState::Whole | BlockState::Damaged) {
                return Ok((state, length));
            }
            self.buffer.drain(..std::mem::take(&mut self.cursor));
            // The buffer grows with the bytes that exist, and not with the length that is claimed.
            let wanted = length.max(READ_BYTES);
            let read = (&mut self.file).take(wanted as u64).read_to_end(&mut self.buffer)?;
            self.is_at_end = read < wanted;
        }
    }
}

impl Lookahead {
    /// Gives `read` a scanner at the start of the file, and then restores the position.
    pub(crate) fn read<T>(mut self, read: impl FnOnce(Scanner) -> io::Result<T>) -> io::Result<T> {
        let position = self.file.stream_position()?;
        self.file.rewind()?;
        let scanner = Scanner::new(self.file.try_clone()?, &self.path).map_err(io::Error::other);
        let result = scanner.and_then(read);
        self.file.seek(SeekFrom::Start(position))?;
        result
    }
}
