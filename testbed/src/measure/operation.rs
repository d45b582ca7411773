//! A gRPC operation as the subject of an experiment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use crate::inputs::{Draft, Space};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_agent::{ConfigText, Dialer, UpstreamTls, Wait};
use seffer_model::Frame;
use seffer_proto::{Name, Schema, Status, Value};
use serde::Deserialize;
use toml::Spanned;

use super::Outcome;
use super::parameters::{Parameters, Point};
use crate::Error;
use crate::grpc::{self, Channel, Head};
use crate::setup::client::{Client, ClientTable, Entry};
use crate::setup::ranges::{self, Fields};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [grpc] table")]
pub(super) struct OperationTable {
    target: Spanned<String>,
    operation: Spanned<String>,
    #[serde(default)]
    protos: Vec<PathBuf>,
    #[serde(default)]
    include: Vec<PathBuf>,
    tls: Option<UpstreamTls>,
    timeout: Option<Wait>,
    #[serde(default)]
    metadata: BTreeMap<Spanned<String>, Entry>,
    #[serde(default)]
    fields: Fields,
}

pub(super) struct Operation {
    dialer: Dialer,
    client: Client,
    schema: Arc<Schema>,
    method: Name,
    /// Its formulas read the parameters.
    space: Space,
    parameters: Vec<Name>,
    /// The files of its schema.
    pub(super) protos: Vec<PathBuf>,
    pub(super) certificates: Vec<PathBuf>,
}

/// An operation, connected.
pub(super) struct Caller<'o> {
    operation: &'o Operation,
    channel: Channel,
    head: Head,
    rng: Pcg64Mcg,
}

impl OperationTable {
    pub(super) async fn checked(
        self,
        text: &ConfigText<'_>,
        parameters: &Parameters,
    ) -> Result<Operation, Error> {
        let Self { target, operation, protos, include, tls, timeout, metadata, fields } = self;
        let mut client =
            ClientTable { target: Some(target), tls, timeout, metadata }.checked(text, None)?;
        let dialer = client.target.take().ok_or_else(|| text.fault("[grpc] needs a `target`"))?;
        let within =
            |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| text.folder().join(path)));
        let (schema, protos) = if protos.is_empty() {
            (crate::setup::reflect(text, [&dialer].into_iter()).await?, Vec::new())
        } else {
            let roots = [within(&include), vec![text.folder().into()]].concat();
            let loaded = Schema::load_in_full(&within(&protos), &roots);
            loaded.map(|loaded| (loaded.schema, loaded.files)).map_err(|error| text.fault(error))?
        };
        let schema = Arc::new(schema);
        let method = crate::setup::method(&schema, operation.get_ref())
            .map_err(|cause| text.error(operation.span(), cause))?;
        let space = ranges::space(
            text,
            &schema,
            &schema.methods[&method].request,
            &fields,
            Some(&|v| parameters.kind(v)),
        )?;
        Ok(Operation {
            protos,
            certificates: client.tls.iter().flat_map(|tls| tls.files(text.folder())).collect(),
            dialer,
            client,
            schema,
            method,
            space,
            parameters: parameters.names().map(Name::from).collect(),
        })
    }
}

impl Operation {
    pub(super) async fn connect(&self, seed: u64) -> Result<Caller<'_>, Error> {
        let (metadata, channel) = (self.client.metadata()?, Channel::connect(&self.dialer).await?);
        let head = channel.head(&self.method, &metadata)?;
        Ok(Caller { operation: self, channel, head, rng: Pcg64Mcg::seed_from_u64(seed) })
    }
}

impl Caller<'_> {
    pub(super) fn reseed(&mut self, seed: u64) {
        self.rng = Pcg64Mcg::seed_from_u64(seed);
    }

    pub(super) async fn run(&mut self, point: &Point) -> Outcome {
        let Operation { client, schema, method, space, parameters, .. } = self.operation;
        let bind = |frame: Frame, (name, value): (&Name, &seffer_proto::Scalar)| {
            frame.with_scalar(name, value.clone())
        };
        let frame = parameters.iter().zip(point).fold(Frame::new(Arc::new(Value::Unset)), bind);
        let request = space.draw(&Draft::new(self.rng.random()), Some(&frame));
        let body = grpc::fill(schema, &schema.methods[method].request, &request, &mut self.rng);
        let began = Instant::now();
        match self.channel.call(&self.head, body, client.timeout).await {
            ending if ending.status == Status::OK => Ok(began.elapsed().as_secs_f64()),
            ending => Err(format!("{} {}", ending.status, ending.message).trim_end().to_owned()),
        }
    }
}
