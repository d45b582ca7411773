//! A command as the subject of an experiment. No shell is involved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use seffer_agent::{ConfigError, ConfigText, Wait};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use toml::Spanned;

use super::Outcome;
use super::parameters::{Parameters, Point, cells};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// So many of the last bytes of a command's output are kept.
const TAIL: usize = 4096;
/// Once a command has ended, what it left running gets so long to close its output.
const LINGER: Duration = Duration::from_millis(200);
/// So many of the names that a word with parameters can become are looked for as files.
const MAX_EXPANSIONS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [command] table")]
pub(super) struct CommandTable {
    run: Spanned<Vec<String>>,
    #[serde(default)]
    result: Figure,
    timeout: Option<Wait>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Figure {
    #[default]
    Time,
    Output,
}

pub(super) struct Command {
    /// The program as the experiment names it.
    name: String,
    program: PathBuf,
    arguments: Vec<Vec<Part>>,
    folder: PathBuf,
    timeout: Duration,
    /// The program and the files that its arguments name, each by the word that names it.
    pub(super) files: BTreeMap<String, PathBuf>,
    /// It prints its figure, and is not timed.
    pub(super) prints: bool,
}

enum Part {
    Text(String),
    Parameter(usize),
}

impl CommandTable {
    pub(super) fn checked(
        self,
        text: &ConfigText,
        parameters: &Parameters,
    ) -> Result<Command, ConfigError> {
        let blame = |cause| text.error(self.run.span(), cause);
        let Some((program, arguments)) = self.run.get_ref().split_first() else {
            return Err(blame(
                "`run` is a list of a program and its arguments, and is empty".to_owned(),
            ));
        };
        let folder = std::path::absolute(Path::new(".").join(text.folder()))
            .map_err(|cause| blame(cause.to_string()))?;
        let found = which::which_in(program, std::env::var_os("PATH"), &folder).map_err(|_| {
            blame(format!("there is no program `{program}` that can be run; no shell reads this, so give each argument on its own"))
        })?;
        let mut files = named_files(arguments, parameters, &folder);
        files.insert(program.clone(), found.clone());
        Ok(Command {
            files,
            name: program.clone(),
            program: found,
            arguments: arguments
                .iter()
                .map(|word| parts(word, parameters).map_err(blame))
                .collect::<Result<_, _>>()?,
            folder,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |wait| wait.0),
            prints: self.result == Figure::Output,
        })
    }
}

/// Finds `bench.py` in `["python", "bench.py"]`, `--script=bench.py` and `sh -c './bench.py {n}'`,
/// and `data-1.csv` in `data-{n}.csv`.
fn named_files(
    arguments: &[String],
    parameters: &Parameters,
    folder: &Path,
) -> BTreeMap<String, PathBuf> {
    let templates = arguments.iter().flat_map(|argument| words(argument));
    let texts = Vec::from_iter(templates.flat_map(|word| expansions(word, parameters)));
    // Files such as those in /proc have no length, and may have no end.
    let has_content = |path: &Path| path.metadata().is_ok_and(|f| f.is_file() && f.len() > 0);
    let names = texts.iter().flat_map(|text| words(text));
    let files = names.map(|name| (name.to_owned(), folder.join(name)));
    files.filter(|(_, path)| has_content(path)).collect()
}

/// `text`, and what a shell would take for its words.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "=;&|<>()'\"".contains(c)).chain([text])
}

/// What `template` becomes with the values of its parameters, up to a limit.
fn expansions(template: &str, parameters: &Parameters) -> Vec<String> {
    let mut texts = vec![String::new()];
    for part in parts(template, parameters).unwrap_or_default() {
        let endings = match part {
            Part::Text(text) => vec![text],
            Part::Parameter(at) => {
                cells(&parameters.all[at].domain.values().take(MAX_EXPANSIONS).collect())
            }
        };
        let longer =
            texts.iter().flat_map(|text| endings.iter().map(move |end| text.clone() + end));
        texts = longer.take(MAX_EXPANSIONS).collect();
    }
    texts
}

/// `{name}` is a parameter's value, and `{{name}}` is `{name}`. Other braces are text.
fn parts(mut rest: &str, parameters: &Parameters) -> Result<Vec<Part>, String> {
    let is_word = |name: &str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let mut parts = Vec::new();
    while let Some((before, after)) = rest.split_once('{') {
        let escaped = after
            .strip_prefix('{')
            .and_then(|inner| inner.split_once("}}"))
            .filter(|(name, _)| is_word(name));
        let (part, behind) =
            match (escaped, after.split_once('}').filter(|(name, _)| is_word(name))) {
                (Some((name, behind)), _) => (Part::Text(format!("{{{name}}}")), behind),
                (_, Some((name, behind))) => (Part::Parameter(parameters.position(name)?), behind),
                _ => (Part::Text("{".into()), after),
            };
        parts.extend([Part::Text(before.into()), part]);
        rest = behind;
    }
    parts.push(Part::Text(rest.into()));
    Ok(parts)
}

impl Command {
    /// The keys of the `files` that the run at `point` names.
    pub(super) fn files_at(&self, point: &Point) -> Vec<String> {
        let arguments = self.arguments_at(point);
        let names = arguments.iter().flat_map(|argument| words(argument)).chain([&*self.name]);
        names.filter(|name| self.files.contains_key(*name)).map(str::to_owned).collect()
    }

    fn arguments_at(&self, point: &Point) -> Vec<String> {
        let cells = cells(point);
        let word = |parts: &Vec<Part>| -> String {
            parts
                .iter()
                .map(|part| match part {
                    Part::Text(text) => text.as_str(),
                    Part::Parameter(at) => &cells[*at],
                })
                .collect()
        };
        self.arguments.iter().map(word).collect()
    }

    pub(super) async fn run(&self, point: &Point) -> Outcome {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(self.arguments_at(point)).current_dir(&self.folder).kill_on_drop(true);
        command
            .stdin(Stdio::null())
            .stdout(if self.prints { Stdio::piped() } else { Stdio::null() })
            .stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let began = Instant::now();
        let mut child = command.spawn().map_err(|cause| format!("cannot start: {cause}"))?;
        let mut group = Group(child.id());
        let (stdout, stderr, mut out, mut err) =
            (child.stdout.take(), child.stderr.take(), Vec::new(), Vec::new());
        let (status, seconds) = {
            let mut reading = std::pin::pin!(async {
                tokio::join!(tail(stdout, &mut out), tail(stderr, &mut err))
            });
            let mut waiting = std::pin::pin!(tokio::time::timeout(self.timeout, child.wait()));
            tokio::select! {
                _ = &mut reading => (waiting.await, began.elapsed()),
                status = &mut waiting => ((status, began.elapsed()), tokio::time::timeout(LINGER, reading).await).0,
            }
        };
        let status = status
            .map_err(|_| format!("no end within {}", humantime::format_duration(self.timeout)))?;
        group.0 = None;
        let status = status.map_err(|cause| cause.to_string())?;
        match last_line(&out) {
            _ if !status.success() => {
                Err([status.to_string(), last_line(&err)].join("; ").trim_end_matches("; ").into())
            }
            _ if !self.prints => Ok(seconds.as_secs_f64()),
            line => line
                .parse()
                .ok()
                .filter(|figure: &f64| figure.is_finite())
                .ok_or_else(|| format!("its last line is no number: {line:?}")),
        }
    }
}

/// Ends a command that is given up, with all that it has started. That would disturb later runs.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

async fn tail(output: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut output) = output else { return };
    while let Ok(1..) = output.read_buf(kept).await {
        kept.drain(..kept.len().saturating_sub(TAIL));
        kept.reserve(TAIL);
    }
}

fn last_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    line.chars().take(200).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
