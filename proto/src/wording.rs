//! Phrases for messages: "did you mean …?" for names that users type, and plurals.

/// At least this share of a name must survive the edits (Damerau-Levenshtein distance).
const MIN_SIMILARITY: f64 = 0.5;

/// The candidate that `typed` most likely stands for, if any is close.
///
/// ```
/// assert_eq!(seffer_proto::nearest("upstrem", ["listen", "upstream"]), Some("upstream"));
/// assert_eq!(seffer_proto::nearest("colour", ["listen", "upstream"]), None);
/// ```
pub fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let similarity = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        // Users leave out packages and services, so every tail of a qualified name counts.
        let tails = candidate.match_indices(['.', '/', ':']).map(|(at, _)| &candidate[at + 1..]);
        tails
            .chain([candidate.as_str()])
            .map(|tail| strsim::normalized_damerau_levenshtein(&typed, tail))
            .fold(0.0, f64::max)
    };
    candidates
        .into_iter()
        .map(|candidate| (similarity(candidate.as_ref()), candidate))
        .filter(|(score, _)| *score >= MIN_SIMILARITY)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

/// Advice for an unknown name: the nearest candidate, or `otherwise` if none is close.
pub fn did_you_mean<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
    otherwise: &str,
) -> String {
    nearest(typed, candidates)
        .map_or_else(|| otherwise.to_owned(), |name| format!("did you mean `{}`?", name.as_ref()))
}

/// A number with its noun: `1 call`, `2 calls`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
