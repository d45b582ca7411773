//! Checks whether fresh recordings still behave as a model says.
//!
//! Each execution is replayed through its behaviour, with the replies that it really got. So the
//! workload and the callees' answers may differ from those that the model was learned from.

use std::collections::BTreeSet;

use itertools::{Itertools, izip};
use rayon::prelude::*;
use seffer_model::units::count;
use seffer_model::{Action, Behaviour, Doubt, Expr, Model, Payload, Topic};
use seffer_proto::{Aspect, Name, OperationId, Schema, Status, Variable};

use super::comparison::{
    CallSites, Comparison, Deviation, Quantity, Replays, TraceKind, listed, significant,
};
use crate::LearnError;
use crate::sampling::{Observations, ObservedOperation};

/// The outcome of a check.
#[derive(Clone, Debug, Default)]
pub struct CheckResult {
    /// A result for each of the model's behaviours.
    pub operations: Vec<OperationCheck>,
    /// The recorded operations that the model lacks.
    pub unknown: Vec<OperationId>,
}

/// How one behaviour compares.
#[derive(Clone, Debug)]
pub struct OperationCheck {
    /// The operation whose behaviour it is.
    pub operation: OperationId,
    /// Whether it is called from outside, in the model or in the recordings.
    pub is_entry: bool,
    /// How many executions were judged.
    pub executions: u64,
    /// How many of the recorded executions could not be judged.
    pub left_out: u64,
    /// How many were recorded.
    pub recorded: u64,
    /// How many executions it takes to show that its calls have doubled or no longer overlap. It is
    /// `None` if these requests lead to no call.
    pub needed: Option<u64>,
    /// Whether the model would have to be learned from that many executions as well.
    pub needs_larger_model: bool,
    /// What the behaviour does differently now.
    pub changes: Vec<Change>,
    /// The loops and branches that no execution was seen in, worded for the user.
    pub not_exercised: Vec<String>,
    /// The doubts of the model and of the recordings that weaken this judgement.
    pub warnings: Vec<String>,
    /// The mean own time that the model gives these executions.
    pub expected_seconds: f64,
    /// The mean own time that they took.
    pub seconds: f64,
}

/// Something that a behaviour does differently now.
#[derive(Clone, Debug)]
pub struct Change {
    /// What has changed, such as `calls of db.Store/Put`.
    pub subject: String,
    /// The model's formula for it.
    pub was: String,
    /// The formula that is learned from the recordings.
    pub now: String,
    /// The mean per execution, by the model.
    pub expected: f64,
    /// The mean that was recorded.
    pub seen: f64,
    /// How many executions contradict the model; 0 if only the mean does.
    pub differing: u64,
    /// Whether there are fewer calls, bytes or errors than there were, and in no execution more.
    pub is_fewer: bool,
}

impl OperationCheck {
    /// Whether there were enough executions to show a doubling.
    pub fn is_conclusive(&self) -> bool {
        !self.needs_larger_model && self.needed.is_some_and(|needed| self.executions >= needed)
    }
}

/// Compares each of a model's behaviours with fresh recordings. A deviation is described with the
/// formulas of a new model, so `relearn` runs only if there is one.
pub(crate) fn check(
    model: &Model,
    observations: Observations,
    seed: u64,
    relearn: impl FnOnce(Observations) -> Result<Model, LearnError>,
) -> Result<CheckResult, LearnError> {
    let missing = missing_attributes(model, &observations);
    if !missing.is_empty() {
        return Err(LearnError::Attributes(missing));
    }
    let doubts = model.doubts();
    let judge = |behaviour| judge(model, behaviour, &doubts, &observations, seed);
    let (mut operations, comparisons): (Vec<_>, Vec<_>) =
        model.behaviours.par_iter().map(judge).unzip();
    let recorded = observations.operations.keys();
    let unknown = recorded.filter(|id| model.behaviour(id).is_none()).cloned().collect();
    let deviations: Vec<_> = comparisons.iter().map(significant).collect();
    if deviations.iter().any(|found| !found.is_empty()) {
        let fresh = relearn(observations)?;
        for (judgement, behaviour, found) in izip!(&mut operations, &model.behaviours, deviations) {
            let now = fresh.behaviour(&behaviour.operation).unwrap_or(behaviour);
            let sites = [behaviour, now].map(CallSites::of);
            judgement.changes.extend(found.into_iter().map(|found| change(model, &sites, found)));
        }
    }
    Ok(CheckResult { operations, unknown })
}

/// Replays the recorded executions of one behaviour.
fn judge(
    model: &Model,
    behaviour: &Behaviour,
    doubts: &[(&OperationId, Doubt)],
    observations: &Observations,
    seed: u64,
) -> (OperationCheck, Comparison) {
    let operation = &behaviour.operation;
    let nothing = ObservedOperation::default();
    let recorded = observations.operations.get(operation);
    let observed = recorded.unwrap_or(&nothing);
    let sample = observed.known().even.executions();
    let replays = Replays::of(model, behaviour, sample.iter().copied(), seed);
    let comparison = replays.comparison(TraceKind::Fresh { learned: behaviour.executions });

    let known = observed.known().seen;
    let skipped = known * (sample.len() as u64 - replays.judged()) / sample.len().max(1) as u64;
    let mut warnings = Vec::new();
    if recorded.is_some() {
        warnings = step_warnings(operation, observations, skipped, doubts);
    }
    warnings.extend(rare_contradictions(model, &comparison, replays.judged()));

    let (needed, needs_larger_model) = needed(behaviour, &comparison);
    let own_time = replays.own_time();
    let judgement = OperationCheck {
        operation: operation.clone(),
        is_entry: behaviour.outside_rate > 0.0 || observed.outside_weight > 0.0,
        executions: replays.judged(),
        left_out: observed.left_out.executions + skipped,
        recorded: observed.executions(),
        needed,
        needs_larger_model,
        changes: new_unattributed(model, operation, observations),
        not_exercised: not_exercised(&replays, &comparison),
        warnings,
        expected_seconds: own_time.expected,
        seconds: own_time.seen,
    };
    (judgement, comparison)
}

/// The doubts about the steps of a recorded operation, in the recordings and in the model.
fn step_warnings(
    operation: &OperationId,
    observations: &Observations,
    skipped: u64,
    model_doubts: &[(&OperationId, Doubt)],
) -> Vec<String> {
    let observed = &observations.operations[operation];
    let mut fresh = Vec::from_iter(observed.left_out.doubt(observed.known().seen));
    fresh.extend(observations.doubts(operation, observed));
    if skipped > 0 {
        let reason =
            "an input lies in the gap around a threshold, or a list was too long to record";
        fresh.push(Doubt::left_out(skipped, observed.executions(), reason));
    }
    let fresh = fresh.iter().map(|doubt| ("these traces", doubt));
    let stored = model_doubts.iter().filter(|(of, _)| *of == operation);
    let all = fresh.chain(stored.map(|(_, doubt)| ("the model", doubt)));
    let all = all.filter(|(_, doubt)| doubt.about == Topic::Steps);
    all.map(|(source, doubt)| format!("in {source}, {doubt}")).collect()
}

/// A warning for each count or status that some executions contradict, but too few for a change.
fn rare_contradictions(model: &Model, comparison: &Comparison, judged: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    for (quantity, deviation) in comparison {
        if matches!(quantity, Quantity::Calls(_) | Quantity::Status(_))
            && deviation.contradictions > 0
            && !deviation.is_significant()
        {
            warnings.push(format!(
                "{} of {} contradict the model on {}, which is too few to be a change",
                deviation.contradictions,
                count(judged, "execution"),
                quantity.describe(model)
            ));
        }
    }
    warnings
}

/// Calls that the component of `operation` now makes outside any request, for most of its requests.
fn new_unattributed(model: &Model, operation: &OperationId, seen: &Observations) -> Vec<Change> {
    let component = &operation.component;
    let served = seen.operations.iter().filter(|(served, _)| served.component == *component);
    let executions = served.map(|(served, seen)| (seen.executions(), served));
    // The change is reported once, under the component's busiest operation.
    if executions.clone().max().is_none_or(|(_, busiest)| busiest != operation) {
        return Vec::new();
    }
    let executions: u64 = executions.map(|(executions, _)| executions).sum();
    let is_new = |callee: &OperationId| {
        let mut known = model.background.iter();
        !known.any(|known| known.caller.as_ref() == Some(component) && known.operation == *callee)
    };
    let frequent = seen.unattributed.calls(component).filter(|(_, calls)| 2 * calls > executions);
    let change = |(callee, calls): (&OperationId, u64)| Change {
        subject: format!("calls of {} outside any request", model.abbreviated_label(callee)),
        was: "none".to_owned(),
        now: calls.to_string(),
        expected: 0.0,
        seen: calls as f64 / executions as f64,
        differing: 0,
        is_fewer: false,
    };
    frequent.filter(|(callee, _)| is_new(callee)).map(change).collect()
}

/// How many executions it takes to show a doubling in the callees that get most of the calls, and a
/// loss of concurrency. Also returns whether the model would need as many.
fn needed(behaviour: &Behaviour, comparison: &Comparison) -> (Option<u64>, bool) {
    if behaviour.calls().next().is_none() {
        return (Some(1), false);
    }
    let counts = comparison.iter().filter(|(quantity, _)| matches!(quantity, Quantity::Calls(_)));
    let mut counts: Vec<&Deviation> = counts.map(|(_, deviation)| deviation).collect();
    counts.sort_by_key(|count| (count.needs_larger_model, count.needed.unwrap_or(u64::MAX)));
    let all: f64 = counts.iter().map(|count| count.expected).sum();
    let mut covered = 0.0;
    let median = counts.into_iter().find(|count| {
        covered += count.expected;
        covered > all / 2.0
    });
    let Some(median) = median else { return (None, false) };
    let overlaps =
        comparison.iter().filter(|(quantity, _)| matches!(quantity, Quantity::Overlap(..)));
    let for_overlaps = overlaps.filter_map(|(_, overlap)| overlap.needed).max().unwrap_or(1);
    (median.needed.map(|needed| needed.max(for_overlaps)), median.needs_larger_model)
}

/// The span attributes that decide the calls of a recorded operation, but that no span has.
fn missing_attributes(model: &Model, observations: &Observations) -> Vec<String> {
    fn attributes(schema: &Schema) -> BTreeSet<&Name> {
        let messages = schema.messages.values().filter(|shape| shape.attributes);
        messages.flat_map(|shape| &shape.fields).map(|field| &field.name).collect()
    }
    let lacking = &attributes(&model.schema) - &attributes(&observations.schema);
    let recorded =
        model.behaviours.iter().filter(|b| observations.operations.contains_key(&b.operation));
    let controls = recorded.flat_map(Behaviour::walk).map(|step| &step.action);
    let controls = controls.filter(|action| !matches!(action, Action::Return { .. }));
    let read = controls.flat_map(Action::deciding_variables);
    let read: BTreeSet<Name> = read.filter_map(|variable| variable.path.leaf().cloned()).collect();
    lacking.into_iter().filter(|name| read.contains(*name)).map(Name::to_string).collect()
}

/// Describes a deviation. `sites` are those of the model's behaviour and of the newly learned one.
fn change(
    model: &Model,
    sites: &[CallSites; 2],
    (quantity, deviation): (&Quantity, &Deviation),
) -> Change {
    let [was, now] = match quantity {
        Quantity::Overlap(_, None) => ["not waited for", "waited for"].map(String::from),
        Quantity::Overlap(..) => ["at the same time", "one after another"].map(String::from),
        _ => sites.each_ref().map(|sites| formula(quantity, sites)),
    };
    let is_amount = match quantity {
        Quantity::Argument(_, target) | Quantity::Reply(target) => target.aspect == Aspect::Len,
        Quantity::Overlap(..) => false,
        _ => true,
    };
    let Deviation { expected, seen, contradictions, excesses, .. } = *deviation;
    Change {
        subject: quantity.describe(model),
        was,
        now,
        expected,
        seen,
        differing: contradictions,
        is_fewer: is_amount && seen < expected && excesses == 0,
    }
}

/// The text of what a behaviour does about `quantity`.
fn formula(quantity: &Quantity, sites: &CallSites) -> String {
    let rules = |payloads: Vec<&Payload>, wanted: Option<&Variable>| {
        let fields = payloads.into_iter().flat_map(|payload| &payload.fields);
        let texts = fields.filter_map(|field| match wanted {
            Some(target) => (field.target == *target).then(|| field.value.rule.to_string()),
            None => (field.target.aspect == Aspect::Len).then(|| {
                format!("{} = {}", Expr::Variable(field.target.clone()), field.value.rule)
            }),
        });
        listed(texts.sorted().dedup(), "; ", "not modelled")
    };
    let arguments = |callee| sites.of_callee(callee).map(|site| &site.call.arguments).collect();
    let replies = || sites.returns.iter().map(|site| site.reply).collect();
    match quantity {
        Quantity::Calls(callee) => sites.count(callee),
        Quantity::Status(_) => sites.statuses(),
        Quantity::Argument(callee, target) => rules(arguments(callee), Some(target)),
        Quantity::RequestBytes(callee) => rules(arguments(callee), None),
        Quantity::Reply(target) => rules(replies(), Some(target)),
        Quantity::ReplyBytes => rules(replies(), None),
        Quantity::Overlap(..) | Quantity::MeanTime | Quantity::Percentile(_) => String::new(),
    }
}

/// The outermost loops and arms in which no call was paired and no error was seen.
fn not_exercised(Replays { sites, visited, .. }: &Replays, comparison: &Comparison) -> Vec<String> {
    let calls = sites.calls.iter().map(|site| (&site.path, visited.contains(&site.call.name)));
    let errors = sites.returns.iter().filter_map(|site| {
        let Expr::Category(name) = site.status.rule.expr()? else { return None };
        let status = Status::from_name(name).filter(|status| !status.is_ok())?;
        let deviation = comparison.get(&Quantity::Status(status));
        Some((&site.path, deviation.is_some_and(|deviation| deviation.seen > 0.0)))
    });
    let paths: Vec<_> = calls.chain(errors).collect();
    let taken = paths.iter().filter(|(_, is_taken)| *is_taken);
    let entered: BTreeSet<_> = taken.flat_map(|(path, _)| &path.around).collect();
    let missed = paths
        .iter()
        .filter_map(|(path, _)| path.around.iter().find(|part| !entered.contains(part)));
    missed.sorted().dedup().map(|(_, text)| text.clone()).collect()
}
