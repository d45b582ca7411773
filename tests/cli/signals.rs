//! A signal leaves no process and no temporary file behind.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::common::{Folder, Running, send_signal, wait_until, with_deadline};

const RECORD: &str = "record --listen 127.0.0.1:0 --upstream 127.0.0.1:1 -o calls.trace";
const SIGNALS: [(&str, i32); 4] =
    [("INT", SIGINT), ("TERM", SIGTERM), ("HUP", SIGHUP), ("QUIT", SIGQUIT)];

/// A script that starts a child and an orphan in a session of its own. It writes their ids and its
/// own to the file `started`.
const PROCESS_TREE: &str = "exec >/dev/null 2>&1; (setsid sleep 600 & echo $! >ids); sleep 600 & \
                      echo $! $$ >>ids; mv ids started; wait";

/// A shell that runs `prelude`, and then becomes `seffer` with `args`.
fn seffer_after(folder: &Folder, prelude: &str, args: &str) -> Command {
    let mut shell = folder.program("sh");
    shell.args(["-c", &format!("{prelude}; exec \"$0\" {args}"), env!("CARGO_BIN_EXE_seffer")]);
    shell
}

/// `seffer record` with a shell script as its command.
fn record_after(folder: &Folder, prelude: &str, script: &str) -> Command {
    let script = shlex::try_quote(script).unwrap();
    seffer_after(folder, prelude, &format!("{RECORD} -- sh -c {script}"))
}

fn wait_for(mut process: Child) -> ExitStatus {
    with_deadline(process.id(), || process.wait().unwrap())
}

/// The processes that are listed in `file` and still run.
fn survivors(folder: &Folder, file: &str) -> Vec<String> {
    let ids = folder.read_text(file);
    let runs = |id: &&str| {
        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    ids.split_whitespace().filter(runs).map(String::from).collect()
}

#[test]
fn record_ends_all_that_its_command_started() {
    for (name, _) in SIGNALS {
        let folder = Folder::new();
        let recorder = Running::of(&mut record_after(&folder, ":", PROCESS_TREE));
        wait_until(|| folder.path("started").exists());
        assert_eq!(survivors(&folder, "started").len(), 3);
        recorder.stop(name).says("recorded 0 calls");
        assert_eq!(survivors(&folder, "started"), [""; 0], "{name}");
    }
}

#[test]
fn record_kills_processes_that_ignore_term_and_spares_inherited_ones() {
    let folder = Folder::new();
    let script = format!("trap '' TERM; {PROCESS_TREE}");
    let recorder =
        Running::of(&mut record_after(&folder, "sleep 600 2>&- & echo $! >old", &script));
    wait_until(|| folder.path("started").exists());
    assert_eq!(recorder.stop("TERM").status, Some(137));
    assert_eq!(survivors(&folder, "started"), [""; 0]);
    let [inherited] = &survivors(&folder, "old")[..] else { panic!("it has ended") };
    send_signal(inherited.parse().unwrap(), "KILL");
}

#[test]
fn measure_ends_all_that_its_command_started() {
    for (name, _) in SIGNALS {
        let folder = Folder::new();
        let command = format!("[command]\nrun = ['sh', '-c', '{PROCESS_TREE}']");
        folder.write("e.toml", format!("[parameters]\nn = [1]\n{command}"));
        let seffer = folder.command(&["measure", "e.toml", "-o", "t.csv"]).spawn().unwrap();
        wait_until(|| folder.path("started").exists());
        send_signal(seffer.id(), name);
        assert_eq!(wait_for(seffer).code(), Some(130));
        assert_eq!(survivors(&folder, "started"), [""; 0], "{name}");
    }
}

#[test]
fn a_recording_under_nohup_outlives_its_terminal() {
    let folder = Folder::new();
    let mut record = record_after(&folder, "trap '' HUP", "kill -s HUP $PPID; sleep 0.2; exit 7");
    assert_eq!(wait_for(record.stderr(Stdio::null()).spawn().unwrap()).code(), Some(7));
}

#[test]
fn a_command_that_dies_removes_its_temporary_files() {
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    for (name, signal) in SIGNALS {
        let folder = Folder::new();
        let temporary = tempfile::tempdir().unwrap();
        let mut demo = seffer_after(&folder, "ulimit -c 0", "demo --uploads 100000");
        let demo = demo.env("TMPDIR", temporary.path()).spawn().unwrap();
        wait_until(|| folder.path("seffer-demo/calls.trace").exists());
        assert_eq!(count(temporary.path()), 1);
        send_signal(demo.id(), name);
        assert_eq!(wait_for(demo).signal(), Some(signal), "{name}");
        assert_eq!((count(temporary.path()), count(&folder.path("seffer-demo"))), (0, 1));
    }
}

#[test]
fn a_limit_on_file_sizes_fails_the_write_and_leaves_no_temporary_file() {
    let folder = Folder::with_samples();
    let mut export = seffer_after(&folder, "ulimit -f 1", "export model.json -o . 2>/dev/null");
    assert_eq!(wait_for(export.spawn().unwrap()).code(), Some(2));
    assert_eq!(folder.names(), ["calls.trace", "model.json"]);
}

#[test]
fn record_raises_its_limit_on_open_files_but_not_its_commands() {
    let folder = Folder::new();
    let script = "ulimit -Sn >own; mv own limit; sleep 600";
    let recorder = Running::of(&mut record_after(&folder, "ulimit -Sn 64; ulimit -Hn 512", script));
    wait_until(|| folder.path("limit").exists());
    assert_eq!(folder.read("limit"), b"64\n");
    wait_until(|| {
        let limits = fs::read_to_string(format!("/proc/{}/limits", recorder.process.id())).unwrap();
        let line = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
        line.split_whitespace().nth(3) == Some("512")
    });
    recorder.stop("TERM");
}
