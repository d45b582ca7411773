//! `seffer predict`.

mod report;
mod requests;
mod sweep;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use seffer_model::units::count;
use seffer_model::{Model, Prediction, Question, Setting};
use serde_json::json;

use self::report::Report;
use self::sweep::Sweep;
use crate::console::{self, warn};
use crate::files;

/// Further warnings, over all requests, are only counted.
const MAX_WARNINGS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The operation that is called, written [Component:][pkg.]Service/Method
    operation: String,
    /// A file with a protobuf-JSON request on each line, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "scale")]
    requests: Option<PathBuf>,
    /// Change a figure of the requests ('len(files)=500'), a reply ('get.reply.found=false') or a
    /// chance ('chance(fetch)=0.1'). A range ('len(files)=1..1000') prints a table. May be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Multiply a figure of the recorded requests, as in 'len(files[])=10'; may be repeated
    #[arg(long, value_name = "FIELD=FACTOR")]
    scale: Vec<String>,
    /// Also give each component's calls, bytes and CPU cores at this many requests a second
    #[arg(long, value_name = "R", value_parser = rate)]
    rate: Option<f64>,
    /// Print a JSON line per request, or per value of a range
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
    question.rate = args.rate;
    for text in &args.scale {
        question.settings.push(Setting::scale(text)?);
    }
    let mut sweep = None;
    for text in &args.set {
        match Sweep::parse(text)? {
            Some(range) => ensure!(
                sweep.replace(range).is_none() && args.requests.is_none(),
                "cannot set `{text}`: there can be one range, and none with --requests"
            ),
            None => question.settings.push(text.parse()?),
        }
    }

    let report = Report { model: &model, operation: &question.operation, rate: args.rate };
    let answers = match (&args.requests, &sweep) {
        (Some(path), _) => for_requests(&model, &question, path)?,
        (_, Some(sweep)) => for_values(&model, &question, sweep)?,
        _ => vec![(None, model.predict(&question)?)],
    };
    let text = |(nth, (line, prediction)): (usize, &(Option<usize>, Prediction))| match line {
        _ if args.json => {
            let mut object = report.json(prediction);
            sweep.iter().for_each(|sweep| object["value"] = json!(sweep.values[nth]));
            format!("{object}\n")
        }
        Some(line) if answers.len() > 1 => format!("line {line}: {}\n", report.text(prediction)),
        _ => report.text(prediction),
    };
    console::print(match &sweep {
        Some(Sweep { target, values }) if !args.json => {
            let rows = values.iter().copied().zip(answers.iter().map(|(_, answer)| answer));
            report.sweep(target, &rows.collect::<Vec<_>>())
        }
        _ => answers.iter().enumerate().map(text).collect(),
    })?;
    warn_once_each(&answers);
    Ok(())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate: &f64| *rate > 0.0 && rate.is_finite());
    rate.ok_or("expected requests per second, such as 200")
}

fn warn_once_each(answers: &[(Option<usize>, Prediction)]) {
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
}

fn for_values(
    model: &Model,
    question: &Question,
    sweep: &Sweep,
) -> Result<Vec<(Option<usize>, Prediction)>> {
    let answer = |value: &f64| {
        let mut question = question.clone();
        question.settings.push(format!("{}={value}", sweep.target).parse()?);
        Ok((None, model.predict(&question)?))
    };
    let bar = console::progress("predicting", sweep.values.len() as u64);
    bar.wrap_iter(sweep.values.iter()).map(answer).collect()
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
    let requests = requests::split(&text).map_err(|cause| anyhow!("{file}, {cause}"))?;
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
