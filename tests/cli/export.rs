//! `seffer export`: its formats, and the project's name and launch.

use crate::common::Folder;

#[test]
fn the_extension_of_the_output_gives_the_format() {
    let folder = Folder::with_samples();
    for (file, start) in
        [("flow.dot", "digraph"), ("flow.GV", "digraph"), ("flow.mmd", "flowchart")]
    {
        folder.run(&["export", "model.json", "-o", file]).succeeds();
        assert!(folder.read_text(file).contains(start), "{file}");
    }
    folder.run_line("export model.json -o shop.v2").succeeds();
    assert!(folder.path("shop.v2/seffer.repository").exists());
}

#[test]
fn an_extension_that_export_cannot_serve_is_refused() {
    let folder = Folder::with_samples();
    let before = folder.names();
    folder.run_line("export model.json -o flow.svg").refuses("Graphviz");
    folder.run_line("export model.json -o flow.html").refuses("seffer report");
    folder.run_line("export model.json -o flow.dot --format mermaid").refuses("another format");
    assert_eq!(folder.names(), before);
}

#[test]
fn a_project_has_the_name_of_its_folder() {
    let folder = Folder::with_samples();
    folder.run_line("export model.json -o shop/ --json").succeeds().prints("FileShare.UploadFiles");
    assert!(folder.read_text("shop/.project").contains("<name>shop</name>"));
    assert!(folder.read_text("shop/shop.launch").contains("/resource/shop/seffer.allocation"));
}

#[test]
fn a_launch_that_eclipse_has_saved_is_kept() {
    let folder = Folder::with_samples();
    folder.run_line("export model.json -o pcm").succeeds();
    let launch = folder.read("pcm/pcm.launch");
    folder.write("pcm/pcm.launch", "<launchConfiguration/>");
    folder.run_line("export model.json -o pcm --own-time cpu").succeeds();
    assert_eq!(folder.read("pcm/pcm.launch"), b"<launchConfiguration/>");
    folder.run_line("export model.json -o pcm --force").succeeds();
    assert_eq!(folder.read("pcm/pcm.launch"), launch);
}
