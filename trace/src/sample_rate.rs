//! The share of executions that sampling keeps.

use std::str::FromStr;

/// The share of executions to keep. It parses from `0.01` or `1%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleRate(f64);

impl SampleRate {
    /// Returns none unless `share` is above 0 and at most 1.
    pub fn new(share: f64) -> Option<Self> {
        (share > 0.0 && share <= 1.0).then_some(Self(share))
    }

    /// The rate as a number above 0 and at most 1.
    pub fn share(self) -> f64 {
        self.0
    }
}

impl FromStr for SampleRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest, 100.0));
        let rate = number.trim().parse().ok().and_then(|share: f64| Self::new(share / whole));
        rate.ok_or_else(|| "expected a share above 0 and up to 1, such as 0.1 or 10%".into())
    }
}
