//! The arguments that the span of an HTTP request has without being asked for: the parameters of
//! its query, and its headers that are numbers. They are recorded as a tap would record them.
//!
//! ```text
//! /feed?limit=5&id=7&id=8&token=x9     query.limit = 5, len(query.id) = 2, len(query.token) = 2
//! ```

use seffer_proto::query::{self, Parameter};
use seffer_proto::route::{QUERY_FIELD, RequestLine};
use seffer_proto::wire::MAX_ELEMENTS;
use seffer_proto::{FingerprintKey, Name, Sensitivity, Side, TextDigest};
use seffer_trace::naming::looks_like_field;

use super::{RawSpan, Value, http};
use crate::span::{Attribute, HEADERS_FIELD, Number};

/// Further parameters and headers of a span are left out.
const MAX_ARGUMENTS: usize = 32;
const HEADER_PREFIX: &str = "http.request.header.";
/// The length of the body is the size of the request, and the others say nothing of its work.
const OTHER_HEADERS: [&str; 5] =
    ["content_length", "dnt", "upgrade_insecure_requests", "x_b3_sampled", "x_forwarded_port"];

/// Each argument has a name such as `query.limit` or `headers.x_page_size`.
pub(super) fn read(raw: &RawSpan, key: Option<&FingerprintKey>) -> Vec<(Side, Name, Attribute)> {
    let in_target = || {
        let mut targets = http::TARGET_KEYS.iter().filter_map(|name| raw.attributes.text(&[name]));
        targets.find_map(|target| RequestLine::new("", target).query)
    };
    let text = raw.attributes.text(&["url.query"]).or_else(in_target).unwrap_or_default();
    let parameters = query::parameters(text.trim_start_matches('?').as_bytes());
    let parameters = parameters.iter().filter(|parameter| looks_like_field(&parameter.name));
    let parameters = parameters.filter_map(|parameter| {
        Some((format!("{QUERY_FIELD}.{}", parameter.name), of_parameter(parameter, key)?))
    });
    let headers = raw.attributes.0.iter().filter_map(|(name, value)| {
        let name = name.strip_prefix(HEADER_PREFIX)?.to_ascii_lowercase().replace('-', "_");
        Some((format!("{HEADERS_FIELD}.{name}"), of_header(&name, value)?))
    });
    let all = parameters.chain(headers).take(MAX_ARGUMENTS);
    all.map(|(name, value)| (Side::Request, name.into(), value)).collect()
}

/// A word without a value may be anybody's name, as in `/search?quillon`, and is left out.
fn of_parameter(parameter: &Parameter, key: Option<&FingerprintKey>) -> Option<Attribute> {
    let sensitivity = Sensitivity::default().of_field(QUERY_FIELD, &parameter.name);
    let is_list = parameter.is_list(sensitivity.is_id);
    let values = Vec::from_iter(parameter.values(sensitivity.is_id).take(MAX_ELEMENTS));
    let is_typed = sensitivity.allows_quantities();
    let numbers: Option<Vec<_>> = values.iter().map(|value| number(value)).collect();
    Some(match (&values[..], numbers) {
        ([b""], _) => return None,
        ([flag @ (b"true" | b"false")], _) if is_typed && !is_list => {
            Attribute::Flag(*flag == b"true")
        }
        (_, Some(numbers)) if is_typed && is_list => Attribute::Numbers(numbers),
        (_, Some(numbers)) if is_typed => Attribute::Number(numbers[0]),
        _ => {
            let key = if sensitivity.hides_text { None } else { key };
            Attribute::Texts(values.iter().map(|value| TextDigest::of(value, key)).collect())
        }
    })
}

fn of_header(name: &str, value: &Value) -> Option<Attribute> {
    let number = number(value.single().count()?.to_string().as_bytes())?;
    let sensitivity = Sensitivity::default().of_field("", name);
    if !sensitivity.allows_quantities() || OTHER_HEADERS.contains(&name) {
        return None;
    }
    Some(Attribute::Number(number))
}

fn number(text: &[u8]) -> Option<Number> {
    query::quantity(text)?.parse::<f64>().ok().map(Number::from)
}
