//! `seffer learn`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seffer_learner::Learner;
use seffer_model::Model;
use seffer_model::units::count;
use seffer_proto::{CallId, Recording, Schema};

use crate::console::{self, note, warn};
use crate::files::{self, Pending};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Traces that `seffer record` wrote
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Seeds the searches; the same traces and seed give the same model
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = learn(&args.traces, &args.output, args.seed)?;
    let executions = model.behaviours.iter().map(|behaviour| behaviour.executions).sum();
    let (operations, name) = (model.behaviours.len() as u64, args.output.display());
    note(format_args!(
        "learned {} from {}; read them with `seffer show {name}`",
        count(operations, "operation"),
        count(executions, "execution"),
    ));
    Ok(())
}

/// Learns a model, writes it to `output`, and warns of what weakens it.
pub(super) fn learn(traces: &[PathBuf], output: &Path, seed: u64) -> Result<Model> {
    ensure!(
        !files::is_trace(output),
        "{} is a trace; name another file for the model",
        output.display()
    );
    drop(Pending::create(output)?);
    let learner = read(traces, seed)?;
    let bar = console::progress("learning", 0);
    let model = learner.learn(|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    drop(bar);
    let names: Vec<_> = traces.iter().map(|trace| trace.display().to_string()).collect();
    let model = model.with_context(|| format!("cannot learn from {}", names.join(", ")))?;
    Pending::create(output)?.fill(&model.to_json())?.commit()?;

    for behaviour in &model.behaviours {
        let label = model.label(&behaviour.operation);
        behaviour.warnings.iter().for_each(|warning| warn(format_args!("{label}: {warning}")));
        if behaviour.left_out * 10 > behaviour.executions {
            warn(format_args!(
                "{label}: {} of {} were left out, as they overlap others without context or a gap \
                 in the trace; set one_at_a_time on its tap, or have the service hand on `baggage`",
                behaviour.left_out,
                count(behaviour.left_out + behaviour.executions, "execution"),
            ));
        }
    }
    Ok(model)
}

/// A learner that has all of `traces`, with warnings of what they lack.
pub(super) fn read(traces: &[PathBuf], seed: u64) -> Result<Learner> {
    let mut learner = Learner::new(seed);
    let mut earlier = Vec::new();
    for trace in traces {
        let recording = Recording::read(trace)?;
        let source = Source {
            trace,
            schema: recording.schema.clone(),
            first_call: recording.calls.first().map(|call| call.id),
        };
        earlier.iter().try_for_each(|other| source.fits_with(other))?;
        earlier.push(source);
        warn_of_losses(trace, &recording);
        learner.add(recording);
    }
    Ok(learner)
}

/// What decides whether traces can be learned together.
struct Source<'a> {
    trace: &'a Path,
    schema: Schema,
    first_call: Option<CallId>,
}

impl Source<'_> {
    fn fits_with(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (self.trace.display(), other.trace.display());
        ensure!(
            self.first_call.is_none() || self.first_call != other.first_call,
            "{theirs} and {ours} hold the same recording; name it once"
        );
        for (name, shape) in &self.schema.messages {
            let known = other.schema.messages.get(name).map_or(&[][..], |shape| &shape.fields);
            let clash = shape.fields.iter().find(|field| {
                known.iter().any(|known| {
                    let is_same = known.name == field.name
                        && known.shape == field.shape
                        && known.label.is_list() == field.label.is_list();
                    (known.name == field.name || known.number == field.number) && !is_same
                })
            });
            if let Some(field) = clash {
                bail!(
                    "{theirs} and {ours} disagree on the field {name}.{}; learn them apart",
                    field.name
                );
            }
        }
        Ok(())
    }
}

fn warn_of_losses(trace: &Path, recording: &Recording) {
    recording.problems.iter().for_each(warn);
    let lost: u64 = recording.gaps.iter().map(|gap| gap.lost).sum();
    if lost > 0 {
        let (name, lost) = (trace.display(), count(lost, "call"));
        warn(format_args!("{name} lacks {lost}; the executions around them are left out"));
    }
    for (caller, callee) in recording.taps.iter().filter(|_| !recording.calls.is_empty()) {
        let passed = |call: &seffer_proto::Call| {
            call.caller == *caller && call.operation.component == *callee
        };
        if let Some(caller) = caller.as_ref().filter(|_| !recording.calls.iter().any(passed)) {
            warn(format_args!(
                "{}: the tap {caller} -> {callee} saw no call, so the model has none; check that \
                 {caller} does not go round it",
                trace.display()
            ));
        }
    }
}
