//! `seffer measure` runs an experiment, and writes its table.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use seffer_model::units::count;
use seffer_testbed::measure::{self, Experiment, Progress};

use crate::children::Children;
use crate::console::{self, note, warn};
use crate::files::{Output, OutputKind};
use crate::{Exit, runtime, signals};

/// Where there is no terminal for a bar, a line is printed this often.
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with the parameters, the design, and a command or an operation
    experiment: PathBuf,
    /// The CSV table to write. If it has rows of this experiment, only the others are run
    #[arg(short, long, value_name = "TABLE")]
    output: PathBuf,
    /// Drop the table's rows, and begin anew
    #[arg(long)]
    force: bool,
    /// Seeds the points and the order of the runs
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    runtime::block_on(async {
        let experiment = Experiment::load(&args.experiment).await?;
        for path in [&args.output, &measure::provenance_file(&args.output)] {
            Output::claim(path, OutputKind::ExperimentTable, args.force, experiment.inputs())?;
        }
        summarise(measure(&experiment, &args).await?, &args.output, &experiment.column)
    })
}

async fn measure(experiment: &Experiment, args: &Args) -> Result<Progress> {
    let children = Children::adopt();
    let interruption = signals::interruption()?;
    let bar = console::progress("measuring", 0);
    let mut last_notice = Instant::now();
    let mut has_warned = false;
    let show = |Progress { runs, done, failed, first_failure, .. }: &Progress| {
        // No run is under way now, so reaping cannot take an exit status that a run waits for.
        children.reap().for_each(drop);
        bar.set_length(*runs);
        bar.set_position(*done);
        if !has_warned && let Some(cause) = first_failure {
            bar.suspend(|| warn(format_args!("a run failed: {cause}")));
            has_warned = true;
        }
        if bar.is_hidden() && last_notice.elapsed() >= NOTICE_INTERVAL {
            note(format_args!("{done} of {}, {failed} failed", count(*runs, "run")));
            last_notice = Instant::now();
        }
    };
    tokio::select! {
        biased;
        () = interruption => {}
        end = measure::run(experiment, &args.output, args.seed, args.force, show) => return Ok(end?),
    }
    children.end(None, Duration::ZERO).await;
    let advice = format!("the same command goes on with {}", args.output.display());
    bail!(Exit(130, format!("interrupted; {advice} where this left off")))
}

fn summarise(progress: Progress, table: &Path, column: &str) -> Result<()> {
    let Progress { done, resumed, failed, missing_points, other_rows, .. } = progress;
    let name = table.display();
    if missing_points > 0 {
        let points = count(missing_points as u64, "point");
        let cause = "no more were found that differ and meet the constraints";
        warn(format_args!("the design lacks {points}: {cause}"));
    }
    if other_rows > 0 {
        let rows = format!("{} of another design or seed", count(other_rows, "row"));
        warn(format_args!("{name} also has {rows}, which `fit` would read; --force begins anew"));
    } else if resumed == done {
        warn("nothing was left to run; to measure again, begin anew with --force");
    }
    let earlier = if resumed > 0 { &format!(", {resumed} of them from before") } else { "" };
    if failed == done {
        bail!(Exit(
            1,
            format!("every run failed{earlier}; the column `status` of {name} says why")
        ));
    }
    if failed > 0 {
        let runs = count(failed, "run");
        warn(format_args!(
            "{runs} failed; the column `status` says why, and `fit` leaves them out"
        ));
    }
    let advice = format!("find a formula with `seffer fit {name} --target {column}`");
    note(format_args!("{name} has {}{earlier}; {advice}", count(done, "run")));
    Ok(())
}
