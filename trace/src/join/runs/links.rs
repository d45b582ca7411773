//! Finds the calls whose parent is in another run, and among them those that are their parent.
//!
//! A call that passes the caller's sidecar and then the callee's is recorded twice. The second tap
//! finds the first one's id in `baggage`, for the same callee and method.

use std::collections::BTreeSet;
use std::io;

use super::clocks::Clocks;
use super::run::Run;
use crate::CallId;
use crate::Start;
use crate::join::sorter::Sorter;
use seffer_proto::binary::{Fault, Input, Output};

/// A call without its messages. Its times are since 1970, by its run's clock.
#[derive(Clone, Copy)]
pub(super) struct Brief {
    pub(super) run: usize,
    pub(super) id: CallId,
    pub(super) route: u32,
    pub(super) parent: Option<CallId>,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) is_ok: bool,
    is_dropped: bool,
}

/// What becomes of a call.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    /// Some of it is missing, or another record of it is kept.
    Lost,
    /// It is this call, as the callee's side saw it.
    Twin(Brief),
    /// This call caused it.
    Child(Brief),
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) clocks: Clocks,
    /// The runs and routes of the calls that another tap saw again.
    pub(super) seen_twice: BTreeSet<(usize, u32)>,
}

impl Brief {
    pub(super) fn new(run: usize, zero: u64, start: &Start) -> Self {
        let Start { call: id, route, parent, dropped: is_dropped, .. } = *start;
        let start = zero.saturating_add(start.time);
        Self { run, id, route, parent, start, end: start, is_ok: false, is_dropped }
    }

    /// Files it under its id, and after that of its parent.
    pub(super) fn push(&self, briefs: &mut Sorter) -> io::Result<()> {
        briefs.push([self.id.0, 0, 0], |out| self.write(out))?;
        self.parent
            .iter()
            .try_for_each(|parent| briefs.push([parent.0, 1, self.start], |out| self.write(out)))
    }

    fn write(&self, out: &mut Vec<u8>) {
        let flags = u64::from(self.is_ok)
            | u64::from(self.is_dropped) << 1
            | u64::from(self.parent.is_some()) << 2;
        let parent = self.id.0.wrapping_sub(self.parent.unwrap_or(self.id).0);
        let duration = self.end.saturating_sub(self.start);
        out.varints(&[
            self.run as u64,
            self.id.0,
            self.route.into(),
            parent,
            self.start,
            duration,
            flags,
        ]);
    }

    fn read(input: &mut Input) -> Result<Self, Fault> {
        let [run, id, route, parent, start, duration, flags] = input.varints()?;
        Ok(Self {
            run: run as usize,
            id: CallId(id),
            route: route as u32,
            parent: (flags & 4 != 0).then(|| CallId(id.wrapping_sub(parent))),
            start,
            end: start + duration,
            is_ok: flags & 1 != 0,
            is_dropped: flags & 2 != 0,
        })
    }
}

impl Verdict {
    pub(super) fn push(self, run: usize, call: CallId, calls: &mut Sorter) -> io::Result<()> {
        calls.push([run as u64, call.0, 0], |out| {
            if let Self::Twin(other) | Self::Child(other) = self {
                out.push(matches!(self, Self::Twin(_)).into());
                other.write(out);
            }
        })
    }

    pub(super) fn read(record: &[u8]) -> Result<Self, Fault> {
        let Some((&is_twin, other)) = record.split_first() else { return Ok(Self::Lost) };
        Brief::read(&mut Input(other)).map(if is_twin == 1 { Self::Twin } else { Self::Child })
    }
}

/// Adds verdicts to `calls`.
pub(super) fn find(briefs: Sorter, runs: &[Run], calls: &mut Sorter) -> io::Result<Links> {
    let (mut links, mut parent, mut has_twin) = (Links::default(), None::<Brief>, false);
    briefs.drain(|[id, is_child, _], record| {
        let call = Brief::read(&mut Input(record))?;
        if is_child == 0 {
            (parent, has_twin) = (Some(call), false);
        }
        let Some(outer) = parent.filter(|outer| outer.id.0 == id && outer.run != call.run) else {
            return Ok(());
        };
        links.clocks.add(&outer, &call);
        if !is_same_call(&outer, &call, runs) {
            return Verdict::Child(outer).push(call.run, call.id, calls);
        }
        links.seen_twice.insert((outer.run, outer.route));
        // A proxy between the taps may try again, of which the caller knows nothing.
        if call.is_dropped || std::mem::replace(&mut has_twin, true) {
            return if call.is_dropped {
                Verdict::Lost.push(call.run, call.id, calls)
            } else {
                Ok(())
            };
        }
        Verdict::Lost.push(outer.run, outer.id, calls)?;
        Verdict::Twin(outer).push(call.run, call.id, calls)
    })?;
    links.clocks.settle(runs.len());
    Ok(links)
}

fn is_same_call(outer: &Brief, inner: &Brief, runs: &[Run]) -> bool {
    let [(first, a), (second, b)] = [outer, inner].map(|call| {
        let run = &runs[call.run];
        (run.tap_of(call.route), &run.routes[call.route as usize].method)
    });
    first.callee == second.callee && a == b && second.caller.as_ref() != Some(&first.callee)
}

impl Links {
    /// What joining may have got wrong, worded for the user.
    pub(super) fn doubts(&self, runs: &[Run]) -> BTreeSet<String> {
        let used = |run: &'_ Run| {
            Vec::from_iter(run.used_taps.iter().map(|&tap| run.taps[tap as usize].clone()))
        };
        let entries = BTreeSet::from_iter(runs.iter().enumerate().flat_map(|(at, run)| {
            used(run)
                .into_iter()
                .filter(|tap| tap.caller.is_none())
                .map(move |tap| (tap.callee, at))
        }));
        let linked = BTreeSet::from_iter(
            self.seen_twice.iter().map(|&(run, route)| &runs[run].tap_of(route).callee),
        );
        let mut doubts = BTreeSet::new();
        for (at, run) in runs.iter().enumerate() {
            for tap in
                used(run).iter().filter(|tap| tap.caller.is_some() && !linked.contains(&tap.callee))
            {
                if entries.iter().any(|(callee, other)| *callee == tap.callee && *other != at) {
                    doubts.insert(format!(
                        "two agents have taps to {}, and no call names another in `baggage`; a call that passes both counts twice unless `baggage` is on",
                        tap.callee
                    ));
                }
            }
        }
        if !self.clocks.is_empty() && runs.iter().any(|run| run.sample_rate.is_some()) {
            doubts.insert("agents that call each other sample on their own, which leaves executions incomplete; record without --sample".into());
        }
        doubts
    }
}
