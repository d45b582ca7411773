//! The names that a trace gets only once they have proved to hold no private text: the words in
//! routes, and the keys in queries and bodies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use seffer_decoders::{Budget, Context};
use seffer_proto::document::Alias;
use seffer_proto::{FingerprintKey, Name, OperationId};
use seffer_trace::Event;
use seffer_trace::naming::{FinalName, Namer, Provisional, RawName, single_line};

use crate::config::TapConfig;
use crate::name_schedule::{FREQUENT, NameSchedule};
use crate::{Config, StoredRoutes, lock};

/// What the decoders of all taps may hold together, beyond a few buffers for each connection.
const DECODING_BYTES: usize = 64 << 20;
/// The aliases of routes have this bit, which those of keys lack.
const ROUTE_ALIAS: u64 = 1 << 62;
/// Each callee has this many aliases for its routes.
const ALIASES_PER_CALLEE: u64 = 1 << 24;

pub(crate) struct Naming {
    /// For each tap, what its decoders share.
    pub(crate) contexts: Vec<Arc<Context>>,
    /// The taps in front of one component share their evidence, so that they name its routes alike.
    routes: BTreeMap<Name, Mutex<RouteEvidence>>,
    written: Mutex<Written>,
}

struct RouteEvidence {
    namer: Namer,
    requests: u64,
    /// The names that were final from the start.
    settled: BTreeSet<String>,
}

#[derive(Default)]
struct Written {
    routes: NameSchedule,
    keys: BTreeSet<Alias>,
}

impl Naming {
    /// `run` is a random number, which keeps the aliases of two recordings apart.
    pub(super) fn new(config: &Config, key: FingerprintKey, run: u64) -> Self {
        let budget = Budget::new(DECODING_BYTES);
        let context = |tap: &TapConfig| {
            let mut choices = config.http_fields.clone();
            choices.names.extend(tap.openapi.iter().flat_map(|api| api.field_names()));
            Arc::new(Context::new(key, budget.clone(), choices))
        };
        let mut routes = BTreeMap::new();
        for (tap, number) in config.taps.iter().zip(0..) {
            routes.entry(tap.callee.clone()).or_insert_with(|| {
                let alike = config.taps.iter().filter(|other| other.callee == tap.callee);
                let templates = alike.flat_map(|tap| tap.routes.iter().cloned()).collect();
                let first_alias = ROUTE_ALIAS + run % ROUTE_ALIAS + number * ALIASES_PER_CALLEE;
                let namer = Namer::new(first_alias, templates, false);
                Mutex::new(RouteEvidence { namer, requests: 0, settled: BTreeSet::new() })
            });
        }
        let contexts = config.taps.iter().map(context).collect();
        Self { contexts, routes, written: Mutex::default() }
    }

    /// Names a request to `callee`, and adds it to the evidence.
    pub(crate) fn name_route(&self, callee: &str, raw: &RawName) -> Provisional {
        let evidence = &mut *lock(&self.routes[callee]);
        evidence.requests += 1;
        evidence.namer.name(raw, "", evidence.requests)
    }

    /// Notes a route that has no alias, for the list of the stored routes.
    pub(crate) fn note_settled(&self, callee: &str, name: &str) {
        lock(&self.routes[callee]).settled.insert(name.to_owned());
    }

    /// The events for the names that are due. While the recording goes on, only frequent ones are.
    pub(super) fn due(&self, is_last: bool) -> Vec<Event<'static>> {
        let mut methods = BTreeMap::new();
        for (callee, evidence) in &self.routes {
            for (number, route) in lock(evidence).namer.final_names().names {
                let name = OperationId::named(callee.clone(), &single_line(&route.name)).method;
                methods.insert(number, FinalName { name, ..route });
            }
        }
        let written = &mut *lock(&self.written);
        let routes = written.routes.due(methods, is_last);
        written.routes.written.extend(routes.clone());
        let mut due =
            Vec::from_iter(routes.into_iter().map(|(number, name)| (Alias(number), name)));
        for context in &self.contexts {
            let keys = context.fields().final_names(if is_last { 1 } else { FREQUENT });
            due.extend(keys.into_iter().filter(|(alias, _)| written.keys.insert(*alias)));
        }
        due.into_iter().map(|(alias, name)| Event::Name { alias, name }).collect()
    }

    /// The routes as a trace that ends now names them.
    pub(crate) fn stored_routes(&self) -> StoredRoutes {
        let mut stored = StoredRoutes::default();
        for (callee, evidence) in &self.routes {
            let evidence = lock(evidence);
            let mut names = evidence.namer.final_names();
            let proved = names.names.values().map(|route| &*route.name);
            let routes = proved.chain(evidence.settled.iter().map(String::as_str));
            stored.routes.extend(routes.map(|route| (callee.clone(), route.to_owned())));
            stored.hiding_words.append(&mut names.hiding_words);
        }
        stored
    }
}
