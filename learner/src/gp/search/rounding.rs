//! Constants under `ceil`, `floor` and `%`, where each row confines them instead of fixing them.

use seffer_model::{Binary, Unary};

use super::linear;
use super::terms::Term;
use crate::gp::data::{Data, spread};
use crate::gp::number;
use crate::gp::tree::Tree;

/// `unit * round(term / divisor) + offset` for the likely units and offsets of a whole target.
pub(super) fn staircases(term: &Term, data: &Data) -> Vec<Tree> {
    let y = &data.target.values;
    let unit = y.iter().fold(0.0, |unit, value| number::gcd(unit, value - y[0])).max(1.0);
    let mut offsets = [0.0, 1.0, 2.0, -1.0].map(|n| n * unit + y[0].rem_euclid(unit)).to_vec();
    let fitted = offsets[0] + unit * ((intercept(&term.values, y) - offsets[0]) / unit).floor();
    offsets
        .extend([fitted, fitted + unit].into_iter().filter(|n| !(-unit..3.0 * unit).contains(n)));
    let mut best = (y.len() / 8, Vec::new());
    for offset in offsets {
        for rounding in [Unary::Ceil, Unary::Floor] {
            let steps = y.iter().map(|value| (value - offset) / unit);
            let (support, low, high) = divisors(&term.values, steps, rounding);
            if support > best.0 {
                best = (support, Vec::new());
            }
            if support == best.0 && low < high {
                best.1.push((offset, rounding, low, high));
            }
        }
    }
    let spelled = |(offset, rounding, low, high)| {
        let stairs = Tree::unary(rounding, &quotient(&term.tree, rounding, low, high));
        linear::sum(&[(unit, &stairs)], offset)
    };
    best.1.into_iter().take(3).map(spelled).collect()
}

/// The interval of divisors that suits most rows, and how many it suits.
fn divisors(x: &[f64], steps: impl Iterator<Item = f64>, rounding: Unary) -> (usize, f64, f64) {
    // Positive floats order as their bits do, which leaves the lowest bit to mark a start.
    let mut ends = Vec::with_capacity(2 * x.len());
    let mut suited = 0;
    for (&x, step) in x.iter().zip(steps) {
        let most = if rounding == Unary::Ceil { step } else { step + 1.0 };
        if x > 0.0 && most >= 1.0 {
            ends.extend([(x / most).to_bits() << 1 | 1, (x / (most - 1.0)).to_bits() << 1]);
        }
        suited += usize::from(x == 0.0 && step == 0.0);
    }
    ends.sort_unstable();
    let mut best = (0, 0.0, 0.0);
    for pair in ends.windows(2) {
        suited = if pair[0] & 1 == 1 { suited + 1 } else { suited.saturating_sub(1) };
        if suited > best.0 && pair[1] >> 1 < f64::INFINITY.to_bits() {
            best = (suited, f64::from_bits(pair[0] >> 1), f64::from_bits(pair[1] >> 1));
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

fn intercept(x: &[f64], y: &[f64]) -> f64 {
    let ones = vec![1.0; x.len()];
    super::regression::solve(&[&ones, x], y, &ones).map_or(0.0, |line| line[0])
}

/// `term % modulus`, where the modulus divides what a few rows' terms exceed their targets by.
pub(super) fn remainders(term: &Term, data: &Data) -> Vec<Tree> {
    let (x, y) = (&term.values, &data.target.values);
    let mut moduli = Vec::new();
    for start in spread(y.len(), 4) {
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
