//! Finds the shapes of the HTTP operations that a config can call or stub.

use std::collections::BTreeSet;
use std::path::PathBuf;

use seffer_agent::{ConfigError, ConfigText, TapInfo};
use seffer_proto::route::RequestLine;
use seffer_proto::{Name, OperationId, Schema, did_you_mean};
use seffer_trace::Reader;
use toml::Spanned;

use crate::http::{self, openapi, without_placeholder_names};
use crate::inputs::DeclaredBounds;

/// The routes of all components that speak HTTP.
#[derive(Default)]
pub(super) struct Routes {
    pub(super) schema: Schema,
    /// The methods whose bodies are forms.
    pub(super) forms: BTreeSet<Name>,
    pub(super) bounds: DeclaredBounds,
}

impl Routes {
    /// Takes each component's routes from its OpenAPI file, or else from the `traces` and
    /// from a `known` schema.
    pub(super) fn load(
        text: &ConfigText,
        edges: &[TapInfo],
        traces: &[&Spanned<PathBuf>],
        known: Option<&Schema>,
    ) -> Result<Self, ConfigError> {
        let mut routes = Self::default();
        for edge in edges {
            if let Some(api) = &edge.openapi {
                routes.forms.extend(openapi::convert(
                    api,
                    &edge.callee,
                    &mut routes.schema,
                    &mut routes.bounds,
                ));
            }
        }
        let mut recorded = known.cloned().unwrap_or_default();
        for trace in traces {
            let opened = Reader::open(&text.folder().join(trace.get_ref()));
            recorded
                .merge(opened.map_err(|cause| text.error(trace.span(), cause))?.inferred_schema());
        }
        let (_, mut recorded) = http::split(&recorded);
        // A model's replies fit only its own schema, so that comes first.
        if known.is_some() {
            std::mem::swap(&mut recorded, &mut routes.schema);
        }
        let taken = BTreeSet::from_iter(
            routes.schema.methods.keys().map(|it| without_placeholder_names(it)),
        );
        recorded.methods.retain(|method, _| !taken.contains(&without_placeholder_names(method)));
        recorded.messages.retain(|name, _| !routes.schema.messages.contains_key(name));
        routes.schema.merge(&recorded);
        Ok(routes)
    }

    /// Whether any of the routes is one of `component`'s.
    pub(super) fn describe(&self, component: &Name) -> bool {
        self.schema.methods.keys().any(|method| belongs_to(method, component))
    }
}

/// Whether `method` is one of `component`'s routes or statements.
pub(crate) fn belongs_to(method: &str, component: &Name) -> bool {
    method.starts_with(&*OperationId::named(component.clone(), "").method)
}

/// Finds the method that a route or a request means, among those of the `components`.
pub(super) fn find(
    schema: &Schema,
    request: RequestLine,
    components: &[&Name],
) -> Result<Name, String> {
    let own = || {
        http::routes(schema).filter(|(method, _)| {
            components.is_empty() || components.iter().any(|it| belongs_to(method, it))
        })
    };
    let name = format!("{} {}", request.method, request.path);
    match request.best_matches(own())[..] {
        [method] => Ok(method.clone()),
        [] => {
            let names = own().map(|(_, route)| format!("{} {}", route.method, route.path));
            let advice = "give its tap an `openapi` file, or name a trace that has it in `shapes`";
            Err(format!("no route matches `{name}`; {}", did_you_mean(&name, names, advice)))
        }
        [first, ..] => {
            Err(format!("several routes match `{name}`; write it in full, as in `{first}`"))
        }
    }
}
