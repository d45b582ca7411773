//! Lets the system's callers do without the sizes of each kind of element.
//!
//! PCM's variables have no defaults. So where an entry operation reads such sizes, the system
//! offers its interface through a facade, which gives every kind the one size that it was sent.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{OperationId, Path};

use super::Lowering;
use super::variable::MessageVariable::{self, Len, LenOfKind, Size, Status};
use crate::palladio::ir::{
    ActionKind, Id, SeffAction, SeffKey, UsageScenario, VariableUsage, reads,
};
use crate::palladio::stoex::RETURN;

/// The root of the facade's copy of a reply.
const REPLY: &str = "_reply";

impl Lowering<'_> {
    /// Adds the SEFFs of the facades, and returns their keys.
    pub(super) fn add_facades(&mut self, scenario: &mut UsageScenario) -> Vec<SeffKey> {
        let offered: BTreeSet<_> = scenario.entries.iter().map(SeffKey::role).collect();
        let mut by_role = BTreeMap::<_, Vec<_>>::new();
        for operation in self.model.behaviours.iter().map(|it| &it.operation) {
            by_role.entry(SeffKey::serving(operation).role()).or_default().push(operation);
        }
        by_role.retain(|role, all| {
            offered.contains(role) && all.iter().any(|it| self.reads_kinds(it))
        });

        let mut keys = Vec::new();
        for operation in by_role.values().flatten() {
            let key = in_facade(&SeffKey::serving(operation));
            self.seffs.insert(key.clone(), self.forwarding(operation));
            keys.push(key);
        }
        for branch in &mut scenario.branches {
            if let ActionKind::Call { callee, .. } = &mut branch.call.kind
                && by_role.contains_key(&callee.role())
            {
                *callee = in_facade(callee);
            }
        }
        scenario.facades = by_role.into_keys().collect();
        keys
    }

    fn forwarding(&self, operation: &OperationId) -> Vec<SeffAction> {
        let callee = SeffKey::serving(operation);
        let read: BTreeSet<_> = reads(&self.seffs[&callee]).collect();
        let size = Size(Path::default());
        let input = |variable: &MessageVariable| {
            let source = match variable {
                LenOfKind(path, _) => Len(path.clone()),
                other => other.clone(),
            };
            VariableUsage::new(variable.to_pcm(None), &source.to_pcm(None))
        };
        let inputs = self.in_request.of(operation).filter(|it| read.contains(&it.to_pcm(None)));
        let inputs = BTreeSet::from_iter(inputs.chain([&size])).into_iter().map(input).collect();
        let results = BTreeSet::from_iter(self.in_reply.of(operation).chain([&Status, &size]));
        let copies = |to, from| {
            let copy = |it: &&MessageVariable| {
                VariableUsage::new(it.to_pcm(Some(to)), &it.to_pcm(Some(from)))
            };
            results.iter().map(copy).collect()
        };
        let call = ActionKind::Call { callee, inputs, outputs: copies(REPLY, RETURN) };
        [("forward", call), ("reply", ActionKind::SetResults(copies(RETURN, REPLY)))]
            .map(|(name, kind)| SeffAction { id: Id::new(name), name: name.to_owned(), kind })
            .into()
    }
}

fn in_facade(seff: &SeffKey) -> SeffKey {
    seff.component.facade().seff(seff.kind.clone())
}
