//! `seffer check`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use seffer_learner::check::{Change, Judgement, Outcome};
use seffer_model::Model;
use seffer_model::units::{count, number, seconds};
use serde_json::{Value, json};

use crate::console::{self, warn};
use crate::{Exit, files, traces};

const FAILED: u8 = 1;
/// Without a tolerance, own time that is off by this share is reported.
const DRIFT: f64 = 0.25;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// Fresh traces of the same system
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Let fewer calls, bytes and errors, and shorter times, pass
    #[arg(long)]
    allow_fewer: bool,
    /// Fail if an operation's own time is off by more than this, such as 0.2 or 20%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    time_tolerance: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Seeds the replay of what a model leaves to chance
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest, 100.0));
    let share = number.trim().parse().ok().filter(|share: &f64| *share > 0.0 && share.is_finite());
    share.map(|share| share / whole).ok_or("expected a share such as 0.2 or 20%")
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let learner = traces::read(&args.traces, args.seed)?;
    let bar = console::progress("checking", 0);
    let outcome = learner.check(&model, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    let verdict = Verdict { args: &args, model: &model, outcome: &outcome };
    let failure = verdict.failure();
    let printed = console::print(if args.json {
        format!("{}\n", verdict.json(failure.as_deref()))
    } else {
        verdict.text(failure.is_none())
    });
    verdict.warnings().iter().for_each(warn);
    // A reader that has left must not turn a failure into a pass.
    ensure!(failure.is_none(), Exit(FAILED, failure.unwrap_or_default()));
    Ok(printed?)
}

struct Verdict<'a> {
    args: &'a Args,
    model: &'a Model,
    outcome: &'a Outcome,
}

impl Verdict<'_> {
    fn executions(&self) -> u64 {
        self.outcome.operations.iter().map(|judgement| judgement.executions).sum()
    }

    fn fails(&self, change: &Change) -> bool {
        !(self.args.allow_fewer && change.is_fewer)
    }

    /// Whether own time has drifted, and if so whether that fails the check.
    fn drift(&self, judgement: &Judgement) -> Option<bool> {
        let off = judgement.seconds - judgement.expected_seconds;
        let limit = self.args.time_tolerance.unwrap_or(DRIFT) * judgement.expected_seconds;
        let is_allowed = self.args.time_tolerance.is_none() || self.args.allow_fewer && off < 0.0;
        (off.abs() > limit).then_some(!is_allowed)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for judgement in &self.outcome.operations {
            let label = self.model.label(&judgement.operation);
            warnings.extend(judgement.warnings.iter().map(|text| format!("{label}: {text}")));
        }
        warnings
    }

    fn failure(&self) -> Option<String> {
        let fails = |judgement: &&Judgement| {
            judgement.changes.iter().any(|change| self.fails(change))
                || self.drift(judgement) == Some(true)
        };
        let changed = self.outcome.operations.iter().filter(fails).count() as u64;
        if changed > 0 {
            let changed = count(changed, "operation");
            return Some(format!("{changed} changed; if that is intended, learn the model anew"));
        }
        self.lack_of_evidence()
    }

    /// Why the traces cannot show that nothing has changed, if they cannot.
    fn lack_of_evidence(&self) -> Option<String> {
        let all = &self.outcome.operations;
        let mut entries: Vec<&Judgement> =
            all.iter().filter(|judgement| judgement.is_entry).collect();
        // A system that only timers drive has no entry.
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

    fn text(&self, passed: bool) -> String {
        let mut text = String::new();
        for judgement in &self.outcome.operations {
            let lines = self.lines(judgement);
            if !lines.is_empty() {
                text += &format!(
                    "{}\n  {}\n",
                    self.model.label(&judgement.operation),
                    lines.join("\n  ")
                );
            }
        }
        for operation in &self.outcome.unknown {
            text += &format!("{}\n  not in the model\n", self.model.label(operation));
        }
        if passed {
            text += &format!("passed, on {}\n", count(self.executions(), "execution"));
        }
        text
    }

    fn lines(&self, judgement: &Judgement) -> Vec<String> {
        let Judgement { executions, expected_seconds, .. } = *judgement;
        if judgement.recorded == 0 {
            return vec!["not exercised".into()];
        }
        let mut lines = Vec::new();
        if !judgement.is_conclusive() && judgement.changes.is_empty() {
            lines.push(format!("not judged: {}", shortfall(judgement)));
        }
        if executions == 0 {
            return lines;
        }
        for change @ Change { subject, was, now, .. } in &judgement.changes {
            let verdict = if self.fails(change) { "changed" } else { "fewer" };
            lines.push(format!("{verdict}: {subject}: was {was}, now {now}"));
            let basis = match change.differing {
                0 => format!("over {}", count(executions, "execution")),
                differing => format!("{differing} of {} differ", count(executions, "execution")),
            };
            let [expected, seen] = [change.expected, change.seen].map(number);
            lines.push(format!("  {seen} per execution where {expected} was expected; {basis}"));
        }
        if let Some(fails) = self.drift(judgement) {
            let [was, now] = [expected_seconds, judgement.seconds].map(seconds);
            let verdict = if fails { "changed" } else { "drift" };
            lines.push(format!("{verdict}: own time: was {was}, now {now}"));
        }
        lines.extend(judgement.not_exercised.iter().map(|part| format!("not exercised: {part}")));
        lines
    }

    fn json(&self, failure: Option<&str>) -> Value {
        let change = |change: &Change| {
            let Change { subject, was, now, expected, seen, differing, .. } = change;
            json!({"subject": subject, "was": was, "now": now, "expected": expected, "seen": seen, "differing": differing, "fails": self.fails(change)})
        };
        let operation = |judgement: &Judgement| {
            let fails = self.drift(judgement) == Some(true);
            json!({
                "operation": self.model.label(&judgement.operation),
                "executions": judgement.executions,
                "left_out": judgement.left_out,
                "judged": judgement.is_conclusive(),
                "needed": judgement.needed,
                "changes": judgement.changes.iter().map(change).collect::<Value>(),
                "not_exercised": judgement.not_exercised,
                "own_time": {"expected": judgement.expected_seconds, "seen": judgement.seconds, "fails": fails},
            })
        };
        let Outcome { operations, unknown, .. } = self.outcome;
        json!({
            "passed": failure.is_none(),
            "reason": failure,
            "warnings": self.warnings(),
            "operations": operations.iter().map(operation).collect::<Value>(),
            "not_in_model": unknown.iter().map(|id| self.model.label(id)).collect::<Value>(),
        })
    }
}

/// Why an operation's executions cannot show a doubling.
fn shortfall(judgement: &Judgement) -> String {
    let executions = count(judgement.executions, "execution");
    match judgement.needed {
        _ if judgement.executions == 0 => "all its executions were left out".to_owned(),
        Some(needed) if judgement.needs_larger_model => format!(
            "to show a doubling of its calls it needs {needed} executions, in the model as well; learn \
             that from a longer recording"
        ),
        Some(needed) => {
            format!("it has {executions}, and needs {needed} to show a regression")
        }
        None => format!("none of its {executions} should make a call; send requests that do"),
    }
}
