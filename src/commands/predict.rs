//! `seffer predict`.

mod report;
mod requests;
mod sweep;
mod target;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use seffer_model::units::count;
use seffer_model::{Model, Prediction, Question, Setting};
use seffer_proto::JsonEncoder;

use self::report::Report;
use self::sweep::Sweep;
use crate::console::{self, warn};
use crate::files;

/// This many warnings are printed, over all requests. The rest are only counted.
const MAX_WARNINGS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The operation that is called, written [Component:][pkg.]Service/Method, or a request of HTTP
    /// such as 'GET /users/ann/feed?limit=50'
    operation: String,
    /// A file with a request in JSON on each line, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "scale")]
    requests: Option<PathBuf>,
    /// Change a variable of the requests ('len(files)=500'), a reply ('get.reply.found=false') or a
    /// chance ('chance(fetch)=0.1'). A range ('len(files)=1..1000') prints a table. May be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Multiply a variable of the recorded requests, as in 'len(files[])=10'; may be repeated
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
    if args.requests.is_none() {
        question.settings = target::settings(&model, &behaviour.operation, &args.operation)?;
    }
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
    let render = |answer: &Prediction| {
        if args.json { format!("{}\n", report.json(answer)) } else { report.text(answer) }
    };
    match (&args.requests, &sweep) {
        (Some(path), _) => {
            let answers = for_requests(&model, &question, path)?;
            let texts = answers.iter().map(|(line, prediction)| {
                if answers.len() > 1 && !args.json {
                    format!("line {line}: {}\n", report.text(prediction))
                } else {
                    render(prediction)
                }
            });
            console::print(texts.collect::<String>())?;
            warn_once_each(answers.iter().map(|(line, answer)| (format!("line {line}: "), answer)));
        }
        (None, Some(sweep)) => {
            let rows = for_values(&model, &question, sweep)?;
            console::print(if args.json {
                report.sweep_json(&rows)
            } else {
                report.sweep(sweep.target, &rows)
            })?;
            warn_once_each(rows.iter().map(|(_, answer)| (String::new(), answer)));
        }
        (None, None) => {
            let answer = model.predict(&question)?;
            console::print(render(&answer))?;
            warn_once_each([(String::new(), &answer)]);
        }
    }
    Ok(())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate: &f64| *rate > 0.0 && rate.is_finite());
    rate.ok_or("expected requests per second, such as 200")
}

/// Prints each distinct warning once, after the prefix of the first prediction that has it.
fn warn_once_each<'a>(predictions: impl IntoIterator<Item = (String, &'a Prediction)>) {
    let mut seen = BTreeSet::new();
    for (prefix, prediction) in predictions {
        for text in &prediction.warnings {
            if seen.insert(text) && seen.len() <= MAX_WARNINGS {
                warn(format_args!("{prefix}{text}"));
            }
        }
    }
    if seen.len() > MAX_WARNINGS {
        let more = count((seen.len() - MAX_WARNINGS) as u64, "more warning");
        warn(format_args!("and {more} of these kinds; --json lists all"));
    }
}

/// Each value of a range with its prediction.
fn for_values(model: &Model, question: &Question, sweep: &Sweep) -> Result<Vec<(f64, Prediction)>> {
    let answer = |&value: &f64| {
        let mut question = question.clone();
        question.settings.push(format!("{}={value}", sweep.target).parse()?);
        Ok((value, model.predict(&question)?))
    };
    let bar = console::progress("predicting", sweep.values.len() as u64);
    bar.wrap_iter(sweep.values.iter()).map(answer).collect()
}

/// The line number and the prediction of each request in a file. One broken request fails them all.
fn for_requests(
    model: &Model,
    question: &Question,
    path: &Path,
) -> Result<Vec<(usize, Prediction)>> {
    let text = files::read_text(path)?;
    let message = model.types(&question.operation).0;
    ensure!(
        !message.is_empty(),
        "{} was recorded without a schema; give its size with --set 'encoded_size()=BYTES'",
        question.operation.method
    );
    let file = if path == Path::new("-") { Path::new("standard input") } else { path }.display();
    let requests = requests::split(&text).map_err(|cause| anyhow!("{file}, {cause}"))?;
    ensure!(!requests.is_empty(), "{file} holds no request; write one as JSON on each line");
    let bar = console::progress("predicting", requests.len() as u64);
    let encoder = JsonEncoder::new(&model.schema, message)?;
    let answer = |(line, json)| {
        let place = || format!("{file}, line {line}");
        let request = encoder.characterise(json).with_context(place)?;
        let question = question.clone().with_request(request);
        Ok((line, model.predict(&question).with_context(place)?))
    };
    bar.wrap_iter(requests.into_iter()).map(answer).collect()
}
