//! `learn`, `show`, `predict` and `export`, as users run them.

use serde_json::Value;

use crate::common::{Folder, Run};

const UPLOAD: &str = "fileshare.FileShare/UploadFiles";
const REQUEST: &str = r#"{"files": ["YWJj", "YWJjZGVm"], "types": ["TEXT", "COMPRESSED"]}"#;

fn predict(folder: &Folder, flags: &str) -> Run {
    folder.run_line(&format!("predict model.json {UPLOAD} {flags}"))
}

fn predictions(folder: &Folder, flags: &str) -> Vec<Value> {
    predict(folder, &format!("--json {flags}")).json_lines()
}

fn calls(prediction: &Value, method: &str) -> f64 {
    prediction["operations"][format!("fileshare.{method}")]["calls"].as_f64().unwrap_or(0.0)
}

#[test]
fn predict_answers_each_request_however_the_file_was_saved() {
    let folder = Folder::with_samples();
    let plain = format!("{REQUEST}\n{{}}\n");
    let spread = format!("\u{feff}\r\n{}\r\n\r\n{{}}", REQUEST.replace(", ", ",\r\n"));
    let utf16: Vec<u8> = spread.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [plain.into_bytes(), spread.into_bytes(), utf16] {
        folder.write("requests.jsonl", content);
        let answers = predictions(&folder, "--requests requests.jsonl");
        let counts =
            |answer| [calls(answer, "Compression/Compress"), calls(answer, "Hashing/Hash")];
        assert_eq!(answers.iter().map(counts).collect::<Vec<_>>(), [[1.0, 2.0], [0.0, 0.0]]);
    }
}

#[test]
fn predict_changes_the_recorded_requests_and_warns_of_extrapolation() {
    let folder = Folder::with_samples();
    let answer = &predictions(&folder, "--set len(files)=500 --set len(files[])=10")[0];
    assert_eq!((calls(answer, "Hashing/Hash"), calls(answer, "LargeStorage/Store")), (500.0, 0.0));
    let warning = "len(files) = 500 lies outside the recorded 1 to 8";
    predict(&folder, "--set len(files)=500").succeeds().says(warning);
}

#[test]
fn predict_sweeps_a_range_and_sizes_a_rate() {
    let folder = Folder::with_samples();
    let sweep = "--set len(files)=1..4 --set existing_files.reply.found=true";
    let rows = predictions(&folder, &format!("{sweep} --rate 10"));
    let hashed: Vec<_> = rows.iter().map(|row| &row["per_second"]["Hashing"]["calls"]).collect();
    assert_eq!(hashed, [10.0, 20.0, 30.0, 40.0]);
    assert!(rows.iter().all(|row| calls(row, "CopyrightedFiles/Contains") == 0.0));
    assert_eq!(rows[3]["value"], 4.0);
    assert!(rows[3]["percentiles"]["99"].as_f64() > rows[3]["seconds"].as_f64());

    let table = predict(&folder, sweep).succeeds();
    assert!(table.stdout.starts_with("len(files)  mean time") && table.stdout.lines().count() == 6);
    predict(&folder, "--rate 0").refuses("requests per second");
}

#[test]
fn predict_simulates_a_load_on_another_deployment() {
    let folder = Folder::with_samples();
    let with_limit = |load: &str| format!("--set workers(Hashing)=1 {load}");
    let unlimited = &predictions(&folder, "--rate 10")[0];
    assert!(unlimited["max_rate"].is_null() && unlimited["bottleneck"].is_null());

    let saturated = &predictions(&folder, &with_limit("--users 64"))[0];
    let greatest = saturated["max_rate"].as_f64().unwrap();
    assert_eq!(saturated["bottleneck"], "Hashing");
    assert!((saturated["rate"].as_f64().unwrap() / greatest - 1.0).abs() < 0.03, "{saturated}");

    let near = &predictions(&folder, &with_limit(&format!("--rate {}", 0.8 * greatest)))[0];
    let utilisation = near["components"]["Hashing"]["utilisation"].as_f64().unwrap();
    assert!((utilisation - 0.8).abs() < 0.02, "{near}");
    assert!(near["seconds"].as_f64() > unlimited["seconds"].as_f64());
    assert!(near["breakdown"]["waiting"].as_f64().unwrap() > 0.0);

    let above = with_limit(&format!("--rate {}", 1.1 * greatest));
    assert!(predictions(&folder, &above)[0]["seconds"].is_null());
    predict(&folder, &above)
        .prints("it cannot keep up")
        .prints("Hashing is the bottleneck (1 worker)");
    let range = with_limit(&format!("--rate {}..1e9", 0.9 * greatest));
    assert_eq!(predict(&folder, &range).stdout.matches("overloaded").count(), 1);
    predict(&folder, "--rate 1..9 --set len(files)=1..3").refuses("one range");
    predict(&folder, "--users 0").refuses("number of users");
}

#[test]
fn bad_requests_are_refused_with_their_line() {
    let folder = Folder::with_samples();
    for (content, expected) in [
        (format!("{REQUEST}\n\n{{\"file\": []}}"), "requests.jsonl, line 3: "),
        (r#"{"file": []}"#.to_owned(), "did you mean `files`?"),
        (format!("{REQUEST}\n{{\"files\": [\n{REQUEST}"), "requests.jsonl, line 2: "),
        ("\n".to_owned(), "requests.jsonl holds no request"),
    ] {
        folder.write("requests.jsonl", content);
        predict(&folder, "--requests requests.jsonl").refuses(expected);
    }
    predict(&folder, "--requests none").refuses("cannot read none");
    predict(&folder, "--set len(fils)=1").refuses("did you mean `files`?");
}

#[test]
fn an_unknown_operation_gets_a_suggestion() {
    for command in ["show", "predict"] {
        Folder::with_samples()
            .run(&[command, "model.json", "FileShare/UploadFilez"])
            .refuses(&format!("did you mean `{UPLOAD}`?"));
    }
}

#[test]
fn bad_models_are_refused_and_an_earlier_export_stays() {
    let folder = Folder::with_samples();
    folder.run_line("export model.json -o pcm").succeeds();
    let exported = folder.read("pcm/seffer.repository");
    let model = folder.read_text("model.json");
    folder.write("cut.json", &model[..model.len() / 2]);
    folder.write("newer.json", model.replacen("\"version\": 1", "\"version\": 99", 1));
    folder.write("edited.json", model.replace("size > 200000", "sise > 200000"));
    for (name, expected) in [
        ("none.json", "cannot read none.json"),
        ("cut.json", "cannot read cut.json: line "),
        ("newer.json", "format version 99"),
        ("edited.json", "did you mean `size`?"),
        ("calls.trace", "seffer learn calls.trace"),
    ] {
        folder.run(&["show", name]).refuses(expected);
        folder.run(&["export", name, "-o", "pcm"]).refuses(expected);
    }
    assert!(folder.read("pcm/seffer.repository") == exported);
}

#[test]
fn an_export_keeps_the_other_files_of_its_folder() {
    let folder = Folder::with_samples();
    folder.write("pcm/diagram.aird", "mine");
    folder.run_line("export model.json -o pcm --own-time cpu").succeeds();
    assert_eq!(folder.read("pcm/diagram.aird"), b"mine");
    assert_eq!(std::fs::read_dir(folder.path("pcm")).unwrap().count(), 10);
}

#[test]
fn a_failed_learn_loses_nothing() {
    let folder = Folder::with_samples();
    folder.write("empty.trace", "");
    let state = || (folder.names(), folder.read("model.json"), folder.read("calls.trace"));
    let before = state();
    for trace in ["none.trace", "empty.trace", "model.json"] {
        folder.run(&["learn", "calls.trace", trace, "-o", "model.json"]).refuses(trace);
    }
    folder.run_line("learn calls.trace calls.trace -o model.json").refuses("same recording");
    folder.run_line("learn calls.trace -o calls.trace").refuses("calls.trace is a trace");
    folder.run_line("learn calls.trace -o no/model.json").refuses("there is no folder no");
    assert!(state() == before);
}

#[test]
fn the_first_trace_format_is_learned_and_exported() {
    let folder = Folder::with_samples();
    folder.run_line("learn calls.trace -o model.json").succeeds();
    folder.run_line("show model.json --all").succeeds().prints("execution");
    folder.run_line("export model.json -o pcm").succeeds();
}

#[test]
fn a_range_lists_the_operations_below_it_if_their_columns_do_not_fit() {
    let folder = Folder::with_samples();
    let range = folder.run_line("predict model.json Upload --set 'len(files)=1..4'").succeeds();
    let mut tables = range.stdout.lines().filter(|line| !line.starts_with("calls and bytes"));
    assert!(tables.all(|line| line.chars().count() <= 100), "{}", range.stdout);
    let hashes = range.stdout.lines().find(|line| line.starts_with("Hashing/Hash")).unwrap();
    assert_eq!(Vec::from_iter(hashes.split_whitespace()), ["Hashing/Hash", "1", "4"]);
}
