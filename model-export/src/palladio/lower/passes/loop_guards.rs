//! Puts a guard around each loop that may have no iterations, as Slingshot fails on such a loop.

use crate::palladio::ir::{ActionKind, Component, SeffAction};
use crate::palladio::lower::intrinsics::hold;
use crate::palladio::stoex::{CONTROL, CharacterisationType, Term};

pub(super) fn add(component: &Component, actions: &mut Vec<SeffAction>) {
    guard_loops(component, actions, &mut Vec::new());
}

/// `iterated` has the parameters of the collection iterators around the actions.
fn guard_loops(component: &Component, actions: &mut Vec<SeffAction>, iterated: &mut Vec<String>) {
    for mut action in std::mem::take(actions) {
        let outer = iterated.len();
        iterated.extend(action.kind.iterated().cloned());
        for block in action.kind.blocks_mut() {
            guard_loops(component, block, iterated);
        }
        iterated.truncate(outer);

        let guard = match &mut action.kind {
            ActionKind::Iterate { parameter, .. } => {
                Term::Read(CharacterisationType::NumberOfElements.of(&[parameter])).exceeds(0.0)
            }
            ActionKind::Loop { count, .. } => {
                split_off_zero(count, iterated).unwrap_or_else(|| {
                    // A loop reads its count only at its start, so all loops can share this variable.
                    let drawn = CharacterisationType::NumberOfElements.of(&[CONTROL, "iterations"]);
                    let value = std::mem::replace(count, Term::from(&drawn));
                    actions.push(hold(component, &action.id, &drawn, value));
                    Term::Read(drawn).exceeds(0.0)
                })
            }
            _ => true.into(),
        };
        if guard == true.into() {
            actions.push(action);
        } else if guard != false.into() {
            let (id, name) = (action.id.child("if any"), "if any".to_owned());
            let kind = ActionKind::Branch { guard, then: vec![action], otherwise: Vec::new() };
            actions.push(SeffAction { id, name, kind });
        }
    }
}

/// Returns the condition that `count` is above 0, and leaves in it the count for that case. Returns
/// `None` if the two would be different draws.
fn split_off_zero(count: &mut Term, iterated: &[String]) -> Option<Term> {
    let rounded = count.clone().count();
    match &rounded {
        Term::Pmf(outcomes) => {
            *count = Term::pmf(outcomes.iter().filter(|(n, _)| n.number() > 0.0).cloned());
            Some(rounded.map(|n| n.exceeds(0.0)))
        }
        Term::Count(number) if number.is_within(0.5, f64::MAX) => Some(true.into()),
        Term::Count(number)
            if let Term::If(condition, some, none) = &**number
                && **none == 0.0.into()
                && some.is_within(0.5, f64::MAX) =>
        {
            *count = (**some).clone();
            Some((**condition).clone())
        }
        _ if rounded.is_random_within(iterated) => None,
        _ => Some(rounded.exceeds(0.0)),
    }
}
