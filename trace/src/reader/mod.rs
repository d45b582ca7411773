//! Reads a trace as whole calls. Damage costs only the blocks that it touches, and the calls that
//! are open there.

mod assembler;
mod declarations;
pub(crate) mod repair;
mod survey;

use std::io;
use std::path::Path;

use seffer_proto::Schema;
use seffer_proto::binary::DecodeError;

use self::assembler::Assembler;
use self::repair::Repair;
use crate::file::block::BlockState;
use crate::file::damage::Damage;
use crate::file::{HEADER_BYTES, ScannedBlock, Scanner};
use crate::{Call, Connections, CpuUse, Event, Form, Gap, Problem, Recording, Tap, TraceError};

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
    /// A call begins, which may be a dropped one. Only a [rewound](Reader::rewind) reader yields
    /// this. The call is yielded again when it ends, unless the recorder lost it. Its request holds
    /// only the size of the first message, and is unset if that message does not follow soon.
    Begun(Box<Call>),
}

/// How much of each call a [`Reader`] decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Everything but the messages, which is faster.
    Times,
    /// Everything.
    Messages,
}

/// Yields each call when it ends, and unfinished calls last. It holds only the open calls.
pub struct Reader {
    scanner: Scanner,
    /// Warnings about damage to the traces that were merged into this one.
    input_problems: Vec<String>,
    /// The gaps that this damage left. Their times are nanoseconds since 1970.
    input_gaps: Vec<Gap>,
    pass: Pass,
}

/// The state of one pass over the file.
#[derive(Default)]
struct Pass {
    /// Where the latest block begins.
    offset: u64,
    repair: Repair,
    damage: Damage,
    assembler: Assembler,
    problems: Vec<String>,
    is_finished: bool,
}

impl Reader {
    /// Opens a trace of [calls](Form::Calls).
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        Self::new(Scanner::open(path)?, Vec::new(), Vec::new())
    }

    /// Reads an open trace of calls. If it was just merged from damaged traces, the reader also
    /// reports their `problems` and `gaps`. The times of those gaps are nanoseconds since 1970.
    pub fn new(
        scanner: Scanner,
        problems: Vec<String>,
        gaps: Vec<Gap>,
    ) -> Result<Self, TraceError> {
        if scanner.form() == Form::Collected {
            return Err(TraceError::Collected { path: scanner.path().to_owned() });
        }
        let lookahead = scanner.lookahead().map_err(TraceError::io(scanner.path()))?;
        let pass = Pass::new(Assembler::new(lookahead), &problems);
        Ok(Self { scanner, input_problems: problems, input_gaps: gaps, pass })
    }

    /// How many bytes there are to read, or 0 if that is unknown.
    pub fn length(&self) -> u64 {
        self.scanner.length()
    }

    /// Goes back to the first call, and from now on also yields [`Entry::Begun`]. Once a trace has
    /// been read to its end, later passes leave out whatever a recorder appends to it.
    ///
    /// # Errors
    /// If the file is a pipe.
    pub fn rewind(&mut self, detail: Detail) -> Result<(), TraceError> {
        self.scanner.rewind(self.pass.is_finished).map_err(TraceError::io(self.scanner.path()))?;
        let assembler = std::mem::take(&mut self.pass.assembler).restart(detail);
        self.pass = Pass::new(assembler, &self.input_problems);
        Ok(())
    }

    /// How many bytes of the file have been read.
    pub fn position(&self) -> u64 {
        self.pass.offset
    }

    /// The shapes of the messages read so far.
    pub fn schema(&self) -> &Schema {
        &self.pass.assembler.schema
    }

    /// The schema that the trace's documents are read by. It is inferred in a pass of its own, and
    /// may be [widened](Schema::widen) before the first entry is read.
    pub fn inferred_schema(&mut self) -> &mut Schema {
        self.pass.assembler.survey()
    }

    /// The taps declared so far.
    pub fn taps(&self) -> &[Tap] {
        &self.pass.assembler.taps
    }

    /// The connections of each tap. They are known at the end of a trace that an agent has closed.
    pub fn connections(&self) -> &[(Tap, Connections)] {
        &self.pass.assembler.connections
    }

    /// The share of executions that sampling kept, if not all. It is known after the first entry.
    pub fn sample_rate(&self) -> Option<f64> {
        self.pass.assembler.sample_rate
    }

    /// How many nanoseconds of the recording have been read.
    pub fn elapsed(&self) -> u64 {
        self.pass.assembler.now
    }

    /// Whether damage has been found. If so, gaps count only the calls that are known to be lost.
    pub fn has_found_damage(&self) -> bool {
        self.pass.damage.was_found() || !self.input_problems.is_empty()
    }

    /// Whether a sampler dropped requests without stating how many.
    pub fn has_unstated_sampling(&self) -> bool {
        let mut problems = self.pass.assembler.problems.iter();
        problems.any(|problem| matches!(problem, Problem::UnknownSampleRate(_)))
    }

    /// What had to be left out, worded for the user. The list is complete at the end of the trace.
    pub fn problems(&self) -> &[String] {
        &self.pass.problems
    }

    fn read_block(&mut self) -> io::Result<()> {
        let Pass { offset, repair, damage, assembler, .. } = &mut self.pass;
        let ScannedBlock { state, records, skipped } = self.scanner.next_block()?;
        if assembler.is_closed {
            // Whatever follows the closing record belongs to no call of this recording.
            *offset = skipped.start;
            self.pass.finish(state, &self.scanner);
            return Ok(());
        }
        *offset = skipped.end;
        let applied = repair.add(records, damage.add(&skipped), &mut |event: Event| {
            if let Event::Clock(clock) = &event {
                assembler.add_gaps(&self.input_gaps, clock.unix_nanos);
            }
            assembler.apply(event)
        });
        match (state, applied) {
            (BlockState::Whole, Ok(())) => {}
            (BlockState::Torn | BlockState::Missing, Ok(()) | Err(DecodeError::Truncated)) => {
                self.pass.finish(state, &self.scanner);
            }
            _ => self.pass.finish(BlockState::Damaged, &self.scanner),
        }
        Ok(())
    }
}

impl Pass {
    fn new(assembler: Assembler, problems: &[String]) -> Self {
        let offset = HEADER_BYTES as u64;
        Self { offset, assembler, problems: problems.to_vec(), ..Self::default() }
    }

    /// Ends the pass at a block in the given state, and explains what is missing.
    fn finish(&mut self, state: BlockState, file: &Scanner) {
        self.is_finished = true;
        // This cannot fail, as the gaps refer only to taps that have been declared.
        let _ = self.repair.finish(&mut |event: Event| self.assembler.apply(event));
        self.problems.extend(self.damage.problem(file.path()));
        self.problems.extend(self.assembler.problems.iter().map(Problem::to_string));
        let name = file.path().display();
        self.problems.extend(self.assembler.survey_problem().map(|what| format!("{name} {what}")));
        let unfinished = self.assembler.finish();
        let offset = self.offset;
        let unread = file.length().saturating_sub(offset);
        let what = match state {
            BlockState::Missing if self.assembler.is_closed => return,
            _ if self.assembler.is_closed => {
                format!("has {unread} bytes after its end, which are left out")
            }
            BlockState::Damaged => {
                format!("is damaged at byte {offset}, and its last {unread} bytes are left out")
            }
            BlockState::Torn => format!("is cut off in the block at byte {offset}"),
            _ => "was not closed: its recorder is still running or was killed".to_owned(),
        };
        let seconds = self.assembler.now as f64 / 1e9;
        let kept = format!("kept the first {seconds:.3} s (unfinished calls: {unfinished})");
        self.problems.push(format!("{name} {what}; {kept}"));
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, TraceError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.pass.assembler.needs_events() && !self.pass.is_finished {
            if let Err(cause) = self.read_block() {
                self.pass.is_finished = true;
                return Some(Err(TraceError::io(self.scanner.path())(cause)));
            }
        }
        self.pass.assembler.take().map(Ok)
    }
}

impl Recording {
    /// Reads a whole trace of calls into memory.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        Self::from_reader(Reader::open(path)?)
    }

    /// Reads the rest of an open trace into memory.
    pub fn from_reader(mut reader: Reader) -> Result<Self, TraceError> {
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
        let Assembler { schema, taps, sample_rate, .. } = reader.pass.assembler;
        let taps = taps.into_iter().map(|tap| (tap.caller, tap.callee)).collect();
        Ok(Self { schema, taps, sample_rate, problems: reader.pass.problems, ..all })
    }
}
