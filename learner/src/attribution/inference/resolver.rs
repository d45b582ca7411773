//! Holds each event back until the beam searches have their verdicts on it, and passes the events on
//! in order.
//!
//! A beam can be sure and wrong, if it has dropped the true hypothesis or its model has learned an
//! error. So each replica is followed twice, with models that were trained apart. The first beam
//! decides, and an execution is sure only if both are certain of the same calls.

use std::collections::{BTreeMap, VecDeque};

use super::beam::Beam;
use super::lattice::{Choice, Outcome, Verdict};
use super::lookahead::{Observed, Step};
use super::{CHAINS, Trained};
use crate::attribution::Cause;
use crate::attribution::context::Origin;
use crate::attribution::events::Event;
use crate::attribution::routes::{NumberMap, Side};

/// A beam is certain of an execution's calls from this probability on.
const CERTAIN: f64 = 0.95;
/// The events that are held back take at most about this many bytes. Beyond that, the verdicts on
/// the oldest one are forced.
const MAX_BYTES: usize = 8 << 20;

pub(super) struct Resolver<'a> {
    /// By component.
    trained: &'a BTreeMap<usize, Trained>,
    sink: &'a mut dyn FnMut(Event),
    /// By replica.
    beams: BTreeMap<usize, [Beam<'a>; CHAINS]>,
    /// Each event, with the replica whose verdicts it needs.
    queue: VecDeque<(Event, Option<usize>)>,
    bytes: usize,
    /// The verdicts on the beginnings in the queue, by call.
    causes: NumberMap<usize, Cause>,
    /// The verdicts on the ends in the queue, by call.
    ballots: NumberMap<usize, Ballot>,
}

/// What the beams have said of one execution so far.
struct Ballot {
    votes: usize,
    first: Outcome,
    is_sure: bool,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(
        trained: &'a BTreeMap<usize, Trained>,
        sink: &'a mut dyn FnMut(Event),
    ) -> Self {
        let (beams, queue, causes, ballots) = Default::default();
        Self { trained, sink, beams, queue, bytes: 0, causes, ballots }
    }

    pub(super) fn add(&mut self, Observed { event, steps }: Observed) {
        let mut awaited = None;
        for (side, step) in steps.iter().flatten() {
            if matches!(step, Step::Call(..) | Step::End(..)) {
                awaited = Some(side.replica);
            }
            for beam in self.beams_of(*side) {
                beam.step(step);
            }
            self.collect_verdicts(side.replica);
        }
        self.bytes += event.bytes();
        self.queue.push_back((event, awaited));
        self.pass_on(MAX_BYTES);
    }

    pub(super) fn finish(mut self) {
        self.pass_on(0);
    }

    fn beams_of(&mut self, side: Side) -> &mut [Beam<'a>; CHAINS] {
        let Trained { models, width } = &self.trained[&side.component];
        let new = |(model, seed): &'a _| Beam::new(model, *width, Choice::MostProbable, *seed);
        self.beams.entry(side.replica).or_insert_with(|| std::array::from_fn(|at| new(&models[at])))
    }

    fn collect_verdicts(&mut self, replica: usize) {
        for (position, beam) in self.beams.get_mut(&replica).into_iter().flatten().enumerate() {
            for Verdict { number, outcome, certainty } in beam.take_verdicts() {
                match outcome {
                    Outcome::Ended(_) | Outcome::Suspect => {
                        let first = Ballot { votes: 0, first: outcome, is_sure: true };
                        let ballot = self.ballots.entry(number).or_insert(first);
                        ballot.votes += 1;
                        ballot.is_sure &= outcome == ballot.first
                            && outcome != Outcome::Suspect
                            && certainty >= CERTAIN;
                    }
                    Outcome::Parent(parent) if position == 0 => {
                        self.causes.insert(number, Cause::Inferred(parent));
                    }
                    Outcome::Background if position == 0 => {
                        self.causes.insert(number, Cause::Background);
                    }
                    Outcome::Parent(_) | Outcome::Background | Outcome::Given => {}
                }
            }
        }
    }

    /// Passes on the events that have their verdicts, and forces others until at most `most_bytes`
    /// are left.
    fn pass_on(&mut self, most_bytes: usize) {
        while let Some((event, awaited)) = self.queue.front() {
            if let Some(replica) = *awaited
                && !self.has_verdicts(event)
            {
                if self.bytes <= most_bytes {
                    return;
                }
                for beam in self.beams.get_mut(&replica).into_iter().flatten() {
                    beam.settle();
                }
                self.collect_verdicts(replica);
            }
            let Some((mut event, _)) = self.queue.pop_front() else { return };
            self.bytes -= event.bytes();
            self.apply_verdicts(&mut event);
            (self.sink)(event);
        }
    }

    fn has_verdicts(&self, event: &Event) -> bool {
        match event {
            Event::Begun(begun) => self.causes.contains_key(&begun.number),
            Event::Ended(ended) => {
                self.ballots.get(&ended.number).is_some_and(|ballot| ballot.votes == CHAINS)
            }
            Event::Closed(_) => true,
        }
    }

    fn apply_verdicts(&mut self, event: &mut Event) {
        match event {
            Event::Begun(begun) => {
                if let Some(cause) = self.causes.remove(&begun.number) {
                    begun.origin = Origin::Known(cause);
                }
            }
            Event::Ended(ended) => {
                if let Some(ballot) = self.ballots.remove(&ended.number) {
                    ended.is_sure = ballot.is_sure;
                }
            }
            Event::Closed(_) => {}
        }
    }
}
