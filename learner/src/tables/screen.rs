//! Ranks columns by how likely they are to explain a target, in time linear in their number.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use seffer_model::Binary;
use seffer_proto::Scalar;

use super::cells::{Cells, hash};
use super::sheet::{pick, varies};
use seffer_gp::gcd;

/// Many different values are put into about so many bins of equal size.
const QUANTILES: usize = 8;
/// Up to so many different values get a bin each.
const MAX_BINS: usize = 20;
/// So many leading columns are always tried, as a table has the most wanted first.
const LEADING: usize = 4;
/// Each search for pairs adds at most so many columns.
const MAX_PAIRED: usize = 6;
/// Columns are matched with each other on so many rows.
const PROBE: usize = 16;

/// What is known of the columns before there is a target.
#[derive(Clone, Debug)]
pub(super) struct Screen {
    /// The position of each column that repeats no earlier one, and the bin of each of its cells.
    binned: Vec<(usize, Vec<u8>)>,
    /// Columns that rise and fall together, such as a start and an end. Neither says much alone.
    companions: Vec<usize>,
    /// `n * ln(n)` for each number of rows.
    entropies: Vec<f64>,
}

impl Screen {
    pub(super) fn new(cells: &Cells) -> Self {
        let mut seen = HashSet::new();
        let columns = cells.columns.iter().map(|(_, values)| values).enumerate();
        let columns = Vec::from_iter(columns.filter(|(_, values)| seen.insert(hash(*values))));
        let orders = columns.iter().filter_map(|&(at, values)| {
            let probe = &values[..values.len().min(PROBE)];
            let order = ascending(probe);
            let rises = order.windows(2).filter(|pair| probe[pair[0]] != probe[pair[1]]).count();
            (rises >= PROBE / 2).then_some((at, order))
        });
        Self {
            companions: with_equal_keys(orders),
            binned: columns.iter().map(|&(at, values)| (at, bins(values))).collect(),
            entropies: (0..=cells.rows.len())
                .map(|n| n as f64 * libm::log(n.max(1) as f64))
                .collect(),
        }
    }

    /// The positions of the columns of `cells`, the most promising first; some more than once.
    pub(super) fn ranking(&self, cells: &Cells, target: &[Scalar]) -> Vec<usize> {
        let classes = bins(target);
        let mut scores = Vec::from_iter(
            self.binned.iter().map(|(at, bins)| (self.dependence(bins, &classes), *at)),
        );
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (best, rest) = scores.split_at(scores.len().min(2 * MAX_PAIRED));

        let mut ranking = Vec::from_iter(best.iter().map(|(_, at)| *at));
        let columns = || self.binned.iter().map(|(at, _)| (*at, &cells.columns[*at].1[..]));
        for rows in sides(&classes) {
            let probes = columns().map(|(at, values)| (at, pick(values, &rows)));
            let probes = Vec::from_iter(probes.filter(|(_, probe)| varies(probe)));
            ranking.extend(with_equal_keys(probes.iter().map(|(at, probe)| (*at, hash(probe)))));
            ranking.extend(apart_by(&probes, &pick(target, &rows)));
            ranking.extend(multiples(&probes));
        }
        ranking.extend(&self.companions);
        ranking.extend(self.binned.iter().take(LEADING).map(|(at, _)| *at));
        ranking.extend(rest.iter().map(|(_, at)| *at));
        ranking
    }

    /// The G statistic, in standard deviations above what independent columns give.
    fn dependence(&self, a: &[u8], b: &[u8]) -> f64 {
        let (mut counts, mut margins) = ([[0u32; MAX_BINS]; MAX_BINS], [[0u32; MAX_BINS]; 2]);
        for (&a, &b) in a.iter().zip(b) {
            counts[usize::from(a)][usize::from(b)] += 1;
            margins[0][usize::from(a)] += 1;
            margins[1][usize::from(b)] += 1;
        }
        let used = margins.map(|margin| margin.iter().filter(|count| **count > 0).count());
        let sum =
            |counts: &[u32]| -> f64 { counts.iter().map(|&n| self.entropies[n as usize]).sum() };
        let joint: f64 = counts[..used[0]].iter().map(|row| sum(&row[..used[1]])).sum();
        let g = 2.0 * (joint + self.entropies[a.len()] - sum(margins.as_flattened()));
        let freedom = ((used[0] - 1) * (used[1] - 1)).max(1) as f64;
        (g - freedom) / (2.0 * freedom).sqrt()
    }
}

/// The positions of `values`, by ascending value.
fn ascending(values: &[Scalar]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

/// The bin of each value, from 0 without gaps. A common value has a bin to itself.
fn bins(values: &[Scalar]) -> Vec<u8> {
    let order = ascending(values);
    let runs = Vec::from_iter(order.chunk_by(|&a, &b| values[a].is_identical(&values[b])));
    let size = if runs.len() <= MAX_BINS { 1 } else { values.len().div_ceil(QUANTILES) };
    let (mut bins, mut bin, mut filled) = (vec![0; values.len()], 0, 0);
    for run in runs {
        if filled > 0 && filled.max(run.len()) >= size {
            (bin, filled) = (bin + 1, 0);
        }
        run.iter().for_each(|&row| bins[row] = bin);
        filled += run.len();
    }
    bins
}

/// A few rows of the commonest class, and a few of the others, where there are enough to tell.
fn sides(classes: &[u8]) -> impl Iterator<Item = Vec<usize>> {
    let size = |class: &u8| classes.iter().filter(|other| *other == class).count();
    let commonest = (0..MAX_BINS as u8).max_by_key(size);
    let side = move |is_common: bool| {
        let rows = (0..classes.len()).filter(|&row| (Some(classes[row]) == commonest) == is_common);
        Vec::from_iter(rows.take(PROBE))
    };
    [true, false].into_iter().map(side).filter(|rows| rows.len() >= PROBE / 4)
}

/// The first few columns that share their key with another.
fn with_equal_keys<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = (usize, K)>) -> Vec<usize> {
    let (mut first, mut found) = (HashMap::new(), Vec::new());
    for (column, key) in keys {
        match first.entry(key) {
            Entry::Occupied(earlier) => found.extend([*earlier.get(), column]),
            Entry::Vacant(place) => _ = place.insert(column),
        }
    }
    found.truncate(MAX_PAIRED);
    found
}

/// The first few pairs of columns whose difference is `target`.
fn apart_by(probes: &[(usize, Vec<Scalar>)], target: &[Scalar]) -> Vec<usize> {
    if !target[0].is_number() || target.iter().all(|value| value.number() == 0.0) {
        return Vec::new();
    }
    let known: HashMap<_, _> = probes.iter().map(|(at, probe)| (hash(probe), *at)).collect();
    let pair = |(at, probe): &(usize, Vec<Scalar>)| {
        let sums = probe.iter().zip(target).map(|(a, b)| Binary::Add.apply_exactly(a, b));
        Some([*at, *known.get(&hash(&Vec::from_iter(sums)))?])
    };
    probes.iter().filter_map(pair).flatten().take(MAX_PAIRED).collect()
}

/// The first few columns whose cells have a common divisor, as where `n % 2 == 0` holds.
fn multiples(probes: &[(usize, Vec<Scalar>)]) -> impl Iterator<Item = usize> {
    let has_divisor = |probe: &[Scalar]| {
        probe.iter().all(|cell| cell.number().fract() == 0.0)
            && probe.iter().map(Scalar::number).fold(0.0, gcd) > 1.0
    };
    probes.iter().filter(move |(_, probe)| has_divisor(probe)).map(|(at, _)| *at).take(2)
}
