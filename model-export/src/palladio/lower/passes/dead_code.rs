//! Removes the assignments whose values nothing reads, and the actions that only they needed.

use std::collections::BTreeSet;

use crate::palladio::ir::{ActionKind, SeffAction, reads};
use crate::palladio::stoex::PcmVariable;

type Variables = BTreeSet<PcmVariable>;

pub(super) fn remove(actions: &mut Vec<SeffAction>) {
    // This ignores the order of the actions, and so finds the variables that only feed themselves.
    let mut useful = Variables::new();
    while mark_useful(actions, &mut useful) {}
    remove_dead(actions, &useful, &mut Variables::new());
}

/// Whether the action has an effect, or sets one of `variables`.
fn is_needed(action: &SeffAction, variables: &Variables) -> bool {
    match &action.kind {
        ActionKind::Call { callee, .. } => {
            !callee.is_pure() || action.kind.writes().any(|variable| variables.contains(variable))
        }
        ActionKind::Demand { .. }
        | ActionKind::SetResults(_)
        | ActionKind::Acquire(_)
        | ActionKind::Release(_) => true,
        other => other.blocks().into_iter().flatten().any(|inner| is_needed(inner, variables)),
    }
}

/// Adds the variables that needed actions read, and returns whether any was new.
fn mark_useful(actions: &[SeffAction], useful: &mut Variables) -> bool {
    let known = useful.len();
    for action in actions.iter().rev() {
        for block in action.kind.blocks() {
            mark_useful(block, useful);
        }
        if is_needed(action, useful) {
            useful.extend(action.kind.reads().into_iter().cloned());
        }
    }
    useful.len() > known
}

/// Walks backwards. `live` holds the variables that may be read before they are set again.
fn remove_dead(actions: &mut Vec<SeffAction>, useful: &Variables, live: &mut Variables) {
    actions.reverse();
    actions.retain_mut(|action| {
        match &mut action.kind {
            ActionKind::Call { outputs, .. } => {
                outputs.retain(|it| useful.contains(&it.variable) && live.remove(&it.variable));
            }
            ActionKind::Branch { then, otherwise, .. } => {
                let mut before_otherwise = live.clone();
                remove_dead(then, useful, live);
                remove_dead(otherwise, useful, &mut before_otherwise);
                live.extend(before_otherwise);
            }
            ActionKind::Loop { body, .. } | ActionKind::Iterate { body, .. } => {
                let mut in_body = live.clone();
                in_body.extend(reads(body).cloned());
                remove_dead(body, useful, &mut in_body);
                live.extend(in_body);
            }
            other => {
                for thread in other.blocks_mut() {
                    let mut in_thread = Variables::new();
                    remove_dead(thread, useful, &mut in_thread);
                    live.extend(in_thread);
                }
            }
        }
        let is_kept = is_needed(action, useful);
        if is_kept {
            live.extend(action.kind.reads().into_iter().cloned());
        }
        is_kept
    });
    actions.reverse();
}
