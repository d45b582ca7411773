//! The processes that a command starts, with all that those start in turn.

#[cfg(target_os = "linux")]
mod tree;

use std::process::ExitStatus;
use std::time::Duration;

#[cfg(unix)]
use rustix::process::{self, Pid, Signal, WaitOptions};

/// How often it is looked whether they have ended.
pub(crate) const POLL: Duration = Duration::from_millis(20);

/// A process that waits for a device may outlast even KILL, and is given up after this.
#[cfg(unix)]
const KILL_PATIENCE: Duration = Duration::from_secs(2);

/// The descendants that this process gets from now on.
///
/// On Linux they are found even if they have left their process group or lost their parent.
/// Elsewhere only the members of a group are.
pub(crate) struct Children {
    /// The children of the shell that became this process, as the `tee` of `> >(tee log)`.
    #[cfg(target_os = "linux")]
    inherited: Vec<Pid>,
}

#[cfg(target_os = "linux")]
impl Children {
    pub(crate) fn adopt() -> Self {
        // Orphans then become our children, and not those of init.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Self { inherited: tree::descendants(&[]) }
    }

    /// Says whether any was left to get it.
    fn send(&self, signal: Signal, _: Option<Pid>) -> bool {
        let alive = tree::descendants(&self.inherited);
        alive.iter().for_each(|pid| _ = process::kill_process(*pid, signal));
        !alive.is_empty()
    }

    fn any_alive(&self, _: Option<Pid>) -> bool {
        !tree::descendants(&self.inherited).is_empty()
    }
}

#[cfg(not(target_os = "linux"))]
impl Children {
    pub(crate) fn adopt() -> Self {
        Self {}
    }

    #[cfg(unix)]
    fn send(&self, signal: Signal, group: Option<Pid>) -> bool {
        group.is_some_and(|group| process::kill_process_group(group, signal).is_ok())
    }

    #[cfg(unix)]
    fn any_alive(&self, group: Option<Pid>) -> bool {
        group.is_some_and(|group| process::test_kill_process_group(group).is_ok())
    }
}

#[cfg(unix)]
impl Children {
    /// Takes the status of each child that has ended. Adopted orphans would stay zombies otherwise.
    pub(crate) fn reap(&self) -> impl Iterator<Item = (u32, ExitStatus)> {
        use std::os::unix::process::ExitStatusExt;

        let ended = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?);
        ended.map(|(pid, status)| {
            (pid.as_raw_pid().cast_unsigned(), ExitStatus::from_raw(status.as_raw()))
        })
    }

    /// Asks them all to end, and kills those that are left after `patience`. `group` is the id of
    /// their process group, if they have one of their own.
    pub(crate) async fn end(&self, group: Option<u32>, patience: Duration) {
        use tokio::time::{Instant, sleep};

        let group = group.and_then(|id| Pid::from_raw(id.cast_signed()));
        let deadline = Instant::now() + patience;
        self.send(Signal::TERM, group);
        while Instant::now() < deadline && self.any_alive(group) {
            sleep(POLL).await;
        }
        while self.send(Signal::KILL, group) && Instant::now() < deadline + KILL_PATIENCE {
            sleep(POLL).await;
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
