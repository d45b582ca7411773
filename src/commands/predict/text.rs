//! Answers as text.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::{bytes, count, number, percent, seconds};
use seffer_model::{
    Answer, Behaviour, Capacity, Demand, Load, LoadPrediction, LoadedTimes, Model, Percentile,
    Prediction, Setting, Topic, Traffic,
};
use seffer_proto::{Name, OperationId, Status, printable};

use super::recorded_rate;
use crate::table::Table;

/// Stands for a time that does not exist, as the service cannot keep up.
const OVERLOADED: &str = "overloaded";
/// A table with a column for each operation may fill this many columns of a terminal.
const MAX_WIDTH: usize = 100;

pub(super) struct Text<'a> {
    pub(super) model: &'a Model,
    pub(super) operation: &'a OperationId,
    /// The load that was asked about, unless that is a range.
    pub(super) traffic: Option<Traffic>,
}

impl Text<'_> {
    pub(super) fn answer(&self, answer: &Answer) -> String {
        let Answer { prediction, load, breakdown } = answer;
        let mut lines = vec![self.response_time(answer)];
        if let Some(times) = load.as_ref().and_then(|(_, load)| load.times.as_ref()) {
            lines.push(intervals(times));
        }
        let shares = breakdown.as_ref().map(|it| it.shares()).filter(|shares| !shares.is_empty());
        lines.extend(shares.map(|shares| format!("the time goes to {shares}")));
        lines.extend(load.as_ref().map(|(capacity, _)| capacity.to_string()));
        if prediction.stall_seconds > 0.0 && answer.seconds().is_some() {
            let added = seconds(prediction.stall_seconds);
            lines.push(format!("rare stalls make up {added} of the mean"));
        }
        if may_fail(prediction) {
            let statuses = prediction.statuses.iter();
            let shares = statuses.map(|(status, share)| format!("{status} {}", percent(*share)));
            lines.push(format!("ends with {}", shares.collect::<Vec<_>>().join(", ")));
        }
        let mut text: String = lines.iter().map(|line| printable(line) + "\n").collect();
        if let Some((_, load)) = load {
            text += &format!("\n{}\n{}\n", self.utilisation(load), self.demand(answer));
        }
        text + &self.calls(answer)
    }

    /// A row per value of `target`, with the calls of each operation. If those do not fit, the rows
    /// have their total, and the operations are listed below.
    pub(super) fn range(&self, target: &str, rows: &[(f64, Answer)]) -> String {
        let predictions = || rows.iter().map(|(_, answer)| &answer.prediction);
        let mut operations: BTreeSet<_> =
            predictions().flat_map(|it| it.operations.keys()).collect();
        if format!("{target}=1").parse().is_ok_and(|it: Setting| it.is_deployment()) {
            operations.clear();
        }
        let calls = |id: &OperationId| -> Vec<f64> {
            predictions().map(|it| it.operations.get(id).map_or(0.0, |load| load.calls)).collect()
        };
        let columns = operations.into_iter().map(|id| (self.model.short_label(id), calls(id)));
        let columns = Vec::from_iter(columns);
        let mut text = self.values(target, rows, &columns).to_string();
        if !columns.is_empty() && text.lines().any(|line| line.chars().count() > MAX_WIDTH) {
            let totals = ("calls".to_owned(), predictions().map(|it| it.total().calls).collect());
            let ends = calls_at_ends(rows, columns);
            text = format!("{}\n{ends}", self.values(target, rows, &[totals]));
        }
        let load = match (self.traffic, rows.first()) {
            (Some(Traffic::Users(users)), _) => format!("with {}", count(users.into(), "user")),
            (_, Some((_, first))) => self.load(first),
            (_, None) => String::new(),
        };
        format!("{text}calls and bytes are per request, and times are {load}\n")
    }

    /// A row per value of `target`. Each of `calls` is the name of a column, and its numbers.
    fn values(&self, target: &str, rows: &[(f64, Answer)], calls: &[(String, Vec<f64>)]) -> Table {
        let predictions = || rows.iter().map(|(_, answer)| &answer.prediction);
        let has_errors = predictions().any(may_fail);
        let has_stalls = predictions().any(|it| it.stall_seconds > 0.0);
        let has_bound = rows.iter().any(|(_, answer)| greatest_rate(answer).is_some());
        let mut measured = BTreeSet::new();
        for (name, demand) in rows.iter().flat_map(|(_, answer)| self.demands(answer)) {
            measured.extend(demand.cores.map(|_| name));
        }
        let mut header = [target, "mean time", "p90", "bytes sent"].map(String::from).to_vec();
        header.extend(has_bound.then(|| "at most/s".to_owned()));
        header.extend(has_stalls.then(|| "of it stalls".to_owned()));
        header.extend(has_errors.then(|| "errors".to_owned()));
        header.extend(calls.iter().map(|(name, _)| name.clone()));
        header.extend(measured.iter().map(|component| format!("{component} cores")));
        let mut table = Table::new(0);
        table.row(header);
        for (nth, (value, answer)) in rows.iter().enumerate() {
            let row = &answer.prediction;
            let sent = bytes(row.total().request_bytes);
            let errors = 1.0 - row.statuses.get(&Status::OK).unwrap_or(&0.0);
            let demands = self.demands(answer);
            let mut cells = vec![value.to_string(), mean(answer), percentile(answer, 90), sent];
            cells.extend(has_bound.then(|| greatest_rate(answer).map_or("-".into(), number)));
            cells.extend(has_stalls.then(|| seconds(row.stall_seconds)));
            cells.extend(has_errors.then(|| percent(errors)));
            cells.extend(calls.iter().map(|(_, numbers)| number(numbers[nth])));
            cells.extend(measured.iter().map(|name| demands.get(name).map_or("0".into(), cores)));
            table.row(cells);
        }
        table
    }

    /// A row per load, with the utilisation of each limit. `has_users` if the loads are closed loops.
    pub(super) fn curve(capacity: &Capacity, has_users: bool, rows: &[(f64, Answer)]) -> String {
        let loads = || rows.iter().filter_map(|(_, answer)| Some(&answer.load.as_ref()?.1));
        let components = loads().flat_map(|load| &load.components);
        let limited: BTreeSet<&Name> =
            components.filter(|(_, it)| it.limit.is_some()).map(|(name, _)| name).collect();
        let mut header = Vec::from_iter(has_users.then(|| "users".to_owned()));
        header.extend(["per second", "mean time", "95% interval"].map(String::from));
        header.extend(["p50", "p90", "p99"].map(String::from));
        header.extend(limited.iter().map(|name| format!("{name} busy")));
        let mut table = Table::new(0);
        table.row(header);
        // One row says that all higher rates are too much.
        let kept_up = loads().take_while(|load| load.times.is_some()).count();
        for ((value, answer), load) in rows.iter().zip(loads()).take(kept_up + 1) {
            let mut cells = Vec::from_iter(has_users.then(|| value.to_string()));
            let interval = load.times.as_ref().map_or("-".into(), |times| interval(&times.mean));
            cells.extend([number(load.rate), mean(answer), interval]);
            cells.extend([50, 90, 99].map(|rank| percentile(answer, rank)));
            let utilisation = |name: &&Name| load.components.get(*name)?.utilisation;
            cells.extend(limited.iter().map(|name| utilisation(name).map_or("-".into(), percent)));
            table.row(cells);
        }
        format!("{}\n{table}", printable(&capacity.to_string()))
    }

    fn response_time(&self, answer: &Answer) -> String {
        let Some(mean) = answer.seconds() else {
            let load = self.load(answer);
            return format!("it cannot keep up {load}, so its response time grows without end");
        };
        let mut text = format!("mean response time {}", seconds(mean));
        for (percent, time) in answer.percentile_texts() {
            text += &format!(", p{percent} {time}");
        }
        text += &format!(", {}", self.load(answer));
        if let (Some(runs), None) = (answer.prediction.samples, &answer.load) {
            text += &format!(" (means of {runs} sampled runs)");
        }
        text
    }

    fn load(&self, answer: &Answer) -> String {
        let per_second = |rate| format!("{} requests a second", number(rate));
        match (&answer.load, self.traffic, recorded_rate(self.model)) {
            (Some((_, load)), Some(Traffic::Users(users)), _) => {
                format!("with {} and so {}", count(users.into(), "user"), per_second(load.rate))
            }
            (Some((_, load)), ..) => format!("at {}", per_second(load.rate)),
            (None, _, 0.0) => "at the recorded load".into(),
            (None, _, all) => match self.own_rate() {
                own if own == all => format!("at the recorded load of {}", per_second(all)),
                0.0 => format!("at the recorded load of {} from outside", per_second(all)),
                own => format!(
                    "at the recorded load of {} such requests a second and {} others",
                    number(own),
                    number(all - own)
                ),
            },
        }
    }

    /// The recorded requests per second from outside, of the operation alone.
    fn own_rate(&self) -> f64 {
        self.model.behaviour(self.operation).map_or(0.0, |it| it.outside_rate)
    }

    fn calls(&self, answer: &Answer) -> String {
        let operations = &answer.prediction.operations;
        let is_doubtful = |it: &Behaviour| {
            it.calls().next().is_some() || it.doubts.iter().any(|doubt| doubt.about == Topic::Steps)
        };
        let may_call = !answer.prediction.warnings.is_empty()
            && (answer.load.is_none()
                || self.model.behaviour(self.operation).is_some_and(is_doubtful));
        if operations.is_empty() && !may_call {
            return "it causes no calls\n".into();
        } else if operations.is_empty() {
            return "the model has no call for it, but see the warnings\n".into();
        }
        let mut table = Table::new(1);
        table.row(["operation", "calls", "requests", "replies"]);
        for (operation, load) in operations {
            table.row([self.model.abbreviated_label(operation)].into_iter().chain(cells(load)));
        }
        if operations.len() > 1 {
            table.row(["total".to_owned()].into_iter().chain(cells(&answer.prediction.total())));
        }
        table.to_string()
    }

    /// What all requests do to each component.
    fn utilisation(&self, load: &LoadPrediction) -> String {
        let mut table = Table::new(2);
        table.row(["component", "limit", "utilisation", "waiting", "at a time"]);
        for (name, component) in &load.components {
            let has_limit = component.limit.is_some();
            table.row([
                name.to_string(),
                component.limit.as_ref().map_or("none seen".into(), ToString::to_string),
                component.utilisation.map_or("-".into(), percent),
                component.waiting_seconds.filter(|_| has_limit).map_or("-".into(), seconds),
                if load.times.is_some() { number(component.at_once) } else { "-".into() },
            ]);
        }
        let own = self.own_rate();
        let others = recorded_rate(self.model) - own;
        if own == 0.0 || others <= 0.0 {
            return table.to_string();
        }
        let others = number(others / own * load.rate);
        format!("{table}this includes {others} other requests a second, in their recorded mix\n")
    }

    /// What the requests of the operation alone ask of each component.
    fn demand(&self, answer: &Answer) -> String {
        let demands = self.demands(answer);
        let mut table = Table::new(1);
        table.row(["component", "calls/s", "requests/s", "replies/s", "CPU cores"]);
        for (component, demand) in &demands {
            let name = [component.to_string()].into_iter();
            table.row(name.chain(cells(&demand.load)).chain([cores(demand)]));
        }
        let has_cores = demands.values().all(|demand| demand.cores.is_some());
        let hint = if has_cores { "" } else { "for cores, record with `pid` or `cgroup`\n" };
        format!("{table}{hint}")
    }

    fn demands(&self, answer: &Answer) -> BTreeMap<Name, Demand> {
        let Some((_, load)) = &answer.load else { return BTreeMap::new() };
        self.model.demands(self.operation, &answer.prediction, load.rate)
    }
}

/// A row per operation, with its `calls` for the first and the last of `rows`.
fn calls_at_ends(rows: &[(f64, Answer)], calls: Vec<(String, Vec<f64>)>) -> Table {
    let ends = [0, rows.len() - 1];
    let mut table = Table::new(1);
    table.row(
        ["calls of".to_owned()].into_iter().chain(ends.map(|at| format!("at {}", rows[at].0))),
    );
    for (name, numbers) in calls {
        table.row([name].into_iter().chain(ends.map(|at| number(numbers[at]))));
    }
    table
}

fn intervals(times: &LoadedTimes) -> String {
    let mut text = format!("95% intervals: mean {}", interval(&times.mean));
    for (percent, time) in &times.percentiles {
        text += &format!(", p{percent} {}", interval(time));
    }
    text
}

fn interval(time: &Percentile) -> String {
    let (low, high) = (seconds(time.low), seconds(time.high));
    match low.split_once(' ') {
        _ if time.high.is_infinite() => format!("{low} or more"),
        Some((digits, unit)) if high.split(' ').nth(1) == Some(unit) => {
            format!("{digits} to {high}")
        }
        _ => format!("{low} to {high}"),
    }
}

fn mean(answer: &Answer) -> String {
    answer.seconds().map_or(OVERLOADED.into(), seconds)
}

fn percentile(answer: &Answer, rank: u8) -> String {
    let found = answer.percentile_texts().find(|(percent, _)| *percent == rank);
    found.map_or("-".into(), |(_, time)| time)
}

fn greatest_rate(answer: &Answer) -> Option<f64> {
    Some(answer.load.as_ref()?.0.bound()?.rate)
}

fn may_fail(prediction: &Prediction) -> bool {
    prediction.statuses.keys().any(|status| !status.is_ok())
}

fn cells(load: &Load) -> [String; 3] {
    [number(load.calls), bytes(load.request_bytes), bytes(load.reply_bytes)]
}

fn cores(demand: &Demand) -> String {
    demand.cores.map_or("?".into(), number)
}
