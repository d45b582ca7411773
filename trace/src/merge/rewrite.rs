//! Puts the events of all recordings on the timeline, with its clock and its numbers for taps and
//! routes, and applies each call's [`Link`].

use std::io;

use super::links::Links;
use super::recording::RecordingInfo;
use super::sorter::Sorter;
use super::summary::{Link, decode, tag};
use super::timeline::Timeline;
use crate::file::record::each_event;
use crate::{Event, Route, Start};

pub(super) fn write_calls(
    calls: Sorter,
    recordings: &[RecordingInfo],
    links: &Links,
    timeline: &mut Timeline,
) -> io::Result<()> {
    // Silent taps are declared too, so that readers can warn of them.
    for recording in recordings {
        for (tap, number) in recording.taps.iter().zip(0..) {
            if !recording.used_taps.contains(&number) {
                timeline.tap(tap.clone());
            }
        }
    }
    let mut rewriter = Rewriter { recordings, links, timeline, link: None, now: 0 };
    let mut current_call = None;
    calls.drain(|[recording, id, tag], records| {
        if current_call.replace((recording, id)) != Some((recording, id)) {
            rewriter.link = None;
            rewriter.now = 0;
        }
        let recording = recording as usize;
        match (tag, rewriter.link) {
            (tag::TAP_EVENT, _) => {
                each_event(records, |event| rewriter.tap_event(recording, event))?
            }
            (_, Some(Link::Discard)) => {}
            (tag::EVENTS, _) => rewriter.call_events(recording, records)?,
            _ => rewriter.link = Some(decode(records)?),
        }
        Ok(())
    })
}

struct Rewriter<'a> {
    recordings: &'a [RecordingInfo],
    links: &'a Links,
    timeline: &'a mut Timeline,
    /// The link of the current call.
    link: Option<Link>,
    /// The time of the current call's latest event.
    now: u64,
}

impl Rewriter<'_> {
    fn to_common_clock(&self, recording: usize, event: &mut Event) {
        let zero = self.recordings[recording].zero;
        event.map_times(|time| self.links.clocks.common_time(recording, zero.saturating_add(time)));
    }

    fn tap_event(&mut self, recording: usize, mut event: Event) -> io::Result<()> {
        self.to_common_clock(recording, &mut event);
        if let Event::Gap { tap, .. } | Event::Cpu { tap, .. } = &mut event {
            *tap = self.timeline.tap(self.recordings[recording].taps[*tap as usize].clone());
        }
        self.timeline.push(&event)
    }

    fn call_events(&mut self, recording: usize, records: &[u8]) -> io::Result<()> {
        let mut events = Vec::new();
        each_event(records, |event| {
            events.push(event);
            io::Result::Ok(())
        })?;
        let has_failed =
            matches!(events.last(), Some(Event::End { status, .. }) if !status.is_ok());
        for mut event in events {
            self.to_common_clock(recording, &mut event);
            match &mut event {
                Event::Start(start) => {
                    // Calls of this route normally give way to the callee's record. So the callee's
                    // agent has lost this one, and with it the calls that it caused.
                    let is_unmatched = self.links.seen_twice.contains(&(recording, start.route));
                    start.incomplete |= is_unmatched && !has_failed;
                    self.rewrite_start(&self.recordings[recording], start);
                    self.now = start.time;
                }
                Event::Message { time, .. } | Event::End { time, .. } => {
                    self.now = self.now.max(*time);
                    *time = self.now;
                }
                _ => continue,
            }
            self.timeline.push(&event)?;
        }
        Ok(())
    }

    fn rewrite_start(&mut self, recording: &RecordingInfo, start: &mut Start) {
        let mut tap = recording.tap_of(start.route).clone();
        if let Some(link @ (Link::SameAs(other) | Link::ChildOf(other))) = self.link {
            let other_tap = self.recordings[other.recording].tap_of(other.route).clone();
            let [other_start, other_end] = [other.start, other.end]
                .map(|time| self.links.clocks.common_time(other.recording, time));
            start.time = start.time.max(other_start.saturating_add(1));
            if matches!(link, Link::SameAs(_)) {
                tap.caller = other_tap.caller;
                tap.caller_instance = other_tap.caller_instance;
                start.parent = other.parent;
                start.caller_time = Some([other_start, other_end]);
            } else if tap.caller.is_none() {
                tap.caller = Some(other_tap.callee);
                tap.caller_instance = other_tap.instance;
            }
        }
        let route = &recording.routes[start.route as usize];
        let weight = route.weight.unwrap_or(1.0) / recording.sample_rate.unwrap_or(1.0);
        let tap = self.timeline.tap(tap);
        start.route = self.timeline.route(Route { tap, ..route.clone() }, weight);
    }
}
