//! Reads the declared defaults of fields.

use crate::{Name, Schema, Shape};

/// Converts a descriptor's default to the text that a [`Field`](crate::Field) stores. Returns
/// `None` if it is not a value of `shape`.
pub(super) fn default_text(text: &str, shape: &Shape, schema: &Schema) -> Option<Name> {
    let text = match shape {
        Shape::Bool => text.parse::<bool>().ok()?.to_string(),
        Shape::Int(encoding) if encoding.is_unsigned() => text.parse::<u64>().ok()?.to_string(),
        Shape::Int(_) => text.parse::<i64>().ok()?.to_string(),
        Shape::Float => f64::from(text.parse::<f32>().ok()?).to_string(),
        Shape::Double => text.parse::<f64>().ok()?.to_string(),
        Shape::Text | Shape::KeptText => text.to_owned(),
        Shape::Bytes => unescape(text.as_bytes())?,
        Shape::Enum(name) => {
            let shape = schema.enums.get(name)?;
            let (_, number) = shape.values.iter().find(|(name, _)| **name == *text)?;
            // An alias is replaced by the first name that has its number.
            return Some(shape.name_of(*number));
        }
        Shape::Timestamp | Shape::Duration | Shape::Message(_) => return None,
    };
    Some(text.into())
}

/// Resolves C escapes such as `\377`, and returns one character for each byte.
fn unescape(mut text: &[u8]) -> Option<String> {
    let mut bytes = String::new();
    while !text.is_empty() {
        let (byte, rest) = match text {
            [b'\\', b'0'..=b'7', ..] => split_number(&text[1..], 8, 3)?,
            [b'\\', b'x' | b'X', digits @ ..] => split_number(digits, 16, 2)?,
            [b'\\', letter, rest @ ..] => {
                // `\a` to `\r` are the bytes 7 to 13.
                let control = b"abtnvfr".iter().position(|known| known == letter);
                (control.map_or(*letter, |at| 7 + at as u8), rest)
            }
            _ => (text[0], &text[1..]),
        };
        bytes.push(byte.into());
        text = rest;
    }
    Some(bytes)
}

/// Splits a number of at most `max_digits` digits off the front of `text`.
fn split_number(text: &[u8], radix: u32, max_digits: usize) -> Option<(u8, &[u8])> {
    let digits = text.iter().take(max_digits).take_while(|byte| char::from(**byte).is_digit(radix));
    let (digits, rest) = text.split_at(digits.count());
    Some((u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?, rest))
}
