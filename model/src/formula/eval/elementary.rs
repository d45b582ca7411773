//! `exp`, `ln` and `log2`, accurate to one unit in the last place.
//!
//! Each function splits off a power of two (range reduction), and sums a series for the rest:
//!
//! ```text
//! exp(10) = 2^14 * exp(0.296)      ln(10) = 3 ln(2) + ln(1.25)
//! ```
//!
//! They use neither tables nor fused operations, and select between values instead of branching.
//! A loop over them can thus be vectorised, and gives the same bits at any vector width.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const FRACTION_BITS: u32 = 52;
const BIAS: u64 = 1023;
const TWO_TO_52: f64 = (1u64 << FRACTION_BITS) as f64;
/// Adding this to a small number rounds it to an integer, which the sum's lowest bits then hold.
const ROUNDER: f64 = 1.5 * TWO_TO_52;

// Each constant is split in two. The high part has few bits, so that products with it are exact.
const LN_2_HIGH: f64 = shortened(LN_2);
const LN_2_LOW: f64 = LN_2 - LN_2_HIGH + 2.319_046_813_846_299_6e-17;
const LOG2_E_HIGH: f64 = shortened(LOG2_E);
const LOG2_E_LOW: f64 = LOG2_E - LOG2_E_HIGH + 2.035_527_374_093_103_3e-17;

#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    // Beyond these the result is 0 or infinite.
    let x = x.clamp(-746.0, 710.0);
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let high = x - twos * LN_2_HIGH;
    let low = twos * LN_2_LOW;
    let r = high - low;
    // The Bernoulli series of r coth(r / 2) is 2 + r - c, which makes e^r = 1 + r + r c / (2 - c).
    let z = r * r;
    let zz = z * z;
    let even = 1.0 / 6.0 + zz * (1.0 / 15_120.0 + zz * (1.0 / 23_950_080.0));
    let odd = 1.0 / 360.0 + zz * (1.0 / 604_800.0 + zz * (691.0 / 653_837_184_000.0));
    let c = r - (z * even - zz * odd);
    let fraction = 1.0 + (r * c / (2.0 - c) - low + high);
    // The power of two is applied in two halves, as the whole may not be a normal number.
    let half = (0.5 * twos + ROUNDER).to_bits();
    let power = |exponent: u64| f64::from_bits(exponent.wrapping_add(BIAS) << FRACTION_BITS);
    fraction * power(half) * power(rounded.to_bits().wrapping_sub(half))
}

#[inline(always)]
pub(super) fn ln(x: f64) -> f64 {
    let Logarithm { twos, f, half_square, rest } = Logarithm::of(x);
    with_special_cases(x, rest + twos * LN_2_LOW - half_square + f + twos * LN_2_HIGH)
}

#[inline(always)]
pub(super) fn log2(x: f64) -> f64 {
    let Logarithm { twos, f, half_square, rest } = Logarithm::of(x);
    let high = shortened(f - half_square);
    let low = f - high - half_square + rest;
    let large = high * LOG2_E_HIGH;
    let small = (low + high) * LOG2_E_LOW + low * LOG2_E_HIGH;
    let sum = twos + large;
    with_special_cases(x, small + (twos - sum + large) + sum)
}

/// The parts of `ln(x)`, where `x = 2^twos * (1 + f)` and `ln(1 + f) = f - half_square + rest`.
struct Logarithm {
    twos: f64,
    f: f64,
    half_square: f64,
    rest: f64,
}

impl Logarithm {
    #[inline(always)]
    fn of(x: f64) -> Self {
        let (normal, shift) = if x < f64::MIN_POSITIVE { (x * TWO_TO_52, 52.0) } else { (x, 0.0) };
        // This carries into the exponent from √2 on, so that 1 + f lies between 1 / √2 and √2.
        let least = FRAC_1_SQRT_2.to_bits();
        let bits = normal.to_bits().wrapping_add(1f64.to_bits() - least);
        let exponent = f64::from_bits(TWO_TO_52.to_bits() | bits >> FRACTION_BITS);
        let twos = exponent - (TWO_TO_52 + BIAS as f64) - shift;
        let f = f64::from_bits((bits & ((1 << FRACTION_BITS) - 1)) + least) - 1.0;
        // ln(1 + f) = 2 artanh(s) = 2 s + 2 s^3 / 3 + 2 s^5 / 5 + …
        let s = f / (2.0 + f);
        let z = s * s;
        let zz = z * z;
        let terms = |n: f64| {
            let last = 2.0 / (n + 12.0) + zz * (2.0 / (n + 16.0));
            2.0 / n + zz * (2.0 / (n + 4.0) + zz * (2.0 / (n + 8.0) + zz * last))
        };
        let half_square = 0.5 * f * f;
        Self { twos, f, half_square, rest: s * (half_square + (z * terms(3.0) + zz * terms(5.0))) }
    }
}

#[inline(always)]
fn with_special_cases(x: f64, logarithm: f64) -> f64 {
    let positive = if x < f64::INFINITY { logarithm } else { x };
    let otherwise = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if x > 0.0 { positive } else { otherwise }
}

/// The first 21 binary digits of `x`.
#[inline(always)]
const fn shortened(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 32 << 32)
}
