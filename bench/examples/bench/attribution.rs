//! `bench attribution` hides the parents of recorded calls, and scores how they are inferred.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use seffer_bench::attribution::Blindfold;
use seffer_learner::Learner;
use seffer_trace::Recording;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Traces whose calls name their parents, by `baggage` or as spans
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Bring the requests this many times closer together; each factor gives a row
    #[arg(long, value_name = "FACTORS", value_delimiter = ',', default_value = "1")]
    closer: Vec<f64>,
    /// Attribute only the calls of this component
    #[arg(long)]
    component: Option<String>,
    /// Also learn a model without the parents, and write it to this folder as TRACE.json
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// The seed of attribution
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(args.closer.iter().all(|factor| *factor > 0.0), "--closer needs factors above 0");
    println!("{:24} running    calls   right    sure  right of sure  seconds", "trace");
    for &factor in &args.closer {
        let mut sums = [0.0; 3];
        for trace in &args.traces {
            let shares = score(args, trace, factor)?;
            sums = std::array::from_fn(|at| sums[at] + shares[at]);
        }
        if args.traces.len() > 1 {
            let means = sums.map(|sum| sum / args.traces.len() as f64);
            println!("{:41} {}", "mean", percentages(means));
        }
    }
    Ok(())
}

/// Prints the row of one trace, and returns its shares.
fn score(args: &Args, trace: &Path, factor: f64) -> Result<[f64; 3]> {
    let name = trace.file_stem().unwrap_or_default().display();
    let mut blindfold = Blindfold::new(Recording::from_reader(seffer_spans::open(&[trace])?)?);
    if let Some(component) = &args.component {
        blindfold.keep_component(component);
    }
    blindfold.crowd(factor);
    let began = Instant::now();
    let score = blindfold.score(args.seed);
    let seconds = began.elapsed().as_secs_f64();
    let shares = percentages(score.shares());
    println!("{name:24} {:7.1} {:8} {shares} {seconds:8.2}", score.concurrency, score.calls);
    if let Some(folder) = &args.models {
        let mut learner = Learner::new(args.seed);
        learner.add(blindfold.recording);
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join(format!("{name}.json")), learner.learn(|_, _| {})?.to_json())?;
    }
    Ok(score.shares())
}

fn percentages(shares: [f64; 3]) -> String {
    let [right, sure, right_of_sure] = shares.map(|share| 100.0 * share);
    format!("{right:6.1}% {sure:6.1}% {right_of_sure:13.1}%")
}
