//! The command that `record` runs while the taps listen.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

/// How long a command gets to end by itself, once it is asked to.
#[cfg(unix)]
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);

pub(super) struct Workload {
    child: Child,
    /// The process group of the command and its children, if they have one of their own.
    #[cfg(unix)]
    group: Option<Pid>,
}

impl Workload {
    /// Fails for a misspelt program, so that no trace is replaced for it.
    pub(super) fn check(words: &[OsString]) -> Result<()> {
        let Some(program) = words.first().map(Path::new) else { return Ok(()) };
        let cause = || format!("cannot run {}: there is no such program", program.display());
        which::which(program).ok().map(drop).with_context(cause)
    }

    /// Only a group of its own lets us end a command's children, but it cannot read the terminal.
    /// So without a limit the command stays in the terminal's group, where Ctrl-C reaches them all.
    pub(super) fn spawn(words: &[OsString], has_limit: bool) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let (mut command, at_terminal) = (Command::new(program), io::stdin().is_terminal());
        command.args(arguments).kill_on_drop(true);
        if has_limit && at_terminal {
            command.stdin(Stdio::null());
        }
        #[cfg(unix)]
        let is_apart = has_limit || !at_terminal;
        #[cfg(unix)]
        if is_apart {
            command.process_group(0);
        }
        let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Some(Self {
            #[cfg(unix)]
            group: pid(&child).filter(|_| is_apart),
            child,
        }))
    }

    /// Its exit status, as a shell reports it.
    pub(super) async fn wait(&mut self) -> io::Result<u8> {
        self.child.wait().await.map(shell_status)
    }

    #[cfg(unix)]
    pub(super) async fn stop(&mut self) -> io::Result<u8> {
        self.signal(Signal::TERM)?;
        if tokio::time::timeout(PATIENCE, self.child.wait()).await.is_err() {
            self.signal(Signal::KILL)?;
        }
        self.wait().await
    }

    #[cfg(not(unix))]
    pub(super) async fn stop(&mut self) -> io::Result<u8> {
        self.child.start_kill()?;
        self.wait().await
    }

    #[cfg(unix)]
    fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(match (self.group, pid(&self.child)) {
            (Some(group), Some(_)) => kill_process_group(group, signal),
            (None, Some(pid)) => kill_process(pid, signal),
            (_, None) => Ok(()),
        }?)
    }
}

/// None once the child has been waited for.
#[cfg(unix)]
fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.cast_signed())
}

fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
