//! `seffer findings`: what is slow or will not scale.

use std::path::PathBuf;

use anyhow::Result;
use seffer_model::units::count;
use seffer_model::{Cost, Finding, Model, Topic};
use serde_json::{Value, json};

use crate::console::{self, warn};
use crate::files;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// Print one JSON object, with full names and with times in seconds
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let findings = find(&model);
    let warnings = blind_spots(&model);
    if args.json || findings.is_empty() {
        warnings.iter().for_each(warn);
    } else if !warnings.is_empty() {
        let doubts = count(warnings.len() as u64, "doubt");
        warn(format_args!("the model has {doubts} that may hide findings; `seffer show` has them"));
    }
    let text = if args.json {
        let findings = Value::from_iter(findings.iter().map(|finding| to_json(&model, finding)));
        format!("{}\n", json!({"findings": findings, "warnings": warnings}))
    } else if findings.is_empty() {
        "no findings\n".to_owned()
    } else {
        model.show_findings(&findings)
    };
    Ok(console::print(text)?)
}

/// The findings of `model`, with a progress bar meanwhile.
pub(super) fn find(model: &Model) -> Vec<Finding> {
    model.findings_with_progress(console::progress_callback("looking for findings"))
}

/// The doubts of the recording about what operations do, which may hide a finding.
fn blind_spots(model: &Model) -> Vec<String> {
    let of_each = model.behaviours.iter().flat_map(|behaviour| {
        let doubts = behaviour.doubts.iter().filter(|doubt| doubt.about == Topic::Steps);
        doubts.map(|doubt| model.warning(&behaviour.operation, doubt))
    });
    of_each.collect()
}

fn to_json(model: &Model, finding: &Finding) -> Value {
    // JSON has no infinity, so the seconds of a queue without end are null.
    let tenfold = finding.tenfold.as_ref().map(|then| {
        let Cost { seconds, share } = then.cost;
        json!({"input": then.input, "seconds": seconds, "share": share})
    });
    json!({
        "kind": finding.kind.key(),
        "component": finding.operation.component,
        "operation": (!finding.is_of_component).then(|| model.label(&finding.operation)),
        "calls": Value::from_iter(finding.calls.iter().map(|callee| model.label(callee))),
        "steps": finding.steps,
        "title": finding.title,
        "formula": finding.formula,
        "seconds": finding.now.seconds,
        "share": finding.now.share,
        "tenfold": tenfold,
        "saving_seconds": finding.saving,
        "evidence": finding.evidence,
        "advice": finding.advice,
        "warnings": finding.warnings,
    })
}
