//! `seffer collect`.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::rig::{USERS, assert_holds_no_user, calls, http, operations, shop, visits};
use crate::common::{Folder, Running};

const COLLECT: [&str; 5] = ["collect", "-o", "calls.trace", "--listen", "127.0.0.1:0"];
const POST: &str = "POST /v1/traces";
const JSON: &str = "content-type: application/json\r\n";

#[test]
fn what_is_acknowledged_outlives_a_kill_and_counts_once() {
    let folder = Folder::new();
    let collector = Running::start(&folder, &COLLECT);
    let answer = http(collector.address(), POST, JSON, shop(2, "/", |_| 1).as_bytes());
    assert_eq!(answer, (200, "{}".into()));
    folder.run(&COLLECT).refuses("is being written by another seffer");
    collector.stop("KILL");
    assert_eq!(calls(&folder, "calls.trace"), 4);

    // As if the kill had come in the middle of a write.
    folder.write("calls.trace", [folder.read("calls.trace"), vec![9, 0, 0]].concat());
    let collector = Running::start(&folder, &COLLECT);
    assert_eq!(http(collector.address(), POST, JSON, shop(3, "/", |_| 1).as_bytes()).0, 200);
    collector.stop("TERM").succeeds().says("6 spans, 0 requests refused");
    assert_eq!(calls(&folder, "calls.trace"), 6);
}

#[test]
fn senders_that_pause_keep_no_other_waiting() {
    let folder = Folder::new();
    let collector = Running::start(&folder, &COLLECT);
    let pause = |_| {
        let mut socket = TcpStream::connect(collector.address()).unwrap();
        write!(socket, "{POST} HTTP/1.1\r\n{JSON}content-length: 9\r\n\r\n{{").unwrap();
        socket
    };
    let _paused = Vec::from_iter((0..50).map(pause));
    assert_eq!(http(collector.address(), POST, JSON, shop(2, "/", |_| 1).as_bytes()).0, 200);
    collector.stop("TERM").succeeds().says("4 spans, 0 requests refused");
}

#[test]
fn a_bad_request_gets_its_cause_and_leaves_nothing() {
    let folder = Folder::new();
    let spans = shop(2, "/", |_| 1);
    let mut command = folder.command(&[&COLLECT[..], &["--token-env", "TOKEN"]].concat());
    let collector = Running::of(command.env("TOKEN", "right"));
    let send = |request, headers: &[&str], body: &str| {
        http(collector.address(), request, &headers.concat(), body.as_bytes())
    };
    let token = "authorization: Bearer right\r\n";
    for (answer, status, cause) in [
        (send(POST, &[JSON], ""), 401, "token"),
        (send(POST, &[JSON, "authorization: Bearer wrong\r\n"], ""), 401, "token"),
        (send(POST, &[JSON, token], &spans[..spans.len() - 1]), 400, "the request is cut off"),
        (send(POST, &["content-type: application/x-protobuf\r\n", token], "\n\x05"), 400, "byte 2"),
        (send(POST, &[JSON, token, "content-encoding: gzip\r\n"], &spans), 400, "gzip"),
        (send(POST, &["content-type: text/plain\r\n", token], ""), 415, "content type"),
        (send("POST /v1/logs", &[JSON, token], ""), 404, "traces only"),
        (send("GET /healthz", &[], ""), 200, "ok"),
        (send(POST, &[JSON, token], r#"{"spans": [{}]}"#), 200, r#""rejectedSpans":"1""#),
    ] {
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}, not {cause}");
    }
    assert_eq!(calls(&folder, "calls.trace"), 0);
    assert_eq!(send(POST, &[JSON, token], &spans).0, 200);
    assert_eq!(calls(&folder, "calls.trace"), 4);
}

#[test]
fn nothing_is_acknowledged_that_does_not_fit_the_disk() {
    let folder = Folder::new();
    let script = ["-c", "ulimit -f 4; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_seffer")];
    let collector = Running::of(folder.program("sh").args(script).args(COLLECT));
    let send =
        |orders| http(collector.address(), POST, JSON, shop(orders, "/", |_| 1).as_bytes()).0;
    assert_eq!([send(1), send(100), send(2)], [200, 503, 200]);
    assert_eq!(calls(&folder, "calls.trace"), 4);
}

#[test]
fn bad_settings_change_no_file() {
    let folder = Folder::new();
    folder.write("calls.trace", "precious");
    let collect = |flags: &[&str]| folder.run(&[&COLLECT, flags].concat());
    collect(&[]).refuses("--force");
    collect(&["--force", "--token-env", "SEFFER_TEST_UNSET"]).refuses("--token-env");
    collect(&["--force", "--tls-cert", "absent.pem", "--tls-key", "absent.pem"])
        .refuses("cannot read absent.pem");
    collect(&["--force", "--listen", "4317"]).refuses("--listen: `4317` lacks a host");
    assert_eq!(folder.read("calls.trace"), b"precious");
}

#[test]
fn its_trace_is_private_and_holds_only_the_fixed_words_of_paths() {
    let folder = Folder::new();
    let collector = Running::start(&folder, &COLLECT);
    for user in 0..USERS.len() {
        assert_eq!(http(collector.address(), POST, JSON, visits(user).as_bytes()).0, 200);
    }
    folder.run_line("inspect calls.trace").succeeds().says("had not yet settled the routes");

    collector.stop("TERM").succeeds().says("  GET /hangar/refuel\n");
    assert_eq!(
        operations(&folder, "calls.trace"),
        ["airport/GET /hangar/refuel", "airport/GET /hangar/wash", "git/GET /*/stars"]
    );
    assert_holds_no_user(&folder, "calls.trace");
    assert_eq!(folder.path("calls.trace").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
