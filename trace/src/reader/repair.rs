//! Makes the events of a damaged trace look like those of a recorder that has lost calls.
//!
//! Calls that are open at the damage may lack messages or their end, so they are abandoned. What
//! remains of calls that began in it is dropped. A gap at every tap covers both.

use std::collections::HashMap;

use super::declarations::Declarations;
use crate::CallId;
use crate::encoder::RECAP;
use crate::record::each_event;
use crate::{Event, Start};
use seffer_proto::binary::{Fault, Input};

/// Takes the repaired events.
pub(super) trait Sink: FnMut(Event) -> Result<(), Fault> {}
impl<F: FnMut(Event) -> Result<(), Fault>> Sink for F {}

/// Until it is told of damage, it passes every event on as it is.
#[derive(Default)]
pub(super) struct Repair {
    declarations: Declarations,
    open: HashMap<CallId, OpenCall>,
    has_calls: bool,
    now: u64,
    /// The duration of the longest call that has ended.
    longest: u64,
    is_damaged: bool,
    /// Whether no event with a time has come since the damage.
    is_resuming: bool,
    loss: Option<Loss>,
}

struct OpenCall {
    start: u64,
    tap: u32,
}

/// What the next gaps will say.
struct Loss {
    start: u64,
    end: u64,
    /// The latest time at which a lost call can have begun.
    last_start: u64,
    /// By tap, the calls that are known to be lost.
    calls: HashMap<u32, u64>,
}

impl Repair {
    /// Says that blocks are missing before the next one.
    pub(super) fn note_damage(&mut self, sink: &mut impl Sink) -> Result<(), Fault> {
        self.declarations.note_damage();
        (self.is_damaged, self.is_resuming) = (true, true);
        let earliest = self.now.saturating_sub(self.reach());
        let mut open = Vec::from_iter(self.open.drain());
        open.sort_by_key(|(call, _)| *call);
        let loss = self.lose(self.now);
        open.into_iter().try_for_each(|(call, OpenCall { start, tap })| {
            loss.start = loss.start.min(start.max(earliest));
            *loss.calls.entry(tap).or_default() += 1;
            sink(Event::Abandon { call })
        })
    }

    /// Passes on the events in the records of a block.
    pub(super) fn add(&mut self, records: &[u8], sink: &mut impl Sink) -> Result<(), Fault> {
        if let [RECAP, rest @ ..] = records {
            self.declarations.recap(Input(rest).delimited()?, sink)?;
        }
        each_event(records, |event| self.add_event(event, sink))
    }

    /// Passes on the gaps that are still to come.
    pub(super) fn finish(&mut self, sink: &mut impl Sink) -> Result<(), Fault> {
        let Some(Loss { start, end, calls, .. }) = self.loss.take() else { return Ok(()) };
        (0..self.declarations.taps).try_for_each(|tap| {
            sink(Event::Gap { tap, start, end, lost: calls.get(&tap).copied().unwrap_or(0) })
        })
    }

    fn add_event(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), Fault> {
        match event {
            Event::Start(start) => return self.start(start, sink),
            Event::Message { call, time, .. } => {
                self.advance(time, sink)?;
                if self.is_damaged && !self.open.contains_key(&call) {
                    return Ok(());
                }
            }
            Event::End { call, time, .. } => {
                self.advance(time, sink)?;
                if let Some(open) = self.open.remove(&call) {
                    self.longest = self.longest.max(time.saturating_sub(open.start));
                } else if self.is_damaged {
                    self.loss.iter_mut().for_each(|loss| loss.end = loss.end.max(time));
                    return Ok(());
                }
            }
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { tap, .. } | Event::Cpu { tap, .. } => {
                if self.is_damaged && tap >= self.declarations.taps {
                    return Ok(());
                }
            }
            Event::Close { time } => {
                self.advance(time, sink)?;
                self.finish(sink)?;
            }
            declaration => return self.declarations.add(declaration, sink),
        }
        sink(event)
    }

    fn start(&mut self, start: Start, sink: &mut impl Sink) -> Result<(), Fault> {
        self.advance(start.time, sink)?;
        // Where all routes are declared before the first call, that call tells nothing of them.
        let Some(route) = self.declarations.route(start.route, self.has_calls, sink)? else {
            self.lose(start.time);
            return Ok(());
        };
        self.has_calls = true;
        self.open.insert(start.call, OpenCall { start: start.time, tap: route.tap });
        sink(Event::Start(Start { route: route.number, ..start }))
    }

    fn advance(&mut self, time: u64, sink: &mut impl Sink) -> Result<(), Fault> {
        self.now = self.now.max(time);
        if std::mem::take(&mut self.is_resuming) {
            self.lose(self.now);
        }
        let is_over = |loss: &Loss| self.now.saturating_sub(loss.last_start) > self.reach();
        // Without taps, the gap waits for a recap.
        if self.loss.as_ref().is_some_and(is_over) && self.declarations.taps > 0 {
            self.finish(sink)?;
        }
        Ok(())
    }

    /// Notes that a call may have been lost at `time`.
    fn lose(&mut self, time: u64) -> &mut Loss {
        let new = || Loss { start: time, end: time, last_start: time, calls: HashMap::new() };
        let loss = self.loss.get_or_insert_with(new);
        (loss.end, loss.last_start) = (loss.end.max(time), loss.last_start.max(time));
        loss
    }

    /// How far from the damage a lost call widens the gap. One that lasts longer is taken for a
    /// standing stream, which would otherwise make a gap of the whole trace.
    fn reach(&self) -> u64 {
        self.longest.saturating_mul(2)
    }
}
