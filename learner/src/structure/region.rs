//! A region: calls that repeat, overlap or change order, so that several structures could give them.
//!
//! A [`Proposer`] is a function from a region to [`Proposal`]s. It learns nothing inside them, and
//! changes nothing but the fitter's cache. Expanding a candidate learns its inner blocks.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use seffer_proto::{Name, Scalar, Schema};

use super::cost::Cost;
use super::loops::{self, LoopCandidate, LoopDomain, Segmentation, Signal};
use super::order::{Group, single, sites};
use super::skeleton::provisional;
use super::subtrace::{Block, CallEvent, Site, SubTrace, decision_hole};
use super::{Search, fork, sites as call_sites};
use crate::features::{Feature, FeatureScope, Fitter, ValueKind};

/// The calls that some candidate has to account for.
pub(super) struct Region<'c, 'a> {
    pub(super) schema: &'c Schema,
    pub(super) context: &'c FeatureScope,
    pub(super) subtraces: &'c [SubTrace<'a>],
    /// How many blocks enclose it.
    pub(super) depth: usize,
    /// What several proposers need is worked out once, when the first asks.
    signals: OnceCell<Vec<Signal>>,
    segmentations: OnceCell<Vec<Segmentation>>,
    domains: OnceCell<Vec<LoopDomain<'c, 'a>>>,
}

/// A structure for a region, whose inner blocks are still to be learned.
pub(super) enum Candidate<'a> {
    Loop(Box<LoopCandidate>),
    /// The sites of each thread.
    Fork(Vec<Group>),
    /// The sub-traces with more sites, as one operation is called from several places.
    Split(Vec<SubTrace<'a>>),
    /// A guard, with this cost, around the sub-traces that make calls.
    Guarded(Cost),
    /// Each site's calls by themselves, whatever their order was. That keeps their numbers right.
    Unordered,
}

/// What speaks for a candidate before it is expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    /// It was run, and gave the recorded calls.
    Confirmed,
    /// It explains some of their order or values.
    Likely,
    /// Nothing refutes it.
    Possible,
    /// It makes up what was not recorded.
    Guess,
}

pub(super) struct Proposal<'a> {
    pub(super) candidate: Candidate<'a>,
    /// A lower bound on its bits, beyond a call for each site.
    pub(super) bits: f64,
    pub(super) support: Support,
}

/// A source of proposals, with the best that any of them can be.
pub(super) struct Proposer {
    pub(super) propose: for<'c, 'a> fn(&Region<'c, 'a>, &mut Fitter) -> Vec<Proposal<'a>>,
    pub(super) bits: f64,
    pub(super) support: Support,
    /// Whether its candidates search the same calls again, which may be nested only a few times.
    pub(super) is_cut: bool,
}

const fn proposer(
    propose: for<'c, 'a> fn(&Region<'c, 'a>, &mut Fitter) -> Vec<Proposal<'a>>,
    bits: f64,
    support: Support,
) -> Proposer {
    Proposer { propose, bits, support, is_cut: false }
}

const STEP: f64 = Cost::STEP.control;

pub(super) const PROPOSERS: [Proposer; 12] = [
    proposer(fork::propose, 0.0, Support::Confirmed),
    proposer(loops::over_lists, STEP, Support::Confirmed),
    proposer(loops::until, 2.0 * STEP, Support::Confirmed),
    proposer(loops::with_break, 2.0 * STEP, Support::Confirmed),
    proposer(loops::periodic, 1.5 * STEP, Support::Confirmed),
    proposer(guarded, 2.5 * STEP, Support::Confirmed),
    Proposer { is_cut: true, ..proposer(call_sites::propose, 0.5 * STEP, Support::Confirmed) },
    proposer(loops::counted, 1.75 * STEP, Support::Likely),
    proposer(loops::counted_concurrently, 1.75 * STEP, Support::Likely),
    proposer(loops::counted_by_aggregate, 3.0 * STEP, Support::Possible),
    proposer(loops::by_guess, STEP, Support::Guess),
    proposer(unordered, STEP, Support::Guess),
];

impl<'c, 'a> Region<'c, 'a> {
    pub(super) fn new(
        schema: &'c Schema,
        context: &'c FeatureScope,
        subtraces: &'c [SubTrace<'a>],
        depth: usize,
    ) -> Self {
        let (signals, segmentations, domains) = Default::default();
        Self { schema, context, subtraces, depth, signals, segmentations, domains }
    }

    pub(super) fn signals(&self) -> &[Signal] {
        self.signals.get_or_init(|| Signal::all(self.schema, self.subtraces))
    }

    /// The ways to cut the calls into iterations that do not overlap, the likeliest first.
    pub(super) fn segmentations(&self) -> &[Segmentation] {
        self.segmentations
            .get_or_init(|| loops::segmentations(self.context, self.subtraces, self.signals()))
    }

    /// The elements, batches and groups that a loop could run over.
    pub(super) fn domains(&self) -> &[LoopDomain<'c, 'a>] {
        self.domains.get_or_init(|| LoopDomain::all(self))
    }

    /// Whether some site is called again before its last call has ended.
    pub(super) fn is_concurrent(&self) -> bool {
        !loops::overlaps_itself(self.subtraces).is_empty()
    }

    /// A provisional name for something that a step for this region binds.
    pub(super) fn name(&self, role: &str) -> Name {
        let first = self.subtraces.iter().find_map(|trace| trace.calls.first());
        provisional(role, first.map_or(0, |event| event.call.number), self.depth)
    }

    /// The bits of the number of calls, if it is up to chance: no formula gives it, and no list or
    /// reply could. Every candidate has to pay about so many.
    pub(super) fn chance_bits(&self, fitter: &mut Fitter) -> f64 {
        if !self.context.lists().is_empty() || !self.signals().is_empty() {
            return 0.0;
        }
        let count = |trace: &SubTrace| (trace.row(), Scalar::Number(trace.calls.len() as f64));
        let score = decision_hole(self.context, self.subtraces.iter().map(count)).score(fitter);
        if score.exact { 0.0 } else { score.bits }
    }

    /// What a candidate costs beyond its steps and formulas, as programmers seldom write it so.
    fn extra_cost(&self, candidate: &Candidate) -> Cost {
        let (cost, count) = match candidate {
            Candidate::Loop(_) => (Cost::SINGLE_IN_LOOP, single(self.subtraces).len()),
            Candidate::Split(split) => {
                (Cost::FURTHER_SITE, sites(split).len() - sites(self.subtraces).len())
            }
            _ => return Cost::default(),
        };
        Cost::bits(cost.control * count as f64)
    }

    pub(super) fn has_idle_trace(&self) -> bool {
        self.subtraces.iter().any(|trace| trace.calls.is_empty())
    }
}

impl<'a> Candidate<'a> {
    pub(super) fn proposal(self, bits: f64, support: Support) -> Proposal<'a> {
        Proposal { candidate: self, bits, support }
    }
}

fn guarded<'a>(region: &Region<'_, 'a>, fitter: &mut Fitter) -> Vec<Proposal<'a>> {
    if !region.has_idle_trace() {
        return Vec::new();
    }
    let entered = |trace: &SubTrace| (trace.row(), Scalar::Bool(!trace.calls.is_empty()));
    let guard = decision_hole(region.context, region.subtraces.iter().map(entered));
    let cost = Cost::STEP + Cost::decision(guard.score(fitter));
    // A loop needs no guard against an empty list.
    let is_emptiness = region.context.lists().iter().any(|list| {
        region.subtraces.iter().all(|it| (it.held_and_all(list).1 == 0) == it.calls.is_empty())
    });
    // Nor does it need one against a count of 0.
    let is_count = |feature: &Feature| {
        let is_zero = |trace: &SubTrace| feature.at(&trace.row()).number() == 0.0;
        feature.kind == ValueKind::Number
            && region.subtraces.iter().all(|trace| is_zero(trace) == trace.calls.is_empty())
    };
    let is_emptiness = is_emptiness || region.context.single_features().iter().any(is_count);
    let support = if is_emptiness { Support::Likely } else { Support::Confirmed };
    vec![Candidate::Guarded(cost).proposal(cost.control + STEP, support)]
}

fn unordered<'a>(region: &Region<'_, 'a>, _: &mut Fitter) -> Vec<Proposal<'a>> {
    if region.has_idle_trace() || sites(region.subtraces).len() < 2 {
        return Vec::new();
    }
    vec![Candidate::Unordered.proposal(order_bits(region.subtraces), Support::Guess)]
}

impl Search<'_> {
    /// Learns the inner blocks of a candidate, unless its control would cost more than `limit`.
    pub(super) fn expand(
        &mut self,
        region: &Region,
        candidate: &Candidate,
        limit: f64,
    ) -> Option<Block> {
        let Region { context, subtraces, .. } = *region;
        let extra = region.extra_cost(candidate);
        let limit = limit - extra.control;
        let block = match candidate {
            Candidate::Loop(candidate) => self.expand_loop(region, candidate, limit),
            Candidate::Fork(threads) => self.fork(context, subtraces, threads, limit),
            Candidate::Split(split) => self.inner(context, split.clone(), limit),
            Candidate::Guarded(guard) => {
                let calling = subtraces.iter().filter(|trace| !trace.calls.is_empty());
                let calling: Vec<SubTrace> = calling.cloned().collect();
                let block = self.best_first(context, &calling, limit - guard.control)?.block;
                Some(Block { cost: block.cost + *guard, ..block })
            }
            Candidate::Unordered => self.unordered(context, subtraces, limit),
        }?;
        Some(Block { cost: block.cost + extra, ..block })
    }

    pub(super) fn unordered(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        limit: f64,
    ) -> Option<Block> {
        let cost = Cost { is_unexplained: true, ..Cost::bits(order_bits(subtraces)) };
        let mut block = Block::empty(context, subtraces, cost);
        let outside = std::mem::replace(&mut self.reordered, true);
        let complete = sites(subtraces).into_iter().all(|site| {
            let parts = subtraces.iter().map(|trace| trace.only(&Group::from([site]))).collect();
            let part = self.inner(context, parts, limit - block.cost.control);
            part.map(|part| (block.cost += part.cost, block.nodes.extend(part.nodes))).is_some()
        });
        self.reordered = outside;
        for (exit, trace) in block.exits.iter_mut().flatten().zip(subtraces) {
            exit.clock = trace.calls.iter().map(CallEvent::released).fold(trace.clock, u64::max);
        }
        complete.then_some(block)
    }
}

/// The bits that say in which order the calls came, given how many each site made.
fn order_bits(subtraces: &[SubTrace]) -> f64 {
    let mut bits = 0.0;
    for trace in subtraces {
        let mut seen: BTreeMap<Site, f64> = BTreeMap::new();
        for (event, nth) in trace.calls.iter().zip(1..) {
            let of_site = seen.entry(event.site).or_default();
            *of_site += 1.0;
            bits += libm::log2(f64::from(nth) / *of_site);
        }
    }
    bits
}
