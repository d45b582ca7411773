//! `bench explore` compares active learning with random requests, on random programs.

use anyhow::Result;
use seffer_bench::programs::{Kind, Program, Score, State};
use seffer_model::Detail;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first program
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs
    #[arg(long, default_value_t = 30)]
    count: u64,
    /// The constructs that the programs are made of
    #[arg(long, value_enum, default_value_t = Kind::Basic)]
    kind: Kind,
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

pub(crate) fn run(args: &Args) -> Result<()> {
    // Each row has the score for exploring, and then one for each number of random requests.
    let mut rows: Vec<Vec<Score>> = Vec::new();
    for seed in (args.first..).take(args.count as usize) {
        let program = Program::of_kind(args.kind, seed, State::None);
        let explored = program.explore(args.calls, seed)?;
        if args.show {
            println!("{}", program.model().show(Detail::Outline));
            println!("{}", explored.model.show(Detail::Outline));
        }
        let mut row = vec![program.score(&explored.model)];
        for &requests in &args.random {
            row.push(program.score(&program.drive(requests, seed)?));
        }
        let shares: Vec<_> = row.iter().map(|score| format!("{:.4}", score.exact)).collect();
        println!("{seed:>5}  {:>4} requests  exact on {}", explored.requests, shares.join(" "));
        rows.push(row);
    }
    let mut names = vec![format!("at most {} chosen requests", args.calls)];
    names.extend(args.random.iter().map(|requests| format!("{requests} random requests")));
    for (column, name) in names.iter().enumerate() {
        let right = rows.iter().filter(|row| row[column].is_right()).count();
        let exact = rows.iter().filter(|row| row[column].exact == 1.0).count();
        println!("{name}: {right} of {} right, {exact} exact on every unseen request", rows.len());
    }
    Ok(())
}
