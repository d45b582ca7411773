//! Distillation: Gaussian processes are the teacher, and supply rows between the measured ones.
//!
//! A long formula that is fitted to few rows can be far off for a combination of values that no
//! row has. Fitted to the teacher's rows as well, it follows the teacher there. The teacher
//! averages two processes: one for the target, and one for what the short curve leaves of it.
//!
//! ```text
//! measured    level = 1, threads = 8, time = 12
//! measured    level = 9, threads = 2, time = 310
//! supplied    level = 9, threads = 8, time = what the teacher predicts
//! ```

use rand::{RngExt, SeedableRng};

use super::gaussian_process::GaussianProcess;
use crate::Rng;
use crate::curve::noise::{Curve, NoiseModel, mean_size, to_scale};
use crate::curve::shape::{breaks, free_constants};
use crate::data::{Data, distinct};
use crate::tree::Kind;

/// With more rows or features a Gaussian process is slow, and with more rows it is not needed.
const MAX_ROWS: usize = 200;
const MAX_FEATURES: usize = 32;
/// The number of measured and supplied rows together.
const AUGMENTED_ROWS: usize = 600;
/// The bits that the process must save against the short curve.
const MIN_BITS: f64 = 4.0;
/// The bits by which each of its constants flatters a curve on the rows that it was fitted to.
const OPTIMISM_PER_CONSTANT: f64 = 3.0;
/// A curve that cuts several features into pieces has few rows for each piece. Each jump or kink
/// after the first is taken to add this share to its error on new rows.
const OPTIMISM_PER_BREAK: f64 = 0.35;
/// Where the two processes disagree, the lower one gets this weight. A prediction that is too high
/// can have any relative error, whereas one that is too low has at most 100%.
const LOWER_WEIGHT: f64 = 0.75;
/// Two values exclude each other if no row has both, although this many were to be expected.
const EXPECTED_ROWS: f64 = 4.0;
/// Only features with at most this many values can exclude each other.
const FEW_VALUES: usize = 8;

pub(super) struct Teacher<'a> {
    short: &'a Curve,
    noise: &'a NoiseModel<'a>,
    of_target: GaussianProcess<'a>,
    of_residuals: GaussianProcess<'a>,
}

/// One value of one feature.
#[derive(Clone, Copy)]
struct Setting {
    feature: usize,
    value: f64,
}

impl<'a> Teacher<'a> {
    /// None if the table is too large, or if a Gaussian process is not expected to predict new rows
    /// better than `short` by `margin` bits.
    pub(super) fn new(short: &'a Curve, noise: &'a NoiseModel<'a>, margin: f64) -> Option<Self> {
        let data = noise.data;
        if data.rows() > MAX_ROWS || data.columns.len() > MAX_FEATURES {
            return None;
        }
        let of_target = GaussianProcess::new(data, &noise.scaled_target);
        let mut short_error = short.error();
        if short.tree.features().len() > 1 {
            let further_breaks = breaks(&short.tree, &data.catalog).saturating_sub(1);
            short_error *= 1.0 + OPTIMISM_PER_BREAK * further_breaks as f64;
        }
        let error_ratio = short_error / mean_size(&of_target.leave_one_out_residuals());
        let bits_saved = data.rows() as f64 * data.target.independence * libm::log2(error_ratio)
            + OPTIMISM_PER_CONSTANT * free_constants(&short.tree).len() as f64
            - of_target.parameters() as f64;
        (bits_saved > MIN_BITS + margin).then(|| {
            let of_residuals = GaussianProcess::new(data, &short.residuals);
            Self { short, noise, of_target, of_residuals }
        })
    }

    /// The measured rows, followed by mixtures of two of them.
    pub(super) fn augmented_rows(&self) -> Option<Data> {
        let data = self.noise.data;
        let measured = data.rows();
        let mut rng = Rng::seed_from_u64(0);
        let mut all =
            data.select(&(0..AUGMENTED_ROWS).map(|row| row % measured).collect::<Vec<_>>());
        all.target.groups = (0..AUGMENTED_ROWS as u32).collect();
        let features = 0..data.columns.len();
        let has_few_values = |&at: &usize| distinct(data.columns[at].clone()).len() <= FEW_VALUES;
        let discrete: Vec<_> = features.clone().filter(has_few_values).collect();
        for row in measured..all.rows() {
            let donor = rng.random_range(0..measured);
            for feature in features.clone() {
                let new = Setting { feature, value: data.columns[feature][donor] };
                let conflicts_with = |&other: &usize| {
                    let kept = Setting { feature: other, value: all.columns[other][row] };
                    other != feature && exclude_each_other(new, kept, data)
                };
                if rng.random()
                    && !(discrete.contains(&feature) && discrete.iter().any(conflicts_with))
                {
                    all.columns[feature][row] = new.value;
                }
            }
        }
        let mut targets = self.predictions(&all);
        targets[..measured].copy_from_slice(&data.target.values);
        all.with_target(Kind::Number, &targets)
    }

    fn predictions(&self, rows: &Data) -> Vec<f64> {
        let direct = self.of_target.predictions(rows);
        let residuals = self.of_residuals.predictions(rows);
        let short = rows.values(&self.short.tree);
        let prediction = |row: usize| {
            let corrected = to_scale(short[row], self.noise.knee) + residuals[row];
            let lower = direct[row].min(corrected);
            let upper = direct[row].max(corrected);
            self.noise.unscaled(LOWER_WEIGHT * lower + (1.0 - LOWER_WEIGHT) * upper)
        };
        (0..rows.rows()).map(prediction).collect()
    }
}

/// Whether two settings never occur together, as with flags of which only one is set.
fn exclude_each_other(a: Setting, b: Setting, data: &Data) -> bool {
    let has = |setting: Setting, row: usize| data.columns[setting.feature][row] == setting.value;
    let count = |setting| (0..data.rows()).filter(|&row| has(setting, row)).count() as f64;
    !(0..data.rows()).any(|row| has(a, row) && has(b, row))
        && count(a) * count(b) >= EXPECTED_ROWS * data.rows() as f64
}
