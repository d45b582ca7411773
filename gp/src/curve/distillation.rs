//! Further rows between few measured ones, with the Gaussian process's values.
//!
//! A long formula that is fitted to few rows can be far off for a combination of features that none
//! has. Fitted to these rows too, it follows the Gaussian process there.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::gaussian_process::GaussianProcess;
use super::noise_model::{Curve, NoiseModel};
use crate::data::{Data, distinct};
use crate::tree::Kind;

/// With more rows or features the Gaussian process is slow, and with more rows it is not needed.
const MAX_ROWS: usize = 200;
const MAX_FEATURES: usize = 32;
/// Two values that never meet in a row, where so many rows were to be expected, exclude each other.
const EXCLUSIVE: f64 = 4.0;
/// Only features with at most so many values can exclude each other.
const FEW_VALUES: usize = 8;

pub(super) struct Distiller<'a> {
    scatter: &'a NoiseModel<'a>,
    process: GaussianProcess<'a>,
}

impl<'a> Distiller<'a> {
    pub(super) fn new(scatter: &'a NoiseModel<'a>) -> Option<Self> {
        let data = scatter.data;
        (data.rows() <= MAX_ROWS && data.columns.len() <= MAX_FEATURES)
            .then(|| Self { scatter, process: GaussianProcess::new(data, &scatter.warped) })
    }

    /// The bits that the Gaussian process saves against `curve`, although it has not seen the row that it
    /// is judged on and `curve` has.
    pub(super) fn lead_over(&self, curve: &Curve) -> f64 {
        let error = |residuals: &[f64]| libm::log2(residuals.iter().map(|r| r.abs()).sum());
        let each = error(&curve.residuals) - error(&self.process.left_out_residuals());
        let Data { target, .. } = self.scatter.data;
        each * target.values.len() as f64 * target.independence - self.process.freedom() as f64
    }

    /// The measured rows, then mixtures of two of them, `rows` in all.
    pub(super) fn augmented_data(&self, rows: usize) -> Option<Data> {
        let (data, rng) = (self.scatter.data, &mut Pcg64Mcg::seed_from_u64(0));
        let (known, features) = (data.rows(), 0..data.columns.len());
        let mut all = data.select(&Vec::from_iter((0..rows).map(|row| row % known)));
        all.target.groups = (0..rows as u32).collect();
        let few: Vec<_> = data
            .columns
            .iter()
            .map(|cells| distinct(cells.iter().copied()).len() <= FEW_VALUES)
            .collect();
        for row in known..rows {
            let other = rng.random_range(0..known);
            for feature in features.clone().filter(|_| rng.random()) {
                let value = data.columns[feature][other];
                let clashes = |beside: usize| {
                    beside != feature
                        && few[beside]
                        && excludes(data, (feature, value), (beside, all.columns[beside][row]))
                };
                if !(few[feature] && features.clone().any(clashes)) {
                    all.columns[feature][row] = value;
                }
            }
        }
        let mut targets: Vec<_> =
            self.process.values(&all).into_iter().map(|value| self.scatter.unwarp(value)).collect();
        targets[..known].copy_from_slice(&data.target.values);
        all.with_target(Kind::Number, &targets)
    }
}

/// Whether two features' values never meet, as with flags of which only one is set.
fn excludes(data: &Data, a: (usize, f64), b: (usize, f64)) -> bool {
    let rows = |(feature, value): (usize, f64)| {
        data.columns[feature].iter().map(move |cell| *cell == value)
    };
    let count = |of| rows(of).filter(|is| *is).count() as f64;
    !rows(a).zip(rows(b)).any(|(a, b)| a && b)
        && count(a) * count(b) >= EXCLUSIVE * data.rows() as f64
}
