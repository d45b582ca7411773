//! Two ways to settle what a model leaves to chance: every way in turn, or by sampling.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Makes the choices of one run after another.
pub(super) trait Chance {
    fn choose(&mut self, probabilities: impl Iterator<Item = f64> + Clone) -> usize;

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
    fn choose(&mut self, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        if self.made == self.open.len() {
            self.open.push(probabilities.enumerate().filter(|(_, p)| *p > 0.0).collect());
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

/// A Latin hypercube: over all runs, the n-th choice falls once into each equal slice of chance.
/// Means then scatter far less than with independent draws.
pub(super) struct Sampling {
    /// A prime, so that every stride visits every slice.
    runs: u64,
    run: u64,
    made: usize,
    /// The stride and the first slice of each choice.
    orders: Vec<(u64, u64)>,
    random: Pcg64,
}

impl Sampling {
    /// About as many runs as `wanted`.
    pub(super) fn new(wanted: u64, seed: u64) -> Self {
        const PRIMES: [u64; 8] = [11, 31, 61, 127, 251, 509, 1009, 2003];
        let runs = PRIMES.into_iter().rfind(|&prime| prime <= wanted).unwrap_or(PRIMES[0]);
        Self { runs, run: 0, made: 0, orders: Vec::new(), random: Pcg64::seed_from_u64(seed) }
    }

    pub(super) fn runs(&self) -> u64 {
        self.runs
    }
}

impl Chance for Sampling {
    fn choose(&mut self, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        if self.made == self.orders.len() {
            let stride = self.random.random_range(1..self.runs);
            self.orders.push((stride, self.random.random_range(0..self.runs)));
        }
        let (stride, first) = self.orders[self.made];
        self.made += 1;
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
        self.made = 0;
        (1.0, self.run < self.runs)
    }
}
