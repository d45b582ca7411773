//! Finds the sub-traces that leave a block before its first calls.

use std::collections::BTreeSet;

use seffer_proto::{Scalar, Status};

use super::Search;
use super::order::{Group, Order};
use super::subtrace::{SubTrace, decision_table};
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
            failing.map(SubTrace::exit_status).collect()
        };
        let (early, late) = (statuses(false), statuses(true));
        let stops = |trace: &SubTrace| trace.fails_without_calls();
        let refusals = early.iter().map(|&status| {
            let (score, sides) = score(&|trace| stops(trace) && trace.exit_status() == status);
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
}
