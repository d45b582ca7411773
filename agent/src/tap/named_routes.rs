//! The routes of operations that are named by their text: paths, statements and commands.

use std::sync::{Arc, Once};

use foldhash::HashMap;
use seffer_decoders::Operation;
use seffer_decoders::http::RoutePlaces;
use seffer_proto::document::Alias;
use seffer_proto::route::RequestLine;
use seffer_proto::{OperationId, Protocol};
use seffer_trace::naming::http::{OTHER_METHOD, known_method};
use seffer_trace::naming::{RawName, Syntax, single_line};

use super::Tap;
use super::guard::guarded;
use super::routes::{MAX_ROUTES, Route};
use crate::lock;
use crate::recorder::CallKind;

/// The name that is recorded for operations past [`MAX_ROUTES`].
const OTHERS: &str = "(others)";

#[derive(Default)]
pub(super) struct NamedRoutes {
    /// The routes of each name. Several may share it while their words are not known.
    by_name: HashMap<Box<str>, Vec<(Variant, Arc<Route>)>>,
    count: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Variant {
    alias: Option<Alias>,
    is_background: bool,
}

impl Tap {
    /// Finds or declares the route of a request, and adds its path to the evidence on names.
    pub(super) fn http_route(&self, line: RequestLine) -> Arc<Route> {
        let prefix = [known_method(line.method).unwrap_or(OTHER_METHOD), " "].concat();
        let raw = RawName { syntax: Syntax::Path, prefix, text: line.path.to_owned() };
        match guarded(|| self.recorder.naming.name_route(&self.config.callee, &raw)) {
            Some(route) => {
                let variant = Variant { alias: route.number.map(Alias), is_background: false };
                self.named_route(Protocol::Http, &route.name, variant)
            }
            None => self.named_route(Protocol::Http, OTHERS, Variant::default()),
        }
    }

    pub(super) fn database_route(&self, protocol: Protocol, operation: Operation) -> Arc<Route> {
        let variant = Variant { alias: None, is_background: operation.is_background };
        self.named_route(protocol, operation.name, variant)
    }

    fn named_route(&self, protocol: Protocol, name: &str, variant: Variant) -> Arc<Route> {
        let mut table = lock(&self.named_routes);
        let mut known = table.by_name.get(name).into_iter().flatten();
        if let Some((_, route)) = known.find(|(known, _)| *known == variant) {
            return route.clone();
        }
        if table.count >= MAX_ROUTES && name != OTHERS {
            drop(table);
            return self.named_route(protocol, OTHERS, Variant::default());
        }
        if table.count >= MAX_ROUTES {
            let callee = &self.config.callee;
            (self.warn)(&format!(
                "{callee} has over {MAX_ROUTES} operations, and the further ones count as `{OTHERS}`"
            ));
        }
        let route = Arc::new(self.declare_named(protocol, name, variant));
        table.by_name.entry(name.into()).or_default().push((variant, route.clone()));
        table.count += 1;
        route
    }

    fn declare_named(&self, protocol: Protocol, name: &str, variant: Variant) -> Route {
        let callee = &self.config.callee;
        let name = single_line(name);
        let method = OperationId::named(callee.clone(), &name).method;
        let mut places = None;
        if protocol == Protocol::Http {
            places = Some(Arc::new(RoutePlaces::new(self.context(), &name)));
            if variant.alias.is_none() {
                self.recorder.naming.note_settled(callee, &name);
            }
        }
        let is_listed = self.config.background.iter().any(|pattern| pattern.matches_name(&name));
        let background = variant.is_background || is_listed;
        let number = self.recorder.declare_route(seffer_trace::Route {
            protocol,
            alias: variant.alias,
            background,
            key_id: Some(self.recorder.fingerprint_key.id()),
            ..seffer_trace::Route::new(self.number, method.clone())
        });
        let kind = if background { CallKind::Background } else { CallKind::Unary };
        Route {
            number,
            request: None,
            reply: None,
            places,
            kind,
            method,
            long_call_warning: Once::new(),
        }
    }
}
