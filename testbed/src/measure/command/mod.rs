//! Runs a command for each run of an experiment. No shell is involved.

mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;
use std::time::{Duration, Instant};

use seffer_agent::{ConfigDuration, ConfigError, ConfigText};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;
use toml::Spanned;

use super::Measurement;
use super::parameters::{Parameters, Point, cells};
use template::Template;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Only the last bytes of a command's output are kept, and only the start of its last line.
const TAIL_BYTES: usize = 4096;
const LINE_CHARS: usize = 200;
/// Once a command has ended, the processes that it left running get this long to close its output.
const LINGER: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [command] table")]
pub(super) struct CommandTable {
    run: Spanned<Vec<String>>,
    result: Option<Metric>,
    timeout: Option<ConfigDuration>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Time,
    Output,
}

pub(super) struct Command {
    /// The program as the experiment names it.
    name: String,
    arguments: Vec<Template>,
    folder: PathBuf,
    timeout: Duration,
    /// The program and the files that its arguments name, each by the word that names it.
    pub(super) files: BTreeMap<String, PathBuf>,
    /// Whether the command prints the measured value, and so is not timed.
    pub(super) prints: bool,
}

impl CommandTable {
    pub(super) fn resolve(
        self,
        text: &ConfigText,
        parameters: &Parameters,
    ) -> Result<Command, ConfigError> {
        let blame = |cause: String| text.error(self.run.span(), cause);
        let Some((name, arguments)) = self.run.get_ref().split_first() else {
            return Err(blame(
                "`run` is a list of a program and its arguments, and is empty".into(),
            ));
        };
        let folder = std::path::absolute(Path::new(".").join(text.folder()));
        let folder = folder.map_err(|cause| blame(cause.to_string()))?;
        let Ok(program) = which::which_in(name, std::env::var_os("PATH"), &folder) else {
            let advice = "no shell reads this, so give each argument on its own";
            return Err(blame(format!("there is no program `{name}` that can be run; {advice}")));
        };
        let mut files = named_files(arguments, parameters, &folder);
        files.insert(name.clone(), program);
        let arguments = arguments.iter().map(|argument| Template::parse(argument, parameters));
        let arguments = arguments.collect::<Result<_, _>>().map_err(blame)?;
        let timeout = self.timeout.map_or(DEFAULT_TIMEOUT, |wait| wait.0);
        let prints = self.result == Some(Metric::Output);
        Ok(Command { name: name.clone(), arguments, folder, timeout, files, prints })
    }
}

/// Finds `bench.py` in `["python", "bench.py"]`, `--script=bench.py` and `sh -c './bench.py {n}'`,
/// and `data-1.csv` in `data-{n}.csv`.
fn named_files(
    arguments: &[String],
    parameters: &Parameters,
    folder: &Path,
) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    for word in arguments.iter().flat_map(|argument| words(argument)) {
        let texts = Template::parse(word, parameters).unwrap_or_default().expansions(parameters);
        for name in texts.iter().flat_map(|text| words(text)) {
            let path = folder.join(name);
            // Files such as those in /proc have no length, and may have no end.
            if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
                files.insert(name.to_owned(), path);
            }
        }
    }
    files
}

/// The words into which a shell would split `text`, and `text` itself.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "=;&|<>()'\"".contains(c)).chain([text])
}

impl Command {
    /// The keys of those `files` that the run at `point` names.
    pub(super) fn files_at(&self, point: &Point) -> Vec<String> {
        let arguments = self.arguments_at(point);
        let names = arguments.iter().flat_map(|argument| words(argument)).chain([&*self.name]);
        names.filter(|name| self.files.contains_key(*name)).map(str::to_owned).collect()
    }

    fn arguments_at(&self, point: &Point) -> Vec<String> {
        self.arguments.iter().map(|argument| argument.fill(&cells(point))).collect()
    }

    pub(super) async fn run(&self, point: &Point) -> Measurement {
        let mut command = tokio::process::Command::new(&self.files[&self.name]);
        command.args(self.arguments_at(point)).current_dir(&self.folder).kill_on_drop(true);
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        command.stdout(if self.prints { Stdio::piped() } else { Stdio::null() });
        #[cfg(unix)]
        command.process_group(0);
        let began = Instant::now();
        let mut child = command.spawn().map_err(|cause| format!("cannot start: {cause}"))?;
        let mut group = ProcessGroup(child.id());
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let (status, time) = {
            let out = keep_tail(child.stdout.take(), &mut stdout);
            let err = keep_tail(child.stderr.take(), &mut stderr);
            let mut reading = pin!(async { tokio::join!(out, err) });
            let mut waiting =
                pin!(async { (timeout(self.timeout, child.wait()).await, began.elapsed()) });
            tokio::select! {
                _ = &mut reading => waiting.await,
                ended = &mut waiting => {
                    let _ = timeout(LINGER, reading).await;
                    ended
                }
            }
        };
        let limit = humantime::format_duration(self.timeout);
        let status = status.map_err(|_| format!("no end within {limit}"))?;
        group.0 = None;
        let status = status.map_err(|cause| cause.to_string())?;
        if !status.success() {
            return Err(format!("{status}; {}", last_line(&stderr)).trim_end_matches("; ").into());
        }
        if !self.prints {
            return Ok(time.as_secs_f64());
        }
        let line = last_line(&stdout);
        let value = line.parse().ok().filter(|value: &f64| value.is_finite());
        value.ok_or_else(|| format!("its last line is no number: {line:?}"))
    }
}

/// Kills an abandoned command with all that it has started, which would disturb later runs.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

async fn keep_tail(output: Option<impl AsyncRead + Unpin>, tail: &mut Vec<u8>) {
    let Some(mut output) = output else { return };
    while let Ok(1..) = output.read_buf(tail).await {
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        tail.reserve(TAIL_BYTES);
    }
}

fn last_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    line.replace(char::is_control, " ").chars().take(LINE_CHARS).collect()
}
