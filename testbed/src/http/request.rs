//! Makes the requests of a route, from a characterisation or from JSON.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rand_pcg::Pcg64Mcg;
use seffer_proto::route::{BODY_FIELD, PATH_FIELD, QUERY_FIELD, RequestLine, is_placeholder};
use seffer_proto::{Schema, Value};
use serde_json::Value as Json;

use super::content::{BINARY, Body, Generator, JSON, text_of};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What all requests of one route have in common.
#[derive(Clone, Copy)]
pub(crate) struct Template<'a> {
    pub(crate) route: RequestLine<'a>,
    /// Whether an object in a body is sent as a form, and not as JSON.
    pub(crate) is_form: bool,
}

/// A request without the headers that all requests share.
pub(crate) struct Request {
    pub(super) method: String,
    pub(super) target: String,
    pub(super) content_type: Option<String>,
    pub(super) body: Bytes,
}

impl Template<'_> {
    /// A request that has the characterisation `value` of the type `type_name`, and random content.
    pub(crate) fn generate(
        self,
        schema: &Schema,
        type_name: &str,
        value: &Value,
        rng: &mut Pcg64Mcg,
    ) -> Request {
        let mut generator = Generator::new(schema, rng);
        let path = generator.path(type_name, value);
        let query = generator.part(type_name, value, QUERY_FIELD);
        self.fill(&path, &query, generator.body(type_name, value))
    }

    /// The request that a line of JSON with `path`, `query` and `body` describes.
    pub(crate) fn read(self, line: &str) -> Result<Request, String> {
        let json: Json =
            serde_json::from_str(line).map_err(|cause| format!("not valid JSON: {cause}"))?;
        let parts = [PATH_FIELD, QUERY_FIELD, BODY_FIELD];
        if json.as_object().is_none_or(|object| object.keys().any(|key| !parts.contains(&&**key))) {
            return Err("a request of HTTP is an object with `path`, `query` and `body`".into());
        }
        if let Some((_, name)) =
            self.route.variables().find(|(_, name)| json[PATH_FIELD][name].is_null())
        {
            return Err(format!("`{PATH_FIELD}.{name}` is missing"));
        }
        let body = match &json[BODY_FIELD] {
            Json::Null => Body::None,
            Json::String(text) => Body::Bytes(text.clone().into()),
            other => Body::Json(other.clone()),
        };
        Ok(self.fill(&json[PATH_FIELD], &json[QUERY_FIELD], body))
    }

    fn fill(self, path: &Json, query: &Json, body: Body) -> Request {
        let mut names = self.route.variables().map(|(_, name)| name);
        let segments = self.route.path.split('/').map(|pattern| {
            let name = if is_placeholder(pattern) { names.next() } else { None };
            match name.map(|name| &path[name]) {
                None => pattern.to_owned(),
                // A model leaves out a value that nothing depends on.
                Some(Json::Null) => "1".to_owned(),
                Some(value) => encode(&text_of(value)),
            }
        });
        let mut target = Vec::from_iter(segments).join("/");
        if query.as_object().is_some_and(|parameters| !parameters.is_empty()) {
            target = format!("{target}?{}", encode_form(query));
        }
        let (content_type, body) = match body {
            Body::None => (None, Bytes::new()),
            Body::Bytes(content) => (Some(BINARY), content),
            Body::Json(json) if self.is_form => (Some(FORM), encode_form(&json).into()),
            Body::Json(json) => (Some(JSON), json.to_string().into()),
        };
        Request {
            method: self.route.method.to_owned(),
            target,
            content_type: content_type.map(str::to_owned),
            body,
        }
    }
}

impl Request {
    /// The request as HTTP/1.1 writes it.
    pub(crate) fn to_bytes(&self) -> Bytes {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        if let Some(content_type) = &self.content_type {
            head +=
                &format!("content-type: {content_type}\r\ncontent-length: {}\r\n", self.body.len());
        }
        [head.as_bytes(), b"\r\n", &self.body].concat().into()
    }

    /// The inverse of [`Self::to_bytes`].
    pub(crate) fn from_bytes(bytes: &Bytes) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 2];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes).ok()? else { return None };
        let content_type = head.headers.iter().find(|header| header.name == "content-type");
        Some(Self {
            method: head.method?.to_owned(),
            target: head.path?.to_owned(),
            content_type: content_type.map(|header| String::from_utf8_lossy(header.value).into()),
            body: bytes.slice(length..),
        })
    }
}

/// The entries of an object as a query has them. A list repeats its name.
fn encode_form(parameters: &Json) -> String {
    let mut pairs = Vec::new();
    for (name, value) in parameters.as_object().into_iter().flatten() {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        pairs.extend(
            values.iter().map(|value| format!("{}={}", encode(name), encode(&text_of(value)))),
        );
    }
    pairs.join("&")
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_becomes_a_request_that_survives_being_saved() {
        let route = RequestLine::parse("POST /users/*/posts/{page}/").unwrap();
        let line = r#"{"path": {"segment2": "a/b", "page": 2}, "query": {"id": [1, "x y"]}, "body": {"n": 1}}"#;
        let bytes = |is_form| Template { route, is_form }.read(line).unwrap().to_bytes();
        let head = "POST /users/a%2Fb/posts/2/?id=1&id=x%20y HTTP/1.1\r\ncontent-type: application";
        assert_eq!(bytes(false), format!("{head}/json\r\ncontent-length: 7\r\n\r\n{{\"n\":1}}"));
        assert!(bytes(true).ends_with(b"urlencoded\r\ncontent-length: 3\r\n\r\nn=1"));
        assert_eq!(Request::from_bytes(&bytes(false)).unwrap().to_bytes(), bytes(false));
        let error = Template { route, is_form: false }.read("{}").err();
        assert_eq!(error.as_deref(), Some("`path.segment2` is missing"));
    }
}
