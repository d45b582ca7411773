//! A track is an execution with the calls that one hypothesis gives it so far.
//!
//! Many hypotheses share the beginning of a track, so it is a persistent data structure: adding a
//! call makes a new track, in a time that does not depend on the number of earlier calls.

use std::rc::Rc;
use std::sync::Arc;

use super::observation::{Observation, Total};
use crate::hash::splitmix64;

/// A value is looked for in this many of the latest calls of an operation.
const LOOKBACK: usize = 16;

/// Whose messages a field is in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// The execution's own request and reply. A recording shows the reply in advance.
    Execution,
    /// Its calls of the operation with this number.
    Calls(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Field {
    pub(super) owner: Owner,
    pub(super) column: usize,
}

/// The time from an execution's latest event to its next call or its end.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub(super) nanoseconds: u64,
    /// Whether one of its calls is still open then.
    pub(super) overlaps: bool,
}

#[derive(Clone)]
pub(super) struct Track {
    /// The latest messages of each owner. The execution's come first.
    latest: Vec<(Owner, Rc<Messages>)>,
    /// The operation of the latest call.
    pub(super) previous: Option<usize>,
    /// When the latest call began, or the execution if there is none.
    pub(super) latest_start: u64,
    /// When all calls have ended.
    free_from: u64,
    /// A hash of the calls' contents and of which ones overlap. Tracks that differ only in calls of
    /// equal content have the same.
    pub(super) content_hash: u64,
}

/// A link in the list of one owner's messages.
struct Messages {
    call: Arc<Observation>,
    earlier: Option<Rc<Self>>,
    /// For each column, the total over this call and all earlier ones.
    totals: Vec<Total>,
}

impl Track {
    pub(super) fn new(execution: &Arc<Observation>) -> Self {
        Self {
            latest: vec![(Owner::Execution, Messages::new(execution, None))],
            previous: None,
            latest_start: execution.served.start,
            free_from: execution.served.start,
            content_hash: 0,
        }
    }

    /// This track with one more call.
    pub(super) fn with(&self, call: &Arc<Observation>) -> Self {
        let owner = Owner::Calls(call.operation);
        let mut latest = Vec::with_capacity(self.latest.len() + 1);
        latest.extend(self.latest.iter().filter(|(other, _)| *other != owner).cloned());
        latest.push((owner, Messages::new(call, self.messages_of(owner).cloned())));
        let overlaps = self.gap_to(call.sent.start).overlaps;
        Self {
            latest,
            previous: Some(call.operation),
            latest_start: call.sent.start,
            free_from: self.free_from.max(call.sent.end),
            content_hash: splitmix64(self.content_hash, call.content_hash ^ u64::from(overlaps)),
        }
    }

    pub(super) fn execution(&self) -> &Observation {
        &self.latest[0].1.call
    }

    /// The owners that have messages so far.
    pub(super) fn owners(&self) -> impl Iterator<Item = Owner> {
        self.latest.iter().map(|(owner, _)| *owner)
    }

    /// A hash of all that the track's future depends on.
    pub(super) fn state_hash(&self) -> u64 {
        let state = [self.content_hash, self.latest_start, self.free_from];
        state.into_iter().fold(self.execution().number as u64, splitmix64)
    }

    pub(super) fn gap_to(&self, time: u64) -> Gap {
        let overlaps = time < self.free_from;
        let since = if overlaps { self.latest_start } else { self.free_from };
        Gap { nanoseconds: time.saturating_sub(since), overlaps }
    }

    /// The values of a field in the latest message that can have it.
    pub(super) fn latest(&self, field: Field) -> &[f64] {
        self.messages_of(field.owner).map_or(&[], |messages| messages.call.values(field.column))
    }

    /// The total of a field over all messages so far.
    pub(super) fn total(&self, field: Field) -> Total {
        let messages = self.messages_of(field.owner);
        messages.map(|messages| messages.total(field.column)).unwrap_or_default()
    }

    /// The value at `index` among all that a field has had so far.
    pub(super) fn nth(&self, field: Field, index: usize) -> Option<f64> {
        for messages in self.recent(field.owner) {
            let before = messages.earlier.as_ref().map_or(0, |it| it.total(field.column).count);
            if let Some(position) = index.checked_sub(before) {
                return messages.call.values(field.column).get(position).copied();
            }
        }
        None
    }

    /// How often a field has recently had `value`.
    pub(super) fn occurrences(&self, field: Field, value: f64) -> usize {
        let count = |messages: &Messages| {
            messages.call.values(field.column).iter().filter(|other| **other == value).count()
        };
        self.recent(field.owner).map(count).sum()
    }

    fn messages_of(&self, owner: Owner) -> Option<&Rc<Messages>> {
        self.latest.iter().find(|(other, _)| *other == owner).map(|(_, messages)| messages)
    }

    fn recent(&self, owner: Owner) -> impl Iterator<Item = &Messages> {
        let latest = self.messages_of(owner).map(Rc::as_ref);
        std::iter::successors(latest, |messages| messages.earlier.as_deref()).take(LOOKBACK)
    }
}

impl Messages {
    fn new(call: &Arc<Observation>, earlier: Option<Rc<Self>>) -> Rc<Self> {
        let mut totals = earlier.as_ref().map_or_else(Vec::new, |earlier| earlier.totals.clone());
        totals.resize(totals.len().max(call.totals().len()), Total::default());
        for (total, added) in totals.iter_mut().zip(call.totals()) {
            total.count += added.count;
            total.sum += added.sum;
        }
        Rc::new(Self { call: call.clone(), earlier, totals })
    }

    fn total(&self, column: usize) -> Total {
        self.totals.get(column).copied().unwrap_or_default()
    }
}

impl Drop for Messages {
    /// Frees the list in a loop, as a long one would overflow the stack by recursion.
    fn drop(&mut self) {
        let mut earlier = self.earlier.take();
        while let Some(mut unshared) = earlier.and_then(Rc::into_inner) {
            earlier = unshared.earlier.take();
        }
    }
}
