//! A classification tree (CART) that gives probabilities. A split must save more nats than it takes
//! to describe it.
//!
//! ```text
//! len(docs) - sum(len(Put.docs)) <= 0
//! ├─ no:   Put 100%
//! └─ yes:  flush <= 0
//!          ├─ no:   Commit 100%
//!          └─ yes:  end 100%
//! ```

/// No leaf is deeper than this.
const MAX_DEPTH: usize = 8;
/// A node's probabilities are smoothed with this many rows that follow those of its parent.
const INHERITED_ROWS: f64 = 0.5;
/// What a split costs in nats, beside the choice of its feature and its threshold.
const SPLIT_COST: f64 = 2.0;

pub(super) enum Tree<F, L> {
    Leaf(L),
    Split { feature: F, threshold: f64, sides: Box<[Self; 2]> },
}

/// What a tree is grown from.
pub(super) struct Table<F> {
    /// Each feature, with its value in each row.
    pub(super) columns: Vec<(F, Vec<f64>)>,
    /// The class of each row.
    pub(super) classes: Vec<usize>,
}

struct Split {
    column: usize,
    threshold: f64,
    /// The nats that it saves.
    gain: f64,
}

struct Grower<'a, F, M> {
    table: &'a Table<F>,
    /// `n ln n`, by `n`.
    n_log_n: Vec<f64>,
    make_leaf: M,
}

impl<F: Copy, L> Tree<F, L> {
    /// Grows a tree. `prior` has a probability for each class, and `make_leaf` gets the rows of a
    /// leaf and its probabilities.
    pub(super) fn grow(
        table: &Table<F>,
        prior: &[f64],
        make_leaf: impl Fn(&[usize], Vec<f64>) -> L,
    ) -> Self {
        let rows: Vec<_> = (0..table.classes.len()).collect();
        let n_log_n = (0..=rows.len()).map(|n| n as f64 * libm::log(n.max(1) as f64)).collect();
        Grower { table, n_log_n, make_leaf }.grow(&rows, prior, 0)
    }

    /// The leaf for the row whose features have these values.
    pub(super) fn leaf(&self, value_of: impl Fn(F) -> f64) -> &L {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(leaf) => return leaf,
                Self::Split { feature, threshold, sides } => {
                    node = &sides[usize::from(value_of(*feature) > *threshold)];
                }
            }
        }
    }
}

impl<F: Copy, L, M: Fn(&[usize], Vec<f64>) -> L> Grower<'_, F, M> {
    fn grow(&self, rows: &[usize], inherited: &[f64], depth: usize) -> Tree<F, L> {
        let mut counts = vec![0; inherited.len()];
        for &row in rows {
            counts[self.table.classes[row]] += 1;
        }
        let smooth = |(&count, inherited): (&usize, &f64)| {
            (count as f64 + INHERITED_ROWS * inherited) / (rows.len() as f64 + INHERITED_ROWS)
        };
        let probabilities: Vec<_> = counts.iter().zip(inherited).map(smooth).collect();
        let split = if depth < MAX_DEPTH { self.best_split(rows, &counts) } else { None };
        let Some(Split { column, threshold, .. }) = split else {
            return Tree::Leaf((self.make_leaf)(rows, probabilities));
        };
        let (feature, values) = &self.table.columns[column];
        let (above, below): (Vec<_>, _) = rows.iter().partition(|&&row| values[row] > threshold);
        let sides = [below, above].map(|rows| self.grow(&rows, &probabilities, depth + 1));
        Tree::Split { feature: *feature, threshold, sides: Box::new(sides) }
    }

    /// The split that saves the most. Of equal ones, the first feature's is taken.
    fn best_split(&self, rows: &[usize], counts: &[usize]) -> Option<Split> {
        let entropy = self.n_log_n[rows.len()] - self.sum_n_log_n(counts);
        let cost = SPLIT_COST + libm::log(self.table.columns.len().max(1) as f64);
        if entropy <= cost {
            return None;
        }
        let mut best: Option<Split> = None;
        let mut sorted = Vec::with_capacity(rows.len());
        for (column, (_, values)) in self.table.columns.iter().enumerate() {
            sorted.clear();
            sorted.extend(rows.iter().map(|&row| (values[row], self.table.classes[row])));
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            let Some((threshold, nats)) = self.best_threshold(&sorted, counts) else { continue };
            let gain = entropy - nats - cost;
            if gain > best.as_ref().map_or(0.0, |best| best.gain) {
                best = Some(Split { column, threshold, gain });
            }
        }
        best
    }

    /// The threshold on `sorted` values that leaves their classes the least entropy. Also returns
    /// that entropy in nats, with the cost of the threshold.
    fn best_threshold(&self, sorted: &[(f64, usize)], counts: &[usize]) -> Option<(f64, f64)> {
        let n_log_n = &self.n_log_n;
        let mut below = vec![0; counts.len()];
        let mut class_terms = self.sum_n_log_n(counts);
        let mut thresholds = 0.0;
        let mut best = None;
        for (pair, taken) in sorted.windows(2).zip(1..) {
            let (value, class) = pair[0];
            let moved = below[class];
            let left = counts[class] - moved;
            class_terms += n_log_n[moved + 1] - n_log_n[moved] + n_log_n[left - 1] - n_log_n[left];
            below[class] += 1;
            if value < pair[1].0 {
                thresholds += 1.0;
                let entropy = n_log_n[taken] + n_log_n[sorted.len() - taken] - class_terms;
                if best.is_none_or(|(_, least)| entropy < least) {
                    best = Some((value.midpoint(pair[1].0), entropy));
                }
            }
        }
        best.map(|(threshold, entropy)| (threshold, entropy + libm::log(thresholds)))
    }

    fn sum_n_log_n(&self, counts: &[usize]) -> f64 {
        counts.iter().map(|&count| self.n_log_n[count]).sum()
    }
}
