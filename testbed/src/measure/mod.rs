//! Systematic experiments: a subject is run at the points of a design, and each run is a row.

mod command;
mod design;
mod experiment;
mod fingerprint;
mod operation;
mod parameters;
mod table;

use std::collections::BTreeMap;
use std::path::Path;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

pub use experiment::Experiment;
pub use fingerprint::subject_file;

use crate::Error;
use experiment::Subject;
use fingerprint::Fingerprint;
use parameters::Point;
use table::Table;

/// How far an experiment has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The runs that it has in all.
    pub runs: u64,
    /// Those that have a row.
    pub done: u64,
    /// Those of them that the table had already.
    pub resumed: u64,
    /// Those of them that failed.
    pub failed: u64,
    /// Why the first failed.
    pub first_failure: Option<String>,
    /// How many points fewer than the design asks for could be found.
    pub missing_points: usize,
    /// At the end: the table's rows that belong to no run of this design.
    pub other_rows: u64,
}

/// The figure of a run, or why it has none.
type Outcome = Result<f64, String>;

/// Runs what `output` lacks of `experiment`, and appends a row for each run. With `anew`, the rows
/// that it has are dropped first. Dropping the future loses the current run alone.
///
/// # Errors
/// If the subject cannot be reached, or `output` cannot be written or is another experiment's.
pub async fn run(
    experiment: &Experiment,
    output: &Path,
    seed: u64,
    anew: bool,
    mut report: impl FnMut(&Progress),
) -> Result<Progress, Error> {
    let Experiment { parameters, design, repeats, warm_up, subject, column, .. } = experiment;
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut plan = design.plan(parameters, &mut rng).map_err(Error::Input)?;
    let mut runner = match subject {
        Subject::Command(command) => Runner::Command(command),
        Subject::Operation(operation) => {
            Runner::Operation(Box::new(operation.connect(seed).await?))
        }
    };
    let mut fingerprint = Fingerprint::of(experiment, output, anew)?;
    let mut table = Table::open(output, parameters.names().chain([&**column]), anew)?;
    if table.untaken() > 0 {
        fingerprint.resume()?;
    }
    let mut progress = Progress { runs: plan.size() as u64 * repeats, ..Progress::default() };
    progress.missing_points = design.points().saturating_sub(plan.size());
    if let Runner::Operation(caller) = &mut runner {
        // So that a resumed experiment does not send the content of its first runs again.
        caller.reseed(seed ^ table.untaken().rotate_right(16));
    }
    let (mut figures, mut cold_runs) = (BTreeMap::<usize, Vec<f64>>::new(), *warm_up);
    while let Some(stage) = plan.next_stage(&figures) {
        let mut runs: Vec<usize> =
            stage.iter().flat_map(|&point| (0..*repeats).map(move |_| point)).collect();
        // A drift in time then shows as scatter, and not as the effect of a parameter.
        runs.shuffle(&mut rng);
        for nth in runs {
            let (point, cells) = (plan.point(nth), parameters::cells(plan.point(nth)));
            let outcome = match table.take(&cells) {
                Some(earlier) => {
                    progress.resumed += 1;
                    earlier
                }
                None => {
                    for _ in 0..std::mem::take(&mut cold_runs) {
                        let _ = runner.run(point).await;
                    }
                    let outcome = runner.run(point).await;
                    fingerprint.note_run(&experiment.files_at(point))?;
                    table.append(&cells, &outcome)?;
                    outcome
                }
            };
            match outcome {
                Ok(figure) => figures.entry(nth).or_default().push(figure),
                Err(cause) => {
                    progress.failed += 1;
                    progress.first_failure.get_or_insert(cause);
                }
            }
            progress.done += 1;
            report(&progress);
        }
    }
    Ok(Progress { other_rows: table.untaken(), ..progress })
}

enum Runner<'e> {
    Command(&'e command::Command),
    Operation(Box<operation::Caller<'e>>),
}

impl Runner<'_> {
    async fn run(&mut self, point: &Point) -> Outcome {
        let outcome = match self {
            Self::Command(command) => command.run(point).await,
            Self::Operation(caller) => caller.run(point).await,
        };
        if outcome.is_err() {
            // Ctrl-C reaches the command too. This lets it end the experiment before a row says failed.
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        outcome
    }
}
