//! All that exploring controls: the requests, and the answers of the stubs.

use std::sync::Arc;

use rand::{Rng, RngExt};
use seffer_model::Frame;
use seffer_proto::{Name, OperationId, Scalar, Status, Value};

use crate::inputs::{Draft, Knob, Range, Space};

/// The errors that a stub is made to give: one that is retried, and one that is an answer.
const ERRORS: [Status; 2] = [Status::UNAVAILABLE, Status::NOT_FOUND];
/// Only the first calls of a request fail, or a caller that tries until it succeeds would hang.
const MOST_FAILURES: usize = 6;

/// How a stub answers one method.
#[derive(Clone, Debug)]
pub struct Stub {
    /// As in `pkg.Service/Method`.
    pub method: Name,
    /// Its replies. Their formulas read the request.
    pub reply: Space,
    /// Without one it is `OK`, but for the errors that exploring tries.
    pub status: Option<Range>,
}

/// The inputs of a subject.
#[derive(Clone, Debug)]
pub struct Terrain {
    pub(super) entries: Vec<(OperationId, Space)>,
    stubs: Vec<Stub>,
    /// The components that the stubs stand in for.
    stubbed: Vec<Name>,
}

/// One request, with the answers that the stubs give while it runs.
#[derive(Clone, Debug)]
pub struct Probe {
    pub(super) entry: usize,
    pub(super) draft: Draft,
    pub(super) failure: Option<Failure>,
}

/// The errors of one stub in one probe.
#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    stub: usize,
    chance: f64,
    status: Status,
}

/// Is told of each figure that is drawn.
pub(super) type Note<'a> = &'a mut dyn FnMut(Knob, &Scalar);

impl Stub {
    /// A stub with these replies and statuses.
    pub fn new(method: Name, reply: Space, status: Option<Range>) -> Self {
        Self { method, reply, status }
    }
}

impl Terrain {
    /// Requests go to the `entries`, and `stubs` answer for the `stubbed` components. None without
    /// an entry.
    pub fn new(
        entries: Vec<(OperationId, Space)>,
        stubs: Vec<Stub>,
        stubbed: Vec<Name>,
    ) -> Option<Self> {
        let first_stub = entries.len();
        let entries =
            entries.into_iter().enumerate().map(|(id, (op, space))| (op, space.numbered(id)));
        let stubs = stubs
            .into_iter()
            .zip(first_stub..)
            .map(|(stub, id)| Stub { reply: stub.reply.numbered(id), ..stub });
        (first_stub > 0).then(|| Self {
            entries: entries.collect(),
            stubs: stubs.collect(),
            stubbed,
        })
    }

    /// The position of a probe's operation among the entries, and its request.
    pub fn request(&self, probe: &Probe) -> (usize, Value) {
        (probe.entry, self.noted_request(probe, &mut |_, _| {}))
    }

    /// The status and reply of the `nth` call of `method` while `probe` runs.
    pub fn answer(
        &self,
        probe: &Probe,
        method: &str,
        nth: usize,
        request: &Value,
    ) -> Option<(Status, Value)> {
        let stub = self.stubs.iter().position(|stub| *stub.method == *method)?;
        Some(self.noted_answer(probe, stub, nth, request, &mut |_, _| {}))
    }

    /// The method that `probe` makes fail, and how.
    pub fn failure(&self, probe: &Probe) -> Option<(&str, Status)> {
        probe.failure.map(|failure| (&*self.stubs[failure.stub].method, failure.status))
    }

    pub(super) fn probe(&self, entry: usize, rng: &mut impl Rng) -> Probe {
        Probe { entry, draft: Draft::varied(rng.random()), failure: None }
    }

    /// Some errors of `stub`, unless its statuses are given.
    pub(super) fn some_failure(&self, stub: usize, rng: &mut impl Rng) -> Option<Failure> {
        let (chance, status) =
            ([0.3, 0.6, 1.0][rng.random_range(0..3)], ERRORS[rng.random_range(0..ERRORS.len())]);
        self.stubs[stub].status.is_none().then_some(Failure { stub, chance, status })
    }

    pub(super) fn stub(&self, operation: &OperationId) -> Option<usize> {
        self.stubbed.contains(&operation.component).then_some(())?;
        self.stubs.iter().position(|stub| stub.method == operation.method)
    }

    pub(super) fn space(&self, id: usize) -> &Space {
        self.entries
            .get(id)
            .map_or_else(|| &self.stubs[id - self.entries.len()].reply, |entry| &entry.1)
    }

    pub(super) fn noted_request(&self, probe: &Probe, note: Note) -> Value {
        self.draw(probe.entry, probe, &[], None, note)
    }

    pub(super) fn noted_answer(
        &self,
        probe: &Probe,
        stub: usize,
        nth: usize,
        request: &Value,
        note: Note,
    ) -> (Status, Value) {
        let (frame, dice) =
            (Frame::new(Arc::new(request.clone())), probe.draft.derived([stub, nth]));
        let fails = |failure: &Failure| {
            failure.stub == stub
                && nth < MOST_FAILURES
                && Range::chance(failure.chance).draw(&dice, None).is_true()
        };
        let status = match &self.stubs[stub].status {
            Some(range) => Status::from_scalar(&range.draw(&dice, Some(&frame))),
            None => probe.failure.filter(fails).map_or(Status::OK, |failure| failure.status),
        };
        let reply = status
            .is_ok()
            .then(|| self.draw(self.entries.len() + stub, probe, &[nth], Some(&frame), note));
        (status, reply.unwrap_or(Value::Unset))
    }

    fn draw(
        &self,
        space: usize,
        probe: &Probe,
        nth: &[usize],
        outer: Option<&Frame>,
        note: Note,
    ) -> Value {
        let mut note = |figure, at: &[usize], value: &Scalar| {
            note(Knob { space, figure, at: at.to_vec() }, value)
        };
        self.space(space).draw_nth(&probe.draft, nth, outer, &mut note)
    }
}
