//! The first pass. It collects the facts that later passes need when a call begins, but that the
//! trace shows only later: whether the call is long-lived, is lost, or is named as a parent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use seffer_proto::{Name, OperationId, Schema, Status};
use seffer_trace::{Call, CallId, Detail, Entry, Gap, TraceError};

use super::long_polls::Durations;
use super::routes::{NumberMap, Route, Routes, element_at};
use super::source::Timeline;
use crate::execution::{SECOND, join_intervals, meets_any};
use crate::timing::CpuWindows;

/// A call that has ended can be named as a parent until this many more have begun. Parents that are
/// named even later are remembered one by one.
const LINGER: usize = 256;

/// What a recording holds. Calls are numbered as they begin.
#[derive(Default)]
pub(crate) struct TraceIndex {
    pub(crate) calls: usize,
    pub(crate) first_call: Option<CallId>,
    /// How many calls the gaps lack.
    pub(crate) lost: u64,
    /// How many of the lost calls came from outside, by the component that they went to.
    pub(crate) lost_requests: BTreeMap<Name, f64>,
    /// The caller and callee of each tap that a kept call passed.
    pub(crate) taps: BTreeSet<(Option<Name>, Name)>,
    /// The times in which calls from outside were lost, sorted and disjoint.
    pub(crate) request_gaps: Vec<Range<u64>>,
    pub(crate) cpu: CpuWindows,
    /// The components that make calls whose `baggage` names no recent parent.
    pub(super) lacking_context: BTreeSet<usize>,
    /// How many calls each replica served or made, by its component and then its own number.
    replica_calls: BTreeMap<(usize, usize), usize>,
    /// The time from the first beginning to the last end.
    time: Range<u64>,
    /// A bit set of the long-lived calls.
    long_lived: Vec<u64>,
    /// For each route, whether its calls are long polls.
    long_polls: Vec<bool>,
    /// The calls that began and were then lost.
    abandoned: BTreeSet<usize>,
    /// Whether any call names a parent that has just ended.
    lingers: bool,
    /// The parents that are named long after their end, with the last call that does.
    awaited: NumberMap<CallId, usize>,
    /// The gaps of the taps to and from each component, sorted and disjoint.
    gaps: BTreeMap<Name, Vec<Range<u64>>>,
}

/// What the pass needs only while it runs.
#[derive(Default)]
struct Recent {
    /// The number and route of each call that is open or lingers, and whether it is open.
    calls: NumberMap<CallId, (usize, Rc<Route>, bool)>,
    /// The lingering calls: how many calls had begun when it ended, its id, and its number.
    ended: VecDeque<(usize, CallId, usize)>,
    /// The duration and number of each stream that may turn out to span much of the recording.
    long_streams: BTreeSet<(u64, usize)>,
    /// For each route, whether a kept call took it.
    taken: Vec<bool>,
    calls_by_route: Vec<usize>,
    durations_by_route: Vec<Durations>,
}

impl TraceIndex {
    pub(super) fn of(timeline: &mut Timeline, routes: &mut Routes) -> Result<Self, TraceError> {
        let mut index = Self::default();
        let mut recent = Recent::default();
        timeline.rewind(Detail::Times)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => index.begin(&call, routes.of(&call), &mut recent),
                Entry::Call(call) | Entry::Dropped(call) => {
                    index.end(&call, timeline.source.schema(), &mut recent);
                }
                Entry::Gap(gap) => index.add_gap(gap),
                Entry::Cpu(reading) => index.cpu.add_reading(reading),
            }
        }
        for &(_, number) in &recent.long_streams {
            index.set_long_lived(number);
        }
        let durations = recent.durations_by_route.iter();
        index.long_polls = durations.map(|route| route.are_long_polls(index.span())).collect();
        let open = recent.calls.values().filter(|(.., is_open)| *is_open);
        index.abandoned.extend(open.map(|(number, ..)| number));
        if !index.abandoned.is_empty() {
            // The children of a lost call have lost their context.
            let callers = routes.all.iter().filter_map(|route| route.calling);
            index.lacking_context.extend(callers.map(|caller| caller.component));
        }
        for (route, calls) in routes.all.iter().zip(&recent.calls_by_route) {
            for side in route.calling.into_iter().chain([route.serving]) {
                *index.replica_calls.entry((side.component, side.replica)).or_default() += calls;
            }
        }
        for gaps in index.gaps.values_mut().chain([&mut index.request_gaps]) {
            join_intervals(gaps);
        }
        for (component, gaps) in &index.gaps {
            index.cpu.drop_gaps(component, gaps);
        }
        let taken = routes.all.iter().zip(recent.taken).filter(|(_, is_taken)| *is_taken);
        index.taps =
            taken.map(|(r, _)| (r.caller.clone(), r.operation.component.clone())).collect();
        Ok(index)
    }

    pub(super) fn span(&self) -> u64 {
        self.time.end.saturating_sub(self.time.start)
    }

    /// The replicas of a component, each with the number of calls that it served or made.
    pub(super) fn replicas_of(&self, component: usize) -> impl Iterator<Item = (usize, usize)> {
        let own = self.replica_calls.range((component, 0)..(component + 1, 0));
        own.map(|(&(_, replica), &calls)| (replica, calls))
    }

    /// Whether a call is long-lived. Such a call is no execution and cannot be a parent, as one
    /// open watch would otherwise overlap, and so hide, every other execution.
    pub(super) fn is_long_lived(&self, number: usize, route: &Route) -> bool {
        self.long_polls.get(route.number) == Some(&true)
            || self.long_lived.get(number / 64).is_some_and(|bits| bits >> (number % 64) & 1 == 1)
    }

    pub(super) fn is_abandoned(&self, number: usize) -> bool {
        self.abandoned.contains(&number)
    }

    /// The number of begun calls from which no call names `id` as its parent any more. The call
    /// `id` ends when `begun` calls have begun.
    pub(super) fn named_until(&self, id: CallId, begun: usize) -> usize {
        let lingering = begun + if self.lingers { LINGER } else { 0 };
        self.awaited.get(&id).map_or(lingering, |last| lingering.max(last + 1))
    }

    /// Whether a tap to or from the callee lost calls while `call` ran.
    pub(super) fn meets_gap(&self, call: &Call) -> bool {
        let gaps = self.gaps.get(&call.operation.component);
        gaps.is_some_and(|gaps| meets_any(gaps, call.start, call.end))
    }

    fn begin(&mut self, call: &Call, route: Rc<Route>, recent: &mut Recent) {
        let number = self.calls;
        self.calls += 1;
        if number == 0 {
            self.time = call.start..call.start;
        }
        *element_at(&mut recent.calls_by_route, route.number) += 1;
        if !call.dropped {
            self.first_call.get_or_insert(call.id);
            *element_at(&mut recent.taken, route.number) = true;
        }
        while let Some((_, id, old)) = recent.ended.pop_front_if(|end| end.0 + LINGER <= number) {
            if recent.calls.get(&id).is_some_and(|(known, ..)| *known == old) {
                recent.calls.remove(&id);
            }
        }
        if !call.background
            && let Some(caller) = route.calling
        {
            match call.parent.and_then(|id| recent.calls.get(&id)) {
                Some((_, parent, is_open)) if parent.serving.component == caller.component => {
                    self.lingers |= !is_open;
                }
                Some(_) => _ = self.lacking_context.insert(caller.component),
                None => {
                    self.awaited.extend(call.parent.map(|id| (id, number)));
                    self.lacking_context.insert(caller.component);
                }
            }
        }
        if let Some((earlier, _, true)) = recent.calls.insert(call.id, (number, route, true)) {
            self.abandoned.insert(earlier);
        }
    }

    fn end(&mut self, call: &Call, schema: &Schema, recent: &mut Recent) {
        let Some(&mut (number, ref route, ref mut is_open @ true)) = recent.calls.get_mut(&call.id)
        else {
            return;
        };
        *is_open = false;
        element_at(&mut recent.durations_by_route, route.number).add(call);
        recent.ended.push_back((self.calls, call.id, number));
        self.time.end = self.time.end.max(call.end);

        let streams = || has_stream(schema, &call.operation).unwrap_or(true);
        // An endless stream shows by being cancelled, or by lasting for much of the recording.
        let lasted = call.end.saturating_sub(call.start);
        let broken_off = call.status != Some(Status::OK) && lasted > SECOND;
        if call.background || call.status.is_none() || broken_off && streams() {
            self.set_long_lived(number);
        } else if lasted > 10 * SECOND && streams() {
            recent.long_streams.insert((lasted, number));
        }
        while recent.long_streams.first().is_some_and(|(lasted, _)| *lasted <= self.span() / 4) {
            recent.long_streams.pop_first();
        }
    }

    fn set_long_lived(&mut self, number: usize) {
        *element_at(&mut self.long_lived, number / 64) |= 1 << (number % 64);
    }

    fn add_gap(&mut self, gap: Gap) {
        self.lost = self.lost.saturating_add(gap.lost);
        if gap.caller.is_none() {
            *self.lost_requests.entry(gap.callee.clone()).or_default() += gap.lost as f64;
            self.request_gaps.push(gap.start..gap.end);
        }
        for component in gap.caller.into_iter().chain([gap.callee]) {
            self.gaps.entry(component).or_default().push(gap.start..gap.end);
        }
    }
}

/// Whether an operation has a stream on either side, if the schema knows it.
pub(crate) fn has_stream(schema: &Schema, operation: &OperationId) -> Option<bool> {
    let method = schema.methods.get(&operation.method)?;
    Some([&method.request, &method.reply].iter().any(|side| side.starts_with("stream ")))
}
