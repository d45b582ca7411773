//! Three compiler passes that make a SEFF short to read and safe to run.
//!
//! ```text
//! dead code elimination   x = 1; y = 2; call(y)   →   y = 2; call(y)
//! forward substitution    y = 2; call(y)          →   call(2)
//! definite assignment     if c { z = 1 }; call(z) →   z = 0; if c { z = 1 }; call(z)
//! ```

use std::collections::BTreeSet;

use super::intrinsics::{as_hold, initialise};
use crate::palladio::ir::{ActionKind, Component, SeffAction, reads, writes};
use crate::palladio::stoex::{PcmVariable, Term};

type Variables = BTreeSet<PcmVariable>;

pub(super) fn run(component: &Component, mut actions: Vec<SeffAction>) -> Vec<SeffAction> {
    let mut live = Variables::new();
    while mark_live(&actions, &mut live) {}
    remove_dead(&mut actions, &live);

    let reread = duplicates(reads(&actions));
    let reassigned = duplicates(writes(&actions));
    substitute_forward(&mut actions, &reread, &reassigned);

    let mut unassigned = BTreeSet::new();
    find_unassigned_reads(&actions, &mut BTreeSet::new(), &mut unassigned);
    // Those that the SEFF never writes are its parameters.
    let locals: Vec<_> =
        unassigned.intersection(&writes(&actions).collect()).copied().cloned().collect();
    if !locals.is_empty() {
        actions.insert(0, initialise(component, locals));
    }
    actions
}

/// Whether the action has an effect, or sets a live variable.
fn is_live(action: &SeffAction, live: &Variables) -> bool {
    match &action.kind {
        ActionKind::Call { callee, .. } => {
            !callee.is_pure() || action.kind.writes().any(|variable| live.contains(variable))
        }
        ActionKind::Demand { .. } | ActionKind::SetResults(_) => true,
        other => other.blocks().into_iter().flatten().any(|inner| is_live(inner, live)),
    }
}

/// Adds the variables that live actions read, and returns whether any was new.
fn mark_live(actions: &[SeffAction], live: &mut Variables) -> bool {
    let known = live.len();
    for action in actions.iter().rev() {
        for block in action.kind.blocks() {
            mark_live(block, live);
        }
        if is_live(action, live) {
            live.extend(action.kind.reads().into_iter().cloned());
        }
    }
    live.len() > known
}

fn remove_dead(actions: &mut Vec<SeffAction>, live: &Variables) {
    actions.retain(|action| is_live(action, live));
    for action in actions {
        if let ActionKind::Call { outputs, .. } = &mut action.kind {
            outputs.retain(|output| live.contains(&output.variable));
        }
        for block in action.kind.blocks_mut() {
            remove_dead(block, live);
        }
    }
}

fn duplicates<'a>(variables: impl Iterator<Item = &'a PcmVariable>) -> Variables {
    let mut seen = BTreeSet::new();
    variables.filter(|variable| !seen.insert(*variable)).cloned().collect()
}

/// Moves the value of each variable that is set once and read once to its reader, unless the value
/// depends on a variable that might change in between.
fn substitute_forward(actions: &mut Vec<SeffAction>, reread: &Variables, reassigned: &Variables) {
    for index in (0..actions.len()).rev() {
        let (action, later) = actions[index..].split_first_mut().expect("the index is in range");
        for block in action.kind.blocks_mut() {
            substitute_forward(block, reread, reassigned);
        }
        if let Some((variable, value)) = as_hold(action)
            && !reread.contains(variable)
            && value.reads().into_iter().chain([variable]).all(|v| !reassigned.contains(v))
            && substitute_once(later, variable, value)
        {
            actions.remove(index);
        }
    }
}

/// Replaces the read of `variable` with `value`, and returns whether it did. The value may be
/// random, so it goes only where it is evaluated at most once: into no loop and no larger term.
fn substitute_once(actions: &mut [SeffAction], variable: &PcmVariable, value: &Term) -> bool {
    let read = Term::from(variable);
    let reads_once = |term: &Term| match term {
        Term::Binary(op, a, b) => op.is_comparison() && **a == read && b.reads().is_empty(),
        _ => *term == read,
    };
    actions.iter_mut().any(|action| {
        for (term, is_lazy) in action.kind.terms_mut() {
            if !is_lazy && reads_once(term) {
                term.substitute(variable, value);
                return true;
            }
        }
        let ActionKind::Branch { then, otherwise, .. } = &mut action.kind else { return false };
        substitute_once(then, variable, value) || substitute_once(otherwise, variable, value)
    })
}

/// Collects the variables that some path reads before it has set them.
fn find_unassigned_reads<'a>(
    actions: &'a [SeffAction],
    assigned: &mut BTreeSet<&'a PcmVariable>,
    unassigned: &mut BTreeSet<&'a PcmVariable>,
) {
    for SeffAction { kind, .. } in actions {
        unassigned.extend(kind.reads().into_iter().filter(|variable| !assigned.contains(variable)));
        assigned.extend(kind.writes());
        let mut after_blocks = Vec::new();
        for block in kind.blocks() {
            let mut after = assigned.clone();
            find_unassigned_reads(block, &mut after, unassigned);
            after_blocks.push(after);
        }
        // A loop may not run at all, and a thread's variables end with it.
        if let (ActionKind::Branch { .. }, [then, otherwise]) = (kind, &after_blocks[..]) {
            *assigned = then & otherwise;
        }
    }
}
