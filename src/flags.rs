//! Flags that several commands share.

use anyhow::{Result, ensure};
use seffer_proto::FingerprintKey;
use seffer_proto::Side;
use seffer_spans::SpanOptions;
use seffer_trace::SampleRate;
use seffer_trace::naming::Template;

/// The flags that decide what is kept of spans.
#[derive(clap::Args)]
pub(crate) struct SpanFlags {
    /// Keep this attribute of spans as a field of the request; repeat it for several
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    attribute: Vec<String>,
    /// Keep this attribute as a field of the reply, for values that are known only after the call
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    reply_attribute: Vec<String>,
    /// Store this attribute's values although it is named like a secret or like personal data
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    keep_text: Vec<String>,
    /// Group the paths or destinations that match this template, such as '/users/{name}/feed'; repeat it for several
    #[arg(long, value_name = "TEMPLATE")]
    route: Vec<Template>,
    /// Keep every segment of a path that does not look like an id, user names included
    #[arg(long)]
    keep_paths: bool,
    /// The share of traces that sampling kept, such as 0.1 or 10%; by default, the share that the spans state
    #[arg(long, value_name = "RATE", value_parser = parse_sample_rate)]
    sampled: Option<SampleRate>,
}

impl SpanFlags {
    pub(crate) fn options(&self) -> Result<SpanOptions> {
        let mut options = SpanOptions::default();
        options.fingerprint_key =
            Some(shared_fingerprint_key()?.unwrap_or_else(FingerprintKey::random));
        options.sampled = self.sampled;
        options.routes = self.route.clone();
        options.keeps_paths = self.keep_paths;
        for (side, keys) in [(Side::Request, &self.attribute), (Side::Reply, &self.reply_attribute)]
        {
            options = keys.iter().fold(options, |options, key| options.attribute(side, key.trim()));
        }
        Ok(self.keep_text.iter().fold(options, |options, key| options.keep_text(key.trim())))
    }
}

/// Parses a positive share such as `0.2` or `20%`, which may be above 1.
pub(crate) fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest, 100.0));
    match number.trim().parse::<f64>() {
        Ok(number) if number > 0.0 && number.is_finite() => Ok(number / whole),
        _ => Err("expected a share such as 0.2 or 20%"),
    }
}

pub(crate) fn parse_sample_rate(text: &str) -> Result<SampleRate, &'static str> {
    let rate = parse_share(text).ok().and_then(SampleRate::new);
    rate.ok_or("expected a share above 0 and up to 1, such as 0.1 or 10%")
}

/// Reads a token from the environment variable that `flag` names. The flag does not take the token
/// itself, as every process can read command lines.
pub(crate) fn token(variable: Option<&str>, flag: &str) -> Result<Option<String>> {
    let Some(variable) = variable else { return Ok(None) };
    let token = std::env::var(variable).unwrap_or_default().trim().to_owned();
    // The message leaves the variable's name out, as the user may have given the token by mistake.
    ensure!(!token.is_empty(), "the environment variable that {flag} names is empty or not set");
    Ok(Some(token))
}

/// The key that recorders share through the environment, if it is set.
pub(crate) fn shared_fingerprint_key() -> Result<Option<FingerprintKey>> {
    const VARIABLE: &str = "SEFFER_FINGERPRINT_KEY";
    // A trace lets a guess at the secret be tested, so the secret must be too long to guess.
    const MIN_BYTES: usize = 16;
    let Some(secret) = std::env::var_os(VARIABLE) else { return Ok(None) };
    let secret = secret.as_encoded_bytes().trim_ascii();
    ensure!(
        secret.len() >= MIN_BYTES,
        "{VARIABLE} needs at least {MIN_BYTES} random characters, such as `openssl rand -hex 16` gives"
    );
    Ok(Some(FingerprintKey::from_secret(secret)))
}
