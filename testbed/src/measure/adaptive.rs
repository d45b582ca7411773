//! Adaptive sampling chooses the next points of an experiment from its results so far.
//!
//! A candidate scores high if it is far from all chosen points, and if the measured values around
//! it differ much. The design therefore fills gaps, and closes in on jumps.
//!
//! ```text
//! measured:  n = 100 gives 1, n = 500 gives 1, n = 900 gives 9
//! next:      n = 700, which lies both in a wide gap and between values that differ
//! ```

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::Scalar;

use super::parameters::Point;

/// This many measured points around a candidate tell how much the value changes there.
const NEIGHBOURS: usize = 3;
/// Even where nothing seems to change, there may be something between the points.
const MIN_CHANGE: f64 = 0.05;

struct Candidate {
    index: usize,
    /// The relative change in the measured value among its neighbours.
    change: f64,
    /// The distance to the nearest chosen point.
    gap: f64,
}

/// Returns the positions of `count` more `points`, given the `values` measured at `chosen` ones.
pub(super) fn select(
    points: &[Point],
    chosen: &BTreeSet<usize>,
    values: &BTreeMap<usize, Vec<f64>>,
    count: usize,
) -> Vec<usize> {
    let points = normalised(points);
    let distance = |a: usize, b: usize| distance(&points[a], &points[b]);
    let mean = |runs: &[f64]| runs.iter().sum::<f64>() / runs.len() as f64;
    let means: Vec<_> = values.iter().map(|(&index, runs)| (index, mean(runs))).collect();
    let mut candidates = Vec::new();
    for index in (0..points.len()).filter(|index| !chosen.contains(index)) {
        let mut near: Vec<_> =
            means.iter().map(|&(at, mean)| (distance(index, at), mean)).collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (low, high) = extremes(near.iter().take(NEIGHBOURS).map(|(_, mean)| *mean));
        let change = if high > low { (high - low) / (high.abs() + low.abs()) } else { 0.0 };
        let (gap, _) = extremes(chosen.iter().map(|&other| distance(index, other)));
        candidates.push(Candidate { index, change, gap });
    }
    let mut selected = Vec::new();
    for _ in 0..count {
        let scores = candidates.iter().map(|c| (c.change + MIN_CHANGE) * c.gap).enumerate();
        let Some((best, _)) = scores.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let best = candidates.swap_remove(best).index;
        for candidate in &mut candidates {
            candidate.gap = candidate.gap.min(distance(candidate.index, best));
        }
        selected.push(best);
    }
    selected
}

/// Scales the numbers of each parameter so that they run from 0 to 1.
fn normalised(points: &[Point]) -> Vec<Point> {
    let mut points = points.to_vec();
    for parameter in 0..points[0].len() {
        let (low, high) = extremes(points.iter().map(|point| point[parameter].number()));
        for point in &mut points {
            if high > low
                && let Scalar::Number(number) = &mut point[parameter]
            {
                *number = (*number - low) / (high - low);
            }
        }
    }
    points
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)))
}

/// The Euclidean distance. Texts and flags that differ are as far apart as the ends of a range.
fn distance(a: &Point, b: &Point) -> f64 {
    let square = |(a, b): (&Scalar, &Scalar)| match (a, b) {
        (Scalar::Number(a), Scalar::Number(b)) => (a - b) * (a - b),
        _ => f64::from(a != b),
    };
    a.iter().zip(b).map(square).sum::<f64>().sqrt()
}
