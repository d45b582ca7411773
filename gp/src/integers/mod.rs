//! Lets the engine, which computes in floats, search tables with integers beyond 2^53.
//!
//! Each such integer becomes a float next to it, so that order and equality are kept. Differences
//! need the low digits, so they are worked out beforehand and offered as columns.

mod code;
mod decode;

use std::borrow::Cow;

use seffer_model::{Binary, Expr, Rule};
use seffer_proto::{Scalar, Variable};

use super::data::evenly_spaced;
use super::{Fit, Settings, fit_floats};
use crate::{Column, Table, Values};
use code::Code;
pub(super) use decode::Decoder;

/// Only the differences of the columns that lie closest together are offered.
const MAX_DIFFERENCES: usize = 32;
/// On so many rows it is judged how close two columns lie.
const PROBE: usize = 64;
/// With the bits that name a second column, a little less than the engine pays for a subtraction.
const DIFFERENCE_BITS: f64 = 4.0;
/// A target is tried as an offset from so many columns.
const MAX_BASES: usize = 4;
const FLOAT_INTEGERS: i128 = Scalar::FLOAT_INTEGERS as i128;

/// What a search gives.
pub(super) trait Outcome {
    fn fit(&self) -> &Fit;

    /// Makes its formulas speak of the table's own values.
    fn decode(&mut self, decoder: &Decoder);
}

impl Outcome for Fit {
    fn fit(&self) -> &Fit {
        self
    }

    fn decode(&mut self, decoder: &Decoder) {
        decoder.formula(&mut self.formula);
    }
}

/// A column of which some integers are large.
struct Large<'t> {
    column: &'t Column,
    cells: Cow<'t, [i128]>,
}

/// The outcome of `search`, which is given tables of floats, for `table`.
pub(super) fn search<O: Outcome>(
    table: &Table,
    settings: &Settings,
    mut search: impl FnMut(&Table) -> O,
) -> O {
    let all = || table.columns.iter().map(|column| &column.values).chain([&table.target]);
    if !all().any(|values| matches!(values, Values::Integers(_))) {
        return search(table);
    }
    let large = table
        .columns
        .iter()
        .filter_map(|column| Some(Large { column, cells: large_integers(&column.values)? }));
    let (large, target) = (Vec::from_iter(large), large_integers(&table.target));
    let code = Code::new(large.iter().map(|large| &*large.cells).chain(target.as_deref()));
    let derived = [differences(&large, table), offsets(&large)].concat();
    let mut floats = table.clone();
    for column in &mut floats.columns {
        if let Some(cells) = large_integers(&column.values) {
            // Such a column gets its thresholds and factors through its offset.
            column.identifier |= origin(&cells).is_some();
            column.values = code.floats(&cells);
        }
    }
    floats.columns.extend(derived);
    let mut decoded = |floats: &Table, base: Option<Expr>| {
        let mut outcome = search(floats);
        outcome.decode(&Decoder { code: &code, base });
        outcome
    };
    let is_exact = |fit: &Fit| matches!(fit.formula.rule, Rule::Exact(_));

    if let Some(target) = &target {
        floats.target = code.floats(target);
        // The bits of an exact formula, if the cheap searches find one.
        let glance = |floats: &Table, base: Option<Expr>| {
            let mut fit = fit_floats(floats, &Settings::quick(settings.seed));
            fit.decode(&Decoder { code: &code, base });
            if is_exact(&fit) && holds(&fit, table) { fit.bits } else { f64::INFINITY }
        };
        // What is not a copy may be one with something added.
        let is_open = glance(&floats, None).is_infinite();
        let bases = if is_open { bases(target, &large) } else { Vec::new() };
        let tries = bases.into_iter().map(|(base, rest)| {
            let rest = Table { target: rest, ..floats.clone() };
            (glance(&rest, Some(base.clone())), base, rest)
        });
        if let Some((_, base, rest)) = tries.min_by(|(a, ..), (b, ..)| a.total_cmp(b)) {
            let outcome = decoded(&rest, Some(base));
            if is_exact(outcome.fit()) && holds(outcome.fit(), table) {
                return outcome;
            }
        }
    }
    let outcome = decoded(&floats, None);
    if !is_exact(outcome.fit()) || holds(outcome.fit(), table) {
        return outcome;
    }
    // Arithmetic on the floats gave every row, and on the integers it does not.
    if target.is_some() {
        floats.measured = true;
    } else {
        floats.columns.retain(|column| large.iter().all(|l| l.column.source != column.source));
    }
    decoded(&floats, None)
}

/// The cells, if all are whole and some beyond 2^53. Floats may hold such a column by chance.
fn large_integers(values: &Values) -> Option<Cow<'_, [i128]>> {
    let cells = match values {
        Values::Integers(cells) => Cow::Borrowed(&cells[..]),
        Values::Numbers(cells) if cells.iter().any(|x| x.abs() > Scalar::FLOAT_INTEGERS) => {
            cells.iter().map(|x| Scalar::Number(*x).integer()).collect::<Option<_>>()?
        }
        _ => return None,
    };
    cells.iter().any(|cell| cell.abs() > FLOAT_INTEGERS).then_some(cells)
}

fn subtracted(a: &[i128], b: impl Fn(usize) -> i128) -> Values {
    Values::Numbers(a.iter().enumerate().map(|(row, a)| (a - b(row)) as f64).collect())
}

/// How far apart two columns are where they are close but differ; none if they never are.
fn distance(a: &[i128], b: &[i128]) -> Option<i128> {
    let gaps = evenly_spaced(a.len(), PROBE).map(|row| (a[row] - b[row]).abs());
    let mut gaps = Vec::from_iter(gaps.filter(|gap| *gap != 0));
    gaps.sort_unstable();
    gaps.get(gaps.len() / 4).copied().filter(|gap| *gap < FLOAT_INTEGERS)
}

/// `end - start` for the closest columns, in the direction that is mostly positive.
fn differences(large: &[Large], table: &Table) -> Vec<Column> {
    let pairs =
        large.iter().enumerate().flat_map(|(at, b)| large[..at].iter().map(move |a| (a, b)));
    let mut close =
        Vec::from_iter(pairs.filter_map(|(a, b)| Some((distance(&a.cells, &b.cells)?, a, b))));
    close.sort_by_key(|(distance, ..)| *distance);
    let bits = DIFFERENCE_BITS + libm::log2(table.columns.len() as f64);
    let difference = |(_, a, b): (i128, &Large, &Large)| {
        let lead: i128 = a.cells.iter().zip(&*b.cells).map(|(a, b)| (a - b).signum()).sum();
        let (a, b) = if lead > 0 { (a, b) } else { (b, a) };
        let source = Expr::binary(Binary::Sub, a.column.source.clone(), b.column.source.clone());
        let column = Column::new(source, subtracted(&a.cells, |row| b.cells[row]));
        Column { extra_bits: bits + a.column.extra_bits + b.column.extra_bits, ..column }
    };
    close.into_iter().take(MAX_DIFFERENCES).map(difference).collect()
}

/// `time - 1.7e18` for each column that may have thresholds, and whose cells lie close together.
fn offsets(large: &[Large]) -> Vec<Column> {
    let offset = |Large { column, cells }: &Large| {
        let origin = origin(cells)?;
        let source = Expr::binary(Binary::Sub, column.source.clone(), literal(origin));
        Some(Column::new(source, subtracted(cells, |_| origin)))
    };
    large.iter().filter(|large| !large.column.identifier).filter_map(offset).collect()
}

/// A round number below all cells, if floats hold their distances from it.
fn origin(cells: &[i128]) -> Option<i128> {
    let (least, most) = (*cells.iter().min()?, *cells.iter().max()?);
    let unit = 10i128.pow((most - least).max(1).ilog10() + 1);
    let origin = least.div_euclid(unit) * unit;
    (most - origin <= FLOAT_INTEGERS).then_some(origin)
}

/// The columns that lie nearest to `target`, or else a constant; each with what the target adds.
fn bases(target: &[i128], large: &[Large]) -> Vec<(Expr, Values)> {
    let mut near = Vec::from_iter(
        large.iter().filter_map(|base| Some((distance(target, &base.cells)?, base))),
    );
    if near.is_empty() {
        return Vec::from_iter(
            origin(target).map(|origin| (literal(origin), subtracted(target, |_| origin))),
        );
    }
    near.sort_by_key(|(distance, _)| *distance);
    let with_rest = |(_, base): (i128, &Large)| {
        (base.column.source.clone(), subtracted(target, |row| base.cells[row]))
    };
    near.into_iter().take(MAX_BASES).map(with_rest).collect()
}

fn literal(integer: i128) -> Expr {
    Scalar::from_integer(integer).into()
}

/// Whether the expression of `fit` gives each target of `table`, as the interpreter works it out.
fn holds(fit: &Fit, table: &Table) -> bool {
    let Some(expr) = fit.formula.rule.expr() else { return false };
    let parts = expr.subexpressions();
    let read =
        Vec::from_iter(table.columns.iter().filter(|column| parts.contains(&&column.source)));
    (0..table.target.len()).all(|row| {
        let cell = |part: &Expr| Some(read.iter().find(|c| c.source == *part)?.values.scalar(row));
        let filled = expr.rewrite(&mut |part| cell(part).map(Expr::from));
        let (given, wanted) =
            (filled.evaluate(&|_: &Variable| Scalar::Unset), table.target.scalar(row));
        match wanted.integer() {
            None if wanted.is_number() => (given.number() / wanted.number() - 1.0).abs() < 1e-9,
            _ => given == wanted,
        }
    })
}
