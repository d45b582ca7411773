//! A comment at the end of an output, by which seffer later knows it as its own and as unedited.
//!
//! ```text
//! <!-- seffer export, checksum 5f0c21aa -->
//! ```

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::text::MAX_BYTES;

/// The kind of output, and the delimiters of a comment in its format.
pub(super) struct Seal {
    pub(super) label: &'static str,
    pub(super) open: &'static str,
    pub(super) close: &'static str,
}

#[derive(Debug, PartialEq)]
pub(super) enum State {
    Intact,
    /// The file has changed since it was sealed.
    Broken,
    Absent,
}

impl Seal {
    pub(super) fn apply(&self, text: &str) -> String {
        let text = text.trim_end_matches('\n');
        let checksum = crc32fast::hash(text.as_bytes());
        format!("{text}\n{}{checksum:08x}{}\n", self.prefix(), self.close)
    }

    pub(super) fn check(&self, path: &Path) -> io::Result<State> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(str::from_utf8(&bytes).map_or(State::Absent, |text| self.state(text)))
    }

    fn state(&self, text: &str) -> State {
        // A checkout on Windows changes the line endings, which is no edit.
        let text = text.replace("\r\n", "\n");
        match text.rfind(&self.prefix()) {
            Some(end) if self.apply(&text[..end]) == text => State::Intact,
            Some(_) => State::Broken,
            None => State::Absent,
        }
    }

    fn prefix(&self) -> String {
        format!("{} seffer {}, checksum ", self.open, self.label)
    }
}

#[test]
fn any_edit_breaks_a_seal() {
    let seal = Seal { label: "export", open: "<!--", close: " -->" };
    let sealed = seal.apply("<a>\n1</a>\n");
    assert_eq!(seal.state(&sealed), State::Intact);
    assert_eq!(seal.state(&sealed.replace('\n', "\r\n")), State::Intact);
    assert_eq!(seal.state(&sealed.replace("1<", "2<")), State::Broken);
    assert_eq!(seal.state(&format!("{sealed}<!-- mine -->")), State::Broken);
    assert_eq!(seal.state("<a>\n1</a>\n"), State::Absent);
    assert_eq!(Seal { label: "plot", ..seal }.state(&sealed), State::Absent);
}
