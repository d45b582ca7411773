//! The first pass: what must be known of a call when it begins, but shows only later.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use seffer_proto::{Name, Schema, Status};
use seffer_trace::{Call, CallId, Gap, TraceError};
use seffer_trace::{Detail, Entry};

use super::routes::{NumberMap, Route, Routes, slot};
use super::source::Timeline;
use crate::cpu::CpuWindows;

const SECOND: u64 = 1_000_000_000;
/// A call that has ended can still be named as a parent while so many more begin. Those that are
/// named later are remembered one by one.
const LINGER: usize = 256;

/// What a recording holds. Calls are numbered as they begin.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) calls: usize,
    pub(crate) first_call: Option<CallId>,
    /// How many calls the gaps lack.
    pub(crate) lost: u64,
    /// How many of them came from outside, by the component that they went to.
    pub(crate) lost_requests: BTreeMap<Name, f64>,
    /// The caller and callee of each tap that a kept call passed.
    pub(crate) taps: BTreeSet<(Option<Name>, Name)>,
    /// When they did; in order, and apart from each other.
    pub(crate) request_gaps: Vec<Range<u64>>,
    pub(crate) cpu: CpuWindows,
    /// Whether any call is left to time.
    pub(super) lacks_context: bool,
    /// From the first beginning to the last end.
    time: Range<u64>,
    /// A bit per call.
    standing: Vec<u64>,
    /// The calls that began and were then lost.
    abandoned: BTreeSet<usize>,
    /// Whether any call names a parent that has just ended.
    lingers: bool,
    /// The parents that are named long after their end, with the last call that does.
    awaited: NumberMap<CallId, usize>,
    /// By the components at either end of the tap; in order, and apart from each other.
    gaps: BTreeMap<Name, Vec<Range<u64>>>,
}

/// What the pass needs only while it runs.
#[derive(Default)]
struct Recent {
    /// The calls that are open or linger, by id: number, route, and whether it is open.
    calls: NumberMap<CallId, (usize, Rc<Route>, bool)>,
    /// Those that linger: how many calls had begun at its end, id and number.
    ended: VecDeque<(usize, CallId, usize)>,
    /// How long a stream lasted and its number, while that may be much of the recording.
    long_streams: BTreeSet<(u64, usize)>,
    /// By route, whether a kept call took it.
    taken: Vec<bool>,
}

impl Survey {
    pub(super) fn of(timeline: &mut Timeline, routes: &mut Routes) -> Result<Self, TraceError> {
        let (mut survey, mut recent) = (Self::default(), Recent::default());
        timeline.rewind(Detail::Times)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => survey.begin(&call, routes.of(&call), &mut recent),
                Entry::Call(call) | Entry::Dropped(call) => {
                    survey.end(&call, timeline.source.schema(), &mut recent);
                }
                Entry::Gap(gap) => survey.add_gap(gap),
                Entry::Cpu(reading) => survey.cpu.add_reading(reading),
                _ => {}
            }
        }
        recent.long_streams.iter().for_each(|&(_, number)| survey.set_standing(number));
        let open = recent.calls.values().filter(|(.., is_open)| *is_open);
        survey.abandoned.extend(open.map(|(number, ..)| number));
        survey.lacks_context |= !survey.abandoned.is_empty();
        survey.gaps.values_mut().for_each(join);
        join(&mut survey.request_gaps);
        for (component, gaps) in &survey.gaps {
            survey.cpu.drop_gaps(component, gaps);
        }
        let taken = routes.all.iter().zip(recent.taken).filter(|(_, is_taken)| *is_taken);
        survey.taps =
            taken.map(|(r, _)| (r.caller.clone(), r.operation.component.clone())).collect();
        Ok(survey)
    }

    pub(super) fn span(&self) -> u64 {
        self.time.end.saturating_sub(self.time.start)
    }

    /// Whether a call neither is an execution nor competes for calls by time. Otherwise one open
    /// watch would overlap, and so hide, every other execution.
    pub(super) fn is_standing(&self, number: usize) -> bool {
        self.standing.get(number / 64).is_some_and(|bits| bits >> (number % 64) & 1 == 1)
    }

    pub(super) fn is_abandoned(&self, number: usize) -> bool {
        self.abandoned.contains(&number)
    }

    /// For a call that ends when `begun` calls have begun: how many will have when none names it
    /// any more.
    pub(super) fn named_until(&self, id: CallId, begun: usize) -> usize {
        let lingering = begun + if self.lingers { LINGER } else { 0 };
        self.awaited.get(&id).map_or(lingering, |last| lingering.max(last + 1))
    }

    /// Whether a tap to or from the callee lost calls while `call` ran.
    pub(super) fn meets_gap(&self, call: &Call) -> bool {
        let gaps = self.gaps.get(&call.operation.component).map_or(&[][..], Vec::as_slice);
        let next = gaps.get(gaps.partition_point(|gap| gap.end < call.start));
        next.is_some_and(|gap| gap.start <= call.end)
    }

    fn begin(&mut self, call: &Call, route: Rc<Route>, recent: &mut Recent) {
        let number = self.calls;
        self.calls += 1;
        if number == 0 {
            self.time = call.start..call.start;
        }
        if !call.dropped {
            self.first_call.get_or_insert(call.id);
            *slot(&mut recent.taken, route.number) = true;
        }
        while let Some((_, id, old)) = recent.ended.pop_front_if(|end| end.0 + LINGER <= number) {
            if recent.calls.get(&id).is_some_and(|(known, ..)| *known == old) {
                recent.calls.remove(&id);
            }
        }
        if let Some(caller) = call.caller.as_ref().filter(|_| !call.background) {
            match call.parent.and_then(|id| recent.calls.get(&id)) {
                Some((_, parent, is_open)) if parent.operation.component == *caller => {
                    self.lingers |= !is_open;
                }
                Some(_) => self.lacks_context = true,
                None => {
                    self.awaited.extend(call.parent.map(|id| (id, number)));
                    self.lacks_context = true;
                }
            }
        }
        if let Some((earlier, _, true)) = recent.calls.insert(call.id, (number, route, true)) {
            self.abandoned.insert(earlier);
        }
    }

    fn end(&mut self, call: &Call, schema: &Schema, recent: &mut Recent) {
        let Some(&mut (number, _, ref mut is_open @ true)) = recent.calls.get_mut(&call.id) else {
            return;
        };
        *is_open = false;
        recent.ended.push_back((self.calls, call.id, number));
        self.time.end = self.time.end.max(call.end);

        let streams = || {
            let method = schema.methods.get(&call.operation.method);
            method.is_none_or(|m| [&m.request, &m.reply].iter().any(|t| t.starts_with("stream ")))
        };
        // A stream that has no end of its own is cancelled, or lasts for much of the recording.
        let lasted = call.end.saturating_sub(call.start);
        let broken_off = call.status != Some(Status::OK) && lasted > SECOND;
        if call.background || call.status.is_none() || broken_off && streams() {
            self.set_standing(number);
        } else if lasted > 10 * SECOND && streams() {
            recent.long_streams.insert((lasted, number));
        }
        while recent.long_streams.first().is_some_and(|(lasted, _)| *lasted <= self.span() / 4) {
            recent.long_streams.pop_first();
        }
    }

    fn set_standing(&mut self, number: usize) {
        *slot(&mut self.standing, number / 64) |= 1 << (number % 64);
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

/// Sorts intervals, and joins those that touch.
fn join(intervals: &mut Vec<Range<u64>>) {
    intervals.sort_by_key(|interval| interval.start);
    intervals.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
}
