//! `seffer learn`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use seffer_learner::{LearnError, Learner, Share};
use seffer_model::Model;
use seffer_model::units::count;

use crate::console::{self, note, warn};
use crate::files::{self, Kind, Output};
use crate::traces;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Traces that `record`, `import` or `collect` wrote. Those of one occasion are joined
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Replace the file even if it has been edited, or is not a model
    #[arg(long)]
    force: bool,
    /// Learn only share K of N of the operations, with K from 0, for `seffer merge`
    #[arg(long, value_name = "K/N")]
    shard: Option<Share>,
    /// Seeds the searches; the same traces and seed give the same model
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let kind = if args.shard.is_some() { Kind::Shard } else { Kind::Model };
    let output = Output::claim(&args.output, kind, args.force, &args.traces)?;
    let Some(share) = args.shard else {
        return learn(&args.traces, output, args.seed).map(|model| conclude(&model, &args.output));
    };
    let shard = with_learner(&args.traces, args.seed, |learner, progress| {
        learner.learn_shard(share, progress)
    })?;
    output.write(&shard.to_json())?;
    let operations = count(shard.operations().len() as u64, "operation");
    note(format_args!(
        "learned {operations} as the shard {share}; join all shards with `seffer merge`"
    ));
    Ok(())
}

/// Learns a model and saves it.
pub(super) fn learn(traces: &[PathBuf], output: Output, seed: u64) -> Result<Model> {
    let model = with_learner(traces, seed, |learner, progress| learner.learn(progress))?;
    save(&model, output).map(|()| model)
}

fn with_learner<T>(
    traces: &[PathBuf],
    seed: u64,
    work: impl FnOnce(Learner, &(dyn Fn(usize, usize) + Sync)) -> Result<T, LearnError>,
) -> Result<T> {
    let learner = traces::read(traces, seed)?;
    let bar = console::progress("learning", 0);
    let learned = work(learner, &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    let names: Vec<_> = traces.iter().map(|trace| trace.display().to_string()).collect();
    learned.with_context(|| format!("cannot learn from {}", names.join(", ")))
}

/// Writes a model, and warns of what weakens it.
pub(super) fn save(model: &Model, output: Output) -> Result<()> {
    output.write(&model.to_json())?;
    for behaviour in &model.behaviours {
        for doubt in &behaviour.doubts {
            warn(model.warning(&behaviour.operation, doubt));
        }
    }
    Ok(())
}

pub(super) fn conclude(model: &Model, output: &Path) {
    let executions = model.behaviours.iter().map(|behaviour| behaviour.executions).sum();
    note(format_args!(
        "learned {} from {}; read them with `seffer show {}`",
        count(model.behaviours.len() as u64, "operation"),
        count(executions, "execution"),
        files::quoted(output),
    ));
}
