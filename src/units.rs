//! Figures as people read them.

pub(crate) use seffer_model::units::{count, number};

/// A trace's time, in the unit that suits it.
pub(crate) fn duration(nanoseconds: u64) -> String {
    seffer_model::units::seconds(nanoseconds as f64 / 1e9)
}
