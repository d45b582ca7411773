//! The text of a file, whatever encoding it was saved in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub(super) const MAX_BYTES: u64 = 256 << 20;

/// The text of a file, or of standard input for `-`, with `\n` for any line ending. It is in UTF-8
/// or UTF-16, or else in `legacy`. Errors do not name the file.
pub(crate) fn read(path: &Path, legacy: Option<&'static Encoding>) -> Result<String> {
    let (source, size): (Box<dyn Read>, u64) = match path.to_str() {
        Some("-") => (Box::new(io::stdin()), 0),
        _ => (Box::new(File::open(path)?), path.metadata()?.len()),
    };
    let mut bytes = Vec::with_capacity(size.min(MAX_BYTES + 1) as usize);
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 256 MiB; use a part of it");
    let text = decode(bytes, legacy)?;
    ensure!(!text.contains('\0'), "it is not text; save it as plain text, a table as CSV");
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn decode(bytes: Vec<u8>, legacy: Option<&'static Encoding>) -> Result<String> {
    match (Encoding::for_bom(&bytes), &bytes[..]) {
        (Some((encoding, mark)), _) => convert(&bytes[mark..], encoding),
        (None, [1..=255, 0, ..]) => convert(&bytes, UTF_16LE),
        (None, [0, 1..=255, ..]) => convert(&bytes, UTF_16BE),
        _ => String::from_utf8(bytes)
            .or_else(|invalid| convert(invalid.as_bytes(), legacy.unwrap_or(UTF_8))),
    }
}

fn convert(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        let line = 1 + text.matches('\n').count();
        bail!("line {line} is not {} text; save the file in UTF-8", encoding.name());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use encoding_rs::WINDOWS_1252;

    use super::*;

    fn text(bytes: &[u8], legacy: Option<&'static Encoding>) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), legacy).unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn encodings_and_line_endings_are_recognised() {
        for bytes in [&b"a\r\n\xe9"[..], b"\xef\xbb\xbfa\r\xc3\xa9", b"\0a\0\n\0\xe9"] {
            assert_eq!(text(bytes, Some(WINDOWS_1252)), "a\né");
        }
        assert!(text(b"a\n\xe9", None).starts_with("line 2 is not UTF-8 text"));
        assert!(text(b"\xff\xfea\0\n\0b", None).starts_with("line 2 is not UTF-16LE text"));
    }

    #[test]
    fn a_huge_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_BYTES + 1).unwrap();
        assert!(read(file.path(), None).unwrap_err().to_string().contains("256 MiB"));
    }
}
