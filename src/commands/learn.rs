//! `seffer learn`: learns a model, or one shard of it, from traces.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use seffer_learner::{LearnError, Share};
use seffer_model::units::count;
use seffer_model::{Behaviour, Model};

use super::findings;
use crate::console::{self, note, warn};
use crate::files::{self, Output, OutputKind};
use crate::traces;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Traces that `record`, `import` or `collect` wrote. Traces that were recorded together are joined
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Replace the file even if it has been edited, or is not a model
    #[arg(long)]
    force: bool,
    /// Leave out the operations that have this in their name, and all that they cause; may be repeated
    #[arg(long, value_name = "PART", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ignore: Vec<String>,
    /// Learn only part K of N of the operations, counting from 0; `seffer merge` joins the parts
    #[arg(long, value_name = "K/N")]
    shard: Option<Share>,
    /// Print the structures that competed, their bits and the executions that the winner misses, for this operation or for all
    #[arg(long, value_name = "OPERATION", num_args = 0..=1, conflicts_with = "shard")]
    explain: Option<Option<String>>,
    /// The seed of the searches; the same traces and seed give the same model
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let kind = if args.shard.is_some() { OutputKind::Shard } else { OutputKind::Model };
    let output = Output::claim(&args.output, kind, args.force, &args.traces)?;
    if let Some(operation) = &args.explain {
        return explain(&args, operation.as_deref(), output);
    }
    let Some(share) = args.shard else {
        print_summary(&learn(&args.traces, &args.ignore, output, args.seed)?, &args.output);
        return Ok(());
    };
    let shard = traces::read(&args.traces, &args.ignore, args.seed)?
        .learn_shard(share, console::progress_callback("learning"))
        .map_err(|error| failure(error, &args.traces, &args.ignore))?;
    output.write(&shard.to_json())?;
    let operations = count(shard.operations().len() as u64, "operation");
    note(format_args!(
        "learned {operations} as the shard {share}; join all shards with `seffer merge`"
    ));
    Ok(())
}

/// Learns a model and saves it.
pub(super) fn learn(
    traces: &[PathBuf],
    ignore: &[String],
    output: Output,
    seed: u64,
) -> Result<Model> {
    let model = traces::read(traces, ignore, seed)?
        .learn(console::progress_callback("learning"))
        .map_err(|error| failure(error, traces, ignore))?;
    save(&model, output)?;
    Ok(model)
}

/// Learns a model, saves it, and prints how one operation or each that makes calls was learned.
fn explain(args: &Args, operation: Option<&str>, output: Output) -> Result<()> {
    let (model, explanations) = traces::read(&args.traces, &args.ignore, args.seed)?
        .explain(console::progress_callback("learning"))
        .map_err(|error| failure(error, &args.traces, &args.ignore))?;
    save(&model, output)?;
    let behaviours = match operation {
        Some(name) => vec![model.find(name)?],
        None => model.behaviours.iter().filter(|it| it.calls().next().is_some()).collect(),
    };
    let texts = behaviours.into_iter().map(|Behaviour { operation, .. }| {
        format!("{}\n{}", model.label(operation), explanations[operation])
    });
    console::print(texts.collect::<Vec<_>>().join("\n"))?;
    print_summary(&model, &args.output);
    Ok(())
}

fn failure(error: LearnError, traces: &[PathBuf], ignore: &[String]) -> Error {
    let cause = match error {
        LearnError::NoCalls if !ignore.is_empty() => {
            anyhow!("--ignore leaves no call; give longer parts of the names")
        }
        other => other.into(),
    };
    let names: Vec<_> = traces.iter().map(|trace| trace.display().to_string()).collect();
    cause.context(format!("cannot learn from {}", names.join(", ")))
}

/// Writes a model, and prints its doubts as warnings, and its hints.
pub(super) fn save(model: &Model, output: Output) -> Result<()> {
    output.write(&model.to_json())?;
    for behaviour in &model.behaviours {
        for doubt in &behaviour.doubts {
            warn(model.warning(&behaviour.operation, doubt));
        }
        for hint in behaviour.hints() {
            note(format_args!("hint: {}: {hint}", model.abbreviated_label(&behaviour.operation)));
        }
    }
    Ok(())
}

pub(super) fn print_summary(model: &Model, output: &Path) {
    let executions = model.behaviours.iter().map(|behaviour| behaviour.executions).sum();
    note(format_args!(
        "learned {} from {}; read them with `seffer show {}`",
        count(model.behaviours.len() as u64, "operation"),
        count(executions, "execution"),
        files::quoted(output),
    ));
    note(match model.summarise_findings(&findings::find(model)) {
        Some(summary) => format!("{summary}; see `seffer findings {}`", files::quoted(output)),
        None => "no findings".to_owned(),
    });
}
