//! Compares single executions with their replays.
//!
//! What the request and the recorded replies decide must come out the same in each execution. What
//! the model leaves to chance must come out the same on average.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Aggregate, Aggregation, Behaviour, Expr, Location, Model, Overlap, Payload};
use seffer_proto::{Aspect, Name, OperationId, Scalar, Shape, Value, Variable};

use super::deviation::{Statistics, TOLERANCE, Weights};
use super::overlap::Overlaps;
use super::replay::{Run, agree, values};
use super::sites::CallSites;
use super::{Comparison, Deviation, FEW_BYTES, Quantity, Sent, TraceKind};
use crate::execution::{Execution, seconds};
use crate::features::is_list_len;
use crate::hash::splitmix64;

/// The number of runs that give the mean and variance of what is left to chance.
const RUNS: u64 = 12;
/// A certain count may be off by this much per execution, as some calls always fail or are retried.
const RARE_EVENT: f64 = 0.02;

/// The replays of some executions of one operation.
pub(crate) struct Replays<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    pub(crate) sites: CallSites<'a>,
    /// The call sites that a recorded call was paired with.
    pub(crate) visited: BTreeSet<Name>,
    judged: Weights,
    quantities: BTreeMap<Quantity, Statistics>,
    own_time: Statistics,
    overlaps: Overlaps,
}

impl<'a> Replays<'a> {
    /// Replays `executions`. One is skipped if an input lies in the gap around a threshold, or if a
    /// list in its request was not recorded whole.
    pub(crate) fn of<'e>(
        model: &'a Model,
        behaviour: &'a Behaviour,
        executions: impl IntoIterator<Item = &'e Execution>,
        seed: u64,
    ) -> Self {
        let mut replays = Self {
            model,
            behaviour,
            sites: CallSites::of(behaviour),
            visited: BTreeSet::new(),
            judged: Weights::default(),
            quantities: BTreeMap::new(),
            own_time: Statistics::default(),
            overlaps: Overlaps::default(),
        };
        for execution in executions {
            if let Some(runs) = replays.run(execution, seed) {
                replays.add(execution, &runs);
            }
        }
        replays
    }

    /// How many executions were compared.
    pub(crate) fn judged(&self) -> u64 {
        self.judged.count
    }

    pub(crate) fn own_time(&self) -> Deviation {
        self.own_time.deviation(self.judged, TraceKind::Own)
    }

    pub(crate) fn overlaps(&self) -> Vec<Overlap> {
        self.overlaps.shares()
    }

    pub(crate) fn comparison(&self, trace: TraceKind) -> Comparison {
        let deviation = |(quantity, seen): (&Quantity, &Statistics)| {
            (quantity.clone(), seen.deviation(self.judged, trace))
        };
        let mut deviations: BTreeMap<_, _> = self.quantities.iter().map(deviation).collect();
        // The stored overlaps are taken from the model's own trace, so only a fresh one can differ.
        if matches!(trace, TraceKind::Fresh { .. }) {
            deviations.extend(self.overlaps.deviations(self.behaviour, self.judged()));
        }
        deviations
    }

    /// Whether an aggregate or a list expression reads more of a reply of `callee` than the totals of a capped list.
    fn needs_elements_of(&self, callee: &OperationId) -> bool {
        let reply = Location::Reply(callee.clone());
        let steps = self.behaviour.walk().filter(|step| step.action.list().is_some());
        let clauses = steps.flat_map(|step| step.action.formulas()).filter_map(|it| it.rule.expr());
        if clauses.flat_map(Expr::variables).any(|it| self.behaviour.resolve(it.clone()).0 == reply)
        {
            return true;
        }
        let formulas = self.behaviour.walk().flat_map(|step| step.action.formulas());
        let mut inputs = formulas.filter_map(|formula| formula.rule.expr()).flat_map(Expr::inputs);
        inputs.any(|input| {
            let Some(Aggregate { op, term, filter }) = input.as_aggregate() else { return false };
            let is_total = matches!(op, Aggregation::Sum | Aggregation::Count)
                && matches!((term, filter), (Expr::Variable(_), None));
            let mut variables = input.variables().into_iter();
            !is_total && variables.any(|it| self.behaviour.resolve(it.clone()).0 == reply)
        })
    }

    /// Replays an execution once, or several times if chance has a say.
    fn run(&self, execution: &Execution, seed: u64) -> Option<Vec<Run>> {
        let mut capped = execution.children.iter().filter(|call| call.reply.is_capped());
        if execution.call.request.is_capped()
            || capped.any(|call| self.needs_elements_of(&call.operation))
        {
            return None;
        }
        let mut runs: Vec<Run> = Vec::new();
        for nth in 0..RUNS {
            let seed = splitmix64(seed, u64::from(execution.number) * RUNS + nth);
            let run = Run::of(self.model, self.behaviour, &self.sites, execution, seed)?;
            if run.replay.is_near_threshold {
                return None;
            }
            let is_random = run.replay.is_random;
            runs.push(run);
            if !is_random {
                break;
            }
        }
        Some(runs)
    }

    fn add(&mut self, execution: &Execution, runs: &[Run]) {
        self.judged.add(execution.weight);
        let own_time = execution.own_intervals().map(|time| seconds(time.end - time.start)).sum();
        let expected: Vec<f64> = runs.iter().map(|run| run.replay.own_seconds).collect();
        self.own_time.add_random(&expected, own_time, execution.weight);
        for Run { replay, partners, .. } in runs {
            let paired = replay.calls.iter().zip(partners).filter(|(_, partner)| partner.is_some());
            self.visited.extend(paired.map(|(call, _)| call.site.clone()));
        }
        // Calls that were not made cannot overlap.
        if let Some(run) = runs.iter().find(|run| run.partners.iter().all(Option::is_some)) {
            self.overlaps.add(&run.replay, execution);
        }

        let modelled = self.sites.calls.iter().map(|site| &site.call.operation);
        let recorded = execution.children.iter().map(|call| &call.operation);
        for callee in modelled.chain(recorded).collect::<BTreeSet<_>>() {
            self.add_calls(callee, execution, runs);
            self.add_arguments(callee, execution, &runs[0]);
        }
        self.add_status(execution, runs);
        self.add_reply_fields(execution, runs);
        self.add_reply_bytes(execution, runs);
    }

    fn statistics(&mut self, quantity: Quantity) -> &mut Statistics {
        self.quantities.entry(quantity).or_default()
    }

    fn add_calls(&mut self, callee: &OperationId, execution: &Execution, runs: &[Run]) {
        let recorded = execution.children.iter().filter(|call| call.operation == *callee);
        let seen = Sent::of(recorded.map(|call| &*call.request));
        let replayed = |run: &Run| {
            let calls = run.replay.calls.iter().filter(|call| call.operation == *callee);
            Sent::of(calls.map(|call| &call.request))
        };
        let is_tied_otherwise = runs[0].is_tied_otherwise;
        let runs: Vec<Sent> = runs.iter().map(replayed).collect();
        let sites = || self.sites.of_callee(callee);
        let is_certain = !is_tied_otherwise && sites().all(|site| !site.path.is_random);
        let is_size_certain = sites().all(|site| self.sites.decides_size(&site.call.arguments));

        let counts: Vec<f64> = runs.iter().map(|run| run.messages).collect();
        let calls = self.statistics(Quantity::Calls(callee.clone()));
        add_count(calls, &counts, seen.messages, is_certain, execution.weight);
        let bytes = self.statistics(Quantity::RequestBytes(callee.clone()));
        add_bytes(bytes, &runs, seen, is_certain && is_size_certain, execution.weight);
    }

    fn add_arguments(&mut self, callee: &OperationId, execution: &Execution, run: &Run) {
        let sites: Vec<_> = self.sites.of_callee(callee).collect();
        // Calls that are up to chance can be paired only if there is no choice.
        let is_only_call = matches!(sites[..], [site] if !site.path.repeats());
        if run.is_tied_otherwise || !is_only_call && sites.iter().any(|site| site.path.is_random) {
            return;
        }
        let message = self.model.types(callee).0;
        let mut pairs: BTreeMap<&Variable, Vec<[&Value; 2]>> = BTreeMap::new();
        for (call, partner) in run.replay.calls.iter().zip(&run.partners) {
            let site = sites.iter().find(|site| site.call.name == call.site);
            let (Some(site), Some(partner)) = (site, partner) else { continue };
            for target in self.judged_fields(message, &site.call.arguments) {
                let recorded = &execution.children[*partner].request;
                pairs.entry(target).or_default().push([&call.request, recorded]);
            }
        }
        for (target, pairs) in pairs {
            let argument = self.statistics(Quantity::Argument(callee.clone(), target.clone()));
            add_field(argument, target, &pairs, execution.weight);
        }
    }

    fn add_status(&mut self, execution: &Execution, runs: &[Run]) {
        let seen = &execution.call.status;
        let is_certain = self.sites.decides_status() && !runs[0].is_tied_otherwise;
        let statuses = runs.iter().map(|run| &run.replay.status).chain([seen]);
        for error in statuses.filter(|status| !status.is_ok()).collect::<BTreeSet<_>>() {
            let expected: Vec<f64> =
                runs.iter().map(|run| f64::from(run.replay.status == *error)).collect();
            let status = self.statistics(Quantity::Status(*error));
            add_count(status, &expected, f64::from(seen == error), is_certain, execution.weight);
        }
    }

    fn add_reply_fields(&mut self, execution: &Execution, runs: &[Run]) {
        let seen = &execution.call;
        let replay = &runs[0].replay;
        let Some(reply) = &replay.reply else { return };
        // A reply may hold any of the elements that were tied.
        if replay.has_ties
            || !self.sites.decides_status()
            || seen.failed()
            || replay.status != seen.status
        {
            return;
        }
        // Which return was taken is not known, so a field must be certain in all that have it.
        let message = self.model.types(&self.behaviour.operation).1;
        let replies: Vec<&Payload> = self.sites.returns.iter().map(|site| site.reply).collect();
        let mut targets = BTreeSet::new();
        for reply in &replies {
            targets.extend(self.judged_fields(message, reply));
        }
        for field in replies.iter().flat_map(|reply| &reply.fields) {
            if !self.sites.is_certain(field) {
                targets.remove(&field.target);
            }
        }
        for target in targets {
            let field = self.statistics(Quantity::Reply(target.clone()));
            add_field(field, target, &[[reply, &seen.reply]], execution.weight);
        }
    }

    /// A reply from hidden state, as a database's is, may differ between recordings. Its size is
    /// judged only where it leaves the system, and only a doubling counts.
    fn add_reply_bytes(&mut self, execution: &Execution, runs: &[Run]) {
        let replies = runs.iter().filter(|run| run.replay.status == execution.call.status);
        let replies = replies.filter_map(|run| run.replay.reply.as_deref());
        let expected: Vec<Sent> = replies.map(|reply| Sent::of([reply])).collect();
        let is_certain = self.sites.decides_status()
            && !runs[0].replay.has_ties
            && self.sites.returns.iter().all(|site| self.sites.decides_size(site.reply));
        let is_judged = is_certain || self.behaviour.outside_rate > 0.0;
        if !is_judged || expected.is_empty() || execution.call.failed() {
            return;
        }
        let bytes = self.statistics(Quantity::ReplyBytes);
        let seen = Sent::of([&*execution.call.reply]);
        add_bytes(bytes, &expected, seen, is_certain, execution.weight);
        if !is_certain {
            let mean =
                expected.iter().map(|reply| reply.bytes).sum::<f64>() / expected.len() as f64;
            bytes.allow(mean, execution.weight);
        }
    }

    /// The certain fields of a message, except for the lengths of strings, which count as bytes,
    /// and their fingerprints, which differ between taps that have different keys.
    fn judged_fields(&self, message: &str, payload: &'a Payload) -> Vec<&'a Variable> {
        let is_byte_count = |target: &Variable| {
            matches!(target.aspect, Aspect::Size | Aspect::Len)
                && !is_list_len(&self.model.schema, message, target)
        };
        let is_fingerprint = |target: &Variable| {
            let field = self.model.schema.field_at(message, target.path.segments());
            target.aspect == Aspect::Value
                && field.is_some_and(|field| matches!(field.shape, Shape::Text | Shape::Bytes))
        };
        let targets = self.sites.certain_fields(payload).map(|field| &field.target);
        targets.filter(|target| !is_byte_count(target) && !is_fingerprint(target)).collect()
    }
}

fn add_count(to: &mut Statistics, runs: &[f64], seen: f64, is_certain: bool, weight: f64) {
    if is_certain {
        to.add_certain(runs[0], seen, runs[0] != seen, weight);
        to.allow(RARE_EVENT, weight);
    } else {
        to.add_random(runs, seen, weight);
    }
}

fn add_bytes(to: &mut Statistics, runs: &[Sent], seen: Sent, is_certain: bool, weight: f64) {
    let slack = FEW_BYTES * seen.messages;
    if is_certain {
        let expected = runs[0].bytes;
        let differs = (seen.bytes - expected).abs() > TOLERANCE * expected + slack;
        to.add_certain(expected, seen.bytes, differs, weight);
    } else {
        let runs: Vec<f64> = runs.iter().map(|run| run.bytes).collect();
        to.add_random(&runs, seen.bytes, weight);
    }
    to.allow(slack, weight);
}

/// Compares one field in `pairs` of a replayed and a recorded message.
fn add_field(to: &mut Statistics, target: &Variable, pairs: &[[&Value; 2]], weight: f64) {
    let pairs: Vec<[Vec<Scalar>; 2]> =
        pairs.iter().map(|pair| pair.map(|message| values(message, target))).collect();
    let total = |side: usize| {
        let numbers = pairs.iter().flat_map(|pair| &pair[side]).map(Scalar::number);
        numbers.filter(|number| number.is_finite()).sum()
    };
    let differs = pairs.iter().any(|[replayed, recorded]| !agree(replayed, recorded));
    to.add_certain(total(0), total(1), differs, weight);
}
