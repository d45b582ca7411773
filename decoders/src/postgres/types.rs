//! The values of parameters and cells, in text and in binary form.

use std::fmt::Write;
use std::sync::Arc;

use crate::cursor::Cursor;
use crate::sql::Datum;

// The ids of the types whose binary form differs from their text, and that may be keys.
const BOOL: u32 = 16;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const UUID: u32 = 2950;
/// The arrays of `bytea`, `int2`, `int4`, `text`, `char`, `varchar`, `int8`, `numeric` and `uuid`.
const ARRAYS: [u32; 9] = [1001, 1005, 1007, 1009, 1014, 1015, 1016, 1231, 2951];

/// Whether each value is in binary form. No entry means text, and a single one holds for all.
#[derive(Clone, Default)]
pub(super) struct Formats(Arc<[bool]>);

impl Formats {
    pub(super) fn read(input: &mut Cursor) -> Option<Self> {
        let count = input.big_endian(2)?;
        (0..count).map(|_| Some(input.big_endian(2)? != 0)).collect::<Option<_>>().map(Self)
    }

    pub(super) fn is_binary(&self, index: usize) -> bool {
        match *self.0 {
            [all] => all,
            _ => self.0.get(index) == Some(&true),
        }
    }
}

pub(super) fn read_types(input: &mut Cursor) -> Option<Vec<u32>> {
    let count = input.big_endian(2)?;
    (0..count).map(|_| input.array().map(u32::from_be_bytes)).collect()
}

/// Reads a parameter. An array becomes a list.
pub(super) fn read_value<'a>(
    input: &mut Cursor<'a>,
    type_id: u32,
    is_binary: bool,
) -> Option<Datum<'a>> {
    match read_cell(input, type_id, is_binary)? {
        Datum::Text(bytes) if ARRAYS.contains(&type_id) && is_binary => binary_array(&bytes),
        Datum::Text(text) if ARRAYS.contains(&type_id) => Some(text_array(&text)),
        datum => Some(datum),
    }
}

/// Reads a value after its length. If the input ends within it, only the length is known.
pub(super) fn read_cell<'a>(
    input: &mut Cursor<'a>,
    type_id: u32,
    is_binary: bool,
) -> Option<Datum<'a>> {
    let Ok(length) = usize::try_from(i32::from_be_bytes(input.array()?)) else {
        return Some(Datum::Null);
    };
    let Some(bytes) = input.take(length) else {
        input.0 = &[];
        return Some(Datum::Unread(length as u64));
    };
    let converted = if is_binary { as_text(type_id, bytes) } else { None };
    Some(converted.unwrap_or(Datum::Text(bytes.into())))
}

/// The text of a binary value, if that differs from its bytes and may be copied elsewhere.
fn as_text(type_id: u32, bytes: &[u8]) -> Option<Datum<'static>> {
    Some(match type_id {
        BOOL => Datum::Text(if bytes == [0] { b"f" } else { b"t" }.into()),
        INT2 => Datum::decimal(i16::from_be_bytes(bytes.try_into().ok()?)),
        INT4 => Datum::decimal(i32::from_be_bytes(bytes.try_into().ok()?)),
        INT8 => Datum::decimal(i64::from_be_bytes(bytes.try_into().ok()?)),
        UUID => {
            let mut text = String::new();
            for (index, byte) in <[u8; 16]>::try_from(bytes).ok()?.into_iter().enumerate() {
                let hyphen = if [4, 6, 8, 10].contains(&index) { "-" } else { "" };
                write!(text, "{hyphen}{byte:02x}").ok()?;
            }
            Datum::Text(text.into_bytes().into())
        }
        _ => return None,
    })
}

/// The elements of an array in binary form, through all its dimensions.
fn binary_array(bytes: &[u8]) -> Option<Datum<'static>> {
    let mut input = Cursor(bytes);
    let dimensions = input.big_endian(4)? as usize;
    let _has_nulls = input.take(4)?;
    let element_type = input.big_endian(4)? as u32;
    let _bounds = input.take(dimensions.checked_mul(8)?)?;
    let mut elements = Vec::new();
    while let Some(element) = read_cell(&mut input, element_type, true) {
        elements.push(match element {
            Datum::Text(text) => Datum::Text(text.into_owned().into()),
            _ => Datum::Null,
        });
    }
    Some(Datum::Array(elements))
}

/// The elements of an array such as `{1,"a b",NULL}`, through all its dimensions.
pub(crate) fn text_array(text: &[u8]) -> Datum<'static> {
    let mut elements = Vec::new();
    let mut element = Vec::new();
    let mut is_quoted = false;
    let mut was_quoted = false;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => element.extend(bytes.next()),
            b'"' => {
                is_quoted = !is_quoted;
                was_quoted = true;
            }
            _ if is_quoted => element.push(byte),
            b',' | b'}' if was_quoted || !element.is_empty() => {
                let text = std::mem::take(&mut element);
                let is_null =
                    !std::mem::take(&mut was_quoted) && text.eq_ignore_ascii_case(b"NULL");
                elements.push(if is_null { Datum::Null } else { Datum::Text(text.into()) });
            }
            b',' | b'{' | b'}' => {}
            b' ' if element.is_empty() => {}
            _ => element.push(byte),
        }
    }
    Datum::Array(elements)
}
