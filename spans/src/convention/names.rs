//! Takes data out of span names, so that one call site has one name and no name holds data.

use seffer_proto::route::is_placeholder;
use seffer_trace::naming::http::is_bare_method;
use seffer_trace::naming::{RawName, Syntax, is_owner_in_key, mask_ids, mask_people, sql};

use super::Label;
use super::url::Url;

/// Only this many words of a span's name decide what kind of name it is.
const MAX_WORDS: usize = 200;
/// These words show that `select a from t` is a statement, while `update cart` is only a phrase.
const SQL_WORDS: [&str; 7] = ["from", "into", "set", "values", "where", "identified", "password"];
/// Commands of key stores, which some libraries put in a span's name with their arguments.
const KEY_COMMANDS: [&str; 11] =
    ["DEL", "EXPIRE", "GET", "HGET", "HGETALL", "HSET", "INCR", "MGET", "PUBLISH", "SET", "SETEX"];

/// Interprets a span's own name, which may be a path, a URL, a statement or a phrase.
pub(super) fn of_span(name: &str) -> Label {
    if let Some((prefix, target)) = split_target(name) {
        let prefix = mask(prefix);
        return if is_template(target) {
            of_route(&prefix, target)
        } else {
            of_path(prefix, target)
        };
    }
    let words: Vec<_> = name.split_whitespace().take(MAX_WORDS).collect();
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

/// Splits `GET /cart?id=1` into `GET ` and `/cart?id=1`, if an early word is a path or URL.
pub(super) fn split_target(name: &str) -> Option<(&str, &str)> {
    let mut at = 0;
    for piece in name.split_inclusive(' ').take(3) {
        let prefix = &name[..at];
        let word = piece.trim_end();
        let is_target = match word.split_once('/') {
            None => false,
            Some((head, _)) if head.contains(['\'', '"', '=']) => return None,
            // A leading slash may also begin a comment or a division in a statement.
            Some(("", rest)) => !rest.starts_with('*') && (!rest.is_empty() || piece == word),
            Some((_, rest)) => rest.contains('/') || is_bare_method(prefix.trim_end()),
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

/// Names a call by the path or URL that was requested.
pub(super) fn of_path(prefix: String, target: &str) -> Label {
    let head = target.split('/').next().unwrap_or_default();
    let is_relative = !head.is_empty() && !head.contains(['.', ':', '@']);
    let root = if is_relative { "/" } else { "" };
    let text = Url::parse(&format!("{root}{target}")).path.to_owned();
    Label::Raw(RawName { syntax: Syntax::Path, prefix, text })
}

/// Names a call by a route from a service's code. Its segments are still masked, because a route
/// may hold a bot's token, and some libraries report a raw path as the route.
pub(super) fn of_route(prefix: &str, route: &str) -> Label {
    let route = if route.contains("://") { Url::parse(route).path } else { route };
    let segments = route.split('/').map(|segment| {
        let is_version = segment.len() <= 2;
        if is_version || is_placeholder(segment) { segment.to_owned() } else { mask(segment) }
    });
    Label::Fixed(format!("{prefix}{}", segments.collect::<Vec<_>>().join("/")))
}

/// Whether `path` has no query, and a segment such as `{id}`, `:id` or `<int:id>`.
pub(super) fn is_template(path: &str) -> bool {
    !path.contains('=') && path.split('/').any(|segment| segment.starts_with(['{', ':', '<', '[']))
}

/// Replaces by `*` whatever is in quotes, follows `=`, or looks like an id or a person.
pub(super) fn mask(text: &str) -> String {
    let is_mark = |c: char| c.is_whitespace() || "/:=,;?()[]{}<>#&".contains(c);
    let mut kept = String::new();
    let mut rest = text;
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
        rest = after.trim_start_matches(is_mark);
        kept += &after[..after.len() - rest.len()];
    }
    kept
}
