//! `seffer drive` sends a load, and prints how it was answered.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use seffer_model::units::{count, number, seconds};
use seffer_testbed::Setup;
use seffer_testbed::drive::{Driver, Load, Report, Statistics};
use serde_json::{Map, Value, json};

use crate::console::{note, print, warn};
use crate::table::Table;
use crate::{Exit, runtime, signals};

const PERCENTILES: [f64; 5] = [50.0, 90.0, 99.0, 99.9, 100.0];
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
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
    /// Send these requests, one JSON object per line; - is standard input
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    /// Send to this address, and not to the config's
    #[arg(long, value_name = "ADDR")]
    to: Option<String>,
    /// Print the results as JSON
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
    print(if args.json { format!("{}\n", json(&report)) } else { table(&report).to_string() })?;
    for Statistics { method, errors, .. } in &report.workloads {
        for (status, (calls, message)) in errors {
            let said = if message.is_empty() { "" } else { "; the first said: " };
            let calls = count(*calls, "call");
            warn(format_args!("{method}: {calls} ended with {status}{said}{message}"));
        }
    }
    let any_answered = report.workloads.iter().any(|workload| workload.failed() < workload.calls());
    ensure!(any_answered, Exit(1, "no measured call succeeded".into()));
    Ok(())
}

async fn drive(args: &Args) -> Result<Report> {
    let mut setup = Setup::load(&args.config, args.to.as_deref(), None).await?;
    setup.warnings.iter().for_each(warn);
    if let Some(path) = &args.requests {
        setup.replay(path)?;
    }
    let load = Load {
        rate: args.rate,
        callers: args.concurrency.into(),
        connections: args.connections.into(),
        warm_up: args.warm_up.unwrap_or_default(),
        calls: args.calls,
        duration: args.duration,
        seed: args.seed,
    };
    let interruption = signals::interruption()?;
    let driver = Arc::new(Driver::connect(setup, load, |text| note(text)).await?);
    tokio::select! {
        () = driver.run() => {}
        () = interruption => {}
        failure = show_progress(&driver) => failure?,
    }
    Ok(driver.report())
}

/// Keeps a line on the terminal up to date, until the future is dropped.
async fn show_progress(driver: &Driver) -> Result<()> {
    let style = ProgressStyle::with_template("{elapsed} {msg}")?;
    let line = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        if !line.is_hidden() {
            let workloads = driver.report().workloads;
            let calls = count(workloads.iter().map(Statistics::calls).sum(), "call");
            let failed: u64 = workloads.iter().map(Statistics::failed).sum();
            line.set_message(format!("{calls} measured, {failed} failed"));
        }
    }
}

fn per_second(report: &Report, workload: &Statistics) -> f64 {
    let elapsed = report.elapsed.as_secs_f64();
    if elapsed > 0.0 { workload.calls() as f64 / elapsed } else { 0.0 }
}

fn table(report: &Report) -> Table {
    let mut table = Table::new(1);
    let times = ["mean", "50%", "90%", "99%", "99.9%", "max"];
    table.row(["operation", "calls", "errors", "per second"].into_iter().chain(times));
    for workload in &report.workloads {
        let mut row = vec![workload.method.to_string()];
        row.extend([workload.calls(), workload.failed()].map(|calls| calls.to_string()));
        row.extend([number(per_second(report, workload)), seconds(workload.mean())]);
        row.extend(PERCENTILES.map(|percent| seconds(workload.percentile(percent))));
        table.row(row);
    }
    table
}

fn json(report: &Report) -> Value {
    let workloads = report.workloads.iter().map(|workload| {
        let errors = workload.errors.iter().map(|(status, (n, _))| (status.to_string(), json!(n)));
        let percentiles = PERCENTILES.map(|p| (p.to_string(), json!(workload.percentile(p))));
        json!({
            "operation": workload.method,
            "calls": workload.calls(),
            "errors": Map::from_iter(errors),
            "per_second": per_second(report, workload),
            "mean_seconds": workload.mean(),
            "percentiles": Map::from_iter(percentiles),
        })
    });
    json!({"seconds": report.elapsed.as_secs_f64(), "workloads": workloads.collect::<Value>()})
}
