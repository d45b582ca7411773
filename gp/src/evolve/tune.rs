//! Tunes constants where gradients fail: under `ceil`, `%` and comparisons.

use crate::data::Data;
use crate::number;
use crate::tree::{Evaluator, Kind, Node, Tree};

const ROUNDS: usize = 3;
/// A constant is moved by its unit times each power of two up to this.
const REACH: i32 = 6;

/// `tree` with each constant moved, by steps of growing size, while that gives more rows exactly.
pub(super) fn tuned(tree: &Tree, data: &Data) -> Tree {
    let mut evaluator = Evaluator::default();
    let mut misses =
        |tree: &Tree| data.target.misses(evaluator.run(tree, &data.columns, data.rows()));
    let mut best = (misses(tree), tree.clone());
    // Where most rows are missed, hits are chance and say nothing about a direction.
    if data.target.kind != Kind::Number || 4 * best.0 > 3 * data.rows() {
        return best.1;
    }
    for _ in 0..ROUNDS {
        let before = best.0;
        for at in 0..tree.len() {
            let (1.., Node::Number(value)) = (best.0, best.1[at]) else { continue };
            for other in neighbours(value) {
                let moved = best.1.with_node(at, Node::Number(other));
                let count = misses(&moved);
                if count < best.0 {
                    best = (count, moved);
                }
            }
        }
        if best.0 == before {
            break;
        }
    }
    best.1
}

/// The nearest first.
fn neighbours(value: f64) -> impl Iterator<Item = f64> {
    let is_whole = number::is_whole(value);
    let unit = if is_whole { 1.0 } else { value.abs() / 1000.0 };
    let steps =
        (0..=REACH).flat_map(move |power| [unit, -unit].map(|step| step * f64::from(1 << power)));
    steps.map(move |step| if is_whole { value + step } else { number::rounded(value + step, 4) })
}
