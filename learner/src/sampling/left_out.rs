//! Counts the executions that cannot be learned from, and says why.

use std::collections::BTreeMap;

use seffer_model::Doubt;

use crate::attribution::Flaw;

/// Up to this share of an operation's executions may be unsure without a doubt.
const HARMLESS_UNSURE_SHARE: f64 = 0.1;

/// The flawed executions of one operation.
#[derive(Default)]
pub(crate) struct LeftOut {
    pub(crate) executions: u64,
    flaws: BTreeMap<Flaw, u64>,
}

impl LeftOut {
    pub(super) fn add(&mut self, flaw: Flaw) {
        self.executions += 1;
        *self.flaws.entry(flaw).or_default() += 1;
    }

    /// The doubt of a behaviour that has `kept` other executions. A few unsure executions raise
    /// none, as the others stand for them.
    pub(crate) fn doubt(&self, kept: u64) -> Option<Doubt> {
        let all = self.executions + kept;
        let is_harmless = self.flaws.keys().all(|flaw| *flaw == Flaw::Unsure)
            && self.executions as f64 <= HARMLESS_UNSURE_SHARE * all as f64;
        (!is_harmless).then(|| Doubt::left_out(self.executions, all, self.reason()))
    }

    /// The most common flaw, and its remedy.
    pub(crate) fn reason(&self) -> &'static str {
        match self.flaws.iter().max_by_key(|(_, count)| **count) {
            Some((Flaw::Unsure, _)) | None => {
                "requests overlap with each other or with background calls, and neither context, \
                 values nor timing tell their calls apart; record at a lower load, or have the service hand on `baggage`"
            }
            Some((Flaw::Gap, _)) => "the trace lacks calls from that time; record again",
            Some((Flaw::Incomplete, _)) => {
                "spans or recordings of their calls are missing; export whole traces, from every \
                 service"
            }
            Some((Flaw::Undecoded, _)) => {
                "requests do not fit the schema; record with the service's own .proto files"
            }
        }
    }
}
