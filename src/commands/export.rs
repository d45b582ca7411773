//! `seffer export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_model::Model;
use seffer_model_export::{File, Notation, Options, OwnTime, Project, diagram, diagrams, palladio};
use seffer_proto::printable;
use serde_json::json;

use crate::console::{self, note, warn};
use crate::files::{self, Kind, Output, Staged};
use crate::units::count;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The folder, whose other files are kept. Diagrams also go, as one, to a .dot or .mmd file, or
    /// without this to standard output
    #[arg(short, long, value_name = "DIR", required_unless_present = "format")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Palladio)]
    format: Format,
    /// What own time is exported as where its CPU time was not read
    #[arg(long, value_enum, default_value_t = Resource::Delay)]
    own_time: Resource,
    /// Replace files even if they have been edited, or are not from an export
    #[arg(long)]
    force: bool,
    /// Print the export's assumptions and warnings as one JSON object
    #[arg(long, requires = "output")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Resource {
    /// Waiting, for which requests never queue
    Delay,
    /// Demand on the component's processor
    Cpu,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A project for the Palladio Bench
    Palladio,
    /// The call graph and the flow diagrams, for Graphviz
    Dot,
    /// The same for Mermaid
    Mermaid,
}

/// An output with one of these endings is a file.
const DIAGRAM_ENDINGS: [&str; 4] = ["dot", "gv", "mmd", "mermaid"];

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    let target = |path| Target { path, source: &args.model, force: args.force };
    ensure!(!args.json || output.is_some(), "--json needs standard output; name a file with -o");
    let mut assumptions = Vec::new();
    match args.format {
        Format::Dot => draw(&model, Notation::Dot, Kind::Dot, output.map(target))?,
        Format::Mermaid => draw(&model, Notation::Mermaid, Kind::Mermaid, output.map(target))?,
        Format::Palladio => {
            let folder = output.context("a Palladio project is a folder; name it with -o")?;
            assumptions = write_project(&model, args.own_time, &target(folder))?.assumptions;
        }
    }
    let warnings = model.warnings();
    warnings.iter().for_each(warn);
    if args.json {
        console::print(format_args!(
            "{}\n",
            json!({"assumptions": assumptions, "warnings": warnings})
        ))?;
    }
    Ok(())
}

/// Where an export goes.
pub(super) struct Target<'a> {
    pub(super) path: &'a Path,
    /// The model's file.
    pub(super) source: &'a Path,
    pub(super) force: bool,
}

fn draw(model: &Model, notation: Notation, kind: Kind, target: Option<Target>) -> Result<()> {
    let Some(target) = target else { return Ok(console::print(diagram(model, notation))?) };
    let path = target.path;
    if !path.is_dir()
        && path
            .extension()
            .is_some_and(|ending| DIAGRAM_ENDINGS.iter().any(|known| ending == *known))
    {
        return Output::claim(path, kind, target.force, [target.source])?
            .write(&diagram(model, notation));
    }
    let diagrams = diagrams(model, notation);
    write_all(&diagrams, kind, &target)?;
    note(format_args!("wrote {} to {}", count(diagrams.len() as u64, "diagram"), path.display()));
    Ok(())
}

fn write_project(model: &Model, own_time: Resource, target: &Target) -> Result<Project> {
    let mut options = Options::default();
    options.own_time = match own_time {
        Resource::Delay => OwnTime::Delay,
        Resource::Cpu => OwnTime::Cpu,
    };
    let (project, folder) = (export(model, &options, target)?, target.path);
    note(format_args!("wrote a Palladio project to {}; its assumptions:", folder.display()));
    project.assumptions.iter().for_each(|assumption| note(format_args!("- {assumption}")));
    Ok(project)
}

pub(super) fn export(model: &Model, options: &Options, target: &Target) -> Result<Project> {
    let mut project = palladio(model, options)?;
    // They hold names, and each is printed as one line.
    project.assumptions.iter_mut().for_each(|text| *text = printable(text).into_owned());
    write_all(&project.files, Kind::Palladio, target).map(|()| project)
}

/// Writes every file before it replaces any, so that a failure leaves an earlier export whole.
fn write_all(all: &[File], kind: Kind, target: &Target) -> Result<()> {
    files::create_folder(target.path)?;
    let staged = all.iter().map(|file| {
        let path = target.path.join(&file.name);
        Output::claim(&path, kind, target.force, [target.source])?.stage(&file.text)
    });
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Staged::commit)
}
