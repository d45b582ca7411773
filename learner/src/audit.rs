//! The last check: does the model imply about as many calls as were recorded?

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use seffer_model::units::number;
use seffer_model::{Model, Question};
use seffer_proto::{OperationId, Value};

use crate::execution::scramble;

/// The requests of each operation that are replayed.
const MAX_REPLAYED: usize = 400;
/// A difference counts if it exceeds this many standard deviations and this share together.
const DEVIATIONS: f64 = 4.0;
const SHARE: f64 = 0.03;

/// Requests from outside, and how many calls of each operation they caused.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) requests: BTreeMap<OperationId, Vec<Arc<Value>>>,
    pub(crate) caused: BTreeMap<OperationId, u64>,
}

/// Warns in each behaviour that calls an operation whose total is off. That happens when the
/// executions that were left out differ from the others.
pub(crate) fn audit(model: &mut Model, traffic: &Traffic, seed: u64) {
    // For each callee, the implied calls and their variance.
    let mut implied: BTreeMap<OperationId, (f64, f64)> = BTreeMap::new();
    for (operation, requests) in &traffic.requests {
        let mut chosen: Vec<usize> = (0..requests.len()).collect();
        chosen.sort_by_key(|&nth| scramble(seed, nth as u64));
        chosen.truncate(MAX_REPLAYED);
        let replay = |&nth: &usize| {
            let mut question =
                Question::new(operation.clone()).with_request((*requests[nth]).clone());
            (question.seed, question.single_run) = (scramble(seed, nth as u64), true);
            model.predict(&question).map(|prediction| prediction.operations)
        };
        let Ok(runs) = chosen.par_iter().map(replay).collect::<Result<Vec<_>, _>>() else { return };
        let (all, replayed) = (requests.len() as f64, runs.len() as f64);
        let learned_from = model.behaviour(operation).map_or(1, |b| b.executions.max(1)) as f64;
        for callee in traffic.caused.keys() {
            let calls = || runs.iter().map(|run| run.get(callee).map_or(0.0, |load| load.calls));
            let mean = calls().sum::<f64>() / replayed;
            let variance =
                calls().map(|calls| (calls - mean) * (calls - mean)).sum::<f64>() / replayed;
            let total = implied.entry(callee.clone()).or_default();
            // The replay, the learning and the recording each scatter.
            *total = (
                total.0 + all * mean,
                total.1 + variance * all * (all / replayed + all / learned_from + 1.0),
            );
        }
    }
    for (callee, (implied, variance)) in implied {
        let recorded = traffic.caused[&callee] as f64;
        if (implied - recorded).abs() <= DEVIATIONS * (variance + 1.0).sqrt() + SHARE * recorded {
            continue;
        }
        let warning = format!(
            "unreliable: the model implies {} calls of {}, and {recorded} were recorded; record with \
             one_at_a_time, or have the service hand on `baggage`",
            number(implied.round()),
            model.label(&callee),
        );
        let callers = model.behaviours.iter_mut().filter(|behaviour| {
            let hides_it = behaviour.left_out > 0
                && behaviour.operation != callee
                && behaviour.calls().next().is_none();
            behaviour.calls().any(|call| call.operation == callee) || hides_it
        });
        callers.for_each(|behaviour| behaviour.warnings.push(warning.clone()));
    }
}
