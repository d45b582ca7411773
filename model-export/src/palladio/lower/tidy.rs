//! Makes a SEFF safe to run and short to read.

use std::collections::BTreeSet;

use super::helpers::{as_hold, clear};
use crate::palladio::routine::Host;
use crate::palladio::stoex::{Key, Term};
use crate::palladio::tree::{Action, Kind, reads, writes};

pub(super) fn tidy(host: &Host, mut actions: Vec<Action>) -> Vec<Action> {
    let live = live_variables(&actions);
    sweep(&mut actions, &live);
    let single = set_and_read_once(&actions);
    let changing = repeated(writes(&actions));
    inline(&mut actions, &single, &changing);
    declare(host, &mut actions);
    actions
}

/// Whether every path through `actions` sets results.
pub(super) fn sets_results(actions: &[Action]) -> bool {
    actions.iter().any(|action| match &action.kind {
        Kind::Branch { then, otherwise, .. } => sets_results(then) && sets_results(otherwise),
        other => matches!(other, Kind::SetResults(_)),
    })
}

pub(super) fn substitute(actions: &mut [Action], key: &Key, value: &Term) {
    for action in actions {
        action.kind.terms_mut().into_iter().for_each(|(term, _)| term.substitute(key, value));
        action.kind.blocks_mut().into_iter().for_each(|block| substitute(block, key, value));
    }
}

/// Whether the action has an effect, or sets a variable that leads to one.
fn matters(action: &Action, live: &BTreeSet<Key>) -> bool {
    match &action.kind {
        Kind::Call { routine, .. } => {
            !routine.is_pure() || action.kind.writes().any(|key| live.contains(key))
        }
        Kind::Demand { .. } | Kind::SetResults(_) => true,
        other => other.blocks().into_iter().flatten().any(|inner| matters(inner, live)),
    }
}

fn live_variables(actions: &[Action]) -> BTreeSet<Key> {
    fn mark(actions: &[Action], live: &mut BTreeSet<Key>) {
        for action in actions.iter().rev() {
            action.kind.blocks().into_iter().for_each(|block| mark(block, live));
            if matters(action, live) {
                live.extend(action.kind.reads().into_iter().cloned());
            }
        }
    }
    let mut live = BTreeSet::new();
    loop {
        let known = live.len();
        mark(actions, &mut live);
        if live.len() == known {
            return live;
        }
    }
}

fn sweep(actions: &mut Vec<Action>, live: &BTreeSet<Key>) {
    actions.retain(|action| matters(action, live));
    for action in actions {
        if let Kind::Call { outputs, .. } = &mut action.kind {
            outputs.retain(|output| live.contains(&output.key));
        }
        action.kind.blocks_mut().into_iter().for_each(|block| sweep(block, live));
    }
}

fn repeated<'a>(keys: impl Iterator<Item = &'a Key>) -> BTreeSet<Key> {
    let mut seen = BTreeSet::new();
    keys.filter(|key| !seen.insert(*key)).cloned().collect()
}

fn set_and_read_once(actions: &[Action]) -> BTreeSet<Key> {
    let (reread, rewritten) = (repeated(reads(actions)), repeated(writes(actions)));
    let once = |key: &&Key| !reread.contains(key) && !rewritten.contains(key);
    writes(actions).filter(once).cloned().collect()
}

/// Moves the value of each `single` variable to its reader, unless it might change on the way.
fn inline(actions: &mut Vec<Action>, single: &BTreeSet<Key>, changing: &BTreeSet<Key>) {
    for at in (0..actions.len()).rev() {
        let (action, later) = actions[at..].split_first_mut().expect("`at` is in range");
        action.kind.blocks_mut().into_iter().for_each(|block| inline(block, single, changing));
        if let Some((key, value)) = as_hold(action)
            && single.contains(key)
            && value.reads().iter().all(|key| !changing.contains(key))
            && hand_over(later, key, value)
        {
            actions.remove(at);
        }
    }
}

/// Puts `value` where `key` is read, if it would be evaluated at most once there.
fn hand_over(actions: &mut [Action], key: &Key, value: &Term) -> bool {
    let read = Term::from(key);
    let takes = |term: &Term| match term {
        Term::Binary(op, a, b) => op.is_comparison() && **a == read && b.reads().is_empty(),
        _ => *term == read,
    };
    actions.iter_mut().any(|action| {
        let reader = action.kind.terms_mut().into_iter().find(|(term, once)| *once && takes(term));
        if let Some((term, _)) = reader {
            term.substitute(key, value);
            return true;
        }
        let Kind::Branch { then, otherwise, .. } = &mut action.kind else { return false };
        hand_over(then, key, value) || hand_over(otherwise, key, value)
    })
}

/// Sets, at the start, the variables that some path reads without having set them.
fn declare(host: &Host, actions: &mut Vec<Action>) {
    let mut doubtful = BTreeSet::new();
    find_doubtful(actions, &mut BTreeSet::new(), &mut doubtful);
    let own: BTreeSet<_> = writes(actions).filter(|key| doubtful.contains(key)).cloned().collect();
    if !own.is_empty() {
        actions.insert(0, clear(host, own));
    }
}

fn find_doubtful<'a>(
    actions: &'a [Action],
    set: &mut BTreeSet<&'a Key>,
    doubtful: &mut BTreeSet<&'a Key>,
) {
    for action in actions {
        doubtful.extend(action.kind.reads().into_iter().filter(|key| !set.contains(key)));
        set.extend(action.kind.writes());
        let after = action.kind.blocks().into_iter().map(|block| {
            let mut set = set.clone();
            find_doubtful(block, &mut set, doubtful);
            set
        });
        let in_all = after.reduce(|a, b| &a & &b);
        if let (Kind::Branch { .. }, Some(in_all)) = (&action.kind, in_all) {
            *set = in_all;
        }
    }
}
