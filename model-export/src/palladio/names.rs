//! Names for PCM's entities.
//!
//! SimuCom pastes them into the Java code that it generates, so each is a Java identifier:
//!
//! ```text
//! GET /users/*/feed                        GET_users_any_feed
//! SELECT price FROM items WHERE sku = ?    SELECT_price_FROM_items_WHERE_sku
//! if len(files[]) > 200000                 if_len_files_above_200000
//! ```

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::abbreviated;

/// A name that is made of words is cut to this many characters.
const MAX_CHARS: usize = 80;

/// Java's keywords, and the packages and classes that the generated code refers to.
const RESERVED: &str = "_ abstract assert boolean break byte case catch char class const continue \
    default do double else enum extends false final finally float for goto if implements import \
    instanceof int interface long native new null package permits private protected public record \
    return sealed short static strictfp super switch synchronized this throw throws transient true \
    try var void volatile while yield de java main org Boolean Double Exception Integer Object \
    RuntimeException String";

/// Returns `text` if it is an identifier, and else its words joined by `_`.
pub(super) fn entity_name(text: &str) -> String {
    let mut name = if is_word(text) { text.to_owned() } else { joined(&words(text)) };
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if RESERVED.split_whitespace().any(|word| word == name) { name + "_" } else { name }
}

/// Names a method, a route, a statement or a command. A long one is shortened as `show` does it.
pub(super) fn signature_name(method: &str) -> String {
    if is_word(method) {
        return entity_name(method);
    }
    let mut text =
        abbreviated(method).replace("/*", "/any").replace("* FROM", "all FROM").replace(" = ?", "");
    if text.ends_with(" /") {
        text += "root";
    }
    entity_name(&text)
}

/// Gives each key its wanted name, with a number if another has it. A name that needed no change,
/// as `is_original` says, is served first. Case does not count, as SimuCom names files after them.
pub(super) fn distinct<K: Ord>(mut wanted: Vec<WantedName<K>>) -> BTreeMap<K, String> {
    wanted.sort_by_key(|it| !it.is_original);
    let (mut taken, mut last_numbers) = (BTreeSet::new(), BTreeMap::new());
    let mut names = BTreeMap::new();
    for WantedName { key, name: stem, .. } in wanted {
        let number = last_numbers.entry(stem.to_lowercase()).or_insert(1);
        let mut name = stem.clone();
        while !taken.insert(name.to_lowercase()) {
            *number += 1;
            name = format!("{stem}_{number}");
        }
        names.insert(key, name);
    }
    names
}

pub(super) struct WantedName<K> {
    pub(super) key: K,
    pub(super) name: String,
    pub(super) is_original: bool,
}

fn is_in_word(c: char) -> bool {
    c.is_alphabetic() || c.is_ascii_digit() || c == '_'
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_word)
}

fn words(text: &str) -> Vec<&str> {
    let spelled = text.split_whitespace().map(|token| match token {
        "=" | "==" => "is",
        "!=" | "<>" => "is not",
        "<" => "below",
        "<=" => "at most",
        ">" => "above",
        ">=" => "at least",
        "+" => "plus",
        "-" => "minus",
        "*" => "times",
        "/" => "over",
        "%" => "mod",
        word => word,
    });
    spelled.flat_map(|token| token.split(|c| !is_in_word(c))).filter(|it| !it.is_empty()).collect()
}

fn joined(words: &[&str]) -> String {
    if words.is_empty() {
        return "unnamed".to_owned();
    }
    words.join("_").chars().take(MAX_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_statements_and_commands_stay_readable() {
        for (method, name) in [
            ("UploadFiles", "UploadFiles"),
            ("GET /", "GET_root"),
            ("GET /users/*/feed", "GET_users_any_feed"),
            ("PUT /users/{user}/größe", "PUT_users_user_größe"),
            ("SELECT * FROM items WHERE sku = ?", "SELECT_all_FROM_items_WHERE_sku"),
            ("DELETE FROM carts WHERE age >= ?", "DELETE_FROM_carts_WHERE_age_at_least"),
            ("HGETALL", "HGETALL"),
            ("(other)", "other"),
            ("2fa", "_2fa"),
            ("new", "new_"),
            ("?", "unnamed"),
        ] {
            assert_eq!(signature_name(method), name);
        }
    }

    #[test]
    fn long_statements_keep_their_table_and_stay_apart() {
        let [a, b] = ["slug", "body"].map(|last| {
            let columns = ["id", "title", "owner_id", last].map(|it| format!(r#""page"."{it}""#));
            signature_name(&format!(
                r#"SELECT {} FROM "page" WHERE "page"."id" = ?"#,
                columns.join(", ")
            ))
        });
        assert!(a.starts_with("SELECT_FROM_page_WHERE_id_"), "{a}");
        assert_ne!(a, b);
    }

    #[test]
    fn a_name_that_needed_no_change_is_kept() {
        let wanted = |text: &'static str| {
            let name = entity_name(text);
            WantedName { key: text, is_original: name == text, name }
        };
        let names = distinct(["a b", "A-B", "a_b", "a_b_2"].map(wanted).into());
        let names = ["a_b", "a_b_2", "a b", "A-B"].map(|key| &*names[key]);
        assert_eq!(names, ["a_b", "a_b_2", "a_b_3", "A_B_4"]);
    }
}
