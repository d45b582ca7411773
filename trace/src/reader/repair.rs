//! Makes the events of a damaged trace look like those of a recorder that has lost calls.
//!
//! Calls that are open at the damage may lack messages or their end, so they are abandoned. The
//! remains of calls that began in the damaged part are dropped. A gap at every tap covers both.
//!
//! ```text
//! in the file:  start A  [damage]  end A  end B  start C  end C
//! passed on:    start A  abandon A               start C  end C  gap
//! ```

use std::collections::HashMap;

use seffer_proto::binary::{ByteReader, DecodeError};

use super::declarations::{Declarations, Sink};
use crate::file::record::{each_event, kind};
use crate::{CallId, Event, Start};

/// Passes every event on unchanged, until it is told of damage.
#[derive(Default)]
pub(crate) struct Repair {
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

/// The interval and the counts of the gaps that are still to be reported.
struct Loss {
    start: u64,
    end: u64,
    /// The latest time at which a lost call can have begun.
    last_start: u64,
    /// The number of calls that are known to be lost at each tap.
    calls: HashMap<u32, u64>,
}

impl Repair {
    /// Passes the events of a block to `sink`. If it `follows_damage`, blocks are missing before it.
    pub(crate) fn add(
        &mut self,
        records: &[u8],
        follows_damage: bool,
        sink: &mut impl Sink,
    ) -> Result<(), DecodeError> {
        if follows_damage {
            self.abandon_open_calls(sink)?;
        }
        if let [kind::RECAP, rest @ ..] = records {
            self.declarations.recap(ByteReader(rest).delimited()?, sink)?;
        }
        each_event(records, |event| self.add_event(event, sink))
    }

    /// Passes on the gaps that are still to come.
    pub(crate) fn finish(&mut self, sink: &mut impl Sink) -> Result<(), DecodeError> {
        let Some(Loss { start, end, calls, .. }) = self.loss.take() else { return Ok(()) };
        for tap in 0..self.declarations.taps {
            sink(Event::Gap { tap, start, end, lost: calls.get(&tap).copied().unwrap_or(0) })?;
        }
        Ok(())
    }

    fn abandon_open_calls(&mut self, sink: &mut impl Sink) -> Result<(), DecodeError> {
        self.declarations.note_damage();
        self.is_damaged = true;
        self.is_resuming = true;
        let earliest = self.now.saturating_sub(self.reach());
        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_by_key(|(call, _)| *call);
        let loss = self.note_loss(self.now);
        for (call, OpenCall { start, tap }) in open {
            loss.start = loss.start.min(start.max(earliest));
            *loss.calls.entry(tap).or_default() += 1;
            sink(Event::Abandon { call })?;
        }
        Ok(())
    }

    fn add_event(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), DecodeError> {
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
                    if let Some(loss) = &mut self.loss {
                        loss.end = loss.end.max(time);
                    }
                    return Ok(());
                }
            }
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { tap, .. } | Event::Cpu { tap, .. } | Event::Connections { tap, .. } => {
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

    fn start(&mut self, start: Start, sink: &mut impl Sink) -> Result<(), DecodeError> {
        self.advance(start.time, sink)?;
        // Routes may be declared in advance, so the first call says nothing about their numbers.
        let Some(route) = self.declarations.route(start.route, self.has_calls, sink)? else {
            self.note_loss(start.time);
            return Ok(());
        };
        self.has_calls = true;
        self.open.insert(start.call, OpenCall { start: start.time, tap: route.tap });
        sink(Event::Start(Start { route: route.number, ..start }))
    }

    fn advance(&mut self, time: u64, sink: &mut impl Sink) -> Result<(), DecodeError> {
        self.now = self.now.max(time);
        if std::mem::take(&mut self.is_resuming) {
            self.note_loss(self.now);
        }
        let is_over = |loss: &Loss| self.now.saturating_sub(loss.last_start) > self.reach();
        // If the taps were lost, the gap waits until a recap declares them.
        if self.loss.as_ref().is_some_and(is_over) && self.declarations.taps > 0 {
            self.finish(sink)?;
        }
        Ok(())
    }

    /// Notes that a call may have been lost at `time`.
    fn note_loss(&mut self, time: u64) -> &mut Loss {
        let new = || Loss { start: time, end: time, last_start: time, calls: HashMap::new() };
        let loss = self.loss.get_or_insert_with(new);
        loss.end = loss.end.max(time);
        loss.last_start = loss.last_start.max(time);
        loss
    }

    /// How far from the damage a lost call can widen the gap. A longer call is taken to be
    /// long-lived, such as a stream, and would otherwise turn the whole trace into a gap.
    fn reach(&self) -> u64 {
        self.longest.saturating_mul(2)
    }
}
