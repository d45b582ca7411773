//! Which values an axis spans, and where it draws them.

/// Values crowd one end of an even axis if half of them lie within this share of it.
const CROWDED: f64 = 0.125;
/// A logarithmic axis needs a greatest value of so many times the least.
const MIN_RATIO: f64 = 20.0;
const MAX_TICKS: usize = 10;
/// Values beyond this are drawn as if they were this, so that no span overflows.
const LARGEST: f64 = 1e300;

pub(super) struct Axis {
    pub logarithmic: bool,
    /// The values of the grid lines, ascending; at least two.
    ticks: Vec<f64>,
}

impl Axis {
    /// From one round number to another, around `values`.
    pub(super) fn around(values: &[f64]) -> Self {
        let (low, high) = extent(values);
        let crowded = values.iter().filter(|value| **value - low < CROWDED * (high - low)).count();
        let is_spread = low >= LARGEST.recip() && high >= MIN_RATIO * low;
        let logarithmic = is_spread && 2 * crowded > values.len();
        let ticks = if logarithmic { powers(low, high) } else { multiples(low, high) };
        Self { logarithmic, ticks }
    }

    /// Where `value` lies, from 0 at the first grid line to 1 at the last.
    pub(super) fn share(&self, value: f64) -> f64 {
        let (low, high) = (self.warp(self.ticks[0]), self.warp(self.ticks[self.ticks.len() - 1]));
        (self.warp(value.clamp(-LARGEST, LARGEST)) - low) / (high - low)
    }

    /// The value that is drawn at `share` of the way from `low` to `high`.
    pub(super) fn between(&self, (low, high): (f64, f64), share: f64) -> f64 {
        let warped = self.warp(low) + share * (self.warp(high) - self.warp(low));
        (if self.logarithmic { warped.exp() } else { warped }).clamp(low, high)
    }

    /// The value and label of each grid line.
    pub(super) fn ticks(&self) -> Vec<(f64, String)> {
        let plain = self.labels(|value| value.to_string());
        let short =
            self.labels(|value| if value == 0.0 { "0".into() } else { format!("{value:e}") });
        let longest = |labels: &[String]| labels.iter().map(String::len).max().unwrap_or(0);
        let labels = if longest(&plain) <= longest(&short).max(7) { plain } else { short };
        self.ticks.iter().copied().zip(labels).collect()
    }

    fn labels(&self, write: impl Fn(f64) -> String) -> Vec<String> {
        // Multiplying leaves traces in the last digits, as in 0.30000000000000004.
        let rounded = |value: &f64| format!("{value:.14e}").parse().unwrap_or(*value) + 0.0;
        self.ticks.iter().map(rounded).map(write).collect()
    }

    fn warp(&self, value: f64) -> f64 {
        if self.logarithmic { value.ln() } else { value }
    }
}

/// The least and the greatest of `values`.
pub(super) fn extent(values: &[f64]) -> (f64, f64) {
    let end = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(0.0);
    (end(f64::min).clamp(-LARGEST, LARGEST), end(f64::max).clamp(-LARGEST, LARGEST))
}

fn multiples(low: f64, high: f64) -> Vec<f64> {
    let size = low.abs().max(high.abs());
    let rough = if high > low { ((high - low) / 7.0).max(1e-14 * size) } else { size / 7.0 };
    let rough = if rough > LARGEST.recip() { rough } else { 1.0 };
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| *step >= rough);
    let step = step.unwrap_or(10.0 * power);
    let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
    let margin = i64::from(low == high || first == last);
    (first - margin..=last + margin).map(|nth| nth as f64 * step).collect()
}

/// Powers of ten, with their doubles and halves if there are few.
fn powers(low: f64, high: f64) -> Vec<f64> {
    let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
    let stride = (last - first) / MAX_TICKS as i32 + 1;
    let digits: &[f64] = if high < 1000.0 * low { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let exponents =
        (first..last + stride).step_by(stride as usize).map(|at| at.min(f64::MAX_10_EXP));
    let mut ticks: Vec<_> =
        exponents.flat_map(|at| digits.iter().map(move |digit| digit * 10f64.powi(at))).collect();
    ticks.truncate(ticks.partition_point(|tick| *tick < high) + 1);
    ticks.split_off(ticks.partition_point(|tick| *tick <= low).saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64]) -> String {
        let ticks = Axis::around(values).ticks();
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn labels_are_round_and_short() {
        assert_eq!(labels(&[0.05, 0.58]), "0 0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels(&[0.0, 3.9e12]), "0 1e12 2e12 3e12 4e12");
        assert_eq!(labels(&[3.0, 9.0, 80.0, 9000.0]), "1 10 100 1000 10000");
        assert_eq!(labels(&[3.0, 4.0, 6.0, 90.0]), "2 5 10 20 50 100");
    }

    #[test]
    fn any_two_values_have_a_place() {
        let sizes = [0.0, 5e-324, 1e-300, 0.3, 1.0, 1.0 + 1e-15, 1e18, 1e18 + 256.0, f64::MAX];
        let values: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
        for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (*a, *b))) {
            let axis = Axis::around(&[a, a, b]);
            assert!((2..=MAX_TICKS + 2).contains(&axis.ticks.len()), "{a:e} {b:e}");
            assert!((-0.01..1.01).contains(&axis.share(a)), "{a:e} {b:e}");
        }
    }
}
