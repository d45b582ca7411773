//! `seffer inspect`.

mod json;
mod ranges;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use seffer_proto::printable;
use seffer_trace::{Entry, Gap, Reader};

use self::summary::Summary;
use crate::console::{self, warn};
use seffer_model::units::{count, duration};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A trace that `record`, `import` or `collect` wrote
    trace: PathBuf,
    /// Print a JSON line per call, in the order of their ends, with all that is stored of it
    #[arg(long)]
    calls: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let opening = console::spinner("opening");
    let mut reader = seffer_spans::open(&[&args.trace])?;
    drop(opening);
    // A list of calls shows its own progress.
    let bar =
        (!args.calls).then(|| console::byte_progress(reader.length()).with_message("reading"));
    let mut out = console::results();
    let mut summary = Summary::default();
    let mut has_calls = false;
    while let Some(entry) = reader.next() {
        let entry = entry?;
        if let Some(bar) = &bar {
            bar.set_position(Reader::position(&reader));
        }
        has_calls |= matches!(entry, Entry::Call(_));
        match entry {
            Entry::Call(call) if args.calls => writeln!(out, "{}", json::call(&call))?,
            Entry::Call(call) => summary.add(&call),
            Entry::Gap(gap) => warn_of_gap(&gap, reader.has_found_damage()),
            Entry::Cpu(reading) => summary.add_cpu(reading),
            Entry::Dropped(_) | Entry::Begun(_) => {}
        }
    }
    drop(bar);
    reader.problems().iter().for_each(warn);
    let name = args.trace.display();
    let advice = match reader.sample_rate() {
        Some(_) => "for longer or with a higher --sample",
        None => "and send calls to the taps' `listen` addresses",
    };
    ensure!(has_calls, "{name} holds no calls; record again, {advice}");
    if !args.calls {
        summary.write(&mut out, &reader)?;
    }
    Ok(out.flush()?)
}

fn warn_of_gap(gap: &Gap, is_after_damage: bool) {
    let tap = tap_name(gap.caller.as_deref(), &gap.callee);
    // How many calls were in a damaged block is not known.
    let lost = match gap.lost {
        0 => "may have lost calls".to_owned(),
        calls if is_after_damage => format!("lost at least {}", count(calls, "call")),
        calls => format!("lost {}", count(calls, "call")),
    };
    warn(format_args!(
        "the tap {tap} {lost} between {} and {}",
        duration(gap.start),
        duration(gap.end)
    ));
}

fn tap_name(caller: Option<&str>, callee: &str) -> String {
    format!("{} -> {}", printable(caller.unwrap_or("(outside)")), printable(callee))
}

/// A number of connections, and how many of them were not read.
pub(super) fn connections(opened: u64, unread: u64) -> String {
    if unread == 0 { opened.to_string() } else { format!("{opened} ({unread} unread)") }
}
