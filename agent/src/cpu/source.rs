//! Where a component's CPU time is read from.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io};

use super::allowance;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CpuSource {
    Pid(i32),
    /// A file that holds a process id, which changes when the process restarts.
    PidFile(PathBuf),
    /// A folder of the cgroup file system, version 1 or 2.
    Cgroup(PathBuf),
}

/// The CPU time that a process or cgroup has used since it started.
#[derive(Clone, Copy)]
pub(crate) struct CpuTime {
    /// The process that the time belongs to, or none for a cgroup.
    pid: Option<i32>,
    pub(super) total: Duration,
}

impl CpuTime {
    /// The time used since `earlier`. It is unknown if the component has restarted in between.
    pub(super) fn since(self, earlier: Self) -> Option<Duration> {
        if self.pid == earlier.pid { self.total.checked_sub(earlier.total) } else { None }
    }
}

impl CpuSource {
    pub(crate) fn read(&self) -> io::Result<CpuTime> {
        let of_process = |pid| process_time(pid).map(|total| CpuTime { pid: Some(pid), total });
        match self {
            Self::Pid(pid) => of_process(*pid),
            Self::PidFile(path) => of_process(read_pid(path)?),
            Self::Cgroup(folder) => cgroup_time(folder).map(|total| CpuTime { pid: None, total }),
        }
    }

    /// Whether it is a process that has started others, whose CPU time it leaves out.
    pub(super) fn has_children(&self) -> bool {
        let pid = match self {
            Self::Pid(pid) => Some(*pid),
            Self::PidFile(path) => read_pid(path).ok(),
            Self::Cgroup(_) => None,
        };
        let list = pid.and_then(|pid| fs::read(format!("/proc/{pid}/task/{pid}/children")).ok());
        list.is_some_and(|list| !list.is_empty())
    }

    /// The cores that the component may use, if the system tells.
    pub(super) fn available_cores(&self) -> Option<f64> {
        let root = Path::new("/");
        match self {
            Self::Pid(pid) => allowance::of_process(root, *pid),
            Self::PidFile(path) => allowance::of_process(root, read_pid(path).ok()?),
            Self::Cgroup(folder) => allowance::of_cgroup(root, folder),
        }
    }
}

fn read_pid(path: &Path) -> io::Result<i32> {
    let pid = first_number(&fs::read_to_string(path)?).filter(|pid| *pid > 0);
    pid.ok_or_else(|| io::Error::other("it holds no process id"))
}

impl fmt::Display for CpuSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pid(pid) => write!(f, "process {pid}"),
            Self::PidFile(path) | Self::Cgroup(path) => write!(f, "{}", path.display()),
        }
    }
}

/// Reads the process's CPU clock. No file in `/proc` both counts nanoseconds and includes the
/// threads that have ended.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
fn process_time(pid: i32) -> io::Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid))?;
    Ok(clock.now()?.into())
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
fn process_time(_pid: i32) -> io::Result<Duration> {
    Err(io::Error::other("this system has no CPU clock for other processes"))
}

fn cgroup_time(folder: &Path) -> io::Result<Duration> {
    let time = match fs::read_to_string(folder.join("cpuacct.usage")) {
        Ok(nanoseconds) => first_number(&nanoseconds).map(Duration::from_nanos),
        Err(_) => {
            let statistics = fs::read_to_string(folder.join("cpu.stat"))?;
            let usage = statistics.lines().find_map(|line| line.strip_prefix("usage_usec "));
            usage.and_then(first_number).map(Duration::from_micros)
        }
    };
    time.ok_or_else(|| io::Error::other("it has neither `cpuacct.usage` nor `usage_usec`"))
}

pub(super) fn first_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.split_whitespace().next()?.parse().ok()
}
