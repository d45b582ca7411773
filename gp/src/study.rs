//! A search together with the tests of its result: on random rows that it has not seen, and on
//! the largest values of its features.

use std::ops::ControlFlow;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use seffer_model::{Expr, Rule};

use super::curve::{Fold, Singularities, long_curve, needs_curve, rule_or_curve};
use super::data::{Data, evenly_spaced};
use super::front::Candidate;
use super::lists::Aggregates;
use super::polish::{polish, with_flat_arms};
use super::run::{Outcome, Search, long};
use super::tree::{Kind, Tree};
use super::{Fit, Progress, SIGNIFICANCE, Settings, Stop, integers};
use crate::Rng;
use crate::Table;

/// With fewer groups of rows, none is held out.
const MIN_GROUPS: usize = 15;
/// One group in this many is held out.
const HELD_OUT: usize = 5;
/// The search on all rows goes on from the first one's results, so its budget is this many times
/// smaller.
const SECOND_BUDGET_DIVISOR: u64 = 4;
/// Runners-up are polished on this many rows.
const POLISH_ROWS: usize = 256;
/// The bits by which a guard must beat chance.
const GUARD_BITS: f64 = 8.0;
/// An exact guard of at most this many nodes is only charged for the choice of its features.
const PLAIN_GUARD_NODES: usize = 3;

/// A formula, with what a reader needs to judge it.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// The result for all rows.
    pub fit: Fit,
    /// The result without some random rows, unless there are too few to hold any out.
    pub holdout: Option<Holdout>,
    /// If the result is a long curve, the short one that it corrects and whose trend it keeps.
    pub short_curve: Option<Expr>,
    /// How the short curve predicts the largest values of its features. A rule has no such tests.
    pub extrapolations: Vec<Extrapolation>,
    /// Smaller expressions that still beat having none, the smallest first.
    pub runners_up: Vec<Expr>,
    /// Where the formula grows without bound, within or just beyond the ranges of its features.
    pub poles: Vec<Pole>,
}

/// A rule, and rows that had no part in finding it.
#[derive(Clone, Debug, PartialEq)]
pub struct Holdout {
    /// The rule for the other rows.
    pub rule: Rule,
    /// The rows that were held out, ascending.
    pub rows: Vec<usize>,
}

/// A curve whose constants were fitted without the rows that have the largest values of a feature.
/// Its form was chosen with all rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Extrapolation {
    /// The feature.
    pub feature: Expr,
    /// The rows in which the feature is above this value were held out.
    pub above: f64,
    /// Those rows, ascending.
    pub rows: Vec<usize>,
    /// The curve for the other rows.
    pub curve: Expr,
}

/// A value of a feature at which a formula divides by 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Pole {
    /// The feature.
    pub feature: Expr,
    /// Its value. If that depends on other features, this is the nearest one that was found.
    pub at: f64,
}

/// Searches four fifths of `table`, and then all of it unless the first result gives every row.
///
/// `progress` is called now and then with the share of the budget that is spent. If it breaks, the
/// best formula so far is the result.
pub fn study(
    table: &Table,
    settings: &Settings,
    mut progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Study {
    integers::search(table, settings, |table| study_floats(table, settings, &mut progress))
}

impl Study {
    /// A study of `fit` alone, which has the tree of `best`.
    pub(crate) fn new(fit: Fit, best: Option<&Candidate>, data: &Data) -> Self {
        let poles = best.iter().flat_map(|best| Singularities::of(&best.tree, data).poles);
        let pole = |(feature, at)| Pole { feature: source(feature, data), at };
        Self {
            fit,
            holdout: None,
            short_curve: None,
            extrapolations: Vec::new(),
            runners_up: Vec::new(),
            poles: poles.map(pole).collect(),
        }
    }
}

impl integers::Outcome for Study {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn decode(&mut self, decoder: &integers::Decoder) {
        self.fit.decode(decoder);
        if let Some(holdout) = &mut self.holdout {
            decoder.rule(&mut holdout.rule);
        }
        let refitted = self.extrapolations.iter_mut().map(|test| &mut test.curve);
        for expr in self.runners_up.iter_mut().chain(&mut self.short_curve).chain(refitted) {
            *expr = decoder.result(expr);
        }
    }
}

fn study_floats(
    table: &Table,
    settings: &Settings,
    mut progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Study {
    let mut data = Data::new(table);
    let mut aggregates = Aggregates::new(table, &mut data);
    let (held_out, training) = split_rows(&table.groups, settings.seed);
    let evaluations = settings.evaluations / SECOND_BUDGET_DIVISOR;
    let second_settings = Settings { evaluations, ..settings.clone() };
    let budget = settings.evaluations.saturating_add(evaluations).max(1);
    let mut spent = 0;
    let progress: Progress = &mut |more| {
        spent += more;
        progress((spent as f64 / budget as f64).min(1.0))
    };

    let mut search = Search { name: &table.name, settings, progress };
    let starts = aggregates.construct(&mut data, &training, Vec::new(), &mut search);
    let training_data = data.select(&training);
    let mut outcome = rule_or_curve(search, &training_data, &starts);
    drop_lucky_guard(&mut outcome, &training_data);
    let mut holdout = None;
    if !held_out.is_empty() {
        let starts = outcome.trees();
        lengthen(&mut outcome, &training_data, settings);
        let weights: Vec<_> = training.iter().map(|&row| table.weights[row]).collect();
        let rule = outcome.conclude(&training_data, &weights, settings).formula.rule;
        holdout = Some(Holdout { rule, rows: held_out });
        let search = Search { name: &table.name, settings: &second_settings, progress };
        outcome = search_all_rows(outcome, starts, &mut data, &mut aggregates, search);
        drop_lucky_guard(&mut outcome, &data);
    }

    let short = outcome.best.as_ref().map(|best| best.tree.clone());
    let extrapolations = match &short {
        Some(curve) if needs_curve(&outcome, &data) => extrapolations(curve, &data),
        _ => Vec::new(),
    };
    let is_long = lengthen(&mut outcome, &data, settings);
    let short_curve = if is_long { short.map(|tree| tree.to_expr(&data.catalog)) } else { None };
    let fit = aggregates.conclude(&outcome, &mut data, &table.weights, settings);
    let nodes = short_curve.as_ref().or(fit.formula.rule.expr()).map_or(0, Expr::node_count);
    Study {
        holdout,
        short_curve,
        extrapolations,
        runners_up: runners_up(&outcome, nodes, &data),
        ..Study::new(fit, outcome.best.as_ref(), &data)
    }
}

fn source(feature: usize, data: &Data) -> Expr {
    data.catalog.features[feature].source.clone()
}

/// The rows that are held out, and those that are searched first.
fn split_rows(groups: &[u32], seed: u64) -> (Vec<usize>, Vec<usize>) {
    let mut chosen = groups.to_vec();
    chosen.sort_unstable();
    chosen.dedup();
    chosen.shuffle(&mut Rng::seed_from_u64(seed));
    chosen.truncate(if chosen.len() < MIN_GROUPS { 0 } else { chosen.len() / HELD_OUT });
    chosen.sort_unstable();
    let (held_out, others): (Vec<_>, Vec<_>) =
        (0..groups.len()).partition(|&row| chosen.binary_search(&groups[row]).is_ok());
    (held_out, evenly_spaced(others.len(), long::MAX_ROWS).map(|at| others[at]).collect())
}

/// Drops a guard that could match by chance. Only the rows speak for the columns of a lone table,
/// so a guard needs more evidence here than in a model.
fn drop_lucky_guard(outcome: &mut Outcome, data: &Data) {
    let Data { catalog, target, .. } = data;
    let Some(Candidate { tree, score }) = &outcome.best else { return };
    if target.kind != Kind::Flag || tree.features().is_empty() {
        return;
    }
    let bits_saved = if score.is_exact() && tree.len() <= PLAIN_GUARD_NODES {
        let choice: f64 = tree.features().iter().map(|&at| catalog.features[at].bits).sum();
        target.arrangement_bits() - choice
    } else {
        target.unexplained_bits() - score.cost()
    };
    if bits_saved < GUARD_BITS {
        outcome.best = None;
    }
}

/// The outcome for all rows, given the `first` one for some of them.
fn search_all_rows(
    first: Outcome,
    starts: Vec<Tree>,
    data: &mut Data,
    aggregates: &mut Aggregates,
    mut search: Search,
) -> Outcome {
    if let Some(Candidate { tree, .. }) = &first.best
        && !data.hits(tree).contains(&false)
    {
        let best = Candidate { score: data.scorer().score(tree), tree: tree.clone() };
        return Outcome { best: Some(best), stop: Stop::ExactFit, ..first };
    }
    let rows: Vec<usize> = (0..data.rows()).collect();
    let starts = aggregates.construct(data, &rows, starts, &mut search);
    let second = rule_or_curve(search, data, &starts);
    match (first.stop, second.stop) {
        // The first search had most of the budget, so it tells better whether more would help.
        (Stop::Stalled | Stop::OutOfBudget, Stop::Stalled | Stop::OutOfBudget) => {
            Outcome { stop: first.stop, ..second }
        }
        _ => second,
    }
}

/// Replaces the best curve with a long one if the rows need that, and says whether it did.
fn lengthen(outcome: &mut Outcome, data: &Data, settings: &Settings) -> bool {
    if !settings.seeding || outcome.stop == Stop::Interrupted || !needs_curve(outcome, data) {
        return false;
    }
    let short = outcome.best.as_ref().map(|best| &best.tree);
    let Some(long) = long_curve(short, data) else { return false };
    outcome.best = Some(long);
    true
}

fn extrapolations(curve: &Tree, data: &Data) -> Vec<Extrapolation> {
    let test = |fold: Fold| {
        Some(Extrapolation {
            curve: fold.refitted(curve)?.to_expr(&data.catalog),
            feature: source(fold.feature, data),
            above: fold.limit,
            rows: fold.held_out,
        })
    };
    Fold::for_curve(curve, data).into_iter().filter_map(test).collect()
}

/// The best candidate of each size below `nodes`, the smallest first.
fn runners_up(outcome: &Outcome, nodes: usize, data: &Data) -> Vec<Expr> {
    let sample = data.thinned(POLISH_ROWS);
    let max_cost = sample.target.unexplained_bits() - SIGNIFICANCE;
    let mut found = Vec::new();
    for candidate in outcome.front.ranked() {
        let Candidate { tree, score } = polish(&with_flat_arms(&candidate.tree, &sample), &sample);
        let expr = tree.to_expr(&data.catalog);
        if score.cost() < max_cost && !tree.features().is_empty() && expr.node_count() < nodes {
            found.push((score.cost(), expr));
        }
    }
    found.sort_by(|a, b| a.1.node_count().cmp(&b.1.node_count()).then(a.0.total_cmp(&b.0)));
    found.dedup_by_key(|(_, expr)| expr.node_count());
    found.into_iter().map(|(_, expr)| expr).collect()
}
