//! What a tap knows of each gRPC method, worked out at its first call.

use std::sync::{Arc, Once};

use foldhash::{HashMap, HashMapExt};
use seffer_decoders::http::RoutePlaces;
use seffer_proto::wire::Plan;
use seffer_proto::{MethodShape, Name, Schema};

use super::Tap;
use crate::config::is_built_in;
use crate::lock;
use crate::recorder::{CONFIG_SCHEMA, CallKind};

/// Callers choose the names, so methods without a schema must not take memory without bound.
pub(super) const MAX_ROUTES: usize = 4096;
const MAX_NAME_BYTES: usize = 512;
/// The name that is recorded for methods past those limits, and for paths that name no method.
const OTHER_METHOD: &str = "unknown.Service/Method";

pub(super) struct Routes {
    /// The schema, after its number in the trace. None until reflection has fetched one.
    schema: Option<(u32, Arc<Schema>)>,
    known: HashMap<Box<str>, Arc<Route>>,
}

pub(super) struct Route {
    /// The route's number in the trace.
    pub(super) number: u32,
    pub(super) request: Option<Arc<Plan>>,
    pub(super) reply: Option<Arc<Plan>>,
    /// The places in its messages, if it is a route of HTTP.
    pub(super) places: Option<Arc<RoutePlaces>>,
    pub(super) kind: CallKind,
    pub(super) method: Name,
    /// Limits the warning that a call has outlasted `gate_wait` to one per method.
    pub(super) long_call_warning: Once,
}

impl Routes {
    pub(super) fn new(configured: Option<Arc<Schema>>) -> Self {
        let schema = configured.map(|schema| (CONFIG_SCHEMA, schema));
        Self { schema, known: HashMap::new() }
    }

    fn lookup(&self, method: &str) -> Option<(u32, &Schema, &MethodShape)> {
        let (number, schema) = self.schema.as_ref()?;
        Some((*number, schema, schema.methods.get(method)?))
    }
}

impl Tap {
    /// Finds or declares the route of a request's path.
    pub(super) async fn route(&self, path: &str) -> Arc<Route> {
        let method = path.strip_prefix('/').unwrap_or(path);
        if !is_built_in(method) {
            self.discovery.wait_for_schema().await;
        }
        let mut table = lock(&self.routes);
        if let Some(route) = table.known.get(method) {
            return route.clone();
        }
        let fits = table.known.len() < MAX_ROUTES && is_method_name(method);
        let method = if fits || table.lookup(method).is_some() { method } else { OTHER_METHOD };
        if let Some(route) = table.known.get(method) {
            return route.clone();
        }
        let route = Arc::new(self.declare(&table, method));
        table.known.insert(method.into(), route.clone());
        route
    }

    /// Records all further calls with this schema.
    pub(super) fn use_schema(&self, schema: Schema) {
        let schema = Some((self.recorder.declare_schema(&schema), Arc::new(schema)));
        *lock(&self.routes) = Routes { schema, known: HashMap::new() };
    }

    fn declare(&self, table: &Routes, method: &str) -> Route {
        let found = table.lookup(method);
        if found.is_none() && table.schema.is_some() && !is_built_in(method) {
            let callee = &self.config.callee;
            (self.warn)(&format!(
                "no schema for {method} of {callee}, so only its sizes are recorded; add its file to `protos`"
            ));
        }
        let key = self.recorder.fingerprint_key;
        let [request, reply] = found.map_or([None, None], |(_, schema, shape)| {
            let plan = |name| Some(Arc::new(Plan::compile(schema, name)?.with_key(key)));
            [plan(&shape.request), plan(&shape.reply)]
        });

        let mut declaration = seffer_trace::Route::new(self.number, method.into());
        declaration.schema = found.map(|(number, ..)| number);
        declaration.key_id = found.map(|_| key.id());
        declaration.background = is_built_in(method)
            || self.config.background.iter().any(|pattern| pattern.matches(method));
        let kind = match [&request, &reply].map(|plan| plan.as_ref().map(|plan| plan.is_stream())) {
            _ if declaration.background => CallKind::Background,
            [Some(true), Some(true)] => CallKind::Bidirectional,
            [Some(false), Some(false)] => CallKind::Unary,
            _ => CallKind::MaybeStreaming,
        };
        let method = declaration.method.clone();
        let number = self.recorder.declare_route(declaration);
        Route { number, request, reply, places: None, kind, method, long_call_warning: Once::new() }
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
