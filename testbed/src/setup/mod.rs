//! A config with its workloads and stubs, read and checked.

pub(crate) mod client;
pub(crate) mod ranges;
mod replay;
mod replies;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::inputs::Space;
use bytes::Bytes;
use seffer_agent::{Config, ConfigText, Dialer, Edge};
use seffer_proto::{Name, Schema, did_you_mean};
use serde::Deserialize;
use toml::Spanned;

pub(crate) use client::Client;
pub(crate) use replies::Replies;

use crate::Error;
use client::ClientTable;
use ranges::Fields;
use replies::StubTable;

/// The config of `stub`, `drive` and `explore`. `docs/testbed.md` lists the keys.
pub struct Setup {
    pub(crate) path: PathBuf,
    pub(crate) agent: Config,
    pub(crate) edges: Vec<Edge>,
    pub(crate) schema: Arc<Schema>,
    pub(crate) workloads: Vec<Workload>,
    /// For every method of the schema.
    pub(crate) replies: Vec<Replies>,
    pub(crate) client: Client,
    inputs: Vec<PathBuf>,
    /// What is allowed but may not be meant.
    pub warnings: Vec<String>,
}

/// The requests of one operation.
pub(crate) struct Workload {
    /// Its file and line.
    pub(crate) place: String,
    pub(crate) method: Name,
    /// The position of the tap by which its requests enter, if the config has one.
    pub(crate) tap: Option<usize>,
    pub(crate) weight: f64,
    pub(crate) space: Space,
    /// The bodies to send in place of generated ones.
    pub(crate) replayed: Option<Vec<Bytes>>,
}

/// The keys that the agent leaves alone.
#[derive(Deserialize)]
struct File {
    #[serde(default)]
    workload: Vec<WorkloadTable>,
    #[serde(default)]
    stub: Vec<StubTable>,
    #[serde(default)]
    drive: ClientTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[workload]] table, in double brackets")]
struct WorkloadTable {
    operation: Spanned<String>,
    weight: Option<Spanned<f64>>,
    requests: Option<Spanned<PathBuf>>,
    #[serde(default)]
    fields: Fields,
}

impl Setup {
    /// Reads a config. Without `protos` its schema is `known`, or else asked of the services.
    /// `target` takes the place of the config's.
    ///
    /// # Errors
    /// If anything in it is wrong; the error names the line.
    pub async fn load(
        path: &Path,
        target: Option<&str>,
        known: Option<&Schema>,
    ) -> Result<Self, Error> {
        let (mut agent, text) = (Config::load_any(path)?, ConfigText::read(path)?);
        let (file, edges): (File, _) = (text.deserialize()?, agent.edges());
        let client = file.drive.checked(&text, target)?;
        if agent.schema().is_none() {
            let dialers =
                client.target.iter().chain(edges.iter().filter_map(|edge| edge.upstream.as_ref()));
            let schema = match known {
                Some(known) => known.clone(),
                None => reflect(&text, dialers).await?,
            };
            agent.set_schema(schema)?;
        }
        let schema = Arc::new(agent.schema().cloned().unwrap_or_default());
        let workloads = file.workload.iter().map(|table| table.checked(&text, &schema, &edges));
        let mut inputs = agent.inputs().to_vec();
        inputs.extend(client.tls.iter().flat_map(|tls| tls.files(text.folder())));
        let requests = file.workload.iter().filter_map(|table| table.requests.as_ref());
        inputs.extend(requests.map(|path| text.folder().join(path.get_ref())));
        Ok(Self {
            path: path.to_owned(),
            inputs,
            workloads: workloads.collect::<Result<_, _>>()?,
            replies: replies::of_all_methods(&text, &schema, &file.stub)?,
            warnings: agent.take_warnings(),
            agent,
            edges,
            schema,
            client,
        })
    }

    /// The config, and every file that it names.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Has `drive` send the requests in a file, of which `text` is the content.
    ///
    /// # Errors
    /// Unless there is one workload, and every request fits it.
    pub fn replay(&mut self, file: &Path, content: &[u8]) -> Result<(), Error> {
        let [workload] = &mut self.workloads[..] else {
            return Err(self.fault("--requests needs exactly one [[workload]]; give each of several its own `requests`"));
        };
        workload.replayed = Some(
            replay::bodies(file, content, &self.schema, &workload.method).map_err(Error::Input)?,
        );
        Ok(())
    }

    pub(crate) fn fault(&self, cause: &str) -> Error {
        Error::Input(format!("{}: {cause}", self.path.display()))
    }

    pub(crate) fn need_workloads(&self) -> Result<(), Error> {
        let cause = "there is no workload; add a [[workload]] table with the `operation` to call";
        if self.workloads.is_empty() { Err(self.fault(cause)) } else { Ok(()) }
    }

    pub(crate) fn request_type(&self, method: &str) -> &str {
        self.schema.methods.get(method).map_or("", |shape| &shape.request)
    }
}

impl WorkloadTable {
    fn checked(
        &self,
        text: &ConfigText,
        schema: &Arc<Schema>,
        edges: &[Edge],
    ) -> Result<Workload, Error> {
        let at_operation = |cause| text.error(self.operation.span(), cause);
        let written = self.operation.get_ref();
        let (component, name) =
            written.split_once(':').map_or((None, &**written), |(c, name)| (Some(c), name));
        let method = method(schema, name).map_err(at_operation)?;
        let weight = self.weight.as_ref().map_or(Ok(1.0), |weight| match *weight.get_ref() {
            positive if positive > 0.0 && positive.is_finite() => Ok(positive),
            _ => Err(text.error(weight.span(), "a weight is a number above 0")),
        })?;
        let replayed = self.requests.as_ref().map(|file| {
            let path = text.folder().join(file.get_ref());
            let bodies = match std::fs::read(&path) {
                _ if !self.fields.is_empty() => {
                    Err("give `requests` or `fields`, not both".to_owned())
                }
                Ok(content) => replay::bodies(&path, &content, schema, &method),
                Err(cause) => Err(format!("cannot read {}: {cause}", path.display())),
            };
            bodies.map_err(|cause| text.error(file.span(), cause))
        });
        Ok(Workload {
            place: text.place(self.operation.span()),
            tap: entry(edges, component, &method).map_err(at_operation)?,
            space: ranges::space(
                text,
                schema,
                &schema.methods[&method].request,
                &self.fields,
                None,
            )?,
            replayed: replayed.transpose()?,
            method,
            weight,
        })
    }
}

/// The full name of a method, whose package may be left out.
pub(crate) fn method(schema: &Schema, name: &str) -> Result<Name, String> {
    let name = name.trim_start_matches('/');
    let is_meant =
        |full: &&Name| full.strip_suffix(name).is_some_and(|package| package.ends_with('.'));
    match (
        schema.methods.get_key_value(name),
        &Vec::from_iter(schema.methods.keys().filter(is_meant))[..],
    ) {
        (Some((full, _)), _) | (None, &[full]) => Ok(full.clone()),
        (None, []) => {
            let advice =
                did_you_mean(name, schema.methods.keys(), "write it as `package.Service/Method`");
            Err(format!("the schema has no method `{name}`; {advice}"))
        }
        (None, [first, ..]) => {
            Err(format!("several packages have `{name}`; write it in full, as in `{first}`"))
        }
    }
}

/// The position of the tap without a caller by which calls of `method` enter.
fn entry(edges: &[Edge], component: Option<&str>, method: &str) -> Result<Option<usize>, String> {
    let mut taps = Vec::from_iter((0..edges.len()).filter(|&at| edges[at].caller.is_none()));
    if taps.iter().any(|&at| edges[at].upstream.is_some()) {
        taps.retain(|&at| edges[at].upstream.is_some());
    }
    let service = method.split('/').next().and_then(|service| service.rsplit('.').next());
    match taps[..] {
        [] if component.is_none() => Ok(None),
        [only] if component.is_none() => Ok(Some(only)),
        _ => match taps.iter().find(|&&at| Some(&*edges[at].callee) == component.or(service)) {
            Some(&at) => Ok(Some(at)),
            None => Err(format!(
                "it is unclear by which tap without a `caller` this enters; write `Callee:{method}`"
            )),
        },
    }
}

/// All that the services tell of their schemas.
pub(crate) async fn reflect(
    text: &ConfigText<'_>,
    dialers: impl Iterator<Item = &Dialer>,
) -> Result<Schema, Error> {
    let mut schema = Schema::default();
    for dialer in dialers {
        dialer.reflect().await?.inspect(|more| schema.merge(more));
    }
    match schema.methods.is_empty() {
        true => Err(text
            .fault("no service here offers reflection; list the .proto files in `protos`")
            .into()),
        false => Ok(schema),
    }
}
