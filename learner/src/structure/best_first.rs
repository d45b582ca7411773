//! Finds the cheapest candidate for a region, by a best-first search with iterative deepening.
//!
//! One queue holds the proposers and their candidates, ordered by an estimate of their bits: the
//! lower bound, and a handicap for weak support. A wrong candidate is as hard to finish as it is
//! long, so each is first expanded under a low limit on bits and [work](Fitter::work). If it fails,
//! it goes back into the queue with a higher estimate, to be tried under higher limits.
//!
//! The search ends when no estimate is below the best cost, or when the budget is spent.
//!
//! [Fitter::work]: crate::features::Fitter::work

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Search;
use super::comparison::{Comparison, Outcome};
use super::cost::Cost;
use super::order::sites;
use super::region::{Candidate, PROPOSERS, Proposal, Proposer, Region, Support};
use super::subtrace::{Block, SubTrace};
use crate::features::FeatureScope;

/// After this much work for an operation, the first candidate that fits is taken.
const MAX_WORK: usize = 5_000_000;
/// The control bits that are expected of a region at most: a base, and so many for each site.
const EXPECTED_BITS: (f64, f64) = (80.0, 54.0);
/// In each round, how many times those bits a candidate may take, and how much work.
const ROUNDS: [(f64, usize); 4] =
    [(1.0, 300_000), (1.0, 600_000), (8.0, 600_000), (f64::INFINITY, usize::MAX / 2)];
/// That work is for up to this many calls.
const USUAL_CALLS: usize = 12_000;
/// What a failed candidate's estimate rises by, and twice as much in each further round: a base,
/// and its handicap up to a limit.
const RETRY_BITS: (f64, f64) = (16.0, 44.0);
/// The least work that is spent on beating the best candidate, if its control is explained and if
/// it is not.
const PATIENCE: (usize, usize) = (40_000, 300_000);
/// A candidate that explains all control is challenged by those whose estimates are this close. A
/// cut has a wider margin, as its estimate says little of the steps on either side.
const CLOSE_BITS: (f64, f64) = (18.0, 48.0);
/// Another structure seldom explains more of the arguments than this share.
const EXPLAINABLE_DATA: f64 = 0.4;
/// How deeply the candidates that search the same calls again may be nested.
const MAX_CUTS: usize = 4;

/// What the candidate that is being expanded may still do.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The work at which it is given up.
    deadline: usize,
    /// Its round, which the candidates inside it do not go beyond.
    round: usize,
    /// How many of the candidates around it search the same calls again.
    cuts: usize,
}

impl Budget {
    pub(super) const WHOLE: Self = Self { deadline: usize::MAX, round: ROUNDS.len() - 1, cuts: 0 };
}

/// The limits under which a region was searched in vain.
#[derive(Clone, Copy)]
pub(super) struct Failed {
    bits: f64,
    work: usize,
    round: usize,
}

/// The cheapest block for a region.
pub(super) struct Winner {
    pub(super) block: Block,
    /// Whether it is for only the sub-traces that make calls, which need a guard around them.
    pub(super) is_guarded: bool,
    /// The comparisons that were made inside it.
    comparisons: Vec<Comparison>,
    /// Its place among the region's candidates.
    place: usize,
    /// The estimate and the work at which the search for a better one ends.
    bar: f64,
    deadline: usize,
}

#[derive(Clone, Copy)]
enum Task {
    Propose(&'static Proposer),
    /// A place among the candidates, and whether that one is a cut.
    Expand(usize, bool),
}

#[derive(Clone, Copy)]
struct Entry {
    task: Task,
    /// A lower bound on the bits.
    bound: f64,
    support: Support,
    round: usize,
    /// How often it has been expanded.
    attempts: i32,
}

impl Entry {
    fn estimate(&self) -> f64 {
        let handicap = match self.support {
            Support::Confirmed => 0.0,
            Support::Likely => 12.0,
            Support::Possible => 44.0,
            Support::Guess => 120.0,
        };
        let retry = RETRY_BITS.0 + f64::min(handicap, RETRY_BITS.1);
        self.bound + handicap + retry * (2f64.powi(self.attempts) - 1.0)
    }

    /// The estimate below which other entries are still worth trying, once this one has cost so much.
    ///
    /// They would need about the same inner loops and guards, which their estimates leave out.
    fn bar(&self, cost: &Cost) -> f64 {
        let is_cut = matches!(self.task, Task::Expand(_, true));
        let margin = if is_cut { CLOSE_BITS.1 } else { CLOSE_BITS.0 };
        let close = Self { attempts: 0, ..*self }.estimate() + margin;
        let control = if cost.is_unexplained { cost.control } else { cost.control.min(close) };
        control + EXPLAINABLE_DATA * cost.data
    }
}

impl Search<'_> {
    /// The best candidate for the calls of `subtraces`, unless its control costs more than `limit`.
    pub(super) fn best_first(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        limit: f64,
    ) -> Option<Winner> {
        let key = digest(context, subtraces);
        let now = Failed { bits: limit, work: self.work_left(), round: self.budget.round };
        let is_as_tight = |failed: &Failed| {
            now.bits <= failed.bits && now.work <= failed.work && now.round <= failed.round
        };
        if self.failures.get(&key).is_some_and(is_as_tight) {
            self.has_passed_over |= now.round == 0;
            return None;
        }
        let region = Region::new(self.schema, context, subtraces, self.depth);
        let winner = self.search(&region, limit);
        if winner.is_none() {
            self.failures.insert(key, now);
        }
        winner
    }

    fn search(&mut self, region: &Region, limit: f64) -> Option<Winner> {
        let sites = sites(region.subtraces).len() as f64;
        let calls = sites * Cost::CALL.control;
        let expected = EXPECTED_BITS.0 + sites * EXPECTED_BITS.1 + region.chance_bits(self.fitter);
        // Under a tight limit, the earlier rounds would only repeat the work.
        let round = if limit > 2.0 * expected { 0 } else { self.budget.round };
        let entry =
            |task, bits, support| Entry { task, bound: calls + bits, support, round, attempts: 0 };
        let proposers = PROPOSERS.iter().filter(|it| !it.is_cut || self.budget.cuts < MAX_CUTS);
        let mut queue: Vec<Entry> =
            proposers.map(|it| entry(Task::Propose(it), it.bits, it.support)).collect();
        let mut candidates: Vec<(Candidate, Outcome)> = Vec::new();
        let mut best: Option<Winner> = None;

        while let Some(next) = self.pop(&mut queue, best.as_ref(), limit) {
            let (place, is_cut) = match next.task {
                Task::Expand(place, is_cut) => (place, is_cut),
                Task::Propose(proposer) => {
                    for Proposal { candidate, bits, support } in
                        (proposer.propose)(region, self.fitter)
                    {
                        queue.push(entry(
                            Task::Expand(candidates.len(), proposer.is_cut),
                            bits,
                            support,
                        ));
                        candidates.push((candidate, Outcome::Untried(calls + bits)));
                    }
                    continue;
                }
            };
            let (candidate, outcome) = &mut candidates[place];
            // Against a best candidate, there is no need to spare the unlikely ones inside.
            let round = next.round.max(usize::from(best.is_some()));
            let most = best.as_ref().map_or(limit, |best| limit.min(best.worth_beating()));
            let bits = most.min(expected * ROUNDS[round].0);
            let work = self.allowance(round, best.as_ref(), region);
            let (start, outer, known) = (self.fitter.work(), self.budget, self.comparisons.len());
            self.budget =
                Budget { deadline: start + work, round, cuts: outer.cuts + usize::from(is_cut) };
            let had_passed_over = std::mem::take(&mut self.has_passed_over);
            let block =
                if next.bound <= bits { self.expand(region, candidate, bits) } else { None };
            let is_late = self.is_past_deadline();
            let has_passed_over = self.has_passed_over;
            (self.budget, self.has_passed_over) = (outer, had_passed_over || has_passed_over);
            let comparisons = self.comparisons.split_off(known);

            let Some(block) = block.filter(|block| block.cost.control <= bits) else {
                *outcome = if is_late { Outcome::OutOfWork } else { Outcome::Above(bits) };
                // The next round that would lift a limit that it has met.
                let lifts = |later: &usize| {
                    is_late || has_passed_over || bits < most.min(expected * ROUNDS[*later].0)
                };
                if let Some(later) = (round + 1..=outer.round).find(lifts) {
                    let attempts = next.attempts + (later - round) as i32;
                    queue.push(Entry { round: later, attempts, ..next });
                }
                continue;
            };
            *outcome = Outcome::Finished(block.cost.total());
            if best.as_ref().is_none_or(|best| block.cost.total() < best.block.cost.total()) {
                let deadline =
                    self.deadline_after(&block.cost, next.bound, self.fitter.work() - start);
                let bar = next.bar(&block.cost);
                let is_guarded = matches!(candidate, Candidate::Guarded(_));
                best = Some(Winner { block, is_guarded, comparisons, place, bar, deadline });
            }
        }

        self.has_passed_over |= best.is_none() && self.budget.round == 0;
        let mut winner = best?;
        self.comparisons.push(Comparison::new(region, &candidates, winner.place));
        self.comparisons.append(&mut winner.comparisons);
        Some(winner)
    }

    /// Takes out the entry with the least estimate, the earliest of equals, if the search goes on.
    fn pop(&self, queue: &mut Vec<Entry>, best: Option<&Winner>, limit: f64) -> Option<Entry> {
        // In the first round of the candidate around them, unlikely ones only challenge a best one.
        let weakest =
            if best.is_none() && self.budget.round == 0 { Support::Likely } else { Support::Guess };
        let open =
            queue.iter().enumerate().filter(|(_, it)| it.bound <= limit && it.support <= weakest);
        let (at, entry) = open.min_by(|a, b| a.1.estimate().total_cmp(&b.1.estimate()))?;
        let is_over = best.is_some_and(|Winner { bar, deadline, .. }| {
            entry.estimate() >= *bar || self.fitter.work() > MAX_WORK.min(*deadline)
        });
        (!is_over && !self.is_past_deadline()).then(|| queue.remove(at))
    }

    /// The work for one expansion, which leaves some for the other candidates.
    fn allowance(&self, round: usize, best: Option<&Winner>, region: &Region) -> usize {
        let calls: usize = region.subtraces.iter().map(|trace| trace.calls.len()).sum();
        let most = ROUNDS[round].1.saturating_mul(calls.div_ceil(USUAL_CALLS));
        // Once the budget is spent, the candidates get only enough to show which are easy to finish.
        let is_spent = self.fitter.work() > MAX_WORK && round + 1 < ROUNDS.len();
        let most = if is_spent { most / 16 } else { most };
        let deadline = best.map_or(self.budget.deadline, |best| best.deadline);
        most.min(deadline.saturating_sub(self.fitter.work()) / 3 * 2)
    }

    /// When to stop challenging a candidate of this `cost`, which took so much `work`. The further
    /// it is above its `bound`, the likelier another one is shorter.
    fn deadline_after(&self, cost: &Cost, bound: f64, work: usize) -> usize {
        let patience = if cost.is_unexplained {
            PATIENCE.1.max(3 * work)
        } else {
            let scaled = PATIENCE.0 as f64 * cost.control / bound;
            (scaled as usize).clamp(PATIENCE.0, PATIENCE.1).max(work)
        };
        self.fitter.work() + patience.min(self.work_left() / 3)
    }

    fn work_left(&self) -> usize {
        self.budget.deadline.saturating_sub(self.fitter.work())
    }

    pub(super) fn is_past_deadline(&self) -> bool {
        self.work_left() == 0
    }
}

impl Winner {
    /// The control bits past which a candidate cannot be expected to win.
    fn worth_beating(&self) -> f64 {
        self.block.cost.total().min(2.0 * self.block.cost.control + EXPECTED_BITS.0)
    }
}

/// A hash that is equal for the same calls, with the same sites, in the same scope.
pub(super) fn digest(context: &FeatureScope, subtraces: &[SubTrace]) -> u64 {
    let mut hasher = DefaultHasher::new();
    context.hash_names(&mut hasher);
    for trace in subtraces {
        (trace.ends, trace.quits, trace.breaks, trace.certain, trace.calls.len()).hash(&mut hasher);
        for event in &trace.calls {
            (event.call.number, event.site).hash(&mut hasher);
        }
    }
    hasher.finish()
}
