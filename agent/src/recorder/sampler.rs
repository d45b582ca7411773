//! `--sample`: keeps or drops whole executions.
//!
//! A call's id says whether it is kept, so a child follows the parent that `baggage` names, even
//! long after that has ended. Without context it follows what is running in its caller.

use std::str::FromStr;

use seffer_proto::CallId;

use super::{Arrival, Span};
use crate::config::TapConfig;

/// A kept child passes over 1 / rate ids on average, which must stay a short wait.
const LOWEST_RATE: f64 = 0.0001;

/// The share of executions to keep. It parses from `0.01` or `1%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleRate(pub(super) f64);

impl SampleRate {
    /// None unless `share` is from 0.0001 to 1.
    pub fn new(share: f64) -> Option<Self> {
        (LOWEST_RATE..=1.0).contains(&share).then_some(Self(share))
    }
}

impl FromStr for SampleRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest, 100.0));
        let rate = number.trim().parse().ok().and_then(|share: f64| Self::new(share / whole));
        rate.ok_or_else(|| format!("expected a share from {LOWEST_RATE} to 1, such as 0.1 or 10%"))
    }
}

/// How much of a call is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    /// Its start and end, or a neighbour would seem to have run alone.
    Outlined,
    Dropped,
}

pub(super) struct Sampler {
    /// Ids whose hash is at most this are kept.
    threshold: u64,
    /// The last id before this run's.
    origin: u64,
    /// Per tap, its callee and its caller, as positions in `replicas`.
    taps: Vec<(usize, Option<usize>)>,
    replicas: Vec<Replica>,
}

#[derive(Clone, Copy, Default)]
struct Replica {
    /// The running executions that a call without context may belong to.
    kept: u64,
    dropped: u64,
    has_outgoing_tap: bool,
    sent_context: bool,
    lost_context: bool,
}

impl Sampler {
    pub(super) fn new(rate: SampleRate, taps: &[TapConfig], origin: u64) -> Self {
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
        Self { threshold: (rate.0 * u64::MAX as f64) as u64, origin, taps, replicas }
    }

    /// Decides on a call, and moves `id` on to one that says so.
    pub(super) fn begin(&mut self, call: &Arrival, id: &mut u64) -> Fate {
        let (callee, caller) = self.taps[call.tap as usize];
        let inherited = caller.and_then(|caller| self.inherited(call, caller, *id));
        while inherited.is_some_and(|keep| keep != self.keeps(*id)) {
            *id = id.wrapping_add(1);
        }
        let Replica { has_outgoing_tap, sent_context, lost_context, .. } = self.replicas[callee];
        let relies_on_time = has_outgoing_tap && (lost_context || !sent_context);
        let fate = match self.keeps(*id) {
            true => Fate::Kept,
            false if relies_on_time && call.span != Span::Background => Fate::Outlined,
            false => Fate::Dropped,
        };
        self.running(call, fate).into_iter().for_each(|count| *count += 1);
        fate
    }

    pub(super) fn end(&mut self, call: &Arrival, fate: Fate) {
        self.running(call, fate).into_iter().for_each(|count| *count -= 1);
    }

    /// Whether the call is kept; none if it begins an execution of its own.
    fn inherited(&mut self, call: &Arrival, caller: usize, next_id: u64) -> Option<bool> {
        if call.span == Span::Background {
            return None;
        }
        let age = |id: u64| id.wrapping_sub(self.origin);
        let own_parent = call.parent.filter(|CallId(parent)| age(*parent) < age(next_id));
        if let Some(CallId(parent)) = own_parent {
            self.replicas[caller].sent_context = true;
            return Some(self.keeps(parent));
        }
        let caller = &mut self.replicas[caller];
        caller.lost_context = true;
        // Beside a kept execution all is kept, and the learner decides whose call it is.
        (caller.kept + caller.dropped > 0).then_some(caller.kept > 0)
    }

    fn running(&mut self, call: &Arrival, fate: Fate) -> Option<&mut u64> {
        let callee = &mut self.replicas[self.taps[call.tap as usize].0];
        match (fate, call.span) {
            (_, Span::Background) => None,
            (Fate::Kept, _) => Some(&mut callee.kept),
            (_, Span::Unary) => Some(&mut callee.dropped),
            // A stream may stay open for ever, and would then drop all background traffic.
            _ => None,
        }
    }

    /// Neighbouring ids must be independent, or a periodic workload would be sampled unevenly.
    fn keeps(&self, id: u64) -> bool {
        let mix = |number: u64, factor: u64| (number ^ (number >> 33)).wrapping_mul(factor);
        mix(mix(mix(id, 0xff51_afd7_ed55_8ccd), 0xc4ce_b9fe_1a85_ec53), 1) <= self.threshold
    }
}
