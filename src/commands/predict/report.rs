//! Predictions as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::{bytes, number, percent, seconds};
use seffer_model::{Demand, Load, Model, Prediction};
use seffer_proto::{Name, OperationId, Status};
use serde_json::{Value, json};

use crate::table::Table;

pub(super) struct Report<'a> {
    pub(super) model: &'a Model,
    pub(super) operation: &'a OperationId,
    /// The requests per second that demands are wanted for.
    pub(super) rate: Option<f64>,
}

impl Report<'_> {
    pub(super) fn json(&self, prediction: &Prediction) -> Value {
        let Prediction { operations, statuses, percentiles, .. } = prediction;
        let operations =
            operations.iter().map(|(id, load)| (self.model.label(id), load_json(load)));
        let statuses = statuses.iter().map(|(status, share)| (status.to_string(), *share));
        let percentiles = percentiles.iter().map(|(rank, time)| (rank.to_string(), time.seconds));
        let mut object = json!({
            "seconds": prediction.seconds,
            "stall_seconds": prediction.stall_seconds,
            "operations": operations.collect::<Value>(),
            "statuses": statuses.collect::<Value>(),
            "warnings": prediction.warnings,
            "percentiles": percentiles.collect::<Value>(),
            "recorded_rate": self.recorded_rate(),
        });
        for (component, demand) in self.demands(prediction) {
            let mut entry = load_json(&demand.load);
            entry["busy"] = json!(demand.busy);
            entry["cores"] = json!(demand.cores);
            object["per_second"][&*component] = entry;
        }
        object
    }

    /// A line of JSON for each value of a range.
    pub(super) fn sweep_json(&self, rows: &[(f64, Prediction)]) -> String {
        let line = |(value, prediction): &(f64, Prediction)| {
            let mut object = self.json(prediction);
            object["value"] = json!(value);
            format!("{object}\n")
        };
        rows.iter().map(line).collect()
    }

    pub(super) fn text(&self, prediction: &Prediction) -> String {
        let mut text = format!("mean response time {}", seconds(prediction.seconds));
        for (percent, time) in &prediction.percentiles {
            text += &format!(", p{percent} {time}");
        }
        text += &format!(", {}", self.recorded_load());
        if let Some(runs) = prediction.samples {
            text += &format!(" (means of {runs} sampled runs)");
        }
        if prediction.stall_seconds > 0.0 {
            let added = seconds(prediction.stall_seconds);
            text += &format!("\nrare stalls make up {added} of the mean");
        }
        if may_fail(prediction) {
            let statuses = prediction.statuses.iter();
            let shares = statuses.map(|(status, share)| format!("{status} {}", percent(*share)));
            text += &format!("\nends with {}", shares.collect::<Vec<_>>().join(", "));
        }
        let mut table = Table::new(1);
        table.row(["operation", "calls", "requests", "replies"]);
        for (operation, load) in &prediction.operations {
            table.row([self.model.label(operation)].into_iter().chain(cells(load)));
        }
        let calls = if !prediction.operations.is_empty() {
            table.to_string()
        } else if prediction.warnings.is_empty() {
            "it causes no calls\n".into()
        } else {
            "the model has no call for it, but see the warnings\n".into()
        };
        format!("{text}\n{calls}{}", self.demand_text(prediction))
    }

    /// A row per value of `target`, with the calls of each operation.
    pub(super) fn sweep(&self, target: &str, rows: &[(f64, Prediction)]) -> String {
        let operations: BTreeSet<_> =
            rows.iter().flat_map(|(_, row)| row.operations.keys()).collect();
        let has_errors = rows.iter().any(|(_, row)| may_fail(row));
        let has_stalls = rows.iter().any(|(_, row)| row.stall_seconds > 0.0);
        let components: BTreeSet<_> =
            rows.iter().flat_map(|(_, row)| self.demands(row).into_keys()).collect();
        let mut header = [target, "mean time", "p90", "bytes sent"].map(String::from).to_vec();
        header.extend(has_stalls.then(|| "of it stalls".to_owned()));
        header.extend(has_errors.then(|| "errors".to_owned()));
        header.extend(operations.iter().map(|id| self.model.label(id)));
        header.extend(components.iter().map(|component| format!("{component} cores")));
        let mut table = Table::new(0);
        table.row(header);
        for (value, row) in rows {
            let p90 = row.percentiles.get(&90).map_or("-".into(), ToString::to_string);
            let sent = bytes(row.operations.values().map(|load| load.request_bytes).sum());
            let errors = 1.0 - row.statuses.get(&Status::OK).unwrap_or(&0.0);
            let calls = |id| row.operations.get(id).map_or(0.0, |load| load.calls);
            let demands = self.demands(row);
            let mut cells = vec![value.to_string(), seconds(row.seconds), p90, sent];
            cells.extend(has_stalls.then(|| seconds(row.stall_seconds)));
            cells.extend(has_errors.then(|| percent(errors)));
            cells.extend(operations.iter().map(|id| number(calls(*id))));
            cells.extend(components.iter().map(|name| demands.get(name).map_or("0".into(), cores)));
            table.row(cells);
        }
        format!("{table}calls and bytes are per request, and times are {}\n", self.recorded_load())
    }

    fn demand_text(&self, prediction: &Prediction) -> String {
        let Some(rate) = self.rate.map(number) else { return String::new() };
        let demands = self.demands(prediction);
        let mut table = Table::new(1);
        table.row(["component", "calls/s", "requests/s", "replies/s", "busy", "CPU cores"]);
        for (component, demand) in &demands {
            let work = [number(demand.busy), cores(demand)];
            table.row([component.to_string()].into_iter().chain(cells(&demand.load)).chain(work));
        }
        let has_cores = demands.values().all(|demand| demand.cores.is_some());
        let hint = if has_cores { "" } else { "; for cores, record with `pid` or `cgroup`" };
        format!(
            "\nat {rate} requests a second\n{table}busy counts the executions that work at \
             once{hint}\n"
        )
    }

    fn demands(&self, prediction: &Prediction) -> BTreeMap<Name, Demand> {
        let Some(rate) = self.rate else { return BTreeMap::new() };
        self.model.demands(self.operation, prediction, rate)
    }

    /// The requests per second from outside, of all operations.
    fn recorded_rate(&self) -> f64 {
        self.model.behaviours.iter().map(|behaviour| behaviour.outside_rate).sum()
    }

    fn recorded_load(&self) -> String {
        match self.recorded_rate() {
            0.0 => "at the recorded load".into(),
            rate => format!("at the recorded load of {} requests a second", number(rate)),
        }
    }
}

fn may_fail(prediction: &Prediction) -> bool {
    prediction.statuses.keys().any(|status| !status.is_ok())
}

fn load_json(Load { calls, request_bytes, reply_bytes }: &Load) -> Value {
    json!({"calls": calls, "request_bytes": request_bytes, "reply_bytes": reply_bytes})
}

fn cells(load: &Load) -> [String; 3] {
    [number(load.calls), bytes(load.request_bytes), bytes(load.reply_bytes)]
}

fn cores(demand: &Demand) -> String {
    demand.cores.map_or("?".into(), number)
}
