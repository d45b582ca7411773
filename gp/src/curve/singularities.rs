//! Finds what is wrong with a curve between and just beyond the rows: poles, undefined values, and
//! a sign that the target never has.
//!
//! A few rows are swept along each number, over its range and as far again on either side.
//!
//! ```text
//! rows with u from 1 to 125     740 / (130 - u) has a pole beyond the range, at u = 130
//! ```

use seffer_model::{Binary, Unary};

use super::autodiff::Derivatives;
use crate::data::{Data, distinct, evenly_spaced};
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// The bits that a curve must save to be allowed a singularity within the ranges of the features.
const INSIDE_BITS: f64 = 40.0;
/// The same for one beyond the ranges.
const BEYOND_BITS: f64 = 12.0;
/// The same for growing without bound towards 0, or for falling to 0.
const AT_ZERO_BITS: f64 = 4.0;
/// How many rows are swept, beside those with the least and the greatest target.
const SWEPT_ROWS: usize = 10;
/// At how many points inside the range a sweep evaluates the curve.
const INNER_POINTS: usize = 10;
const BISECTIONS: usize = 24;

#[derive(Default)]
pub(crate) struct Singularities {
    /// What the worst one costs.
    pub bits: f64,
    /// Each feature that has a pole, with the pole that is nearest to its range.
    pub poles: Vec<(usize, f64)>,
}

/// Copies of some rows in which one feature runs through a series of values.
struct Sweep<'a> {
    data: &'a Data,
    rows: &'a [usize],
    feature: usize,
    low: f64,
    high: f64,
    /// The values that the feature takes, ascending.
    points: Vec<f64>,
}

/// The places of an operation that may have a pole, and of a subtree whose 0 would cause it.
struct Division {
    operation: usize,
    divisor: usize,
}

impl Singularities {
    pub(crate) fn of(tree: &Tree, data: &Data) -> Self {
        let mut found = Self::default();
        let target = &data.target.values;
        let by_target = |a: &usize, b: &usize| target[*a].total_cmp(&target[*b]);
        let extremes = [(0..data.rows()).min_by(by_target), (0..data.rows()).max_by(by_target)];
        let [Some(least), Some(greatest)] = extremes else { return found };
        let sign = f64::from(target[least] >= 0.0) - f64::from(target[greatest] <= 0.0);
        let is_never_zero = target[least] > 0.0 || target[greatest] < 0.0;
        let rows: Vec<_> =
            evenly_spaced(data.rows(), SWEPT_ROWS).chain([least, greatest]).collect();
        if compares_undefined_values(tree, data) {
            found.charge(INSIDE_BITS);
        }
        for sweep in tree.features().into_iter().filter_map(|at| Sweep::new(at, &rows, data)) {
            let swept = sweep.evaluate(tree, &rows, &sweep.points);
            for (value, point) in swept.value(0).iter().zip(sweep.points.iter().cycle()) {
                if !value.is_finite() || value * sign < 0.0 {
                    found.charge(sweep.bits_at(*point));
                } else if *value == 0.0 && is_never_zero {
                    found.charge(AT_ZERO_BITS);
                }
            }
            if let Some(pole) = sweep.nearest_pole(tree, &swept) {
                found.charge(sweep.bits_at(pole));
                found.poles.push((sweep.feature, number::rounded(pole, 4)));
            }
            let at_zero = sweep.evaluate(tree, &rows, &[0.0]);
            if sweep.low > 0.0 && at_zero.value(0).iter().any(|value| value.is_infinite()) {
                found.charge(AT_ZERO_BITS);
            }
        }
        found
    }

    /// Whether there is no singularity, or only one at 0.
    pub(super) fn are_mild(&self) -> bool {
        self.bits <= AT_ZERO_BITS
    }

    fn charge(&mut self, bits: f64) {
        self.bits = self.bits.max(bits);
    }
}

impl<'a> Sweep<'a> {
    /// None for a feature that is no number, or has only two values.
    fn new(feature: usize, rows: &'a [usize], data: &'a Data) -> Option<Self> {
        if data.catalog.features[feature].kind != Kind::Number {
            return None;
        }
        let values = distinct(data.columns[feature].iter().copied());
        let [low, _, .., high] = values[..] else { return None };
        let mut first = low - (high - low);
        let mut last = high + (high - low);
        // A number that has one sign goes at most halfway to 0.
        if low >= 0.0 {
            first = first.max(low / 2.0);
        } else if high <= 0.0 {
            last = last.min(high / 2.0);
        }
        if values.iter().all(|value| number::is_whole(*value)) {
            first = first.ceil();
            last = last.floor();
        }
        let inner = evenly_spaced(values.len(), INNER_POINTS).map(|at| values[at]);
        let points = distinct(inner.chain([first, high, (high + last) / 2.0, last]));
        Some(Self { data, rows, feature, low, high, points })
    }

    fn bits_at(&self, point: f64) -> f64 {
        if (self.low..=self.high).contains(&point) { INSIDE_BITS } else { BEYOND_BITS }
    }

    /// `tree` on each of `rows`, with the feature at each of `points`.
    fn evaluate(&self, tree: &Tree, rows: &[usize], points: &[f64]) -> Derivatives {
        let mut columns = vec![Vec::new(); self.data.columns.len()];
        for feature in tree.features() {
            for &row in rows {
                let cell = self.data.columns[feature][row];
                let cells = points.iter().map(|&x| if feature == self.feature { x } else { cell });
                columns[feature].extend(cells);
            }
        }
        Derivatives::of(tree, &columns, rows.len() * points.len())
    }

    /// The pole that is nearest to the range. A divisor counts only where its result is used.
    fn nearest_pole(&self, tree: &Tree, swept: &Derivatives) -> Option<f64> {
        let mut poles = Vec::new();
        for Division { operation, divisor } in divisions(tree) {
            let values = swept.value(divisor);
            let is_used = |at: usize| swept.derivative(operation)[at] != 0.0;
            for at in 0..values.len() {
                let row = self.rows[at / self.points.len()];
                let nth = at % self.points.len();
                let changes_sign = nth > 0 && values[at - 1] * values[at] < 0.0;
                if values[at] == 0.0 && is_used(at) {
                    poles.push(self.points[nth]);
                } else if changes_sign && (is_used(at - 1) || is_used(at)) {
                    let bounds = self.bisect(&tree.subtree(divisor), row, nth);
                    if self.evaluate(tree, &[row], &bounds).derivative(operation) != [0.0; 2] {
                        poles.push(bounds[1]);
                    }
                }
            }
        }
        let distance = |pole: &f64| (self.low - pole).max(pole - self.high);
        poles.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// Close bounds on where `divisor` changes its sign just before point number `nth`.
    fn bisect(&self, divisor: &Tree, row: usize, nth: usize) -> [f64; 2] {
        let is_positive = |x: f64| self.evaluate(divisor, &[row], &[x]).value(0)[0] > 0.0;
        let mut bounds = [self.points[nth - 1], self.points[nth]];
        let starts_positive = is_positive(bounds[0]);
        for _ in 0..BISECTIONS {
            let middle = (bounds[0] + bounds[1]) / 2.0;
            bounds[usize::from(is_positive(middle) != starts_positive)] = middle;
        }
        bounds
    }
}

/// Whether the left side of a comparison is undefined in a row, which the curve's value hides.
fn compares_undefined_values(tree: &Tree, data: &Data) -> bool {
    (1..tree.len()).any(|at| {
        matches!(tree[at - 1], Node::Binary(op) if op.is_comparison())
            && tree[at].arity() > 0
            && data.values(&tree.subtree(at)).iter().any(|value| !value.is_finite())
    })
}

fn divisions(tree: &Tree) -> Vec<Division> {
    let mut found = Vec::new();
    for operation in 0..tree.len() {
        let first = operation + 1;
        let has_negative_exponent = || matches!(tree[tree.end(first)], Node::Number(p) if p < 0.0);
        let mut pending = match tree[operation] {
            Node::Binary(Binary::Div) => vec![tree.end(first)],
            Node::Binary(Binary::Pow) if has_negative_exponent() => vec![first],
            Node::Unary(Unary::Ln | Unary::Log2) => vec![first],
            _ => continue,
        };
        // A square touches 0 without a change of sign, so its factors are examined instead.
        while let Some(divisor) = pending.pop() {
            match tree[divisor] {
                Node::Binary(Binary::Mul) => pending.extend(tree.operands(divisor)),
                Node::Binary(Binary::Pow) | Node::Unary(Unary::Abs | Unary::Sqrt) => {
                    pending.push(divisor + 1);
                }
                _ => found.push(Division { operation, divisor }),
            }
        }
    }
    found
}
