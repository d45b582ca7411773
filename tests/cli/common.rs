//! Runs the built command in a scratch folder.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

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
        let mut command = Command::new(env!("CARGO_BIN_EXE_seffer"));
        command.args(args).current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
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
        assert!(self.stderr.contains(expected), "expected {expected:?} in {:?}", self.stderr);
    }
}

/// A command that listens. It is killed when dropped.
pub(crate) struct Running {
    pub(crate) process: Child,
    stderr: BufReader<ChildStderr>,
    pub(crate) said: String,
}

impl Running {
    pub(crate) fn start(folder: &Folder, args: &[&str]) -> Self {
        Self::of(&mut folder.command(args))
    }

    pub(crate) fn of(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut said) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        while !said.contains("stop with Ctrl-C") && stderr.read_line(&mut said).unwrap() > 0 {}
        Self { process, stderr, said }
    }

    pub(crate) fn address(&self) -> &str {
        self.said.split("listening on ").nth(1).expect(&self.said).split(' ').next().unwrap()
    }

    pub(crate) fn stop(mut self, signal: &str) -> Run {
        let id = self.process.id().to_string();
        assert!(
            Command::new("sh")
                .args(["-c", "kill -s $0 $1", signal, &id])
                .status()
                .unwrap()
                .success()
        );
        self.stderr.read_to_string(&mut self.said).unwrap();
        let status = self.process.wait().unwrap().code();
        Run { status, stdout: String::new(), stderr: self.said.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
