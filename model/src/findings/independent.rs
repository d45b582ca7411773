//! Finds calls that are made in turn, though none of them reads anything of another.
//!
//! A call counts as independent only if the model shows where all its arguments come from. A step
//! that may return keeps the order of all around it, and so does a call that writes or is in a
//! transaction.

use std::collections::BTreeSet;

use seffer_proto::route::RequestLine;
use seffer_proto::{Aspect, Name, Path};

use super::cost::{Estimator, seconds_of};
use super::effects::{in_transaction, is_write};
use super::{Finding, FindingKind, walk, with_loops};
use crate::units::{count, seconds};
use crate::{Action, Assignment, Behaviour, Call, Domain, Expr, Formula, Model, Step, StepId};

/// A finding saves at least this share of the response time, and at least so many seconds.
const MIN_SHARE: f64 = 0.05;
const MIN_SECONDS: f64 = 0.5e-3;
/// The formula lists at most so many times.
const MAX_LISTED: usize = 8;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let behaviour = estimator.behaviour;
    let inner = behaviour.walk().flat_map(|step| step.action.blocks());
    let blocks = [&behaviour.steps].into_iter().chain(inner);
    let in_transaction = in_transaction(behaviour);
    let groups = blocks.flat_map(|block| groups(estimator.model, block, &in_transaction));
    let groups = groups.map(|group| without_repeats(behaviour, group));
    groups.filter(|group| group.len() > 1).filter_map(|group| describe(estimator, &group)).collect()
}

/// Drops the calls that may repeat an earlier one, as those need not be made at all.
fn without_repeats<'a>(behaviour: &Behaviour, mut group: Vec<&'a Step>) -> Vec<&'a Step> {
    let mut called = BTreeSet::new();
    group.retain(|step| {
        let Some(Call { operation, .. }) = step.action.as_call() else { return true };
        called.insert(operation.clone())
            || behaviour.repeats.iter().all(|it| it.callee != *operation)
    });
    group
}

/// The runs of steps of `block` that make calls and could overlap.
fn groups<'a>(
    model: &Model,
    block: &'a [Step],
    in_transaction: &BTreeSet<&StepId>,
) -> Vec<Vec<&'a Step>> {
    let mut groups = vec![Vec::new()];
    // The names that hold anything from the calls of the last group.
    let mut results: BTreeSet<&Name> = BTreeSet::new();
    for step in block {
        let calls = || walk(step).filter_map(|inner| inner.action.as_call());
        let makes_calls = calls().next().is_some();
        let mut decisive = walk(step).filter(|inner| !matches!(inner.action, Action::Work { .. }));
        let reads_results =
            decisive.any(|it| it.action.names_read().any(|name| results.contains(name)));
        let may_read = walk(step).any(|inner| has_unknown_sources(model, &inner.action));
        let keeps_order = walk(step).any(|inner| matches!(inner.action, Action::Return { .. }))
            || Step::any_breaks(std::slice::from_ref(step))
            || calls().any(|call| is_write(&call.operation))
            || walk(step).any(|inner| in_transaction.contains(&inner.id));

        if keeps_order || makes_calls && (reads_results || may_read) {
            groups.push(Vec::new());
            results.clear();
        }
        if makes_calls && !keeps_order {
            groups.last_mut().expect("there is one from the start").push(step);
        }
        if !keeps_order && (makes_calls || reads_results || may_read) {
            results.extend(walk(step).flat_map(|inner| names_bound(&inner.action)));
        }
    }
    groups
}

/// Whether `call` sends a string that is always as long, and is no copy. It may be a constant, but
/// also a token or a hash from an earlier reply.
fn has_unknown_text(call: &Call) -> bool {
    let fields = &call.arguments.fields;
    let is_copy = |path: &Path| {
        let mut values = fields.iter().filter(|it| it.target.aspect == Aspect::Value);
        values.any(|field| field.target.path == *path && !field.value.rule.is_independent())
    };
    let is_list = |path: &Path| {
        fields.iter().any(|it| it.target.path.segments().starts_with(path.each().segments()))
    };
    fields.iter().any(|Assignment { target, value, .. }| {
        let length = value.rule.expr().and_then(Expr::literal).map(|length| length.number());
        target.aspect == Aspect::Len
            && length.is_some_and(|length| length > 0.0)
            && !is_copy(&target.path)
            && !is_list(&target.path)
    })
}

fn names_bound(action: &Action) -> Vec<&Name> {
    match action {
        Action::Call(Call { name, .. })
        | Action::Let { name, .. }
        | Action::List { name, .. }
        | Action::Update { name, .. } => vec![name],
        Action::Loop(repeated) => repeated.replies.iter().map(|list| &list.name).collect(),
        _ => Vec::new(),
    }
}

/// Whether the step may read an earlier reply in a way that the model does not show.
fn has_unknown_sources(model: &Model, action: &Action) -> bool {
    match action {
        Action::Call(call) if has_unknown_text(call) => true,
        Action::Call(call) if model.is_from_spans(&call.operation) => {
            let fields = &call.arguments.fields;
            // Without a tap, a query may be missing even from a route that has no placeholders.
            let route = RequestLine::parse(call.operation.short_method());
            let is_plain = has_seen_reply(model, call)
                && route.is_some_and(|it| it.method == "GET" && it.variables().next().is_none());
            fields.is_empty() && !is_plain || fields.iter().any(|field| field.value.is_doubtful())
        }
        Action::Call(call) => {
            let has_schema = !model.types(&call.operation).0.is_empty();
            !has_schema || call.arguments.formulas().any(Formula::is_doubtful)
        }
        Action::Loop(repeated) if matches!(repeated.domain, Domain::Until { .. }) => false,
        Action::Work { .. } => false,
        other => other.formulas().into_iter().any(Formula::is_doubtful),
    }
}

/// Whether anything is known of the content of the reply to `call`, as it is at a tap.
fn has_seen_reply(model: &Model, call: &Call) -> bool {
    let mut steps = model.behaviour(&call.operation).into_iter().flat_map(Behaviour::walk);
    steps.any(|step| matches!(&step.action, Action::Return { reply, .. } if reply.formulas().next().is_some()))
}

fn describe(estimator: &Estimator, group: &[&Step]) -> Option<Finding> {
    let now = estimator.now()?;
    let times: Vec<f64> = group.iter().map(|step| now.of_step(step).seconds).collect();
    let saving = times.iter().sum::<f64>() - times.iter().copied().fold(0.0, f64::max);
    if saving < MIN_SECONDS.max(MIN_SHARE * now.seconds()) {
        return None;
    }
    let mut steps = with_loops(&estimator.behaviour.steps).into_iter();
    let (_, around) = steps.find(|(step, _)| step.id == group[0].id)?;
    let inside = group.iter().flat_map(|step| walk(step));
    let inputs = estimator.inputs_of(around.into_iter().chain(inside));
    let in_group = |breakdown: &_| seconds_of(group, breakdown);
    let mut finding = estimator.finding(FindingKind::IndependentCalls, group, &inputs, in_group)?;
    let are_calls = group.iter().all(|step| step.action.as_call().is_some());
    let steps = count(group.len() as u64, if are_calls { "call" } else { "step" });
    finding.title = format!("{steps} in turn that read nothing of each other");
    let mut listed: Vec<String> = times.iter().take(MAX_LISTED).map(|it| seconds(*it)).collect();
    listed.extend((times.len() > MAX_LISTED).then(|| "…".to_owned()));
    finding.formula = format!("{} in place of max({})", listed.join(" + "), listed.join(", "));
    finding.saving = Some(saving);
    finding.evidence = format!(
        "in {}, none had a recorded argument or a guard that came from another",
        count(estimator.behaviour.executions, "execution")
    );
    finding.advice =
        "start them together, unless a header or an effect of one is needed for the next"
            .to_owned();
    Some(finding)
}
