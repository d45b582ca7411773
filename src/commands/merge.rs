//! `seffer merge`: joins the shards of `learn --shard` into one model.

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use seffer_learner::{Shard, ShardError};

use super::learn::{print_summary, save};
use crate::console;
use crate::files::{self, Output, OutputKind};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// All shards that were learned from the same traces, in any order
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Replace the file even if it has been edited, or is not a model
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let output = Output::claim(&args.output, OutputKind::Model, args.force, &args.shards)?;
    let failure = |path: &PathBuf| format!("cannot merge {}", path.display());
    let read =
        |path: &PathBuf| Shard::from_json(&files::read_text(path)?).with_context(|| failure(path));
    let spinner = console::spinner("merging");
    let model = Shard::merge(args.shards.iter().map(read).collect::<Result<_>>()?);
    drop(spinner);
    let model = model.map_err(|error| match error {
        ShardError::Foreign { position } | ShardError::Repeated { position, .. } => {
            Error::new(error).context(failure(&args.shards[position]))
        }
        _ => Error::new(error).context("cannot merge"),
    })?;
    save(&model, output)?;
    print_summary(&model, &args.output);
    Ok(())
}
