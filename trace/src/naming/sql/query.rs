//! Normalises a statement that reads or writes rows: its text is kept, with `?` for its literals.

use super::dialect::DoubleQuotes;
use super::lexer::{Lexer, Token, TokenKind};
use crate::naming::mask_ids;

/// In a longer query the list of columns is left out.
const LONG_QUERY: usize = 120;
/// A normalised statement is cut off after this many bytes.
const MAX_QUERY: usize = 4096;
/// These words begin a statement whose values may lack quotes. T-SQL needs no semicolon before it.
const OTHER_STATEMENTS: [&str; 8] =
    ["ALTER", "DENY", "DROP", "EXEC", "EXECUTE", "GRANT", "IDENTIFIED", "REVOKE"];
const BEFORE_OPERANDS: [&str; 8] =
    ["AND", "BETWEEN", "ELSE", "LIMIT", "OR", "SELECT", "THEN", "WHEN"];

/// Reads a statement up to its semicolon, without comments. A list of literals becomes one `?`.
pub(super) fn normalise(lexer: &mut Lexer) -> String {
    let mut query = Query::default();
    let mut up_to_first_string = None;
    while query.text.len() < MAX_QUERY {
        let before = *lexer;
        let Some(token) = lexer.next() else { break };
        let begins_other =
            token.is(&OTHER_STATEMENTS) || token.is(&["CREATE"]) && !lexer.dialect.is_cypher;
        if token.is(&[";"]) || begins_other && !query.expects_column() {
            *lexer = before;
            break;
        }
        if query.is_before_data(token, *lexer) {
            lexer.rest = "";
            break;
        }
        query.push(token, *lexer);
        if let Some(is_closed) = token.is_closed_string() {
            let certain = up_to_first_string.get_or_insert_with(|| query.text.clone());
            // A quote is left over, so an earlier one was misread, and strings have passed for names.
            if !is_closed {
                query.text = std::mem::take(certain);
            }
        }
    }
    let query = query.text.trim_end();
    let upper = query.to_ascii_uppercase();
    match upper.find(" FROM ") {
        Some(from) if query.len() > LONG_QUERY && upper.starts_with("SELECT ") => {
            format!("{} …{}", &query[.."SELECT".len()], &query[from..])
        }
        _ => query.to_owned(),
    }
}

/// Masks the ids in the name of a table or procedure, which may be quoted. `events_2026_01` is one
/// of many tables and loses its numbers, while the alias `t1_0` keeps them.
pub(super) fn identifier(text: &str) -> String {
    if text.contains(['@', '/', ':', '\'']) {
        return "?".into();
    }
    let bare = text.trim_matches(['"', '`', '[', ']']);
    let is_hash = |part: &str| part.len() >= 8 && part.chars().all(|c| c.is_ascii_hexdigit());
    let has_id = bare.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 4)
        || bare.split('_').any(is_hash);
    if has_id { text.replacen(bare, &mask_ids(bare), 1) } else { text.to_owned() }
}

#[derive(Default)]
struct Query {
    text: String,
    /// The positions of the open parentheses in `text`.
    open: Vec<usize>,
    /// The last word, in upper case.
    word: String,
    /// Whether the table and the columns of an `INSERT` are being read.
    is_in_target: bool,
    /// Whether nothing but space has come since the last word.
    is_after_word: bool,
}

impl Query {
    fn push(&mut self, token: Token, rest: Lexer) {
        let Token { kind, text } = token;
        // Where double quotes are for names, a statement with `name = "ann"` fails, but is sent.
        let is_misquoted = || self.expects_value() && !self.text.contains(text);
        let may_be_text = kind == TokenKind::Quoted
            && text.starts_with('"')
            && (rest.dialect.double_quotes != DoubleQuotes::Name || is_misquoted());
        match kind {
            TokenKind::Space if self.text.is_empty() || self.text.ends_with([' ', '(']) => {}
            TokenKind::Space => self.text.push(' '),
            TokenKind::Literal => self.push_literal(),
            TokenKind::Word => self.push_word(text),
            TokenKind::Quoted if may_be_text && !self.expects_name(rest) => self.push_literal(),
            TokenKind::Quoted => self.text += &identifier(text),
            // A cast would keep a list of parameters from becoming one.
            TokenKind::Mark if text.starts_with("::") && self.text.ends_with('?') => {}
            TokenKind::Mark => self.push_mark(text),
        }
        self.is_after_word =
            kind == TokenKind::Word || kind == TokenKind::Space && self.is_after_word;
    }

    fn expects_column(&self) -> bool {
        self.text.trim_end().ends_with(['.', ',', '('])
            || self.is_after_word
                && ["SELECT", "SET", "WHERE", "AND", "OR", "BY"].contains(&&*self.word)
    }

    /// Whether the text ends in a comparison, or in a list of values.
    fn expects_value(&self) -> bool {
        let text = self.text.trim_end();
        let is_in_list = self.open.last().is_some_and(|&start| {
            let word = text[..start].trim_end().rsplit([' ', ')']).next().unwrap_or_default();
            let is_query =
                text.get(start..start + 7).is_some_and(|it| it.eq_ignore_ascii_case("(SELECT"));
            let is_list = ["IN", "VALUES"].iter().any(|it| it.eq_ignore_ascii_case(word));
            (is_list || self.word == "VALUES") && !is_query
        });
        text.ends_with(['=', '<', '>'])
            || self.is_after_word && ["LIKE", "ILIKE"].contains(&&*self.word)
            || is_in_list && text.ends_with(['(', ','])
    }

    /// Whether `token` is the `FORMAT` of ClickHouse's `INSERT INTO t FORMAT CSV ann,17`.
    fn is_before_data(&self, token: Token, rest: Lexer) -> bool {
        let is_insert = self.text.get(..6).is_some_and(|verb| verb.eq_ignore_ascii_case("INSERT"));
        let is_table = self.is_after_word && self.word == "INTO";
        token.is(&["FORMAT"])
            && is_insert
            && self.open.is_empty()
            && !is_table
            && !self.expects_column()
            && rest.peek().is_some_and(|name| name.kind == TokenKind::Word)
    }

    /// Whether the token between the text so far and `rest` can only be a name.
    fn expects_name(&self, mut rest: Lexer) -> bool {
        let is_qualified = self.text.ends_with('.') || rest.rest.starts_with('.');
        let is_table = self.is_after_word
            && ["FROM", "JOIN", "INTO", "UPDATE", "AS", "BY"].contains(&&*self.word)
            && self.open.is_empty();
        let is_inserted_column = self.is_in_target && !self.open.is_empty();
        let mut is_compared = false;
        while rest.accept(&["=", "<", ">", "!", "IS", "NOT", "IN", "LIKE", "BETWEEN", "("]) {
            is_compared = true;
        }
        let is_value = |token: Token| token.kind == TokenKind::Literal || token.is(&["NULL"]);
        is_qualified
            || is_table
            || is_inserted_column
            || is_compared && rest.peek().is_some_and(is_value)
    }

    fn push_word(&mut self, text: &str) {
        let word = text.to_ascii_uppercase();
        if ["TRUE", "FALSE"].contains(&&*word)
            || word == "NULL" && !["IS", "NOT"].contains(&&*self.word)
        {
            return self.push_literal();
        }
        self.text += &identifier(text);
        self.is_in_target = match &*word {
            "INTO" => ["INSERT", "REPLACE", "IGNORE"].contains(&&*self.word),
            "VALUES" | "VALUE" | "SELECT" | "WITH" | "SET" | "OUTPUT" => false,
            _ => self.is_in_target,
        };
        self.word = word;
    }

    fn push_literal(&mut self) {
        let text = &mut self.text;
        // A minus is the number's sign, unless an operand stands before it.
        let expects_operand = |head: &str| {
            let head = head.trim_end();
            let word = head.rsplit([' ', '(']).next().unwrap_or_default();
            head.ends_with(['=', '<', '>', '(', '[', ',', '+', '-', '*', '/', '%'])
                || BEFORE_OPERANDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
        };
        if text.strip_suffix('-').is_some_and(expects_operand) {
            text.pop();
        }
        match text.trim_end().strip_suffix("?,") {
            Some(head) if head.ends_with(['(', '[']) => text.truncate(head.len() + 1),
            _ => text.push('?'),
        }
    }

    fn push_mark(&mut self, mark: &str) {
        if matches!(mark, ")" | ",") {
            self.text.truncate(self.text.trim_end().len());
        }
        if mark == "(" {
            self.open.push(self.text.len());
        }
        self.text += mark;
        // Rows that are alike count as one.
        if mark == ")"
            && let Some(start) = self.open.pop()
        {
            let (head, row) = self.text.split_at(start);
            if let Some(head) = head.trim_end().strip_suffix(',').filter(|head| head.ends_with(row))
            {
                self.text.truncate(head.len());
            }
        }
    }
}
