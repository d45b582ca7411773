//! Normalises SQL statements into names without data, so that one call site has one name. This is
//! also known as query fingerprinting.
//!
//! ```text
//! SELECT a FROM t WHERE id IN (1, 2) -- by ann   becomes   SELECT a FROM t WHERE id IN (?)
//! ```
//!
//! Only a statement that reads or writes rows keeps its text, as each of its values is a quoted or
//! numeric literal. Others may hold a bare password or user name, as `ALTER USER app IDENTIFIED BY
//! tiger` and `EXEC add_login ann` do. They are named by their keywords or their procedure.

mod arguments;
mod dialect;
mod lexer;
mod query;
#[cfg(test)]
mod tests;

pub use self::arguments::{Argument, Source, Values, arguments, field_name};
use self::dialect::Dialect;
use self::lexer::{Lexer, TokenKind};

const ROW_STATEMENTS: [&str; 8] =
    ["SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "MERGE", "UPSERT", "REPLACE"];
const CYPHER: [&str; 5] = ["MATCH", "OPTIONAL", "CREATE", "UNWIND", "RETURN"];
const CALLS: [&str; 3] = ["CALL", "EXEC", "EXECUTE"];
/// These statements only prepare or wrap the ones that matter.
const CONTROL_STATEMENTS: [&str; 12] = [
    "SET",
    "DECLARE",
    "USE",
    "BEGIN",
    "START",
    "END",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT",
    "RELEASE",
    "IF",
    "APPLY",
];
const COMMANDS: [&str; 28] = [
    "CREATE",
    "ALTER",
    "DROP",
    "TRUNCATE",
    "GRANT",
    "DENY",
    "REVOKE",
    "COPY",
    "SHOW",
    "PRAGMA",
    "EXPLAIN",
    "ANALYZE",
    "VACUUM",
    "LOCK",
    "PREPARE",
    "DEALLOCATE",
    "FETCH",
    "LISTEN",
    "NOTIFY",
    "DO",
    "CLOSE",
    "DESCRIBE",
    "DISCARD",
    "LOAD",
    "REFRESH",
    "RESET",
    "UNLISTEN",
    "UNLOCK",
];
/// What a command may be about.
const OBJECTS: [&str; 14] = [
    "TABLE",
    "INDEX",
    "VIEW",
    "USER",
    "ROLE",
    "LOGIN",
    "DATABASE",
    "SCHEMA",
    "SEQUENCE",
    "FUNCTION",
    "PROCEDURE",
    "TRIGGER",
    "SESSION",
    "KEYSPACE",
];
/// A batch is named by this many different statements at most.
const MAX_STATEMENTS: usize = 16;

/// Names one or several statements for the database `system`, or returns none if `text` is not SQL.
///
/// Statements that are alike count once, so a batch has one name whatever its size.
pub fn name(text: &str, system: &str) -> Option<String> {
    let mut lexer = Lexer { rest: text, dialect: Dialect::of(system) };
    let mut names = Vec::new();
    let mut first_control = None;
    while names.len() < MAX_STATEMENTS {
        // JDBC writes a call as `{? = call name(?)}`.
        while lexer.accept(&[";", "{", "?", "="]) {}
        let mut ahead = lexer;
        while ahead.accept(&["("]) {}
        let Some(first) = ahead.peek() else { break };
        if !first.is(&ROW_STATEMENTS) {
            lexer = ahead;
        }
        let name = if lexer.dialect.inserts_bare_values && first.is(&["INSERT"]) {
            lexer.rest = "";
            "INSERT".to_owned()
        } else if first.is(&ROW_STATEMENTS) || lexer.dialect.is_cypher && first.is(&CYPHER) {
            query::normalise(&mut lexer)
        } else if first.is(&CALLS) {
            call(&mut lexer, system)
        } else if first.is(&COMMANDS) {
            command(&mut lexer)
        } else if first.is(&CONTROL_STATEMENTS) {
            first_control.get_or_insert(first.text.to_ascii_uppercase());
            let Some(call) = control_statement(&mut lexer) else { continue };
            call
        } else if names.is_empty() && first_control.is_none() {
            return None;
        } else {
            skip_statement(&mut lexer);
            continue;
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() { first_control } else { Some(names.join("; ")) }
}

/// Whether `text` has nothing but comments and semicolons, as the pings of some drivers do.
pub fn is_blank(text: &str, system: &str) -> bool {
    let mut lexer = Lexer { rest: text, dialect: Dialect::of(system) };
    lexer.all(|token| token.kind == TokenKind::Space || token.is(&[";"]))
}

/// How many parameters `text` has that are written as `?`.
pub fn placeholders(text: &str, system: &str) -> usize {
    Lexer { rest: text, dialect: Dialect::of(system) }.filter(|token| token.text == "?").count()
}

/// Returns `text` if it is only the name of a procedure, which is how ADO.NET reports a call.
pub fn bare_procedure(text: &str, system: &str) -> Option<String> {
    let mut lexer = Lexer { rest: text, dialect: Dialect::of(system) };
    let name = qualified_name(&mut lexer)?;
    (lexer.dialect.has_bracket_names && lexer.peek().is_none()).then_some(name)
}

fn call(lexer: &mut Lexer, system: &str) -> String {
    let verb = lexer.keyword();
    // T-SQL assigns the result, as in `EXEC @status = name`.
    let mut assigned = *lexer;
    if assigned.next_significant().is_some() && assigned.accept(&["="]) {
        *lexer = assigned;
    }
    let procedure = qualified_name(lexer);
    let is_dynamic = procedure.as_ref().is_some_and(|name| name.ends_with("sp_executesql"));
    let inner = match lexer.peek() {
        Some(argument) if is_dynamic => unquote(argument.text).and_then(|text| name(&text, system)),
        _ => None,
    };
    skip_statement(lexer);
    inner.or(procedure.map(|name| format!("{verb} {name}"))).unwrap_or(verb)
}

/// Returns the text in `N'it''s'`. Nesting doubles the quotes, which bounds the recursion.
fn unquote(literal: &str) -> Option<String> {
    let text = literal.trim_start_matches(['N', 'n']).strip_prefix('\'')?.strip_suffix('\'')?;
    Some(text.replace("''", "'"))
}

fn command(lexer: &mut Lexer) -> String {
    let verb = lexer.keyword();
    while lexer.accept(&["OR", "REPLACE", "UNIQUE", "TEMP", "TEMPORARY", "MATERIALIZED"]) {}
    let object = lexer.peek().filter(|object| object.is(&OBJECTS));
    skip_statement(lexer);
    object.map(|object| format!("{verb} {}", object.text.to_ascii_uppercase())).unwrap_or(verb)
}

/// Skips to the next statement, which T-SQL and PL/SQL may begin without a semicolon. Returns the
/// call in PL/SQL's `BEGIN name(:1); END;`, `BEGIN :1 := name(:2); END;` or `BEGIN a.b; END;`.
fn control_statement(lexer: &mut Lexer) -> Option<String> {
    let is_block = lexer.next_significant()?.is(&["BEGIN"]);
    let mut ahead = *lexer;
    let mut assigned = ahead;
    if assigned.next_significant().is_some() && assigned.accept(&[":"]) && assigned.accept(&["="]) {
        ahead = assigned;
    }
    if is_block
        && !ahead.peek()?.is(&ROW_STATEMENTS)
        && let Some(procedure) = qualified_name(&mut ahead)
        && (ahead.accept(&["("]) || procedure.contains(['.', '_']) && ahead.accept(&[";"]))
    {
        skip_statement(lexer);
        return Some(format!("CALL {procedure}"));
    }
    while lexer
        .peek()
        .is_some_and(|next| !next.is(&[";"]) && !next.is(&ROW_STATEMENTS) && !next.is(&CALLS))
    {
        lexer.next_significant();
    }
    None
}

/// Reads a name such as `dbo.[Read Cart]`.
fn qualified_name(lexer: &mut Lexer) -> Option<String> {
    let mut parts = Vec::new();
    loop {
        let part =
            lexer.peek().filter(|part| matches!(part.kind, TokenKind::Word | TokenKind::Quoted))?;
        lexer.next_significant();
        parts.push(query::identifier(part.text));
        if !lexer.accept(&["."]) {
            return Some(parts.join("."));
        }
    }
}

fn skip_statement(lexer: &mut Lexer) {
    lexer.find(|token| token.is(&[";"]));
}
