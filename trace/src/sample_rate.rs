//! The share of executions that sampling keeps.

/// The share of executions to keep.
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
