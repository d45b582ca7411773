//! Tests whether the messages explain why some rows are slow. Such rows stay in their table.

use seffer_proto::Scalar;

use super::{OwnTime, executions};
use crate::features::{Effort, Feature, Fitter, Hole, ValueKind};

/// A feature is out of the ordinary if it is this many times its greatest value in the other rows.
const OUTSIZE: f64 = 2.0;
/// If it has at most this many values in the other rows, any further value is out of the ordinary.
const FEW_VALUES: usize = 8;

/// Those `slow` rows of `hole` that no feature tells from the others.
pub(super) fn without_cause(hole: &Hole, fitter: &Fitter, slow: &[OwnTime]) -> Vec<OwnTime> {
    let mut open = slow.to_vec();
    if slow.is_empty() {
        return open;
    }
    let rows = &hole.table.rows;
    let mut is_slow = vec![false; rows.len()];
    for time in slow {
        is_slow[time.index] = true;
    }

    for feature in
        hole.table.features.iter().filter(|feature| feature.kind != ValueKind::Identifier)
    {
        let ordinary = Ordinary::of(feature, hole, &is_slow);
        open.retain(|time| ordinary.covers(&feature.at(&rows[time.index])));
    }
    // Some condition fits any single execution, so a formula is only sought for several.
    if executions(&open).len() > 1 {
        let target: Vec<Scalar> = is_slow.into_iter().map(Scalar::Bool).collect();
        let cause = fitter.fit(&hole.table, &target, Effort::Quick).formula.rule;
        if !cause.is_independent()
            && let Some(cause) = cause.expr()
        {
            let is_likely = |chance: Scalar| chance.is_true() || chance.number() >= 0.5;
            open.retain(|time| !is_likely(rows[time.index].value(cause)));
        }
    }
    open
}

/// The values of a feature in the rows that are not slow.
struct Ordinary {
    greatest: f64,
    /// Its different values, up to one more than [`FEW_VALUES`].
    values: Vec<Scalar>,
}

impl Ordinary {
    fn of(feature: &Feature, hole: &Hole, is_slow: &[bool]) -> Self {
        let mut ordinary = Self { greatest: 0.0, values: Vec::new() };
        for (row, _) in hole.table.rows.iter().zip(is_slow).filter(|(_, slow)| !**slow) {
            let value = feature.at(row);
            ordinary.greatest = ordinary.greatest.max(value.number().abs());
            if ordinary.values.len() <= FEW_VALUES && !ordinary.values.contains(&value) {
                ordinary.values.push(value);
            }
        }
        ordinary
    }

    fn covers(&self, value: &Scalar) -> bool {
        match self.values.len() {
            ..=FEW_VALUES => self.values.contains(value),
            _ => value.number().abs() <= OUTSIZE * self.greatest,
        }
    }
}
