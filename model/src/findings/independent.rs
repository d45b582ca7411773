//! Finds calls that are made in turn, though none of them reads anything of another.
//!
//! A call counts as independent only if the model shows where all its arguments come from. A step
//! that may return keeps the order of all around it, and so does a statement that writes.

use std::collections::BTreeSet;

use seffer_proto::route::RequestLine;
use seffer_proto::{Aspect, Name, OperationId, Path};

use super::cost::{Estimator, seconds_of};
use super::{Finding, FindingKind, walk};
use crate::units::{count, seconds};
use crate::{Action, Behaviour, Call, Domain, Formula, Model, Payload, Step};

/// A finding saves at least this share of the response time, and at least so many seconds.
const MIN_SHARE: f64 = 0.05;
const MIN_SECONDS: f64 = 0.5e-3;
/// The formula lists at most so many times.
const MAX_LISTED: usize = 8;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let behaviour = estimator.behaviour;
    let inner = behaviour.walk().flat_map(|step| step.action.blocks());
    let blocks = [&behaviour.steps].into_iter().chain(inner);
    let groups = blocks.flat_map(|block| groups(estimator.model, block));
    groups.filter_map(|group| describe(estimator, &group)).collect()
}

/// The runs of two or more steps of `block` that make calls and could overlap.
fn groups<'a>(model: &Model, block: &'a [Step]) -> Vec<Vec<&'a Step>> {
    let mut groups = vec![Vec::new()];
    // The names that hold anything from the calls of the last group.
    let mut results: BTreeSet<&Name> = BTreeSet::new();
    // The lengths of the strings in their replies that are known by nothing else.
    let mut lengths: BTreeSet<u64> = BTreeSet::new();
    for step in block {
        let calls = || walk(step).filter_map(|inner| inner.action.as_call());
        let makes_calls = calls().next().is_some();
        let mut decisive = walk(step).filter(|inner| !matches!(inner.action, Action::Work { .. }));
        let reads_results =
            decisive.any(|it| it.action.names_read().any(|name| results.contains(name)));
        let may_read = walk(step).any(|inner| has_unknown_sources(model, &inner.action))
            || calls()
                .flat_map(|call| fixed_lengths(&call.arguments))
                .any(|it| lengths.contains(&it));
        let keeps_order = walk(step).any(|inner| matches!(inner.action, Action::Return { .. }))
            || Step::any_breaks(std::slice::from_ref(step))
            || calls().any(|call| is_write(&call.operation));

        if keeps_order || makes_calls && (reads_results || may_read) {
            groups.push(Vec::new());
            results.clear();
            lengths.clear();
        }
        if makes_calls && !keeps_order {
            groups.last_mut().expect("there is one from the start").push(step);
            let callees = calls().filter_map(|call| model.behaviour(&call.operation));
            for inner in callees.flat_map(Behaviour::walk) {
                if let Action::Return { reply, .. } = &inner.action {
                    lengths.extend(fixed_lengths(reply));
                }
            }
        }
        if !keeps_order && (makes_calls || reads_results || may_read) {
            results.extend(walk(step).flat_map(|inner| names_bound(&inner.action)));
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// The lengths of the strings and lists in `message` that are always as long, and are no copies. A
/// request may have one from a reply without the model showing it.
fn fixed_lengths(message: &Payload) -> impl Iterator<Item = u64> {
    let is_copy = |path: &Path| {
        let mut values = message.fields.iter().filter(|it| it.target.aspect == Aspect::Value);
        values.any(|field| field.target.path == *path && !field.value.rule.is_independent())
    };
    let lengths = message.fields.iter().filter(|field| field.target.aspect == Aspect::Len);
    let own = lengths.filter(move |field| !is_copy(&field.target.path));
    own.filter_map(|field| Some(field.value.rule.expr()?.literal()?.number() as u64))
        .filter(|it| *it > 0)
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
        Action::Call(call) if model.is_from_spans(&call.operation) => {
            let fields = &call.arguments.fields;
            // A span shows little of its request, unless the route is all there is to it.
            let route = RequestLine::parse(call.operation.short_method());
            let is_plain =
                route.is_some_and(|it| it.method == "GET" && it.variables().next().is_none());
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

/// Whether `operation` is a statement of SQL that changes data, or delimits a transaction.
fn is_write(operation: &OperationId) -> bool {
    const VERBS: [&str; 13] = [
        "INSERT",
        "UPDATE",
        "DELETE",
        "MERGE",
        "UPSERT",
        "REPLACE",
        "BEGIN",
        "START",
        "COMMIT",
        "ROLLBACK",
        "SAVEPOINT",
        "MULTI",
        "EXEC",
    ];
    let name = operation.short_method();
    // A method of gRPC may be called `Insert`, but has no space and is not in capitals.
    let is_verb = |verb: &&str| match name.split_once(' ') {
        Some((first, _)) => first.eq_ignore_ascii_case(verb),
        None => name == *verb,
    };
    RequestLine::parse(name).is_none() && VERBS.iter().any(is_verb)
}

fn describe(estimator: &Estimator, group: &[&Step]) -> Option<Finding> {
    let now = estimator.now()?;
    let times: Vec<f64> = group.iter().map(|step| now.of_step(step).seconds).collect();
    let saving = times.iter().sum::<f64>() - times.iter().copied().fold(0.0, f64::max);
    if saving < MIN_SECONDS.max(MIN_SHARE * now.seconds()) {
        return None;
    }
    let in_group = |breakdown: &_| seconds_of(group, breakdown);
    let behaviour = estimator.behaviour;
    let mut finding =
        Finding::new(FindingKind::IndependentCalls, behaviour, group, estimator.cost(in_group)?);
    let are_calls = group.iter().all(|step| step.action.as_call().is_some());
    let steps = count(group.len() as u64, if are_calls { "call" } else { "step" });
    finding.title = format!("{steps} in turn that read nothing of each other");
    let mut listed: Vec<String> = times.iter().take(MAX_LISTED).map(|it| seconds(*it)).collect();
    listed.extend((times.len() > MAX_LISTED).then(|| "…".to_owned()));
    finding.formula = format!("{} in place of max({})", listed.join(" + "), listed.join(", "));
    finding.saving = Some(saving);
    let loops = group.iter().flat_map(|step| walk(step));
    finding.tenfold = estimator.tenfold(&estimator.inputs_of(loops), in_group);
    finding.evidence = format!(
        "their arguments and guards come from elsewhere in {}",
        count(behaviour.executions, "execution")
    );
    finding.advice = "start them together, unless their effects must happen in order".to_owned();
    Some(finding)
}
