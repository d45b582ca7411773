//! Offers the candidates for an unordered region: calls that repeat, overlap or change order.

use std::collections::BTreeMap;

use super::order::{Group, common, sites};
use super::selection::Selection;
use super::subtrace::{Block, CallEvent, Cost, Site, SubTrace};
use super::{Search, fork};
use crate::features::FeatureScope;

/// How deeply the cuts of unordered regions may be nested.
const MAX_CUTS: usize = 4;

impl Search<'_> {
    /// The best candidate for the calls of `subtraces`.
    pub(super) fn unordered_region(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        limit: f64,
    ) -> Option<Block> {
        let all_call = subtraces.iter().all(|trace| !trace.calls.is_empty());
        let (forks, is_loop_likelier) =
            (fork::candidates(&subtraces), fork::is_in_a_loop(&subtraces));
        let splits = if self.cuts < MAX_CUTS {
            self.splits(context, &subtraces)
        } else {
            Default::default()
        };
        let offer_forks = |search: &mut Self, selection: &mut Selection| {
            for threads in &forks {
                search.offer(selection, |search, limit| {
                    search.fork(context, &subtraces, threads, limit)
                });
                selection.settle_if_exact();
            }
        };
        let offer_splits =
            |search: &mut Self, selection: &mut Selection, splits: &[Vec<SubTrace>]| {
                let (was_exact, mut is_solved) = (selection.best_is(Cost::is_exact), false);
                for split in splits {
                    // An exact split may be an unrolled loop, so only the other splits are spared.
                    if !is_solved {
                        search.offer_cut(selection, |search, limit| {
                            search.inner(context, split.clone(), limit)
                        });
                        is_solved = !was_exact && selection.best_is(Cost::is_exact);
                    }
                }
            };
        self.select(limit, sites(&subtraces).len(), |search, selection| {
            selection.is_exacting = splits.has_origins || !splits.likely.is_empty();
            offer_splits(search, selection, &splits.ordering);
            if !is_loop_likelier {
                offer_forks(search, selection);
            }
            search.loops(context, &subtraces, selection, |search, selection| {
                offer_splits(search, selection, &splits.likely);
                if is_loop_likelier {
                    offer_forks(search, selection);
                }
            });
            if !search.has_spare_budget(selection) {
                return;
            }
            offer_splits(search, selection, &splits.possible);
            selection.settle_if(Cost::is_exact);
            if all_call
                && search.cuts < MAX_CUTS
                && common(&subtraces, |calls| calls.first()).is_none()
            {
                search.offer_cut(selection, |search, limit| {
                    search.by_first_call(context, &subtraces, limit)
                });
            }
            if all_call && sites(&subtraces).len() > 1 {
                search
                    .offer(selection, |search, limit| search.unordered(context, &subtraces, limit));
            }
        })
    }

    /// Offers a candidate in which one operation is called from several places.
    fn offer_cut(
        &mut self,
        selection: &mut Selection,
        candidate: impl FnOnce(&mut Self, f64) -> Option<Block>,
    ) {
        self.cuts += 1;
        self.offer(selection, candidate);
        self.cuts -= 1;
    }

    /// A branch between the sub-traces that begin as the first does and the others.
    fn by_first_call(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        limit: f64,
    ) -> Option<Block> {
        let sides: Vec<bool> = subtraces
            .iter()
            .map(|trace| trace.calls[0].site == subtraces[0].calls[0].site)
            .collect();
        let all: Vec<usize> = subtraces.iter().map(|trace| trace.calls.len()).collect();
        self.branch_then_rest(context, subtraces.to_vec(), &sides, &all, limit)
    }

    /// The last resort: each site's calls by themselves, whatever their order was. That keeps
    /// their numbers right.
    pub(super) fn unordered(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        limit: f64,
    ) -> Option<Block> {
        let order_bits: f64 = subtraces.iter().map(interleavings).sum();
        let cost = Cost { has_unexplained_control: true, ..Cost::bits(order_bits) };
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

/// The bits that say in which order a sub-trace's calls came, given how many each site made.
fn interleavings(trace: &SubTrace) -> f64 {
    let mut seen: BTreeMap<Site, f64> = BTreeMap::new();
    let bits = trace.calls.iter().zip(1..).map(|(event, nth)| {
        let of_site = seen.entry(event.site).or_default();
        *of_site += 1.0;
        libm::log2(f64::from(nth) / *of_site)
    });
    bits.sum()
}
