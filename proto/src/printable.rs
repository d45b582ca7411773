//! Escapes untrusted text from traces, models and peers before it is shown to people.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a character moves the cursor, drives a terminal, or reorders the text after it.
pub fn is_unprintable(character: char) -> bool {
    // The ranges hold the line and paragraph separators, and the bidirectional overrides and isolates.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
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
    for character in text.chars() {
        if is_unprintable(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}
