//! Keeps a fault in decoding or recording from failing a call.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`, and returns its result unless it panicked. The panic is still printed.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
