//! Tracks which variables the senders of messages must set, and which SEFFs that concerns.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::OperationId;

use super::variable::MessageVariable;
use crate::palladio::ir::SeffKey;

/// The variables that some formula reads, in the requests or in the replies of each operation.
#[derive(Default)]
pub(super) struct RequiredVariables {
    messages: BTreeMap<OperationId, Message>,
    /// The SEFFs that were lowered with fewer variables than are required by now.
    pub(super) outdated: BTreeSet<SeffKey>,
}

#[derive(Default)]
struct Message {
    variables: BTreeSet<MessageVariable>,
    /// The SEFFs that have been lowered with exactly those.
    users: BTreeSet<SeffKey>,
}

impl RequiredVariables {
    pub(super) fn add(&mut self, operation: &OperationId, variable: &MessageVariable) {
        let message = self.messages.entry(operation.clone()).or_default();
        if message.variables.insert(variable.clone()) {
            self.outdated.extend(std::mem::take(&mut message.users));
        }
    }

    pub(super) fn of(&self, operation: &OperationId) -> impl Iterator<Item = &MessageVariable> {
        self.messages.get(operation).into_iter().flat_map(|message| &message.variables)
    }

    /// Returns the variables so far. Adding another one outdates `user`.
    pub(super) fn get(
        &mut self,
        operation: &OperationId,
        user: &SeffKey,
    ) -> BTreeSet<MessageVariable> {
        let message = self.messages.entry(operation.clone()).or_default();
        message.users.insert(user.clone());
        message.variables.clone()
    }
}
