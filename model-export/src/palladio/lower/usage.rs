//! Lowers the recorded workload to one usage scenario.

use std::collections::BTreeSet;

use seffer_model::{Behaviour, Payload, Rule};

use super::seff::SeffBuilder;
use super::{Lowering, request_class, workload};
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
                    .build_entry_call(request, &request_class::drawable(request));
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
