//! `seffer predict`.

mod json;
mod requests;
mod sweep;
mod target;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use seffer_model::{Answer, Model, Question, Setting, Traffic};
use seffer_proto::{JsonEncoder, Value};

use self::sweep::{Loads, Sweep};
use self::text::Text;
use crate::{console, files, warnings};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The operation that is called, written [Component:][pkg.]Service/Method, or a request of HTTP
    /// such as 'GET /users/ann/feed?limit=50'
    operation: String,
    /// A file with a request in JSON on each line, or - for standard input
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    /// Change a variable of the requests ('len(files)=500'), a reply ('get.reply.found=false'), a
    /// chance ('chance(fetch)=0.1'), an unexplained loop ('repeat(get)=20') or the deployment
    /// ('workers(Db)=8', 'cores(Db)=2', 'replicas(Db)=3', 'connections(Web, Db)=8'). A range
    /// ('len(files)=1..1000') prints a table. May be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Multiply any number that --set can set, as in 'len(files[])=10'; may be repeated
    #[arg(long, value_name = "FIELD=FACTOR")]
    scale: Vec<String>,
    /// Simulate this many requests a second, for their times, the greatest rate and the bottleneck.
    /// A range (10..500) prints a table
    #[arg(long, value_name = "R", value_parser = Loads::rates)]
    rate: Option<Loads>,
    /// Simulate this many users, each of whom sends a request when the last is answered; or a range
    #[arg(long, value_name = "N", value_parser = Loads::users, conflicts_with = "rate")]
    users: Option<Loads>,
    /// Print a JSON line per request, or per value of a range
    #[arg(long)]
    json: bool,
    /// Sample about a tenth as many runs, as the slider of a report does
    #[arg(long)]
    quick: bool,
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
    question.budget = args.quick.then_some(Question::QUICK);
    if args.requests.is_none() {
        question.settings = target::settings(&model, &behaviour.operation, &args.operation)?;
    }
    for text in &args.scale {
        question.settings.push(Setting::scale(text)?);
    }
    let loads = args.rate.as_ref().or(args.users.as_ref()).map_or(&[][..], |loads| &loads.0);
    ensure!(loads.len() < 2 || args.requests.is_none(), "there can be no range with --requests");
    let mut sweep = None;
    for text in &args.set {
        match Sweep::parse(text)? {
            Some(range) => ensure!(
                sweep.replace(range).is_none() && args.requests.is_none() && loads.len() < 2,
                "cannot set `{text}`: there can be one range, and none with --requests"
            ),
            None => question.settings.push(text.parse()?),
        }
    }

    let traffic = loads.first().copied();
    let command = Command { model: &model, question: &question, traffic, is_json: args.json };
    match (&args.requests, &sweep) {
        (Some(path), _) => command.for_requests(path),
        (None, Some(sweep)) => command.for_values(sweep),
        (None, None) if loads.len() > 1 => command.for_loads(loads),
        (None, None) => command.for_one(&question),
    }
}

/// The requests per second from outside, of all operations.
fn recorded_rate(model: &Model) -> f64 {
    model.behaviours.iter().map(|behaviour| behaviour.outside_rate).sum()
}

struct Command<'a> {
    model: &'a Model,
    question: &'a Question,
    traffic: Option<Traffic>,
    is_json: bool,
}

impl Command<'_> {
    fn for_one(&self, question: &Question) -> Result<()> {
        let status = console::spinner("predicting");
        let answer = Answer::new(self.model, question, self.traffic)?;
        let answer = answer.with_breakdown(self.model, question)?;
        drop(status);
        console::print(self.render(&answer))?;
        warnings::print_plain(answer.warnings());
        Ok(())
    }

    /// One broken request fails them all.
    fn for_requests(&self, path: &Path) -> Result<()> {
        let file = if path == Path::new("-") { Path::new("standard input") } else { path };
        let requests = read_requests(self.model, self.question, path, file)?;
        let bar = console::progress("predicting", requests.len() as u64);
        let answer = |request| {
            let question = self.question.clone().with_request(request);
            let answer = Answer::new(self.model, &question, self.traffic)?;
            // A script may ask about thousands, and a breakdown takes longer than all the rest.
            if self.is_json { Ok(answer) } else { answer.with_breakdown(self.model, &question) }
        };
        let mut answers = Vec::new();
        for (line, request) in bar.wrap_iter(requests.into_iter()) {
            let place = || format!("{}, line {line}", file.display());
            answers.push((line, answer(request).with_context(place)?));
        }
        drop(bar);
        let texts = answers.iter().map(|(line, answer)| {
            if answers.len() > 1 && !self.is_json {
                format!("line {line}: {}\n", self.render(answer))
            } else {
                self.render(answer)
            }
        });
        console::print(texts.collect::<String>())?;
        warnings::print(answers.iter().flat_map(|(line, answer)| {
            answer.warnings().map(move |text| (format!("line {line}: "), text))
        }));
        Ok(())
    }

    fn for_values(&self, sweep: &Sweep) -> Result<()> {
        let row = |&value: &f64| {
            let mut question = self.question.clone();
            question.settings.push(format!("{}={value}", sweep.target).parse()?);
            Ok((value, Answer::new(self.model, &question, self.traffic)?))
        };
        let rows = with_progress(&sweep.values, row)?;
        self.print_rows(&rows, || self.text().range(sweep.target, &rows))?;
        let all = rows.iter().flat_map(|(_, answer)| answer.warnings());
        warnings::print_plain(all);
        Ok(())
    }

    fn for_loads(&self, loads: &[Traffic]) -> Result<()> {
        let simulation = self.model.simulation(self.question)?;
        let row = |&traffic: &Traffic| {
            let value = match traffic {
                Traffic::Rate(rate) => rate,
                Traffic::Users(users) => users.into(),
            };
            Ok((value, Answer::simulated(self.model, self.question, &simulation, traffic)?))
        };
        let rows = with_progress(&simulation.with_knee(loads), row)?;
        let has_users = matches!(self.traffic, Some(Traffic::Users(_)));
        self.print_rows(&rows, || Text::curve(simulation.capacity(), has_users, &rows))?;
        // Doubts grow with the load, so the highest that has times has those of all the others.
        let highest = rows.iter().rfind(|(_, answer)| answer.seconds().is_some()).or(rows.last());
        if let Some((value, answer)) = highest {
            let at = if has_users {
                format!("with {value} users: ")
            } else {
                format!("at {value} a second: ")
            };
            let is_general = |text| {
                simulation.warnings().contains(text) || answer.prediction.warnings.contains(text)
            };
            let prefix = |text| if is_general(text) { String::new() } else { at.clone() };
            warnings::print(answer.warnings().map(|text| (prefix(text), text)));
        }
        Ok(())
    }

    fn text(&self) -> Text<'_> {
        Text { model: self.model, operation: &self.question.operation, traffic: self.traffic }
    }

    fn render(&self, answer: &Answer) -> String {
        if self.is_json {
            format!("{}\n", json::answer(self.model, &self.question.operation, answer))
        } else {
            self.text().answer(answer)
        }
    }

    /// Prints a line of JSON for each value of a range, or else the `table`.
    fn print_rows(&self, rows: &[(f64, Answer)], table: impl Fn() -> String) -> Result<()> {
        let line = |(value, answer): &(f64, Answer)| {
            let mut object = json::answer(self.model, &self.question.operation, answer);
            object["value"] = (*value).into();
            format!("{object}\n")
        };
        Ok(console::print(if self.is_json { rows.iter().map(line).collect() } else { table() })?)
    }
}

fn with_progress<T, R>(items: &[T], work: impl Fn(&T) -> Result<R>) -> Result<Vec<R>> {
    console::progress("predicting", items.len() as u64).wrap_iter(items.iter()).map(work).collect()
}

/// The line number and the value of each request at `path`. Messages call that `file`.
fn read_requests(
    model: &Model,
    question: &Question,
    path: &Path,
    file: &Path,
) -> Result<Vec<(usize, Value)>> {
    let text = files::read_text(path)?;
    let message = model.types(&question.operation).0;
    ensure!(
        !message.is_empty(),
        "{} was recorded without a schema; give its size with --set 'encoded_size()=BYTES'",
        question.operation.method
    );
    let file = file.display();
    let requests = requests::split(&text).map_err(|cause| anyhow!("{file}, {cause}"))?;
    ensure!(!requests.is_empty(), "{file} holds no request; write one as JSON on each line");
    let encoder = JsonEncoder::new(&model.schema, message)?;
    let characterise = |(line, json)| {
        Ok((line, encoder.characterise(json).with_context(|| format!("{file}, line {line}"))?))
    };
    requests.into_iter().map(characterise).collect()
}
