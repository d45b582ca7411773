//! Spans of HTTP requests.

use seffer_proto::Status;
use seffer_trace::{Protocol, SpanKind};

use super::url::Url;
use super::{Label, RawSpan, Reading, names, peer};

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"];
const WEBDAV_METHODS: [&str; 9] =
    ["PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "PURGE"];
const TARGET_KEYS: [&str; 7] =
    ["url.path", "http.target", "http.path", "http.uri", "http.uri.client", "url.full", "http.url"];

pub(super) fn read(raw: &RawSpan) -> Option<Reading> {
    let (method, route, target) = (method(raw), route(raw), target(raw));
    let status = status(raw);
    if method.or(route).or(target).is_none() && status.is_none() {
        return None;
    }
    let prefix = method.map(|method| format!("{method} ")).unwrap_or_default();
    let in_name = names::split_target(&raw.name).map(|(_, target)| target);
    // A name such as `GET /users/{id}` states the route too, unless it only repeats the path.
    let route = route.or(in_name.filter(|route| names::is_template(route) && in_name != target));
    let name = match (route, target.or(in_name)) {
        (Some(route), _) if target.is_none() || !matches_all(route) => {
            names::of_route(&prefix, route)
        }
        (_, Some(path)) => names::of_path(prefix, path),
        _ if raw.name.to_ascii_uppercase().contains(prefix.trim_end()) => names::of_span(&raw.name),
        _ => names::of_span(&format!("{prefix}{}", raw.name)),
    };
    let peer = peer::named(raw).map(Label::Fixed).or_else(|| peer::host(raw).map(peer::of_host));
    let peer = peer.unwrap_or_else(|| Label::Fixed("http".into()));
    Some(Reading { protocol: Protocol::Http, name, peer: Some(peer), status })
}

/// Whether a span's name, such as `HTTP GET`, says nothing of its route.
pub(crate) fn is_bare_method(name: &str) -> bool {
    known_method(name.rsplit(' ').next().unwrap_or_default()).is_some()
}

fn known_method(word: &str) -> Option<&'static str> {
    METHODS.into_iter().chain(WEBDAV_METHODS).find(|method| method.eq_ignore_ascii_case(word))
}

/// One that is not known is `HTTP`, as anybody can send any text there.
pub(super) fn method(raw: &RawSpan) -> Option<&'static str> {
    if let Some(method) = raw.attributes.text(&["http.request.method", "http.method"]) {
        return Some(known_method(method).unwrap_or("HTTP"));
    }
    if let Some(method) = micrometer_tag(raw, "method") {
        return known_method(method);
    }
    // Zipkin has it in the name, where a cache's `get` looks the same.
    target(raw)?;
    raw.name.split(' ').take(2).find_map(known_method)
}

/// Micrometer's tags have plain names, which mean this only together.
fn micrometer_tag<'a>(raw: &'a RawSpan, key: &str) -> Option<&'a str> {
    known_method(raw.attributes.text(&["method"])?)?;
    raw.attributes.text(&["uri", "outcome"])?;
    raw.attributes.text(&[key])
}

fn route(raw: &RawSpan) -> Option<&str> {
    if let Some(route) = raw.attributes.text(&["http.route", "url.template"]) {
        // A pattern of Go's `ServeMux` may begin with its method.
        let after_method = route.split_once(' ').filter(|(word, _)| known_method(word).is_some());
        return Some(after_method.map_or(route, |(_, path)| path));
    }
    // A client's `uri` is the raw path unless the code used a template. `none` and the like are neither.
    let uri = micrometer_tag(raw, "uri").filter(|uri| uri.contains('/'))?;
    let path = Url::parse(uri).path;
    (raw.stated_kind() == Some(SpanKind::Server) || names::is_template(path)).then_some(path)
}

/// Whether a route such as `/*`, `/**` or `/{*path}` takes every request.
fn matches_all(route: &str) -> bool {
    let route = route.trim_start_matches('/');
    !route.contains('/') && route.trim_start_matches(['{', '(', '.']).starts_with('*')
}

/// The path, or the whole URL.
pub(super) fn target(raw: &RawSpan) -> Option<&str> {
    let in_uri = || micrometer_tag(raw, "uri").filter(|uri| uri.contains('/'));
    raw.attributes.text(&TARGET_KEYS).or_else(in_uri)
}

pub(super) fn status(raw: &RawSpan) -> Option<Status> {
    if let Some(code) = raw.attributes.count(&["http.response.status_code", "http.status_code"]) {
        return Some(status_of(code));
    }
    micrometer_tag(raw, "method")?;
    raw.attributes.count(&["status"]).map(status_of).or_else(|| {
        match raw.attributes.text(&["status"])? {
            "IO_ERROR" => Some(Status::UNAVAILABLE),
            "CLIENT_ERROR" => Some(Status::UNKNOWN),
            _ => None,
        }
    })
}

/// The gRPC status that means the same.
fn status_of(code: u64) -> Status {
    let name = match code {
        100..400 => "OK",
        400 | 422 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 | 410 => "NOT_FOUND",
        408 | 504 => "DEADLINE_EXCEEDED",
        409 => "ABORTED",
        412 => "FAILED_PRECONDITION",
        413 | 429 => "RESOURCE_EXHAUSTED",
        416 => "OUT_OF_RANGE",
        405 | 501 => "UNIMPLEMENTED",
        499 => "CANCELLED",
        500 => "INTERNAL",
        502 | 503 => "UNAVAILABLE",
        _ => "UNKNOWN",
    };
    Status::from_name(name).unwrap_or(Status::UNKNOWN)
}
