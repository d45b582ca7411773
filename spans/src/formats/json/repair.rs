//! Repairs the strings of a JSON stream, so that one broken attribute does not cost the whole file.
//!
//! SDKs cut attributes to a length, also in the middle of a character or of a surrogate pair.

use std::io::{self, BufRead, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formats::BUFFER_BYTES;

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
/// The length of `\ud83d\ude00`, the longest escape.
const LONGEST_ESCAPE: usize = 12;
/// Python writes these words, which JSON lacks. Each becomes an empty object of the same length, so
/// that the columns in errors stay right.
const NOT_FINITE: [(&[u8], &[u8]); 3] =
    [(b"NaN", b"{ }"), (b"Infinity", b"{      }"), (b"-Infinity", b"{       }")];

/// Reads `source` as UTF-8, with U+FFFD for each invalid byte, lone surrogate, bad escape and
/// control character in a string. A line feed stays an error, as it shows that a line was cut off.
pub(super) fn repaired(source: impl Read) -> impl Read {
    let source = DecodeReaderBytesBuilder::new()
        .encoding(Some(UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(source);
    Repairer { source, input: Vec::new(), output: io::Cursor::default(), is_in_string: false }
}

struct Repairer<R> {
    source: R,
    /// Between reads, this keeps the start of an escape or a number that may be incomplete.
    input: Vec<u8>,
    output: io::Cursor<Vec<u8>>,
    is_in_string: bool,
}

impl<R: Read> Read for Repairer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.output.fill_buf()?.is_empty() {
            let added =
                (&mut self.source).take(BUFFER_BYTES as u64).read_to_end(&mut self.input)?;
            self.repair(added < BUFFER_BYTES);
        }
        self.output.read(buffer)
    }
}

impl<R> Repairer<R> {
    fn repair(&mut self, is_last: bool) {
        self.output.set_position(0);
        let input = &self.input;
        let output = self.output.get_mut();
        output.clear();
        let mut copied = 0;
        let mut at = 0;
        while let Some(&byte) = input.get(at) {
            let mut replacement = REPLACEMENT;
            let (length, is_valid) = match byte {
                b'"' => {
                    self.is_in_string = !self.is_in_string;
                    (1, true)
                }
                b'\\' | b'N' | b'I' | b'-' if !is_last && input.len() - at < LONGEST_ESCAPE => {
                    break;
                }
                b'\\' if self.is_in_string => escape(&input[at..]),
                ..b' ' if self.is_in_string => (1, byte == b'\n'),
                b'N' | b'I' | b'-' if !self.is_in_string => {
                    match NOT_FINITE.iter().find(|(word, _)| input[at..].starts_with(word)) {
                        Some((word, absent)) => {
                            replacement = absent;
                            (word.len(), false)
                        }
                        None => (1, true),
                    }
                }
                _ => (1, true),
            };
            if !is_valid {
                output.extend_from_slice(&input[copied..at]);
                output.extend_from_slice(replacement);
                copied = at + length;
            }
            at += length;
        }
        output.extend_from_slice(&input[copied..at]);
        self.input.drain(..at);
    }
}

/// Returns the length of the escape at the start of `bytes`, and whether it is valid.
fn escape(bytes: &[u8]) -> (usize, bool) {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
    };
    match (unit(0), unit(6)) {
        (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (LONGEST_ESCAPE, true),
        (Some(unit), _) => (6, !(0xd800..0xe000).contains(&unit)),
        _ if bytes.get(1).is_some_and(|letter| b"\"\\/bfnrt".contains(letter)) => (2, true),
        _ => (1, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn string(json: &[u8]) -> String {
        serde_json::from_reader(repaired(json)).unwrap()
    }

    #[test]
    fn what_is_broken_is_replaced_wherever_a_buffer_ends() {
        for before in BUFFER_BYTES - 16..BUFFER_BYTES + 2 {
            let padding = "a".repeat(before);
            let json =
                [b"\"", padding.as_bytes(), br#"\ud83d\ude00\\\"\ud83d\n\ude00\x\u1"#, b"\0\xc3\""]
                    .concat();
            assert_eq!(
                string(&json)[before..],
                *"😀\\\"\u{fffd}\n\u{fffd}\u{fffd}x\u{fffd}u1\u{fffd}\u{fffd}"
            );
        }
    }
}
