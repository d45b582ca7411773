//! Goes through each recording's batches by their numbers. It drops repeated batches, and turns
//! missing ones into gaps.

use std::collections::HashMap;
use std::io;

use seffer_proto::Status;
use seffer_proto::binary::DecodeError;

use super::links;
use super::recording::RecordingInfo;
use super::sorter::Sorter;
use super::summary::{CallSummary, Link, tag};
use super::timeline::Timeline;
use crate::batch::BatchHeader;
use crate::file::record::{Codec, each_event};
use crate::{BatchRecords, CallId, Event, Start};
use seffer_proto::count;

/// Returns two sorters: the summaries for [`links::find`], and the events by recording and call.
pub(super) fn check(
    batches: Sorter,
    recordings: &mut [RecordingInfo],
    timeline: &mut Timeline,
) -> io::Result<(Sorter, Sorter)> {
    let mut sequencer = Sequencer {
        recordings,
        timeline,
        summaries: Sorter::default(),
        calls: Sorter::default(),
        current: Progress::default(),
    };
    batches.drain(|_, records| sequencer.add(BatchRecords::read(records)?))?;
    sequencer.end_recording()?;
    Ok((sequencer.summaries, sequencer.calls))
}

struct Sequencer<'a> {
    recordings: &'a mut [RecordingInfo],
    timeline: &'a mut Timeline,
    summaries: Sorter,
    calls: Sorter,
    current: Progress,
}

/// How far the current recording has been read.
#[derive(Default)]
struct Progress {
    recording: usize,
    previous: Option<BatchHeader>,
    /// The calls that have further parts to come, each with the number of its next part.
    open: HashMap<CallId, (CallSummary, u64)>,
    unreadable: u64,
    is_closed: bool,
}

enum BatchContent {
    Call(CallPart),
    /// A gap or a CPU reading.
    TapEvent,
    Close,
}

/// The events of one call in one batch. A large call has its start and its end in different batches.
struct CallPart {
    call: CallId,
    start: Option<Start>,
    end: Option<(u64, Status)>,
}

impl Sequencer<'_> {
    fn add(&mut self, batch: BatchRecords) -> io::Result<()> {
        let BatchRecords { header, events } = batch;
        if self.current.previous.is_none_or(|previous| previous.recording != header.recording) {
            self.end_recording()?;
            self.current.recording = self.recordings.partition_point(|r| r.id < header.recording);
        }
        let start = BatchHeader { number: 0, calls: 0, time: 0, ..header };
        let previous = self.current.previous.replace(header).unwrap_or(start);
        if previous.number == header.number {
            self.timeline.duplicates += 1;
            return Ok(());
        }
        let content = classify(events, &mut self.recordings[self.current.recording]);
        if header.number > previous.number + 1 {
            let ends_call = header.is_last_part && matches!(content, Ok(BatchContent::Call(_)));
            let lost = header.calls.saturating_sub(previous.calls).saturating_sub(ends_call.into());
            self.add_gap(previous.time, header.time, lost)?;
        }
        match content {
            Ok(BatchContent::Call(part)) => self.add_part(batch, part)?,
            Ok(BatchContent::TapEvent) => self.add_tap_event(|out| out.extend(events))?,
            Ok(BatchContent::Close) => self.current.is_closed = true,
            // The last part of an unfinished call may be empty.
            Err(_) if events.is_empty() => {}
            Err(_) => {
                self.current.unreadable += 1;
                self.add_gap(header.time, header.time, 0)?;
            }
        }
        Ok(())
    }

    fn add_part(&mut self, batch: BatchRecords, part: CallPart) -> io::Result<()> {
        let BatchRecords { header, events } = batch;
        let recording = self.current.recording;
        let zero = self.recordings[recording].zero;
        let mut summary = match (part.start, self.current.open.remove(&part.call)) {
            (Some(start), _) => CallSummary {
                recording,
                id: start.call,
                route: start.route,
                parent: start.parent,
                start: zero.saturating_add(start.time),
                end: 0,
                is_ok: false,
                is_dropped: start.dropped,
            },
            (None, Some((summary, next_part))) if next_part == header.part => summary,
            _ => return Link::Discard.attach(recording, part.call, &mut self.calls),
        };
        self.calls.push([recording as u64, part.call.0, tag::EVENTS], |out| out.extend(events))?;
        if !header.is_last_part {
            self.current.open.insert(part.call, (summary, header.part + 1));
        } else if self.recordings.len() > 1 {
            let end = part.end.map_or(header.time, |(time, _)| zero.saturating_add(time));
            summary.end = end.max(summary.start);
            summary.is_ok = part.end.is_some_and(|(_, status)| status.is_ok());
            links::index(&summary, &mut self.summaries)?;
        }
        Ok(())
    }

    /// Adds a gap at every tap, as any of them may have seen the `lost` calls. The first counts them.
    fn add_gap(&mut self, from: u64, to: u64, lost: u64) -> io::Result<()> {
        let recording = &self.recordings[self.current.recording];
        let [start, end] = [from, to].map(|time| time.saturating_sub(recording.zero));
        for tap in 0..recording.taps.len() as u32 {
            let gap = Event::Gap { tap, start, end, lost: if tap == 0 { lost } else { 0 } };
            self.add_tap_event(|out| Codec::default().append(&gap, out))?;
        }
        Ok(())
    }

    fn add_tap_event(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.calls.push([self.current.recording as u64, 0, tag::TAP_EVENT], write)
    }

    fn end_recording(&mut self) -> io::Result<()> {
        let ended = std::mem::take(&mut self.current);
        if ended.previous.is_none() {
            return Ok(());
        }
        let agent = self.recordings[ended.recording].describe_agent();
        if ended.unreadable > 0 {
            self.timeline.warn(format!(
                "{} of {agent} cannot be read without its declarations; name the trace that was collected before too",
                count(ended.unreadable, "record")
            ));
        } else if !ended.is_closed {
            self.timeline
                .warn(format!("the end of {agent} is missing: it is still running, or was killed"));
        }
        for call in ended.open.into_keys() {
            Link::Discard.attach(ended.recording, call, &mut self.calls)?;
        }
        Ok(())
    }
}

/// Says what a batch holds, and marks the tap of a starting call as used. It fails if the events do
/// not form one of the expected contents, or refer to something that was not declared.
fn classify(events: &[u8], recording: &mut RecordingInfo) -> Result<BatchContent, DecodeError> {
    let mut content = None;
    each_event(events, |event| {
        let (call, end) = match event {
            Event::Message { call, .. } => (call, None),
            Event::End { call, time, status } => (call, Some((time, status))),
            _ if content.is_some() => return Err(DecodeError::Invalid),
            first => {
                content = Some(classify_first(first, recording)?);
                return Ok(());
            }
        };
        match content.get_or_insert(BatchContent::Call(CallPart { call, start: None, end: None })) {
            BatchContent::Call(part) if part.call == call && part.end.is_none() => part.end = end,
            _ => return Err(DecodeError::Invalid),
        }
        Ok(())
    })?;
    content.ok_or(DecodeError::Truncated)
}

/// Classifies an event that can only be the first of its batch.
fn classify_first(
    event: Event,
    recording: &mut RecordingInfo,
) -> Result<BatchContent, DecodeError> {
    match event {
        Event::Start(start) => {
            let route = recording.routes.get(start.route as usize).ok_or(DecodeError::Invalid)?;
            recording.used_taps.insert(route.tap);
            Ok(BatchContent::Call(CallPart { call: start.call, start: Some(start), end: None }))
        }
        Event::Gap { tap, .. } | Event::Cpu { tap, .. } => {
            recording.taps.get(tap as usize).ok_or(DecodeError::Invalid)?;
            Ok(BatchContent::TapEvent)
        }
        Event::Close { .. } => Ok(BatchContent::Close),
        _ => Err(DecodeError::Invalid),
    }
}
