//! Finds the batches and groups of a list that some calls are made for, one for each.
//!
//! Each candidate is run, and kept only if it gives every sub-trace as many parts as it has calls.
//!
//! ```text
//! weights            calls carry
//! 400 500 300 600    2 2             batches with a total of at most 900 to 1199
//! 700 350            1 1             … and at most 1049, so 1000
//! ```

use itertools::Itertools;
use seffer_gp::simplest;
use seffer_model::{
    Aggregation, Binary, Evidence, Expr, Formula, Frame, ListExpr, Partition, Threshold, TotalLimit,
};
use seffer_proto::{Aspect, Path, Value};

use crate::features::{Feature, ValueKind, exact_formula};
use crate::structure::order::sites;
use crate::structure::region::Region;
use crate::structure::subtrace::{CallEvent, SubTrace};
use crate::structure::values::{ByTrace, carried_lists, exactly, is_ordered};

/// Remainders by up to this are tried as keys, as when ids are spread over shards.
const MAX_MODULUS: usize = 64;
/// A key needs this many sub-traces with several groups, one of which has several elements.
const MIN_GROUPED: usize = 3;

/// Some calls of a sub-trace, beside the elements of one list.
struct Pass<'t, 'a> {
    trace: &'t SubTrace<'a>,
    elements: &'t [Frame],
    calls: Vec<CallEvent<'a>>,
}

/// Each list in scope with each partition that gives some site's calls.
pub(super) fn candidates(region: &Region) -> Vec<(Path, Partition)> {
    let counted = counted_calls(region.subtraces);
    let mut found = Vec::new();
    for list in region.context.lists() {
        let all = ListExpr::all(vec![list.clone()]);
        let mut elements: Vec<Vec<Frame>> = Vec::new();
        for calls in &counted {
            let lens = || region.subtraces.iter().map(|trace| trace.held_and_all(&list).1);
            let counts = || calls.iter().map(Vec::len).zip(lens()).zip(region.subtraces);
            let is_possible = counts()
                .all(|((made, len), trace)| made <= len && (made > 0 || len == 0 || trace.fails()))
                && counts().any(|((made, len), trace)| made < len && !trace.fails())
                && calls.iter().any(|calls| calls.len() > 1);
            if !is_possible {
                continue;
            }
            if elements.is_empty() {
                let traces = region.subtraces.iter();
                elements = traces.map(|trace| all.elements(&trace.frame, &mut exactly)).collect();
            }
            let passes = region.subtraces.iter().zip(&elements).zip(calls.iter().cloned());
            let passes: Vec<Pass> =
                passes.map(|((trace, elements), calls)| Pass { trace, elements, calls }).collect();
            let fits =
                |partition: &Partition| passes.iter().all(|pass| pass.is_given_by(partition));
            let batches = by_size(region, &passes).into_iter().find(fits);
            let batches =
                batches.or_else(|| by_total(region, &list, &passes).into_iter().find(fits));
            let groups = by_key(region, &list, &passes).into_iter().find(fits);
            for partition in batches.into_iter().chain(groups) {
                let candidate = (list.clone(), partition);
                if !found.contains(&candidate) {
                    found.push(candidate);
                }
            }
        }
    }
    found
}

/// The sets of calls of which each part could have one: a site's, those without its retries, and
/// all calls, as the arms of a branch make them.
fn counted_calls<'a>(subtraces: &[SubTrace<'a>]) -> Vec<ByTrace<CallEvent<'a>>> {
    let mut sets = Vec::new();
    for site in sites(subtraces) {
        let calls = subtraces.iter().map(|trace| trace.calls_of(&[site])).collect_vec();
        let first_attempts = calls.iter().map(|calls| without_retries(calls)).collect_vec();
        if first_attempts.iter().zip(&calls).any(|(some, all)| some.len() < all.len()) {
            sets.push(first_attempts);
        }
        sets.push(calls);
    }
    if sites(subtraces).len() > 1 {
        sets.push(subtraces.iter().map(|trace| trace.calls.clone()).collect());
    }
    sets
}

/// `calls` without those that repeat the request of a failed one just before.
fn without_retries<'a>(calls: &[CallEvent<'a>]) -> Vec<CallEvent<'a>> {
    let is_retry = |before: &CallEvent, next: &CallEvent| {
        before.call.failed() && before.call.request == next.call.request
    };
    calls.chunk_by(is_retry).map(|attempts| attempts[0]).collect()
}

impl Pass<'_, '_> {
    fn is_given_by(&self, partition: &Partition) -> bool {
        let parts = partition.parts(self.elements, &self.trace.frame, &mut exactly).len();
        self.calls.len() == parts || self.calls.len() < parts && self.trace.fails()
    }

    /// The length of the list at `path` in each call.
    fn carried(&self, path: &Path) -> Vec<usize> {
        let list = |event: &CallEvent| {
            event.call.request.descend(path.segments(), 0, &|_| None).aspect(Aspect::Len)
        };
        self.calls.iter().map(|event| list(event).number() as usize).collect()
    }
}

/// Batches as long as the longest list in a call, or as some number in scope says.
fn by_size(region: &Region, passes: &[Pass]) -> Vec<Partition> {
    let calls = passes.iter().flat_map(|pass| &pass.calls);
    let Some(longest) = calls.map(|it| longest_list(&it.call.request)).max().filter(|&n| n > 1)
    else {
        return Vec::new();
    };
    let sizes = [Expr::Number(longest as f64)].into_iter().chain(numbers_in_scope(region));
    sizes.map(|size| Partition::batches_of(exact_formula(size, passes.len() as u64))).collect()
}

/// Batches up to a total of some number of the elements, where the calls carry all elements in turn.
fn by_total(region: &Region, list: &Path, passes: &[Pass]) -> Vec<Partition> {
    let is_whole = |pass: &&Pass| !pass.trace.fails() && !pass.trace.frame.is_cut_short(list);
    let passes: Vec<&Pass> = passes.iter().filter(is_whole).collect();
    let calls: Vec<CallEvent> = passes.iter().flat_map(|pass| pass.calls.clone()).collect();
    let has_all = |path: &Path| {
        passes.iter().all(|pass| {
            let lens = pass.carried(path);
            lens.iter().sum::<usize>() == pass.elements.len() && !lens.contains(&0)
        })
    };
    let Some(carried) = carried_lists(region.schema, &calls).into_iter().find(has_all) else {
        return Vec::new();
    };
    let longest = passes.iter().flat_map(|pass| pass.carried(&carried)).max().unwrap_or(0);
    let rows = calls.len() as u64;
    let mut found = Vec::new();
    for size in [None, Some(longest)] {
        let weights =
            region.context.features_of(list).into_iter().filter(|it| it.kind == ValueKind::Number);
        for (Feature { source: weight, .. }, overshoots) in weights.cartesian_product([false, true])
        {
            let gap = limit_between(&passes, &carried, &weight, overshoots, size);
            let constant = gap.map(|gap| constant_limit(gap, overshoots, &weight, rows));
            let limits = numbers_in_scope(region).into_iter().map(|it| exact_formula(it, rows));
            for limit in constant.into_iter().chain(limits) {
                let weight = exact_formula(weight.clone(), rows);
                let total = Some(Box::new(TotalLimit { weight, limit, overshoots }));
                let size = size.map(|size| exact_formula(Expr::Number(size as f64), rows));
                found.push(Partition::Batches { size, total });
            }
        }
    }
    found
}

/// The greatest total that did not end a batch, and the least that did, unless they are in the wrong
/// order. A batch of `size` elements ends whatever its total.
fn limit_between(
    passes: &[&Pass],
    carried: &Path,
    weight: &Expr,
    overshoots: bool,
    size: Option<usize>,
) -> Option<[f64; 2]> {
    let (mut below, mut above) = (0.0, f64::INFINITY);
    for pass in passes {
        let weights: Vec<f64> =
            pass.elements.iter().map(|it| weight.evaluate(it).number()).collect();
        let mut rest = &weights[..];
        for len in pass.carried(carried) {
            let batch = rest.split_off(..len)?;
            let total: f64 = batch.iter().sum();
            if len > 1 {
                below = f64::max(below, if overshoots { total - batch[len - 1] } else { total });
            }
            if let Some(next) = rest.first().filter(|_| size != Some(len)) {
                above = f64::min(above, if overshoots { total } else { total + next });
            }
        }
    }
    (below < above && above.is_finite()).then_some([below, above])
}

/// The roundest limit in the gap, with that gap as its evidence.
fn constant_limit([below, above]: [f64; 2], overshoots: bool, weight: &Expr, rows: u64) -> Formula {
    let limit = if overshoots {
        simplest(below.next_up(), above.next_up())
    } else {
        simplest(below, above)
    };
    let formula = exact_formula(Expr::Number(limit), rows);
    let thresholds = vec![Threshold {
        input: Expr::aggregate(Aggregation::Sum, weight.clone(), None),
        below,
        above,
    }];
    Formula { evidence: Evidence { thresholds, ..formula.evidence }, ..formula }
}

/// Groups by a field of the elements, or by a remainder of one.
fn by_key(region: &Region, list: &Path, passes: &[Pass]) -> Vec<Partition> {
    let grouped = passes.iter().filter(|pass| (2..pass.elements.len()).contains(&pass.calls.len()));
    if grouped.count() < MIN_GROUPED {
        return Vec::new();
    }
    let most = passes.iter().map(|pass| pass.calls.len()).max().unwrap_or(0);
    let features = region.context.features_of(list);
    let mut keys: Vec<Expr> = features.iter().map(|feature| feature.source.clone()).collect();
    for feature in &features {
        let field = &feature.source;
        let is_number = is_ordered(feature, passes.iter().flat_map(|pass| pass.elements))
            && matches!(field, Expr::Variable(variable) if variable.aspect == Aspect::Value);
        let moduli = (most..=MAX_MODULUS).filter(|_| is_number).map(|it| Expr::Number(it as f64));
        keys.extend(moduli.map(|modulus| Expr::binary(Binary::Mod, field.clone(), modulus)));
    }
    let rows = passes.iter().map(|pass| pass.elements.len() as u64).sum();
    keys.into_iter().map(|key| Partition::Groups { key: exact_formula(key, rows) }).collect()
}

fn numbers_in_scope(region: &Region) -> Vec<Expr> {
    let singles = region.context.single_features().into_iter();
    singles.filter(|it| it.kind == ValueKind::Number).map(|feature| feature.source).collect()
}

fn longest_list(value: &Value) -> usize {
    let fields = value.as_message().map_or(&[][..], |message| &message.fields);
    let longest = fields.iter().map(|(_, field)| longest_list(field)).max();
    value.as_list().map_or(longest.unwrap_or(0), |list| list.len() as usize)
}
