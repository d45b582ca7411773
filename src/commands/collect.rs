//! `seffer collect`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use seffer_agent::{Collected, Collector, CollectorOptions};
use seffer_model::units::count;

use super::import::list_routes;
use crate::console::{self, note, warn};
use crate::files::{Output, OutputKind};
use crate::flags::{self, SpanFlags};
use crate::{runtime, signals};

/// How often the status is drawn.
const TICK: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace to write. One that a collector wrote is continued
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// Take OTLP by gRPC and by HTTP here [default: 127.0.0.1:4317 and 127.0.0.1:4318]
    #[arg(long, value_name = "ADDR")]
    listen: Vec<String>,
    /// Speak TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Require the bearer token that this environment variable holds
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// Begin anew if the trace exists
    #[arg(long)]
    force: bool,
    /// Stop after this long, such as 90s or 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    spans: SpanFlags,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let inputs = args.tls_cert.iter().chain(&args.tls_key);
    Output::claim(&args.output, OutputKind::CollectorTrace, args.force, inputs)?;
    let status_line = console::status_line();
    let line = status_line.clone();
    let options = CollectorOptions {
        listen: args.listen,
        tls: args.tls_cert.zip(args.tls_key),
        token: flags::token(args.token_env.as_deref(), "--token-env")?,
        spans: args.spans.options()?,
        overwrite: args.force,
        warn: Arc::new(move |text| line.suspend(|| warn(text))),
    };
    let name = args.output.display();
    runtime::block_on(async {
        let interruption = signals::interruption()?;
        let collector = Collector::start(&args.output, options).await?;
        for address in collector.addresses() {
            note(format_args!("listening on {address} for OTLP by gRPC and by HTTP"));
        }
        let verb = if collector.is_resumed() { "adding" } else { "collecting" };
        note(format_args!("{verb} to {name}; stop with Ctrl-C"));
        let limit = async {
            let start = Instant::now();
            while let Some(left) =
                args.duration.unwrap_or(Duration::MAX).checked_sub(start.elapsed())
            {
                status_line.set_message(status(&collector.collected()));
                tokio::time::sleep(left.min(TICK)).await;
            }
        };
        tokio::select! { () = interruption => {}, () = limit => {} }
        status_line.finish_and_clear();

        let collected = collector.stop().await;
        collected.warnings.iter().for_each(warn);
        note(format_args!("wrote to {name}: {}", status(&collected)));
        list_routes(collected.routes.iter(), &collected.hiding_words, "--route");
        if collected.spans + collected.refused == 0 {
            warn(
                "nothing arrived; check the senders' OTEL_EXPORTER_OTLP_ENDPOINT, or the agents' --otlp",
            );
        }
        Ok(())
    })
}

fn status(collected: &Collected) -> String {
    let refused = count(collected.refused, "request");
    format!("{}, {refused} refused", count(collected.spans, "span"))
}
