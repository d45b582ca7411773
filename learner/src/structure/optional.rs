//! Sub-traces that make none of a block's first calls: they left early, a guard kept them out, or a
//! loop had no iterations.

use std::collections::BTreeSet;

use seffer_proto::{List, Scalar, Status};

use super::Search;
use super::order::{Group, Order};
use super::selection::Selection;
use super::subtrace::{Block, Cost, SubTrace, decision_hole, decision_table};
use crate::features::{FeatureScope, Score};

/// A guard of at most this many bits has a single condition.
const PLAIN_GUARD: f64 = 16.0;

impl Search<'_> {
    /// The sides and the runs of a branch that parts off sub-traces without calls, where an exact
    /// guard says which they are, and the first calls' own guards would all have to repeat it.
    pub(super) fn early_exit(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        order: &Order,
    ) -> Option<(Vec<bool>, Vec<usize>)> {
        subtraces.iter().find(|trace| trace.calls.is_empty())?;
        let table = decision_table(context, subtraces);
        let mut score = |holds: &dyn Fn(&SubTrace) -> bool| -> (Score, Vec<bool>) {
            let sides: Vec<bool> = subtraces.iter().map(holds).collect();
            let target: Vec<_> = sides.iter().map(|&side| Scalar::Bool(side)).collect();
            (self.fitter.score(&table, &target), sides)
        };
        // A status that also comes after calls may be that of a later check, behind empty loops.
        let statuses = |has_calls: bool| -> BTreeSet<Status> {
            let failing = subtraces.iter().filter(|c| c.fails() && c.calls.is_empty() != has_calls);
            failing.map(|trace| trace.execution.call.status).collect()
        };
        let (early, late) = (statuses(false), statuses(true));
        // A status that is handed on stands for all errors, also those that were never seen.
        let stops = |trace: &SubTrace| trace.fails_without_calls();
        let stopping: Vec<usize> =
            (0..subtraces.len()).filter(|&at| stops(&subtraces[at])).collect();
        let status = |&at: &usize| Scalar::from(subtraces[at].execution.call.status);
        if early.len() > 1
            && table
                .select(&stopping)
                .copy_of(&Vec::from_iter(stopping.iter().map(status)))
                .is_some()
            && let (Score { exact: true, bits: ..PLAIN_GUARD }, sides) = score(&stops)
        {
            return Some((sides, vec![0; subtraces.len()]));
        }
        let refusals = early.iter().map(|&status| {
            let (score, sides) =
                score(&|trace| stops(trace) && trace.execution.call.status == status);
            let is_plain = !late.contains(&status) || score.bits < PLAIN_GUARD;
            (score.exact && is_plain).then_some((score.bits, sides))
        });
        if let Some((_, sides)) = refusals.flatten().min_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some((sides, vec![0; subtraces.len()]));
        }
        let first = order.first_groups();
        let skips_first = |trace: &SubTrace| !first.iter().any(|group| trace.has(group));
        let is_open = subtraces.iter().any(|trace| skips_first(trace) && !trace.calls.is_empty());
        (early.is_empty() && (is_open || first.len() > 1)).then_some(())?;
        let (idle, sides) = score(&|trace| trace.calls.is_empty());
        let calling: Vec<usize> = (0..subtraces.len()).filter(|&at| !sides[at]).collect();
        let gets_simpler = |group: &&Group| {
            let target: Vec<_> =
                subtraces.iter().map(|trace| Scalar::Bool(trace.has(group))).collect();
            let inside: Vec<_> = calling.iter().map(|&at| target[at].clone()).collect();
            let inside = self.fitter.score(&table.select(&calling), &inside);
            inside.bits + idle.bits / 2.0
                < self.fitter.score(&table, &target).bits.min(4.0 * idle.bits + 40.0)
        };
        let is_shared = idle.exact && first.iter().all(gets_simpler);
        is_shared.then(|| (sides, subtraces.iter().map(|trace| trace.calls.len()).collect()))
    }

    /// A loop for sub-traces of which some make no call, if that beats a guard around the others.
    pub(super) fn unguarded_loop(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        limit: f64,
    ) -> Option<Block> {
        let is_emptiness = context.lists().iter().any(|list| {
            let is_empty =
                |trace: &SubTrace| trace.frame.value(list).as_list().is_none_or(List::is_empty);
            subtraces.iter().all(|trace| is_empty(trace) == trace.calls.is_empty())
        });
        let entered =
            subtraces.iter().map(|trace| (trace.row(), Scalar::Bool(!trace.calls.is_empty())));
        let guard = Cost::STEP + Cost::control(decision_hole(context, entered).score(self.fitter));
        let calling: Vec<_> =
            subtraces.iter().filter(|trace| !trace.calls.is_empty()).cloned().collect();
        let unguarded =
            |search: &mut Self, limit| search.unordered_region(context, subtraces.clone(), limit);
        // It has no exits, which tells it from the other.
        let guarded = |search: &mut Self, limit: f64| {
            let block = search.unordered_region(context, calling.clone(), limit - guard.control)?;
            Some(Block { cost: block.cost + guard, exits: Vec::new(), ..block })
        };
        let mut selection = Selection::new(limit, 1.25);
        if is_emptiness || guard.has_unexplained_control {
            self.offer(&mut selection, unguarded);
            selection.settle_if_exact();
            self.offer(&mut selection, guarded);
        } else {
            self.offer(&mut selection, guarded);
            selection.be_patient();
            self.offer(&mut selection, unguarded);
        }
        selection.winner().filter(|block| !block.exits.is_empty())
    }
}
