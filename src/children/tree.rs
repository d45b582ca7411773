//! The process tree, as Linux shows it in `/proc`.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, getpid};

/// The living descendants of this process, but for `excluded` and theirs.
pub(super) fn descendants(excluded: &[Pid]) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        // `self` is listed too, under a name that is no number.
        if let Some(pid) = entry.file_name().to_str().and_then(parse_pid)
            && let Some(parent) = parent_if_alive(&String::from_utf8_lossy(&stat))
            && !excluded.contains(&pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut pending, mut found) = (vec![getpid()], Vec::new());
    while let Some(parent) = pending.pop() {
        let children = children.remove(&parent).unwrap_or_default();
        found.extend(&children);
        pending.extend(children);
    }
    found
}

/// `stat` reads `pid (name) state parent …`, and the name may hold anything.
fn parent_if_alive(stat: &str) -> Option<Pid> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    match fields.next()? {
        "Z" | "X" => None,
        _ => parse_pid(fields.next()?),
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

#[test]
fn a_name_cannot_pose_as_the_fields_behind_it() {
    assert_eq!(parent_if_alive("7 (a) Z 9 (b) S 3 7 7"), Pid::from_raw(3));
    assert_eq!(parent_if_alive("7 (sleep) Z 3 7 7"), None);
}
