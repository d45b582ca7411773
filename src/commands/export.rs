//! `seffer export`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seffer_model::Model;
use seffer_model::units::count;
use seffer_model_export::{File, Notation, OwnTime, Project, diagram, diagrams, palladio};
use serde_json::json;

use crate::console::{self, note, warn};
use crate::files::{self, Output, OutputKind, PendingOutput};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The folder, whose other files are kept, or one .dot or .mmd file for all diagrams. Without
    /// this, diagrams go to standard output
    #[arg(short, long, value_name = "PATH", required_unless_present = "format")]
    output: Option<PathBuf>,
    /// What to write [default: what the output's extension says, or else palladio]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// What own time is exported as where neither its CPU time nor its cores are known
    #[arg(long, value_enum, default_value_t = OwnTimeArg::Delay)]
    own_time: OwnTimeArg,
    /// Replace files even if they have been edited, or are not from an export
    #[arg(long)]
    force: bool,
    /// Print the export's assumptions, warnings and names of operations as one JSON object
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A project for the Palladio Bench
    Palladio,
    /// The call graph and the flow diagrams, for Graphviz
    Dot,
    /// The same for Mermaid
    Mermaid,
}

/// The extensions of files that users may expect of `export`, with the way to get them.
const OTHER_FILES: [(&[&str], &str); 2] = [
    (&["svg", "png", "pdf"], "write a .dot file, and draw it with Graphviz's `dot`"),
    (&["html", "htm"], "`seffer report` writes a page"),
];

impl Format {
    /// The format of the one file that `path` names, unless it names a folder.
    fn of_file(path: &Path) -> Option<Self> {
        match &*file_extension(path)? {
            "dot" | "gv" => Some(Self::Dot),
            "mmd" | "mermaid" => Some(Self::Mermaid),
            _ => None,
        }
    }

    fn choose(asked: Option<Self>, output: Option<&Path>) -> Result<Self> {
        let Some(path) = output else { return Ok(asked.unwrap_or(Self::Palladio)) };
        let (name, extension) = (path.display(), file_extension(path).unwrap_or_default());
        if let Some((_, advice)) = OTHER_FILES.iter().find(|(of, _)| of.contains(&&*extension)) {
            bail!("cannot write {name}: `export` writes no .{extension} files; {advice}");
        }
        match (asked, Self::of_file(path)) {
            (Some(asked), Some(implied)) if asked != implied => {
                bail!("{name} has the extension of another format; rename it, or drop --format")
            }
            (asked, implied) => Ok(asked.or(implied).unwrap_or(Self::Palladio)),
        }
    }
}

/// The extension in lower case, unless `path` is a folder or is written as one.
fn file_extension(path: &Path) -> Option<String> {
    let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    Some(path.extension().filter(|_| !is_folder)?.to_string_lossy().to_lowercase())
}

pub(crate) fn run(args: Args) -> Result<()> {
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    let format = Format::choose(args.format, output)?;
    let model = files::read_model(&args.model)?;
    let target = |path| Target { path, source: &args.model, force: args.force };
    ensure!(!args.json || output.is_some(), "--json needs standard output; name a file with -o");
    let (notation, kind) = match format {
        Format::Dot => (Notation::Dot, OutputKind::Dot),
        Format::Mermaid => (Notation::Mermaid, OutputKind::Mermaid),
        Format::Palladio => {
            let folder = output.context("a Palladio project is a folder; name it with -o")?;
            return run_palladio(&model, &args, &target(folder));
        }
    };
    write_diagrams(&model, notation, kind, output.map(target))?;
    let warnings = model.warnings();
    warnings.iter().for_each(warn);
    if args.json {
        console::print(format_args!("{}\n", json!({"assumptions": [], "warnings": warnings})))?;
    }
    Ok(())
}

fn run_palladio(model: &Model, args: &Args, target: &Target) -> Result<()> {
    let own_time = match args.own_time {
        OwnTimeArg::Delay => OwnTime::Delay,
        OwnTimeArg::Cpu => OwnTime::Cpu,
    };
    let spinner = console::spinner("exporting");
    let Project { assumptions, warnings, operations, .. } = export(model, own_time, target)?;
    drop(spinner);
    note(format_args!("wrote a Palladio project to {}; its assumptions:", target.path.display()));
    for assumption in &assumptions {
        note(format_args!("- {assumption}"));
    }
    warnings.iter().for_each(warn);
    if args.json {
        let operations: BTreeMap<_, _> =
            operations.iter().map(|(operation, name)| (model.label(operation), name)).collect();
        let object =
            json!({"assumptions": assumptions, "warnings": warnings, "operations": operations});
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
    if Format::of_file(path).is_some() {
        let output = Output::claim(path, kind, target.force, [target.source])?;
        return output.write(&diagram(model, notation));
    }
    let diagrams = diagrams(model, notation);
    write_all(&diagrams, kind, &target)?;
    note(format_args!("wrote {} to {}", count(diagrams.len() as u64, "diagram"), path.display()));
    Ok(())
}

/// Writes the Palladio project, and returns it.
pub(super) fn export(model: &Model, own_time: OwnTime, target: &Target) -> Result<Project> {
    // A path such as `.` does not end in its folder's name.
    let real_path = target.path.canonicalize().unwrap_or_default();
    let folder = target.path.file_name().or(real_path.file_name()).unwrap_or_default();
    let mut project = palladio(model, own_time, &folder.to_string_lossy())?;
    // Eclipse saves its user's settings in the launch, which holds nothing of the model.
    let is_kept =
        |file: &File| file.name.ends_with(".launch") && target.path.join(&file.name).is_file();
    project.files.retain(|file| target.force || !is_kept(file));
    write_all(&project.files, OutputKind::Palladio, target)?;
    Ok(project)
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
