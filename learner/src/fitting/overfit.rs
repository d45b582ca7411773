//! Detects overfitting: tells a law from an exact formula that only memorises its rows.
//!
//! For `n` from 1 to 70, a cubic under `floor` can give exactly `ceil(log2(n))`, and a list of
//! indices can give any guard. Both are wrong for the next input. Two tests find them: a formula
//! must be much shorter than the table of its inputs, and it must pass a hold-out test on the
//! largest inputs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use seffer_model::{Aggregation, Binary, Expr, Formula, Rule, Unary};

use crate::features::{Effort, Fitter, Hole, Row};
use crate::hash::{hash_text, splitmix64};

/// A formula of at most this many nodes, such as `ceil(n / 25) + 1`, has no room to memorise.
const SHORT: usize = 7;
/// A formula with fewer fitted constants than this needs no hold-out test.
const FEW_CONSTANTS: usize = 2;
/// A formula of at least `LONG` nodes needs `INPUTS_PER_NODE` different inputs for each node.
const LONG: usize = 12;
const INPUTS_PER_NODE: usize = 3;
/// An input's values are divided into this many parts, and the top part is held out.
const PARTS: usize = 4;
/// The formula that is fitted to the other rows may miss this share of the held-out ones.
const FEW_MISSES: f64 = 0.1;
/// If the decisions of a behaviour have `MANY_CONSTANTS` together, they need `INPUTS_PER_CONSTANT`
/// different inputs for each.
const MANY_CONSTANTS: usize = 4;
const INPUTS_PER_CONSTANT: usize = 2;

/// Whether `formula` is exact and long enough that it may have memorised its rows.
pub(super) fn is_suspect(formula: &Formula) -> bool {
    matches!(&formula.rule, Rule::Exact(expr) if expr.node_count() > SHORT)
        && tuned_constants(formula) > 0
}

/// Whether `formula`, which was fitted to `hole`, fails either test.
pub(super) fn is_overfit(formula: &Formula, hole: &Hole, fitter: &Fitter) -> bool {
    let Rule::Exact(expr) = &formula.rule else { return false };
    if !is_suspect(formula) {
        return false;
    }
    let inputs = inputs(expr);
    // The rows of a loop are many, but equal executions repeat them.
    if different_executions(&inputs, hole) < expr.node_count() {
        return true;
    } else if tuned_constants(formula) < FEW_CONSTANTS {
        return false;
    }
    let distinct: BTreeSet<u64> = hole.table.rows.iter().map(|p| digest(&inputs, p, 0)).collect();
    let is_too_long =
        expr.node_count() >= LONG && distinct.len() < INPUTS_PER_NODE * expr.node_count();
    let per_row = |input: &Expr| {
        if expr.reads_per_element(input) {
            Expr::aggregate(Aggregation::Max, input.clone(), None)
        } else {
            input.clone()
        }
    };
    let numbers: Vec<Expr> = formula.evidence.ranges.iter().map(|it| per_row(&it.input)).collect();
    is_too_long || fails_hold_out(expr, &numbers, hole, fitter)
}

fn different_executions(inputs: &[Expr], hole: &Hole) -> usize {
    let mut executions: BTreeMap<u32, u64> = BTreeMap::new();
    for row in &hole.table.rows {
        let so_far = executions.entry(row.execution).or_default();
        *so_far = digest(inputs, row, *so_far);
    }
    executions.into_values().unique().count()
}

/// Whether the guards and counts of a behaviour together are no more than a lookup table of its
/// executions, as `if n == 2 … else if n == 3 …` is, although each of them is short.
pub(super) fn are_a_lookup_table<'a>(
    decisions: impl Iterator<Item = (&'a Formula, &'a Hole)>,
) -> bool {
    let mut constants = 0;
    let mut executions: BTreeMap<u32, u64> = BTreeMap::new();
    for (formula, hole) in decisions {
        let Rule::Exact(expr) = &formula.rule else { continue };
        constants += tuned_constants(formula);
        let inputs = inputs(expr);
        for row in &hole.table.rows {
            let so_far = executions.entry(row.execution).or_default();
            *so_far = digest(&inputs, row, *so_far);
        }
    }
    let distinct: BTreeSet<u64> = executions.into_values().collect();
    constants >= MANY_CONSTANTS && distinct.len() < INPUTS_PER_CONSTANT * constants
}

/// Counts the constants other than 0 and 1 in an exact formula over numbers. A formula over flags
/// and categories meets no new input, so its constants do not count.
pub(super) fn tuned_constants(formula: &Formula) -> usize {
    match &formula.rule {
        Rule::Exact(expr) if !formula.evidence.ranges.is_empty() || expr.has_aggregate() => {
            constants_in(expr)
        }
        _ => 0,
    }
}

fn constants_in(expr: &Expr) -> usize {
    let is_tuned = |part: &&Expr| matches!(part, Expr::Number(n) if *n != 0.0 && *n != 1.0);
    expr.subexpressions().into_iter().filter(is_tuned).count()
}

/// Fits the hole again without the rows with the largest `numbers`, and tests the result on those.
fn fails_hold_out(expr: &Expr, numbers: &[Expr], hole: &Hole, fitter: &Fitter) -> bool {
    let rows = &hole.table.rows;
    let limits: Vec<f64> = numbers.iter().map(|input| hold_out_limit(input, rows)).collect();
    let is_large = |index: &usize| {
        let mut limited = numbers.iter().zip(&limits);
        limited.any(|(input, limit)| rows[*index].value(input).number() > *limit)
    };
    let certain = (0..rows.len()).filter(|&index| rows[index].certain);
    let (mut held_out, kept): (Vec<usize>, Vec<usize>) = certain.partition(is_large);

    // No formula can foresee a threshold or a cap that only the held-out rows reach.
    let mut thresholds = Vec::new();
    collect_thresholds(expr, &mut thresholds);
    let regime = |index: &usize| digest(&thresholds, &rows[*index], 0);
    let known: BTreeSet<u64> = kept.iter().map(regime).collect();
    held_out.retain(|index| known.contains(&regime(index)));
    if held_out.is_empty() {
        return false;
    }

    let Hole { table, target } = hole.select(&kept);
    let exact = |effort| match fitter.fit(&table, &target, effort).formula.rule {
        Rule::Exact(refit) => Some(refit),
        _ => None,
    };
    // A search that finds no exact formula says nothing about this one.
    let Some(refit) = exact(Effort::Quick).or_else(|| exact(Effort::Full)) else { return false };
    hole.table.misses(&refit, &hole.target, &held_out) as f64 > FEW_MISSES * held_out.len() as f64
}

/// The greatest value of `input` that is not held out.
fn hold_out_limit(input: &Expr, rows: &[Row]) -> f64 {
    let values = rows.iter().map(|row| row.value(input).number());
    let values = values.sorted_by(f64::total_cmp).dedup().collect_vec();
    values.iter().rev().nth(values.len() / PARTS).copied().unwrap_or(f64::INFINITY)
}

/// Collects the conditions at which `expr` changes from one law to another. An equality is none.
fn collect_thresholds(expr: &Expr, thresholds: &mut Vec<Expr>) {
    use Binary::{Greater, GreaterEqual, Less, LessEqual, Max, Min};
    match expr {
        Expr::Aggregate { .. } => {
            let mut inner = Vec::new();
            for child in expr.children() {
                collect_thresholds(child, &mut inner);
            }
            for op in [Aggregation::Any, Aggregation::All] {
                thresholds.extend(inner.iter().map(|it| Expr::aggregate(op, it.clone(), None)));
            }
            return;
        }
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
    for child in expr.children() {
        collect_thresholds(child, thresholds);
    }
}

/// The values that tell the inputs of `expr` apart.
///
/// An aggregate without constants is an input as it is. One with constants was fitted to the
/// elements, so a few values of theirs stand for it: `any(x[] > 30)` has more than two inputs.
fn inputs(expr: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    for input in expr.inputs() {
        if constants_in(input) == 0 {
            found.push(input.clone());
            continue;
        }
        for variable in input.variables() {
            let value = Expr::Variable(variable.clone());
            let summaries = [Aggregation::Sum, Aggregation::First, Aggregation::Last];
            found.extend(summaries.map(|op| Expr::aggregate(op, value.clone(), None)));
            found.push(value);
        }
    }
    found
}

/// A hash of the values of `exprs` in `row`, which continues the hash `seed`.
fn digest(exprs: &[Expr], row: &Row, seed: u64) -> u64 {
    exprs.iter().fold(seed, |hash, expr| {
        let value = row.value(expr);
        let bits = value.integer().map_or(value.as_number().to_bits(), |integer| integer as u64);
        hash_text(splitmix64(hash, bits), value.category())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use seffer_proto::{List, Message, Value};

    use super::*;

    /// How many different values `exprs` have together on the lists `[n, 2]` for `n` below 50.
    fn different(exprs: &[Expr]) -> usize {
        let row = |n| {
            let list = Value::List(List::new(vec![Value::Int(n), Value::Int(2)]));
            let message = Value::Message(Message::new(0, vec![("x".into(), list)]));
            Row::of_message(Arc::new(message), 0, 1.0)
        };
        (0..50).map(|n| digest(exprs, &row(n), 0)).unique().count()
    }

    #[test]
    fn a_threshold_inside_an_aggregate_is_fitted_to_the_elements() {
        let guard: Expr = "any(x[] > 30)".parse().unwrap();
        assert_eq!(different(&inputs(&guard)), 50);
        assert_eq!(different(&inputs(&"count_distinct(x[]) * 7".parse().unwrap())), 2);
        let mut thresholds = Vec::new();
        collect_thresholds(&guard, &mut thresholds);
        assert_eq!(different(&thresholds), 2);
        assert_eq!(tuned_constants(&guard.into()), 1);
    }
}
