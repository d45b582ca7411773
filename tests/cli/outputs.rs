//! No command destroys a file of the user by writing its output.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::{Folder, Running};

const TAP: &str = "[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '127.0.0.1:1'\ncallee = 'Shop'\n";
const EXPERIMENT: &str = "[parameters]\nn = [1]\n[command]\nrun = ['true']";

/// Commands that lack only the name of their output.
const WRITERS: [&str; 8] = [
    "learn calls.trace -o",
    "learn calls.trace --shard 0/1 -o",
    "merge shard.json -o",
    "report small.json -o",
    "export model.json --format dot -o",
    "record seffer.toml --for 1ms -o",
    "explore seffer.toml -o",
    "measure experiment.toml -o",
];

fn folder() -> Folder {
    let folder = Folder::with_samples();
    folder.write("seffer.toml", format!("reflection = false\n{TAP}"));
    folder.write("experiment.toml", EXPERIMENT);
    folder.run_line("learn calls.trace --shard 0/1 -o shard.json").succeeds();
    // A report on the large sample model takes seconds.
    folder.run_line("merge shard.json -o small.json").succeeds();
    folder
}

fn mode(folder: &Folder, name: &str) -> u32 {
    folder.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_file_of_another_kind_is_replaced_only_by_force() {
    let folder = folder();
    for writer in WRITERS {
        folder.write("notes.dot", "{\"mine\": true}\n");
        folder.run_line(&format!("{writer} notes.dot")).refuses("--force");
        assert_eq!(folder.read("notes.dot"), b"{\"mine\": true}\n");
        // There is no service to explore.
        if !writer.starts_with("explore") {
            folder.run_line(&format!("{writer} notes.dot --force")).succeeds();
            assert_ne!(folder.read("notes.dot"), b"{\"mine\": true}\n");
        }
    }
    folder.run_line("learn calls.trace -o shard.json").refuses("is not a model");
    folder.run_line("learn calls.trace --shard 0/1 -o model.json").refuses("is not a shard");
    folder.run_line("report small.json -o calls.trace").refuses("calls.trace is a trace");
}

#[test]
fn an_earlier_output_is_replaced_and_keeps_its_permissions() {
    let folder = folder();
    for (writer, name) in WRITERS[..5].iter().zip(["a", "b", "c", "d", "e.dot"]) {
        let line = format!("{writer} {name}");
        folder.run_line(&line).succeeds();
        fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o640)).unwrap();
        folder.run_line(&line).succeeds();
        assert_eq!(mode(&folder, name), 0o640, "{line}");
    }
}

#[test]
fn a_new_trace_is_private_and_a_shared_one_stays_shared() {
    let folder = folder();
    folder.write("notes", "mine");
    for name in ["new.trace", "notes"] {
        folder.run_line(&format!("record seffer.toml --for 1ms --force -o {name}")).succeeds();
        assert_eq!(mode(&folder, name), 0o600);
    }
    fs::set_permissions(folder.path("new.trace"), PermissionsExt::from_mode(0o640)).unwrap();
    folder.run_line("record seffer.toml --for 1ms --force -o new.trace").succeeds();
    assert_eq!(mode(&folder, "new.trace"), 0o640);
}

#[test]
fn force_never_replaces_an_input_under_any_name() {
    let folder = folder();
    for writer in WRITERS {
        let input = writer.split(' ').nth(1).unwrap();
        let before = folder.read(input);
        symlink(input, folder.path("soft.dot")).unwrap();
        fs::hard_link(folder.path(input), folder.path("hard.dot")).unwrap();
        for name in ["soft.dot", "hard.dot"] {
            folder.run_line(&format!("{writer} {name} --force")).refuses("is read by this command");
            fs::remove_file(folder.path(name)).unwrap();
        }
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn the_files_that_a_config_names_are_inputs() {
    let folder = folder();
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    folder.write("cert.pem", own.cert.pem());
    folder.write("key.pem", own.signing_key.serialize_pem());
    folder.write("ca.pem", own.cert.pem());
    folder.write("types.proto", "syntax = 'proto3'; message M {}");
    folder.write(
        "api/shop.proto",
        "syntax = 'proto3'; import 'types.proto'; service S { rpc Get(M) returns (M); }",
    );
    let tls = "listen_tls = { cert = 'cert.pem', key = 'key.pem' }\n\
               upstream_tls = { ca = 'ca.pem', server_name = 'localhost' }";
    folder.write("seffer.toml", format!("protos = ['api']\n{TAP}{tls}"));
    for input in ["api/shop.proto", "types.proto", "cert.pem", "key.pem", "ca.pem"] {
        for writer in ["record seffer.toml -o", "explore seffer.toml -o new.json --trace"] {
            folder
                .run_line(&format!("{writer} {input} --force"))
                .refuses("is read by this command");
        }
    }
    folder
        .run_line("explore seffer.toml -o new.json --trace api/../new.json")
        .refuses("is the trace");
}

#[test]
fn force_never_replaces_a_live_recording() {
    let folder = folder();
    let recorder = Running::start(&folder, &["record", "seffer.toml", "-o", "live.dot"]);
    for writer in WRITERS {
        folder
            .run_line(&format!("{writer} live.dot --force"))
            .refuses("is being written by another");
    }
    recorder.stop("TERM").succeeds();
    folder.run_line("inspect live.dot").refuses("holds no calls");
}

#[test]
fn an_edited_export_stops_the_next_one_before_any_file_changes() {
    let folder = folder();
    folder.run_line("export model.json -o pcm").succeeds();
    let repository = folder.read("pcm/seffer.repository");
    let usage = folder.read_text("pcm/seffer.usagemodel");
    let saved_by_an_editor = usage[..usage.find("<!-- seffer").unwrap()].to_owned();
    for edited in [usage.replacen("entityName=\"", "entityName=\"my ", 1), saved_by_an_editor] {
        folder.write("pcm/seffer.usagemodel", &edited);
        folder.run_line("export model.json -o pcm --own-time cpu").refuses("pcm/seffer.usagemodel");
        assert_eq!(folder.read("pcm/seffer.usagemodel"), edited.as_bytes());
        assert_eq!(folder.read("pcm/seffer.repository"), repository);
        assert_eq!(fs::read_dir(folder.path("pcm")).unwrap().count(), 9);
    }
    folder.run_line("export model.json -o pcm --force").succeeds();
    assert_eq!(folder.read("pcm/seffer.usagemodel"), usage.as_bytes());
}

#[test]
fn an_edited_model_is_replaced_only_by_force() {
    let folder = folder();
    for _ in 0..2 {
        folder.run_line("learn calls.trace -o model.json").succeeds();
    }
    let model = folder.read_text("model.json");
    let reformatted = serde_json::from_str::<serde_json::Value>(&model).unwrap().to_string();
    for edited in [model.replace("Back", "Store"), reformatted] {
        folder.write("model.json", &edited);
        folder.run_line("learn calls.trace -o model.json").refuses("has been edited");
        assert_eq!(folder.read("model.json"), edited.as_bytes());
    }
    folder.run_line("learn calls.trace -o model.json --force").succeeds();
}

#[test]
fn the_demo_leaves_a_users_own_trace_and_model_alone() {
    let folder = folder();
    folder.run_line("demo -o .").refuses("calls.trace is not from an earlier demo");
    folder.run_line("learn calls.trace -o model.json").succeeds();
    fs::remove_file(folder.path("calls.trace")).unwrap();
    folder.run_line("demo -o .").refuses("model.json is not from an earlier demo");
}
