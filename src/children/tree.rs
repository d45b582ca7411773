//! Reads the process tree from Linux's `/proc`.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, getpid};

/// The living descendants of this process, without `excluded` and their descendants.
pub(super) fn descendants(excluded: &[Pid]) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        // Entries whose names are not numbers, such as `self`, are skipped.
        if let Some(pid) = entry.file_name().to_str().and_then(parse_pid)
            && let Some(parent) = parent_if_alive(&String::from_utf8_lossy(&stat))
            && !excluded.contains(&pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut pending = vec![getpid()];
    let mut found = Vec::new();
    while let Some(parent) = pending.pop() {
        let children = children.remove(&parent).unwrap_or_default();
        found.extend(&children);
        pending.extend(children);
    }
    found
}

/// `stat` reads `pid (name) state parent …`, where the name may hold any character.
fn parent_if_alive(stat: &str) -> Option<Pid> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    match fields.next()? {
        "Z" | "X" => None, // A zombie, or dead.
        _ => parse_pid(fields.next()?),
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

#[test]
fn brackets_in_a_name_do_not_shift_the_fields() {
    assert_eq!(parent_if_alive("7 (a) Z 9 (b) S 3 7 7"), Pid::from_raw(3));
    assert_eq!(parent_if_alive("7 (sleep) Z 3 7 7"), None);
}
