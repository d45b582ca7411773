//! `seffer check`: compares a model with fresh traces, and fails if behaviour has changed.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use seffer_learner::check::{Change, CheckResult, OperationCheck};
use seffer_model::Model;
use seffer_model::units::{count, number, seconds};
use serde_json::{Value, json};

use crate::{Exit, console, files, flags, traces, warnings};

const CHECK_FAILED: u8 = 1;
/// Without `--time-tolerance`, own time that is off by more than this share is only reported.
const REPORTED_DRIFT: f64 = 0.25;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// Fresh traces of the same system
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Do not fail if there are fewer calls, bytes or errors, or if times are shorter
    #[arg(long)]
    allow_fewer: bool,
    /// Fail if an operation's own time, without its calls, is off by more than this, such as 0.2 or 20%
    #[arg(long, value_name = "SHARE", value_parser = flags::parse_share)]
    time_tolerance: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The seed for replaying what the model leaves to chance
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let learner = traces::read_to_fit(&args.traces, &model, args.seed)?;
    let outcome = learner.check(&model, console::progress_callback("checking"))?;
    let report = CheckReport { args, model, outcome };
    let text =
        if report.args.json { format!("{}\n", report.to_json()) } else { report.to_string() };
    warnings::print_plain(&report.warnings());
    let printed = console::print(text);
    // A closed pipe counts as success, so a failure must be returned first.
    if let Some(reason) = report.failure() {
        bail!(Exit(CHECK_FAILED, reason));
    }
    Ok(printed?)
}

/// Decides by the user's flags whether a check has passed, and presents it as text or as JSON.
struct CheckReport {
    args: Args,
    model: Model,
    outcome: CheckResult,
}

impl CheckReport {
    fn change_fails(&self, change: &Change) -> bool {
        !(self.args.allow_fewer && change.is_fewer)
    }

    fn has_drifted(&self, judgement: &OperationCheck) -> bool {
        let OperationCheck { seconds, expected_seconds, .. } = judgement;
        let tolerance = self.args.time_tolerance.unwrap_or(REPORTED_DRIFT);
        (seconds - expected_seconds).abs() > tolerance * expected_seconds
    }

    fn drift_fails(&self, judgement: &OperationCheck) -> bool {
        let is_allowed = self.args.allow_fewer && judgement.seconds < judgement.expected_seconds;
        self.args.time_tolerance.is_some() && self.has_drifted(judgement) && !is_allowed
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for judgement in &self.outcome.operations {
            let label = self.model.abbreviated_label(&judgement.operation);
            warnings.extend(judgement.warnings.iter().map(|text| format!("{label}: {text}")));
        }
        warnings
    }

    /// Says why the check has failed, if it has.
    fn failure(&self) -> Option<String> {
        let fails = |judgement: &&OperationCheck| {
            judgement.changes.iter().any(|change| self.change_fails(change))
                || self.drift_fails(judgement)
        };
        let changed = self.outcome.operations.iter().filter(fails).count() as u64;
        if changed > 0 {
            let changed = count(changed, "operation");
            return Some(format!("{changed} changed; if that is intended, learn the model again"));
        }
        self.lack_of_evidence()
    }

    /// Says why the traces cannot show that nothing has changed, if they cannot.
    fn lack_of_evidence(&self) -> Option<String> {
        let all = &self.outcome.operations;
        let mut entries: Vec<&OperationCheck> =
            all.iter().filter(|judgement| judgement.is_entry).collect();
        // A system that is driven only by timers has no entry operation.
        if entries.is_empty() {
            entries.extend(all);
        }
        let recorded: u64 = entries.iter().map(|entry| entry.recorded).sum();
        let left_out: u64 = entries.iter().map(|entry| entry.left_out).sum();
        if recorded == 0 {
            Some(
                "nothing could be judged: the traces have no request to the model's operations; \
                 record with the model's taps, and send requests through them"
                    .into(),
            )
        } else if 2 * left_out > recorded {
            let recorded = count(recorded, "request");
            Some(format!(
                "too little could be judged: {left_out} of {recorded} were left out, as the warnings say"
            ))
        } else if !entries.iter().any(|entry| entry.is_conclusive()) {
            Some(
                "too little could be judged: no entry operation has enough executions to show a \
                 doubling of its calls; see how many each needs"
                    .into(),
            )
        } else {
            None
        }
    }

    /// The lines below the name of an operation.
    fn lines(&self, judgement: &OperationCheck) -> Vec<String> {
        let OperationCheck { executions, expected_seconds, .. } = *judgement;
        if judgement.recorded == 0 {
            return vec!["not exercised".into()];
        }
        let mut lines = Vec::new();
        if !judgement.is_conclusive() && judgement.changes.is_empty() {
            lines.push(format!("not judged: {}", why_inconclusive(judgement)));
        }
        if executions == 0 {
            return lines;
        }
        for change @ Change { subject, was, now, .. } in &judgement.changes {
            let label = if self.change_fails(change) { "changed" } else { "fewer" };
            lines.push(format!("{label}: {subject}: was {was}, now {now}"));
            let basis = match change.differing {
                0 => format!("over {}", count(executions, "execution")),
                differing => format!("{differing} of {} differ", count(executions, "execution")),
            };
            let [expected, seen] = [change.expected, change.seen].map(number);
            lines.push(format!("  {seen} per execution where {expected} was expected; {basis}"));
        }
        if self.has_drifted(judgement) {
            let [was, now] = [expected_seconds, judgement.seconds].map(seconds);
            let label = if self.drift_fails(judgement) { "changed" } else { "drift" };
            lines.push(format!("{label}: own time: was {was}, now {now}"));
        }
        lines.extend(judgement.not_exercised.iter().map(|part| format!("not exercised: {part}")));
        lines
    }

    fn to_json(&self) -> Value {
        let change = |change: &Change| {
            json!({
                "subject": change.subject,
                "was": change.was,
                "now": change.now,
                "expected": change.expected,
                "seen": change.seen,
                "differing": change.differing,
                "fails": self.change_fails(change),
            })
        };
        let operation = |judgement: &OperationCheck| {
            let OperationCheck { expected_seconds, seconds, .. } = judgement;
            let fails = self.drift_fails(judgement);
            json!({
                "operation": self.model.label(&judgement.operation),
                "executions": judgement.executions,
                "left_out": judgement.left_out,
                "judged": judgement.is_conclusive(),
                "needed": judgement.needed,
                "changes": judgement.changes.iter().map(change).collect::<Value>(),
                "not_exercised": judgement.not_exercised,
                "own_time": {"expected": expected_seconds, "seen": seconds, "fails": fails},
            })
        };
        let failure = self.failure();
        let CheckResult { operations, unknown, .. } = &self.outcome;
        json!({
            "passed": failure.is_none(),
            "reason": failure,
            "warnings": self.warnings(),
            "operations": operations.iter().map(operation).collect::<Value>(),
            "not_in_model": unknown.iter().map(|id| self.model.label(id)).collect::<Value>(),
        })
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CheckResult { operations, unknown, .. } = &self.outcome;
        for judgement in operations {
            let lines = self.lines(judgement);
            if !lines.is_empty() {
                let label = self.model.abbreviated_label(&judgement.operation);
                writeln!(f, "{label}\n  {}", lines.join("\n  "))?;
            }
        }
        for operation in unknown {
            writeln!(f, "{}\n  not in the model", self.model.abbreviated_label(operation))?;
        }
        if self.failure().is_none() {
            let executions = operations.iter().map(|judgement| judgement.executions).sum();
            writeln!(f, "passed, on {}", count(executions, "execution"))?;
        }
        Ok(())
    }
}

/// Says why an operation's executions could not show a doubling of its calls.
fn why_inconclusive(judgement: &OperationCheck) -> String {
    let executions = count(judgement.executions, "execution");
    match judgement.needed {
        _ if judgement.executions == 0 => "all its executions were left out".to_owned(),
        Some(needed) if judgement.needs_larger_model => format!(
            "to show a doubling of its calls it needs {needed} executions, in the model as well; learn \
             that from a longer recording"
        ),
        Some(needed) => format!("it has {executions}, and needs {needed} to show a regression"),
        None => format!("none of its {executions} should make a call; send requests that do"),
    }
}
