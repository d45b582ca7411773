//! The reply to a command: whether it is nil, and its value, count or elements.
//!
//! ```text
//! $5 hello                    {nil: false, value: #text(5)}
//! *3 $1 a  $-1  *1 $2 bc      {nil: false, elements: [#text(1), text(0), text(2)]}
//! ```
//!
//! An element that is nil counts as empty, and one that is an array by the bytes of its strings.

use seffer_proto::document::Writer;
use seffer_proto::wire::MAX_ELEMENTS;
use seffer_proto::{FingerprintKey, NativeStatus, TextDigest};

use super::commands::{Command, Role};
use super::resp::Token;
use crate::Unreadable;
use crate::short_text::{ShortText, quantity};

/// The words that begin the messages of publish and subscribe.
const PUBLICATIONS: [&[u8]; 3] = [b"message", b"pmessage", b"smessage"];
const CONFIRMATION_ENDING: &[u8] = b"subscribe";

/// A reply, or a message that the server sends unasked, while it arrives.
#[derive(Default)]
pub(super) struct Reply {
    /// The first token, apart from any attributes. None until that has arrived.
    head: Option<Token>,
    value: Option<TextDigest>,
    /// The latest integer, if it is small enough to be a count.
    pub(super) count: Option<i64>,
    pub(super) error: Option<NativeStatus>,
    /// The command that it confirms, if it begins with a word such as `subscribe`.
    pub(super) confirms: Option<&'static Command>,
    /// Whether it begins with a word such as `message`.
    pub(super) is_publication: bool,
    elements: Vec<TextDigest>,
    unlisted: u64,
    /// How many values are still to come: in the outermost array, in those within it, and in attributes.
    outer: u64,
    inner: u64,
    attributes: u64,
}

impl Reply {
    /// Takes the next token, and returns whether the reply is complete.
    pub(super) fn add(
        &mut self,
        token: Token,
        text: &ShortText,
        key: &FingerprintKey,
    ) -> Result<bool, Unreadable> {
        let nested = match token {
            Token::Inline => return Err(Unreadable::Malformed),
            Token::Attributes(count) => {
                self.attributes = self.attributes.saturating_add(count);
                return Ok(false);
            }
            Token::Array(count) | Token::Push(count) => count,
            Token::String | Token::Integer | Token::Error | Token::Nil => 0,
        };
        if self.attributes > 0 {
            self.attributes = (self.attributes - 1).saturating_add(nested);
            return Ok(false);
        }
        let is_value = matches!(token, Token::String | Token::Integer);
        let digest = |key| if is_value { text.digest(key) } else { TextDigest::of(b"", None) };
        if token == Token::Integer {
            self.count = quantity(text.start());
        }
        if self.head.is_none() {
            self.head = Some(token);
            self.outer = nested;
            if token == Token::Error {
                self.error = Some(NativeStatus::redis(text.start()));
            } else if is_value {
                self.value = Some(digest(Some(key)));
            }
        } else if self.inner > 0 {
            self.inner = (self.inner - 1).saturating_add(nested);
            if let (0, Some(element)) = (self.unlisted, self.elements.last_mut()) {
                element.length += digest(None).length;
            }
        } else {
            self.outer -= 1;
            self.inner = nested;
            if self.elements.is_empty() && token == Token::String {
                self.note_first_word(text.start());
            }
            if self.elements.len() < MAX_ELEMENTS {
                self.elements.push(digest(Some(key)));
            } else {
                self.unlisted += 1;
            }
        }
        Ok(self.outer == 0 && self.inner == 0)
    }

    fn note_first_word(&mut self, word: &[u8]) {
        self.is_publication = PUBLICATIONS.contains(&word);
        if word.ends_with(CONFIRMATION_ENDING) {
            self.confirms = Some(Command::named(word));
        }
    }

    pub(super) fn is_push(&self) -> bool {
        matches!(self.head, Some(Token::Push(_)))
    }

    pub(super) fn write(&self, command: &Command, out: &mut Writer) {
        if let Some(error) = self.error {
            return error.write(out);
        }
        if command.role == Role::Upkeep {
            return;
        }
        out.field("nil").flag(self.head == Some(Token::Nil));
        match (self.head, self.count, self.value) {
            (Some(Token::Integer), Some(count), _) if command.answers_count => {
                out.field("count").integer(count);
            }
            (_, _, Some(value)) => out.field("value").text(value),
            (Some(Token::Array(_) | Token::Push(_)), ..) => {
                out.field("elements").begin_list();
                for element in &self.elements {
                    out.text(*element);
                }
                out.end_list(self.unlisted);
            }
            _ => {}
        }
    }
}
