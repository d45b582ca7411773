//! Shortens long statements and routes.
//!
//! ```text
//! SELECT "t"."a", "t"."b" FROM "t" INNER JOIN "u" ON ("t"."u" = "u"."id") WHERE "t"."id" = ?
//! SELECT … FROM t JOIN u WHERE id = ? #5d1c0
//! ```
//!
//! The tag is a hash of the whole name. It keeps apart the names that are shortened alike, and
//! depends on no other operation, so a name is the same in every model.

use std::borrow::Cow;

/// A name with more characters than this is shortened, to at most as many.
const MAX_CHARACTERS: usize = 64;
/// The characters of a tag, with the space before it.
const TAG_CHARACTERS: usize = 7;
const STATEMENTS: [&str; 8] =
    ["SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "MERGE", "UPSERT", "REPLACE"];
/// A list of columns, of assignments or of join conditions follows each of these words.
const BEFORE_DETAILS: [&str; 5] = ["SELECT", "SET", "ON", "VALUES", "RETURNING"];
/// Each of these words ends such a list.
const CLAUSES: [&str; 8] = ["FROM", "JOIN", "WHERE", "GROUP", "ORDER", "LIMIT", "UNION", "FOR"];
const JOIN_TYPES: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "OUTER", "CROSS"];
/// A list of columns stays if it has at most so many characters, as `COUNT(*)` has.
const BRIEF_LIST: usize = 12;

/// `name`, or a shorter form of it if it is long.
pub fn abbreviated(name: &str) -> Cow<'_, str> {
    if name.chars().count() <= MAX_CHARACTERS {
        return name.into();
    }
    let room = MAX_CHARACTERS - TAG_CHARACTERS;
    let verb = name.trim_start_matches('(').split(' ').next().unwrap_or_default();
    let text = if is_any(verb, &STATEMENTS) {
        without_end(&outline(name), room)
    } else {
        without_middle(name, room)
    };
    format!("{text} #{:05x}", fnv1a(name) >> 44).into()
}

fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
}

/// A statement's verb, tables and conditions.
fn outline(statement: &str) -> String {
    let unquoted = statement.replace(['"', '`'], "");
    let mut words = outer_words(&unquoted).into_iter().peekable();
    let mut kept: Vec<String> = Vec::new();
    while let Some(word) = words.next() {
        let follows_table = kept.len() >= 2 && is_any(&kept[kept.len() - 2], &["INTO"]);
        if is_any(word, &BEFORE_DETAILS) {
            let details = std::iter::from_fn(|| words.next_if(|next| !is_any(next, &CLAUSES)));
            let details = unqualified(&details.collect::<Vec<_>>().join(" "));
            if is_any(word, &["SELECT", "SET"]) {
                let first = details.split(" AS ").next().unwrap_or_default();
                let is_brief = first.chars().count() <= BRIEF_LIST && !details.contains(',');
                kept.extend([word, if is_brief { first } else { "…" }].map(str::to_owned));
            }
        } else if !(is_any(word, &JOIN_TYPES) || follows_table && word.starts_with('(')) {
            kept.push(unqualified(word));
        }
    }
    kept.join(" ")
}

/// Splits at the spaces outside brackets.
fn outer_words(text: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let words = text.split(|character| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ' ' && depth == 0
    });
    words.filter(|word| !word.is_empty()).collect()
}

/// Drops the `table.` before each column, and the `schema.` before each table.
fn unqualified(text: &str) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        if character == '.' {
            plain.truncate(plain.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len());
        } else {
            plain.push(character);
        }
    }
    plain
}

/// The first words of `text` that fit into `room` characters.
fn without_end(text: &str, room: usize) -> String {
    if text.chars().count() <= room {
        return text.to_owned();
    }
    let start: String = text.chars().take(room - 1).collect();
    match start.rsplit_once(' ') {
        Some((words, _)) if 2 * words.len() > start.len() => {
            format!("{} …", words.trim_end_matches([' ', '…']))
        }
        _ => start + "…",
    }
}

/// The two ends of `text`, as routes differ most at their ends.
fn without_middle(text: &str, room: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    let (start, end) = (room / 3, characters.len() - (room - room / 3 - 1));
    characters[..start].iter().chain(&['…']).chain(&characters[end..]).collect()
}

/// The 64-bit FNV-1a hash, with a last multiplication so that the last byte reaches the high bits.
fn fnv1a(text: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn without_tag(name: &str) -> String {
        abbreviated(name).rsplit_once(" #").unwrap().0.to_owned()
    }

    #[test]
    fn a_statement_keeps_its_verb_tables_and_conditions() {
        for (statement, short) in [
            (
                r#"SELECT "t"."a", "t"."b" FROM "t" INNER JOIN "u" ON ("t"."u" = "u"."id") WHERE "t"."id" = ?"#,
                "SELECT … FROM t JOIN u WHERE id = ?",
            ),
            (
                r#"SELECT COUNT(*) AS "__count" FROM "public"."pages" WHERE "pages"."depth" > ?"#,
                "SELECT COUNT(*) FROM pages WHERE depth > ?",
            ),
            (
                "insert into orders (customer, total, currency, created) values (?) returning id",
                "insert into orders",
            ),
            (
                "UPDATE `users` SET `name` = ?, `mail` = ?, `seen_at` = ? WHERE `users`.`id` = ?",
                "UPDATE users SET … WHERE id = ?",
            ),
            (
                "SELECT … FROM accounts WHERE owner = ? AND closed IS NULL AND balance > ? ORDER BY id",
                "SELECT … FROM accounts WHERE owner = ? AND closed IS …",
            ),
        ] {
            assert_eq!(without_tag(statement), short);
        }
    }

    #[test]
    fn a_short_name_stays_and_a_long_route_keeps_its_ends() {
        assert_eq!(abbreviated("SELECT \"a\" FROM t"), "SELECT \"a\" FROM t");
        let route = "GET /organisations/*/departments/*/employees/*/contracts/*/attachments";
        assert_eq!(without_tag(route), "GET /organisations/…*/employees/*/contracts/*/attachments");
    }

    #[test]
    fn statements_that_are_shortened_alike_stay_distinct() {
        let statement = |nth| format!("SELECT {} FROM t ORDER BY c{nth}", "a_column, ".repeat(9));
        let tags =
            (0..100).map(|nth| abbreviated(&statement(nth)).split('#').nth(1).map(String::from));
        assert_eq!(tags.collect::<std::collections::BTreeSet<_>>().len(), 100);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_name_fits(name in "(SELECT |INSERT INTO )?( |\\(|\\)|\\.|é|…|SET |FROM |x){0,120}") {
            prop_assert!(abbreviated(&name).chars().count() <= MAX_CHARACTERS);
        }
    }
}
