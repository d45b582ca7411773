//! The bits of the values that a formula misses.

use super::Target;
use super::information::{log2, log2_gamma, sequence_bits};

/// Prices the missed values of one target. A formula mostly hits few rows or misses few, so the
/// work is that of the smaller part.
pub(super) struct Listing {
    /// How many rows have each different value.
    sizes: Vec<usize>,
    /// The sums if every row is missed.
    unexplained: Sums,
    /// How many rows of each value are in the smaller part; all 0 between calls.
    counts: Vec<usize>,
    /// The values that occur in the smaller part.
    touched: Vec<usize>,
}

/// Totals over the different values that are missed.
#[derive(Clone, Copy, Default)]
struct Sums {
    novel: f64,
    copies: f64,
    firsts: f64,
    repeats: f64,
    orders: f64,
}

impl Listing {
    pub(super) fn new(target: &Target) -> Self {
        let mut sizes = vec![0; target.literals.len()];
        target.classes.iter().for_each(|&class| sizes[class] += 1);
        let mut unexplained = Sums::default();
        for (&size, &literal) in sizes.iter().zip(&target.literals) {
            unexplained.add(1.0, size, literal, literal, target.independence);
        }
        Self { counts: vec![0; sizes.len()], sizes, unexplained, touched: Vec::new() }
    }

    /// The bits if no row is hit.
    pub(super) fn unexplained_bits(&self, target: &Target) -> f64 {
        self.unexplained.bits(target.independence)
    }

    /// The bits of the `misses` of `values`: each spelled out, or only the first of its kind and
    /// the others by reference. A value that also occurs among the hits can be pointed to there.
    pub(super) fn bits(&mut self, target: &Target, values: &[f64], misses: usize) -> f64 {
        let hits = values.len() - misses;
        let few_hits = hits < misses;
        let rows = values.iter().zip(&target.values).zip(&target.classes);
        let part = rows.filter(|((value, wanted), _)| target.gives(**wanted, **value) == few_hits);
        for (_, &class) in part.take(hits.min(misses)) {
            if self.counts[class] == 0 {
                self.touched.push(class);
            }
            self.counts[class] += 1;
        }
        let mut sums = if few_hits { self.unexplained } else { Sums::default() };
        let any_hit = 1.0 + log2(hits);
        for class in self.touched.drain(..) {
            let (size, literal) = (self.sizes[class], target.literals[class]);
            let count = std::mem::take(&mut self.counts[class]);
            let hit = if few_hits { count } else { size - count };
            if few_hits {
                sums.add(-1.0, size, literal, literal, target.independence);
            }
            let first = if hit == 0 { literal } else { literal.min(any_hit - log2(hit)) };
            sums.add(1.0, size - hit, first, literal, target.independence);
        }
        sums.bits(target.independence)
    }
}

impl Sums {
    /// Enters a value that is `missed` so often, or with a `sign` of -1 takes it back.
    #[inline]
    fn add(&mut self, sign: f64, missed: usize, first: f64, literal: f64, worth: f64) {
        if missed > 0 {
            self.novel += sign;
            self.firsts += sign * first;
        }
        if missed > 1 {
            let copies = (missed - 1) as f64;
            self.copies += sign * copies;
            self.repeats += sign * copies * worth * literal;
            self.orders += sign * log2_gamma(copies * worth + 1.0);
        }
    }

    fn bits(self, worth: f64) -> f64 {
        if self.copies == 0.0 {
            return self.firsts;
        }
        let Self { novel, copies, firsts, repeats, orders } = self;
        let again = copies * worth;
        let references = log2_gamma(again + novel) - log2_gamma(novel) - orders;
        firsts + repeats.min(sequence_bits(novel - 1.0, again) + references)
    }
}
