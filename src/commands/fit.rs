//! `seffer fit`.

mod accuracy;
mod data;
mod interrupt;
mod plot;
mod predict;
mod report;
mod sheet;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressStyle};
use seffer_gp::paper::{self, Evolved, Parameters};
use seffer_gp::{self as gp, Settings, Study};
use serde_json::json;

use crate::console::{self, note, warn};
use crate::files::{self, Output};
use data::Data;
use predict::Predictions;
use report::Report;
use sheet::{Decimal, Kind};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a header, or - for standard input
    table: PathBuf,
    /// The column to explain
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// The columns that the formula may read, preferred ones first [default: all others]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Columns whose cells are names, even where they look like numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categories: Vec<String>,
    /// The decimal mark, for tables that leave it open
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Multiplies the budget of evolution; with 0, only the cheap searches run
    #[arg(long, value_name = "N", default_value_t = 1)]
    effort: u32,
    /// Search by another method than seffer's own
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// Change a parameter of the search, as in population=500; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// How many threads search; the result is the same for any number [default: one per core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Seeds the search; the same table and seed give the same formula
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print the rows of this table with the formula's value for each
    #[arg(long, value_name = "FILE")]
    predict: Option<PathBuf>,
    /// Draw the rows and the formula
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Replace the file of --plot even if it is not an unedited plot
    #[arg(long, requires = "plot")]
    force: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// Plain genetic programming, as Faber and Happe (2012) set it up
    Paper,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let plot = check_files(&args)?;
    let method = Method::of(&args)?;
    let data = Data::read(&args)?;
    ensure!(
        args.plot.is_none() || data.target.kind == Kind::Number,
        "--plot needs a target of numbers, which `{}` is not",
        data.target.name
    );
    let interrupted = interrupt::catch().context("cannot listen for Ctrl-C")?;
    data.warnings.iter().for_each(warn);
    let (study, generation) = search(&data, &args, &method, interrupted)?;
    let mut report = Report::new(&study, &data);
    report.validated = matches!(method, Method::Paper(_));
    let expr = &report.winner.expr;
    if let Some(output) = plot {
        output.write(&plot::svg(expr, &data))?;
    }
    let predict = |path| Predictions::new(path, args.decimal, expr, &data);
    let text = if args.json {
        let mut object = report.to_json();
        if let Some(generation) = generation {
            object["validation"] = object["held_out"].take();
            object["generation"] = json!(generation);
        }
        if let Some(path) = &args.predict {
            object["predictions"] = json!(predict(path)?.values);
        }
        format!("{object}\n")
    } else if let Some(path) = &args.predict {
        note(&report);
        predict(path)?.to_csv(&data.target.name)?
    } else {
        report.to_string()
    };
    Ok(console::print(text)?)
}

/// Finds what is wrong with the names of files before the search, not after it. Gives the plot's.
fn check_files(args: &Args) -> Result<Option<Output>> {
    match args.predict.as_deref() {
        Some(path) if path == Path::new("-") => {
            ensure!(args.table != path, "only one of the two tables can be standard input");
        }
        Some(path) => {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        None => {}
    }
    let Some(path) = &args.plot else { return Ok(None) };
    let is_svg = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, "the plot is SVG, so {} must end in .svg", path.display());
    let inputs = args.predict.iter().chain([&args.table]);
    Output::claim(path, files::Kind::Plot, args.force, inputs).map(Some)
}

enum Method {
    Own(Settings),
    Paper(Parameters),
}

/// Its clock shows that work goes on during the cheap searches, which report no progress.
fn progress() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed:>3}")?;
    let bar = console::progress("searching (Ctrl-C gives the best so far)", 100).with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    Ok(bar)
}

impl Method {
    fn of(args: &Args) -> Result<Self> {
        let start = match args.preset {
            Some(Preset::Paper) if args.effort == 0 => {
                bail!("--effort 0 turns evolution off, and the preset has nothing else")
            }
            Some(Preset::Paper) => Self::Paper(Parameters::default()),
            None => Self::Own(Settings::for_models(args.seed)),
        };
        let change = |method: Self, setting: &String| {
            let changed = match method {
                Self::Own(settings) => settings.with(setting).map(Self::Own),
                Self::Paper(parameters) => parameters.with(setting).map(Self::Paper),
            };
            changed.with_context(|| format!("--parameter {setting}"))
        };
        Ok(match args.parameter.iter().try_fold(start, change)? {
            Self::Own(mut settings) => {
                settings.evaluations *= u64::from(args.effort);
                Self::Own(settings)
            }
            Self::Paper(parameters) => Self::Paper(parameters.repeated(args.effort)),
        })
    }
}

/// By the paper's method, the result comes with its generation.
fn search(
    data: &Data,
    args: &Args,
    method: &Method,
    interrupted: impl Fn() -> bool + Sync,
) -> Result<(Study, Option<usize>)> {
    let (table, pool) = (data.table()?, &data.threads);
    let bar = progress()?;
    let watch = |share: f64| {
        bar.set_position((100.0 * share) as u64);
        if interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let parameters = match method {
        Method::Own(settings) => {
            return Ok((pool.install(|| gp::study(&table, settings, watch)), None));
        }
        Method::Paper(parameters) => parameters,
    };
    let Evolved { study, generation, .. } = pool
        .install(|| paper::evolve(&table, parameters, args.seed, watch))
        .with_context(|| format!("cannot fit `{}`", data.target.name))?;
    Ok((study, Some(generation)))
}
