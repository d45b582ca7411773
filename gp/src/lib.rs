//! Symbolic regression: finds the formula that describes a table's target in the fewest bits.
//!
//! The cheap searches in `search` come first, and the genetic programming in `evolve` composes and
//! shortens their results. `lists` finds aggregates, and `curve` fits numbers that scatter.
//! `docs/internals/formula-search.md` describes all four. This crate sees only tables.
//!
//! ```
//! use seffer_gp::{self as gp, Column, Table, Values};
//! use seffer_model::{Expr, Rule};
//!
//! let items: Vec<f64> = (0..100).map(f64::from).collect();
//! let calls = items.iter().map(|n| (n / 25.0).ceil()).collect();
//! let columns = vec![Column::new(Expr::named("items"), Values::Numbers(items))];
//! let table = Table::new("calls", columns, Values::Numbers(calls))?;
//! let fit = gp::fit(&table, &gp::Settings::default());
//! assert_eq!(fit.formula.rule, Rule::Exact("ceil(items / 25)".parse()?));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod benchmark;
mod curve;
mod data;
mod evolve;
mod fingerprints;
mod front;
mod integers;
mod kind;
mod lists;
mod number;
mod parameter;
mod polish;
mod regression;
mod result;
mod row;
mod run;
mod search;
mod settings;
mod simd;
mod study;
mod table;
mod tree;

use std::ops::ControlFlow;

use seffer_model::Formula;

#[doc(hidden)]
pub use benchmark::evaluation_loop;
use data::Data;
pub use evolve::paper;
pub use fingerprints::Ranks;
use lists::Aggregates;
pub use number::{gcd, magnitude, rounded, rounded_at, simplest};
pub use parameter::ParameterError;
pub use regression::Factors;
pub use row::Row;
use run::Search;
pub use settings::Settings;
pub use study::{Extrapolation, Holdout, Pole, Study, study};
pub use table::{Column, List, Table, TableError, Values};

/// How many bits a formula must save, against having none, to be believed.
const SIGNIFICANCE: f64 = 3.0;

/// The random numbers of every search, which are the same on every machine.
type Rng = rand_pcg::Pcg64Mcg;

/// Is told of the evaluations spent since its last call, and says whether to go on.
type Progress<'a> = &'a mut dyn FnMut(u64) -> ControlFlow<()>;

/// The outcome of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The rule that won, with its evidence.
    pub formula: Formula,
    /// The description length of the rule and of all rows given the rule.
    pub bits: f64,
    /// Why the search ended.
    pub stop: Stop,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// A formula gave every row.
    ExactFit,
    /// Evolution had stopped improving, or had no feature to work with.
    Stalled,
    /// The evaluations were used up.
    OutOfBudget,
    /// The caller asked for the best so far.
    Interrupted,
}

/// The best rule for the target of `table`. It depends on nothing but the two arguments.
pub fn fit(table: &Table, settings: &Settings) -> Fit {
    fingerprints::search(table, |table| {
        integers::search(table, settings, |table| fit_floats(table, settings))
    })
}

fn fit_floats(table: &Table, settings: &Settings) -> Fit {
    let mut data = Data::new(table);
    let mut aggregates = Aggregates::new(table, &mut data);
    let mut search =
        Search { name: &table.name, settings, progress: &mut |_| ControlFlow::Continue(()) };
    let rows: Vec<usize> = (0..data.rows()).collect();
    let starts = aggregates.construct(&mut data, &rows, Vec::new(), &mut search);
    let outcome = curve::rule_or_curve(search, &data, &starts);
    aggregates.conclude(&outcome, &mut data, &table.weights, settings)
}
