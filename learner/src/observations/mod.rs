//! Sorts the calls of recordings into executions by operation, and keeps a sample of them.

mod arrivals;
mod left_out;
mod unattributed;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::number;
use seffer_model::{Background, Doubt, Topic};
use seffer_proto::{Name, OperationId, Schema};
use seffer_trace::{CallId, TraceError};

use crate::attribution::{Attributed, Attribution, Cause, Flaw, Source};
use crate::comparison::Totals;
use crate::cpu::CpuReadings;
use crate::execution::seconds;
use crate::sample::{Kept, Reservoir, Room, Sample};
use arrivals::Arrivals;
use left_out::LeftOut;
use unattributed::Unattributed;

/// With fewer executions than this whose calls are known, guesses about more are the better basis.
const TOO_FEW: u64 = 10;
/// The requests that describe an operation's workload.
const MAX_REQUESTS: usize = 4000;
/// No rate is taken over less time.
const LEAST_SECONDS: f64 = 1e-6;
/// Requests come in bursts if each meets this many times the mean rate.
const BURSTY: f64 = 2.0;

/// What was seen of a system.
#[derive(Default)]
pub(crate) struct Observations {
    pub(crate) schema: Schema,
    pub(crate) operations: BTreeMap<OperationId, Seen>,
    pub(crate) cpu: CpuReadings,
    /// Operations, each with one that it seems to call and that a timer may be calling instead.
    strays: BTreeSet<(OperationId, OperationId)>,
    /// How often each caller made each background call, and their weight.
    background: BTreeMap<(Option<Name>, OperationId), (u64, f64)>,
    pub(crate) unattributed: Unattributed,
    /// The time in which there were calls, over all recordings, times the share that was kept.
    seconds: f64,
    /// Likewise the time in which requests arrived.
    arrival_seconds: f64,
    /// The greatest [burstiness](Arrivals::burstiness) of any recording.
    burstiness: f64,
    pub(crate) has_unstated_sampling: bool,
    calls: usize,
}

/// What a trace turned out to hold.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The call that began first, which tells recordings apart.
    pub first_call: Option<CallId>,
    /// How many calls its gaps lack.
    pub lost: u64,
    /// The caller and callee of each tap that a call passed.
    pub used_taps: BTreeSet<(Option<Name>, Name)>,
}

/// The executions of one operation.
#[derive(Default)]
pub(crate) struct Seen {
    /// Those whose calls are known.
    sure: Class,
    /// Those that are themselves background traffic, as long as there is no sure one.
    unprompted: Class,
    /// Those whose calls are partly guessed or lost, or whose request could not be decoded; as long
    /// as too few are sure.
    guesses: Sample,
    /// How many of those there were, and their totals.
    pub(crate) left_out: LeftOut,
    flawed: Totals,
    /// What its executions from outside count in a rate.
    pub(crate) outside_weight: f64,
}

#[derive(Default)]
struct Class {
    sample: Sample,
    /// Of these executions and the flawed ones.
    requests: Reservoir,
    totals: Totals,
}

/// What an operation is learned from.
pub(crate) struct Basis {
    pub(crate) known: Sample,
    /// Flawed executions, if too few others are known.
    pub(crate) guesses: Option<Sample>,
    pub(crate) requests: Reservoir,
    pub(crate) left_out: LeftOut,
}

impl Observations {
    pub(crate) fn add(
        &mut self,
        source: &mut dyn Source,
        seed: u64,
    ) -> Result<Contents, TraceError> {
        let mut attribution = Attribution::survey(source)?;
        self.schema.merge(attribution.schema());
        let operations: BTreeSet<_> =
            attribution.operations().chain(self.operations.keys()).collect();
        let room = Room::among(operations.len());
        let mut cpu = std::mem::take(&mut attribution.survey.cpu);
        let (mut start, mut end) = (u64::MAX, 0);
        let (mut arrivals, mut requests) = (Arrivals::default(), BTreeMap::new());
        let gaps = std::mem::take(&mut attribution.survey.request_gaps);
        let sample_rate = attribution.sample_rate();

        let strays = attribution.run(self.calls, &mut |call| {
            let Attributed { execution, cause, is_drawn, .. } = &call;
            let exchange = &execution.call;
            if matches!(cause, Cause::Background | Cause::Standing) && *is_drawn {
                self.add_background(&call);
            }
            (start, end) = (start.min(exchange.start), end.max(exchange.end));
            if matches!(cause, Cause::Outside | Cause::Dropped) && call.caller.is_none() {
                arrivals.add(exchange.start..exchange.end, &gaps);
            }
            if *cause == Cause::Outside && *is_drawn {
                *requests.entry(exchange.operation.clone()).or_default() += execution.weight;
            }
            if *cause != Cause::Standing {
                let weight = if *is_drawn { 1.0 / sample_rate } else { 0.0 };
                cpu.add_work(call.instance.as_ref(), execution, weight);
            }
            if !matches!(cause, Cause::Standing | Cause::Dropped) {
                self.add_execution(call, room, seed);
            }
        })?;

        let survey = attribution.survey;
        self.add_requests(&requests, &survey.lost_requests, arrivals.gap_factor());
        self.unattributed.end_recording();
        self.strays.extend(strays);
        self.cpu.add(cpu, sample_rate < 1.0);
        self.seconds += seconds(end.saturating_sub(start)) * sample_rate;
        self.arrival_seconds += arrivals.seconds() * sample_rate;
        self.burstiness = self.burstiness.max(arrivals.burstiness());
        self.calls += survey.calls;
        Ok(Contents { first_call: survey.first_call, lost: survey.lost, used_taps: survey.taps })
    }

    fn add_background(&mut self, call: &Attributed) {
        let operation = &call.execution.call.operation;
        let key = (call.caller.clone(), operation.clone());
        let (calls, weight) = self.background.entry(key).or_default();
        (*calls, *weight) = (*calls + 1, *weight + call.execution.weight);
        // A call that names its parent belongs to a stream, or to a request that never ended.
        if let (Some(caller), Cause::Background, false) =
            (&call.caller, call.cause, call.names_parent)
        {
            self.unattributed.add_call(caller, operation);
        }
    }

    fn add_execution(&mut self, call: Attributed, room: Room, seed: u64) {
        let Attributed { execution, bytes, prompted, mut flaw, .. } = call;
        let operation = &execution.call.operation;
        let is_opaque = execution.call.request.as_message().is_some_and(|message| message.opaque);
        if is_opaque && self.schema.methods.contains_key(&operation.method) {
            flaw = flaw.or(Some(Flaw::Undecoded));
        }
        if prompted {
            self.unattributed.add_request(&operation.component);
        }
        let seen = self.operations.entry(operation.clone()).or_default();
        let kept = Kept::new(execution, bytes, seed);
        match flaw {
            Some(flaw) => seen.add_flawed(kept, flaw, room),
            None if prompted => seen.add_sure(kept, room),
            None if seen.sure.sample.seen == 0 => seen.unprompted.add(kept, room),
            None => {}
        }
    }

    /// Counts one recording's requests from outside. Those that a component's taps `lost` are
    /// taken to be like its recorded ones. That count may be too low, and `gap_factor` is another estimate.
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
    pub(crate) fn doubts(&self, operation: &OperationId, seen: &Seen) -> Vec<Doubt> {
        let mut doubts = self.unattributed.doubts(&operation.component, seen.executions());
        for (_, stray) in self.strays.iter().filter(|(of, _)| of == operation) {
            let text = format!(
                "calls of {} never carry `baggage`, though other calls do, so time alone \
                 places them; if no request causes them, list the method in `background`",
                stray.method
            );
            doubts.push(Doubt::new(Topic::Steps, text));
        }
        if seen.outside_weight > 0.0 && self.has_unstated_sampling {
            let text = "its rate may be too low, as a sampler did not state what it kept; import \
                        with --sampled";
            doubts.push(Doubt::new(Topic::Load, text));
        }
        if seen.outside_weight > 0.0 && self.burstiness > BURSTY {
            let mean = self.rate(seen.outside_weight);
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
        let traffic = self.background.iter();
        traffic
            .map(|((caller, operation), &(calls, weight))| {
                let rate = weight / self.seconds.max(LEAST_SECONDS);
                Background::new(caller.clone(), operation.clone(), calls, rate)
            })
            .collect()
    }
}

impl Seen {
    fn add_sure(&mut self, kept: Kept, room: Room) {
        self.sure.add(kept, room);
        match self.sure.sample.seen {
            1 => self.unprompted = Class::default(),
            TOO_FEW => self.guesses = Sample::default(),
            _ => {}
        }
    }

    fn add_flawed(&mut self, kept: Kept, flaw: Flaw, room: Room) {
        self.left_out.add(flaw);
        self.flawed.add(&kept.execution);
        self.sure.requests.add_request(&kept, room.of(MAX_REQUESTS));
        if self.sure.sample.seen == 0 {
            self.unprompted.requests.add_request(&kept, room.of(MAX_REQUESTS));
        }
        if self.sure.sample.seen < TOO_FEW {
            self.guesses.add(kept, room);
        }
    }

    fn class(&self) -> &Class {
        if self.sure.sample.seen == 0 { &self.unprompted } else { &self.sure }
    }

    /// The executions whose calls are known.
    pub(crate) fn known(&self) -> &Sample {
        &self.class().sample
    }

    /// How many were recorded: the known ones and the flawed ones.
    pub(crate) fn executions(&self) -> u64 {
        self.known().seen + self.left_out.executions
    }

    /// Of the known executions and the flawed ones.
    pub(crate) fn totals(&self) -> Totals {
        let mut totals = self.class().totals.clone();
        totals.include(self.flawed.clone());
        totals
    }

    /// Whether some of its calls may be those of another execution.
    pub(crate) fn has_guesses(&self) -> bool {
        self.left_out.has(Flaw::Overlap)
    }

    pub(crate) fn into_basis(self) -> Basis {
        let Class { sample: known, requests, .. } =
            if self.sure.sample.seen == 0 { self.unprompted } else { self.sure };
        let is_guessed = known.seen < TOO_FEW && known.seen < self.left_out.executions;
        Basis {
            known,
            guesses: is_guessed.then_some(self.guesses),
            requests,
            left_out: self.left_out,
        }
    }
}

impl Class {
    fn add(&mut self, kept: Kept, room: Room) {
        self.requests.add_request(&kept, room.of(MAX_REQUESTS));
        self.totals.add(&kept.execution);
        self.sample.add(kept, room);
    }
}
