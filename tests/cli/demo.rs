//! `seffer demo`, which runs the whole chain from recording to export on the case study.

use seffer_testbed::demo::record;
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
    Hashing/Hash(len(data) = size)
    existing_files = ExistingFiles/Contains()
    if not existing_files.reply.found
      copyrighted_files = CopyrightedFiles/Contains()
      if not copyrighted_files.reply.found
        if size > 200000
          LargeStorage/Store(len(data) = size)
        else
          SmallStorage/Store(len(data) = size)"#;

/// The steps of an operation, without the margin and without own time.
fn steps(folder: &Folder, operation: &str) -> String {
    let shown = folder.run(&["show", "seffer-demo/model.json", operation]).succeeds().stdout;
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
    for seed in ["1", "2"] {
        let folder = Folder::new();
        let demo = folder.run(&["demo", "--uploads", "19", "--seed", seed]).succeeds();
        assert_eq!(steps(&folder, UPLOAD), BUSINESS_LOGIC);
        assert!(demo.stdout.contains("19 executions, all explained"), "{}", demo.stdout);
        assert!(steps(&folder, "Compression/Compress").contains("len(data) = about 0.4"));
        let hashes = demo.stdout.lines().find(|line| line.starts_with("Hashing/Hash")).unwrap();
        assert_eq!(hashes.split_whitespace().collect::<Vec<_>>()[1..3], ["200", "200"]);
        assert!(folder.path("seffer-demo/pcm/seffer.repository").exists());
        assert!(
            folder.path(demo.stdout.split_whitespace().last().unwrap()).ends_with("report.html")
        );

        folder
            .run(&["learn", "seffer-demo/calls.trace", "-o", "again.json", "--seed", seed])
            .succeeds();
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
        runtime.block_on(record(&folder.path(""), &folder.path(trace), uploads)).unwrap();
    }
    folder.run(&["learn", "first.trace", "-o", "model.json"]).succeeds();
    let check = |args: &[&str]| folder.run(&[&["check"], args].concat());
    assert!(check(&["model.json", "fresh.trace"]).succeeds().stdout.contains("passed, on"));

    let model = String::from_utf8(folder.read("model.json")).unwrap();
    folder.write("older.json", model.replace("size > 200000", "size > 50000"));
    let run = check(&["older.json", "fresh.trace", "--allow-fewer"]);
    assert_eq!(run.status, Some(1));
    assert!(run.stdout.contains("fewer: calls of fileshare.LargeStorage/Store: was"), "{run:?}");
    assert!(run.stdout.contains("changed: calls of fileshare.SmallStorage/Store"), "{run:?}");

    folder.write("other.trace", include_bytes!("../../trace/samples/version-1.trace"));
    let run = check(&["model.json", "other.trace", "--json"]);
    assert!(
        run.stdout.starts_with(r#"{"passed":false"#) && run.stderr.contains("nothing could be")
    );
    check(&["model.json", "fresh.trace", "--time-tolerance=-1"]).refuses("--time-tolerance");
}

#[test]
fn an_output_folder_that_cannot_be_made_is_refused() {
    let folder = Folder::new();
    folder.write("taken", "");
    folder.run(&["demo", "-o", "taken"]).refuses("cannot make the folder taken");
}
