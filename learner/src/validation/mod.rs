//! Tests a model against a recording: its own in [`own_trace`], or a fresh one in [`check`].
//!
//! Both make the same [`comparison`]. What fails it becomes a doubt in the first case, and a change
//! in the second.

pub mod check;
mod comparison;
mod own_trace;

pub(crate) use comparison::{RecordedTotals, Totals};
pub(crate) use own_trace::{ValidationData, validate};
