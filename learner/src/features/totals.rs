//! Finds what each iteration of a loop adds to a total, by fitting `total = sum(f(iteration))`.
//!
//! The iterations are a list for the formula engine. Its formula for the total, applied to one
//! iteration alone, says what that iteration adds:
//!
//! ```text
//! items[].m     total    count(items[].m > 50)    for each alone
//! 12, 80, 71    2        2                        0, 1, 1
//! 55, 3         1        1                        1, 0
//! ```

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use seffer_gp::{self as gp, Column, List, Row, Settings, Table, Values};
use seffer_model::{Aggregation, Expr, Rule};
use seffer_proto::{Aspect, Path, Scalar};

use super::{Fitter, ValueKind, hash, varies};

/// A first search has this many passes. All are searched only if it finds a formula.
const PROBE_PASSES: usize = 40;
/// Fewer passes than this fit nearly any formula.
const MIN_PASSES: usize = 6;
/// The work of a search: a base, and so much for each value of an iteration.
const WORK: (usize, usize) = (2000, 2);

/// The passes through a loop, with the values that a formula for their totals may read.
pub(crate) struct Passes {
    /// How many iterations each pass had.
    lengths: Vec<usize>,
    /// A value for each iteration of each pass.
    inner: Vec<Variable<Vec<Scalar>>>,
    /// A value for each pass.
    outer: Vec<Variable<Scalar>>,
}

struct Variable<T> {
    /// A name of its own, so that a formula holds in any scope with the same values.
    source: Expr,
    kind: ValueKind,
    values: Vec<T>,
}

/// One iteration, as a row whose list has only that element.
struct Alone<'i> {
    passes: &'i Passes,
    pass: usize,
    nth: usize,
}

impl Passes {
    pub(crate) fn new(lengths: Vec<usize>) -> Self {
        Self { lengths, inner: Vec::new(), outer: Vec::new() }
    }

    pub(crate) fn add_inner(&mut self, kind: ValueKind, values: Vec<Vec<Scalar>>) {
        if varies(&values.concat()) {
            let path = Path::named(format!("inner{}", self.inner.len())).each();
            self.inner.push(Variable { source: Expr::read(path, Aspect::Value), kind, values });
        }
    }

    /// Adds a value from outside the loop. One that is the total of an inner value is left out, as
    /// it would hide which iterations add to it.
    pub(crate) fn add_outer(&mut self, kind: ValueKind, values: Vec<Scalar>) {
        let numbers = || values.iter().map(Scalar::number);
        let is_total = numbers().eq(self.lengths.iter().map(|&length| length as f64))
            || self.inner.iter().any(|inner| numbers().eq(inner.values.iter().map(|it| sum(it))));
        if varies(&values) && !is_total {
            let source = Expr::named(format!("outer{}", self.outer.len()));
            self.outer.push(Variable { source, kind, values });
        }
    }

    /// What iteration `nth` of a pass adds to a total that `formula` gives.
    pub(crate) fn share(&self, formula: &Expr, pass: usize, nth: usize) -> usize {
        Alone { passes: self, pass, nth }.evaluate(formula).number() as usize
    }

    /// Whether the shares of a pass add up to its `total`.
    fn adds_up(&self, formula: &Expr, pass: usize, total: usize) -> bool {
        let shares = (0..self.lengths[pass]).map(|nth| self.share(formula, pass, nth));
        shares.fold(0, usize::saturating_add) == total
    }

    /// The engine's table for these passes and their totals.
    fn table(&self, totals: &[(usize, usize)]) -> Option<Table> {
        let passes = || totals.iter().map(|&(pass, _)| pass);
        let numbers = |source, cells: Vec<f64>| Column::new(source, Values::Numbers(cells));
        let lengths: Vec<usize> = passes().map(|pass| self.lengths[pass]).collect();
        let mut columns = vec![numbers(length(), lengths.iter().map(|&n| n as f64).collect())];
        for inner in self.inner.iter().filter(|inner| inner.kind == ValueKind::Number) {
            let source = Expr::aggregate(Aggregation::Sum, inner.source.clone(), None);
            columns.push(numbers(source, passes().map(|pass| sum(&inner.values[pass])).collect()));
        }
        for outer in &self.outer {
            columns.push(outer.column(passes().map(|pass| outer.values[pass].clone())));
        }
        let fields = self.inner.iter().map(|inner| {
            inner.column(passes().flat_map(|pass| inner.values[pass].iter().cloned()))
        });
        let list = List { lengths, columns: fields.collect() };
        let target = Values::Numbers(totals.iter().map(|&(_, total)| total as f64).collect());
        Table::new("totals", columns, target).ok()?.with_lists(vec![list]).ok()
    }

    fn digest(&self, totals: &[(usize, usize)]) -> u64 {
        let mut hasher = DefaultHasher::new();
        for &(pass, total) in totals {
            let inner = self.inner.iter().flat_map(|it| &it.values[pass]);
            let outer = self.outer.iter().map(|it| &it.values[pass]);
            (total, self.lengths[pass], hash(inner.chain(outer))).hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl<T> Variable<T> {
    fn column(&self, cells: impl Iterator<Item = Scalar>) -> Column {
        Column {
            identifier: self.kind == ValueKind::Identifier,
            ..Column::new(self.source.clone(), Values::of(&cells.collect_vec()))
        }
    }
}

impl Row for Alone<'_> {
    fn cell(&self, source: &Expr) -> Option<Scalar> {
        if *source == length() {
            return Some(Scalar::Number(1.0));
        }
        let outer = self.passes.outer.iter().find(|outer| outer.source == *source)?;
        Some(outer.values[self.pass].clone())
    }

    fn elements(&self, source: &Expr) -> Option<Vec<Scalar>> {
        let inner = self.passes.inner.iter().find(|inner| inner.source == *source)?;
        Some(vec![inner.values[self.pass][self.nth].clone()])
    }
}

impl Fitter {
    /// A formula whose [shares](Passes::share) add up to `totals`, which are pairs of a pass
    /// and its total.
    pub(crate) fn fit_totals(
        &mut self,
        passes: &Passes,
        totals: &[(usize, usize)],
    ) -> Option<Expr> {
        if totals.len() < MIN_PASSES || passes.inner.is_empty() {
            return None;
        }
        let formula = self.search_totals(passes, &totals[..totals.len().min(PROBE_PASSES)])?;
        if totals.iter().all(|&(pass, total)| passes.adds_up(&formula, pass, total)) {
            return Some(formula);
        }
        self.search_totals(passes, totals)
    }

    fn search_totals(&mut self, passes: &Passes, totals: &[(usize, usize)]) -> Option<Expr> {
        let digest = passes.digest(totals);
        if let Some(known) = self.totals.get(&digest) {
            return known.clone();
        }
        let rows: usize = totals.iter().map(|&(pass, _)| passes.lengths[pass]).sum();
        self.spend(WORK.0 + WORK.1 * rows * passes.inner.len());
        let adds_up = |formula: &Expr| {
            totals.iter().all(|&(pass, total)| passes.adds_up(formula, pass, total))
        };
        let fit = gp::fit(&passes.table(totals)?, &Settings::quick(self.seed));
        let formula = match fit.formula.rule {
            Rule::Exact(formula) if adds_up(&formula) => Some(formula),
            _ => None,
        };
        self.totals.insert(digest, formula.clone());
        formula
    }
}

/// The number of iterations.
fn length() -> Expr {
    Expr::named("iterations")
}

fn sum(values: &[Scalar]) -> f64 {
    values.iter().map(Scalar::number).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares of the iterations 3, 40 and 75, if each iteration `x` adds `truth(x)`.
    fn shares(truth: impl Fn(usize, usize) -> usize) -> Option<Vec<usize>> {
        let pass = |nth: usize| (0..1 + nth % 5).map(|at| (nth * 37 + at * 61) % 100).collect();
        let all: Vec<Vec<usize>> = [vec![3, 40, 75]].into_iter().chain((0..90).map(pass)).collect();
        let mut passes = Passes::new(all.iter().map(Vec::len).collect());
        let numbers = |xs: &Vec<usize>| xs.iter().map(|&x| Scalar::Number(x as f64)).collect();
        passes.add_inner(ValueKind::Number, all.iter().map(numbers).collect());
        let total = |xs: &Vec<usize>| xs.iter().enumerate().map(|(at, &x)| truth(at, x)).sum();
        let totals = all.iter().map(total).enumerate().collect_vec();
        let formula = Fitter::new(String::new(), 1).fit_totals(&passes, &totals)?;
        Some((0..3).map(|nth| passes.share(&formula, 0, nth)).collect())
    }

    #[test]
    fn totals_show_what_each_iteration_adds() {
        assert_eq!(shares(|_, x| x), Some(vec![3, 40, 75]));
        assert_eq!(shares(|_, x| usize::from(x > 50)), Some(vec![0, 0, 1]));
        assert_eq!(shares(|_, x| x.div_ceil(25)), Some(vec![1, 2, 3]));
    }

    #[test]
    fn a_total_that_is_no_sum_over_the_iterations_has_no_shares() {
        assert_eq!(shares(|at, _| usize::from(at < 2)), None);
    }
}
