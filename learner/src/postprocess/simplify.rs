//! Rewrites steps to read as a person would have written them, without changing their meaning.
//!
//! ```text
//! repeat if flag then n else 0 times    becomes    if flag
//!   Store/Put()                                      repeat n times
//!                                                      Store/Put()
//! ```

use std::collections::BTreeSet;

use seffer_model::{
    Action, Binary, Domain, Expr, Formula, ListExpr, Loop, Rule, Step, Unary, Walk,
};
use seffer_proto::{Name, Path};
use serde::{Deserialize, Serialize};

use super::flags::folded;

/// Whether the formulas of a behaviour read a NaN in the recording.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Nan {
    Absent,
    /// `x <= 5` is then not the opposite of `x > 5`.
    Seen,
}

pub(super) fn simplified(steps: Vec<Step>, nan: Nan) -> Vec<Step> {
    let mut result = Vec::new();
    for mut step in steps {
        for inner in step.action.blocks_mut() {
            *inner = simplified(std::mem::take(inner), nan);
        }
        let mut following = Vec::new();
        if step.action.list().is_some() {
            keep_lists_read(&mut step.action);
        } else if let Action::Branch { guard, then, otherwise } = &mut step.action {
            if let Rule::Exact(condition) = &mut guard.rule {
                *condition = without_if(condition, nan);
            }
            orient_branch(guard, then, otherwise, nan);
            if is_early_return(then) {
                following = std::mem::take(otherwise);
            }
        }
        result.push(hoist_guard(guard_from_count(step, nan)));
        result.append(&mut following);
    }
    result
}

/// A condition that chooses between conditions, written with `and` and `or`.
fn without_if(condition: &Expr, nan: Nan) -> Expr {
    let Expr::If(choice, a, b) = condition else { return condition.clone() };
    let [choice, a, b] = [choice, a, b].map(|part| without_if(part, nan));
    let other = negated(&choice, nan);
    let (and, or) = (|a, b| Expr::binary(Binary::And, a, b), |a, b| Expr::binary(Binary::Or, a, b));
    folded(&match (a, b) {
        (Expr::Bool(true), b) => or(choice, b),
        (a, Expr::Bool(true)) => or(other, a),
        (a, b) => or(and(choice, a), and(other, b)),
    })
}

/// Swaps the arms of a branch if that puts an early return first, or makes the guard positive.
fn orient_branch(guard: &mut Formula, then: &mut Vec<Step>, otherwise: &mut Vec<Step>, nan: Nan) {
    let Rule::Exact(condition) = &mut guard.rule else { return };
    let is_negative =
        matches!(condition, Expr::Unary(Unary::Not, _) | Expr::Binary(Binary::NotEqual, ..))
            || nan == Nan::Absent && matches!(condition, Expr::Binary(Binary::LessEqual, ..));
    let both_call = makes_calls(then) && makes_calls(otherwise);
    if both_call && is_negative || is_early_return(otherwise) && !is_early_return(then) {
        for expr in guard.evidence.alternatives.iter_mut().chain([condition]) {
            *expr = negated(expr, nan);
        }
        for [_, seen, given] in guard.evidence.sample.iter_mut().flat_map(|plot| &mut plot.points) {
            *seen = 1.0 - *seen;
            *given = 1.0 - *given;
        }
        std::mem::swap(then, otherwise);
    }
}

/// Turns `repeat if C then N else 0 times` into a guard around the loop.
fn guard_from_count(mut step: Step, nan: Nan) -> Step {
    let Action::Loop(repeated) = &mut step.action else { return step };
    let Loop { domain: Domain::Count(count), replies, .. } = &mut **repeated else { return step };
    if !replies.is_empty() {
        return step;
    }
    let Rule::Exact(Expr::If(condition, then, otherwise)) = &count.rule else { return step };
    let (condition, iterations) = match (&**then, &**otherwise) {
        (iterations, Expr::Number(0.0)) => ((**condition).clone(), iterations.clone()),
        (Expr::Number(0.0), iterations) => (negated(condition, nan), iterations.clone()),
        _ => return step,
    };
    let [mut guard, mut iterations] = [condition, iterations].map(|expr| {
        let reads = |input: &Expr| input.variables().iter().all(|v| expr.variables().contains(v));
        let mut evidence = count.evidence.clone();
        evidence.ranges.retain(|range| reads(&range.input));
        evidence.thresholds.retain(|threshold| reads(&threshold.input));
        evidence.alternatives.clear();
        evidence.sample = evidence.sample.filter(|sample| reads(&sample.input));
        Formula::new(Rule::Exact(expr), evidence)
    });
    for [_, seen, given] in guard.evidence.sample.iter_mut().flat_map(|sample| &mut sample.points) {
        *seen = seen.min(1.0);
        *given = given.min(1.0);
    }
    if let Some(plot) = &mut iterations.evidence.sample {
        plot.points.retain(|[_, seen, _]| *seen > 0.0);
    }
    *count = iterations;
    Action::Branch { guard, then: vec![step], otherwise: Vec::new() }.into()
}

/// Loop unswitching: moves a guard out of its loop if it is invariant and covers the whole body.
fn hoist_guard(mut step: Step) -> Step {
    let Action::Loop(repeated) = &mut step.action else { return step };
    let updated: Vec<Name> = repeated.updated_names().chain([&repeated.index]).cloned().collect();
    let Loop { domain: Domain::Elements(ListExpr { lists, .. }), body, replies, .. } =
        &mut **repeated
    else {
        return step;
    };
    let [Step { action: Action::Branch { guard, then, otherwise }, .. }] = &mut body[..] else {
        return step;
    };
    let changes = |condition: &Expr| {
        let is_looped = |entered| lists.iter().any(|list| list.segments() == entered);
        condition.variables().iter().filter_map(|it| it.path.root()).any(|it| updated.contains(it))
            || condition.element_lists().into_iter().any(is_looped)
    };
    if !otherwise.is_empty()
        || !replies.is_empty()
        || Walk::new(then).any(|step| matches!(step.action, Action::Break {}))
        || !matches!(&guard.rule, Rule::Exact(condition) if !changes(condition))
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

fn is_early_return(steps: &[Step]) -> bool {
    !makes_calls(steps)
        && matches!(
            steps.last(),
            Some(Step { action: Action::Return { .. } | Action::Break {}, .. })
        )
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

/// Removes the lists that a step goes through but does not read. They merely had the same length.
fn keep_lists_read(action: &mut Action) {
    let body = action.as_loop().map_or(&[][..], |repeated| &repeated.body);
    let actions = || Walk::new(body).map(|step| &step.action);
    let formulas = actions().flat_map(Action::formulas).chain(action.formulas());
    let read = formulas.filter_map(|formula| formula.rule.expr()).flat_map(Expr::variables);
    let paths = read.map(|variable| &variable.path).chain(actions().flat_map(Action::lists));
    let mut entered: BTreeSet<Path> = paths.flat_map(Path::lists).map(Path::from).collect();
    // Where the elements are kept, they are those of the first list.
    let is_any = matches!(action.as_loop(), Some(Loop { domain: Domain::Elements(_), .. }));
    if !is_any || !action.lists().iter().any(|list| entered.contains(list)) {
        entered.extend(action.lists().first().cloned());
    }
    if let Some(ListExpr { lists, .. }) = action.list_mut() {
        lists.retain(|list| entered.contains(list));
    }
}
