//! `seffer demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_files::Scratch;
use seffer_model::units::{bytes, count, number, seconds};
use seffer_model::{Detail, Model, Prediction, Question};
use seffer_testbed::demo::{Measured, record};
use seffer_testbed::fileshare::{FileShare, Workload};
use seffer_trace::Reader;
use seffer_trace::Recording;

use super::export::{Target, export};
use super::learn::learn;
use super::report::report;
use crate::console::{self, note};
use crate::files::{self, Kind, Output};
use crate::signals;
use crate::table::Table;

/// The files in the upload that is predicted; the recorded ones have 1 to 8.
const LARGE_UPLOAD: usize = 200;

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
    Output::check(&trace, Kind::RepeatableTrace, args.force, no_inputs)?;
    let model_output = Output::claim(&model_file, Kind::Model, args.force, no_inputs)?;
    let page_output = Output::claim(&page, Kind::Report, args.force, no_inputs)?;
    for path in [&trace, &model_file] {
        ensure!(
            args.force || !is_of_another_service(path),
            "{} is not from an earlier demo; choose another folder, or replace it with --force",
            path.display()
        );
    }
    signals::clean_up_before_dying()?;
    let scratch = Scratch::new().context("cannot make a temporary folder")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let mut workload = Workload::new(args.seed);

    note(format_args!(
        "recording {} to a file-sharing service on loopback",
        count(args.uploads.into(), "upload")
    ));
    let uploads = console::progress("uploading", args.uploads.into()).wrap_iter(0..args.uploads);
    runtime.block_on(record(scratch.path(), &trace, uploads.map(|_| workload.upload())))?;
    note("learning its behaviour from the calls alone");
    let model = learn(std::slice::from_ref(&trace), model_output, args.seed)?;
    let target = Target { path: &project, source: &model_file, force: args.force };
    export(&model, &Default::default(), &target)?;
    report(&model, &model_file, page_output, args.seed)?;
    console::print(format_args!("\n{}\n", model.show(Detail::Outline)))?;

    // A fresh start of the services knows none of the recorded files, so neither may the upload.
    let upload = Workload::new(!args.seed).upload_of(LARGE_UPLOAD);
    let operation = model.find(FileShare::METHOD)?.operation.clone();
    let request = model.schema.characterise(model.types(&operation).0, &upload.encode());
    let mut question = Question::new(operation).with_request(request);
    question.seed = args.seed;
    let prediction = model.predict(&question)?;
    let check = scratch.path().join("check.trace");
    runtime.block_on(record(scratch.path(), &check, [upload].into_iter()))?;
    console::print(side_by_side(&model, &prediction, &Measured::from(&Recording::read(&check)?)))?;

    note("");
    prediction.warnings.iter().for_each(console::warn);
    note(format_args!(
        "wrote {}, {} and the Palladio project {}",
        trace.display(),
        model_file.display(),
        project.display()
    ));
    note(format_args!(
        "try: seffer predict {} {} --set 'len(files[])=2000000'",
        files::quoted(&model_file),
        FileShare::METHOD
    ));
    Ok(console::print(format_args!("\nthe report, for a browser: {}\n", page.display()))?)
}

/// The demo's files have the names that users give to their own traces and models.
fn is_of_another_service(path: &Path) -> bool {
    let Ok(mut trace) = Reader::open(path) else {
        return files::read_model(path).is_ok_and(|model| model.find(FileShare::METHOD).is_err());
    };
    // The taps are declared before the first call.
    trace.next();
    trace.taps().first().is_none_or(|tap| *tap.callee != *FileShare::NAME)
}

fn side_by_side(model: &Model, prediction: &Prediction, measured: &Measured) -> Table {
    let mut table = Table::new(1);
    let title = format!("an upload of {LARGE_UPLOAD} files");
    table.row([&title, "calls predicted", "measured", "  bytes predicted", "measured"]);
    let called = model
        .find(FileShare::METHOD)
        .into_iter()
        .flat_map(|upload| upload.calls())
        .map(|call| &call.operation);
    let mut operations = Vec::new();
    for operation in called.chain(measured.operations.keys()) {
        if !operations.contains(&operation) {
            operations.push(operation);
            let load = prediction.operations.get(operation).copied().unwrap_or_default();
            let (calls, sent) = measured.operations.get(operation).copied().unwrap_or_default();
            let name = format!("{}/{}", operation.short_service(), operation.short_method());
            table.row([
                name,
                number(load.calls),
                calls.to_string(),
                bytes(load.request_bytes),
                bytes(sent),
            ]);
        }
    }
    table.row(["response time".to_owned(), seconds(prediction.seconds), seconds(measured.seconds)]);
    table
}
