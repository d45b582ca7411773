//! Fits names into documents. Names come from recordings and tables, so they can hold anything.

/// Cuts `text` to at most `max_chars` characters, and marks a cut with an ellipsis.
pub(crate) fn shortened(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text.to_owned();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Replaces control characters and non-characters, which XML 1.0 cannot hold even when escaped.
pub(crate) fn legal_in_xml(text: &str) -> String {
    let is_illegal = |c| seffer_proto::is_unprintable(c) || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    text.replace(is_illegal, "\u{FFFD}")
}
