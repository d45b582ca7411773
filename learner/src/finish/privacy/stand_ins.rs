//! Values that take the place of ids and of kept text, and are as long on the wire.

use seffer_model::{Behaviour, Holder};
use seffer_proto::Scalar;

use super::constants;
use super::disguise::Nature;
use crate::finish::needs::Needs;

/// The ids and texts that the steps of all behaviours hold, in order.
///
/// A stand-in tells only the place of its value among these. So a reply's id equals a request's
/// about as often as it did.
#[derive(Default)]
pub(in crate::finish) struct StandIns(Vec<Scalar>);

impl StandIns {
    pub(in crate::finish) fn new(needs: &Needs, behaviours: &[Behaviour]) -> Self {
        let mut known = Vec::new();
        for behaviour in behaviours {
            let steps = behaviour.walk();
            for (holder, payload) in
                steps.filter_map(|s| Holder::of_message(&behaviour.operation, &s.action))
            {
                for field in payload.fields.iter().filter(|f| needs.is_decisive(&holder, &f.target))
                {
                    let values = constants(&field.value.rule);
                    if matches!(
                        Nature::of(needs, &holder, &field.target, &values),
                        Nature::Id | Nature::Text
                    ) {
                        known.extend(values);
                    }
                }
            }
        }
        known.sort_by(Scalar::total_cmp);
        known.dedup();
        Self(known)
    }

    /// An id well inside the numbers of its encoded size, so that others can be set off from it.
    pub(super) fn id(&self, id: &Scalar) -> Scalar {
        let least = least_of_size(id.number());
        let base = match least {
            // These mostly say that there is no id.
            0.0 => return id.clone(),
            _ if id.number() == -1.0 => return id.clone(),
            ..0.0 => -libm::exp2(20.0),
            1.0 => 64.0,
            _ => (4.0 * least).min(libm::exp2(63.0) + libm::exp2(62.0)),
        };
        // Floats hold each of them, as an export computes in those.
        let step = (base / libm::exp2(32.0)).max(1.0);
        Scalar::Number(base + step * self.place(id) as f64)
    }

    /// Asterisks, of which the last few give way to a number.
    pub(super) fn text(&self, text: &Scalar) -> Scalar {
        let len = text.category().len();
        let digits = match self.place(text) {
            0 => String::new(),
            place => place.to_string(),
        };
        let digits = &digits[(digits.len() + 1).saturating_sub(len).min(digits.len())..];
        Scalar::Category(format!("{}{digits}", "*".repeat(len - digits.len())).into())
    }

    /// Odd for a known value, and even between two.
    fn place(&self, value: &Scalar) -> usize {
        match self.0.binary_search_by(|known| known.total_cmp(value)) {
            Ok(at) => 2 * at + 1,
            Err(at) => 2 * at,
        }
    }
}

/// The least number that takes as many bytes as a varint.
pub(super) fn least_of_size(number: f64) -> f64 {
    match number {
        ..0.0 => -1.0,
        0.0 => 0.0,
        _ => libm::exp2(7.0 * (libm::log2(number) / 7.0).floor().clamp(0.0, 9.0)),
    }
}
