//! The agent's settings: read from TOML, then checked once.

mod address;
mod background;
mod edges;
mod fields;
mod file;
mod replicas;
#[cfg(test)]
mod tests;
mod tls;

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::uri::{Authority, Scheme};
use seffer_proto::{Loaded, Name, Schema, did_you_mean, nearest};
use toml::Spanned;

pub(crate) use self::address::Address;
pub(crate) use self::background::{MethodPattern, is_built_in};
pub use self::edges::{Acceptor, Dialer, Edge};
use self::fields::FieldRule;
pub(crate) use self::fields::FieldRules;
use self::file::{File, Source};
pub use self::file::{Source as ConfigText, Wait};
pub use self::tls::UpstreamTls;
use crate::cpu::CpuSource;
use crate::reflection::Reflector;
use crate::{Error, Options, net};

const DEFAULT_GATE_WAIT: Duration = Duration::from_secs(5);

/// A config or one of its schemas is missing or wrong. The text names the file, line and cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// Checked settings, with their schemas loaded. `docs/recording.md` lists the keys.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) schema: Schema,
    /// If schemas come from the services, the rules to apply to them.
    pub(crate) reflection: Option<FieldRules>,
    pub(crate) taps: Vec<TapConfig>,
    /// What is allowed but may not be meant.
    pub(crate) warnings: Vec<String>,
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct TapConfig {
    /// The file and line of `listen`.
    pub(crate) place: String,
    pub(crate) listen: Address,
    pub(crate) upstream: Address,
    /// It has no upstream until it is [given one](Config::redirect).
    pub(crate) is_stub: bool,
    pub(crate) listen_tls: Option<net::tls::Server>,
    pub(crate) upstream_tls: Option<net::tls::Client>,
    /// Replaces the `:authority` of requests.
    pub(crate) authority: Option<Authority>,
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

/// A component, and its instance if the config names them.
pub(crate) type Replica<'a> = (&'a Name, Option<&'a Name>);

impl Config {
    /// Reads a TOML file and the `.proto` files that it names.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let config = Self::load_any(path)?;
        if config.taps.is_empty() {
            let advice = "add a [[tap]] table with `listen`, `upstream` and `callee`";
            return Err(ConfigError(format!("{}: there is no tap; {advice}", path.display())));
        }
        Ok(config)
    }

    /// Likewise, for a file that need have no tap.
    pub fn load_any(path: &Path) -> Result<Self, ConfigError> {
        let source = Source::read(path)?;
        let file = source.parse()?;
        let mut checker =
            Checker { source, file: &file, warnings: Vec::new(), inputs: vec![path.to_owned()] };
        checker.check_addresses()?;
        replicas::check_instances(&checker.source, &file.tap)?;
        let reflection = checker.reflects()?.then(|| checker.field_rules());
        let schema = if reflection.is_some() { Schema::default() } else { checker.schema()? };
        let shared = checker.patterns(&file.background, &schema)?;
        let taps = file.tap.iter().map(|tap| checker.tap(tap, &shared, &schema));
        Ok(Self {
            taps: taps.collect::<Result<_, _>>()?,
            schema,
            reflection,
            warnings: checker.warnings,
            inputs: checker.inputs,
        })
    }

    /// One tap in front of the component `callee`, with every other setting at its default.
    pub fn single(listen: &str, upstream: &str, callee: &str) -> Result<Self, ConfigError> {
        let address = |text: &str| Address::try_from(text.to_owned()).map_err(ConfigError);
        let (listen, upstream) = (address(listen)?, address(upstream)?);
        if upstream.is_any_port() || listen.receives(&upstream) {
            let cause =
                format!("{upstream} is no upstream for this tap; give the service's own address");
            return Err(ConfigError(cause));
        }
        let tap = TapConfig::plain(listen, upstream, component_name(callee).map_err(ConfigError)?);
        Ok(Self::of_tap(tap))
    }

    fn of_tap(tap: TapConfig) -> Self {
        Self {
            schema: Schema::default(),
            reflection: Some(FieldRules::default()),
            taps: vec![tap],
            warnings: Vec::new(),
            inputs: Vec::new(),
        }
    }

    /// The files that it is made of: its own, the schemas, the certificates and keys, the pid files.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// The fields that a recording would store by value. With reflection, the services must be up.
    pub async fn kept_values(&self, options: &Options) -> Result<Vec<String>, Error> {
        self.warnings.iter().for_each(|warning| (options.warn)(warning));
        match Reflector::new(self, &options.warn) {
            Some(reflector) => reflector.kept_values(&self.taps).await,
            None => Ok(self.schema.kept_values()),
        }
    }
}

impl TapConfig {
    fn plain(listen: Address, upstream: Address, callee: Name) -> Self {
        Self {
            place: "--listen".into(),
            listen,
            upstream,
            is_stub: false,
            listen_tls: None,
            upstream_tls: None,
            authority: None,
            caller: None,
            callee,
            caller_instance: None,
            instance: None,
            cpu: None,
            one_at_a_time: false,
            gate_wait: DEFAULT_GATE_WAIT,
            baggage: true,
            background: Vec::new(),
        }
    }

    pub(crate) fn serving(&self) -> Replica<'_> {
        (&self.callee, self.instance.as_ref())
    }

    pub(crate) fn calling(&self) -> Option<Replica<'_>> {
        Some((self.caller.as_ref()?, self.caller_instance.as_ref()))
    }

    pub(crate) fn upstream_scheme(&self) -> Scheme {
        if self.upstream_tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP }
    }

    /// The `:authority` of the tap's own calls.
    pub(crate) fn upstream_authority(&self) -> &str {
        match &self.authority {
            Some(authority) => authority.as_str(),
            None if self.upstream.path().is_some() => "localhost",
            None => self.upstream.as_str(),
        }
    }
}

fn component_name(text: &str) -> Result<Name, String> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err(format!("{text:?} is no name for a component"));
    }
    Ok(text.into())
}

struct Checker<'a> {
    source: Source<'a>,
    file: &'a File,
    warnings: Vec<String>,
    inputs: Vec<PathBuf>,
}

impl<'a> Checker<'a> {
    fn check_addresses(&self) -> Result<(), ConfigError> {
        let taps = &self.file.tap;
        let listening_at =
            |address| taps.iter().position(|tap| tap.listen.get_ref().receives(address));
        for (index, tap) in taps.iter().enumerate() {
            let (listen, upstream) = (tap.listen.get_ref(), tap.upstream.get_ref());
            if let Some(first) = listening_at(listen).filter(|first| *first < index) {
                let first = self.source.place(taps[first].listen.span());
                let cause = format!(
                    "the tap at {first} listens on {listen} too; give each tap its own port"
                );
                return Err(self.source.error(tap.listen.span(), cause));
            }
            if upstream.is_any_port() && !tap.stub {
                return Err(self
                    .source
                    .error(tap.upstream.span(), "`upstream` needs the service's port, not 0"));
            }
            let hops =
                std::iter::successors(Some(index), |at| listening_at(taps[*at].upstream.get_ref()));
            if hops.skip(1).take(taps.len()).any(|at| at == index) {
                let cause = format!(
                    "{upstream} leads back to this tap; `upstream` is the service's own address"
                );
                return Err(self.source.error(tap.upstream.span(), cause));
            }
        }
        Ok(())
    }

    fn schema(&mut self) -> Result<Schema, ConfigError> {
        let file = self.file;
        let protos: Vec<_> =
            file.protos.iter().map(|entry| self.proto(entry)).collect::<Result<_, _>>()?;
        let mut roots: Vec<_> =
            file.include.iter().map(|entry| self.root(entry)).collect::<Result<_, _>>()?;
        roots.push(self.source.folder().to_owned());
        let Loaded { mut schema, warnings, files, .. } = Schema::load_in_full(&protos, &roots)
            .map_err(|error| ConfigError(error.to_string()))?;
        self.warnings.extend(warnings);
        self.inputs.extend(files);
        if let Some(first) = file.protos.first().filter(|_| schema.methods.is_empty()) {
            self.warn(
                first,
                "these files have no usable service, so messages are recorded by size only",
            );
        }
        let applied = self.field_rules().apply(&mut schema);
        if let Some(misfit) = applied.misfits.into_iter().flatten().next() {
            return Err(ConfigError(misfit));
        }
        self.warnings.extend(applied.notice);
        Ok(schema)
    }

    fn field_rules(&self) -> FieldRules {
        let keep = self.file.keep_text.iter().map(|path| (path, true));
        let all = keep.chain(self.file.ignore.iter().map(|path| (path, false)));
        let rule = |(path, keeps): (&Spanned<String>, bool)| FieldRule {
            place: self.source.place(path.span()),
            path: path.get_ref().clone(),
            keeps,
        };
        FieldRules(all.map(rule).collect())
    }

    fn reflects(&self) -> Result<bool, ConfigError> {
        let has_protos = !self.file.protos.is_empty();
        let asked = self.source.convert(&self.file.reflection, |asked| match asked {
            true if has_protos => Err("reflection is for configs without `protos`".into()),
            _ => Ok(*asked),
        })?;
        Ok(asked.unwrap_or(!has_protos))
    }

    fn proto(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        let is_glob = entry.get_ref().to_string_lossy().contains(['*', '?', '[']);
        if is_glob { Ok(self.source.folder().join(entry.get_ref())) } else { self.existing(entry) }
    }

    fn root(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        match self.existing(entry)? {
            path if path.is_dir() => Ok(path),
            path => {
                Err(self.source.error(entry.span(), format!("{} is not a folder", path.display())))
            }
        }
    }

    fn existing(&self, entry: &Spanned<PathBuf>) -> Result<PathBuf, ConfigError> {
        let path = self.source.folder().join(entry.get_ref());
        if let Err(cause) = path.metadata() {
            let cause = format!(
                "cannot read {}: {cause}; paths are relative to the config",
                path.display()
            );
            return Err(self.source.error(entry.span(), cause));
        }
        Ok(path)
    }

    fn patterns(
        &mut self,
        listed: &[Spanned<String>],
        schema: &Schema,
    ) -> Result<Vec<MethodPattern>, ConfigError> {
        listed.iter().map(|entry| self.pattern(entry, schema)).collect()
    }

    fn pattern(
        &mut self,
        entry: &Spanned<String>,
        schema: &Schema,
    ) -> Result<MethodPattern, ConfigError> {
        let (text, methods) = (entry.get_ref(), || schema.methods.keys());
        let pattern = MethodPattern::parse(text);
        if let Some(component) =
            pattern.component.as_ref().filter(|name| !self.callees().any(|c| c == *name))
        {
            let advice = did_you_mean(component, self.callees(), "leave the prefix out");
            return Err(self
                .source
                .error(entry.span(), format!("no tap has the callee `{component}`; {advice}")));
        }
        if is_built_in(&pattern.service)
            || schema.methods.is_empty()
            || methods().any(|m| pattern.matches(m))
        {
            return Ok(pattern);
        }
        let advice = did_you_mean(text, methods(), "write it as `package.Service/Method`");
        let cause = format!("the schema has no method `{text}`; {advice}");
        // A service that the schema lacks may still be called, and be background traffic.
        let service = MethodPattern::parse(&pattern.service);
        if methods().any(|method| service.matches(method)) {
            return Err(self.source.error(entry.span(), cause));
        }
        self.warn(entry, &cause);
        Ok(pattern)
    }

    fn tap(
        &mut self,
        tap: &file::Tap,
        shared: &[MethodPattern],
        schema: &Schema,
    ) -> Result<TapConfig, ConfigError> {
        let callee = self.component(&tap.callee)?;
        let mut background = [shared, &self.patterns(&tap.background, schema)?].concat();
        background.retain(|pattern| pattern.applies_to(&callee));
        if let Some(caller) = &tap.caller {
            self.warn_of_misspelling(caller, &callee);
        }
        let (source, folder) = (&self.source, self.source.folder());
        let cpu = replicas::cpu_source(source, tap)?;
        if let Some(CpuSource::PidFile(path)) = &cpu {
            self.inputs.push(path.clone());
        }
        self.inputs.extend(tap.listen_tls.iter().flat_map(|tls| tls.get_ref().files(folder)));
        self.inputs.extend(tap.upstream_tls.iter().flat_map(|tls| tls.get_ref().files(folder)));
        Ok(TapConfig {
            place: self.source.place(tap.listen.span()),
            listen: tap.listen.get_ref().clone(),
            upstream: tap.upstream.get_ref().clone(),
            is_stub: tap.stub,
            listen_tls: source.convert(&tap.listen_tls, |tls| tls.load(folder))?,
            upstream_tls: source
                .convert(&tap.upstream_tls, |tls| tls.load(folder, tap.upstream.get_ref()))?,
            authority: source.convert(&tap.authority, |text| {
                text.parse()
                    .map_err(|_| format!("`{text}` is no authority; write host or host:port"))
            })?,
            caller: source.convert(&tap.caller, |name| component_name(name))?,
            callee,
            caller_instance: source.convert(&tap.caller_instance, |name| component_name(name))?,
            instance: source.convert(&tap.instance, |name| component_name(name))?,
            cpu,
            one_at_a_time: tap.one_at_a_time,
            gate_wait: tap
                .gate_wait
                .or(self.file.gate_wait)
                .map_or(DEFAULT_GATE_WAIT, |wait| wait.0),
            baggage: tap.baggage.or(self.file.baggage).unwrap_or(true),
            background,
        })
    }

    fn component(&self, name: &Spanned<String>) -> Result<Name, ConfigError> {
        component_name(name.get_ref()).map_err(|cause| self.source.error(name.span(), cause))
    }

    /// A caller that is no tap's callee has no executions, so its calls are attributed to nothing.
    fn warn_of_misspelling(&mut self, caller: &Spanned<String>, own_callee: &str) {
        let name = caller.get_ref();
        if self.callees().all(|callee| callee != name)
            && let Some(meant) =
                nearest(name, self.callees().filter(|callee| *callee != own_callee))
        {
            self.warn(caller, &format!("no tap has the callee `{name}`; did you mean `{meant}`?"));
        }
    }

    fn callees(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.file.tap.iter().map(|tap| tap.callee.get_ref().as_str())
    }

    fn warn<T>(&mut self, about: &Spanned<T>, text: &str) {
        self.warnings.push(format!("{}: {text}", self.source.place(about.span())));
    }
}
