//! Scores the learner and `check` on random service programs. `docs/recovery.md` has the method.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use seffer_bench::programs::{Program, Score, State};
use seffer_model::{Detail, Model};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Learns random service programs from their traces, and compares the models with the truth.
/// Exits with 1 if a figure misses its target
#[derive(Parser)]
struct Args {
    /// These programs only
    seeds: Vec<u64>,
    /// The first program
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs
    #[arg(long, default_value_t = 200)]
    count: u64,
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

fn main() -> Result<ExitCode> {
    let mut args = Args::parse();
    if args.seeds.is_empty() {
        args.seeds = (args.first..).take(args.count as usize).collect();
    }
    let is_met = if args.check { check(&args) } else { recover(&args) }?;
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A program, its model, and the seconds that recording and learning took.
fn learn(args: &Args, seed: u64, is_hidden: bool) -> Result<(Program, Model, f64)> {
    let program = Program::generate(seed, if is_hidden { State::Hidden } else { State::None });
    let began = Instant::now();
    let model = program.learn(args.requests, seed).map_err(|error| format!("{seed}: {error}"))?;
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

fn recover(args: &Args) -> Result<bool> {
    let score = |&seed: &u64| -> Result<Score> {
        let (program, model, seconds) = learn(args, seed, args.hidden)?;
        let score = program.score(&model);
        let Score { exact, exact_in_range: near, error_of_totals: error, is_marked, .. } = score;
        let verdict = if score.is_right() { "right" } else { "miss " };
        let mark = if is_marked { "marked" } else { "      " };
        println!(
            "{seed:>5}  {verdict}  {mark}  exact {exact:.3}  in range {near:.3}  totals off by {error:.2}  {seconds:5.1} s"
        );
        Ok(score)
    };
    let scores: Vec<Score> = args.seeds.iter().map(score).collect::<Result<_>>()?;
    let count = |holds: fn(&Score) -> bool| scores.iter().filter(|score| holds(score)).count();
    println!("totals within 10%: {} of {}", count(|s| s.error_of_totals <= 0.1), scores.len());
    if args.hidden {
        return Ok(true);
    }
    let (right, misses) = (count(Score::is_right), count(Score::misses_in_range));
    let marked_misses = count(|s| s.misses_in_range() && s.is_marked);
    let marked_right = count(|s| s.is_right() && s.is_marked);
    println!("recovered: {right} of {} (target: 90%)", scores.len());
    println!(
        "wrong only beyond the recorded ranges: {}",
        count(|s| !s.is_right() && !s.misses_in_range())
    );
    println!("marked: {marked_misses} of {misses} misses within the recorded ranges (target: all)");
    println!("marked: {marked_right} of {right} right models (target: at most 10%)");
    Ok(10 * right >= 9 * scores.len() && marked_misses == misses && 10 * marked_right <= right)
}

fn check(args: &Args) -> Result<bool> {
    let pair = |&seed: &u64| -> Result<[bool; 2]> {
        let (program, model, _) = learn(args, seed, seed % 2 == 1)?;
        let changed = program.changed(seed).ok_or(format!("{seed}: no edit has an effect"))?;
        let same = program.check(&model, args.requests, !seed)?;
        let other = changed.program.check(&model, args.requests, !seed)?;
        let [alarm, found] = [&same, &other].map(|changes| changes.first().map_or("passes", |c| c));
        println!("{seed:>5}  unchanged: {alarm}\n       changed at {}: {found}", changed.place);
        Ok([!same.is_empty(), !other.is_empty()])
    };
    let failures: Vec<[bool; 2]> = args.seeds.iter().map(pair).collect::<Result<_>>()?;
    let [alarms, found] = [0, 1].map(|side| failures.iter().filter(|pair| pair[side]).count());
    let pairs = failures.len();
    println!("unchanged: check fails {alarms} times of {pairs} (target: at most 2%)");
    println!("changed: check fails {found} times of {pairs} (target: at least 96%)");
    Ok(50 * alarms <= pairs && 50 * found >= 48 * pairs)
}
