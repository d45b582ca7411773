//! Yields the beginnings and ends of calls in the order of time, from a trace file or from memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use seffer_proto::{Aspect, Message, Schema, Value};
use seffer_trace::{CallId, Detail, Entry, Reader, Recording, TraceError};

/// Progress is reported after this many bytes.
const PROGRESS_BYTES: u64 = 1 << 18;

/// A sequence of entries that can be read more than once, as a [`Reader`] can.
pub(crate) trait Source {
    fn rewind(&mut self, detail: Detail) -> Result<(), TraceError>;
    fn next_entry(&mut self) -> Result<Option<Entry>, TraceError>;
    fn schema(&self) -> &Schema;
    fn sample_rate(&self) -> Option<f64>;
}

/// A trace file. `progress` is told the pass, from 1, and the bytes that it has read.
pub(crate) struct TraceSource<'a> {
    reader: &'a mut Reader,
    progress: &'a mut dyn FnMut(usize, u64),
    pass: usize,
    reported: u64,
}

impl<'a> TraceSource<'a> {
    pub(crate) fn new(reader: &'a mut Reader, progress: &'a mut dyn FnMut(usize, u64)) -> Self {
        Self { reader, progress, pass: 0, reported: 0 }
    }
}

impl Source for TraceSource<'_> {
    fn rewind(&mut self, detail: Detail) -> Result<(), TraceError> {
        self.pass += 1;
        self.reported = 0;
        (self.progress)(self.pass, 0);
        self.reader.rewind(detail)
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, TraceError> {
        let position = Reader::position(self.reader);
        if position >= self.reported + PROGRESS_BYTES {
            self.reported = position;
            (self.progress)(self.pass, self.reported);
        }
        self.reader.next().transpose()
    }

    fn schema(&self) -> &Schema {
        self.reader.schema()
    }

    fn sample_rate(&self) -> Option<f64> {
        self.reader.sample_rate()
    }
}

/// A recording in memory. Each call ends right after it begins, for a [`Timeline`] to sort.
pub(crate) struct RecordingSource {
    recording: Recording,
    /// The ids that the calls had in the recording, in the order in which they begin.
    pub(super) ids: Vec<CallId>,
    next: usize,
}

impl RecordingSource {
    pub(crate) fn new(mut recording: Recording) -> Self {
        let calls = &mut recording.calls;
        calls.append(&mut recording.dropped);
        calls.sort_by_key(|call| (call.start, Reverse(call.end)));
        // The ids in a recording need not be unique, so the calls are numbered afresh.
        let ids: Vec<_> = calls.iter().map(|call| call.id).collect();
        let new: HashMap<_, _> = ids.iter().zip((0..).map(CallId)).collect();
        for (call, id) in calls.iter_mut().zip((0..).map(CallId)) {
            call.parent = call.parent.map(|id| new.get(&id).copied().unwrap_or(CallId(u64::MAX)));
            call.id = id;
            call.end = call.end.max(call.start);
        }
        Self { recording, ids, next: 0 }
    }
}

impl Source for RecordingSource {
    fn rewind(&mut self, _: Detail) -> Result<(), TraceError> {
        self.next = 0;
        Ok(())
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, TraceError> {
        let Recording { calls, gaps, cpu, .. } = &self.recording;
        let at = self.next;
        self.next += 1;
        let Some(mut call) = calls.get(at / 2).cloned().map(Box::new) else {
            let at = at - 2 * calls.len();
            let reading = || cpu.get(at - gaps.len()).cloned().map(Entry::Cpu);
            return Ok(gaps.get(at).cloned().map(Entry::Gap).or_else(reading));
        };
        if at % 2 == 1 {
            return Ok(Some(Entry::Call(call)));
        }
        let size = call.request.aspect(Aspect::Size).number() as u64;
        call.request = Value::Message(Message::opaque(size));
        Ok(Some(Entry::Begun(call)))
    }

    fn schema(&self) -> &Schema {
        &self.recording.schema
    }

    fn sample_rate(&self) -> Option<f64> {
        self.recording.sample_rate
    }
}

/// A source's entries in the order of time.
///
/// A recorder writes entries in that order. If a source does not, the first pass breaks off and
/// measures the disorder, and later passes hold each entry back while an earlier one may follow.
pub(super) struct Timeline<'a> {
    pub(super) source: &'a mut dyn Source,
    /// If the source is out of order, the most that an entry lies before the latest beginning.
    pub(super) lag: Option<u64>,
    /// The entries that are held back, by [`Self::sort_key`] and then by position in the source.
    held: BTreeMap<(u64, bool, u64), Entry>,
    read: u64,
    latest: u64,
    latest_start: u64,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(source: &'a mut dyn Source) -> Self {
        Self { source, lag: None, held: BTreeMap::new(), read: 0, latest: 0, latest_start: 0 }
    }

    /// The share of executions that the recording kept.
    pub(super) fn sample_rate(&self) -> f64 {
        self.source.sample_rate().unwrap_or(1.0)
    }

    pub(super) fn rewind(&mut self, detail: Detail) -> Result<(), TraceError> {
        (self.latest, self.latest_start) = (0, 0);
        self.source.rewind(detail)
    }

    pub(super) fn next(&mut self) -> Result<Option<Entry>, TraceError> {
        if let Some(lag) = self.lag {
            return self.next_sorted(lag);
        }
        let entry = self.source.next_entry()?;
        if let Some((time, _)) = entry.as_ref().and_then(|entry| self.sort_key(entry)) {
            if time < self.latest {
                return self.measure_lag(time).map(|()| None);
            }
            self.latest = time;
        }
        Ok(entry)
    }

    fn measure_lag(&mut self, first: u64) -> Result<(), TraceError> {
        let mut lag = self.latest_start.saturating_sub(first);
        while let Some(entry) = self.source.next_entry()? {
            if let Some((time, _)) = self.sort_key(&entry) {
                lag = lag.max(self.latest_start.saturating_sub(time));
            }
        }
        self.lag = Some(lag);
        Ok(())
    }

    fn next_sorted(&mut self, lag: u64) -> Result<Option<Entry>, TraceError> {
        let is_due = |timeline: &Self| {
            let first = timeline.held.first_key_value();
            first.is_some_and(|((time, ..), _)| time.saturating_add(lag) < timeline.latest_start)
        };
        while !is_due(self) {
            let Some(entry) = self.source.next_entry()? else { break };
            let Some((time, is_late)) = self.sort_key(&entry) else { return Ok(Some(entry)) };
            self.read += 1;
            self.held.insert((time, is_late, self.read), entry);
        }
        Ok(self.held.pop_first().map(|(_, entry)| entry))
    }

    /// The time of a call's beginning or end, and whether it comes after the other ends at that
    /// time. Also updates `latest_start`.
    fn sort_key(&mut self, entry: &Entry) -> Option<(u64, bool)> {
        match entry {
            Entry::Begun(call) => {
                self.latest_start = self.latest_start.max(call.start);
                Some((call.start, true))
            }
            Entry::Call(call) | Entry::Dropped(call) => Some((call.end, call.end == call.start)),
            _ => None,
        }
    }
}
