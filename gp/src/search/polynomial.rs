//! Sums of products of features, also rounded up after a division, solved on one set of rows.
//!
//! Least squares finds the products, as rounding changes a value by less than 1. Their whole
//! factors then follow for each divisor, the best known one first (Babai's rounding).

use seffer_model::{Binary, Unary};

use super::regression::{Factors, Selection};
use super::{linear, rounding, terms};
use crate::data::Data;
use crate::number;
use crate::tree::Tree;

const LEADING_FEATURES: usize = 4;
const MAX_FEATURES: usize = 16;
const MAX_TERMS: usize = 12;
const MAX_DIVISOR: u32 = 1024;
/// The mean square of what rounding up changes is 1/12, or 1/4 with a few rows' bad luck.
const ROUNDING: f64 = 0.16;
/// A product stays only if it explains so many times the variance of one residual.
const NEEDED: f64 = 9.0;

/// Places in the list of features, ascending.
type Product = Vec<usize>;

/// All products of the most relevant features, and some further features alone, with their values.
pub(super) struct Dictionary<'a> {
    data: &'a Data,
    features: Vec<Tree>,
    /// So many features, the first, form products.
    leading: usize,
    /// The shorter first; the features alone lead.
    products: Vec<Product>,
    columns: Vec<Vec<f64>>,
}

/// The products that come closest to a goal on some rows.
pub(super) struct Sum {
    products: Vec<usize>,
    rows: Vec<usize>,
    goal: Vec<f64>,
    /// A feature that the target was divided by.
    factor: Option<usize>,
    pub residuals: Vec<f64>,
}

impl<'a> Dictionary<'a> {
    pub(super) fn new(data: &'a Data) -> Self {
        let mut features = terms::relevant(data, LEADING_FEATURES);
        features.sort_by_key(Tree::features);
        let leading = features.len();
        // A small summand seems irrelevant beside a large product.
        let others = terms::relevant(data, MAX_FEATURES).into_iter();
        features.extend(others.filter(|other| !features.contains(other)).collect::<Vec<_>>());
        let mut products: Vec<Product> = (0..features.len()).map(|at| vec![at]).collect();
        let mut columns: Vec<_> = features.iter().map(|feature| data.values(feature)).collect();
        let mut next = 0;
        while products.get(next).is_some_and(|product| product.len() < 3) {
            for feature in products[next][products[next].len() - 1]..leading {
                products.push([&products[next][..], &[feature]].concat());
                columns.push(
                    columns[next].iter().zip(&columns[feature]).map(|(a, b)| a * b).collect(),
                );
            }
            next += 1;
        }
        Self { data, features, leading, products, columns }
    }

    /// The cells of the features that form products.
    pub(super) fn features(&self) -> &[Vec<f64>] {
        &self.columns[..self.leading]
    }

    /// The closest sum on `rows`, and the formulas that are exact there.
    pub(super) fn solve(&self, rows: &[usize]) -> (Sum, Vec<Tree>) {
        let sum = self.closest(rows.to_vec(), None);
        let mut trees = self.spellings(&sum);
        for factor in (0..self.leading).filter(|_| self.data.target.scale.whole) {
            let (x, y) = (&self.columns[factor], &self.data.target.values);
            let divisible =
                rows.iter().copied().filter(|&row| x[row] != 0.0 && y[row] % x[row] == 0.0);
            let rows: Vec<_> = divisible.filter(|&row| y[row] != 0.0).collect();
            if trees.is_empty() && 4 * rows.len() > 3 * sum.rows.len() {
                trees = self.spellings(&self.closest(rows, Some(factor)));
            }
        }
        (sum, trees)
    }

    /// The part of a sum whose factors are surely whole numbers. What it leaves may be simple.
    pub(super) fn whole_part(&self, sum: &Sum) -> Option<Tree> {
        let (products, factors) = self.pruned(sum, 0.0)?;
        let noise = factors.misfit() / (sum.rows.len() - products.len()) as f64;
        let deviations: Vec<_> = factors.variances().iter().map(|v| (v * noise).sqrt()).collect();
        let exact = factors.coefficients(|_, exact| exact);
        let is_whole = |at: &usize| {
            let off = (exact[*at] - exact[*at].round()).abs();
            exact[*at].abs() > 0.5 && deviations[*at] < 0.2 && off < 0.1 + 3.0 * deviations[*at]
        };
        let parts =
            (1..exact.len()).filter(is_whole).map(|at| (exact[at].round(), products[at - 1]));
        let parts: Vec<_> = parts.collect();
        (!parts.is_empty()).then(|| self.tree(&parts, 0.0))
    }

    fn closest(&self, rows: Vec<usize>, factor: Option<usize>) -> Sum {
        let goal: Vec<_> = rows.iter().map(|&row| self.goal(row, factor)).collect();
        let all: Vec<_> = (0..self.products.len()).collect();
        let columns = self.cells(&all, &rows);
        let columns: Vec<_> = columns.iter().map(Vec::as_slice).collect();
        let mut selection = Selection::new(&columns, &goal, &vec![1.0; rows.len()]);
        let limit = MAX_TERMS.min(rows.len().saturating_sub(4) / 2);
        // The worst rows show best before many products have bent towards them.
        let mut products = selection.choose_best(limit.min(5));
        let residuals = selection.residuals().to_vec();
        products.extend(selection.choose_best(limit - products.len()));
        Sum { products, rows, goal, factor, residuals }
    }

    fn goal(&self, row: usize, factor: Option<usize>) -> f64 {
        self.data.target.values[row] / factor.map_or(1.0, |factor| self.columns[factor][row])
    }

    fn cells(&self, products: &[usize], rows: &[usize]) -> Vec<Vec<f64>> {
        let cells = |product: &usize| rows.iter().map(|&row| self.columns[*product][row]).collect();
        products.iter().map(cells).collect()
    }

    /// A constant, then `products`.
    fn factors(&self, products: &[usize], sum: &Sum) -> Option<Factors> {
        let (ones, cells) = (vec![1.0; sum.rows.len()], self.cells(products, &sum.rows));
        let columns: Vec<_> = [&ones].into_iter().chain(&cells).map(Vec::as_slice).collect();
        Factors::new(&columns, &sum.goal, &ones)
    }

    /// The products that are needed, the largest last. With a `ceiling`, none if the mean square
    /// of the residuals is above it.
    fn pruned(&self, sum: &Sum, ceiling: f64) -> Option<(Vec<usize>, Factors)> {
        let mut products = sum.products.clone();
        let size =
            |product: &usize| sum.rows.iter().map(|&r| self.columns[*product][r].abs()).sum();
        products.sort_by(|a, b| f64::total_cmp(&size(a), &size(b)));
        let floor = 1e-24 * sum.goal.iter().map(|y| y * y).sum::<f64>();
        loop {
            let factors = self.factors(&products, sum)?;
            let noise = factors.misfit() / (sum.rows.len() - products.len() - 1).max(1) as f64;
            if ceiling > 0.0 && noise > ceiling.max(floor) {
                return None;
            }
            let (exact, variances) = (factors.coefficients(|_, exact| exact), factors.variances());
            // Of two products that could stand in for each other, the longer goes.
            let worth = |at: usize| {
                exact[at + 1] * exact[at + 1]
                    / variances[at + 1]
                    / self.products[products[at]].len() as f64
            };
            match (0..products.len()).min_by(|a, b| worth(*a).total_cmp(&worth(*b))) {
                Some(least) if worth(least) < NEEDED / 2.0 * noise.max(floor) => {
                    products.remove(least)
                }
                _ => return Some((products, factors)),
            };
        }
    }

    fn spellings(&self, sum: &Sum) -> Vec<Tree> {
        let is_whole = self.data.target.scale.whole;
        let ceiling = if is_whole { ROUNDING } else { f64::MIN_POSITIVE };
        let Some((products, factors)) = self.pruned(sum, ceiling) else { return Vec::new() };
        let rounded = |divisor| self.rounded(sum, &products, &factors, f64::from(divisor));
        let mut trees =
            Vec::from_iter((1..=MAX_DIVISOR).take_while(|_| is_whole).find_map(rounded));
        if !is_whole {
            let exact = factors.coefficients(|_, exact| exact);
            let terms: Vec<_> = products.iter().map(|&at| self.tree(&[(1.0, at)], 0.0)).collect();
            let parts: Vec<_> = exact[1..].iter().copied().zip(&terms).collect();
            trees = linear::spellings(&parts, exact[0], self.data);
        }
        if let Some(factor) = sum.factor {
            trees
                .iter_mut()
                .for_each(|tree| *tree = Tree::binary(Binary::Mul, tree, &self.features[factor]));
        }
        trees
    }

    /// `whole + ceil((rest + shift) / divisor)`, if whole factors give the sum's rows so.
    fn rounded(
        &self,
        sum: &Sum,
        products: &[usize],
        factors: &Factors,
        divisor: f64,
    ) -> Option<Tree> {
        let settled = factors.coefficients(|_, exact| (exact * divisor).round() / divisor);
        let parts: Vec<_> = settled[1..]
            .iter()
            .map(|factor| (factor * divisor).round())
            .zip(products.iter().copied())
            .collect();
        // The largest shift that gives the row.
        let room = |row: usize| {
            let numerator: f64 =
                parts.iter().map(|(factor, at)| factor * self.columns[*at][row]).sum();
            divisor * self.goal(row, sum.factor) - numerator
        };
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        for room in sum.rows.iter().map(|&row| room(row)) {
            (low, high) = (low.max(room - divisor), high.min(room));
            (low < high).then_some(())?;
        }
        // Other rows of the same piece confine the shift further.
        let rooms =
            (0..self.data.rows()).map(room).filter(|room| *room > low && room - divisor < high);
        let shifts =
            rounding::agreement(rooms.map(|room| (low.max(room - divisor), high.min(room))))?;
        let (rest, whole): (Vec<_>, Vec<_>) =
            parts.iter().partition(|part| part.0 % divisor != 0.0);
        let whole: Vec<_> = whole.iter().map(|(factor, at)| (factor / divisor, *at)).collect();
        if rest.is_empty() {
            return Some(self.tree(&whole, (shifts.high / divisor).ceil()));
        }
        let spelled = |rounding: Unary, outside: f64| {
            let moved =
                outside * divisor + if rounding == Unary::Floor { 1.0 - divisor } else { 0.0 };
            let shift =
                number::simplest((shifts.low - moved).next_up(), (shifts.high - moved).next_up());
            let stair = Tree::unary(rounding, &self.tree(&rest, shift).with(Binary::Div, divisor));
            Tree::binary(Binary::Add, &self.tree(&whole, 0.0), &stair).with(Binary::Add, outside)
        };
        let steps = (shifts.high / divisor).floor();
        let forms = [
            (Unary::Ceil, 0.0),
            (Unary::Ceil, steps),
            (Unary::Floor, 0.0),
            (Unary::Floor, steps + 1.0),
        ];
        let forms = forms.map(|(rounding, outside)| spelled(rounding, outside).simplified());
        let is_sound = |tree: &Tree| {
            let (values, goal) = (self.data.values(tree), |row| self.goal(row, sum.factor));
            sum.rows.iter().all(|&row| values[row] == goal(row))
        };
        forms.into_iter().filter(is_sound).min_by(|a, b| self.bits(a).total_cmp(&self.bits(b)))
    }

    fn bits(&self, tree: &Tree) -> f64 {
        tree.bits(&self.data.catalog)
    }

    fn tree(&self, parts: &[(f64, usize)], offset: f64) -> Tree {
        let mut parts: Vec<_> = parts.iter().filter(|part| part.0 != 0.0).collect();
        parts.sort_by_key(|(_, at)| (std::cmp::Reverse(self.products[*at].len()), *at));
        let parts = parts.iter().map(|(factor, at)| (*factor, self.products[*at].clone()));
        self.nested(parts.chain([(offset, Vec::new())]).collect()).simplified()
    }

    /// Takes the commonest feature out of its products, as Horner's scheme does.
    fn nested(&self, parts: Vec<(f64, Product)>) -> Tree {
        let uses = |feature: &usize| parts.iter().filter(|part| part.1.contains(feature)).count();
        let Some(common) =
            (0..self.features.len()).rev().max_by_key(uses).filter(|at| uses(at) > 1)
        else {
            let term = |(factor, product): &(f64, Product)| {
                let times = |left: Tree, feature: &usize| {
                    Tree::binary(Binary::Mul, &left, &self.features[*feature])
                };
                product.iter().fold(Tree::number(*factor), times)
            };
            let terms =
                parts.iter().map(term).reduce(|sum, next| Tree::binary(Binary::Add, &sum, &next));
            return terms.unwrap_or_else(|| Tree::number(0.0));
        };
        let (mut with, without): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| part.1.contains(&common));
        for (_, product) in &mut with {
            product.remove(product.partition_point(|feature| *feature < common));
        }
        let inner = Tree::binary(Binary::Mul, &self.nested(with), &self.features[common]);
        Tree::binary(Binary::Add, &inner, &self.nested(without))
    }
}
