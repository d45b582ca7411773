//! Prints the evaluator's speed in nodes times rows per second, for each number of rows.
//!
//! The argument is a file with a formula over `x0` to `x9` in each line. `bench/evaluator.py`
//! writes Operon's trees to one.

use std::error::Error;
use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_gp::{self as gp, Column, Table, Values};
use seffer_model::Expr;

const EXAMPLE: &str = "(x0 + 2 * x1) / (x2 - x3 * x4) + ln(x5) * exp(x6 / x7)";

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let text = file.map_or_else(|| Ok(EXAMPLE.to_owned()), std::fs::read_to_string)?;
    let formulas: Vec<Expr> = text.lines().map(str::parse).collect::<Result<_, _>>()?;
    let nodes: usize = formulas.iter().map(Expr::node_count).sum();
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    for rows in [48, 200, 1000, 10_000] {
        let mut cells = || Values::Numbers((0..rows).map(|_| rng.random_range(1.0..2.0)).collect());
        let columns = (0..10).map(|at| Column::new(Expr::named(format!("x{at}")), cells()));
        let table = Table::new("benchmark", columns.collect(), cells())?;
        let mut run = gp::evaluation_loop(&table, &formulas).ok_or("only x0 to x9 can be read")?;
        let time = |_| {
            let start = Instant::now();
            run();
            start.elapsed().as_secs_f64()
        };
        let best = (0..7).map(time).fold(f64::INFINITY, f64::min);
        println!("{rows} {:.3e}", (nodes * rows) as f64 / best);
    }
    Ok(())
}
