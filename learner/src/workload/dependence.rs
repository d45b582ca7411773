//! Finds the two columns of a table that depend on each other most.
//!
//! Each pair of cuts gives a contingency table of two by two, which gets a G-test:
//!
//! ```text
//!             len(files) <= 1   len(files) > 1
//! not flag          380               10
//! flag               20               90
//! ```

use std::cmp::Reverse;

use seffer_proto::Scalar;

use super::class::{Column, Cut, Test};

/// A number is cut at these quantiles. The outer ones find rare, large requests.
const QUANTILES: [f64; 9] = [0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98];
/// Only the commonest values of a category are tried.
const MAX_VALUES: usize = 8;
/// Each side of a cut has at least this many rows, so that no class describes one request.
const LEAST_ROWS: u32 = 5;
/// Independent columns exceed this G, beyond what trying many cuts gives, in under 1% of tables.
const SIGNIFICANCE: f64 = 6.0;

/// Cuts of two columns that go together.
pub(super) struct Dependence<'w> {
    /// The cut of the column with fewer values comes first, as it leaves less dependence behind.
    pub(super) cuts: [Cut<'w>; 2],
    /// The G statistic.
    pub(super) strength: f64,
}

/// A bit set of rows.
struct RowSet(Vec<u64>);

/// A column with the rows in which it is sent, and those in which each test holds.
pub(super) struct Tested<'w> {
    column: Column<'w>,
    sent: RowSet,
    tests: Vec<(Test, RowSet)>,
}

/// The strongest dependence between two columns that `may_pair`, if chance does not explain it.
pub(super) fn strongest<'w>(
    mut columns: Vec<Tested<'w>>,
    may_pair: impl Fn(&Column, &Column) -> bool,
) -> Option<Dependence<'w>> {
    columns.sort_by_key(|column| column.tests.len());
    let mut best: Option<Dependence> = None;
    let mut tried = 0.0;
    for (at, a) in columns.iter().enumerate() {
        for b in columns[at + 1..].iter().filter(|b| may_pair(&a.column, &b.column)) {
            let all = a.sent.shared(&b.sent);
            for (test_a, rows_a) in &a.tests {
                for (test_b, rows_b) in &b.tests {
                    let margins = [rows_a.shared(&b.sent), rows_b.shared(&a.sent)];
                    if margins.iter().any(|&holds| holds.min(all - holds) < LEAST_ROWS) {
                        continue;
                    }
                    tried += 1.0;
                    let strength = g_statistic(all, margins, rows_a.shared(rows_b));
                    if best.as_ref().is_none_or(|best| strength > best.strength) {
                        let cuts = [(a, test_a), (b, test_b)]
                            .map(|(of, test)| Cut { column: of.column, test: test.clone() });
                        best = Some(Dependence { cuts, strength });
                    }
                }
            }
        }
    }
    best.filter(|best| best.strength > SIGNIFICANCE + 2.0 * libm::log(tried))
}

/// The G statistic of a 2 by 2 table, from its margins and the rows in which both tests hold.
fn g_statistic(all: u32, [a, b]: [u32; 2], both: u32) -> f64 {
    let sum = |counts: &[u32]| -> f64 {
        counts.iter().map(|&n| f64::from(n) * libm::log(f64::from(n.max(1)))).sum()
    };
    let cells = [both, a - both, b - both, all + both - a - b];
    2.0 * (sum(&cells) + sum(&[all]) - sum(&[a, all - a, b, all - b]))
}

impl<'w> Tested<'w> {
    /// `values` has the column's value in each row, or `None` where it is not sent.
    pub(super) fn new(column: Column<'w>, values: &[Option<Scalar>]) -> Self {
        let rows = |test: Test| {
            let rows = RowSet::of(values, |value| test.holds(value));
            (test, rows)
        };
        let tests = tests(values.iter().flatten().collect()).into_iter().map(rows).collect();
        Self { column, sent: RowSet::of(values, |_| true), tests }
    }
}

fn tests(mut values: Vec<&Scalar>) -> Vec<Test> {
    values.retain(|value| !value.number().is_nan());
    values.sort_by(|a, b| a.total_cmp(b));
    let mut runs: Vec<_> = values.chunk_by(|a, b| a == b).collect();
    if values.first().is_some_and(|value| value.is_number()) {
        let mut limits: Vec<f64> = match runs.len() {
            few if few <= QUANTILES.len() + 1 => runs.iter().map(|run| run[0].number()).collect(),
            _ => QUANTILES.map(|q| values[(q * values.len() as f64) as usize].number()).into(),
        };
        limits.dedup();
        limits.retain(|limit| *limit < values[values.len() - 1].number());
        return limits.into_iter().map(Test::Above).collect();
    }
    runs.sort_by_key(|run| Reverse(run.len()));
    // With two values, one test is the opposite of the other.
    runs.truncate(if runs.len() <= 2 { runs.len() / 2 } else { MAX_VALUES });
    runs.into_iter().map(|run| Test::Is(run[0].clone())).collect()
}

impl RowSet {
    fn of(values: &[Option<Scalar>], holds: impl Fn(&Scalar) -> bool) -> Self {
        let word = |values: &[Option<Scalar>]| {
            let bits = values.iter().map(|value| value.as_ref().is_some_and(&holds));
            bits.fold(0, |word, bit| word << 1 | u64::from(bit))
        };
        Self(values.chunks(64).map(word).collect())
    }

    fn shared(&self, other: &Self) -> u32 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum()
    }
}
