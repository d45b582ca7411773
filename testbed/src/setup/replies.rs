//! Reads the calls of the trace `replies` or `shapes`, which generated messages follow.

use std::collections::BTreeMap;
use std::path::Path;

use seffer_proto::Name;
use seffer_trace::{Entry, Reader, TraceError};

use crate::http::without_placeholder_names;
use crate::inputs::recorded::Exchange;

/// So many calls of each method are enough to tell its ranges.
const MAX_CALLS: usize = 500;

/// The first successful calls of each method.
#[derive(Default)]
pub(super) struct RecordedCalls(BTreeMap<Name, Vec<Exchange>>);

impl RecordedCalls {
    pub(super) fn read(trace: &Path) -> Result<Self, TraceError> {
        let mut recorded = Self::default();
        for entry in Reader::open(trace)? {
            if let Entry::Call(call) = entry?
                && call.status.is_some_and(|status| status.is_ok())
            {
                let method = without_placeholder_names(&call.operation.method);
                let calls = recorded.0.entry(method).or_default();
                if calls.len() < MAX_CALLS {
                    calls.push(Exchange { request: call.request, reply: call.reply });
                }
            }
        }
        Ok(recorded)
    }

    pub(super) fn of(&self, method: &str) -> &[Exchange] {
        self.0.get(&without_placeholder_names(method)).map_or(&[], Vec::as_slice)
    }
}
