//! The target's values, and what is worked out from them once so that scoring is fast.

use std::collections::BTreeMap;

use seffer_model::Unary;

use super::{distinct, pick};
use crate::number;
use crate::simd::{self, Arch};
use crate::tree::{Kind, Node};

/// The share of a fractional value that rounding errors may change.
const TOLERANCE: f64 = 1e-13;

#[derive(Clone)]
pub(crate) struct Target {
    pub kind: Kind,
    pub values: Vec<f64>,
    /// The execution that each row comes from.
    pub groups: Vec<u32>,
    pub scale: Scale,
    /// Whether the values are clock readings, which no formula gives exactly.
    pub measured: bool,
    /// The share of an independent observation that a row is worth.
    pub independence: f64,
    /// Each row's place among the different values.
    pub classes: Vec<usize>,
    /// The bits that spell out each different value.
    pub literals: Vec<f64>,
    /// Each value on the logarithmic scale.
    pub(super) warped: Vec<f64>,
    /// The binary logarithm of how much of that scale each value takes up.
    pub(super) widths: Vec<f64>,
    /// How much rows of one group agree, from 0 to 1.
    agreement: f64,
}

/// How finely the target is recorded.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub whole: bool,
    /// Above this size errors count as ratios, below it as differences.
    pub knee: f64,
    /// The least difference between two values that the recording could show.
    step: f64,
    /// The median size of a value.
    typical: f64,
}

impl Scale {
    /// The scale of `values`, which are different and ascending.
    fn of(values: &[f64]) -> Self {
        let sizes = distinct(values.iter().map(|value| value.abs()).filter(|size| *size > 0.0));
        let quantile = |tenths: usize| sizes.get(sizes.len() * tenths / 10).copied().unwrap_or(1.0);
        let whole = values.iter().all(|value| number::is_whole(*value));
        let divides = |per_unit: &f64| {
            let on_grid = |steps: f64| steps > 0.5 && (steps - steps.round()).abs() < 1e-4;
            sizes.iter().all(|size| on_grid(size * per_unit))
        };
        let decimal = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6].into_iter().find(divides);
        let gaps = distinct(values.windows(2).map(|pair| pair[1] - pair[0]));
        let fine = (1e-6 * quantile(1)).min(gaps.get(gaps.len() / 2).copied().unwrap_or(1.0));
        let step = decimal.map_or(fine, f64::recip).max(f64::from_bits(1));
        Self { whole, knee: step.max(0.05 * quantile(1)), step, typical: quantile(5) }
    }

    /// A logarithm that is defined for 0 and for either sign.
    #[inline(always)]
    pub(crate) fn warp(self, value: f64) -> f64 {
        Unary::Ln.apply(1.0 + value.abs() / self.knee).copysign(value)
    }

    fn width(self, value: f64) -> f64 {
        self.step / (value.abs() + self.knee)
    }

    pub(super) fn log2_width(self, value: f64) -> f64 {
        Unary::Log2.apply(self.width(value))
    }

    /// Codes values as evenly spread over their range, or over its logarithm if that is shorter.
    fn literals(self, values: &[f64]) -> Vec<f64> {
        let (low, high) = (values[0], values[values.len() - 1]);
        let bits = |cells: f64| Unary::Log2.apply(cells.min(1e300) + 1.0);
        let even = bits((high - low) / self.step);
        let span = self.warp(high) - self.warp(low);
        let by_size: Vec<_> = values.iter().map(|value| bits(span / self.width(*value))).collect();
        let shorter = by_size.iter().sum::<f64>() < even * values.len() as f64;
        if shorter { by_size } else { vec![even; values.len()] }
    }
}

impl Target {
    pub(super) fn new(kind: Kind, values: Vec<f64>, groups: &[u32], measured: bool) -> Self {
        let (different, classes) = classify(&values);
        let scale = Scale::of(&different);
        let per_row = |of: &dyn Fn(f64) -> f64| {
            pick(&different.iter().map(|value| of(*value)).collect::<Vec<_>>(), &classes)
        };
        let warped = per_row(&|value| scale.warp(value));
        let widths = per_row(&|value| scale.log2_width(value));
        let literals = match kind {
            Kind::Number => scale.literals(&different),
            _ => vec![libm::log2(different.len() as f64); different.len()],
        };
        let agreement = agreement(&warped, groups);
        Self {
            kind,
            values,
            groups: groups.to_vec(),
            scale,
            measured: measured && kind == Kind::Number,
            independence: independence(groups, agreement),
            classes,
            literals,
            warped,
            widths,
            agreement,
        }
    }

    /// A target of so many rows, for data that is only evaluated and never scored.
    pub(crate) fn blank(rows: usize) -> Self {
        Self { values: vec![0.0; rows], ..Self::new(Kind::Number, vec![0.0], &[0], false) }
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let groups = pick(&self.groups, rows);
        let mut classes = pick(&self.classes, rows);
        // A sample of a long table must not carry all of that table's values.
        let literals = if self.literals.len() > 4 * rows.len() {
            let mut kept = classes.clone();
            kept.sort_unstable();
            kept.dedup();
            for class in &mut classes {
                *class = kept.partition_point(|other| other < class);
            }
            pick(&self.literals, &kept)
        } else {
            self.literals.clone()
        };
        Self {
            values: pick(&self.values, rows),
            independence: independence(&groups, self.agreement),
            groups,
            classes,
            literals,
            warped: pick(&self.warped, rows),
            widths: pick(&self.widths, rows),
            ..*self
        }
    }

    #[inline]
    pub(crate) fn is_hit(&self, row: usize, value: f64) -> bool {
        self.gives(self.values[row], value)
    }

    #[inline(always)]
    pub(super) fn gives(&self, wanted: f64, value: f64) -> bool {
        (value - wanted).abs() <= self.tolerance(wanted)
    }

    /// How far a value may be from `wanted` and still give it.
    #[inline(always)]
    pub(crate) fn tolerance(&self, wanted: f64) -> f64 {
        let share = if self.scale.whole { 0.0 } else { TOLERANCE };
        share * wanted.abs() + share * self.scale.typical
    }

    /// For each row, 0 if its value is right, and otherwise about the bits of its error.
    pub(crate) fn errors(&self, values: &[f64]) -> Vec<u8> {
        let error = |(&wanted, &value): (&f64, &f64)| {
            let steps = ((value - wanted).abs() / self.scale.step) as f32;
            // The exponent of a float is its binary logarithm, plus 127.
            let bits = (steps.to_bits() >> 23).saturating_sub(126) as u8;
            let bits = if self.kind == Kind::Number { bits / 2 } else { 0 };
            if self.gives(wanted, value) { 0 } else { 1 + bits }
        };
        self.values.iter().zip(values).map(error).collect()
    }

    pub(crate) fn misses(&self, values: &[f64]) -> usize {
        simd::run(
            Arch::new(),
            #[inline(always)]
            || simd::count(&self.values, values, |wanted, value| !self.gives(wanted, value)),
        )
    }

    pub(super) fn misses_if_finite(&self, arch: Arch, values: &[f64]) -> Option<usize> {
        simd::run(
            arch,
            #[inline(always)]
            || {
                if simd::count(values, values, |value, _| !value.is_finite()) > 0 {
                    return None;
                }
                Some(simd::count(&self.values, values, |wanted, value| !self.gives(wanted, value)))
            },
        )
    }

    /// The logarithm of observed over predicted.
    #[inline]
    pub(crate) fn residual(&self, row: usize, value: f64) -> f64 {
        self.warped[row] - self.scale.warp(value)
    }

    /// The leaf that gives the target of `row`.
    pub(crate) fn constant(&self, row: usize) -> Node {
        Node::constant(self.kind, self.values[row])
    }

    pub(crate) fn median(&self) -> f64 {
        number::median(&self.values)
    }
}

/// The different values, ascending, and each row's place among them.
fn classify(values: &[f64]) -> (Vec<f64>, Vec<usize>) {
    let mut sorted: Vec<_> = values.iter().copied().zip(0..).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut different, mut classes) = (Vec::new(), vec![0; values.len()]);
    for (value, row) in sorted {
        if different.last() != Some(&value) {
            different.push(value);
        }
        classes[row] = different.len() - 1;
    }
    (different, classes)
}

/// The intraclass correlation: the share of the variance that lies between groups.
fn agreement(values: &[f64], groups: &[u32]) -> f64 {
    if groups.is_sorted_by(|a, b| a < b) {
        return 0.0;
    }
    let mut members: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for (value, group) in values.iter().zip(groups) {
        members.entry(*group).or_default().push(*value);
    }
    let squares = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>()
    };
    let within = members.values().map(|group| squares(group)).sum::<f64>();
    let within = within / (values.len() - members.len()) as f64;
    let share = 1.0 - within / (squares(values) / (values.len() - 1) as f64);
    if share > 0.0 { share } else { 0.0 }
}

/// The inverse of Kish's design effect.
fn independence(groups: &[u32], agreement: f64) -> f64 {
    if agreement == 0.0 || groups.is_empty() {
        return 1.0;
    }
    let mut sorted = groups.to_vec();
    sorted.sort_unstable();
    let squares: usize = sorted.chunk_by(|a, b| a == b).map(|group| group.len().pow(2)).sum();
    1.0 / (1.0 + (squares as f64 / groups.len() as f64 - 1.0) * agreement)
}
