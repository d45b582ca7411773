//! Clock skew adjustment: estimates how far the clocks of recordings are apart.
//!
//! A call lies within the call that caused it, which bounds the offset between their clocks:
//!
//! ```text
//! parent 100..400, child 5000..5200:  the offset is within -4900..=-4800, so -4850 is taken
//! ```
//!
//! Clocks drift, so there is one estimate per window, with linear interpolation between them.

use std::collections::BTreeMap;

use super::summary::CallSummary;

/// The length of a window, in nanoseconds.
const WINDOW: u64 = 10_000_000_000;
/// Knots that are closer than this could make time run backwards between them.
const MIN_KNOT_DISTANCE: u64 = WINDOW / 10;

#[derive(Default)]
pub(super) struct Clocks {
    /// By the parents' recording and the children's, and then by the window on the children's clock.
    bounds: BTreeMap<(usize, usize), BTreeMap<u64, OffsetBounds>>,
    /// For each recording, the knots of its offset: a time on its clock, and what to add to it.
    knots: Vec<Vec<(u64, i64)>>,
}

/// What may be added to the times of the children in one window.
struct OffsetBounds {
    /// The start of one of the children.
    time: u64,
    least: i64,
    most: i64,
    /// How many more children end before their parents than after them, without any offset.
    surplus_inside: i64,
}

impl OffsetBounds {
    /// The estimate, which is 0 if the clocks can both be right.
    fn offset(&self) -> i64 {
        if self.least > self.most {
            // Some children outlive their parents, so only the starts are evidence.
            if self.least <= 0 && self.surplus_inside > 0 { 0 } else { self.least }
        } else if (self.least..=self.most).contains(&0) {
            0
        } else {
            self.least.midpoint(self.most)
        }
    }
}

impl Clocks {
    pub(super) fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub(super) fn add(&mut self, parent: &CallSummary, child: &CallSummary) {
        let least = parent.start.wrapping_sub(child.start) as i64;
        let most = parent.end.wrapping_sub(child.end) as i64;
        let windows = self.bounds.entry((parent.recording, child.recording)).or_default();
        let first =
            OffsetBounds { time: child.start, least, most: most.max(least), surplus_inside: 0 };
        let bounds = windows.entry(child.start / WINDOW).or_insert(first);
        bounds.least = bounds.least.max(least);
        // A parent that failed may not have waited for its child.
        if parent.is_ok {
            bounds.most = bounds.most.min(most);
            bounds.surplus_inside += most.signum();
        }
    }

    /// Grows a spanning tree over each group of linked recordings. Its root is a caller, whose clock
    /// becomes the common one, and each other recording is aligned with its neighbour in the tree.
    pub(super) fn estimate_offsets(&mut self, recordings: usize) {
        self.knots = vec![Vec::new(); recordings];
        let mut is_aligned = vec![false; recordings];
        while let Some(&(root, _)) = self.bounds.keys().find(|(parent, _)| !is_aligned[*parent]) {
            is_aligned[root] = true;
            while let Some((&(parent, child), windows)) =
                self.bounds.iter().find(|((a, b), _)| is_aligned[*a] != is_aligned[*b])
            {
                let knot = |bounds: &OffsetBounds| {
                    let child_time = bounds.time;
                    let parent_time = child_time.saturating_add_signed(bounds.offset());
                    let (time, common_time) = if is_aligned[parent] {
                        (child_time, self.common_time(parent, parent_time))
                    } else {
                        (parent_time, self.common_time(child, child_time))
                    };
                    (time, common_time.wrapping_sub(time) as i64)
                };
                let mut knots: Vec<_> = windows.values().map(knot).collect();
                knots.sort_unstable();
                knots.dedup_by(|(next, _), (last, _)| *next - *last < MIN_KNOT_DISTANCE);
                let recording = if is_aligned[parent] { child } else { parent };
                self.knots[recording] = knots;
                is_aligned[recording] = true;
            }
        }
    }

    /// Converts a time on the clock of one recording to the common clock.
    pub(super) fn common_time(&self, recording: usize, time: u64) -> u64 {
        let knots = &self.knots[recording];
        let next = knots.partition_point(|(at, _)| *at <= time);
        let offset = match (knots[..next].last(), knots.get(next)) {
            (Some(&(from, before)), Some(&(to, after))) => {
                let rise = after.saturating_sub(before) as f64;
                before.saturating_add((rise * (time - from) as f64 / (to - from) as f64) as i64)
            }
            (Some(&(_, only)), None) | (None, Some(&(_, only))) => only,
            (None, None) => 0,
        };
        time.saturating_add_signed(offset)
    }
}
