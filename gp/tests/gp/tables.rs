//! Random tables whose targets follow formulas given as text.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_gp::{self as gp, Fit, Settings};
use seffer_gp::{Column, Table, Values};
use seffer_model::Expr;
use seffer_proto::{Scalar, Variable};

/// How the cells of a column are drawn.
#[derive(Clone, Copy)]
pub(crate) enum Draw {
    Whole(i64, i64),
    /// Whole numbers spread evenly over orders of magnitude.
    Size(f64, f64),
    Flag,
    OneOf(&'static [&'static str]),
}

pub(crate) struct Rows {
    pub rng: Pcg64Mcg,
    pub count: usize,
    draws: Vec<(String, Draw)>,
    cells: Vec<Vec<Scalar>>,
}

impl Draw {
    fn cell(self, rng: &mut Pcg64Mcg, stretch: i64) -> Scalar {
        match self {
            Self::Whole(low, high) => Scalar::Number(rng.random_range(low..=high * stretch) as f64),
            Self::Size(low, high) => {
                let ratio = high * stretch as f64 / low;
                Scalar::Number((low * libm::pow(ratio, rng.random())).round())
            }
            Self::Flag => Scalar::Bool(rng.random()),
            Self::OneOf(names) => Scalar::Category(names[rng.random_range(0..names.len())].into()),
        }
    }
}

impl Rows {
    pub(crate) fn new(seed: u64, count: usize, draws: &[(&str, Draw)]) -> Self {
        let rng = Pcg64Mcg::seed_from_u64(seed);
        let mut rows = Self { rng, count, draws: Vec::new(), cells: Vec::new() };
        draws.iter().for_each(|(name, draw)| rows.add(name, *draw, 1));
        rows
    }

    fn add(&mut self, name: &str, draw: Draw, stretch: i64) {
        self.draws.push((name.into(), draw));
        self.cells.push((0..self.count).map(|_| draw.cell(&mut self.rng, stretch)).collect());
    }

    pub(crate) fn with_drawn(mut self, name: &str, draw: Draw) -> Self {
        self.add(name, draw, 1);
        self
    }

    /// Adds a column with fixed cells, which `beyond` cannot stretch.
    pub(crate) fn with_column(mut self, name: &str, cells: impl Iterator<Item = Scalar>) -> Self {
        self.draws.push((name.into(), Draw::Whole(0, 0)));
        self.cells.push(cells.collect());
        self
    }

    /// Adds columns that nothing depends on.
    pub(crate) fn with_bystanders(mut self, count: usize) -> Self {
        let kinds = [
            Draw::Whole(0, 100),
            Draw::Size(1.0, 1e5),
            Draw::Flag,
            Draw::Whole(0, 5),
            Draw::OneOf(&["A", "B", "C"]),
        ];
        (0..count).for_each(|at| self.add(&format!("other{at}"), kinds[at % kinds.len()], 1));
        self
    }

    /// New rows with inputs up to five times as large.
    pub(crate) fn beyond(&self) -> Self {
        let mut rows = Self::new(u64::MAX, 300, &[]);
        self.draws.iter().for_each(|(name, draw)| rows.add(name, *draw, 5));
        rows
    }

    pub(crate) fn evaluate(&self, expr: &Expr) -> Vec<Scalar> {
        let column = |variable: &Variable| {
            self.draws.iter().position(|(name, _)| *name == variable.to_string()).unwrap()
        };
        let value = |row: usize| expr.evaluate(&|v: &Variable| self.cells[column(v)][row].clone());
        (0..self.count).map(value).collect()
    }

    pub(crate) fn truth(&self, formula: &str) -> Vec<Scalar> {
        self.evaluate(&formula.parse().unwrap())
    }

    pub(crate) fn table(&self, target: &[Scalar]) -> Table {
        let columns = self.draws.iter().zip(&self.cells);
        let columns =
            columns.map(|((name, _), cells)| Column::new(Expr::named(&**name), values(cells)));
        Table::new("y", columns.collect(), values(target)).unwrap()
    }

    pub(crate) fn fit(&self, formula: &str, settings: &Settings) -> Fit {
        gp::fit(&self.table(&self.truth(formula)), settings)
    }
}

fn values(cells: &[Scalar]) -> Values {
    match cells[0] {
        Scalar::Bool(_) => Values::Flags(cells.iter().map(Scalar::is_true).collect()),
        Scalar::Category(_) => {
            Values::Categories(cells.iter().map(|c| c.category().into()).collect())
        }
        _ => Values::Numbers(cells.iter().map(Scalar::number).collect()),
    }
}

/// The formula's expression as text, or `random`.
pub(crate) fn text(fit: &Fit) -> String {
    fit.formula.rule.expr().map_or("random".into(), Expr::to_string)
}
