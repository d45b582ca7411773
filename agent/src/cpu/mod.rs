//! The thread that reads the CPU time of components at short intervals.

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
use self::source::Reading;
use crate::config::TapConfig;
use crate::options::Warn;
use crate::recorder::Recorder;

const PERIOD: Duration = Duration::from_millis(20);
/// Idle periods are joined up to this many nanoseconds, so that a quiet night costs little trace.
const LONGEST_IDLE: u64 = 1_000_000_000;

/// Takes a last reading when it is dropped.
pub(crate) struct CpuWatch {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl CpuWatch {
    /// None if no tap has a source. Several taps may name one, which is read once.
    pub(crate) fn spawn(taps: &[TapConfig], recorder: &Arc<Recorder>, warn: &Warn) -> Option<Self> {
        let mut meters: Vec<Meter> = Vec::new();
        for (tap, number) in taps.iter().zip(0..) {
            let is_new = |source: &CpuSource| meters.iter().all(|meter| meter.source != *source);
            if let Some(source) = tap.cpu.clone().filter(is_new) {
                meters.push(Meter::new(number, tap.callee.clone(), source, warn.clone()));
            }
        }
        if meters.is_empty() {
            return None;
        }
        let ((stop, stopped), recorder) = (mpsc::channel(), recorder.clone());
        let mut read_all = move |is_last: bool| {
            for meter in &mut meters {
                let tap = meter.tap;
                meter.read(recorder.now(), is_last, |time, used| recorder.cpu(tap, time, used));
            }
        };
        read_all(false);
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                read_all(false);
            }
            read_all(true);
        });
        Some(Self { stop, thread: Some(thread) })
    }
}

impl Drop for CpuWatch {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Turns the readings of one source into intervals.
struct Meter {
    tap: u32,
    component: Name,
    source: CpuSource,
    /// The last reading and its time, if it worked.
    last: Option<(u64, Reading)>,
    /// Where the last interval ended. From there to the last reading the component was idle.
    reported: u64,
    has_failed: bool,
    warn: Warn,
}

impl Meter {
    fn new(tap: u32, component: Name, source: CpuSource, warn: Warn) -> Self {
        Self { tap, component, source, last: None, reported: 0, has_failed: false, warn }
    }

    fn read(&mut self, now: u64, is_last: bool, mut report: impl FnMut(Range<u64>, u64)) {
        let reading = self.reading().map(|reading| (now, reading));
        let Some((before, earlier)) = std::mem::replace(&mut self.last, reading) else {
            self.reported = now;
            return;
        };
        // After a restart the counter is another, and the period between has no reading.
        let same_counter = reading.filter(|(_, reading)| reading.counter == earlier.counter);
        let used = same_counter.and_then(|(_, reading)| reading.total.checked_sub(earlier.total));
        if used == Some(Duration::ZERO) && !is_last && now - self.reported < LONGEST_IDLE {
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

    fn reading(&mut self) -> Option<Reading> {
        // The id of a process that has ended may be given to any other.
        let is_pid = matches!(self.source, CpuSource::Pid(_));
        if is_pid && self.has_failed {
            return None;
        }
        let reading = self.source.read();
        if let Err(cause) = &reading
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let outlook = match is_pid {
                true => "to follow restarts, give `pid` a pid file",
                false => "its readings resume when that works",
            };
            (self.warn)(&format!(
                "cannot read the CPU time of {} from {}: {cause}; {outlook}",
                self.component, self.source
            ));
        }
        reading.ok()
    }
}
