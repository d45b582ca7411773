//! Plain HTTP for any schema whose methods are routes, such as `Shop/GET /users/*/feed`.
//!
//! A request has the fields `path`, `query` and `body`, and a reply has `status` and `body`, as they
//! have in a trace.

mod client;
mod content;
pub(crate) mod openapi;
mod request;
mod server;

use seffer_proto::route::{RequestLine, is_placeholder};
use seffer_proto::{Name, Schema};

pub(crate) use self::client::Pool;
pub(crate) use self::content::may_hold_digits;
pub(crate) use self::request::{Request, Template};
pub(crate) use self::server::{Service, serve};

/// The route that a method is, if it is one.
pub(crate) fn route(method: &str) -> Option<RequestLine<'_>> {
    RequestLine::parse(method.split_once('/')?.1)
}

/// `method` with `*` for each placeholder, as a trace and an OpenAPI file name those differently.
pub(crate) fn without_placeholder_names(method: &str) -> Name {
    let segments =
        method.split('/').map(|segment| if is_placeholder(segment) { "*" } else { segment });
    Vec::from_iter(segments).join("/").into()
}

/// The methods of `schema` that are routes.
pub(crate) fn routes(schema: &Schema) -> impl Iterator<Item = (&Name, RequestLine<'_>)> {
    schema.methods.keys().filter_map(|method| Some((method, route(method)?)))
}

/// Divides a schema into its gRPC methods and its routes, and leaves out any other operation.
pub(crate) fn split(schema: &Schema) -> (Schema, Schema) {
    let mut grpc = schema.clone();
    grpc.methods.retain(|_, types| schema.explains_size(&types.request));
    grpc.messages.retain(|_, shape| !shape.attributes);
    let mut http = schema.clone();
    http.methods.retain(|method, _| route(method).is_some());
    http.messages.retain(|_, shape| shape.attributes);
    (grpc, http)
}
