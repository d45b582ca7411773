//! Curves: formulas for the typical value of a number that no rule gives exactly.
//!
//! `short` searches for a law that also holds beyond the rows. It starts from `regression`, goes on
//! with `growth`, and ends with a `choice` by `validation`. `long` multiplies that law by bounded corrections
//! where the rows follow no short one. `docs/internals/curves.md` describes the method.

mod autodiff;
mod choice;
mod extensions;
mod growth;
mod least_squares;
mod long;
mod noise;
mod regression;
mod seeds;
mod shape;
mod short;
mod singularities;
mod staircase;
mod terms;
mod tuning;
mod validation;

use rand::SeedableRng;

pub(crate) use long::long_curve;
pub(crate) use seeds::curves;
pub(crate) use singularities::Singularities;
pub(crate) use validation::Fold;

use crate::Rng;
use crate::Stop;
use crate::data::{Data, Loss};
use crate::front::Candidate;
use crate::run::{Outcome, Search};
use crate::search::Depth;
use crate::tree::{Kind, Tree};

/// The form of a curve is chosen on at most this many rows.
const SEARCH_ROWS: usize = 400;
/// Its constants are finally tuned on at most this many.
const TUNING_ROWS: usize = 4096;
/// With fewer rows, a curve is only checked for singularities.
const MIN_ROWS: usize = 5;
/// How many trees of the earlier searches serve as starting points.
const MAX_STARTS: usize = 8;
/// The bits that a curve must save against a constant if the earlier searches found none.
const DISCOVERY_BITS: f64 = 7.0;
/// What a bit of a short curve's length costs, in bits of misfit. At the full price, a term that
/// only begins to show in the largest rows would be left out.
const PRICE: f64 = 0.5;
/// What a bit of its constants' digits costs. At the full price, they stray beyond their errors.
const DIGIT_PRICE: f64 = 0.5;

/// The outcome of `search`, with the best short curve in place of anything but a rule that gives
/// at least half of the rows.
pub(crate) fn rule_or_curve(search: Search, data: &Data, starts: &[Tree]) -> Outcome {
    let settings = search.settings;
    let mut outcome = search.run(data, starts);
    if !needs_curve(&outcome, data) {
        return outcome;
    }
    let known = outcome.best.as_ref().filter(|best| best.score.loss == Loss::Scatter);
    let may_search = settings.seeding
        && settings.depth == Depth::Deep
        && data.rows() >= MIN_ROWS
        && outcome.stop != Stop::Interrupted;
    if !may_search && known.is_none_or(|known| Singularities::of(&known.tree, data).are_mild()) {
        return outcome;
    }
    let mut starts = outcome.trees();
    starts.truncate(MAX_STARTS);
    outcome.best = if may_search {
        let margin = if known.is_some() { 0.0 } else { DISCOVERY_BITS };
        short::search(data, &starts, margin)
    } else {
        short::repair(data, &starts)
    };
    if outcome.best.as_ref().is_some_and(|curve| curve.score.is_exact()) {
        outcome.stop = Stop::ExactFit;
    }
    outcome
}

/// Whether the target is a number for which `outcome` has no rule. A rule that misses most rows
/// does not count: it may be the shortest description, but it says nothing of those rows.
pub(crate) fn needs_curve(outcome: &Outcome, data: &Data) -> bool {
    let has_rule = outcome.best.as_ref().is_some_and(|Candidate { score, .. }| {
        score.is_exact() || score.loss != Loss::Scatter && 2 * score.misses <= data.rows()
    });
    data.target.kind == Kind::Number && !data.columns.is_empty() && !has_rule
}

/// At most `limit` rows. They are drawn at random, since evenly spaced rows of a grid may all have
/// the same category.
fn sample(data: &Data, limit: usize) -> Data {
    let mut rng = Rng::seed_from_u64(0);
    let mut rows =
        rand::seq::index::sample(&mut rng, data.rows(), limit.min(data.rows())).into_vec();
    rows.sort_unstable();
    data.select(&rows)
}

/// `tree` with its score, unless it is a constant or is undefined in a row.
fn candidate(tree: Tree, data: &Data) -> Option<Candidate> {
    let mut scorer = data.scorer();
    let mut score = scorer.score(&tree);
    if !score.is_exact() {
        score = scorer.score_among(&tree, &[Loss::Scatter]);
    }
    (score.misfit.is_finite() && !tree.features().is_empty()).then_some(Candidate { tree, score })
}
