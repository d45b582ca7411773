//! Finds and ends the processes that a command has started, with all their descendants.

#[cfg(target_os = "linux")]
mod tree;

use std::process::ExitStatus;
use std::time::Duration;

#[cfg(unix)]
use rustix::process::{self, Pid, Signal, WaitOptions};

/// How often to check whether a process has ended.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The descendants that this process gets after [`Children::adopt`].
///
/// On Linux they are found even if they have left their process group or lost their parent. On
/// other systems, only the members of a process group are found.
pub(crate) struct Children {
    /// The children that the shell had before it became this process, such as the `tee` of
    /// `> >(tee log)`. They are left alone.
    #[cfg(target_os = "linux")]
    inherited: Vec<Pid>,
}

#[cfg(target_os = "linux")]
impl Children {
    pub(crate) fn adopt() -> Self {
        // Orphans then become children of this process, and not of init.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Self { inherited: tree::descendants(&[]) }
    }

    fn send(&self, signal: Signal, _group: Option<Pid>) {
        for pid in tree::descendants(&self.inherited) {
            let _ = process::kill_process(pid, signal);
        }
    }

    fn any_alive(&self, _group: Option<Pid>) -> bool {
        !tree::descendants(&self.inherited).is_empty()
    }
}

#[cfg(not(target_os = "linux"))]
impl Children {
    pub(crate) fn adopt() -> Self {
        Self {}
    }

    #[cfg(unix)]
    fn send(&self, signal: Signal, group: Option<Pid>) {
        let _ = group.map(|group| process::kill_process_group(group, signal));
    }

    #[cfg(unix)]
    fn any_alive(&self, group: Option<Pid>) -> bool {
        group.is_some_and(|group| process::test_kill_process_group(group).is_ok())
    }
}

#[cfg(unix)]
impl Children {
    /// Takes the id and status of each child that has ended, so that no orphan stays a zombie.
    pub(crate) fn reap(&self) -> impl Iterator<Item = (u32, ExitStatus)> {
        use std::os::unix::process::ExitStatusExt;

        let ended = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?);
        ended.map(|(pid, status)| {
            (pid.as_raw_pid().cast_unsigned(), ExitStatus::from_raw(status.as_raw()))
        })
    }

    /// Sends TERM to all descendants, and KILL to those that are left after `grace_period`. `group`
    /// is the id of their process group, if they have one of their own.
    pub(crate) async fn end(&self, group: Option<u32>, grace_period: Duration) {
        use tokio::time::{Instant, sleep};

        /// A process that waits for a device may survive even KILL, and is given up after this.
        const KILL_TIMEOUT: Duration = Duration::from_secs(2);

        let group = group.and_then(|id| Pid::from_raw(id.cast_signed()));
        let start = Instant::now();
        self.send(Signal::TERM, group);
        while self.any_alive(group) && start.elapsed() < grace_period + KILL_TIMEOUT {
            if start.elapsed() >= grace_period {
                self.send(Signal::KILL, group);
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

#[cfg(not(unix))]
impl Children {
    pub(crate) fn reap(&self) -> impl Iterator<Item = (u32, ExitStatus)> {
        std::iter::empty()
    }

    pub(crate) async fn end(&self, _: Option<u32>, _: Duration) {}
}
