//! `seffer demo`, which runs the whole chain from recording to export on the case study.

use seffer_testbed::demo::{Pace, record};
use seffer_testbed::fileshare::Workload;

use crate::common::Folder;

const UPLOAD: &str = "fileshare.FileShare/UploadFiles";

/// The paper's control flow, as `show` prints it without the notes in the margin.
const BUSINESS_LOGIC: &str = r#"fileshare.FileShare/UploadFiles
  for each files[], types[]
    if types[] == "TEXT"
      compress = Compression/Compress(len(data) = len(files[]))
      let size = len(compress.reply.data)
    else
      let size = len(files[])
    hash = Hashing/Hash(len(data) = size)
    existing_files = ExistingFiles/Contains(digest = hash.reply.digest)
    if not existing_files.reply.found
      copyrighted_files = CopyrightedFiles/Contains(digest = hash.reply.digest)
      if not copyrighted_files.reply.found
        if size > 200000
          LargeStorage/Store(len(data) = size)
        else
          SmallStorage/Store(len(data) = size)"#;

/// The steps of an operation, without the margin and without own time.
fn steps(folder: &Folder, operation: &str) -> String {
    let shown = folder.outline("seffer-demo/model.json", Some(operation));
    let lines = shown
        .lines()
        .filter(|line| !line.trim_start().starts_with(['(']) && !line.contains(" work "));
    let without_margin = |line: &str| {
        let indent = line.len() - line.trim_start().len();
        line[..line[indent..].find("  ").map_or(line.len(), |at| indent + at)].to_owned()
    };
    lines.map(without_margin).collect::<Vec<_>>().join("\n")
}

#[test]
fn nineteen_uploads_give_the_business_logic_as_in_the_paper() {
    // The second demo must replace the files of the first.
    let folder = Folder::new();
    for seed in ["1", "2"] {
        let demo = folder.run(&["demo", "--uploads", "19", "--seed", seed]).succeeds();
        let demo = demo.prints("19 executions, all explained");
        assert_eq!(steps(&folder, UPLOAD), BUSINESS_LOGIC);
        assert!(steps(&folder, "Compression/Compress").contains("len(data) = about 0.4"));
        let hashes = demo.stdout.lines().find(|line| line.starts_with("Hashing/Hash")).unwrap();
        assert_eq!(hashes.split_whitespace().collect::<Vec<_>>()[1..3], ["200", "200"]);
        assert!(folder.path("seffer-demo/pcm/seffer.repository").exists());
        let last_word = demo.stdout.split_whitespace().last().unwrap();
        assert!(folder.path(last_word).ends_with("report.html"));

        let learn = format!("learn seffer-demo/calls.trace -o again.json --seed {seed}");
        folder.run_line(&learn).succeeds();
        assert!(folder.read("again.json") == folder.read("seffer-demo/model.json"));
    }
}

#[test]
fn check_passes_a_fresh_recording_and_names_a_change() {
    let folder = Folder::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (seed, trace) in [(1, "first.trace"), (2, "fresh.trace")] {
        let mut workload = Workload::new(seed);
        let uploads = (0..40).map(|_| workload.upload());
        runtime
            .block_on(record(&folder.path(""), &folder.path(trace), uploads, Pace::Users(1)))
            .unwrap();
    }
    folder.run_line("learn first.trace -o model.json").succeeds();
    let check = |args: &[&str]| folder.run(&[&["check"], args].concat());
    check(&["model.json", "fresh.trace"]).succeeds().prints("passed, on");

    let model = folder.read_text("model.json");
    folder.write("older.json", model.replace("size > 200000", "size > 50000"));
    let run = check(&["older.json", "fresh.trace", "--allow-fewer"]);
    assert_eq!(run.status, Some(1));
    let run = run.prints("fewer: calls of fileshare.LargeStorage/Store: was");
    run.prints("changed: calls of fileshare.SmallStorage/Store");

    folder.write("other.trace", include_bytes!("../../trace/samples/version-1.trace"));
    let run = check(&["model.json", "other.trace", "--json"]).says("nothing could be");
    assert!(run.stdout.starts_with(r#"{"passed":false"#));
    check(&["model.json", "fresh.trace", "--time-tolerance=-1"]).refuses("--time-tolerance");
}

#[test]
fn an_output_folder_that_cannot_be_made_is_refused() {
    let folder = Folder::new();
    folder.write("taken", "");
    folder.run_line("demo -o taken").refuses("cannot make the folder taken");
}
