//! Splits a stream in RESP2 or RESP3 into tokens. A long string is only measured.
//!
//! ```text
//! *2 ␍␊ $3 ␍␊ GET ␍␊ $1 ␍␊ k ␍␊     Array(2), String "GET", String "k"
//! GET k ␍␊                          Inline "GET k"
//! ```

use crate::Unreadable;
use crate::framer::take;
use crate::short_text::ShortText;

const LINE_END_BYTES: u64 = 2;

/// The tokens that have a text leave it in [`Lexer::text`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token {
    String,
    Integer,
    Error,
    Nil,
    /// An array or a set of this many values, or a map of half as many pairs.
    Array(u64),
    /// Values that the server sends unasked.
    Push(u64),
    /// Values that only annotate the value after them.
    Attributes(u64),
    /// A line without a type, which is a command as it is typed.
    Inline,
}

#[derive(Default)]
pub(super) struct Lexer {
    state: State,
    pub(super) text: ShortText,
    /// How many bytes have been consumed since this was last reset.
    pub(super) size: u64,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Start,
    /// The line of the type `kind`. Its latest byte is held back if it is a carriage return.
    Line { kind: Option<u8>, has_return: bool },
    /// A string of known length, and the line end after it.
    Bulk { token: Token, remaining: u64 },
}

impl Lexer {
    /// Consumes `input` up to the end of the next token, or all of it if that token is incomplete.
    /// `kinds` are the first bytes that state a type.
    pub(super) fn next(
        &mut self,
        input: &mut &[u8],
        kinds: &[u8],
    ) -> Result<Option<Token>, Unreadable> {
        let before = input.len();
        let mut token = None;
        while token.is_none() && !input.is_empty() {
            token = self.step(input, kinds)?;
        }
        self.size += (before - input.len()) as u64;
        Ok(token)
    }

    fn step(&mut self, input: &mut &[u8], kinds: &[u8]) -> Result<Option<Token>, Unreadable> {
        match self.state {
            State::Start => {
                let kind = if kinds.contains(&input[0]) { input.split_off_first() } else { None };
                self.text.clear();
                self.state = State::Line { kind: kind.copied(), has_return: false };
                Ok(None)
            }
            State::Line { kind, has_return } => {
                let end = memchr::memchr(b'\n', input);
                let part = take(input, end.unwrap_or(input.len()) as u64);
                if has_return && !part.is_empty() {
                    self.text.extend(b"\r");
                }
                self.text.extend(part.strip_suffix(b"\r").unwrap_or(part));
                if input.split_off_first().is_some() {
                    return self.end_line(kind);
                }
                self.state = State::Line { kind, has_return: part.ends_with(b"\r") };
                Ok(None)
            }
            State::Bulk { token, remaining } => {
                let part = take(input, remaining);
                let content = remaining.saturating_sub(LINE_END_BYTES).min(part.len() as u64);
                self.text.extend(&part[..content as usize]);
                let remaining = remaining - part.len() as u64;
                if remaining > 0 {
                    self.state = State::Bulk { token, remaining };
                    return Ok(None);
                }
                self.state = State::Start;
                Ok(Some(token))
            }
        }
    }

    fn end_line(&mut self, kind: Option<u8>) -> Result<Option<Token>, Unreadable> {
        self.state = State::Start;
        let count = || {
            let digits = str::from_utf8(self.text.start()).ok();
            let count = digits.and_then(|digits| digits.parse::<u32>().ok());
            count.map(u64::from).ok_or(Unreadable::Malformed)
        };
        Ok(Some(match kind {
            None => Token::Inline,
            Some(b'$' | b'*') if self.text.start() == b"-1" => Token::Nil,
            Some(b'_') => Token::Nil,
            Some(b':') => Token::Integer,
            Some(b'-') => Token::Error,
            Some(b'*' | b'~') => Token::Array(count()?),
            Some(b'%') => Token::Array(2 * count()?),
            Some(b'>') => Token::Push(count()?),
            Some(b'|') => Token::Attributes(2 * count()?),
            Some(kind @ (b'$' | b'=' | b'!')) => {
                let token = if kind == b'!' { Token::Error } else { Token::String };
                self.state = State::Bulk { token, remaining: count()? + LINE_END_BYTES };
                self.text.clear();
                return Ok(None);
            }
            // These are simple strings, doubles, booleans and big numbers.
            Some(_) => Token::String,
        }))
    }
}
