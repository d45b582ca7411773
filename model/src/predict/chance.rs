//! Two ways to settle what a model leaves to chance: every way in turn, or by sampling.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::interpret::Die;

/// Makes the choices of one run after another.
pub(super) trait Chance {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize;

    /// Ends a run. Gives its weight among all runs, and whether another follows.
    fn finish_run(&mut self) -> (f64, bool);
}

/// Takes every possible sequence of choices once, depth first.
#[derive(Default)]
pub(super) struct Enumeration {
    /// At each choice of this run, the outcomes that are still to be taken, the current one last.
    open: Vec<Vec<(usize, f64)>>,
    made: usize,
}

impl Enumeration {
    /// The number of runs, if all of them had as many choices as the current one.
    pub(super) fn estimate(&self) -> f64 {
        self.open.iter().map(|outcomes| outcomes.len() as f64).product()
    }
}

impl Chance for Enumeration {
    fn choose(&mut self, _: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        if self.made == self.open.len() {
            let mut outcomes: Vec<_> =
                probabilities.enumerate().filter(|(_, p)| *p > 0.0).collect();
            // Starting with the same outcome each time could keep a retry going for ever.
            let turn = Pcg64::seed_from_u64(self.made as u64).random_range(0..outcomes.len());
            outcomes.rotate_left(turn);
            self.open.push(outcomes);
        }
        self.made += 1;
        self.open[self.made - 1].last().map_or(0, |(position, _)| *position)
    }

    fn finish_run(&mut self) -> (f64, bool) {
        let weight = self.open.iter().filter_map(|open| open.last()).map(|(_, p)| p).product();
        while self.open.last().is_some_and(|outcomes| outcomes.len() <= 1) {
            self.open.pop();
        }
        self.made = 0;
        (weight, self.open.last_mut().and_then(Vec::pop).is_some())
    }
}

/// A Latin hypercube: over all runs, the n-th throw of each die falls once into each equal slice.
/// Means then scatter far less than with independent draws.
pub(super) struct Sampling {
    /// 1 or a prime, so that every stride visits every slice.
    runs: u64,
    run: u64,
    /// For each die: its throws in this run, and the stride and first slice of each throw.
    dice: HashMap<Die, (usize, Vec<(u64, u64)>)>,
    random: Pcg64,
}

impl Sampling {
    /// About as many runs as `wanted`.
    pub(super) fn new(wanted: u64, seed: u64) -> Self {
        const PRIMES: [u64; 11] = [1, 3, 7, 11, 31, 61, 127, 251, 509, 1009, 2003];
        let runs = PRIMES.into_iter().rfind(|&prime| prime <= wanted).unwrap_or(PRIMES[0]);
        Self { runs, run: 0, dice: HashMap::new(), random: Pcg64::seed_from_u64(seed) }
    }

    pub(super) fn runs(&self) -> u64 {
        self.runs
    }
}

impl Chance for Sampling {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        let (thrown, orders) = self.dice.entry(die).or_default();
        if *thrown == orders.len() {
            let stride = self.random.random_range(1..self.runs.max(2));
            orders.push((stride, self.random.random_range(0..self.runs)));
        }
        let (stride, first) = orders[*thrown];
        *thrown += 1;
        let slice = (first + stride * self.run) % self.runs;
        let mut rest = (slice as f64 + self.random.random::<f64>()) / self.runs as f64;
        let mut chosen = 0;
        for (position, p) in probabilities.enumerate().filter(|(_, p)| *p > 0.0) {
            chosen = position;
            rest -= p;
            if rest < 0.0 {
                break;
            }
        }
        chosen
    }

    fn finish_run(&mut self) -> (f64, bool) {
        self.run += 1;
        self.dice.values_mut().for_each(|(thrown, _)| *thrown = 0);
        (1.0, self.run < self.runs)
    }
}
