//! Turns a parsed config file into checked settings, and loads the files that it names.

use std::path::PathBuf;
use std::sync::Arc;

use seffer_proto::{LoadedSchema, Name, Protocol, Schema, did_you_mean, nearest};
use seffer_trace::naming::Template;
use toml::Spanned;

use super::fields::{FieldRule, FieldRules, is_in_http};
use super::file::{ConfigFile, TapTable};
use super::{
    Config, ConfigError, ConfigText, DEFAULT_GATE_WAIT, MethodPattern, OpenApi, TapConfig,
    is_built_in, replicas,
};
use crate::cpu::CpuSource;
use crate::net::Endpoint;

pub(super) fn config(text: &ConfigText, file: &ConfigFile) -> Result<Config, ConfigError> {
    let config = Config { inputs: vec![text.path.to_owned()], ..Config::default() };
    let mut validator = Validator { text, file, config };
    validator.check_addresses()?;
    replicas::check_instances(text, &file.tap)?;
    if validator.uses_reflection()? {
        validator.config.reflection = Some(validator.field_rules());
    } else {
        validator.load_schema()?;
    }
    validator.config.http_fields = validator.field_rules().for_http();
    let background = validator.patterns(&file.background)?;
    for tap in &file.tap {
        validator.add_tap(tap, &background)?;
    }
    validator.check_field_rules()?;
    Ok(validator.config)
}

pub(super) fn component_name(text: &str) -> Result<Name, String> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err(format!("{text:?} is no name for a component"));
    }
    Ok(text.into())
}

struct Validator<'a> {
    text: &'a ConfigText<'a>,
    file: &'a ConfigFile,
    /// The settings that have been checked so far.
    config: Config,
}

impl<'a> Validator<'a> {
    /// Rejects two taps on one address, and taps that forward in a circle.
    fn check_addresses(&self) -> Result<(), ConfigError> {
        let taps = &self.file.tap;
        let tap_at = |address| taps.iter().position(|tap| tap.listen.get_ref().receives(address));
        for (index, tap) in taps.iter().enumerate() {
            let listen = tap.listen.get_ref();
            if let Some(first) = tap_at(listen).filter(|first| *first < index) {
                let first = self.text.place(taps[first].listen.span());
                let cause = format!(
                    "the tap at {first} listens on {listen} too; give each tap its own port"
                );
                return Err(self.text.error(tap.listen.span(), cause));
            }
            let upstream = tap.upstream.get_ref();
            if upstream.is_any_port() && !tap.stub {
                let cause = "`upstream` needs the service's port, not 0";
                return Err(self.text.error(tap.upstream.span(), cause));
            }
            let hops =
                std::iter::successors(Some(index), |at| tap_at(taps[*at].upstream.get_ref()));
            if hops.skip(1).take(taps.len()).any(|at| at == index) {
                let cause = format!(
                    "{upstream} leads back to this tap; `upstream` is the service's own address"
                );
                return Err(self.text.error(tap.upstream.span(), cause));
            }
        }
        Ok(())
    }

    fn uses_reflection(&self) -> Result<bool, ConfigError> {
        let has_protos = !self.file.protos.is_empty();
        let Some(setting) = &self.file.reflection else { return Ok(!has_protos) };
        if *setting.get_ref() && has_protos {
            let cause = "reflection is for configs without `protos`";
            return Err(self.text.error(setting.span(), cause));
        }
        Ok(*setting.get_ref())
    }

    fn load_schema(&mut self) -> Result<(), ConfigError> {
        let file = self.file;
        let protos: Vec<_> =
            file.protos.iter().map(|entry| self.proto_path(entry)).collect::<Result<_, _>>()?;
        let mut roots: Vec<_> =
            file.include.iter().map(|entry| self.include_path(entry)).collect::<Result<_, _>>()?;
        roots.push(self.text.folder().to_owned());
        let LoadedSchema { mut schema, warnings, files, .. } =
            Schema::load(&protos, &roots).map_err(|error| ConfigError(error.to_string()))?;
        self.config.warnings.extend(warnings);
        self.config.inputs.extend(files);
        if schema.methods.is_empty()
            && let Some(first) = file.protos.first()
        {
            let text = "these files have no usable service, so messages are recorded by size only";
            self.warn(first, text);
        }
        let report = self.field_rules().apply(&mut schema);
        report.require_all()?;
        self.config.warnings.extend(report.warning);
        self.config.schema = schema;
        Ok(())
    }

    fn field_rules(&self) -> FieldRules {
        let rule = |entry: &Spanned<String>, keeps_text| FieldRule {
            place: self.text.place(entry.span()),
            path: entry.get_ref().clone(),
            keeps_text,
        };
        let kept = self.file.keep_text.iter().map(|entry| rule(entry, true));
        let ignored = self.file.ignore.iter().map(|entry| rule(entry, false));
        FieldRules(kept.chain(ignored).collect())
    }

    fn proto_path(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        let is_glob = entry.get_ref().to_string_lossy().contains(['*', '?', '[']);
        if is_glob { Ok(self.text.folder().join(entry.get_ref())) } else { self.existing(entry) }
    }

    fn include_path(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        let path = self.existing(entry)?;
        if !path.is_dir() {
            let cause = format!("{} is not a folder", path.display());
            return Err(self.text.error(entry.span(), cause));
        }
        Ok(path)
    }

    fn existing(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        let path = self.text.folder().join(entry.get_ref());
        if let Err(cause) = path.metadata() {
            let name = path.display();
            let cause = format!("cannot read {name}: {cause}; paths are relative to the config");
            return Err(self.text.error(entry.span(), cause));
        }
        Ok(path)
    }

    fn patterns(&mut self, list: &[Spanned<String>]) -> Result<Vec<MethodPattern>, ConfigError> {
        list.iter().map(|entry| self.pattern(entry)).collect()
    }

    /// Parses an entry of `background`, and checks it against the taps and the schema.
    fn pattern(&mut self, entry: &Spanned<String>) -> Result<MethodPattern, ConfigError> {
        let pattern = MethodPattern::parse(entry.get_ref());
        if let Some(component) = &pattern.component
            && !self.callees().any(|callee| callee == component)
        {
            let advice = did_you_mean(component, self.callees(), "leave the prefix out");
            let cause = format!("no tap has the callee `{component}`; {advice}");
            return Err(self.text.error(entry.span(), cause));
        }
        let methods = &self.config.schema.methods;
        let is_known = |pattern: &MethodPattern| methods.keys().any(|name| pattern.matches(name));
        if pattern.is_name()
            || is_built_in(&pattern.service)
            || methods.is_empty()
            || is_known(&pattern)
        {
            return Ok(pattern);
        }
        let name = entry.get_ref();
        let advice = did_you_mean(name, methods.keys(), "write it as `package.Service/Method`");
        let cause = format!("the schema has no method `{name}`; {advice}");
        if is_known(&MethodPattern::parse(&pattern.service)) {
            return Err(self.text.error(entry.span(), cause));
        }
        // A service that the schema lacks may still be called, so this is only a warning.
        self.warn(entry, &cause);
        Ok(pattern)
    }

    fn add_tap(&mut self, tap: &TapTable, background: &[MethodPattern]) -> Result<(), ConfigError> {
        let text = self.text;
        let folder = text.folder();
        let callee = component_name(tap.callee.get_ref())
            .map_err(|cause| text.error(tap.callee.span(), cause))?;
        let mut background = [background, &self.patterns(&tap.background)?].concat();
        background.retain(|pattern| pattern.applies_to(&callee));
        if let Some(caller) = &tap.caller {
            self.warn_of_misspelling(caller, &callee);
        }
        let protocol = self.protocol(tap)?;
        let mut routes = self.routes(tap, &background)?;
        let openapi = text.convert(&tap.openapi, |file| {
            let api = OpenApi::read(&folder.join(file))?;
            routes.extend(api.routes()?);
            Ok(Arc::new(api))
        })?;
        let cpu = replicas::cpu_source(text, tap)?;
        let inputs = &mut self.config.inputs;
        if let Some(CpuSource::PidFile(path)) = &cpu {
            inputs.push(path.clone());
        }
        inputs.extend(tap.openapi.iter().map(|file| folder.join(file.get_ref())));
        inputs.extend(tap.listen_tls.iter().flat_map(|tls| tls.get_ref().files(folder)));
        inputs.extend(tap.upstream_tls.iter().flat_map(|tls| tls.get_ref().files(folder)));
        let address = tap.upstream.get_ref();
        let gate_wait = tap.gate_wait.or(self.file.gate_wait);
        self.config.taps.push(TapConfig {
            place: text.place(tap.listen.span()),
            listen: tap.listen.get_ref().clone(),
            listen_tls: text.convert(&tap.listen_tls, |tls| tls.load(folder))?,
            upstream: Endpoint {
                address: address.clone(),
                tls: text.convert(&tap.upstream_tls, |tls| tls.load(folder, address))?,
                authority: text.convert(&tap.authority, |value| {
                    let invalid = |_| format!("`{value}` is no authority; write host or host:port");
                    value.parse().map_err(invalid)
                })?,
            },
            protocol,
            routes,
            openapi,
            is_stub: tap.stub,
            caller: text.convert(&tap.caller, |name| component_name(name))?,
            callee,
            caller_instance: text.convert(&tap.caller_instance, |name| component_name(name))?,
            instance: text.convert(&tap.instance, |name| component_name(name))?,
            cpu,
            one_at_a_time: tap.one_at_a_time,
            gate_wait: gate_wait.map_or(DEFAULT_GATE_WAIT, |wait| wait.0),
            baggage: tap.baggage.or(self.file.baggage).unwrap_or(true),
            background,
        });
        Ok(())
    }

    /// Reads the key `protocol`, and rejects the keys that make no sense with it.
    fn protocol(&self, tap: &TapTable) -> Result<Option<Protocol>, ConfigError> {
        if tap.protocol.is_none() && tap.openapi.is_some() {
            return Ok(Some(Protocol::Http));
        }
        let (Some(key), Some(protocol)) =
            (&tap.protocol, self.text.convert(&tap.protocol, |name| name.parse())?)
        else {
            return Ok(None);
        };
        let is_database = !matches!(protocol, Protocol::Grpc | Protocol::Http);
        let misplaced = [
            ("routes", protocol != Protocol::Http && !tap.routes.is_empty()),
            ("openapi", protocol != Protocol::Http && tap.openapi.is_some()),
            ("authority", is_database && tap.authority.is_some()),
            ("one_at_a_time", is_database && tap.one_at_a_time),
            ("stub", is_database && tap.stub),
        ];
        if let Some((name, _)) = misplaced.into_iter().find(|(_, is_misplaced)| *is_misplaced) {
            let cause = format!("a tap with the protocol \"{protocol}\" cannot have `{name}`");
            return Err(self.text.error(key.span(), cause));
        }
        if protocol == Protocol::Mysql && tap.listen_tls.is_some() != tap.upstream_tls.is_some() {
            let cause = "a tap for MySQL needs both `listen_tls` and `upstream_tls`, or neither";
            return Err(self.text.error(key.span(), cause));
        }
        Ok(Some(protocol))
    }

    /// The routes that are stated for a tap. Those in `background` count too, as they are matched by name.
    fn routes(
        &self,
        tap: &TapTable,
        background: &[MethodPattern],
    ) -> Result<Vec<Template>, ConfigError> {
        let mut routes =
            Vec::from_iter(background.iter().filter_map(|entry| entry.path()?.parse().ok()));
        for entry in tap.routes.iter().chain(&self.file.routes) {
            let route = match entry.get_ref().parse() {
                Ok(_) if !entry.get_ref().starts_with('/') => Err("a route begins with a slash"),
                parsed => parsed,
            };
            routes.push(route.map_err(|cause| self.text.error(entry.span(), cause))?);
        }
        Ok(routes)
    }

    /// Without a gRPC service no schema will come, so a misspelt entry of `ignore` would go unnoticed.
    fn check_field_rules(&self) -> Result<(), ConfigError> {
        let taps = &self.config.taps;
        let mut entries = self.file.keep_text.iter().chain(&self.file.ignore);
        match entries.find(|entry| !is_in_http(entry.get_ref())) {
            Some(entry) if !taps.is_empty() && !taps.iter().any(TapConfig::may_be_grpc) => {
                let cause = format!(
                    "`{entry}` is no field of an HTTP message; begin it with `query.`, `body.` or `path.`"
                );
                Err(self.text.error(entry.span(), cause))
            }
            _ => Ok(()),
        }
    }

    /// Warns if `caller` looks like a misspelt callee. A component that is no tap's callee has no
    /// recorded executions, so its calls could not be attributed.
    fn warn_of_misspelling(&mut self, caller: &Spanned<String>, own_callee: &str) {
        let name = caller.get_ref();
        let others = self.callees().filter(|callee| *callee != own_callee);
        if self.callees().all(|callee| callee != name)
            && let Some(meant) = nearest(name, others)
        {
            self.warn(caller, &format!("no tap has the callee `{name}`; did you mean `{meant}`?"));
        }
    }

    fn callees(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.file.tap.iter().map(|tap| tap.callee.get_ref().as_str())
    }

    fn warn<T>(&mut self, about: &Spanned<T>, warning: &str) {
        self.config.warnings.push(format!("{}: {warning}", self.text.place(about.span())));
    }
}
