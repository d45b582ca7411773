//! Reports and exports of models.

use super::rig::{learn, shop};
use crate::common::Folder;

const HOSTILE: &str = "/</script><img src=x>\"'&amp;]]>$(id)";

fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn the_what_if_panel_agrees_with_the_commands_that_it_names() {
    let folder = Folder::new();
    folder.write("model.json", include_str!("../../../model/samples/version-1.json"));
    folder.run(&["report", "model.json", "-o", "report.html"]).succeeds();
    let page = text(&folder, "report.html");
    let answers = Vec::from_iter(
        page.split("<div data-value=").skip(1).filter(|answer| answer.contains("'len(files)=")),
    );
    assert!(answers.len() > 4 && answers.last().unwrap().contains("lies outside the recorded"));
    for answer in answers {
        let between =
            |start: &str, end: &str| answer.split_once(start).unwrap().1.split_once(end).unwrap().0;
        let words = shlex::split(between("<code class=\"command\">seffer ", "</code>")).unwrap();
        let said = folder.run(&Vec::from_iter(words.iter().map(String::as_str))).succeeds().stdout;
        let hashes = said.lines().find(|line| line.contains("Hashing/Hash")).unwrap();
        for cell in between("Hashing/Hash</a></td><td>", "</td></tr>").split("</td><td>") {
            assert!(hashes.contains(cell), "{cell} in {hashes}");
        }
        assert!(said.contains(between("mean time</dt><dd>", "</dd>")), "{said}");
    }
    folder.run(&["report", "model.json", "-o", "model.json"]).refuses("is read by this command");
}

#[test]
fn names_stay_text_in_every_format() {
    let folder = Folder::new();
    learn(&folder, "model", &shop(30, HOSTILE, |items| items));
    folder.run(&["report", "model.json", "-o", "report.html"]).succeeds();
    let page = text(&folder, "report.html");
    assert!(
        page.contains("&lt;/script&gt;&lt;img src=x&gt;&quot;'&amp;amp;]]&gt;")
            && !page.contains("<img")
    );
    assert_eq!(page.matches("</script>").count(), 1);

    folder.run(&["export", "model.json", "-o", "pcm"]).succeeds();
    assert!(!text(&folder, "pcm/seffer.repository").contains("<img"));
    let mermaid = folder.run(&["export", "model.json", "--format", "mermaid"]).succeeds().stdout;
    assert!(
        mermaid.contains("repeat cart#95;items times") && !mermaid.contains("<img"),
        "{mermaid}"
    );
    folder.run(&["export", "model.json", "--format", "dot", "-o", "diagrams"]).succeeds();
    assert!(text(&folder, "diagrams/calls.dot").contains(r#"<img src=x>\"'&amp;amp;"#));
    assert!(folder.path("diagrams/flow-shop-POST-script-img-src-x-amp-id.dot").exists());
}

#[test]
fn a_closed_pipe_is_a_normal_end() {
    let folder = Folder::new();
    folder.write("model.json", include_str!("../../../model/samples/version-1.json"));
    for args in
        [&["completions", "zsh"][..], &["export", "model.json", "--format", "dot"], &["--help"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(args).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        assert!(!folder.run(args).stdout.contains('\x1b'));
    }
}
