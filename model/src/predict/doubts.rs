//! Collects the doubts that touch one prediction.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use seffer_proto::{Value, Variable};

use super::setting::Change;
use super::{Prediction, Question};
use crate::doubt::{Effect, Unexplained, first_of_each_effect};
use crate::interpret::Die;
use crate::{Behaviour, Binary, Expr, Model, Rule, Topic};

/// A doubt about a callee's time is passed on if the callee has this share of the response time.
const MUCH_TIME: f64 = 0.1;
/// A rate that differs from the recorded one by this share is still that rate.
const SAME_RATE: f64 = 0.25;
/// Own time with this share of CPU time is a good measure of it.
const MOSTLY_CPU: f64 = 0.7;

/// The warnings about what the question puts into the request, by what they are about.
pub(super) fn of_request(behaviour: &Behaviour, question: &Question) -> BTreeMap<String, String> {
    let (mut fields, mut set) = (BTreeMap::new(), Vec::new());
    for setting in &question.settings {
        if let Change::Set(figure) = &setting.0 {
            fields.extend(behaviour.coverage.check_setting(&figure.target, &figure.value));
            set.push(&figure.target);
        }
    }
    if let Some(request) = &question.request {
        fields.extend(behaviour.coverage.check_request(request));
    }
    let mut warnings: BTreeMap<String, String> =
        fields.into_iter().map(|(name, text)| (format!("range of {name}"), text)).collect();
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

/// The warnings about the operations that `prediction` reaches. `consulted` has the unexplained
/// formulas that any of its runs evaluated.
pub(super) fn of_operations(
    model: &Model,
    question: &Question,
    prediction: &Prediction,
    consulted: &HashSet<Die>,
) -> Vec<String> {
    let callees = prediction.operations.keys().filter(|callee| **callee != question.operation);
    let reached = [&question.operation].into_iter().chain(callees);
    let reached: Vec<&Behaviour> = reached.filter_map(|id| model.behaviour(id)).collect();

    // A value that only scatters decides nothing if it stays clear of every threshold.
    let is_one_outcome = prediction.statuses.len() == 1
        && prediction.operations.values().all(|load| load.calls.fract() == 0.0);
    let matters = |step: &&Unexplained| {
        let scatters = matches!(step.formula.rule, Rule::Noisy { .. });
        let is_harmless = step.effect == Effect::FeedsDecision && scatters && is_one_outcome;
        // One memorised formula may stand in for a wrong structure around it.
        step.effect == Effect::Overfit || consulted.contains(&Die::of(step.formula)) && !is_harmless
    };

    let mut warnings = Vec::new();
    for (behaviour, steps) in reached.iter().zip(&Unexplained::find(model, &reached)) {
        let stored = behaviour.doubts.iter();
        let stored = stored.filter(|doubt| touches(doubt.about, behaviour, question, prediction));
        let mut doubts: Vec<_> = stored.cloned().collect();
        if behaviour.operation == question.operation {
            doubts.extend(behaviour.too_few_executions());
        }
        doubts.extend(first_of_each_effect(steps.iter().filter(matters)));
        warnings.extend(doubts.iter().map(|doubt| model.warning(&behaviour.operation, doubt)));
    }
    warnings.extend(idle_cpu(&reached, question));
    warnings.extend(scaled_cpu(&reached, question));
    warnings
}

/// CPU time that includes idling is right at the recorded rate only. `reached` begins with the
/// operation that is asked about.
fn idle_cpu(reached: &[&Behaviour], question: &Question) -> Option<String> {
    let (rate, recorded) = (question.rate?, reached.first()?.outside_rate);
    let unsure = reached.iter().filter(|behaviour| behaviour.cpu_includes_idling);
    let components = components(unsure.copied())?;
    if (rate - recorded).abs() <= SAME_RATE * recorded {
        return None;
    }
    Some(format!(
        "the recording never showed {components} idle, so the cores of each are scaled as if \
         requests caused all its CPU time; record a few idle seconds too"
    ))
}

/// Readings give the CPU time of the recorded mix. Where own time is mostly waiting, it says little
/// of how that CPU time is spread over requests.
fn scaled_cpu(reached: &[&Behaviour], question: &Question) -> Option<String> {
    let waits =
        |behaviour: &&&Behaviour| behaviour.cpu_share.is_some_and(|share| share < MOSTLY_CPU);
    let components = components(reached.iter().filter(waits).copied())?;
    if question.rate.is_none() || !question.is_novel() {
        return None;
    }
    Some(format!(
        "the CPU time of {components} was read for the recorded requests, and is taken to grow with \
         own time, of which much is waiting; record such requests alone to be sure"
    ))
}

/// Their components as a list in a sentence; none if there is none.
fn components<'a>(behaviours: impl Iterator<Item = &'a Behaviour>) -> Option<String> {
    let names: BTreeSet<&str> =
        behaviours.map(|behaviour| &*behaviour.operation.component).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

/// Request classes keep how two fields compare by fixing one of them, so one cannot be set alone.
fn set_alone(behaviour: &Behaviour, set: &[&Variable]) -> Option<String> {
    let fields = || behaviour.requests.iter().flat_map(|class| &class.request.fields);
    let is_field = |variable: &Variable| fields().any(|field| field.target == *variable);
    let is_fixed = |variable: &Variable| {
        let mut own = fields().filter(|field| field.target == *variable);
        own.all(
            |field| matches!(&field.value.rule, Rule::Exact(value) if value.literal().is_some()),
        )
    };
    let formulas = behaviour.walk().filter_map(|step| step.action.decision()?.rule.expr());
    formulas.flat_map(Expr::parts).find_map(|part| {
        if !matches!(part, Expr::Binary(op, ..) if op.is_comparison() || *op == Binary::Sub) {
            return None;
        }
        let read: Vec<&Variable> = part.variables().into_iter().filter(|v| is_field(v)).collect();
        let other = read.iter().find(|variable| !set.contains(variable))?;
        if !read.iter().any(|v| set.contains(v)) || !read.iter().any(|v| is_fixed(v)) {
            return None;
        }
        let other = Expr::Variable((*other).clone());
        Some(format!(
            "the model keeps how `{part}` came out in the recording, and not the values of {other}; \
             set that too"
        ))
    })
}

fn touches(
    topic: Topic,
    behaviour: &Behaviour,
    question: &Question,
    prediction: &Prediction,
) -> bool {
    let is_asked = behaviour.operation == question.operation;
    match topic {
        Topic::Steps => true,
        Topic::Workload => is_asked && question.request.is_none(),
        Topic::Load => question.rate.is_some(),
        Topic::Time => {
            let calls = prediction.operations.get(&behaviour.operation).map_or(0.0, |l| l.calls);
            is_asked || calls * behaviour.mean_seconds >= MUCH_TIME * prediction.seconds
        }
    }
}
