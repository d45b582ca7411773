//! Spans of gRPC and of similar RPC systems.

use seffer_proto::Status;

use super::url::Url;
use super::{Interpretation, Label, RawSpan, Value, has_failed, http, names, peer};
use crate::span::{Protocol, SpanKind};

const STATUS_KEYS: [&str; 7] = [
    "rpc.grpc.status_code",
    "rpc.response.status_code",
    "rpc.connect_rpc.error_code",
    "rpc.jsonrpc.error_code",
    "grpc.status_code",
    "grpc.status",
    "grpc.code",
];
/// OpenCensus gave every span one of gRPC's codes, and its exporters put that here.
const CENSUS_KEYS: [&str; 3] = ["opencensus.status_code", "census.status_code", "status.code"];
/// How gRPC's own tracing (gRFC A72) and OpenCensus begin the names of spans.
const NAME_PREFIXES: [(&str, SpanKind); 3] =
    [("Sent.", SpanKind::Client), ("Attempt.", SpanKind::Client), ("Recv.", SpanKind::Server)];

pub(super) fn read(raw: &RawSpan, kind: SpanKind) -> Option<Interpretation> {
    let text = |keys| raw.attributes.text(keys);
    let is_declared = system(raw).is_some()
        || text(&["component"]).is_some_and(|name| name.to_ascii_lowercase().contains("grpc"))
        || raw.attributes.first(&STATUS_KEYS).is_some();
    let name = match (text(&["rpc.service"]), text(&["rpc.method"])) {
        (_, Some(method)) if method.contains('/') => method.trim_start_matches('/').to_owned(),
        (Some(service), Some(method)) => format!("{service}/{method}"),
        (None, Some(method)) if is_json_rpc(raw) => format!("rpc/{}", names::mask(method)),
        _ if is_declared => {
            let in_path = http::target(raw).map(|target| Url::parse(target).path);
            let places = [text(&["grpc.path", "grpc.method"]), Some(&raw.name), in_path];
            let method = places.into_iter().find_map(|name| method(name?));
            method.unwrap_or_else(|| format!("rpc/{}", names::mask(&raw.name)))
        }
        // OpenCensus for Go writes `pkg.Service.Method`, and marks it with this attribute.
        _ if raw.attributes.get("FailFast").is_some() => {
            method(&raw.name).or_else(|| dotted_method(&raw.name))?
        }
        _ if kind_by_name(&raw.name).is_some() => method(&raw.name)?,
        _ if has_lowered_prefix(&raw.name, kind) => dotted_method(raw.name.split_once('.')?.1)?,
        // Otherwise the name must have the form `pkg.Service/Method`, on a span that is not HTTP.
        _ if kind == SpanKind::Internal || http::method(raw).or(http::target(raw)).is_some() => {
            return None;
        }
        _ => method(&raw.name).filter(|name| name.contains('.'))?,
    };
    // The RPC service's own name is better than a replica's address.
    let host = || peer::host(raw).filter(|host| !peer::is_address(host)).map(peer::of_host);
    let peer = peer::named(raw).map(Label::Fixed).or_else(host);
    Some(Interpretation {
        protocol: Protocol::Rpc,
        name: Label::Fixed(name),
        peer,
        status: status(raw),
    })
}

/// gRPC for Java states no kind, but the prefix of the name reveals it.
pub(super) fn kind_by_name(name: &str) -> Option<SpanKind> {
    let (prefix, kind) = NAME_PREFIXES.into_iter().find(|(prefix, _)| name.starts_with(prefix))?;
    dotted_method(&name[prefix.len()..]).map(|_| kind)
}

/// Zipkin stores names in lower case. Any name may begin with `sent.`, so the kind must agree too.
fn has_lowered_prefix(name: &str, kind: SpanKind) -> bool {
    NAME_PREFIXES.iter().any(|(prefix, of)| *of == kind && name.starts_with(&prefix.to_lowercase()))
}

fn system(raw: &RawSpan) -> Option<&str> {
    raw.attributes.text(&["rpc.system.name", "rpc.system"])
}

fn is_json_rpc(raw: &RawSpan) -> bool {
    system(raw) == Some("jsonrpc") || raw.attributes.get("rpc.jsonrpc.error_code").is_some()
}

/// Finds `pkg.Service/Method` in the various names that libraries give a span.
fn method(name: &str) -> Option<String> {
    if let Some(name) = NAME_PREFIXES.iter().find_map(|(prefix, _)| name.strip_prefix(prefix)) {
        return dotted_method(name);
    }
    let (service, method) = name.trim_start_matches('/').split_once('/')?;
    // Node's library puts `grpc.` before every name, but never a slash.
    let is_grpc_package = name.starts_with('/')
        || ["grpc.health.", "grpc.reflection."].iter().any(|own| name.starts_with(own));
    let unprefixed = service.strip_prefix("grpc.").unwrap_or(service);
    full_method(if is_grpc_package { service } else { unprefixed }, method)
}

/// Turns `pkg.Service.Method` into `pkg.Service/Method`.
fn dotted_method(name: &str) -> Option<String> {
    let (service, method) = name.trim_start_matches('/').rsplit_once(['/', '.'])?;
    full_method(service, method)
}

fn full_method(service: &str, method: &str) -> Option<String> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    (service.split('.').all(is_word) && is_word(method)).then(|| format!("{service}/{method}"))
}

fn status(raw: &RawSpan) -> Option<Status> {
    let stated = raw.attributes.first(&STATUS_KEYS);
    if is_json_rpc(raw) {
        let code = stated.or_else(|| raw.attributes.get("error.type")).and_then(Value::number);
        return code.map(json_rpc_status).or_else(|| http::status(raw));
    }
    match stated {
        Some(value) => match value.count() {
            Some(code) => Some(code.try_into().map_or(Status::UNKNOWN, Status)),
            // Other systems have names of their own, as Dubbo's `SERVER_ERROR`.
            None => value
                .text()
                .filter(|name| !name.is_empty())
                .map(|name| status_named(name).unwrap_or(Status::UNKNOWN)),
        },
        None => census_status(raw).or_else(|| described_status(raw)).or_else(|| http::status(raw)),
    }
}

/// Finds one of gRPC's status codes on a span that need not be an RPC.
pub(super) fn status_of_any(raw: &RawSpan) -> Option<Status> {
    census_status(raw).or_else(|| if has_failed(raw) { described_status(raw) } else { None })
}

fn census_status(raw: &RawSpan) -> Option<Status> {
    let value = raw.attributes.first(&CENSUS_KEYS)?;
    match value.count() {
        // Early exporters of OpenTelemetry wrote their own code here, in which 1 is a success.
        Some(1) if raw.attributes.get("status.code").is_some() && !has_failed(raw) => None,
        Some(code) => Status::standard().find(|status| u64::from(status.0) == code),
        None => status_named(value.text()?),
    }
}

fn described_status(raw: &RawSpan) -> Option<Status> {
    let keys = ["error.type", "rpc.error_code", "otel.status_description", "error"];
    let messages = keys.iter().filter_map(|key| raw.attributes.text(&[key]));
    messages.chain([&*raw.status_message]).find_map(status_in_message)
}

/// Reads `NOT_FOUND: no such item`, or Go's `rpc error: code = NotFound desc = no such item`.
fn status_in_message(message: &str) -> Option<Status> {
    let name = match message.strip_prefix("rpc error: code = ") {
        Some(rest) => rest.split(' ').next(),
        None => message.split([':', ',']).next(),
    };
    status_named(name?)
}

/// Reads a status that is written as `NOT_FOUND`, `NotFound` or `not_found`.
fn status_named(name: &str) -> Option<Status> {
    let letters =
        |name: &str| name.replace('_', "").to_ascii_uppercase().replace("CANCELED", "CANCELLED");
    let wanted = letters(name);
    Status::standard().find(|status| letters(&status.to_string()) == wanted)
}

/// In JSON-RPC only an error has a code, and the codes differ from gRPC's.
fn json_rpc_status(code: f64) -> Status {
    match code as i64 {
        -32700 | -32600 | -32602 => Status::INVALID_ARGUMENT,
        -32601 => Status::UNIMPLEMENTED,
        -32603 => Status::INTERNAL,
        _ => Status::UNKNOWN,
    }
}
