//! Flags that several commands share.

use anyhow::{Context, Result};
use seffer_proto::Side;
use seffer_spans::SpanOptions;
use seffer_trace::SampleRate;
use seffer_trace::naming::Template;

/// What is kept of spans.
#[derive(clap::Args)]
pub(crate) struct SpanFlags {
    /// Keep this attribute of spans as an argument of the call; repeat it for several
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    attribute: Vec<String>,
    /// Likewise for one that is known only afterwards, as a field of the reply
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    reply_attribute: Vec<String>,
    /// Store this attribute's values although it is named like a secret or like personal data
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    keep_text: Vec<String>,
    /// Name the paths or destinations that match this by it, such as '/users/{name}/feed'; repeat it for several
    #[arg(long, value_name = "TEMPLATE")]
    route: Vec<Template>,
    /// Keep every segment of a path that does not look like an id, user names included
    #[arg(long)]
    keep_paths: bool,
    /// The share of traces that sampling kept, such as 0.1 or 10%; by default as the spans say
    #[arg(long, value_name = "RATE")]
    sampled: Option<SampleRate>,
}

impl SpanFlags {
    pub(crate) fn options(&self) -> SpanOptions {
        let sides = [(Side::Request, &self.attribute), (Side::Reply, &self.reply_attribute)];
        let keys =
            sides.into_iter().flat_map(|(side, keys)| keys.iter().map(move |key| (side, key)));
        let options = SpanOptions::default()
            .sampled(self.sampled)
            .routes(self.route.clone())
            .keep_paths(self.keep_paths);
        let options =
            keys.fold(options, |options, (side, key)| options.attribute(side, key.trim()));
        self.keep_text.iter().fold(options, |options, key| options.keep_text(key.trim()))
    }
}

/// The token in the environment variable that a flag names. As a flag's own value, every process
/// could read it.
pub(crate) fn token(variable: Option<&str>, flag: &str) -> Result<Option<String>> {
    let read = |name: &str| {
        let token = std::env::var(name).ok().map(|token| token.trim().to_owned());
        // The name is not repeated, as it may be the token itself by mistake.
        token.filter(|token| !token.is_empty()).with_context(|| {
            format!("the environment variable that {flag} names is empty or not set")
        })
    };
    variable.map(read).transpose()
}
