//! `seffer drive`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fixtures::{ADD, MockService, PROTOS, STUB, driven, field, gallery, len, stub};
use crate::common::{Folder, Run, tap};

/// Runs `seffer drive --json`, and returns the statistics of its first workload.
fn statistics(folder: &Folder, options: &[&str]) -> Value {
    let run = folder.run(&[&["drive", "seffer.toml", "--json"], options].concat());
    run.json()["workloads"][0].take()
}

#[test]
fn requests_keep_to_their_ranges_and_to_the_named_operation() {
    let fields = "[workload.fields]\n'len(image)' = { min = 10, max = 20 }\n\
                  sizes = { min = 0, max = 3 }\nalbum = { values = ['holiday', 'work'] }";
    let calls = driven(&gallery(), &[ADD, fields].concat(), &["-n", "200"]);
    let seen = |of: fn(&Value) -> String| Vec::from_iter(BTreeSet::from_iter(calls.iter().map(of)));
    assert_eq!(calls.len(), 200);
    assert_eq!(seen(|call| call["operation"].to_string()), ["\"box.Gallery/Add\""]);
    assert_eq!(seen(|call| field(call, "request", "sizes").to_string()), ["0", "1", "2", "3"]);
    assert_eq!(seen(|call| len(field(call, "request", "album")).to_string()), ["4", "7"]);
    assert_eq!(seen(|call| field(call, "request", "format").to_string()), ["\"PNG\"", "\"SVG\""]);
    let lengths = seen(|call| len(field(call, "request", "image")).to_string());
    assert_eq!(lengths, Vec::from_iter((10..=20).map(|length| length.to_string())));
}

#[test]
fn lists_can_be_equally_long_and_a_recursive_type_ends() {
    let workload = "[[workload]]\noperation = 'Gallery/Import'\n[workload.fields]\n\
                    'len(images)' = { min = 1, max = 30 }\n'len(formats)' = 'len(images)'";
    let calls = driven(&gallery(), workload, &[]);
    for call in &calls {
        assert_eq!(len(field(call, "request", "images")), len(field(call, "request", "formats")));
        assert!(len(field(call, "request", "ranks")) > 0);
        assert!(field(call, "request", "parent").is_null());
    }
    for case in ["user", "team_id"] {
        assert!(calls.iter().any(|call| !field(call, "request", case).is_null()), "{case}");
    }
}

#[test]
fn streams_are_sent_and_workloads_have_their_weights() {
    let workloads = "[[workload]]\noperation = 'Gallery/Upload'\nweight = 3\nfields = { 'len(messages)' = 4 }\n\
                     [[workload]]\noperation = 'Gallery/Convert'\nfields = { 'len(messages)' = 2 }";
    let calls = driven(&gallery(), workloads, &["-n", "20"]);
    let (uploads, others): (Vec<_>, Vec<_>) =
        calls.iter().partition(|call| call["operation"] == "box.Gallery/Upload");
    assert_eq!((uploads.len(), others.len()), (15, 5));
    assert!(uploads.iter().all(|call| len(field(call, "request", "messages")) == 4));
    assert!(others.iter().all(|call| len(field(call, "reply", "messages")) == 2));
}

#[test]
fn a_file_is_replayed_once_and_in_order() {
    let folder = gallery();
    folder.write("requests.jsonl", "{\"sizes\": 7}\r\n\r\n{\"sizes\": 9, \"format\": \"SVG\"}\r\n");
    let calls = driven(&folder, ADD, &["--requests", "requests.jsonl"]);
    assert_eq!(Vec::from_iter(calls.iter().map(|call| field(call, "request", "sizes"))), [7, 9]);

    folder.write("requests.jsonl", "{}\n{\"size\": 9}\n");
    folder.run_line("drive seffer.toml --requests requests.jsonl").refuses("requests.jsonl:2");
}

#[test]
fn content_is_fresh_and_metadata_comes_from_the_environment() {
    let (folder, service) = (gallery(), MockService::start(usize::MAX));
    let metadata = "[drive.metadata]\nteam = 'blue'\nauthorization = { env = 'BOX_TOKEN', prefix = 'Bearer ' }\n";
    let fields = "fields = { 'len(image)' = 16, sizes = 1, album = 'a', format = 'PNG' }";
    folder.write("seffer.toml", [PROTOS, &service.tap(), metadata, ADD, fields].concat());
    folder.run_line("drive seffer.toml").refuses("variable BOX_TOKEN is not set");
    let mut command = folder.command(&["drive", "seffer.toml", "-n", "50", "-c", "4"]);
    Run::of(command.env("BOX_TOKEN", "sesame")).succeeds();

    let calls = service.calls.lock().unwrap();
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|(_, body)| body)).len(), 50);
    assert_eq!([&calls[0].0["authorization"], &calls[0].0["team"]], ["Bearer sesame", "blue"]);
}

#[test]
fn an_open_loop_keeps_its_rate_and_a_warm_up_is_not_measured() {
    let folder = gallery();
    let running = stub(&folder, "[[stub]]\noperation = 'Gallery/Add'\ndelay = '200ms'");
    folder.write("seffer.toml", [PROTOS, STUB, ADD].concat());
    let statistics =
        statistics(&folder, &["--rate", "100", "--even", "--warm-up", "100ms", "--for", "300ms"]);
    assert_eq!(statistics["calls"], 30);
    assert!(statistics["percentiles"]["50"].as_f64().unwrap() >= 0.2, "{statistics}");
    running.stop("INT").succeeds().says("answered 40 calls");
}

#[test]
fn a_ramp_ends_at_the_first_stage_that_is_not_answered() {
    let folder = gallery();
    let _running =
        stub(&folder, "[[stub]]\noperation = 'Gallery/Add'\nstatus = { OK = 1, UNAVAILABLE = 3 }");
    folder.write("seffer.toml", [PROTOS, STUB, ADD].concat());
    let ramp = folder.run_line("drive seffer.toml --rate 500.. --for 400ms --json").json();
    assert_eq!(ramp["stages"].as_array().unwrap().len(), 1);
    assert_eq!(ramp["max_rate"], ramp["stages"][0]["answered_per_second"]);
    folder.run_line("drive seffer.toml --rate 5..9 -n 3").refuses("--for");
    folder.run_line("drive seffer.toml --rate 9..5").refuses("a range such as");
}

#[test]
fn tls_is_spoken_and_checked() {
    let folder = gallery();
    for name in ["gallery", "other"] {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        folder.write(&format!("{name}.pem"), made.cert.pem());
        folder.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    let _running = stub(&folder, "listen_tls = { cert = 'gallery.pem', key = 'gallery.key' }");
    let config = |tls| [PROTOS, "[drive]\ntarget = 'unix:gallery'\n", tls, ADD].concat();
    folder.write("seffer.toml", config("tls = { ca = 'gallery.pem' }\n"));
    assert_eq!(statistics(&folder, &["-n", "3"])["calls"], 3);
    for (tls, cause) in [("tls = { ca = 'other.pem' }\n", "certificate"), ("", "needs TLS")] {
        folder.write("seffer.toml", config(tls));
        folder.run_line("drive seffer.toml").refuses(cause);
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let (folder, service) = (gallery(), MockService::start(usize::MAX));
    for (fields, cause) in [
        ("size = 3", "did you mean `sizes`"),
        ("sizes = { min = 5, max = 1 }", "seffer.toml:9: `sizes`: the range from 5 to 1 is empty"),
        ("sizes = { min = 5 }", "give both `min` and `max`"),
        ("sizes = { min = 0, max = 3000000000 }", "its type cannot be 3000000000"),
        ("sizes = 'sizes + 1'", "leads back to itself"),
        ("album = { values = [] }", "the list of values is empty"),
        ("format = 'GIF'", "there is no case `GIF`"),
        ("'len(image)' = -1", "a length cannot be -1"),
        ("'len(image)' = 2000000000", "the most is 1 GiB"),
    ] {
        let config = [PROTOS, &service.tap(), ADD, "[workload.fields]\n", fields].concat();
        folder.write("seffer.toml", config);
        folder.run_line("drive seffer.toml").refuses(cause);
        folder.run_line("explore seffer.toml -o model.json").refuses(cause);
    }
    assert!(service.calls.lock().unwrap().is_empty());

    let tap = tap("127.0.0.1:0", "unix:nobody", "Gallery");
    folder.write("seffer.toml", [PROTOS, &tap, ADD].concat());
    folder.run_line("drive seffer.toml").refuses("cannot reach unix:nobody");
    folder.run_line("explore seffer.toml -o model.json").refuses("cannot reach unix:nobody");
    assert_eq!(folder.names(), ["box.proto", "seffer.toml"]);
}
