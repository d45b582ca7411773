//! What a curve does between and just beyond the rows: poles, undefined values, a change of sign.
//!
//! A few rows are swept along each feature, over its range and as far again on either side.

use seffer_model::{Binary, Unary};

use super::autodiff::Derivatives;
use crate::data::{Data, distinct, evenly_spaced};
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// The bits that a curve must save to be allowed a fault within the ranges of the features.
const INSIDE: f64 = 40.0;
/// The same for a fault beyond them.
const BEYOND: f64 = 12.0;
/// The same for growing without bound towards 0, or for falling to 0.
const AT_ZERO: f64 = 4.0;
const SWEPT_ROWS: usize = 10;
const INNER_STOPS: usize = 10;

#[derive(Default)]
pub(crate) struct Singularities {
    /// What the worst fault costs.
    pub bits: f64,
    /// For each feature that has one, the value nearest to its range at which a divisor is 0.
    pub poles: Vec<(usize, f64)>,
}

/// The values that a feature takes in a sweep.
struct Sweep {
    feature: usize,
    low: f64,
    high: f64,
    /// Ascending.
    stops: Vec<f64>,
}

impl Singularities {
    pub(crate) fn of(tree: &Tree, data: &Data) -> Self {
        let (mut singularities, divisors) = (Self::default(), divisors(tree));
        let target = &data.target.values;
        let by_target = |a: &usize, b: &usize| target[*a].total_cmp(&target[*b]);
        let extremes = [(0..data.rows()).min_by(by_target), (0..data.rows()).max_by(by_target)];
        let [Some(least), Some(most)] = extremes else { return singularities };
        let sign = f64::from(target[least] >= 0.0) - f64::from(target[most] <= 0.0);
        let is_never_zero = target[least] > 0.0 || target[most] < 0.0;
        let rows: Vec<_> = evenly_spaced(data.rows(), SWEPT_ROWS).chain([least, most]).collect();
        for at in 1..tree.len() {
            let is_compared = matches!(tree[at - 1], Node::Binary(op) if op.is_comparison());
            let is_undefined = || data.values(&tree.subtree(at)).iter().any(|x| !x.is_finite());
            if is_compared && tree[at].arity() > 0 && is_undefined() {
                singularities.charge(INSIDE);
            }
        }
        for sweep in tree.features().into_iter().filter_map(|feature| Sweep::new(feature, data)) {
            let derivatives = sweep.run(tree, data, &rows, &sweep.stops);
            let mut poles = Vec::new();
            for (probe, value) in derivatives.value(0).iter().enumerate() {
                let (row, nth) = (rows[probe / sweep.stops.len()], probe % sweep.stops.len());
                let stop = sweep.stops[nth];
                if !value.is_finite() || value * sign < 0.0 {
                    singularities.charge(sweep.price(stop));
                } else if *value == 0.0 && is_never_zero {
                    singularities.charge(AT_ZERO);
                }
                for &(quotient, divisor) in &divisors {
                    let (used, values) =
                        (derivatives.derivative(quotient), derivatives.value(divisor));
                    if values[probe] == 0.0 && used[probe] != 0.0 {
                        poles.push(stop);
                    } else if nth > 0
                        && values[probe - 1] * values[probe] < 0.0
                        && (used[probe - 1] != 0.0 || used[probe] != 0.0)
                    {
                        let around = sweep.root(&tree.subtree(divisor), data, row, nth);
                        let near = sweep.run(tree, data, &[row], &around);
                        poles.extend((near.derivative(quotient) != [0.0; 2]).then_some(around[1]));
                    }
                }
            }
            let distance = |at: &f64| (sweep.low - at).max(at - sweep.high);
            if let Some(at) = poles.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                singularities.charge(sweep.price(at));
                singularities.poles.push((sweep.feature, number::rounded(at, 4)));
            }
            let at_zero = || sweep.run(tree, data, &rows, &[0.0]);
            if sweep.low > 0.0 && at_zero().value(0).iter().any(|value| value.is_infinite()) {
                singularities.charge(AT_ZERO);
            }
        }
        singularities
    }

    /// Whether there is no fault, or only a mild one at 0.
    pub(super) fn are_mild(&self) -> bool {
        self.bits <= AT_ZERO
    }

    fn charge(&mut self, bits: f64) {
        self.bits = self.bits.max(bits);
    }
}

impl Sweep {
    /// None for a feature that is no number, or only a switch between two values.
    fn new(feature: usize, data: &Data) -> Option<Self> {
        (data.catalog.features[feature].kind == Kind::Number).then_some(())?;
        let values = distinct(data.columns[feature].iter().copied());
        let [low, _, .., high] = values[..] else { return None };
        let (mut first, mut last) = (low - (high - low), high + (high - low));
        if low >= 0.0 {
            first = first.max(low / 2.0);
        } else if high <= 0.0 {
            last = last.min(high / 2.0);
        }
        if values.iter().all(|value| number::is_whole(*value)) {
            (first, last) = (first.ceil(), last.floor());
        }
        let inner = evenly_spaced(values.len(), INNER_STOPS).map(|at| values[at]);
        let stops = distinct(inner.chain([first, high, (high + last) / 2.0, last]));
        Some(Self { feature, low, high, stops })
    }

    fn price(&self, at: f64) -> f64 {
        if (self.low..=self.high).contains(&at) { INSIDE } else { BEYOND }
    }

    /// `tree` on each of `rows`, with the feature at each of `stops`.
    fn run(&self, tree: &Tree, data: &Data, rows: &[usize], stops: &[f64]) -> Derivatives {
        let mut columns = vec![Vec::new(); data.columns.len()];
        for feature in tree.features() {
            let cell = |row: usize, stop| {
                if feature == self.feature { stop } else { data.columns[feature][row] }
            };
            let cells = rows.iter().flat_map(|&row| stops.iter().map(move |&stop| cell(row, stop)));
            columns[feature] = cells.collect();
        }
        Derivatives::of(tree, &columns, rows.len() * stops.len())
    }

    /// Close bounds on where `divisor` changes its sign just before stop number `nth`.
    fn root(&self, divisor: &Tree, data: &Data, row: usize, nth: usize) -> [f64; 2] {
        let is_positive = |at: f64| self.run(divisor, data, &[row], &[at]).value(0)[0] > 0.0;
        let mut ends = [self.stops[nth - 1], self.stops[nth]];
        let starts_positive = is_positive(ends[0]);
        for _ in 0..24 {
            let middle = (ends[0] + ends[1]) / 2.0;
            ends[usize::from(is_positive(middle) != starts_positive)] = middle;
        }
        ends
    }
}

/// Each operation that may have a pole, with each subtree whose 0 would cause it.
fn divisors(tree: &Tree) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for at in 0..tree.len() {
        let mut open = match tree[at] {
            Node::Binary(Binary::Div) => vec![tree.end(at + 1)],
            Node::Binary(Binary::Pow) if matches!(tree[tree.end(at + 1)], Node::Number(p) if p < 0.0) =>
            {
                vec![at + 1]
            }
            Node::Unary(Unary::Ln | Unary::Log2) => vec![at + 1],
            _ => continue,
        };
        // A square touches 0 without a change of sign, but its base does not.
        while let Some(divisor) = open.pop() {
            match tree[divisor] {
                Node::Binary(Binary::Mul) => open.extend(tree.operands(divisor)),
                Node::Binary(Binary::Pow) | Node::Unary(Unary::Abs | Unary::Sqrt) => {
                    open.push(divisor + 1);
                }
                _ => found.push((at, divisor)),
            }
        }
    }
    found
}
