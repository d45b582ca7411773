//! The keys that say which process is behind a tap: `instance`, `caller_instance`, `pid`, `cgroup`.

use std::path::{Path, PathBuf};

use seffer_proto::did_you_mean;
use toml::{Spanned, Value};

use super::file::TapTable;
use super::{ConfigError, ConfigText};
use crate::cpu::CpuSource;

const CGROUP_ROOT: &str = "/sys/fs/cgroup";

/// Requires all taps of a component to name its replica if any of them does. Attribution by time
/// works within one replica, so the calls of a tap without a name would match no execution.
pub(super) fn check_instances(text: &ConfigText, taps: &[TapTable]) -> Result<(), ConfigError> {
    let instances = |component: &Spanned<String>| -> Vec<&str> {
        let serving = taps.iter().filter(|tap| tap.callee == *component);
        serving.filter_map(|tap| Some(tap.instance.as_ref()?.get_ref().as_str())).collect()
    };
    for tap in taps {
        let unnamed = |component: &Spanned<String>, key| {
            let cause = format!("other taps name replicas of {component}; set `{key}` here too");
            Err(text.error(component.span(), cause))
        };
        if tap.instance.is_none() && !instances(&tap.callee).is_empty() {
            return unnamed(&tap.callee, "instance");
        }
        let known = tap.caller.as_ref().map(instances).unwrap_or_default();
        match (&tap.caller, &tap.caller_instance) {
            (Some(caller), None) if !known.is_empty() => return unnamed(caller, "caller_instance"),
            (_, Some(name)) if !known.contains(&name.get_ref().as_str()) => {
                let advice = did_you_mean(name.get_ref(), &known, "name it on the tap in front");
                let cause = format!("no tap to this `caller` has the instance `{name}`; {advice}");
                return Err(text.error(name.span(), cause));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn cpu_source(
    text: &ConfigText,
    tap: &TapTable,
) -> Result<Option<CpuSource>, ConfigError> {
    let Some(cgroup) = &tap.cgroup else {
        return text.convert(&tap.pid, |pid| process(pid, text.folder()));
    };
    if tap.pid.is_some() {
        return Err(text.error(cgroup.span(), "set either `pid` or `cgroup`"));
    }
    Ok(Some(CpuSource::Cgroup(cgroup_folder(cgroup.get_ref(), Path::new(CGROUP_ROOT)))))
}

/// Finds a cgroup's folder, given either its full path or the path that `/proc/PID/cgroup` shows.
/// The latter has a leading slash, but lacks the root and, in version 1, the controller's folder.
pub(super) fn cgroup_folder(path: &Path, root: &Path) -> PathBuf {
    if path.starts_with(root) || (path.is_absolute() && path.join("cpu.stat").exists()) {
        return path.to_owned();
    }
    let relative = path.strip_prefix("/").unwrap_or(path);
    let version_1 = root.join("cpuacct");
    if version_1.is_dir() { version_1.join(relative) } else { root.join(relative) }
}

/// Reads the key `pid`. A process id must belong to a running process; a pid file may appear later.
fn process(pid: &Value, folder: &Path) -> Result<CpuSource, String> {
    let id = match pid {
        Value::Integer(id) => *id,
        Value::String(text) => match text.parse() {
            Ok(id) => id,
            Err(_) => return Ok(CpuSource::PidFile(folder.join(text))),
        },
        _ => 0,
    };
    let id = i32::try_from(id).ok().filter(|id| *id > 0);
    let source = CpuSource::Pid(id.ok_or(format!("{pid} is no process id or pid file"))?);
    match source.read() {
        Ok(_) => Ok(source),
        Err(cause) => Err(format!("cannot read the CPU time of {source}: {cause}")),
    }
}
