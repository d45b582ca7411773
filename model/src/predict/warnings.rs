//! The warnings that follow from a question, and from the doubts of the operations that it reaches.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use seffer_proto::{Path, Value, Variable};

use super::{Prediction, Question, Setting};
use crate::doubt::{Effect, Unexplained, first_of_each_effect};
use crate::{Behaviour, Binary, Expr, Formula, Model, Rule, Topic};

/// A doubt about a callee's time is passed on if the callee has this share of the response time.
const MIN_TIME_SHARE: f64 = 0.1;
/// A rate that differs from the recorded one by at most this share counts as the same.
const RATE_TOLERANCE: f64 = 0.25;
/// Own time is a good measure of CPU time if at least this share of it is CPU time.
const MOSTLY_CPU: f64 = 0.7;

/// The warnings about the values that the question puts into the request, by their subjects.
pub(super) fn about_request(
    behaviour: &Behaviour,
    question: &Question,
) -> BTreeMap<String, String> {
    let mut uncovered = BTreeMap::new();
    let mut set = Vec::new();
    for parameter in question.settings.iter().filter_map(Setting::fixed) {
        uncovered.extend(behaviour.coverage.check_setting(&parameter.target, &parameter.value));
        set.push(&parameter.target);
    }
    if let Some(request) = &question.request {
        let mut in_request = BTreeMap::new();
        behaviour.coverage.check_value(&Path::default(), request, &mut in_request);
        uncovered.extend(in_request);
    }
    let mut warnings: BTreeMap<String, String> =
        uncovered.into_iter().map(|(name, text)| (format!("range of {name}"), text)).collect();
    if !set.is_empty() {
        warnings.extend(set_alone(behaviour, &set).map(|text| ("set alone".to_owned(), text)));
    }
    if question.request.as_ref().is_some_and(Value::is_capped) {
        let text = "a list in the request is too long to follow each element, so its later \
                    elements are taken to be like the first";
        warnings.insert("long list".to_owned(), text.to_owned());
    }
    warnings
}

/// The warnings about the operations that `prediction` reaches. `evaluated` has the doubtful
/// formulas that any of its runs evaluated.
pub(super) fn about_operations(
    model: &Model,
    question: &Question,
    prediction: &Prediction,
    evaluated: &HashSet<*const Formula>,
) -> Vec<String> {
    let callees = prediction.operations.keys().filter(|callee| **callee != question.operation);
    let reached = [&question.operation].into_iter().chain(callees);
    let reached: Vec<&Behaviour> = reached.filter_map(|id| model.behaviour(id)).collect();

    // If all runs ended alike, no noisy value has crossed a threshold, so its noise is harmless.
    let is_one_outcome = prediction.statuses.len() == 1
        && prediction.operations.values().all(|load| load.calls.fract() == 0.0);
    let matters = |Unexplained { formula, effect, .. }: &&Unexplained| {
        let is_noisy = matches!(formula.rule, Rule::Noisy { .. });
        let is_harmless = *effect == Effect::FeedsDecision && is_noisy && is_one_outcome;
        // An overfit formula matters even if no run reached it: the steps around it may be wrong.
        *effect == Effect::Overfit
            || evaluated.contains(&std::ptr::from_ref(*formula)) && !is_harmless
    };

    let mut warnings = Vec::new();
    for (behaviour, unexplained) in reached.iter().zip(&Unexplained::find(model, &reached)) {
        let mut doubts = behaviour.doubts.clone();
        doubts.retain(|doubt| affects(doubt.about, behaviour, question, prediction));
        if behaviour.operation == question.operation {
            doubts.extend(behaviour.too_few_executions());
        }
        doubts.extend(first_of_each_effect(unexplained.iter().filter(matters)));
        warnings.extend(doubts.iter().map(|doubt| model.warning(&behaviour.operation, doubt)));
    }
    if let Some(rate) = question.rate {
        warnings.extend(about_cpu(&reached, rate, question.is_novel()));
    }
    warnings
}

/// The warnings about the CPU time at `rate`. `reached` begins with the entry operation.
fn about_cpu(reached: &[&Behaviour], rate: f64, is_novel: bool) -> Vec<String> {
    let components = |test: fn(&Behaviour) -> bool| {
        let behaviours = reached.iter().filter(|behaviour| test(behaviour));
        let names: BTreeSet<&str> = behaviours.map(|it| &*it.operation.component).collect();
        Vec::from_iter(names).join(", ")
    };
    let mut warnings = Vec::new();
    // CPU time that includes idling is right only at the recorded rate.
    let never_idle = components(|behaviour| behaviour.cpu_includes_idling);
    let recorded = reached[0].outside_rate;
    if !never_idle.is_empty() && (rate - recorded).abs() > RATE_TOLERANCE * recorded {
        warnings.push(format!(
            "the recording never showed {never_idle} idle, so the cores of each are scaled as if \
             requests caused all its CPU time; record a few idle seconds too"
        ));
    }
    // CPU time is read for the recorded mix of requests. Own time that is mostly waiting says
    // little about how much of it each request takes.
    let waiting = components(|it| it.cpu_share.is_some_and(|share| share < MOSTLY_CPU));
    if !waiting.is_empty() && is_novel {
        warnings.push(format!(
            "the CPU time of {waiting} was read for the recorded requests, and is taken to grow \
             with own time, of which much is waiting; record such requests alone to be sure"
        ));
    }
    warnings
}

/// A warning if a decision compares two fields, as in `have < want`, and only one of them is set.
/// The request classes keep the outcome of such a comparison by making one field a constant, so the
/// other field's values mean nothing alone.
fn set_alone(behaviour: &Behaviour, set: &[&Variable]) -> Option<String> {
    let fields = || behaviour.requests.iter().flat_map(|class| &class.request.fields);
    let is_field = |variable: &Variable| fields().any(|field| field.target == *variable);
    let is_constant = |variable: &Variable| {
        let mut own = fields().filter(|field| field.target == *variable);
        own.all(|it| matches!(&it.value.rule, Rule::Exact(expr) if expr.literal().is_some()))
    };
    let formulas = behaviour
        .walk()
        .flat_map(|step| step.action.decisions())
        .filter_map(|formula| formula.rule.expr());
    formulas.flat_map(Expr::subexpressions).find_map(|part| {
        if !matches!(part, Expr::Binary(op, ..) if op.is_comparison() || *op == Binary::Sub) {
            return None;
        }
        let read: Vec<&Variable> = part.variables().into_iter().filter(|v| is_field(v)).collect();
        let other = read.iter().find(|variable| !set.contains(variable))?;
        if !read.iter().any(|v| set.contains(v)) || !read.iter().any(|v| is_constant(v)) {
            return None;
        }
        let other = Expr::Variable((*other).clone());
        Some(format!(
            "the model keeps how `{part}` came out in the recording, and not the values of \
             {other}; set that too"
        ))
    })
}

/// Whether a doubt of `behaviour` about `topic` affects the prediction.
fn affects(
    topic: Topic,
    behaviour: &Behaviour,
    question: &Question,
    prediction: &Prediction,
) -> bool {
    let is_entry = behaviour.operation == question.operation;
    match topic {
        Topic::Steps => true,
        Topic::Workload => is_entry && question.request.is_none(),
        Topic::Load => question.rate.is_some(),
        Topic::Time => {
            let calls = prediction.operations.get(&behaviour.operation).map_or(0.0, |l| l.calls);
            is_entry || calls * behaviour.mean_seconds >= MIN_TIME_SHARE * prediction.seconds
        }
    }
}
