//! Goes through each run's batches in order: drops repeats, and makes gaps of what is missing.

use std::collections::HashMap;
use std::io;

use super::links::{Brief, Verdict};
use super::run::Run;
use crate::CallId;
use crate::Event;
use crate::batch::Head;
use crate::join::sorter::Sorter;
use crate::join::{Joined, count};
use crate::record::{Codec, each_event};
use seffer_proto::Status;
use seffer_proto::binary::Fault;

/// In the key of a call's records, after its run and id. Verdicts come before them.
pub(super) const RECORDS: u64 = 1;
/// In that of a gap or a CPU reading.
pub(super) const NOTE: u64 = 2;

/// The briefs for `links`, if there are several runs, and the records by run and call.
pub(super) fn sort(
    batches: Sorter,
    runs: &mut [Run],
    joined: &mut Joined,
) -> io::Result<(Sorter, Sorter)> {
    let (briefs, calls, current) = Default::default();
    let mut intake = Intake { runs, joined, briefs, calls, current };
    batches.drain(|_, records| {
        let (head, records) = Head::read(records)?;
        intake.add(head, records)
    })?;
    intake.end_run()?;
    Ok((intake.briefs, intake.calls))
}

struct Intake<'a> {
    runs: &'a mut [Run],
    joined: &'a mut Joined,
    briefs: Sorter,
    calls: Sorter,
    current: Current,
}

#[derive(Default)]
struct Current {
    run: usize,
    last: Option<Head>,
    /// The calls of which further parts are to come, each with the next one's number.
    open: HashMap<CallId, (Brief, u64)>,
    unreadable: u64,
    is_closed: bool,
}

/// What a batch holds.
enum Holding {
    Part { call: CallId, start: Option<Brief>, end: Option<(u64, Status)> },
    Note,
    Close,
}

impl Intake<'_> {
    fn add(&mut self, head: Head, records: &[u8]) -> io::Result<()> {
        if self.current.last.is_none_or(|last| last.run != head.run) {
            self.end_run()?;
            self.current.run = self.runs.partition_point(|run| run.id < head.run);
        }
        let last = self.current.last.replace(head);
        if last.is_some_and(|last| last.number == head.number) {
            self.joined.duplicates += 1;
            return Ok(());
        }
        let holding = self.holding(records);
        if head.number > last.map_or(0, |last| last.number) + 1 {
            let own = u64::from(head.is_last_part && matches!(holding, Ok(Holding::Part { .. })));
            let lost =
                head.calls.saturating_sub(last.map_or(0, |last| last.calls)).saturating_sub(own);
            self.add_gap(last.map_or(0, |last| last.time), head.time, lost)?;
        }
        match holding {
            Ok(Holding::Part { call, start, end }) => {
                return self.add_part(head, records, call, start, end);
            }
            Ok(Holding::Note) => {
                self.calls.push([self.current.run as u64, 0, NOTE], |out| out.extend(records))?
            }
            Ok(Holding::Close) => self.current.is_closed = true,
            // The last part of an unfinished call may be empty.
            Err(_) if records.is_empty() => {}
            Err(_) => {
                self.current.unreadable += 1;
                self.add_gap(head.time, head.time, 0)?;
            }
        }
        Ok(())
    }

    fn holding(&mut self, records: &[u8]) -> Result<Holding, Fault> {
        let (at, mut holding) = (self.current.run, None);
        let run = &mut self.runs[at];
        each_event(records, |event| {
            holding = Some(match (holding.take(), event) {
                (None, Event::Start(start)) => {
                    run.used_taps
                        .insert(run.routes.get(start.route as usize).ok_or(Fault::Invalid)?.tap);
                    Holding::Part {
                        call: start.call,
                        start: Some(Brief::new(at, run.zero, &start)),
                        end: None,
                    }
                }
                (None, Event::Message { call, .. }) => {
                    Holding::Part { call, start: None, end: None }
                }
                (None, Event::End { call, time, status }) => {
                    Holding::Part { call, start: None, end: Some((time, status)) }
                }
                (Some(Holding::Part { call, start, end: None }), event) => match event {
                    Event::Message { call: of, .. } if of == call => {
                        Holding::Part { call, start, end: None }
                    }
                    Event::End { call: of, time, status } if of == call => {
                        Holding::Part { call, start, end: Some((time, status)) }
                    }
                    _ => return Err(Fault::Invalid),
                },
                (None, Event::Gap { tap, .. } | Event::Cpu { tap, .. })
                    if (tap as usize) < run.taps.len() =>
                {
                    Holding::Note
                }
                (None, Event::Close { .. }) => Holding::Close,
                _ => return Err(Fault::Invalid),
            });
            Ok(())
        })?;
        holding.ok_or(Fault::Short)
    }

    fn add_part(
        &mut self,
        head: Head,
        records: &[u8],
        call: CallId,
        start: Option<Brief>,
        end: Option<(u64, Status)>,
    ) -> io::Result<()> {
        let run = self.current.run;
        let earlier = self.current.open.remove(&call).filter(|(_, next)| *next == head.part);
        let Some(mut brief) = start.or(earlier.map(|(brief, _)| brief)) else {
            return Verdict::Lost.push(run, call, &mut self.calls);
        };
        self.calls.push([run as u64, call.0, RECORDS], |out| out.extend(records))?;
        if !head.is_last_part {
            self.current.open.insert(call, (brief, head.part + 1));
        } else if self.runs.len() > 1 {
            brief.end = end.map_or(head.time, |(time, _)| self.runs[run].zero.saturating_add(time));
            brief.is_ok = end.is_some_and(|(_, status)| status == Status::OK);
            brief.push(&mut self.briefs)?;
        }
        Ok(())
    }

    /// Any of the run's taps may have seen what is missing.
    fn add_gap(&mut self, from: u64, to: u64, mut lost: u64) -> io::Result<()> {
        let run = &self.runs[self.current.run];
        let [start, end] = [from, to].map(|time| time.saturating_sub(run.zero));
        for tap in 0..run.taps.len() as u32 {
            let gap = Event::Gap { tap, start, end, lost: std::mem::take(&mut lost) };
            self.calls.push([self.current.run as u64, 0, NOTE], |out| {
                Codec::default().append(&gap, out)
            })?;
        }
        Ok(())
    }

    fn end_run(&mut self) -> io::Result<()> {
        let Current { run, last: Some(_), open, unreadable, is_closed } =
            std::mem::take(&mut self.current)
        else {
            return Ok(());
        };
        let title = self.runs[run].title();
        if unreadable > 0 {
            self.joined.problems.push(format!(
                "{} of {title} cannot be read without its declarations; name the trace that was collected before too",
                count(unreadable, "record")
            ));
        } else if !is_closed {
            self.joined
                .problems
                .push(format!("the end of {title} is missing: it is still running, or was killed"));
        }
        open.into_keys().try_for_each(|call| Verdict::Lost.push(run, call, &mut self.calls))
    }
}
