//! Symbolic regression: finds the formula that describes a table's target in the fewest bits.
//!
//! The cheap searches in `search` come first. Where they leave something unexplained, the genetic
//! programming in `evolve` continues from their results, and `curve` fits numbers that scatter.
//! `docs/internals/formula-search.md` describes all three. This crate sees only tables.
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
mod front;
mod integers;
mod kind;
mod number;
pub mod paper;
mod parameter;
mod polish;
mod result;
mod row;
mod run;
mod search;
mod simd;
mod study;
mod table;
mod tree;

use std::ops::ControlFlow;

use seffer_model::Formula;

#[doc(hidden)]
pub use benchmark::evaluation_loop;
use evolve::Breeding;
pub use number::{gcd, magnitude, rounded, rounded_at};
pub use parameter::ParameterError;
use parameter::{FLAGS, Setter, changed, choice, share, whole};
pub use row::Row;
use run::Search;
use search::Depth;
pub use search::regression::Factors;
pub use study::{Extrapolation, Holdout, Pole, Study, study};
pub use table::{Column, List, Table, TableError, Values};

/// How many bits a formula must save, against having none, to be believed.
const SIGNIFICANCE: f64 = 3.0;

/// Is told of the evaluations spent since its last call, and says whether to go on.
type Watch<'a> = &'a mut dyn FnMut(u64) -> ControlFlow<()>;

/// How hard to search.
#[derive(Clone, Debug)]
pub struct Settings {
    /// With the table's name, this decides every random choice.
    pub seed: u64,
    /// Whether the cheap searches run, as seeds and as directed mutations.
    pub seeding: bool,
    /// How many formulas evolution may evaluate. With 0, only the cheap searches run.
    pub evaluations: u64,
    depth: Depth,
    breeding: Breeding,
}

const SETTERS: [(&str, Setter<Settings>); 7] = [
    ("seeding", |s, text| choice(&mut s.seeding, text, FLAGS)),
    ("population", |s, text| whole(&mut s.breeding.population, text, 8..=512)),
    ("tournament", |s, text| whole(&mut s.breeding.tournament, text, 1..=100)),
    ("crossover", |s, text| share(&mut s.breeding.crossover, text, 0.0..=1.0)),
    ("migration", |s, text| choice(&mut s.breeding.migration, text, FLAGS)),
    ("repairs", |s, text| choice(&mut s.breeding.repairs, text, FLAGS)),
    ("tuning", |s, text| choice(&mut s.breeding.tuning, text, FLAGS)),
];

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

impl Settings {
    /// The cheap searches alone, for ranking many tables.
    pub fn quick(seed: u64) -> Self {
        Self { evaluations: 0, depth: Depth::Quick, ..Self::for_models(seed) }
    }

    /// Deeper searches and a short evolution, for the formulas that go into a model.
    pub fn for_models(seed: u64) -> Self {
        let breeding = Breeding::default();
        Self { seed, seeding: true, evaluations: 24_000, depth: Depth::Deep, breeding }
    }

    /// These settings with one changed by a text such as `population=128`.
    ///
    /// # Errors
    /// If there is no such parameter, or it cannot have that value.
    pub fn with(self, setting: &str) -> Result<Self, ParameterError> {
        changed(self, &SETTERS, setting)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::for_models(0)
    }
}

/// The best rule for the target of `table`. It depends on nothing but the two arguments.
pub fn fit(table: &Table, settings: &Settings) -> Fit {
    integers::search(table, settings, |table| fit_floats(table, settings))
}

fn fit_floats(table: &Table, settings: &Settings) -> Fit {
    let data = data::Data::new(table);
    let search = Search { name: &table.name, settings, watch: &mut |_| ControlFlow::Continue(()) };
    let outcome = curve::rule_or_curve(search, &data, &[]);
    outcome.conclude(&data, &table.weights, settings)
}
