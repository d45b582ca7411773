//! Finds the variables that a guard, a count or a time depends on, by a backward slice through all
//! SEFFs. The others only give the sizes of messages.

use std::collections::{BTreeMap, BTreeSet};

use crate::palladio::ir::{ActionKind, SeffKey, Seffs, VariableUsage, walk};
use crate::palladio::stoex::PcmVariable;

/// A variable of one SEFF. Its results count as its own variables.
type Node<'a> = (&'a SeffKey, &'a PcmVariable);
type BySeff = BTreeMap<SeffKey, BTreeSet<PcmVariable>>;

pub(super) struct Slice {
    decisive: BySeff,
    read: BySeff,
}

impl Slice {
    pub(super) fn of(seffs: &Seffs) -> Self {
        let mut sources = BTreeMap::<Node, Vec<Node>>::new();
        let mut pending = Vec::new();
        for (seff, actions) in seffs {
            for action in walk(actions) {
                for (target, inputs) in flows(seff, action) {
                    sources.entry(target).or_default().extend(inputs);
                }
                let decisions = action.terms().into_iter().filter(|(target, _)| target.is_none());
                pending.extend(decisions.flat_map(|(_, it)| it.reads()).map(|read| (seff, read)));
            }
        }
        let mut read = BySeff::new();
        for node in pending.iter().chain(sources.values().flatten()) {
            insert(&mut read, *node);
        }
        let mut decisive = BySeff::new();
        while let Some(node) = pending.pop() {
            insert(&mut decisive, node);
            pending.extend(sources.remove(&node).unwrap_or_default());
        }
        Self { decisive, read }
    }

    /// Whether a guard, a count or a time depends on the variable.
    pub(super) fn is_decisive(&self, seff: &SeffKey, variable: &PcmVariable) -> bool {
        self.decisive.get(seff).is_some_and(|variables| variables.contains(variable))
    }

    /// Whether anything reads the `target` that `action` of `seff` sets.
    pub(super) fn is_read(
        &self,
        seff: &SeffKey,
        action: &ActionKind,
        target: &PcmVariable,
    ) -> bool {
        let owner = match action {
            ActionKind::Call { callee, .. } if callee.is_intrinsic() => return true,
            ActionKind::Call { callee, .. } => callee,
            _ => seff,
        };
        self.read.get(owner).is_some_and(|variables| variables.contains(target))
    }
}

fn insert(set: &mut BySeff, (seff, variable): Node) {
    set.entry(seff.clone()).or_default().insert(variable.clone());
}

/// Lists the variables that `action` sets, each with those that its value reads.
fn flows<'a>(seff: &'a SeffKey, action: &'a ActionKind) -> Vec<(Node<'a>, Vec<Node<'a>>)> {
    let between = |usages: &'a [VariableUsage], from: &'a SeffKey, to: &'a SeffKey| {
        usages.iter().map(move |usage| {
            let sources = usage.value.reads().into_iter().map(|read| (from, read));
            ((to, &usage.variable), sources.collect())
        })
    };
    match action {
        // Following `hold` into its SEFF would join all its callers' variables.
        ActionKind::Call { callee, .. } if callee.is_intrinsic() => {
            let sources: Vec<_> = action.reads().into_iter().map(|read| (seff, read)).collect();
            action.writes().map(|target| ((seff, target), sources.clone())).collect()
        }
        ActionKind::Call { callee, inputs, outputs } => {
            between(inputs, seff, callee).chain(between(outputs, callee, seff)).collect()
        }
        ActionKind::SetResults(results) => between(results, seff, seff).collect(),
        _ => Vec::new(),
    }
}
