//! Seeded random choices. A change in the order of draws changes the program of every seed.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub(super) struct Random(Pcg64);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    pub(super) fn seed(&mut self) -> u64 {
        self.0.random()
    }

    pub(super) fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    /// Draws from `range`, or returns its start if it is empty.
    pub(super) fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.random_range(*range.start()..=*range.end().max(range.start()))
    }

    /// Draws a position in a list of `len` elements, unless the list is empty.
    pub(super) fn index(&mut self, len: usize) -> Option<usize> {
        Some(self.within(0..=len.checked_sub(1)? as u64) as usize)
    }

    pub(super) fn pick<'a, T>(&mut self, options: &'a [T]) -> Option<&'a T> {
        Some(&options[self.index(options.len())?])
    }

    pub(super) fn one_of<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.within(0..=N as u64 - 1) as usize]
    }

    /// Draws one of `options` with a probability in proportion to its weight.
    pub(super) fn weighted<T: Copy, const N: usize>(&mut self, options: [(u64, T); N]) -> T {
        let mut rest = self.within(1..=options.iter().map(|(weight, _)| weight).sum());
        let reached = options.iter().position(|(weight, _)| {
            rest = rest.saturating_sub(*weight);
            rest == 0
        });
        options[reached.unwrap_or_default()].1
    }
}
