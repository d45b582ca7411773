//! A search that is tested on rows it has not seen, and then finished with all of them.

use std::ops::ControlFlow;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Expr, Rule};

use super::data::{Data, Loss, distinct, spread};
use super::front::Candidate;
use super::polish::{polish, with_flat_arms};
use super::run::{Outcome, Search};
use super::search;
use super::tree::{Kind, Tree};
use super::{Fit, SIGNIFICANCE, Settings, Stop, Watch, long};
use crate::Table;

/// With fewer groups, none can be spared for a trial.
const MIN_GROUPS: usize = 15;
/// One group in so many is spared.
const SPARED: usize = 5;
/// The search on all rows gets this part of the budget, as it goes on from the trial's results.
const FINISH_SHARE: u64 = 4;
/// Runners-up are polished on so many rows.
const POLISH_ROWS: usize = 256;
/// Products are fitted to so many rows.
const PRODUCT_ROWS: usize = 512;
/// A curve is charged only this share of its length against a product, as it extrapolates better.
const CURVE_CHARGE: f64 = 0.25;
/// The bits that a product must save besides, as its constants are fitted free of charge.
const PRODUCT_MARGIN: f64 = 16.0;

/// A formula, with what a reader needs to judge it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Study {
    /// The result for all rows.
    pub fit: Fit,
    /// The result for most rows, unless there are too few to spare any.
    pub trial: Option<Trial>,
    /// Smaller expressions that still beat having none, the smallest first.
    pub runners_up: Vec<Expr>,
}

/// A rule, and rows that had no part in finding it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The rule for the other rows.
    pub rule: Rule,
    /// The rows that were kept back, ascending.
    pub unseen: Vec<usize>,
}

/// Searches four fifths of `table`, and then all of it unless the first result gives every row.
///
/// `watch` is called now and then with the share of the budget that is spent. If it breaks, the
/// best formula so far is the result.
pub fn study(
    table: &Table,
    settings: &Settings,
    mut watch: impl FnMut(f64) -> ControlFlow<()>,
) -> Study {
    let data = Data::new(table);
    let (unseen, seen) = spare(&table.groups, settings.seed);
    let seen: Vec<_> = spread(seen.len(), long::MAX_ROWS).map(|at| seen[at]).collect();
    let finish = Settings { evaluations: settings.evaluations / FINISH_SHARE, ..settings.clone() };
    let budget = settings.evaluations.saturating_add(finish.evaluations).max(1);
    let mut spent = 0;
    let watch: Watch = &mut |more| {
        spent += more;
        watch((spent as f64 / budget as f64).min(1.0))
    };
    let part = data.select(&seen);
    let mut outcome = rule_or_curve(Search { name: &table.name, settings, watch }, &part, &[]);
    try_product(&mut outcome, &part);
    let mut trial = None;
    if !unseen.is_empty() {
        let weights: Vec<_> = seen.iter().map(|&row| table.weights[row]).collect();
        let rule = outcome.conclude(&part, &weights, settings).formula.rule;
        trial = Some(Trial { rule, unseen });
        outcome = finished(outcome, &data, Search { name: &table.name, settings: &finish, watch });
        try_product(&mut outcome, &data);
    }
    let fit = outcome.conclude(&data, &table.weights, settings);
    let nodes = fit.formula.rule.expr().map_or(0, Expr::nodes);
    Study { runners_up: runners_up(&outcome, nodes, &data), fit, trial }
}

/// The rows that are kept back, and the others.
fn spare(groups: &[u32], seed: u64) -> (Vec<usize>, Vec<usize>) {
    let mut names = groups.to_vec();
    names.sort_unstable();
    names.dedup();
    names.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
    names.truncate(if names.len() < MIN_GROUPS { 0 } else { names.len() / SPARED });
    names.sort_unstable();
    (0..groups.len()).partition(|&row| names.binary_search(&groups[row]).is_ok())
}

/// A rule that misses most rows may be the shortest description, but says nothing of those rows.
/// A curve is preferred to it, if there is one.
fn rule_or_curve(search: Search, data: &Data, starts: &[Tree]) -> Outcome {
    let Search { name, settings, watch } = search;
    let rule = Search { name, settings, watch }.run(data, starts);
    let misses_most = |Candidate { score, .. }: &Candidate| {
        score.loss == Loss::Exceptions && 2 * score.misses > data.rows()
    };
    if data.target.kind != Kind::Number || !rule.winner.as_ref().is_some_and(misses_most) {
        return rule;
    }
    let curve =
        Search { name, settings, watch }.run(&data.as_curve(), &[starts, &rule.trees()].concat());
    if curve.winner.is_some() { curve } else { rule }
}

/// Replaces a curve, or no formula, by a product of many factors if that is much closer.
fn try_product(outcome: &mut Outcome, data: &Data) {
    let is_rule =
        |winner: &Candidate| winner.score.is_exact() || winner.score.loss != Loss::Scatter;
    if data.target.kind != Kind::Number || outcome.winner.as_ref().is_some_and(is_rule) {
        return;
    }
    let sample = data.thinned(PRODUCT_ROWS).as_curve();
    let Some(product) = search::product(&sample) else { return };
    let bar = outcome.winner.as_ref().map_or(sample.target.unexplained_bits(), |curve| {
        sample.judge().score(&curve.tree).misfit + CURVE_CHARGE * curve.score.formula
    });
    let cost = sample.judge().score(&product.tree).misfit + product.choice_bits;
    let score = data.judge().score_among(&product.tree, &[Loss::Scatter]);
    if cost < bar - PRODUCT_MARGIN && score.misfit.is_finite() {
        outcome.winner = Some(Candidate { tree: product.tree, score });
    }
}

/// The outcome for all rows, given that of the `trial`.
fn finished(trial: Outcome, data: &Data, search: Search) -> Outcome {
    if let Some(Candidate { tree, .. }) = &trial.winner
        && !data.hits(tree).contains(&false)
    {
        let winner = Candidate { score: data.judge().score(tree), tree: tree.clone() };
        return Outcome { winner: Some(winner), stop: Stop::ExactFit, ..trial };
    }
    let outcome = rule_or_curve(search, data, &trial.trees());
    match (trial.stop, outcome.stop) {
        // The trial had most of the budget, so it tells better whether more would help.
        (Stop::Stalled | Stop::OutOfBudget, Stop::Stalled | Stop::OutOfBudget) => {
            Outcome { stop: trial.stop, ..outcome }
        }
        _ => outcome,
    }
}

/// The best contender of each size below `nodes`.
fn runners_up(outcome: &Outcome, nodes: usize, data: &Data) -> Vec<Expr> {
    let sample = data.thinned(POLISH_ROWS);
    let bar = sample.target.unexplained_bits() - SIGNIFICANCE;
    let mut found: Vec<_> = (outcome.contenders.ranked().iter())
        .map(|contender| polish(&with_flat_arms(&contender.tree, &sample), &sample))
        .filter(|runner| runner.score.cost() < bar && !runner.tree.inputs().is_empty())
        .map(|runner| (runner.score.cost(), runner.tree.to_expr(&data.catalog)))
        .collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let sizes = distinct(found.iter().map(|(_, expr)| expr.nodes() as f64));
    let best = |size: f64| found.iter().find(|(_, expr)| expr.nodes() as f64 == size);
    let smaller = sizes.into_iter().filter(|size| *size < nodes as f64);
    smaller.filter_map(best).map(|(_, expr)| expr.clone()).collect()
}
