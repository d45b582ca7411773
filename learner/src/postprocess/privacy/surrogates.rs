//! Surrogates: made-up values that replace ids and kept text, and are as long on the wire.

use seffer_model::Location;
use seffer_proto::{Scalar, Variable};

use super::constants;
use super::sensitivity::Sensitivity;
use crate::hash::hash_text;
use crate::postprocess::Analysis;

/// The sorted ids and texts that the steps of all behaviours hold.
///
/// A surrogate tells only the rank of its value among these. So a reply's id equals a request's
/// about as often as it did.
#[derive(Default)]
pub(crate) struct Surrogates(Vec<Scalar>);

impl Surrogates {
    pub(crate) fn new(analysis: &Analysis) -> Self {
        let mut known = Vec::new();
        for behaviour in &analysis.behaviours {
            let own = &behaviour.operation;
            for (location, payload) in
                behaviour.walk().filter_map(|step| Location::of_message(own, &step.action))
            {
                for field in &payload.fields {
                    let values = constants(&field.value.rule);
                    let sensitivity = Sensitivity::of(analysis, &location, &field.target, &values);
                    if matches!(sensitivity, Sensitivity::Id | Sensitivity::Text)
                        && analysis.liveness.is_decisive(&location, &field.target)
                    {
                        known.extend(values);
                    }
                }
            }
        }
        known.sort_by(Scalar::total_cmp);
        known.dedup();
        Self(known)
    }

    /// An id in the middle of the numbers of its encoded size, so that nearby ids have that size
    /// too.
    pub(super) fn id(&self, id: &Scalar) -> Scalar {
        Self::nth_id(id, self.rank(id))
    }

    /// The surrogate that `id` would have at this `rank`.
    pub(super) fn nth_id(id: &Scalar, rank: usize) -> Scalar {
        let least = least_of_size(id.number());
        let base = match least {
            // 0 and -1 mostly say that there is no id.
            0.0 => return id.clone(),
            _ if id.number() == -1.0 => return id.clone(),
            ..0.0 => -libm::exp2(20.0),
            1.0 => 64.0,
            _ => (4.0 * least).min(libm::exp2(63.0) + libm::exp2(62.0)),
        };
        // The step keeps each surrogate exact as a float, which the exports compute in.
        let step = (base / libm::exp2(32.0)).max(1.0);
        Scalar::Number(base + step * rank as f64)
    }

    /// The surrogate for all rare strings of one field, which equals no other field's.
    pub(super) fn rare_text(location: &Location, variable: &Variable) -> Scalar {
        /// This leaves room for the values that a pool makes from it.
        const SPACING: u64 = 1 << 16;
        const FIELDS: u64 = 1 << 14;
        let field = hash_text(0, &format!("{location:?} {variable}")) % FIELDS;
        Scalar::Number(((field + 1) * SPACING) as f64)
    }

    /// A text of the same length, made of asterisks and then the rank.
    pub(super) fn text(&self, text: &Scalar) -> Scalar {
        Self::nth_text(text, self.rank(text))
    }

    /// The surrogate that `text` would have at this `rank`.
    pub(super) fn nth_text(text: &Scalar, rank: usize) -> Scalar {
        let len = text.category().len();
        let digits = match rank {
            0 => String::new(),
            rank => rank.to_string(),
        };
        let digits = &digits[(digits.len() + 1).saturating_sub(len).min(digits.len())..];
        Scalar::Category(format!("{}{digits}", "*".repeat(len - digits.len())).into())
    }

    /// The rank of a value, which is odd for a known value and even between two.
    fn rank(&self, value: &Scalar) -> usize {
        match self.0.binary_search_by(|known| known.total_cmp(value)) {
            Ok(at) => 2 * at + 1,
            Err(at) => 2 * at,
        }
    }
}

/// The least number whose varint encoding is as long as that of `number`.
pub(super) fn least_of_size(number: f64) -> f64 {
    match number {
        ..0.0 => -1.0,
        0.0 => 0.0,
        _ => libm::exp2(7.0 * (libm::log2(number) / 7.0).floor().clamp(0.0, 9.0)),
    }
}
