//! `seffer show`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use seffer_model::Detail;

use crate::{console, files};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// Print only this operation; any part of its name that no other has will do
    operation: Option<String>,
    /// Also print every argument and reply field, all own time, and formulas that fit as well
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let detail = if args.all { Detail::All } else { Detail::Brief };
    let spinner = console::spinner("timing the steps");
    let text = match &args.operation {
        Some(name) => {
            let behaviour = model.find(name).with_context(|| args.model.display().to_string())?;
            model.show_behaviour(behaviour, detail)
        }
        None => model.show(detail),
    };
    drop(spinner);
    Ok(console::print(text)?)
}
