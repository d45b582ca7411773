//! Answers requests to the routes of one component, in HTTP/1 and HTTP/2.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use percent_encoding::percent_decode_str;
use seffer_agent::Acceptor;
use seffer_proto::route::{BODY_FIELD, PATH_FIELD, QUERY_FIELD, RequestLine};
use seffer_proto::{JsonEncoder, Name, Path, Schema, Shape, Status, Value, query};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::content::{BINARY, Body, Generator, JSON};
use super::request::FORM;
use crate::serving::{Answer, MAX_REQUEST, accept_all, sleep_precisely};

pub(crate) trait Service: Send + Sync + 'static {
    fn schema(&self) -> &Schema;

    /// Whether a method is one of this component's.
    fn serves(&self, method: &str) -> bool;

    fn answer(&self, method: &str, request: Value) -> Answer;
}

/// Serves until the future is dropped, which ends all its calls.
pub(crate) async fn serve(acceptor: Acceptor, service: Arc<impl Service>) {
    accept_all(acceptor, move |socket| {
        let service = service.clone();
        async move {
            let handler = service_fn(move |request| respond(request, service.clone()));
            let _ = Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(socket), handler)
                .await;
        }
    })
    .await;
}

async fn respond(
    request: Request<Incoming>,
    service: Arc<impl Service>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let Ok(body) = Limited::new(body, MAX_REQUEST).collect().await else {
        return Ok(refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is too large, or was cut off"));
    };
    let began = Instant::now();
    let line = RequestLine {
        method: head.method.as_str(),
        path: head.uri.path(),
        query: head.uri.query(),
    };
    let schema = service.schema();
    let own = super::routes(schema).filter(|(method, _)| service.serves(method));
    let matching = line.best_matches(own.map(|(method, route)| ((method, route), route)));
    let Some(&(method, route)) = matching.first() else {
        return Ok(refusal(StatusCode::NOT_IMPLEMENTED, "the stub has no such route"));
    };
    let types = &schema.methods[method];
    let json = describe(schema, &types.request, route, line, &head, &body.to_bytes());
    // A trace may have held only whole numbers where fractions are allowed.
    let characterised = JsonEncoder::new(schema, &types.request).and_then(|encoder| {
        let as_sent = encoder.characterise(&json.to_string());
        as_sent.or_else(|_| encoder.characterise(&rounded(&json).to_string()))
    });
    let request = match characterised {
        Ok(request) => request,
        Err(cause) => return Ok(refusal(StatusCode::BAD_REQUEST, &cause.to_string())),
    };
    let Answer { status, reply, delay, mut rng } = service.answer(method, request);
    let mut generator = Generator::new(schema, &mut rng);
    generator.remember(&json);
    let body = if status.is_ok() { generator.body(&types.reply, &reply) } else { Body::None };
    let response = response(code_of(status, &reply), body);
    sleep_precisely(began, delay).await;
    Ok(response)
}

/// A request as JSON, with those of its parts that its type has.
fn describe(
    schema: &Schema,
    type_name: &Name,
    route: RequestLine,
    line: RequestLine,
    head: &Parts,
    body: &[u8],
) -> Json {
    let field = |name| schema.field_at(type_name, Path::named(name).segments());
    let segment = |index| {
        percent_decode_str(line.segments().nth(index).unwrap_or_default()).decode_utf8_lossy()
    };
    let path = route.variables().map(|(index, name)| (name, segment(index))).collect();
    let is_form =
        head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(FORM.as_bytes()));
    let body = match field(BODY_FIELD).map(|field| &field.shape) {
        _ if body.is_empty() => Json::Null,
        // Only the length of binary content matters.
        Some(Shape::Bytes) => "x".repeat(body.len()).into(),
        _ => serde_json::from_slice(body)
            .unwrap_or_else(|_| if is_form { parameters(body) } else { Json::Null }),
    };
    let parts = [
        (PATH_FIELD, path),
        (QUERY_FIELD, parameters(line.query.unwrap_or_default().as_bytes())),
        (BODY_FIELD, body),
    ];
    parts.into_iter().filter(|(name, _)| field(name).is_some()).collect()
}

/// `json` with each number rounded to a whole one.
fn rounded(json: &Json) -> Json {
    match json {
        Json::Array(items) => items.iter().map(rounded).collect(),
        Json::Object(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), rounded(value))).collect()
        }
        Json::Number(number) if number.is_f64() => {
            number.as_f64().map(|it| it.round() as i64).into()
        }
        other => other.clone(),
    }
}

fn parameters(text: &[u8]) -> Json {
    let entries = query::parameters(text).into_iter().map(|parameter| {
        let mut values = Vec::from_iter(
            parameter.values(false).map(|it| Json::from(String::from_utf8_lossy(it))),
        );
        let value = if parameter.is_list(false) { values.into() } else { values.remove(0) };
        (parameter.name, value)
    });
    entries.collect()
}

/// The code that a tap records as `status`. A success has the code in the reply, if that has one.
fn code_of(status: Status, reply: &Value) -> StatusCode {
    let stated = match reply.as_message().and_then(|reply| reply.field("status")) {
        Some(Value::Category(code)) => code.parse::<StatusCode>().ok(),
        _ => None,
    };
    match status {
        Status::OK => stated
            .filter(|code| code.is_success() || code.is_redirection())
            .unwrap_or(StatusCode::OK),
        Status::INVALID_ARGUMENT => StatusCode::BAD_REQUEST,
        Status::UNAUTHENTICATED => StatusCode::UNAUTHORIZED,
        Status::PERMISSION_DENIED => StatusCode::FORBIDDEN,
        Status::NOT_FOUND => StatusCode::NOT_FOUND,
        Status::ABORTED | Status::ALREADY_EXISTS => StatusCode::CONFLICT,
        Status::FAILED_PRECONDITION => StatusCode::PRECONDITION_FAILED,
        Status::OUT_OF_RANGE => StatusCode::RANGE_NOT_SATISFIABLE,
        Status::RESOURCE_EXHAUSTED => StatusCode::TOO_MANY_REQUESTS,
        Status::UNIMPLEMENTED => StatusCode::NOT_IMPLEMENTED,
        Status::UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
        Status::DEADLINE_EXCEEDED => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn refusal(code: StatusCode, cause: &str) -> Response<Full<Bytes>> {
    response(code, Body::Json(Json::from_iter([("error", cause)])))
}

fn response(code: StatusCode, body: Body) -> Response<Full<Bytes>> {
    let (content_type, content) = match body {
        Body::None => (None, Bytes::new()),
        Body::Bytes(content) => (Some(BINARY), content),
        Body::Json(json) => (Some(JSON), json.to_string().into()),
    };
    let mut response = Response::new(Full::new(content));
    *response.status_mut() = code;
    response
        .headers_mut()
        .extend(content_type.map(|name| (CONTENT_TYPE, HeaderValue::from_static(name))));
    response
}
