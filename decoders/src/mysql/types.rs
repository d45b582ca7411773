//! The values of parameters and cells, in text and in binary form.

use crate::cursor::Cursor;
use crate::sql::Datum;

// The codes of the types whose binary form has no length.
const TINY: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const NULL: u8 = 6;
const LONGLONG: u8 = 8;
const INT24: u8 = 9;
const YEAR: u8 = 13;

/// In a row of text, this stands for `NULL`.
const NULL_CELL: u8 = 0xfb;

#[derive(Clone, Copy)]
pub(super) struct Type {
    pub(super) code: u8,
    pub(super) is_unsigned: bool,
}

/// Reads a length-encoded integer.
pub(super) fn read_count(input: &mut Cursor) -> Option<u64> {
    match input.byte()? {
        small @ ..=0xfa => Some(small.into()),
        0xfc => input.little_endian(2),
        0xfd => input.little_endian(3),
        0xfe => input.little_endian(8),
        NULL_CELL | 0xff => None,
    }
}

/// Reads a length-encoded string.
pub(super) fn read_string<'a>(input: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let length = read_count(input)?;
    input.take(length.try_into().ok()?)
}

/// Reads a value in text form. If the input ends within it, only its length is known.
pub(super) fn read_text<'a>(input: &mut Cursor<'a>) -> Option<Datum<'a>> {
    if let Some(rest) = input.0.strip_prefix(&[NULL_CELL]) {
        input.0 = rest;
        return Some(Datum::Null);
    }
    let length = read_count(input)?;
    let Some(text) = usize::try_from(length).ok().and_then(|length| input.take(length)) else {
        input.0 = &[];
        // No value is longer than a packet may be.
        return Some(Datum::Unread(length.min(u32::MAX.into())));
    };
    Some(Datum::Text(text.into()))
}

/// Reads a value in binary form. Dates and times have a length like strings do.
pub(super) fn read_binary<'a>(input: &mut Cursor<'a>, of: Type) -> Option<Datum<'a>> {
    let width = match of.code {
        NULL => return Some(Datum::Null),
        FLOAT => return Some(Datum::decimal(f32::from_le_bytes(input.array()?))),
        DOUBLE => return Some(Datum::decimal(f64::from_le_bytes(input.array()?))),
        TINY => 1,
        SHORT | YEAR => 2,
        LONG | INT24 => 4,
        LONGLONG => 8,
        _ => return read_text(input),
    };
    let bits = input.little_endian(width)?;
    let unused = 64 - 8 * width;
    let signed = (bits << unused) as i64 >> unused;
    Some(if of.is_unsigned { Datum::decimal(bits) } else { Datum::decimal(signed) })
}

/// Whether the bit with this index is set in a bitmap of nulls.
pub(super) fn is_null(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}
