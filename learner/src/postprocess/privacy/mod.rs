//! Anonymises a behaviour, so that it holds no recorded id and no single person's value.
//!
//! Lengths, sizes and counts stay exact, and so do the thresholds in its formulas. The workload
//! anonymises its own values, as it has to keep the relations between several fields.

mod anonymiser;
mod evidence;
mod rounding;
mod sensitivity;
mod surrogates;
mod texts;

use seffer_gp::rounded;
use seffer_model::{
    Action, Aggregation, Assignment, Behaviour, Binary, Distribution, Expr, Formula, Location, Rule,
};
use seffer_proto::{Aspect, Scalar};

pub(crate) use anonymiser::Anonymiser;
pub(super) use rounding::widened;
pub(crate) use sensitivity::Sensitivity;
pub(super) use surrogates::Surrogates;

use super::liveness::copied_variable;
use super::{Analysis, local};
use crate::features::is_round;
use crate::features::naming::{is_personal_text, names_id};

/// A ratio keeps only this many digits, as it would otherwise give a recorded value back.
const RATIO_DIGITS: i32 = 3;

/// Replaces the recorded values in the steps of `behaviour`, whose names are still provisional.
pub(super) fn anonymise(behaviour: &mut Behaviour, analysis: &Analysis) {
    let original = behaviour.clone();
    let is_public = |expr: &Expr| is_public(expr, &original, analysis);
    behaviour.visit_mut(&mut |step| {
        let location =
            Location::of_message(&original.operation, &step.action).map(|(location, _)| location);
        if let Some((location, payload)) = location.zip(step.action.payload_mut()) {
            texts::settle(payload, &location, &original, analysis);
            for field in &mut payload.fields {
                let sensitivity = anonymise_field(field, &location, analysis);
                let is_derived = field.target.aspect == Aspect::Value
                    && !field.value.rule.expr().is_none_or(is_public);
                if sensitivity != Sensitivity::Public || is_derived {
                    evidence::round_results(&mut field.value);
                }
            }
        } else if let Action::Let { name, value } = &mut step.action {
            let location = Location::Local(original.operation.clone());
            let anonymiser = Anonymiser::new(analysis, &location, &local(name), &[]);
            if replace_values(&mut value.rule, &anonymiser, &is_round) {
                loosen(&mut value.rule);
            }
        }
        for formula in step.action.formulas_mut() {
            formula.evidence.pool = None;
            evidence::round_inputs(formula, &is_public);
        }
    });
}

/// Whether the value of `expr` follows from lengths, counts, flags and cases alone.
fn is_public(expr: &Expr, behaviour: &Behaviour, analysis: &Analysis) -> bool {
    use Aggregation::{All, Any, Count, CountDistinct};
    let is_public = |expr: &Expr| is_public(expr, behaviour, analysis);
    match expr {
        Expr::Aggregate { op: Count | CountDistinct | Any | All, .. } => true,
        Expr::Variable(variable) => {
            let (location, variable) = behaviour.resolve(variable.clone());
            let mut values = behaviour.walk().filter_map(|step| match &step.action {
                Action::Let { name, value } if local(name) == variable => value.rule.expr(),
                _ => None,
            });
            let is_constant_or_public =
                |value: &Expr| value.literal().is_none_or(|v| is_round(&v)) && is_public(value);
            matches!(
                Sensitivity::of(analysis, &location, &variable, &[]),
                Sensitivity::Public | Sensitivity::Text
            ) || matches!(location, Location::Local(_)) && values.all(is_constant_or_public)
        }
        _ => expr.children().into_iter().all(is_public),
    }
}

fn anonymise_field(
    field: &mut Assignment,
    location: &Location,
    analysis: &Analysis,
) -> Sensitivity {
    let Formula { rule, evidence, .. } = &mut field.value;
    let values = constants(rule);
    let anonymiser = Anonymiser::new(analysis, location, &field.target, &values);
    let name = field.target.path.leaf().map_or("", |name| name);
    let is_independent = rule.is_independent();
    // A constant in a formula is the program's own, unless it looks personal.
    let is_from_code = |constant: &Scalar| match anonymiser.sensitivity {
        Sensitivity::Text => !is_personal_text(name, values.iter().map(Scalar::category)),
        Sensitivity::Public => true,
        Sensitivity::Id | Sensitivity::Fingerprint => false,
        Sensitivity::Unused => !is_independent && !names_id(name) && is_round(constant),
        _ => is_round(constant),
    };
    let has_changed = replace_values(rule, &anonymiser, &is_from_code);
    field.pool = evidence
        .pool
        .filter(|_| values.first().is_some_and(|it| anonymiser.needs_pool(&field.target, it)));
    if let (Some(size), Rule::Random(values)) = (field.pool, &mut *rule) {
        *values = anonymiser.pooled(values, size);
    }

    if anonymiser.sensitivity == Sensitivity::Fingerprint {
        field.is_surrogate = !matches!(rule, Rule::Exact(_));
    } else if field.target.aspect == Aspect::Value
        && !analysis.liveness.is_decisive(location, &field.target)
    {
        if rule.expr().and_then(copied_variable).is_some() || is_independent {
            evidence.ranges.clear();
            evidence.alternatives.clear();
        }
        evidence.sample = None;
        field.is_surrogate =
            has_changed || (is_independent && anonymiser.sensitivity == Sensitivity::Unused);
    } else if has_changed {
        loosen(rule);
    }
    if has_changed {
        evidence.alternatives.clear();
    }
    if anonymiser.sensitivity.is_relative() {
        evidence.sample = None;
    }
    anonymiser.sensitivity
}

/// The values that a rule spells out as its results.
fn constants(rule: &Rule) -> Vec<Scalar> {
    let mut found = Vec::new();
    if let Rule::Random(values) | Rule::Mostly { otherwise: values, .. } = rule {
        found.extend(values.outcomes().iter().map(|(value, _)| value.clone()));
    }
    if let Some(expr) = rule.expr() {
        with_results(expr, &mut |constant| {
            found.push(constant.clone());
            constant
        });
    }
    found
}

/// Anonymises `rule`, except for the kept constants. Returns whether its expression has changed.
fn replace_values(
    rule: &mut Rule,
    anonymiser: &Anonymiser,
    is_kept: &dyn Fn(&Scalar) -> bool,
) -> bool {
    match rule {
        Rule::Random(values) | Rule::Mostly { otherwise: values, .. } => {
            *values =
                anonymiser.distribution(values.outcomes()).expect("a distribution has an outcome");
        }
        Rule::Noisy { ratio, .. } if anonymiser.sensitivity != Sensitivity::Public => {
            let round = |(ratio, p): &(Scalar, f64)| {
                (Scalar::Number(rounded(ratio.number(), RATIO_DIGITS)), *p)
            };
            *ratio = Distribution::of(ratio.outcomes().iter().map(round))
                .unwrap_or(Distribution::certain(Scalar::Number(1.0)));
        }
        _ => {}
    }
    let (Rule::Exact(expr)
    | Rule::Mostly { usually: expr, .. }
    | Rule::Noisy { typical: expr, .. }) = rule
    else {
        return false;
    };
    let replaced = with_results(expr, &mut |constant| {
        if is_kept(&constant) { constant } else { anonymiser.value(&constant) }
    });
    std::mem::replace(expr, replaced) != *expr
}

/// Applies `change` to each constant that is a result of `expr`, or a large part of one.
fn with_results(expr: &Expr, change: &mut dyn FnMut(Scalar) -> Scalar) -> Expr {
    match expr {
        Expr::If(condition, a, b) => Expr::if_then_else(
            (**condition).clone(),
            with_results(a, change),
            with_results(b, change),
        ),
        // `523417 - amount` holds a balance, but `id + 1` holds no id.
        Expr::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
            Expr::binary(*op, with_addends(a, change), with_addends(b, change))
        }
        Expr::Aggregate { op, term, filter } if op.selects_an_element() => {
            Expr::aggregate(*op, with_results(term, change), filter.as_deref().cloned())
        }
        Expr::Aggregate { op: Aggregation::Sum, term, filter } => Expr::aggregate(
            Aggregation::Sum,
            with_addends(term, change),
            filter.as_deref().cloned(),
        ),
        _ => expr.literal().map_or_else(|| expr.clone(), |constant| change(constant).into()),
    }
}

/// Like [`with_results`] for a part of a sum, in which round constants stay.
fn with_addends(expr: &Expr, change: &mut dyn FnMut(Scalar) -> Scalar) -> Expr {
    with_results(expr, &mut |constant| {
        if is_round(&constant) { constant } else { change(constant) }
    })
}

/// Makes an exact rule inexact, as its anonymised constants no longer give the recorded values.
fn loosen(rule: &mut Rule) {
    let is_text = constants(rule).iter().any(|constant| !constant.is_number());
    let Rule::Exact(expr) = rule else { return };
    *rule = match expr.literal() {
        Some(constant) => Rule::Random(Distribution::certain(constant)),
        None if is_text => {
            let otherwise = Distribution::certain(Scalar::Category("".into()));
            Rule::Mostly { usually: expr.clone(), share: 1.0, otherwise }
        }
        None => {
            Rule::Noisy { typical: expr.clone(), ratio: Distribution::certain(Scalar::Number(1.0)) }
        }
    };
}
