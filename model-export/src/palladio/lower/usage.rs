//! The recorded workload as one usage scenario.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Behaviour, Distribution, Formula, Model, Payload, Rule};
use seffer_proto::Scalar;

use super::Lowering;
use super::builder::Builder;
use super::message::Draft;
use super::tidy::tidy;
use crate::palladio::assumption::Assumption;
use crate::palladio::id::Id;
use crate::palladio::routine::{Host, Purpose, Routine};
use crate::palladio::tree::{Action, Kind, Scenario, Visit};

impl<'m> Lowering<'m> {
    pub(super) fn scenario(&mut self) -> Scenario {
        let entries = self.entries();
        let rate = entries.iter().map(|(_, rate)| rate).sum();
        let mut visits = Vec::new();
        for (behaviour, own_rate) in entries {
            let (operation, empty) = (&behaviour.operation, Payload::default());
            let mut classes: Vec<_> =
                behaviour.requests.iter().map(|class| (class.share, &class.request)).collect();
            if classes.is_empty() {
                let place = self.model.label(operation);
                self.assumptions.note_at(Assumption::NoRecordedRequests, place);
                classes.push((1.0, &empty));
            }
            let is_drawn = |formula: &&Formula| !matches!(formula.rule, Rule::Exact(_));
            if classes.iter().any(|(_, request)| request.formulas().filter(is_drawn).count() > 1) {
                self.assumptions
                    .note_at(Assumption::IndependentFields, self.model.label(operation));
            }
            let id = Id::new("visit").child(&operation.component).child(&operation.method);
            visits.extend((1..).zip(classes).map(|(number, (share, request))| Visit {
                id: id.child(&format!("class-{number}")),
                share: share * own_rate / rate,
                actions: self.visit(behaviour, &within_doubles(request)),
            }));
        }
        self.assumptions.note(Assumption::PoissonArrivals);
        if !self.model.background.is_empty() {
            self.assumptions.note(Assumption::NoBackground);
        }
        Scenario { rate, visits }
    }

    /// The operations that are called from outside, with their rates.
    fn entries(&mut self) -> Vec<(&'m Behaviour, f64)> {
        let rated = self.model.behaviours.iter().map(|b| (b, b.outside_rate));
        let recorded: Vec<_> = rated.filter(|(_, rate)| *rate > 0.0).collect();
        if !recorded.is_empty() {
            return recorded;
        }
        self.assumptions.note(Assumption::NoRecordedRate);
        outermost(self.model).into_iter().map(|behaviour| (behaviour, 1.0)).collect()
    }

    /// Draws the fields that others follow, as the inputs of a call cannot read each other.
    fn visit(&mut self, behaviour: &'m Behaviour, request: &Payload) -> Vec<Action> {
        let operation = &behaviour.operation;
        let needed = self.needs.inputs.get(operation).cloned().unwrap_or_default();
        let name = self.model.label(operation);
        let routine = Routine::new(&Host::Workload, Purpose::Operation(operation.clone()));
        let actions = Builder::new(self, behaviour, routine).nested(|b| {
            let message = b.request_type();
            b.own_request = Some(Draft::new(message));
            b.mode.rough_totals = true;
            let inputs = b.message(message, request, needed, None);
            let routine = Routine::serving(operation);
            b.emit(name, Kind::Call { routine, inputs, outputs: Vec::new() });
        });
        tidy(&Host::Workload, actions)
    }
}

/// `request`, with its large integers moved down to where doubles tell them apart. Their order and
/// their small differences stay, which is all that a behaviour asks of them.
fn within_doubles(request: &Payload) -> Payload {
    const MAX_GAP: i128 = 1 << 44;
    let values = |formula: &Formula| match &formula.rule {
        Rule::Random(values) => values.outcomes().to_vec(),
        Rule::Exact(expr) => Vec::from_iter(expr.literal().map(|value| (value, 1.0))),
        _ => Vec::new(),
    };
    let all = Vec::from_iter(request.formulas().flat_map(values).map(|(value, _)| value));
    let mut request = request.clone();
    if !all.iter().any(|value| matches!(value, Scalar::Integer(_))) {
        return request;
    }
    let start = Scalar::FLOAT_INTEGERS as i128 / 2;
    let large = all.iter().filter_map(Scalar::integer).filter(|integer| *integer > start);
    let (mut moved, mut last) = (BTreeMap::new(), (start, start));
    for integer in BTreeSet::from_iter(large) {
        last = (integer, last.1 + (integer - last.0).min(MAX_GAP));
        moved.insert(integer, Scalar::from_integer(last.1));
    }
    let move_down = |(value, p): (Scalar, f64)| {
        (value.integer().and_then(|integer| moved.get(&integer).cloned()).unwrap_or(value), p)
    };
    for field in &mut request.fields {
        if let Some(values) = Distribution::in_full(values(&field.value).into_iter().map(move_down))
        {
            field.value.rule = Rule::Random(values);
        }
    }
    request
}

/// The behaviours that no other calls, or all if there is none.
fn outermost(model: &Model) -> Vec<&Behaviour> {
    let called = model.behaviours.iter().flat_map(|caller| {
        caller.calls().map(|call| &call.operation).filter(|callee| **callee != caller.operation)
    });
    let called: BTreeSet<_> = called.collect();
    let roots: Vec<_> =
        model.behaviours.iter().filter(|b| !called.contains(&b.operation)).collect();
    if roots.is_empty() { model.behaviours.iter().collect() } else { roots }
}
