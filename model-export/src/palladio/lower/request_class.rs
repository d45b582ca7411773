//! Rewrites a request class into one that a usage model can draw.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Distribution, Formula, Payload, Rule};
use seffer_proto::Scalar;

use super::kinds::Scatter;

pub(super) fn drawable(request: &Payload) -> Payload {
    with_smaller_integers(&with_marginals(request))
}

/// Gives each scattered field that reads one random field its own distribution. A usage model would
/// draw that field anew for each read, so that a chain of conditions on it had the wrong chances.
fn with_marginals(request: &Payload) -> Payload {
    let mut result = request.clone();
    for field in &mut result.fields {
        if let Some(values) = Scatter::of(field, request).and_then(|scatter| scatter.marginal()) {
            field.value.rule = Rule::Random(values);
        }
    }
    result
}

/// Moves the request's large integers down to where doubles can tell them apart. Their order and
/// their small differences are kept, which is all that behaviours ask of such ids and timestamps.
fn with_smaller_integers(request: &Payload) -> Payload {
    const MAX_GAP: i128 = 1 << 44;
    const START: i128 = Scalar::FLOAT_INTEGERS as i128 / 2;
    let outcomes = |formula: &Formula| match &formula.rule {
        Rule::Random(values) => values.outcomes().to_vec(),
        Rule::Exact(expr) => Vec::from_iter(expr.literal().map(|value| (value, 1.0))),
        _ => Vec::new(),
    };
    let values: Vec<_> = request.formulas().flat_map(outcomes).map(|(value, _)| value).collect();
    let mut request = request.clone();
    if !values.iter().any(|value| matches!(value, Scalar::Integer(_))) {
        return request;
    }
    let large: BTreeSet<_> =
        values.iter().filter_map(Scalar::integer).filter(|n| *n > START).collect();
    let mut replacements = BTreeMap::new();
    let (mut previous, mut replacement) = (START, START);
    for integer in large {
        replacement += (integer - previous).min(MAX_GAP);
        replacements.insert(integer, Scalar::from_integer(replacement));
        previous = integer;
    }
    let replace = |(value, p): (Scalar, f64)| {
        (value.integer().and_then(|n| replacements.get(&n).cloned()).unwrap_or(value), p)
    };
    for field in &mut request.fields {
        if let Some(values) = Distribution::in_full(outcomes(&field.value).into_iter().map(replace))
        {
            field.value.rule = Rule::Random(values);
        }
    }
    request
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_size_that_depends_on_a_drawn_kind_keeps_its_mean() {
        let typical = r#"if xs[].kind == "A" then 10 else if xs[].kind == "B" then 400 else 40"#;
        let rules = [
            ("xs[].kind", json!({"random": [["A", 0.5], ["B", 0.25], ["C", 0.25]]})),
            ("len(xs[].text)", json!({"noisy": {"typical": typical, "ratio": [[1.0, 1.0]]}})),
        ];
        let fields = rules.map(|(target, rule)| json!({"target": target, "value": {"rule": rule}}));
        let request = with_marginals(&serde_json::from_value(json!({"fields": fields})).unwrap());
        let Rule::Random(sizes) = &request.fields[1].value.rule else { panic!("{request:?}") };
        assert_eq!(sizes.mean(), 115.0);
    }
}
