use crate::testing::*;
use crate::*;

const DB: &str = "Db:db.Db/Read";
const LOG: &str = "Log:log.Log/Write";

/// `Buy` does `steps`. A read takes 3 s, and a write 2 s.
fn service(steps: Vec<Step>) -> Model {
    let callees = [behaviour(DB, vec![work("3")]), behaviour(LOG, vec![work("2")])];
    model([buy(&[("n", "4")], steps)].into_iter().chain(callees).collect())
}

/// The breakdown, after checking that it adds up to the predicted time.
#[track_caller]
fn breakdown(model: &Model) -> Breakdown {
    let question = Question::new(operation("Buy"));
    let breakdown = model.breakdown(&question).unwrap();
    let predicted = model.predict(&question).unwrap().seconds;
    let by_steps: f64 = breakdown.steps.values().map(|step| step.seconds).sum();
    for total in [breakdown.seconds(), by_steps] {
        assert!((total / predicted - 1.0).abs() < 0.02, "{total}, not {predicted}");
    }
    breakdown
}

#[test]
fn calls_own_time_and_transit_are_told_apart() {
    let mut read = call(DB, &[]);
    let Action::Call(site) = &mut read.action else { unreachable!() };
    site.transit = Some(formula("1"));
    let model = service(vec![work("4"), read, call(LOG, &[])]);
    assert_eq!(breakdown(&model).to_string(), "10 s: own 40%, Db 30%, Log 20%, transit 10%");
}

#[test]
fn a_call_that_delays_nothing_has_no_share() {
    let (read, write) = (|| vec![call(DB, &[])], || vec![call(LOG, &[])]);
    for forked in [fork(vec![read(), write()], vec![]), fork(vec![read()], vec![write()])] {
        let model = service(vec![work("1"), forked]);
        assert_eq!(breakdown(&model).to_string(), "4 s: Db 75%, own 25%");
    }
}

#[test]
fn threads_share_the_time_as_often_as_each_is_the_slowest() {
    let model = service(vec![fork(vec![vec![call(DB, &[])], vec![work("one of 1 9")]], vec![])]);
    assert_eq!(breakdown(&model).shares(), "own 75%, Db 25%");
}

#[test]
fn a_loop_counts_the_iterations_that_follow_each_other() {
    for (concurrency, seconds) in [
        (Concurrency::Sequential, 16.0),
        (Concurrency::AtMost(2), 8.0),
        (Concurrency::Parallel, 4.0),
    ] {
        let model = service(vec![times("n", concurrency, vec![work("1"), call(DB, &[])])]);
        let breakdown = breakdown(&model);
        let repeated = &model.find("Front/Buy").unwrap().steps[0];
        assert_eq!(breakdown.shares(), "Db 75%, own 25%");
        assert!((breakdown.of_step(repeated).seconds - seconds).abs() < 1e-9);
        assert!((breakdown.of_step(&repeated.action.blocks()[0][1]).runs - 4.0).abs() < 1e-9);
    }
}

#[test]
fn a_callee_counts_with_all_that_it_calls() {
    let inner = behaviour("A", vec![work("1"), when("chance 0.5", vec![call(DB, &[])])]);
    let model = model(vec![buy(&[], vec![work("1"), call("A", &[])]), inner]);
    assert_eq!(breakdown(&model).shares(), "Back 60%, own 40%");
}

#[test]
fn settings_apply_and_load_adds_waiting() {
    let model = service(vec![work("3"), times("n", Concurrency::Sequential, vec![call(DB, &[])])]);
    let mut question = Question::new(operation("Buy"));
    question.settings.push("n=9".parse().unwrap());
    let unloaded = model.breakdown(&question).unwrap();
    assert_eq!(unloaded.to_string(), "30 s: Db 90%, own 10%");
    assert_eq!(unloaded.clone().with_total(50.0).to_string(), "50 s: Db 54%, waiting 40%, own 6%");
    assert_eq!(unloaded.with_total(20.0).to_string(), "20 s: Db 90%, own 10%");
}

#[test]
fn percentages_add_up_however_many_callees_there_are() {
    let callees = (0..12).map(|nth| call(&format!("C{nth:x}:c.C/M{nth}"), &[]));
    let shares = breakdown(&service(callees.collect())).shares();
    let percentages = shares.split([' ', ',']).filter_map(|word| word.strip_suffix('%'));
    assert_eq!(percentages.map(|number| number.parse::<u32>().unwrap()).sum::<u32>(), 100);
    assert!(shares.contains("C7 8%, other callees 3"), "{shares}");
}
