//! Splits a statement into tokens. Where the end of a literal is in doubt, it takes all the rest.

use seffer_trace::naming::is_uuid;

use super::dialect::{Dialect, DoubleQuotes};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Or a comment.
    Space,
    /// Or a parameter.
    Literal,
    Word,
    /// In double quotes, backticks or brackets.
    Quoted,
    Mark,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
}

impl Token<'_> {
    /// Whether it is one of these keywords or marks.
    pub(super) fn is(&self, any: &[&str]) -> bool {
        any.iter().any(|text| text.eq_ignore_ascii_case(self.text))
    }
}

/// A copy of it looks ahead.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub(super) rest: &'a str,
    pub(super) dialect: Dialect,
}

impl<'a> Lexer<'a> {
    /// The next token that is no space.
    pub(super) fn next_solid(&mut self) -> Option<Token<'a>> {
        self.find(|token| token.kind != Kind::Space)
    }

    pub(super) fn peek(mut self) -> Option<Token<'a>> {
        self.next_solid()
    }

    /// Passes the next token if it is one of these.
    pub(super) fn accept(&mut self, any: &[&str]) -> bool {
        self.peek().is_some_and(|token| token.is(any)) && self.next_solid().is_some()
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (kind, length) = first_token(self.rest, self.dialect);
        let text;
        (text, self.rest) = self.rest.split_at(length);
        Some(Token { kind, text })
    }
}

fn first_token(text: &str, dialect: Dialect) -> (Kind, usize) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let run = |from: usize, fits: &dyn Fn(char) -> bool| {
        text[from..].find(|c| !fits(c)).map_or(text.len(), |at| from + at)
    };
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    // Elsewhere these marks are operators, and a text may then begin on their line and go on.
    let doubtful_comment = || {
        let line = &text[..through(1, "\n")];
        let opens_text = ['\'', '"'].iter().any(|quote| line.matches(*quote).count() % 2 == 1);
        (Kind::Space, if opens_text { text.len() } else { line.len() })
    };
    // Oracle's `q'[it's]'`, whose bracket is at `at`.
    let bracketed = |at: usize, open: char| {
        let close = "([{<".find(open).map_or(open, |at| char::from(b")]}>"[at]));
        (Kind::Literal, through(at + open.len_utf8(), &format!("{close}'")))
    };
    let mut chars = text.chars();
    match [(); 4].map(|()| chars.next().unwrap_or(' ')) {
        [first, ..] if first.is_whitespace() => (Kind::Space, first.len_utf8()),
        [first, ..] if first.is_ascii_hexdigit() && text.get(..36).is_some_and(is_uuid) => {
            (Kind::Literal, 36)
        }
        ['-', '-', ' ', _] if !dialect.is_cypher => (Kind::Space, through(2, "\n")),
        ['-', '-', ..] if !dialect.is_cypher => doubtful_comment(),
        ['/', '/', ..] => doubtful_comment(),
        ['#', ..] if dialect.has_hash_comments => doubtful_comment(),
        ['/', '*', ..] => (Kind::Space, comment(text)),
        ['\'', '\'', '\'', _] | ['"', '"', '"', _] if dialect.has_triple_quotes => {
            (Kind::Literal, through(3, &text[..3]))
        }
        ['\'', ..] => (Kind::Literal, quoted(text, dialect.has_escapes)),
        ['"', ..] if dialect.double_quotes == DoubleQuotes::Text => {
            (Kind::Literal, quoted(text, true))
        }
        ['"' | '`', ..] => (Kind::Quoted, quoted(text, false)),
        ['[', ..] if dialect.has_bracket_names => (Kind::Quoted, through(1, "]")),
        ['Q' | 'q', '\'', open, _] if open != ' ' => bracketed(2, open),
        ['N' | 'n', 'Q' | 'q', '\'', open] if open != ' ' => bracketed(3, open),
        [lead @ ('E' | 'e' | 'N' | 'n' | 'X' | 'x' | 'B' | 'b'), '\'', ..] => (
            Kind::Literal,
            1 + quoted(&text[1..], dialect.has_escapes || matches!(lead, 'E' | 'e')),
        ),
        ['$', next, ..] if !next.is_ascii_digit() && text[run(1, &is_word)..].starts_with('$') => {
            let tag = &text[..=run(1, &is_word)];
            (Kind::Literal, through(tag.len(), tag))
        }
        [':', ':', ..] => (Kind::Mark, run(2, &is_word)),
        [':', ..] if dialect.is_cypher => (Kind::Mark, 1),
        ['%', 's' | 'd', ..] => (Kind::Literal, 2),
        ['%', '(', ..] if text[run(2, &is_word)..].starts_with(")s") => {
            (Kind::Literal, through(2, ")s"))
        }
        ['?', ..] => (Kind::Literal, run(1, &|c| c.is_ascii_digit())),
        ['$' | ':' | '@', next, ..] if is_word(next) => (Kind::Literal, run(1, &is_word)),
        ['0'..='9', ..] | ['.', '0'..='9', ..] => {
            (Kind::Literal, run(1, &|c| is_word(c) || c == '.'))
        }
        [first, ..] if is_word(first) => (Kind::Word, run(0, &is_word)),
        [first, ..] => (Kind::Mark, first.len_utf8()),
    }
}

/// The length of the comment at the start. Some systems nest them.
fn comment(text: &str) -> usize {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while depth > 0 && at < bytes.len() {
        (at, depth) = match bytes[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// The length of the quoted text at the start; all of `text` if it was cut off, or if a backslash
/// before a quote may or may not escape it.
fn quoted(text: &str, has_escapes: bool) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    let quote = bytes[0];
    while let Some(&byte) = bytes.get(at) {
        let is_before_quote = bytes.get(at + 1) == Some(&quote);
        match byte {
            b'\\' if has_escapes => at += 2,
            b'\\' if is_before_quote => break,
            _ if byte != quote => at += 1,
            _ if is_before_quote => at += 2,
            _ => return at + 1,
        }
    }
    text.len()
}
