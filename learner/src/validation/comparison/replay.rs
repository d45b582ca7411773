//! Runs a behaviour on one recorded execution, and pairs its calls with the recorded ones.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Assignment, Behaviour, Binary, Call, Model, Outcome, Replay};
use seffer_proto::{OperationId, Scalar, Value, Variable};

use super::sites::CallSites;
use crate::execution::Execution;

/// A call's partner is looked for among this many recorded calls that are still free.
const LOOKAHEAD: usize = 4096;

/// One run of a behaviour beside a recorded execution.
pub(super) struct Run {
    pub(super) replay: Replay,
    /// For each of its calls, the position of the recorded one that answered it.
    pub(super) partners: Vec<Option<usize>>,
    /// Whether it differs from the execution, perhaps only as the service broke a tie in another way.
    pub(super) is_tied_otherwise: bool,
}

impl Run {
    /// Each call is paired with the first free recorded call with the same arguments, or else with
    /// the first free one. Returns `None` if the run is far too large.
    pub(super) fn of(
        model: &Model,
        behaviour: &Behaviour,
        sites: &CallSites,
        execution: &Execution,
        seed: u64,
    ) -> Option<Self> {
        let mut free: BTreeMap<OperationId, BTreeSet<usize>> = BTreeMap::new();
        for (at, child) in execution.children.iter().enumerate() {
            free.entry(child.operation.clone()).or_default().insert(at);
        }
        let mut partners = Vec::new();
        let mut alike_calls = 0;
        let answer = |call: &Call, request: &Value| {
            let is_alike = |at: &usize| {
                let is_equal = |field: &Assignment| {
                    let recorded = &execution.children[*at].request;
                    agree(&values(request, &field.target), &values(recorded, &field.target))
                };
                sites.certain_fields(&call.arguments).all(is_equal)
            };
            let partner = free.get_mut(&call.operation).and_then(|free| {
                let alike = free.iter().copied().take(LOOKAHEAD).find(is_alike);
                alike_calls += usize::from(alike.is_some());
                free.take(&alike.or(free.first().copied())?)
            });
            partners.push(partner);
            let recorded = &execution.children[partner?];
            Some(Outcome {
                status: recorded.status,
                reply: recorded.reply.clone(),
                seconds: recorded.seconds(),
            })
        };
        let replay = model.replay(behaviour, execution.call.request.clone(), seed, answer).ok()?;
        let differs = alike_calls < partners.len().max(execution.children.len());
        Some(Self { is_tied_otherwise: replay.has_ties && differs, replay, partners })
    }
}

/// The value of `target` at each position of the lists around it.
pub(super) fn values(message: &Value, target: &Variable) -> Vec<Scalar> {
    let mut values = Vec::new();
    let mut add = |value: &Value, _: &[usize]| values.push(value.aspect(target.aspect));
    message.for_each_at(target.path.segments(), &mut Vec::new(), &|_| true, &mut add);
    values
}

/// Whether two lists of values agree. Only the positions that both have are compared, as a list's
/// length is judged on its own. An unset field reads as its default.
pub(super) fn agree(predicted: &[Scalar], recorded: &[Scalar]) -> bool {
    predicted.iter().zip(recorded).all(|(a, b)| {
        let is_close = Binary::Sub.apply_exactly(a, b).number().abs()
            <= 1e-6 * a.number().abs().min(1e5)
            || !a.number().is_finite()
            || !b.number().is_finite();
        is_close
            && a.is_true() == b.is_true()
            && (a.category() == b.category() || *a == Scalar::Unset)
    })
}
