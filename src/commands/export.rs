//! `seffer export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_model::Model;
use seffer_model::units::count;
use seffer_model_export::{File, Notation, OwnTime, diagram, diagrams, palladio};
use serde_json::json;

use crate::console::{self, note, warn};
use crate::files::{self, Output, OutputKind, PendingOutput};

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
    #[arg(long, value_enum, default_value_t = OwnTimeArg::Delay)]
    own_time: OwnTimeArg,
    /// Replace files even if they have been edited, or are not from an export
    #[arg(long)]
    force: bool,
    /// Print the export's assumptions and warnings as one JSON object
    #[arg(long, requires = "output")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OwnTimeArg {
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

/// An output with one of these extensions is one file for all diagrams, and any other is a folder.
const DIAGRAM_EXTENSIONS: [&str; 4] = ["dot", "gv", "mmd", "mermaid"];

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    let target = |path| Target { path, source: &args.model, force: args.force };
    ensure!(!args.json || output.is_some(), "--json needs standard output; name a file with -o");
    let mut assumptions = Vec::new();
    match args.format {
        Format::Dot => write_diagrams(&model, Notation::Dot, OutputKind::Dot, output.map(target))?,
        Format::Mermaid => {
            write_diagrams(&model, Notation::Mermaid, OutputKind::Mermaid, output.map(target))?
        }
        Format::Palladio => {
            let folder = output.context("a Palladio project is a folder; name it with -o")?;
            let own_time = match args.own_time {
                OwnTimeArg::Delay => OwnTime::Delay,
                OwnTimeArg::Cpu => OwnTime::Cpu,
            };
            assumptions = export(&model, own_time, &target(folder))?;
            note(format_args!(
                "wrote a Palladio project to {}; its assumptions:",
                folder.display()
            ));
            for assumption in &assumptions {
                note(format_args!("- {assumption}"));
            }
        }
    }
    let warnings = model.warnings();
    warnings.iter().for_each(warn);
    if args.json {
        let object = json!({"assumptions": assumptions, "warnings": warnings});
        console::print(format_args!("{object}\n"))?;
    }
    Ok(())
}

/// Where an export goes.
pub(super) struct Target<'a> {
    pub(super) path: &'a Path,
    /// The model's file, which is never replaced.
    pub(super) source: &'a Path,
    pub(super) force: bool,
}

fn write_diagrams(
    model: &Model,
    notation: Notation,
    kind: OutputKind,
    target: Option<Target>,
) -> Result<()> {
    let Some(target) = target else { return Ok(console::print(diagram(model, notation))?) };
    let path = target.path;
    let extension = path.extension().and_then(|text| text.to_str()).unwrap_or_default();
    if DIAGRAM_EXTENSIONS.contains(&extension) && !path.is_dir() {
        let output = Output::claim(path, kind, target.force, [target.source])?;
        return output.write(&diagram(model, notation));
    }
    let diagrams = diagrams(model, notation);
    write_all(&diagrams, kind, &target)?;
    note(format_args!("wrote {} to {}", count(diagrams.len() as u64, "diagram"), path.display()));
    Ok(())
}

/// Writes the Palladio project, and returns its assumptions.
pub(super) fn export(model: &Model, own_time: OwnTime, target: &Target) -> Result<Vec<String>> {
    let project = palladio(model, own_time)?;
    write_all(&project.files, OutputKind::Palladio, target)?;
    Ok(project.assumptions)
}

/// Writes every file before it replaces any, so that a failure leaves an earlier export whole.
fn write_all(all: &[File], kind: OutputKind, target: &Target) -> Result<()> {
    files::create_folder(target.path)?;
    let staged = all.iter().map(|file| {
        let path = target.path.join(&file.name);
        Output::claim(&path, kind, target.force, [target.source])?.prepare(&file.text)
    });
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(PendingOutput::commit)
}
