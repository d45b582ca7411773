//! The operations that make up for PCM's lack of local variables.
//!
//! A SEFF can set a variable of its own only from the results of a call. So `x = n + 1` becomes a
//! call of `hold`, which returns its argument:
//!
//! ```text
//! hold(value.VALUE = n.VALUE + 1), then x.VALUE = RETURN.VALUE
//! ```

use super::passes;
use crate::palladio::ir::{
    ActionKind, Component, Id, SeffAction, SeffKey, SeffKind, VariableUsage,
};
use crate::palladio::stoex::{CharacterisationType, INNER, NUMBER, PcmVariable, RETURN, Term};

/// The parameters of `hold`, of `holdValues` and of `sum`.
const VALUE: &str = "value";
const VALUES: &str = "values";
const TERMS: &str = "terms";

/// Makes the call that sets `variable` to `value`, as a part of the step with the id `step`.
pub(super) fn hold(
    component: &Component,
    step: &Id,
    variable: &PcmVariable,
    value: Term,
) -> SeffAction {
    let (kind, passed_as) = if variable.is_count() {
        (SeffKind::HoldCount, CharacterisationType::NumberOfElements)
    } else {
        (SeffKind::Hold, CharacterisationType::Value(variable.value_type()))
    };
    let kind = ActionKind::Call {
        callee: component.seff(kind),
        inputs: vec![VariableUsage::new(passed_as.of(&[VALUE]), value)],
        outputs: vec![VariableUsage::new(variable.clone(), &passed_as.of(&[RETURN]))],
    };
    let id = variable.segments.iter().fold(step.child("set"), |id, segment| id.child(segment));
    SeffAction { id, name: format!("set {}", variable.segments.join(" ")), kind }
}

/// Makes the call that gives the `INNER` `variable` the term `value`, which each read evaluates.
pub(super) fn hold_lazily(
    component: &Component,
    step: &Id,
    variable: &PcmVariable,
    value: Term,
) -> SeffAction {
    let mut action = hold(component, step, variable, value);
    if let ActionKind::Call { callee, inputs, outputs } = &mut action.kind {
        callee.kind = if variable.is_count() { SeffKind::HoldCounts } else { SeffKind::HoldValues };
        let passed_as = inputs[0].variable.characterisation;
        inputs[0].variable = passed_as.of(&[VALUES, INNER]);
        outputs[0].value = Term::Read(passed_as.of(&[RETURN, INNER]));
    }
    action
}

/// If [`hold`] made `action`, returns its variable and its value.
pub(super) fn as_hold(action: &SeffAction) -> Option<(&PcmVariable, &Term)> {
    let ActionKind::Call { callee, inputs, outputs } = &action.kind else { return None };
    match (&callee.kind, &inputs[..], &outputs[..]) {
        (SeffKind::Hold | SeffKind::HoldCount, [input], [output]) => {
            Some((&output.variable, &input.value))
        }
        _ => None,
    }
}

/// Builds the SEFF of an intrinsic.
pub(super) fn seff(key: &SeffKey) -> Vec<SeffAction> {
    let passed_as = match key.kind {
        SeffKind::HoldCount | SeffKind::HoldCounts => CharacterisationType::NumberOfElements,
        _ => NUMBER,
    };
    match key.kind {
        SeffKind::Hold | SeffKind::HoldCount => vec![return_value(&passed_as.of(&[VALUE]))],
        SeffKind::HoldValues | SeffKind::HoldCounts => {
            vec![set_result(passed_as.of(&[RETURN, INNER]), &passed_as.of(&[VALUES, INNER]))]
        }
        SeffKind::Sum => sum_seff(&key.component),
        _ => unreachable!("every other SEFF has been lowered"),
    }
}

/// Makes the call that sets `total` to the sum of `count` evaluations of `term`.
pub(super) fn sum(
    component: &Component,
    total: &PcmVariable,
    count: Term,
    term: Term,
) -> ActionKind {
    ActionKind::Call {
        callee: component.seff(SeffKind::Sum),
        inputs: vec![
            VariableUsage::new(CharacterisationType::NumberOfElements.of(&[TERMS]), count),
            VariableUsage::new(NUMBER.of(&[TERMS, INNER]), term),
        ],
        outputs: vec![VariableUsage::new(total.clone(), &NUMBER.of(&[RETURN]))],
    }
}

fn sum_seff(component: &Component) -> Vec<SeffAction> {
    let total = NUMBER.of(&["total"]);
    let id = Id::new("add");
    let kind = ActionKind::Loop {
        count: Term::Read(CharacterisationType::NumberOfElements.of(&[TERMS])),
        body: vec![hold(component, &id, &total, Term::from(&total) + &NUMBER.of(&[TERMS, INNER]))],
    };
    let start = hold(component, &Id::new("entry"), &total, 0.0.into());
    let add = SeffAction { id, name: "add".to_owned(), kind };
    let mut actions = vec![start, add, return_value(&total)];
    passes::finish(component, &mut actions);
    actions
}

fn return_value(source: &PcmVariable) -> SeffAction {
    set_result(source.characterisation.of(&[RETURN]), source)
}

fn set_result(result: PcmVariable, source: &PcmVariable) -> SeffAction {
    let results = vec![VariableUsage::new(result, source)];
    SeffAction {
        id: Id::new("return"),
        name: "set result".into(),
        kind: ActionKind::SetResults(results),
    }
}
