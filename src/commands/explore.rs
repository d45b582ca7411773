//! `seffer explore` models a component with requests that the learner chooses.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use seffer_agent::Options;
use seffer_model::units::count;
use seffer_model::{Action, Expr, Model};
use seffer_proto::{Status, printable};
use seffer_testbed::Setup;
use seffer_testbed::active_learning::Exploration;
use seffer_testbed::explore::{self, Case, Incident, IncidentKind, Limits, Outcome, StopReason};
use tokio::runtime::Runtime;

use crate::console::{note, warn};
use crate::files::{self, Output, OutputKind};
use crate::{Exit, signals};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with the taps, and a [[workload]] for each operation to explore
    config: PathBuf,
    /// The model to write
    #[arg(short, long, value_name = "MODEL", required_unless_present = "replay")]
    output: Option<PathBuf>,
    /// Do not explore, but repeat the request and the stubs' replies that a crash or a hang has saved
    #[arg(long, value_name = "CASE", conflicts_with_all = ["output", "calls", "trace", "force", "seed"])]
    replay: Option<PathBuf>,
    /// Send at most so many requests
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    calls: u32,
    /// The trace to write [default: beside the model, as NAME.explore.trace, which is replaced]
    #[arg(long, value_name = "TRACE")]
    trace: Option<PathBuf>,
    /// Replace the file that --trace names if it exists, and the others whatever they hold
    #[arg(long)]
    force: bool,
    /// Seeds the requests and the searches
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    // The taps and stubs must go on while this thread learns.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let setup = runtime.block_on(Setup::load(&args.config, None, None))?;
    setup.warnings.iter().for_each(warn);
    let model_file = match (&args.output, &args.replay) {
        (Some(model_file), _) => model_file,
        (None, case) => return replay(runtime, setup, case.as_deref().context("name a model")?),
    };
    let (trace, kind) = match &args.trace {
        Some(trace) => (trace.clone(), OutputKind::Trace),
        None => (model_file.with_extension("explore.trace"), OutputKind::RepeatableTrace),
    };
    Output::claim(&trace, kind, args.force, &setup.inputs)?;
    let output = Output::claim(model_file, OutputKind::Model, args.force, &setup.inputs)?;
    let name = model_file.display();
    let is_same = files::location(&trace) == files::location(model_file);
    ensure!(!is_same, "{name} is the trace; name another file for the model");
    let Outcome { model, requests, reason } = explore(runtime, setup, &args, &trace)?;
    let sent = count(requests as u64, "request");
    if let Some(model) = &model {
        output.write(&model.to_json())?;
        warn_of_refusals(model);
    }
    match reason {
        StopReason::Incident(incident) => {
            return report(&incident, requests, &args.config, model_file, model.is_some());
        }
        _ if model.is_none() => {
            bail!("stopped before any request was answered, so there is no model")
        }
        StopReason::Converged => note(format_args!("the model has stopped changing after {sent}")),
        StopReason::BudgetSpent => {
            warn(format_args!(
                "the model was still changing after {sent}; allow more with --calls"
            ));
        }
        StopReason::Interrupted => {
            warn(format_args!("stopped after {sent}, while the model was still changing"));
        }
    }
    let trace = trace.display();
    note(format_args!("the calls are in {trace}; read the model with `seffer show {name}`"));
    Ok(())
}

fn explore(runtime: Runtime, setup: Setup, args: &Args, trace: &Path) -> Result<Outcome> {
    let limits = Limits { requests: args.calls as usize, seed: args.seed, stop: Arc::default() };
    let stop = limits.stop.clone();
    let interruption = runtime.block_on(async { signals::interruption() })?;
    runtime.spawn(async move {
        interruption.await;
        note("stopping once this request is answered, or `drive.timeout` is over");
        stop.store(true, Ordering::Relaxed);
    });
    let show_round = |Exploration { model, requests, .. }: &Exploration| {
        let sites = model.behaviours.iter().flat_map(|behaviour| behaviour.calls()).count();
        let sites = count(sites as u64, "call site");
        let sent = count(*requests as u64, "request");
        note(format_args!("{sent} of at most {}: {sites} found", args.calls));
    };
    let options = Options::default().overwrite(true).on_warning(|text| warn(text));
    let outcome = explore::run(&runtime, setup, trace, options, &limits, show_round);
    runtime.shutdown_background();
    Ok(outcome?)
}

fn replay(runtime: Runtime, setup: Setup, file: &Path) -> Result<()> {
    let text = seffer_files::text::read(file)
        .with_context(|| format!("cannot read {}", file.display()))?;
    let case = Case::from_json(&text).with_context(|| file.display().to_string())?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let options = Options::default().on_warning(|text| warn(text));
    let incident =
        explore::repeat(&runtime, setup, &scratch.path().join("calls.trace"), options, &case);
    runtime.shutdown_background();
    if let Some((kind, component)) = incident? {
        bail!(Exit(1, format!("{} {} again", printable(&component), describe(kind))));
    }
    note("the request was answered, and nothing crashed");
    Ok(())
}

/// Warns of each entry operation that never answered with `OK`.
fn warn_of_refusals(model: &Model) {
    let ok = Expr::from(Status::OK).to_string();
    for entry in model.behaviours.iter().filter(|behaviour| behaviour.outside_rate > 0.0) {
        let mut statuses = Vec::new();
        for step in entry.walk() {
            if let Action::Return { status, .. } = &step.action {
                statuses.push(status.rule.to_string());
            }
        }
        if !statuses.iter().any(|status| status.contains(&ok)) {
            let label = model.label(&entry.operation);
            let statuses = statuses.join(" or ");
            let advice =
                "`seffer drive` prints its reason, and `fields` or `drive.metadata` may help";
            warn(format_args!("{label} answered every request with {statuses}; {advice}"));
        }
    }
}

/// Saves `content` as `MODEL.NAME.EXTENSION`. Such a file cannot be told from a user's, so a name
/// that is taken gets a number.
fn save(model: &Path, name: &str, extension: &str, content: &[u8]) -> Result<PathBuf> {
    let mut path = model.with_extension(format!("{name}.{extension}"));
    let mut number = 1;
    loop {
        match File::create_new(&path).and_then(|mut file| file.write_all(content)) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error).context(format!("cannot write {}", path.display())),
        }
        path = model.with_extension(format!("{name}-{number}.{extension}"));
    }
}

fn describe(kind: IncidentKind) -> &'static str {
    match kind {
        IncidentKind::Crash => "crashed",
        IncidentKind::Hang => "gave no answer within the `timeout` of [drive]",
    }
}

fn report(
    incident: &Incident,
    nth: usize,
    config: &Path,
    model: &Path,
    has_model: bool,
) -> Result<()> {
    let Incident { kind, component, description, case } = incident;
    let config = files::quoted(config);
    let request = save(model, "request", "bin", &case.request())?;
    let command = if case.has_answers() {
        let saved = save(model, "case", "json", case.to_json().as_bytes())?;
        format!("seffer explore {config} --replay {}", files::quoted(&saved))
    } else {
        format!("seffer drive {config} --requests {}", files::quoted(&request))
    };
    let model = if has_model {
        format!("the model so far is in {}", model.display())
    } else {
        "there is no model yet".into()
    };
    let mut lines =
        vec![format!("{component} {} on request {nth}: {description}", describe(*kind))];
    lines.extend(incident.last_answers().iter().map(|answer| format!("  {answer}")));
    lines.push(format!("send it again with `{command}`; {model}"));
    bail!(Exit(1, Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")))
}
