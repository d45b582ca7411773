//! Encodes JSON numbers, strings and booleans as protobuf.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value as Json;

use super::RequestError;
use super::encode::Encoded;
use crate::binary::Output;
use crate::wire::WireType;
use crate::{EnumShape, IntEncoding, did_you_mean};

pub(super) fn boolean(json: &Json) -> Result<Encoded, RequestError> {
    // The keys of a map are strings.
    let flag = json.as_bool().or_else(|| json.as_str()?.parse().ok());
    let flag = flag.ok_or_else(|| RequestError::expected("true or false", json))?;
    Ok(varint(|out| out.varint(flag.into())))
}

pub(super) fn integer(encoding: IntEncoding, json: &Json) -> Result<Encoded, RequestError> {
    use IntEncoding::*;
    let (least, most): (i128, i128) = match encoding {
        Int32 | Sint32 | Sfixed32 => (i32::MIN.into(), i32::MAX.into()),
        Int64 | Sint64 | Sfixed64 => (i64::MIN.into(), i64::MAX.into()),
        Uint32 | Fixed32 => (0, u32::MAX.into()),
        Uint64 | Fixed64 => (0, u64::MAX.into()),
    };
    let number =
        whole_number(json).filter(|number| (least..=most).contains(number)).ok_or_else(|| {
            RequestError::expected(&format!("a whole number from {least} to {most}"), json)
        })?;
    Ok(match encoding {
        Sint32 | Sint64 => varint(|out| out.signed(number as i64)),
        Fixed32 | Sfixed32 => fixed32(number as u32),
        Fixed64 | Sfixed64 => fixed64(number as u64),
        Int32 | Int64 | Uint32 | Uint64 => varint(|out| out.varint(number as u64)),
    })
}

pub(super) fn float(json: &Json) -> Result<Encoded, RequestError> {
    let fits = |number: &f64| (*number as f32).is_finite() == number.is_finite();
    let number =
        number(json).filter(fits).ok_or_else(|| RequestError::expected("a 32-bit float", json))?;
    Ok(fixed32((number as f32).to_bits()))
}

pub(super) fn double(json: &Json) -> Result<Encoded, RequestError> {
    let number = number(json).ok_or_else(|| RequestError::expected("a number", json))?;
    Ok(fixed64(number.to_bits()))
}

pub(super) fn text(json: &Json) -> Result<Encoded, RequestError> {
    let text = json.as_str().ok_or_else(|| RequestError::expected("a string", json))?;
    Ok(Encoded::delimited(text.into()))
}

pub(super) fn bytes(json: &Json) -> Result<Encoded, RequestError> {
    let decoded = json.as_str().map(|text| text.trim_end_matches('=')).and_then(|text| {
        STANDARD_NO_PAD.decode(text).or_else(|_| URL_SAFE_NO_PAD.decode(text)).ok()
    });
    decoded.map(Encoded::delimited).ok_or_else(|| RequestError::expected("bytes in base64", json))
}

pub(super) fn enumeration(
    name: &str,
    shape: &EnumShape,
    json: &Json,
) -> Result<Encoded, RequestError> {
    if json.is_null() && name == "google.protobuf.NullValue" {
        return Ok(varint(|out| out.varint(0)));
    }
    let Some(case) = json.as_str().filter(|text| text.parse::<i32>().is_err()) else {
        return integer(IntEncoding::Int32, json);
    };
    let Some((_, number)) = shape.values.iter().find(|(known, _)| **known == *case) else {
        let names: Vec<&str> = shape.values.iter().map(|(name, _)| &**name).collect();
        let advice = did_you_mean(case, &names, &format!("it has {}", names.join(", ")));
        return Err(RequestError::new(format!("`{name}` has no value `{case}`; {advice}")));
    };
    Ok(varint(|out| out.varint(i64::from(*number) as u64)))
}

/// Numbers may be quoted, which is also how `"NaN"` and `"Infinity"` are written.
fn number(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.parse().ok())
}

fn whole_number(json: &Json) -> Option<i128> {
    let exact = match json {
        Json::Number(number) => number.as_i128(),
        _ => json.as_str()?.parse().ok(),
    };
    exact.or_else(|| {
        number(json).filter(|number| number.fract() == 0.0).map(|number| number as i128)
    })
}

fn varint(write: impl FnOnce(&mut Vec<u8>)) -> Encoded {
    let mut bytes = Vec::new();
    write(&mut bytes);
    Encoded { wire: WireType::Varint, bytes }
}

fn fixed32(bits: u32) -> Encoded {
    Encoded { wire: WireType::Fixed32, bytes: bits.to_le_bytes().into() }
}

fn fixed64(bits: u64) -> Encoded {
    Encoded { wire: WireType::Fixed64, bytes: bits.to_le_bytes().into() }
}
