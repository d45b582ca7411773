//! Tells the traces that were recorded side by side from those of different occasions.

use std::collections::BTreeSet;
use std::path::Path;

use super::timeline::JOINED;
use crate::batch::run_of;
use crate::delivery::{Item, items};
use crate::record::each_event;
use crate::{Event, Form, TraceError, block, header};
use seffer_proto::binary::Fault;

/// A collector's trace goes on from one that ended at most so long before.
const RESTART: u64 = 10_000_000_000;
/// An agent's ids count up, so a parent that is further from its child is another agent's.
const OWN_IDS: u64 = 1 << 40;
/// The parents in other recordings that are noted: one of each run of so many ids.
const MAX_FOREIGN: usize = 4096;
const FOREIGN_RUN: u64 = 1 << 8;
const MAX_REQUESTS: usize = 4096;

/// The positions of `paths`, in groups for [`Reader::join`](crate::Reader::join).
///
/// Traces belong together if their times overlap, if a call in one caused a call in the other, or
/// if they hold parts of one agent's recording.
pub fn groups(paths: &[&Path]) -> Result<Vec<Vec<usize>>, TraceError> {
    if paths.len() == 1 {
        return Ok(vec![vec![0]]);
    }
    let outlines = paths.iter().map(|path| Outline::of(path)).collect::<Result<Vec<_>, _>>()?;
    for (at, outline) in outlines.iter().enumerate() {
        if let Some(other) =
            outlines[..at].iter().position(|other| outline.shares_spans_with(other))
        {
            return Err(TraceError::Overlap { paths: [other, at].map(|at| paths[at].to_owned()) });
        }
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (at, outline) in outlines.iter().enumerate() {
        let fits = |group: &mut Vec<usize>| {
            let others = || group.iter().map(|&other| &outlines[other]);
            others().any(|other| outline.belongs_with(other))
                && !others().any(|other| outline.repeats(other))
        };
        let mut group = Vec::from_iter(groups.extract_if(.., fits).flatten().chain([at]));
        group.sort_unstable();
        groups.push(group);
    }
    groups.sort();
    Ok(groups)
}

#[derive(Default)]
struct Outline {
    is_collected: bool,
    /// The first and the last time, since 1970.
    time: Option<(u64, u64)>,
    runs: BTreeSet<u64>,
    /// Of a trace of calls: the least and the greatest id.
    ids: Option<(u64, u64)>,
    foreign_parents: BTreeSet<u64>,
    is_joined: bool,
    /// Of its spans, the least trace ids: two files that share many requests share one of these.
    requests: BTreeSet<u64>,
}

impl Outline {
    fn of(path: &Path) -> Result<Self, TraceError> {
        let (mut file, form) = header::open(path)?;
        let (mut outline, mut zero) =
            (Self { is_collected: form == Form::Collected, ..Self::default() }, None);
        let ending = block::each(&mut file, |records| {
            Ok(match form {
                Form::Collected => outline.add_delivered(records).is_ok(),
                Form::Calls => outline.add_events(records, &mut zero).is_ok(),
            })
        });
        ending.map(|_| outline).map_err(TraceError::io(path))
    }

    fn add_delivered(&mut self, records: &[u8]) -> Result<(), Fault> {
        for item in items(records)? {
            match item {
                Item::Span(span) => {
                    widen(&mut self.time, span.end);
                    self.note_request(span.trace_id());
                }
                Item::RecordBatch(head, _) => {
                    self.runs.insert(head.run);
                    widen(&mut self.time, head.time);
                }
                Item::Name(..) => {}
            }
        }
        Ok(())
    }

    fn add_events(&mut self, records: &[u8], zero: &mut Option<u64>) -> Result<(), Fault> {
        each_event(records, |event| {
            if let Some((zero, time)) = zero.zip(event.time()) {
                widen(&mut self.time, zero.saturating_add(time));
            }
            match event {
                Event::Clock(clock) => {
                    self.runs.insert(run_of(&clock.name));
                    *zero = Some(clock.unix_nanos);
                    self.is_joined = clock.name.starts_with(JOINED);
                }
                Event::Start(start) => {
                    widen(&mut self.ids, start.call.0);
                    if let Some(id) = start.trace_id.filter(|_| self.is_joined) {
                        self.note_request(id);
                    }
                    let foreign =
                        start.parent.filter(|id| start.call.0.wrapping_sub(id.0) > OWN_IDS);
                    let has_room = self.foreign_parents.len() < MAX_FOREIGN;
                    self.foreign_parents
                        .extend(foreign.filter(|_| has_room).map(|id| id.0 / FOREIGN_RUN));
                }
                _ => {}
            }
            Ok(())
        })
    }

    fn note_request(&mut self, id: u64) {
        if self.requests.insert(id) && self.requests.len() > MAX_REQUESTS {
            self.requests.pop_last();
        }
    }

    /// Spans that are joined already cannot be told from their duplicates any more.
    fn shares_spans_with(&self, other: &Self) -> bool {
        (self.is_joined || other.is_joined)
            && overlap(self.time, other.time, 0)
            && !self.requests.is_disjoint(&other.requests)
    }

    fn belongs_with(&self, other: &Self) -> bool {
        let slack = if self.is_collected && other.is_collected { RESTART } else { 0 };
        let causes = |a: &Self, b: &Self| {
            let runs = a.ids.map(|(least, most)| least / FOREIGN_RUN..=most / FOREIGN_RUN);
            runs.is_some_and(|runs| b.foreign_parents.range(runs).next().is_some())
        };
        overlap(self.time, other.time, slack)
            || !self.runs.is_disjoint(&other.runs)
            || causes(self, other)
            || causes(other, self)
    }

    /// Whether two traces of calls are of one recording, or cannot be one for their ids.
    fn repeats(&self, other: &Self) -> bool {
        !self.is_collected
            && !other.is_collected
            && (self.runs == other.runs || overlap(self.ids, other.ids, 0))
    }
}

fn widen(range: &mut Option<(u64, u64)>, value: u64) {
    *range =
        Some(range.map_or((value, value), |(least, most)| (least.min(value), most.max(value))));
}

fn overlap(a: Option<(u64, u64)>, b: Option<(u64, u64)>, slack: u64) -> bool {
    a.zip(b).is_some_and(|(a, b)| a.0.max(b.0) <= a.1.min(b.1).saturating_add(slack))
}
