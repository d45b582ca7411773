//! `bench programs` scores the learner and `check` on random service programs.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use seffer_bench::programs::{Kind, Program, Score, State};
use seffer_model::{Detail, Model};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// These programs only
    seeds: Vec<u64>,
    /// The first program
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs
    #[arg(long, default_value_t = 200)]
    count: u64,
    /// The constructs that the programs are made of
    #[arg(long, value_enum, default_value_t = Kind::Basic)]
    kind: Kind,
    /// The requests in each recording
    #[arg(long, default_value_t = 300)]
    requests: usize,
    /// Let chance decide some replies, failures and branches
    #[arg(long)]
    hidden: bool,
    /// Run `check` on an unchanged and a changed program; every other one has hidden state
    #[arg(long)]
    check: bool,
    /// Print each program and its model
    #[arg(long)]
    show: bool,
    /// Write each program and its model to this folder, as N.program.json and N.model.json
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub(crate) fn run(mut args: Args) -> Result<()> {
    if args.seeds.is_empty() {
        args.seeds = (args.first..).take(args.count as usize).collect();
    }
    if args.check { check(&args) } else { recover(&args) }
}

/// Returns a program, its model, and the seconds that recording and learning took.
fn learn(args: &Args, seed: u64, is_hidden: bool) -> Result<(Program, Model, f64)> {
    let state = if is_hidden { State::Hidden } else { State::None };
    let program = Program::of_kind(args.kind, seed, state);
    let began = Instant::now();
    let model = program.learn(args.requests, seed).with_context(|| format!("program {seed}"))?;
    let seconds = began.elapsed().as_secs_f64();
    if args.show {
        let [truth, learned] = [program.model(), &model].map(|model| model.show(Detail::Outline));
        println!("# program {seed}\n{truth}\n# model {seed}\n{learned}");
    }
    if let Some(folder) = &args.keep {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join(format!("{seed}.program.json")), program.model().to_json())?;
        std::fs::write(folder.join(format!("{seed}.model.json")), model.to_json())?;
    }
    Ok((program, model, seconds))
}

fn recover(args: &Args) -> Result<()> {
    let mut scores = Vec::new();
    for &seed in &args.seeds {
        let (program, model, seconds) = learn(args, seed, args.hidden)?;
        let score = program.score(&model);
        let Score { exact, exact_in_range, error_of_totals, is_marked } = score;
        let result = if score.is_right() { "right" } else { "miss " };
        let mark = if is_marked { "marked" } else { "      " };
        print!("{seed:>5}  {result}  {mark}  exact {exact:.3}  in range {exact_in_range:.3}");
        println!("  totals off by {error_of_totals:.2}  {seconds:5.1} s");
        scores.push(score);
    }
    let count = |holds: fn(&Score) -> bool| scores.iter().filter(|score| holds(score)).count();
    println!("totals within 10%: {} of {}", count(|s| s.error_of_totals <= 0.1), scores.len());
    if args.hidden {
        return Ok(());
    }
    let right = count(Score::is_right);
    let misses = count(Score::misses_in_range);
    let misses_beyond = count(|s| !s.is_right() && !s.misses_in_range());
    let marked_misses = count(|s| s.misses_in_range() && s.is_marked);
    println!("recovered: {right} of {}", scores.len());
    println!("wrong only beyond the recorded ranges: {misses_beyond}");
    println!("marked: {marked_misses} of {misses} misses within the recorded ranges");
    println!("marked: {} of {right} right models", count(|s| s.is_right() && s.is_marked));
    Ok(())
}

fn check(args: &Args) -> Result<()> {
    let mut false_alarms = 0;
    let mut detected = 0;
    for &seed in &args.seeds {
        let (program, model, _) = learn(args, seed, seed % 2 == 1)?;
        let mutant = program.mutate(seed).context(format!("{seed}: no edit has an effect"))?;
        let unchanged = program.check(&model, args.requests, !seed)?;
        let changed = mutant.program.check(&model, args.requests, !seed)?;
        let [alarm, finding] = [&unchanged, &changed].map(|c| c.first().map_or("passes", |c| c));
        println!("{seed:>5}  unchanged: {alarm}\n       changed at {}: {finding}", mutant.place);
        false_alarms += usize::from(!unchanged.is_empty());
        detected += usize::from(!changed.is_empty());
    }
    println!("unchanged: check fails {false_alarms} times of {}", args.seeds.len());
    println!("changed: check fails {detected} times of {}", args.seeds.len());
    Ok(())
}
