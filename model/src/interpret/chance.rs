//! Two ways to decide what a model leaves to chance: exhaustive enumeration, and sampling.
//!
//! Both steer a series of runs of the interpreter. For two choices with the chances 0.25 and 0.5:
//!
//! ```text
//! enumeration    4 runs, one for each combination, with the weights 0.125, 0.125, 0.375 and 0.375
//! sampling       n runs of equal weight; each choice comes true in close to 25% or 50% of them
//! ```

use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Identifies a place in a model at which chance decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ChoicePoint(usize);

impl ChoicePoint {
    /// Identifies `part` by its address, which cannot change while the model is borrowed.
    pub(crate) fn at<T>(part: &T) -> Self {
        Self(std::ptr::from_ref(part).addr())
    }
}

/// Makes the random choices of a run.
pub(crate) trait Chance {
    /// Picks one of two or more `options`, each an index with its probability above 0.
    fn pick(&mut self, point: ChoicePoint, options: impl Iterator<Item = (usize, f64)>) -> usize;

    /// The index of the outcome that comes true. An outcome that is certain takes no choice.
    fn choose(
        &mut self,
        point: ChoicePoint,
        probabilities: impl Iterator<Item = f64> + Clone,
    ) -> usize {
        let mut options = probabilities.enumerate().filter(|(_, p)| *p > 0.0);
        if options.clone().nth(1).is_some() {
            self.pick(point, options)
        } else {
            options.next().map_or(0, |(index, _)| index)
        }
    }
}

/// Takes every possible sequence of choices once, by a depth-first search with backtracking.
#[derive(Default)]
pub(crate) struct Enumeration {
    /// For each choice of the current run, the options that remain. The current option is last.
    remaining: Vec<Vec<(usize, f64)>>,
    /// The number of choices that the current run has made.
    made: usize,
}

impl Enumeration {
    /// The number of runs that remain, if all of them make the same choices as the current one.
    pub(crate) fn estimated_runs(&self) -> f64 {
        self.remaining.iter().map(|options| options.len() as f64).product()
    }

    /// The probability of the current run.
    pub(crate) fn probability(&self) -> f64 {
        self.remaining.iter().filter_map(|options| options.last()).map(|(_, p)| p).product()
    }

    /// Moves on to the next run, and returns whether there is one.
    pub(crate) fn advance(&mut self) -> bool {
        while self.remaining.last().is_some_and(|options| options.len() <= 1) {
            self.remaining.pop();
        }
        self.made = 0;
        self.remaining.last_mut().and_then(Vec::pop).is_some()
    }
}

impl Chance for Enumeration {
    fn pick(&mut self, _: ChoicePoint, options: impl Iterator<Item = (usize, f64)>) -> usize {
        if self.made == self.remaining.len() {
            let mut options: Vec<_> = options.collect();
            // Always starting with the same option could keep a retry loop going for ever.
            let shift = Pcg64::seed_from_u64(self.made as u64).random_range(0..options.len());
            options.rotate_left(shift);
            self.remaining.push(options);
        }
        self.made += 1;
        self.remaining[self.made - 1].last().map_or(0, |(index, _)| *index)
    }
}

/// Latin hypercube sampling, whose means scatter far less than those of independent draws.
///
/// The range from 0 to 1 is cut into as many equal slices as there are runs. Over all runs, the
/// random number for the n-th visit to a choice point falls into each slice exactly once.
pub(crate) struct Sampling {
    /// The number of runs. It is 1 or a prime, so that every stride reaches every slice.
    pub(crate) runs: u64,
    run: u64,
    points: HashMap<ChoicePoint, Visits>,
    rng: Pcg64,
}

/// The visits to one choice point.
#[derive(Default)]
struct Visits {
    in_this_run: usize,
    /// For the n-th visit, the order in which runs take the slices: a stride and the first slice.
    orders: Vec<(u64, u64)>,
}

impl Sampling {
    /// Plans at least one run, and otherwise at most `wanted`.
    pub(crate) fn new(wanted: u64, seed: u64) -> Self {
        const PRIMES: [u64; 10] = [3, 7, 11, 31, 61, 127, 251, 509, 1009, 2003];
        let runs = PRIMES.into_iter().rfind(|&prime| prime <= wanted).unwrap_or(1);
        Self { runs, run: 0, points: HashMap::default(), rng: Pcg64::seed_from_u64(seed) }
    }

    /// Whether any choice has been made, so that another seed may give another result.
    pub(crate) fn has_chosen(&self) -> bool {
        !self.points.is_empty()
    }

    /// Moves on to the next run.
    pub(crate) fn advance(&mut self) {
        self.run += 1;
        for visits in self.points.values_mut() {
            visits.in_this_run = 0;
        }
    }
}

impl Chance for Sampling {
    fn pick(&mut self, point: ChoicePoint, options: impl Iterator<Item = (usize, f64)>) -> usize {
        let visits = self.points.entry(point).or_default();
        if visits.in_this_run == visits.orders.len() {
            let stride = self.rng.random_range(1..self.runs.max(2));
            visits.orders.push((stride, self.rng.random_range(0..self.runs)));
        }
        let (stride, first) = visits.orders[visits.in_this_run];
        visits.in_this_run += 1;
        let slice = (first + stride * self.run) % self.runs;
        let mut rest = (slice as f64 + self.rng.random::<f64>()) / self.runs as f64;
        let mut chosen = 0;
        for (index, p) in options {
            chosen = index;
            rest -= p;
            if rest < 0.0 {
                break;
            }
        }
        chosen
    }
}
