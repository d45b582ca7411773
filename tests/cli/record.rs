//! `seffer record`, as a user runs it.

#![cfg(unix)]

use std::net::TcpListener;

use crate::common::{DEADLINE, Folder, Run, Running, tap, wait_until};

const PROTO: &str = "syntax = 'proto3'; package shop;
message Order { string user = 1; int32 pin = 2; }
service Shop { rpc Place(Order) returns (Order); }";
const RECORD: [&str; 4] = ["record", "seffer.toml", "-o", "calls.trace"];

fn record(folder: &Folder, flags: &str) -> Run {
    folder.run_line(&format!("{} {flags}", RECORD.join(" ")))
}

/// A folder with a config, and the socket of its upstream, which nothing serves yet.
fn shop(listen: &str) -> (Folder, TcpListener) {
    let folder = Folder::new();
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let tap = tap(listen, upstream.local_addr().unwrap(), "Shop");
    folder.write("shop.proto", PROTO);
    folder.write("seffer.toml", format!("protos = ['shop.proto']\n{tap}"));
    (folder, upstream)
}

#[tokio::main(flavor = "current_thread")]
async fn place_order(address: &str, upstream: TcpListener) {
    tokio::time::timeout(DEADLINE, call_and_refuse(address, upstream)).await.unwrap();
}

/// Plays both sides of a call: sends it to `address`, and answers NOT_FOUND on `upstream`.
async fn call_and_refuse(address: &str, upstream: TcpListener) {
    let socket = tokio::net::TcpStream::connect(address).await.unwrap();
    let (mut client, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let request = http::Request::post("http://shop/shop.Shop/Place")
        .header("content-type", "application/grpc");
    let (response, mut body) = client.send_request(request.body(()).unwrap(), false).unwrap();
    body.send_data(b"\0\0\0\0\x07\x0a\x03ann\x10\x2a"[..].into(), true).unwrap();

    upstream.set_nonblocking(true).unwrap();
    let (socket, _) = tokio::net::TcpListener::from_std(upstream).unwrap().accept().await.unwrap();
    let mut service = h2::server::handshake(socket).await.unwrap();
    let (mut request, mut respond) = service.accept().await.unwrap().unwrap();
    tokio::spawn(async move { service.accept().await.map(drop) });
    request.body_mut().data().await.unwrap().unwrap();
    let not_found = http::Response::builder().header("grpc-status", 5).body(());
    respond.send_response(not_found.unwrap(), true).unwrap();
    assert_eq!(response.await.unwrap().headers()["grpc-status"], "5");
}

#[test]
fn a_recorded_call_can_be_inspected() {
    let (folder, upstream) = shop("127.0.0.1:0");
    folder.write("calls.trace", "earlier");
    let recorder = Running::start(&folder, &[&RECORD[..], &["--force"]].concat());
    place_order(recorder.address(), upstream);
    let run = recorder.stop("INT").succeeds();
    run.says("looks like a secret: shop.Order.pin").says("recorded 1 call in");

    let call = folder.run_line("inspect calls.trace --calls").json();
    assert_eq!([&call["operation"], &call["status"]], ["shop.Shop/Place", "NOT_FOUND"]);
    let fingerprint = &call["request"]["fields"]["user"]["fingerprint"];
    let fields = format!(r#"{{"user":{{"len":3,"fingerprint":{fingerprint}}}}}"#);
    assert_eq!(call["request"].to_string(), format!(r#"{{"size":7,"fields":{fields}}}"#));
}

#[test]
fn recordings_have_the_same_fingerprints_only_if_they_share_a_key() {
    const VARIABLE: &str = "SEFFER_FINGERPRINT_KEY";
    const SECRET: &str = "5d0c9f41e7b2a638";
    let record = |secret: Option<&str>| {
        let (folder, upstream) = shop("127.0.0.1:0");
        let recorder = Running::of(folder.command(&RECORD).envs(secret.map(|it| (VARIABLE, it))));
        place_order(recorder.address(), upstream);
        recorder.stop("INT").succeeds();
        assert!(!String::from_utf8_lossy(&folder.read("calls.trace")).contains(SECRET));
        let call = folder.run_line("inspect calls.trace --calls").json();
        [call["key_id"].clone(), call["request"].clone()]
    };
    assert_eq!(record(Some(SECRET)), record(Some(SECRET)));
    let [first, second] = [record(None), record(None)];
    assert!(first[0] != second[0] && first[1] != second[1]);

    let (folder, _upstream) = shop("127.0.0.1:0");
    Run::of(folder.command(&RECORD).env(VARIABLE, "short")).refuses("at least 16");
}

#[test]
fn a_killed_recorder_leaves_its_calls_and_cpu_readings() {
    let (folder, upstream) = shop("127.0.0.1:0");
    let cgroup = format!("cgroup = '{}'", folder.path("shop.service").display());
    folder.write("shop.service/cpu.stat", "usage_usec 0");
    folder.write("seffer.toml", [folder.read("seffer.toml"), cgroup.into()].concat());
    let recorder = Running::start(&folder, &RECORD);
    folder.write("next.stat", "usage_usec 250000");
    std::fs::rename(folder.path("next.stat"), folder.path("shop.service/cpu.stat")).unwrap();
    place_order(recorder.address(), upstream);
    let inspect = || folder.run_line("inspect calls.trace");
    let is_written = |run: &Run| run.stdout.contains("NOT_FOUND") && run.stdout.contains("of CPU");
    wait_until(|| is_written(&inspect()));
    assert_eq!(recorder.stop("KILL").status, None);
    let run = inspect().succeeds().says("its recorder is still running or was killed");
    assert!(is_written(&run) && run.stdout.contains("Shop used 250 ms of CPU"), "{run:?}");
}

#[test]
fn a_silent_tap_is_named_and_its_trace_is_empty() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    let recorder = Running::start(&folder, &RECORD);
    let expected = format!("the tap (outside) -> Shop on {} stayed silent", recorder.address());
    recorder.stop("TERM").succeeds().says(&expected);
    folder.run_line("inspect calls.trace").refuses("calls.trace holds no calls");
}

#[test]
fn a_trace_is_not_replaced_without_force() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    folder.write("calls.trace", "earlier");
    record(&folder, "")
        .refuses("calls.trace exists already; choose another name, or replace it with --force");
    assert_eq!(folder.read("calls.trace"), b"earlier");
}

#[test]
fn a_failed_start_changes_no_file() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (folder, _upstream) = shop(&address);
    let in_use = format!("seffer.toml:3: cannot listen on {address}: Address already in use");
    for (proto, expected) in
        [(PROTO, in_use.as_str()), ("syntax = 'proto3';\nmessage {", "shop.proto:2:9: expected")]
    {
        folder.write("shop.proto", proto);
        record(&folder, "").refuses(expected);
        assert_eq!(folder.names(), ["seffer.toml", "shop.proto"]);

        folder.write("calls.trace", "earlier");
        record(&folder, "--force").refuses(expected);
        assert_eq!(folder.read("calls.trace"), b"earlier");
        std::fs::remove_file(folder.path("calls.trace")).unwrap();
    }
}

#[test]
fn bad_input_is_named() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    folder.write("typo.toml", "\nprotso = []");
    folder.write("wide.toml", b"\xef\xbb\xbfa\n\xe9");
    folder.write("elsewhere/seffer.toml", folder.read("seffer.toml"));
    let record_to = |trace| folder.run(&["record", "seffer.toml", "-o", trace, "--force"]);
    record_to("gone/calls.trace").refuses("cannot write gone/calls.trace: there is no folder gone");
    record_to(".").refuses("cannot write .: it must be a regular file");
    for (config, expected) in [
        ("gone.toml", "cannot read gone.toml: No such file"),
        ("typo.toml", "typo.toml:2: unknown key `protso`; did you mean `protos`?"),
        ("wide.toml", "cannot read wide.toml: line 2 is not UTF-8 text"),
        ("elsewhere/seffer.toml", "seffer.toml:1: cannot read elsewhere/shop.proto"),
    ] {
        folder.run(&["record", config, "-o", "calls.trace", "--force"]).refuses(expected);
    }
    for rate in ["0", "10", "nan", "1/10"] {
        record(&folder, &format!("--sample {rate}")).refuses("such as 0.1 or 10%");
    }
    folder.run_line("record seffer.toml").refuses("--output <TRACE>");
    assert!(!folder.path("calls.trace").exists());
}

#[test]
fn one_tap_needs_no_config_and_stops_at_its_time() {
    let folder = Folder::new();
    let record = |listen, upstream| {
        folder.run(&["record", "--listen", listen, "--upstream", upstream, "-o", "t", "--for=50ms"])
    };
    record("7000", "127.0.0.1:1").refuses("`7000` lacks a host or a port");
    record("127.0.0.1:7000", "localhost:7000").refuses("give the service's own address");
    folder.run_line("record --listen 127.0.0.1:0 -o t").refuses("--upstream <ADDR>");
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    record("127.0.0.1:0", &upstream)
        .succeeds()
        .says("for (outside) -> Service at")
        .says("recorded 0");
}

#[test]
fn a_command_runs_once_the_trace_is_there_and_gives_its_status() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    let record = |flags: &str| record(&folder, &format!("--force {flags}"));
    record("-- ./gone").refuses("cannot run ./gone");
    assert!(!folder.path("calls.trace").exists());
    let run = record("-- sh -c 'ls *.trace; exit 7'");
    assert_eq!((run.status, run.stdout.as_str()), (Some(7), "calls.trace\n"));
    assert_eq!(record("-- sh -c 'kill -9 $$'").status, Some(137));
    record("-- true").succeeds();
    // The run ends only when `sleep`, a child of the command, has closed its output too.
    record("--for 200ms -- sh -c 'sleep 600; true'").succeeds();
}

#[test]
fn a_signal_is_passed_on_to_the_command() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    let recorder = Running::start(&folder, &[&RECORD[..], &["--", "sleep", "600"]].concat());
    assert_eq!(recorder.stop("TERM").status, Some(143));
}

#[test]
fn a_dry_run_lists_what_is_stored_by_value_and_starts_nothing() {
    let (folder, _upstream) = shop("127.0.0.1:0");
    folder.write("shop.proto", PROTO.replace("2;", "2; bool gift = 3;"));
    let run = record(&folder, "--dry-run -- touch ran").succeeds();
    assert_eq!(run.says("looks like a secret: shop.Order.pin").stdout, "shop.Order.gift\n");
    assert_eq!(folder.names(), ["seffer.toml", "shop.proto"]);
}
