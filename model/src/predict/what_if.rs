//! Finds the part of a model that a setting means, and changes it.

use std::borrow::Cow;

use seffer_proto::Side;
use seffer_proto::{Name, OperationId, Scalar, Segment, Status, Variable, did_you_mean};

use super::setting::{Change, Figure};
use super::{PredictError, Question, Setting};
use crate::{Action, Call, Expr, Formula, Model, RequestClass, Rule, Step, Walk};

/// `requests` are those of the operation that is asked about.
pub(super) fn apply(
    setting: &Setting,
    question: &Question,
    model: &mut Cow<Model>,
    requests: &mut [RequestClass],
) -> Result<(), PredictError> {
    let asked = &question.operation;
    let outcome = match &setting.0 {
        Change::Chance { call, probability } => {
            set_chance(model.to_mut(), asked, call, *probability)
        }
        Change::Set(figure) if let Some(call) = answering(figure, model, asked) => {
            set_answer(model.to_mut(), asked, call, figure)
        }
        _ if question.request.is_some() => {
            Err("the request is given, so only replies and chances can be set".into())
        }
        Change::Scale(figure)
            if question.settings.iter().any(
                |other| matches!(&other.0, Change::Set(set) if set.target == figure.target),
            ) =>
        {
            Err("it is both set and scaled; do one of the two".into())
        }
        Change::Set(figure) => requests.iter_mut().try_for_each(|class| {
            figure.set(&model.schema, model.types(asked).0, &mut class.request, Side::Request)
        }),
        Change::Scale(figure) => requests.iter_mut().try_for_each(|class| {
            figure.scale(&model.schema, model.types(asked).0, &mut class.request)
        }),
    };
    outcome.map_err(|cause| PredictError::Setting { setting: setting.to_string(), cause })
}

/// A warning if `setting` gives a call a status that it was never seen to have.
pub(super) fn doubt(setting: &Setting, asked: &OperationId, model: &Model) -> Option<String> {
    fn mentions(expr: &Expr, status: &Name) -> bool {
        *expr == Expr::Category(status.clone())
            || expr.children().iter().any(|e| mentions(e, status))
    }
    let Change::Set(figure @ Figure { value: Scalar::Category(status), target }) = &setting.0
    else {
        return None;
    };
    let call = answering(figure, model, asked).filter(|_| target.path.segments().len() == 2)?;
    let callee = &site(model, asked, call).ok()?.1.operation;
    let gives = |step: &Step| {
        let Action::Return { status: Formula { rule, .. }, .. } = &step.action else {
            return false;
        };
        rule.expr().is_some_and(|expr| mentions(expr, status))
            || matches!(rule, Rule::Random(values) | Rule::Mostly { otherwise: values, .. }
                if values.outcomes().iter().any(|(value, _)| value.category() == &**status))
    };
    (!model.behaviour(callee)?.walk().any(gives)).then(|| {
        format!(
            "{} never ended with {status} in the recording, so what its callers do then is not known",
            model.label(callee)
        )
    })
}

/// The name of the call, if the figure is `CALL.status` or in `CALL.reply` and not the request's.
fn answering<'a>(figure: &'a Figure, model: &Model, asked: &OperationId) -> Option<&'a Name> {
    let path = figure.target.path.segments();
    let [Segment::Field(call), Segment::Field(part), ..] = path else { return None };
    let is_field = model.schema.field_at(model.types(asked).0, &path[..1]).is_some();
    (!is_field && ["reply", "status"].contains(&&**part)).then_some(call)
}

/// The call site of this name in the operation that is asked about, or else the only one in the
/// model, with the position of its behaviour.
fn site<'a>(
    model: &'a Model,
    asked: &OperationId,
    name: &str,
) -> Result<(usize, &'a Call), String> {
    let all = model.behaviours.iter().enumerate();
    let all: Vec<_> =
        all.flat_map(|(at, behaviour)| behaviour.calls().map(move |call| (at, call))).collect();
    let mut named: Vec<_> = all.iter().copied().filter(|(_, call)| *call.name == *name).collect();
    if named.is_empty() {
        // `getCart` and `GetCart` mean `get_cart`.
        let letters = |name: &str| name.replace('_', "").to_lowercase();
        named.extend(all.iter().filter(|(_, call)| letters(&call.name) == letters(name)));
    }
    if let Some(own) = named.iter().find(|(at, _)| model.behaviours[*at].operation == *asked) {
        named = vec![*own];
    }
    match named[..] {
        [only] => Ok(only),
        [] => {
            let names: Vec<_> = all.iter().map(|(_, call)| &*call.name).collect();
            let advice = did_you_mean(name, &names, &format!("the calls are {}", names.join(", ")));
            Err(format!("no call is named `{name}`; {advice}"))
        }
        _ => Err(format!("several operations have a call named `{name}`; ask about one of them")),
    }
}

/// Changes what the callee returns, to all its callers.
fn set_answer(
    model: &mut Model,
    asked: &OperationId,
    call: &str,
    figure: &Figure,
) -> Result<(), String> {
    let callee = site(model, asked, call)?.1.operation.clone();
    let (message, path) = (model.types(&callee).1.to_owned(), figure.target.path.segments());
    let inside =
        Figure { target: Variable::new(path[2..].into(), figure.target.aspect), ..figure.clone() };
    let is_status = path[1] == Segment::Field("status".into());
    let is_code = |name: &Name| Status::standard().any(|status| status.name() == *name);
    if is_status
        && (path.len() > 2 || !matches!(&figure.value, Scalar::Category(name) if is_code(name)))
    {
        return Err("a status is the name of a gRPC code, such as OK or NOT_FOUND".into());
    }
    let Model { behaviours, schema, .. } = model;
    let steps = behaviours.iter_mut().filter(|behaviour| behaviour.operation == callee);
    steps.map(|behaviour| &mut behaviour.steps).try_for_each(|steps| {
        change_each(steps, &mut |action| match action {
            Action::Return { status, .. } if is_status => {
                *status = Expr::from(figure.value.clone()).into();
                Ok(())
            }
            Action::Return { reply, .. } => inside.set(schema, &message, reply, Side::Reply),
            _ => Ok(()),
        })
    })
}

fn change_each(
    steps: &mut [Step],
    change: &mut dyn FnMut(&mut Action) -> Result<(), String>,
) -> Result<(), String> {
    steps.iter_mut().try_for_each(|step| {
        change(&mut step.action)?;
        step.action.blocks_mut().into_iter().try_for_each(|block| change_each(block, change))
    })
}

fn set_chance(
    model: &mut Model,
    asked: &OperationId,
    call: &str,
    probability: f64,
) -> Result<(), String> {
    let (at, call) = site(model, asked, call).map(|(at, site)| (at, site.name.clone()))?;
    if steer(&mut model.behaviours[at].steps, &call, probability) {
        return Ok(());
    }
    Err(format!("`{call}` is in no unexplained branch; set the reply that its guard reads"))
}

/// Gives the innermost unexplained branch around a call this chance of leading to it, if there is one.
fn steer(steps: &mut [Step], call: &str, probability: f64) -> bool {
    let is_call = |step: &Step| matches!(&step.action, Action::Call(site) if *site.name == *call);
    steps.iter_mut().any(|step| {
        if step.action.blocks_mut().into_iter().any(|block| steer(block, call, probability)) {
            return true;
        }
        let Action::Branch { guard, then, otherwise } = &mut step.action else { return false };
        let arm = [then, otherwise].iter().position(|arm| Walk::new(arm).any(is_call));
        let Some(arm) = arm.filter(|_| !matches!(guard.rule, Rule::Exact(_))) else { return false };
        *guard = Rule::Chance(Expr::Number([probability, 1.0 - probability][arm])).into();
        true
    })
}
