//! Reads and checks a config with workloads and stubs.

pub(crate) mod client;
pub(crate) mod ranges;
mod replay;
mod replies;
pub(crate) mod routes;
mod stubs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use rand_pcg::Pcg64Mcg;
use seffer_agent::{Config, ConfigError, ConfigText, Endpoint, TapInfo};
use seffer_proto::route::RequestLine;
use seffer_proto::{Name, Protocol, Schema, Value, did_you_mean};
use serde::Deserialize;
use toml::Spanned;

use crate::inputs::{MessageSpace, StubSpec, recorded};
use crate::{Error, grpc, http};
use client::{ClientConfig, ClientTable};
use ranges::{Defaults, Fields};
use replies::RecordedCalls;
use routes::Routes;
use stubs::StubTable;

/// The config of the commands `stub`, `drive` and `explore`.
pub struct Setup {
    pub(crate) path: PathBuf,
    /// The config of the taps.
    pub agent: Config,
    pub(crate) edges: Vec<TapInfo>,
    pub(crate) schema: Arc<Schema>,
    pub(crate) workloads: Vec<Workload>,
    /// Every method of the schema has one, with or without a `[[stub]]` table.
    pub(crate) stubs: Vec<StubSpec>,
    pub(crate) client: ClientConfig,
    /// The config's own path, and that of every file that it names.
    pub inputs: Vec<PathBuf>,
    /// Warnings about settings that are allowed but may not be meant.
    pub warnings: Vec<String>,
}

/// The requests of one operation.
pub(crate) struct Workload {
    /// The file and line of its table.
    place: String,
    pub(crate) method: Name,
    /// The position of the tap by which its requests enter, if the config has one.
    pub(crate) tap: Option<usize>,
    pub(crate) weight: f64,
    pub(crate) space: MessageSpace,
    /// Whether the body of an HTTP request is a form.
    is_form: bool,
    /// The bodies to send in place of generated ones.
    pub(crate) replayed: Option<Vec<Bytes>>,
}

/// The tables of a config that the agent leaves alone.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    workload: Vec<WorkloadTable>,
    stub: Vec<StubTable>,
    drive: ClientTable,
    shapes: Option<Spanned<PathBuf>>,
    replies: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[workload]] table, in double brackets")]
struct WorkloadTable {
    operation: Spanned<String>,
    weight: Option<Spanned<f64>>,
    requests: Option<Spanned<PathBuf>>,
    form: Option<bool>,
    #[serde(default)]
    fields: Fields,
}

impl Setup {
    /// Reads a config. If it has no `protos`, the schema is `known`, or else the services are asked
    /// for it. `target` overrides the config's own. An error names the line.
    pub async fn load(
        path: &Path,
        target: Option<&str>,
        known: Option<&Schema>,
    ) -> Result<Self, Error> {
        let mut agent = Config::load_allowing_no_tap(path)?;
        let text = ConfigText::read(path)?;
        let tables: Tables = text.deserialize()?;
        let edges = agent.tap_infos();
        let client = tables.drive.resolve(&text, target)?;
        let traces = Vec::from_iter(tables.shapes.iter().chain(&tables.replies));
        let routes = Routes::load(&text, &edges, &traces, known)?;
        if agent.schema().is_none() {
            let calls_grpc = tables.workload.iter().any(|table| !table.is_route());
            let grpc_edges = edges
                .iter()
                .filter(|edge| may_be_grpc(edge) && (calls_grpc || !routes.describe(&edge.callee)));
            let upstreams = grpc_edges.clone().filter_map(|edge| edge.upstream.as_ref());
            let has_routes = !routes.schema.methods.is_empty();
            let needs_grpc = grpc_edges.count() > 0 || edges.is_empty() && !has_routes;
            let target = if has_routes { None } else { client.target.as_ref() };
            agent.set_schema(match known {
                Some(known) => http::split(known).0,
                None if needs_grpc => reflect(&text, target.into_iter().chain(upstreams)).await?,
                None => Schema::default(),
            })?;
        }
        for (method, route) in http::routes(&routes.schema) {
            for (tap, edge) in edges.iter().enumerate() {
                if routes::belongs_to(method, &edge.callee)
                    && let Ok(route) = route.path.parse()
                {
                    agent.add_route(tap, route);
                }
            }
        }
        let mut schema = agent.schema().cloned().unwrap_or_default();
        schema.merge(&routes.schema);
        let schema = Arc::new(schema);
        let read = |trace: &Spanned<PathBuf>| {
            let calls = RecordedCalls::read(&text.folder().join(trace.get_ref()));
            calls.map_err(|cause| text.error(trace.span(), cause))
        };
        let recorded = traces.last().copied().map(read).transpose()?.unwrap_or_default();
        let resolve =
            |table: &WorkloadTable| table.resolve(&text, &schema, &edges, &routes, &recorded);
        let workloads = tables.workload.iter().map(resolve).collect::<Result<_, _>>()?;
        let stubs =
            stubs::for_all_methods(&text, &schema, &tables.stub, &recorded, &routes.bounds)?;
        let mut inputs = [agent.inputs(), &client.certificates].concat();
        let requests = tables.workload.iter().filter_map(|table| table.requests.as_ref());
        inputs.extend(requests.chain(traces).map(|path| text.folder().join(path.get_ref())));
        let mut warnings = agent.take_warnings();
        if let Some(trace) = &tables.replies
            && schema.methods.keys().all(|method| recorded.of(method).is_empty())
        {
            let place = text.place(trace.span());
            warnings.push(format!("{place}: the trace has no successful call of any known method"));
        }
        Ok(Self {
            path: path.into(),
            agent,
            edges,
            schema,
            workloads,
            stubs,
            client,
            inputs,
            warnings,
        })
    }

    /// Makes the workload replay the requests in the file at `path`. `-` is standard input.
    ///
    /// # Errors
    /// Unless there is exactly one workload, and every request fits it.
    pub fn replay(&mut self, path: &Path) -> Result<(), Error> {
        let [workload] = &mut self.workloads[..] else {
            let advice = "give each of several its own `requests`";
            return Err(self.error(&format!("--requests needs exactly one [[workload]]; {advice}")));
        };
        let read = if path == "-" { replay::read_stdin } else { replay::read_file };
        workload.replayed = Some(read(path, &self.schema, workload)?);
        Ok(())
    }

    pub(crate) fn error(&self, cause: &str) -> Error {
        Error::Other(format!("{}: {cause}", self.path.display()))
    }

    pub(crate) fn require_workloads(&self) -> Result<(), Error> {
        let cause = "there is no workload; add a [[workload]] table with the `operation` to call";
        if self.workloads.is_empty() { Err(self.error(cause)) } else { Ok(()) }
    }
}

impl Workload {
    /// What its requests have in common, if they are in HTTP.
    pub(crate) fn template(&self) -> Option<http::Template<'_>> {
        Some(http::Template { route: http::route(&self.method)?, is_form: self.is_form })
    }

    /// Makes a request that has the characterisation `value` and random content.
    pub(crate) fn encode(&self, schema: &Schema, value: &Value, rng: &mut Pcg64Mcg) -> Bytes {
        match self.template() {
            Some(template) => template.generate(schema, &self.space.message, value, rng).to_bytes(),
            None => grpc::encode(schema, &self.space.message, value, rng),
        }
    }

    pub(crate) fn error(&self, cause: &str) -> Error {
        Error::Other(format!("{}: {cause}", self.place))
    }
}

impl WorkloadTable {
    fn is_route(&self) -> bool {
        RequestLine::parse(split_component(self.operation.get_ref()).1).is_some()
    }

    fn resolve(
        &self,
        text: &ConfigText,
        schema: &Arc<Schema>,
        edges: &[TapInfo],
        routes: &Routes,
        recorded: &RecordedCalls,
    ) -> Result<Workload, ConfigError> {
        let blame = |cause| text.error(self.operation.span(), cause);
        let (component, name) = split_component(self.operation.get_ref());
        let entries = edges.iter().filter(|edge| edge.caller.is_none()).map(|edge| &edge.callee);
        let entries =
            Vec::from_iter(entries.filter(|callee| component.is_none_or(|it| *it == ***callee)));
        let method = find_operation(schema, name, &entries).map_err(blame)?;
        let request_type = &schema.methods[&method].request;
        let weight = self.weight.clone().unwrap_or(Spanned::new(0..0, 1.0));
        if *weight.get_ref() <= 0.0 || !weight.get_ref().is_finite() {
            return Err(text.error(weight.span(), "a weight is a number above 0"));
        }
        let tap = entry_tap(edges, component, &method).map_err(blame)?;
        let rules = recorded::id_lengths(schema, request_type, recorded.of(&method));
        let defaults = Defaults { rules, bounds: Some(&routes.bounds) };
        let space =
            ranges::message_space(text, schema, request_type, &self.fields, defaults, None)?;
        let mut workload = Workload {
            place: text.place(self.operation.span()),
            is_form: self.form.unwrap_or(routes.forms.contains(&method)),
            method,
            tap,
            weight: weight.into_inner(),
            space,
            replayed: None,
        };
        if let Some(file) = &self.requests {
            if !self.fields.is_empty() {
                return Err(text.error(file.span(), "give `requests` or `fields`, not both"));
            }
            let bodies = replay::read_file(&text.folder().join(file.get_ref()), schema, &workload);
            workload.replayed = Some(bodies.map_err(|cause| text.error(file.span(), cause))?);
        }
        Ok(workload)
    }
}

/// Whether a tap's service is taken for one of gRPC, as it is unless the config says otherwise.
pub(crate) fn may_be_grpc(edge: &TapInfo) -> bool {
    matches!(edge.protocol, None | Some(Protocol::Grpc))
}

/// Splits `Component:` off an operation. A route may have colons of its own.
fn split_component(operation: &str) -> (Option<&str>, &str) {
    match operation.split_once(':') {
        Some((component, name))
            if RequestLine::parse(operation).is_none() && http::route(operation).is_none() =>
        {
            (Some(component), name)
        }
        _ => (None, operation),
    }
}

/// Finds a method, or else a route of one of the `components`, or of any if there are none.
fn find_operation(schema: &Schema, name: &str, components: &[&Name]) -> Result<Name, String> {
    match RequestLine::parse(name) {
        Some(request) => routes::find(schema, request, components),
        None => find_method(schema, name),
    }
}

/// Finds the full name of a method whose package may be left out.
pub(crate) fn find_method(schema: &Schema, name: &str) -> Result<Name, String> {
    let name = name.trim_start_matches('/');
    if schema.methods.contains_key(name) {
        return Ok(name.into());
    }
    let methods = schema.methods.keys();
    let suffix = format!(".{name}");
    match methods.clone().filter(|full| full.ends_with(&suffix)).collect::<Vec<_>>()[..] {
        [full] => Ok(full.clone()),
        [] => {
            let advice = did_you_mean(name, methods, "write it as `package.Service/Method`");
            Err(format!("the schema has no method `{name}`; {advice}"))
        }
        [first, ..] => {
            Err(format!("several packages have `{name}`; write it in full, as in `{first}`"))
        }
    }
}

/// Whether both the request and the reply of `method` are streams.
pub(crate) fn is_bidirectional(schema: &Schema, method: &str) -> bool {
    let types = schema.methods.get(method);
    types.is_some_and(|types| schema.is_stream(&types.request) && schema.is_stream(&types.reply))
}

/// Finds the position of the tap by which calls of `method` enter. That is a tap without a caller,
/// and a real service is preferred to a stub. Among several, the callee's name decides.
fn entry_tap(
    edges: &[TapInfo],
    component: Option<&str>,
    method: &str,
) -> Result<Option<usize>, String> {
    let mut taps: Vec<_> = (0..edges.len()).filter(|&tap| edges[tap].caller.is_none()).collect();
    if taps.iter().any(|&tap| edges[tap].upstream.is_some()) {
        taps.retain(|&tap| edges[tap].upstream.is_some());
    }
    if component.is_none() && taps.len() <= 1 {
        return Ok(taps.pop());
    }
    let service = method.split('/').next().and_then(|service| service.rsplit('.').next());
    let is_meant = |callee: &Name| {
        Some(&**callee) == component.or(service) || routes::belongs_to(method, callee)
    };
    let tap = taps.into_iter().find(|&tap| is_meant(&edges[tap].callee));
    let unclear = "it is unclear by which tap without a `caller` this enters";
    tap.map(Some).ok_or_else(|| format!("{unclear}; write `Callee:{method}`"))
}

/// Asks the services for their schemas by gRPC reflection, and merges the answers.
pub(crate) async fn reflect(
    text: &ConfigText<'_>,
    dialers: impl IntoIterator<Item = &Endpoint>,
) -> Result<Schema, Error> {
    let mut schema = Schema::default();
    for endpoint in dialers {
        schema.merge(&endpoint.reflect().await?.unwrap_or_default());
    }
    if schema.methods.is_empty() {
        let cause = "no service here offers reflection; list the .proto files in `protos`, or set `protocol = \"http\"`";
        return Err(text.file_error(cause).into());
    }
    Ok(schema)
}
