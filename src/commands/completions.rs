//! `seffer completions`: prints a shell completion script.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that the script is for
    shell: Shell,
}

pub(crate) fn run(args: Args) -> Result<()> {
    // The generator would panic on a closed pipe, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "seffer", &mut script);
    Ok(console::print(String::from_utf8_lossy(&script))?)
}
