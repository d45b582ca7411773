//! Collects the events of all taps in memory, for a thread that writes them out.
//!
//! A tap never waits for the disk. While too many bytes are unwritten, new calls are lost: the
//! trace gets only their number, and the period in which they ran (a gap).

mod call;
mod file;
mod gap;
mod names;
mod sampler;
#[cfg(test)]
mod tests;
mod writer;

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use seffer_proto::{FingerprintKey, Schema};
use seffer_trace::{CallId, Clock, Connections, Encoder, Event, Problem, Route, Tap};

pub(crate) use self::call::CallRecorder;
pub(crate) use self::file::create_trace;
use self::gap::Gap;
use self::names::Naming;
use self::sampler::Sampler;
pub(crate) use self::writer::{Output, Writer};
use crate::{Config, Counts, Options};

/// The number of the config's schema in the trace.
pub(crate) const CONFIG_SCHEMA: u32 = 0;
/// With this many bytes unwritten, the writer is woken early.
const URGENT_BACKLOG: usize = 1 << 20;
/// With this many bytes unwritten, calls are lost.
const MAX_BACKLOG: usize = 8 << 20;
/// The room below the size limit for a record without its digest, and for closing the trace.
const RESERVED_BYTES: u64 = 1 << 10;

/// What a tap knows of a call before it forwards the call.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallInfo {
    pub(crate) tap: u32,
    pub(crate) route: u32,
    pub(crate) kind: CallKind,
    /// When the call arrived, if it then had to queue at a gate.
    pub(crate) queued_since: Option<u64>,
    pub(crate) parent: Option<CallId>,
    pub(crate) trace_id: Option<u64>,
    /// The caller's `grpc-timeout` in nanoseconds.
    pub(crate) timeout: Option<u64>,
}

/// The kind of a method's calls, which tells how long they may stay open.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CallKind {
    #[default]
    Unary,
    /// A stream in one direction, or a method without a schema.
    MaybeStreaming,
    Bidirectional,
    Background,
}

impl CallKind {
    /// Whether a call may stay open for ever, so that neither a gate nor a gap waits for its end.
    pub(crate) fn is_open_ended(self) -> bool {
        matches!(self, Self::Bidirectional | Self::Background)
    }
}

pub(crate) struct Recorder {
    pub(crate) fingerprint_key: FingerprintKey,
    pub(crate) naming: Arc<Naming>,
    epoch: Instant,
    state: Mutex<State>,
    wake_writer: Condvar,
}

struct State {
    encoder: Encoder,
    /// Its locks are taken under this one, and never the other way round.
    naming: Arc<Naming>,
    /// Call ids count up from a random number, so that they differ between runs but compress well.
    next_id: u64,
    sampler: Option<Sampler>,
    schemas: u32,
    routes: u32,
    counts: Vec<Counts>,
    /// For each tap, the gap that is not in the trace yet.
    gaps: Vec<Option<Gap>>,
    /// How many calls wait at a gate.
    queued: usize,
    epoch: Instant,
    /// How many bytes the writer has taken so far.
    taken_bytes: u64,
    max_size: u64,
    is_full: bool,
    /// Whether the writer has been told of the current backlog. Each telling is a system call.
    is_writer_woken: bool,
    flushes_requested: u64,
    flushes_done: u64,
    /// The counts at the moment when the trace was closed. None while it is open.
    final_counts: Option<Vec<Counts>>,
}

/// The trace's next bytes.
pub(crate) struct Chunk {
    pub(crate) bytes: Vec<u8>,
    /// How many calls of the whole run had ended when the chunk was taken.
    ended_calls: u64,
    /// How many flushes had been requested by then.
    flushes: u64,
    is_last: bool,
}

/// Keeps [`Recorder::is_busy`] true while a call waits at a gate.
pub(crate) struct QueuedCall<'a>(&'a Recorder);

impl Recorder {
    /// Begins a trace with the declarations of the clock, the config's schema and its taps.
    pub(crate) fn new(config: &Config, options: &Options) -> Self {
        let epoch = Instant::now();
        let wall_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let run = RandomState::new().hash_one(wall_time);
        let mut encoder = Encoder::default();
        let clock = Clock::new(format!("agent-{run:016x}").into(), wall_time.as_nanos() as u64);
        encoder.push(&Event::Clock(clock));
        encoder.push(&Event::Schema(Cow::Borrowed(&config.schema)));
        for tap in &config.taps {
            encoder.push(&Event::Tap(Tap {
                caller: tap.caller.clone(),
                callee: tap.callee.clone(),
                caller_instance: tap.caller_instance.clone(),
                instance: tap.instance.clone(),
            }));
        }
        let rate = options.sample.filter(|rate| rate.share() < 1.0);
        if let Some(rate) = rate {
            encoder.push(&Event::Sampling { rate: rate.share() });
        }
        let fingerprint_key = options.fingerprint_key.unwrap_or_else(FingerprintKey::random);
        let naming = Arc::new(Naming::new(config, fingerprint_key, run));
        let state = State {
            encoder,
            naming: naming.clone(),
            next_id: run,
            sampler: rate.map(|rate| Sampler::new(rate, &config.taps, run)),
            schemas: CONFIG_SCHEMA + 1,
            routes: 0,
            counts: vec![Counts::default(); config.taps.len()],
            gaps: vec![None; config.taps.len()],
            queued: 0,
            epoch,
            taken_bytes: 0,
            max_size: options.max_size.unwrap_or(u64::MAX),
            is_full: false,
            is_writer_woken: false,
            flushes_requested: 0,
            flushes_done: 0,
            final_counts: None,
        };
        Self {
            fingerprint_key,
            naming,
            epoch,
            state: Mutex::new(state),
            wake_writer: Condvar::new(),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.lock().is_full
    }

    /// Nanoseconds since the recording began.
    pub(crate) fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    /// Declares a further schema, and returns its number.
    pub(crate) fn declare_schema(&self, schema: &Schema) -> u32 {
        let mut state = self.lock();
        state.push(&Event::Schema(Cow::Borrowed(schema)));
        state.schemas += 1;
        state.schemas - 1
    }

    /// Declares a route, and returns its number.
    pub(crate) fn declare_route(&self, route: Route) -> u32 {
        let mut state = self.lock();
        state.push(&Event::Route(route));
        state.routes += 1;
        state.routes - 1
    }

    /// Stores a warning for everyone who reads the trace.
    pub(crate) fn note_problem(&self, warning: String) {
        self.lock().push(&Event::Problem(Problem::Other(warning)));
    }

    /// Writes the names that have proved safe, so that a trace that is cut off still has most.
    /// Unless `includes_rare`, the rare ones wait for more evidence.
    pub(crate) fn write_names(&self, includes_rare: bool) {
        let mut state = self.lock();
        if !state.is_closed() {
            for name in self.naming.due(includes_rare) {
                state.encoder.push(&name);
            }
        }
    }

    /// Records the CPU time that a tap's callee used, unless writing has fallen too far behind.
    pub(crate) fn cpu(&self, tap: u32, time: Range<u64>, used: u64, millicores: u64) {
        let mut state = self.lock();
        if state.encoder.backlog() < MAX_BACKLOG {
            state.push(&Event::Cpu { tap, start: time.start, end: time.end, used, millicores });
        }
    }

    pub(crate) fn queued(&self) -> QueuedCall<'_> {
        self.lock().queued += 1;
        QueuedCall(self)
    }

    pub(crate) fn count(&self, tap: u32, counter: fn(&mut Counts) -> &mut u64) {
        *counter(&mut self.lock().counts[tap as usize]) += 1;
    }

    pub(crate) fn counts(&self) -> Vec<Counts> {
        let state = self.lock();
        state.final_counts.as_ref().unwrap_or(&state.counts).clone()
    }

    pub(crate) fn is_busy(&self) -> bool {
        let state = self.lock();
        state.queued > 0 || state.counts.iter().any(|counts| counts.open > 0)
    }

    /// Ends the trace. What happens to a call after this is not recorded.
    pub(crate) fn close(&self) {
        self.lock().close();
        self.wake_writer.notify_one();
    }

    /// Wakes the writer, and returns a number for [`Self::is_flushed`].
    pub(crate) fn request_flush(&self) -> u64 {
        let mut state = self.lock();
        state.flushes_requested += 1;
        self.wake_writer.notify_one();
        state.flushes_requested
    }

    pub(crate) fn is_flushed(&self, flush: u64) -> bool {
        self.lock().flushes_done >= flush
    }

    /// Takes all bytes that are not written yet. `spare` is an earlier chunk's buffer.
    pub(crate) fn take(&self, spare: Vec<u8>) -> Chunk {
        let mut state = self.lock();
        state.push_finished_gaps();
        let bytes = state.encoder.take_reusing(spare);
        state.is_writer_woken = false;
        state.taken_bytes += bytes.len() as u64;
        Chunk {
            bytes,
            ended_calls: state.counts.iter().map(|counts| counts.calls - counts.open).sum(),
            flushes: state.flushes_requested,
            is_last: state.is_closed(),
        }
    }

    /// Blocks for `period`, or until the trace is closed or `is_due` holds.
    fn wait(&self, period: Duration, is_due: fn(&State) -> bool) {
        let is_idle = |state: &mut State| !state.is_closed() && !is_due(state);
        drop(self.wake_writer.wait_timeout_while(self.lock(), period, is_idle));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }
}

impl State {
    fn is_closed(&self) -> bool {
        self.final_counts.is_some()
    }

    /// Appends an event, or closes the trace if the event would exceed the size limit.
    fn push(&mut self, event: &Event) {
        if self.is_closed() {
            return;
        }
        if self.has_room_for(event) {
            self.encoder.push(event);
        } else {
            self.is_full = true;
            self.close();
        }
    }

    fn has_room_for(&self, event: &Event) -> bool {
        let added = self.encoder.extra_bytes(event) + event.digest_bytes();
        let size = self.taken_bytes + (self.encoder.backlog() + added) as u64;
        // Closing the trace writes the open gaps, so a gap must always fit.
        size + RESERVED_BYTES <= self.max_size || matches!(event, Event::Gap { .. })
    }

    fn close(&mut self) {
        if !self.is_closed() {
            let time = self.epoch.elapsed().as_nanos() as u64;
            for gap in self.gaps.iter_mut().flatten() {
                gap.cut_off(time);
            }
            self.push_finished_gaps();
            for name in self.naming.due(true) {
                self.encoder.push(&name);
            }
            for (counts, tap) in self.counts.iter().zip(0..) {
                let connections = Connections {
                    opened: counts.connections,
                    unread: counts.unrecorded_connections,
                };
                self.encoder.push(&Event::Connections { tap, connections });
            }
            self.encoder.push(&Event::Close { time });
            self.final_counts = Some(self.counts.clone());
        }
    }

    fn push_finished_gaps(&mut self) {
        for tap in 0..self.gaps.len() {
            if let Some(gap) = self.gaps[tap].take_if(|gap| gap.is_over()) {
                self.push(&gap.into_event(tap as u32));
            }
        }
    }
}

impl Drop for QueuedCall<'_> {
    fn drop(&mut self) {
        self.0.lock().queued -= 1;
    }
}
