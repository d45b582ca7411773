//! The probability density of a gap, as a kernel density estimate on a logarithmic histogram.
//!
//! Gaps that overlap an open call have a histogram of their own, so that the density also says how
//! often calls overlap.

use crate::attribution::inference::track::Gap;

/// The narrowest bins are this many nanoseconds wide.
const RESOLUTION: u64 = 1024;
const BINS_PER_OCTAVE: usize = 4;
/// The last bin begins at about four hours.
const BINS: usize = 32 * BINS_PER_OCTAVE;
/// The least bandwidth of the kernel, in bins.
const MIN_BANDWIDTH: f64 = 0.5;
/// The bandwidth, in bins, at which one more gap is assumed near those that were seen.
const TAIL_BANDWIDTH: f64 = 8.0;
/// This many gaps are assumed to be spread over all bins.
const UNIFORM_GAPS: f64 = 0.5;
/// This many overlapping gaps are assumed among those that were seen.
const ASSUMED_OVERLAPS: f64 = 0.02;
/// Without any trust in the timing, overlapping gaps count this much.
const DISTRUSTED_OVERLAP: f64 = 0.03;

type Histogram = [f64; BINS];

pub(super) struct GapDensity {
    /// The logarithm of the density per nanosecond, by whether the gap overlaps and then by bin.
    logs: Box<[[f32; BINS]; 2]>,
    overlap_share: f64,
}

/// Flattens a density towards a broad one, for annealing.
#[derive(Clone, Copy)]
pub(super) struct Tempering {
    /// The weight of the estimate, from 0 to 1, in its geometric mean with the broad density.
    pub(super) trust: f64,
    /// The median of the broad density, in nanoseconds.
    pub(super) scale: f64,
}

impl GapDensity {
    pub(super) fn fit(gaps: impl IntoIterator<Item = Gap>, tempering: Tempering) -> Self {
        let mut histograms = [[0.0; BINS]; 2];
        for gap in gaps {
            histograms[usize::from(gap.overlaps)][bin(gap.nanoseconds)] += 1.0;
        }
        let [apart, overlapping] = histograms.map(|counts| counts.iter().sum::<f64>());
        let discount = libm::pow(DISTRUSTED_OVERLAP, 1.0 - tempering.trust);
        let overlapping = discount * (overlapping + ASSUMED_OVERLAPS);
        let overlap_share = overlapping / (overlapping + apart + 1.0);
        let logs = |counts: &Histogram, share: f64| {
            let probabilities = tempering.apply(estimate(counts));
            std::array::from_fn(|bin| libm::log(share * probabilities[bin] / width(bin)) as f32)
        };
        let logs = [logs(&histograms[0], 1.0 - overlap_share), logs(&histograms[1], overlap_share)];
        Self { logs: Box::new(logs), overlap_share }
    }

    /// The probability that a gap overlaps if this one does, and else that it does not.
    pub(super) fn share_like(&self, gap: Gap) -> f64 {
        if gap.overlaps { self.overlap_share } else { 1.0 - self.overlap_share }
    }

    pub(super) fn log_density(&self, gap: Gap) -> f64 {
        self.logs[usize::from(gap.overlaps)][bin(gap.nanoseconds)].into()
    }
}

impl Tempering {
    /// The broad density is a Lomax distribution. It is flat for short gaps, so that it does not
    /// favour the calls that merely happen to begin together.
    fn apply(self, probabilities: Histogram) -> Histogram {
        if self.trust >= 1.0 {
            return probabilities;
        }
        let survival = |time: f64| self.scale / (self.scale + time);
        let mut start = 0.0;
        let weights: Histogram = std::array::from_fn(|bin| {
            let broad = survival(start) - survival(start + width(bin));
            start += width(bin);
            broad * libm::pow(probabilities[bin] / broad, self.trust)
        });
        let total: f64 = weights.iter().sum();
        weights.map(|weight| weight / total)
    }
}

fn bin(nanoseconds: u64) -> usize {
    let units = nanoseconds / RESOLUTION + BINS_PER_OCTAVE as u64;
    let octave = (units.ilog2() - BINS_PER_OCTAVE.ilog2()) as usize;
    let within = (units >> octave) as usize - BINS_PER_OCTAVE;
    (octave * BINS_PER_OCTAVE + within).min(BINS - 1)
}

fn width(bin: usize) -> f64 {
    (RESOLUTION << (bin / BINS_PER_OCTAVE)) as f64
}

/// The probability of each bin. The kernel's bandwidth follows Silverman's rule of thumb.
fn estimate(counts: &Histogram) -> Histogram {
    let seen: f64 = counts.iter().sum();
    if seen == 0.0 {
        return [1.0 / BINS as f64; BINS];
    }
    let spread = (quantile(counts, 0.75 * seen) - quantile(counts, 0.25 * seen)) as f64 / 1.34;
    let body = smoothed(counts, (0.9 * spread * libm::pow(seen, -0.2)).max(MIN_BANDWIDTH));
    let tail = smoothed(counts, TAIL_BANDWIDTH);
    let total = seen + 1.0 + UNIFORM_GAPS;
    std::array::from_fn(|bin| (body[bin] + tail[bin] / seen + UNIFORM_GAPS / BINS as f64) / total)
}

/// The first bin up to which there are `rank` gaps.
fn quantile(counts: &Histogram, rank: f64) -> usize {
    let mut below = 0.0;
    let reaches_rank = |count: &f64| {
        below += count;
        below >= rank
    };
    counts.iter().position(reaches_rank).unwrap_or(BINS - 1)
}

/// Spreads each count by a Gaussian kernel.
fn smoothed(counts: &Histogram, bandwidth: f64) -> Histogram {
    let reach = (4.0 * bandwidth).ceil() as usize;
    let gaussian = |distance: usize| {
        let deviations = distance as f64 / bandwidth;
        libm::exp(-0.5 * deviations * deviations)
    };
    let kernel: Vec<_> = (0..=reach).map(gaussian).collect();
    let mut result = [0.0; BINS];
    for (centre, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
        let near = centre.saturating_sub(reach)..(centre + reach + 1).min(BINS);
        let total: f64 = near.clone().map(|bin| kernel[bin.abs_diff(centre)]).sum();
        for bin in near {
            result[bin] += count * kernel[bin.abs_diff(centre)] / total;
        }
    }
    result
}
