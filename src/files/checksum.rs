//! A checksum at the end of an output, by which seffer later recognises the file as its own and as
//! unedited.
//!
//! ```text
//! <!-- seffer export, checksum 5f0c21aa -->
//! ```

/// The text around the checksum in one file format.
pub(super) struct ChecksumFormat {
    prefix: String,
    suffix: &'static str,
    /// The end of the original text that `suffix` replaces, such as the brace of a JSON object.
    replaced_end: &'static str,
}

#[derive(Debug, PartialEq)]
pub(super) enum Checksum {
    Valid,
    /// The file has changed since seffer wrote it.
    Invalid,
    Absent,
}

impl ChecksumFormat {
    /// A comment between `open` and `close`, in which `label` names the kind of output.
    pub(super) fn comment(label: &str, open: &str, close: &'static str) -> Self {
        let prefix = format!("\n{open} seffer {label}, checksum ");
        Self { prefix, suffix: close, replaced_end: "" }
    }

    /// The last key of a JSON object.
    pub(super) fn json() -> Self {
        Self { prefix: ",\n  \"seffer_checksum\": \"".into(), suffix: "\"\n}", replaced_end: "\n}" }
    }

    pub(super) fn add_to(&self, text: &str) -> String {
        let text = text.trim_end_matches('\n');
        self.append_to(text.strip_suffix(self.replaced_end).unwrap_or(text))
    }

    fn append_to(&self, body: &str) -> String {
        let checksum = crc32fast::hash(body.as_bytes());
        format!("{body}{}{checksum:08x}{}\n", self.prefix, self.suffix)
    }

    pub(super) fn verify(&self, text: &str) -> Checksum {
        // A checkout on Windows changes the line endings, which does not count as an edit.
        let text = text.replace("\r\n", "\n");
        // An editor may have changed the white space around the label.
        let label = self.prefix.trim_start_matches([',', '\n', ' ']).trim_end_matches([' ', '"']);
        match text.rfind(&self.prefix) {
            Some(end) if self.append_to(&text[..end]) == text => Checksum::Valid,
            _ if text.contains(label) => Checksum::Invalid,
            _ => Checksum::Absent,
        }
    }
}

#[test]
fn any_edit_invalidates_the_checksum() {
    let format = ChecksumFormat::comment("export", "<!--", " -->");
    let text = format.add_to("<a>\n1</a>\n");
    assert_eq!(format.verify(&text), Checksum::Valid);
    assert_eq!(format.verify(&text.replace('\n', "\r\n")), Checksum::Valid);
    assert_eq!(format.verify(&text.replace("1<", "2<")), Checksum::Invalid);
    assert_eq!(format.verify(&format!("{text}<!-- mine -->")), Checksum::Invalid);
    assert_eq!(format.verify("<a>\n1</a>\n"), Checksum::Absent);
    assert_eq!(ChecksumFormat::comment("plot", "<!--", " -->").verify(&text), Checksum::Absent);
}
