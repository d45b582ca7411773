//! `seffer demo` records the case study, learns its model, and tests two predictions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_files::TemporaryFolder;
use seffer_model::units::{bytes, count, number, seconds};
use seffer_model::{Behaviour, Detail, Model, Prediction, Question};
use seffer_model_export::OwnTime;
use seffer_testbed::demo::{Measured, Pace, record};
use seffer_testbed::fileshare::{FileShare, Workload};
use seffer_trace::Recording;
use tokio::runtime::Runtime;

use super::export::{Target, export};
use super::learn::learn;
use super::report::report;
use crate::console::{self, note};
use crate::files::{self, Output, OutputKind};
use crate::signals;
use crate::table::Table;

/// The predicted upload has this many files. The recorded ones have 1 to 8.
const LARGE_UPLOAD: usize = 200;
/// The uploads per second in the recording, which keep the system a little over half busy.
const RATE: f64 = 30.0;
/// The greatest rate is measured with this many users, who send this many uploads together.
const USERS: usize = 16;
const SATURATING_UPLOADS: u64 = 200;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for calls.trace, model.json, pcm/ and report.html
    #[arg(short, long, value_name = "DIR", default_value = "seffer-demo")]
    output: PathBuf,
    /// Replace those files even if they are not from an earlier demo, or have been edited
    #[arg(long)]
    force: bool,
    /// How many uploads to record
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    uploads: u32,
    /// Seeds the uploads and the searches
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let [trace, model_file, project, page] =
        ["calls.trace", "model.json", "pcm", "report.html"].map(|name| args.output.join(name));
    files::create_folder(&args.output)?;
    let no_inputs = None::<&Path>;
    Output::claim(&trace, OutputKind::RepeatableTrace, args.force, no_inputs)?;
    let model_output = Output::claim(&model_file, OutputKind::Model, args.force, no_inputs)?;
    let page_output = Output::claim(&page, OutputKind::Report, args.force, no_inputs)?;
    for path in [&trace, &model_file] {
        ensure!(
            args.force || !is_of_another_service(path),
            "{} is not from an earlier demo; choose another folder, or replace it with --force",
            path.display()
        );
    }
    signals::clean_up_before_dying()?;
    let scratch = TemporaryFolder::new().context("cannot make a temporary folder")?;
    let runtime = Runtime::new()?;
    let mut workload = Workload::new(args.seed);

    let uploads = count(args.uploads.into(), "upload");
    note(format_args!("recording {uploads} to a file-sharing service on loopback"));
    let uploads = console::progress("uploading", args.uploads.into()).wrap_iter(0..args.uploads);
    let uploads = uploads.map(|_| workload.upload());
    runtime.block_on(record(scratch.path(), &trace, uploads, Pace::Rate(RATE, args.seed)))?;
    note("learning its behaviour from the calls alone");
    let model = learn(std::slice::from_ref(&trace), &[], model_output, args.seed)?;
    let target = Target { path: &project, source: &model_file, force: args.force };
    export(&model, OwnTime::Delay, &target)?;
    report(&model, &model_file, page_output, args.seed)?;
    console::print(format_args!("\n{}\n", model.show(Detail::Outline)))?;

    let prediction = test_prediction(&model, &runtime, scratch.path(), args.seed)?;
    let doubts = test_capacity(&model, &runtime, scratch.path(), args.seed)?;

    note("");
    prediction.warnings.iter().chain(&doubts).for_each(console::warn);
    let written = format!("{}, {}", trace.display(), model_file.display());
    note(format_args!("wrote {written} and the Palladio project {}", project.display()));
    let predict = format!("seffer predict {} {}", files::quoted(&model_file), FileShare::METHOD);
    note(format_args!("try: {predict} --set 'len(files[])=2000000'"));
    note(format_args!("and: {predict} --rate 10..100 --set 'workers(LargeStorage)=3'"));
    Ok(console::print(format_args!("\nthe report, for a browser: {}\n", page.display()))?)
}

/// Predicts a large upload, then makes it, and prints the two side by side.
fn test_prediction(
    model: &Model,
    runtime: &Runtime,
    scratch: &Path,
    seed: u64,
) -> Result<Prediction> {
    // The services start afresh and know none of the recorded files, so the upload has new ones.
    let upload = Workload::new(!seed).upload_of(LARGE_UPLOAD);
    let behaviour = model.find(FileShare::METHOD)?;
    let request = model.schema.characterise(model.types(&behaviour.operation).0, &upload.encode());
    let mut question = Question::new(behaviour.operation.clone()).with_request(request);
    question.seed = seed;
    let prediction = model.predict(&question)?;
    let trace = scratch.join("check.trace");
    runtime.block_on(record(scratch, &trace, [upload].into_iter(), Pace::Users(1)))?;
    let measured = Measured::from(&Recording::read(&trace)?);
    console::print(side_by_side(behaviour, &prediction, &measured))?;
    Ok(prediction)
}

/// Predicts the greatest rate, then saturates the system, and prints both. Returns the doubts.
fn test_capacity(
    model: &Model,
    runtime: &Runtime,
    scratch: &Path,
    seed: u64,
) -> Result<Vec<String>> {
    let mut question = Question::new(model.find(FileShare::METHOD)?.operation.clone());
    question.seed = seed;
    let simulation = model.simulation(&question)?;
    let capacity = simulation.capacity();
    if capacity.greatest.is_none() {
        console::print(format_args!("\ncapacity: {capacity}; more uploads would show one\n"))?;
        return Ok(Vec::new());
    }
    console::print(format_args!("\ncapacity predicted: {capacity}\n"))?;
    let mut workload = Workload::new(seed.wrapping_add(1));
    let bar = console::progress("uploading", SATURATING_UPLOADS);
    let uploads = bar.wrap_iter(0..SATURATING_UPLOADS).map(|_| workload.upload());
    let trace = scratch.join("check.trace");
    runtime.block_on(record(scratch, &trace, uploads, Pace::Users(USERS)))?;
    drop(bar);
    let rate = number(Measured::from(&Recording::read(&trace)?).rate);
    console::print(format_args!("capacity measured:  {rate} a second, with {USERS} users\n"))?;
    Ok(simulation.warnings().to_vec())
}

/// Users give their own traces and models the same names as the demo does, so the content decides.
fn is_of_another_service(path: &Path) -> bool {
    let Ok(mut trace) = seffer_spans::open(&[path]) else {
        return files::read_model(path).is_ok_and(|model| model.find(FileShare::METHOD).is_err());
    };
    // The taps are declared before the first call.
    trace.next();
    trace.taps().first().is_none_or(|tap| *tap.callee != *FileShare::NAME)
}

fn side_by_side(upload: &Behaviour, prediction: &Prediction, measured: &Measured) -> Table {
    let mut table = Table::new(1);
    let title = format!("an upload of {LARGE_UPLOAD} files");
    table.row([&title, "calls predicted", "measured", "  bytes predicted", "measured"]);
    let called = upload.calls().map(|call| &call.operation);
    let mut operations = Vec::new();
    for operation in called.chain(measured.operations.keys()) {
        if !operations.contains(&operation) {
            operations.push(operation);
            let load = prediction.operations.get(operation).copied().unwrap_or_default();
            let (calls, sent) = measured.operations.get(operation).copied().unwrap_or_default();
            let name = format!("{}/{}", operation.short_service(), operation.short_method());
            let predicted_bytes = bytes(load.request_bytes);
            table.row([name, number(load.calls), calls.to_string(), predicted_bytes, bytes(sent)]);
        }
    }
    table.row(["response time".to_owned(), seconds(prediction.seconds), seconds(measured.seconds)]);
    table
}
