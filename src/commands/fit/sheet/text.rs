//! The text of a table, whatever encoding it was saved in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const MAX_BYTES: u64 = 256 << 20;

/// The text of a file, or of standard input for `-`, with `\n` at the end of each line.
pub(super) fn read(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 256 MiB; use a sample of its rows");
    let (text, encoding, damaged) = unmarked_encoding(&bytes).decode(&bytes);
    ensure!(!text.contains('\0'), "it is not text; save the table as CSV");
    ensure!(!damaged, "it is not valid {}; save the table as CSV in UTF-8", encoding.name());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The encoding, unless a byte order mark names another.
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}
