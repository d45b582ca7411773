//! Spans of HTTP requests.

use seffer_proto::{NativeStatus, Status};
use seffer_trace::naming::http::{OTHER_METHOD, known_method};

use super::url::Url;
use super::{Interpretation, Label, RawSpan, names, peer};
use crate::span::{Protocol, SpanKind};

pub(super) const TARGET_KEYS: [&str; 7] =
    ["url.path", "http.target", "http.path", "http.uri", "http.uri.client", "url.full", "http.url"];

pub(super) fn read(raw: &RawSpan) -> Option<Interpretation> {
    let method = method(raw);
    let route = route(raw);
    let target = target(raw);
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
    let peer = peer::label(raw).unwrap_or_else(|| Label::Fixed("http".into()));
    Some(Interpretation { protocol: Protocol::Http, name, peer: Some(peer), status })
}

/// The request's method. An unknown one becomes `HTTP`, because a client can send any text there.
pub(super) fn method(raw: &RawSpan) -> Option<&'static str> {
    if let Some(method) = raw.attributes.text(&["http.request.method", "http.method"]) {
        return Some(known_method(method).unwrap_or(OTHER_METHOD));
    }
    if let Some(method) = micrometer_tag(raw, "method") {
        return known_method(method);
    }
    // Zipkin has the method in the name. Without a target, `get` may as well be a cache's command.
    target(raw)?;
    raw.name.split(' ').take(2).find_map(known_method)
}

/// Micrometer's tags have plain names such as `method`, so they are trusted only in combination.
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
    // A client's `uri` is the raw path unless its code used a template. It may also be just `none`.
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

/// The gRPC status that means the same as an HTTP status code.
fn status_of(code: u64) -> Status {
    u16::try_from(code).map_or(Status::UNKNOWN, |code| NativeStatus::Http(code).into())
}
