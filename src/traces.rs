//! Reads the traces that `learn` and `check` are given.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seffer_learner::{InferenceSummary, Learner, TraceSummary};
use seffer_model::units::count;
use seffer_proto::Schema;
use seffer_trace::file::Scanner;
use seffer_trace::{CallId, Form, Reader};

use crate::console::{self, note, warn};

/// Reads all `traces` into a learner, and warns of what they lack.
pub(crate) fn read(traces: &[PathBuf], seed: u64) -> Result<Learner> {
    let (pipes, files): (Vec<&Path>, Vec<_>) =
        traces.iter().map(PathBuf::as_path).partition(|trace| is_pipe(trace));
    // A misspelt name should be reported before a long trace is read.
    for file in &files {
        Form::of(file)?;
    }
    let mut groups = seffer_spans::groups(&files)?;
    groups.extend(pipes.into_iter().map(|pipe| vec![pipe]));

    let mut learner = Learner::new(seed);
    let mut earlier: Vec<(String, Schema, Option<CallId>)> = Vec::new();
    for group in groups {
        let names: Vec<_> = group.iter().map(|trace| trace.display().to_string()).collect();
        let name = names.join(" + ");
        let bar = console::byte_progress(0).with_message(format!("opening {name}"));
        bar.tick();
        let mut reader = match group[..] {
            [trace] if is_pipe(trace) => open_pipe(trace)?,
            _ => seffer_spans::open(&group)?,
        };
        bar.set_length(reader.length());
        let summary = learner.read(&mut reader, |pass, bytes| {
            bar.set_message(format!("reading {name}, pass {pass}"));
            bar.set_position(bytes);
        })?;
        drop(bar);
        for (other, schema, first_call) in &earlier {
            ensure!(
                first_call.is_none() || *first_call != summary.first_call,
                "{other} and {name} hold the same recording; name it once"
            );
            if let Some(field) = reader.schema().conflicting_field(schema) {
                bail!("{other} and {name} disagree on the field {field}; learn them apart");
            }
        }
        warn_of_losses(&name, &reader, &summary);
        for (component, inferred) in &summary.inferred {
            note(format_args!("{component}: {}", describe_inference(*inferred)));
        }
        earlier.push((name, reader.schema().clone(), summary.first_call));
    }
    Ok(learner)
}

fn is_pipe(trace: &Path) -> bool {
    trace.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// A trace is read more than once, so a pipe is copied to a file.
fn open_pipe(trace: &Path) -> Result<Reader> {
    let failure = || {
        let folder = std::env::temp_dir();
        format!(
            "cannot copy {} into {} to read it; name a plain file",
            trace.display(),
            folder.display()
        )
    };
    let mut pipe = File::open(trace).with_context(|| format!("cannot read {}", trace.display()))?;
    let mut copy = tempfile::tempfile().with_context(failure)?;
    // A pipe that is not a trace may never end, so its beginning is checked first.
    io::copy(&mut (&mut pipe).take(64), &mut copy).with_context(failure)?;
    copy.rewind()?;
    Scanner::new(copy.try_clone()?, trace)?;
    copy.seek(SeekFrom::End(0))?;
    io::copy(&mut pipe, &mut copy).with_context(failure)?;
    copy.rewind()?;
    Ok(seffer_spans::open_file(copy, trace)?)
}

fn describe_inference(InferenceSummary { calls, executions, unsure }: InferenceSummary) -> String {
    let attributed = format!("attributed {} without context", count(calls, "call"));
    let all = count(executions, "execution");
    if unsure == 0 {
        return format!("{attributed}; sure of its {all}");
    }
    // The share is rounded down, so that it never reads as all.
    let sure = 100 * (executions - unsure) / executions;
    format!(
        "{attributed}; sure of {sure}% of its {all} (a lower load, or handing on `baggage`, would \
         settle the others)"
    )
}

fn warn_of_losses(name: &str, reader: &Reader, summary: &TraceSummary) {
    reader.problems().iter().for_each(warn);
    if summary.lost > 0 {
        let lost = count(summary.lost, "call");
        let bound = if reader.has_found_damage() { "at least " } else { "" };
        warn(format_args!("{name} lacks {bound}{lost}; the executions around them are left out"));
    }
    let taps: BTreeSet<_> =
        reader.taps().iter().map(|tap| (tap.caller.clone(), tap.callee.clone())).collect();
    for (caller, callee) in taps.difference(&summary.used_taps) {
        if let Some(caller) = caller
            && summary.first_call.is_some()
        {
            warn(format_args!(
                "{name}: the tap {caller} -> {callee} saw no call, so the model has none; check that \
                 {caller} does not go round it"
            ));
        }
    }
}
