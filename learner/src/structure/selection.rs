//! Picks the best of several candidates within a budget, without finishing the hopeless ones.
//!
//! A wrong candidate is as hard to finish as it is long, and has many ways to go on. So the
//! outermost selection runs in levels, which allow ever more bits and less likely candidates, and
//! no candidate may use up the [work](crate::features::Fitter::work) of those after it.

use super::Search;
use super::subtrace::{Block, Cost};

/// After this much work, the first candidate that fits is taken.
const MAX_WORK: usize = 5_000_000;
/// Once there is an incumbent, a candidate gets this many times the work that the incumbent took.
const PATIENCE: usize = 3;
const LEAST_WORK: usize = 20_000;

const LEVELS: [BudgetLevel; 3] = [
    BudgetLevel { bits: (80.0, 50.0), work: 1_000_000, likely_only: true },
    BudgetLevel { bits: (80.0, 50.0), work: 2_000_000, likely_only: false },
    BudgetLevel { bits: (1200.0, 100.0), work: 1_000_000, likely_only: false },
];

#[derive(Clone, Copy)]
struct BudgetLevel {
    /// The limit on control bits: a base, and this many per site.
    bits: (f64, f64),
    work: usize,
    /// Unlikely candidates are tried only against an incumbent.
    likely_only: bool,
}

/// What the current candidate may still do.
#[derive(Clone, Copy, Default)]
pub(super) struct Budget {
    /// The work at which it is given up.
    deadline: Option<usize>,
    /// The work that went into challenging exact incumbents, which counts against no deadline.
    excused: usize,
    likely_only: bool,
}

/// Keeps the cheapest of some candidate blocks; of equally cheap ones, the first.
pub(super) struct Selection {
    /// The best block so far.
    incumbent: Option<Block>,
    /// The work that a candidate gets to beat the incumbent.
    patience: usize,
    /// Blocks whose control costs more are of no interest.
    limit: f64,
    /// There are hints of a better candidate, so anything unexplained keeps the selection open.
    pub(super) is_exacting: bool,
    /// A candidate gets at most one of this many parts of the work that is left.
    parts: f64,
    settled: bool,
}

impl Selection {
    pub(super) fn new(limit: f64, parts: f64) -> Self {
        Self { incumbent: None, patience: 0, limit, is_exacting: false, parts, settled: false }
    }

    /// Gives the next candidate more work, as it is as likely as the incumbent.
    pub(super) fn be_patient(&mut self) {
        self.patience += 4 * LEAST_WORK;
    }

    pub(super) fn winner(self) -> Option<Block> {
        self.incumbent
    }

    /// Ends the selection if the incumbent explains every count and guard.
    pub(super) fn settle_if_exact(&mut self) {
        self.settle_if(|cost| !cost.has_unexplained_control);
    }

    /// Ends the selection if the incumbent's cost is `good_enough`.
    pub(super) fn settle_if(&mut self, good_enough: impl Fn(&Cost) -> bool) {
        self.settled |=
            self.best_is(|cost| good_enough(cost) && (cost.is_exact() || !self.is_exacting));
    }

    pub(super) fn best_is(&self, is_such: impl Fn(&Cost) -> bool) -> bool {
        self.incumbent.as_ref().is_some_and(|incumbent| is_such(&incumbent.cost))
    }
}

impl Search<'_> {
    /// The best candidate that `enter` offers, unless its control costs more than `limit`.
    pub(super) fn select(
        &mut self,
        limit: f64,
        sites: usize,
        enter: impl Fn(&mut Self, &mut Selection),
    ) -> Option<Block> {
        let outer = self.budget;
        let bits = |level: &BudgetLevel| level.bits.0 + level.bits.1 * sites as f64;
        let is_outermost = outer.deadline.is_none();
        let is_due = |level: &&BudgetLevel| {
            (is_outermost || level.likely_only == outer.likely_only) && 2.0 * bits(level) < limit
        };
        // An inexact winner of an early level only sets the mark for the next.
        let mut best = Selection::new(limit, 1.0);
        for level in LEVELS.iter().filter(is_due) {
            if self.is_budget_spent() {
                break;
            }
            let work = self.allowance(2.0).unwrap_or(level.work);
            let likely_only = level.likely_only || outer.likely_only;
            self.budget = Budget { deadline: Some(self.work() + work), likely_only, ..self.budget };
            best = Selection {
                limit: bits(level),
                parts: if is_outermost { 3.0 } else { 1.5 },
                ..best
            };
            enter(self, &mut best);
            self.budget = Budget { excused: self.budget.excused, ..outer };
            if best.settled || best.best_is(|cost| !level.likely_only || cost.is_exact()) {
                break;
            }
        }
        if best.incumbent.is_none() {
            best = Selection::new(limit, 1.5);
            enter(self, &mut best);
        }
        best.winner()
    }

    /// Enters a candidate, which is given its limit, unless the selection is over.
    pub(super) fn offer(
        &mut self,
        selection: &mut Selection,
        candidate: impl FnOnce(&mut Self, f64) -> Option<Block>,
    ) {
        if self.is_done(selection) {
            return;
        }
        let (start, outer) = (self.work(), self.budget.deadline);
        let (mut limit, mut work) = (selection.limit, self.allowance(selection.parts));
        if let Some(incumbent) = &selection.incumbent {
            limit = limit.min(incumbent.cost.worth_beating());
            work = Some(work.map_or(selection.patience, |work| work.min(selection.patience)));
        }
        self.budget.deadline = work.map(|work| start + work);
        let candidate =
            candidate(self, limit).filter(|candidate| candidate.cost.control <= selection.limit);
        self.budget.deadline = outer;
        let spent = self.work() - start;
        if selection.best_is(Cost::is_exact) {
            self.budget.excused += spent;
            selection.patience = selection.patience.saturating_sub(spent / 2);
            selection.settled |= selection.patience < LEAST_WORK / 4;
        }
        if let Some(winner) =
            candidate.filter(|candidate| !selection.best_is(|cost| !candidate.cost.beats(cost)))
        {
            // An incumbent that leaves much to chance may have been quick for that very reason.
            let least = if winner.cost.is_exact() { LEAST_WORK } else { 8 * LEAST_WORK };
            (selection.incumbent, selection.patience) =
                (Some(winner), (PATIENCE * spent).max(least));
        }
    }

    /// Whether further candidates are not worth trying.
    pub(super) fn is_done(&self, selection: &Selection) -> bool {
        selection.settled
            || self.is_past_deadline()
            || (selection.incumbent.is_some() && self.is_budget_spent())
    }

    /// Whether unlikely candidates are worth trying.
    pub(super) fn has_spare_budget(&self, selection: &Selection) -> bool {
        !self.is_done(selection) && (selection.incumbent.is_some() || !self.budget.likely_only)
    }

    pub(super) fn is_past_deadline(&self) -> bool {
        self.budget.deadline.is_some_and(|deadline| self.work() > deadline)
    }

    /// One of this many parts of the work that is left, if that is bounded.
    fn allowance(&self, parts: f64) -> Option<usize> {
        let left = self.budget.deadline?.saturating_sub(self.work());
        Some(((left as f64 / parts) as usize).max(left.min(LEAST_WORK)))
    }

    fn work(&self) -> usize {
        self.fitter.work() - self.budget.excused
    }

    fn is_budget_spent(&self) -> bool {
        self.fitter.work() > MAX_WORK
    }
}
