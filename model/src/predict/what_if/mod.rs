//! Finds the part of a model that a setting refers to, and changes it.

mod deployment;
mod parameter;
mod setting;
mod steps;

use std::borrow::Cow;

use seffer_proto::{Name, OperationId, Scalar, Segment, Side, Status, Variable, did_you_mean};

use parameter::{NO_VALUES, Parameter};
use setting::Change;
pub use setting::Setting;

use super::Question;
use crate::{Action, Call, Expr, Formula, Model, RequestClass, Rule};

/// Applies one of the question's settings, either to `model` or to `classes`, the request classes
/// of the operation that is asked about. The model is copied only if it has to change.
pub(super) fn apply(
    setting: &Setting,
    question: &Question,
    model: &mut Cow<Model>,
    classes: &mut [RequestClass],
) -> Result<(), String> {
    let entry = &question.operation;
    let mut fixed = question.settings.iter().filter_map(Setting::fixed);
    match &setting.0 {
        Change::Chance(call, amount) | Change::Repeat(call, amount) => {
            let (at, site) = find_site(model, entry, call)?;
            let call = site.name.clone();
            let is_chance = matches!(setting.0, Change::Chance(..));
            let change = if is_chance { steps::change_chance } else { steps::change_count };
            change(&mut model.to_mut().behaviours[at], &call, *amount)
        }
        Change::Deploy(size, amount) => size.change(model.to_mut(), *amount),
        Change::Scale(factor) if fixed.any(|other| other.target == factor.target) => {
            Err("it is both set and scaled; do one of the two".into())
        }
        Change::Set(parameter) if let Some(call) = call_of(&parameter.target, model, entry) => {
            let callee = find_site(model, entry, call)?.1.operation.clone();
            set_outcome(model.to_mut(), &callee, parameter)
        }
        Change::Scale(factor) if let Some(call) = call_of(&factor.target, model, entry) => {
            let callee = find_site(model, entry, call)?.1.operation.clone();
            scale_reply(model.to_mut(), &callee, factor)
        }
        _ if question.request.is_some() => {
            Err("the request is given, so its own fields cannot be changed".into())
        }
        Change::Set(parameter) => classes.iter_mut().try_for_each(|class| {
            parameter.set(&model.schema, model.types(entry).0, &mut class.request, Side::Request)
        }),
        Change::Scale(factor) => {
            let mut is_scaled = false;
            for RequestClass { request, .. } in classes {
                is_scaled |=
                    factor.scale(&model.schema, model.types(entry).0, request, Side::Request)?;
            }
            if is_scaled { Ok(()) } else { Err(NO_VALUES.into()) }
        }
    }
}

/// A warning if `setting` goes beyond what `model`, which it has not changed, knows.
pub(super) fn doubt(setting: &Setting, entry: &OperationId, model: &Model) -> Option<String> {
    match &setting.0 {
        Change::Set(parameter) => unseen_status(parameter, entry, model),
        Change::Repeat(call, amount) => {
            let (at, site) = find_site(model, entry, call).ok()?;
            steps::unseen_count(&model.behaviours[at], &site.name, *amount)
        }
        Change::Deploy(size, _) => size.doubt(model),
        Change::Scale(_) | Change::Chance(..) => None,
    }
}

/// A warning if `parameter` gives a call a status that its callee never returned.
fn unseen_status(parameter: &Parameter, entry: &OperationId, model: &Model) -> Option<String> {
    let Parameter { target, value: Scalar::Category(status) } = parameter else { return None };
    if target.path.segments().len() != 2 {
        return None;
    }
    let callee = &find_site(model, entry, call_of(target, model, entry)?).ok()?.1.operation;
    let mut steps = model.behaviour(callee)?.walk();
    if steps.any(|step| can_return(&step.action, status)) {
        return None;
    }
    Some(format!(
        "{} never ended with {status} in the recording, so what its callers do then is not known",
        model.abbreviated_label(callee)
    ))
}

/// Whether the step is a return with `status` in its expression or among its random values.
fn can_return(action: &Action, status: &Name) -> bool {
    let Action::Return { status: Formula { rule, .. }, .. } = action else { return false };
    rule.expr().is_some_and(|expr| expr.subexpressions().contains(&&Expr::Category(status.clone())))
        || matches!(rule, Rule::Random(values) | Rule::Mostly { otherwise: values, .. }
            if values.outcomes().iter().any(|(value, _)| value.category() == &**status))
}

/// The name `CALL`, if `target` is `CALL.status` or lies in `CALL.reply`, and not in the request.
fn call_of<'a>(target: &'a Variable, model: &Model, entry: &OperationId) -> Option<&'a Name> {
    let path = target.path.segments();
    let [Segment::Field(call), Segment::Field(part), ..] = path else { return None };
    let is_in_request = model.schema.field_at(model.types(entry).0, &path[..1]).is_some();
    (!is_in_request && ["reply", "status"].contains(&&**part)).then_some(call)
}

/// The call site `name`, with the index of its behaviour. A site of `entry` is preferred; any other
/// has to be the only one of that name in the model.
fn find_site<'a>(
    model: &'a Model,
    entry: &OperationId,
    name: &str,
) -> Result<(usize, &'a Call), String> {
    let behaviours = model.behaviours.iter().enumerate();
    let all: Vec<_> = behaviours
        .flat_map(|(at, behaviour)| behaviour.calls().map(move |call| (at, call)))
        .collect();
    let mut named: Vec<_> = all.iter().copied().filter(|(_, call)| *call.name == *name).collect();
    if named.is_empty() {
        // `getCart` and `GetCart` mean `get_cart`.
        let letters = |name: &str| name.replace('_', "").to_lowercase();
        named.extend(all.iter().filter(|(_, call)| letters(&call.name) == letters(name)));
    }
    if let Some(own) = named.iter().find(|(at, _)| model.behaviours[*at].operation == *entry) {
        return Ok(*own);
    }
    match named[..] {
        [only] => Ok(only),
        [] => {
            let names: Vec<_> = all.iter().map(|(_, call)| &*call.name).collect();
            let own = all.iter().filter(|(at, _)| model.behaviours[*at].operation == *entry);
            let own = Vec::from_iter(own.map(|(_, call)| &*call.name)).join(", ");
            let list =
                if own.is_empty() { "it makes none" } else { &format!("the calls are {own}") };
            let advice = did_you_mean(name, &names, list);
            Err(format!("no call is named `{name}`; {advice}"))
        }
        _ => Err(format!("several operations have a call named `{name}`; ask about one of them")),
    }
}

/// Changes the status or the reply that `callee` returns, to all its callers.
fn set_outcome(
    model: &mut Model,
    callee: &OperationId,
    parameter: &Parameter,
) -> Result<(), String> {
    let Parameter { target, value } = parameter;
    let path = target.path.segments();
    let is_status = is_status(target);
    if is_status && (path.len() > 2 || Status::from_name(value.category()).is_none()) {
        return Err("a status is the name of a gRPC code, such as OK or NOT_FOUND".into());
    }
    let reply_type = model.types(callee).1.to_owned();
    let in_reply = in_reply(parameter);
    let mut result = Ok(());
    for behaviour in model.behaviours.iter_mut().filter(|it| it.operation == *callee) {
        behaviour.visit_mut(&mut |step| {
            let Action::Return { status, reply } = &mut step.action else { return };
            if is_status {
                *status = Expr::from(value.clone()).into();
            } else if result.is_ok() {
                result = in_reply.set(&model.schema, &reply_type, reply, Side::Reply);
            }
        });
    }
    result
}

/// Multiplies a variable of the reply that `callee` returns, to all its callers.
fn scale_reply(model: &mut Model, callee: &OperationId, factor: &Parameter) -> Result<(), String> {
    if is_status(&factor.target) {
        return Err("only a number or a length can be scaled".into());
    }
    let reply_type = model.types(callee).1.to_owned();
    let mut results = Vec::new();
    for behaviour in model.behaviours.iter_mut().filter(|it| it.operation == *callee) {
        behaviour.visit_mut(&mut |step| {
            if let Action::Return { reply, .. } = &mut step.action {
                results.push(in_reply(factor).scale(
                    &model.schema,
                    &reply_type,
                    reply,
                    Side::Reply,
                ));
            }
        });
    }
    let scaled: Vec<bool> = results.into_iter().collect::<Result<_, _>>()?;
    if scaled.contains(&true) { Ok(()) } else { Err(NO_VALUES.into()) }
}

/// Whether `target`, which begins with the name of a call, is that call's status.
fn is_status(target: &Variable) -> bool {
    target.path.segments()[1] == Segment::Field("status".into())
}

/// `parameter` without the `CALL.reply` at the start of its path.
fn in_reply(Parameter { target, value }: &Parameter) -> Parameter {
    let target = Variable::new(target.path.segments()[2..].into(), target.aspect);
    Parameter { target, value: value.clone() }
}
