//! Exports a model to the Palladio Component Model (PCM) 5.2, as its simulators read it.
//!
//! The export is a small compiler. [`lower`] translates each behaviour into a SEFF (service effect
//! specification), PCM's form of a program. The result is an intermediate representation, [`ir`],
//! whose expressions are those of [`stoex`], and [`xml`] writes it out. Take one argument of a call
//! in a loop over `files`:
//!
//! ```text
//! behaviour  len(data) = len(files[].data)
//! ir         VariableUsage { variable: data.NUMBER_OF_ELEMENTS,
//!                            value: Term::Read(files.INNER.data.NUMBER_OF_ELEMENTS) }
//! xml        <inputVariableUsages__CallAction>
//!              <variableCharacterisation_VariableUsage type="NUMBER_OF_ELEMENTS">
//!                <specification_… specification="files.INNER.data.NUMBER_OF_ELEMENTS"/>
//!              </variableCharacterisation_VariableUsage>
//!              <namedReference__VariableUsage … referenceName="data"/>
//! ```
//!
//! [`lower`] describes the first step. The second is `xml::sequence::variable_usages`.

mod assumption;
mod ir;
mod lower;
mod names;
mod stoex;
#[cfg(test)]
mod tests;
mod xml;

use std::collections::BTreeMap;

use seffer_model::{Component, Model, ModelError};
use seffer_proto::OperationId;

use crate::File;

/// PCM has no while loop, so a repeat without a cap of its own ends after this many iterations.
const MAX_ITERATIONS: u64 = 1_000_000;
/// PCM has no arrays or sets, so this many keys or elements are kept, each in variables of its own.
const MAX_KEPT: usize = 8;

/// What a component's own time becomes if the model has neither its share of CPU nor its cores.
#[derive(Clone, Copy, Debug, Default)]
pub enum OwnTime {
    /// A delay, which does not grow under load.
    #[default]
    Delay,
    /// A demand on the component's processor.
    Cpu,
}

/// A Palladio project.
#[derive(Debug)]
pub struct Project {
    /// The PCM models, the monitors, a launch and Eclipse's `.project`, which belong in one folder.
    pub files: Vec<File>,
    /// What each operation is called in the project, as `Interface.signature`.
    pub operations: BTreeMap<OperationId, String>,
    /// What the export assumes or approximates. Each is one printable line for the user.
    pub assumptions: Vec<String>,
    /// The model's doubts, and the reasons why a simulation's queues may differ from real ones.
    pub warnings: Vec<String>,
}

/// Why a model cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// There is nothing to export.
    #[error("the model has no behaviours; learn it from a trace that holds calls")]
    Empty,
    /// The model does not pass [`Model::validate`].
    #[error(transparent)]
    Invalid(#[from] ModelError),
    /// A behaviour has a formula that PCM cannot express.
    #[error("{operation}: {cause}")]
    Unsupported {
        /// The behaviour's operation.
        operation: OperationId,
        /// What is wrong, and what to do.
        cause: String,
    },
}

/// Makes a project that makes the same calls as `model`, with the same mean sizes and times.
///
/// It is named after its `folder`. Ids derive from names, so whatever survives a change of the model
/// keeps its id.
pub fn palladio(model: &Model, own_time: OwnTime, folder: &str) -> Result<Project, ExportError> {
    if model.behaviours.is_empty() {
        return Err(ExportError::Empty);
    }
    model.validate()?;
    let (pcm, assumptions) = lower::lower(model, own_time)?;
    let named = |operation: &OperationId| {
        (operation.clone(), pcm.operation_name(&ir::SeffKey::serving(operation)))
    };
    let warnings = warnings(model);
    Ok(Project {
        files: xml::files(&pcm, folder, &warnings),
        operations: model.behaviours.iter().map(|behaviour| named(&behaviour.operation)).collect(),
        assumptions: assumptions.lines(model),
        warnings,
    })
}

fn warnings(model: &Model) -> Vec<String> {
    let mut warnings = model.warnings();
    for component in &model.components {
        let Component { name, replicas, doubts, .. } = component;
        warnings.extend(doubts.iter().map(|doubt| format!("{name}: {doubt}")));
        if *replicas > 1 && component.has_limit() {
            warnings.push(format!(
                "{name}: its {replicas} replicas share one queue in Palladio, so requests wait less \
                 than in `predict`, which sends each to a random replica; use `predict` for a \
                 balancer that does not know their load"
            ));
        }
    }
    warnings
}
