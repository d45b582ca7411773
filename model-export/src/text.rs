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

/// Breaks `text` into lines of at most `max_chars` characters, after a space or a slash if a line's
/// second half has one.
pub(crate) fn wrapped(mut text: &str, max_chars: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some((end, _)) = text.char_indices().nth(max_chars.max(1)) {
        let gap = text[..end].rfind([' ', '/']).filter(|gap| 2 * gap > end);
        let (line, rest) = text.split_at(gap.map_or(end, |gap| gap + 1));
        lines.push(line.trim_end().to_owned());
        text = rest.trim_start();
    }
    lines.push(text.to_owned());
    lines
}

/// Writes `a, b and c`. Names after the first `max_names` are only counted.
pub(crate) fn enumeration(names: &[impl AsRef<str>], max_names: usize) -> String {
    let mut words: Vec<_> = names.iter().take(max_names).map(|it| it.as_ref().to_owned()).collect();
    if names.len() > max_names {
        words.push(format!("{} more", names.len() - max_names));
    }
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => words.concat(),
    }
}

#[test]
fn wrapping_loses_no_word_and_enumerations_count_the_rest() {
    assert_eq!(
        wrapped("GET /users/*/feed of éééééééééééé", 12),
        ["GET /users/", "*/feed of", "éééééééééééé"]
    );
    let written = |names: &[&str]| enumeration(names, 2);
    assert_eq!([written(&["a"]), written(&["a", "b"])], ["a", "a and b"]);
    assert_eq!(written(&["a", "b", "c", "d"]), "a, b and 2 more");
}
