//! The bits of the values that a formula misses. Each is spelled out, unless it is cheaper to point to
//! an equal value: an earlier exception, or a row that the formula gives.

use super::Target;
use super::information::{log2, log2_gamma, sequence_bits};

/// Prices the missed values of one target. A formula mostly hits few rows or misses few, so the
/// work is that of the smaller part.
pub(super) struct ExceptionCode {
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
    /// How many values there are, and how many further rows repeat one of them.
    novel: f64,
    copies: f64,
    /// The bits of each value's first row, and of spelling out its further rows.
    firsts: f64,
    repeats: f64,
    /// The bits that are saved because the copies of one value have no order.
    orders: f64,
}

impl ExceptionCode {
    pub(super) fn new(target: &Target) -> Self {
        let mut sizes = vec![0; target.literals.len()];
        for &class in &target.classes {
            sizes[class] += 1;
        }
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

    /// The bits of the rows in which `values` are wrong, of which there are `misses`.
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
    /// Adds a value that is `missed` so often. With a `sign` of -1, it removes the value again.
    #[inline]
    fn add(&mut self, sign: f64, missed: usize, first: f64, literal: f64, independence: f64) {
        if missed > 0 {
            self.novel += sign;
            self.firsts += sign * first;
        }
        if missed > 1 {
            let copies = (missed - 1) as f64;
            self.copies += sign * copies;
            self.repeats += sign * copies * independence * literal;
            self.orders += sign * log2_gamma(copies * independence + 1.0);
        }
    }

    fn bits(self, independence: f64) -> f64 {
        if self.copies == 0.0 {
            return self.firsts;
        }
        let Self { novel, copies, firsts, repeats, orders } = self;
        let again = copies * independence;
        let references = log2_gamma(again + novel) - log2_gamma(novel) - orders;
        firsts + repeats.min(sequence_bits(novel - 1.0, again) + references)
    }
}
