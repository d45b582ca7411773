//! Finds the calls that are no executions.

use seffer_proto::{Call, Recording, Status};

const SECOND: u64 = 1_000_000_000;

/// Which calls neither are executions nor compete for calls by time. Otherwise one open watch would
/// overlap, and so hide, every other execution.
pub(super) fn standing(recording: &Recording) -> Vec<bool> {
    let span = span(&recording.calls);
    let open_ended = |call: &Call| {
        let method = recording.schema.methods.get(&call.operation.method);
        let streams =
            method.is_none_or(|m| [&m.request, &m.reply].iter().any(|t| t.starts_with("stream ")));
        let lasted = call.end.saturating_sub(call.start);
        // A stream that has no end of its own is cancelled, or lasts for much of the recording.
        let broken_off = call.status != Some(Status::OK) && lasted > SECOND;
        streams && (broken_off || (lasted > 10 * SECOND && lasted > span / 4))
    };
    recording.calls.iter().map(|c| c.background || c.status.is_none() || open_ended(c)).collect()
}

pub(super) fn span(calls: &[Call]) -> u64 {
    let end = calls.iter().map(|call| call.end).max().unwrap_or(0);
    end.saturating_sub(calls.first().map_or(0, |call| call.start))
}
