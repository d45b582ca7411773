//! Gives the joiner what is left of a damaged trace, as if it were a whole one.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::damage::Damage;
use super::repair::Repair;
use crate::block::{self, Block, Blocks, Found};
use crate::delivery::{Item, items};
use crate::record::Codec;
use crate::{Event, Form};
use seffer_proto::Name;
use seffer_proto::binary::Fault;

/// Its name and namespace.
type Service = (Name, Option<Name>);

/// Reads as the blocks of a trace, without its header.
pub(super) struct Salvage<R> {
    blocks: Blocks<R>,
    form: Form,
    repair: Repair,
    spans: SpanLosses,
    damage: Damage,
    /// What the file ends with, and where.
    ending: Option<(Block, u64)>,
    ready: VecDeque<u8>,
}

impl<R: Read> Salvage<R> {
    pub(super) fn new(source: R, form: Form) -> Self {
        let (repair, spans, damage, ending, ready) = Default::default();
        Self { blocks: Blocks::new(source), form, repair, spans, damage, ending, ready }
    }

    /// Once all is read: what was lost, worded for the user.
    pub(super) fn problems(&self, path: &Path) -> impl Iterator<Item = String> {
        let ending = match self.ending {
            Some((Block::Damaged, offset)) => Some(("is damaged", offset)),
            Some((Block::Torn, offset)) => Some(("is cut off", offset)),
            _ => None,
        };
        let ending = ending.map(|(what, offset)| {
            format!("{} {what} at byte {offset}, and the rest is left out", path.display())
        });
        self.damage.problem(path).into_iter().chain(ending)
    }

    /// Where spans may be missing, in nanoseconds since 1970. Record batches are numbered, so the joiner
    /// finds their gaps itself.
    pub(super) fn losses(self) -> Vec<(Service, Range<u64>)> {
        self.spans.losses
    }

    fn read_block(&mut self) -> io::Result<()> {
        let Found { block, records, skipped } = self.blocks.next()?;
        let (mut repaired, mut codec) = (Vec::new(), Codec::default());
        let sink = &mut |event: Event| {
            codec.append(&event, &mut repaired);
            Ok(())
        };
        let is_after_damage = self.damage.add(&skipped);
        let added = match (block, self.form) {
            (Block::Whole, Form::Collected) => self.spans.add(records, is_after_damage),
            (Block::Whole, Form::Calls) if is_after_damage => {
                self.repair.note_damage(sink).and_then(|()| self.repair.add(records, sink))
            }
            (Block::Whole, Form::Calls) => self.repair.add(records, sink),
            _ => Ok(()),
        };
        if block != Block::Whole || added.is_err() {
            self.repair.finish(sink)?;
            self.ending = Some((if added.is_ok() { block } else { Block::Damaged }, skipped.end));
        }
        let is_kept = self.form == Form::Collected && self.ending.is_none();
        let mut bytes = Vec::new();
        block::write(if is_kept { records } else { &repaired }, &mut bytes);
        self.ready = bytes.into();
        Ok(())
    }
}

impl<R: Read> Read for Salvage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() && self.ending.is_none() {
            self.read_block()?;
        }
        self.ready.read(buffer)
    }
}

/// A service sends its spans about in the order of their ends. So those that were lost lie between
/// its last block before the damage and its first one after it.
#[derive(Default)]
struct SpanLosses {
    /// By service: the time that its latest block covers, and how often damage had been met by then.
    latest: BTreeMap<Service, (Range<u64>, u64)>,
    damages: u64,
    losses: Vec<(Service, Range<u64>)>,
}

impl SpanLosses {
    fn add(&mut self, records: &[u8], is_after_damage: bool) -> Result<(), Fault> {
        self.damages += u64::from(is_after_damage);
        let mut times = BTreeMap::<Service, Range<u64>>::new();
        for item in items(records)? {
            if let Item::Span(span) = item {
                let own = span.start..span.end;
                let time = times.entry((span.service, span.namespace)).or_insert(own.clone());
                *time = hull(time, &own);
            }
        }
        for (service, time) in times {
            let earlier = self.latest.insert(service.clone(), (time.clone(), self.damages));
            let (before, damages) = earlier.unwrap_or((0..0, 0));
            if damages < self.damages {
                self.losses.push((service, hull(&before, &time)));
            }
        }
        Ok(())
    }
}

fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
