//! Removes the flags that only remember which arm of a branch ran (jump threading).
//!
//! The steps up to the last one that reads the flag move into both arms, where its value is known:
//!
//! ```text
//! if chance(0.3)                  if chance(0.3)
//!   Db/Read()                       Db/Read()
//!   let taken = true                Log/Write()
//! else                        →     Cache/Put()
//!   let taken = false             else
//! Log/Write()                       Log/Write()
//! if taken
//!   Cache/Put()
//! ```

use itertools::Itertools;
use seffer_model::{Action, Binary, Expr, Rule, Step, Unary, Walk};
use seffer_proto::{Name, Variable};

use crate::structure::is_provisional;

/// A flag stays if more calls than this would be in both arms.
const MAX_REPEATED_CALLS: usize = 4;

pub(super) fn remove(steps: &mut Vec<Step>) {
    thread(steps);
    while let Some((name, guard)) = flag_of_request(steps) {
        *steps = with_value(steps, &name, &guard);
    }
}

fn reads(steps: &[Step], name: &Name) -> bool {
    Walk::new(steps).any(|step| step.action.names_read().any(|read| read == name))
}

/// A flag that repeats a guard on the request, which any later step can ask again.
fn flag_of_request(steps: &[Step]) -> Option<(Name, Expr)> {
    Walk::new(steps).find_map(|step| {
        let Action::Branch { guard, then, otherwise } = &step.action else { return None };
        let Rule::Exact(guard) = &guard.rule else { return None };
        let is_bound = |it: &&Variable| it.path.root().is_some_and(is_provisional);
        (guard.element_lists().is_empty() && !guard.variables().iter().any(is_bound))
            .then_some(())?;
        let (name, _) = then.iter().filter_map(as_let).find(|it| *it.1 == Expr::Bool(true))?;
        let is_flag =
            otherwise.iter().filter_map(as_let).any(|it| it == (name, &Expr::Bool(false)));
        (is_flag && reads(steps, name)).then(|| (name.clone(), guard.clone()))
    })
}

fn thread(steps: &mut Vec<Step>) {
    let mut at = 0;
    while at < steps.len() {
        while let Some(threaded) = threaded(&steps[at..]) {
            steps.splice(at.., threaded);
        }
        steps[at].action.blocks_mut().into_iter().for_each(thread);
        at += 1;
    }
}

/// `steps` without one flag of the branch that they begin with, if that has any.
fn threaded(steps: &[Step]) -> Option<Vec<Step>> {
    let (first, later) = steps.split_first()?;
    let Action::Branch { guard, then, otherwise } = &first.action else { return None };
    then.iter().filter_map(as_let).find_map(|(name, _)| {
        let values =
            [then, otherwise].map(|arm| arm.iter().filter_map(as_let).find(|it| it.0 == name));
        let values = [values[0]?.1, values[1]?.1];
        let is_flag = values.iter().any(|value| matches!(value, Expr::Bool(_)));
        let calls =
            |steps: &[Step]| Walk::new(steps).filter(|it| it.action.as_call().is_some()).count();
        let readers = later
            .iter()
            .positions(|it| reads(std::slice::from_ref(it), name))
            .filter(|_| is_flag)
            .collect_vec();
        let (end, [yes, no]) = readers.iter().rev().find_map(|last| {
            let moved = &later[..=*last];
            let [yes, no] = values.map(|value| with_value(moved, name, value));
            (calls(&yes) + calls(&no) <= calls(moved) + MAX_REPEATED_CALLS)
                .then_some((last + 1, [yes, no]))
        })?;
        let rest = &later[end..];
        // The `let`s stay, as steps further on may still read the flag.
        let [then, otherwise] = [(then, yes), (otherwise, no)]
            .map(|(arm, moved)| arm.iter().cloned().chain(moved).collect::<Vec<Step>>());
        let branch = Action::Branch { guard: guard.clone(), then, otherwise };
        Some([branch.into()].into_iter().chain(rest.iter().cloned()).collect())
    })
}

fn as_let(step: &Step) -> Option<(&Name, &Expr)> {
    let Action::Let { name, value } = &step.action else { return None };
    let Rule::Exact(value) = &value.rule else { return None };
    Some((name, value))
}

/// `steps` with `value` in place of `name`, and without the arms that can then never run.
fn with_value(steps: &[Step], name: &Name, value: &Expr) -> Vec<Step> {
    let variable = Expr::named(name.clone());
    let mut result: Vec<Step> = Vec::new();
    for mut step in steps.iter().cloned() {
        for formula in step.action.formulas_mut() {
            formula.evidence.alternatives.retain(|it| !it.subexpressions().contains(&&variable));
            formula.evidence.sample.take_if(|sample| sample.input == variable);
            for expr in formula.exprs_mut() {
                *expr =
                    folded(&expr.rewrite(&mut |part| (*part == variable).then(|| value.clone())));
            }
        }
        for block in step.action.blocks_mut() {
            *block = with_value(block, name, value);
        }
        match step.action {
            Action::Branch { guard, then, otherwise }
                if let Rule::Exact(Expr::Bool(holds)) = guard.rule =>
            {
                result.extend(if holds { then } else { otherwise });
            }
            _ => result.push(step),
        }
        if matches!(
            result.last().map(|it| &it.action),
            Some(Action::Return { .. } | Action::Break {})
        ) {
            break;
        }
    }
    result
}

/// `expr` without the operators that a literal `true` or `false` decides (constant folding).
pub(super) fn folded(expr: &Expr) -> Expr {
    expr.rewrite(&mut |part| match part {
        Expr::Unary(Unary::Not, a) => Some(match folded(a) {
            Expr::Bool(holds) => Expr::Bool(!holds),
            other => Expr::unary(Unary::Not, other),
        }),
        Expr::Binary(op @ (Binary::And | Binary::Or), a, b) => Some(match [folded(a), folded(b)] {
            [Expr::Bool(holds), other] | [other, Expr::Bool(holds)] => {
                if holds == (*op == Binary::Or) { Expr::Bool(holds) } else { other }
            }
            [a, b] => Expr::binary(*op, a, b),
        }),
        Expr::If(condition, a, b) => Some(match folded(condition) {
            Expr::Bool(holds) => folded(if holds { a } else { b }),
            condition => Expr::if_then_else(condition, folded(a), folded(b)),
        }),
        _ => None,
    })
}
