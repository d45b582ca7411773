//! Loops whose iterations all send the same requests.

use itertools::Itertools;
use seffer_model::Expr;
use seffer_proto::Scalar;

use super::Segmentation;
use crate::features::{Effort, Fitter, ValueKind};
use crate::hash::splitmix64;
use crate::structure::region::Region;
use crate::structure::subtrace::{CallEvent, decision_hole};
use crate::structure::values::fingerprint;

/// The work of fitting one formula.
const FIT: usize = 2000;

/// Segments of several calls that are all alike, if many sub-traces have more than one.
pub(super) fn periods(region: &Region, fitter: &mut Fitter) -> Option<Segmentation> {
    let most = region.subtraces.iter().map(|trace| in_a_row(&trace.calls)).collect();
    let segments = region.subtraces.iter().zip(iterations_among(region, fitter, most)?).map(
        |(trace, iterations)| {
            (0..trace.calls.len()).map(|at| at * iterations / trace.calls.len()).collect()
        },
    );
    Some(segments.collect())
}

/// The iterations of each sub-trace, given the `most` that it could have had. An iteration may
/// repeat within itself by chance, so they only divide that number.
pub(super) fn iterations_among(
    region: &Region,
    fitter: &mut Fitter,
    most: Vec<usize>,
) -> Option<Vec<usize>> {
    let Region { context, subtraces, .. } = region;
    let telling = || {
        subtraces.iter().zip(&most).filter(|(trace, n)| trace.calls.len() > **n && !trace.fails())
    };
    (4 * telling().filter(|(_, n)| **n > 1).count() > telling().count()).then_some(())?;
    let hole = decision_hole(
        context,
        telling().map(|(trace, &n)| (trace.row(), Scalar::Number(n as f64))),
    );
    let iterations = |count: &Expr| -> Option<Vec<usize>> {
        let each = subtraces.iter().zip(&most).map(|(trace, &most)| {
            match count.evaluate(&trace.frame).number() as usize {
                iterations if iterations > 0 && most.is_multiple_of(iterations) => Some(iterations),
                _ => (trace.calls.is_empty() || trace.fails()).then_some(most),
            }
        });
        each.collect()
    };
    fitter.spend(FIT);
    let fitted = hole.fit(fitter, Effort::Ranking).rule;
    let numbers = hole.table.features.iter().filter(|feature| feature.kind == ValueKind::Number);
    let counts = fitted.expr().into_iter().chain(numbers.map(|feature| &feature.source));
    let iterations =
        counts.filter_map(iterations).max_by_key(|iterations| iterations.iter().sum::<usize>());
    Some(iterations.filter(|iterations| iterations.iter().any(|&n| n > 1)).unwrap_or(most))
}

/// The greatest number of stretches, one after the other, that send the same requests in any order.
fn in_a_row(calls: &[CallEvent]) -> usize {
    let sums = calls.iter().scan(0u64, |sum, event| {
        *sum = sum.wrapping_add(mark(event));
        Some(*sum)
    });
    let sums: Vec<u64> = sums.collect();
    let repeats = |&period: &usize| {
        let mut ends = sums.iter().skip(period - 1).step_by(period).zip(1..);
        ends.all(|(sum, nth)| *sum == sums[period - 1].wrapping_mul(nth))
    };
    let period = (1..=sums.len()).filter(|&period| sums.len().is_multiple_of(period)).find(repeats);
    period.map_or(0, |period| sums.len() / period)
}

/// The greatest number of segments that could all have sent the same requests.
pub(in crate::structure) fn repetitions(calls: &[CallEvent]) -> usize {
    calls.iter().map(mark).sorted_unstable().dedup_with_count().map(|(n, _)| n).fold(0, gcd)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn mark(event: &CallEvent) -> u64 {
    splitmix64(event.site.into(), fingerprint(&event.call.request))
}
