//! A SEFF reads like one that a modeller would write.

use seffer_model::Concurrency::AtMost;
use seffer_model::testing::*;
use seffer_model::{Behaviour, Step};

use super::agreement::assert_agreement;
use super::{export, files};

fn helper_calls(behaviours: Vec<Behaviour>) -> usize {
    let files = files(&model(behaviours));
    let callees = files.values("calledService_ExternalService");
    callees.iter().filter(|signature| signature.starts_with("internal")).count()
}

#[test]
fn actions_are_named_after_their_steps() {
    let store = branch("len(files[]) > 200", vec![work("1"), call("Large", &[])], vec![]);
    let mut model = model(vec![buy(&[], vec![each(&["files"], vec![store]), work("2")])]);
    model.behaviours[1].cpu_share = Some(0.5);
    assert_eq!(
        files(&model).actions_of("Front"),
        [
            "if_any",
            "for_each_files",
            "if_len_files_above_200",
            "compute_before_large",
            "wait_before_large",
            "large",
            "compute_at_end",
            "wait_at_end",
            "reply"
        ]
    );
}

#[test]
fn measured_numbers_are_short() {
    let steps = vec![
        work("0.0123456789 times 0.5 1.0 1.5"),
        when("chance 0.123456789", vec![call("A", &[])]),
    ];
    let mut model = model(vec![buy(&[], steps)]);
    model.behaviours[1].outside_rate = 100.0 / 7.0;
    let files = files(&model);
    assert_eq!(files.values("branchProbability"), ["0.1235", "0.8765"]);
    assert_eq!(files.expressions("interArrivalTime_OpenWorkload"), ["Exp(14.29)"]);
    assert_eq!(
        files.named("BasicComponent", "Front").expressions("InternalAction"),
        ["DoublePMF[(0.006173;0.3333)(0.01235;0.3334)(0.01852;0.3333)]"]
    );
}

#[test]
fn guards_are_plain_comparisons() {
    for (guard, stoex) in [
        ("n > 0", "n.VALUE > 0"),
        ("ratio <= 0.5", "ratio.VALUE <= 0.5"),
        (
            "len(data) > 200000 and not found",
            "data.NUMBER_OF_ELEMENTS > 200000 AND NOT found.VALUE",
        ),
        ("kind == \"TEXT\"", "kind.VALUE == \"TEXT\""),
    ] {
        let files = files(&model(vec![buy(&[], vec![when(guard, vec![work("1")])])]));
        assert_eq!(files.expressions("branchCondition_GuardedBranchTransition"), [stoex, "true"]);
    }
}

#[test]
fn a_size_alone_needs_no_helper_call() {
    let answer = reply(&[("len(data)", "len(data) times 0.5 0.7"), ("found", "chance 0.3")]);
    let steps = vec![
        bind("size", "len(data) + 10"),
        send("A", "size"),
        send("B", "one of 10 500"),
        when("a.reply.found", vec![send("C", "len(a.reply.data)")]),
    ];
    let request = [("len(data)", "one of 100 900")];
    assert_eq!(helper_calls(vec![buy(&request, steps), behaviour("A", vec![answer])]), 0);
}

#[test]
fn a_draw_that_two_decisions_read_keeps_its_helper_call() {
    let guarded = |guard| when(guard, vec![work("1")]);
    let with =
        |readers: Vec<Step>| vec![buy(&[], [vec![bind("x", "one of 1 9")], readers].concat())];
    assert_eq!(helper_calls(with(vec![guarded("x > 5")])), 0);
    assert_eq!(helper_calls(with(vec![guarded("x > 5"), guarded("x < 5")])), 1);
}

#[test]
fn a_narrow_time_has_few_outcomes_with_short_chances() {
    let micros: Vec<_> = (165..240).map(|micros| format!("{micros}e-6")).collect();
    let model = model(vec![buy(&[], vec![work(&format!("one of {}", micros.join(" ")))])]);
    let files = files(&model);
    let demand = files.expressions("InternalAction")[0];
    assert!(demand.starts_with("DoublePMF") && demand.len() < 80, "{demand}");
}

#[test]
fn threads_have_plain_guards() {
    let files = files(&model(vec![buy(&[], vec![times("n", AtMost(4), vec![call("A", &[])])])]));
    let mut guards = files.expressions("branchCondition_GuardedBranchTransition");
    guards.retain(|guard| *guard != "true");
    assert_eq!(
        guards,
        [
            "n.VALUE > 0",
            "threads.NUMBER_OF_ELEMENTS > 1",
            "iterations.NUMBER_OF_ELEMENTS > threads.first.VALUE"
        ]
    );
}

#[test]
fn a_random_status_is_a_branch_by_chance() {
    for status in [r#"one of "OK" "ABORTED" "INTERNAL""#, r#"mostly "OK" else "ABORTED""#] {
        let charge = behaviour("A", vec![end(status, &[("len(data)", "36")])]);
        let steps = vec![call("A", &[]), when("a.status == \"ABORTED\"", vec![call("B", &[])])];
        assert_eq!(helper_calls(vec![buy(&[], steps.clone()), charge.clone()]), 0);
        assert_agreement(vec![buy(&[], steps), charge], 2000, 0.1);
    }
}

/// Prices each item of a cart, and has `Charge` take the total.
fn checkout(charge: Vec<Step>) -> Vec<Behaviour> {
    let steps = vec![
        call("Cart", &[]),
        keeping(each(&["cart.reply.parts"], vec![call("Price", &[])]), "prices", "price"),
        call("Charge", &[("n", "floor(sum(cart.reply.parts[].n * prices[].n) / 100)")]),
        reply(&[("len(parts)", "len(cart.reply.parts)"), ("parts[].n", "prices[].n")]),
    ];
    vec![
        buy(&[], steps),
        behaviour(
            "Cart",
            vec![reply(&[("len(parts)", "one of 2 5"), ("parts[].n", "one of 1 3")])],
        ),
        behaviour("Price", vec![reply(&[("n", "(n + 2000) times 0.5 0.75 1.25")])]),
        behaviour("Charge", charge),
    ]
}

#[test]
fn a_number_that_is_only_sent_needs_no_helper_call() {
    let is_listed = |behaviours| {
        export(&model(behaviours)).assumptions.iter().any(|text| text.contains("magnitude"))
    };
    assert_eq!(helper_calls(checkout(vec![])), 0);
    assert!(is_listed(checkout(vec![])));
    assert_agreement(checkout(vec![]), 1000, 0.08);

    let decides = || checkout(vec![when("n > 150", vec![call("Review", &[])])]);
    assert!(helper_calls(decides()) > 0);
    assert_agreement(decides(), 1000, 0.08);
}

#[test]
fn a_total_that_is_only_a_size_needs_no_loop() {
    let request = [("len(files)", "one of 2 5"), ("len(files[])", "one of 100 900")];
    let with =
        |callee| vec![buy(&request, vec![send("A", "sum(len(files[]))")]), behaviour("A", callee)];
    let loops = |callee| files(&model(with(callee))).all("LoopAction").len();
    assert_eq!(loops(vec![]), 0);
    assert_eq!(loops(vec![when("len(data) > 2000", vec![work("1")])]), 1);
    assert_agreement(with(vec![]), 2000, 0.08);
}
