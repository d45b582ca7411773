//! The smallest pieces of protobuf's wire format.

use super::plan::{FieldPlan, Kind};
use crate::IntEncoding::{Fixed32, Fixed64, Int32, Int64, Sfixed32, Sfixed64, Sint32, Uint32};
use crate::binary::{Fault, Input, Output, unzigzag};

/// How the value behind a tag is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
    GroupStart = 3,
    GroupEnd = 4,
    Fixed32 = 5,
}

impl WireType {
    /// The layout of one value of a field.
    pub(super) fn of(field: &FieldPlan) -> Self {
        match field.kind {
            Kind::Float | Kind::Int(Fixed32 | Sfixed32) => Self::Fixed32,
            Kind::Double | Kind::Int(Fixed64 | Sfixed64) => Self::Fixed64,
            Kind::Bool | Kind::Int(_) | Kind::Enum(_) => Self::Varint,
            Kind::Message(_) if field.is_group => Self::GroupStart,
            Kind::Length | Kind::Text | Kind::TypeUrl { .. } | Kind::Payload | Kind::Message(_) => {
                Self::Delimited
            }
        }
    }

    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Varint | Self::Fixed32 | Self::Fixed64)
    }
}

/// A tag with the number or length behind it, or one bare number of a packed list.
#[derive(Clone, Copy)]
pub(super) struct Token {
    /// The field's number; 0 in a packed list.
    pub(super) number: u32,
    pub(super) wire: WireType,
    /// The number's bits, or the length.
    pub(super) bits: u64,
}

impl Token {
    /// Two varints.
    pub(super) const MAX_BYTES: usize = 20;

    /// Reads a token, which has no tag if it is `packed` with that layout.
    pub(super) fn read(input: &mut Input, packed: Option<WireType>) -> Result<Self, Fault> {
        let (number, wire) = match packed {
            Some(wire) => (0, wire),
            None => read_tag(input)?,
        };
        let bits = match wire {
            WireType::Varint | WireType::Delimited => input.varint()?,
            WireType::Fixed32 => u32::from_le_bytes(input.array()?).into(),
            WireType::Fixed64 => u64::from_le_bytes(input.array()?),
            WireType::GroupStart | WireType::GroupEnd => 0,
        };
        Ok(Self { number, wire, bits })
    }
}

fn read_tag(input: &mut Input) -> Result<(u32, WireType), Fault> {
    let tag: u32 = input.narrow()?;
    let wire = match tag & 7 {
        0 => WireType::Varint,
        1 => WireType::Fixed64,
        2 => WireType::Delimited,
        3 => WireType::GroupStart,
        4 => WireType::GroupEnd,
        5 => WireType::Fixed32,
        _ => return Err(Fault::Invalid),
    };
    if tag >> 3 == 0 { Err(Fault::Invalid) } else { Ok((tag >> 3, wire)) }
}

/// Writes a token's bits as a digest holds them.
#[inline]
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
