//! Recognises the methods of HTTP, in any case.

/// Stands for a method that is not known, because a client can send any text there.
pub const OTHER_METHOD: &str = "HTTP";

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"];
const WEBDAV_METHODS: [&str; 9] =
    ["PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "PURGE"];

/// The method that `word` is, in any case.
pub fn known_method(word: &str) -> Option<&'static str> {
    METHODS.into_iter().chain(WEBDAV_METHODS).find(|method| method.eq_ignore_ascii_case(word))
}

/// Whether a span's name, such as `HTTP GET`, says nothing of its route.
pub fn is_bare_method(name: &str) -> bool {
    known_method(name.rsplit(' ').next().unwrap_or_default()).is_some()
}
