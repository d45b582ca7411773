//! Spans of queries and commands to a database or a cache.

use seffer_trace::naming::sql;

use super::{Interpretation, Label, RawSpan, names, peer};
use crate::span::Protocol;

/// The keys and values in their commands have no quotes, so only the command's name is kept.
const KEY_STORES: [&str; 4] = ["redis", "valkey", "memcached", "etcd"];
const STATEMENT_KEYS: [&str; 5] =
    ["db.query.text", "db.statement", "sql.query", "jdbc.query[0]", "r2dbc.query[0]"];
const COLLECTION_KEYS: [&str; 4] =
    ["db.collection.name", "db.sql.table", "db.mongodb.collection", "db.cassandra.table"];

pub(super) fn read(raw: &RawSpan) -> Option<Interpretation> {
    let system = system(raw)?;
    let name = if KEY_STORES.iter().any(|store| system.contains(store)) {
        Label::Fixed(key_command(raw))
    } else {
        query(raw, &system).map_or_else(|| names::of_span(&raw.name), Label::Fixed)
    };
    Some(Interpretation {
        protocol: Protocol::Database,
        name,
        peer: Some(Label::Fixed(system)),
        status: None,
    })
}

fn system(raw: &RawSpan) -> Option<String> {
    if let Some(system) = raw.attributes.text(&["db.system.name", "db.system", "db.type"]) {
        return Some(system.to_lowercase());
    }
    let peer = peer::named(raw).map(|peer| peer.to_lowercase());
    if raw.attributes.text(&STATEMENT_KEYS).is_some() {
        return Some(peer.unwrap_or_else(|| "sql".into()));
    }
    peer.filter(|peer| KEY_STORES.contains(&&**peer))
}

fn key_command(raw: &RawSpan) -> String {
    let stated = operation(raw).or_else(|| raw.attributes.text(&STATEMENT_KEYS).map(first_word));
    names::mask(stated.filter(|word| !word.is_empty()).unwrap_or_else(|| first_word(&raw.name)))
}

/// Names a query by the most informative attribute that the span has.
fn query(raw: &RawSpan, system: &str) -> Option<String> {
    let text = |keys| raw.attributes.text(keys);
    if let Some(procedure) = text(&["db.stored_procedure.name"]) {
        return Some(names::mask(&format!("{} {procedure}", operation(raw).unwrap_or("CALL"))));
    }
    let statement = text(&STATEMENT_KEYS);
    let by_statement = statement
        .and_then(|text| sql::name(text, system).or_else(|| sql::bare_procedure(text, system)));
    let by_summary = || {
        let summary = text(&["db.query.summary"])?;
        Some(sql::name(summary, system).unwrap_or_else(|| names::mask(summary)))
    };
    let by_operation = || {
        let is_keyword = |word: &&str| !word.is_empty() && !word.contains(char::is_lowercase);
        let action = operation(raw).or_else(|| statement.map(first_word).filter(is_keyword))?;
        Some(names::mask(
            &text(&COLLECTION_KEYS).map_or(action.to_owned(), |table| format!("{action} {table}")),
        ))
    };
    by_statement.or_else(by_summary).or_else(by_operation).or_else(|| sql::name(&raw.name, system))
}

fn operation(raw: &RawSpan) -> Option<&str> {
    raw.attributes.text(&["db.operation.name", "db.operation"])
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
    text.split(|c: char| !c.is_ascii_alphabetic() && !"_.".contains(c)).next().unwrap_or_default()
}
