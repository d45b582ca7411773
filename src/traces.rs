//! Reads the traces that `learn` and `check` are given.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seffer_learner::{InferenceSummary, Learner, TraceSummary};
use seffer_model::units::count;
use seffer_model::{Model, matches_pattern};
use seffer_proto::{OperationId, Schema, printable};
use seffer_trace::file::Scanner;
use seffer_trace::{CallId, Form, Reader};

use crate::console::{self, note, warn};

/// A note names at most so many of the operations that are left out.
const MAX_NAMED: usize = 5;

/// Reads all `traces` into a learner, and warns of what they lack. The operations that have a part
/// of their name in `ignore` are left out.
pub(crate) fn read(traces: &[PathBuf], ignore: &[String], seed: u64) -> Result<Learner> {
    let (learner, ignored) = read_into(Learner::new(seed).ignoring(ignore), traces, None)?;
    for part in ignore {
        let mut matching = Vec::from_iter(ignored.iter().filter(|it| matches_pattern(it, part)));
        let all = count(matching.len() as u64, "operation");
        ensure!(
            !matching.is_empty(),
            "--ignore {part}: no operation has that in its name; `seffer inspect` lists them"
        );
        let more = if matching.len() > MAX_NAMED { ", …" } else { "" };
        matching.truncate(MAX_NAMED);
        let names = Vec::from_iter(matching.iter().map(|it| printable(&it.method)));
        note(format_args!("left out {all} for --ignore {part}: {}{more}", names.join(", ")));
    }
    Ok(learner)
}

/// Reads `traces` as those of `model` were read: without the operations that it ignores, and with
/// inferred types that fit its schema.
pub(crate) fn read_to_fit(traces: &[PathBuf], model: &Model, seed: u64) -> Result<Learner> {
    Ok(read_into(Learner::new(seed).ignoring(&model.ignored), traces, Some(&model.schema))?.0)
}

/// Also returns the operations that `learner` has ignored.
fn read_into(
    mut learner: Learner,
    traces: &[PathBuf],
    known: Option<&Schema>,
) -> Result<(Learner, BTreeSet<OperationId>)> {
    let (pipes, files): (Vec<&Path>, Vec<_>) =
        traces.iter().map(PathBuf::as_path).partition(|trace| is_pipe(trace));
    // A misspelt name should be reported before a long trace is read.
    for file in &files {
        Form::of(file)?;
    }
    let mut groups = seffer_spans::groups(&files)?;
    groups.extend(pipes.into_iter().map(|pipe| vec![pipe]));

    let mut readers: Vec<_> = groups.iter().map(|group| open(group)).collect::<Result<_>>()?;
    if known.is_some() || readers.len() > 1 {
        agree_on_types(
            readers.iter_mut().map(|(_, reader)| reader.inferred_schema()).collect(),
            known,
        );
    }

    let mut ignored = BTreeSet::new();
    let mut earlier: Vec<(String, Schema, Option<CallId>)> = Vec::new();
    for (name, mut reader) in readers {
        let bar = console::byte_progress(reader.length());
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
        ignored.extend(summary.ignored);
    }
    Ok((learner, ignored))
}

/// Opens traces that were recorded side by side as one, and returns its name with its reader.
fn open(group: &[&Path]) -> Result<(String, Reader)> {
    let names: Vec<_> = group.iter().map(|trace| trace.display().to_string()).collect();
    let name = names.join(" + ");
    let bar = console::byte_progress(0).with_message(format!("opening {name}"));
    bar.tick();
    let reader = match group {
        [trace] if is_pipe(trace) => open_pipe(trace)?,
        _ => seffer_spans::open(group)?,
    };
    Ok((name, reader))
}

/// A parameter that has only one value in one recording may be a list in another.
fn agree_on_types(inferred: Vec<&mut Schema>, known: Option<&Schema>) {
    let mut common = known.cloned().unwrap_or_default();
    for schema in &inferred {
        common.widen(schema);
        common.merge(schema);
    }
    for schema in inferred {
        schema.widen(&common);
    }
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
