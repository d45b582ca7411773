//! Reads ahead to the end of each call, so that its messages and its duration are known when it
//! begins. A call whose end is too far off is passed on without them.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use seffer_trace::TraceError;

use super::observation::{Layouts, Observation};
use crate::attribution::Cause;
use crate::attribution::context::{Candidates, Origin};
use crate::attribution::events::{Begun, Event, Events};
use crate::attribution::routes::{NumberMap, Side};

/// The events that have been read ahead take at most about this many bytes.
const MAX_BYTES: usize = 8 << 20;

/// What happens at one replica.
#[derive(Clone)]
pub(super) enum Step {
    /// It begins to serve a call.
    Begin(Arc<Observation>),
    /// It makes a call for the execution with this number.
    CallFor(Arc<Observation>, usize),
    /// It makes a call without context.
    Call(Arc<Observation>, Candidates),
    /// The execution with this number ends at this time.
    End(usize, u64),
}

/// An event, and what it means to the components that are followed.
pub(super) struct Observed {
    pub(super) event: Event,
    /// The caller's step, and then the callee's.
    pub(super) steps: [Option<(Side, Step)>; 2],
}

pub(super) struct Lookahead<'a, 's> {
    events: Events<'a, 's>,
    layouts: &'a mut Layouts,
    /// The components that are followed.
    components: BTreeSet<usize>,
    queue: VecDeque<Event>,
    bytes: usize,
    /// The calls in the queue that need an observation, with it once they have ended.
    observations: NumberMap<usize, Option<Observation>>,
}

impl<'a, 's> Lookahead<'a, 's> {
    pub(super) fn new(
        events: Events<'a, 's>,
        layouts: &'a mut Layouts,
        components: BTreeSet<usize>,
    ) -> Self {
        let (queue, observations) = Default::default();
        Self { events, layouts, components, queue, bytes: 0, observations }
    }

    pub(super) fn next(&mut self) -> Result<Option<Observed>, TraceError> {
        while self.is_waiting()
            && let Some(event) = self.events.next()?
        {
            self.push(event);
        }
        let Some(event) = self.queue.pop_front() else { return Ok(None) };
        self.bytes -= event.bytes();
        let steps = match &event {
            Event::Begun(begun) => self.steps_of(begun),
            Event::Ended(ended) if !ended.is_long_lived && self.follows(ended.route.serving) => {
                [None, Some((ended.route.serving, Step::End(ended.number, ended.call.end)))]
            }
            Event::Ended(_) | Event::Closed(_) => [None, None],
        };
        Ok(Some(Observed { event, steps }))
    }

    fn follows(&self, side: Side) -> bool {
        self.components.contains(&side.component)
    }

    fn is_waiting(&self) -> bool {
        match self.queue.front() {
            Some(Event::Begun(begun)) => {
                self.bytes < MAX_BYTES && matches!(self.observations.get(&begun.number), Some(None))
            }
            front => front.is_none(),
        }
    }

    fn push(&mut self, event: Event) {
        match &event {
            Event::Begun(begun) => {
                let mut sides = begun.route.calling.into_iter().chain([begun.route.serving]);
                if !begun.is_long_lived() && sides.any(|side| self.follows(side)) {
                    self.observations.insert(begun.number, None);
                }
            }
            Event::Ended(ended) => {
                if let Some(observation) = self.observations.get_mut(&ended.number) {
                    let operation = ended.route.operation_number;
                    *observation = Some(self.layouts.observe(ended.number, operation, &ended.call));
                }
            }
            Event::Closed(_) => {}
        }
        self.bytes += event.bytes();
        self.queue.push_back(event);
    }

    fn steps_of(&mut self, begun: &Begun) -> [Option<(Side, Step)>; 2] {
        let Some(observation) = self.observations.remove(&begun.number) else {
            return [None, None];
        };
        let call = Arc::new(observation.unwrap_or_else(|| {
            let time = begun.start..Observation::UNKNOWN_END;
            Observation::without_messages(begun.number, begun.route.operation_number, time)
        }));
        let sent = match &begun.origin {
            Origin::Known(Cause::Context(parent)) => Some(Step::CallFor(call.clone(), *parent)),
            Origin::Known(_) => None,
            Origin::Unknown(candidates) => Some(Step::Call(call.clone(), candidates.clone())),
        };
        let steps = [begun.route.calling.zip(sent), Some((begun.route.serving, Step::Begin(call)))];
        steps.map(|step| step.filter(|(side, _)| self.follows(*side)))
    }
}
