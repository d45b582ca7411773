use std::convert::Infallible;
use std::sync::Arc;

use seffer_model::testing::{self, behaviour, call, operation, when};
use seffer_model::{Expr, Frame, Scope, Step, Threshold, parse_variable};

use super::*;
use crate::inputs::{MessageSpace, Range};

/// A service that calls `A` if its `guard` holds. Learning it always gives the same `model`.
struct Guarded {
    guard: Expr,
    model: Model,
    requests: Vec<Frame>,
}

impl SystemUnderTest for Guarded {
    type Error = Infallible;

    fn send(&mut self, _: &TestCase, request: Value) -> Result<(), Infallible> {
        self.requests.push(Frame::new(Arc::new(request)));
        Ok(())
    }

    fn call_counts(&mut self) -> Result<CallCounts, Infallible> {
        let calls = self.requests.iter().filter(|it| self.guard.evaluate(*it).is_true()).count();
        Ok([((operation("A"), Status::OK), calls as i64)].into())
    }

    fn learn(&mut self) -> Result<Model, Infallible> {
        Ok(self.model.clone())
    }
}

#[test]
fn a_threshold_on_elements_is_approached_from_both_sides() {
    for (guard, input, deciding) in [
        ("max(parts[].n) > T", "max(parts[].n)", "max(parts[].n)"),
        ("any(parts[].n > T)", "parts[].n", "max(parts[].n)"),
        ("min(parts[].n) < T", "min(parts[].n)", "min(parts[].n)"),
        ("all(parts[].n >= T)", "parts[].n", "min(parts[].n)"),
    ] {
        let mut step = when(&guard.replace('T', "5000"), vec![call("A", &[])]);
        let gap = Threshold { input: input.parse().unwrap(), below: 4000.0, above: 6000.0 };
        step.action.formulas_mut()[0].evidence.thresholds.push(gap);
        let model = testing::model(vec![behaviour("Buy", vec![step])]);
        let rules = [("len(parts)", 4.0), ("parts[].n", 10_000.0)]
            .map(|(variable, max)| (parse_variable(variable).unwrap(), Range::Between(1.0, max)));
        let schema = Arc::new(model.schema.clone());
        let requests = MessageSpace::new(&schema, &"shop.Order".into(), &rules, None).unwrap();
        let space = InputSpace::new(vec![(operation("Buy"), requests)], Vec::new(), Vec::new());
        let truth = guard.replace('T', "4321").parse().unwrap();
        let mut system = Guarded { guard: truth, model: model.clone(), requests: Vec::new() };

        let rng = Pcg64Mcg::seed_from_u64(1);
        let mut explorer = Explorer { space: &space, system: &mut system, sent: Vec::new(), rng };
        let simulator = Simulator::new(&model, &space);
        let random = |_| simulator.run(space.random_case(0, &mut explorer.rng));
        let earlier: Vec<_> = (0..FIRST_ROUND).map(random).collect();
        explorer.narrow_constants(&simulator, &earlier, 12).unwrap();

        let deciding: Expr = deciding.parse().unwrap();
        let sent: Vec<_> =
            system.requests.iter().map(|it| deciding.evaluate(it).number()).collect();
        let sides = if guard.contains("> T") { [4321.0, 4322.0] } else { [4320.0, 4321.0] };
        assert!(sides.iter().all(|side| sent.contains(side)), "{guard}: {sent:?}");
    }
}

#[test]
fn a_request_cannot_be_made_from_an_aggregate_of_itself() {
    let schema = Arc::new(testing::model(vec![behaviour("Buy", vec![])]).schema);
    let formula = Range::Formula("max(len(files[]))".parse().unwrap());
    let rules = [(parse_variable("parts[].n").unwrap(), formula)];
    let error = MessageSpace::new(&schema, &"shop.Order".into(), &rules, None).unwrap_err();
    assert!(error.cause.contains("aggregate"), "{error:?}");
}

/// A service that does what its `truth` says. Learning it always gives the same `model`.
struct Modelled {
    truth: Model,
    model: Model,
    requests: Vec<Frame>,
    calls: CallCounts,
}

impl SystemUnderTest for Modelled {
    type Error = Infallible;

    fn send(&mut self, _: &TestCase, request: Value) -> Result<(), Infallible> {
        let entry = self.truth.behaviour(&operation("Buy")).unwrap();
        for call in self.truth.simulate(entry, request.clone(), 0).unwrap().calls {
            *self.calls.entry((call.operation, call.status)).or_default() += 1;
        }
        self.requests.push(Frame::new(Arc::new(request)));
        Ok(())
    }

    fn call_counts(&mut self) -> Result<CallCounts, Infallible> {
        Ok(self.calls.clone())
    }

    fn learn(&mut self) -> Result<Model, Infallible> {
        Ok(self.model.clone())
    }
}

/// The requests that exploring sends to a service with the steps `truth`, if it learns `learned`.
fn explored(truth: Vec<Step>, learned: Vec<Step>) -> Vec<Frame> {
    let [truth, model] =
        [truth, learned].map(|steps| testing::model(vec![behaviour("Buy", steps)]));
    let rules = [("len(parts)", 4.0), ("parts[].n", 4000.0), ("parts[].id", 1e12)]
        .map(|(variable, max)| (parse_variable(variable).unwrap(), Range::Between(1.0, max)));
    let schema = Arc::new(model.schema.clone());
    let requests = MessageSpace::new(&schema, &"shop.Order".into(), &rules, None).unwrap();
    let space = InputSpace::new(vec![(operation("Buy"), requests)], Vec::new(), Vec::new());
    let mut system = Modelled { truth, model, requests: Vec::new(), calls: CallCounts::new() };
    explore(&space, &mut system, 90, 1, |_| {}).unwrap();
    system.requests
}

fn holds_for_any(condition: &str, requests: &[Frame]) -> bool {
    let condition: Expr = condition.parse().unwrap();
    requests.iter().any(|request| condition.evaluate(request).is_true())
}

/// `step`, with a gap on `input` in the evidence of its last formula.
fn with_gap(input: &str, mut step: Step) -> Step {
    let gap = Threshold { input: input.parse().unwrap(), below: 3100.0, above: 3300.0 };
    step.action.formulas_mut().pop().unwrap().evidence.thresholds.push(gap);
    step
}

#[test]
fn a_threshold_in_a_filter_is_approached_from_both_sides() {
    let steps = |filter| {
        let send = testing::each(&["some"], vec![call("A", &[])]);
        vec![with_gap("parts[].n", testing::bind_list("some", &["parts", filter])), send]
    };
    let requests = explored(steps("where parts[].n > 3217"), steps("where parts[].n > 3200"));
    assert!(holds_for_any("any(parts[].n == 3217)", &requests));
    assert!(holds_for_any("any(parts[].n == 3218)", &requests));
}

#[test]
fn the_limit_of_a_batch_is_approached_from_both_sides() {
    let steps = |limit| {
        let partition = testing::up_to("parts[].n", limit, false);
        let (list, send) = (["parts", "first 2"], vec![call("A", &[])]);
        vec![with_gap("sum(parts[].n)", testing::parts(&list, partition, Default::default(), send))]
    };
    let requests = explored(steps("3217"), steps("3200"));
    let first_two = |request: &Frame| {
        let read =
            |nth| request.scope_at(&[nth]).read(&parse_variable("parts[].n").unwrap()).number();
        read(0) + read(1)
    };
    let totals: Vec<_> = requests.iter().map(first_two).collect();
    assert!(totals.contains(&3217.0) && totals.contains(&3218.0), "{totals:?}");
}

#[test]
fn ids_from_a_wide_range_are_made_to_repeat() {
    let steps = || vec![testing::each(&["parts"], vec![call("A", &[("id", "parts[].id")])])];
    let repeats = "count_distinct(parts[].id) < len(parts)";
    assert!(holds_for_any(repeats, &explored(steps(), steps())));
}
