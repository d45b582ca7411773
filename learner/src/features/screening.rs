//! Feature screening: ranks columns by how likely they are to explain a target, in linear time.
//!
//! Each column is binned and scored against the target with a G-test. That misses columns that only
//! matter in pairs, as in `a == b` or `end - start`, so hashes of a few rows find those.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use seffer_gp::gcd;
use seffer_model::Binary;
use seffer_proto::Scalar;

use super::{Feature, hash, pick, varies};

/// A column with many different values gets about this many bins of equal size.
const QUANTILES: usize = 8;
/// A column with at most this many different values gets a bin for each.
const MAX_BINS: usize = 20;
/// This many leading columns are always tried, as a table lists the preferred features first.
const LEADING: usize = 4;
/// Each search for pairs adds at most this many columns.
const MAX_PAIRED: usize = 6;
/// Columns are compared with each other on this many rows.
const PROBE: usize = 16;

/// What is known of the columns before there is a target.
#[derive(Clone, Debug)]
pub(super) struct Screening {
    /// The position of each column that repeats no earlier one, and the bin of each of its cells.
    binned: Vec<(usize, Vec<u8>)>,
    /// Columns that rise and fall together, such as a start and an end. Neither says much alone.
    companions: Vec<usize>,
    /// `n * ln(n)` for each number of rows.
    entropies: Vec<f64>,
}

impl Screening {
    pub(super) fn new(columns: &[(Feature, Vec<Scalar>)], rows: usize) -> Self {
        let mut seen = HashSet::new();
        let columns = columns.iter().map(|(_, values)| values).enumerate();
        let columns: Vec<_> = columns.filter(|(_, values)| seen.insert(hash(*values))).collect();
        let orders = columns.iter().filter_map(|&(at, values)| {
            let probe = &values[..values.len().min(PROBE)];
            let order = ascending(probe);
            let rises = order.windows(2).filter(|pair| probe[pair[0]] != probe[pair[1]]).count();
            let is_ordered = !probe.iter().any(Scalar::is_fingerprint);
            (is_ordered && rises >= PROBE / 2).then_some((at, order))
        });
        Self {
            companions: with_equal_keys(orders),
            binned: columns.iter().map(|&(at, values)| (at, bins(values))).collect(),
            entropies: (0..=rows).map(|n| n as f64 * libm::log(n.max(1) as f64)).collect(),
        }
    }

    /// The positions of `columns`, the most promising first. A position may occur more than once.
    pub(super) fn ranking(
        &self,
        columns: &[(Feature, Vec<Scalar>)],
        target: &[Scalar],
    ) -> Vec<usize> {
        let classes = bins(target);
        let mut scores: Vec<_> =
            self.binned.iter().map(|(at, bins)| (self.dependence(bins, &classes), *at)).collect();
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (best, rest) = scores.split_at(scores.len().min(2 * MAX_PAIRED));

        let mut ranking: Vec<usize> = best.iter().map(|(_, at)| *at).collect();
        for indices in probe_rows(&classes) {
            let probes = self.binned.iter().map(|&(at, _)| (at, pick(&columns[at].1, &indices)));
            let probes: Vec<_> = probes.filter(|(_, probe)| varies(probe)).collect();
            ranking.extend(with_equal_keys(probes.iter().map(|(at, probe)| (*at, hash(probe)))));
            ranking.extend(apart_by(&probes, &pick(target, &indices)));
            ranking.extend(multiples(&probes));
        }
        ranking.extend(&self.companions);
        ranking.extend(self.binned.iter().take(LEADING).map(|(at, _)| *at));
        ranking.extend(rest.iter().map(|(_, at)| *at));
        ranking
    }

    /// The G statistic, in standard deviations above what independent columns give.
    fn dependence(&self, a: &[u8], b: &[u8]) -> f64 {
        let mut counts = [[0u32; MAX_BINS]; MAX_BINS];
        let mut margins = [[0u32; MAX_BINS]; 2];
        for (&a, &b) in a.iter().zip(b) {
            counts[usize::from(a)][usize::from(b)] += 1;
            margins[0][usize::from(a)] += 1;
            margins[1][usize::from(b)] += 1;
        }
        let used = margins.map(|margin| margin.iter().filter(|count| **count > 0).count());
        let sum =
            |counts: &[u32]| -> f64 { counts.iter().map(|&n| self.entropies[n as usize]).sum() };
        let joint: f64 = counts[..used[0]].iter().map(|index| sum(&index[..used[1]])).sum();
        let g = 2.0 * (joint + self.entropies[a.len()] - sum(margins.as_flattened()));
        let freedom = ((used[0] - 1) * (used[1] - 1)).max(1) as f64;
        (g - freedom) / (2.0 * freedom).sqrt()
    }
}

/// The positions of `values`, by ascending value. Fingerprints are ordered as they appear, which
/// does not depend on their key.
fn ascending(values: &[Scalar]) -> Vec<usize> {
    if values.iter().any(Scalar::is_fingerprint) {
        let mut first = HashMap::new();
        let firsts =
            (0..values.len()).map(|at| (*first.entry(values[at].integer()).or_insert(at), at));
        return firsts.sorted().map(|(_, at)| at).collect();
    }
    (0..values.len()).sorted_by(|&a, &b| values[a].total_cmp(&values[b])).collect()
}

/// The bin of each value, from 0 without gaps. A common value has a bin to itself.
fn bins(values: &[Scalar]) -> Vec<u8> {
    let order = ascending(values);
    let runs: Vec<_> = order.chunk_by(|&a, &b| values[a].is_identical(&values[b])).collect();
    let size = if runs.len() <= MAX_BINS { 1 } else { values.len().div_ceil(QUANTILES) };
    let mut bins = vec![0; values.len()];
    let (mut bin, mut filled) = (0, 0);
    for run in runs {
        if filled > 0 && filled.max(run.len()) >= size {
            bin += 1;
            filled = 0;
        }
        for &index in run {
            bins[index] = bin;
        }
        filled += run.len();
    }
    bins
}

/// Two sets of a few rows: of the commonest class, and of the others. A tiny set is left out.
fn probe_rows(classes: &[u8]) -> impl Iterator<Item = Vec<usize>> {
    let size = |class: &u8| classes.iter().filter(|other| *other == class).count();
    let commonest = (0..MAX_BINS as u8).max_by_key(size);
    let side = move |is_common: bool| {
        let indices = classes.iter().positions(|&class| (Some(class) == commonest) == is_common);
        indices.take(PROBE).collect_vec()
    };
    [true, false].into_iter().map(side).filter(|indices| indices.len() >= PROBE / 4)
}

/// The first few columns that share their key with another.
fn with_equal_keys<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = (usize, K)>) -> Vec<usize> {
    let (mut first, mut found) = (HashMap::new(), Vec::new());
    for (column, key) in keys {
        let earlier = *first.entry(key).or_insert(column);
        if earlier != column {
            found.extend([earlier, column]);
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
        Some([*at, *known.get(&hash(&sums.collect::<Vec<_>>()))?])
    };
    probes.iter().filter_map(pair).flatten().take(MAX_PAIRED).collect()
}

/// The first two columns whose values have a common divisor, as where `n % 2 == 0` holds.
fn multiples(probes: &[(usize, Vec<Scalar>)]) -> impl Iterator<Item = usize> {
    let has_divisor = |probe: &[Scalar]| {
        probe.iter().all(|cell| cell.number().fract() == 0.0 && !cell.is_fingerprint())
            && probe.iter().map(Scalar::number).fold(0.0, gcd) > 1.0
    };
    probes.iter().filter(move |(_, probe)| has_divisor(probe)).map(|(at, _)| *at).take(2)
}
