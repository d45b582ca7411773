//! Notices a tap that has carried calls and then gone quiet while its caller goes on working.
//!
//! A caller may learn its peer's real address in a first reply, and pass the tap by from then on.
//! Its model would then lack calls, with nothing in the trace to show it.

use seffer_agent::TapSummary;
use seffer_model::units::count;

/// A tap is quiet once its caller has served this many requests without a call through it.
const MIN_REQUESTS: u64 = 20;
/// Those must also be this many times as many as it served up to the last call.
const MIN_RATIO: u64 = 4;

/// What has been seen of each tap.
#[derive(Default)]
pub(super) struct QuietTaps(Vec<History>);

#[derive(Clone, Copy, Default)]
struct History {
    /// Its state when a call was last seen to have passed it.
    last_call: Progress,
    /// The calls before its latest silence, and the requests during it. A later call does not undo
    /// that, as a caller may still send housekeeping through the tap.
    silence: Option<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    calls: u64,
    /// The requests that the tap's caller has got.
    requests: u64,
}

impl Progress {
    fn of(tap: &TapSummary, all: &[TapSummary]) -> Self {
        let entries = all.iter().filter(|entry| Some(&entry.callee) == tap.caller.as_ref());
        let entries = entries.filter(|entry| entry.instance == tap.caller_instance);
        Self { calls: tap.counts.calls, requests: entries.map(|entry| entry.counts.calls).sum() }
    }
}

impl QuietTaps {
    pub(super) fn update(&mut self, taps: &[TapSummary]) {
        self.0.resize(taps.len(), History::default());
        for (tap, History { last_call, silence }) in taps.iter().zip(&mut self.0) {
            let now = Progress::of(tap, taps);
            let requests = now.requests - last_call.requests;
            if now.calls > last_call.calls {
                *last_call = now;
            } else if now.calls > 0 && requests >= MIN_REQUESTS.max(MIN_RATIO * last_call.requests)
            {
                *silence = Some(Progress { requests, ..now });
            }
        }
    }

    /// A warning for each tap that was quiet for most of its caller's requests.
    pub(super) fn warnings(mut self, taps: &[TapSummary]) -> Vec<String> {
        self.update(taps);
        let mut warnings = Vec::new();
        for (tap, history) in taps.iter().zip(self.0) {
            if let Some(silence) = history.silence
                && 2 * silence.requests > Progress::of(tap, taps).requests
            {
                warnings.push(format!(
                    "the tap {tap} went quiet after {}, while its caller served {}; if the caller has \
                     learned the address {} and passes the tap by, the trace lacks those calls",
                    count(silence.calls, "call"),
                    count(silence.requests, "more request"),
                    tap.upstream
                ));
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use seffer_agent::Counts;

    use super::*;

    fn tap(caller: Option<&str>, callee: &str, calls: u64) -> TapSummary {
        TapSummary {
            caller: caller.map(Into::into),
            callee: callee.into(),
            caller_instance: None,
            instance: None,
            listen: String::new(),
            upstream: "store:1".into(),
            counts: Counts { calls, ..Counts::default() },
        }
    }

    /// Each moment has the requests to a shop so far, and the calls that it has made.
    fn warnings(moments: &[(u64, u64)]) -> Vec<String> {
        let taps =
            |(requests, calls)| [tap(None, "Shop", requests), tap(Some("Shop"), "Store", calls)];
        let mut quiet_taps = QuietTaps::default();
        for moment in moments {
            quiet_taps.update(&taps(*moment));
        }
        quiet_taps.warnings(&taps(*moments.last().unwrap()))
    }

    #[test]
    fn a_tap_is_quiet_if_it_missed_most_of_its_callers_work() {
        let quiet = warnings(&[(0, 2), (1, 3), (50, 3)]);
        assert!(quiet[0].contains("after 3 calls, while its caller served 49 more requests"));
        assert_eq!(warnings(&[(0, 2), (1, 3), (50, 3), (60, 4)]), quiet);
        assert_eq!(warnings(&[(0, 2), (50, 2), (200, 90)]), [""; 0]);
        for others in
            [&[(0, 2), (5, 2)], &[(100, 90), (150, 90)], &[(0, 2), (50, 3)], &[(0, 0), (50, 0)]]
        {
            assert_eq!(warnings(others), [""; 0]);
        }
    }
}
