//! Formats numbers for people.

pub(crate) use seffer_model::units::{count, number};

/// Formats a time from a trace in µs, ms or s.
pub(crate) fn duration(nanoseconds: u64) -> String {
    seffer_model::units::seconds(nanoseconds as f64 / 1e9)
}
