//! Reads how many cores a process or a cgroup may use: the least of its affinity and its quotas.
//!
//! `root` is the root of the file system, in which Linux has `proc` and `sys`.

use std::fs;
use std::path::Path;

use super::source::first_number;

pub(super) fn of_process(root: &Path, pid: i32) -> Option<f64> {
    let process = root.join(format!("proc/{pid}"));
    let status = read(&process, "status")?;
    let affinity = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let groups = read(&process, "cgroup").unwrap_or_default();
    let quotas = groups.lines().filter_map(|line| {
        // Version 2 has one line, without controllers.
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mount = controllers.split(',').find(|name| matches!(*name, "" | "cpu"))?;
        quota(&root.join("sys/fs/cgroup").join(mount).join(path.trim_start_matches('/')))
    });
    quotas.chain(affinity.and_then(count_cpus)).min_by(f64::total_cmp)
}

pub(super) fn of_cgroup(root: &Path, folder: &Path) -> Option<f64> {
    let cpus = folder.ancestors().find_map(|group| read(group, "cpuset.cpus.effective"));
    let cpus = cpus.or_else(|| read(root, "sys/devices/system/cpu/online"));
    quota(folder).into_iter().chain(count_cpus(&cpus?)).min_by(f64::total_cmp)
}

/// The least quota of a cgroup and those above it, in cores.
fn quota(folder: &Path) -> Option<f64> {
    let own = |group: &Path| {
        let text = read(group, "cpu.max").or_else(|| {
            Some(read(group, "cpu.cfs_quota_us")? + " " + &read(group, "cpu.cfs_period_us")?)
        })?;
        // Without a quota, version 2 says `max` and version 1 says -1. Neither parses.
        let (quota, period) = text.split_once(' ')?;
        Some(first_number::<u64>(quota)? as f64 / first_number::<u64>(period)?.max(1) as f64)
    };
    folder.ancestors().filter_map(own).min_by(f64::total_cmp)
}

/// The number of processors in a list such as `0-3,6`.
fn count_cpus(list: &str) -> Option<f64> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let others = first_number::<u32>(last)?.checked_sub(first_number(first)?)?;
        Some(f64::from(others) + 1.0)
    };
    list.split(',').map(count).sum()
}

fn read(folder: &Path, file: &str) -> Option<String> {
    fs::read_to_string(folder.join(file)).ok()
}
