//! Writes a trace of a made-up shop, for `bench/learn_speed.py`.

use std::fs::File;
use std::path::PathBuf;

use clap::Parser;
use seffer_bench::shop;

#[derive(Parser)]
struct Args {
    workload: shop::Workload,
    /// Of the whole trace, or of its one long execution
    calls: u64,
    output: PathBuf,
}

fn main() -> std::io::Result<()> {
    let Args { workload, calls, output } = Args::parse();
    shop::record(workload, calls, File::create(output)?).map(drop)
}
