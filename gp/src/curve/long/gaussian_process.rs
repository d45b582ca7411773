//! Gaussian process regression, which interpolates few rows of a system that follows no short law.
//!
//! The covariance of two rows is a product with one factor for each feature (an ANOVA kernel). The
//! effects of features then add up, and an interaction is the weaker the more features it involves.
//! The weights are those that make the rows likeliest.
//!
//! ```text
//! covariance = (1 + w₁ * same(mode)) * (1 + w₂ * linear(ln size) + w₃ * near(ln size))
//! ```

use crate::curve::least_squares::Cholesky;
use crate::data::{Data, distinct};
use crate::regression::dot;
use crate::tree::Kind;

/// The factors by which each weight is changed in turn, for as long as the rows become likelier.
const WEIGHT_STEPS: [f64; 3] = [8.0, 4.0, 2.0];
/// How often one factor is applied in a row.
const REPEATS: usize = 2;
/// Smaller gains, in bits, are ignored.
const MIN_GAIN: f64 = 0.1;
const FIRST_WEIGHT: f64 = 0.1;
const FIRST_NOISE: f64 = 0.01;
/// The distance, in standard deviations of a number, over which the exponential kernel falls to 1/e.
const LENGTH_SCALE: f64 = 2.0;

/// One measure of how similar two values of a feature are. Each is about 0 on average.
#[derive(Clone, Copy)]
enum Kernel {
    /// Whether they are equal, among this many values.
    Equality(f64),
    Linear,
    Exponential,
}

/// A feature, standardised on the scale on which it is compared.
struct Axis {
    feature: usize,
    is_logarithmic: bool,
    mean: f64,
    deviation: f64,
    kernels: Vec<Kernel>,
}

pub(super) struct GaussianProcess<'a> {
    data: &'a Data,
    axes: Vec<Axis>,
    mean: f64,
    posterior: Posterior,
}

/// The process for one choice of weights.
struct Posterior {
    /// One for each kernel of each axis, and last the variance of the noise.
    weights: Vec<f64>,
    /// The bits of the goal, up to a constant.
    bits: f64,
    root: Cholesky,
    coefficients: Vec<f64>,
}

/// The value of each kernel of each axis, for some pairs of rows.
struct KernelValues<'a> {
    axes: &'a [Axis],
    pairs: usize,
    values: Vec<Vec<f64>>,
}

impl Axis {
    fn new(feature: usize, data: &Data) -> Option<Self> {
        let kind = data.catalog.features[feature].kind;
        let values = distinct(data.columns[feature].iter().copied());
        let kernels = match (kind, values.len()) {
            (Kind::Identifier | Kind::Fingerprint, _) | (_, 0 | 1) => return None,
            (Kind::Number, 3..) => vec![Kernel::Linear, Kernel::Exponential],
            (_, count) => vec![Kernel::Equality(count as f64)],
        };
        let is_logarithmic = values[0] > 0.0;
        let mut axis = Self { feature, is_logarithmic, mean: 0.0, deviation: 1.0, kernels };
        let rows = data.rows() as f64;
        axis.mean = axis.coordinates(data).iter().sum::<f64>() / rows;
        let centred = axis.coordinates(data);
        axis.deviation = (dot(&centred, &centred) / rows).sqrt();
        axis.deviation.is_normal().then_some(axis)
    }

    fn coordinates(&self, rows: &Data) -> Vec<f64> {
        let scaled = |cell: f64| if self.is_logarithmic { libm::log(cell) } else { cell };
        let cells = rows.columns[self.feature].iter();
        cells.map(|cell| (scaled(*cell) - self.mean) / self.deviation).collect()
    }
}

impl Kernel {
    fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Equality(values) => f64::from(a == b) - 1.0 / values,
            Self::Linear => a * b,
            Self::Exponential => libm::exp(-(a - b).abs() / LENGTH_SCALE) - 0.5,
        }
    }
}

impl<'a> KernelValues<'a> {
    /// Each of `pairs` is a row of `left` and a row of `right`.
    fn new(axes: &'a [Axis], left: &Data, right: &Data, pairs: &[(usize, usize)]) -> Self {
        let mut values = Vec::new();
        for axis in axes {
            let a = axis.coordinates(left);
            let b = axis.coordinates(right);
            for kernel in &axis.kernels {
                values.push(pairs.iter().map(|&(i, j)| kernel.of(a[i], b[j])).collect());
            }
        }
        Self { axes, pairs: pairs.len(), values }
    }

    /// The covariance of each pair.
    fn covariances(&self, weights: &[f64]) -> Vec<f64> {
        let mut covariances = vec![1.0; self.pairs];
        let mut kernels = self.values.iter().zip(weights);
        for axis in self.axes {
            let mut factors = vec![1.0; self.pairs];
            for (values, weight) in kernels.by_ref().take(axis.kernels.len()) {
                for (factor, value) in factors.iter_mut().zip(values) {
                    *factor += weight * value;
                }
            }
            for (covariance, factor) in covariances.iter_mut().zip(factors) {
                *covariance *= factor;
            }
        }
        covariances
    }
}

impl Posterior {
    /// `kernels` holds the lower triangle of all pairs of rows, row by row.
    fn new(weights: Vec<f64>, kernels: &KernelValues, goal: &[f64]) -> Self {
        let mut covariances = kernels.covariances(&weights).into_iter();
        let mut lower = Vec::new();
        for row in 0..goal.len() {
            let mut cells: Vec<_> = covariances.by_ref().take(row + 1).collect();
            cells[row] += weights[weights.len() - 1];
            lower.push(cells);
        }
        let root = Cholesky::new(lower);
        let coefficients = root.solve(goal);
        let squares = dot(goal, &coefficients);
        let bits = goal.len() as f64 / 2.0 * libm::log2(squares) + root.log2_determinant();
        Self { weights, bits, root, coefficients }
    }
}

impl<'a> GaussianProcess<'a> {
    /// Fits `goal`, which has a value for each row of `data`. A coordinate search finds the weights.
    pub(super) fn new(data: &'a Data, goal: &[f64]) -> Self {
        let axes: Vec<_> = (0..data.columns.len()).filter_map(|at| Axis::new(at, data)).collect();
        let mean = goal.iter().sum::<f64>() / goal.len() as f64;
        let goal: Vec<_> = goal.iter().map(|value| value - mean).collect();
        let pairs: Vec<_> = (0..goal.len()).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
        let kernels = KernelValues::new(&axes, data, data, &pairs);
        let mut weights = vec![FIRST_WEIGHT; kernels.values.len()];
        weights.push(FIRST_NOISE);
        let mut best = Posterior::new(weights, &kernels, &goal);
        for step in WEIGHT_STEPS {
            for at in 0..best.weights.len() {
                for factor in [step, 1.0 / step] {
                    for _ in 0..REPEATS {
                        let mut weights = best.weights.clone();
                        weights[at] *= factor;
                        let tried = Posterior::new(weights, &kernels, &goal);
                        let is_better = tried.bits < best.bits - MIN_GAIN || !best.bits.is_finite();
                        if !is_better {
                            break;
                        }
                        best = tried;
                    }
                }
            }
        }
        Self { data, axes, mean, posterior: best }
    }

    /// How many weights were fitted.
    pub(super) fn parameters(&self) -> usize {
        self.posterior.weights.len()
    }

    /// Each row's residual if it is predicted from the other rows.
    pub(super) fn leave_one_out_residuals(&self) -> Vec<f64> {
        let Posterior { root, coefficients, .. } = &self.posterior;
        let rows = coefficients.len();
        let unit = |row: usize| (0..rows).map(|at| f64::from(at == row)).collect::<Vec<_>>();
        (0..rows).map(|row| coefficients[row] / root.solve(&unit(row))[row]).collect()
    }

    pub(super) fn predictions(&self, rows: &Data) -> Vec<f64> {
        let Posterior { weights, coefficients, .. } = &self.posterior;
        let known = self.data.rows();
        let pairs: Vec<_> =
            (0..rows.rows()).flat_map(|a| (0..known).map(move |b| (a, b))).collect();
        let covariances =
            KernelValues::new(&self.axes, rows, self.data, &pairs).covariances(weights);
        covariances.chunks(known).map(|row| self.mean + dot(row, coefficients)).collect()
    }
}
