//! `seffer stub`.

use super::fixtures::{ADD, PROTOS, STUB, driven, field, gallery, len};
use crate::common::{Running, tap};

const REPLIES: &str = "[[stub]]\noperation = 'box.Gallery/Add'\n\
    status = 'if sizes > 15 then \"OUT_OF_RANGE\" else \"OK\"'\n\
    delay = '0.0002 * sizes'\nfields = { 'len(ids)' = 'min(sizes, 4)', 'len(preview)' = { min = 5, max = 6 } }\n";

fn assert_formulas_hold(calls: &[serde_json::Value]) {
    assert!(calls.iter().any(|call| call["status"] == "OUT_OF_RANGE"));
    for call in calls {
        let sizes = field(call, "request", "sizes").as_u64().unwrap();
        assert_eq!(call["status"], if sizes > 15 { "OUT_OF_RANGE" } else { "OK" });
        if sizes <= 15 {
            assert_eq!(len(field(call, "reply", "ids")), sizes.min(4));
        }
    }
}

#[test]
fn replies_statuses_and_delays_follow_formulas() {
    let calls = driven(&gallery(), &[REPLIES, ADD].concat(), &[]);
    assert_formulas_hold(&calls);
    for call in &calls {
        let [start, end] = ["start_ns", "end_ns"].map(|key| call[key].as_u64().unwrap());
        assert!(end - start >= 200_000 * field(call, "request", "sizes").as_u64().unwrap());
    }
}

#[test]
fn statuses_have_their_weights() {
    let replies = "[[stub]]\noperation = 'Gallery/Add'\nstatus = { OK = 3, UNAVAILABLE = 1 }\n";
    let calls = driven(&gallery(), &[replies, ADD].concat(), &["-n", "400"]);
    let failed = calls.iter().filter(|call| call["status"] == "UNAVAILABLE").count();
    assert!((70..130).contains(&failed), "{failed}");
}

#[test]
fn a_model_answers_as_the_service_did() {
    let folder = gallery();
    driven(&folder, &[REPLIES, ADD].concat(), &["-n", "200"]);
    folder.run_line("learn calls.trace -o model.json").succeeds();
    // The schema is the model's too.
    folder.write("stub.toml", STUB.replace("unix:gallery", "unix:modelled"));
    let _running = Running::start(&folder, &["stub", "stub.toml", "--model", "model.json"]);

    let tap = tap("unix:tap", "unix:modelled", "Gallery");
    folder.write("seffer.toml", [PROTOS, &tap, ADD].concat());
    let drive = [env!("CARGO_BIN_EXE_seffer"), "drive", "seffer.toml", "--seed", "2"];
    folder
        .run(&[&["record", "seffer.toml", "-o", "again.trace", "--"], &drive[..]].concat())
        .succeeds();
    assert_formulas_hold(&folder.run_line("inspect again.trace --calls").json_lines());
}

#[test]
fn bad_tables_are_refused() {
    let folder = gallery();
    for (table, cause) in [
        ("operation = 'Gallery/Ad'", "the schema has no method `Gallery/Ad`"),
        ("operation = 'Gallery/Add'\nstatus = 'NOTFOUND'", "did you mean `NOT_FOUND`"),
        ("operation = 'Gallery/Add'\ndelay = { min = '2s', max = '1s' }", "the range is empty"),
        ("operation = 'Gallery/Add'\nfields = { 'len(ids)' = 'size' }", "stub.toml:8"),
        ("operation = 'Gallery/Add'\nreply = 1", "unknown key `reply`"),
    ] {
        folder.write("stub.toml", [PROTOS, STUB, "[[stub]]\n", table].concat());
        folder.run_line("stub stub.toml").refuses(cause);
    }
    folder.write("stub.toml", PROTOS);
    folder.run_line("stub stub.toml").refuses("there is no stub");
}

const CONVERT: &str =
    "[[workload]]\noperation = 'Gallery/Convert'\nfields = { 'len(messages)' = 1 }\n";
const ECHO: &str = "[[stub]]\noperation = 'Gallery/Add'\n\
    fields = { preview = { formula = 'album' }, 'len(ids)' = 'sizes', 'ids[]' = { values = [7, 9] } }\n";

fn assert_echoes(calls: &[serde_json::Value]) {
    assert!(!calls.is_empty());
    for call in calls {
        assert!(field(call, "request", "album")["fingerprint"].is_string());
        assert_eq!(field(call, "reply", "preview"), field(call, "request", "album"));
        assert_eq!(
            len(field(call, "reply", "ids")),
            field(call, "request", "sizes").as_u64().unwrap()
        );
    }
}

#[test]
fn a_reply_can_copy_a_string_of_the_request() {
    assert_echoes(&driven(&gallery(), &[ECHO, ADD].concat(), &[]));

    let copy = "[[stub]]\noperation = 'Gallery/Convert'\nfields = { 'messages[].image' = { formula = 'messages[].album' } }\n";
    for call in driven(&gallery(), &[copy, CONVERT].concat(), &["-n", "5"]) {
        let first = |side| &field(&call, side, "messages")["items"][0]["fields"];
        assert_eq!(first("reply")["image"], first("request")["album"]);
    }
}

#[test]
fn replies_follow_a_recorded_trace_where_no_table_gives_them() {
    let folder = gallery();
    driven(&folder, &[ECHO, ADD].concat(), &[]);
    folder.write("real.trace", folder.read("calls.trace"));
    let mimic = |tables: &str| {
        folder
            .write("seffer.toml", [PROTOS, "replies = 'real.trace'\n", STUB, ADD, tables].concat());
        let drive = [env!("CARGO_BIN_EXE_seffer"), "drive", "seffer.toml", "--seed", "2"];
        let record = ["record", "seffer.toml", "-o", "calls.trace", "--force", "--"];
        folder.run(&[&record[..], &drive[..]].concat()).succeeds();
        folder.run_line("inspect calls.trace --calls").json_lines()
    };
    let calls = mimic("");
    assert_echoes(&calls);
    let ids =
        calls.iter().flat_map(|call| field(call, "reply", "ids")["items"].as_array().unwrap());
    assert!(ids.into_iter().all(|id| id == 7 || id == 9));

    for call in mimic("[[stub]]\noperation = 'Gallery/Add'\nfields = { 'len(preview)' = 3 }\n") {
        assert_eq!(len(field(&call, "reply", "preview")), 3);
        assert_eq!(
            len(field(&call, "reply", "ids")),
            field(&call, "request", "sizes").as_u64().unwrap()
        );
    }
}
