//! Tells a law from a formula that memorises its rows.
//!
//! For `n` from 1 to 70, a cubic under `floor` can give exactly `ceil(log2(n))`, and a list of
//! indices can give any guard. Both are wrong for the next input. Two tests find them: a formula
//! must be much shorter than the table of its inputs, and it must pass a hold-out test on the largest.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Binary, Expr, Formula, Rule, Unary};
use seffer_proto::Scalar;

use crate::execution::scramble;
use crate::tables::{Effort, Fitter, Point, Slot};

/// A formula of at most so many nodes, such as `ceil(n / 25) + 1`, has no room to memorise.
const SHORT: usize = 7;
/// Nor has one with fewer fitted constants than this.
const FEW_CONSTANTS: usize = 2;
/// From this length, a formula needs so many different inputs for each of its nodes.
const LONG: usize = 12;
const INPUTS_PER_NODE: usize = 3;
/// The largest of this many parts of an input's values is held out.
const PARTS: usize = 4;
/// The formula of the other rows may miss this share of the held-out ones.
const FEW_MISSES: f64 = 0.1;
/// From so many constants, the decisions of a behaviour need so many different inputs for each.
const MANY_CONSTANTS: usize = 4;
const INPUTS_PER_CONSTANT: usize = 2;

/// Whether `formula` is exact and long enough that it may have memorised its rows.
pub(super) fn is_suspect(formula: &Formula) -> bool {
    matches!(&formula.rule, Rule::Exact(expr) if expr.nodes() > SHORT)
        && tuned_constants(formula) >= FEW_CONSTANTS
}

/// Whether `formula`, which was fitted to `slot`, fails either test.
pub(super) fn is_overfit(formula: &Formula, slot: &Slot, fitter: &Fitter) -> bool {
    let Rule::Exact(expr) = &formula.rule else { return false };
    let numbers: Vec<&Expr> = formula.evidence.ranges.iter().map(|range| &range.input).collect();
    if !is_suspect(formula) {
        return false;
    }
    let inputs = inputs(expr);
    let distinct: BTreeSet<u64> = slot.sheet.points.iter().map(|p| digest(&inputs, p, 0)).collect();
    let is_too_long = expr.nodes() >= LONG && distinct.len() < INPUTS_PER_NODE * expr.nodes();
    is_too_long || fails_hold_out(expr, &numbers, slot, fitter)
}

/// Whether the guards and counts of one behaviour together are no more than a table of its
/// executions, as `if n == 2 … else if n == 3 …` is. Each of them alone is short.
pub(super) fn are_a_table(decisions: &[(&Formula, &Slot)]) -> bool {
    let mut constants = 0;
    let mut executions: BTreeMap<u32, u64> = BTreeMap::new();
    for (formula, slot) in decisions {
        let Rule::Exact(expr) = &formula.rule else { continue };
        constants += tuned_constants(formula);
        let inputs = inputs(expr);
        for point in &slot.sheet.points {
            let so_far = executions.entry(point.execution).or_default();
            *so_far = digest(&inputs, point, *so_far);
        }
    }
    let distinct: BTreeSet<u64> = executions.into_values().collect();
    constants >= MANY_CONSTANTS && distinct.len() < INPUTS_PER_CONSTANT * constants
}

/// The numbers other than 0 and 1 in a formula over numbers. A table over flags and categories has
/// no next input, so its constants do not count.
pub(super) fn tuned_constants(formula: &Formula) -> usize {
    fn count(expr: &Expr) -> usize {
        match expr {
            Expr::Number(number) => usize::from(*number != 0.0 && *number != 1.0),
            _ => expr.children().into_iter().map(count).sum(),
        }
    }
    match &formula.rule {
        Rule::Exact(expr) if !formula.evidence.ranges.is_empty() => count(expr),
        _ => 0,
    }
}

/// Fits the rows without the largest values of `numbers` anew, and tries the result on those.
fn fails_hold_out(expr: &Expr, numbers: &[&Expr], slot: &Slot, fitter: &Fitter) -> bool {
    let points = &slot.sheet.points;
    let limits: Vec<f64> = numbers.iter().map(|input| hold_out_limit(input, points)).collect();
    let is_large = |row: &usize| {
        numbers
            .iter()
            .zip(&limits)
            .any(|(input, limit)| points[*row].value(input).number() > *limit)
    };
    let certain = (0..points.len()).filter(|&row| points[row].certain);
    let (mut held_out, kept): (Vec<usize>, Vec<usize>) = certain.partition(is_large);

    // No formula can foresee a threshold or a cap that only the held-out rows reach.
    let mut thresholds = Vec::new();
    collect_thresholds(expr, &mut thresholds);
    let regime = |row: &usize| digest(&Vec::from_iter(&thresholds), &points[*row], 0);
    let known: BTreeSet<u64> = kept.iter().map(regime).collect();
    held_out.retain(|row| known.contains(&regime(row)));
    if held_out.is_empty() {
        return false;
    }

    let sheet = slot.sheet.select(&kept);
    let target: Vec<Scalar> = kept.iter().map(|&row| slot.target[row].clone()).collect();
    let exact = |effort| match fitter.fit(&sheet, &target, effort).0.rule {
        Rule::Exact(refit) => Some(refit),
        _ => None,
    };
    // A search that finds no exact formula says nothing about this one.
    let Some(refit) = exact(Effort::Quick).or_else(|| exact(Effort::Full)) else { return false };
    let misses = held_out.iter().filter(|&&row| !points[row].value(&refit).same(&slot.target[row]));
    misses.count() as f64 > FEW_MISSES * held_out.len() as f64
}

/// The greatest value of `input` that is not held out.
fn hold_out_limit(input: &Expr, points: &[Point]) -> f64 {
    let mut values: Vec<f64> = points.iter().map(|point| point.value(input).number()).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values.iter().rev().nth(values.len() / PARTS).copied().unwrap_or(f64::INFINITY)
}

/// The conditions at which `expr` changes from one law to another. An equality is none.
fn collect_thresholds(expr: &Expr, thresholds: &mut Vec<Expr>) {
    use Binary::{Greater, GreaterEqual, Less, LessEqual, Max, Min};
    match expr {
        Expr::Sum(_) | Expr::Count(_) => return,
        Expr::Binary(Less | LessEqual | Greater | GreaterEqual | Min | Max, a, b) => {
            let op =
                if matches!(expr, Expr::Binary(Less | GreaterEqual, ..)) { Less } else { Greater };
            thresholds.push(Expr::Binary(op, a.clone(), b.clone()));
        }
        Expr::Unary(Unary::Hinge, a) => {
            thresholds.push(Expr::binary(Greater, (**a).clone(), Expr::Number(0.0)));
        }
        _ => {}
    }
    expr.children().into_iter().for_each(|child| collect_thresholds(child, thresholds));
}

/// The variables and totals that `expr` reads.
fn inputs(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Variable(_) | Expr::Sum(_) | Expr::Count(_) => vec![expr],
        _ => expr.children().into_iter().flat_map(inputs).collect(),
    }
}

/// A hash of the values of `exprs` at `point`, which goes on from `seed`.
fn digest(exprs: &[&Expr], point: &Point, seed: u64) -> u64 {
    exprs.iter().fold(seed, |hash, expr| {
        let value = point.value(expr);
        let bits = value.integer().map_or(value.as_number().to_bits(), |integer| integer as u64);
        let hash = scramble(hash, bits);
        value.category().bytes().fold(hash, |hash, byte| scramble(hash, byte.into()))
    })
}
