//! Splits a statement into tokens. If the end of a literal is uncertain, the literal takes all the
//! remaining text, so that no value is mistaken for a name.

use super::dialect::{Dialect, DoubleQuotes};
use crate::naming::words::{UUID_LENGTH, is_uuid};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    /// White space or a comment.
    Space,
    /// A literal or a parameter.
    Literal,
    Word,
    /// Text in double quotes, backticks or brackets.
    Quoted,
    Mark,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: TokenKind,
    pub(super) text: &'a str,
}

impl Token<'_> {
    /// Whether it is one of these keywords or marks.
    pub(super) fn is(&self, any: &[&str]) -> bool {
        any.iter().any(|text| text.eq_ignore_ascii_case(self.text))
    }

    /// Whether it is a string, and if so, whether that has a quote beside the opening one.
    pub(super) fn is_closed_string(&self) -> Option<bool> {
        let (prefix, content) = self.text.split_once('\'')?;
        (self.kind == TokenKind::Literal && prefix.len() <= 1).then(|| content.contains('\''))
    }
}

/// To look ahead, advance a copy of the lexer.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub(super) rest: &'a str,
    pub(super) dialect: Dialect,
}

impl<'a> Lexer<'a> {
    /// Consumes the next token that is not white space or a comment.
    pub(super) fn next_significant(&mut self) -> Option<Token<'a>> {
        self.find(|token| token.kind != TokenKind::Space)
    }

    /// Consumes the next token, and returns it in upper case.
    pub(super) fn keyword(&mut self) -> String {
        self.next_significant().map_or(String::new(), |token| token.text.to_ascii_uppercase())
    }

    pub(super) fn peek(mut self) -> Option<Token<'a>> {
        self.next_significant()
    }

    /// Consumes the next token if it is one of these keywords or marks.
    pub(super) fn accept(&mut self, any: &[&str]) -> bool {
        self.peek().is_some_and(|token| token.is(any)) && self.next_significant().is_some()
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (kind, length) = first_token(self.rest, self.dialect);
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(Token { kind, text })
    }
}

/// Returns the kind and the length of the token that `text` begins with.
fn first_token(text: &str, dialect: Dialect) -> (TokenKind, usize) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let end_of_run = |from: usize, fits: &dyn Fn(char) -> bool| {
        text[from..].find(|c| !fits(c)).map_or(text.len(), |at| from + at)
    };
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    // In other dialects these marks are operators, and a string may begin on their line and go on.
    let doubtful_comment = || {
        let line = &text[..through(1, "\n")];
        let opens_text = ['\'', '"'].iter().any(|quote| line.matches(*quote).count() % 2 == 1);
        (TokenKind::Space, if opens_text { text.len() } else { line.len() })
    };
    // Oracle's `q'[it's]'`, whose bracket is at `at`.
    let bracketed = |at: usize, open: char| {
        let close = "([{<".find(open).map_or(open, |at| char::from(b")]}>"[at]));
        (TokenKind::Literal, through(at + open.len_utf8(), &format!("{close}'")))
    };
    let mut chars = text.chars();
    match [(); 4].map(|()| chars.next().unwrap_or(' ')) {
        [first, ..] if first.is_whitespace() => (TokenKind::Space, first.len_utf8()),
        [first, ..]
            if first.is_ascii_hexdigit() && text.get(..UUID_LENGTH).is_some_and(is_uuid) =>
        {
            (TokenKind::Literal, UUID_LENGTH)
        }
        // PostgreSQL ends a comment at a carriage return too, and MySQL does not.
        ['-', '-', ' ', _]
            if !dialect.is_cypher && !text[..through(2, "\n")].trim_end().contains('\r') =>
        {
            (TokenKind::Space, through(2, "\n"))
        }
        ['-', '-', ..] if !dialect.is_cypher => doubtful_comment(),
        ['/', '/', ..] => doubtful_comment(),
        ['#', ..] if dialect.has_hash_comments => doubtful_comment(),
        ['/', '*', ..] => (TokenKind::Space, comment_length(text)),
        ['\'', '\'', '\'', _] | ['"', '"', '"', _] if dialect.has_triple_quotes => {
            (TokenKind::Literal, through(3, &text[..3]))
        }
        ['\'', ..] => (TokenKind::Literal, quoted_length(text, dialect.has_escapes)),
        ['"', ..] if dialect.double_quotes == DoubleQuotes::Text => {
            (TokenKind::Literal, quoted_length(text, true))
        }
        ['"' | '`', ..] => (TokenKind::Quoted, quoted_length(text, false)),
        ['[', ..] if dialect.has_bracket_names => (TokenKind::Quoted, through(1, "]")),
        ['Q' | 'q', '\'', open, _] if open != ' ' => bracketed(2, open),
        ['N' | 'n', 'Q' | 'q', '\'', open] if open != ' ' => bracketed(3, open),
        [lead @ ('E' | 'e' | 'N' | 'n' | 'X' | 'x' | 'B' | 'b'), '\'', ..] => (
            TokenKind::Literal,
            1 + quoted_length(&text[1..], dialect.has_escapes || matches!(lead, 'E' | 'e')),
        ),
        ['$', next, ..]
            if !next.is_ascii_digit() && text[end_of_run(1, &is_word)..].starts_with('$') =>
        {
            let tag = &text[..=end_of_run(1, &is_word)];
            (TokenKind::Literal, through(tag.len(), tag))
        }
        [':', ':', ..] => (TokenKind::Mark, end_of_run(2, &is_word)),
        [':', ..] if dialect.is_cypher => (TokenKind::Mark, 1),
        ['%', 's' | 'd', ..] => (TokenKind::Literal, 2),
        ['%', '(', ..] if text[end_of_run(2, &is_word)..].starts_with(")s") => {
            (TokenKind::Literal, through(2, ")s"))
        }
        ['?', ..] => (TokenKind::Literal, end_of_run(1, &|c| c.is_ascii_digit())),
        ['$' | ':' | '@', next, ..] if is_word(next) => {
            (TokenKind::Literal, end_of_run(1, &is_word))
        }
        ['0'..='9', ..] | ['.', '0'..='9', ..] => {
            (TokenKind::Literal, end_of_run(1, &|c| is_word(c) || c == '.'))
        }
        [first, ..] if is_word(first) => (TokenKind::Word, end_of_run(0, &is_word)),
        [first, ..] => (TokenKind::Mark, first.len_utf8()),
    }
}

/// The length of the comment at the start. Some systems nest them.
fn comment_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = "/*".len();
    let mut depth = 1;
    while depth > 0 && at < bytes.len() {
        (at, depth) = match bytes[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// The length of the quoted text at the start. It is all of `text` if the closing quote is missing,
/// or if it is uncertain which quote that is.
fn quoted_length(text: &str, has_escapes: bool) -> usize {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let is_before_quote = bytes.get(at + 1) == Some(&quote);
        match byte {
            b'\\' if has_escapes => at += 2,
            b'\\' if is_before_quote => break,
            _ if byte != quote => at += 1,
            _ if is_before_quote => at += 2,
            // In `'O'Brien'`, a quote has not been escaped.
            _ if quote == b'\'' && text[at + 1..].starts_with(char::is_alphabetic) => break,
            _ => return at + 1,
        }
    }
    text.len()
}
