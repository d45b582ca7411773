//! Settles what a model says about the strings that it sends, of which it knows no text.
//!
//! ```text
//! sku = items[].sku        a copy stays, and gives the string its length too
//! sku = random(1, 2, 3)    surrogates stay only if some formula compares or counts them
//! ```

use seffer_model::{Behaviour, Expr, Location, Payload, Rule};
use seffer_proto::{Aspect, Variable};

use super::sensitivity::Sensitivity;
use crate::postprocess::Analysis;

/// Prepares the strings in `payload`, which `behaviour` sends to `location`.
pub(super) fn settle(
    payload: &mut Payload,
    location: &Location,
    behaviour: &Behaviour,
    analysis: &Analysis,
) {
    let is_text = |target: &Variable| {
        Sensitivity::of(analysis, location, target, &[]) == Sensitivity::Fingerprint
    };
    payload.fields.retain(|field| {
        !is_text(&field.target)
            || field.value.is_explained()
            || analysis.liveness.is_decisive(location, &field.target)
    });
    for copy in payload.fields.clone().into_iter().filter(|field| is_text(&field.target)) {
        let target = Variable::new(copy.target.path.clone(), Aspect::Len);
        if let Rule::Exact(source) = &copy.value.rule
            && let Some(copied) = length_of(source, behaviour)
            && let Some(length) = payload.fields.iter_mut().find(|field| field.target == target)
            && length.value.rule != Rule::Exact(copied.clone())
        {
            length.value = copy.value;
            length.value.rule = Rule::Exact(copied);
            length.value.evidence.alternatives.clear();
        }
    }
}

/// The length of the string that `copy` gives, unless that comes from a `let`, which has none.
fn length_of(copy: &Expr, behaviour: &Behaviour) -> Option<Expr> {
    let length = |part| length_of(part, behaviour);
    match copy {
        Expr::Variable(text)
            if !matches!(behaviour.resolve(text.clone()).0, Location::Local(_)) =>
        {
            Some(Expr::read(text.path.clone(), Aspect::Len))
        }
        Expr::If(condition, a, b) => {
            Some(Expr::if_then_else((**condition).clone(), length(a)?, length(b)?))
        }
        Expr::Aggregate { op, term, filter } => {
            Some(Expr::aggregate(*op, length(term)?, filter.as_deref().cloned()))
        }
        _ => None,
    }
}
