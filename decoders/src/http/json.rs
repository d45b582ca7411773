//! Reduces JSON to a document, from chunks of any size.
//!
//! This is a push parser: a state machine with a stack of the objects and lists that are open. It
//! buffers only the start of the current key and string, so a body of any size takes little memory.
//!
//! ```text
//! {"sku": "pear", "n": [1, 2.5], "pin": 1234}     {sku: #text(4), n: [1, 2.5], pin: null}
//! ```

use seffer_proto::document::{MAX_DEPTH, Writer};
use seffer_proto::{FingerprintKey, TextDigest};
use seffer_trace::naming::{FieldNamer, Place, ValueKind};

use super::values::Slot;
use crate::short_text::ShortText;

/// How far a document may grow past its limit, to complete the elements that are open.
const SLACK_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];

/// Why a body has no document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Failure {
    NotJson,
    TooLarge,
}

/// Where the parser's results go.
pub(super) struct Output<'a> {
    pub(super) document: &'a mut Writer,
    pub(super) fields: &'a mut FieldNamer,
    pub(super) key: &'a FingerprintKey,
    /// Once the document has this many bytes, further elements of lists are only counted.
    pub(super) limit: usize,
}

pub(super) struct Json {
    state: State,
    stack: Vec<Container>,
    /// The place of the current value.
    place: Place,
    /// If the current value is not recorded, the depth at which the skipping began.
    skipped_from: Option<usize>,
    key: ShortText,
    /// The current string, number or literal.
    text: ShortText,
    /// How many bytes have been consumed.
    offset: u64,
}

struct Container {
    is_object: bool,
    place: Place,
    start: u64,
    unlisted: u64,
}

/// What comes next, apart from white space.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// A value, or if `may_close` the end of a list that is still empty.
    Value {
        may_close: bool,
    },
    Key {
        may_close: bool,
    },
    Colon,
    /// A comma, or the end of the innermost container.
    Separator,
    String {
        is_key: bool,
        escape: Escape,
    },
    /// The rest of a number, or of `true`, `false` or `null`.
    Atom,
}

#[derive(Clone, Copy, PartialEq)]
enum Escape {
    /// No escape is open. The last one may have been the first half of a surrogate pair.
    None {
        high: Option<u16>,
    },
    Backslash {
        high: Option<u16>,
    },
    Unicode {
        high: Option<u16>,
        unit: u16,
        digits: u8,
    },
}

impl Json {
    /// Starts on a value at `place`.
    pub(super) fn new(place: Place) -> Self {
        Self {
            state: State::Value { may_close: false },
            stack: Vec::new(),
            place,
            skipped_from: None,
            key: ShortText::default(),
            text: ShortText::default(),
            offset: 0,
        }
    }

    pub(super) fn feed(&mut self, mut bytes: &[u8], out: &mut Output) -> Result<(), Failure> {
        while let Some(&byte) = bytes.first() {
            let used = match self.state {
                State::String { is_key, escape } => self.read_string(bytes, is_key, escape, out)?,
                State::Atom => self.read_atom(bytes, out)?,
                _ if matches!(byte, b' ' | b'\n' | b'\r' | b'\t') => 1,
                _ if BYTE_ORDER_MARK.get(self.offset as usize) == Some(&byte) => 1,
                _ => self.read_mark(byte, out)?,
            };
            bytes = &bytes[used..];
            self.offset += used as u64;
        }
        Ok(())
    }

    /// Fails unless the bytes so far were one whole value.
    pub(super) fn finish(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.feed(b" ", out)?;
        if self.state == State::Separator && self.stack.is_empty() {
            Ok(())
        } else {
            Err(Failure::NotJson)
        }
    }

    /// Reads a byte between values, and returns 1 if it has consumed the byte.
    fn read_mark(&mut self, byte: u8, out: &mut Output) -> Result<usize, Failure> {
        let is_in_object = self.stack.last().map(|container| container.is_object);
        match (self.state, byte, is_in_object) {
            (State::Key { may_close: true } | State::Separator, b'}', Some(true))
            | (State::Value { may_close: true } | State::Separator, b']', Some(false)) => {
                self.close(out)
            }
            (State::Separator, b',', Some(true)) => self.state = State::Key { may_close: false },
            (State::Separator, b',', Some(false)) | (State::Colon, b':', _) => {
                self.state = State::Value { may_close: false };
            }
            (State::Key { .. }, b'"', _) => {
                self.key.clear();
                self.state = State::String { is_key: true, escape: Escape::None { high: None } };
            }
            (State::Value { .. }, ..) => return self.begin_value(byte, out),
            _ => return Err(Failure::NotJson),
        }
        Ok(1)
    }

    fn begin_value(&mut self, byte: u8, out: &mut Output) -> Result<usize, Failure> {
        let kind = match byte {
            b'{' => Some(ValueKind::Object),
            b'[' => Some(ValueKind::List),
            b'"' => Some(ValueKind::Text),
            b'-' | b'0'..=b'9' => Some(ValueKind::Number),
            b't' | b'f' => Some(ValueKind::Flag),
            b'n' => None,
            _ => return Err(Failure::NotJson),
        };
        if self.skipped_from.is_none() && !self.admit(kind, out)? {
            self.skipped_from = Some(self.stack.len());
        }
        self.text.clear();
        match byte {
            b'{' | b'[' => self.open(byte == b'{', out)?,
            b'"' => {
                self.state = State::String { is_key: false, escape: Escape::None { high: None } }
            }
            _ => {
                self.state = State::Atom;
                return Ok(0);
            }
        }
        Ok(1)
    }

    /// Finds the place of a value that begins, and writes its key. Returns whether it is recorded.
    fn admit(&mut self, kind: Option<ValueKind>, out: &mut Output) -> Result<bool, Failure> {
        let Some(container) = self.stack.last_mut() else { return Ok(true) };
        let position = out.document.position();
        if !container.is_object {
            self.place = container.place;
            let is_full = container.unlisted > 0 || position > out.limit;
            container.unlisted += u64::from(is_full);
            return Ok(!is_full);
        }
        if position > out.limit + SLACK_BYTES {
            return Err(Failure::TooLarge);
        }
        let (stored, place) = out.fields.enter(container.place, self.key.start(), kind);
        self.place = place;
        if !place.is_ignored {
            out.document.key(stored);
        }
        Ok(!place.is_ignored)
    }

    fn open(&mut self, is_object: bool, out: &mut Output) -> Result<(), Failure> {
        if self.stack.len() >= MAX_DEPTH {
            return Err(Failure::TooLarge);
        }
        self.stack.push(Container {
            is_object,
            place: self.place,
            start: self.offset,
            unlisted: 0,
        });
        self.state = if is_object {
            State::Key { may_close: true }
        } else {
            State::Value { may_close: true }
        };
        if self.skipped_from.is_some() {
            return Ok(());
        }
        if is_object {
            out.fields.begin_object(self.place);
            out.document.begin_object();
        } else {
            out.document.begin_list();
        }
        Ok(())
    }

    fn close(&mut self, out: &mut Output) {
        let Some(container) = self.stack.pop() else { return };
        if !self.end_value() {
            return;
        }
        if container.is_object {
            out.document.end_object(self.offset + 1 - container.start);
        } else {
            out.document.end_list(container.unlisted);
        }
    }

    /// Moves on after a value, and returns whether that value is recorded.
    fn end_value(&mut self) -> bool {
        self.state = State::Separator;
        let is_recorded = self.skipped_from.is_none();
        self.skipped_from.take_if(|depth| *depth == self.stack.len());
        is_recorded
    }

    fn slot<'a>(&self, key: &'a FingerprintKey) -> Slot<'a> {
        let is_in_list = self.stack.last().is_some_and(|container| !container.is_object);
        Slot { place: self.place, is_in_list, key }
    }

    fn read_atom(&mut self, bytes: &[u8], out: &mut Output) -> Result<usize, Failure> {
        let is_part =
            |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let used = bytes.iter().take_while(is_part).count();
        self.text.extend(&bytes[..used]);
        if used == bytes.len() || !self.end_value() {
            return Ok(used);
        }
        match self.text.content().ok_or(Failure::TooLarge)? {
            b"null" => out.document.null(),
            b"true" => out.document.flag(true),
            b"false" => out.document.flag(false),
            atom => {
                let is_numeric = atom
                    .iter()
                    .all(|byte| !byte.is_ascii_alphabetic() || matches!(byte, b'e' | b'E'));
                let (Ok(number), true) = (str::from_utf8(atom), is_numeric) else {
                    return Err(Failure::NotJson);
                };
                self.slot(out.key).write_number(number, out.document).ok_or(Failure::NotJson)?;
            }
        }
        Ok(used)
    }

    fn read_string(
        &mut self,
        bytes: &[u8],
        is_key: bool,
        escape: Escape,
        out: &mut Output,
    ) -> Result<usize, Failure> {
        let text = if is_key { &mut self.key } else { &mut self.text };
        let Escape::None { high } = escape else {
            let escape = escape.after(bytes[0], text).ok_or(Failure::NotJson)?;
            self.state = State::String { is_key, escape };
            return Ok(1);
        };
        let plain = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
        text.extend(&bytes[..plain]);
        let high = if plain == 0 { high } else { None };
        match bytes.get(plain) {
            None => {
                self.state = State::String { is_key, escape: Escape::None { high } };
                return Ok(plain);
            }
            Some(b'\\') => {
                self.state = State::String { is_key, escape: Escape::Backslash { high } }
            }
            Some(_) if is_key => self.state = State::Colon,
            Some(_) => self.end_string(out),
        }
        Ok(plain + 1)
    }

    fn end_string(&mut self, out: &mut Output) {
        if !self.end_value() {
            return;
        }
        match self.text.content() {
            Some(text) => self.slot(out.key).write_text(text, out.document),
            None => out.document.text(TextDigest { length: self.text.len(), fingerprint: None }),
        }
    }
}

impl Escape {
    /// Takes the next byte of an open escape, and adds the character to `text` once it is complete.
    /// Half a surrogate pair is left out.
    fn after(self, byte: u8, text: &mut ShortText) -> Option<Self> {
        let character = match (self, byte) {
            (Self::Unicode { high, unit, digits }, _) => {
                let unit = unit << 4 | char::from(byte).to_digit(16)? as u16;
                if digits < 3 {
                    return Some(Self::Unicode { high, unit, digits: digits + 1 });
                }
                match char::decode_utf16(high.into_iter().chain([unit])).last()? {
                    Ok(character) => character,
                    Err(_) => return Some(Self::None { high: Some(unit) }),
                }
            }
            (Self::Backslash { high }, b'u') => {
                return Some(Self::Unicode { high, unit: 0, digits: 0 });
            }
            (_, b'"' | b'\\' | b'/') => char::from(byte),
            (_, b'b') => '\x08',
            (_, b'f') => '\x0c',
            (_, b'n') => '\n',
            (_, b'r') => '\r',
            (_, b't') => '\t',
            _ => return None,
        };
        text.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        Some(Self::None { high: None })
    }
}
