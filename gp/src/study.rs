//! A search that is tested on rows it has not seen, and then finished with all of them.

use std::ops::ControlFlow;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Expr, Rule};

use super::curve::{Purpose, Singularities, rule_or_curve};
use super::data::{Data, distinct, evenly_spaced};
use super::front::Candidate;
use super::polish::{polish, with_flat_arms};
use super::run::{Outcome, Search, long};
use super::tree::Kind;
use super::{Fit, SIGNIFICANCE, Settings, Stop, Watch, integers};
use crate::Table;

/// With fewer groups, none can be spared for a trial.
const MIN_GROUPS: usize = 15;
/// One group in so many is spared.
const SPARED: usize = 5;
/// The search on all rows gets this part of the budget, as it goes on from the trial's results.
const FINISH_SHARE: u64 = 4;
/// Runners-up are polished on so many rows.
const POLISH_ROWS: usize = 256;
/// The bits by which a guard must beat chance.
const GUARD_SURPRISE: f64 = 8.0;

/// A formula, with what a reader needs to judge it.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// The result for all rows.
    pub fit: Fit,
    /// The result for most rows, unless there are too few to spare any.
    pub trial: Option<Trial>,
    /// Smaller expressions that still beat having none, the smallest first.
    pub runners_up: Vec<Expr>,
    /// Where the formula grows without bound, within or just beyond the ranges of its features.
    pub poles: Vec<Pole>,
}

/// A value of a feature at which a formula divides by 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Pole {
    /// The feature.
    pub feature: Expr,
    /// Its value. If that depends on other features, this is the nearest one that was found.
    pub at: f64,
}

/// A rule, and rows that had no part in finding it.
#[derive(Clone, Debug, PartialEq)]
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
    integers::search(table, settings, |table| study_floats(table, settings, &mut watch))
}

impl integers::Outcome for Study {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn decode(&mut self, decoder: &integers::Decoder) {
        self.fit.decode(decoder);
        self.trial.iter_mut().for_each(|trial| decoder.rule(&mut trial.rule));
        self.runners_up.iter_mut().for_each(|expr| *expr = decoder.result(expr));
    }
}

fn study_floats(
    table: &Table,
    settings: &Settings,
    mut watch: impl FnMut(f64) -> ControlFlow<()>,
) -> Study {
    let data = Data::new(table);
    let (unseen, seen) = spare(&table.groups, settings.seed);
    let seen: Vec<_> = evenly_spaced(seen.len(), long::MAX_ROWS).map(|at| seen[at]).collect();
    let finish = Settings { evaluations: settings.evaluations / FINISH_SHARE, ..settings.clone() };
    let budget = settings.evaluations.saturating_add(finish.evaluations).max(1);
    let mut spent = 0;
    let watch: Watch = &mut |more| {
        spent += more;
        watch((spent as f64 / budget as f64).min(1.0))
    };
    let part = data.select(&seen);
    let search = Search { name: &table.name, settings, watch };
    let mut outcome = rule_or_curve(search, &part, &[], Purpose::Predicting);
    drop_lucky_guard(&mut outcome, &part);
    let mut trial = None;
    if !unseen.is_empty() {
        let weights: Vec<_> = seen.iter().map(|&row| table.weights[row]).collect();
        let rule = outcome.conclude(&part, &weights, settings).formula.rule;
        trial = Some(Trial { rule, unseen });
        outcome = finished(outcome, &data, Search { name: &table.name, settings: &finish, watch });
        drop_lucky_guard(&mut outcome, &data);
    }
    let fit = outcome.conclude(&data, &table.weights, settings);
    let nodes = fit.formula.rule.expr().map_or(0, Expr::node_count);
    Study {
        runners_up: runners_up(&outcome, nodes, &data),
        poles: poles(outcome.best.as_ref(), &data),
        fit,
        trial,
    }
}

pub(super) fn poles(winner: Option<&Candidate>, data: &Data) -> Vec<Pole> {
    let found = winner.iter().flat_map(|winner| Singularities::of(&winner.tree, data).poles);
    found
        .map(|(feature, at)| Pole { feature: data.catalog.features[feature].source.clone(), at })
        .collect()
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

/// Nothing but its rows speaks for the columns of a lone table, so a guard must be more surprising
/// than one in a model.
fn drop_lucky_guard(outcome: &mut Outcome, data: &Data) {
    let Data { catalog, target, .. } = data;
    outcome.best.take_if(|Candidate { tree, score }| {
        if target.kind != Kind::Flag || tree.features().is_empty() {
            return false;
        }
        let choice: f64 =
            tree.features().iter().map(|&feature| catalog.features[feature].bits).sum();
        let is_plain = score.is_exact() && tree.len() <= 3;
        let surprise = if is_plain {
            target.arrangement_bits() - choice
        } else {
            target.unexplained_bits() - score.cost()
        };
        surprise < GUARD_SURPRISE
    });
}

/// The outcome for all rows, given that of the `trial`.
fn finished(trial: Outcome, data: &Data, search: Search) -> Outcome {
    if let Some(Candidate { tree, .. }) = &trial.best
        && !data.hits(tree).contains(&false)
    {
        let winner = Candidate { score: data.scorer().score(tree), tree: tree.clone() };
        return Outcome { best: Some(winner), stop: Stop::ExactFit, ..trial };
    }
    let outcome = rule_or_curve(search, data, &trial.trees(), Purpose::Predicting);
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
        .filter(|runner| runner.score.cost() < bar && !runner.tree.features().is_empty())
        .map(|runner| (runner.score.cost(), runner.tree.to_expr(&data.catalog)))
        .collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let sizes = distinct(found.iter().map(|(_, expr)| expr.node_count() as f64));
    let best = |size: f64| found.iter().find(|(_, expr)| expr.node_count() as f64 == size);
    let smaller = sizes.into_iter().filter(|size| *size < nodes as f64);
    smaller.filter_map(best).map(|(_, expr)| expr.clone()).collect()
}
