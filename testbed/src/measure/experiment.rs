//! Reads and checks an experiment's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seffer_agent::ConfigText;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::STATUS;
use super::command::{Command, CommandTable};
use super::design::{Design, DesignKind};
use super::operation::{Operation, OperationTable};
use super::parameters::{Parameters, Point};
use crate::Error;

const MAX_REPEATS: u64 = 10_000;

/// What is run, and at which points.
pub struct Experiment {
    path: PathBuf,
    /// The settings that decide what a run at a point measures, as normalised TOML.
    pub(super) settings: String,
    pub(super) parameters: Parameters,
    pub(super) design: Design,
    pub(super) repeats: u64,
    /// This many runs come before the first that gets a row.
    pub(super) warm_up: u64,
    pub(super) benchmark: Benchmark,
    /// The name of the column for the measured value.
    pub column: String,
}

pub(super) enum Benchmark {
    Command(Command),
    Operation(Box<Operation>),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ExperimentFile {
    design: Option<Spanned<DesignKind>>,
    points: Option<usize>,
    levels: Option<usize>,
    repeats: Option<Spanned<u64>>,
    warm_up: u64,
    column: Option<String>,
    constraints: Vec<Spanned<String>>,
    parameters: BTreeMap<Spanned<String>, Value>,
    command: Option<CommandTable>,
    grpc: Option<OperationTable>,
}

impl Experiment {
    /// Reads a TOML file. If it gives a service without `protos`, that is asked for its schema.
    /// An error names the line.
    pub async fn load(path: &Path) -> Result<Self, Error> {
        let text = ConfigText::read(path)?;
        let file: ExperimentFile = text.deserialize()?;
        let parameters = Parameters::resolve(&text, &file.parameters, &file.constraints)?;
        let design = Design::resolve(&text, file.design, file.points, file.levels)?;
        let repeats = file.repeats.unwrap_or(Spanned::new(0..0, 1));
        if !(1..=MAX_REPEATS).contains(repeats.get_ref()) {
            let cause = format!("`repeats` is a number from 1 to {MAX_REPEATS}");
            return Err(text.error(repeats.span(), cause).into());
        }
        let benchmark = match (file.command, file.grpc) {
            (Some(command), None) => Benchmark::Command(command.resolve(&text, &parameters)?),
            (None, Some(grpc)) => {
                Benchmark::Operation(grpc.resolve(&text, &parameters).await?.into())
            }
            _ => {
                let cause = "give either a [command] or a [grpc] table, to say what is measured";
                return Err(text.file_error(cause).into());
            }
        };
        let prints = matches!(&benchmark, Benchmark::Command(command) if command.prints);
        let column =
            file.column.unwrap_or_else(|| if prints { "result" } else { "seconds" }.into());
        let clashes = |name: &&str| *name == column || column.trim().is_empty();
        if let Some(taken) = parameters.names().chain([STATUS]).find(clashes) {
            let cause =
                format!("the measured value needs a `column` of another name than `{taken}`");
            return Err(text.file_error(cause).into());
        }
        Ok(Self {
            path: path.to_owned(),
            settings: settings(text.deserialize()?),
            parameters,
            design,
            repeats: repeats.into_inner(),
            warm_up: file.warm_up,
            benchmark,
            column,
        })
    }

    /// The experiment's own path, and that of every file that it names.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs: Vec<_> = self.benchmark_files().into_values().collect();
        inputs.push(self.path.clone());
        if let Benchmark::Operation(operation) = &self.benchmark {
            inputs.extend_from_slice(&operation.client.certificates);
        }
        inputs
    }

    /// The names of those `benchmark_files` that the run at `point` uses.
    pub(super) fn files_at(&self, point: &Point) -> Vec<String> {
        match &self.benchmark {
            Benchmark::Command(command) => command.files_at(point),
            Benchmark::Operation(_) => self.benchmark_files().into_keys().collect(),
        }
    }

    /// The files whose content is part of what is measured. Their names do not depend on the
    /// working folder.
    pub(super) fn benchmark_files(&self) -> BTreeMap<String, PathBuf> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let name = |path: &Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
        match &self.benchmark {
            Benchmark::Command(command) => command.files.clone(),
            Benchmark::Operation(grpc) => {
                grpc.protos.iter().map(|p| (name(p), p.clone())).collect()
            }
        }
    }
}

/// Keeps the settings that earlier rows depend on. The design only chooses points, and a timeout
/// only ends runs, so rows stay true when those change.
fn settings(mut file: Table) -> String {
    file.retain(|key, _| ["command", "grpc", "warm_up"].contains(&key));
    for benchmark in file.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        benchmark.remove("timeout");
    }
    file.to_string()
}
