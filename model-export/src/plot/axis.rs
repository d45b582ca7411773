//! Chooses the range, the scale and the ticks of an axis.
//!
//! Ticks are "nice numbers", which are 1, 2 or 5 times a power of ten, and the axis ends at a tick
//! on both sides. Values from 0.05 to 0.58 get the ticks `0 0.1 0.2 0.3 0.4 0.5 0.6`.

use seffer_model::units::{percent, seconds};

/// An axis is logarithmic if most values would lie within this first part of a linear one...
const CROWDED_PART: f64 = 0.125;
/// ...and the greatest value is at least this many times the least.
const MIN_LOG_RATIO: f64 = 20.0;
const LINEAR_INTERVALS: f64 = 7.0;
const MAX_LOG_INTERVALS: i32 = 10;
/// Labels of up to this many characters are not abbreviated.
const SHORT_LABEL: usize = 5;
/// Values are clamped to this magnitude, so that their differences cannot overflow.
const LARGEST: f64 = 1e300;

/// What the values on an axis mean, which decides how its ticks are labelled.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Numbers without a unit.
    Plain,
    /// Times in seconds.
    Seconds,
    /// A condition or its probability, from 0 for "no" to 1 for "yes".
    Truth,
    /// Shares of 1, which are labelled as percentages.
    Share,
}

/// One axis of a plot.
pub struct Axis {
    pub(super) name: String,
    pub(super) is_logarithmic: bool,
    /// The values of the grid lines in ascending order. There are at least two.
    pub(super) ticks: Vec<f64>,
    /// Says what part of the data is drawn along it, if not all is.
    pub(super) sample: Option<String>,
    unit: Unit,
}

impl Axis {
    /// Makes an axis that spans `values`.
    pub fn new(name: &str, unit: Unit, values: &[f64]) -> Self {
        let (low, high) = extent(values);
        let crowded = values.iter().filter(|value| **value - low < CROWDED_PART * (high - low));
        let is_wide = low >= LARGEST.recip() && high >= MIN_LOG_RATIO * low;
        let is_logarithmic = unit != Unit::Truth && is_wide && 2 * crowded.count() > values.len();
        let ticks = match unit {
            Unit::Truth => vec![0.0, 1.0],
            _ if is_logarithmic => logarithmic_ticks(low, high),
            _ => linear_ticks(low, high, values.iter().all(|value| value.fract() == 0.0)),
        };
        Self { name: name.to_owned(), is_logarithmic, ticks, sample: None, unit }
    }

    /// Notes that `drawn` of `all` cases are drawn, if that is fewer.
    #[must_use]
    pub fn with_sample(self, drawn: usize, all: u64) -> Self {
        let sample = ((drawn as u64) < all).then(|| format!("a sample: {drawn} of {all} cases"));
        Self { sample, ..self }
    }

    /// Divides the range of `values` into `steps` that look equal on this axis, and returns their
    /// ends. These are the places at which to evaluate a curve.
    pub fn subdivide(&self, values: &[f64], steps: u32) -> impl Iterator<Item = f64> {
        let (low, high) = extent(values);
        let (start, end) = (self.scaled(low), self.scaled(high));
        (0..=steps).map(move |step| {
            let scaled = start + (end - start) * f64::from(step) / f64::from(steps);
            (if self.is_logarithmic { scaled.exp() } else { scaled }).clamp(low, high)
        })
    }

    /// Returns where `value` lies, from 0 at the first tick to 1 at the last.
    pub(super) fn position(&self, value: f64) -> f64 {
        let start = self.scaled(self.ticks[0]);
        let end = self.scaled(self.ticks[self.ticks.len() - 1]);
        let (min, max) = if self.unit == Unit::Truth { (0.0, 1.0) } else { (-LARGEST, LARGEST) };
        (self.scaled(value.clamp(min, max)) - start) / (end - start)
    }

    /// Returns a label for each tick. Plain numbers get the notation that is shortest for them all.
    pub(super) fn labels(&self) -> Vec<String> {
        let write =
            |notation: fn(f64) -> String| self.ticks.iter().copied().map(notation).collect();
        match self.unit {
            Unit::Seconds => write(seconds),
            Unit::Share => write(percent),
            Unit::Truth => vec!["no".to_owned(), "yes".to_owned()],
            Unit::Plain => [write(decimal), write(abbreviated), write(scientific)]
                .into_iter()
                .min_by_key(|labels| labels.iter().map(String::len).fold(SHORT_LABEL, usize::max))
                .unwrap_or_default(),
        }
    }

    fn scaled(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.ln() } else { value }
    }
}

/// Returns the least and the greatest of `values`.
fn extent(values: &[f64]) -> (f64, f64) {
    let end = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(0.0);
    (end(f64::min).clamp(-LARGEST, LARGEST), end(f64::max).clamp(-LARGEST, LARGEST))
}

fn linear_ticks(low: f64, high: f64, whole_only: bool) -> Vec<f64> {
    let magnitude = low.abs().max(high.abs());
    let span = if high > low { high - low } else { magnitude };
    // Doubles could not tell closer ticks apart.
    let mut min_step = (span / LINEAR_INTERVALS).max(1e-14 * magnitude);
    if whole_only || min_step <= LARGEST.recip() {
        min_step = min_step.max(1.0);
    }
    let power = 10f64.powf(min_step.log10().floor());
    let step = [power, 2.0 * power, 5.0 * power].into_iter().find(|step| *step >= min_step);
    let step = step.unwrap_or(10.0 * power);
    let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
    let margin = i64::from(low == high || first == last);
    (first - margin..=last + margin).map(|multiple| multiple as f64 * step).collect()
}

/// Returns powers of ten. A range of under three decades also gets their doubles and halves.
fn logarithmic_ticks(low: f64, high: f64) -> Vec<f64> {
    let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
    let stride = (last - first) / MAX_LOG_INTERVALS + 1;
    let digits: &[f64] = if high < 1000.0 * low { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let mut ticks = Vec::new();
    for exponent in (first..last + stride).step_by(stride as usize) {
        ticks.extend(digits.iter().map(|digit| digit * 10f64.powi(exponent.min(f64::MAX_10_EXP))));
    }
    ticks.truncate(ticks.partition_point(|tick| *tick < high) + 1);
    ticks.split_off(ticks.partition_point(|tick| *tick <= low).saturating_sub(1))
}

/// Removes the error that multiplying leaves in the last digits, as in 0.30000000000000004.
fn rounded(value: f64) -> f64 {
    format!("{value:.14e}").parse().unwrap_or(value) + 0.0
}

fn decimal(value: f64) -> String {
    rounded(value).to_string()
}

/// Writes 200000 as `200k`.
fn abbreviated(value: f64) -> String {
    let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let prefix = prefixes.into_iter().find(|(size, _)| (*size..1e12).contains(&value.abs()));
    prefix.map_or_else(|| decimal(value), |(size, prefix)| decimal(value / size) + prefix)
}

fn scientific(value: f64) -> String {
    if value == 0.0 { "0".to_owned() } else { format!("{:e}", rounded(value)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_round_and_short() {
        let labels = |values: &[f64]| Axis::new("", Unit::Plain, values).labels().join(" ");
        assert_eq!(labels(&[0.05, 0.58]), "0 0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels(&[0.0, 3.9e12]), "0 1e12 2e12 3e12 4e12");
        assert_eq!(labels(&[3.0, 9.0, 80.0, 9000.0]), "1 10 100 1000 10000");
        assert_eq!(labels(&[3.0, 4.0, 6.0, 90.0]), "2 5 10 20 50 100");
        assert_eq!(labels(&[1.0, 9.0]), "0 2 4 6 8 10");
        assert_eq!(labels(&[0.0, 1.0]), "0 1");
        assert_eq!(labels(&[-3.0, -3.0]), "-4 -3 -2");
        assert_eq!(labels(&[7.0, 8.0, 2e6]), "1 10 100 1k 10k 100k 1M 10M");
    }

    #[test]
    fn any_two_values_have_a_position() {
        let sizes = [0.0, 5e-324, 1e-300, 0.3, 1.0, 1.0 + 1e-15, 1e18, 1e18 + 256.0, f64::MAX];
        let values: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
        for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (*a, *b))) {
            let axis = Axis::new("", Unit::Plain, &[a, a, b]);
            assert!(
                (2..=MAX_LOG_INTERVALS as usize + 2).contains(&axis.ticks.len()),
                "{a:e} {b:e}"
            );
            assert!((-0.01..1.01).contains(&axis.position(a)), "{a:e} {b:e}");
        }
    }
}
