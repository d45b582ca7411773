//! Times one gRPC call for each run of an experiment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use seffer_agent::{ConfigDuration, ConfigText, UpstreamTls};
use seffer_model::Frame;
use seffer_proto::{Name, Schema, Value, Variable};
use serde::Deserialize;
use toml::Spanned;

use super::Measurement;
use super::parameters::{Parameters, Point};
use crate::Error;
use crate::channel::{Channel, RequestHead};
use crate::grpc;
use crate::inputs::{MessageSpace, Sampler};
use crate::setup::client::{ClientConfig, ClientTable, MetadataValue};
use crate::setup::ranges::{Fields, message_space};
use crate::setup::{find_method, reflect};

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
    timeout: Option<ConfigDuration>,
    #[serde(default)]
    metadata: BTreeMap<Spanned<String>, MetadataValue>,
    #[serde(default)]
    fields: Fields,
}

pub(super) struct Operation {
    pub(super) client: ClientConfig,
    schema: Arc<Schema>,
    /// The files that the schema was read from.
    pub(super) protos: Vec<PathBuf>,
    method: Name,
    /// The formulas in its ranges read the parameters.
    space: MessageSpace,
    parameters: Vec<Name>,
}

pub(super) struct Connection<'o> {
    operation: &'o Operation,
    channel: Channel,
    head: RequestHead,
}

impl OperationTable {
    pub(super) async fn resolve(
        self,
        text: &ConfigText<'_>,
        parameters: &Parameters,
    ) -> Result<Operation, Error> {
        let Self { target, operation, protos, include, tls, timeout, metadata, fields } = self;
        let client = ClientTable { target: Some(target), tls, timeout, metadata };
        let client = client.resolve(text, None)?;
        let locate = |paths: &[PathBuf]| paths.iter().map(|p| text.folder().join(p)).collect();
        let (schema, protos) = if protos.is_empty() {
            (Arc::new(reflect(text, &client.target).await?), Vec::new())
        } else {
            let roots: Vec<_> = [locate(&include), vec![text.folder().into()]].concat();
            let loaded = Schema::load(&locate(&protos), &roots).map_err(|e| text.file_error(e))?;
            (Arc::new(loaded.schema), loaded.files)
        };
        let method = find_method(&schema, operation.get_ref());
        let method = method.map_err(|cause| text.error(operation.span(), cause))?;
        let lookup = |variable: &Variable| parameters.kind(variable);
        let request = &schema.methods[&method].request;
        let space =
            message_space(text, &schema, request, &fields, Default::default(), Some(&lookup))?;
        let parameters = parameters.names().map(Name::from).collect();
        Ok(Operation { client, schema, protos, method, space, parameters })
    }
}

impl Operation {
    pub(super) async fn connect(&self) -> Result<Connection<'_>, Error> {
        let metadata = self.client.metadata()?;
        let target = self.client.target.as_ref().expect("a [grpc] table has a target");
        let channel = Channel::connect(target, &self.method).await?;
        Ok(Connection { operation: self, head: channel.head(&self.method, &metadata)?, channel })
    }
}

impl Connection<'_> {
    pub(super) async fn run(&self, point: &Point, rng: &mut Pcg64Mcg) -> Measurement {
        let Operation { client, schema, space, parameters, .. } = self.operation;
        let mut frame = Frame::new(Arc::new(Value::Unset));
        for (name, value) in parameters.iter().zip(point) {
            frame = frame.with_scalar(name, value.clone());
        }
        let request = space.draw(&Sampler::uniform(rng.random()), Some(&frame));
        let body = grpc::encode(schema, &space.message, &request, rng);
        let began = Instant::now();
        let result = self.channel.call(&self.head, body, client.timeout).await;
        if !result.status.is_ok() {
            return Err(format!("{} {}", result.status, result.message).trim_end().to_owned());
        }
        Ok(began.elapsed().as_secs_f64())
    }
}
