//! `stub`, `drive`, `explore` and `predict` for a service that speaks HTTP.

use std::io::Write;
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::fixtures::{field, len};
use crate::common::{Folder, Running, tap};

const OPENAPI: &str = "
paths:
  /shelves/{shelf}/books:
    parameters: [{name: shelf, in: path, required: true, schema: {type: string}}]
    get:
      parameters:
      - {name: limit, in: query, required: true, schema: {type: integer}}
      - {name: tag, in: query, schema: {type: array, items: {type: string}}}
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Page'}}}}
    post:
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Page'}}}}
      responses: {201: {}}
components:
  schemas:
    Page:
      required: [books]
      properties:
        books: {type: array, items: {required: [title], properties: {title: {type: string}}}}
";
const LIST: &str = "GET /shelves/{shelf}/books";
const STUB: &str = "[[tap]]\nlisten = 'unix:library'\ncallee = 'Library'\nstub = true\n";
const DESCRIBED: &str = "openapi = 'library.yaml'\n";
const REPLIES: &str = "[[stub]]\noperation = 'GET /shelves/{shelf}/books'\n\
    status = 'if query.limit > 15 then \"NOT_FOUND\" else \"OK\"'\n\
    fields = { 'len(body.books)' = 'min(query.limit, 9)' }\n";
const WORKLOAD: &str = "[[workload]]\noperation = 'GET /shelves/x/books'\n\
    fields = { 'query.limit' = { min = 1, max = 20 } }\n";

fn library() -> Folder {
    let folder = Folder::new();
    folder.write("library.yaml", OPENAPI);
    folder
}

/// Runs `seffer drive` with this config, records to `trace`, and returns the calls.
fn driven(folder: &Folder, config: &[&str], trace: &str, options: &[&str]) -> Vec<Value> {
    folder.write("seffer.toml", config.concat());
    let record = ["record", "seffer.toml", "-o", trace, "--"];
    let drive = [env!("CARGO_BIN_EXE_seffer"), "drive", "seffer.toml"];
    folder.run(&[&record, &drive[..], options].concat()).succeeds();
    folder.run(&["inspect", trace, "--calls"]).json_lines()
}

fn assert_formulas_hold(calls: &[Value]) {
    assert!(calls.iter().any(|call| call["status"] == "NOT_FOUND"));
    assert!(calls.iter().any(|call| call["status"] == "OK"));
    for call in calls {
        let limit = field(call, "request", "query")["fields"]["limit"].as_u64().unwrap();
        assert_eq!(call["status"], if limit > 15 { "NOT_FOUND" } else { "OK" });
        if limit <= 15 {
            assert_eq!(len(&field(call, "reply", "body")["fields"]["books"]), limit.min(9));
        }
    }
}

#[test]
fn an_openapi_file_gives_requests_and_replies_and_so_do_a_trace_and_a_model() {
    let folder = library();
    let config = [STUB, DESCRIBED, REPLIES, WORKLOAD];
    assert_formulas_hold(&driven(&folder, &config, "described.trace", &["-n", "200"]));

    let (shapes, http) = ("shapes = 'described.trace'\n", "protocol = 'http'\n");
    let config = [shapes, STUB, http, REPLIES, WORKLOAD];
    assert_formulas_hold(&driven(&folder, &config, "recorded.trace", &[]));

    folder.run_line("learn described.trace -o model.json").succeeds();
    folder.write("stub.toml", [STUB, http].concat());
    let _running = Running::start(&folder, &["stub", "stub.toml", "--model", "model.json"]);
    let config = [shapes, &tap("unix:tap", "unix:library", "Library"), WORKLOAD];
    assert_formulas_hold(&driven(&folder, &config, "modelled.trace", &["--seed", "2"]));
}

#[test]
fn predict_takes_a_request_as_a_client_would_send_it() {
    let folder = library();
    driven(&folder, &[STUB, DESCRIBED, REPLIES, WORKLOAD], "calls.trace", &["-n", "200"]);
    folder.run_line("learn calls.trace -o model.json").succeeds();
    let predict = |request| folder.run(&["predict", "model.json", request]);
    predict("GET /shelves/poetry/books?limit=17").succeeds().prints("NOT_FOUND");
    assert!(!predict("GET /shelves/poetry/books?limit=3").stdout.contains("NOT_FOUND"));
    predict("GET /shelves/poetry/books?limt=3").refuses("did you mean `limit`");

    folder.write("requests.jsonl", r#"{"query": {"limit": 17}}"#);
    let run = folder.run(&["predict", "model.json", LIST, "--requests", "requests.jsonl"]);
    run.succeeds().prints("NOT_FOUND");
}

#[test]
fn requests_in_a_file_are_sent_as_they_are_written() {
    let folder = library();
    let line =
        r#"{"path": {"shelf": "new"}, "body": {"books": [{"title": "a"}, {"title": "bc"}]}}"#;
    folder.write("requests.jsonl", line);
    let workload =
        "[[workload]]\noperation = 'POST /shelves/{shelf}/books'\nrequests = 'requests.jsonl'\n";
    let calls = driven(&folder, &[STUB, DESCRIBED, workload], "calls.trace", &["-n", "1"]);
    assert_eq!(len(&field(&calls[0], "request", "body")["fields"]["books"]), 2);
}

#[test]
fn exploring_finds_a_threshold_in_the_query() {
    let folder = library();
    folder.write("stub.toml", [STUB, DESCRIBED, &REPLIES.replace("15", "537")].concat());
    let _service = Running::start(&folder, &["stub", "stub.toml"]);
    let workload = format!("[[workload]]\noperation = '{LIST}'\n");
    let tap = tap("127.0.0.1:0", "unix:library", "Library");
    folder.write("seffer.toml", [&tap, DESCRIBED, &workload].concat());
    folder.run_line("explore seffer.toml -o model.json").succeeds();
    folder.run_line("show model.json").succeeds().prints("query.limit > 537");
}

#[test]
fn a_route_that_nothing_describes_is_refused() {
    let folder = library();
    let workload = "[[workload]]\noperation = 'GET /shelves/{shelf}/boks'\n";
    folder.write("seffer.toml", [STUB, DESCRIBED, workload].concat());
    folder.run_line("drive seffer.toml").refuses(&format!("did you mean `{LIST}`"));
}

const BOUNDED: &str = "
paths:
  /books/{id}:
    put:
      parameters: [{name: id, in: path, required: true, schema: {type: integer, minimum: 1, maximum: 2000}}]
      requestBody: {content: {application/json: {schema: {required: [year, tags], properties: {
        year: {type: integer, exclusiveMinimum: 1449, maximum: 2100},
        tags: {type: array, minItems: 2, maxItems: 9, items: {type: string, maxLength: 5}}}}}}}
      responses: {200: {}}
";

#[test]
fn exploring_keeps_within_the_bounds_of_an_openapi_file_that_a_trace_repeats() {
    let folder = Folder::new();
    folder.write("library.yaml", BOUNDED);
    let workload = "[[workload]]\noperation = 'PUT /books/{id}'\n";
    driven(&folder, &[STUB, DESCRIBED, workload], "first.trace", &["-n", "5"]);
    folder.write("stub.toml", [STUB, DESCRIBED].concat());
    let _service = Running::start(&folder, &["stub", "stub.toml"]);
    let tap = tap("127.0.0.1:0", "unix:library", "Library");
    folder.write("seffer.toml", ["shapes = 'first.trace'\n", &tap, DESCRIBED, workload].concat());
    folder.run_line("explore seffer.toml -o model.json --calls 60").succeeds();
    for call in folder.run_line("inspect model.explore.trace --calls").json_lines() {
        let (path, body) =
            (field(&call, "request", "path"), &field(&call, "request", "body")["fields"]);
        assert!(len(&path["fields"]["id"]) <= 4, "{call}");
        assert!((1450..=2100).contains(&body["year"].as_u64().unwrap()), "{call}");
        assert!((2..=9).contains(&len(&body["tags"])), "{call}");
        assert!(
            body["tags"]["items"].as_array().unwrap().iter().all(|tag| len(tag) <= 5),
            "{call}"
        );
    }
}

#[test]
fn a_stub_from_a_trace_or_a_model_answers_with_the_recorded_types_and_fields() {
    let folder = Folder::new();
    let api = "paths: {/orders: {post: {
        requestBody: {content: {application/json: {schema: {required: [user_id, qty], properties: {user_id: {type: integer, minimum: 1, maximum: 999}, qty: {type: integer}}}}}},
        responses: {200: {content: {application/json: {schema: {required: [id, user_id, stock], properties: {id: {type: integer, minimum: 1, maximum: 999}, user_id: {type: integer}, stock: {type: integer}}}}}}}}}}";
    folder.write("library.yaml", api);
    let echo =
        "[[stub]]\noperation = 'POST /orders'\nfields = { 'body.user_id' = 'body.user_id' }\n";
    let workload = "[[workload]]\noperation = 'POST /orders'\n";
    driven(&folder, &[STUB, DESCRIBED, echo, workload], "calls.trace", &["-n", "40"]);
    folder.run_line("learn calls.trace -o model.json").succeeds();

    for (shapes, options) in
        [("shapes = 'calls.trace'\n", &[][..]), ("", &["--model", "model.json"])]
    {
        folder.write("stub.toml", [shapes, STUB, "protocol = 'http'\n"].concat());
        let running = Running::start(&folder, &[&["stub", "stub.toml"], options].concat());
        let mut socket = UnixStream::connect(folder.path("library")).unwrap();
        let body = r#"{"user_id": 77, "qty": 1.5}"#;
        let head =
            format!("POST /orders HTTP/1.1\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(socket, "{head}\r\n\r\n{body}").unwrap();
        let reply = std::io::read_to_string(socket).unwrap();
        let json: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        assert!(json["user_id"] == 77 && json["id"].is_u64() && json["stock"].is_u64(), "{reply}");
        running.stop("INT");
    }
}
