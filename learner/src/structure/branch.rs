//! Branches: which sub-traces to split off first, and how far each arm reaches.

use itertools::Itertools;
use seffer_model::Rule;
use seffer_proto::Scalar;

use super::cost::Cost;
use super::order::{Group, Order, repeated};
use super::subtrace::{Block, SubTrace, decision_hole, decision_table, work};
use super::{Node, Search, head};
use crate::features::{Effort, FeatureScope, FeatureTable, Hole, Row};

/// Arms with fewer sub-traces than this have too few to fit a reply of their own to.
const OWN_REPLY: usize = 5;
/// At most this many sites after a branch may be repeated in its arms.
const MAX_REPEATED_SITES: usize = 2;
/// Arms that are joined again need a flag to be told apart, which a reader has to keep in mind.
const FLAG_BITS: f64 = 10.0;
/// Branches are not nested more deeply than this; a longer chain is read as separate guards.
const MAX_DEPTH: usize = 40;

impl Search<'_> {
    /// A branch between sub-traces that begin differently, and then the rest of the block.
    pub(super) fn choice(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        order: &Order,
        limit: f64,
    ) -> Option<Block> {
        let table = decision_table(context, &subtraces);
        let first = order.first_groups();
        // The classes are those of the first groups, then "fails here", then "something else".
        let class_of = |trace: &SubTrace| {
            let called = first.iter().position(|group| trace.has(group));
            called.unwrap_or(first.len() + usize::from(!trace.fails_without_calls()))
        };
        let classes: Vec<usize> = subtraces.iter().map(class_of).collect();
        let rows: Vec<usize> = (0..subtraces.len()).collect();
        let class =
            if self.depth < MAX_DEPTH { self.first_to_split(&table, &classes, &rows).0 } else { 0 };
        let mut sides: Vec<bool> = classes.iter().map(|&other| other == class).collect();
        let flags = |sides: &[bool]| Vec::from_iter(sides.iter().map(|&side| Scalar::Bool(side)));
        if first.len() > 1 {
            // Where an arm is a loop, the guard need not say that it has iterations.
            let score = self.fitter.score(&table, &flags(&sides));
            let repeats = !repeated(&subtraces)
                .is_disjoint(&first.iter().copied().flatten().copied().collect());
            let bar = if !score.exact {
                f64::INFINITY
            } else if repeats {
                score.bits
            } else {
                0.0
            };
            sides = self.by_callers(&table, &classes, first.len(), bar).unwrap_or(sides);
        }
        let reach = if self.depth < MAX_DEPTH {
            reach(&subtraces, &sides, order)
        } else {
            first[0].clone()
        };
        let runs: Vec<usize> = subtraces.iter().map(|trace| trace.run_of(&reach)).collect();
        self.joined_or_apart(context, subtraces, &sides, &runs, limit)
    }

    /// A branch whose arms end after `runs` calls, or one whose arms have all calls, if repeating
    /// the few later ones in both is shorter than telling the arms apart again.
    fn joined_or_apart(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        sides: &[bool],
        runs: &[usize],
        limit: f64,
    ) -> Option<Block> {
        let later = || subtraces.iter().zip(runs).map(|(trace, &run)| &trace.calls[run..]);
        let sites: Group = later().flatten().map(|event| event.site).collect();
        let is_short = (1..=MAX_REPEATED_SITES).contains(&sites.len())
            && later().all(|calls| calls.len() <= sites.len())
            && later().any(|calls| calls.len() < sites.len());
        let known = self.comparisons.len();
        let joined = self.branch_then_rest(context, subtraces.clone(), sides, runs, limit)?;
        if !is_short {
            return Some(joined);
        }
        let comparisons = self.comparisons.split_off(known);
        let all: Vec<usize> = subtraces.iter().map(|trace| trace.calls.len()).collect();
        let limit = joined.cost.control + FLAG_BITS;
        let apart = self.branch_then_rest(context, subtraces, sides, &all, limit);
        let is_better = |apart: &Block| {
            !apart.cost.is_unexplained && apart.cost.total() < joined.cost.total() + FLAG_BITS
        };
        apart.filter(is_better).or_else(|| {
            self.comparisons.splice(known.., comparisons);
            Some(joined)
        })
    }

    /// The sides that a guard gives which is exact on the sub-traces of the first `calling`
    /// classes, and has fewer bits than `bar`. An arm may have made no call, so the other
    /// sub-traces say nothing of it.
    fn by_callers(
        &mut self,
        table: &FeatureTable,
        classes: &[usize],
        calling: usize,
        bar: f64,
    ) -> Option<Vec<bool>> {
        let rows: Vec<usize> = (0..classes.len()).filter(|&at| classes[at] < calling).collect();
        (rows.len() < classes.len() && bar > 0.0).then_some(())?;
        let class = self.first_to_split(table, classes, &rows).0;
        let target = rows.iter().map(|&at| Scalar::Bool(classes[at] == class)).collect();
        let hole = Hole { table: table.select(&rows), target };
        Some(hole.score(self.fitter)).filter(|score| score.exact && score.bits < bar)?;
        let Rule::Exact(guard) = hole.fit(self.fitter, Effort::Ranking).rule else { return None };
        let side = |(row, &own): (&Row, &usize)| {
            if own < calling { own == class } else { row.value(&guard).is_true() }
        };
        Some(table.rows.iter().zip(classes).map(side).collect())
    }

    /// The class that a chain of guards best begins with, and the bits of that chain.
    fn first_to_split(
        &mut self,
        table: &FeatureTable,
        classes: &[usize],
        rows: &[usize],
    ) -> (usize, f64) {
        let present: std::collections::BTreeSet<usize> =
            rows.iter().map(|&at| classes[at]).collect();
        if present.len() < 2 {
            return (classes[rows[0]], 0.0);
        }
        let within = table.select(rows);
        // Two classes split alike either way; three are few enough to try the whole chain.
        let tried = if present.len() == 2 { 1 } else { present.len() };
        let chains = present.iter().take(tried).map(|&class| {
            let target: Vec<_> =
                rows.iter().map(|&at| Scalar::Bool(classes[at] == class)).collect();
            let others: Vec<_> = rows.iter().copied().filter(|&at| classes[at] != class).collect();
            let score = self.fitter.score(&within, &target);
            let rest = match present.len() {
                3 => self.first_to_split(table, classes, &others).1,
                _ if score.exact => 0.0,
                _ => rows.len() as f64,
            };
            (class, score.bits + if present.len() > 2 { rest } else { 0.0 })
        });
        chains.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }

    /// A branch whose arms hold the first `runs` calls of the sub-traces on each side, and then a
    /// block for the other calls.
    pub(super) fn branch_then_rest(
        &mut self,
        context: &FeatureScope,
        mut subtraces: Vec<SubTrace>,
        sides: &[bool],
        runs: &[usize],
        limit: f64,
    ) -> Option<Block> {
        let is_last = subtraces
            .iter()
            .zip(runs)
            .all(|(trace, &run)| trace.ends && !trace.breaks && trace.calls.len() == run);
        let own_replies = is_last && self.wants_own_replies(context, &subtraces, sides);
        let ends = |trace: &SubTrace, run| own_replies || head(trace, run).ends;

        // The arm that only returns comes first, and so does the only arm that calls.
        let rank = |side: bool| {
            let mut arm =
                subtraces.iter().zip(runs).zip(sides).filter(|(_, s)| **s == side).map(|(c, _)| c);
            match arm.clone().any(|(_, &run)| run > 0) {
                true => 1,
                false if arm.all(|(trace, _)| trace.fails_without_calls()) => 0,
                false => 2,
            }
        };
        let (then_side, has_bare_arm) =
            (rank(true) <= rank(false), rank(true) != 1 || rank(false) != 1);
        let taken: Vec<bool> = sides.iter().map(|&side| side == then_side).collect();

        let mut nodes = Vec::new();
        if has_bare_arm && !self.reordered && idle_times_are_alike(&subtraces, &taken) {
            nodes.extend(work(context, &mut subtraces, |trace| trace.idle_time()));
        }
        let guard = decision_hole(
            context,
            subtraces.iter().zip(&taken).map(|(trace, &t)| (trace.row(), Scalar::Bool(t))),
        );
        let score = guard.score(self.fitter);
        let mut cost = Cost::STEP + Cost::decision(score);
        let mut arm = |side: bool| {
            let on_side =
                subtraces.iter().zip(runs).zip(&taken).filter(|(_, taken)| **taken == side);
            let heads = on_side
                .map(|((trace, &run), _)| SubTrace { ends: ends(trace, run), ..head(trace, run) });
            self.inner(context, heads.collect(), limit - cost.control)
                .inspect(|arm| cost += arm.cost)
        };
        let mut arms = [arm(true)?, arm(false)?];

        let context = match arms.each_ref().map(|arm| arm.exits.iter().any(Option::is_some)) {
            [true, true] => self.lets(context, &mut arms, &subtraces, &taken, runs, score.exact),
            [true, false] => arms[0].context.clone(),
            [false, _] => arms[1].context.clone(),
        };
        let [then, otherwise] = arms;
        let mut exits = [otherwise.exits.into_iter(), then.exits.into_iter()];
        let exits = taken.iter().map(|&taken| exits[usize::from(taken)].next().flatten()).collect();
        nodes.push(Node::Branch { guard, then: then.nodes, otherwise: otherwise.nodes });
        self.go_on(Block { nodes, cost, context, exits }, subtraces, runs, limit)
    }

    /// Whether the reply needs what the arms of a last branch find out.
    fn wants_own_replies(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        sides: &[bool],
    ) -> bool {
        let taken = sides.iter().filter(|side| **side).count();
        taken.min(sides.len() - taken) >= OWN_REPLY
            && !self
                .replies(context, subtraces)
                .scores(self.schema, self.fitter)
                .iter()
                .all(|it| it.exact)
    }
}

/// The sites that belong inside the arms: those seen on one side only, up to the first that both
/// sides share.
fn reach(subtraces: &[SubTrace], sides: &[bool], order: &Order) -> Group {
    let first = order.first_groups();
    let (mut inside, mut after) = (Group::new(), Group::new());
    for group in &order.groups {
        let having = subtraces.iter().zip(sides).filter(|(trace, _)| trace.has(group));
        let is_one_sided = having.map(|(_, side)| side).all_equal();
        if first.contains(&group) || is_one_sided && !order.follows(group, &after) {
            inside.extend(group);
        } else {
            after.extend(group);
        }
    }
    inside
}

/// Whether both sides pause about as long at a branch. The pause then comes before the branch, and
/// not at the start of one arm and after the other.
fn idle_times_are_alike(subtraces: &[SubTrace], sides: &[bool]) -> bool {
    let [a, b] = [true, false].map(|side| {
        let idle_times = subtraces
            .iter()
            .zip(sides)
            .filter(|(_, s)| **s == side)
            .map(|(trace, _)| trace.idle_time() as f64);
        idle_times.clone().sum::<f64>() / idle_times.count().max(1) as f64
    });
    a.max(b) < 2.0 * a.min(b)
}
