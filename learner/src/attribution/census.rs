//! The second pass, for calls without context: finds the timers, and who relies on time.

use std::collections::{BTreeMap, BTreeSet};

use seffer_trace::{Call, TraceError};
use seffer_trace::{Detail, Entry};

use super::Cause;
use super::routes::{NumberMap, Routes, slot};
use super::source::Timeline;
use super::survey::Survey;
use super::timer::{Busy, Given, Idle, Series};
use super::tracker::Tracker;

/// A component that hands context on to all but this share of its calls does not rely on time.
const STRAYS: f64 = 0.02;
/// So many request sizes of an operation get a series, and as many more if they are seen while
/// nothing runs. A poll has come by then, unless it is a negligible share of the calls.
const MAX_SIZES: usize = 2048;
/// The calls that tell the rhythm of an operation, and of one size.
const RHYTHM_OF_ALL: usize = 2048;
const RHYTHM_OF_SIZE: usize = 128;

/// What the census concludes.
#[derive(Default)]
pub(super) struct Findings {
    /// The place of a call, its size or none for all, and the place of the execution it meets.
    timers: BTreeSet<(usize, Option<u64>, usize)>,
    /// Replicas.
    relying_on_time: BTreeSet<usize>,
}

impl Findings {
    pub(super) fn of(
        timeline: &mut Timeline,
        survey: &Survey,
        routes: &mut Routes,
    ) -> Result<Self, TraceError> {
        let (mut census, mut tracker) = (Census::default(), Tracker::new(survey, routes));
        timeline.rewind(Detail::Times)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => census.begin(&call, &mut tracker),
                Entry::Call(call) | Entry::Dropped(call) => census.end(&call, &mut tracker),
                _ => {}
            }
            while tracker.next_closed().is_some() {}
        }
        Ok(census.conclude(survey.span(), timeline.source.sample_rate().unwrap_or(1.0)))
    }

    /// Whether a timer made `call` at `place`, which time gives to an execution at `parent`.
    pub(super) fn is_timer(&self, call: &Call, place: usize, parent: usize) -> bool {
        [None, size(call)].iter().any(|size| self.timers.contains(&(place, *size, parent)))
    }

    pub(super) fn relies_on_time(&self, replica: usize) -> bool {
        self.relying_on_time.contains(&replica)
    }
}

/// A poll always has the same size, which tells it from other calls of its operation.
fn size(call: &Call) -> Option<u64> {
    call.request.as_message().filter(|_| !call.dropped).map(|request| request.size)
}

#[derive(Default)]
struct Census {
    series: Vec<Series>,
    /// By place.
    sent: BTreeMap<usize, Kinds>,
    /// By place, of the executions that were kept.
    operations: Vec<Busy>,
    replicas: Vec<Traffic>,
}

/// The series of one operation that one replica calls: of all calls, and of each request size.
struct Kinds {
    replica: usize,
    all: usize,
    by_size: NumberMap<u64, usize>,
}

/// What one replica served and sent.
#[derive(Default)]
struct Traffic {
    busy: Busy,
    with_context: u64,
    by_time: Given,
}

#[derive(Default)]
struct Notes {
    is_execution: bool,
    series: [Option<usize>; 2],
    /// The series and index of each phase that lacks this execution's length.
    phases: Vec<(usize, usize)>,
}

impl Census {
    fn begin(&mut self, call: &Call, tracker: &mut Tracker<Notes>) {
        let begun = tracker.begin(call).filter(|(_, cause)| *cause != Cause::Standing);
        let Some((number, cause)) = begun else { return };
        let tracked = tracker.get(number);
        let (serving, calling) = (tracked.route.serving, tracked.route.calling);
        tracked.notes.is_execution = true;
        slot(&mut self.replicas, serving.replica).busy.begin(call.start);
        if !call.dropped {
            slot(&mut self.operations, serving.place).begin(call.start);
        }
        let Some(calling) = calling.filter(|_| !call.dropped || call.parent.is_none()) else {
            return;
        };
        let traffic = slot(&mut self.replicas, calling.replica);
        match cause {
            Cause::Context(_) => return traffic.with_context += 1,
            Cause::Time(_) | Cause::Guess(_) => count(&mut traffic.by_time, cause),
            _ => {}
        }
        let kinds = self.kinds(calling.replica, calling.place, size(call), cause);
        tracked.notes.series = kinds;
        for at in kinds.into_iter().flatten() {
            let series = &mut self.series[at];
            series.idle += u64::from(cause == Cause::Background);
            let Some(number) = cause.parent() else { continue };
            let parent = tracker.get(number);
            if !parent.dropped {
                count(series.busy.entry(parent.route.serving.place).or_default(), cause);
                let phase = series.add_phase(number, call.start.saturating_sub(parent.start));
                parent.notes.phases.extend(phase.map(|index| (at, index)));
            }
        }
    }

    fn kinds(
        &mut self,
        replica: usize,
        place: usize,
        size: Option<u64>,
        cause: Cause,
    ) -> [Option<usize>; 2] {
        let mut open = |room| {
            self.series.push(Series::new(room));
            self.series.len() - 1
        };
        let new = || Kinds { replica, all: open(RHYTHM_OF_ALL), by_size: NumberMap::default() };
        let Kinds { all, by_size, .. } = self.sent.entry(place).or_insert_with(new);
        let room = if cause == Cause::Background { 2 * MAX_SIZES } else { MAX_SIZES };
        let size = size.filter(|size| by_size.len() < room || by_size.contains_key(size));
        [Some(*all), size.map(|size| *by_size.entry(size).or_insert_with(|| open(RHYTHM_OF_SIZE)))]
    }

    fn end(&mut self, call: &Call, tracker: &mut Tracker<Notes>) {
        let Some(number) = tracker.end(call) else { return };
        let tracked = tracker.get(number);
        let Notes { is_execution: true, series, phases } = &tracked.notes else { return };
        self.replicas[tracked.route.serving.replica].busy.end(call.end);
        if !tracked.dropped {
            self.operations[tracked.route.serving.place].end(call.end);
        }
        series.iter().flatten().for_each(|&at| self.series[at].add_beat(call.start, call.end));
        for &(at, index) in phases {
            self.series[at].set_length(index, number, call.end - call.start);
        }
    }

    fn conclude(mut self, span: u64, sample_rate: f64) -> Findings {
        let mut timers = BTreeSet::new();
        for (&place, kinds) in &self.sent {
            let Traffic { busy, by_time, .. } = &mut self.replicas[kinds.replica];
            let idle_time = span.saturating_sub(busy.total).max(1) as f64;
            let idle = Idle { observed: idle_time * sample_rate, share: idle_time / span as f64 };
            let sizes = kinds.by_size.iter().map(|(&size, &at)| (Some(size), &self.series[at]));
            for (size, series) in [(None, &self.series[kinds.all])].into_iter().chain(sizes) {
                for (&parent, &given) in &series.busy {
                    if !timers.contains(&(place, None, parent))
                        && series.is_timer(given, self.operations[parent], idle)
                    {
                        timers.insert((place, size, parent));
                        by_time.calls -= given.calls;
                        by_time.guesses -= given.guesses;
                    }
                }
            }
        }
        let relies = |Traffic { with_context, by_time, .. }: &Traffic| {
            by_time.guesses > 0
                && by_time.calls as f64 > STRAYS * (with_context + by_time.calls) as f64
        };
        let replicas = self.replicas.iter().enumerate().filter(|(_, traffic)| relies(traffic));
        Findings { timers, relying_on_time: replicas.map(|(replica, _)| replica).collect() }
    }
}

fn count(given: &mut Given, cause: Cause) {
    given.calls += 1;
    given.guesses += u64::from(matches!(cause, Cause::Guess(_)));
}
