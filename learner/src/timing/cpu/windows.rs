//! Divides a replica's time into windows, each with its CPU reading and the own time spent in it.

use std::collections::BTreeMap;
use std::ops::Range;

use seffer_proto::{Name, OperationId};
use seffer_trace::CpuUse;

use crate::execution::{Execution, meets_any, seconds};

/// Readings are joined into windows of at least `WINDOW` nanoseconds, and at most `MAX_WINDOWS`.
pub(super) const WINDOW: u64 = 100_000_000;
pub(super) const MAX_WINDOWS: u64 = 20_000;

/// An interval of time in one replica.
pub(super) struct Window {
    time: Range<u64>,
    /// The nanoseconds of CPU time.
    pub(super) used: u64,
    /// Whether any execution was open in it.
    pub(super) is_busy: bool,
    pub(super) work: BTreeMap<OperationId, Work>,
}

/// The work of one operation within a window.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) own_seconds: f64,
    /// The executions that began in the window.
    pub(super) executions: f64,
}

impl Window {
    pub(super) fn seconds(&self) -> f64 {
        seconds(self.time.end - self.time.start)
    }
}

/// The windows of one recording, by replica.
#[derive(Default)]
pub(crate) struct CpuWindows {
    pub(super) replicas: BTreeMap<(Name, Option<Name>), Vec<Window>>,
    pub(super) available_cores: BTreeMap<Name, f64>,
    /// How often the length of the windows was doubled, to keep them few.
    doublings: u32,
}

impl CpuWindows {
    /// Adds a CPU reading. All readings must come before any work.
    pub(crate) fn add_reading(&mut self, reading: CpuUse) {
        let CpuUse { component, instance, start, end, used, cores } = reading;
        self.available_cores.extend(cores.map(|cores| (component.clone(), cores)));
        while end / (WINDOW << self.doublings) > MAX_WINDOWS {
            self.doublings += 1;
            for windows in self.replicas.values_mut() {
                for window in std::mem::take(windows) {
                    append(windows, window, WINDOW << self.doublings);
                }
            }
        }
        let windows = self.replicas.entry((component, instance)).or_default();
        let window = Window { time: start..end, used, is_busy: false, work: BTreeMap::new() };
        append(windows, window, WINDOW << self.doublings);
    }

    /// Drops the windows of `component` that meet the sorted, disjoint `gaps`, as the work in them
    /// is not known.
    pub(crate) fn drop_gaps(&mut self, component: &Name, gaps: &[Range<u64>]) {
        for (_, windows) in self.replicas.iter_mut().filter(|((of, _), _)| of == component) {
            windows.retain(|window| !meets_any(gaps, window.time.start, window.time.end));
        }
    }

    /// Adds an execution of the replica `instance`, as if there were `weight` like it.
    pub(crate) fn add_work(&mut self, instance: Option<&Name>, execution: &Execution, weight: f64) {
        let call = &execution.call;
        let replica = (call.operation.component.clone(), instance.cloned());
        let Some(windows) = self.replicas.get_mut(&replica) else { return };
        for window in during(windows, call.start..call.end) {
            window.is_busy = true;
        }
        if let [window] = during(windows, call.start..call.start + 1) {
            window.work.entry(call.operation.clone()).or_default().executions += weight;
        }
        for interval in execution.own_intervals() {
            for window in during(windows, interval.clone()) {
                let shared =
                    window.time.end.min(interval.end) - window.time.start.max(interval.start);
                let work = window.work.entry(call.operation.clone()).or_default();
                work.own_seconds += weight * seconds(shared);
            }
        }
    }
}

fn during(windows: &mut [Window], time: Range<u64>) -> &mut [Window] {
    let first = windows.partition_point(|window| window.time.end <= time.start);
    let count = windows[first..].partition_point(|window| window.time.start < time.end);
    &mut windows[first..first + count]
}

/// Joins `next` to the last window if that is shorter than `least`.
fn append(windows: &mut Vec<Window>, next: Window, least: u64) {
    match windows.last_mut() {
        Some(last)
            if last.time.end == next.time.start && last.time.end - last.time.start < least =>
        {
            last.time.end = next.time.end;
            last.used = last.used.saturating_add(next.used);
        }
        // A second source for one replica would count its work twice.
        Some(last) if last.time.end > next.time.start => {}
        _ => windows.push(next),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_readings_of_a_long_recording_are_joined_without_loss() {
        let (mut cpu, readings) = (CpuWindows::default(), 5 * MAX_WINDOWS);
        for nth in 0..readings {
            cpu.add_reading(CpuUse::new("Front".into(), nth * WINDOW..(nth + 1) * WINDOW, 7));
        }
        let windows = &cpu.replicas[&("Front".into(), None)];
        assert!((MAX_WINDOWS / 2..=MAX_WINDOWS).contains(&(windows.len() as u64)));
        assert_eq!(windows.iter().map(|window| window.used).sum::<u64>(), 7 * readings);
    }
}
