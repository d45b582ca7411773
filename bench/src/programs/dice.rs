//! Seeded choices.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub(super) struct Dice(Pcg64);

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    pub(super) fn seed(&mut self) -> u64 {
        self.0.random()
    }

    pub(super) fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    /// A range that is the wrong way round gives its start.
    pub(super) fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.random_range(*range.start()..=*range.end().max(range.start()))
    }

    pub(super) fn pick<'a, T>(&mut self, options: &'a [T]) -> Option<&'a T> {
        options.get(self.within(0..=options.len().checked_sub(1)? as u64) as usize)
    }

    pub(super) fn one_of<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.within(0..=N as u64 - 1) as usize]
    }

    /// One of `options`, each as often as its weight says.
    pub(super) fn weighted<T: Copy, const N: usize>(&mut self, options: [(u64, T); N]) -> T {
        let mut rest = self.within(1..=options.iter().map(|(weight, _)| weight).sum());
        let reached = options.iter().position(|(weight, _)| {
            rest = rest.saturating_sub(*weight);
            rest == 0
        });
        options[reached.unwrap_or_default()].1
    }
}
