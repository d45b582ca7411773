//! Tells words from ids and random tokens by their spelling. Text is readable if it has enough
//! vowels, and few pairs of letters (bigrams) that are rare in English.
//!
//! ```text
//! getUserById  stays      user-17  becomes user-*      xQwTzPxYnLmVbRsJ  becomes *
//! ```

use super::ANY;
use super::vocabulary::{self, camel_case_pieces};

/// What separates the parts of `send-order_v2.json`.
pub(super) const MARKS: [char; 4] = ['-', '_', '.', ':'];
/// No fixed word of a route is longer, with all its parts.
const MAX_WORD: usize = 48;
/// Shorter text is not taken for a random token by its letters alone.
const MIN_TOKEN: usize = 12;
pub(super) const UUID_LENGTH: usize = 36;

/// Replaces each part of `word` that looks like an id or a random token by `*`. A UUID, an e-mail
/// address and percent-encoded text become `*` as a whole.
pub fn mask_ids(word: &str) -> String {
    if is_uuid(word) || word.contains(['@', '%']) {
        return ANY.into();
    }
    let has_token = word.split(MARKS).any(is_token);
    let mut kept = String::new();
    let mut after_id = false;
    for piece in word.split_inclusive(MARKS) {
        let part = piece.trim_end_matches(MARKS);
        // The short groups inside a UUID may have few digits, or none.
        let continues_id =
            after_id && part.len() >= 4 && part.chars().all(|c| c.is_ascii_hexdigit());
        let is_id =
            continues_id || is_code(part) || is_token(part) || has_token && !looks_like_words(part);
        if is_id && after_id {
            // Neighbouring ids share one `*`.
            kept.truncate(kept.len() - "*-".len());
        }
        kept.extend([if is_id { ANY } else { part }, &piece[part.len()..]]);
        after_id = is_id && piece.len() > part.len();
    }
    // Base64 has marks among its digits, so a token may have been split into short parts.
    if is_token(&kept) { ANY.into() } else { kept }
}

/// Whether `word` is a UUID with its hyphens.
pub(super) fn is_uuid(word: &str) -> bool {
    word.len() == UUID_LENGTH
        && word.matches('-').count() == 4
        && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// Whether `text` is a number, a date, a UUID or a hash, and so nothing that a person has chosen.
pub(super) fn is_numeric_id(text: &str) -> bool {
    let is_all = |is_digit: fn(&char) -> bool| {
        text.chars().all(|c| is_digit(&c) || MARKS.contains(&c) || c == ',')
    };
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    has_digit
        && (is_all(char::is_ascii_digit) || text.len() >= 8 && is_all(char::is_ascii_hexdigit))
}

/// Whether `text` consists of the vocabulary's words and versions, as `getOrder` and `v2` do.
pub(super) fn is_common(text: &str) -> bool {
    let is_known = |part: &str| {
        is_version(part) || vocabulary::has(part) || camel_case_pieces(part).all(vocabulary::has)
    };
    text.len() <= MAX_WORD && parts(text).all(is_known)
}

/// Whether each part of `text` reads as words, with at most two digits at its end.
pub(super) fn looks_like_words(text: &str) -> bool {
    let is_wordy = |part: &str| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_spelt = !letters.is_empty() && letters.chars().all(|c| c.is_ascii_alphabetic());
        is_common(part)
            || is_spelt
                && part.len() - letters.len() <= 2
                && 3 * readable_length(letters) >= 2 * letters.len()
    };
    text.len() <= MAX_WORD && parts(text).all(is_wordy)
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARKS).filter(|part| !part.is_empty() && *part != ANY)
}

/// Whether `part` is a version such as `v1`, `V2` or `v1beta2`.
fn is_version(part: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    part.strip_prefix(['v', 'V']).is_some_and(|rest| {
        rest.starts_with(is_digit)
            && rest.matches(is_digit).count() <= 2
            && ["", "alpha", "beta"].contains(&rest.trim_matches(is_digit))
    })
}

/// Whether `part` is a number, or a long mix of digits and letters such as `OLJCESPC7Z`.
fn is_code(part: &str) -> bool {
    let digits = part.chars().filter(char::is_ascii_digit).count();
    let is_mixed = digits >= 3
        || !part.contains(char::is_lowercase)
        || part.chars().all(|c| c.is_ascii_hexdigit());
    digits > 0 && (digits == part.len() || part.len() >= 8 && is_mixed)
}

/// Whether `text` is long and less than half readable. If capitals and small letters are mixed
/// evenly, as they are by chance but not in camel case, less than three quarters is enough.
fn is_token(text: &str) -> bool {
    let runs = || text.split(|c: char| !c.is_ascii_alphanumeric());
    let length: usize = runs().map(str::len).sum();
    let capitals = text.matches(|c: char| c.is_ascii_uppercase()).count();
    let is_mixed = 4 * capitals > length && text.contains(char::is_lowercase);
    let quarters = if is_mixed { 3 } else { 2 };
    length >= MIN_TOKEN && 4 * runs().map(readable_length).sum::<usize>() < quarters * length
}

/// How many characters of an ASCII `run` belong to something that reads as a word.
fn readable_length(run: &str) -> usize {
    camel_case_pieces(run)
        .filter(|piece| is_readable(piece, piece.len() == run.len()))
        .map(str::len)
        .sum()
}

/// Whether `piece` reads as a word. It `is_alone` if no other piece touches it.
fn is_readable(piece: &str, is_alone: bool) -> bool {
    if vocabulary::has(piece) {
        return true;
    }
    // A lone piece in small letters may be an abbreviation, or words that meet in a rare pair.
    let is_plain = is_alone && !piece.contains(char::is_uppercase);
    let allowed_rare_pairs = match (piece.len(), is_plain) {
        (..=3, true) => return true,
        (..=2 | 17.., false) => return false,
        (4..=11, true) | (7.., false) => 1,
        (_, true) => 2,
        (_, false) => 0,
    };
    rare_pairs(piece) <= allowed_rare_pairs && has_enough_vowels(piece)
}

/// A quarter must be vowels, except in a short word such as `strengths`.
fn has_enough_vowels(piece: &str) -> bool {
    let vowels = piece.matches(|c| "aeiouyAEIOUY".contains(c)).count();
    piece.len() < MIN_TOKEN || 4 * vowels >= piece.len()
}

/// Counts the bigrams that are rare in English. In random letters, four in ten are.
fn rare_pairs(piece: &str) -> usize {
    let is_vowel = |c: u8| b"aeiou".contains(&c);
    let is_usual = |first: u8, second: u8| match first {
        _ if !first.is_ascii_lowercase() => false,
        b'q' => second == b'u',
        b'i' | b'u' => !b"hjw".contains(&second),
        _ if is_vowel(first) || is_vowel(second) => true,
        _ => consonants_after(first).contains(&second),
    };
    let lower = piece.to_ascii_lowercase();
    lower.as_bytes().windows(2).filter(|pair| !is_usual(pair[0], pair[1])).count()
}

/// The consonants that often follow `consonant` within a word.
fn consonants_after(consonant: u8) -> &'static [u8] {
    match consonant {
        b'b' => b"bjlmrsty",
        b'c' => b"chklrsty",
        b'd' => b"bdglmrsvy",
        b'f' => b"flrsty",
        b'g' => b"ghlmnrsty",
        b'h' => b"blmnrsty",
        b'k' => b"lnsy",
        b'l' => b"bcdfgklmpstvy",
        b'm' => b"blmnpsy",
        b'n' => b"cdfgjklmnstvy",
        b'p' => b"dhlprsty",
        b'r' => b"bcdfgklmnprstvwy",
        b's' => b"cdfhklmnpqstwy",
        b't' => b"cfhlmnprstwy",
        b'w' => b"dhlnrs",
        b'x' => b"cpty",
        b'y' => b"clmnpst",
        b'z' => b"yz",
        _ => b"",
    }
}
