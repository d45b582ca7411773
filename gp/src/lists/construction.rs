//! The two searches that take turns on one sample of the rows: for formulas, and for aggregates.

use rayon::prelude::*;
use seffer_model::{Aggregation, Binary};

use super::Aggregates;
use super::aggregate::Aggregate;
use super::local_search::LocalSearch;
use super::objective::Objective;
use crate::curve::curves;
use crate::data::{Data, Loss};
use crate::evolve::semantic;
use crate::front::{Candidate, ParetoFront};
use crate::polish::polish;
use crate::search::{self, Depth};
use crate::tree::{Kind, Node, Tree};
use crate::{Progress, Rng, Settings};

const MAX_ROUNDS: usize = 10;
/// Fewer bits than this are no progress.
const PROGRESS_BITS: f64 = 1.0;
/// No aggregate could shorten an exact formula of so few bits.
const SHORT_BITS: f64 = 12.0;
/// One round of evolution gets this part of the budget.
const EVOLUTION_SHARE: u64 = 4;

pub(super) struct Construction<'a> {
    pub aggregates: &'a mut Aggregates,
    pub settings: &'a Settings,
    pub search: LocalSearch,
    pub sample: Data,
    /// The best formulas so far. The first has the shortest description.
    pub trees: Vec<Tree>,
    pub progress: Progress<'a>,
    pub rng: &'a mut Rng,
}

impl Construction<'_> {
    /// Improves the formulas and their aggregates in turn, and says whether the best is exact.
    pub(super) fn run(&mut self) -> bool {
        let mut best = self.fit(Depth::Quick);
        let mut stalls = 0;
        for round in 0..MAX_ROUNDS {
            let is_short = best.score.is_exact() && best.score.length <= SHORT_BITS;
            if is_short || (self.progress)(0).is_break() {
                break;
            }
            let has_new = self.add_aggregates(round == 0, stalls > 0);
            let before = best.score.cost();
            best = self.fit(Depth::Quick);
            let reads_a_list = !self.aggregates.added.is_empty();
            let has_stalled = |best: &Candidate| best.score.cost() > before - PROGRESS_BITS;
            if has_stalled(&best)
                && !best.score.is_exact()
                && reads_a_list
                && self.settings.depth == Depth::Deep
            {
                best = self.fit(Depth::Deep);
            }
            self.drop_unused();
            if has_stalled(&best) {
                stalls += 1;
                if best.score.is_exact()
                    || stalls > 1
                    || !has_new
                    || self.aggregates.added.is_empty()
                {
                    break;
                }
            }
        }
        self.drop_unused();
        best.score.is_exact()
    }

    /// Searches for formulas over the features so far, and returns the best.
    fn fit(&mut self, depth: Depth) -> Candidate {
        let data = &self.sample;
        let mut found = std::mem::take(&mut self.trees);
        let pieces = if data.target.measured { Vec::new() } else { search::rules(data, depth) };
        found.extend(pieces.iter().cloned());
        if data.target.kind == Kind::Number {
            found.extend(curves(data, Depth::Quick));
        }
        let mut budget = self.settings.evaluations / EVOLUTION_SHARE;
        if depth == Depth::Deep && budget > 0 && !data.target.measured && !data.columns.is_empty() {
            let settings = Settings { evaluations: budget, ..self.settings.clone() };
            found.extend(
                semantic::run(data, &found, &settings, &mut budget, self.progress, self.rng).0,
            );
        }
        found.push(search::Goal::of(data).constant());
        // The best tree under each loss, as a rule and a curve each show what the other hides.
        let mut scorer = data.scorer();
        let mut front = ParetoFront::default();
        let mut best_by_loss = Vec::new();
        for &loss in data.target.losses() {
            let costs = found.iter().map(|tree| (scorer.score_among(tree, &[loss]).cost(), tree));
            let (_, tree) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a constant");
            let polished = polish(tree, data);
            front.offer(&polished.tree, polished.score);
            best_by_loss.push(if polished.score.loss == loss {
                polished.tree
            } else {
                tree.clone()
            });
        }
        let best =
            front.best().cloned().unwrap_or_else(|| scorer.candidate(best_by_loss[0].clone()));
        for tree in
            [best.tree.clone()].into_iter().chain(best_by_loss).chain(pieces.into_iter().take(2))
        {
            if !self.trees.contains(&tree) {
                self.trees.push(tree);
            }
        }
        best
    }

    /// Adds the best aggregate for each objective, and says whether any is new. A `thorough` search
    /// has more objectives and climbs from more starts.
    fn add_aggregates(&mut self, is_first: bool, thorough: bool) -> bool {
        let mut objectives = self.objectives(is_first, thorough);
        let starts = if thorough { 4 } else { 2 };
        let best = |(objective, known): &mut (Objective, Option<Aggregate>)| {
            self.search.best(objective, known.as_ref(), starts, &self.sample)
        };
        let found: Vec<_> = objectives.par_iter_mut().map(best).collect();
        let before = self.aggregates.added.len();
        // A substitution names its aggregate by this number.
        let hole = self.sample.columns.len();
        for ((objective, known), found) in objectives.into_iter().zip(found) {
            let Some(found) = found.filter(|found| found.gain > 0.0 || known.is_some()) else {
                continue;
            };
            // Beside the list's length, an objective cannot tell a count from that of the others.
            if let (Aggregation::Count, Some(filter)) =
                (found.aggregate.op, &found.aggregate.filter)
            {
                self.leaf(found.aggregate.with_tree(1, filter.negated()));
            }
            let leaf = self.leaf(found.aggregate);
            if let Objective::Substitution { tree, .. } = objective {
                self.trees.push(tree.with_feature(hole, &leaf));
            }
        }
        self.update_columns();
        self.aggregates.added.len() > before
    }

    /// Each with the aggregate that it would replace, if there is one.
    fn objectives(&self, is_first: bool, thorough: bool) -> Vec<(Objective, Option<Aggregate>)> {
        let data = &self.sample;
        let mut fresh = if is_first || thorough { Objective::at_root(data) } else { Vec::new() };
        let mut replacing = Vec::new();
        let mut scorer = data.scorer();
        let is_exact = scorer.score(&self.trees[0]).is_exact();
        for (nth, tree) in self.trees.iter().enumerate().take(if is_exact { 1 } else { 5 }) {
            let score = scorer.score(tree);
            let has_hits = !data.target.measured && score.misses < data.rows() - data.rows() / 16;
            if has_hits && data.target.kind != Kind::Flag {
                fresh.extend(Objective::beside_rule(tree, data));
            }
            if nth > usize::from(thorough) && score.loss != Loss::Scatter {
                continue;
            }
            if has_hits {
                fresh.extend(Objective::in_guards(tree, data));
            }
            if data.target.kind == Kind::Number && !is_exact && !tree.features().is_empty() {
                fresh.extend(Objective::beside_curve(tree, data));
            }
            // A filter that few elements fail leaves a count that looks like the list's length.
            let is_length = |at: &usize| match tree[*at] {
                Node::Feature(feature) => self.search.is_length(&data.columns[feature]),
                _ => false,
            };
            let lengths = (0..tree.len()).filter(is_length).take(1);
            fresh.extend(lengths.filter_map(|at| Objective::substitution(tree, at, data)));
            for feature in
                tree.features().into_iter().filter(|feature| *feature >= self.aggregates.base)
            {
                let known = &self.aggregates.added[feature - self.aggregates.base];
                let at = tree.iter().position(|node| *node == Node::Feature(feature)).unwrap_or(0);
                let mut objectives: Vec<Objective> =
                    Objective::substitution(tree, at, data).into_iter().collect();
                if !is_exact {
                    objectives.extend(Objective::in_place_of(feature, tree, data));
                }
                // An operation around an aggregate may belong inside it, where it spares empty lists.
                let around =
                    (0..at).filter(|&outer| tree.end(outer) > at && tree.end(outer) - outer <= 6);
                if nth == 0 {
                    objectives.extend(
                        around.filter_map(|outer| Objective::substitution(tree, outer, data)),
                    );
                }
                replacing.extend(
                    objectives.into_iter().map(|objective| (objective, Some(known.clone()))),
                );
            }
            if thorough && nth == 0 {
                let leaves = (0..tree.len()).filter(|&at| matches!(tree[at], Node::Number(_)));
                fresh.extend(
                    leaves.take(4).filter_map(|at| Objective::substitution(tree, at, data)),
                );
            }
        }
        fresh.into_iter().map(|objective| (objective, None)).chain(replacing).collect()
    }

    /// The tree that reads `aggregate`, which is added to the features if it is new.
    fn leaf(&mut self, aggregate: Aggregate) -> Tree {
        // `first(kind == "A")` reads better as `first(kind) == "A"`.
        if let (
            Aggregation::First | Aggregation::Last,
            [Node::Binary(Binary::Equal), field, case @ Node::Category(_)],
        ) = (aggregate.op, &aggregate.term[..])
        {
            let category = self.leaf(aggregate.with_tree(0, (*field).into()));
            return Tree::binary(Binary::Equal, &category, &(*case).into());
        }
        let Aggregates { added, base, .. } = self.aggregates;
        let at = added.iter().position(|known| *known == aggregate).unwrap_or_else(|| {
            added.push(aggregate);
            added.len() - 1
        });
        Tree::feature(*base + at)
    }

    fn drop_unused(&mut self) {
        let Aggregates { added, base, .. } = self.aggregates;
        for at in (0..added.len()).rev() {
            let feature = *base + at;
            if !self.trees.iter().any(|tree| tree.contains(&Node::Feature(feature))) {
                added.swap_remove(at);
                for tree in &mut self.trees {
                    *tree = tree.with_feature(*base + added.len(), &[Node::Feature(feature)]);
                }
            }
        }
        self.update_columns();
    }

    fn update_columns(&mut self) {
        let columns =
            self.aggregates.added.iter().map(|aggregate| self.search.values(aggregate)).collect();
        self.aggregates.set_columns(&mut self.sample, columns);
    }
}
