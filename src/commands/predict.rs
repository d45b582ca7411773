//! `seffer predict`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use seffer_model::units::{bytes, count, number, percent, seconds};
use seffer_model::{Model, Prediction, Question};
use serde_json::{Map, Value, json};

use crate::console::{self, warn};
use crate::files;
use crate::table::Table;

/// Further warnings, over all requests, are only counted.
const MAX_WARNINGS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The operation that is called, written [Component:][pkg.]Service/Method
    operation: String,
    /// A file with a protobuf-JSON request on each line, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "set")]
    requests: Option<PathBuf>,
    /// Change one figure of the recorded requests, as in 'len(files)=500'; may be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Print a JSON line per request
    #[arg(long)]
    json: bool,
    /// Seeds the sampling, where there is too much chance to enumerate
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = files::read_model(&args.model)?;
    let behaviour =
        model.find(&args.operation).with_context(|| args.model.display().to_string())?;
    let mut question = Question::new(behaviour.operation.clone());
    question.seed = args.seed;
    question.settings = args.set.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let answers = match &args.requests {
        Some(path) => for_requests(&model, &question, path)?,
        None => vec![(None, model.predict(&question)?)],
    };

    let texts = answers.iter().map(|(line, prediction)| match (args.json, line) {
        (true, _) => format!("{}\n", to_json(&model, prediction)),
        (false, Some(line)) if answers.len() > 1 => {
            format!("line {line}: {}\n", to_text(&model, prediction))
        }
        (false, _) => to_text(&model, prediction),
    });
    console::print(texts.collect::<String>())?;
    let mut seen = BTreeSet::new();
    let warnings = answers
        .iter()
        .flat_map(|(line, prediction)| prediction.warnings.iter().map(move |text| (line, text)));
    let warnings: Vec<_> = warnings.filter(|(_, text)| seen.insert(*text)).collect();
    for (line, text) in warnings.iter().take(MAX_WARNINGS) {
        warn(format_args!(
            "{}{text}",
            line.map(|line| format!("line {line}: ")).unwrap_or_default()
        ));
    }
    if let Some(more @ 1..) = warnings.len().checked_sub(MAX_WARNINGS) {
        warn(format_args!(
            "and {} of these kinds; --json lists all",
            count(more as u64, "more warning")
        ));
    }
    Ok(())
}

/// An answer for each request of a file, with its line. Nothing is printed if one is broken.
fn for_requests(
    model: &Model,
    question: &Question,
    path: &Path,
) -> Result<Vec<(Option<usize>, Prediction)>> {
    let (text, message) = (files::read_text(path)?, model.types(&question.operation).0);
    ensure!(
        !message.is_empty(),
        "{} was recorded without a schema; give its size with --set 'encoded_size()=BYTES'",
        question.operation.method
    );
    let file = if path == Path::new("-") { Path::new("standard input") } else { path }.display();
    let requests = split_requests(&text).map_err(|cause| anyhow!("{file}, {cause}"))?;
    ensure!(!requests.is_empty(), "{file} holds no request; write one as JSON on each line");
    let bar = console::progress("predicting", requests.len() as u64);
    let answer = |(line, json)| {
        let place = || format!("{file}, line {line}");
        let request = model.schema.characterise_json(message, json).with_context(place)?;
        Ok((
            Some(line),
            model.predict(&question.clone().with_request(request)).with_context(place)?,
        ))
    };
    bar.wrap_iter(requests.into_iter()).map(answer).collect()
}

/// Each JSON value with the line on which it starts; one may also span lines, as tools print it.
fn split_requests(text: &str) -> Result<Vec<(usize, &str)>> {
    let (mut requests, mut rest, mut line) = (Vec::new(), text, 1);
    loop {
        let trimmed = rest.trim_start();
        line += rest[..rest.len() - trimmed.len()].matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(trimmed).into_iter::<Value>();
        match values.next() {
            None => return Ok(requests),
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                let (cause, at) = (error.to_string(), line + error.line() - 1);
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
                bail!(
                    "line {line}: the request is not JSON: {cause} at line {at}, column {}",
                    error.column()
                );
            }
        }
        let (request, after) = trimmed.split_at(values.byte_offset());
        requests.push((line, request));
        (rest, line) = (after, line + request.matches('\n').count());
    }
}

fn to_json(model: &Model, prediction: &Prediction) -> Value {
    let operations = prediction.operations.iter().map(|(operation, load)| {
        let figures = json!({"calls": load.calls, "request_bytes": load.request_bytes, "reply_bytes": load.reply_bytes});
        (model.label(operation), figures)
    });
    json!({
        "seconds": prediction.seconds,
        "operations": operations.collect::<Map<_, _>>(),
        "statuses": prediction.statuses,
        "warnings": prediction.warnings,
    })
}

fn to_text(model: &Model, prediction: &Prediction) -> String {
    let mut text =
        format!("mean response time {}, at the recorded load", seconds(prediction.seconds));
    if let Some(runs) = prediction.samples {
        text += &format!(" (means of {runs} sampled runs)");
    }
    if prediction.statuses.keys().any(|status| **status != *"OK") {
        let shares = prediction
            .statuses
            .iter()
            .map(|(status, share)| format!("{status} {}", percent(*share)));
        text += &format!("\nends with {}", shares.collect::<Vec<_>>().join(", "));
    }
    if prediction.operations.is_empty() {
        return text + "\nit causes no calls\n";
    }
    let mut table = Table::new(1);
    table.row(["operation", "calls", "requests", "replies"]);
    for (operation, load) in &prediction.operations {
        table.row([
            model.label(operation),
            number(load.calls),
            bytes(load.request_bytes),
            bytes(load.reply_bytes),
        ]);
    }
    format!("{text}\n{table}")
}
