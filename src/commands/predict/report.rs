//! Predictions as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::{bytes, number, percent, seconds};
use seffer_model::{Demand, Load, Model, Prediction};
use seffer_proto::{Name, OperationId, Status};
use serde_json::{Map, Value, json};

use crate::table::Table;

pub(super) struct Report<'a> {
    pub(super) model: &'a Model,
    pub(super) operation: &'a OperationId,
    /// The requests per second that demands are wanted for.
    pub(super) rate: Option<f64>,
}

impl Report<'_> {
    pub(super) fn json(&self, prediction: &Prediction) -> Value {
        let figures = |load: &Load| json!({"calls": load.calls, "request_bytes": load.request_bytes, "reply_bytes": load.reply_bytes});
        let operations =
            prediction.operations.iter().map(|(id, load)| (self.model.label(id), figures(load)));
        let percentiles = prediction.percentiles.iter();
        let percentiles =
            percentiles.map(|(percent, time)| (percent.to_string(), json!(time.seconds)));
        let mut object = json!({
                   "seconds": prediction.seconds,
                   "stall_seconds": prediction.stall_seconds,
                   "operations": operations.collect::<Map<_, _>>(),
                   "statuses": Map::from_iter(
        prediction.statuses.iter().map(|(status, share)| (status.to_string(), json!(share)))),
                   "warnings": prediction.warnings,
                   "percentiles": percentiles.collect::<Map<_, _>>(),
                   "recorded_rate": self.recorded_rate(),
               });
        for (component, demand) in self.demands(prediction) {
            let mut entry = figures(&demand.load);
            (entry["busy"], entry["cores"]) = (json!(demand.busy), json!(demand.cores));
            object["per_second"][&*component] = entry;
        }
        object
    }

    pub(super) fn text(&self, prediction: &Prediction) -> String {
        let mut text = format!("mean response time {}", seconds(prediction.seconds));
        for (percent, time) in &prediction.percentiles {
            text += &format!(", p{percent} {time}");
        }
        text += &format!(", {}", self.load());
        if let Some(runs) = prediction.samples {
            text += &format!(" (means of {runs} sampled runs)");
        }
        if prediction.stall_seconds > 0.0 {
            let added = seconds(prediction.stall_seconds);
            text += &format!("\nrare stalls make up {added} of the mean");
        }
        if prediction.statuses.keys().any(|status| !status.is_ok()) {
            let shares = prediction
                .statuses
                .iter()
                .map(|(status, share)| format!("{status} {}", percent(*share)));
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
    pub(super) fn sweep(&self, target: &str, rows: &[(f64, &Prediction)]) -> String {
        let operations: BTreeSet<_> =
            rows.iter().flat_map(|(_, row)| row.operations.keys()).collect();
        let has_errors =
            rows.iter().any(|(_, row)| row.statuses.keys().any(|status| !status.is_ok()));
        let has_stalls = rows.iter().any(|(_, row)| row.stall_seconds > 0.0);
        let components: BTreeSet<_> =
            rows.iter().flat_map(|(_, row)| self.demands(row).into_keys()).collect();
        let mut table = Table::new(0);
        table.row(
            [target, "mean time", "p90", "bytes sent"]
                .into_iter()
                .chain(has_stalls.then_some("of it stalls"))
                .chain(has_errors.then_some("errors"))
                .map(String::from)
                .chain(operations.iter().map(|id| self.model.label(id)))
                .chain(components.iter().map(|component| format!("{component} cores"))),
        );
        for (value, row) in rows {
            let p90 = row.percentiles.get(&90).map_or("-".into(), ToString::to_string);
            let sent = bytes(row.operations.values().map(|load| load.request_bytes).sum());
            let errors =
                has_errors.then(|| percent(1.0 - row.statuses.get(&Status::OK).unwrap_or(&0.0)));
            let calls = operations
                .iter()
                .map(|id| number(row.operations.get(id).map_or(0.0, |load| load.calls)));
            let demands = self.demands(row);
            let cores = components.iter().map(|name| demands.get(name).map_or("0".into(), cores));
            table.row(
                [value.to_string(), seconds(row.seconds), p90, sent]
                    .into_iter()
                    .chain(has_stalls.then(|| seconds(row.stall_seconds)))
                    .chain(errors)
                    .chain(calls)
                    .chain(cores),
            );
        }
        format!("{table}calls and bytes are per request, and times are {}\n", self.load())
    }

    fn demand_text(&self, prediction: &Prediction) -> String {
        let (Some(rate), demands) = (self.rate, self.demands(prediction)) else {
            return String::new();
        };
        let mut table = Table::new(1);
        table.row(["component", "calls/s", "requests/s", "replies/s", "busy", "CPU cores"]);
        for (component, demand) in &demands {
            let work = [number(demand.busy), cores(demand)];
            table.row([component.to_string()].into_iter().chain(cells(&demand.load)).chain(work));
        }
        let hint = match demands.values().all(|demand| demand.cores.is_some()) {
            true => "",
            false => "; for cores, record with `pid` or `cgroup`",
        };
        format!(
            "\nat {} requests a second\n{table}busy counts the executions that work at once{hint}\n",
            number(rate)
        )
    }

    fn demands(&self, prediction: &Prediction) -> BTreeMap<Name, Demand> {
        self.rate
            .map(|rate| self.model.demands(self.operation, prediction, rate))
            .unwrap_or_default()
    }

    /// The requests per second from outside, of all operations.
    fn recorded_rate(&self) -> f64 {
        self.model.behaviours.iter().map(|behaviour| behaviour.outside_rate).sum()
    }

    fn load(&self) -> String {
        match self.recorded_rate() {
            0.0 => "at the recorded load".into(),
            rate => format!("at the recorded load of {} requests a second", number(rate)),
        }
    }
}

fn cells(load: &Load) -> [String; 3] {
    [number(load.calls), bytes(load.request_bytes), bytes(load.reply_bytes)]
}

fn cores(demand: &Demand) -> String {
    demand.cores.map_or("?".into(), number)
}
