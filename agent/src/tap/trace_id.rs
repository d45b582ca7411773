//! The trace id that a call carries, in any of the common formats.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http::{HeaderMap, HeaderName};

type Parser = fn(&str) -> Option<u128>;

/// The headers that may hold an id, in order of preference.
static FORMATS: [(HeaderName, Parser); 5] = [
    (HeaderName::from_static("traceparent"), w3c),
    (HeaderName::from_static("b3"), b3),
    (HeaderName::from_static("x-b3-traceid"), b3),
    (HeaderName::from_static("grpc-trace-bin"), opencensus),
    (HeaderName::from_static("uber-trace-id"), jaeger),
];

/// The first valid id, folded to 64 bits. Every format gives the same result for the same id.
pub(super) fn trace_id(headers: &HeaderMap) -> Option<u64> {
    let id = FORMATS
        .iter()
        .find_map(|(name, parse)| parse(headers.get(name)?.to_str().ok()?).filter(|id| *id != 0))?;
    Some((id >> 64) as u64 ^ id as u64)
}

fn w3c(value: &str) -> Option<u128> {
    value.split('-').nth(1).filter(|digits| digits.len() == 32).and_then(hex)
}

fn b3(value: &str) -> Option<u128> {
    value.split('-').next().filter(|digits| matches!(digits.len(), 16 | 32)).and_then(hex)
}

/// OpenCensus's binary format begins with the version 0, the field number 0 and then the id.
fn opencensus(value: &str) -> Option<u128> {
    let first = value.split(',').next()?.trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(first).ok()?;
    bytes.strip_prefix(&[0, 0])?.first_chunk().copied().map(u128::from_be_bytes)
}

/// Some clients percent-encode the colons.
fn jaeger(value: &str) -> Option<u128> {
    value.split_once([':', '%']).and_then(|(digits, _)| hex(digits))
}

fn hex(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(lines: &[(&str, &str)]) -> Option<u64> {
        let parsed =
            lines.iter().map(|(name, text)| (name.parse().unwrap(), text.parse().unwrap()));
        trace_id(&parsed.collect())
    }

    #[test]
    fn every_format_gives_the_same_id() {
        for line in [
            ("traceparent", "00-00000000000000100000000000000003-00000000000000aa-01"),
            ("b3", "00000000000000100000000000000003-00000000000000aa-1"),
            ("x-b3-traceid", "0000000000000013"),
            ("grpc-trace-bin", "AAAAAAAAAAAAEAAAAAAAAAADAQAAAAAAAACqAgE="),
            ("grpc-trace-bin", "AAAAAAAAAAAAEAAAAAAAAAADAQAAAAAAAACqAgE"),
            ("uber-trace-id", "100000000000000003:aa:0:1"),
            ("uber-trace-id", "13%3Aaa%3A0%3A1"),
        ] {
            assert_eq!(of(&[line]), Some(0x13), "{line:?}");
        }
    }

    #[test]
    fn an_invalid_id_gives_way_to_the_next_format() {
        for line in [
            ("traceparent", "00-00000000000000000000000000000000-00000000000000aa-01"),
            ("traceparent", "00-13-00000000000000aa-01"),
            ("b3", "1"),
            ("grpc-trace-bin", "AAAB"),
        ] {
            assert_eq!((of(&[line]), of(&[line, ("uber-trace-id", "7:1:0:1")])), (None, Some(7)));
        }
    }
}
