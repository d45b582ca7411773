//! Sorts the calls of recordings into executions, by operation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use seffer_model::Background;
use seffer_proto::{Call, Name, OperationId, Recording, Schema, Value};

use crate::attribution::{Attribution, Cause, attribute, strays};
use crate::cpu::CpuLedger;
use crate::execution::{Exchange, Execution, seconds};

/// What was seen of a system.
#[derive(Default)]
pub(crate) struct Observations {
    pub(crate) schema: Schema,
    pub(crate) operations: BTreeMap<OperationId, Seen>,
    pub(crate) cpu: CpuLedger,
    /// Operations, each with one that it seems to call and that a timer may be calling instead.
    pub(crate) strays: BTreeSet<(OperationId, OperationId)>,
    /// How often each caller made each background call.
    background: BTreeMap<(Option<Name>, OperationId), u64>,
    /// The time in which there was traffic, over all recordings, times the share that was kept.
    seconds: f64,
    calls: usize,
}

/// The executions of one operation.
#[derive(Default)]
pub(crate) struct Seen {
    /// Those whose calls are known.
    pub(crate) sure: Vec<Execution>,
    /// Those whose calls are partly guessed or lost, or whose request could not be decoded.
    pub(crate) doubtful: Vec<Execution>,
    /// Those that are themselves background traffic.
    pub(crate) unprompted: Vec<Execution>,
    /// The requests that came from outside.
    pub(crate) from_outside: Vec<Arc<Value>>,
    /// How many executions were caused, at any depth, by a request from outside.
    pub(crate) caused: u64,
}

impl Observations {
    pub(crate) fn add(&mut self, mut recording: Recording) {
        recording.calls.append(&mut recording.dropped);
        recording.calls.sort_by_key(|call| (call.start, std::cmp::Reverse(call.end)));
        self.schema.merge(&recording.schema);
        let Attribution { causes, doubtful } = attribute(&recording);
        self.strays.extend(strays(&recording.calls, &causes));
        self.seconds +=
            active_seconds(&recording.calls, &causes) * recording.sample_rate.unwrap_or(1.0);

        let instances: Vec<_> = recording.calls.iter().map(|call| call.instance.clone()).collect();
        let mut prompted = Vec::with_capacity(causes.len());
        let mut executions: Vec<Execution> = Vec::with_capacity(causes.len());
        for (call, cause) in recording.calls.into_iter().zip(&causes) {
            let is_drawn = !call.dropped && !call.surplus;
            if matches!(cause, Cause::Background | Cause::Standing) && is_drawn {
                *self
                    .background
                    .entry((call.caller.clone(), call.operation.clone()))
                    .or_default() += 1;
            }
            let call = exchange(self.calls, call);
            if let Some(parent) = cause.parent() {
                executions[parent].children.push(call.clone());
            }
            prompted.push(cause.parent().map_or(*cause == Cause::Outside, |at| prompted[at]));
            executions.push(Execution {
                number: self.calls as u32,
                weight: 1.0,
                call,
                children: Vec::new(),
            });
            self.calls += 1;
        }
        // Dropped executions are left to the noise, as their calls are unknown.
        let working = (0..executions.len())
            .filter(|&at| !matches!(causes[at], Cause::Standing | Cause::Dropped));
        self.cpu.add(&recording.cpu, working.map(|at| (instances[at].as_ref(), &executions[at])));
        for (at, execution) in executions.into_iter().enumerate() {
            if matches!(causes[at], Cause::Standing | Cause::Dropped) {
                continue;
            }
            let Exchange { operation, request, .. } = &execution.call;
            let undecoded = request.as_message().is_some_and(|message| message.opaque)
                && self.schema.methods.contains_key(&operation.method);
            let seen = self.operations.entry(operation.clone()).or_default();
            seen.from_outside.extend((causes[at] == Cause::Outside).then(|| request.clone()));
            seen.caused += u64::from(prompted[at] && causes[at] != Cause::Outside);
            match (prompted[at], doubtful[at] || undecoded) {
                (_, true) => seen.doubtful.push(execution),
                (true, false) => seen.sure.push(execution),
                (false, false) => seen.unprompted.push(execution),
            }
        }
    }

    /// Calls per second, for this many calls.
    pub(crate) fn rate(&self, calls: u64) -> f64 {
        calls as f64 / self.seconds.max(1e-6)
    }

    pub(crate) fn background(&self) -> Vec<Background> {
        let traffic = self.background.iter();
        traffic
            .map(|((caller, operation), &calls)| {
                Background::new(caller.clone(), operation.clone(), calls, self.rate(calls))
            })
            .collect()
    }
}

/// From the first execution to the last: a recording also runs before and after its workload.
fn active_seconds(calls: &[Call], causes: &[Cause]) -> f64 {
    let active = || calls.iter().zip(causes).filter(|(_, cause)| **cause != Cause::Standing);
    let start = active().map(|(call, _)| call.start).min().unwrap_or(0);
    seconds(active().map(|(call, _)| call.end).max().unwrap_or(0).saturating_sub(start))
}

fn exchange(number: usize, call: Call) -> Exchange {
    Exchange {
        number,
        operation: call.operation,
        request: Arc::new(call.request),
        reply: Arc::new(call.reply),
        status: call.status.map(|status| status.to_string()).unwrap_or_default().into(),
        start: call.start,
        end: call.end.max(call.start),
    }
}
