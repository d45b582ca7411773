//! Counts the executions that cannot be learned from, and says why.

use std::collections::BTreeMap;

use seffer_model::Doubt;

use crate::attribution::Flaw;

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

    pub(super) fn has(&self, flaw: Flaw) -> bool {
        self.flaws.contains_key(&flaw)
    }

    /// The doubt of a behaviour that has `kept` other executions.
    pub(crate) fn doubt(&self, kept: u64) -> Doubt {
        Doubt::left_out(self.executions, self.executions + kept, self.reason())
    }

    /// The most common flaw, and its remedy.
    pub(crate) fn reason(&self) -> &'static str {
        match self.flaws.iter().max_by_key(|(_, count)| **count) {
            Some((Flaw::Overlap, _)) | None => {
                "requests overlap and their calls carry no context; set one_at_a_time on its tap, \
                 or have the service hand on `baggage`"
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
