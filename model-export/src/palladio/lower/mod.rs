//! Lowers a model to the intermediate representation.
//!
//! Take a call with the argument `len(data) = len(files[].data)`, in a loop over `files`:
//!
//! 1. `seff/steps.rs` walks the behaviour. `seff/loops.rs` lowers the loop and `seff/calls.rs` the
//!    call, whose arguments `seff/payload.rs` turns into variable usages.
//! 2. `seff/formulas.rs` finds that `len(files[].data)` is a [`MessageVariable`] of the request,
//!    which [`variable`] spells `files.INNER.data.NUMBER_OF_ELEMENTS`. It adds it to the
//!    [`RequiredVariables`] of the operation.
//! 3. Palladio draws an `INNER` variable anew at each read, so `seff/elements.rs` fixes one draw per
//!    iteration: with PCM's collection iterator if it can, and else with [`intrinsics::hold`].
//! 4. [`message`] works out the request's size from its arguments, and [`passes`] removes
//!    whatever nothing reads.
//!
//! Palladio aborts on a variable that is not set, where a model reads 0, false or `""`. So callers
//! must set all that their callees read, and callees all that their callers read of the reply.
//! Lowering is a fixed-point iteration: it runs again until the required variables stop growing.

mod interfaces;
mod intrinsics;
mod message;
mod passes;
mod recursion;
mod seff;
mod usage;
mod variable;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;
use seffer_proto::OperationId;

use super::assumption::{Assumption, Assumptions};
use super::ir::{PcmModel, SeffAction, SeffKey, SeffKind, Seffs, UsageScenario, callees};
use super::stoex::{CharacterisationType, NUMBER};
use super::{ExportError, OwnTime};
use recursion::Cycles;
use seff::SeffBuilder;
use variable::MessageVariable;

/// The variables that some formula reads in each operation's messages.
#[derive(Clone, Default, PartialEq)]
struct RequiredVariables {
    in_request: BTreeMap<OperationId, BTreeSet<MessageVariable>>,
    in_reply: BTreeMap<OperationId, BTreeSet<MessageVariable>>,
}

/// The state that all SEFFs share while they are lowered.
struct Lowering<'m> {
    model: &'m Model,
    own_time: OwnTime,
    cycles: Cycles<'m>,
    required: RequiredVariables,
    /// The SEFFs of parallel loops, which are built along with the SEFF that has the loop.
    parallel_loops: Seffs,
    assumptions: Assumptions,
    first_error: Option<ExportError>,
}

/// Lowers a model, which must be valid.
pub(super) fn lower(
    model: &Model,
    own_time: OwnTime,
) -> Result<(PcmModel, Assumptions), ExportError> {
    let mut lowering = Lowering {
        model,
        own_time,
        cycles: Cycles::of(model),
        required: RequiredVariables::default(),
        parallel_loops: Seffs::new(),
        assumptions: Assumptions::default(),
        first_error: None,
    };
    loop {
        let required_before = lowering.required.clone();
        let scenario = lowering.scenario();
        let seffs = lowering.reachable_seffs(&scenario);
        if let Some(error) = lowering.first_error {
            return Err(error);
        } else if lowering.required == required_before {
            return Ok(lowering.finish(seffs, scenario));
        }
    }
}

impl Lowering<'_> {
    /// Lowers every behaviour, and whatever the behaviours and the scenario call.
    fn reachable_seffs(&mut self, scenario: &UsageScenario) -> Seffs {
        let served = self.model.behaviours.iter().map(|b| SeffKey::serving(&b.operation));
        let mut pending: Vec<_> = served.chain(scenario.callees().cloned()).collect();
        let mut seffs = Seffs::new();
        while let Some(key) = pending.pop() {
            seffs.entry(key).or_insert_with_key(|key| {
                let actions = self.seff(key);
                pending.extend(callees(&actions).cloned());
                actions
            });
        }
        seffs
    }

    fn seff(&mut self, key: &SeffKey) -> Vec<SeffAction> {
        match &key.kind {
            SeffKind::Operation(operation) | SeffKind::Replay(operation) => {
                let behaviour = self.model.behaviour(operation).expect("the model is valid");
                let is_replay = matches!(key.kind, SeffKind::Replay(_));
                SeffBuilder::new(self, behaviour, key.component.clone()).build(is_replay)
            }
            SeffKind::Hold => intrinsics::hold_seff(NUMBER),
            SeffKind::HoldCount => intrinsics::hold_seff(CharacterisationType::NumberOfElements),
            SeffKind::HoldValues => intrinsics::hold_lazily_seff(NUMBER),
            SeffKind::HoldCounts => {
                intrinsics::hold_lazily_seff(CharacterisationType::NumberOfElements)
            }
            SeffKind::Sum => intrinsics::sum_seff(&key.component),
            SeffKind::ParallelLoop(..) => {
                self.parallel_loops.remove(key).expect("its caller built it")
            }
        }
    }

    fn finish(self, mut seffs: Seffs, scenario: UsageScenario) -> (PcmModel, Assumptions) {
        let Self { model, mut assumptions, .. } = self;
        assumptions.add(Assumption::FreeNetwork);
        for key in seffs.keys() {
            if let SeffKind::Replay(operation) = &key.kind {
                assumptions.add_at(Assumption::ReplayedFork, &model.label(operation));
            }
            if !matches!(key.kind, SeffKind::Operation(_)) {
                assumptions.add(Assumption::InternalCalls);
            }
        }
        interfaces::add_missing_seffs(model, &mut seffs, &mut assumptions);
        let (interfaces, data_types) = interfaces::declare(model, &seffs);
        (PcmModel { data_types, interfaces, seffs, scenario }, assumptions)
    }
}
