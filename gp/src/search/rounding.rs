//! Constants under `ceil`, `floor` and `%`, where each row confines them instead of fixing them.

use std::cmp::Reverse;

use seffer_model::{Binary, Unary};

use super::terms::Term;
use super::{linear, regression};
use crate::data::{Data, distinct, evenly_spaced};
use crate::number;
use crate::tree::Tree;

/// The greatest modulus whose factors are all tried.
const MAX_CYCLE: f64 = 2048.0;

/// The values of a constant that suit most rows.
#[derive(Clone, Copy)]
pub(super) struct Agreement {
    rows: usize,
    pub low: f64,
    pub high: f64,
}

/// `unit * round((term + shift) / divisor) + offset` for the likely constants of a whole target.
pub(super) fn staircases(term: &Term, data: &Data) -> Vec<Tree> {
    let (x, y) = (&term.values, &data.target.values);
    let unit = y.iter().fold(0.0, |unit, value| number::gcd(unit, value - y[0])).max(1.0);
    let base = y[0].rem_euclid(unit);
    let steps: Vec<_> = y.iter().map(|value| (value - base) / unit).collect();
    let mut offsets = vec![0.0, 1.0, 2.0, -1.0];
    let (intercept, slope) = trend(x, &steps);
    offsets
        .extend([intercept.floor(), intercept.ceil()].iter().filter(|n| !(-1.0..3.0).contains(*n)));
    let mut found = Vec::new();
    for (offset, rounding) in offsets.iter().flat_map(|n| [(*n, Unary::Ceil), (*n, Unary::Floor)]) {
        let agreement = divisors(x, &steps, offset, rounding);
        found.extend(agreement.filter(|a| a.rows > y.len() / 8).map(|a| (a, offset, rounding)));
    }
    // An offset is one more way to suit rows by chance.
    found.sort_by_key(|(a, offset, _)| {
        Reverse(a.rows + if *offset == 0.0 { y.len() / 8 } else { 0 })
    });
    let mut stairs = Vec::new();
    let mut whole_divisors = vec![slope.recip().round()];
    for (Agreement { low, high, .. }, offset, rounding) in found.into_iter().take(3) {
        let whole = f64::midpoint(low, high).round();
        for inner in [quotient(&term.tree, rounding, low, high), term.tree.with(Binary::Div, whole)]
        {
            stairs.push((Tree::unary(rounding, &inner), offset));
        }
        whole_divisors.push(whole);
    }
    let shifted = distinct(whole_divisors).into_iter().filter_map(|k| shifted(term, &steps, k));
    stairs.extend(shifted.map(|stair| (stair, 0.0)));
    stairs
        .iter()
        .map(|(stair, offset)| linear::sum(&[(unit, stair)], base + unit * offset))
        .collect()
}

fn divisors(x: &[f64], steps: &[f64], offset: f64, rounding: Unary) -> Option<Agreement> {
    let top = f64::from(rounding == Unary::Floor) - offset;
    let rows = x.iter().zip(steps).filter(|(x, step)| **x > 0.0 && *step + top >= 1.0);
    agreement(rows.map(|(x, step)| (x / (step + top), x / (step + top - 1.0))))
}

/// `ceil((term + shift) / divisor)`, if one shift suits half of the rows.
fn shifted(term: &Term, steps: &[f64], divisor: f64) -> Option<Tree> {
    let room = |(x, step): (&f64, &f64)| (divisor * (step - 1.0) - x, divisor * step - x);
    let shifts = (divisor > 1.0).then(|| agreement(term.values.iter().zip(steps).map(room)))??;
    let shift = number::simplest(shifts.low.next_up(), shifts.high.next_up());
    let inner = term.tree.with(Binary::Add, shift).with(Binary::Div, divisor);
    (2 * shifts.rows > steps.len()).then(|| Tree::unary(Unary::Ceil, &inner))
}

/// The bounded stretch that lies within most of the `intervals`.
pub(super) fn agreement(intervals: impl Iterator<Item = (f64, f64)>) -> Option<Agreement> {
    let (mut starts, mut ends): (Vec<_>, Vec<_>) = intervals.unzip();
    starts.sort_unstable_by(f64::total_cmp);
    ends.sort_unstable_by(f64::total_cmp);
    let (mut ended, mut best) = (0, None::<Agreement>);
    for (at, &low) in starts.iter().enumerate() {
        ended += ends[ended..].iter().take_while(|end| **end <= low).count();
        let (rows, high) = ((at + 1).saturating_sub(ended), *ends.get(ended)?);
        if high.is_finite() && best.is_none_or(|best| rows > best.rows) {
            best = Some(Agreement { rows, low, high });
        }
    }
    best
}

/// `term` over a divisor between `low` and `high`, or times a factor if that is simpler.
fn quotient(term: &Tree, rounding: Unary, low: f64, high: f64) -> Tree {
    let simplest = |low: f64, high: f64, from_low: bool| match from_low {
        true => number::simplest(low, high),
        false => number::simplest(low.next_up(), high.next_up()),
    };
    let divisor = simplest(low, high, rounding == Unary::Ceil);
    let factor = simplest(1.0 / high, 1.0 / low, rounding == Unary::Floor);
    if !number::is_whole(divisor) && number::bits(factor) < number::bits(divisor) {
        Tree::binary(Binary::Mul, &Tree::number(factor), term)
    } else {
        term.with(Binary::Div, divisor)
    }
}

/// The intercept and slope of the least-squares line.
fn trend(x: &[f64], y: &[f64]) -> (f64, f64) {
    let ones = vec![1.0; x.len()];
    regression::solve(&[&ones, x], y, &ones).map_or((0.0, 1.0), |line| (line[0], line[1]))
}

/// `term % modulus`, where the modulus divides what a few rows' terms exceed their targets by.
pub(super) fn remainders(term: &Term, data: &Data) -> Vec<Tree> {
    let (x, y) = (&term.values, &data.target.values);
    let mut moduli = Vec::new();
    for start in evenly_spaced(y.len(), 4) {
        let rows = (start..y.len()).filter(|&row| x[row] != y[row]).take(6);
        let (modulus, largest) = rows.fold((0.0, 0.0), |(modulus, largest), row| {
            (number::gcd(modulus, x[row] - y[row]), y[row].max(largest))
        });
        if modulus > largest.max(1.0) && !moduli.contains(&modulus) {
            moduli.push(modulus);
        }
    }
    moduli.into_iter().map(|modulus| term.tree.with(Binary::Mod, modulus)).collect()
}

/// `floor(term / k) % m` and `(a * term + b) % m`, as for a digit and a hash, where the target's
/// values run from 0 to just below `m`. Each is tried on a few rows first.
pub(super) fn cycles(term: &Term, data: &Data) -> Vec<Tree> {
    let probe = data.thinned(10);
    let (x, y) = (probe.values(&term.tree), &probe.target.values);
    let top = data.target.values.iter().fold(0.0, |top, value| value.max(top));
    if top > MAX_CYCLE
        || y.iter().any(|value| *value < 0.0)
        || distinct(y.iter().copied()).len() < 3
    {
        return Vec::new();
    }
    let mut trees = Vec::new();
    for modulus in distinct([top + 1.0, top + 2.0, number::simplest(top + 1.0, 1.1 * top + 2.0)]) {
        let gives = |inner: &dyn Fn(f64) -> f64| {
            let misses = x.iter().zip(y).filter(|(x, y)| inner(**x).rem_euclid(modulus) != **y);
            { misses }.nth(1).is_none()
        };
        let powers = (2..9).flat_map(|n| [10.0, 16.0, 60.0].map(|base| libm::pow(base, n.into())));
        let divisors = (2..=1024).map(f64::from).chain(powers).chain([86_400.0]);
        let quotients = divisors.filter(|k| gives(&|x| (x / k).floor())).take(2);
        let quotients =
            quotients.map(|k| Tree::unary(Unary::Floor, &term.tree.with(Binary::Div, k)));
        let lines =
            (1..modulus as u32).map(f64::from).map(|a| (a, (y[0] - a * x[0]).rem_euclid(modulus)));
        let lines = lines.filter(|(a, b)| gives(&|x| a * x + b)).take(2);
        let lines = lines.map(|(a, b)| linear::sum(&[(a, &term.tree)], b));
        trees.extend(quotients.chain(lines).map(|inner| inner.with(Binary::Mod, modulus)));
    }
    trees
}
