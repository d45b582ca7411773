//! Lowers the recorded workload to one usage scenario.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Behaviour, Distribution, Formula, Payload, Rule};
use seffer_proto::Scalar;

use super::kinds::Scatter;
use super::seff::SeffBuilder;
use super::{Lowering, workload};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{Component, Id, ScenarioBranch, SeffKey, SeffKind, UsageScenario};

impl<'m> Lowering<'m> {
    pub(super) fn scenario(&mut self) -> UsageScenario {
        let entries = self.entry_operations();
        let requests_per_second = entries.iter().map(|(_, rate)| rate).sum();
        let empty = Payload::default();
        let mut branches = Vec::new();
        for &(behaviour, rate) in &entries {
            let operation = &behaviour.operation;
            let mut classes: Vec<_> =
                behaviour.requests.iter().map(|class| (class.share, &class.request)).collect();
            if classes.is_empty() {
                self.assumptions.add_at(Assumption::NoRecordedRequests, operation);
                classes.push((1.0, &empty));
            }
            for (number, (share, request)) in (1..).zip(classes) {
                if request.formulas().filter(|f| !matches!(f.rule, Rule::Exact(_))).count() > 1 {
                    self.assumptions.add_at(Assumption::IndependentFields, operation);
                }
                let sender = Component::Workload.seff(SeffKind::Request(operation.clone(), number));
                let actions = SeffBuilder::new(self, behaviour, sender.clone())
                    .build_entry_call(request, &with_smaller_integers(&with_marginals(request)));
                let (call, actions) =
                    workload::split(&sender, actions, self.reads_kinds(operation));
                self.seffs.extend(actions.map(|actions| (sender, actions)));
                branches.push(ScenarioBranch {
                    id: Id::new("visit").operation(operation).child(&format!("class-{number}")),
                    probability: share * rate / requests_per_second,
                    call,
                });
            }
        }
        self.assumptions.add(Assumption::PoissonArrivals);
        if !self.model.background.is_empty() {
            self.assumptions.add(Assumption::NoBackground);
        }
        let entries = entries.iter().map(|(it, _)| SeffKey::serving(&it.operation)).collect();
        UsageScenario { requests_per_second, branches, entries, facades: BTreeSet::new() }
    }

    /// Returns the operations that are called from outside, with their rates. If the model has
    /// none, it takes those that no other operation calls, and failing that all.
    fn entry_operations(&mut self) -> Vec<(&'m Behaviour, f64)> {
        let all = || self.model.behaviours.iter();
        if all().any(|b| b.outside_rate > 0.0) {
            return all().filter(|b| b.outside_rate > 0.0).map(|b| (b, b.outside_rate)).collect();
        }
        self.assumptions.add(Assumption::NoRecordedRate);
        let mut called = BTreeSet::new();
        for caller in all() {
            let callees = caller.calls().map(|call| &call.operation);
            called.extend(callees.filter(|callee| **callee != caller.operation));
        }
        let all_are_called = all().all(|b| called.contains(&b.operation));
        all()
            .filter(|b| all_are_called || !called.contains(&b.operation))
            .map(|b| (b, 1.0))
            .collect()
    }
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
