//! Records the start, the messages and the end of one call.

use seffer_proto::wire::Digest;
use seffer_proto::{Side, Status};
use seffer_trace::{CallId, Event, Start};

use super::gap::Gap;
use super::sampler::Retention;
use super::{CallInfo, MAX_BACKLOG, Recorder, State, URGENT_BACKLOG};

/// Callers round their timeouts up, so they give up a little before the deadline that they sent.
/// A cancellation counts as a timeout within this time plus a fiftieth of the timeout.
const DEADLINE_SLACK_NANOS: u64 = 5_000_000;

/// Records a call that has started. The call stays unfinished unless [`Self::end`] is called.
pub(crate) struct CallRecorder<'a> {
    recorder: &'a Recorder,
    info: CallInfo,
    start: Start,
    retention: Retention,
    /// Whether the call is only counted in a gap, because writing fell behind.
    is_lost: bool,
}

impl Recorder {
    /// Gives a call its id, and records that it starts now.
    pub(crate) fn start(&self, info: CallInfo) -> CallRecorder<'_> {
        self.start_in(&mut self.lock(), info)
    }

    /// Works like [`Self::start`] for a call whose whole request has arrived.
    pub(crate) fn start_with(&self, info: CallInfo, request: Digest) -> CallRecorder<'_> {
        let state = &mut self.lock();
        let mut call = self.start_in(state, info);
        call.message_at(state, call.start.time, Side::Request, request);
        call
    }

    fn start_in(&self, state: &mut State, info: CallInfo) -> CallRecorder<'_> {
        state.next_id = state.next_id.wrapping_add(1);
        let State { sampler, next_id, .. } = &mut *state;
        let retention = match sampler {
            Some(sampler) => sampler.begin(&info, next_id),
            None => Retention::Full { is_surplus: false },
        };
        let now = self.now();
        let arrived = info.queued_since.unwrap_or(now);
        let start = Start {
            waited: now - arrived,
            parent: info.parent,
            trace_id: info.trace_id,
            deadline: info.timeout.map(|timeout| arrived.saturating_add(timeout)),
            dropped: !matches!(retention, Retention::Full { .. }),
            surplus: retention == Retention::Full { is_surplus: true },
            ..Start::new(CallId(state.next_id), now, info.route)
        };
        let mut call = CallRecorder { recorder: self, info, start, retention, is_lost: false };
        if retention != Retention::Nothing {
            call.push_or_lose(state, &Event::Start(start));
        }
        // Counting comes last, so that the final counts leave out a call that finds the trace full.
        let counts = &mut state.counts[info.tap as usize];
        counts.calls += 1;
        counts.open += 1;
        counts.dropped += u64::from(start.dropped && !call.is_lost);
        call
    }
}

impl CallRecorder<'_> {
    pub(crate) fn id(&self) -> CallId {
        self.start.call
    }

    /// Whether the call's messages are recorded.
    pub(crate) fn is_kept(&self) -> bool {
        !self.start.dropped && !self.is_lost
    }

    pub(crate) fn message(&mut self, side: Side, digest: Digest) {
        if self.is_kept() {
            let time = self.recorder.now();
            self.message_at(&mut self.recorder.lock(), time, side, digest);
        }
    }

    pub(crate) fn end(self, status: Status) {
        let state = &mut self.recorder.lock();
        self.end_at(state, self.recorder.now(), status);
    }

    /// Works like [`Self::end`] for a call that ends with its `reply`.
    pub(crate) fn end_with(mut self, status: Status, reply: Digest) {
        let state = &mut self.recorder.lock();
        let time = self.recorder.now();
        self.message_at(state, time, Side::Reply, reply);
        self.end_at(state, time, status);
    }

    fn message_at(&mut self, state: &mut State, time: u64, side: Side, digest: Digest) {
        if !self.is_kept() {
            return;
        }
        let call = self.id();
        self.push_or_lose(state, &Event::Message { call, time, side, digest });
        if self.is_lost {
            state.push(&Event::Abandon { call });
        }
    }

    fn end_at(&self, state: &mut State, time: u64, mut status: Status) {
        let tap = self.info.tap as usize;
        if status == Status::CANCELLED && self.is_near_deadline(time) {
            status = Status::DEADLINE_EXCEEDED;
        }
        if let Some(sampler) = &mut state.sampler {
            sampler.end(&self.info, self.id());
        }
        if !self.is_lost && self.retention != Retention::Nothing {
            state.push(&Event::End { call: self.id(), time, status });
        } else if self.is_lost
            && !self.info.kind.is_open_ended()
            && let Some(gap) = &mut state.gaps[tap]
        {
            gap.end_call(time);
        }
        state.counts[tap].open -= 1;
        state.counts[tap].errors += u64::from(status != Status::OK);
    }

    /// Gives up on a call whose end will not be seen. A gap counts it.
    pub(crate) fn abandon(mut self) {
        if !self.is_lost && self.retention != Retention::Nothing {
            let mut state = self.recorder.lock();
            state.counts[self.info.tap as usize].dropped -= u64::from(self.start.dropped);
            state.push(&Event::Abandon { call: self.id() });
            self.lose(&mut state);
        }
        self.end(Status::OK);
    }

    fn is_near_deadline(&self, time: u64) -> bool {
        let slack = DEADLINE_SLACK_NANOS + self.info.timeout.unwrap_or(0) / 50;
        self.start.deadline.is_some_and(|deadline| time.saturating_add(slack) >= deadline)
    }

    fn push_or_lose(&mut self, state: &mut State, event: &Event) {
        let backlog = state.encoder.backlog();
        if backlog >= MAX_BACKLOG {
            return self.lose(state);
        }
        state.push(event);
        if backlog >= URGENT_BACKLOG && !std::mem::replace(&mut state.is_writer_woken, true) {
            self.recorder.wake_writer.notify_one();
        }
    }

    /// Gives up recording the call, and counts it in its tap's gap.
    fn lose(&mut self, state: &mut State) {
        self.is_lost = true;
        let tap = self.info.tap as usize;
        state.counts[tap].lost += 1;
        let gap = state.gaps[tap].get_or_insert_with(|| Gap::new(self.start.time));
        gap.add_call(self.start.time);
        if self.info.kind.is_open_ended() {
            gap.end_call(self.recorder.now());
        }
    }
}
