//! Makes one trace of the recordings of several agents, with each call once and all on one clock.
//!
//! Batches come in any order and may not fit into memory, so each step reads from a [`Sorter`]:
//!
//! 1. `sequence` puts each recording's batches in order, and finds the repeated and missing ones.
//! 2. `links` finds the calls whose parent is in another recording.
//! 3. `clocks` estimates from those calls how far the recordings' clocks are apart.
//! 4. `rewrite` puts the calls on a [`Timeline`], which writes them in the order of time.
//! 5. Before that, `twins` joins the calls that both a tap and a span saw.

mod clocks;
mod links;
mod outline;
mod recording;
mod rewrite;
mod sequence;
mod sorter;
mod summary;
mod timeline;
mod twins;

use std::collections::BTreeMap;
use std::io;

pub use self::outline::{Outline, groups};
pub use self::sorter::Sorter;
pub use self::timeline::{Merged, Timeline};
use crate::file::{Scanner, block};
use crate::reader::repair::Repair;
use crate::{BatchRecords, Batcher, Event, RecordBatch};

/// Takes batches in any order, and as often as they come. What does not fit into memory goes to
/// temporary files, and methods fail only if those cannot be written or an input cannot be read.
#[derive(Default)]
pub struct Merger {
    /// The batches, by recording and number.
    batches: Sorter,
    /// The longest declarations that came from each recording. They include all earlier ones.
    declarations: BTreeMap<u64, Vec<u8>>,
}

impl Merger {
    /// Adds one batch.
    pub fn add_batch(&mut self, batch: BatchRecords) -> io::Result<()> {
        let BatchRecords { header, events } = batch;
        let declarations = self.declarations.entry(header.recording).or_default();
        if header.number > 0 {
            return self.batches.push([header.recording, header.number, 0], |out| batch.write(out));
        }
        if events.len() > declarations.len() {
            *declarations = events.to_vec();
        }
        Ok(())
    }

    /// Adds what can be read of a trace of calls, and returns warnings about any damage to it.
    pub fn add_trace(&mut self, trace: Scanner) -> io::Result<Vec<String>> {
        let mut repair = Repair::default();
        let mut batcher = Batcher::default();
        let scan = trace.scan(|records, follows_damage| {
            let added =
                repair.add(records, follows_damage, &mut |event: Event| batcher.push(event));
            self.add_packed(batcher.take())?;
            Ok(added.is_ok())
        })?;
        repair.finish(&mut |event: Event| batcher.push(event))?;
        batcher.finish();
        self.add_packed(batcher.take().into_iter().chain([batcher.declarations()]))?;
        Ok(scan.problems)
    }

    fn add_packed(&mut self, batches: impl IntoIterator<Item = RecordBatch>) -> io::Result<()> {
        for batch in batches {
            self.add_batch(BatchRecords::read(&batch.bytes[block::PREFIX_BYTES..])?)?;
        }
        Ok(())
    }

    /// Puts all calls on a timeline, to which the caller may add others.
    pub fn finish(self) -> io::Result<Timeline> {
        let mut timeline = Timeline::default();
        let mut recordings = recording::declare_all(&self.declarations, &mut timeline);
        let (summaries, mut calls) = sequence::check(self.batches, &mut recordings, &mut timeline)?;
        let links = links::find(summaries, &recordings, &mut calls)?;
        for warning in links.warnings(&recordings) {
            timeline.warn(warning);
        }
        rewrite::write_calls(calls, &recordings, &links, &mut timeline)?;
        Ok(timeline)
    }
}
