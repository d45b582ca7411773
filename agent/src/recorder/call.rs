//! Records one call.

use seffer_proto::Side;
use seffer_proto::Status;
use seffer_proto::wire::Digest;
use seffer_trace::CallId;
use seffer_trace::{Event, Start};

use super::loss::Loss;
use super::sampler::Fate;
use super::{MAX_BACKLOG, Recorder, State, URGENT_BACKLOG};

/// What a tap knows of a call before it passes it on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    pub(crate) tap: u32,
    pub(crate) route: u32,
    /// When the call arrived, if a gate has held it back.
    pub(crate) held_since: Option<u64>,
    pub(crate) parent: Option<CallId>,
    pub(crate) trace_id: Option<u64>,
    /// The caller's `grpc-timeout` in nanoseconds.
    pub(crate) timeout: Option<u64>,
    pub(crate) span: Span,
}

/// How long a method's calls are expected to last.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Span {
    #[default]
    Unary,
    /// A stream in one direction, or a method without a schema.
    Unknown,
    TwoWayStream,
    Background,
}

impl Span {
    /// Such a call may stay open for ever, so neither a gate nor a gap waits for its end.
    pub(crate) fn is_open_ended(self) -> bool {
        matches!(self, Self::TwoWayStream | Self::Background)
    }
}

/// A call that has started. It stays unfinished unless [`CallLog::end`] is called.
pub(crate) struct CallLog<'a> {
    recorder: &'a Recorder,
    arrival: Arrival,
    start: Start,
    fate: Fate,
    is_lost: bool,
}

impl Recorder {
    /// Stamps the start of a call.
    pub(crate) fn start(&self, arrival: Arrival) -> CallLog<'_> {
        let mut state = self.lock();
        state.next_id = state.next_id.wrapping_add(1);
        let State { sampler, next_id, .. } = &mut *state;
        let fate = sampler
            .as_mut()
            .map_or(Fate::Kept { is_surplus: false }, |sampler| sampler.begin(&arrival, next_id));
        let mut start = Start::new(CallId(state.next_id), self.now(), arrival.route);
        start.dropped = !matches!(fate, Fate::Kept { .. });
        start.surplus = fate == Fate::Kept { is_surplus: true };
        let arrived = arrival.held_since.unwrap_or(start.time);
        start.waited = start.time - arrived;
        start.deadline = arrival.timeout.map(|timeout| arrived.saturating_add(timeout));
        (start.parent, start.trace_id) = (arrival.parent, arrival.trace_id);

        let mut log = CallLog { recorder: self, arrival, start, fate, is_lost: false };
        if fate != Fate::Dropped {
            log.push_or_lose(&mut state, &Event::Start(start));
        }
        // Afterwards, so that a call which finds the trace full is not counted as in it.
        let counts = &mut state.counts[arrival.tap as usize];
        counts.calls += 1;
        counts.open += 1;
        counts.dropped += u64::from(start.dropped && !log.is_lost);
        log
    }
}

impl CallLog<'_> {
    pub(crate) fn id(&self) -> CallId {
        self.start.call
    }

    /// Whether its messages are recorded.
    pub(crate) fn is_kept(&self) -> bool {
        !self.start.dropped && !self.is_lost
    }

    pub(crate) fn message(&mut self, side: Side, digest: Digest) {
        if !self.is_kept() {
            return;
        }
        let (call, time) = (self.id(), self.recorder.now());
        let mut state = self.recorder.lock();
        self.push_or_lose(&mut state, &Event::Message { call, time, side, digest });
        if self.is_lost {
            state.push(&Event::Abandon { call });
        }
    }

    /// Stamps the end of the call.
    pub(crate) fn end(self, status: Status) {
        let mut state = self.recorder.lock();
        let (time, tap) = (self.recorder.now(), self.arrival.tap as usize);
        let status = if status == Status::CANCELLED && self.is_due(time) {
            Status::DEADLINE_EXCEEDED
        } else {
            status
        };
        if let Some(sampler) = &mut state.sampler {
            sampler.end(&self.arrival, self.id());
        }
        if !self.is_lost && self.fate != Fate::Dropped {
            state.push(&Event::End { call: self.id(), time, status });
        } else if self.is_lost
            && !self.arrival.span.is_open_ended()
            && let Some(loss) = &mut state.losses[tap]
        {
            loss.end_call(time);
        }
        state.counts[tap].open -= 1;
        state.counts[tap].errors += u64::from(status != Status::OK);
    }

    /// Whether the deadline has come. Callers round timeouts up, so they give up a little early.
    fn is_due(&self, time: u64) -> bool {
        let slack = 5_000_000 + self.arrival.timeout.unwrap_or(0) / 50;
        self.start.deadline.is_some_and(|deadline| time.saturating_add(slack) >= deadline)
    }

    fn push_or_lose(&mut self, state: &mut State, event: &Event) {
        let backlog = state.encoder.backlog();
        if backlog >= MAX_BACKLOG {
            return self.lose(state);
        }
        state.push(event);
        if backlog >= URGENT_BACKLOG {
            self.recorder.work.notify_one();
        }
    }

    fn lose(&mut self, state: &mut State) {
        self.is_lost = true;
        let tap = self.arrival.tap as usize;
        state.counts[tap].lost += 1;
        let loss = state.losses[tap].get_or_insert_with(|| Loss::new(self.start.time));
        loss.add_call(self.start.time);
        if self.arrival.span.is_open_ended() {
            loss.end_call(self.recorder.now());
        }
    }
}
