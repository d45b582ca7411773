//! A period in which a tap lost calls because writing had fallen behind.

use seffer_trace::Event;

/// A gap that is not in the trace yet, and may still grow.
#[derive(Clone)]
pub(super) struct Gap {
    start: u64,
    end: u64,
    calls: u64,
    /// How many of the lost calls are still open. The gap lasts until they have all ended.
    running: u64,
}

impl Gap {
    pub(super) fn new(start: u64) -> Self {
        Self { start, end: start, calls: 0, running: 0 }
    }

    pub(super) fn add_call(&mut self, start: u64) {
        self.start = self.start.min(start);
        self.calls += 1;
        self.running += 1;
    }

    pub(super) fn end_call(&mut self, time: u64) {
        self.end = self.end.max(time);
        self.running = self.running.saturating_sub(1);
    }

    /// Ends the gap although calls are still open, because the trace is being closed.
    pub(super) fn cut_off(&mut self, time: u64) {
        if self.running > 0 {
            self.end = time;
            self.running = 0;
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.running == 0
    }

    pub(super) fn into_event(self, tap: u32) -> Event<'static> {
        Event::Gap { tap, start: self.start, end: self.end, lost: self.calls }
    }
}
