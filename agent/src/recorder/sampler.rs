//! `--sample`: keeps or drops whole executions.
//!
//! A call's id holds its verdict, so a child follows the parent that `baggage` names, even long
//! after that has ended. Without context it follows what is running in its caller.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use seffer_trace::{CallId, SampleRate};

use super::{Arrival, Span};
use crate::config::TapConfig;

/// The last two bits of a call's id. Every call is `Drawn` with the same chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Dropped,
    Drawn,
    /// Kept as it may belong to a kept execution, which only the learner can tell.
    Surplus,
}

/// How much of a call is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Kept {
        is_surplus: bool,
    },
    /// Its start and end, or a neighbour would seem to have run alone.
    Outlined,
    Dropped,
}

pub(super) struct Sampler {
    rate: f64,
    random: RandomState,
    /// The last id before this run's.
    origin: u64,
    /// Per tap, its callee and its caller, as positions in `replicas`.
    taps: Vec<(usize, Option<usize>)>,
    replicas: Vec<Replica>,
}

#[derive(Clone, Default)]
struct Replica {
    running: Running,
    running_by_trace: HashMap<u64, Running>,
    has_outgoing_tap: bool,
    sent_context: bool,
    lost_context: bool,
}

/// The executions that a call without context may belong to.
#[derive(Clone, Copy, Default, PartialEq)]
struct Running {
    /// Streams may stay open for ever, and would then decide on all background traffic.
    unary: i64,
    unary_drawn: i64,
    kept: i64,
}

impl Verdict {
    fn of(CallId(id): CallId) -> Self {
        [Self::Dropped, Self::Drawn, Self::Surplus, Self::Dropped][id as usize % 4]
    }
}

impl Sampler {
    pub(super) fn new(rate: SampleRate, taps: &[TapConfig], origin: u64) -> Self {
        let rate = rate.share();
        let first_to = |replica| taps.iter().position(|tap| tap.serving() == replica);
        let mut replicas = vec![Replica::default(); taps.len()];
        let ends = taps.iter().enumerate().map(|(number, tap)| {
            let callee = first_to(tap.serving()).unwrap_or(number);
            let caller = tap.calling().and_then(first_to);
            replicas[callee].lost_context |= !tap.baggage;
            caller.into_iter().for_each(|caller| replicas[caller].has_outgoing_tap = true);
            (callee, caller)
        });
        let taps = ends.collect();
        Self { rate, random: RandomState::new(), origin, taps, replicas }
    }

    /// Decides on a call, and moves `id` on to one that says so.
    pub(super) fn begin(&mut self, call: &Arrival, id: &mut u64) -> Fate {
        let (callee, caller) = self.taps[call.tap as usize];
        let caller = caller.filter(|_| call.span != Span::Background);
        let age = |id: u64| id.wrapping_sub(self.origin);
        let parent = call.parent.filter(|CallId(parent)| age(*parent) < age(*id));
        let draw = (self.random.hash_one(*id) >> 11) as f64 / (1u64 << 53) as f64;
        let (verdict, is_stray) = match (caller.map(|at| &mut self.replicas[at]), parent) {
            (None, _) => (Running::default().verdict(draw, self.rate), false),
            (Some(caller), Some(parent)) => {
                caller.sent_context = true;
                (Verdict::of(parent), false)
            }
            (Some(caller), None) => {
                caller.lost_context = true;
                let traced = call.trace_id.and_then(|trace| caller.running_by_trace.get(&trace));
                (traced.unwrap_or(&caller.running).verdict(draw, self.rate), caller.sent_context)
            }
        };
        *id = id.wrapping_add((verdict as u64).wrapping_sub(*id) % 4);
        self.count(call, verdict, 1);

        let Replica { has_outgoing_tap, sent_context, lost_context, .. } = self.replicas[callee];
        let relies_on_time = has_outgoing_tap && (lost_context || !sent_context);
        match verdict {
            Verdict::Drawn | Verdict::Surplus => {
                Fate::Kept { is_surplus: verdict == Verdict::Surplus }
            }
            // A stray may come from a timer, which shows only in the times of all its calls.
            _ if is_stray || relies_on_time && call.span != Span::Background => Fate::Outlined,
            _ => Fate::Dropped,
        }
    }

    pub(super) fn end(&mut self, call: &Arrival, id: CallId) {
        self.count(call, Verdict::of(id), -1);
    }

    fn count(&mut self, call: &Arrival, verdict: Verdict, change: i64) {
        let callee = &mut self.replicas[self.taps[call.tap as usize].0];
        if call.span == Span::Background || !callee.has_outgoing_tap {
            return;
        }
        callee.running.count(call.span, verdict, change);
        if let Some(trace) = call.trace_id {
            let running = callee.running_by_trace.entry(trace).or_default();
            running.count(call.span, verdict, change);
            if *running == Running::default() {
                callee.running_by_trace.remove(&trace);
            }
        }
    }
}

impl Running {
    fn count(&mut self, span: Span, verdict: Verdict, change: i64) {
        self.unary += change * i64::from(span == Span::Unary);
        self.unary_drawn += change * i64::from(span == Span::Unary && verdict == Verdict::Drawn);
        self.kept += change * i64::from(verdict != Verdict::Dropped);
    }

    /// A call is drawn if one execution at random is. `draw` lies evenly between 0 and 1.
    fn verdict(self, draw: f64, rate: f64) -> Verdict {
        let chance =
            if self.unary > 0 { self.unary_drawn as f64 / self.unary as f64 } else { rate };
        match (draw < chance, self.kept > 0) {
            (true, _) => Verdict::Drawn,
            (false, true) => Verdict::Surplus,
            (false, false) => Verdict::Dropped,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    /// The shares of outgoing calls that are drawn and surplus, when four executions always overlap.
    fn shares(propagates_trace_ids: bool) -> [f64; 2] {
        let mut taps = Config::single("a:1", "b:1", "Front").unwrap().taps;
        taps.push(TapConfig { caller: Some("Front".into()), ..taps[0].clone() });
        taps[1].callee = "Back".into();
        let (mut sampler, mut id) = (Sampler::new(SampleRate::new(0.1).unwrap(), &taps, 0), 0);
        let mut begin = |sampler: &mut Sampler, tap, trace| {
            let trace_id = propagates_trace_ids.then_some(trace);
            let call = Arrival { tap, trace_id, ..Arrival::default() };
            id += 1;
            (sampler.begin(&call, &mut id), call, CallId(id))
        };
        let mut counts = [0.0; 2];
        for _round in 0..5000 {
            let executions = [1, 2, 3, 4].map(|trace| begin(&mut sampler, 0, trace));
            for (trace, (parent, ..)) in (1..).zip(executions) {
                match begin(&mut sampler, 1, trace).0 {
                    Fate::Kept { is_surplus } => counts[usize::from(is_surplus)] += 1.0,
                    _ => assert_eq!(parent, Fate::Outlined, "a kept execution is whole"),
                }
            }
            executions.iter().for_each(|(_, call, id)| sampler.end(call, *id));
        }
        assert!(sampler.replicas[0].running_by_trace.is_empty());
        counts.map(|count| count / 20_000.0)
    }

    #[test]
    fn calls_beside_a_kept_execution_are_kept_but_drawn_only_at_the_rate() {
        let [drawn, surplus] = shares(false);
        assert!((drawn - 0.1).abs() < 0.02 && (surplus - 0.244).abs() < 0.04, "{drawn} {surplus}");
        let [drawn, surplus] = shares(true);
        assert!((drawn - 0.1).abs() < 0.02 && surplus == 0.0, "{drawn} {surplus}");
    }
}
