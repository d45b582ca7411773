//! `seffer report`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use seffer_model::Model;

use crate::console::{self, note, warn};
use crate::files::{self, Output, OutputKind};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The page to write; it needs no other file and no network
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace the file even if it is not an unedited report
    #[arg(long)]
    force: bool,
    /// Seeds the predictions of the what-if panel, as for `predict`
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let output = Output::claim(&args.output, OutputKind::Report, args.force, [&args.model])?;
    let model = files::read_model(&args.model)?;
    report(&model, &args.model, output, args.seed)?;
    model.warnings().iter().for_each(warn);
    note(format_args!("wrote {}; open it in a browser", args.output.display()));
    Ok(())
}

/// Writes the page of a model that is stored at `source`.
pub(super) fn report(model: &Model, source: &Path, output: Output, seed: u64) -> Result<()> {
    let bar = console::progress("predicting", model.behaviours.len() as u64);
    // The page is meant to be passed on, so it does not give away the path of the model.
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let page = seffer_model_export::report(model, &name, seed, || bar.inc(1));
    output.write(&page)
}
