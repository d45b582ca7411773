//! The command that `record` runs while the taps listen.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::children::{Children, POLL_INTERVAL};
use crate::open_files;

/// How long the command may take to end after TERM, before it gets KILL.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

pub(super) struct Workload {
    child: Child,
    children: Children,
    /// Whether the command leads a process group of its own.
    has_group: bool,
    /// Set once the command has ended. From then on, its id may belong to another process.
    status: Option<ExitStatus>,
}

impl Workload {
    /// Finds the program's file, so that a misspelt name fails before any trace is replaced.
    pub(super) fn find_program(words: &[OsString]) -> Result<Option<PathBuf>> {
        let Some(program) = words.first().map(Path::new) else { return Ok(None) };
        let cause = || format!("cannot run {}: there is no such program", program.display());
        which::which(program).ok().map(Some).with_context(cause)
    }

    /// Starts the command in `words`, if there is one.
    ///
    /// A process group of its own is the surest way to end the command's children, but such a group
    /// cannot read the terminal. So without a limit, the command stays in the terminal's group.
    pub(super) fn spawn(words: &[OsString], has_limit: bool) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let at_terminal = io::stdin().is_terminal();
        let mut command = Command::new(program);
        command.args(arguments);
        if has_limit && at_terminal {
            command.stdin(Stdio::null());
        }
        let has_group = has_limit || !at_terminal;
        #[cfg(unix)]
        if has_group {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let children = Children::adopt();
        let child = open_files::with_original_limit(|| command.spawn());
        let child = child.with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Some(Self { child, children, has_group, status: None }))
    }

    /// Waits for the exit status. If a signal has ended the command, its descendants are ended too.
    pub(super) async fn wait(&mut self) -> io::Result<u8> {
        let status = self.status().await?;
        if status.code().is_none() {
            self.end_all().await;
        }
        Ok(shell_status(status))
    }

    /// Ends the command and its descendants, and returns the exit status.
    pub(super) async fn stop(&mut self) -> io::Result<u8> {
        self.end_all().await;
        if self.status.is_none() {
            // On systems other than Linux, a command without a group has had no signal yet.
            self.child.kill()?;
        }
        self.status().await.map(shell_status)
    }

    async fn end_all(&self) {
        self.children.end(self.has_group.then(|| self.child.id()), GRACE_PERIOD).await;
    }

    async fn status(&mut self) -> io::Result<ExitStatus> {
        loop {
            if self.status.is_none() {
                self.status = self.child.try_wait()?;
            }
            // Reaping the orphans also takes the status of the command, if it has just ended.
            let own = self.children.reap().filter(|(id, _)| *id == self.child.id()).last();
            self.status = self.status.or(own.map(|(_, status)| status));
            match self.status {
                Some(status) => return Ok(status),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}

/// The exit status as a shell reports it, where a signal is 128 plus its number.
fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
