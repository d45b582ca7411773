//! The command that `record` runs while the taps listen.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

/// How long a command gets to end by itself, once it is asked to.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Workload(Child);

impl Workload {
    /// Fails for a misspelt program, so that no trace is replaced for it.
    pub(super) fn check(words: &[OsString]) -> Result<()> {
        let Some(program) = words.first().map(Path::new) else { return Ok(()) };
        let cause = || format!("cannot run {}: there is no such program", program.display());
        which::which(program).ok().map(drop).with_context(cause)
    }

    pub(super) fn spawn(words: &[OsString]) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let child = Command::new(program).args(arguments).kill_on_drop(true).spawn();
        Ok(Some(Self(child.with_context(|| format!("cannot run {}", program.display()))?)))
    }

    /// Its exit status, as a shell reports it.
    pub(super) async fn wait(&mut self) -> io::Result<u8> {
        self.0.wait().await.map(shell_status)
    }

    pub(super) async fn stop(&mut self) -> io::Result<u8> {
        self.ask_to_end()?;
        if tokio::time::timeout(PATIENCE, self.0.wait()).await.is_err() {
            self.0.start_kill()?;
        }
        self.wait().await
    }

    #[cfg(unix)]
    fn ask_to_end(&mut self) -> io::Result<()> {
        use rustix::process::{Pid, Signal, kill_process};

        let pid = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        pid.map_or(Ok(()), |pid| Ok(kill_process(pid, Signal::TERM)?))
    }

    #[cfg(not(unix))]
    fn ask_to_end(&mut self) -> io::Result<()> {
        self.0.start_kill()
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
