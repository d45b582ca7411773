//! `seffer import`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_model::units::{count, duration, percent};
use seffer_spans::{Imported, Importer};

use crate::console::{self, note, warn};
use crate::files::{self, Output, OutputKind};
use crate::flags::SpanFlags;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// OTLP (JSON, JSON lines or protobuf), Jaeger JSON or Zipkin v2, plain or in gzip or zstd; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The trace to write
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// Replace the trace if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    spans: SpanFlags,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let name = args.output.display();
    let output = Output::claim(&args.output, OutputKind::Trace, args.force, &args.files)?;

    let bar =
        console::byte_progress(args.files.iter().map(|path| length(path)).sum::<Result<_>>()?);
    let mut importer = Importer::new(args.spans.options()?);
    let mut empty = Vec::new();
    for path in &args.files {
        bar.set_message(format!("reading {}", path.display()));
        let spans = if path == Path::new("-") {
            importer.read(bar.wrap_read(io::stdin().lock()), "standard input".as_ref())?
        } else {
            let file = File::open(path).with_context(|| unreadable(path))?;
            importer.read(bar.wrap_read(file), path)?
        };
        if spans == 0 {
            empty.push(format!(
                "{} holds no span in OTLP, Jaeger JSON or Zipkin v2",
                path.display()
            ));
        }
    }
    ensure!(empty.len() < args.files.len(), "{}", empty[0]);
    bar.set_message("joining spans");
    let (staged, Imported { spans, trace, routes, hiding_words }) =
        output.prepare_with(|file| {
            let mut out = BufWriter::new(file);
            importer.write(&mut out).and_then(|imported| out.flush().map(|()| imported))
        })?;
    drop(bar);

    empty.iter().chain(&trace.problems).for_each(warn);
    ensure!(trace.calls > 0, "the spans describe no call, so {name} is not written");
    staged.commit()?;
    let calls = count(trace.calls, "call");
    let operations = count(trace.operations as u64, "operation");
    note(format_args!(
        "imported {} as {calls} of {operations}, over {}",
        count(spans, "span"),
        duration(trace.nanoseconds)
    ));
    let routes =
        routes.iter().map(|route| format!("{}: {}", route.component, route.short_method()));
    list_routes(routes, &hiding_words, "--route");
    if trace.duplicates > 0 {
        note(format_args!("{} counted once", count(trace.duplicates, "repeated span")));
    }
    if let Some(rate) = trace.sample_rate {
        note(format_args!(
            "they are a sample of {}, and each trace is weighted by its chance of being kept",
            percent(rate)
        ));
    }
    note(format_args!("next: seffer learn {} -o model.json", files::quoted(&args.output)));
    Ok(())
}

/// Lists the stored routes for the user to check, as a rare user name may have passed for a word.
/// `setting` is where the user can state routes.
pub(super) fn list_routes(
    routes: impl Iterator<Item = impl Display>,
    hiding_words: &BTreeSet<String>,
    setting: &str,
) {
    for (at, route) in routes.enumerate() {
        if at == 0 {
            note(format_args!(
                "stored these routes; if one holds a name or a secret, replace it with {setting}:"
            ));
        }
        note(format_args!("  {route}"));
    }
    if !hiding_words.is_empty() {
        let patterns = hiding_words.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        note(format_args!(
            "took words for values at the end of {patterns}; if they are fixed words, name their routes with {setting}"
        ));
    }
}

/// The length of a file. It fails early for one that cannot be read.
fn length(path: &Path) -> Result<u64> {
    if path == Path::new("-") {
        return Ok(0);
    }
    let metadata = path.metadata().with_context(|| unreadable(path))?;
    ensure!(
        !metadata.is_dir(),
        "{0} is a folder; name its files, as in {0}/*.json",
        path.display()
    );
    Ok(metadata.len())
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
