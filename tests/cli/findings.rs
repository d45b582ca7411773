//! `seffer findings`, and `learn --ignore`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{Folder, Running, tap};

/// Imports 60 searches with `rows` queries each and an audit that writes, and as many pings.
fn import(folder: &Folder, rows: impl Fn(u64) -> u64) {
    let mut spans = Vec::new();
    for request in 1..=60 {
        let mut span =
            |trace: u64, [id, parent]: [u64; 2], name: &str, kind: u8, [start, end]: [u64; 2]| {
                let nanoseconds = |ms: u64| ((request * 100 + ms) * 1_000_000).to_string();
                spans.push(json!({
                "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"),
                "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
                "name": name, "kind": kind,
                "startTimeUnixNano": nanoseconds(start), "endTimeUnixNano": nanoseconds(end),
            }));
            };
        let queried = 2 * rows(request);
        span(request, [1, 0], "search", 2, [0, queried + 10]);
        for nth in 0..rows(request) {
            span(request, [10 + nth, 1], "query", 3, [2 * nth, 2 * nth + 1]);
        }
        span(request, [2, 1], "audit", 3, [queried + 1, queried + 9]);
        span(request, [3, 2], "append", 2, [queried + 2, queried + 8]);
        span(request, [4, 3], "flush", 3, [queried + 3, queried + 7]);
        span(1000 + request, [1, 0], "ping", 2, [90, 91]);
    }
    let service =
        json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    let export =
        json!({"resourceSpans": [{"resource": service, "scopeSpans": [{"spans": spans}]}]});
    folder.write("spans.json", export.to_string());
    folder.run_line("import spans.json -o calls.trace").succeeds();
}

#[test]
fn a_query_per_row_is_named_by_learn_and_listed_in_text_and_json() {
    let folder = Folder::new();
    import(&folder, |request| 1 + request * request % 11);
    let learned = folder.run_line("learn calls.trace -o model.json").succeeds();
    let last = learned.stderr.lines().last().unwrap();
    assert!(
        last.starts_with("1 finding in shop/search: a loop that runs up to 10 times"),
        "{last}"
    );
    assert!(last.ends_with("see `seffer findings model.json`"));

    let text =
        folder.run_line("findings model.json").succeeds().prints("at 10 times its iterations");
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 100));
    let answer = folder.run_line("findings model.json --json").json();
    let [finding] = &answer["findings"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!(
        (&finding["kind"], &finding["operation"]),
        (&json!("call_per_element"), &json!("shop/search"))
    );
    assert!(finding["calls"][0].as_str().unwrap().ends_with("/query"));
    let seconds = |cost: &Value| cost["seconds"].as_f64().unwrap();
    assert!((9.0..11.5).contains(&(seconds(&finding["tenfold"]) / seconds(finding))), "{finding}");
}

#[test]
fn a_tidy_service_has_no_findings() {
    let folder = Folder::new();
    import(&folder, |_| 1);
    folder.run_line("learn calls.trace -o model.json").succeeds().says("no findings");
    folder.run_line("findings model.json").succeeds().prints("no findings");
    assert_eq!(folder.run_line("findings model.json --json").json()["findings"], json!([]));
}

#[test]
fn ignored_operations_and_what_they_cause_are_left_out_of_learning_and_checking() {
    let folder = Folder::new();
    import(&folder, |_| 1);
    let learn = "learn calls.trace -o model.json --ignore PING --ignore append";
    folder.run_line(learn).succeeds().says("left out 1 operation for --ignore PING: shop/ping");
    let shown = folder.run_line("show model.json").succeeds().prints("(12 ms: own 92%").stdout;
    assert!(!["ping", "append", "flush"].iter().any(|name| shown.contains(name)), "{shown}");
    folder.run_line("check model.json calls.trace").succeeds();
    folder
        .run_line("learn calls.trace -o model.json --ignore pong")
        .refuses("no operation has that");
    folder
        .run_line("learn calls.trace -o model.json --ignore shop")
        .refuses("--ignore leaves no call");
}

/// Serves HTTP on loopback, with one request on each connection. `handle` is given its query.
fn serve(handle: impl Fn(&str) + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            // A tap first asks whether the server speaks HTTP/2.
            let Some(line) = head.first().filter(|line| line.starts_with("GET ")) else { continue };
            handle(line.split(['?', ' ']).nth(2).unwrap());
            let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json";
            write!(stream, "{head}\r\ncontent-length: 11\r\n\r\n{{\"count\":7}}").unwrap();
        }
    });
    address
}

fn get(socket: &Path, target: &str) {
    let mut stream = UnixStream::connect(socket).unwrap();
    let request = format!("GET {target} HTTP/1.1\r\nhost: shop\r\nconnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn taps_show_repeated_calls_independent_calls_and_connections() {
    let folder = Folder::new();
    let back = serve(|_| thread::sleep(Duration::from_millis(10)));
    let socket = folder.path("back");
    let front = serve(move |query| {
        for path in ["stock", "reviews", "stock"] {
            get(&socket, &format!("/{path}?{query}"));
        }
    });
    let taps = [tap("unix:front", front, "Front"), tap("unix:back", back, "Back")];
    folder.write("seffer.toml", taps.concat() + "caller = 'Front'\n");
    let agent = Running::start(&folder, &["record", "seffer.toml", "-o", "calls.trace"]);
    for product in 0..30 {
        get(&folder.path("front"), &format!("/page?product=p{}", product * product));
    }
    agent.stop("INT").succeeds();

    folder.run_line("learn calls.trace -o model.json").succeeds();
    let answer = folder.run_line("findings model.json --json").json();
    let of_kind = |kind: &str| {
        let found = answer["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
        found.unwrap_or_else(|| panic!("no {kind} in {answer}"))
    };
    assert_eq!(of_kind("repeated_calls")["formula"], "repeats = 1 of 2 calls per request");
    assert_eq!(of_kind("repeated_calls")["calls"], json!(["Back/GET /stock"]));
    assert_eq!(of_kind("independent_calls")["steps"].as_array().unwrap().len(), 2);
    assert_eq!(of_kind("connection_per_call")["formula"], "connections = 1 * calls");
}
