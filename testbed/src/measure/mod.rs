//! Systematic experiments. A benchmark, which is a command or a gRPC operation, is run at the
//! points of a design, and each run becomes a row of a table.

mod adaptive;
mod command;
mod design;
mod experiment;
mod operation;
mod parameters;
mod provenance;
mod table;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

pub use experiment::Experiment;
pub use provenance::provenance_file;

use crate::Error;
use experiment::Benchmark;
use parameters::Point;
use provenance::Provenance;
use table::Table;

/// The name of a table's last column, which says `ok` or why a run failed.
const STATUS: &str = "status";
/// Ctrl-C reaches a command too. This pause after a failure lets it end the experiment before a row
/// blames the command.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);

/// How far an experiment has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The number of runs in the whole experiment.
    pub runs: u64,
    /// How many runs have a row.
    pub done: u64,
    /// How many of these rows were in the table already.
    pub resumed: u64,
    /// How many of these rows are failures.
    pub failed: u64,
    /// The cause of the first failure.
    pub first_failure: Option<String>,
    /// How many of the points that the design asks for could not be found.
    pub missing_points: usize,
    /// How many rows of the table belong to no run of this design. This is set at the end.
    pub other_rows: u64,
}

/// The value that a run has measured, or the cause of its failure.
type Measurement = Result<f64, String>;

/// A benchmark that is ready to run.
enum Runner<'e> {
    Command(&'e command::Command),
    Operation(Box<operation::Connection<'e>>),
}

/// Makes the runs of `experiment` that `output` lacks, and appends a row for each. With `anew`, the
/// earlier rows are dropped first. Dropping the future loses only the current run.
///
/// # Errors
/// If the service cannot be reached, or `output` cannot be written or is another experiment's.
pub async fn run(
    experiment: &Experiment,
    output: &Path,
    seed: u64,
    anew: bool,
    mut report: impl FnMut(&Progress),
) -> Result<Progress, Error> {
    let Experiment { parameters, design, repeats, benchmark, column, .. } = experiment;
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut plan = design.plan(parameters, &mut rng).map_err(Error::Other)?;
    let runner = match benchmark {
        Benchmark::Command(command) => Runner::Command(command),
        Benchmark::Operation(operation) => Runner::Operation(operation.connect().await?.into()),
    };
    let mut provenance = Provenance::open(experiment, output, anew)?;
    let mut table = Table::open(output, parameters.names().chain([&**column]), anew)?;
    if table.untaken() > 0 {
        provenance.resume(output)?;
    }
    // A resumed experiment must not send the content of its first runs again.
    let mut content_rng = Pcg64Mcg::seed_from_u64(seed ^ table.untaken().rotate_right(16));
    let mut progress = Progress { runs: plan.size as u64 * repeats, ..Progress::default() };
    progress.missing_points = plan.missing_points;
    let mut values: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    let mut warm_up = experiment.warm_up;
    while let Some(batch) = plan.next_batch(&values) {
        let mut runs: Vec<_> =
            batch.iter().flat_map(|&index| vec![index; *repeats as usize]).collect();
        // After shuffling, a drift in time shows as scatter and not as the effect of a parameter.
        runs.shuffle(&mut rng);
        for index in runs {
            let point = &plan.candidates[index];
            let cells = parameters::cells(point);
            let measurement = if let Some(earlier) = table.take(&cells) {
                progress.resumed += 1;
                earlier
            } else {
                for _ in 0..std::mem::take(&mut warm_up) {
                    let _ = runner.run(point, &mut content_rng).await;
                }
                let measurement = runner.run(point, &mut content_rng).await;
                provenance.note_run(&experiment.files_at(point))?;
                table.append(&cells, &measurement)?;
                measurement
            };
            match measurement {
                Ok(value) => values.entry(index).or_default().push(value),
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

impl Runner<'_> {
    async fn run(&self, point: &Point, rng: &mut Pcg64Mcg) -> Measurement {
        let measurement = match self {
            Self::Command(command) => command.run(point).await,
            Self::Operation(connection) => connection.run(point, rng).await,
        };
        if measurement.is_err() {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        measurement
    }
}
