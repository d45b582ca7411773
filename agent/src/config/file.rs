//! A config file as it is written. Values keep their spans, so that an error can name its line.

use std::path::PathBuf;
use std::time::Duration;

use seffer_proto::did_you_mean;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{ConfigError, ConfigText};
use crate::net::Address;
use crate::net::tls::{ListenTls, UpstreamTls};

const TOP_KEYS: &[&str] = &[
    "protos",
    "include",
    "keep_text",
    "ignore",
    "reflection",
    "routes",
    "background",
    "baggage",
    "gate_wait",
    "tap",
    // The testbed reads these from the same file.
    "workload",
    "stub",
    "drive",
    "shapes",
    "replies",
];
const TAP_KEYS: &[&str] = &[
    "listen",
    "upstream",
    "protocol",
    "routes",
    "openapi",
    "stub",
    "listen_tls",
    "upstream_tls",
    "authority",
    "callee",
    "caller",
    "instance",
    "caller_instance",
    "pid",
    "cgroup",
    "one_at_a_time",
    "background",
    "baggage",
    "gate_wait",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConfigFile {
    pub(super) protos: Vec<Spanned<PathBuf>>,
    pub(super) include: Vec<Spanned<PathBuf>>,
    pub(super) reflection: Option<Spanned<bool>>,
    pub(super) keep_text: Vec<Spanned<String>>,
    pub(super) ignore: Vec<Spanned<String>>,
    pub(super) routes: Vec<Spanned<String>>,
    pub(super) background: Vec<Spanned<String>>,
    pub(super) baggage: Option<bool>,
    pub(super) gate_wait: Option<ConfigDuration>,
    pub(super) tap: Vec<TapTable>,
}

#[derive(Deserialize)]
#[serde(expecting = "a [[tap]] table")]
pub(super) struct TapTable {
    pub(super) listen: Spanned<Address>,
    /// A stub has no such key, and gets a placeholder.
    #[serde(default = "no_upstream")]
    pub(super) upstream: Spanned<Address>,
    pub(super) protocol: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) routes: Vec<Spanned<String>>,
    pub(super) openapi: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub(super) stub: bool,
    pub(super) listen_tls: Option<Spanned<ListenTls>>,
    pub(super) upstream_tls: Option<Spanned<UpstreamTls>>,
    pub(super) authority: Option<Spanned<String>>,
    pub(super) callee: Spanned<String>,
    pub(super) caller: Option<Spanned<String>>,
    pub(super) instance: Option<Spanned<String>>,
    pub(super) caller_instance: Option<Spanned<String>>,
    pub(super) pid: Option<Spanned<toml::Value>>,
    pub(super) cgroup: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub(super) one_at_a_time: bool,
    #[serde(default)]
    pub(super) background: Vec<Spanned<String>>,
    pub(super) baggage: Option<bool>,
    pub(super) gate_wait: Option<ConfigDuration>,
}

fn no_upstream() -> Spanned<Address> {
    Spanned::new(0..0, Address::any_loopback_port())
}

/// A positive duration in a config: a text with a unit, such as `"500ms"`, or a number of seconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ConfigDuration(pub Duration);

impl TryFrom<toml::Value> for ConfigDuration {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let duration = match &value {
            toml::Value::String(text) => humantime::parse_duration(text).ok(),
            toml::Value::Integer(seconds) => u64::try_from(*seconds).ok().map(Duration::from_secs),
            toml::Value::Float(seconds) => Duration::try_from_secs_f64(*seconds).ok(),
            _ => None,
        };
        match duration {
            Some(duration) if !duration.is_zero() => Ok(Self(duration)),
            _ => Err(format!("expected a duration such as \"2s\" or \"500ms\", found {value}")),
        }
    }
}

/// Parses a config. Its keys are checked first, which gives better advice than serde's errors do.
pub(super) fn parse(text: &ConfigText) -> Result<ConfigFile, ConfigError> {
    let toml_error = |error| text.toml_error(&error, "this tap");
    let table = DeTable::parse(&text.text).map_err(toml_error)?.into_inner();
    check_keys(text, &table, TOP_KEYS, TAP_KEYS, "move it into a [[tap]] table")?;
    if let Some(taps) = table.get("tap") {
        let DeValue::Array(taps) = taps.get_ref() else {
            return Err(text.error(taps.span(), "begin each tap with [[tap]], in double brackets"));
        };
        for tap in taps.iter().filter_map(|tap| tap.get_ref().as_table()) {
            check_keys(text, tap, TAP_KEYS, TOP_KEYS, "move it above the first [[tap]]")?;
        }
        taps.iter().try_for_each(|tap| check_upstream(text, tap))?;
    }
    let mut file: ConfigFile = toml::from_str(&text.text).map_err(toml_error)?;
    for tap in &mut file.tap {
        tap.listen.get_mut().resolve(text.folder());
        tap.upstream.get_mut().resolve(text.folder());
    }
    Ok(file)
}

/// Requires a tap to have either `upstream` or `stub = true`.
fn check_upstream(text: &ConfigText, tap: &Spanned<DeValue>) -> Result<(), ConfigError> {
    let Some(table) = tap.get_ref().as_table() else { return Ok(()) };
    let is_stub = table.get("stub").is_some_and(|stub| stub.get_ref().as_bool() != Some(false));
    match table.get("upstream") {
        Some(upstream) if is_stub => {
            let cause = "a tap with `stub = true` has no `upstream`; seffer answers";
            Err(text.error(upstream.span(), cause))
        }
        None if !is_stub => Err(text.error(tap.span(), "this tap lacks the key `upstream`")),
        _ => Ok(()),
    }
}

/// Rejects the first key that is not `known`. If it is only `misplaced`, the error gives `advice`.
fn check_keys(
    text: &ConfigText,
    table: &DeTable,
    known: &[&str],
    misplaced: &[&str],
    advice: &str,
) -> Result<(), ConfigError> {
    let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
    let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
    let name = key.get_ref().as_ref();
    let cause = if misplaced.contains(&name) {
        format!("the key `{name}` does not belong here; {advice}")
    } else {
        let all = format!("the keys here are {}", known.join(", "));
        format!("unknown key `{name}`; {}", did_you_mean(name, known, &all))
    };
    Err(text.error(key.span(), cause))
}
