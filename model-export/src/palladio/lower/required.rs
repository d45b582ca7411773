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
    /// Those of which some formula needs more than the magnitude.
    precise: BTreeSet<MessageVariable>,
    /// The SEFFs that have been lowered with exactly those.
    users: BTreeSet<SeffKey>,
}

impl RequiredVariables {
    pub(super) fn add(
        &mut self,
        operation: &OperationId,
        variable: &MessageVariable,
        is_precise: bool,
    ) {
        let message = self.messages.entry(operation.clone()).or_default();
        let is_new = message.variables.insert(variable.clone());
        let is_newly_precise = is_precise && message.precise.insert(variable.clone());
        if is_new || is_newly_precise {
            self.outdated.extend(std::mem::take(&mut message.users));
        }
    }

    pub(super) fn of(&self, operation: &OperationId) -> impl Iterator<Item = &MessageVariable> {
        self.messages.get(operation).into_iter().flat_map(|message| &message.variables)
    }

    /// Returns those of which more than the magnitude is needed. A change outdates the same SEFFs.
    pub(super) fn precise(&self, operation: &OperationId) -> BTreeSet<MessageVariable> {
        self.messages.get(operation).map(|message| message.precise.clone()).unwrap_or_default()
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
