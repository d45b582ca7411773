//! Reads text in any common encoding. A byte-order mark decides the encoding; without one,
//! `chardetng` guesses it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// The size of the largest text file that is read.
pub const MAX_BYTES: u64 = 256 << 20;
/// How many non-ASCII lines the detector sees. It is too slow to read a large file whole.
const SAMPLED_LINES: usize = 1000;
/// The detector takes a country's domain as a hint. With this one it reads doubtful text as
/// Windows-1252; with none it takes a table whose only non-ASCII word is `µs` for Chinese.
const WESTERN_DOMAIN: &[u8] = b"de";

/// Reads the file at `path` as [`read_from`] does.
pub fn read(path: &Path) -> io::Result<String> {
    read_from(File::open(path)?)
}

/// Reads all of `source`, drops a byte-order mark and turns every line ending into `\n`.
///
/// # Errors
/// Fails if the input is too large or is not text. The error does not name the file.
pub fn read_from(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 256 MiB; use a part of it"));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    for line in lines.filter(|line| !line.is_ascii()).take(SAMPLED_LINES) {
        detector.feed(line, false);
    }
    detector.feed(&[], true);
    let guess = detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow);
    let (text, encoding, is_malformed) = guess.decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not text; save it as UTF-8 text, a table as CSV"));
    }
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        let name = encoding.name();
        return Err(io::Error::other(format!(
            "line {line} is not {name} text; save the file in UTF-8"
        )));
    }
    if !text.contains('\r') {
        return Ok(text.into_owned());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &[u8]) -> String {
        read_from(bytes).unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn encodings_and_line_endings_are_recognised() {
        let utf16 = b"\xfe\xff\0a\0\n\0c\0a\0f\0\xe9";
        for bytes in [&b"a\r\ncaf\xe9"[..], b"\xef\xbb\xbfa\rcaf\xc3\xa9", utf16] {
            assert_eq!(text(bytes), "a\ncafé");
        }
        assert_eq!(text(b"Gr\xf6\xdfe;Zeit (\xb5s)\n1;2\n"), "Größe;Zeit (µs)\n1;2\n");
    }

    #[test]
    fn tables_are_read_as_spreadsheets_save_them() {
        for header in ["time (µs)", "temp (°C)", "price (€)", "durée", "Größe", "£", "±"] {
            let table = format!("n;{header}\n1;2,5\n");
            let saved = table.replace('\n', "\r\n");
            assert_eq!(text(&encoding_rs::WINDOWS_1252.encode(&saved).0), table);
            let marked = format!("\u{feff}{saved}");
            assert_eq!(text(marked.as_bytes()), table);
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let utf16: Vec<u8> = marked.encode_utf16().flat_map(to_bytes).collect();
                assert_eq!(text(&utf16), table);
            }
        }
    }

    #[test]
    fn broken_text_is_refused_with_its_line() {
        assert!(text(b"\xef\xbb\xbfa\n\xe9").starts_with("line 2 is not UTF-8 text"));
        assert!(text(b"\xff\xfea\0\n\0b").starts_with("line 2 is not UTF-16LE text"));
        assert!(text(b"PK\x03\x04\0\0").starts_with("it is not text"));
    }

    #[test]
    fn a_huge_file_is_refused() {
        assert!(read_from(io::repeat(b'a')).unwrap_err().to_string().contains("256 MiB"));
    }
}
