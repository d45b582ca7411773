//! Rewrites a behaviour to read as a person would have written it. Its meaning stays the same.

use std::collections::BTreeSet;

use seffer_model::{Action, Behaviour, Binary, Expr, Formula, Rule, Step, Unary, Walk};
use seffer_proto::{Name, Path, Schema, Shape, Variable};
use serde::{Deserialize, Serialize};

/// Whether the formulas of a behaviour read a NaN in the recording.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Nan {
    Absent,
    /// `x <= 5` is then not the opposite of `x > 5`.
    Seen,
}

pub(super) fn tidy(behaviour: &mut Behaviour, nan: Nan) {
    behaviour.steps = block(std::mem::take(&mut behaviour.steps), nan);
}

fn block(steps: Vec<Step>, nan: Nan) -> Vec<Step> {
    let negated = |condition: &Expr| negated(condition, nan);
    let mut tidied = Vec::new();
    for mut step in steps {
        for inner in step.action.blocks_mut() {
            *inner = block(std::mem::take(inner), nan);
        }
        let mut following = Vec::new();
        match &mut step.action {
            Action::ForEach { lists, body, .. } => keep_those_read(lists, body),
            Action::Branch { guard, then, otherwise } => {
                let both_call = makes_calls(then) && makes_calls(otherwise);
                let leaves = |steps: &[Step]| !makes_calls(steps) && returns(steps);
                let flipped = match &guard.rule {
                    Rule::Exact(condition) if both_call => positive(condition, nan),
                    Rule::Exact(condition) if leaves(otherwise) && !leaves(then) => {
                        Some(negated(condition))
                    }
                    _ => None,
                };
                if let Some(condition) = flipped {
                    guard.rule = Rule::Exact(condition);
                    guard.evidence.rivals = guard.evidence.rivals.iter().map(negated).collect();
                    for [_, seen, given] in
                        guard.evidence.sample.iter_mut().flat_map(|sample| &mut sample.points)
                    {
                        (*seen, *given) = (1.0 - *seen, 1.0 - *given);
                    }
                    std::mem::swap(then, otherwise);
                }
                if leaves(then) {
                    following = std::mem::take(otherwise);
                }
            }
            _ => {}
        }
        tidied.push(guard_outside(guard_from_count(step, nan)));
        tidied.append(&mut following);
    }
    tidied
}

/// Turns `repeat if C then N else 0 times` into a guard around the loop.
fn guard_from_count(mut step: Step, nan: Nan) -> Step {
    let Action::Loop { count, .. } = &mut step.action else { return step };
    let Rule::Exact(Expr::If(condition, then, otherwise)) = &count.rule else { return step };
    let (condition, turns) = match (&**then, &**otherwise) {
        (turns, Expr::Number(0.0)) => ((**condition).clone(), turns.clone()),
        (Expr::Number(0.0), turns) => (negated(condition, nan), turns.clone()),
        _ => return step,
    };
    let [mut guard, mut turns] = [condition, turns].map(|expr| {
        let reads = |input: &Expr| input.variables().iter().all(|v| expr.variables().contains(v));
        let mut evidence = count.evidence.clone();
        evidence.ranges.retain(|range| reads(&range.input));
        evidence.thresholds.retain(|threshold| reads(&threshold.input));
        evidence.rivals.clear();
        evidence.sample = evidence.sample.filter(|sample| reads(&sample.input));
        Formula::new(Rule::Exact(expr), evidence)
    });
    for [_, seen, given] in guard.evidence.sample.iter_mut().flat_map(|sample| &mut sample.points) {
        (*seen, *given) = (seen.min(1.0), given.min(1.0));
    }
    turns
        .evidence
        .sample
        .iter_mut()
        .for_each(|sample| sample.points.retain(|point| point[1] > 0.0));
    *count = turns;
    Action::Branch { guard, then: vec![step], otherwise: Vec::new() }.into()
}

/// Moves a guard that is the same in every turn, and covers the whole body, out of its loop.
fn guard_outside(mut step: Step) -> Step {
    let Action::ForEach { index, lists, body, .. } = &mut step.action else { return step };
    let [Step { action: Action::Branch { guard, then, otherwise }, .. }] = &mut body[..] else {
        return step;
    };
    let changes = |variable: &&Variable| {
        variable.path.root() == Some(index)
            || variable
                .path
                .lists()
                .any(|entered| lists.iter().any(|list| list.segments() == entered))
    };
    if !otherwise.is_empty()
        || !matches!(&guard.rule, Rule::Exact(condition) if !condition.variables().iter().any(changes))
    {
        return step;
    }
    let guard = guard.clone();
    *body = std::mem::take(then);
    Action::Branch { guard, then: vec![step], otherwise: Vec::new() }.into()
}

fn makes_calls(steps: &[Step]) -> bool {
    Walk::new(steps).any(|step| matches!(step.action, Action::Call(_)))
}

fn returns(steps: &[Step]) -> bool {
    steps.last().is_some_and(|step| matches!(step.action, Action::Return { .. }))
}

/// The opposite of a condition that is put negatively.
fn positive(condition: &Expr, nan: Nan) -> Option<Expr> {
    let negative = match condition {
        Expr::Unary(Unary::Not, _) | Expr::Binary(Binary::NotEqual, ..) => true,
        Expr::Binary(Binary::LessEqual, ..) => nan == Nan::Absent,
        _ => false,
    };
    negative.then(|| negated(condition, nan))
}

fn negated(condition: &Expr, nan: Nan) -> Expr {
    match condition {
        Expr::Unary(Unary::Not, inner) => (**inner).clone(),
        Expr::Binary(Binary::And, a, b) => {
            Expr::binary(Binary::Or, negated(a, nan), negated(b, nan))
        }
        Expr::Binary(Binary::Or, a, b) => {
            Expr::binary(Binary::And, negated(a, nan), negated(b, nan))
        }
        Expr::Binary(op, a, b)
            if let Some(opposite) = op.opposite()
                && (nan == Nan::Absent || !op.is_ordering()) =>
        {
            Expr::Binary(opposite, a.clone(), b.clone())
        }
        _ => Expr::unary(Unary::Not, condition.clone()),
    }
}

/// Lists that merely were as long as the loop's are no part of it.
fn keep_those_read(lists: &mut Vec<Path>, body: &[Step]) {
    let mut entered = BTreeSet::new();
    for step in Walk::new(body) {
        let exprs = step.action.formulas().into_iter().filter_map(|formula| formula.rule.expr());
        let read = exprs.flat_map(Expr::variables).map(|variable| &variable.path);
        let looped = match &step.action {
            Action::ForEach { lists, .. } => lists.as_slice(),
            Action::ForEachBatch { list, .. } => std::slice::from_ref(list),
            _ => &[],
        };
        entered.extend(read.chain(looped).flat_map(Path::lists));
    }
    if lists.iter().any(|list| entered.contains(list.segments())) {
        lists.retain(|list| entered.contains(list.segments()));
    } else {
        lists.truncate(1);
    }
}

/// Where a guard is left to chance: the strings that it might depend on, as `keep_text` names them.
pub(super) fn unkept_text(schema: &Schema, behaviour: &Behaviour) -> Vec<Name> {
    let mut types =
        Vec::from_iter(schema.methods.get(&behaviour.operation.method).map(|m| &m.request));
    let mut in_scope = 0;
    for step in behaviour.walk() {
        match &step.action {
            Action::Call(call) => {
                types.extend(schema.methods.get(&call.operation.method).map(|m| &m.reply))
            }
            Action::Branch { guard, .. } if !matches!(guard.rule, Rule::Exact(_)) => {
                in_scope = types.len()
            }
            _ => {}
        }
    }
    let shapes = types[..in_scope].iter().filter_map(|name| {
        Some((name, schema.messages.get(*name).filter(|shape| !shape.attributes)?))
    });
    let texts = shapes.flat_map(|(name, shape)| {
        let texts =
            shape.fields.iter().filter(|field| field.shape == Shape::Text && !field.dropped);
        texts.map(move |field| Name::from(format!("{name}.{}", field.name)))
    });
    Vec::from_iter(texts.collect::<BTreeSet<_>>())
}
