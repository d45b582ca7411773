//! Benchmarks of seffer that need no network.

mod attribution;
mod explore;
mod programs;

use std::fs::File;
use std::path::PathBuf;

use clap::Parser;
use seffer_bench::shop;

/// Benchmarks of seffer that need no network
#[derive(Parser)]
enum Command {
    /// Learn random service programs from their traces, and compare the models with the truth
    Programs(programs::Args),
    /// Count the random programs that are recovered from chosen requests, and from random ones
    Explore(explore::Args),
    /// Hide the parents of recorded calls, and count how many are inferred rightly
    Attribution(attribution::Args),
    /// Write a long trace of a made-up shop
    Trace {
        /// What the shop's clients do
        workload: shop::Workload,
        /// The calls in the whole trace, or in its one long execution
        calls: u64,
        /// The trace to write
        output: PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Programs(args) => programs::run(args),
        Command::Explore(args) => explore::run(&args),
        Command::Attribution(args) => attribution::run(&args),
        Command::Trace { workload, calls, output } => {
            shop::record(workload, calls, File::create(output)?)?;
            Ok(())
        }
    }
}
