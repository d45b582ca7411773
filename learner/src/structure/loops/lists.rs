//! Loops over the elements of lists, or over a list's batches.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use seffer_model::{Concurrency, Frame};
use seffer_proto::{Aspect, Name, Path, Scalar, Value};

use super::body::{LoopCandidate, assign};
use super::{Failure, Repeats, count};
use crate::features::FeatureScope;
use crate::structure::align::{Bound, Grid, Matching};
use crate::structure::order::sites;
use crate::structure::selection::Selection;
use crate::structure::skeleton::is_provisional;
use crate::structure::subtrace::{Cost, SubTrace};
use crate::structure::{Over, Search};

/// A list is not taken for a loop's if it is this many times as long as the loop makes calls.
const MAX_ELEMENTS_PER_CALL: f64 = 200.0;
/// The bits that name the size of a batch.
const BATCH_SIZE: f64 = 8.0;

/// What a loop could run over.
pub(super) struct LoopDomain<'c, 'a> {
    /// Of the index or the batch.
    name: Name,
    lists: Vec<Path>,
    batch_size: Option<usize>,
    grid: Grid<'c, 'a>,
    /// Some site is called once for each iteration.
    pub(super) has_one_each: bool,
}

/// What matches calls to iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// Values and counts, with the order of the calls or, where they overlap, their clock.
    Plain,
    /// Values and counts alone, whatever the order of the calls.
    Unordered,
    Guess,
}

impl Search<'_> {
    /// The elements of each list in scope, first those that some site has one call for.
    pub(super) fn elements<'c, 'a>(&self, repeats: &Repeats<'c, 'a>) -> Vec<LoopDomain<'c, 'a>> {
        let (Repeats { context, subtraces, .. }, name) =
            (repeats, self.name("index", repeats.subtraces));
        let counts =
            |site| Vec::from_iter(subtraces.iter().map(|trace| trace.calls_of(&[site]).len()));
        let counts: Vec<_> = sites(subtraces).into_iter().map(counts).collect();
        let domain = |lists: Vec<Path>| {
            let iterations = |trace: &SubTrace| {
                let iteration = |position: usize| {
                    let frame = trace.frame.with_scalar(&name, Scalar::Number(position as f64));
                    lists.iter().fold(frame, |frame, list| frame.with_element(list, position))
                };
                let held = held(trace, &lists[0]).len();
                (Vec::from_iter((0..held).map(iteration)), len(trace, &lists[0]) - held)
            };
            let (frames, beyond) = subtraces.iter().map(iterations).unzip();
            let inside = context.with_elements(&lists).with_index(&name);
            let grid =
                Grid::new(subtraces, inside, frames, beyond, &Bound { name: &name, lists: &lists });
            let has_one_each = counts.iter().any(|counts| grid.has_one_each(counts));
            LoopDomain { name: name.clone(), lists, batch_size: None, grid, has_one_each }
        };
        let classes = lists_side_by_side(context, subtraces);
        // Lists of different messages may be as long and yet be gone through one inside the other.
        let is_mixed = |class: &&Vec<Path>| {
            class.iter().any(|list| is_of_reply(list) != is_of_reply(&class[0]))
        };
        let alone = classes.iter().filter(is_mixed).flat_map(|class| {
            let (replied, requested) = class.iter().cloned().partition(is_of_reply);
            [requested, replied]
        });
        let domains = classes.iter().cloned().chain(alone).map(domain);
        domains.sorted_by_key(|domain| !domain.has_one_each).collect()
    }

    /// The runs of a list, where a site is called once for each and carries lists as long.
    pub(super) fn batches<'c, 'a>(&self, repeats: &Repeats<'c, 'a>) -> Vec<LoopDomain<'c, 'a>> {
        let (Repeats { context, subtraces, .. }, name) =
            (repeats, self.name("batch", repeats.subtraces));
        let mut found = BTreeSet::new();
        for site in sites(subtraces) {
            let calls: Vec<_> = subtraces.iter().map(|trace| trace.calls_of(&[site])).collect();
            let carried = calls.iter().flatten().map(|event| longest_list(&event.call.request));
            let Some(size) = carried.max().filter(|&size| size > 1) else { continue };
            let fits = |list: &Path| {
                let counts = || calls.iter().zip(*subtraces).map(|(c, trace)| (c.len(), trace));
                counts().any(|(made, _)| made > 1)
                    && counts().all(|(made, trace)| {
                        let batches = len(trace, list).div_ceil(size);
                        made == batches || (made < batches && trace.fails())
                    })
            };
            found.extend(context.lists().into_iter().filter(fits).map(|list| (size, list)));
        }
        let domain = |(size, list): (usize, Path)| {
            let iterations = |trace: &SubTrace| {
                let (held, all) = (held(trace, &list), len(trace, &list));
                let whole = if held.len() < all { held.len() / size * size } else { all };
                let batches = held[..whole].chunks(size);
                let frames: Vec<_> =
                    batches.map(|batch| trace.frame.with_list(&name, batch.to_vec())).collect();
                let beyond = all.div_ceil(size) - frames.len();
                (frames, beyond)
            };
            let (frames, beyond) = subtraces.iter().map(iterations).unzip();
            let (inside, bound) =
                (context.with_batch(&name, &list), Bound { name: &name, lists: &[] });
            let grid = Grid::new(subtraces, inside, frames, beyond, &bound);
            LoopDomain {
                name: name.clone(),
                lists: vec![list],
                batch_size: Some(size),
                grid,
                has_one_each: true,
            }
        };
        let domains = found.into_iter().map(domain);
        domains.sorted_by_cached_key(|domain| Reverse(domain.grid.copies(self.schema))).collect()
    }

    /// Offers the loops over `domain` that `evidence` gives. Tells whether there were any.
    pub(super) fn offer_iterations(
        &mut self,
        repeats: &Repeats,
        domain: &LoopDomain,
        evidence: Evidence,
        selection: &mut Selection,
    ) -> bool {
        if self.is_done(selection) {
            return false;
        }
        let LoopDomain { name, lists, batch_size, grid, has_one_each } = domain;
        let candidates = self.matchings(repeats, domain, evidence);
        let lens = BTreeSet::from_iter(grid.frames.iter().map(Vec::len));
        for matchings in &candidates {
            // A guess makes up which elements caused a call, and then pays for explaining that.
            let refund = if evidence == Evidence::Guess {
                guessed_bits(matchings, &grid.frames)
            } else {
                0.0
            };
            let mut failures = Failure::possible(repeats.subtraces, true);
            failures.rotate_left(usize::from(grid.is_broken_off(matchings)));
            for failure in failures {
                self.offer(selection, |search, limit| {
                    let candidate = grid.candidate(name, matchings, &failure);
                    let (over, bits) = match *batch_size {
                        Some(size) => (
                            Over::Batches { list: lists[0].clone(), size: size as u64 },
                            BATCH_SIZE,
                        ),
                        None => (Over::Elements(lists.clone()), -refund),
                    };
                    search.close(repeats, candidate, over, Cost::STEP + Cost::bits(bits), limit)
                });
                selection.settle_if(Cost::is_exact);
            }
        }
        // A call for every element proves the loop, whatever its body leaves to chance.
        if *has_one_each && candidates.first().is_some_and(|best| grid.are_all_matched(best)) {
            selection.settle_if(|cost| lens.len() > 2 || !cost.has_unexplained_control);
        }
        !candidates.is_empty()
    }

    /// The most complete first.
    fn matchings(
        &mut self,
        repeats: &Repeats,
        domain: &LoopDomain,
        evidence: Evidence,
    ) -> Vec<Vec<Matching>> {
        let LoopDomain { name, grid, .. } = domain;
        let mut found = match evidence {
            Evidence::Plain => grid.align_sequential(self.schema, &repeats.segmentations),
            Evidence::Unordered if repeats.is_concurrent => Vec::new(),
            Evidence::Unordered => Vec::from_iter(self.align_concurrent(grid, 0)),
            Evidence::Guess if repeats.is_concurrent => {
                Vec::from_iter(self.align_concurrent(grid, usize::MAX))
            }
            Evidence::Guess => Vec::from_iter(grid.by_guess(&repeats.segmentations[0])),
        };
        if evidence == Evidence::Plain && repeats.is_concurrent {
            let overlap =
                |all: &Vec<Matching>| grid.candidate(name, all, &Failure::default()).overlap();
            found.retain(|matchings| overlap(matchings) == Concurrency::Sequential);
            let with_evidence = sites(repeats.subtraces).len() - 1;
            found.extend(self.align_concurrent(grid, with_evidence));
        }
        let different = found.into_iter().unique();
        different.sorted_by_cached_key(|matchings| !grid.are_all_matched(matchings)).collect()
    }
}

impl<'a> Grid<'_, 'a> {
    pub(super) fn candidate(
        &self,
        name: &Name,
        matchings: &[Matching],
        failure: &Failure,
    ) -> LoopCandidate<'a> {
        let mut iterations = Vec::new();
        for ((trace, matching), frames) in self.subtraces.iter().zip(matchings).zip(&self.frames) {
            let begun = failure.iterations_begun(trace, count(&matching.iterations));
            let frames = frames.iter().take(begun).cloned();
            iterations.push(assign(trace, &matching.iterations, frames, matching.certain));
        }
        LoopCandidate {
            name: name.clone(),
            inside: self.inside.clone(),
            iterations,
            failure: failure.clone(),
        }
    }
}

/// The elements of a list that were recorded.
fn held<'c>(trace: &'c SubTrace, list: &Path) -> &'c [Value] {
    trace.frame.value(list).as_list().map_or(&[], |list| &list.items)
}

fn len(trace: &SubTrace, list: &Path) -> usize {
    trace.frame.value(list).aspect(Aspect::Len).number() as usize
}

/// The lists in scope that a loop could run over, with those that are always equally long together.
fn lists_side_by_side(context: &FeatureScope, subtraces: &[SubTrace]) -> Vec<Vec<Path>> {
    let calls: usize = subtraces.iter().map(|trace| trace.calls.len()).sum();
    let mut classes: Vec<(Vec<f64>, Vec<Path>)> = Vec::new();
    for list in context.lists() {
        let lens: Vec<f64> = subtraces.iter().map(|trace| len(trace, &list) as f64).collect();
        let possible =
            subtraces.iter().zip(&lens).all(|(trace, &len)| len > 0.0 || trace.calls.is_empty());
        match classes.iter_mut().find(|(known, _)| *known == lens) {
            Some((_, class)) => class.push(list),
            None if possible
                && lens.iter().sum::<f64>() <= MAX_ELEMENTS_PER_CALL * calls as f64 =>
            {
                classes.push((lens, vec![list]))
            }
            None => {}
        }
    }
    classes.into_iter().map(|(_, class)| class).collect()
}

/// The bits that say which elements caused a call, given how many did.
fn guessed_bits(matchings: &[Matching], frames: &[Vec<Frame>]) -> f64 {
    let choose = |(matching, frames): (&Matching, &Vec<Frame>)| -> f64 {
        let (all, taken) =
            (frames.len(), BTreeSet::from_iter(&matching.iterations).len().min(frames.len()));
        (0..taken).map(|nth| libm::log2((all - nth) as f64 / (nth + 1) as f64)).sum()
    };
    matchings.iter().zip(frames).map(choose).sum()
}

fn longest_list(value: &Value) -> usize {
    let fields = value.as_message().map_or(&[][..], |message| &message.fields);
    let longest = fields.iter().map(|(_, field)| longest_list(field)).max();
    value.as_list().map_or(longest.unwrap_or(0), |list| list.len() as usize)
}

fn is_of_reply(list: &Path) -> bool {
    list.root().is_some_and(is_provisional)
}
