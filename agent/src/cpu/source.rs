//! Where a component's CPU time is read from.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CpuSource {
    Pid(i32),
    /// A file that holds a process id, and another one after a restart.
    PidFile(PathBuf),
    /// A folder of the cgroup file system, version 1 or 2.
    Cgroup(PathBuf),
}

/// CPU time so far. Only readings of one counter can be subtracted.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(super) counter: i32,
    pub(super) total: Duration,
}

impl CpuSource {
    pub(crate) fn read(&self) -> io::Result<Reading> {
        let of_process = |pid| process_time(pid).map(|total| Reading { counter: pid, total });
        match self {
            Self::Pid(pid) => of_process(*pid),
            Self::PidFile(path) => {
                let pid = first_number(&fs::read_to_string(path)?).filter(|pid| *pid > 0);
                of_process(pid.ok_or_else(|| io::Error::other("it holds no process id"))?)
            }
            Self::Cgroup(folder) => cgroup_time(folder).map(|total| Reading { counter: 0, total }),
        }
    }
}

impl fmt::Display for CpuSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pid(pid) => write!(f, "process {pid}"),
            Self::PidFile(path) | Self::Cgroup(path) => write!(f, "{}", path.display()),
        }
    }
}

/// The process's clock counts nanoseconds, and threads that have ended; `/proc` does only one of these.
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
            let figures = fs::read_to_string(folder.join("cpu.stat"))?;
            let usage = figures.lines().find_map(|line| line.strip_prefix("usage_usec "));
            usage.and_then(first_number).map(Duration::from_micros)
        }
    };
    time.ok_or_else(|| io::Error::other("it has neither `cpuacct.usage` nor `usage_usec`"))
}

fn first_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.split_whitespace().next()?.parse().ok()
}
