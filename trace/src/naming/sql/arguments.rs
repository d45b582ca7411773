//! Finds the arguments of a statement: its literals and parameters, each named after its column.
//!
//! Statements with one name have the same arguments, however long their lists are.
//!
//! ```text
//! … WHERE sku = 'a' AND id IN ($1, $2) LIMIT 5     sku: 'a', id: [$1, $2], limit: 5
//! INSERT INTO t (a, b) VALUES (1, 2), (3, 4)       values: [{a: 1, b: 2}, {a: 3, b: 4}]
//! ```

use std::borrow::Cow;

use super::dialect::Dialect;
use super::lexer::{Lexer, Token, TokenKind};
use super::{CALLS, ROW_STATEMENTS, query};

/// Further arguments of a statement, or further columns of a row, are left out.
const MAX_ARGUMENTS: usize = 64;
/// The name of an argument that follows no column.
const UNNAMED: &str = "value";
/// These words stand between a column and its value, or before a value that has no column.
const CONNECTIVES: [&str; 15] = [
    "_BINARY",
    "ALL",
    "ANY",
    "ARRAY",
    "BETWEEN",
    "BINARY",
    "DATE",
    "ILIKE",
    "IN",
    "INTERVAL",
    "IS",
    "LIKE",
    "NOT",
    "REGEXP",
    "TIMESTAMP",
];
/// After one of these words, the column before it no longer names a value.
const CLAUSES: [&str; 12] =
    ["AND", "BY", "CASE", "ELSE", "HAVING", "ON", "OR", "SELECT", "SET", "THEN", "WHEN", "WHERE"];

/// An argument of a statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// The column that it is compared with or assigned to, or else `limit`, `offset` or `value`.
    /// No two arguments have the same name.
    pub name: String,
    /// Where its values come from.
    pub values: Values,
}

/// The form of an argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// A limit or an offset, which is safe to store by value.
    Quantity(Source),
    /// Any other single value.
    Single(Source),
    /// An array in one value, as in `= ANY($1)`.
    Array(Source),
    /// The values in an `IN` list, or among the arguments of a function.
    List(Vec<Source>),
    /// The rows of `VALUES`.
    Rows {
        /// The name of each column.
        columns: Vec<String>,
        /// The first value in each cell of each row.
        rows: Vec<Vec<Source>>,
    },
}

/// Where one value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// The statement has `NULL`, `DEFAULT` or an expression without a value here.
    Null,
    /// The text of a literal, without its quotes and escapes.
    Literal(String),
    /// The parameter with this index, counted from 0.
    Parameter(usize),
}

/// The arguments of the first statement in `text` that has any, for the database `system`.
///
/// Only statements that read or write rows or call a procedure have arguments. Others may hold a
/// password.
pub fn arguments(text: &str, system: &str) -> Vec<Argument> {
    let lexer = Lexer { rest: text, dialect: Dialect::of(system) };
    let mut finder = Finder { lexer, parameters: 0, column: None, found: Vec::new() };
    while finder.found.is_empty() {
        while finder.lexer.accept(&[";", "("]) {}
        let Some(first) = finder.lexer.peek() else { break };
        if first.is(&ROW_STATEMENTS) || first.is(&CALLS) {
            finder.read_statement();
        } else {
            super::skip_statement(&mut finder.lexer);
        }
    }
    finder.found
}

struct Finder<'a> {
    lexer: Lexer<'a>,
    /// How many `?` there have been.
    parameters: usize,
    /// The column that the next value belongs to.
    column: Option<&'a str>,
    found: Vec<Argument>,
}

impl<'a> Finder<'a> {
    fn read_statement(&mut self) {
        let mut previous = None;
        // The names in the latest parentheses, which before `VALUES` are the columns.
        let mut listed = Vec::new();
        while let Some(token) = self.lexer.next_significant()
            && !token.is(&[";"])
            && self.found.len() < MAX_ARGUMENTS
        {
            let follows = |words: &[&str]| previous.is_some_and(|token: Token| token.is(words));
            if token.is(&["(", "["]) {
                listed.clear();
                self.read_list(follows(&["IN", "ARRAY"]), follows(&["ANY", "ALL"]));
            } else if token.is(&["VALUES", "VALUE"]) && self.begins_rows() {
                self.read_rows(if follows(&[")"]) { &listed } else { &[] });
            } else if token.is(&["LIMIT", "OFFSET"]) || follows(&["FETCH"]) {
                self.read_quantity(if token.is(&["OFFSET"]) { "offset" } else { "limit" });
            } else if follows(&["IS", "NOT"]) && token.is(&["NULL"]) {
                // This is an operator, and stays in the statement's name.
            } else if let Some(source) = self.source(token) {
                self.add(self.column, Values::Single(source));
            } else if token.is(&CLAUSES) {
                self.column = None;
            } else if is_column(token) && !self.is_before(&["(", "."]) {
                self.column = Some(token.text);
                listed.push(token.text);
            }
            previous = Some(token);
        }
    }

    fn is_before(&self, marks: &[&str]) -> bool {
        self.lexer.peek().is_some_and(|next| next.is(marks))
    }

    /// MySQL also has a function `VALUES(column)`.
    fn begins_rows(&self) -> bool {
        let has_rows = self.found.iter().any(|found| matches!(found.values, Values::Rows { .. }));
        !has_rows && self.is_before(&["("])
    }

    /// Reads the values that follow an opening bracket, if there are any.
    fn read_list(&mut self, is_list: bool, is_array: bool) {
        let mut sources = Vec::new();
        while let Some(source) = self.next_source() {
            sources.push(source);
            if !self.lexer.accept(&[","]) {
                break;
            }
        }
        let values = match sources.len() {
            0 => return,
            1 if is_array => Values::Array(sources.remove(0)),
            1 if !is_list => Values::Single(sources.remove(0)),
            _ => Values::List(sources),
        };
        self.add(self.column, values);
    }

    fn read_rows(&mut self, listed: &[&str]) {
        let mut rows = Vec::new();
        while self.lexer.accept(&["("]) {
            rows.push(self.read_row());
            if !self.lexer.accept(&[","]) {
                break;
            }
        }
        let width = rows.first().map_or(0, Vec::len);
        let has_names = listed.len().min(MAX_ARGUMENTS) == width;
        let name = |at: usize| {
            let stated = if has_names { field_name(listed[at]) } else { None };
            stated.unwrap_or_else(|| format!("column{}", at + 1))
        };
        let columns = (0..width).map(name).collect();
        self.add(Some("values"), Values::Rows { columns, rows });
    }

    /// Reads the cells of a row, up to its closing parenthesis.
    fn read_row(&mut self) -> Vec<Source> {
        let mut cells = Vec::new();
        let mut cell = None;
        let mut depth = 0_usize;
        while let Some(token) = self.lexer.next_significant() {
            match token.text {
                "," | ")" if depth == 0 => {
                    cells.push(cell.take().unwrap_or(Source::Null));
                    if token.text == ")" {
                        break;
                    }
                }
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.saturating_sub(1),
                _ => {
                    // Every parameter has to be counted, even if it is not the cell's first value.
                    let source = self.source(token);
                    cell = cell.or(source);
                }
            }
        }
        cells.truncate(MAX_ARGUMENTS);
        cells
    }

    fn read_quantity(&mut self, name: &str) {
        let Some(first) = self.next_source() else { return };
        // MySQL has `LIMIT offset, limit`.
        if name == "limit"
            && self.lexer.accept(&[","])
            && let Some(second) = self.next_source()
        {
            self.add(Some("offset"), Values::Quantity(first));
            self.add(Some("limit"), Values::Quantity(second));
        } else {
            self.add(Some(name), Values::Quantity(first));
        }
    }

    /// Consumes the next value with its sign and its cast, if a value comes next.
    fn next_source(&mut self) -> Option<Source> {
        let mut ahead = self.lexer;
        let is_negative = ahead.accept(&["-"]);
        let source = match self.source(ahead.next_significant()?)? {
            Source::Literal(digits) if is_negative => Source::Literal(format!("-{digits}")),
            source => source,
        };
        if ahead.peek().is_some_and(|next| next.text.starts_with("::")) {
            ahead.next_significant();
        }
        self.lexer = ahead;
        Some(source)
    }

    /// The value that `token` is, if it is one.
    fn source(&mut self, token: Token) -> Option<Source> {
        if token.is(&["NULL"]) {
            return Some(Source::Null);
        }
        if token.kind != TokenKind::Literal && !token.is(&["TRUE", "FALSE"]) {
            return None;
        }
        if token.text == "?" {
            self.parameters += 1;
            return Some(Source::Parameter(self.parameters - 1));
        }
        let number = token.text.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok());
        Some(match number.and_then(|number| number.checked_sub(1)) {
            Some(index) => Source::Parameter(index),
            None => Source::Literal(content(token.text, self.lexer.dialect).into_owned()),
        })
    }

    fn add(&mut self, column: Option<&str>, values: Values) {
        let stem = column.and_then(field_name).unwrap_or_else(|| UNNAMED.to_owned());
        let mut name = stem.clone();
        let mut uses = 1;
        while self.found.iter().any(|found| found.name == name) {
            uses += 1;
            name = format!("{stem}_{uses}");
        }
        self.found.push(Argument { name, values });
    }
}

fn is_column(token: Token) -> bool {
    matches!(token.kind, TokenKind::Word | TokenKind::Quoted) && !token.is(&CONNECTIVES)
}

/// The name of a field for a column, unless the statement's own name would hide that column.
pub fn field_name(column: &str) -> Option<String> {
    /// PostgreSQL and MySQL allow no longer names.
    const MAX_NAME_BYTES: usize = 64;
    let bare = column.trim_matches(['"', '`']);
    let is_plain = bare.len() <= MAX_NAME_BYTES
        && bare.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && bare.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_plain && query::identifier(bare) == bare).then(|| bare.to_owned())
}

/// The value that a literal stands for.
fn content(literal: &str, dialect: Dialect) -> Cow<'_, str> {
    let Some(start) = literal.find(['\'', '"']).filter(|start| *start <= 1) else {
        return literal.into();
    };
    let quote = char::from(literal.as_bytes()[start]);
    let has_escapes = dialect.has_escapes || literal.starts_with(['E', 'e']);
    let quoted = &literal[start + 1..];
    let quoted = quoted.strip_suffix(quote).unwrap_or(quoted);
    if !quoted.contains([quote, '\\']) {
        return quoted.into();
    }
    let mut content = String::with_capacity(quoted.len());
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        content.extend(match character {
            '\\' if has_escapes => characters.next().map(unescape),
            _ if character == quote => characters.next(),
            _ => Some(character),
        });
    }
    content.into()
}

fn unescape(letter: char) -> char {
    match letter {
        '0' => '\0',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(source: &Source) -> String {
        match source {
            Source::Null => "null".into(),
            Source::Literal(text) => format!("<{text}>"),
            Source::Parameter(index) => format!("${}", index + 1),
        }
    }

    #[track_caller]
    fn check(system: &str, statement: &str, expected: &str) {
        let all = |sources: &Vec<Source>| Vec::from_iter(sources.iter().map(show)).join(" ");
        let found =
            arguments(statement, system).into_iter().map(
                |Argument { name, values }| match values {
                    Values::Quantity(source) => format!("{name}={}", show(&source)),
                    Values::Single(source) => format!("{name}: {}", show(&source)),
                    Values::Array(source) => format!("{name}: ..{}", show(&source)),
                    Values::List(sources) => format!("{name}: [{}]", all(&sources)),
                    Values::Rows { columns, rows } => {
                        let rows = Vec::from_iter(rows.iter().map(all)).join("; ");
                        format!("{name}({}): [{rows}]", columns.join(" "))
                    }
                },
            );
        assert_eq!(Vec::from_iter(found).join(", "), expected);
    }

    #[test]
    fn values_are_named_after_their_columns() {
        check(
            "postgresql",
            r#"UPDATE "t" SET n = n - $1 WHERE "t"."sku" = 'it''s' AND lower(sku) LIKE $2 AND x IS NULL"#,
            "n: $1, sku: <it's>, sku_2: $2",
        );
        check(
            "mysql",
            r"SELECT 1 FROM t WHERE a = 'x\'y' OR ? = b",
            "value: <1>, a: <x'y>, value_2: $1",
        );
    }

    #[test]
    fn lists_are_lists_at_any_length() {
        check("postgresql", "SELECT a FROM t WHERE id IN (7)", "id: [<7>]");
        check(
            "postgresql",
            "SELECT a FROM t WHERE id NOT IN ($1::int, -2, $3)",
            "id: [$1 <-2> $3]",
        );
        check("postgresql", "SELECT a FROM t WHERE id = ANY($1::int[])", "id: ..$1");
        check("postgresql", "SELECT a FROM t WHERE id = ANY(ARRAY[1])", "id: [<1>]");
        check("mysql", "SELECT a FROM t WHERE id IN (SELECT b FROM u WHERE c = ?)", "c: $1");
    }

    #[test]
    fn inserted_rows_are_a_list() {
        check(
            "mysql",
            "INSERT INTO t (a, `b`) VALUES (?, f(?, ?)), (DEFAULT, ?) ON DUPLICATE KEY UPDATE a = VALUES(a), b = ?",
            "values(a b): [$1 $2; null $4], b: $5",
        );
        check("postgresql", "INSERT INTO t VALUES (1, 'x')", "values(column1 column2): [<1> <x>]");
    }

    #[test]
    fn only_limits_and_offsets_are_quantities() {
        check("mysql", "SELECT a FROM t WHERE b > 3 LIMIT 20, ?", "b: <3>, offset=<20>, limit=$1");
        check(
            "postgresql",
            "SELECT a FROM t OFFSET $1 FETCH FIRST 5 ROWS ONLY",
            "offset=$1, limit=<5>",
        );
    }

    #[test]
    fn a_statement_that_may_hold_a_password_has_no_arguments() {
        check("postgresql", "ALTER USER app PASSWORD 'tiger'", "");
        check("postgresql", "SET x = 'tiger'; SELECT a FROM t WHERE b = 1", "b: <1>");
    }
}
