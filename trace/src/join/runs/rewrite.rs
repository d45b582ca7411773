//! Puts the records of all runs on the timeline, as their verdicts say.

use std::io;

use super::intake::{NOTE, RECORDS};
use super::links::{Links, Verdict};
use super::run::Run;
use crate::join::sorter::Sorter;
use crate::join::timeline::Timeline;
use crate::record::each_event;
use crate::{Event, Route, Start};
use seffer_proto::Status;

pub(super) fn all(
    calls: Sorter,
    runs: &[Run],
    links: &Links,
    timeline: &mut Timeline,
) -> io::Result<()> {
    for run in runs {
        let silent = run.taps.iter().zip(0..).filter(|(_, number)| !run.used_taps.contains(number));
        silent.for_each(|(tap, _)| _ = timeline.tap(tap.clone()));
    }
    let mut writer = Writer { runs, links, timeline, call: None, verdict: None, now: 0 };
    calls.drain(|[run, id, tag], records| {
        if writer.call.replace((run, id)) != Some((run, id)) {
            (writer.verdict, writer.now) = (None, 0);
        }
        match (tag, writer.verdict) {
            (NOTE, _) => each_event(records, |event| writer.note(run as usize, event)),
            (_, Some(Verdict::Lost)) => Ok(()),
            (RECORDS, _) => writer.part(run as usize, records),
            _ => Verdict::read(records)
                .map(|verdict| writer.verdict = Some(verdict))
                .map_err(Into::into),
        }
    })
}

struct Writer<'a> {
    runs: &'a [Run],
    links: &'a Links,
    timeline: &'a mut Timeline,
    /// The current call's run and id, its verdict, and the time of its last event.
    call: Option<(u64, u64)>,
    verdict: Option<Verdict>,
    now: u64,
}

impl Writer<'_> {
    fn common(&self, run: usize, time: u64) -> u64 {
        self.links.clocks.common(run, self.runs[run].zero.saturating_add(time))
    }

    fn note(&mut self, run: usize, mut event: Event) -> io::Result<()> {
        event.retime(|time| self.common(run, time));
        if let Event::Gap { tap, .. } | Event::Cpu { tap, .. } = &mut event {
            *tap = self.timeline.tap(self.runs[run].taps[*tap as usize].clone());
        }
        self.timeline.push(&event)
    }

    fn part(&mut self, run: usize, records: &[u8]) -> io::Result<()> {
        let mut events = Vec::new();
        each_event(records, |event| {
            events.push(event);
            io::Result::Ok(())
        })?;
        let has_failed =
            matches!(events.last(), Some(Event::End { status, .. }) if *status != Status::OK);
        for mut event in events {
            event.retime(|time| self.common(run, time));
            match &mut event {
                Event::Start(start) => self.start(run, *start, has_failed)?,
                Event::Message { time, .. } | Event::End { time, .. } => {
                    self.now = self.now.max(*time);
                    *time = self.now;
                    self.timeline.push(&event)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn start(&mut self, at: usize, mut start: Start, has_failed: bool) -> io::Result<()> {
        let (run, clocks) = (&self.runs[at], &self.links.clocks);
        let (route, mut tap) = (&run.routes[start.route as usize], run.tap_of(start.route).clone());
        // The callee's side has lost it, and with it the calls that it made.
        start.incomplete |= !has_failed && self.links.seen_twice.contains(&(at, start.route));
        if let Some(verdict @ (Verdict::Twin(other) | Verdict::Child(other))) = self.verdict {
            let theirs = self.runs[other.run].tap_of(other.route).clone();
            let time = [other.start, other.end].map(|time| clocks.common(other.run, time));
            start.time = start.time.max(time[0].saturating_add(1));
            if matches!(verdict, Verdict::Twin(_)) {
                (tap.caller, tap.caller_instance) = (theirs.caller, theirs.caller_instance);
                (start.parent, start.caller_time) = (other.parent, Some(time));
            } else if tap.caller.is_none() {
                (tap.caller, tap.caller_instance) = (Some(theirs.callee), theirs.instance);
            }
        }
        let tap = self.timeline.tap(tap);
        let weight = route.weight.unwrap_or(1.0) / run.sample_rate.unwrap_or(1.0);
        start.route = self.timeline.route(Route { tap, ..route.clone() }, weight);
        self.now = start.time;
        self.timeline.start(start)
    }
}
