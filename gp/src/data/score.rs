//! Scores by minimum description length: the bits of a tree, plus the bits that the target takes once
//! the tree's values are known.
//!
//! ```text
//! target    2  4  6  9  10
//! 2 * n     2  4  6  8  10      the tree, that the fourth row is an exception, and the value 9
//! ```

use std::f64::consts::LN_2;

use seffer_model::Unary;

use super::Target;
use super::exceptions::ExceptionCode;
use super::information::{log2, log2_gamma, sequence_bits};
use crate::simd::{self, Arch};
use crate::tree::Kind;

/// What it costs to say whether a formula is exact.
const EXACTNESS_BITS: f64 = 1.0;
/// A curve is never the whole truth, so further detail has to earn more than its length.
const CURVE_PARSIMONY: f64 = 1.5;

/// A way of coding what a formula leaves unexplained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    /// Which rows are missed, and their values.
    Exceptions,
    /// Each ratio of observed to predicted, by a Laplace distribution of its logarithm.
    Scatter,
    /// Flags, by one probability where a condition holds and another where it does not.
    Odds,
}

/// The description length of a tree and of the target given the tree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Score {
    /// The bits of the tree.
    pub length: f64,
    /// The bits of the target, given the tree.
    pub misfit: f64,
    pub loss: Loss,
    pub misses: usize,
}

/// How many flags there are of each value, `false` first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts(pub [usize; 2]);

impl Score {
    pub(crate) const USELESS: Self =
        Self { length: 0.0, misfit: f64::INFINITY, loss: Loss::Exceptions, misses: usize::MAX };

    /// What searches minimise.
    pub(crate) fn cost(&self) -> f64 {
        self.misfit + self.length * if self.loss == Loss::Scatter { CURVE_PARSIMONY } else { 1.0 }
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.misses == 0
    }
}

impl Counts {
    pub(crate) fn total(self) -> usize {
        self.0[0] + self.0[1]
    }

    /// The share of `true`, drawn a little towards a half.
    pub(crate) fn share(self) -> f64 {
        (self.0[1] as f64 + 0.5) / (self.total() as f64 + 1.0)
    }

    /// The bits of the flags, if each counts as this share of an independent one.
    pub(crate) fn bits(self, independence: f64) -> f64 {
        let [no, yes] = self.0.map(|count| count as f64 * independence);
        EXACTNESS_BITS + if self.0.contains(&0) { 1.0 } else { sequence_bits(no, yes) }
    }
}

impl Target {
    pub(crate) fn losses(&self) -> &'static [Loss] {
        match self.kind {
            Kind::Flag => &[Loss::Odds],
            Kind::Category => &[Loss::Exceptions],
            _ if self.measured => &[Loss::Scatter],
            _ => &[Loss::Exceptions, Loss::Scatter],
        }
    }

    /// The bits of the target with no formula at all.
    pub(crate) fn unexplained_bits(&self) -> f64 {
        let rows = self.values.len();
        if self.kind == Kind::Flag {
            return self.cells(&vec![0.0; rows])[0].bits(self.independence);
        }
        let listed = EXACTNESS_BITS + ExceptionCode::new(self).unexplained_bits(self);
        if self.kind == Kind::Category {
            return listed;
        }
        listed.min(self.scatter_bits(Arch::new(), &vec![self.median(); rows]))
    }

    /// The binary logarithm of the number of orders that the flags could have come in.
    pub(crate) fn arrangement_bits(&self) -> f64 {
        let yes = self.values.iter().sum::<f64>() * self.independence;
        let all = self.values.len() as f64 * self.independence;
        log2_gamma(all + 1.0) - log2_gamma(yes + 1.0) - log2_gamma(all - yes + 1.0)
    }

    /// The counts of the flags where a condition fails, and where it holds.
    pub(crate) fn cells(&self, condition: &[f64]) -> [Counts; 2] {
        self.cells_with(Arch::new(), condition)
    }

    fn cells_with(&self, arch: Arch, condition: &[f64]) -> [Counts; 2] {
        let [holds, yes, both] = simd::run(
            arch,
            #[inline(always)]
            || {
                [
                    simd::count(condition, &self.values, |holds, _| holds != 0.0),
                    simd::count(condition, &self.values, |_, flag| flag != 0.0),
                    simd::count(condition, &self.values, |a, b| (a != 0.0) & (b != 0.0)),
                ]
            },
        );
        [Counts([condition.len() + both - holds - yes, yes - both]), Counts([holds - both, both])]
    }

    pub(super) fn odds_bits(&self, arch: Arch, condition: &[f64]) -> f64 {
        let [fails, holds] = self.cells_with(arch, condition);
        if fails.0[1] + holds.0[0] == 0 {
            return EXACTNESS_BITS;
        }
        // Of a condition and its negation, the one that makes the flag likelier is preferred.
        let backwards = f64::from(holds.share() < fails.share());
        EXACTNESS_BITS + fails.bits(self.independence) + holds.bits(self.independence) + backwards
    }

    pub(super) fn exception_bits(
        &self,
        values: &[f64],
        misses: usize,
        code: &mut Option<ExceptionCode>,
    ) -> f64 {
        if misses == 0 {
            return EXACTNESS_BITS;
        }
        let places = sequence_bits(
            (values.len() - misses) as f64 * self.independence,
            misses as f64 * self.independence,
        );
        let code = code.get_or_insert_with(|| ExceptionCode::new(self));
        EXACTNESS_BITS + places + code.bits(self, values, misses)
    }

    /// The sum of the sizes of the residuals.
    pub(super) fn deviation(&self, arch: Arch, values: &[f64]) -> f64 {
        let scale = self.scale;
        simd::run(
            arch,
            #[inline(always)]
            || {
                simd::sum(
                    values,
                    &self.warped,
                    #[inline(always)]
                    |value, warped| (warped - scale.warp(value)).abs(),
                )
            },
        )
    }

    pub(super) fn scatter_bits(&self, arch: Arch, values: &[f64]) -> f64 {
        let deviation = self.deviation(arch, values);
        if deviation == 0.0 {
            return EXACTNESS_BITS;
        }
        // Any multiple of 0 is 0. Where the tree gives 0, a target of 0 is free, and any other is
        // an exception.
        let (zeros, mut widths) = simd::run(
            arch,
            #[inline(always)]
            || {
                let zeros = simd::count(values, values, |value, _| value == 0.0);
                (zeros, simd::sum(&self.widths, &self.widths, |width, _| width))
            },
        );
        let mut free = 0;
        if zeros > 0 {
            free = simd::run(
                arch,
                #[inline(always)]
                || simd::count(values, &self.values, |a, b| (a == 0.0) & (b == 0.0)),
            );
            widths -= free as f64 * self.scale.log2_width(0.0);
        }
        let rows = (values.len() - free) as f64;
        // The entropy of a two-sided geometric distribution with this mean number of steps.
        let steps = deviation / rows / libm::exp2(widths / rows);
        let per_row =
            (libm::log1p(steps) + steps * libm::log1p(1.0 / steps)) / LN_2 + (2.0 * steps).min(1.0);
        let corrections = (zeros - free) as f64 * (1.0 + log2(values.len()));
        let spread = 0.5 * Unary::Log2.apply(1.0 + rows * self.independence);
        EXACTNESS_BITS + spread + self.independence * (rows * per_row + corrections)
    }
}
