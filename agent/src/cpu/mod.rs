//! Samples the CPU time of components, and records how much they used between two samples.
//!
//! ```text
//! time        0    20   40   60
//! CPU time    5    5    5    12
//! recorded    0..40 used 0, 40..60 used 7
//! ```

mod allowance;
mod source;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use seffer_proto::Name;

pub(crate) use self::source::CpuSource;
use self::source::CpuTime;
use crate::config::TapConfig;
use crate::options::Warn;
use crate::recorder::Recorder;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);
/// Idle periods are merged up to this length, so that a quiet night adds little to the trace.
const MAX_IDLE_NANOS: u64 = 1_000_000_000;
/// The cores that a component may use seldom change, so they are read only this often.
const ALLOWANCE_NANOS: u64 = 5_000_000_000;

/// The sampling thread. It takes a last sample when this is dropped.
pub(crate) struct CpuMonitor {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl CpuMonitor {
    /// Returns none if no tap has a source. A source that several taps name is read only once.
    pub(crate) fn spawn(taps: &[TapConfig], recorder: &Arc<Recorder>, warn: &Warn) -> Option<Self> {
        let mut meters: Vec<Meter> = Vec::new();
        for (tap, number) in taps.iter().zip(0..) {
            if let Some(source) = &tap.cpu
                && meters.iter().all(|meter| meter.source != *source)
            {
                if source.has_children() {
                    let warning = format!(
                        "the CPU time of {} leaves out the children of {source}; if they do its \
                         work, give `cgroup` in place of `pid`",
                        tap.callee
                    );
                    warn(&warning);
                    recorder.note_problem(warning);
                }
                meters.push(Meter::new(number, tap.callee.clone(), source.clone(), warn.clone()));
            }
        }
        if meters.is_empty() {
            return None;
        }
        let (stop, stopped) = mpsc::channel();
        let recorder = recorder.clone();
        let mut sample_all = move |is_last: bool| {
            for meter in &mut meters {
                let (tap, now) = (meter.tap, recorder.now());
                let millicores = meter.millicores(now);
                meter.sample(now, is_last, |time, used| recorder.cpu(tap, time, used, millicores));
            }
        };
        sample_all(false);
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                sample_all(false);
            }
            sample_all(true);
        });
        Some(Self { stop, thread: Some(thread) })
    }
}

impl Drop for CpuMonitor {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Turns the samples of one source into intervals.
struct Meter {
    tap: u32,
    component: Name,
    source: CpuSource,
    /// The time and the value of the last sample, unless that failed.
    last: Option<(u64, CpuTime)>,
    /// The end of the last reported interval. From there to the last sample the component was idle.
    reported: u64,
    has_failed: bool,
    /// When the cores that it may use are next read, and their thousandths.
    allowance: (u64, u64),
    warn: Warn,
}

impl Meter {
    fn new(tap: u32, component: Name, source: CpuSource, warn: Warn) -> Self {
        Self {
            tap,
            component,
            source,
            last: None,
            reported: 0,
            has_failed: false,
            allowance: (0, 0),
            warn,
        }
    }

    /// The thousandths of a core that the component may use, or 0 if that is not known.
    fn millicores(&mut self, now: u64) -> u64 {
        if now >= self.allowance.0 {
            let cores = self.source.available_cores().unwrap_or(0.0);
            self.allowance = (now + ALLOWANCE_NANOS, (cores * 1000.0).round() as u64);
        }
        self.allowance.1
    }

    /// Takes a sample, and reports each interval that it completes with the nanoseconds used in it.
    fn sample(&mut self, now: u64, is_last: bool, mut report: impl FnMut(Range<u64>, u64)) {
        let current = self.read();
        let sample = current.map(|current| (now, current));
        let Some((before, previous)) = std::mem::replace(&mut self.last, sample) else {
            self.reported = now;
            return;
        };
        let used = current.and_then(|current| current.since(previous));
        if used == Some(Duration::ZERO) && !is_last && now - self.reported < MAX_IDLE_NANOS {
            return;
        }
        if self.reported < before {
            report(self.reported..before, 0);
        }
        if let Some(used) = used {
            report(before..now, used.as_nanos() as u64);
        }
        self.reported = now;
    }

    /// Reads the source, and warns the first time that this fails.
    fn read(&mut self) -> Option<CpuTime> {
        // Once a process has ended, the system may give its id to an unrelated one.
        let is_pid = matches!(self.source, CpuSource::Pid(_));
        if is_pid && self.has_failed {
            return None;
        }
        let time = self.source.read();
        if let Err(cause) = &time
            && !self.has_failed
        {
            self.has_failed = true;
            let advice = if is_pid {
                "to follow restarts, give `pid` a pid file"
            } else {
                "its readings resume when that works"
            };
            (self.warn)(&format!(
                "cannot read the CPU time of {} from {}: {cause}; {advice}",
                self.component, self.source
            ));
        }
        time.ok()
    }
}
