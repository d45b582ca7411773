//! `seffer record`: runs the taps, and writes or sends the calls that pass through them.

mod quiet;
mod report;
mod workload;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use indicatif::ProgressDrawTarget;
use seffer_agent::{Agent, Config, Destination, Options};
use seffer_model::units::count;
use seffer_proto::Protocol;
use seffer_testbed::Setup;
use seffer_testbed::stub::{Placement, Stubs};
use seffer_trace::SampleRate;

use self::quiet::QuietTaps;
use self::workload::Workload;
use crate::console::{self, ProgressLine, note, print, warn};
use crate::files::{Output, OutputKind};
use crate::{Exit, flags, runtime, signals};

/// How often the status line is redrawn and the limits are checked.
const TICK: Duration = Duration::from_millis(100);
/// While a command runs, the status is printed as plain lines: after this, then at doubling times.
const FIRST_STATUS: Duration = Duration::from_secs(5);
/// A smaller trace would hold little more than its header.
const MIN_TRACE_BYTES: u64 = 4_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with the taps and their .proto files
    #[arg(required_unless_present_any = ["listen", "upstream"])]
    #[arg(conflicts_with_all = ["listen", "upstream", "callee", "protocol"])]
    config: Option<PathBuf>,
    /// Run one tap (a recording proxy) on this address, without a config
    #[arg(long, value_name = "ADDR", requires = "upstream")]
    listen: Option<String>,
    /// The address of the service to which that tap forwards
    #[arg(long, value_name = "ADDR", requires = "listen")]
    upstream: Option<String>,
    /// The name of that service in the trace
    #[arg(long, value_name = "NAME", default_value = "Service")]
    callee: String,
    /// What that tap reads: grpc, http, postgres, mysql or redis [default: gRPC and HTTP]
    #[arg(long, value_name = "NAME")]
    protocol: Option<Protocol>,
    /// The trace to write
    #[arg(short, long, value_name = "TRACE", required_unless_present_any = ["dry_run", "otlp"])]
    output: Option<PathBuf>,
    /// Send the calls to this OTLP receiver: by gRPC, or by HTTP if the URL has a path or port 4318
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,
    /// Send the bearer token that this environment variable holds
    #[arg(long, value_name = "NAME", requires = "otlp")]
    otlp_token_env: Option<String>,
    /// Trust the CA certificate in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", requires = "otlp")]
    otlp_ca: Option<PathBuf>,
    /// Serve /healthz, and /metrics for Prometheus, on this address
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// List the fields that would be stored by value, and record nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace the trace if it exists
    #[arg(long)]
    force: bool,
    /// Stop after this long, such as 90s or 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Stop before the trace outgrows this, such as 500MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Keep only this share of the executions, such as 0.1 or 10%
    #[arg(long, value_name = "RATE", value_parser = flags::parse_sample_rate)]
    sample: Option<SampleRate>,
    /// Run this command once the taps listen, stop when it ends, and exit with its status
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    match text.parse() {
        Ok(ByteSize(bytes @ MIN_TRACE_BYTES..)) => Ok(bytes),
        Ok(_) => Err("a trace needs at least 4kB"),
        Err(_) => Err("write a size such as 500MB or 2GiB"),
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    runtime::block_on(async {
        let mut config = args.config()?;
        let mut inputs = config.inputs().to_vec();
        // A tap without an upstream is answered by a stub, which serves until this is dropped.
        let mut _stubs = None;
        if let Some(path) = &args.config
            && config.tap_infos().iter().any(|edge| edge.upstream.is_none())
        {
            let mut setup = Setup::load(path, None, None).await?;
            setup.warnings.iter().for_each(warn);
            inputs = setup.inputs.clone();
            _stubs = Some(Stubs::start(&mut setup, Placement::BehindTaps, None, 1).await?);
            config = setup.agent;
        }
        if args.dry_run {
            return list_kept_values(&config).await;
        }
        inputs.extend(args.otlp_ca.clone());
        inputs.extend(Workload::find_program(&args.command)?);
        if let Some(trace) = &args.output {
            check_output(trace, args.force, &inputs)?;
        }
        record(config, &args).await
    })
}

impl Args {
    fn config(&self) -> Result<Config> {
        Ok(match (&self.config, &self.listen, &self.upstream) {
            (Some(path), ..) => Config::load(path)?,
            (_, Some(listen), Some(upstream)) => {
                Config::single(listen, upstream, &self.callee)?.with_protocol(self.protocol)
            }
            _ => unreachable!("clap requires a config or both addresses"),
        })
    }

    fn destination(&self) -> Result<Option<Destination>> {
        let Some(url) = &self.otlp else { return Ok(None) };
        let destination = Destination::new(url, self.otlp_ca.as_deref())?;
        Ok(Some(match flags::token(self.otlp_token_env.as_deref(), "--otlp-token-env")? {
            Some(token) => destination.token(&token)?,
            None => destination,
        }))
    }
}

fn check_output(trace: &Path, force: bool, inputs: &[PathBuf]) -> Result<()> {
    // A recording needs no seeking, so it can go to a pipe or a device.
    if trace.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        ensure!(force, "{} is not a regular file; write to it with --force", trace.display());
        return Ok(());
    }
    Output::claim(trace, OutputKind::Trace, force, inputs).map(drop)
}

async fn list_kept_values(config: &Config) -> Result<()> {
    let paths = config.kept_values(&Options::default().on_warning(|text| warn(text))).await?;
    let protocols = Vec::from_iter(config.tap_infos().iter().map(|tap| tap.protocol));
    if protocols.iter().any(|protocol| matches!(protocol, None | Some(Protocol::Grpc))) {
        note(format_args!("{} would be stored by value", count(paths.len() as u64, "field")));
    }
    if protocols.iter().any(|protocol| protocol.is_some_and(|it| !it.is_grpc())) {
        note(
            "the fields of HTTP and of databases have no schema; record a little, and see `seffer inspect`",
        );
    }
    Ok(print(paths.iter().map(|path| format!("{path}\n")).collect::<String>())?)
}

async fn record(config: Config, args: &Args) -> Result<()> {
    // Signals are handled before any tap listens, as whoever sees an open port may send one at once.
    let interruption = signals::interruption()?;
    let destination = args.destination()?;
    let fingerprint_key = flags::shared_fingerprint_key()?;
    let files = args.output.iter().map(|path| path.display().to_string());
    let outputs: Vec<_> = files.chain(destination.iter().map(Destination::to_string)).collect();
    let outputs = outputs.join(" and ");
    let status_line = console::status_line();
    if !args.command.is_empty() {
        // Redrawing would overwrite the command's output.
        status_line.set_draw_target(ProgressDrawTarget::hidden());
    }
    let line = status_line.clone();
    let options = Options::default()
        .overwrite(true)
        .max_size(args.max_size)
        .sample(args.sample)
        .send_to(destination)
        .metrics(args.metrics.clone())
        .fingerprint_key(fingerprint_key)
        .on_warning(move |text| line.suspend(|| warn(text)));
    let agent = match &args.output {
        Some(trace) => Agent::start(config, trace, options).await?,
        None => Agent::start_without_file(config, options).await?,
    };
    report::print_start(&agent, &outputs);

    let mut quiet_taps = QuietTaps::default();
    let limit = until_limit(&agent, args, &status_line, &mut quiet_taps);
    let has_limit = args.duration.is_some() || args.max_size.is_some();
    let status = supervise(Workload::spawn(&args.command, has_limit)?, interruption, limit).await?;
    status_line.finish_and_clear();
    report::print_pending(&agent.summary());
    report::print_summary(&agent.stop().await?, quiet_taps, &outputs, args.output.is_some());
    ensure!(status == 0, Exit(status, format!("the command ended with status {status}")));
    Ok(())
}

/// Waits for a signal, a limit or the end of the workload, and returns the exit status. A workload
/// that is ended at a limit has not failed, as the user asked for that.
async fn supervise(
    workload: Option<Workload>,
    interruption: impl Future<Output = ()>,
    limit: impl Future<Output = ()>,
) -> Result<u8> {
    let Some(mut workload) = workload else {
        return tokio::select! { () = interruption => Ok(0), () = limit => Ok(0) };
    };
    let status = tokio::select! {
        // Ctrl-C ends the command too, but perhaps not all that it has started.
        biased;
        () = interruption => workload.stop().await,
        status = workload.wait() => status,
        () = limit => workload.stop().await.map(|_| 0),
    };
    status.context("cannot end the command")
}

/// Updates the status line until the time is up or the trace is full.
async fn until_limit(
    agent: &Agent,
    args: &Args,
    status_line: &ProgressLine,
    quiet_taps: &mut QuietTaps,
) {
    let mut next_status = FIRST_STATUS;
    loop {
        let summary = agent.summary();
        quiet_taps.update(&summary.taps);
        if summary.is_full {
            return status_line.suspend(|| note("the trace has reached --max-size"));
        }
        let left = args.duration.unwrap_or(Duration::MAX).saturating_sub(summary.elapsed);
        if left.is_zero() {
            return;
        }
        status_line.set_message(report::status(&summary));
        if !args.command.is_empty() && summary.elapsed >= next_status {
            note(report::status(&summary));
            next_status = 2 * summary.elapsed;
        }
        tokio::time::sleep(left.min(TICK)).await;
    }
}

#[test]
fn sizes_have_decimal_or_binary_units() {
    let sizes = ["5000", "5k", "1.5 MB", "2GiB"].map(|text| parse_size(text).unwrap());
    assert_eq!(sizes, [5_000, 5_000, 1_500_000, 2 << 30]);
    assert!(["", "MB", "-5MB", "5 parsecs", "12"].iter().all(|text| parse_size(text).is_err()));
}
