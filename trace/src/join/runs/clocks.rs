//! How far the clocks of runs are apart: a call lies within the call that caused it.

use std::collections::BTreeMap;

use super::links::Brief;

/// Clocks drift, so their distance is found anew for each stretch of so many nanoseconds.
const WINDOW: u64 = 10_000_000_000;

#[derive(Default)]
pub(super) struct Clocks {
    /// By the parents' run, the children's run and the window of the children's clock.
    bounds: BTreeMap<(usize, usize), BTreeMap<u64, Bounds>>,
    /// For each run: times of its clock, in order, and what is to be added then.
    offsets: Vec<Vec<(u64, i64)>>,
}

/// What may be added to the children's times.
struct Bounds {
    /// When one of them began.
    time: u64,
    least: i64,
    most: i64,
    /// How many more of them end before their parents than after, as the clocks stand.
    inside: i64,
}

impl Bounds {
    /// Clocks that can be right are trusted.
    fn offset(&self) -> i64 {
        match self.least <= self.most {
            true if (self.least..=self.most).contains(&0) => 0,
            true => self.least.midpoint(self.most),
            // Some children outlive their parents, so only the starts tell.
            false if self.least <= 0 && self.inside > 0 => 0,
            false => self.least,
        }
    }
}

impl Clocks {
    pub(super) fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub(super) fn add(&mut self, parent: &Brief, child: &Brief) {
        let least = parent.start.wrapping_sub(child.start) as i64;
        let most = parent.end.wrapping_sub(child.end) as i64;
        let windows = self.bounds.entry((parent.run, child.run)).or_default();
        let first = Bounds { time: child.start, least, most: most.max(least), inside: 0 };
        let bounds = windows.entry(child.start / WINDOW).or_insert(first);
        bounds.least = bounds.least.max(least);
        // A caller that fails may not have waited.
        if parent.is_ok {
            (bounds.most, bounds.inside) = (bounds.most.min(most), bounds.inside + most.signum());
        }
    }

    /// Relates each run to one that it is linked with, beginning with callers.
    pub(super) fn settle(&mut self, runs: usize) {
        self.offsets = vec![Vec::new(); runs];
        let mut is_settled = vec![false; runs];
        while let Some(&(first, _)) = self.bounds.keys().find(|(parent, _)| !is_settled[*parent]) {
            is_settled[first] = true;
            while let Some((&(parent, child), windows)) =
                self.bounds.iter().find(|((a, b), _)| is_settled[*a] != is_settled[*b])
            {
                let knot = |bounds: &Bounds| {
                    let (ours, theirs) =
                        (bounds.time, bounds.time.saturating_add_signed(bounds.offset()));
                    let (known, from, to) = if is_settled[parent] {
                        (parent, theirs, ours)
                    } else {
                        (child, ours, theirs)
                    };
                    (to, self.common(known, from).wrapping_sub(to) as i64)
                };
                let mut knots = Vec::from_iter(windows.values().map(knot));
                knots.sort_unstable();
                // Knots that are close could make time run backwards between them.
                knots.dedup_by(|next, last| next.0 - last.0 < WINDOW / 10);
                let run = if is_settled[parent] { child } else { parent };
                (self.offsets[run], is_settled[run]) = (knots, true);
            }
        }
    }

    /// A time of one run's clock, on the clock of all.
    pub(super) fn common(&self, run: usize, time: u64) -> u64 {
        let knots = &self.offsets[run];
        let next = knots.partition_point(|(at, _)| *at <= time);
        let offset = match (knots[..next].last(), knots.get(next)) {
            (Some(&(from, a)), Some(&(to, b))) => a.saturating_add(
                (b.saturating_sub(a) as f64 * (time - from) as f64 / (to - from) as f64) as i64,
            ),
            (Some(&(_, only)), None) | (None, Some(&(_, only))) => only,
            (None, None) => 0,
        };
        time.saturating_add_signed(offset)
    }
}
