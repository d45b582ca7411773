//! `seffer export`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use seffer_model::Model;
use seffer_model_export::{Options, OwnTime, Project, palladio};

use crate::console::note;
use crate::files::{self, Pending};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The project's folder. Its other files, such as diagrams, are kept
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// What own time is exported as where its CPU time was not read
    #[arg(long, value_enum, default_value_t = Resource::Delay)]
    own_time: Resource,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Resource {
    /// Waiting, for which requests never queue
    Delay,
    /// Demand on the component's processor
    Cpu,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut options = Options::default();
    options.own_time = match args.own_time {
        Resource::Delay => OwnTime::Delay,
        Resource::Cpu => OwnTime::Cpu,
    };
    let project = export(&files::read_model(&args.model)?, &options, &args.output)?;
    note(format_args!("wrote a Palladio project to {}; its assumptions:", args.output.display()));
    project.assumptions.iter().for_each(|assumption| note(format_args!("- {assumption}")));
    Ok(())
}

/// Writes every file before it replaces any, so that a failure leaves an earlier export whole.
pub(super) fn export(model: &Model, options: &Options, folder: &Path) -> Result<Project> {
    let project = palladio(model, options)?;
    files::create_folder(folder)?;
    let written = project
        .files
        .iter()
        .map(|file| Pending::create(&folder.join(&file.name))?.fill(&file.text));
    written.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Pending::commit)?;
    Ok(project)
}
