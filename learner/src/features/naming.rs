//! Guesses from a field's name whether it holds an id, a time, a count or personal text.

/// A name that ends in one of these words, or in its plural, is that of an id.
const ID_WORDS: [&str; 4] = ["id", "uid", "uuid", "guid"];
/// These name an id if they are the whole name. In the plural, or after `per`, they name a count.
const HOLDERS: [&str; 5] = ["user", "customer", "account", "tenant", "owner"];
/// A name that ends in one of these words is that of a text that identifies a person.
const PERSONAL_WORDS: [&str; 19] = [
    "addr",
    "address",
    "author",
    "device",
    "email",
    "firstname",
    "iban",
    "ip",
    "lastname",
    "login",
    "nickname",
    "phone",
    "plate",
    "postcode",
    "recipient",
    "sender",
    "street",
    "surname",
    "username",
];
/// Before `name`, these words make it the name of a person.
const PERSONS: [&str; 8] =
    ["display", "family", "first", "full", "given", "last", "middle", "real"];
/// A field is personal if at least one in this many of its values looks personal.
const ONE_IN: usize = 4;
const TIME_WORDS: [&str; 2] = ["at", "timestamp"];
/// These name a time if the values are too large for a duration.
const CLOCK_WORDS: [&str; 10] =
    ["time", "date", "deadline", "expiry", "now", "ts", "ms", "ns", "millis", "nanos"];
const COUNT_WORDS: [&str; 9] =
    ["bytes", "count", "len", "length", "n", "num", "qty", "quantity", "size"];

/// Whether this is the name of an id, such as `user_id`, `orderIds` or `customer`.
pub(crate) fn names_id(name: &str) -> bool {
    ends_with(name.strip_suffix('s').unwrap_or(name), &ID_WORDS) || HOLDERS.contains(&name)
}

/// Whether this is the name of a point in time, such as `created_at` or `timestamps`.
pub(crate) fn names_time(name: &str) -> bool {
    name != "at" && ends_with(name.strip_suffix('s').unwrap_or(name), &TIME_WORDS)
}

/// A looser [`names_time`], for a field whose values are known to be ids or times.
pub(crate) fn may_name_time(name: &str) -> bool {
    names_time(name) || ends_with(name, &CLOCK_WORDS)
}

/// Whether this is the name of a count, such as `page_size`. A `limit` may be an amount instead.
pub(crate) fn names_count(name: &str) -> bool {
    ends_with(name, &COUNT_WORDS) || name.starts_with("num_")
}

/// Whether a text field with this name and these values identifies a person.
pub(crate) fn is_personal_text<'v>(name: &str, values: impl Iterator<Item = &'v str>) -> bool {
    let owner = name.strip_suffix("name").or(name.strip_suffix("Name"));
    let names_person = owner.map(|owner| owner.trim_end_matches(['_', '.'])).is_some_and(|owner| {
        owner.is_empty() || ends_with(owner, &PERSONS) || ends_with(owner, &HOLDERS)
    });
    let values: Vec<&str> = values.collect();
    names_id(name)
        || names_person
        || ends_with(name, &PERSONAL_WORDS)
        || values.iter().any(|text| text.contains('@'))
        || ONE_IN * values.iter().filter(|text| looks_personal(text)).count() >= values.len().max(1)
}

/// True for `Ada Meyer`, `203.0.113.7` and `x?token=abc`; false for `USD`, `v1.2` and `eu-west-1`.
fn looks_personal(text: &str) -> bool {
    let is_capitalised =
        |word: &&str| word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase);
    text.chars().filter(char::is_ascii_digit).count() > 4
        || text.contains('=')
        || text.split(' ').filter(is_capitalised).count() > 1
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
    fn text_is_personal_by_its_name_or_its_looks() {
        let by_name = |name| is_personal_text(name, ["bstone"].into_iter());
        assert!(["name", "first_name", "userName", "client_ip"].into_iter().all(by_name));
        assert!(!["table_name", "currency", "zip_level"].into_iter().any(by_name));
        let by_looks = |text| is_personal_text("kind", [text, "b", "c"].into_iter());
        assert!(["Ada Meyer", "203.0.113.7", "x?token=abc"].into_iter().all(by_looks));
        assert!(!["USD", "v1.2", "eu-west-1", "NOT FOUND"].into_iter().any(by_looks));
    }

    #[test]
    fn only_whole_words_count() {
        assert!(["id", "ID", "user_ids", "orderId", "userIDs", "owner"].into_iter().all(names_id));
        assert!(!["paid", "grid", "users", "per_user", "", "größe"].into_iter().any(names_id));
        assert!(["page_size", "itemCount", "num_items"].into_iter().all(names_count));
        assert!(!["discount", "limit", "number"].into_iter().any(names_count));
        assert!(names_time("createdAt") && !names_time("format") && may_name_time("start_ns"));
    }
}
