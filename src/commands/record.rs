//! `seffer record`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use seffer_agent::{Agent, Config, Options, Summary, TapSummary};

use crate::console::{note, warn};
use crate::table::Table;
use crate::units::{count, duration};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with the taps and their .proto files
    config: PathBuf,
    /// The trace to write
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// Replace the trace if it exists
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let config = Config::load(&args.config)?;
    // One thread spends the least CPU on a call, and leaves the other cores to the services.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let recorded = runtime.block_on(record(config, &args));
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    report(&recorded?, &args.output);
    Ok(())
}

async fn record(config: Config, args: &Args) -> Result<Summary> {
    // Before any tap listens, as whoever sees an open port may send a signal at once.
    let interruption = interruption().context("cannot handle signals")?;
    let options = Options::default().overwrite(args.force).on_warning(|text| warn(text));
    let agent = Agent::start(config, &args.output, options).await?;
    for tap in agent.summary().taps {
        note(format_args!("listening on {} for {tap} at {}", tap.listen, tap.upstream));
    }
    note(format_args!("recording to {}; stop with Ctrl-C", args.output.display()));
    interruption.await;
    let open: u64 = agent.summary().taps.iter().map(|tap| tap.counts.open).sum();
    if open > 0 {
        note(format_args!("waiting up to 5 s for {}", count(open, "open call")));
    }
    Ok(agent.stop().await?)
}

#[cfg(unix)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    // With a handler, a limit on file sizes fails a write, and does not kill the taps.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

fn report(summary: &Summary, trace: &Path) {
    let mut table = Table::new(1);
    table.row(["tap", "calls", "errors", "unfinished", "unrecorded"]);
    for tap @ TapSummary { counts, .. } in &summary.taps {
        let figures =
            [counts.calls, counts.errors, counts.open, counts.lost].map(|n| n.to_string());
        table.row([tap.to_string()].into_iter().chain(figures));
    }
    let recorded = summary.taps.iter().map(|tap| tap.counts.calls - tap.counts.lost).sum();
    let (calls, elapsed) = (count(recorded, "call"), duration(summary.elapsed.as_nanos() as u64));
    note(format_args!("\n{table}\nrecorded {calls} in {elapsed} to {}", trace.display()));
    summary.taps.iter().filter(|tap| tap.counts.calls == 0).for_each(warn_of_silence);
}

fn warn_of_silence(tap: &TapSummary) {
    let advice = match tap.counts.piped {
        0 => format!("check that its caller uses this address and not {}", tap.upstream),
        piped => format!(
            "it passed on {} with TLS or HTTP/1, which it cannot read",
            count(piped, "connection")
        ),
    };
    warn(format_args!("the tap {tap} on {} stayed silent; {advice}", tap.listen));
}
