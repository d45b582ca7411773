//! A Gaussian process, which interpolates few rows of a system that follows no short law.
//!
//! Two rows are alike by a product with one factor per feature, so that effects add on the
//! logarithmic scale and interactions are the weaker the more features they involve.

use crate::data::{Data, distinct};
use crate::search::regression::{Cholesky, dot};
use crate::tree::Kind;

/// The factors by which each weight is changed in turn, while the rows become likelier.
const STEPS: [f64; 3] = [8.0, 4.0, 2.0];
/// Smaller gains, in bits, are ignored.
const GAIN: f64 = 0.1;
/// The standard deviations of a number over which the kernel falls to 1/e.
const REACH: f64 = 2.0;

/// One way in which the cells of a feature can be alike.
#[derive(Clone, Copy)]
enum Kernel {
    /// Equal, among so many values.
    Case(f64),
    /// A straight line through the mean.
    Trend,
    Nearness,
}

/// A feature on the scale on which it is compared.
struct Axis {
    feature: usize,
    is_logarithmic: bool,
    centre: f64,
    width: f64,
    ways: Vec<Kernel>,
}

pub(super) struct GaussianProcess<'a> {
    data: &'a Data,
    axes: Vec<Axis>,
    /// Per axis and way, and last that of the noise.
    weights: Vec<f64>,
    mean: f64,
    root: Cholesky,
    coefficients: Vec<f64>,
}

impl Axis {
    fn new(feature: usize, data: &Data) -> Option<Self> {
        let (cells, kind) = (&data.columns[feature], data.catalog.features[feature].kind);
        let values = distinct(cells.iter().copied());
        (values.len() > 1 && kind != Kind::Identifier).then_some(())?;
        let ways = match values.len() {
            3.. if kind == Kind::Number => vec![Kernel::Trend, Kernel::Nearness],
            count => vec![Kernel::Case(count as f64)],
        };
        let mut axis =
            Self { feature, is_logarithmic: values[0] > 0.0, centre: 0.0, width: 1.0, ways };
        let places = axis.places(data);
        axis.centre = places.iter().sum::<f64>() / places.len() as f64;
        let offsets = axis.places(data);
        axis.width = (dot(&offsets, &offsets) / offsets.len() as f64).sqrt();
        axis.width.is_normal().then_some(axis)
    }

    fn places(&self, rows: &Data) -> Vec<f64> {
        let scaled = |cell: f64| if self.is_logarithmic { libm::log(cell) } else { cell };
        rows.columns[self.feature]
            .iter()
            .map(|cell| (scaled(*cell) - self.centre) / self.width)
            .collect()
    }
}

impl Kernel {
    fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Case(values) => f64::from(a == b) - 1.0 / values,
            Self::Trend => a * b,
            Self::Nearness => libm::exp(-(a - b).abs() / REACH) - 0.5,
        }
    }
}

impl<'a> GaussianProcess<'a> {
    /// Fits `goal`, a value for each row of `data`, with the weights that make it likeliest.
    pub(super) fn new(data: &'a Data, goal: &[f64]) -> Self {
        let axes: Vec<_> = (0..data.columns.len()).filter_map(|at| Axis::new(at, data)).collect();
        let mean = goal.iter().sum::<f64>() / goal.len() as f64;
        let goal: Vec<_> = goal.iter().map(|value| value - mean).collect();
        let pairs: Vec<_> = (0..goal.len()).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
        let likenesses = likenesses(&axes, [data, data], &pairs);
        let fitted = |weights: &[f64]| {
            let mut cells = combined(&axes, &likenesses, weights, pairs.len()).into_iter();
            let mut lower: Vec<Vec<_>> =
                (1..=goal.len()).map(|len| cells.by_ref().take(len).collect()).collect();
            lower.iter_mut().enumerate().for_each(|(at, row)| row[at] += weights[likenesses.len()]);
            let root = Cholesky::new(lower);
            let coefficients = root.solve(&goal);
            let bits = goal.len() as f64 / 2.0 * libm::log2(dot(&goal, &coefficients))
                + root.log2_volume();
            (bits, root, coefficients)
        };
        let mut weights = [vec![0.1; likenesses.len()], vec![0.01]].concat();
        let mut best = fitted(&weights);
        for (step, at) in
            STEPS.iter().flat_map(|step| (0..=likenesses.len()).map(move |at| (*step, at)))
        {
            for factor in [step, 1.0 / step] {
                for _ in 0..2 {
                    let mut moved = weights.clone();
                    moved[at] *= factor;
                    match fitted(&moved) {
                        tried if tried.0 < best.0 - GAIN || best.0 == f64::INFINITY => {
                            (best, weights) = (tried, moved)
                        }
                        _ => break,
                    }
                }
            }
        }
        Self { data, axes, weights, mean, root: best.1, coefficients: best.2 }
    }

    /// How many weights were fitted.
    pub(super) fn freedom(&self) -> usize {
        self.weights.len()
    }

    /// Each row's residual if the others alone predict it.
    pub(super) fn left_out_residuals(&self) -> Vec<f64> {
        let rows = self.coefficients.len();
        let unit = |row: usize| (0..rows).map(|at| f64::from(at == row)).collect::<Vec<_>>();
        (0..rows).map(|row| self.coefficients[row] / self.root.solve(&unit(row))[row]).collect()
    }

    pub(super) fn values(&self, rows: &Data) -> Vec<f64> {
        let known = self.data.rows();
        let pairs: Vec<_> =
            (0..rows.rows()).flat_map(|a| (0..known).map(move |b| (a, b))).collect();
        let likenesses = likenesses(&self.axes, [rows, self.data], &pairs);
        let alike = combined(&self.axes, &likenesses, &self.weights, pairs.len());
        alike.chunks(known).map(|row| self.mean + dot(row, &self.coefficients)).collect()
    }
}

/// Per axis and way, how alike each pair of rows is.
fn likenesses(axes: &[Axis], tables: [&Data; 2], pairs: &[(usize, usize)]) -> Vec<Vec<f64>> {
    let mut all = Vec::new();
    for axis in axes {
        let [a, b] = tables.map(|rows| axis.places(rows));
        all.extend(
            axis.ways.iter().map(|way| pairs.iter().map(|&(i, j)| way.of(a[i], b[j])).collect()),
        );
    }
    all
}

fn combined(axes: &[Axis], likenesses: &[Vec<f64>], weights: &[f64], pairs: usize) -> Vec<f64> {
    let (mut product, mut ways) = (vec![1.0; pairs], likenesses.iter().zip(weights));
    for axis in axes {
        let mut factor = vec![1.0; pairs];
        for (cells, weight) in ways.by_ref().take(axis.ways.len()) {
            factor.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += weight * cell);
        }
        product.iter_mut().zip(factor).for_each(|(product, factor)| *product *= factor);
    }
    product
}
