//! Compares `explore` with random driving on random programs. `docs/explore.md` has the method.

use std::error::Error;

use clap::Parser;
use seffer_bench::programs::{Program, Score, State};
use seffer_model::{Detail, Model};

/// Counts the programs that are recovered from so many chosen requests, and from random ones.
/// Fails if any of the random runs recovers more
#[derive(Parser)]
struct Args {
    /// The first program
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs
    #[arg(long, default_value_t = 30)]
    count: u64,
    /// The requests that exploring may send
    #[arg(long, default_value_t = 100)]
    calls: usize,
    /// The numbers of random requests to compare with
    #[arg(long, value_delimiter = ',', default_value = "300")]
    random: Vec<usize>,
    /// Print each program and the model that exploring gives
    #[arg(long)]
    show: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    let mut rows: Vec<Vec<Score>> = Vec::new();
    for seed in (args.first..).take(args.count as usize) {
        let program = Program::generate(seed, State::None);
        let explored = program.explore(args.calls, seed, |_| {})?;
        if args.show {
            println!(
                "{}\n{}",
                program.model().show(Detail::Outline),
                explored.model.show(Detail::Outline)
            );
        }
        let driven = args.random.iter().map(|&requests| program.drive(requests, seed));
        let models: Vec<Model> =
            [Ok(explored.model)].into_iter().chain(driven).collect::<Result<_, _>>()?;
        let scores = rows.push_mut(models.iter().map(|model| program.score(model)).collect());
        let shares: Vec<_> = scores.iter().map(|score| format!("{:.4}", score.exact)).collect();
        println!("{seed:>5}  {:>4} requests  exact on {}", explored.requests, shares.join(" "));
    }
    let names = args.random.iter().map(|requests| format!("{requests} random requests"));
    for (at, name) in
        [format!("at most {} chosen requests", args.calls)].into_iter().chain(names).enumerate()
    {
        let count =
            |holds: fn(&Score) -> bool| rows.iter().filter(|scores| holds(&scores[at])).count();
        let (right, flawless) = (count(Score::is_right), count(|score| score.exact == 1.0));
        println!(
            "{name}: {right} of {} right, {flawless} exact on every unseen request",
            rows.len()
        );
    }
    let right = |at: usize| rows.iter().filter(|scores| scores[at].is_right()).count();
    match (1..=args.random.len()).any(|at| right(at) > right(0)) {
        true => Err("random requests recovered more".into()),
        false => Ok(()),
    }
}
