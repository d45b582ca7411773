//! Reads the tokens of protobuf's wire format, and writes their numbers to a digest.

use prost::encoding::WireType;

use crate::IntEncoding::{Int32, Int64, Sfixed32, Sfixed64, Sint32, Sint64, Uint32};
use crate::binary::{ByteReader, DecodeError, WriteBinary, unzigzag};
use crate::wire::plan::Kind;

/// A tag with the number or length that follows it, or one bare number of a packed list.
#[derive(Clone, Copy)]
pub(super) struct Token {
    /// The field number, or 0 in a packed list.
    pub(super) number: u32,
    pub(super) wire_type: WireType,
    /// The number's bits, or the length.
    pub(super) bits: u64,
}

impl Token {
    /// The longest token is two varints of ten bytes each.
    pub(super) const MAX_BYTES: usize = 20;

    /// Reads a token. In a packed list it has no tag, and `packed` gives its wire type.
    #[inline(always)]
    pub(super) fn read(
        input: &mut ByteReader,
        packed: Option<WireType>,
    ) -> Result<Self, DecodeError> {
        let (number, wire_type) = match packed {
            Some(wire_type) => (0, wire_type),
            None => read_tag(input)?,
        };
        let bits = match wire_type {
            WireType::Varint | WireType::LengthDelimited => input.varint()?,
            WireType::ThirtyTwoBit => u32::from_le_bytes(input.array()?).into(),
            WireType::SixtyFourBit => u64::from_le_bytes(input.array()?),
            WireType::StartGroup | WireType::EndGroup => 0,
        };
        Ok(Self { number, wire_type, bits })
    }
}

#[inline(always)]
fn read_tag(input: &mut ByteReader) -> Result<(u32, WireType), DecodeError> {
    let tag: u32 = input.varint_as()?;
    let wire_type = WireType::try_from(u64::from(tag & 7)).map_err(|_| DecodeError::Invalid)?;
    let number = tag >> 3;
    if number == 0 { Err(DecodeError::Invalid) } else { Ok((number, wire_type)) }
}

/// Writes a token's bits in the digest's format, where every signed integer is a zigzag varint.
#[inline(always)]
pub(super) fn write_number(digest: &mut Vec<u8>, kind: &Kind, bits: u64) {
    match kind {
        Kind::Bool => digest.push(u8::from(bits != 0)),
        Kind::Float => digest.extend_from_slice(&(bits as u32).to_le_bytes()),
        Kind::Double => digest.extend_from_slice(&bits.to_le_bytes()),
        Kind::Enum(_) | Kind::Int(Int32 | Sfixed32) => digest.signed((bits as i32).into()),
        Kind::Int(Int64 | Sfixed64) => digest.signed(bits as i64),
        Kind::Int(Sint32) => digest.signed(unzigzag((bits as u32).into())),
        Kind::Int(Uint32) => digest.varint((bits as u32).into()),
        // Lengths and unsigned numbers stay as they are, and a `sint64` is zigzag already.
        _ => digest.varint(bits),
    }
}

/// The number or the length that a token's bits stand for.
#[inline]
pub(super) fn to_f64(kind: &Kind, bits: u64) -> f64 {
    match kind {
        Kind::Float => f32::from_bits(bits as u32).into(),
        Kind::Double => f64::from_bits(bits),
        Kind::Int(Int32 | Sfixed32) => (bits as i32).into(),
        Kind::Int(Int64 | Sfixed64) => bits as i64 as f64,
        Kind::Int(Sint32) => unzigzag((bits as u32).into()) as f64,
        Kind::Int(Sint64) => unzigzag(bits) as f64,
        Kind::Int(Uint32) => (bits as u32).into(),
        _ => bits as f64,
    }
}
