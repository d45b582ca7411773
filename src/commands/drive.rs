//! `seffer drive` sends a load, and prints how it was answered.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use seffer_model::units::{count, number, seconds};
use seffer_testbed::Setup;
use seffer_testbed::drive::{Driver, Load, Ramp, Report, Spacing, Stage, Statistics};
use serde_json::{Map, Value, json};

use crate::console::{self, note, print, warn};
use crate::table::Table;
use crate::{Exit, runtime, signals};

const PERCENTILES: [f64; 5] = [50.0, 90.0, 99.0, 99.9, 100.0];
const MAX_RATE: f64 = 1e9;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with a [[workload]] for each operation to call
    config: PathBuf,
    /// Send so many requests a second, at random times, and time each from when it was due. A range
    /// (10..500, or 10..) raises the rate until the service falls behind, to find the greatest
    #[arg(long, value_name = "PER_SECOND", value_parser = rates, conflicts_with = "concurrency")]
    rate: Option<RangeInclusive<f64>>,
    /// With --rate: send at equal intervals. That makes no queues, so `learn` sees no limits
    #[arg(long, requires = "rate")]
    even: bool,
    /// Without --rate: so many callers, each of which waits for its answer
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    /// Stop after so many calls [default: 100, or each given request once]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    calls: Option<u64>,
    /// Stop after this long, such as 90s; for a range of rates, the length of each stage [default: 5s]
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
    /// Seeds the requests, their content and their times
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn rates(text: &str) -> Result<RangeInclusive<f64>, &'static str> {
    let rate = |text: &str| text.parse().ok().filter(|rate| (1e-6..=MAX_RATE).contains(rate));
    let ends = match text.split_once("..") {
        None => rate(text).map(|rate| (rate, rate)),
        Some((low, "")) => rate(low).map(|low| (low, MAX_RATE)),
        Some((low, high)) => rate(low).zip(rate(high)).filter(|(low, high)| low < high),
    };
    ends.map(|(low, high)| low..=high)
        .ok_or("expected a number above 0, or a range such as 10..500")
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Some(rates) = args.rate.clone().filter(|rates| rates.start() < rates.end()) else {
        let report = runtime::block_on(drive(&args))?;
        print(if args.json { format!("{}\n", json(&report)) } else { table(&report).to_string() })?;
        return judge(&report);
    };
    ensure!(
        args.calls.is_none(),
        "a range of rates is sent in stages; give their length with --for"
    );
    ensure!(args.duration != Some(Duration::ZERO), "a stage must last longer than 0 s");
    let ramp = runtime::block_on(ramp(&args, rates))?;
    print(if args.json { format!("{}\n", ramp_json(&ramp)) } else { ramp_text(&ramp) })?;
    if let [Stage { is_behind: true, .. }] = ramp.stages[..] {
        warn(
            "the first stage was behind already; start lower, or give a --warm-up that is longer than a call",
        );
    }
    ramp.stages.last().map_or(Ok(()), |last| judge(&last.report))
}

/// Warns of errors, and fails if all calls had one.
fn judge(report: &Report) -> Result<()> {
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
    let driver = Arc::new(connect(args).await?);
    let interruption = signals::interruption()?;
    tokio::select! {
        () = driver.run() => {}
        () = interruption => {}
        failure = show_progress(&driver) => failure?,
    }
    Ok(driver.report())
}

async fn ramp(args: &Args, rates: RangeInclusive<f64>) -> Result<Ramp> {
    let driver = connect(args).await?;
    let interruption = signals::interruption()?;
    let line = console::status_line().with_message("sending the first stage");
    let mut ramp = Ramp::default();
    let ended = |stage: Stage| {
        line.set_message(format!("it keeps up with {} a second; going higher", number(stage.rate)));
        ramp.stages.push(stage);
    };
    tokio::select! {
        () = driver.ramp(rates, ended) => {}
        () = interruption => {}
    }
    Ok(ramp)
}

async fn connect(args: &Args) -> Result<Driver> {
    let mut setup = Setup::load(&args.config, args.to.as_deref(), None).await?;
    setup.warnings.iter().for_each(warn);
    if let Some(path) = &args.requests {
        setup.replay(path)?;
    }
    let load = Load {
        rate: args.rate.as_ref().map(|rates| *rates.start()),
        spacing: if args.even { Spacing::Even } else { Spacing::Poisson },
        callers: args.concurrency.into(),
        connections: args.connections.into(),
        warm_up: args.warm_up.unwrap_or_default(),
        calls: args.calls,
        duration: args.duration,
        seed: args.seed,
    };
    Ok(Driver::connect(setup, load, |text| note(text)).await?)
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

fn ramp_text(ramp: &Ramp) -> String {
    let verdict = match (ramp.greatest_rate(), ramp.stages.last()) {
        (Some(rate), _) => format!("at most {} requests a second", number(rate)),
        (None, Some(last)) => format!("it keeps up with {} requests a second", number(last.rate)),
        (None, None) => return "no stage has ended\n".to_owned(),
    };
    let mut table = Table::new(0);
    table.row(["sent per second", "answered", "errors", "mean", "50%", "90%", "99%"]);
    for Stage { rate, served, report, .. } in &ramp.stages {
        let total = report.total();
        let mut row = vec![number(*rate), number(*served), total.failed().to_string()];
        row.push(seconds(total.mean()));
        row.extend([50.0, 90.0, 99.0].map(|percent| seconds(total.percentile(percent))));
        table.row(row);
    }
    format!("{verdict}\n{table}")
}

fn ramp_json(ramp: &Ramp) -> Value {
    let stages = ramp.stages.iter().map(|stage| {
        let mut object = json(&stage.report);
        object["rate"] = json!(stage.rate);
        object["answered_per_second"] = json!(stage.served);
        object
    });
    json!({"max_rate": ramp.greatest_rate(), "stages": stages.collect::<Value>()})
}
