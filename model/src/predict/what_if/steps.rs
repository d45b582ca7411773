//! Changes the unexplained branch or loop around a call.

use std::collections::VecDeque;

use seffer_proto::Scalar;

use super::parameter::scale_rule;
use super::setting::Amount;
use crate::units::number;
use crate::{Action, Behaviour, Domain, Expr, Formula, Rule, Step, Walk};

fn has_call(steps: &[Step], call: &str) -> bool {
    Walk::new(steps).filter_map(|step| step.action.as_call()).any(|site| *site.name == *call)
}

fn is_unexplained(formula: &Formula) -> bool {
    !matches!(formula.rule, Rule::Exact(_))
}

fn is_chance(action: &Action) -> bool {
    match action {
        Action::Branch { guard, .. } => is_unexplained(guard),
        Action::Loop(repeated) => {
            repeated.domain.list().and_then(|list| list.filter.as_ref()).is_some_and(is_unexplained)
        }
        _ => false,
    }
}

impl Action {
    /// The target of the settings that change this unexplained loop, branch or filter, such as
    /// `repeat(fetch)`. There is none unless it is the innermost of its kind around some call.
    pub fn setting_target(&self) -> Option<String> {
        let (function, is_of_kind): (_, fn(&Self) -> bool) = if is_unexplained_loop(self) {
            ("repeat", is_unexplained_loop)
        } else if is_chance(self) {
            ("chance", is_chance)
        } else {
            return None;
        };
        let mut pending: VecDeque<&Step> = self.blocks().into_iter().flatten().collect();
        while let Some(Step { action, .. }) = pending.pop_front() {
            if let Self::Call(call) = action {
                return Some(format!("{function}({})", call.name));
            } else if !is_of_kind(action) {
                pending.extend(action.blocks().into_iter().flatten());
            }
        }
        None
    }
}

/// The innermost step around `call` that passes `test`.
fn around<'a>(
    behaviour: &'a Behaviour,
    call: &str,
    test: impl Fn(&Action) -> bool,
) -> Option<&'a Step> {
    let encloses = |step: &Step| step.action.blocks().iter().any(|block| has_call(block, call));
    behaviour.walk().filter(|step| test(&step.action) && encloses(step)).last()
}

/// Applies `change` to the innermost step around `call` that passes `test`, if there is one.
fn change_around(
    behaviour: &mut Behaviour,
    call: &str,
    test: impl Fn(&Action) -> bool,
    mut change: impl FnMut(&mut Action) -> Option<Result<(), String>>,
) -> Option<Result<(), String>> {
    let id = around(behaviour, call, test)?.id.clone();
    let mut result = None;
    behaviour.visit_mut(&mut |step| {
        if step.id == id {
            result = change(&mut step.action);
        }
    });
    result
}

/// Changes how often the innermost unexplained branch or filter around `call` leads to it.
pub(super) fn change_chance(
    behaviour: &mut Behaviour,
    call: &str,
    amount: Amount,
) -> Result<(), String> {
    let change = |action: &mut Action| match action {
        Action::Branch { guard, then, .. } => {
            Some(change_guard(guard, has_call(then, call), amount))
        }
        Action::Loop(repeated) => {
            Some(change_guard(repeated.domain.list_mut()?.filter.as_mut()?, true, amount))
        }
        _ => None,
    };
    change_around(behaviour, call, is_chance, change).unwrap_or_else(|| {
        Err(format!("`{call}` is in no unexplained branch; set the reply that its guard reads"))
    })
}

/// Changes the chance that `guard` comes out as `wanted`.
fn change_guard(guard: &mut Formula, wanted: bool, amount: Amount) -> Result<(), String> {
    let of_wanted = |chance: f64| if wanted { chance } else { 1.0 - chance };
    let present = match &guard.rule {
        Rule::Chance(Expr::Number(chance)) => Some(*chance),
        Rule::Random(values) => Some(values.mean()),
        _ => None,
    };
    let chance = amount.of(present.map(of_wanted));
    let chance = chance.ok_or("this chance depends on the request; fix it with --set")?;
    *guard = Rule::Chance(Expr::Number(of_wanted(chance.min(1.0)))).into();
    Ok(())
}

fn is_unexplained_loop(action: &Action) -> bool {
    action.as_loop().is_some_and(|repeated| match &repeated.domain {
        Domain::Count(formula) | Domain::Until { condition: formula, .. } => {
            !formula.is_explained()
        }
        Domain::Elements(_) | Domain::Parts(_) => false,
    })
}

/// Changes the number of iterations of the innermost unexplained loop around `call`.
pub(super) fn change_count(
    behaviour: &mut Behaviour,
    call: &str,
    amount: Amount,
) -> Result<(), String> {
    let change = |action: &mut Action| {
        let Action::Loop(repeated) = action else { return None };
        Some(change_domain(&mut repeated.domain, amount))
    };
    change_around(behaviour, call, is_unexplained_loop, change).unwrap_or_else(|| {
        Err(format!("`{call}` is in no unexplained loop; set what its loop runs over or reads"))
    })
}

fn change_domain(domain: &mut Domain, amount: Amount) -> Result<(), String> {
    match (domain, amount) {
        (Domain::Count(count), Amount::Value(value)) => *count = Expr::Number(value).into(),
        (Domain::Count(count), Amount::Factor(factor)) => {
            count.rule = scale_rule(&count.rule, factor)?;
        }
        (Domain::Until { condition, at_most }, Amount::Value(value @ 1.0..)) => {
            *condition = Expr::Bool(false).into();
            *at_most = Some(value as u64);
        }
        _ => {
            return Err("this loop runs until a condition holds; set its count to 1 or more".into());
        }
    }
    Ok(())
}

/// A warning if the unexplained loop around `call` never ran as often as `amount` makes it.
pub(super) fn unseen_count(behaviour: &Behaviour, call: &str, amount: Amount) -> Option<String> {
    let repeated = around(behaviour, call, is_unexplained_loop)?.action.as_loop()?;
    let Domain::Count(Formula { rule: Rule::Random(counts), .. }) = &repeated.domain else {
        return None;
    };
    let most = counts.outcomes().last().map(|(count, _)| Scalar::number(count))?;
    let asked = amount.of(Some(most))?;
    (asked > most).then(|| {
        format!(
            "repeat({call}) = {} lies above the recorded {}, so this is an extrapolation; record \
             such requests to be sure",
            number(asked),
            number(most)
        )
    })
}
