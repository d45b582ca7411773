//! Collects the events of all taps in memory, for a thread that writes them out.
//!
//! A tap never waits for the disk. When too much is unwritten, calls are counted in a gap instead.

mod call;
mod file;
mod loss;
mod sampler;
#[cfg(test)]
mod tests;
mod writer;

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use seffer_proto::Schema;
use seffer_trace::{Clock, Encoder, Event, Route, Tap};

pub(crate) use self::call::{Arrival, CallLog, Span};
pub(crate) use self::file::create_trace;
use self::loss::Loss;
use self::sampler::Sampler;
pub(crate) use self::writer::Writer;
use crate::{Config, Counts, Options};
use seffer_trace::SampleRate;

/// The number of the config's schema in the trace.
pub(crate) const CONFIG_SCHEMA: u32 = 0;
/// With this many bytes unwritten, the writer is woken early.
const URGENT_BACKLOG: usize = 1 << 20;
/// With this many, calls are lost.
const MAX_BACKLOG: usize = 8 << 20;
/// Room for a record without its digest, and for what closes the trace.
const CLOSING_BYTES: u64 = 1 << 10;

pub(crate) struct Recorder {
    zero: Instant,
    state: Mutex<State>,
    /// Wakes the writer.
    work: Condvar,
}

struct State {
    encoder: Encoder,
    /// Counts up from a random number, so that runs differ and ids are cheap to store.
    next_id: u64,
    sampler: Option<Sampler>,
    schemas: u32,
    routes: u32,
    counts: Vec<Counts>,
    /// Per tap, what the next gap will say.
    losses: Vec<Option<Loss>>,
    /// Calls that have not been passed on yet.
    queued: usize,
    zero: Instant,
    /// The bytes that the writer has been given, and the most that it may be given.
    taken: u64,
    flushes: Flushes,
    max_size: u64,
    is_full: bool,
    /// The counts at the moment when the trace was closed.
    closed: Option<Vec<Counts>>,
}

/// The trace's next bytes.
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    /// How many calls of the whole run had ended by then.
    ended_calls: u64,
    is_last: bool,
}

/// Keeps [`Recorder::is_busy`] true while a call waits to be passed on.
pub(crate) struct Queued<'a>(&'a Recorder);

impl Recorder {
    pub(crate) fn new(config: &Config, options: &Options) -> Self {
        let (zero, wall_time) =
            (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let run = RandomState::new().hash_one(wall_time);
        let mut encoder = Encoder::default();
        let clock = Clock::new(format!("agent-{run:016x}").into(), wall_time.as_nanos() as u64);
        encoder.push(&Event::Clock(clock));
        encoder.push(&Event::Schema(Cow::Borrowed(&config.schema)));
        for tap in &config.taps {
            let mut declaration = Tap::new(tap.caller.clone(), tap.callee.clone());
            declaration.caller_instance = tap.caller_instance.clone();
            declaration.instance = tap.instance.clone();
            encoder.push(&Event::Tap(declaration));
        }
        let rate = options.sample.filter(|rate| rate.share() < 1.0);
        if let Some(rate) = rate {
            encoder.push(&Event::Sampling { rate: rate.share() });
        }
        let (counts, losses) = config.taps.iter().map(|_| (Counts::default(), None)).unzip();
        let state = State {
            encoder,
            next_id: run,
            sampler: rate.map(|rate| Sampler::new(rate, &config.taps, run)),
            schemas: CONFIG_SCHEMA + 1,
            routes: 0,
            counts,
            losses,
            queued: 0,
            zero,
            taken: 0,
            flushes: Flushes::default(),
            max_size: options.max_size.unwrap_or(u64::MAX),
            is_full: false,
            closed: None,
        };
        Self { zero, state: Mutex::new(state), work: Condvar::new() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.lock().is_full
    }

    /// Nanoseconds since the recording began.
    pub(crate) fn now(&self) -> u64 {
        self.zero.elapsed().as_nanos() as u64
    }

    /// Declares a further schema, and returns its number.
    pub(crate) fn declare_schema(&self, schema: &Schema) -> u32 {
        let mut state = self.lock();
        state.push(&Event::Schema(Cow::Borrowed(schema)));
        state.schemas += 1;
        state.schemas - 1
    }

    /// Declares a route, and returns its number.
    pub(crate) fn declare(&self, route: Route) -> u32 {
        let mut state = self.lock();
        state.push(&Event::Route(route));
        state.routes += 1;
        state.routes - 1
    }

    /// Notes the CPU time that a tap's callee used. Like a call, it is lost if writing is behind.
    pub(crate) fn cpu(&self, tap: u32, time: Range<u64>, used: u64) {
        let mut state = self.lock();
        if state.encoder.backlog() < MAX_BACKLOG {
            state.push(&Event::Cpu { tap, start: time.start, end: time.end, used });
        }
    }

    pub(crate) fn queued(&self) -> Queued<'_> {
        self.lock().queued += 1;
        Queued(self)
    }

    pub(crate) fn count(&self, tap: u32, counter: fn(&mut Counts) -> &mut u64) {
        *counter(&mut self.lock().counts[tap as usize]) += 1;
    }

    pub(crate) fn counts(&self) -> Vec<Counts> {
        let state = self.lock();
        state.closed.as_ref().unwrap_or(&state.counts).clone()
    }

    /// Whether any call is open or queued.
    pub(crate) fn is_busy(&self) -> bool {
        let state = self.lock();
        state.queued > 0 || state.counts.iter().any(|counts| counts.open > 0)
    }

    /// Ends the trace. What happens to a call after this is not recorded.
    pub(crate) fn close(&self) {
        self.lock().close();
        self.work.notify_one();
    }

    /// Wakes the writer, and gives a ticket for [`Self::is_flushed`].
    pub(crate) fn ask_for_flush(&self) -> u64 {
        let mut state = self.lock();
        state.flushes.asked += 1;
        self.work.notify_one();
        state.flushes.asked
    }

    pub(crate) fn is_flushed(&self, ticket: u64) -> bool {
        self.lock().flushes.written >= ticket
    }

    /// Says that all that was taken is written.
    fn note_written(&self) {
        let flushes = &mut self.lock().flushes;
        flushes.written = flushes.taken;
    }

    pub(crate) fn take(&self) -> Batch {
        let mut state = self.lock();
        state.push_gaps();
        state.flushes.taken = state.flushes.asked;
        let ended_calls = state.counts.iter().map(|counts| counts.calls - counts.open).sum();
        let bytes = state.encoder.take();
        state.taken += bytes.len() as u64;
        Batch { bytes, ended_calls, is_last: state.closed.is_some() }
    }

    /// Sleeps for `period`, or until the trace is closed or has a backlog of `bytes`.
    fn wait(&self, period: Duration, bytes: usize) {
        let is_idle = |state: &mut State| {
            let is_asked = bytes < usize::MAX && state.flushes.asked > state.flushes.taken;
            state.closed.is_none() && state.encoder.backlog() < bytes && !is_asked
        };
        drop(self.work.wait_timeout_while(self.lock(), period, is_idle));
    }

    fn is_closed(&self) -> bool {
        self.lock().closed.is_some()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How many flushes have come so far.
#[derive(Default)]
struct Flushes {
    asked: u64,
    taken: u64,
    written: u64,
}

impl State {
    fn push(&mut self, event: &Event) {
        if self.closed.is_some() {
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
        let added = self.encoder.extra_bytes(event) + event.digest_len();
        let size = self.taken + (self.encoder.backlog() + added) as u64;
        // Closing writes gaps, so they must always fit.
        size + CLOSING_BYTES <= self.max_size || matches!(event, Event::Gap { .. })
    }

    fn close(&mut self) {
        if self.closed.is_none() {
            let time = self.zero.elapsed().as_nanos() as u64;
            self.losses.iter_mut().flatten().for_each(|loss| loss.cut(time));
            self.push_gaps();
            self.encoder.push(&Event::Close { time });
            self.closed = Some(self.counts.clone());
        }
    }

    fn push_gaps(&mut self) {
        for tap in 0..self.losses.len() {
            if let Some(loss) = self.losses[tap].take_if(|loss| loss.is_over()) {
                self.push(&loss.into_gap(tap as u32));
            }
        }
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.lock().queued -= 1;
    }
}
