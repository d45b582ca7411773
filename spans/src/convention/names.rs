//! Takes data out of span names, so that one call site has one name and no name holds data.

use seffer_proto::Name;
use seffer_trace::naming::{
    RawName, Syntax, is_owner_in_key, is_placeholder, mask_ids, mask_people,
};

use super::url::Url;
use super::{Label, http, sql};

/// Names and kept text are cut after so many characters.
const MAX_NAME: usize = 200;
/// Beside a verb of SQL, they show that `select a from t` is a statement and `update cart` is none.
const SQL_WORDS: [&str; 7] = ["from", "into", "set", "values", "where", "identified", "password"];
/// Commands of key stores, which some libraries put in a span's name with their arguments.
const KEY_COMMANDS: [&str; 11] =
    ["DEL", "EXPIRE", "GET", "HGET", "HGETALL", "HSET", "INCR", "MGET", "PUBLISH", "SET", "SETEX"];

/// One line of a bounded length. Long texts that differ only at the end stay apart.
pub fn line(text: &str) -> Name {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    match line.char_indices().nth(MAX_NAME) {
        Some((end, _)) => {
            format!("{}… #{:08x}", &line[..end], crc32fast::hash(line.as_bytes())).into()
        }
        None if line.is_empty() => "unnamed".into(),
        None => line.into(),
    }
}

/// A span's own name, which may be a path, a URL, a statement or a phrase.
pub(super) fn of_span(name: &str) -> Label {
    if let Some((prefix, target)) = split_target(name) {
        let prefix = mask(prefix);
        return if is_template(target) {
            of_route(&prefix, target)
        } else {
            of_path(prefix, target)
        };
    }
    let words = Vec::from_iter(name.split_whitespace().take(MAX_NAME));
    if is_statement(&words)
        && let Some(statement) = sql::name(name, "")
    {
        return Label::Fixed(statement);
    }
    Label::Fixed(match words[..] {
        ["AUTH", ..] => "AUTH".into(),
        [command, key, ..] if KEY_COMMANDS.contains(&command) && key.contains(':') => {
            command.into()
        }
        _ => mask(name),
    })
}

/// Whether a name that begins with a verb of SQL would be a statement, and not a phrase.
fn is_statement(words: &[&str]) -> bool {
    let is_keyword = |word: &&str| SQL_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
    match words {
        [] | [_] => false,
        [first, _] => !first.contains(char::is_lowercase),
        [first, rest @ ..] => !first.contains(char::is_lowercase) || rest.iter().any(is_keyword),
    }
}

/// `GET /cart?id=1` as `GET ` and `/cart?id=1`, if the name has a path or URL among its first words.
pub(super) fn split_target(name: &str) -> Option<(&str, &str)> {
    let mut at = 0;
    for piece in name.split_inclusive(' ').take(3) {
        let (prefix, word) = (&name[..at], piece.trim_end());
        let is_target = match word.split_once('/') {
            None => false,
            Some((head, _)) if head.contains(['\'', '"', '=']) => return None,
            // A comment or a division in a statement.
            Some(("", rest)) => !rest.starts_with('*') && (!rest.is_empty() || piece == word),
            Some((_, rest)) => rest.contains('/') || http::is_bare_method(prefix.trim_end()),
        };
        if is_target {
            return Some((prefix, word));
        }
        if word.contains(['\'', '"']) {
            return None;
        }
        at += piece.len();
    }
    None
}

/// By a path or URL as it was requested.
pub(super) fn of_path(prefix: String, target: &str) -> Label {
    let head = target.split('/').next().unwrap_or_default();
    let is_relative = !head.is_empty() && !head.contains(['.', ':', '@']);
    let text = if is_relative {
        Url::parse(&format!("/{target}")).path.to_owned()
    } else {
        Url::parse(target).path.to_owned()
    };
    Label::Raw(RawName { syntax: Syntax::Path, prefix, text })
}

/// By a route from a service's code, which may hold a bot's token. Some libraries put a raw path here.
pub(super) fn of_route(prefix: &str, route: &str) -> Label {
    let route = if route.contains("://") { Url::parse(route).path } else { route };
    let segments = route.split('/').map(|segment| {
        let is_version = segment.len() <= 2;
        if is_version || is_placeholder(segment) { segment.to_owned() } else { mask(segment) }
    });
    Label::Fixed(format!("{prefix}{}", Vec::from_iter(segments).join("/")))
}

/// Whether `path` has no query, and a segment such as `{id}`, `:id` or `<int:id>`.
pub(super) fn is_template(path: &str) -> bool {
    !path.contains('=') && path.split('/').any(|segment| segment.starts_with(['{', ':', '<', '[']))
}

/// `text` with `*` for what is in quotes, follows `=`, or looks like an id or a person.
pub(super) fn mask(text: &str) -> String {
    let is_mark = |c: char| c.is_whitespace() || "/:=,;?()[]{}<>#&".contains(c);
    let (mut kept, mut rest) = (String::new(), text);
    while !rest.is_empty() {
        let quote = rest.chars().next().filter(|c| matches!(c, '\'' | '"'));
        let length = match quote {
            Some(quote) => rest[1..].rfind(quote).map_or(rest.len(), |at| at + 2),
            None => rest.find(is_mark).unwrap_or(rest.len()),
        };
        let (word, after) = rest.split_at(length);
        let is_value = quote.is_some()
            || !word.is_empty() && kept.trim_end().ends_with('=')
            || is_owner_in_key(&kept, word);
        kept += &if is_value { "*".to_owned() } else { mask_people(&mask_ids(word)) };
        let marks;
        (marks, rest) = after.split_at(after.find(|c| !is_mark(c)).unwrap_or(after.len()));
        kept += marks;
    }
    kept
}
