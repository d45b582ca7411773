//! Everything that exploring controls: the requests, and the replies of the stubs.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::{Rng, RngExt};
use seffer_model::Frame;
use seffer_proto::{Name, OperationId, Status, Value};

use super::{DrawLog, MessageSpace, Range, Sampler, VariableId, VariableSpec};

/// Stubs are made to fail with an error that callers retry, or with one that is an answer.
const FAULT_STATUSES: [Status; 2] = [Status::UNAVAILABLE, Status::NOT_FOUND];
const FAULT_CHANCES: [f64; 3] = [0.3, 0.6, 1.0];
/// Only the first calls in a request fail, or a caller that retries without a limit would hang.
const MAX_FAILING_CALLS: usize = 6;

/// How a stub answers one method. The formulas in its ranges read the request.
#[derive(Clone, Debug)]
pub struct StubSpec {
    pub(crate) method: Name,
    pub(crate) reply: MessageSpace,
    /// Whether the config gives any of the reply's fields.
    pub(crate) has_fields: bool,
    /// Exploring injects faults only if the config gives no status.
    pub(crate) status: Option<Range>,
    /// The delay is in seconds.
    pub(crate) delay: Option<Range>,
}

/// The inputs of a system under test.
#[derive(Clone, Debug)]
pub struct InputSpace {
    /// The entry operations, each with its requests.
    pub(crate) entries: Vec<(OperationId, MessageSpace)>,
    pub(crate) stubs: Vec<StubSpec>,
    /// The components that the stubs answer for.
    pub(crate) stubbed: Vec<Name>,
}

/// One request, with the replies that the stubs give while it runs.
#[derive(Clone, Debug)]
pub struct TestCase {
    /// The position of its operation among the entry operations.
    pub(crate) entry: usize,
    pub(crate) sampler: Sampler,
    pub(crate) fault: Option<InjectedFault>,
}

/// Each call of the stubbed method at the position `stub` fails with some chance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InjectedFault {
    pub(crate) stub: usize,
    chance: f64,
    pub(crate) status: Status,
}

impl InputSpace {
    /// Requests go to the `entries`, of which there must be one at least. The `stubs` answer for
    /// the `stubbed` components.
    pub fn new(
        mut entries: Vec<(OperationId, MessageSpace)>,
        mut stubs: Vec<StubSpec>,
        stubbed: Vec<Name>,
    ) -> Self {
        let requests = entries.iter_mut().map(|(_, space)| space);
        for (id, space) in requests.chain(stubs.iter_mut().map(|stub| &mut stub.reply)).enumerate()
        {
            space.id = id;
        }
        Self { entries, stubs, stubbed }
    }

    pub(crate) fn random_case(&self, entry: usize, rng: &mut impl Rng) -> TestCase {
        TestCase { entry, sampler: Sampler::exploring(rng.random()), fault: None }
    }

    /// Draws a fault for `stub`, unless the config gives its statuses.
    pub(crate) fn random_fault(&self, stub: usize, rng: &mut impl Rng) -> Option<InjectedFault> {
        let chance = FAULT_CHANCES[rng.random_range(0..FAULT_CHANCES.len())];
        let status = FAULT_STATUSES[rng.random_range(0..FAULT_STATUSES.len())];
        self.stubs[stub].status.is_none().then_some(InjectedFault { stub, chance, status })
    }

    pub(crate) fn request(&self, case: &TestCase, log: Option<&mut DrawLog>) -> Value {
        self.entries[case.entry].1.draw_logged(&case.sampler, &[], None, log)
    }

    /// Draws the status and reply for the next call of `stub`. `calls` counts the calls that each
    /// stub has had during `case`.
    pub(crate) fn reply(
        &self,
        case: &TestCase,
        stub: usize,
        calls: &mut BTreeMap<usize, usize>,
        request: &Value,
        log: Option<&mut DrawLog>,
    ) -> (Status, Value) {
        let nth = *calls.entry(stub).and_modify(|nth| *nth += 1).or_insert(0);
        let frame = Frame::new(Arc::new(request.clone()));
        let draw = |range: &Range| range.draw(&case.sampler.for_status(stub, nth), &frame);
        let fails = |fault: &InjectedFault| {
            let may_fail = fault.stub == stub && nth < MAX_FAILING_CALLS;
            may_fail && draw(&Range::chance(fault.chance)).is_true()
        };
        let status = match &self.stubs[stub].status {
            Some(range) => Status::from_scalar(&draw(range)),
            None => case.fault.filter(fails).map_or(Status::OK, |fault| fault.status),
        };
        if !status.is_ok() {
            return (status, Value::Unset);
        }
        (status, self.stubs[stub].reply.draw_logged(&case.sampler, &[nth], Some(&frame), log))
    }

    /// The position of the stub that answers `operation`, unless its component is real.
    pub(crate) fn stub_of(&self, operation: &OperationId) -> Option<usize> {
        let is_stubbed = self.stubbed.contains(&operation.component);
        if is_stubbed { self.stub_of_method(&operation.method) } else { None }
    }

    pub(crate) fn stub_of_method(&self, method: &str) -> Option<usize> {
        self.stubs.iter().position(|stub| *stub.method == *method)
    }

    pub(crate) fn variable(&self, id: VariableId) -> &VariableSpec {
        match id.space.checked_sub(self.entries.len()) {
            None => &self.entries[id.space].1.variables[id.index],
            Some(stub) => &self.stubs[stub].reply.variables[id.index],
        }
    }
}
