//! `--sample`: head-based sampling, which keeps or drops whole executions.
//!
//! A call from outside is sampled at random. The decision is stored in the last two bits of the
//! call's id, so a child follows the parent that its `baggage` names, even long after that parent
//! has ended. A child without this context could belong to any execution that is running in its
//! caller, and follows one of them at random.
//!
//! ```text
//! running in the caller    a child without context is
//! sampled, dropped         sampled with chance 1/2, and otherwise kept as surplus
//! dropped, dropped         dropped
//! nothing                  sampled at the configured rate
//! ```

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use seffer_trace::{CallId, SampleRate};

use super::{CallInfo, CallKind};
use crate::config::TapConfig;

/// The sampling decision, as the last two bits of a call's id hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Decision {
    Dropped = 0,
    /// Every call has the same chance of this.
    Sampled = 1,
    /// The call is kept because it may belong to a kept execution. Only the learner can tell.
    Surplus = 2,
}

/// How much of a call is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retention {
    Full {
        is_surplus: bool,
    },
    /// Only its start and end. Without them, a kept call beside it would seem to have run alone.
    TimesOnly,
    Nothing,
}

pub(super) struct Sampler {
    rate: f64,
    /// Hashing a call's id with this gives its random number.
    random: RandomState,
    /// The id that this run's ids count up from.
    base_id: u64,
    taps: Vec<TapEnds>,
    replicas: Vec<Replica>,
}

/// The callee and the caller of a tap, as indices into [`Sampler::replicas`].
#[derive(Clone, Copy)]
struct TapEnds {
    callee: usize,
    /// None if this agent has no tap in front of the caller.
    caller: Option<usize>,
}

#[derive(Clone, Default)]
struct Replica {
    running: Running,
    running_by_trace: HashMap<u64, Running>,
    has_outgoing_tap: bool,
    /// Whether any of its calls has named a parent.
    sent_context: bool,
    /// Whether any of its calls has named no parent, or it is given no `baggage` to pass on.
    lost_context: bool,
}

/// Counts the running executions that a call without context may belong to.
#[derive(Clone, Copy, Default, PartialEq)]
struct Running {
    /// Only unary calls set the chance, or one endless stream would decide for all later calls.
    unary: i64,
    unary_sampled: i64,
    kept: i64,
}

impl Decision {
    fn of(CallId(id): CallId) -> Self {
        [Self::Dropped, Self::Sampled, Self::Surplus, Self::Dropped][id as usize % 4]
    }
}

impl Sampler {
    pub(super) fn new(rate: SampleRate, taps: &[TapConfig], base_id: u64) -> Self {
        // A replica has the index of the first tap in front of it.
        let index_of = |replica| taps.iter().position(|tap| tap.callee_replica() == replica);
        let mut replicas = vec![Replica::default(); taps.len()];
        let mut ends = Vec::new();
        for (number, tap) in taps.iter().enumerate() {
            let callee = index_of(tap.callee_replica()).unwrap_or(number);
            let caller = tap.caller_replica().and_then(index_of);
            replicas[callee].lost_context |= !tap.baggage;
            if let Some(caller) = caller {
                replicas[caller].has_outgoing_tap = true;
            }
            ends.push(TapEnds { callee, caller });
        }
        Self { rate: rate.share(), random: RandomState::new(), base_id, taps: ends, replicas }
    }

    /// Decides on a call, and advances `id` to the next id that holds this decision.
    pub(super) fn begin(&mut self, call: &CallInfo, id: &mut u64) -> Retention {
        let TapEnds { callee, caller } = self.taps[call.tap as usize];
        let is_background = call.kind == CallKind::Background;
        // An id that this run has not given out holds no decision of ours.
        let ordinal = |id: u64| id.wrapping_sub(self.base_id);
        let parent = call.parent.filter(|CallId(parent)| ordinal(*parent) < ordinal(*id));
        let uniform = (self.random.hash_one(*id) >> 11) as f64 / (1u64 << 53) as f64;

        let mut is_unattributed = false;
        let decision = if let Some(caller) = caller
            && !is_background
        {
            let caller = &mut self.replicas[caller];
            if let Some(parent) = parent {
                caller.sent_context = true;
                Decision::of(parent)
            } else {
                caller.lost_context = true;
                is_unattributed = caller.sent_context;
                let in_trace = call.trace_id.and_then(|trace| caller.running_by_trace.get(&trace));
                in_trace.unwrap_or(&caller.running).decide(uniform, self.rate)
            }
        } else {
            Running::default().decide(uniform, self.rate)
        };
        *id = id.wrapping_add((decision as u64).wrapping_sub(*id) % 4);
        self.count(call, decision, 1);

        let Replica { has_outgoing_tap, sent_context, lost_context, .. } = self.replicas[callee];
        let attributes_by_time = has_outgoing_tap && (lost_context || !sent_context);
        match decision {
            Decision::Sampled => Retention::Full { is_surplus: false },
            Decision::Surplus => Retention::Full { is_surplus: true },
            // An unattributed call may come from a timer, which shows only in all its calls' times.
            Decision::Dropped if is_unattributed => Retention::TimesOnly,
            Decision::Dropped if attributes_by_time && !is_background => Retention::TimesOnly,
            Decision::Dropped => Retention::Nothing,
        }
    }

    pub(super) fn end(&mut self, call: &CallInfo, id: CallId) {
        self.count(call, Decision::of(id), -1);
    }

    /// Adds the call to the running executions of its callee, or with a `change` of -1 removes it.
    fn count(&mut self, call: &CallInfo, decision: Decision, change: i64) {
        let callee = &mut self.replicas[self.taps[call.tap as usize].callee];
        if call.kind == CallKind::Background || !callee.has_outgoing_tap {
            return;
        }
        callee.running.count(call.kind, decision, change);
        if let Some(trace) = call.trace_id {
            let running = callee.running_by_trace.entry(trace).or_default();
            running.count(call.kind, decision, change);
            if *running == Running::default() {
                callee.running_by_trace.remove(&trace);
            }
        }
    }
}

impl Running {
    fn count(&mut self, kind: CallKind, decision: Decision, change: i64) {
        if kind == CallKind::Unary {
            self.unary += change;
            self.unary_sampled += change * i64::from(decision == Decision::Sampled);
        }
        self.kept += change * i64::from(decision != Decision::Dropped);
    }

    /// Samples a call with the chance that a random execution is sampled. `uniform` lies in [0, 1).
    fn decide(self, uniform: f64, rate: f64) -> Decision {
        let chance =
            if self.unary > 0 { self.unary_sampled as f64 / self.unary as f64 } else { rate };
        if uniform < chance {
            Decision::Sampled
        } else if self.kept > 0 {
            Decision::Surplus
        } else {
            Decision::Dropped
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    /// The shares of outgoing calls that are sampled and surplus, when four executions always overlap.
    fn shares(propagates_trace_ids: bool) -> [f64; 2] {
        let mut taps = Config::single("a:1", "b:1", "Front").unwrap().taps;
        taps.push(TapConfig { caller: Some("Front".into()), ..taps[0].clone() });
        taps[1].callee = "Back".into();
        let mut sampler = Sampler::new(SampleRate::new(0.1).unwrap(), &taps, 0);
        let mut id = 0;
        let mut begin = |sampler: &mut Sampler, tap, trace| {
            let trace_id = propagates_trace_ids.then_some(trace);
            let call = CallInfo { tap, trace_id, ..CallInfo::default() };
            id += 1;
            (sampler.begin(&call, &mut id), call, CallId(id))
        };
        let mut counts = [0.0; 2];
        for _iteration in 0..5000 {
            let executions = [1, 2, 3, 4].map(|trace| begin(&mut sampler, 0, trace));
            for (trace, (parent, ..)) in (1..).zip(executions) {
                match begin(&mut sampler, 1, trace).0 {
                    Retention::Full { is_surplus } => counts[usize::from(is_surplus)] += 1.0,
                    _ => assert_eq!(parent, Retention::TimesOnly, "a kept execution is whole"),
                }
            }
            for (_, call, id) in executions {
                sampler.end(&call, id);
            }
        }
        assert!(sampler.replicas[0].running_by_trace.is_empty());
        counts.map(|count| count / 20_000.0)
    }

    #[test]
    fn calls_beside_a_kept_execution_are_kept_but_sampled_only_at_the_rate() {
        let [sampled, surplus] = shares(false);
        assert!(
            (sampled - 0.1).abs() < 0.02 && (surplus - 0.244).abs() < 0.04,
            "{sampled} {surplus}"
        );
        let [sampled, surplus] = shares(true);
        assert!((sampled - 0.1).abs() < 0.02 && surplus == 0.0, "{sampled} {surplus}");
    }
}
