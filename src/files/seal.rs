//! A checksum at the end of an output, by which seffer later knows it as its own and as unedited.
//!
//! ```text
//! <!-- seffer export, checksum 5f0c21aa -->
//! ```

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use seffer_files::text::MAX_BYTES;

/// What stands around the checksum.
pub(super) struct Seal {
    prefix: String,
    suffix: &'static str,
    /// The end of the text, which `suffix` replaces.
    closing: &'static str,
}

#[derive(Debug, PartialEq)]
pub(super) enum State {
    Intact,
    /// The file has changed since it was sealed.
    Broken,
    Absent,
}

impl Seal {
    /// A comment between `open` and `close`, which names the kind of output.
    pub(super) fn comment(label: &str, open: &str, close: &'static str) -> Self {
        Self { prefix: format!("\n{open} seffer {label}, checksum "), suffix: close, closing: "" }
    }

    /// The last key of a JSON object.
    pub(super) fn json() -> Self {
        Self { prefix: ",\n  \"seffer_checksum\": \"".into(), suffix: "\"\n}", closing: "\n}" }
    }

    pub(super) fn apply(&self, text: &str) -> String {
        let text = text.trim_end_matches('\n');
        self.after(text.strip_suffix(self.closing).unwrap_or(text))
    }

    fn after(&self, body: &str) -> String {
        let checksum = crc32fast::hash(body.as_bytes());
        format!("{body}{}{checksum:08x}{}\n", self.prefix, self.suffix)
    }

    pub(super) fn check(&self, path: &Path) -> io::Result<State> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(str::from_utf8(&bytes).map_or(State::Absent, |text| self.state(text)))
    }

    fn state(&self, text: &str) -> State {
        // A checkout on Windows changes the line endings, which is no edit.
        let text = text.replace("\r\n", "\n");
        // An editor may have changed the white space around it.
        let mark = self.prefix.trim_start_matches([',', '\n', ' ']).trim_end_matches([' ', '"']);
        match text.rfind(&self.prefix) {
            Some(end) if self.after(&text[..end]) == text => State::Intact,
            _ if text.contains(mark) => State::Broken,
            _ => State::Absent,
        }
    }
}

#[test]
fn any_edit_breaks_a_seal() {
    let seal = Seal::comment("export", "<!--", " -->");
    let sealed = seal.apply("<a>\n1</a>\n");
    assert_eq!(seal.state(&sealed), State::Intact);
    assert_eq!(seal.state(&sealed.replace('\n', "\r\n")), State::Intact);
    assert_eq!(seal.state(&sealed.replace("1<", "2<")), State::Broken);
    assert_eq!(seal.state(&format!("{sealed}<!-- mine -->")), State::Broken);
    assert_eq!(seal.state("<a>\n1</a>\n"), State::Absent);
    assert_eq!(Seal::comment("plot", "<!--", " -->").state(&sealed), State::Absent);
}
