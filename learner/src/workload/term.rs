//! One field of a relation, and the values that it may take once the other fields are fixed.

use seffer_model::Binary;
use seffer_proto::{Scalar, Variable};

use super::class::Column;
use crate::postprocess::{Anonymiser, Sensitivity};

/// A field that takes part in a relation.
#[derive(Clone)]
pub(super) struct Term<'w> {
    pub(super) column: Column<'w>,
    pub(super) anonymiser: Anonymiser<'w>,
    /// The least and the greatest recorded value.
    pub(super) range: [f64; 2],
}

impl Term<'_> {
    pub(super) fn variable(&self) -> &Variable {
        &self.column.typed.variable
    }

    /// Candidates for a value that was recorded as `own`, the likeliest first. `anchors` has the
    /// recorded and the new value of each field that is fixed.
    pub(super) fn candidates(&self, own: &Scalar, anchors: &[(&Scalar, &Scalar)]) -> Vec<Scalar> {
        let anonymiser = &self.anonymiser;
        let add = |a: &Scalar, b: &Scalar| Binary::Add.apply_exactly(a, b);
        let is_hidden =
            anonymiser.sensitivity.is_relative() || anonymiser.sensitivity == Sensitivity::Text;
        let mut found = vec![if is_hidden { anonymiser.value(own) } else { own.clone() }];
        let fixed = anchors.iter().map(|(_, new)| (*new).clone());
        found.extend(fixed.filter(|new| new.is_number() == own.is_number()));
        if anonymiser.sensitivity == Sensitivity::Fingerprint {
            found.push(anonymiser.rare().clone());
            return found;
        }
        if !own.is_number() {
            // To differ from an anchor, it can take the anchor's old name or a new surrogate.
            let given_up = anchors.iter().filter(|(old, _)| !old.is_number());
            found.extend(given_up.map(|(old, _)| anonymiser.value(old)));
            found.extend(
                is_hidden.then(|| Scalar::Category("#".repeat(own.category().len()).into())),
            );
            return found;
        }
        let x = own.number();
        let number = |x: f64| Scalar::Number(if own.integer().is_some() { x.round() } else { x });
        let [min, max] = self.range;
        let mut moved = Vec::new();
        for (old, new) in anchors.iter().filter(|(old, _)| old.is_number()) {
            let shifted = add(new, &Binary::Sub.apply_exactly(own, old));
            let (from, to) = (old.number(), new.number());
            if is_hidden {
                moved.extend([add(new, &number(1.0)), add(new, &number(-1.0)), shifted]);
            } else {
                moved.extend(
                    [shifted.number(), x - (to - from), x * to / from, x * from / to].map(number),
                );
            }
        }
        if !is_hidden {
            let steps = (0..=10).rev().map(|halvings| (max - min) / f64::from(1 << halvings));
            moved.extend(
                steps.flat_map(|step| [x - step, x + step]).map(|x| number(x.clamp(min, max))),
            );
        }
        // Values that are equal to an anchor come late, so that they stay as rare as they were.
        found.splice(1..1, moved);
        found.retain(|value| value.number().is_finite() && (value.number() >= 0.0 || min < 0.0));
        found
    }
}

/// The size of a value. All fingerprints have the same, as their digits mean nothing.
pub(super) fn magnitude(value: &Scalar) -> f64 {
    if value.is_fingerprint() { 1.0 } else { value.number() }
}
