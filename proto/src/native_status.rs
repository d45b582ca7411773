//! How a call ended in the terms of its own protocol, and the gRPC status that means the same.
//!
//! Formulas compare gRPC's statuses whatever the protocol, so a behaviour reads alike for all. The
//! protocol's own code is a field of the reply.

use crate::Status;
use crate::document::Writer;

/// The words that begin the errors of Redis. A script can raise any text, so others are not stored.
const REDIS_ERRORS: [(&str, Status); 22] = [
    ("ASK", Status::UNAVAILABLE),
    ("BUSY", Status::UNAVAILABLE),
    ("BUSYGROUP", Status::ALREADY_EXISTS),
    ("BUSYKEY", Status::ALREADY_EXISTS),
    ("CLUSTERDOWN", Status::UNAVAILABLE),
    ("CROSSSLOT", Status::INVALID_ARGUMENT),
    ("EXECABORT", Status::ABORTED),
    ("LOADING", Status::UNAVAILABLE),
    ("MASTERDOWN", Status::UNAVAILABLE),
    ("MISCONF", Status::UNAVAILABLE),
    ("MOVED", Status::UNAVAILABLE),
    ("NOAUTH", Status::UNAUTHENTICATED),
    ("NOGROUP", Status::NOT_FOUND),
    ("NOPERM", Status::PERMISSION_DENIED),
    ("NOPROTO", Status::UNIMPLEMENTED),
    ("NOREPLICAS", Status::UNAVAILABLE),
    ("NOSCRIPT", Status::NOT_FOUND),
    ("OOM", Status::RESOURCE_EXHAUSTED),
    ("READONLY", Status::FAILED_PRECONDITION),
    ("TRYAGAIN", Status::UNAVAILABLE),
    ("WRONGPASS", Status::UNAUTHENTICATED),
    ("WRONGTYPE", Status::FAILED_PRECONDITION),
];

/// A status with its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeStatus {
    /// A status code of HTTP.
    Http(u16),
    /// The SQLSTATE of an error. Its first two characters are its class.
    Sql([u8; 5]),
    /// The first word of an error of Redis.
    Redis(&'static str),
}

impl NativeStatus {
    /// The status of an SQL error. A `state` that is malformed counts as the general error.
    pub fn sql(state: &[u8]) -> Self {
        match <[u8; 5]>::try_from(state) {
            Ok(state) if state.iter().all(u8::is_ascii_alphanumeric) => Self::Sql(state),
            _ => Self::Sql(*b"HY000"),
        }
    }

    /// The status of an error of Redis with this text.
    pub fn redis(message: &[u8]) -> Self {
        let word = message.split(|byte| *byte == b' ').next().unwrap_or_default();
        let known = REDIS_ERRORS.iter().find(|(known, _)| known.as_bytes() == word);
        Self::Redis(known.map_or("ERR", |(known, _)| known))
    }

    /// Adds the code to the document of a reply, as its `status` for HTTP and otherwise its `error`.
    pub fn write(self, reply: &mut Writer) {
        match self {
            Self::Http(code) => reply.field("status").category(&code.to_string()),
            Self::Sql(state) => reply.field("error").category(&String::from_utf8_lossy(&state)),
            Self::Redis(word) => reply.field("error").category(word),
        }
    }
}

impl From<NativeStatus> for Status {
    fn from(native: NativeStatus) -> Self {
        match native {
            NativeStatus::Http(code) => of_http(code),
            NativeStatus::Sql(state) => of_sql(&state),
            NativeStatus::Redis(word) => {
                let known = REDIS_ERRORS.iter().find(|(known, _)| *known == word);
                known.map_or(Self::UNKNOWN, |(_, status)| *status)
            }
        }
    }
}

fn of_http(code: u16) -> Status {
    match code {
        100..400 => Status::OK,
        400 | 422 => Status::INVALID_ARGUMENT,
        401 => Status::UNAUTHENTICATED,
        403 => Status::PERMISSION_DENIED,
        404 | 410 => Status::NOT_FOUND,
        408 | 504 => Status::DEADLINE_EXCEEDED,
        409 => Status::ABORTED,
        412 => Status::FAILED_PRECONDITION,
        413 | 429 => Status::RESOURCE_EXHAUSTED,
        416 => Status::OUT_OF_RANGE,
        405 | 501 => Status::UNIMPLEMENTED,
        499 => Status::CANCELLED,
        500 => Status::INTERNAL,
        502 | 503 => Status::UNAVAILABLE,
        _ => Status::UNKNOWN,
    }
}

fn of_sql(state: &[u8; 5]) -> Status {
    match state {
        b"23505" => Status::ALREADY_EXISTS,
        b"42501" => Status::PERMISSION_DENIED,
        b"42P01" | b"42S02" => Status::NOT_FOUND,
        b"57014" | b"70100" => Status::CANCELLED,
        [b'0', b'8', ..] | [b'5', b'7', ..] => Status::UNAVAILABLE,
        [b'0', b'A', ..] => Status::UNIMPLEMENTED,
        [b'2', b'1' | b'2', ..] | [b'4', b'2', ..] => Status::INVALID_ARGUMENT,
        [b'2', b'3' | b'5', ..] | [b'5', b'5', ..] => Status::FAILED_PRECONDITION,
        [b'2', b'8', ..] => Status::UNAUTHENTICATED,
        [b'4', b'0', ..] => Status::ABORTED,
        [b'5', b'3' | b'4', ..] => Status::RESOURCE_EXHAUSTED,
        [b'5', b'8', ..] | [b'X', b'X', ..] => Status::INTERNAL,
        _ => Status::UNKNOWN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_protocol_has_the_status_that_means_the_same() {
        for (native, status) in [
            (NativeStatus::Http(304), Status::OK),
            (NativeStatus::Http(404), Status::NOT_FOUND),
            (NativeStatus::sql(b"23505"), Status::ALREADY_EXISTS),
            (NativeStatus::sql(b"40P01"), Status::ABORTED),
            (NativeStatus::redis(b"NOSCRIPT No matching script"), Status::NOT_FOUND),
        ] {
            assert_eq!(Status::from(native), status, "{native:?}");
        }
    }

    #[test]
    fn free_text_is_never_a_code() {
        assert_eq!(NativeStatus::redis(b"ANNA is over her limit"), NativeStatus::Redis("ERR"));
        assert_eq!(NativeStatus::sql(b"anna smith"), NativeStatus::Sql(*b"HY000"));
    }
}
