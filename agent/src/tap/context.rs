//! The request headers that carry a call's parent (W3C `baggage`) and its deadline.

use std::io::Write;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use seffer_trace::CallId;

pub(super) static BAGGAGE: HeaderName = HeaderName::from_static("baggage");
static GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");

/// The call id in the `seffer` entry of `baggage`.
pub(super) fn parent(headers: &HeaderMap) -> Option<CallId> {
    let id = str::from_utf8(baggage(headers).filter_map(seffer_value).last()?).ok()?;
    u64::from_str_radix(id, 16).ok().map(CallId)
}

/// Puts `call` into `baggage` in place of any earlier id, and keeps the other entries.
pub(super) fn set_parent(headers: &mut HeaderMap, call: CallId) {
    // Our entry goes first, because a service drops the last entries of a header that is too long.
    let mut text = Vec::with_capacity("seffer=".len() + 16);
    write!(text, "seffer={:016x}", call.0).expect("writing to a vector cannot fail");
    for entry in baggage(headers).filter(|entry| seffer_value(entry).is_none()) {
        text.push(b',');
        text.extend_from_slice(entry);
    }
    if let Ok(mut value) = HeaderValue::from_maybe_shared(Bytes::from(text)) {
        // A sensitive value stays out of HPACK's table. This one never recurs, and would evict others.
        value.set_sensitive(true);
        let _ = headers.try_insert(&BAGGAGE, value);
    }
}

fn baggage(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let entries = headers
        .get_all(&BAGGAGE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    entries.map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty())
}

/// The value of `entry`, if that has the form `seffer = value; properties`.
fn seffer_value(entry: &[u8]) -> Option<&[u8]> {
    let rest = entry.strip_prefix(b"seffer")?.trim_ascii_start().strip_prefix(b"=")?;
    rest.split(|byte| *byte == b';').next().map(<[u8]>::trim_ascii)
}

/// `grpc-timeout` in nanoseconds.
pub(super) fn timeout(headers: &HeaderMap) -> Option<u64> {
    let (unit, digits) = headers.get(&GRPC_TIMEOUT)?.as_bytes().split_last()?;
    let nanos: u64 = match unit {
        b'H' => 3_600_000_000_000,
        b'M' => 60_000_000_000,
        b'S' => 1_000_000_000,
        b'm' => 1_000_000,
        b'u' => 1_000,
        b'n' => 1,
        _ => return None,
    };
    nanos.checked_mul(str::from_utf8(digits).ok()?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(name: &HeaderName, lines: &[&str]) -> HeaderMap {
        lines.iter().map(|line| (name.clone(), line.parse().unwrap())).collect()
    }

    #[test]
    fn only_our_own_baggage_entry_is_replaced() {
        let mut headers = headers(&BAGGAGE, &["user=a;p=1 , seffer = 2a;x", "sefferish=1"]);
        assert_eq!(parent(&headers), Some(CallId(42)));
        set_parent(&mut headers, CallId(255));
        let lines: Vec<_> = headers.values().collect();
        assert_eq!(lines, ["seffer=00000000000000ff,user=a;p=1,sefferish=1"]);
    }

    #[test]
    fn timeouts_have_units_and_may_be_endless() {
        let of = |text| timeout(&headers(&GRPC_TIMEOUT, &[text]));
        assert_eq!(
            [of("2M"), of("15m"), of("7n")],
            [Some(120_000_000_000), Some(15_000_000), Some(7)]
        );
        assert_eq!([of("99999999H"), of("5"), of("S"), of("")], [None; 4]);
    }
}
