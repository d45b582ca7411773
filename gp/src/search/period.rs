//! Finds the period of a signal over a whole number, by a periodogram.
//!
//! The period is the constant of a rounding or a remainder. What `n / 4` leaves of `ceil(n / 4)`
//! repeats every 4, and so does the guard `n % 4 == 1`:
//!
//! ```text
//! n          1     2     3    4    5     6     7    8
//! residual   0.75  0.5   0.25 0    0.75  0.5   0.25 0
//! ```

use std::sync::LazyLock;

use crate::data::distinct;
use crate::number;
use crate::simd::{self, Arch};

/// The power of a wave in noise has a chi-squared distribution with two degrees of freedom. The
/// strongest of some thousands exceeds this about once in a hundred times.
const SIGNIFICANT_POWER: f64 = 26.0;
/// A period up to this length may hold several cycles, as the 16 of `ceil(7 * n / 16)` holds 7.
const MAX_SUBDIVIDED: f64 = 128.0;
const MAX_CYCLES: u8 = 9;

#[derive(Clone, Copy)]
pub(super) struct Period {
    pub length: f64,
    /// The cycles of the wave in one period.
    pub cycles: f64,
    /// The wave's power, less a price for its constants.
    pub strength: f64,
}

/// The strongest period of `signal`, whose mean is 0, over `xs`; none if it might be chance.
pub(super) fn strongest(xs: &[f64], signal: &[f64]) -> Option<Period> {
    if !xs.iter().all(|x| number::is_whole(*x)) {
        return None;
    }
    let largest = xs.iter().fold(0.0, |largest, x| x.abs().max(largest));
    // Each wave has the variance 1/12.
    let noise = signal.iter().map(|value| value * value).sum::<f64>() / 12.0;
    let arch = Arch::new();
    let mut best: Option<Period> = None;
    for length in lengths().take_while(|length| *length <= largest.max(MAX_SUBDIVIDED)) {
        let most_cycles = if length <= MAX_SUBDIVIDED { MAX_CYCLES } else { 1 };
        for cycles in (1..=most_cycles).map(f64::from) {
            if cycles > 1.0 && (cycles >= length || number::gcd(cycles, length) > 1.0)
                || length > cycles * largest
            {
                continue;
            }
            let power = simd::run(
                arch,
                #[inline(always)]
                || power(xs, signal, cycles / length),
            ) / noise;
            if power > SIGNIFICANT_POWER {
                // Neighbouring waves are about as strong, and the simplest of them is the likeliest.
                let strength = power - 0.5 * (number::bits(length) + 2.0 * number::bits(cycles));
                if best.is_none_or(|best| strength > best.strength) {
                    best = Some(Period { length, cycles, strength });
                }
            }
        }
    }
    best
}

/// The squared correlations with a sawtooth and a triangle wave, which between them catch any phase.
#[inline(always)]
fn power(xs: &[f64], signal: &[f64], frequency: f64) -> f64 {
    let odd = simd::sum(
        xs,
        signal,
        #[inline(always)]
        |x, value| value * sawtooth(x, frequency),
    );
    let even = simd::sum(
        xs,
        signal,
        #[inline(always)]
        |x, value| value * (2.0 * sawtooth(x, frequency).abs() - 0.5),
    );
    odd * odd + even * even
}

/// Rises from -0.5 to 0.5, and falls back just after each whole cycle, as the error of `ceil` does.
#[inline(always)]
fn sawtooth(x: f64, frequency: f64) -> f64 {
    let cycles = x * frequency - 1e-7;
    cycles - cycles.floor() - 0.5
}

/// The periods that are tried, ascending: those of up to three digits, and the powers of two.
pub(super) fn lengths() -> impl Iterator<Item = f64> {
    static LENGTHS: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let three_digits =
            (1..8).flat_map(|zeros| (100..1000).map(move |n: u64| n * 10u64.pow(zeros)));
        let powers_of_two = (10..34).map(|exponent| 1 << exponent);
        distinct((2..1000).chain(three_digits).chain(powers_of_two).map(|length| length as f64))
    });
    LENGTHS.iter().copied()
}
