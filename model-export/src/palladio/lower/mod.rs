//! Turns a model into what PCM can say.
//!
//! Palladio aborts on a variable that is not set, where a model reads 0, false or `""`. So callers
//! must know what their callees read, and callees what their callers read. All SEFFs are lowered
//! again until those [`Needs`] stop growing.

mod builder;
mod calls;
mod cycles;
mod figure;
mod formulas;
mod helpers;
mod interfaces;
mod loops;
mod message;
mod size;
mod steps;
mod threads;
mod tidy;
mod totals;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;
use seffer_proto::{Name, OperationId};

use super::assumption::{Assumption, Assumptions};
use super::routine::{Purpose, Routine};
use super::tree::{Action, Architecture, Scenario, callees};
use super::{ExportError, OwnTime};
use builder::Builder;
use cycles::Cycles;
pub(super) use cycles::MAX_RECURSION;
use figure::Figure;
pub(super) use loops::MAX_TURNS;

/// The figures that formulas read.
#[derive(Clone, Debug, Default, PartialEq)]
struct Needs {
    /// Of each operation's request.
    inputs: BTreeMap<OperationId, BTreeSet<Figure>>,
    /// Of each operation's reply, by any caller.
    results: BTreeMap<OperationId, BTreeSet<Figure>>,
    /// Of the reply at each call site.
    replies: BTreeMap<Site, BTreeSet<Figure>>,
}

/// The caller, the call's name and the callee.
type Site = (OperationId, Name, OperationId);

/// What the lowerings of all SEFFs share.
struct Lowering<'m> {
    model: &'m Model,
    own_time: OwnTime,
    cycles: Cycles<'m>,
    needs: Needs,
    seffs: BTreeMap<Routine, Vec<Action>>,
    assumptions: Assumptions,
    /// The first thing met that cannot be exported.
    refusal: Option<ExportError>,
}

/// `model` must be valid.
pub(super) fn lower(
    model: &Model,
    own_time: OwnTime,
) -> Result<(Architecture, Assumptions), ExportError> {
    let mut lowering = Lowering {
        model,
        own_time,
        cycles: Cycles::of(model),
        needs: Needs::default(),
        seffs: BTreeMap::new(),
        assumptions: Assumptions::default(),
        refusal: None,
    };
    lowering.assumptions.note(Assumption::FreeNetwork);
    loop {
        let known = lowering.needs.clone();
        let usage = lowering.round();
        if let Some(refusal) = lowering.refusal {
            return Err(refusal);
        } else if lowering.needs == known {
            return Ok(lowering.finish(usage));
        }
    }
}

impl Lowering<'_> {
    /// Lowers the workload, every behaviour and all that they call, for the needs known so far.
    fn round(&mut self) -> Scenario {
        let usage = self.scenario();
        let served = self.model.behaviours.iter().map(|b| Routine::serving(&b.operation));
        let entered = usage.visits.iter().flat_map(|visit| callees(&visit.actions)).cloned();
        let mut ahead: Vec<_> = served.chain(entered).collect();
        let mut done = BTreeSet::new();
        self.seffs.clear();
        while let Some(routine) = ahead.pop() {
            if done.insert(routine.clone()) {
                let actions = self.seff(&routine);
                ahead.extend(callees(&actions).cloned());
                self.seffs.insert(routine, actions);
            }
        }
        self.seffs.retain(|routine, _| done.contains(routine));
        usage
    }

    fn seff(&mut self, routine: &Routine) -> Vec<Action> {
        match &routine.purpose {
            Purpose::Operation(operation) | Purpose::Replay(operation) => {
                let behaviour = self.model.behaviour(operation).expect("the model is valid");
                Builder::new(self, behaviour, routine.clone()).seff()
            }
            Purpose::Hold => helpers::hold_seff(false),
            Purpose::HoldCount => helpers::hold_seff(true),
            Purpose::Sum => helpers::sum_seff(&routine.host),
            Purpose::Turns(..) => self.seffs.remove(routine).expect("made along with its caller"),
        }
    }

    fn finish(self, usage: Scenario) -> (Architecture, Assumptions) {
        let Self { model, mut seffs, mut assumptions, .. } = self;
        for routine in seffs.keys() {
            if let Purpose::Replay(operation) = &routine.purpose {
                assumptions.note_at(Assumption::ReplayedFork, model.label(operation));
            }
            if !matches!(routine.purpose, Purpose::Operation(_)) {
                assumptions.note(Assumption::InternalCalls);
            }
        }
        interfaces::complete(model, &mut seffs, &mut assumptions);
        let (interfaces, data_types) = interfaces::declare(model, &seffs);
        (Architecture { data_types, interfaces, seffs, usage }, assumptions)
    }
}
