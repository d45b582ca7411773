//! Rows of what was in scope at a step.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use seffer_model::{Expr, Frame};
use seffer_proto::Scalar;

use super::Input;
use super::cells::Cells;
use crate::execution::scramble;

/// Skeletons are ranked on about this many rows of a table.
const RANKED_ROWS: usize = 600;
/// A table is uneven if the execution of a typical row is this many times as long as the mean one.
const UNEVEN: f64 = 4.0;
const EVEN_ROWS: usize = 4;

/// One occasion on which a step was reached.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub(crate) frame: Frame,
    /// For a target inside lists: which element it is.
    pub(crate) positions: Vec<usize>,
    pub(crate) execution: u32,
    pub(crate) weight: f64,
    /// Whether the current elements were matched to the calls for sure.
    pub(crate) certain: bool,
}

impl Point {
    pub(crate) fn value(&self, expr: &Expr) -> Scalar {
        expr.evaluate(&self.frame.scope_at(&self.positions))
    }
}

/// Some inputs at some points, to fit any number of targets to.
#[derive(Clone, Debug)]
pub(crate) struct Sheet {
    pub(crate) inputs: Vec<Input>,
    pub(crate) points: Vec<Point>,
    ranked: OnceLock<Cells>,
}

impl Sheet {
    pub(crate) fn new(inputs: Vec<Input>, points: Vec<Point>) -> Self {
        Self { inputs, points, ranked: OnceLock::new() }
    }

    /// The sheet of these rows alone.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self::new(self.inputs.clone(), pick(&self.points, rows))
    }

    /// Each value of `target`, with the weight of its row.
    pub(super) fn weighted(&self, target: &[Scalar]) -> impl Iterator<Item = (Scalar, f64)> {
        target.iter().cloned().zip(self.points.iter().map(|point| point.weight))
    }

    /// The first input that varies and equals `target`, as far as a sample of the rows shows.
    pub(crate) fn copy_of(&self, target: &[Scalar]) -> Option<&Expr> {
        let Cells { rows, columns, .. } = self.ranked();
        let equal = |values: &Vec<Scalar>| {
            rows.iter().zip(values).all(|(&row, value)| target[row].is_identical(value))
        };
        columns.iter().find(|(_, values)| equal(values)).map(|(input, _)| &input.source)
    }

    /// The values in the rows that skeletons are ranked on.
    pub(super) fn ranked(&self) -> &Cells {
        self.ranked.get_or_init(|| self.cells(RANKED_ROWS))
    }

    /// The values in about `most` rows: those of whole executions, where these are small enough.
    pub(super) fn cells(&self, most: usize) -> Cells {
        let mut rows: Vec<usize> = (0..self.points.len()).collect();
        if rows.len() > most {
            // Rows go by runs of an execution's, so that no stride of a loop is followed.
            let run = |row: usize| (row / (most / 8)) as u64;
            rows.sort_by_cached_key(|&row| scramble(self.points[row].execution.into(), run(row)));
            rows.truncate(most);
            rows.sort_unstable();
        }
        let column = |input: &Input| {
            let values: Vec<_> = rows.iter().map(|&row| input.at(&self.points[row])).collect();
            varies(&values).then(|| (input.clone(), values))
        };
        let columns = self.inputs.iter().filter_map(column).collect();
        Cells::new(rows, columns)
    }

    /// If a few executions have far more rows than the others: some rows of each, with its first
    /// value of `target` and with others.
    pub(super) fn even_rows(&self, target: &[Scalar]) -> Option<Vec<usize>> {
        let (mut seen, mut rows) = (BTreeMap::<u32, (&Scalar, [usize; 2])>::new(), Vec::new());
        for (row, (point, value)) in self.points.iter().zip(target).enumerate() {
            let (first, counts) = seen.entry(point.execution).or_insert((value, [0; 2]));
            let count = &mut counts[usize::from(*first == value)];
            *count += 1;
            rows.extend((*count <= EVEN_ROWS).then_some(row));
        }
        let squares: f64 = seen.values().map(|(_, [a, b])| ((a + b) as f64).powi(2)).sum();
        let all = target.len() as f64;
        (squares / all > UNEVEN * all / seen.len() as f64).then_some(rows)
    }

    /// Whether `expr` has the same total as `target` in each execution.
    pub(super) fn totals_agree(&self, expr: &Expr, target: &[Scalar]) -> bool {
        let amount = |value: &Scalar| match value {
            Scalar::Category(name) => {
                name.bytes().fold(0, |hash, byte| scramble(hash, byte.into()))
            }
            Scalar::Integer(integer) => integer.get() as u64,
            other => other.as_number() as i128 as u64,
        };
        let mut surplus: BTreeMap<u32, u64> = BTreeMap::new();
        for (point, wanted) in self.points.iter().zip(target) {
            let total = surplus.entry(point.execution).or_default();
            *total = total.wrapping_add(amount(&point.value(expr))).wrapping_sub(amount(wanted));
        }
        surplus.values().all(|&surplus| surplus == 0)
    }
}

pub(crate) fn varies(values: &[Scalar]) -> bool {
    values.iter().any(|value| !value.is_identical(&values[0]))
}

pub(super) fn pick<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row].clone()).collect()
}
