//! Reads the calls of the trace `replies`, after which the stubs shape theirs.

use std::collections::BTreeMap;
use std::path::Path;

use seffer_proto::Name;
use seffer_trace::{Entry, Reader, TraceError};

use crate::inputs::recorded::Exchange;

/// So many calls of each method are enough to tell its ranges.
const MAX_CALLS: usize = 500;

/// The first successful calls of each method.
pub(super) fn read(trace: &Path) -> Result<BTreeMap<Name, Vec<Exchange>>, TraceError> {
    let mut by_method: BTreeMap<Name, Vec<Exchange>> = BTreeMap::new();
    for entry in Reader::open(trace)? {
        if let Entry::Call(call) = entry?
            && call.status.is_some_and(|status| status.is_ok())
        {
            let calls = by_method.entry(call.operation.method).or_default();
            if calls.len() < MAX_CALLS {
                calls.push(Exchange { request: call.request, reply: call.reply });
            }
        }
    }
    Ok(by_method)
}
