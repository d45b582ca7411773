//! `seffer measure`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use seffer_testbed::measure::{self, Experiment, Progress};

use crate::children::Children;
use crate::console::{self, note, warn};
use crate::files::{Kind, Output};
use crate::units::count;
use crate::{Exit, runtime, signals};

/// Where there is no terminal for a bar, a line is printed this often.
const NOTICE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "Example: seffer measure experiment.toml -o times.csv")]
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
        let (experiment, name) = (Experiment::load(&args.experiment).await?, args.output.display());
        for path in [&args.output, &measure::subject_file(&args.output)] {
            Output::check(path, Kind::Table, args.force, experiment.inputs())?;
        }
        let children = Children::adopt();
        let interruption = signals::interruption()?;
        let (bar, mut last_notice, mut has_warned) =
            (console::progress("measuring", 0), Instant::now(), false);
        let show = |Progress { runs, done, failed, first_failure, .. }: &Progress| {
            // No run is under way, so this takes no exit status that one waits for.
            children.reap().for_each(drop);
            bar.set_length(*runs);
            bar.set_position(*done);
            if let Some(cause) =
                first_failure.as_ref().filter(|_| !std::mem::replace(&mut has_warned, true))
            {
                bar.suspend(|| warn(format_args!("a run failed: {cause}")));
            }
            if bar.is_hidden() && last_notice.elapsed() >= NOTICE {
                note(format_args!("{done} of {}, {failed} failed", count(*runs, "run")));
                last_notice = Instant::now();
            }
        };
        let progress = tokio::select! {
            biased;
            () = interruption => None,
            progress = measure::run(&experiment, &args.output, args.seed, args.force, show) => Some(progress?),
        };
        let Some(Progress { done, resumed, failed, missing_points, other_rows, .. }) = progress
        else {
            children.end(None, Duration::ZERO).await;
            bail!(Exit(
                130,
                format!("interrupted; the same command goes on with {name} where this left off")
            ));
        };
        drop(bar);
        if missing_points > 0 {
            warn(format_args!(
                "the design lacks {}: no more were found that differ and meet the constraints",
                count(missing_points as u64, "point")
            ));
        }
        if other_rows > 0 {
            warn(format_args!(
                "{name} also has {} of another design or seed, which `fit` would read; --force begins anew",
                count(other_rows, "row")
            ));
        } else if resumed == done {
            warn("nothing was left to run; to measure again, begin anew with --force");
        }
        let earlier =
            if resumed > 0 { format!(", {resumed} of them from before") } else { String::new() };
        ensure!(
            failed < done,
            Exit(1, format!("every run failed{earlier}; the column `status` of {name} says why"))
        );
        if failed > 0 {
            warn(format_args!(
                "{} failed; the column `status` says why, and `fit` leaves them out",
                count(failed, "run")
            ));
        }
        note(format_args!(
            "{name} has {}{earlier}; find a formula with `seffer fit {name} --target {}`",
            count(done, "run"),
            experiment.column
        ));
        Ok(())
    })
}
