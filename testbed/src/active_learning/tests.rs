use std::convert::Infallible;
use std::sync::Arc;

use seffer_model::testing::{self, behaviour, call, operation, when};
use seffer_model::{Expr, Frame, Threshold, parse_variable};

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
