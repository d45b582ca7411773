//! Reads an experiment's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seffer_agent::ConfigText;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::command::{Command, CommandTable};
use super::design::{Design, Kind};
use super::operation::{Operation, OperationTable};
use super::parameters::{Parameters, Point};
use super::table::STATUS;
use crate::Error;

const MAX_REPEATS: u64 = 10_000;

/// What is run, and at which points. `docs/measure.md` lists the keys.
pub struct Experiment {
    path: PathBuf,
    /// The settings that decide what a run at a point measures, as normalised TOML.
    pub(super) settings: String,
    pub(super) parameters: Parameters,
    pub(super) design: Design,
    pub(super) repeats: u64,
    /// So many runs come before the first that gets a row.
    pub(super) warm_up: u64,
    pub(super) subject: Subject,
    /// The name of the measured figure.
    pub column: String,
}

pub(super) enum Subject {
    Command(Command),
    Operation(Box<Operation>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    design: Option<Spanned<Kind>>,
    points: Option<Spanned<usize>>,
    levels: Option<Spanned<usize>>,
    repeats: Option<Spanned<u64>>,
    #[serde(default)]
    warm_up: u64,
    column: Option<Spanned<String>>,
    #[serde(default)]
    constraints: Vec<Spanned<String>>,
    #[serde(default)]
    parameters: BTreeMap<Spanned<String>, Value>,
    command: Option<CommandTable>,
    grpc: Option<OperationTable>,
}

impl Experiment {
    /// Reads a TOML file. A service without `protos` is asked for its schema.
    ///
    /// # Errors
    /// If anything in it is wrong; the error names the line.
    pub async fn load(path: &Path) -> Result<Self, Error> {
        let text = ConfigText::read(path)?;
        let file: File = text.deserialize()?;
        let parameters = Parameters::read(&text, &file.parameters, &file.constraints)?;
        let design = Design::read(&text, file.design, file.points, file.levels)?;
        let repeats = file.repeats.map_or(Ok(1), |repeats| match *repeats.get_ref() {
            repeats @ 1..=MAX_REPEATS => Ok(repeats),
            _ => Err(text
                .error(repeats.span(), format!("`repeats` is a number from 1 to {MAX_REPEATS}"))),
        })?;
        let subject = match (file.command, file.grpc) {
            (Some(command), None) => Subject::Command(command.checked(&text, &parameters)?),
            (None, Some(grpc)) => {
                Subject::Operation(Box::new(grpc.checked(&text, &parameters).await?))
            }
            _ => {
                return Err(text
                    .fault("give either a [command] or a [grpc] table, to say what is measured")
                    .into());
            }
        };
        let usual = if matches!(&subject, Subject::Command(command) if command.prints) {
            "result"
        } else {
            "seconds"
        };
        let column = file.column.map_or(usual.to_owned(), Spanned::into_inner);
        if let Some(taken) = parameters
            .names()
            .chain([STATUS])
            .find(|name| *name == column || column.trim().is_empty())
        {
            return Err(text
                .fault(format!(
                    "the measured figure needs a `column` of another name than `{taken}`"
                ))
                .into());
        }
        let (path, settings) = (path.to_owned(), settings(text.deserialize()?));
        Ok(Self {
            path,
            settings,
            parameters,
            design,
            repeats,
            warm_up: file.warm_up,
            subject,
            column,
        })
    }

    /// The experiment's file, and every file that it names.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = Vec::from_iter(self.subject_files().into_values());
        inputs.push(self.path.clone());
        if let Subject::Operation(operation) = &self.subject {
            inputs.extend_from_slice(&operation.certificates);
        }
        inputs
    }

    /// The names of those `subject_files` that the run at `point` uses.
    pub(super) fn files_at(&self, point: &Point) -> Vec<String> {
        match &self.subject {
            Subject::Command(command) => command.files_at(point),
            Subject::Operation(_) => self.subject_files().into_keys().collect(),
        }
    }

    /// The files whose content is part of what is measured, by names that do not depend on the
    /// working folder.
    pub(super) fn subject_files(&self) -> BTreeMap<String, PathBuf> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let named = |path: &PathBuf| {
            (path.strip_prefix(folder).unwrap_or(path).display().to_string(), path.clone())
        };
        match &self.subject {
            Subject::Command(command) => command.files.clone(),
            Subject::Operation(operation) => operation.protos.iter().map(named).collect(),
        }
    }
}

/// The design only chooses points, and a timeout only ends runs. Earlier rows stay true without them.
fn settings(mut file: Table) -> String {
    file.retain(|key, _| ["command", "grpc", "warm_up"].contains(&key));
    for subject in file.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        subject.remove("timeout");
    }
    file.to_string()
}
