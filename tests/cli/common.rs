//! Runs the built command in a scratch folder.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use seffer_model::{Detail, Model};

/// How long a test waits for a process before it fails.
pub(crate) const DEADLINE: Duration = Duration::from_secs(180);

/// A scratch folder, removed when it is dropped.
pub(crate) struct Folder(tempfile::TempDir);

/// How a run of the command ended.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with the samples `calls.trace` and `model.json`.
    pub(crate) fn with_samples() -> Self {
        let folder = Self::new();
        folder.write("calls.trace", include_bytes!("../../trace/samples/version-1.trace"));
        folder.write("model.json", include_bytes!("../../model/samples/version-1.json"));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn read_text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The steps of a model with all arguments that vary, for one `operation` or for all. Unlike
    /// the text of `show`, it has a line for each step and no times beside the calls.
    pub(crate) fn outline(&self, model: &str, operation: Option<&str>) -> String {
        let model = Model::from_json(&self.read_text(model)).unwrap();
        match operation {
            Some(name) => model.show_behaviour(model.find(name).unwrap(), Detail::Outline),
            None => model.show(Detail::Outline),
        }
    }

    /// The names in the folder, hidden ones too, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `seffer` with these arguments, to be started in the folder.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_seffer"));
        command.args(args);
        command
    }

    /// A program that will start in the folder. On Linux it does not inherit the signals that the
    /// test runner ignores, as under `nohup`.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(if cfg!(target_os = "linux") { "env" } else { program });
        if cfg!(target_os = "linux") {
            command.args(["--default-signal", program]);
        }
        command.current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs `seffer` with arguments that are written as in a shell.
    pub(crate) fn run_line(&self, line: &str) -> Run {
        self.run(&shlex::split(line).unwrap().iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Calls `wait`, which waits for the process `id`. At the deadline it kills the process, and fails.
pub(crate) fn with_deadline<T>(id: u32, wait: impl FnOnce() -> T) -> T {
    let (waiting, done) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        if done.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
            send_signal(id, "KILL");
            panic!("the process took more than {DEADLINE:?}");
        }
    });
    let result = wait();
    drop(waiting);
    watchdog.join().unwrap();
    result
}

#[track_caller]
pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "the condition did not come true");
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn send_signal(id: u32, signal: &str) {
    let kill = format!("kill -s {signal} {id}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// The config of a tap.
pub(crate) fn tap(listen: &str, upstream: impl Display, callee: &str) -> String {
    format!("[[tap]]\nlisten = '{listen}'\nupstream = '{upstream}'\ncallee = '{callee}'\n")
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self::wait_for(command.spawn().unwrap())
    }

    pub(crate) fn wait_for(process: Child) -> Self {
        let output = with_deadline(process.id(), || process.wait_with_output().unwrap());
        let [stdout, stderr] = [output.stdout, output.stderr].map(|it| it.try_into().unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// Asserts exit status 0, and parses standard output.
    #[track_caller]
    pub(crate) fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.succeeds().stdout).unwrap()
    }

    /// Asserts exit status 0, and parses each line of standard output.
    #[track_caller]
    pub(crate) fn json_lines(self) -> Vec<serde_json::Value> {
        self.succeeds().stdout.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Asserts that standard output contains `expected`.
    #[track_caller]
    pub(crate) fn prints(self, expected: &str) -> Self {
        assert!(self.stdout.contains(expected), "expected {expected:?} in {:?}", self.stdout);
        self
    }

    /// Asserts that standard error contains `expected`.
    #[track_caller]
    pub(crate) fn says(self, expected: &str) -> Self {
        assert!(self.stderr.contains(expected), "expected {expected:?} in {:?}", self.stderr);
        self
    }

    /// Asserts exit status 0.
    #[track_caller]
    pub(crate) fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts exit status 2, no results, and a message that contains `expected`.
    #[track_caller]
    pub(crate) fn refuses(self, expected: &str) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        self.says(expected);
    }
}

/// A command that runs until it is stopped. It is killed when dropped.
pub(crate) struct Running {
    pub(crate) process: Child,
    stderr: BufReader<ChildStderr>,
    /// What the command has written to standard error so far.
    pub(crate) said: String,
}

impl Running {
    pub(crate) fn start(folder: &Folder, args: &[&str]) -> Self {
        Self::of(&mut folder.command(args))
    }

    /// Starts the command, and waits until it listens or has ended.
    pub(crate) fn of(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(process.stderr.take().unwrap());
        let mut said = String::new();
        with_deadline(process.id(), || {
            while !said.contains("stop with Ctrl-C") && stderr.read_line(&mut said).unwrap() > 0 {}
        });
        Self { process, stderr, said }
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = &str> {
        self.said.split("listening on ").skip(1).filter_map(|rest| rest.split(' ').next())
    }

    pub(crate) fn address(&self) -> &str {
        self.addresses().next().expect(&self.said)
    }

    pub(crate) fn stop(mut self, signal: &str) -> Run {
        send_signal(self.process.id(), signal);
        let status = with_deadline(self.process.id(), || {
            self.stderr.read_to_string(&mut self.said).unwrap();
            self.process.wait().unwrap().code()
        });
        Run { status, stdout: String::new(), stderr: self.said.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
