//! Models the calls that no execution makes, such as a timer's, as a Poisson process. Tracking calls
//! this clutter.
//!
//! A poll always sends the same request, which tells it from other calls of its operation. So each
//! request that recurs has its own share of background calls.

use std::collections::BTreeMap;

use super::Timers;
use crate::attribution::inference::observation::Observation;
use crate::attribution::inference::traffic::TimerSigns;
use crate::attribution::routes::NumberMap;

/// A request has a share of its own if it was seen this often.
const MIN_REPEATS: f64 = 3.0;
/// A call on the beat of a periodic timer is this many times likelier than one of a Poisson process.
const RHYTHM: f64 = 5.0;
/// While timers are suspected, they are given this many times the calls that they have won, and at
/// least this share.
const SUSPICION: f64 = 1.5;
const SUSPECTED_SHARE: f64 = 0.3;
/// A suspected timer is accepted if it wins this share of the calls. Its intensity is then multiplied
/// by a factor that outweighs any execution.
const WINNING_SHARE: f64 = 0.6;
const DECISIVE: f64 = 1e9;
/// From this share on, the idle times show that a timer makes all calls of an operation.
const ALL_WHILE_IDLE: f64 = 0.9;
/// The log intensity where nothing speaks for a timer. Any running execution is likelier.
const LAST_RESORT: f64 = -500.0;

pub(in crate::attribution::inference) struct Background {
    /// The log intensity per nanosecond, by operation and by the hash of a request that recurs.
    log_intensities: NumberMap<(usize, Option<u64>), f64>,
    /// Whether timers make all the calls without context, so that no execution has to be followed.
    pub(in crate::attribution::inference) takes_all: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: f64,
    in_background: f64,
}

impl Background {
    /// `calls` are those without context, each with whether it was taken as background traffic.
    pub(super) fn fit(
        calls: &[(&Observation, bool)],
        signs: &BTreeMap<usize, TimerSigns>,
        timers: Timers,
    ) -> Self {
        let mut by_request: NumberMap<_, Tally> = NumberMap::default();
        for &(call, is_background) in calls {
            let tally = Tally { calls: 1.0, in_background: is_background.into() };
            by_request.entry((call.operation, call.request_hash)).or_default().add(tally);
        }
        let mut tallies: NumberMap<_, Tally> = NumberMap::default();
        tallies.extend(signs.keys().map(|&operation| ((operation, None), Tally::default())));
        for ((operation, request), tally) in by_request {
            let request = (tally.calls >= MIN_REPEATS).then_some(request);
            tallies.entry((operation, request)).or_default().add(tally);
        }
        tallies.retain(|(operation, _), _| signs[operation].is_possible);
        let log_intensity = |(key, tally): ((usize, _), Tally)| {
            (key, libm::log(tally.intensity(signs[&key.0], timers)).max(LAST_RESORT))
        };
        let is_timer = |signs: &TimerSigns| signs.is_periodic || signs.idle_share >= ALL_WHILE_IDLE;
        Self {
            log_intensities: tallies.into_iter().map(log_intensity).collect(),
            takes_all: calls.iter().all(|(_, is_background)| *is_background)
                && signs.values().filter(|signs| signs.is_contested).all(is_timer),
        }
    }

    pub(in crate::attribution::inference) fn log_intensity(&self, call: &Observation) -> f64 {
        let of = |request| self.log_intensities.get(&(call.operation, request));
        of(Some(call.request_hash)).or_else(|| of(None)).copied().unwrap_or(LAST_RESORT)
    }
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.in_background += other.in_background;
    }

    /// Like the likelihood of an execution's call, this is relative to how frequent the request is
    /// among the operation's calls. So it is a share of the rate of all of them.
    fn intensity(self, signs: TimerSigns, timers: Timers) -> f64 {
        let is_periodic = signs.is_periodic && timers != Timers::Idle;
        let prior = if is_periodic { 1.0 } else { signs.idle_share };
        let share = (self.in_background + prior) / (self.calls + 1.0);
        let factor = match timers {
            Timers::Idle => share,
            Timers::Suspected if is_periodic => RHYTHM,
            Timers::Suspected => (SUSPICION * share).max(prior).clamp(SUSPECTED_SHARE, 1.0),
            // Idle times show a timer even where executions send the same request.
            Timers::Found if signs.idle_share > 0.0 && !is_periodic => share,
            // Without that evidence, a timer has to make all such calls or none.
            Timers::Found if share >= WINNING_SHARE => DECISIVE,
            Timers::Found => 0.0,
        };
        factor * signs.rate
    }
}
