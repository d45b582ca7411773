//! What a tap knows of each method, worked out at its first call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use seffer_proto::wire::Plan;
use seffer_proto::{Schema, trace};

use super::Tap;
use crate::config::is_built_in;
use crate::recorder::CONFIG_SCHEMA;

/// Callers choose the names, so methods without a schema must not take memory without bound.
const MAX_ROUTES: usize = 4096;
const MAX_NAME_BYTES: usize = 512;
/// Stands for the methods past those limits, and for paths that are no method's name.
const OTHER_METHOD: &str = "unknown.Service/Method";

pub(super) struct Routes {
    schema: Arc<Schema>,
    known: Mutex<HashMap<Box<str>, Arc<Route>>>,
}

pub(super) struct Route {
    /// Its number in the trace.
    pub(super) number: u32,
    pub(super) request: Option<Arc<Plan>>,
    pub(super) reply: Option<Arc<Plan>>,
    pub(super) span: Span,
}

/// How long a method's calls are expected to last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Span {
    /// A unary call.
    Bounded,
    /// A stream in one direction, or a method without a schema.
    Unknown,
    /// A stream in both directions, or background traffic.
    OpenEnded,
}

impl Routes {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self { schema, known: Mutex::default() }
    }
}

impl Tap {
    /// The route of a request's path.
    pub(super) fn route(&self, path: &str) -> Arc<Route> {
        let mut known = self.routes.known.lock().unwrap_or_else(PoisonError::into_inner);
        let method = path.strip_prefix('/').unwrap_or(path);
        if let Some(route) = known.get(method) {
            return route.clone();
        }
        let fits = known.len() < MAX_ROUTES && is_method_name(method);
        let method = if fits || self.routes.schema.methods.contains_key(method) {
            method
        } else {
            OTHER_METHOD
        };
        known.entry(method.into()).or_insert_with(|| Arc::new(self.declare(method))).clone()
    }

    fn declare(&self, method: &str) -> Route {
        let schema = &self.routes.schema;
        let shape = schema.methods.get(method);
        if shape.is_none() && !is_built_in(method) {
            let callee = &self.config.callee;
            (self.warn)(&format!(
                "no schema for {method} of {callee}, so only its sizes are recorded; add its file to `protos`"
            ));
        }
        let request = shape.and_then(|shape| Plan::compile(schema, &shape.request)).map(Arc::new);
        let reply = shape.and_then(|shape| Plan::compile(schema, &shape.reply)).map(Arc::new);

        let mut declaration = trace::Route::new(self.number, method.into());
        declaration.schema = shape.map(|_| CONFIG_SCHEMA);
        declaration.background = is_built_in(method)
            || self.config.background.iter().any(|pattern| pattern.matches(method));
        let span = match [&request, &reply].map(|plan| plan.as_ref().map(|plan| plan.is_stream())) {
            _ if declaration.background => Span::OpenEnded,
            [Some(true), Some(true)] => Span::OpenEnded,
            [Some(false), Some(false)] => Span::Bounded,
            _ => Span::Unknown,
        };
        Route { number: self.recorder.declare(declaration), request, reply, span }
    }
}

fn is_method_name(name: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    name.len() <= MAX_NAME_BYTES
        && name.split_once('/').is_some_and(|(service, method)| is_part(service) && is_part(method))
}
