//! An answer as JSON.

use seffer_model::{
    Answer, Breakdown, Capacity, Load, LoadPrediction, Model, Percentile, Prediction,
};
use seffer_proto::OperationId;
use serde_json::{Value, json};

use super::recorded_rate;

pub(super) fn answer(model: &Model, operation: &OperationId, answer: &Answer) -> Value {
    let Prediction { operations, statuses, stall_seconds, .. } = &answer.prediction;
    let operations = operations.iter().map(|(id, load)| (model.label(id), totals(load)));
    let statuses = statuses.iter().map(|(status, share)| (status.to_string(), *share));
    let percentiles = answer.percentiles().map(|(rank, time)| (rank.to_string(), time.seconds));
    let mut object = json!({
        "seconds": answer.seconds(),
        "stall_seconds": stall_seconds,
        "operations": operations.collect::<Value>(),
        "statuses": statuses.collect::<Value>(),
        "warnings": answer.warnings().collect::<Vec<_>>(),
        "percentiles": percentiles.collect::<Value>(),
        "recorded_rate": recorded_rate(model),
    });
    if let Some(Breakdown { callees, own, transit, waiting, .. }) = &answer.breakdown {
        let callees: Value = callees.iter().map(|(id, time)| (model.label(id), *time)).collect();
        object["breakdown"] =
            json!({"callees": callees, "own": own, "transit": transit, "waiting": waiting});
    }
    if let Some((capacity, load)) = &answer.load {
        add_load(&mut object, capacity, load);
        for (component, demand) in model.demands(operation, &answer.prediction, load.rate) {
            let mut entry = totals(&demand.load);
            entry["busy"] = json!(demand.busy);
            entry["cores"] = json!(demand.cores);
            object["per_second"][&*component] = entry;
        }
    }
    object
}

fn add_load(object: &mut Value, capacity: &Capacity, load: &LoadPrediction) {
    let Capacity { greatest, cpu, seen_at_once } = capacity;
    object["rate"] = json!(load.rate);
    object["max_rate"] = json!(greatest.as_ref().map(|bound| bound.rate));
    object["bottleneck"] = json!(greatest.as_ref().map(|bound| &bound.limit.component));
    object["max_rate_by_cpu"] = json!(cpu.as_ref().map(|bound| bound.rate));
    object["seen_at_once"] = json!(seen_at_once);
    object["intervals"] = json!({});
    if let Some(times) = &load.times {
        let percentiles = times.percentiles.iter().map(|(rank, time)| (rank.to_string(), time));
        for (name, Percentile { low, high, .. }) in
            [("mean".to_owned(), &times.mean)].into_iter().chain(percentiles)
        {
            object["intervals"][name] = json!([low, high]);
        }
    }
    for (name, component) in &load.components {
        object["components"][&**name] = json!({
            "limit": component.limit.as_ref().map(ToString::to_string),
            "utilisation": component.utilisation,
            "waiting_seconds": component.waiting_seconds,
            "at_once": component.at_once,
        });
    }
}

fn totals(Load { calls, request_bytes, reply_bytes }: &Load) -> Value {
    json!({"calls": calls, "request_bytes": request_bytes, "reply_bytes": reply_bytes})
}
