//! Lowers a model to the intermediate representation.
//!
//! Take a call with the argument `len(data) = len(files[].data)`, in a loop over `files`:
//!
//! 1. `seff/steps.rs` walks the behaviour. `seff/loops.rs` lowers the loop and `seff/calls.rs` the
//!    call, whose arguments `seff/payload.rs` turns into variable usages.
//! 2. `seff/formulas.rs` finds that `len(files[].data)` is a [`variable::MessageVariable`] of the request,
//!    which [`variable`] spells `files.INNER.data.NUMBER_OF_ELEMENTS`. It adds it to the
//!    [`RequiredVariables`] of the operation.
//! 3. Palladio draws an `INNER` variable anew at each read, so `seff/elements.rs` fixes one draw per
//!    iteration: with PCM's collection iterator if it can, and else with [`intrinsics::hold`].
//! 4. [`message`] works out the request's size from its arguments, and [`passes`] removes
//!    whatever nothing reads.
//!
//! Palladio aborts on a variable that is not set, where a model reads 0, false or `""`. So callers
//! must set all that their callees read, and callees all that their callers read of the reply.
//! Lowering is a fixed-point iteration: a SEFF is lowered again when more is required of it.

mod facade;
mod hosts;
mod interfaces;
mod intrinsics;
mod kinds;
mod latency;
mod message;
mod passes;
mod recursion;
mod request_class;
mod required;
mod resources;
mod seff;
mod signatures;
mod usage;
mod variable;
mod workload;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Behaviour, Model};
use seffer_proto::OperationId;

use super::assumption::{Assumption, Assumptions};
use super::ir::{PcmModel, SeffAction, SeffKey, SeffKind, Seffs, UsageScenario, callees};
use super::{ExportError, OwnTime};
use kinds::SizeByKind;
use recursion::Cycles;
use required::RequiredVariables;
use resources::Limits;
use seff::SeffBuilder;
use variable::MessageVariable;

/// The state that all SEFFs share while they are lowered.
struct Lowering<'m> {
    model: &'m Model,
    own_time: OwnTime,
    limits: Limits<'m>,
    cycles: Cycles<'m>,
    in_request: RequiredVariables,
    in_reply: RequiredVariables,
    sizes_by_kind: BTreeMap<OperationId, Vec<SizeByKind>>,
    /// The SEFFs so far, without the intrinsics.
    seffs: Seffs,
    /// The SEFFs that have yet to be lowered, or lowered again.
    pending: BTreeSet<SeffKey>,
    assumptions: Assumptions,
    /// The SEFFs with a number of which only the magnitude is right. Lowering one again may end that.
    with_magnitudes: BTreeSet<SeffKey>,
    first_error: Option<ExportError>,
}

/// Lowers a model, which must be valid.
pub(super) fn lower(
    model: &Model,
    own_time: OwnTime,
) -> Result<(PcmModel, Assumptions), ExportError> {
    let limits = Limits::of(model);
    let mut lowering = Lowering {
        model,
        own_time,
        cycles: Cycles::of(model, &limits),
        limits,
        in_request: RequiredVariables::default(),
        in_reply: RequiredVariables::default(),
        sizes_by_kind: (model.behaviours.iter())
            .map(|it| (it.operation.clone(), SizeByKind::of(it, &model.schema)))
            .collect(),
        seffs: Seffs::new(),
        pending: BTreeSet::new(),
        assumptions: Assumptions::default(),
        with_magnitudes: BTreeSet::new(),
        first_error: None,
    };
    lowering.lower_behaviours();
    let scenario = lowering.scenario();
    match lowering.first_error.take() {
        Some(error) => Err(error),
        None => Ok(lowering.finish(scenario)),
    }
}

impl Lowering<'_> {
    /// Lowers every behaviour and whatever it calls, until none is outdated.
    fn lower_behaviours(&mut self) {
        let behaviours: BTreeMap<&OperationId, &Behaviour> =
            self.model.behaviours.iter().map(|it| (&it.operation, it)).collect();
        self.pending = behaviours.keys().map(|operation| SeffKey::serving(operation)).collect();
        while !self.pending.is_empty() && self.first_error.is_none() {
            for key in std::mem::take(&mut self.pending) {
                // Intrinsics are added at the end, and a parallel loop by the SEFF that has it.
                if let SeffKind::Operation(operation) | SeffKind::Replay(operation) = &key.kind {
                    let actions =
                        SeffBuilder::new(self, behaviours[operation], key.clone()).build();
                    self.pending.remove(&key);
                    self.add_seff(key, actions);
                }
            }
            self.pending.extend(std::mem::take(&mut self.in_request.outdated));
            self.pending.extend(std::mem::take(&mut self.in_reply.outdated));
        }
    }

    fn add_seff(&mut self, key: SeffKey, actions: Vec<SeffAction>) {
        let missing = callees(&actions).filter(|callee| !self.seffs.contains_key(callee));
        self.pending.extend(missing.cloned());
        self.seffs.insert(key, actions);
    }

    /// Lets `operation` read a size by its kind. Returns `false` if it has another kind for that size.
    fn add_size_by_kind(&mut self, operation: &OperationId, new: &SizeByKind) -> bool {
        let known = self.sizes_by_kind.entry(operation.clone()).or_default();
        if let Some(other) = known.iter().find(|other| other.size == new.size) {
            return other == new;
        }
        known.push(new.clone());
        self.in_request.outdated.insert(SeffKey::serving(operation));
        true
    }

    /// Whether `operation` reads the size of some kind of element.
    fn reads_kinds(&self, operation: &OperationId) -> bool {
        self.in_request.of(operation).any(|it| matches!(it, MessageVariable::LenOfKind(..)))
    }

    fn finish(mut self, mut scenario: UsageScenario) -> (PcmModel, Assumptions) {
        passes::optimise(&mut self.seffs);
        let mut roots = self.add_facades(&mut scenario);
        let Self { model, limits, seffs, mut assumptions, with_magnitudes, .. } = self;
        roots.extend(model.behaviours.iter().map(|it| SeffKey::serving(&it.operation)));
        roots.extend(scenario.callees().cloned());
        let mut seffs = reachable(seffs, roots);

        assumptions.add(Assumption::FreeNetwork);
        for key in seffs.keys() {
            if let SeffKind::Replay(operation) = &key.kind {
                assumptions.add_at(Assumption::ReplayedFork, operation);
            }
            if let SeffKind::Operation(operation) = &key.kind
                && with_magnitudes.contains(key)
            {
                assumptions.add_at(Assumption::MagnitudeOnly, operation);
            }
            if !matches!(key.kind, SeffKind::Operation(_) | SeffKind::Request(..)) {
                assumptions.add(Assumption::InternalCalls);
            }
        }
        interfaces::add_missing_seffs(model, &mut seffs, &mut assumptions);
        let hosts = hosts::hosts(model, &limits, &seffs, &mut assumptions);
        let components = interfaces::component_names(&seffs);
        let (interfaces, data_types) = interfaces::declare(model, &seffs, &components);
        (PcmModel { data_types, interfaces, components, seffs, hosts, scenario }, assumptions)
    }
}

/// Returns the SEFFs that `pending` lead to, including the intrinsics.
fn reachable(mut lowered: Seffs, mut pending: Vec<SeffKey>) -> Seffs {
    let mut seffs = Seffs::new();
    while let Some(key) = pending.pop() {
        seffs.entry(key).or_insert_with_key(|key| {
            let actions = lowered.remove(key).unwrap_or_else(|| intrinsics::seff(key));
            pending.extend(callees(&actions).cloned());
            actions
        });
    }
    seffs
}
