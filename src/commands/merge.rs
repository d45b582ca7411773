//! `seffer merge`.

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use seffer_learner::{Shard, ShardError};

use super::learn::{conclude, save};
use crate::files::{self, Kind, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every shard of one learning, in any order
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Replace the file even if it is not a model
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let output = Output::claim(&args.output, Kind::Model, args.force, &args.shards)?;
    let failure = |path: &PathBuf| format!("cannot merge {}", path.display());
    let read =
        |path: &PathBuf| Shard::from_json(&files::read_text(path)?).with_context(|| failure(path));
    let model = Shard::merge(args.shards.iter().map(read).collect::<Result<_>>()?);
    let model = model.map_err(|error| match error {
        ShardError::Foreign { position } | ShardError::Repeated { position, .. } => {
            Error::new(error).context(failure(&args.shards[position]))
        }
        _ => Error::new(error).context("cannot merge"),
    })?;
    save(&model, output).map(|()| conclude(&model, &args.output))
}
