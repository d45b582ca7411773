//! What the name of a field says of its values.

/// Each names an id as the last word of a name, also in the plural.
const ID_WORDS: [&str; 4] = ["id", "uid", "uuid", "guid"];
/// Each names an id as a whole name. In the plural, or after `per`, it would name a count.
const HOLDERS: [&str; 5] = ["user", "customer", "account", "tenant", "owner"];
/// Each names a text that tells who someone is.
const PERSONAL_WORDS: [&str; 4] = ["email", "login", "phone", "username"];
const TIME_WORDS: [&str; 2] = ["at", "timestamp"];
/// Each names a time where the values are too large for a duration.
const CLOCK_WORDS: [&str; 10] =
    ["time", "date", "deadline", "expiry", "now", "ts", "ms", "ns", "millis", "nanos"];
const COUNT_WORDS: [&str; 9] =
    ["bytes", "count", "len", "length", "n", "num", "qty", "quantity", "size"];

/// `user_id`, `orderIds`, `customer`.
pub(crate) fn names_id(name: &str) -> bool {
    ends_with(name.strip_suffix('s').unwrap_or(name), &ID_WORDS) || HOLDERS.contains(&name)
}

/// `created_at`, `timestamps`.
pub(crate) fn names_time(name: &str) -> bool {
    name != "at" && ends_with(name.strip_suffix('s').unwrap_or(name), &TIME_WORDS)
}

/// As [`names_time`], for a field whose values are known to be ids or times.
pub(crate) fn may_name_time(name: &str) -> bool {
    names_time(name) || ends_with(name, &CLOCK_WORDS)
}

/// `page_size`, `num_items`, `limit`; but not `credit_limit`.
pub(crate) fn names_count(name: &str) -> bool {
    ends_with(name, &COUNT_WORDS) || name.starts_with("num_") || name == "limit"
}

/// Whether a field that is kept as text, and has these values, tells who someone is.
pub(crate) fn is_personal_text<'v>(name: &str, mut values: impl Iterator<Item = &'v str>) -> bool {
    names_id(name) || ends_with(name, &PERSONAL_WORDS) || values.any(|text| text.contains('@'))
}

/// Whether the last word of a name in snake or camel case is one of `words`.
fn ends_with(name: &str, words: &[&str]) -> bool {
    let starts_word = |at: &usize| {
        let (before, own) = (name.as_bytes()[at - 1], name.as_bytes()[*at]);
        b"_.-".contains(&before) || before.is_ascii_lowercase() && own.is_ascii_uppercase()
    };
    let last = &name[(1..name.len()).rfind(starts_word).unwrap_or(0)..];
    words.iter().any(|word| word.eq_ignore_ascii_case(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        assert!(["id", "ID", "user_ids", "orderId", "userIDs", "owner"].into_iter().all(names_id));
        assert!(!["paid", "grid", "users", "per_user", "", "größe"].into_iter().any(names_id));
        assert!(["page_size", "itemCount", "num_items", "limit"].into_iter().all(names_count));
        assert!(!["discount", "credit_limit", "number"].into_iter().any(names_count));
        assert!(names_time("createdAt") && !names_time("format") && may_name_time("start_ns"));
    }
}
