//! Recognises the methods of HTTP, in any case.

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"];
const WEBDAV_METHODS: [&str; 9] =
    ["PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "PURGE"];

/// Whether a span's name, such as `HTTP GET`, says nothing of its route.
pub(crate) fn is_bare_method(name: &str) -> bool {
    known_method(name.rsplit(' ').next().unwrap_or_default()).is_some()
}

pub(super) fn known_method(word: &str) -> Option<&'static str> {
    METHODS.into_iter().chain(WEBDAV_METHODS).find(|method| method.eq_ignore_ascii_case(word))
}
