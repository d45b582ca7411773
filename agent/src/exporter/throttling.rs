//! Reads how long a receiver asks its senders to wait, as OTLP specifies it.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::RETRY_AFTER;
use prost::Message;

/// A longer wait is cut to this, so that one wrong answer cannot end the export for good.
const MAX_DELAY: Duration = Duration::from_secs(300);
const RETRY_INFO: &str = "/google.rpc.RetryInfo";

/// `google.rpc.Status`.
#[derive(Message)]
struct RpcStatus {
    #[prost(message, repeated, tag = 3)]
    details: Vec<Detail>,
}

/// `google.protobuf.Any`.
#[derive(Message)]
struct Detail {
    #[prost(string, tag = 1)]
    type_url: String,
    #[prost(bytes, tag = 2)]
    value: Vec<u8>,
}

/// `google.rpc.RetryInfo`.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, required, tag = 1)]
    delay: Delay,
}

/// `google.protobuf.Duration`.
#[derive(Message)]
struct Delay {
    #[prost(int64, tag = 1)]
    seconds: i64,
    #[prost(int32, tag = 2)]
    nanos: i32,
}

/// The delay in `Retry-After`, which holds seconds or a date.
pub(super) fn http_delay(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let delay = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).ok()?,
    };
    Some(delay.min(MAX_DELAY))
}

/// The delay in the details of a gRPC status.
pub(super) fn grpc_delay(details: &[u8]) -> Option<Duration> {
    let status = RpcStatus::decode(details).ok()?;
    let detail = status.details.iter().find(|detail| detail.type_url.ends_with(RETRY_INFO))?;
    let Delay { seconds, nanos } = RetryInfo::decode(&detail.value[..]).ok()?.delay;
    let delay = Duration::new(seconds.try_into().ok()?, nanos.try_into().ok()?);
    Some(delay.min(MAX_DELAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_holds_seconds_or_a_date() {
        let seconds = |text: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            http_delay(&headers, SystemTime::UNIX_EPOCH).map(|delay| delay.as_secs())
        };
        assert_eq!(seconds("30"), Some(30));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:01:10 GMT"), Some(70));
        assert_eq!(seconds("99999999"), Some(300));
        assert_eq!(seconds("soon"), None);
    }

    #[test]
    fn retry_info_is_found_among_the_details() {
        let url = b"\x0a\x28type.googleapis.com/google.rpc.RetryInfo";
        let details = [b"\x08\x08\x1a\x00\x1a\x30", &url[..], b"\x12\x04\x0a\x02\x08\x07"].concat();
        assert_eq!(grpc_delay(&details), Some(Duration::from_secs(7)));
        assert_eq!(grpc_delay(b"\x08\x08"), None);
    }
}
