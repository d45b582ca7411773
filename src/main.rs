//! The `seffer` command: flags, messages and exit codes.

mod children;
mod commands;
mod console;
mod files;
mod flags;
mod open_files;
mod runtime;
mod signals;
mod table;
mod traces;
mod warnings;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use seffer_proto::printable;

use crate::commands::Command;

/// Watches a service from outside and recovers what it does as formulas over its arguments.
#[derive(Parser)]
#[command(version, after_help = commands::examples(&["demo", "record --help"]))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The exit status for bad input. clap uses the same for bad usage.
const BAD_INPUT: u8 = 2;

/// An error that is not due to bad input, such as a failed check: an exit status and its reason.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Exit(u8, String);

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            if let Some(Exit(status, reason)) = error.downcast_ref() {
                console::note(format_args!("seffer: {reason}"));
                return ExitCode::from(*status);
            }
            console::note(format_args!("seffer: {}", printable(&format!("{error:#}"))));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// Whether the reader of standard output has closed it early, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
