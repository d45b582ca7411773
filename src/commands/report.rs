//! `seffer report`.

mod server;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use seffer_model::Model;
use seffer_model_export::{Report, ReportOptions};

use crate::console::{self, note};
use crate::files::{self, Output, OutputKind};
use crate::{runtime, signals, warnings};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model that `seffer learn` wrote
    model: PathBuf,
    /// The page to write; it needs no other file and no network
    #[arg(short, long, value_name = "FILE", required_unless_present = "serve")]
    output: Option<PathBuf>,
    /// Replace the file even if it is not an unedited report
    #[arg(long)]
    force: bool,
    /// Serve the page on loopback instead, where it answers any what-if
    #[arg(long, conflicts_with_all = ["output", "force"])]
    serve: bool,
    /// The port to serve on; by default, any free one
    #[arg(long, value_name = "N", conflicts_with = "output")]
    port: Option<u16>,
    /// The name of the system; by default, that of the components that are called from outside
    #[arg(long, value_name = "NAME")]
    title: Option<String>,
    /// Seeds the predictions, as for `predict`
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Some(path) = &args.output else { return serve(args) };
    let output = Output::claim(path, OutputKind::Report, args.force, [&args.model])?;
    let model = files::read_model(&args.model)?;
    let options = ReportOptions { title: args.title, ..file_options(&args.model, args.seed) };
    output.write(&page(&Report::new(&model, options)))?;
    warnings::print_for_report(&model.warnings());
    note(format_args!("wrote {}; open it in a browser", path.display()));
    Ok(())
}

/// Writes the page of a model that is stored at `source`.
pub(super) fn report(model: &Model, source: &Path, output: Output, seed: u64) -> Result<()> {
    output.write(&page(&Report::new(model, file_options(source, seed))))
}

fn file_options(source: &Path, seed: u64) -> ReportOptions {
    // The page is meant to be passed on, so it does not give away the path of the model.
    let file_name = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
    ReportOptions { file_name, title: None, seed, is_served: false }
}

fn page(report: &Report) -> String {
    let bar = console::progress("", 0);
    report.page(|activity, done, all| {
        bar.set_message(activity);
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })
}

fn serve(args: Args) -> Result<()> {
    // A prediction that is running when the server stops still borrows the model.
    let model: &'static Model = Box::leak(Box::new(files::read_model(&args.model)?));
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let file_name = args.model.to_string_lossy().into_owned();
    let options = ReportOptions { file_name, title: args.title, seed: args.seed, is_served: true };
    let report = Report::new(model, options);
    let page = page(&report);
    warnings::print_for_report(&model.warnings());
    runtime::block_on(async {
        let interruption = signals::interruption()?;
        let address = listener.local_addr()?;
        note(format_args!("listening on http://{address}/ for a browser; stop with Ctrl-C"));
        tokio::select! {
            result = server::serve(listener, report, page) => Ok(result?),
            () = interruption => Ok(()),
        }
    })
}
