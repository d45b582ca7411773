//! The second pass, which runs only if some calls lack context. It sorts those into [`Series`], and
//! finds the series that a timer made and the replicas that rely on attribution by time.

use std::collections::{BTreeMap, BTreeSet};

use seffer_trace::{Call, Detail, Entry, TraceError};

use super::Cause;
use super::index::TraceIndex;
use super::routes::{NumberMap, Routes, Side, element_at};
use super::series::{BusyTime, IdleTime, PlacedByTime, Series};
use super::source::Timeline;
use super::tracker::Tracker;

/// A component relies on time if more than this share of its calls lack context.
const MAX_WITHOUT_CONTEXT: f64 = 0.02;
/// This many request sizes of an operation get a series, and as many more that occur while nothing
/// runs. A poll has occurred by then, unless it is a negligible share of the calls.
const MAX_SIZES: usize = 2048;
/// The number of calls that are sampled to find the period of an operation, and of one size.
const PERIOD_SAMPLE_OF_ALL: usize = 2048;
const PERIOD_SAMPLE_OF_SIZE: usize = 128;

/// The result of this pass.
#[derive(Default)]
pub(super) struct TimerAnalysis {
    /// Each timer is a calling endpoint, a request size (`None` for all sizes), and the endpoint of
    /// the executions that its calls fall into.
    timers: BTreeSet<(usize, Option<u64>, usize)>,
    /// The replicas whose calls are mostly attributed by time, at least once with a guess.
    relying_on_time: BTreeSet<usize>,
}

impl TimerAnalysis {
    pub(super) fn of(
        timeline: &mut Timeline,
        index: &TraceIndex,
        routes: &mut Routes,
    ) -> Result<Self, TraceError> {
        let mut detector = TimerDetector::default();
        let mut tracker = Tracker::new(index, routes);
        timeline.rewind(Detail::Times)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => detector.begin(&call, &mut tracker),
                Entry::Call(call) | Entry::Dropped(call) => detector.end(&call, &mut tracker),
                _ => {}
            }
            while tracker.next_closed().is_some() {}
        }
        Ok(detector.conclude(index.span(), timeline.sample_rate()))
    }

    /// Whether a timer made `call` from `endpoint`, although an execution of `parent` was running.
    pub(super) fn is_timer(&self, call: &Call, endpoint: usize, parent: usize) -> bool {
        [None, size(call)].iter().any(|size| self.timers.contains(&(endpoint, *size, parent)))
    }

    pub(super) fn relies_on_time(&self, replica: usize) -> bool {
        self.relying_on_time.contains(&replica)
    }
}

/// A poll always has the same size, which tells it from other calls of its operation.
fn size(call: &Call) -> Option<u64> {
    if call.dropped { None } else { call.request.as_message().map(|request| request.size) }
}

#[derive(Default)]
struct TimerDetector {
    series: Vec<Series>,
    /// Indexed by the calling endpoint.
    sent: BTreeMap<usize, SeriesPositions>,
    /// When kept executions were running, indexed by endpoint.
    operations: Vec<BusyTime>,
    replicas: Vec<Traffic>,
}

/// The positions of the series for one operation that one replica calls: a series of all its calls,
/// and one for each request size.
struct SeriesPositions {
    replica: usize,
    all: usize,
    by_size: NumberMap<u64, usize>,
}

/// What one replica served and sent.
#[derive(Default)]
struct Traffic {
    busy: BusyTime,
    with_context: u64,
    by_time: PlacedByTime,
}

#[derive(Default)]
struct CallState {
    is_execution: bool,
    /// The series of all calls and the series of its size.
    series: [Option<usize>; 2],
    /// The phases that wait for this execution's length, each as a series and a position in it.
    phases: Vec<(usize, usize)>,
}

impl TimerDetector {
    fn begin(&mut self, call: &Call, tracker: &mut Tracker<CallState>) {
        let Some((number, cause)) = tracker.begin(call) else { return };
        if cause == Cause::LongLived {
            return;
        }
        let tracked = tracker.get(number);
        let (serving, calling) = (tracked.route.serving, tracked.route.calling);
        tracked.state.is_execution = true;
        element_at(&mut self.replicas, serving.replica).busy.begin(call.start);
        if !call.dropped {
            element_at(&mut self.operations, serving.endpoint).begin(call.start);
        }
        let Some(calling) = calling else { return };
        if call.dropped && call.parent.is_some() {
            return;
        }
        let traffic = element_at(&mut self.replicas, calling.replica);
        match cause {
            Cause::FeatureScope(_) => return traffic.with_context += 1,
            Cause::Time(_) | Cause::Guess(_) => traffic.by_time.add(cause),
            _ => {}
        }
        tracked.state.series = self.series_of(calling, size(call), cause);
        for at in tracked.state.series.into_iter().flatten() {
            let series = &mut self.series[at];
            series.idle += u64::from(cause == Cause::Background);
            let Some(number) = cause.parent() else { continue };
            let parent = tracker.get(number);
            if !parent.dropped {
                series.busy.entry(parent.route.serving.endpoint).or_default().add(cause);
                let phase = series.add_phase(number, call.start.saturating_sub(parent.start));
                parent.state.phases.extend(phase.map(|index| (at, index)));
            }
        }
    }

    /// Finds or opens the series of a call.
    fn series_of(&mut self, calling: Side, size: Option<u64>, cause: Cause) -> [Option<usize>; 2] {
        let Side { replica, endpoint } = calling;
        let mut open = |capacity| {
            self.series.push(Series::new(capacity));
            self.series.len() - 1
        };
        let new = || SeriesPositions {
            replica,
            all: open(PERIOD_SAMPLE_OF_ALL),
            by_size: NumberMap::default(),
        };
        let SeriesPositions { all, by_size, .. } = self.sent.entry(endpoint).or_insert_with(new);
        let capacity = if cause == Cause::Background { 2 * MAX_SIZES } else { MAX_SIZES };
        let size = size.filter(|size| by_size.len() < capacity || by_size.contains_key(size));
        [
            Some(*all),
            size.map(|size| *by_size.entry(size).or_insert_with(|| open(PERIOD_SAMPLE_OF_SIZE))),
        ]
    }

    fn end(&mut self, call: &Call, tracker: &mut Tracker<CallState>) {
        let Some(number) = tracker.end(call) else { return };
        let tracked = tracker.get(number);
        let CallState { is_execution: true, series, phases } = &tracked.state else { return };
        self.replicas[tracked.route.serving.replica].busy.end(call.end);
        if !tracked.dropped {
            self.operations[tracked.route.serving.endpoint].end(call.end);
        }
        for &at in series.iter().flatten() {
            self.series[at].add_call(call.start, call.end);
        }
        for &(at, index) in phases {
            self.series[at].set_length(index, number, call.end - call.start);
        }
    }

    fn conclude(mut self, span: u64, sample_rate: f64) -> TimerAnalysis {
        let mut timers = BTreeSet::new();
        for (&endpoint, positions) in &self.sent {
            let Traffic { busy, by_time, .. } = &mut self.replicas[positions.replica];
            let idle_time = span.saturating_sub(busy.total).max(1) as f64;
            let idle =
                IdleTime { observed: idle_time * sample_rate, share: idle_time / span as f64 };
            let sizes = positions.by_size.iter().map(|(&size, &at)| (Some(size), &self.series[at]));
            for (size, series) in [(None, &self.series[positions.all])].into_iter().chain(sizes) {
                for (&parent, &placed) in &series.busy {
                    if !timers.contains(&(endpoint, None, parent))
                        && series.is_timer(placed, self.operations[parent], idle)
                    {
                        timers.insert((endpoint, size, parent));
                        by_time.calls -= placed.calls;
                        by_time.guesses -= placed.guesses;
                    }
                }
            }
        }
        let relies = |Traffic { with_context, by_time, .. }: &Traffic| {
            by_time.guesses > 0
                && by_time.calls as f64
                    > MAX_WITHOUT_CONTEXT * (with_context + by_time.calls) as f64
        };
        let replicas = self.replicas.iter().enumerate().filter(|(_, traffic)| relies(traffic));
        TimerAnalysis { timers, relying_on_time: replicas.map(|(replica, _)| replica).collect() }
    }
}
