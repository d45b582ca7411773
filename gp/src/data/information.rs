//! Logarithms of counts, from tables where the counts are small.

use std::f64::consts::{LN_2, PI};
use std::sync::LazyLock;

use seffer_model::Unary;

const TABULATED: usize = 1024;

/// `log2_gamma` of 0, 1/2, 1 and so on.
static HALVES: LazyLock<[f64; TABULATED]> =
    LazyLock::new(|| std::array::from_fn(|halves| libm::lgamma(halves as f64 / 2.0) / LN_2));
static LOGARITHMS: LazyLock<[f64; TABULATED]> =
    LazyLock::new(|| std::array::from_fn(|count| Unary::Log2.apply(count as f64)));

/// The Krichevsky-Trofimov code of a binary sequence, which includes learning its probability.
pub(crate) fn sequence_bits(zeros: f64, ones: f64) -> f64 {
    log2_gamma(zeros + ones + 1.0) + Unary::Log2.apply(PI)
        - log2_gamma(zeros + 0.5)
        - log2_gamma(ones + 0.5)
}

#[inline]
pub(super) fn log2_gamma(x: f64) -> f64 {
    let halves = (2.0 * x) as u32;
    match HALVES.get(halves as usize) {
        Some(known) if f64::from(halves) == 2.0 * x => *known,
        _ => libm::lgamma(x) / LN_2,
    }
}

#[inline]
pub(crate) fn log2(count: usize) -> f64 {
    LOGARITHMS.get(count).copied().unwrap_or_else(|| Unary::Log2.apply(count as f64))
}
