//! Text from traces, models and peers, on its way to people.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a character moves the cursor, drives a terminal, or reorders the text after it.
pub fn is_unprintable(letter: char) -> bool {
    // The separators of lines and paragraphs, and the bidirectional overrides and isolates.
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with each [unprintable](is_unprintable) character escaped as JSON would.
///
/// ```
/// assert_eq!(seffer_proto::printable("a\n\x1b[2J"), r"a\u000a\u001b[2J");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        if is_unprintable(letter) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped.into()
}
