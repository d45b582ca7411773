//! Keeps the executions at the ends of the recorded ranges.

use itertools::Itertools;
use seffer_proto::{Aspect, Value};

use super::{SampleLimits, SampledExecution};

/// The extremes of this many leading fields of a request are kept.
const MAX_FIELDS: usize = 12;

/// The executions with the greatest and least number of calls, request size and field values.
#[derive(Default)]
pub(super) struct Extremes([[Option<Extreme>; 2]; 2 + MAX_FIELDS]);

struct Extreme {
    /// The value, which is negated for a minimum.
    value: f64,
    sampled: SampledExecution,
    path: usize,
}

impl Extremes {
    pub(super) fn add(&mut self, sampled: &SampledExecution, path: usize, limits: SampleLimits) {
        let request = &sampled.execution.call.request;
        let overall =
            [sampled.execution.children.len() as f64, request.aspect(Aspect::Size).number()];
        let mut fields = request.as_message().map_or(&[][..], |message| &message.fields);
        // A large execution for each field would outweigh the sample.
        if sampled.bytes > limits.bytes / MAX_FIELDS
            || overall[0] > (limits.calls / MAX_FIELDS) as f64
        {
            fields = &[];
        }
        let values =
            overall.map(Some).into_iter().chain(fields.iter().map(|(_, field)| magnitude(field)));
        for (extremes, value) in self.0.iter_mut().zip(values) {
            let Some(value) = value else { continue };
            for (extreme, value) in extremes.iter_mut().zip([value, -value]) {
                if extreme.as_ref().is_none_or(|extreme| value > extreme.value) {
                    *extreme = Some(Extreme { value, sampled: sampled.clone(), path });
                }
            }
        }
    }

    /// The extreme executions on one path, each once.
    pub(super) fn on_path(&self, path: usize) -> Vec<&SampledExecution> {
        let extremes = self.0.iter().flatten().flatten().filter(|extreme| extreme.path == path);
        let sampled = extremes.map(|extreme| &extreme.sampled).unique_by(|one| one.number());
        sampled.sorted_by_key(|one| one.number()).collect()
    }
}

/// The value of a number, the length of a text or list, or the size of a message.
fn magnitude(value: &Value) -> Option<f64> {
    let aspect = match value {
        Value::Int(_) | Value::Uint(_) | Value::Float(_) => Aspect::Value,
        Value::Length(_) | Value::Fingerprinted { .. } | Value::List(_) => Aspect::Len,
        Value::Message(_) => Aspect::Size,
        _ => return None,
    };
    Some(value.aspect(aspect).number()).filter(|number| number.is_finite())
}
