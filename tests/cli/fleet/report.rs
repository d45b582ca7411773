//! Reports and exports of models.

use std::process::Stdio;

use super::rig::{learn, shop};
use crate::common::{Folder, Run};

const HOSTILE: &str = "/</script><img src=x>\"'&amp;]]>$(id)";

#[test]
fn the_what_if_panel_agrees_with_the_commands_that_it_names() {
    let folder = Folder::with_samples();
    folder.run_line("report model.json -o report.html").succeeds();
    let page = folder.read_text("report.html");
    let answers = Vec::from_iter(
        page.split("<div data-value=").skip(1).filter(|answer| answer.contains("'len(files)=")),
    );
    assert!(answers.len() > 4 && answers.last().unwrap().contains("lies outside the recorded"));
    for answer in answers {
        let between =
            |start: &str, end: &str| answer.split_once(start).unwrap().1.split_once(end).unwrap().0;
        let command = between("<code class=\"command\">seffer ", "</code>");
        let said = folder.run_line(command).succeeds().stdout;
        let hashes = said.lines().find(|line| line.contains("Hashing/Hash")).unwrap();
        for cell in between(">Hash</a></td><td>", "</td></tr>").split("</td><td>") {
            assert!(hashes.contains(cell), "{cell} in {hashes}");
        }
        assert!(said.contains(between("mean time</dt><dd>", "</dd>")), "{said}");
    }
    folder.run_line("report model.json -o model.json").refuses("is read by this command");
}

#[test]
fn names_stay_text_in_every_format() {
    let folder = Folder::new();
    learn(&folder, "model", &shop(30, HOSTILE, |items| items));
    folder.run_line("report model.json -o report.html").succeeds();
    let page = folder.read_text("report.html");
    assert!(page.contains("&lt;/script&gt;&lt;img src=x&gt;&quot;'&amp;amp;]]&gt;"));
    assert!(!page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 1);

    folder.run_line("export model.json -o pcm").succeeds();
    assert!(!folder.read_text("pcm/seffer.repository").contains("<img"));
    let mermaid = folder.run_line("export model.json --format mermaid").succeeds();
    assert!(!mermaid.prints("repeat cart#95;items times").stdout.contains("<img"));
    folder.run_line("export model.json --format dot -o diagrams").succeeds();
    assert!(folder.read_text("diagrams/calls.dot").contains(r#"<img src=x>\"'&amp;amp;"#));
    assert!(folder.path("diagrams/flow-shop-POST-script-img-src-x-amp-id.dot").exists());
}

#[test]
fn a_closed_pipe_is_a_normal_end() {
    let folder = Folder::with_samples();
    for args in
        [&["completions", "zsh"][..], &["export", "model.json", "--format", "dot"], &["--help"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let process = folder.command(args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        assert_eq!(Run::wait_for(process).succeeds().stderr, "");
        assert!(!folder.run(args).stdout.contains('\x1b'));
    }
}
