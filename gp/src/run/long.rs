//! Long tables: a sample is searched, and the other rows can only refute or sharpen its result.

use rand::SeedableRng;

use super::{Outcome, Search};
use crate::data::{Data, Loss, evenly_spaced, representative};
use crate::front::Candidate;
use crate::polish::polish;
use crate::tree::Tree;
use crate::{Rng, Stop};

/// A table with more rows is long.
pub(crate) const MAX_ROWS: usize = 2 * SAMPLE;
const SAMPLE: usize = 12_000;
/// How often a sample is searched, each time with the rows that refuted the result before.
const MAX_SEARCHES: usize = 4;
/// How many such rows are added, and how many next to each threshold.
const ADDED_ROWS: usize = 256;
/// So few misses in the sample may be a rare case, which more of its rows would explain.
const FEW_MISSES: usize = 8;

pub(super) fn search(search: Search, data: &Data, starts: &[Tree]) -> Outcome {
    let Search { name, settings, progress } = search;
    let mut rows = representative(data, SAMPLE, &mut Rng::seed_from_u64(settings.seed));
    let mut starts = starts.to_vec();
    let mut searches = 0;
    let mut scorer = data.scorer();
    loop {
        let outcome = Search { name, settings, progress }.run_on_all(&data.select(&rows), &starts);
        searches += 1;
        let Some(found) = &outcome.best else { return outcome };
        let (mut tree, mut score) = (found.tree.clone(), scorer.score(&found.tree));
        if !score.is_exact() && found.score.loss != Loss::Scatter {
            add(&mut rows, near_thresholds(&tree, data));
            let sharper = polish(&tree, &data.select(&rows)).tree;
            let new_score = scorer.score(&sharper);
            if new_score.cost() < score.cost() {
                (tree, score) = (sharper, new_score);
            }
        }
        let is_defined = score.misfit.is_finite();
        let is_refuted =
            !is_defined || found.score.misses <= FEW_MISSES && score.misses > found.score.misses;
        if !is_refuted || searches == MAX_SEARCHES || outcome.stop == Stop::Interrupted {
            let stop = match outcome.stop {
                _ if score.is_exact() => Stop::ExactFit,
                Stop::ExactFit => Stop::Stalled,
                stop => stop,
            };
            let best = is_defined.then_some(Candidate { tree, score });
            return Outcome { best, stop, ..outcome };
        }
        let values = data.values(&tree);
        let refutes = |&row: &usize| {
            if is_defined {
                !data.target.is_hit(row, values[row])
            } else {
                !values[row].is_finite()
            }
        };
        let wrong: Vec<_> = (0..data.rows()).filter(refutes).collect();
        add(&mut rows, evenly_spaced(wrong.len(), ADDED_ROWS).map(|at| wrong[at]));
        starts = [vec![tree], outcome.trees()].concat();
    }
}

fn add(rows: &mut Vec<usize>, more: impl IntoIterator<Item = usize>) {
    rows.extend(more);
    rows.sort_unstable();
    rows.dedup();
}

/// For each threshold, the closest of the rows that it decides, on either side.
fn near_thresholds(tree: &Tree, data: &Data) -> Vec<usize> {
    let mut near = Vec::new();
    for (at, (_, threshold)) in (0..tree.len()).filter_map(|at| Some((at, tree.threshold(at)?))) {
        let [if_false, if_true] = data.outcomes(tree, at);
        let operand = data.values(&tree.subtree(at + 1));
        let decided = (0..data.rows()).filter(|&row| if_false[row] != if_true[row]);
        let (upper, lower): (Vec<_>, Vec<_>) = decided.partition(|&row| operand[row] > threshold);
        for mut side in [upper, lower] {
            if side.len() > ADDED_ROWS {
                let distance = |row: usize| (operand[row] - threshold).abs().to_bits();
                side.select_nth_unstable_by_key(ADDED_ROWS, |&row| (distance(row), row));
            }
            near.extend(side.into_iter().take(ADDED_ROWS));
        }
    }
    near
}
