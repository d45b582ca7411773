//! The values that a field may take when the fields that it is related to have been fixed.

use seffer_model::Binary;
use seffer_proto::Scalar;

use super::relation::Term;
use crate::finish::privacy::Nature;

/// What `own` might become, given the old and the new value of each anchor; the likeliest first.
pub(super) fn candidates(term: &Term, own: &Scalar, anchors: &[(&Scalar, &Scalar)]) -> Vec<Scalar> {
    let (disguise, add) =
        (&term.disguise, |a: &Scalar, b: &Scalar| Binary::Add.apply_exactly(a, b));
    let is_hidden = disguise.nature.is_relative() || disguise.nature == Nature::Text;
    let mut found = vec![if is_hidden { disguise.value(own) } else { own.clone() }];
    found.extend(
        anchors
            .iter()
            .map(|(_, new)| (*new).clone())
            .filter(|new| new.is_number() == own.is_number()),
    );
    if !own.is_number() {
        // One that differs from an anchor's: a name that it has given up, or another stand-in.
        let given_up = anchors.iter().filter(|(old, _)| !old.is_number());
        found.extend(given_up.map(|(old, _)| disguise.value(old)));
        found.extend(is_hidden.then(|| Scalar::Category("#".repeat(own.category().len()).into())));
        return found;
    }
    let (x, is_whole) = (own.number(), own.integer().is_some());
    let number = |x: f64| Scalar::Number(if is_whole { x.round() } else { x });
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
        let [min, max] = term.range;
        let steps = (0..=10).rev().map(|halvings| (max - min) / f64::from(1 << halvings));
        moved
            .extend(steps.flat_map(|step| [x - step, x + step]).map(|x| number(x.clamp(min, max))));
    }
    // Values that are equal to an anchor come late, so that they stay as rare as they were.
    found.splice(1..1, moved);
    found.retain(|value| {
        value.number().is_finite() && (value.number() >= 0.0 || term.range[0] < 0.0)
    });
    found
}
