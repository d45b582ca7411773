//! Compiler passes that make a SEFF safe to run, short to read, and quick to simulate.
//!
//! Each assignment is a call of `hold`, so most passes remove assignments:
//!
//! ```text
//! dead code elimination   x = 1; y = 2; call(y)     →   y = 2; call(y)
//! definite assignment     if c { z = 1 }; call(z)   →   z = 0; if c { z = 1 }; call(z)
//! inlining                y = n + 1; call(y)        →   call(n + 1)
//! loop guards             loop n times { … }        →   if n > 0 { loop n times { … } }
//! coalescing              a = call(); y = a + 1     →   y = call() + 1
//! ```

mod coalescing;
mod dead_code;
mod inlining;
mod loop_guards;
mod slice;

use std::collections::BTreeSet;

use super::intrinsics::hold;
use crate::palladio::ir::{ActionKind, Component, Id, SeffAction, Seffs, writes};
use crate::palladio::stoex::PcmVariable;
use slice::Slice;

/// Removes the dead code of a newly built SEFF, and sets the variables that it might read unset.
pub(super) fn complete(component: &Component, mut actions: Vec<SeffAction>) -> Vec<SeffAction> {
    dead_code::remove(&mut actions);
    let mut unassigned = BTreeSet::new();
    find_unassigned_reads(&actions, &mut BTreeSet::new(), &mut unassigned);
    // Those that the SEFF never writes are its parameters.
    let written = writes(&actions).collect();
    let declare = |local: &&PcmVariable| hold(component, &Id::new("declare"), local, local.unset());
    let declarations: Vec<_> = unassigned.intersection(&written).map(declare).collect();
    actions.splice(..0, declarations);
    actions
}

/// Runs the passes that need to know all SEFFs, and those that must follow them.
pub(super) fn optimise(seffs: &mut Seffs) {
    let slice = Slice::of(seffs);
    for (key, actions) in seffs {
        inlining::run(&slice, key, actions);
        finish(&key.component, actions);
    }
}

/// Runs the last passes.
pub(super) fn finish(component: &Component, actions: &mut Vec<SeffAction>) {
    dead_code::remove(actions);
    loop_guards::add(component, actions);
    coalescing::run(actions);
    dead_code::remove(actions);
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
