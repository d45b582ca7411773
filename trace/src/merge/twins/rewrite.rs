//! Puts the events back on the timeline. Each span with a twin gives way to it, and the calls below
//! the span are moved to the tap's clock.

use std::collections::{HashMap, VecDeque};
use std::io;

use seffer_proto::count;

use super::operations::SharedOperations;
use super::{PAIR, Pair, Sighting};
use crate::file::record::each_event;
use crate::merge::sorter::Sorter;
use crate::merge::summary::decode;
use crate::merge::timeline::Timeline;
use crate::{CallId, Event, Route, Start, Tap};

/// A call can be named as a parent until this many more have been moved.
const MAX_MOVED: usize = 1 << 19;

/// Where a span's call has gone.
#[derive(Clone, Copy)]
struct Move {
    id: CallId,
    /// What is added to the times of its children.
    offset: i64,
}

/// What happens to the events of a call.
#[derive(Clone, Copy)]
enum Fate {
    Discarded,
    /// It is kept with this offset to its times.
    Kept(i64),
    /// The same, but without its messages.
    TimesOnly(i64),
}

struct Rewriter<'a> {
    operations: &'a SharedOperations,
    timeline: &'a mut Timeline,
    moves: HashMap<CallId, Move>,
    /// The keys of `moves`, the oldest first.
    moved: VecDeque<CallId>,
    /// The twins of the taps' calls that have not begun yet.
    twins: HashMap<CallId, Sighting>,
    open: HashMap<CallId, Fate>,
    lone_spans: u64,
}

pub(super) fn write_events(
    events: Sorter,
    operations: &SharedOperations,
    timeline: &mut Timeline,
) -> io::Result<()> {
    let (moves, moved, twins, open) = Default::default();
    let mut rewriter = Rewriter { operations, timeline, moves, moved, twins, open, lone_spans: 0 };
    events.drain(|[_, kind, _], record| {
        if kind == PAIR {
            rewriter.add_pair(decode(record)?);
            return Ok(());
        }
        each_event(record, |event| rewriter.add_event(event))
    })?;
    if rewriter.lone_spans > 0 {
        let calls = count(rewriter.lone_spans, "call");
        timeline.warn(format!(
            "spans saw {calls} of tapped operations that no tap saw, and nothing is learned from those; send all calls through the taps, for as long as the spans cover"
        ));
    }
    Ok(())
}

impl Rewriter<'_> {
    fn add_pair(&mut self, Pair { tapped, span }: Pair) {
        // The least offset that puts the span after the tap's start, and if possible before its end.
        let least = (tapped.start.wrapping_sub(span.start) as i64).saturating_add(1);
        let most = (tapped.end.wrapping_sub(span.end) as i64).max(least);
        self.add_move(span.id, Move { id: tapped.id, offset: 0.clamp(least, most) });
        self.twins.insert(tapped.id, span);
    }

    fn add_move(&mut self, from: CallId, to: Move) {
        self.moves.insert(from, to);
        self.moved.push_back(from);
        if self.moved.len() > MAX_MOVED
            && let Some(oldest) = self.moved.pop_front()
        {
            self.moves.remove(&oldest);
        }
    }

    fn add_event(&mut self, mut event: Event) -> io::Result<()> {
        let fate = match &mut event {
            Event::Start(start) => {
                let fate = self.rewrite_start(start);
                self.open.insert(start.call, fate);
                Some(fate)
            }
            Event::Message { call, .. } => self.open.get(call).copied(),
            Event::End { call, .. } => self.open.remove(call),
            _ => None,
        };
        let offset = match fate.unwrap_or(Fate::Kept(0)) {
            Fate::Discarded => return Ok(()),
            Fate::TimesOnly(_) if matches!(event, Event::Message { .. }) => return Ok(()),
            Fate::Kept(offset) | Fate::TimesOnly(offset) => offset,
        };
        event.map_times(|time| time.saturating_add_signed(offset));
        self.timeline.push(&event)
    }

    fn rewrite_start(&mut self, start: &mut Start) -> Fate {
        if self.moves.contains_key(&start.call) {
            return Fate::Discarded;
        }
        let role = self.operations.role_of(start.route);
        if role.is_some_and(|role| !role.is_span) {
            self.complete_tapped(start);
            return Fate::Kept(0);
        }
        let mut offset = 0;
        if let Some(&parent) = start.parent.and_then(|parent| self.moves.get(&parent)) {
            start.parent = Some(parent.id);
            offset = parent.offset;
        }
        if offset != 0 {
            self.add_move(start.call, Move { id: start.call, offset });
        }
        if role.is_none() {
            return Fate::Kept(offset);
        }
        // A span has not the fields that its operation now has.
        self.lone_spans += 1;
        start.dropped = true;
        Fate::TimesOnly(offset)
    }

    /// Gives a tap's call what only its twin knows.
    fn complete_tapped(&mut self, start: &mut Start) {
        let (route, weight) = self.timeline.routes[start.route as usize].clone();
        let tap = self.timeline.taps[route.tap as usize].clone();
        let Some(span) = self.twins.remove(&start.call) else {
            start.incomplete |= self.operations.traced_callers.contains(&tap.callee);
            return;
        };
        start.incomplete |= span.is_incomplete;
        let Some(parent) = span.parent else { return };
        if tap.caller.is_none() {
            let span_tap = self.timeline.routes[span.route as usize].0.tap;
            let caller = self.timeline.taps[span_tap as usize].caller.clone();
            let tap = self.timeline.tap(Tap { caller, ..tap });
            start.route = self.timeline.route(Route { tap, ..route }, weight);
        } else if start.parent.is_some() {
            return;
        }
        start.parent = Some(self.moves.get(&parent).map_or(parent, |moved| moved.id));
    }
}
