//! Solves `slope * term + offset` by random sample consensus: lines are drawn through pairs of rows,
//! and the one that the most rows lie on wins.

use crate::number;
use crate::search::enumerate::Term;
use crate::search::goal::{Goal, Interval};
use crate::search::linear;
use crate::tree::Tree;

/// The number of lines that are tried for a term.
const LINES: usize = 24;
/// A line must meet more than one in this many rows.
const MIN_SHARE: usize = 16;

/// The best line for each of the `terms` that meets more rows than those for the earlier ones.
pub(super) fn lines(terms: &[Term], goal: &Goal) -> Vec<Tree> {
    let middles = goal.middles();
    let pairs = pairs(&middles);
    let is_wide = goal.is_whole && !goal.is_whole_points();
    // The slope has a rounding error, which must not make a line miss its own rows.
    let widened = |allowed: &Interval| {
        let slack = 1e-10 * allowed.middle().abs();
        Interval { low: allowed.low - slack, high: allowed.high + slack }
    };
    let intervals: Vec<Interval> = goal.intervals.iter().map(widened).collect();
    let mut most = 2.max(goal.rows() / MIN_SHARE).min(goal.rows() - 1);
    let mut trees = Vec::new();
    for Term { tree, values } in terms {
        let mut best = None;
        for &(a, b) in &pairs {
            let slope = (middles[b] - middles[a]) / (values[b] - values[a]);
            let slope = if is_wide { slope.round() } else { slope };
            if !slope.is_normal() || goal.is_whole && !is_simple_ratio(slope) {
                continue;
            }
            let offsets = |allowed: Interval, x: f64| Interval {
                low: allowed.low - slope * x,
                high: allowed.high - slope * x,
            };
            let (first, second) =
                (offsets(intervals[a], values[a]), offsets(intervals[b], values[b]));
            let (low, high) = (first.low.max(second.low), first.high.min(second.high));
            if low > high {
                continue;
            }
            let all = || intervals.iter().zip(values).map(|(allowed, x)| offsets(*allowed, *x));
            if all().filter(|other| (other.low <= high) & (other.high >= low)).count() > most
                && let Some((offsets, count)) = Interval::consensus(all())
                && count > most
            {
                let offset = if is_wide { offsets.simplest() } else { offsets.middle() };
                best = Some((slope, offset));
                most = count;
            }
        }
        if let Some((slope, offset)) = best {
            trees.extend(linear::spellings(&[(slope, tree)], offset, &goal.data));
        }
    }
    trees
}

/// Pairs of rows. Most are neighbours by value, as those tend to belong to the same piece.
fn pairs(values: &[f64]) -> Vec<(usize, usize)> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
    let count = LINES.min(2 * order.len());
    let pair = |nth: usize| {
        let from = nth * order.len() / count;
        let reach = [1, 3, 8, order.len() / 3][nth % 4];
        (order[from], order[(from + reach) % order.len()])
    };
    (0..count).map(pair).collect()
}

/// Whether a line with this slope can give whole numbers in many rows.
fn is_simple_ratio(slope: f64) -> bool {
    let is_nearly_whole = |value: f64| number::is_whole(f64::from(value as f32));
    is_nearly_whole(slope * 300.0) || is_nearly_whole(1.0 / slope)
}
