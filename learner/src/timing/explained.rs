//! Tests whether the messages explain why some rows are slow. Such rows stay in their table.

use seffer_proto::Scalar;

use super::{OwnTime, executions};
use crate::features::{Effort, Fitter, Hole, ValueKind};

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

    let features = hole.table.features.iter();
    for feature in features.filter(|feature| feature.kind != ValueKind::Identifier) {
        let others = rows.iter().zip(&is_slow).filter(|(_, slow)| !**slow);
        let is_ordinary = ordinary(others.map(|(row, _)| feature.at(row)));
        open.retain(|time| is_ordinary(&feature.at(&rows[time.index])));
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

/// A test of whether a value is ordinary, given a feature's values in the `other` rows.
fn ordinary(other: impl Iterator<Item = Scalar>) -> impl Fn(&Scalar) -> bool {
    let mut greatest: f64 = 0.0;
    let mut different = Vec::new();
    for value in other {
        greatest = greatest.max(value.number().abs());
        if different.len() <= FEW_VALUES && !different.contains(&value) {
            different.push(value);
        }
    }
    move |value| match different.len() {
        ..=FEW_VALUES => different.contains(value),
        _ => value.number().abs() <= OUTSIZE * greatest,
    }
}
