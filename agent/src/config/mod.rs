//! The agent's settings. They are parsed from TOML (`file`), and then checked once (`validate`).

mod background;
mod fields;
mod file;
mod openapi;
mod replicas;
#[cfg(test)]
mod tests;
mod text;
mod validate;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use seffer_proto::{Name, Protocol, Schema};
use seffer_trace::naming::{FieldChoices, Template};

pub(crate) use self::background::{MethodPattern, is_built_in};
pub(crate) use self::fields::FieldRules;
pub use self::file::ConfigDuration;
pub use self::openapi::OpenApi;
pub use self::text::{ConfigError, ConfigText};
use crate::Error;
use crate::cpu::CpuSource;
use crate::net::{Acceptor, Address, Endpoint, tls};

const DEFAULT_GATE_WAIT: Duration = Duration::from_secs(5);

/// Checked settings, with their schemas loaded. `docs/recording.md` lists the keys.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) schema: Schema,
    /// The rules for schemas that come by reflection. None if the config does not use reflection.
    pub(crate) reflection: Option<FieldRules>,
    /// The fields of HTTP messages that `keep_text` and `ignore` list.
    pub(crate) http_fields: FieldChoices,
    pub(crate) taps: Vec<TapConfig>,
    /// Warnings about settings that are allowed, but probably not meant.
    pub(crate) warnings: Vec<String>,
    inputs: Vec<PathBuf>,
}

/// The checked settings of one `[[tap]]` table.
#[derive(Clone, Debug)]
pub(crate) struct TapConfig {
    /// The file and line of `listen`, for messages.
    pub(crate) place: String,
    pub(crate) listen: Address,
    pub(crate) listen_tls: Option<tls::Server>,
    pub(crate) upstream: Endpoint,
    /// None if the tap records gRPC and HTTP alike.
    pub(crate) protocol: Option<Protocol>,
    /// The routes of HTTP that are known in advance.
    pub(crate) routes: Vec<Template>,
    pub(crate) openapi: Option<Arc<OpenApi>>,
    /// If true, `upstream` is a placeholder until [`Config::redirect`] replaces it.
    pub(crate) is_stub: bool,
    pub(crate) caller: Option<Name>,
    pub(crate) callee: Name,
    pub(crate) caller_instance: Option<Name>,
    pub(crate) instance: Option<Name>,
    /// Where the callee's CPU time is read.
    pub(crate) cpu: Option<CpuSource>,
    pub(crate) one_at_a_time: bool,
    pub(crate) gate_wait: Duration,
    pub(crate) baggage: bool,
    pub(crate) background: Vec<MethodPattern>,
}

/// The two ends of a tap, for code that calls the tap or serves behind it.
#[derive(Clone, Debug)]
pub struct TapInfo {
    /// The file and line of the tap's `listen` key.
    pub place: String,
    /// The calling component, or none for calls from outside.
    pub caller: Option<Name>,
    /// The called component.
    pub callee: Name,
    /// The address that the tap listens on, unless the system is to choose the port.
    pub listen: Option<String>,
    /// What the tap reads, or none if that is gRPC and HTTP alike.
    pub protocol: Option<Protocol>,
    /// The description of the service, if the config names one.
    pub openapi: Option<Arc<OpenApi>>,
    /// Whether callers must use TLS.
    pub has_tls: bool,
    /// The server behind the tap, or none for a stub.
    pub upstream: Option<Endpoint>,
}

/// A component, with the name of its instance if the config gives one.
pub(crate) type Replica<'a> = (&'a Name, Option<&'a Name>);

impl Config {
    /// Reads a TOML file and the `.proto` files that it names. The file must have a tap.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let config = Self::load_allowing_no_tap(path)?;
        if config.taps.is_empty() {
            let advice = "add a [[tap]] table with `listen`, `upstream` and `callee`";
            return Err(ConfigError(format!("{}: there is no tap; {advice}", path.display())));
        }
        Ok(config)
    }

    /// Works like [`Self::load`], but also accepts a file without a tap.
    pub fn load_allowing_no_tap(path: &Path) -> Result<Self, ConfigError> {
        let text = ConfigText::read(path)?;
        validate::config(&text, &file::parse(&text)?)
    }

    /// One tap in front of the component `callee`, with every other setting at its default.
    pub fn single(listen: &str, upstream: &str, callee: &str) -> Result<Self, ConfigError> {
        let listen = Address::try_from(listen.to_owned()).map_err(ConfigError)?;
        let address = Address::try_from(upstream.to_owned()).map_err(ConfigError)?;
        if address.is_any_port() || listen.receives(&address) {
            let cause =
                format!("{address} is no upstream for this tap; give the service's own address");
            return Err(ConfigError(cause));
        }
        let tap = TapConfig {
            place: "--listen".into(),
            listen,
            listen_tls: None,
            upstream: Endpoint { address, tls: None, authority: None },
            protocol: None,
            routes: Vec::new(),
            openapi: None,
            is_stub: false,
            caller: None,
            callee: validate::component_name(callee).map_err(ConfigError)?,
            caller_instance: None,
            instance: None,
            cpu: None,
            one_at_a_time: false,
            gate_wait: DEFAULT_GATE_WAIT,
            baggage: true,
            background: Vec::new(),
        };
        Ok(Self { reflection: Some(FieldRules::default()), taps: vec![tap], ..Self::default() })
    }

    /// Makes all taps read this protocol.
    #[must_use]
    pub fn with_protocol(mut self, protocol: Option<Protocol>) -> Self {
        for tap in &mut self.taps {
            tap.protocol = protocol;
        }
        self
    }

    /// All files that the config depends on: itself, schemas, certificates, keys and pid files.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// The ends of each tap, in the config's order.
    pub fn tap_infos(&self) -> Vec<TapInfo> {
        let edge = |tap: &TapConfig| TapInfo {
            place: tap.place.clone(),
            caller: tap.caller.clone(),
            callee: tap.callee.clone(),
            listen: (!tap.listen.is_any_port()).then(|| tap.listen.to_string()),
            protocol: tap.protocol,
            openapi: tap.openapi.clone(),
            has_tls: tap.listen_tls.is_some(),
            upstream: (!tap.is_stub).then(|| tap.upstream.clone()),
        };
        self.taps.iter().map(edge).collect()
    }

    /// The schema of the config's `protos`, or none if schemas are to come by reflection.
    pub fn schema(&self) -> Option<&Schema> {
        self.reflection.is_none().then_some(&self.schema)
    }

    /// Removes the warnings about the config, which an agent would otherwise give when it starts.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Makes the taps record with `schema`. If it replaces reflection, `keep_text` and `ignore`
    /// are applied to it.
    pub fn set_schema(&mut self, schema: Schema) -> Result<(), ConfigError> {
        self.schema = schema;
        if let Some(rules) = self.reflection.take() {
            rules.apply(&mut self.schema).require_all()?;
        }
        Ok(())
    }

    /// Makes the tap with this index name the requests that match `route` by it.
    pub fn add_route(&mut self, tap: usize, route: Template) {
        self.taps[tap].routes.push(route);
    }

    /// Makes the taps keep the text of a field of HTTP messages, such as `query.sort`.
    pub fn keep_http_text(&mut self, path: String) {
        self.http_fields.kept.push(path);
    }

    /// Listens on the address of the tap with this index, and with its TLS settings.
    pub async fn listen(&self, tap: usize) -> Result<Acceptor, Error> {
        let tap = &self.taps[tap];
        Acceptor::bind(&tap.listen, tap.listen_tls.clone(), &tap.place).await
    }

    /// Listens on a free loopback port, and makes that the upstream of the tap with this index.
    pub async fn redirect(&mut self, tap: usize) -> Result<Acceptor, Error> {
        let tap = &mut self.taps[tap];
        let acceptor = Acceptor::bind(&Address::any_loopback_port(), None, &tap.place).await?;
        tap.upstream.address = acceptor.address.clone();
        tap.upstream.tls = None;
        tap.is_stub = false;
        Ok(acceptor)
    }

    /// Makes the tap with this index listen on a free loopback port, without TLS.
    pub fn listen_on_loopback(&mut self, tap: usize) {
        self.taps[tap].listen = Address::any_loopback_port();
        self.taps[tap].listen_tls = None;
    }
}

impl TapConfig {
    pub(crate) fn may_be_grpc(&self) -> bool {
        matches!(self.protocol, None | Some(Protocol::Grpc))
    }

    pub(crate) fn callee_replica(&self) -> Replica<'_> {
        (&self.callee, self.instance.as_ref())
    }

    pub(crate) fn caller_replica(&self) -> Option<Replica<'_>> {
        Some((self.caller.as_ref()?, self.caller_instance.as_ref()))
    }
}
