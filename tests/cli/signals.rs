//! A signal leaves no process and no temporary file behind.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::common::{Folder, Running};
use rustix::process::{Pid, Signal, kill_process};

const RECORD: [&str; 7] =
    ["record", "--listen", "127.0.0.1:0", "--upstream", "127.0.0.1:1", "-o", "calls.trace"];
const SIGNALS: [(&str, Signal); 4] =
    [("INT", Signal::INT), ("TERM", Signal::TERM), ("HUP", Signal::HUP), ("QUIT", Signal::QUIT)];

/// Starts a child, and an orphan in a session of its own, and lists all three processes.
const FAMILY: &str = "exec >/dev/null 2>&1; (setsid sleep 600 & echo $! >ids); sleep 600 & \
                      echo $! $$ >>ids; mv ids started; wait";

/// `seffer` behind a line of shell, with the signals as a terminal gives them.
fn behind(folder: &Folder, prelude: &str, args: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(["--default-signal", "sh", "-c", &format!("{prelude}; exec \"$0\" \"$@\"")]);
    command.arg(env!("CARGO_BIN_EXE_seffer")).args(args).current_dir(folder.path(""));
    command
}

fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..60_000 {
        if condition() {
            return;
        }
        sleep(Duration::from_millis(1));
    }
    panic!("it never came to that");
}

/// Those of the processes in the file that still run.
fn survivors(folder: &Folder, file: &str) -> Vec<String> {
    let ids = String::from_utf8(folder.read(file)).unwrap();
    let runs = |id: &&str| {
        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    ids.split_whitespace().filter(runs).map(String::from).collect()
}

#[test]
fn record_ends_all_that_its_command_started() {
    for (name, _) in SIGNALS {
        let folder = Folder::new();
        let args = [&RECORD[..], &["--", "sh", "-c", FAMILY]].concat();
        let recorder = Running::of(&mut behind(&folder, ":", &args));
        wait_until(|| folder.path("started").exists());
        assert_eq!(survivors(&folder, "started").len(), 3);
        assert!(recorder.stop(name).stderr.contains("recorded 0 calls"));
        assert_eq!(survivors(&folder, "started"), [""; 0], "{name}");
    }
}

#[test]
fn record_kills_what_ignores_it_and_spares_what_it_inherited() {
    let folder = Folder::new();
    let script = format!("trap '' TERM; {FAMILY}");
    let args = [&RECORD[..], &["--", "sh", "-c", &script]].concat();
    let recorder = Running::of(&mut behind(&folder, "sleep 600 2>&- & echo $! >older", &args));
    wait_until(|| folder.path("started").exists());
    assert_eq!(recorder.stop("TERM").status, Some(137));
    assert_eq!(survivors(&folder, "started"), [""; 0]);
    let [older] = &survivors(&folder, "older")[..] else { panic!("it has ended") };
    kill_process(Pid::from_raw(older.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn measure_ends_all_that_its_command_started() {
    for (name, signal) in SIGNALS {
        let folder = Folder::new();
        let command = format!("[command]\nrun = ['sh', '-c', '{FAMILY}']");
        folder.write("e.toml", format!("[parameters]\nn = [1]\n{command}"));
        let mut seffer =
            behind(&folder, ":", &["measure", "e.toml", "-o", "t.csv"]).spawn().unwrap();
        wait_until(|| folder.path("started").exists());
        kill_process(Pid::from_child(&seffer), signal).unwrap();
        assert_eq!(seffer.wait().unwrap().code(), Some(130));
        assert_eq!(survivors(&folder, "started"), [""; 0], "{name}");
    }
}

#[test]
fn a_recording_under_nohup_outlives_its_terminal() {
    let folder = Folder::new();
    let args = [&RECORD[..], &["--", "sh", "-c", "kill -s HUP $PPID; sleep 0.2; exit 7"]].concat();
    assert_eq!(behind(&folder, "trap '' HUP", &args).output().unwrap().status.code(), Some(7));
}

#[test]
fn a_command_that_dies_removes_its_temporary_files() {
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    for (name, signal) in SIGNALS {
        let (folder, temporary) = (Folder::new(), tempfile::tempdir().unwrap());
        let mut demo = behind(&folder, "ulimit -c 0", &["demo", "--uploads", "100000"]);
        let mut demo = demo.env("TMPDIR", temporary.path()).spawn().unwrap();
        wait_until(|| folder.path("seffer-demo/calls.trace").exists());
        assert_eq!(count(temporary.path()), 1);
        kill_process(Pid::from_child(&demo), signal).unwrap();
        assert_eq!(demo.wait().unwrap().signal(), Some(signal.as_raw()), "{name}");
        assert_eq!((count(temporary.path()), count(&folder.path("seffer-demo"))), (0, 1));
    }
}

#[test]
fn a_limit_on_file_sizes_fails_the_write_and_leaves_no_draft() {
    let folder = Folder::new();
    folder.write("model.json", include_str!("../../model/samples/version-1.json"));
    let mut export = behind(&folder, "ulimit -f 1", &["export", "model.json", "-o", "."]);
    assert_eq!(export.output().unwrap().status.code(), Some(2));
    assert_eq!(folder.names(), ["model.json"]);
}

#[test]
fn record_raises_its_limit_on_open_files_but_not_its_commands() {
    let folder = Folder::new();
    let args =
        [&RECORD[..], &["--", "sh", "-c", "ulimit -Sn >own; mv own limit; sleep 600"]].concat();
    let recorder = Running::of(&mut behind(&folder, "ulimit -Sn 64; ulimit -Hn 512", &args));
    wait_until(|| folder.path("limit").exists());
    assert_eq!(folder.read("limit"), b"64\n");
    wait_until(|| {
        let limits = fs::read_to_string(format!("/proc/{}/limits", recorder.process.id())).unwrap();
        let line = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
        line.split_whitespace().nth(3) == Some("512")
    });
    recorder.stop("TERM");
}
