//! Products of factors and powers, for measurements that many settings each scale a little.
//!
//! Their logarithm is a sum, so terms are added to it one by one. A term may be a condition or a
//! logarithm, alone or confined to the rows of an earlier term.

use seffer_model::Binary;

use super::curve::knots;
use super::regression::{self, Selection};
use crate::gp::data::{Data, distinct};
use crate::gp::number;
use crate::gp::tree::{Kind, Node, Tree};

const MAX_FACTORS: usize = 10;
/// Only so many simple terms are combined: those that explain most on their own.
const MAX_ATOMS: usize = 128;
const MAX_LABELS: usize = 32;
const CUTS: usize = 8;
/// The fewest rows that get a factor of their own.
const MIN_ROWS: usize = 4;
/// How many of the most promising terms are fitted in each round.
const TRIED: usize = 6;
const REWEIGHTINGS: usize = 5;

pub(in crate::gp) struct Product {
    pub tree: Tree,
    /// What it costs to say which of the possible terms were chosen.
    pub choice_bits: f64,
}

/// The logarithm of `base`, or 1, where `guard` holds; elsewhere 0.
#[derive(Clone)]
struct Term {
    guard: Option<Tree>,
    base: Option<Tree>,
    values: Vec<f64>,
}

/// A robust fit of terms to the logarithm of the target.
struct Sum {
    terms: Vec<Term>,
    coefficients: Vec<f64>,
    scales: Vec<f64>,
    misfit: f64,
}

/// The product that describes a positive target best, if any factor pays for its choice.
pub(in crate::gp) fn product(data: &Data) -> Option<Product> {
    data.target.values.iter().all(|value| *value > 0.0).then_some(())?;
    let goal: Vec<_> = data.target.values.iter().map(|value| libm::log(*value)).collect();
    let one = Term { guard: None, base: None, values: vec![1.0; goal.len()] };
    let (mut sum, atoms) = (Sum::fitted(vec![one], &goal)?, atoms(data));
    let leading = sum.ranking(&atoms, &goal).into_iter().take(MAX_ATOMS);
    let leading: Vec<_> = leading.map(|at| &atoms[at]).collect();
    let (mut least, mut best, mut choice_bits) = (sum.misfit, None, 0.0);
    while sum.terms.len() <= MAX_FACTORS.min(goal.len() / MIN_ROWS) {
        let Some(longer) = sum.extended(&leading, &goal) else { break };
        choice_bits += libm::log2((sum.terms.len() * atoms.len()) as f64);
        sum = longer;
        if sum.misfit + choice_bits < least {
            least = sum.misfit + choice_bits;
            best = Some(Product { tree: sum.tree(), choice_bits });
        }
    }
    best
}

/// The simple terms: each plain condition, and the logarithm of each positive number.
fn atoms(data: &Data) -> Vec<Term> {
    let mut guards = Vec::new();
    for flag in data.inputs(Kind::Flag).into_iter().map(Tree::input) {
        guards.extend([flag.clone(), flag.negated()]);
    }
    for input in data.inputs(Kind::Category) {
        let labels = distinct(data.columns[input].iter().copied()).into_iter().take(MAX_LABELS);
        let labels = labels.map(|label| Tree::from(Node::Label(label as usize)));
        guards.extend(labels.map(|label| Tree::binary(Binary::Equal, &Tree::input(input), &label)));
    }
    let mut powers = Vec::new();
    for input in data.inputs(Kind::Number) {
        let (x, cells) = (Tree::input(input), &data.columns[input]);
        let cuts = knots(&x, CUTS, data);
        for &cut in &cuts {
            guards.extend([Binary::Greater, Binary::LessEqual].map(|op| x.with(op, cut)));
        }
        if cuts.len() > 1 && cells.iter().all(|cell| *cell > 0.0) {
            let values = cells.iter().map(|cell| libm::log(*cell)).collect();
            powers.push(Term { guard: None, base: Some(x), values });
        }
    }
    let step = |guard| Term { values: data.values(&guard), guard: Some(guard), base: None };
    guards.into_iter().map(step).chain(powers).collect()
}

impl Term {
    /// The product of two terms, unless both are logarithms or too few rows are left.
    fn times(&self, other: &Self) -> Option<Self> {
        (self.base.is_none() || other.base.is_none()).then_some(())?;
        let values: Vec<_> = self.values.iter().zip(&other.values).map(|(a, b)| a * b).collect();
        values.iter().filter(|value| **value != 0.0).nth(MIN_ROWS - 1)?;
        let guard = match (&self.guard, &other.guard) {
            (Some(a), Some(b)) => Some(Tree::binary(Binary::And, a, b)),
            (a, b) => a.clone().or_else(|| b.clone()),
        };
        Some(Self { guard, base: self.base.clone().or_else(|| other.base.clone()), values })
    }

    /// The factor whose logarithm is this term times `coefficient`.
    fn factor(&self, coefficient: f64) -> Tree {
        let factor = match &self.base {
            Some(base) => base.with(Binary::Pow, number::rounded(coefficient, 3)),
            None => Tree::number(number::rounded(libm::exp(coefficient), 3)),
        };
        match &self.guard {
            Some(guard) => Tree::choose(guard, &factor, &Tree::number(1.0)),
            None => factor,
        }
    }
}

impl Sum {
    /// Reweights the rows until least squares approximates the least absolute error.
    fn fitted(terms: Vec<Term>, goal: &[f64]) -> Option<Self> {
        let (columns, rows) = (columns(&terms), goal.len() as f64);
        let (mut scales, mut coefficients, mut total) = (vec![1.0; goal.len()], Vec::new(), 0.0);
        for _ in 0..REWEIGHTINGS {
            coefficients = regression::solve(&columns, goal, &scales)?;
            let error = |row: usize| {
                let parts = columns.iter().zip(&coefficients).map(|(column, c)| c * column[row]);
                (goal[row] - parts.sum::<f64>()).abs()
            };
            total = (0..goal.len()).map(error).sum::<f64>() + 1e-9;
            scales = (0..goal.len())
                .map(|row| (error(row) + 0.3 * total / rows).sqrt().recip())
                .collect();
        }
        let misfit = rows * libm::log2(total / (rows - terms.len() as f64));
        Some(Self { terms, coefficients, scales, misfit })
    }

    /// The places of `candidates`, the one that promises to add most first.
    fn ranking(&self, candidates: &[Term], goal: &[f64]) -> Vec<usize> {
        let all = [columns(candidates), columns(&self.terms[1..])].concat();
        let mut selection = Selection::new(&all, goal, &self.scales);
        (candidates.len()..all.len()).for_each(|chosen| selection.choose(chosen));
        selection.ranking().into_iter().filter(|at| *at < candidates.len()).collect()
    }

    /// This sum with the best product of one of its terms and one of `atoms`.
    fn extended(&self, atoms: &[&Term], goal: &[f64]) -> Option<Self> {
        let pairs = self.terms.iter().flat_map(|term| atoms.iter().map(|atom| term.times(atom)));
        let candidates: Vec<_> = pairs.flatten().collect();
        let with = |at: usize| Self::fitted([&self.terms[..], &candidates[at..=at]].concat(), goal);
        let sums = self.ranking(&candidates, goal).into_iter().take(TRIED).filter_map(with);
        // Single precision lets the earlier of two equivalent terms win.
        sums.min_by(|a, b| (a.misfit as f32).total_cmp(&(b.misfit as f32)))
    }

    fn tree(&self) -> Tree {
        let factors = self.terms.iter().zip(&self.coefficients).map(|(term, c)| term.factor(*c));
        let product = factors.reduce(|product, next| Tree::binary(Binary::Mul, &product, &next));
        product.expect("the constant term is always there")
    }
}

fn columns(terms: &[Term]) -> Vec<&[f64]> {
    terms.iter().map(|term| &term.values[..]).collect()
}
