//! Reads a trace file. Damage costs the blocks that it touches, and the calls that are open there.

mod damage;
mod declarations;
mod repair;
mod salvage;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use self::damage::Damage;
use self::repair::Repair;
use self::salvage::Salvage;
use super::assemble::Assembler;
use super::block::{Block, Blocks, Found};
use super::{Event, Form, Joiner, Tap, TraceError, header};
use crate::{Call, CpuUse, Gap, Recording};
use seffer_proto::Schema;
use seffer_proto::binary::Fault;

/// What a [`Reader`] yields.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A whole call.
    Call(Box<Call>),
    /// The times of a call that sampling [dropped](Call::dropped).
    Dropped(Box<Call>),
    /// Calls are missing.
    Gap(Gap),
    /// A CPU reading.
    Cpu(CpuUse),
    /// Only after [`Reader::rewind`]: a call or a dropped one begins. It is yielded again when it
    /// ends, unless the recorder lost it. Its request has only the size of the first message, and
    /// is unset if that does not follow soon.
    Begun(Box<Call>),
}

/// How much of each call a [`Reader`] decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// All but the messages, which is faster.
    Times,
    /// All of it.
    Messages,
}

/// Yields each call as it ends, and the unfinished ones last. It holds only the open calls.
pub struct Reader {
    path: PathBuf,
    blocks: Blocks<BufReader<Take<File>>>,
    /// No byte from here on is read.
    limit: u64,
    /// Where the latest block begins.
    offset: u64,
    repair: Repair,
    damage: Damage,
    /// Where joined spans may be missing, in nanoseconds since 1970.
    lost_spans: Vec<Gap>,
    assembler: Assembler,
    problems: Vec<String>,
    /// So many of the problems are damage to the traces that were joined.
    from_joining: usize,
    exhausted: bool,
}

impl Reader {
    /// Opens a trace and checks its version. A [collected](Form::Collected) one is joined into a
    /// temporary file first.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        Self::new(File::open(path).map_err(TraceError::io(path))?, path)
    }

    /// Likewise for a file that is open at its first byte. Messages call it `path`.
    pub fn new(file: File, path: &Path) -> Result<Self, TraceError> {
        let (limit, offset) = (u64::MAX, header::BYTES);
        let mut file = BufReader::with_capacity(1 << 16, file.take(limit));
        if header::read(&mut file, path)? == Form::Collected {
            return Self::joining(path, [(file, Form::Collected, path)]);
        }
        let (repair, damage, lost_spans, assembler, problems) = Default::default();
        Ok(Self {
            path: path.to_owned(),
            blocks: Blocks::new(file),
            limit,
            offset,
            repair,
            damage,
            lost_spans,
            assembler,
            problems,
            from_joining: 0,
            exhausted: false,
        })
    }

    /// Opens traces that [belong together](super::groups) as one. A call that two of their taps
    /// saw is yielded once.
    pub fn join(paths: &[&Path]) -> Result<Self, TraceError> {
        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        let files = paths.iter().map(|path| header::open(path)).collect::<Result<Vec<_>, _>>()?;
        let traces = files.into_iter().zip(paths).map(|((file, form), path)| (file, form, *path));
        Self::joining(names.join(" + ").as_ref(), traces)
    }

    fn joining<'a>(
        name: &Path,
        traces: impl IntoIterator<Item = (impl Read, Form, &'a Path)>,
    ) -> Result<Self, TraceError> {
        let (mut problems, mut lost_spans) = (Vec::new(), Vec::new());
        let join = || {
            let mut losses = Vec::new();
            let (mut joiner, mut file) = (Joiner::default(), tempfile::tempfile()?);
            for (source, form, path) in traces {
                let mut salvage = Salvage::new(source, form);
                joiner.add_blocks(&mut salvage, form, path)?;
                problems.extend(salvage.problems(path));
                losses.extend(salvage.losses());
            }
            lost_spans.extend(losses.into_iter().map(|((service, namespace), time)| {
                Gap::new(None, joiner.component(&service, namespace.as_deref()), time, 0)
            }));
            joiner.write(&mut file)?;
            file.rewind().map(|()| file)
        };
        let file = join().map_err(|cause| TraceError::Join { path: name.to_owned(), cause })?;
        Ok(Self { from_joining: problems.len(), problems, lost_spans, ..Self::new(file, name)? })
    }

    /// How many bytes there are to read, where that is known.
    pub fn length(&self) -> u64 {
        self.blocks.source().get_ref().get_ref().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Goes back to the first call, and from now on yields [`Entry::Begun`] too. Once a trace has
    /// been read to its end, what a recorder appends to it is left out.
    ///
    /// # Errors
    /// If the file is a pipe.
    pub fn rewind(&mut self, detail: Detail) -> Result<(), TraceError> {
        let buffered = self.blocks.restart();
        if self.exhausted {
            self.limit -= buffered.get_ref().limit();
        }
        buffered.consume(buffered.buffer().len());
        let file = buffered.get_mut();
        file.set_limit(self.limit - header::BYTES);
        let sought = file.get_mut().seek(SeekFrom::Start(header::BYTES));
        sought.map_err(|cause| TraceError::Io { path: self.path.clone(), cause })?;
        (self.offset, self.exhausted) = (header::BYTES, false);
        (self.repair, self.damage) = Default::default();
        self.assembler = Assembler::with_beginnings(detail);
        self.problems.truncate(self.from_joining);
        Ok(())
    }

    /// How many bytes of the file have been read.
    pub fn position(&self) -> u64 {
        self.offset
    }

    /// The shapes of the messages read so far.
    pub fn schema(&self) -> &Schema {
        &self.assembler.schema
    }

    /// The taps declared so far.
    pub fn taps(&self) -> &[Tap] {
        &self.assembler.taps
    }

    /// The share of executions that were kept, once any entry is read; none if all were.
    pub fn sample_rate(&self) -> Option<f64> {
        self.assembler.sample_rate
    }

    /// How many nanoseconds of the recording have been read.
    pub fn elapsed(&self) -> u64 {
        self.assembler.now
    }

    /// Whether damage has been met. Gaps then count only those lost calls that are known of.
    pub fn has_met_damage(&self) -> bool {
        self.damage.is_any() || self.from_joining > 0
    }

    /// Once all is read: whether a sampler kept spans without stating their share.
    pub fn has_unstated_sampling(&self) -> bool {
        self.problems.iter().any(|problem| problem.ends_with(super::event::SAMPLING_REMEDY))
    }

    /// Once all is read: what had to be left out, worded for the user.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    fn read_block(&mut self) -> io::Result<()> {
        let Found { block, records, skipped } = self.blocks.next()?;
        if self.assembler.closed {
            // Whatever follows the closing record belongs to no call of this recording.
            self.offset = skipped.start;
            self.stop(block);
            return Ok(());
        }
        self.offset = skipped.end;
        let sink = &mut |event: Event| {
            if let Event::Clock(clock) = &event {
                self.assembler.add_gaps(&self.lost_spans, clock.unix_nanos);
            }
            self.assembler.apply(event)
        };
        let mut applied = Ok(());
        if self.damage.add(&skipped) {
            applied = self.repair.note_damage(sink);
        }
        match (block, applied.and_then(|()| self.repair.add(records, sink))) {
            (Block::Whole, Ok(())) => {}
            (Block::Torn | Block::Missing, Ok(()) | Err(Fault::Short)) => self.stop(block),
            _ => self.stop(Block::Damaged),
        }
        Ok(())
    }

    fn stop(&mut self, found: Block) {
        self.exhausted = true;
        // A gap refers to nothing but taps that have been declared.
        let _ = self.repair.finish(&mut |event: Event| self.assembler.apply(event));
        self.problems.extend(self.damage.problem(&self.path));
        self.problems.append(&mut self.assembler.problems);
        let unfinished = self.assembler.finish();
        let (offset, unread) = (self.offset, self.length().saturating_sub(self.offset));
        let what = match found {
            Block::Missing if self.assembler.closed => return,
            _ if self.assembler.closed => {
                format!("has {unread} bytes after its end, which are left out")
            }
            Block::Damaged => {
                format!("is damaged at byte {offset}, and its last {unread} bytes are left out")
            }
            Block::Torn => format!("is cut off in the block at byte {offset}"),
            _ => "was not closed: its recorder is still running or was killed".to_owned(),
        };
        let seconds = self.assembler.now as f64 / 1e9;
        let kept = format!("kept the first {seconds:.3} s (unfinished calls: {unfinished})");
        self.problems.push(format!("{} {what}; {kept}", self.path.display()));
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, TraceError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.assembler.is_waiting() && !self.exhausted {
            if let Err(cause) = self.read_block() {
                self.exhausted = true;
                return Some(Err(TraceError::Io { path: self.path.clone(), cause }));
            }
        }
        self.assembler.take().map(Ok)
    }
}

impl Recording {
    /// Reads all of a trace into memory.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        let mut reader = Reader::open(path)?;
        let mut all = Self::default();
        for entry in &mut reader {
            match entry? {
                Entry::Call(call) => all.calls.push(*call),
                Entry::Dropped(call) => all.dropped.push(*call),
                Entry::Gap(gap) => all.gaps.push(gap),
                Entry::Cpu(reading) => all.cpu.push(reading),
                Entry::Begun(_) => {}
            }
        }
        all.calls.sort_by_key(|call| call.start);
        let Assembler { schema, taps, sample_rate, .. } = reader.assembler;
        let taps = taps.into_iter().map(|tap| (tap.caller, tap.callee)).collect();
        Ok(Self { schema, taps, sample_rate, problems: reader.problems, ..all })
    }
}
