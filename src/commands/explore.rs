//! `seffer explore`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use seffer_agent::Options;
use seffer_model::{Action, Model};
use seffer_proto::printable;
use seffer_testbed::Setup;
use seffer_testbed::explore::strategy::Exploration;
use seffer_testbed::explore::{self, Ending, Fault, Incident, Limits, Outcome};
use tokio::runtime::Runtime;

use crate::console::{note, warn};
use crate::files::{self, Kind, Output};
use crate::units::count;
use crate::{Exit, signals};

#[derive(clap::Args)]
#[command(after_help = "Example: seffer explore seffer.toml -o model.json --calls 200")]
pub(crate) struct Args {
    /// A TOML file with the taps, and a [[workload]] for each operation to explore
    config: PathBuf,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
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
    let threads =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let setup = threads.block_on(Setup::load(&args.config, None, None))?;
    setup.warnings.iter().for_each(warn);
    let (trace, kind) = match &args.trace {
        Some(trace) => (trace.clone(), Kind::Trace),
        None => (args.output.with_extension("explore.trace"), Kind::RepeatableTrace),
    };
    Output::check(&trace, kind, args.force, setup.inputs())?;
    let output = Output::claim(&args.output, Kind::Model, args.force, setup.inputs())?;
    let name = args.output.display();
    ensure!(
        files::location(&trace) != files::location(&args.output),
        "{name} is the trace; name another file for the model"
    );
    let Outcome { model, requests, ending, .. } = explore(threads, setup, &args, &trace)?;
    let sent = count(requests as u64, "request");
    if let Some(model) = &model {
        output.write(&model.to_json())?;
        warn_of_refusals(model);
    }
    match ending {
        Ending::Incident(incident) => return report(&incident, requests, &args, model.is_some()),
        _ if model.is_none() => {
            bail!("stopped before any request was answered, so there is no model")
        }
        Ending::Settled => note(format_args!("the model has stopped changing after {sent}")),
        Ending::Spent => {
            warn(format_args!("the model was still changing after {sent}; allow more with --calls"))
        }
        _ => warn(format_args!("stopped after {sent}, while the model was still changing")),
    }
    note(format_args!(
        "the calls are in {}; read the model with `seffer show {name}`",
        trace.display()
    ));
    Ok(())
}

fn explore(threads: Runtime, setup: Setup, args: &Args, trace: &Path) -> Result<Outcome> {
    let mut limits = Limits::default();
    (limits.calls, limits.seed) = (args.calls as usize, args.seed);
    let stop = limits.stop.clone();
    let interruption = threads.block_on(async { signals::interruption() })?;
    threads.spawn(async move {
        interruption.await;
        note("stopping once this request is answered, or `drive.timeout` is over");
        stop.store(true, Ordering::Relaxed);
    });
    let options = Options::default().overwrite(true).on_warning(|text| warn(text));
    let outcome = explore::run(
        &threads,
        setup,
        trace,
        options,
        &limits,
        |Exploration { model, requests, .. }| {
            let sites =
                model.behaviours.iter().map(|behaviour| behaviour.calls().count() as u64).sum();
            note(format_args!(
                "{} of at most {}: {} found",
                count(*requests as u64, "request"),
                args.calls,
                count(sites, "call site")
            ));
        },
    );
    threads.shutdown_background();
    Ok(outcome?)
}

fn warn_of_refusals(model: &Model) {
    for entry in model.behaviours.iter().filter(|behaviour| behaviour.outside_rate > 0.0) {
        let statuses = Vec::from_iter(entry.walk().filter_map(|step| match &step.action {
            Action::Return { status, .. } => Some(status.rule.to_string()),
            _ => None,
        }));
        if !statuses.iter().any(|status| status.contains("\"OK\"")) {
            warn(format_args!(
                "{} answered every request with {}; `seffer drive` prints its reason, and `fields` or `drive.metadata` may help",
                model.label(&entry.operation),
                statuses.join(" or ")
            ));
        }
    }
}

/// Nothing marks a file as a saved request, so none is replaced: the name gets a number instead.
fn save_request(model: &Path, body: &[u8]) -> Result<PathBuf> {
    let (mut path, mut number) = (model.with_extension("request.bin"), 1);
    loop {
        match File::create_new(&path).and_then(|mut file| file.write_all(body)) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error).context(format!("cannot write {}", path.display())),
        }
        path = model.with_extension(format!("request-{number}.bin"));
    }
}

fn report(incident: &Incident, nth: usize, args: &Args, has_model: bool) -> Result<()> {
    let (output, config) = (&args.output, args.config.display());
    let Incident { fault, component, method, description, body, .. } = incident;
    let saved = save_request(output, body)?;
    let what = match fault {
        Fault::Crashed => "crashed",
        Fault::Hung => "gave no answer within the `timeout` of [drive]",
    };
    let model = if has_model {
        format!("the model so far is in {}", output.display())
    } else {
        "there is no model yet".into()
    };
    let request = format!("{component} {what} on request {nth}: {method} {description}");
    let request = printable(&request);
    bail!(Exit(
        1,
        format!(
            "{request}\n\
             send it again with `seffer drive {config} --requests {}`; {model}",
            saved.display()
        )
    ))
}
