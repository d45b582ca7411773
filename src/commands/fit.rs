//! `seffer fit`: symbolic regression on a CSV table.

mod accuracy;
mod benchmark;
mod csv_table;
mod dataset;
mod features;
mod plot;
mod predict;
mod report;
mod series;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use indicatif::ProgressStyle;
use rayon::ThreadPoolBuilder;
use seffer_gp::{self as gp, Settings, Study, paper};
use seffer_proto::printable;
use serde_json::json;

use self::csv_table::{ColumnType, DecimalMark};
use self::dataset::Dataset;
use self::predict::Predictions;
use self::report::Report;
use crate::console::{self, note, warn};
use crate::files::{Output, OutputKind};
use crate::signals;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with a header, or - for standard input
    table: PathBuf,
    /// The column that the formula should predict
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// The features: the columns that the formula may read, preferred ones first [default: all
    /// others, except results that were measured together with the target]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Read these columns as categories, even if they look like numbers or have numbers in them
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categories: Vec<String>,
    /// The decimal mark, if the table does not show whether 1.234 is a fraction
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Multiply the budget of genetic programming by this; with 0, only the quick searches run
    #[arg(long, value_name = "N", default_value_t = 1)]
    effort: u32,
    /// Search by another method than the default
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// Change a parameter of the search, as in population=500; repeat it for several
    #[arg(long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// The number of threads; the result is the same for any number [default: one per core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// The seed of the search; the same table and seed give the same formula
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print the rows of this table with the formula's value for each
    #[arg(long, value_name = "FILE")]
    predict: Option<PathBuf>,
    /// Plot the rows and the formula in this file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Replace the file of --plot even if it has been edited, or is not a plot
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
    let pool = ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, usize::from));
    pool.build().context("cannot start the threads")?.install(|| fit(&args))
}

fn fit(args: &Args) -> Result<()> {
    // Mistakes in the flags are reported before the long search, not after it.
    if let Some(path) = &args.predict {
        if path == "-" {
            ensure!(args.table != *path, "only one of the two tables can be standard input");
        } else {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
    }
    let plot = claim_plot(args)?;
    let method = Method::from_args(args)?;
    let data = Dataset::read(args)?;
    ensure!(
        plot.is_none() || data.target.kind == ColumnType::Number,
        "--plot needs a target of numbers, which `{}` is not",
        data.target.name
    );
    let is_interrupted = signals::catch_ctrl_c()?;
    data.remarks.print();

    let (study, generation) = method.search(&data, args.seed, is_interrupted)?;
    let report = Report::new(&study, generation, &data);
    let expr = &report.best.expr;
    if let Some(output) = plot {
        output.write(&plot::svg(expr, &data))?;
    }
    let predict = |path| Predictions::new(path, args.decimal, expr, &data);
    let text = if args.json {
        let mut object = report.to_json();
        if let Some(unit) = data.target.unit() {
            object["unit"] = json!(unit);
        }
        if let Some(path) = &args.predict {
            object["predictions"] = json!(predict(path)?.values);
        }
        format!("{object}\n")
    } else if let Some(path) = &args.predict {
        note(&report);
        predict(path)?.to_csv(&data.target)?
    } else {
        report.to_string()
    };
    Ok(console::print(text)?)
}

fn claim_plot(args: &Args) -> Result<Option<Output>> {
    let Some(path) = &args.plot else { return Ok(None) };
    let is_svg = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, "the plot is SVG, so {} must end in .svg", path.display());
    let inputs = args.predict.iter().chain([&args.table]);
    Output::claim(path, OutputKind::Plot, args.force, inputs).map(Some)
}

/// What the user should know about how a table was read.
#[derive(Default)]
struct Remarks {
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Remarks {
    fn print(&self) {
        for text in &self.notes {
            note(format_args!("note: {}", printable(text)));
        }
        for text in &self.warnings {
            warn(text);
        }
    }
}

/// Lists the names of columns for a message.
fn quoted_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// A search method with its parameters.
enum Method {
    Default(Settings),
    Paper(paper::Parameters),
}

impl Method {
    fn from_args(args: &Args) -> Result<Self> {
        let failure = |change| format!("--parameter {change}");
        let Some(Preset::Paper) = args.preset else {
            let mut settings = Settings::for_models(args.seed);
            for change in &args.parameter {
                settings = settings.with(change).context(failure(change))?;
            }
            settings.evaluations *= u64::from(args.effort);
            return Ok(Self::Default(settings));
        };
        ensure!(args.effort > 0, "--effort 0 turns evolution off, and the preset has nothing else");
        let mut parameters = paper::Parameters::default();
        for change in &args.parameter {
            parameters = parameters.with(change).context(failure(change))?;
        }
        Ok(Self::Paper(parameters.repeated(args.effort)))
    }

    /// Searches for a formula. The paper's method also returns the generation that it comes from.
    fn search(
        &self,
        data: &Dataset,
        seed: u64,
        is_interrupted: impl Fn() -> bool,
    ) -> Result<(Study, Option<usize>)> {
        let table = data.feature_table()?;
        // The quick searches report no progress, so a ticking clock shows that work goes on.
        let bar = console::progress("searching (Ctrl-C gives the best so far)", 100);
        bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed:>3}")?);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        let on_progress = |share: f64| {
            bar.set_position((100.0 * share) as u64);
            if is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        match self {
            Self::Default(settings) => Ok((gp::study(&table, settings, on_progress), None)),
            Self::Paper(parameters) => {
                let evolved = paper::evolve(&table, parameters, seed, on_progress)
                    .with_context(|| format!("cannot fit `{}`", data.target.name))?;
                Ok((evolved.study, Some(evolved.generation)))
            }
        }
    }
}
