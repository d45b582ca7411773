//! The last pass: joins each execution with its calls, and hands it on.

use std::collections::BTreeSet;
use std::sync::Arc;

use seffer_proto::{OperationId, Status};
use seffer_trace::Call;

use super::census::Findings;
use super::routes::{Route, Routes, slot};
use super::survey::Survey;
use super::tracker::{Tracked, Tracker};
use super::{Attributed, Cause, Flaw};
use crate::execution::{Exchange, Execution};

/// An execution in doubt holds calls of so many bytes at most. One that never ends would otherwise
/// collect its share of all guesses.
const MAX_GUESSED_BYTES: usize = 16 << 20;

pub(super) struct Gatherer<'a> {
    survey: &'a Survey,
    findings: &'a Findings,
    tracker: Tracker<'a, Notes>,
    /// By replica.
    counts: Vec<Counts>,
    /// What the calls' numbers start from.
    first_number: usize,
    links: Links,
}

/// Counters of a replica. Those that change while an execution runs say what it overlaps.
#[derive(Clone, Copy, Default)]
struct Counts {
    begun: u64,
    running: u64,
    guesses: u64,
}

#[derive(Default)]
struct Notes {
    cause: Cause,
    prompted: bool,
    /// Its replica's, once it had begun.
    counts: Counts,
    /// From its end on.
    ended: Option<Attributed>,
    children: Vec<Exchange>,
    child_bytes: usize,
}

/// How calls were placed, by the numbers of routes.
#[derive(Default)]
pub(super) struct Links {
    with_context: BTreeSet<usize>,
    /// The parent's route and the call's.
    by_time: BTreeSet<(usize, usize)>,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(
        survey: &'a Survey,
        findings: &'a Findings,
        routes: &'a mut Routes,
        first_number: usize,
    ) -> Self {
        let (tracker, (counts, links)) = (Tracker::new(survey, routes), Default::default());
        Self { survey, findings, tracker, counts, first_number, links }
    }

    pub(super) fn begin(&mut self, call: &Call) {
        let Some((number, mut cause)) = self.tracker.begin(call) else { return };
        let route = self.tracker.get(number).route.clone();
        let mut prompted = cause == Cause::Outside;
        if let Some((at, calling)) = cause.parent().zip(route.calling) {
            let parent = self.tracker.get(at);
            if matches!(cause, Cause::Context(_)) {
                self.links.with_context.insert(route.number);
            } else if parent.dropped {
            } else if self.findings.is_timer(call, calling.place, parent.route.serving.place) {
                cause = Cause::Background;
            } else {
                self.links.by_time.insert((parent.route.number, route.number));
            }
            if cause != Cause::Background {
                prompted = parent.notes.prompted;
                self.tracker.hold(at);
            }
            slot(&mut self.counts, calling.replica).guesses +=
                u64::from(matches!(cause, Cause::Guess(_)));
        }
        let counts = slot(&mut self.counts, route.serving.replica);
        if cause != Cause::Standing {
            (counts.begun, counts.running) = (counts.begun + 1, counts.running + 1);
        }
        self.tracker.get(number).notes =
            Notes { cause, prompted, counts: *counts, ..Notes::default() };
    }

    pub(super) fn end(&mut self, call: Call) {
        let Some(number) = self.tracker.end(&call) else { return };
        let tracked = self.tracker.get(number);
        let (Notes { cause, prompted, counts, .. }, replica) =
            (&tracked.notes, tracked.route.serving.replica);
        let (cause, prompted, before, now) =
            (*cause, *prompted, *counts, &mut self.counts[replica]);
        now.running -= u64::from(cause != Cause::Standing);
        // Where time decides, every execution that overlaps another is in doubt, whether or not it
        // made a call: keeping those that made none would make calls look rarer than they are.
        let overlaps = before.running > 1 || now.begun > before.begun;
        let is_guessed = now.guesses > before.guesses;
        let flaw = if cause == Cause::Standing {
            None
        } else if is_guessed || overlaps && self.findings.relies_on_time(replica) {
            Some(Flaw::Overlap)
        } else if self.survey.meets_gap(&call) || call.status.is_none() {
            // Without a status, reading stopped earlier than in the survey, at a damaged message.
            Some(Flaw::Gap)
        } else if call.incomplete {
            Some(Flaw::Incomplete)
        } else {
            None
        };

        let exchange = Exchange {
            number: self.first_number + number,
            status: call.status.unwrap_or(Status::UNKNOWN),
            operation: call.operation,
            request: Arc::new(call.request),
            reply: Arc::new(call.reply),
            start: call.start,
            end: call.end,
            transit: 0,
        };
        let bytes = exchange.footprint();
        if let Some(parent) = cause.parent() {
            let seen = call.caller_time.unwrap_or(call.start..call.end);
            let served = (call.end - call.start).saturating_add(call.waited);
            let transit = seen.end.saturating_sub(seen.start).saturating_sub(served);
            self.adopt(
                parent,
                Exchange { start: seen.start, end: seen.end, transit, ..exchange.clone() },
                bytes,
            );
        }
        let execution = Execution {
            number: exchange.number as u32,
            weight: call.weight,
            call: exchange,
            children: Vec::new(),
        };
        self.tracker.get(number).notes.ended = Some(Attributed {
            execution,
            bytes,
            cause,
            prompted,
            flaw,
            names_parent: call.parent.is_some(),
            caller: call.caller,
            instance: call.instance,
            is_drawn: !call.dropped && !call.surplus,
        });
    }

    fn adopt(&mut self, number: usize, child: Exchange, bytes: usize) {
        let Tracked { notes, route, dropped, .. } = self.tracker.get(number);
        let is_guessed = || {
            let running = || self.counts[route.serving.replica].guesses > notes.counts.guesses;
            notes.ended.as_ref().map_or_else(running, |ended| ended.flaw.is_some())
        };
        let is_full = notes.child_bytes > MAX_GUESSED_BYTES && is_guessed();
        if !*dropped && !is_full {
            notes.children.push(child);
            notes.child_bytes += bytes;
        }
        self.tracker.release(number);
    }

    /// Hands on the calls that are complete.
    pub(super) fn drain(&mut self, sink: &mut dyn FnMut(Attributed)) {
        while let Some(Tracked { notes, .. }) = self.tracker.next_closed() {
            let Notes { ended: Some(mut ended), mut children, child_bytes, .. } = notes else {
                continue;
            };
            children.sort_unstable_by_key(|child| (child.start, child.number));
            children.shrink_to_fit();
            (ended.execution.children, ended.bytes) = (children, ended.bytes + child_bytes);
            sink(ended);
        }
        #[cfg(test)]
        super::tests::MOST_HELD.set(super::tests::MOST_HELD.get().max(self.tracker.held()));
    }

    pub(super) fn finish(mut self, sink: &mut dyn FnMut(Attributed)) -> Links {
        self.tracker.finish();
        self.drain(sink);
        self.links
    }
}

impl Links {
    /// The operations that never get context from a component that otherwise sends it, each behind
    /// an operation that time gave it to. An irregular timer would look like this.
    pub(super) fn strays(&self, routes: &Routes) -> BTreeSet<(OperationId, OperationId)> {
        let is_stray = |route: &Route| {
            let traced = self.with_context.iter().map(|&number| &routes.all[number]);
            let mut sent = traced.filter(|other| other.caller == route.caller).peekable();
            sent.peek().is_some() && sent.all(|other| other.operation != route.operation)
        };
        let operation = |number: usize| routes.all[number].operation.clone();
        let strays = self.by_time.iter().filter(|(_, call)| is_stray(&routes.all[*call]));
        strays.map(|&(parent, call)| (operation(parent), operation(call))).collect()
    }
}
