//! What a loop could run over: the elements of the lists in scope, and their batches and groups.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;
use seffer_model::{Aggregation, Domain, Expr, Frame, ListExpr, Partition, Parts};
use seffer_proto::{Name, Path, Scalar};

use super::{Iterations, partitions};
use crate::features::{FeatureScope, Purpose, ValueKind, renamed};
use crate::structure::align::{Bound, Grid, Matching};
use crate::structure::order::sites;
use crate::structure::region::Region;
use crate::structure::skeleton::is_provisional;
use crate::structure::subtrace::SubTrace;
use crate::structure::values::{ByTrace, exactly};

/// A list is not taken for a loop's if it is this many times as long as the loop makes calls.
const MAX_ELEMENTS_PER_CALL: usize = 200;
/// The bits of each formula that divides a list.
const PARTITION_BITS: f64 = 8.0;

pub(in crate::structure) struct LoopDomain<'c, 'a> {
    pub(super) domain: Rc<Domain>,
    pub(super) bits: f64,
    pub(super) iterations: Rc<Iterations>,
    pub(super) grid: Grid<'c, 'a>,
    /// Each iteration has one call of some site, or one call in all.
    pub(super) has_one_each: bool,
    /// The matchings that evidence gives, once a proposer has asked for them.
    pub(super) matchings: OnceCell<Vec<Vec<Matching>>>,
}

impl<'c, 'a> LoopDomain<'c, 'a> {
    /// First those that some site has one call for, and of those the ones that it copies most from.
    pub(in crate::structure) fn all(region: &Region<'c, 'a>) -> Vec<Self> {
        let parts = partitions::candidates(region).into_iter();
        let parts = parts.map(|(list, partition)| Self::parts(region, list, partition));
        let parts = parts.sorted_by_cached_key(|domain| Reverse(domain.grid.copies(region.schema)));
        let classes = lists_side_by_side(region.context, region.subtraces);
        // Lists of different messages may be as long and yet be gone through one inside the other.
        let is_mixed = |class: &&Vec<Path>| !class.iter().map(is_bound).all_equal();
        let alone = classes.iter().filter(is_mixed).flat_map(|class| {
            let (bound, requested) = class.iter().cloned().partition(is_bound);
            [requested, bound]
        });
        let elements =
            classes.iter().cloned().chain(alone).map(|lists| Self::elements(region, lists));
        parts.chain(elements).sorted_by_key(|domain| !domain.has_one_each).collect()
    }

    fn elements(region: &Region<'c, 'a>, lists: Vec<Path>) -> Self {
        let index = region.name("index");
        let iterations = |trace: &SubTrace| {
            let (held, all) = trace.held_and_all(&lists[0]);
            let elements = trace.frame.elements(&lists).take(held).zip(0..);
            let frames =
                elements.map(|(it, nth)| it.with_scalar(&index, Scalar::Number(f64::from(nth))));
            (frames.collect::<Vec<Frame>>(), all - held)
        };
        let (frames, beyond) = region.subtraces.iter().map(iterations).unzip();
        let inside = region.context.with_elements(&lists).with_index(&index);
        let iterations =
            Iterations { index: index.clone(), inside, frames, numbers: Vec::new(), key: None };
        let domain = Domain::Elements(ListExpr::all(lists.clone()));
        Self::new(region, domain, iterations, beyond, &Bound { names: &[index], lists: &lists })
    }

    fn parts(region: &Region<'c, 'a>, list: Path, partition: Partition) -> Self {
        let (name, of) = (region.name("part"), ListExpr::all(vec![list.clone()]));
        let mut inside = region.context.with_list(&name, &list);
        let key = group_key(region, &partition, &list, &name);
        if let Some((name, _, kind)) = &key {
            inside = inside.with_let(name, kind.clone());
        }
        let iterations = |trace: &SubTrace| {
            let elements = of.elements(&trace.frame, &mut exactly);
            let parts = partition.parts(&elements, &trace.frame, &mut exactly);
            // The parts that reach past the cap of a recorded list are not known.
            let (mut held, all) = (trace.held_and_all(&list).0, parts.len());
            let known = parts.into_iter().take_while(|part| {
                held.checked_sub(part.len()).inspect(|left| held = *left).is_some()
            });
            let frames = known.map(|part| trace.frame.with_list(&name, of.values(part)));
            let frames = frames.map(|frame| match &key {
                Some((name, value, _)) => frame.with_scalar(name, value.evaluate(&frame)),
                None => frame,
            });
            let frames: Vec<Frame> = frames.collect();
            let beyond = all - frames.len();
            (frames, beyond)
        };
        let (frames, beyond): (ByTrace<Frame>, _) = region.subtraces.iter().map(iterations).unzip();
        let key = key.map(|(name, value, _)| (name, value));
        let names =
            Vec::from_iter([name.clone()].into_iter().chain(key.iter().map(|it| it.0.clone())));
        let iterations =
            Iterations { index: region.name("index"), inside, frames, numbers: Vec::new(), key };
        let domain = Domain::Parts(Parts { name, of, partition });
        Self::new(region, domain, iterations, beyond, &Bound { names: &names, lists: &[] })
    }

    fn new(
        region: &Region<'c, 'a>,
        domain: Domain,
        mut iterations: Iterations,
        beyond: Vec<usize>,
        bound: &Bound,
    ) -> Self {
        let frames = iterations.frames.clone();
        let grid = Grid::new(region.subtraces, &iterations.inside, frames, beyond, bound);
        let all = Vec::from_iter(sites(region.subtraces));
        let has_one_each = all.chunks(1).chain([&all[..]]).any(|sites| {
            let counts = region.subtraces.iter().map(|trace| trace.calls_of(sites).len());
            grid.has_one_each(&Vec::from_iter(counts))
        });
        let own = iterations.inside.features(Purpose::Logic).into_iter().filter(|feature| {
            feature.kind == ValueKind::Number
                && bound.changes(&feature.source)
                && feature.source != Expr::named(iterations.index.clone())
        });
        iterations.numbers = own.map(|feature| feature.source).collect();
        let bits = PARTITION_BITS * domain.formulas().len() as f64;
        Self {
            domain: Rc::new(domain),
            bits,
            iterations: Rc::new(iterations),
            grid,
            has_one_each,
            matchings: OnceCell::new(),
        }
    }
}

/// A name for the key of the group `part` of `list`, with its value and kind.
fn group_key(
    region: &Region,
    partition: &Partition,
    list: &Path,
    part: &Name,
) -> Option<(Name, Expr, ValueKind)> {
    let Partition::Groups { key } = partition else { return None };
    let key = key.rule.expr()?;
    let field = region.context.list_variables().find(|it| Expr::from(it.variable.clone()) == *key);
    let kind = field.map_or(ValueKind::Number, |field| field.kind.clone());
    let in_part = renamed(key, list, &Path::named(part.clone()));
    Some((region.name("key"), Expr::aggregate(Aggregation::First, in_part, None), kind))
}

/// The lists in scope that a loop could run over, with those that are always equally long together.
fn lists_side_by_side(context: &FeatureScope, subtraces: &[SubTrace]) -> Vec<Vec<Path>> {
    let calls: usize = subtraces.iter().map(|trace| trace.calls.len()).sum();
    let mut classes: Vec<(Vec<usize>, Vec<Path>)> = Vec::new();
    for list in context.lists() {
        let lens: Vec<usize> = subtraces.iter().map(|trace| trace.held_and_all(&list).1).collect();
        let is_possible =
            subtraces.iter().zip(&lens).all(|(it, &len)| len > 0 || it.calls.is_empty())
                && lens.iter().sum::<usize>() <= MAX_ELEMENTS_PER_CALL * calls;
        match classes.iter_mut().find(|(known, _)| *known == lens) {
            Some((_, class)) => class.push(list),
            None if is_possible => classes.push((lens, vec![list])),
            None => {}
        }
    }
    classes.into_iter().map(|(_, class)| class).collect()
}

/// Whether a step has bound the list, so that it is not in the request.
fn is_bound(list: &Path) -> bool {
    list.root().is_some_and(is_provisional)
}
