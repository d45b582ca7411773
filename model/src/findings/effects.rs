//! Tells from their names which calls change something, and so keep their number and order.

use std::collections::BTreeSet;

use seffer_proto::{Name, OperationId};

use crate::{Behaviour, Step, StepId};

/// The methods of HTTP, the statements of SQL and the commands of Redis that only read.
const READS: &str = "GET HEAD OPTIONS QUERY SELECT WITH SHOW VALUES MGET STRLEN EXISTS TTL TYPE \
                     HGET HMGET HGETALL HEXISTS HKEYS HVALS HLEN LRANGE LINDEX LLEN SMEMBERS \
                     SISMEMBER SCARD ZRANGE ZREVRANGE ZRANGEBYSCORE ZSCORE ZRANK ZCARD";
const QUERIES: &str = "SELECT WITH";
const CHANGES: &str = "INSERT UPDATE DELETE MERGE UPSERT";
const BEGINNINGS: &str = "BEGIN START MULTI";
const ENDS: &str = "COMMIT ROLLBACK EXEC DISCARD";

fn is_any(word: &str, words: &str) -> bool {
    words.split(' ').any(|other| word.eq_ignore_ascii_case(other))
}

/// The first word of a route, a statement or a command. A method of gRPC may be called `Insert`,
/// but it has no space and is not in capitals.
fn verb(operation: &OperationId) -> Option<&str> {
    let name = operation.short_method().trim_start_matches("HTTP ").trim_start_matches('(');
    let first = name.split(' ').next()?;
    let is_in_capitals = first.len() >= 3 && first.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_method = first == name && first.starts_with(char::is_uppercase);
    let is_keyword = [QUERIES, CHANGES, BEGINNINGS, ENDS].iter().any(|words| is_any(first, words));
    (is_in_capitals || is_keyword && !is_method).then_some(first)
}

/// Whether the name of `operation` shows that it may change data, or delimits a transaction.
pub(super) fn is_write(operation: &OperationId) -> bool {
    verb(operation).is_some_and(|verb| {
        let mut words = operation.short_method().split([' ', '(']);
        // A query may lock its rows, or have a statement inside.
        !is_any(verb, READS) || is_any(verb, QUERIES) && words.any(|it| is_any(it, CHANGES))
    })
}

/// The calls that a commit or a rollback follows. They share one connection, so they cannot overlap.
pub(super) fn in_transaction(behaviour: &Behaviour) -> BTreeSet<&StepId> {
    let mut calls = BTreeSet::new();
    let mut open: BTreeSet<&Name> = BTreeSet::new();
    let steps: Vec<&Step> = behaviour.walk().collect();
    for step in steps.into_iter().rev() {
        let Some(call) = step.action.as_call() else { continue };
        let callee = &call.operation.component;
        match verb(&call.operation) {
            Some(verb) if is_any(verb, ENDS) => open.insert(callee),
            Some(verb) if is_any(verb, BEGINNINGS) => open.remove(callee),
            _ => open.contains(callee) && calls.insert(&step.id),
        };
    }
    calls
}

#[test]
fn writes_are_known_by_their_verbs() {
    let writes = |name| is_write(&OperationId::named("Db".into(), name));
    for name in [
        "PUT /documents/*",
        "HTTP POST",
        "INCR",
        "insert into t values (?)",
        "commit",
        "SELECT a FROM t FOR UPDATE",
        "WITH old AS (DELETE FROM t RETURNING a) SELECT a FROM old",
    ] {
        assert!(writes(name), "{name}");
    }
    for name in ["GET /update", "HTTP GET", "HGETALL", "select updated from t", "Insert", "Start"] {
        assert!(!writes(name), "{name}");
    }
}
