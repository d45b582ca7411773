//! Sparse robust regression: the few terms whose weighted sum gives a function of the target.
//!
//! The function is the link of a generalised linear model. One list of terms gives different laws
//! under different links:
//!
//! ```text
//! y     = a + b * n * log2(n)      a sum of powers
//! 1 / y = a - b * u                a queue, or the rate that goes with a sum of powers
//! n / y = a + b * n + c * n * n    saturation, Amdahl's law, the universal scalability law
//! ln y  = a + b * log2(n) + c * m  a power law with an exponential factor
//! ```
//!
//! A beam search selects the terms. Iteratively reweighted least squares makes the errors count as
//! they do in the noise model, and takes the weight from outliers. The rows may be divided into
//! cases, which share their terms but not their coefficients.

use std::f64::consts::LN_2;

use seffer_model::{Binary, Unary};

use super::PRICE;
use super::least_squares::{NormalEquations, finite_or_zero, median};
use super::noise::{row_scale, to_scale};
use super::shape::{NEGATIVE_TERM_BITS, length};
use crate::data::Data;
use crate::search::Depth;
use crate::search::enumerate::Term;
use crate::tree::{Node, Tree};

/// The bits of a coefficient, with the operators that join it to the sum.
const COEFFICIENT_BITS: f64 = 15.0;
/// How often the weights are renewed between the first selection of terms and the second.
const REWEIGHTINGS: usize = 3;
/// The standard deviation of normal noise, in medians of its size.
const SPREAD_PER_MEDIAN: f64 = 1.48;

/// The function of the target that is a sum of terms.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Identity,
    /// A feature, or else 1, divided by the target.
    Reciprocal(Option<usize>),
    Logarithm,
}

/// Rows that get coefficients of their own, and the condition that selects them.
#[derive(Clone)]
pub(super) struct Case {
    pub condition: Tree,
    pub rows: Vec<usize>,
}

/// Some terms with their coefficients.
#[derive(Clone)]
pub(super) struct Sum {
    /// An estimate of the description length, which is comparable between links.
    pub bits: f64,
    /// Places among the regression's terms, ascending.
    terms: Vec<usize>,
    /// For each case, a coefficient for each term.
    coefficients: Vec<Vec<f64>>,
    /// The place in `terms` of the term that contributes most.
    main_term: usize,
}

pub(super) struct Regression<'a> {
    data: &'a Data,
    knee: f64,
    link: Link,
    cases: &'a [Case],
    /// The last one is the constant 1.
    terms: Vec<Term>,
    term_bits: Vec<f64>,
}

impl Case {
    pub(super) fn all_rows(data: &Data) -> Self {
        Self { condition: Node::Bool(true).into(), rows: (0..data.rows()).collect() }
    }
}

impl<'a> Regression<'a> {
    /// `knee` is that of the noise model. Any link but the identity needs a positive target.
    pub(super) fn new(
        link: Link,
        terms: &[Term],
        cases: &'a [Case],
        data: &'a Data,
        knee: f64,
    ) -> Self {
        let mut terms: Vec<_> = terms.iter().filter(|term| link.suits(term)).cloned().collect();
        let mut term_bits: Vec<_> = terms.iter().map(|t| length(&t.tree, &data.catalog)).collect();
        terms.push(Term { tree: Tree::number(1.0), values: vec![1.0; data.rows()] });
        term_bits.push(0.0);
        Self { data, knee, link, cases, terms, term_bits }
    }

    /// The best sums of each number of terms, the best first. None is worse than a constant.
    pub(super) fn sums(&self, depth: Depth) -> Vec<Sum> {
        let all_terms: Vec<_> = (0..self.terms.len()).collect();
        let mut scales = self.row_scales(&self.data.target.values);
        let first = self.select(&self.equations(&all_terms, &scales), Depth::Quick);
        let Some(mut pilot) = first.into_iter().next() else { return Vec::new() };
        if depth == Depth::Quick && self.is_constant(&pilot) {
            return vec![pilot];
        }
        let own_terms: Vec<_> = (0..pilot.terms.len()).collect();
        for _ in 0..REWEIGHTINGS {
            scales = self.row_scales(&self.predictions(&pilot));
            let equations = self.equations(&pilot.terms, &scales);
            pilot.coefficients =
                equations.iter().map(|case| case.solve_subset(&own_terms).coefficients).collect();
        }
        let mut sums = self.select(&self.equations(&all_terms, &scales), depth);
        if let Some(place) = sums.iter().position(|sum| self.is_constant(sum)) {
            sums.truncate(place + 1);
        }
        sums
    }

    fn is_constant(&self, sum: &Sum) -> bool {
        sum.terms == [self.terms.len() - 1]
    }

    /// A beam search that adds one term at a time.
    fn select(&self, equations: &[NormalEquations], depth: Depth) -> Vec<Sum> {
        let fewest_rows = self.cases.iter().map(|case| case.rows.len()).min().unwrap_or(0);
        let max_terms = depth.pick(4, 5).min(fewest_rows / 2);
        let mut found: Vec<Sum> = Vec::new();
        let mut beam = vec![Vec::new()];
        for size in 1..=max_terms {
            if found.first().is_some_and(|best| size > best.terms.len() + depth.pick(1, 2)) {
                break;
            }
            let mut subsets = Vec::new();
            for subset in &beam {
                for term in (0..self.terms.len()).filter(|term| !subset.contains(term)) {
                    let mut larger = [&subset[..], &[term]].concat();
                    larger.sort_unstable();
                    subsets.push(larger);
                }
            }
            subsets.sort_unstable();
            subsets.dedup();
            let mut sums: Vec<_> =
                subsets.into_iter().filter_map(|subset| self.solve(subset, equations)).collect();
            sums.sort_by(|a, b| a.bits.total_cmp(&b.bits));
            beam = sums.iter().take(depth.pick(1, 12)).map(|sum| sum.terms.clone()).collect();
            // Most laws have a constant, although it explains little until their terms are found.
            let with_constant = sums.iter().find(|sum| sum.terms.contains(&(self.terms.len() - 1)));
            beam.extend(with_constant.map(|sum| sum.terms.clone()));
            found.extend(sums.into_iter().take(depth.pick(1, 2)));
            found.sort_by(|a, b| a.bits.total_cmp(&b.bits));
        }
        found
    }

    /// The sum of `terms`, unless they depend on each other.
    fn solve(&self, terms: Vec<usize>, equations: &[NormalEquations]) -> Option<Sum> {
        let mut coefficients = Vec::new();
        let mut squares = 0.0;
        for case in equations {
            let solution = case.solve_subset(&terms);
            squares += solution.squares;
            coefficients.push(solution.coefficients);
        }
        let mut formula_bits = COEFFICIENT_BITS * (terms.len() * equations.len()) as f64;
        let mut negative_terms: usize = 0;
        let mut main_term = 0;
        let mut largest = 0.0;
        for (nth, &term) in terms.iter().enumerate() {
            formula_bits += self.term_bits[term];
            negative_terms += usize::from(coefficients.iter().any(|case| case[nth] < 0.0));
            let cases = coefficients.iter().zip(equations);
            let size: f64 =
                cases.map(|(c, case)| c[nth].abs() * case.column_squares(term).sqrt()).sum();
            if !size.is_normal() {
                return None;
            }
            if size > largest {
                main_term = nth;
                largest = size;
            }
        }
        // A falling factor and a queue need their negative term.
        match (self.link, terms.len()) {
            (Link::Logarithm, _) | (Link::Reciprocal(_), 2) => {}
            _ => formula_bits += NEGATIVE_TERM_BITS * negative_terms.pow(2) as f64,
        }
        let rows: usize = self.cases.iter().map(|case| case.rows.len()).sum();
        let misfit = 0.5 * rows as f64 * self.data.target.independence * libm::log2(squares);
        let bits = misfit + PRICE * formula_bits;
        bits.is_finite().then_some(Sum { bits, terms, coefficients, main_term })
    }

    /// The normal equations of each case.
    fn equations(&self, terms: &[usize], scales: &[f64]) -> Vec<NormalEquations> {
        let of_case = |Case { rows, .. }: &Case| {
            let pick = |cells: &[f64]| rows.iter().map(|&row| cells[row]).collect::<Vec<_>>();
            let columns: Vec<_> =
                terms.iter().map(|&term| pick(&self.terms[term].values)).collect();
            let goal: Vec<_> = rows.iter().map(|&row| self.linked_target(row)).collect();
            NormalEquations::new(&columns, &goal, &pick(scales))
        };
        self.cases.iter().map(of_case).collect()
    }

    fn linked_target(&self, row: usize) -> f64 {
        let observed = self.data.target.values[row];
        match self.link {
            Link::Identity => observed,
            Link::Reciprocal(_) => self.numerator(row) / observed,
            Link::Logarithm => Unary::Ln.apply(observed),
        }
    }

    fn numerator(&self, row: usize) -> f64 {
        match self.link {
            Link::Reciprocal(Some(feature)) => self.data.columns[feature][row],
            _ => 1.0,
        }
    }

    /// The value that `sum` gives for each row's target. The target itself stands in where there
    /// is none.
    fn predictions(&self, sum: &Sum) -> Vec<f64> {
        let mut predictions = self.data.target.values.clone();
        for (case, coefficients) in self.cases.iter().zip(&sum.coefficients) {
            for &row in &case.rows {
                let terms = sum.terms.iter().map(|&term| self.terms[term].values[row]);
                let total: f64 = terms.zip(coefficients).map(|(term, c)| c * term).sum();
                let value = match self.link {
                    Link::Identity => total,
                    Link::Reciprocal(_) => self.numerator(row) / total,
                    Link::Logarithm => Unary::Exp.apply(total),
                };
                if value.is_finite() && (value > 0.0 || matches!(self.link, Link::Identity)) {
                    predictions[row] = value;
                }
            }
        }
        predictions
    }

    /// Row factors that turn the errors of the linked target into robust residuals of the noise
    /// model, for a curve near `predicted`.
    fn row_scales(&self, predicted: &[f64]) -> Vec<f64> {
        let observed = &self.data.target.values;
        let residual =
            |row: usize| to_scale(observed[row], self.knee) - to_scale(predicted[row], self.knee);
        let rows = self.cases.iter().flat_map(|case| &case.rows);
        let sizes: Vec<_> = rows.clone().map(|&row| residual(row).abs()).collect();
        let spread = (SPREAD_PER_MEDIAN * median(sizes.clone())).max(1e-6);
        let mut scales = vec![0.0; observed.len()];
        for (&row, residual) in rows.zip(sizes) {
            let (y, p) = (observed[row].abs(), predicted[row].abs());
            // How fast the target changes with the linked target, between the two values.
            let slope = match self.link {
                Link::Identity => 1.0,
                Link::Reciprocal(_) => y * p / self.numerator(row),
                Link::Logarithm => (y * p).sqrt(),
            };
            let size = ((y + self.knee) * (p + self.knee)).sqrt();
            scales[row] = finite_or_zero(row_scale(residual, spread) * slope / size);
        }
        scales
    }

    /// `sum` as a formula for the target, in which each case has its own coefficients.
    pub(super) fn formula(&self, sum: &Sum) -> Tree {
        let by_case = |values: Vec<f64>| self.by_case(values);
        match self.link {
            Link::Identity => {
                let coefficient = |nth| by_case(sum.coefficients.iter().map(|c| c[nth]).collect());
                self.weighted_sum(sum, coefficient).simplified()
            }
            _ => self.factored(sum, by_case),
        }
    }

    /// `sum` as a formula in which the cases differ only by a factor.
    pub(super) fn formula_with_shared_shape(&self, sum: &Sum) -> Tree {
        self.factored(sum, |values| Tree::number(median(values)))
    }

    /// A factor for each case, times a shape. `join` makes one constant of the shape from its
    /// values in the cases.
    fn factored(&self, sum: &Sum, join: impl Fn(Vec<f64>) -> Tree) -> Tree {
        let each = |of: &dyn Fn(&[f64]) -> f64| sum.coefficients.iter().map(|c| of(c)).collect();
        let main = sum.main_term;
        let shape = || self.weighted_sum(sum, |nth| join(each(&|c| c[nth] / c[main])));
        let tree = match self.link {
            Link::Identity => product(&self.by_case(each(&|c| c[main])), &shape()),
            Link::Reciprocal(numerator) => {
                let factor = self.by_case(each(&|c| 1.0 / c[main]));
                let numerator = numerator.map_or(Tree::number(1.0), Tree::feature);
                Tree::binary(Binary::Div, &product(&factor, &numerator), &shape())
            }
            Link::Logarithm => {
                let mut tree = Tree::number(1.0);
                for (nth, &term) in sum.terms.iter().enumerate().rev() {
                    let term = &self.terms[term].tree;
                    let factor = match term[0] {
                        Node::Number(_) => self.by_case(each(&|c| libm::exp(c[nth]))),
                        Node::Unary(Unary::Log2) => {
                            let exponent = join(each(&|c| c[nth] / LN_2));
                            Tree::binary(Binary::Pow, &term.subtree(1), &exponent)
                        }
                        _ => Tree::unary(Unary::Exp, &product(&join(each(&|c| c[nth])), term)),
                    };
                    tree = product(&tree, &factor);
                }
                tree
            }
        };
        tree.simplified()
    }

    fn weighted_sum(&self, sum: &Sum, coefficient: impl Fn(usize) -> Tree) -> Tree {
        let mut total = Tree::number(0.0);
        for (nth, &term) in sum.terms.iter().enumerate() {
            let part = product(&coefficient(nth), &self.terms[term].tree);
            total = Tree::binary(Binary::Add, &total, &part);
        }
        total
    }

    /// A chain of `if`s with a value for each case. The values nearest to the median come last,
    /// where pruning can merge them.
    fn by_case(&self, values: Vec<f64>) -> Tree {
        let middle = median(values.clone());
        let mut arms: Vec<_> = self.cases.iter().zip(values).collect();
        arms.sort_by(|a, b| (a.1 - middle).abs().total_cmp(&(b.1 - middle).abs()));
        chain(arms.into_iter().map(|(case, value)| (case, Tree::number(value))))
    }
}

impl Link {
    /// Under the logarithm, only powers and the exponentials of a feature or its square are laws.
    fn suits(self, term: &Term) -> bool {
        match (self, &term.tree[..]) {
            (Self::Logarithm, [_] | [Node::Unary(Unary::Log2), _]) => true,
            (Self::Logarithm, [Node::Binary(Binary::Mul), a, b]) => a == b,
            (Self::Logarithm, _) => false,
            // The link with a numerator writes the same law more briefly.
            (Self::Reciprocal(_), nodes) => !nodes.contains(&Node::Binary(Binary::Div)),
            (Self::Identity, _) => true,
        }
    }
}

/// A chain of `if`s. The first of `arms` becomes the final `else`.
pub(super) fn chain<'a>(mut arms: impl Iterator<Item = (&'a Case, Tree)>) -> Tree {
    let (_, otherwise) = arms.next().expect("there is a case");
    arms.fold(otherwise, |rest, (case, then)| Tree::if_then_else(&case.condition, &then, &rest))
}

fn product(a: &Tree, b: &Tree) -> Tree {
    Tree::binary(Binary::Mul, a, b)
}
