//! The calls that a tap has lost since its last gap.

use seffer_trace::Event;

pub(super) struct Loss {
    start: u64,
    end: u64,
    calls: u64,
    /// The gap lasts until these have ended.
    running: u64,
}

impl Loss {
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

    /// Ends the calls that are still running.
    pub(super) fn cut(&mut self, time: u64) {
        if self.running > 0 {
            (self.end, self.running) = (time, 0);
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.running == 0
    }

    pub(super) fn into_gap(self, tap: u32) -> Event<'static> {
        Event::Gap { tap, start: self.start, end: self.end, lost: self.calls }
    }
}
