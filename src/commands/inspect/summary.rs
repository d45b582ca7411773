//! Counts, latencies and field ranges per operation.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use hdrhistogram::Histogram;
use seffer_model::abbreviated_method;
use seffer_model::units::{count, duration, number};
use seffer_proto::{KeyId, Name, OperationId, Path, Status, printable};
use seffer_trace::{Call, CpuUse, Reader};

use super::ranges::Ranges;
use super::{connections, tap_name};
use crate::table::Table;

const QUANTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

#[derive(Default)]
pub(super) struct Summary {
    operations: BTreeMap<OperationId, OperationSummary>,
    /// Per replica, the CPU time and the time that its readings cover.
    cpu: BTreeMap<(Name, Option<Name>), (u64, u64)>,
    fingerprint_keys: BTreeSet<KeyId>,
}

#[derive(Default)]
struct OperationSummary {
    calls: u64,
    errors: u64,
    /// How many calls they stand for in a rate.
    weight: f64,
    callers: BTreeSet<Option<Name>>,
    background: bool,
    /// How many calls ended with each status. Unfinished calls have none.
    statuses: BTreeMap<Option<Status>, u64>,
    /// The durations of the finished calls, in nanoseconds.
    latencies: Option<Histogram<u64>>,
    request: Ranges,
    reply: Ranges,
}

impl Summary {
    pub(super) fn add(&mut self, call: &Call) {
        self.fingerprint_keys.extend(call.key_id);
        self.operations.entry(call.operation.clone()).or_default().add(call);
    }

    pub(super) fn add_cpu(&mut self, reading: CpuUse) {
        let (used, covered) = self.cpu.entry((reading.component, reading.instance)).or_default();
        *used = used.saturating_add(reading.used);
        *covered = covered.saturating_add(reading.end - reading.start);
    }

    pub(super) fn write(&self, out: &mut impl Write, trace: &Reader) -> io::Result<()> {
        let calls = self.operations.values().map(|operation| operation.calls).sum();
        write!(out, "{} in {}", count(calls, "call"), duration(trace.elapsed()))?;
        if let Some(rate) = trace.sample_rate() {
            write!(out, ", a sample of {}%; calls/s estimates all", number(100.0 * rate))?;
        }
        writeln!(out, "\n")?;
        let seconds = trace.elapsed().max(1) as f64 / 1e9 * trace.sample_rate().unwrap_or(1.0);
        let mut table = Table::new(2);
        table.row(
            ["component", "operation", "calls", "calls/s", "errors"]
                .into_iter()
                .chain(QUANTILES.map(|q| q.0)),
        );
        for (id, operation) in &self.operations {
            let names = [id.component.to_string(), abbreviated_method(id)];
            table.row(names.into_iter().chain(operation.cells(seconds)));
        }
        write!(out, "{table}")?;
        if !trace.connections().is_empty() {
            let mut table = Table::new(1);
            table.row(["tap", "connections"]);
            for (tap, counts) in trace.connections() {
                table.row([
                    tap_name(tap.caller.as_deref(), &tap.callee),
                    connections(counts.opened, counts.unread),
                ]);
            }
            write!(out, "\n{table}")?;
        }
        for ((component, instance), (used, covered)) in &self.cpu {
            let instance = instance.as_ref().map(|name| format!("[{name}]")).unwrap_or_default();
            let cores = number(*used as f64 / (*covered).max(1) as f64);
            let name = format!("{component}{instance}");
            writeln!(out, "{} used {} of CPU, {cores} cores", printable(&name), duration(*used))?;
        }
        let used = self.used_taps();
        for tap in trace.taps().iter().filter(|tap| !used.contains(&(&tap.caller, &tap.callee))) {
            writeln!(
                out,
                "no calls passed the tap {}",
                tap_name(tap.caller.as_deref(), &tap.callee)
            )?;
        }
        if self.fingerprint_keys.len() > 1 {
            writeln!(
                out,
                "strings have fingerprints under {} keys, and match only under the same one; \
                 give all agents one SEFFER_FINGERPRINT_KEY",
                self.fingerprint_keys.len()
            )?;
        }
        for (id, operation) in &self.operations {
            let kind = if operation.background { " (background)" } else { "" };
            let method = abbreviated_method(id);
            writeln!(out, "\n{}:{}{kind}", printable(&id.component), printable(&method))?;
            if method != *id.method {
                writeln!(out, "  {}", printable(id.short_method()))?;
            }
            write!(out, "{}", operation.details())?;
        }
        Ok(())
    }

    /// The caller and callee of each call.
    fn used_taps(&self) -> BTreeSet<(&Option<Name>, &Name)> {
        let of_each = self.operations.iter().flat_map(|(id, operation)| {
            operation.callers.iter().map(|caller| (caller, &id.component))
        });
        of_each.collect()
    }
}

impl OperationSummary {
    fn add(&mut self, call: &Call) {
        self.calls += 1;
        self.weight += if call.surplus { 0.0 } else { call.weight };
        self.callers.insert(call.caller.clone());
        self.background |= call.background;
        *self.statuses.entry(call.status).or_default() += 1;
        if let Some(status) = call.status {
            self.errors += u64::from(!status.is_ok());
            let new = || Histogram::new(3).expect("up to five digits are allowed");
            let latencies = self.latencies.get_or_insert_with(new);
            // Only `record` grows the histogram, and it fails only for times above a century.
            if latencies.record(call.end - call.start).is_err() {
                latencies.saturating_record(call.end - call.start);
            }
        }
        self.request.add(&call.request);
        self.reply.add(&call.reply);
    }

    fn cells(&self, seconds: f64) -> impl Iterator<Item = String> {
        let latency = |(_, quantile)| match &self.latencies {
            Some(latencies) => duration(latencies.value_at_quantile(quantile)),
            None => "-".to_owned(),
        };
        [self.calls.to_string(), number(self.weight / seconds), self.errors.to_string()]
            .into_iter()
            .chain(QUANTILES.map(latency))
    }

    fn details(&self) -> Table {
        let callers = self.callers.iter().map(|caller| caller.as_deref().unwrap_or("(outside)"));
        let statuses = self.statuses.iter().map(|(status, count)| match status {
            Some(status) => format!("{status} ({count})"),
            None => format!("unfinished ({count})"),
        });
        let mut table = Table::new(2);
        table.row(["  callers", &callers.collect::<Vec<_>>().join(", ")]);
        table.row(["  status", &statuses.collect::<Vec<_>>().join(", ")]);
        self.request.tabulate(&Path::named("request"), &mut table);
        self.reply.tabulate(&Path::named("reply"), &mut table);
        table
    }
}
