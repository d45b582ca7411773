//! Cases that make none of a block's first calls: they left early, a guard kept them out, or a loop
//! had no turns.

use std::collections::BTreeSet;

use seffer_proto::{List, Scalar, Status};

use super::Search;
use super::case::{Block, Case, Cost, logic};
use super::contest::Contest;
use super::order::{Group, Order};
use crate::tables::{Context, Purpose, Sheet, Verdict};

/// A guard of at most so many bits has a single condition.
const PLAIN_GUARD: f64 = 16.0;

impl Search<'_> {
    /// The sides and the runs of a branch that parts off cases without calls, where an exact guard
    /// says which they are, and the first calls' own guards would all have to repeat it.
    pub(super) fn early_exit(
        &mut self,
        context: &Context,
        cases: &[Case],
        order: &Order,
    ) -> Option<(Vec<bool>, Vec<usize>)> {
        cases.iter().find(|case| case.calls.is_empty())?;
        let sheet =
            Sheet::new(context.inputs(Purpose::Logic), cases.iter().map(Case::point).collect());
        let mut judge = |holds: &dyn Fn(&Case) -> bool| -> (Verdict, Vec<bool>) {
            let sides: Vec<bool> = cases.iter().map(holds).collect();
            let target: Vec<_> = sides.iter().map(|&side| Scalar::Bool(side)).collect();
            (self.fitter.judge(&sheet, &target), sides)
        };
        // A status that also comes after calls may be that of a later check, behind empty loops.
        let statuses = |has_calls: bool| -> BTreeSet<Status> {
            let failing = cases.iter().filter(|c| c.fails() && c.calls.is_empty() != has_calls);
            failing.map(|case| case.execution.call.status).collect()
        };
        let (early, late) = (statuses(false), statuses(true));
        // A status that is handed on stands for all errors, also those that were never seen.
        let stops = |case: &Case| case.fails() && case.calls.is_empty();
        let stopping: Vec<usize> = (0..cases.len()).filter(|&row| stops(&cases[row])).collect();
        let status = |&row: &usize| Scalar::from(cases[row].execution.call.status);
        if early.len() > 1
            && sheet
                .select(&stopping)
                .copy_of(&Vec::from_iter(stopping.iter().map(status)))
                .is_some()
            && let (Verdict { exact: true, bits: ..PLAIN_GUARD }, sides) = judge(&stops)
        {
            return Some((sides, vec![0; cases.len()]));
        }
        let refusals = early.iter().map(|&status| {
            let (verdict, sides) =
                judge(&|c| c.fails() && c.calls.is_empty() && c.execution.call.status == status);
            let is_plain = !late.contains(&status) || verdict.bits < PLAIN_GUARD;
            (verdict.exact && is_plain).then_some((verdict.bits, sides))
        });
        if let Some((_, sides)) = refusals.flatten().min_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some((sides, vec![0; cases.len()]));
        }
        let first = order.first_groups();
        let skips_first = |case: &Case| !first.iter().any(|group| case.has(group));
        let is_open = cases.iter().any(|case| skips_first(case) && !case.calls.is_empty());
        (early.is_empty() && (is_open || first.len() > 1)).then_some(())?;
        let (idle, sides) = judge(&|case| case.calls.is_empty());
        let calling: Vec<usize> = (0..cases.len()).filter(|&row| !sides[row]).collect();
        let gets_simpler = |group: &&Group| {
            let target: Vec<_> = cases.iter().map(|case| Scalar::Bool(case.has(group))).collect();
            let inside: Vec<_> = calling.iter().map(|&row| target[row].clone()).collect();
            let inside = self.fitter.judge(&sheet.select(&calling), &inside);
            inside.bits + idle.bits / 2.0
                < self.fitter.judge(&sheet, &target).bits.min(4.0 * idle.bits + 40.0)
        };
        let is_shared = idle.exact && first.iter().all(gets_simpler);
        is_shared.then(|| (sides, cases.iter().map(|case| case.calls.len()).collect()))
    }

    /// A reading for cases of which some make no call, if that beats a guard around the others.
    pub(super) fn unguarded_loop(
        &mut self,
        context: &Context,
        cases: Vec<Case>,
        limit: f64,
    ) -> Option<Block> {
        let is_emptiness = context.lists().iter().any(|list| {
            let is_empty =
                |case: &Case| case.frame.value(list).as_list().is_none_or(List::is_empty);
            cases.iter().all(|case| is_empty(case) == case.calls.is_empty())
        });
        let entered = cases.iter().map(|case| (case.point(), Scalar::Bool(!case.calls.is_empty())));
        let guard = Cost::STEP + Cost::control(logic(context, entered).judge(self.fitter));
        let calling: Vec<_> = cases.iter().filter(|case| !case.calls.is_empty()).cloned().collect();
        let unguarded = |search: &mut Self, limit| search.tangle(context, cases.clone(), limit);
        // It has no exits, which tells it from the other.
        let guarded = |search: &mut Self, limit: f64| {
            let block = search.tangle(context, calling.clone(), limit - guard.control)?;
            Some(Block { cost: block.cost + guard, exits: Vec::new(), ..block })
        };
        let mut contest = Contest::new(limit, 1.25);
        if is_emptiness || guard.open_control {
            self.offer(&mut contest, unguarded);
            contest.settle_if_exact();
            self.offer(&mut contest, guarded);
        } else {
            self.offer(&mut contest, guarded);
            contest.be_patient();
            self.offer(&mut contest, unguarded);
        }
        contest.winner().filter(|block| !block.exits.is_empty())
    }
}
