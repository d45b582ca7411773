//! Sorts the executions of recordings by operation, and keeps a bounded sample of each.
//!
//! What a sample cannot give is counted over all calls: rates, totals and background traffic.

mod arrivals;
mod connections;
mod left_out;
mod operation;
mod sample;
mod unanswered;
mod unattributed;
mod unsure;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::number;
use seffer_model::{Background, Doubt, Topic, matches_pattern};
use seffer_proto::{Name, OperationId, Schema};
use seffer_trace::{CallId, TraceError};

use crate::attribution::{Attributed, Attribution, Cause, Flaw, Source, has_stream};
use crate::capacity::{Serving, Visits};
use crate::execution::seconds;
use crate::timing::CpuReadings;
use arrivals::Arrivals;
use connections::ConnectionCounts;
pub(crate) use operation::{ObservedOperation, TrainingData};
pub(crate) use sample::{FIRST_EXECUTIONS, Sample, in_order};
use sample::{SampleLimits, SampledExecution};
use unattributed::Unattributed;

/// Rates are taken over at least this time.
const LEAST_SECONDS: f64 = 1e-6;
/// Requests come in bursts if the typical one meets this many times the mean rate.
const BURSTY: f64 = 2.0;

/// What the recordings show of a system.
#[derive(Default)]
pub(crate) struct Observations {
    pub(crate) schema: Schema,
    pub(crate) operations: BTreeMap<OperationId, ObservedOperation>,
    pub(crate) cpu: CpuReadings,
    pub(crate) connections: ConnectionCounts,
    /// An operation is left out if its name has any of these parts.
    pub(crate) ignored: Vec<String>,
    pub(crate) visits: Visits,
    /// The number and total weight of the background calls, by caller and operation.
    background: BTreeMap<(Option<Name>, OperationId), (u64, f64)>,
    pub(crate) unattributed: Unattributed,
    /// The time in which there were calls, over all recordings, times the share that was kept.
    seconds: f64,
    /// The time in which requests arrived, scaled in the same way.
    arrival_seconds: f64,
    /// The greatest [burstiness](Arrivals::burstiness) of any recording.
    burstiness: f64,
    pub(crate) has_unstated_sampling: bool,
    calls: usize,
}

/// What a trace turned out to hold.
#[derive(Clone, Debug, Default)]
pub struct TraceSummary {
    /// The call that began first, which tells recordings apart.
    pub first_call: Option<CallId>,
    /// How many calls were lost in its gaps.
    pub lost: u64,
    /// The caller and callee of each tap that a call passed.
    pub used_taps: BTreeSet<(Option<Name>, Name)>,
    /// The components whose executions were given calls without context.
    pub inferred: BTreeMap<Name, InferenceSummary>,
    /// The operations that were left out on purpose.
    pub ignored: BTreeSet<OperationId>,
}

/// How far the calls of one component could be attributed without context.
#[derive(Clone, Copy, Debug, Default)]
pub struct InferenceSummary {
    /// The calls whose parents were inferred.
    pub calls: u64,
    /// All executions of the component.
    pub executions: u64,
    /// Those whose calls are not certain enough to learn a structure from.
    pub unsure: u64,
}

impl Observations {
    /// Attributes the calls of one recording, and adds its executions to the samples.
    pub(crate) fn add(
        &mut self,
        source: &mut dyn Source,
        seed: u64,
    ) -> Result<TraceSummary, TraceError> {
        let mut attribution = Attribution::new(source)?;
        self.schema.merge(attribution.schema());
        let is_ignored =
            |it: &&OperationId| self.ignored.iter().any(|part| matches_pattern(it, part));
        attribution.ignored = attribution.operations().filter(is_ignored).cloned().collect();
        self.connections.begin_recording();
        let operations: BTreeSet<_> =
            attribution.operations().chain(self.operations.keys()).collect();
        let limits = SampleLimits::among(operations.len());
        let mut cpu = std::mem::take(&mut attribution.index.cpu);
        let (mut start, mut end) = (u64::MAX, 0);
        let mut arrivals = Arrivals::default();
        let mut requests = BTreeMap::new();
        let mut unfinished = Vec::new();
        let mut inferred: BTreeMap<Name, InferenceSummary> = BTreeMap::new();
        let gaps = std::mem::take(&mut attribution.index.request_gaps);
        let sample_rate = attribution.sample_rate();

        attribution.run(self.calls, seed, &mut |call| {
            let Attributed { execution, cause, is_in_sample, .. } = &call;
            let served = &execution.call;
            if let (Some(caller), true) = (&call.caller, *is_in_sample) {
                let weight = execution.weight / sample_rate;
                self.connections.add_call(caller, &served.operation.component, weight);
            }
            let is_counted = *is_in_sample && !call.is_ignored;
            start = start.min(served.start);
            end = end.max(served.end);
            // A call outside the recorder's sample was kept beside another one, and counts in no rate.
            if matches!(cause, Cause::Background | Cause::LongLived) && is_counted {
                if call.is_unfinished && has_stream(&self.schema, &served.operation) != Some(true) {
                    unfinished.push(call);
                    return;
                }
                self.add_background(&call);
            }
            // A request that sampling dropped still shows when requests arrived.
            if matches!(cause, Cause::Outside | Cause::Dropped) && call.caller.is_none() {
                arrivals.add(served.start..served.end, &gaps);
            }
            if *cause == Cause::Outside && is_counted {
                *requests.entry(served.operation.clone()).or_default() += execution.weight;
            }
            // A long-lived stream mostly waits, so it is neither CPU work nor an execution to learn.
            if *cause != Cause::LongLived {
                let weight = if *is_in_sample { 1.0 / sample_rate } else { 0.0 };
                cpu.add_work(call.instance.as_ref(), execution, weight);
            }
            if let (Cause::Inferred(_), Some(caller)) = (cause, &call.caller) {
                inferred.entry(caller.clone()).or_default().calls += 1;
            }
            // A dropped call has times, but no messages to learn from.
            if !matches!(cause, Cause::LongLived | Cause::Dropped) && !call.is_ignored {
                let summary = inferred.entry(served.operation.component.clone()).or_default();
                summary.executions += 1;
                summary.unsure += u64::from(call.flaw == Some(Flaw::Unsure));
                self.add_execution(call, limits, seed);
            } else if call.is_ignored && call.is_visit() {
                // Others have waited for it, though it is not learned.
                self.visits.add(Serving::of(&call), &call.execution.into(), call.flaw);
            }
        })?;

        for call in unfinished {
            let served = &call.execution.call;
            let observed = self.operations.get_mut(&served.operation);
            let waited = end.saturating_sub(served.start);
            if !observed.is_some_and(|observed| observed.unanswered.add_unfinished(waited)) {
                self.add_background(&call);
            }
        }
        let index = attribution.index;
        self.add_requests(&requests, &index.lost_requests, arrivals.gap_factor());
        self.unattributed.end_recording();
        self.cpu.add(cpu, sample_rate < 1.0);
        self.visits.end_recording(sample_rate < 1.0);
        self.seconds += seconds(end.saturating_sub(start)) * sample_rate;
        self.arrival_seconds += arrivals.seconds() * sample_rate;
        self.burstiness = self.burstiness.max(arrivals.burstiness());
        self.calls += index.calls;
        inferred.retain(|_, summary| summary.calls > 0);
        Ok(TraceSummary {
            first_call: index.first_call,
            lost: index.lost,
            used_taps: index.taps,
            inferred,
            ignored: attribution.ignored,
        })
    }

    fn add_background(&mut self, call: &Attributed) {
        let operation = &call.execution.call.operation;
        let key = (call.caller.clone(), operation.clone());
        let (calls, weight) = self.background.entry(key).or_default();
        *calls += 1;
        *weight += call.execution.weight;
        // A call that names its parent belongs to a stream, or to a request that never ended.
        if call.cause == Cause::Background
            && !call.names_parent
            && let Some(caller) = &call.caller
        {
            self.unattributed.add_call(caller, operation);
        }
    }

    fn add_execution(&mut self, call: Attributed, limits: SampleLimits, seed: u64) {
        let serving = call.is_visit().then(|| Serving::of(&call));
        let Attributed { execution, bytes, is_request_driven, mut flaw, .. } = call;
        let operation = &execution.call.operation;
        let is_opaque = execution.call.request.as_message().is_some_and(|message| message.opaque);
        if is_opaque && self.schema.methods.contains_key(&operation.method) {
            flaw = flaw.or(Some(Flaw::Undecoded));
        }
        if is_request_driven {
            self.unattributed.add_request(&operation.component);
        }
        let observed = self.operations.entry(operation.clone()).or_default();
        let sampled = SampledExecution::new(execution, bytes, seed);
        let execution = sampled.execution.clone();
        observed.add(sampled, flaw, is_request_driven, limits);
        if let Some(serving) = serving {
            self.visits.add(serving, &execution, flaw);
        }
    }

    /// Counts one recording's requests from outside. The requests that a component's taps `lost`
    /// are taken to be like its recorded ones. That count may be too low, so `gap_factor` is used
    /// where it gives more.
    fn add_requests(
        &mut self,
        recorded: &BTreeMap<OperationId, f64>,
        lost: &BTreeMap<Name, f64>,
        gap_factor: f64,
    ) {
        let mut by_component: BTreeMap<&Name, f64> = BTreeMap::new();
        for (operation, weight) in recorded {
            *by_component.entry(&operation.component).or_default() += weight;
        }
        for (operation, weight) in recorded {
            let lost = lost.get(&operation.component).unwrap_or(&0.0);
            self.operations.entry(operation.clone()).or_default().outside_weight +=
                weight * gap_factor.max(1.0 + lost / by_component[&operation.component]);
        }
    }

    /// Requests per second, for this many requests.
    pub(crate) fn rate(&self, requests: f64) -> f64 {
        requests / self.arrival_seconds.max(LEAST_SECONDS)
    }

    /// The doubts of an operation that do not come from its own executions.
    pub(crate) fn doubts(
        &self,
        operation: &OperationId,
        observed: &ObservedOperation,
    ) -> Vec<Doubt> {
        let mut doubts = Vec::from_iter(observed.unanswered.doubt(observed.executions()));
        doubts.extend(self.unattributed.doubts(&operation.component, observed.executions()));
        if observed.outside_weight > 0.0 && self.has_unstated_sampling {
            let text = "its rate may be too low, as a sampler did not state what it kept; import \
                        with --sampled";
            doubts.push(Doubt::new(Topic::Load, text));
        }
        if observed.outside_weight > 0.0 && self.burstiness > BURSTY {
            let mean = self.rate(observed.outside_weight);
            let [mean, peak] = [mean, mean * self.burstiness].map(number);
            let text = format!(
                "its requests came in bursts of {peak} a second, and the model has only their mean \
                 rate of {mean}"
            );
            doubts.push(Doubt::new(Topic::Load, text));
        }
        doubts
    }

    pub(crate) fn background(&self) -> Vec<Background> {
        let mut traffic = Vec::new();
        for ((caller, operation), (calls, weight)) in self.background.clone() {
            let rate = weight / self.seconds.max(LEAST_SECONDS);
            traffic.push(Background { caller, operation, calls, rate });
        }
        traffic
    }
}
