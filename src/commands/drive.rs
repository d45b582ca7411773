//! `seffer drive`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use seffer_model::units::seconds;
use seffer_testbed::Setup;
use seffer_testbed::drive::{Driver, Figures, Load, Report};
use serde_json::{Map, Value, json};

use crate::console::{note, print, warn};
use crate::table::Table;
use crate::units::{count, number};
use crate::{Exit, files, runtime, signals};

const PERCENTILES: [f64; 5] = [50.0, 90.0, 99.0, 99.9, 100.0];

#[derive(clap::Args)]
#[command(after_help = "Example: seffer drive seffer.toml --rate 200 --warm-up 5s --for 1m")]
pub(crate) struct Args {
    /// A TOML file with a [[workload]] for each operation to call
    config: PathBuf,
    /// Send so many requests a second, and time each from when it was due
    #[arg(long, value_name = "PER_SECOND", value_parser = rate, conflicts_with = "concurrency")]
    rate: Option<f64>,
    /// Without --rate: so many callers, each of which waits for its answer
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    /// Stop after so many calls [default: 100, or each given request once]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    calls: Option<u64>,
    /// Stop after this long, such as 90s
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Send for this long before measuring begins
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    warm_up: Option<Duration>,
    /// Spread the calls over so many connections
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// Send these requests, one protobuf-JSON object per line; - is standard input
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    /// Send to this address, and not to the config's
    #[arg(long, value_name = "ADDR")]
    to: Option<String>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Seeds the requests and their content
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-6..=1e9).contains(rate)).ok_or("expected a number above 0")
}

pub(crate) fn run(args: Args) -> Result<()> {
    let report = runtime::block_on(drive(&args))?;
    match args.json {
        true => print(format_args!("{}\n", json(&report)))?,
        false => print(table(&report))?,
    }
    for figures in &report.workloads {
        for (status, (calls, message)) in &figures.errors {
            let said = if message.is_empty() {
                String::new()
            } else {
                format!("; the first said: {message}")
            };
            warn(format_args!(
                "{}: {} ended with {status}{said}",
                figures.method,
                count(*calls, "call")
            ));
        }
    }
    let any_answered = report.workloads.iter().any(|figures| figures.failed() < figures.calls());
    ensure!(any_answered, Exit(1, "no measured call succeeded".into()));
    Ok(())
}

async fn drive(args: &Args) -> Result<Report> {
    let mut setup = Setup::load(&args.config, args.to.as_deref(), None).await?;
    setup.warnings.iter().for_each(warn);
    if let Some(path) = &args.requests {
        let content = match path.extension().is_some_and(|extension| extension == "bin") {
            true => {
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?
            }
            false => files::read_text(path)?.into_bytes(),
        };
        setup.replay(path, &content)?;
    }
    let mut load = Load::default();
    (load.rate, load.callers, load.connections) =
        (args.rate, args.concurrency.into(), args.connections.into());
    (load.calls, load.duration, load.seed) = (args.calls, args.duration, args.seed);
    load.warm_up = args.warm_up.unwrap_or_default();
    let interruption = signals::interruption()?;
    let driver = Driver::connect(setup, load, |text| note(text)).await?;

    let line =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{elapsed} {msg}")?);
    let line = line.with_finish(ProgressFinish::AndClear);
    let show_progress = async {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if !line.is_hidden() {
                let total =
                    |of: fn(&Figures) -> u64| driver.report().workloads.iter().map(of).sum::<u64>();
                line.set_message(format!(
                    "{} measured, {} failed",
                    count(total(Figures::calls), "call"),
                    total(Figures::failed)
                ));
            }
        }
    };
    tokio::select! {
        () = driver.run() => {}
        () = interruption => {}
        () = show_progress => {}
    }
    Ok(driver.report())
}

fn per_second(report: &Report, figures: &Figures) -> f64 {
    if report.elapsed.is_zero() {
        0.0
    } else {
        figures.calls() as f64 / report.elapsed.as_secs_f64()
    }
}

fn table(report: &Report) -> Table {
    let mut table = Table::new(1);
    table.row([
        "operation",
        "calls",
        "errors",
        "per second",
        "mean",
        "50%",
        "90%",
        "99%",
        "99.9%",
        "max",
    ]);
    for figures in &report.workloads {
        let counts = [
            figures.calls().to_string(),
            figures.failed().to_string(),
            number(per_second(report, figures)),
        ];
        let times = [figures.mean()]
            .into_iter()
            .chain(PERCENTILES.map(|percent| figures.percentile(percent)));
        table.row([figures.method.to_string()].into_iter().chain(counts).chain(times.map(seconds)));
    }
    table
}

fn json(report: &Report) -> Value {
    let workload = |figures: &Figures| {
        let errors =
            figures.errors.iter().map(|(status, (calls, _))| (status.to_string(), json!(calls)));
        let percentiles =
            PERCENTILES.map(|percent| (percent.to_string(), json!(figures.percentile(percent))));
        json!({
            "operation": figures.method,
            "calls": figures.calls(),
            "errors": Map::from_iter(errors),
            "per_second": per_second(report, figures),
            "mean_seconds": figures.mean(),
            "percentiles": Map::from_iter(percentiles),
        })
    };
    json!({"seconds": report.elapsed.as_secs_f64(), "workloads": Vec::from_iter(report.workloads.iter().map(workload))})
}
