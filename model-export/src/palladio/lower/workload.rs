//! Splits a request into what the usage model draws, and what follows from that.
//!
//! The inputs of a call cannot read each other, and SimuCom lets a usage model keep no variables.
//! So where one field follows from another, the usage model passes its draws to a SEFF of the
//! component `Workload`, which works out the rest and calls the entry operation:
//!
//! ```text
//! usage model   send_Upload(len(files) = PMF)
//! send_Upload   Upload(len(files) = len(files), len(types) = len(files), size = …)
//! ```

use std::collections::BTreeMap;
use std::mem;

use super::intrinsics::as_hold;
use crate::palladio::ir::{ActionKind, SeffAction, SeffKey, VariableUsage, substitute, writes};
use crate::palladio::stoex::Term;

/// Takes the `actions` that end in the call of an entry operation. Returns the usage model's call,
/// and the actions of the SEFF `sender` if it needs one. It does if the call `bypasses_facade`.
pub(super) fn split(
    sender: &SeffKey,
    mut actions: Vec<SeffAction>,
    bypasses_facade: bool,
) -> (SeffAction, Option<Vec<SeffAction>>) {
    let mut drawn = take_draws(&mut actions);
    if let [call] = &actions[..]
        && !bypasses_facade
        && drawn.iter().all(|draw| is_one_input(draw, &call.kind))
    {
        for VariableUsage { variable, value } in drawn {
            substitute(&mut actions, &variable, &variable.stored(value));
        }
        return (actions.remove(0), None);
    }
    let Some(SeffAction { id, name, kind: ActionKind::Call { inputs, .. } }) = actions.last_mut()
    else {
        unreachable!("a request ends in its call")
    };
    let (id, name) = (id.clone(), name.clone());

    // The usage model's inputs get the names of the entry operation's.
    let mut renamed = BTreeMap::new();
    let mut passed = Vec::new();
    for VariableUsage { variable, value } in inputs {
        if let Term::Read(temporary) = value
            && let Some(draw) = drawn.iter_mut().find(|draw| draw.variable == *temporary)
            && temporary.characterisation == variable.characterisation
            && !variable.is_lazy()
        {
            draw.variable = variable.clone();
            renamed.insert(temporary.clone(), Term::from(&*variable));
        } else if value.reads().is_empty() && !variable.is_size() {
            let value = mem::replace(value, Term::from(&*variable));
            passed.push(VariableUsage::new(variable.clone(), value));
        }
    }
    for (temporary, input) in &renamed {
        substitute(&mut actions, temporary, input);
    }
    drawn.extend(passed);
    drawn.sort_by(|a, b| a.variable.cmp(&b.variable));
    let kind = ActionKind::Call { callee: sender.clone(), inputs: drawn, outputs: Vec::new() };
    (SeffAction { id, name, kind }, Some(actions))
}

/// Whether `draw` can stand in the inputs of `call`, and still be drawn once.
fn is_one_input(draw: &VariableUsage, call: &ActionKind) -> bool {
    let mut readers = call.terms();
    readers.retain(|(_, term)| term.reads().contains(&&draw.variable));
    match readers[..] {
        [] => true,
        [(Some(input), term)] => {
            !input.is_lazy() && term.copies_of(&draw.variable, &draw.value) == 1
        }
        _ => false,
    }
}

/// Removes the assignments that read no variable and are final, and returns them.
fn take_draws(actions: &mut Vec<SeffAction>) -> Vec<VariableUsage> {
    let mut assignments = BTreeMap::new();
    for variable in writes(actions) {
        *assignments.entry(variable.clone()).or_insert(0) += 1;
    }
    let mut drawn = Vec::new();
    actions.retain(|action| match as_hold(action) {
        Some((variable, value)) if value.reads().is_empty() && assignments[variable] == 1 => {
            drawn.push(VariableUsage::new(variable.clone(), value.clone()));
            false
        }
        _ => true,
    });
    drawn
}
