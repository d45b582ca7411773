//! Lets a call set the variable of a `hold` that follows it, if the value reads only its results.

use crate::palladio::ir::{ActionKind, SeffAction, VariableUsage};
use crate::palladio::lower::intrinsics::as_hold;
use crate::palladio::stoex::{PcmVariable, Term};

pub(super) fn run(actions: &mut Vec<SeffAction>) {
    for mut action in std::mem::take(actions) {
        for block in action.kind.blocks_mut() {
            run(block);
        }
        if !as_hold(&action).is_some_and(|(variable, value)| join(actions, variable, value)) {
            actions.push(action);
        }
    }
}

/// Adds the assignment to the outputs of the last call in `earlier`, and returns whether it did.
fn join(earlier: &mut [SeffAction], variable: &PcmVariable, value: &Term) -> bool {
    let can_be_passed = |kind: &ActionKind| {
        matches!(kind, ActionKind::Demand { .. } | ActionKind::Release(_))
            && !kind.reads().contains(&variable)
    };
    let Some(SeffAction { name, kind: ActionKind::Call { callee, outputs, .. }, .. }) =
        earlier.iter_mut().rfind(|action| !can_be_passed(&action.kind))
    else {
        return false;
    };
    let mut of_results = value.clone();
    for read in value.reads() {
        let Some(output) = outputs.iter().find(|output| output.variable == *read) else {
            return false;
        };
        let is_short = matches!(output.value, Term::Read(_) | Term::Constant(_));
        if !is_short || output.value.is_random() != read.is_lazy() {
            return false;
        }
        of_results.substitute(read, &read.stored(output.value.clone()));
    }
    outputs.retain(|output| output.variable != *variable);
    outputs.push(VariableUsage::new(variable.clone(), of_results));
    if callee.is_intrinsic() {
        *name = "set variables".to_owned();
    }
    true
}
