use FindingKind::{
    Bottleneck, CallPerElement, ConnectionPerCall, IndependentCalls, NestedRetries,
    SuperlinearGrowth,
};

use crate::Concurrency::{Parallel, Sequential};
use crate::testing::*;
use crate::*;

const FOUR_FILES: &[(&str, &str)] = &[("len(files)", "4"), ("n", "4")];

fn findings(behaviours: Vec<Behaviour>) -> Vec<Finding> {
    let model = model(behaviours);
    model.validate().unwrap();
    model.findings()
}

/// The findings of `Buy`, whose callees take a second each.
fn of_steps(steps: Vec<Step>) -> Vec<Finding> {
    findings(vec![buy(FOUR_FILES, steps)])
}

#[track_caller]
fn only(kind: FindingKind, mut findings: Vec<Finding>) -> Finding {
    findings.retain(|finding| finding.kind == kind);
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings.remove(0)
}

/// A cost's seconds and percentage, rounded.
fn rounded(cost: Cost) -> (f64, f64) {
    ((cost.seconds * 100.0).round() / 100.0, (cost.share * 100.0).round())
}

fn tenfold(finding: &Finding) -> (&str, (f64, f64)) {
    let Tenfold { input, cost } = finding.tenfold.as_ref().unwrap();
    (input, rounded(*cost))
}

fn learned(mut step: Step) -> Step {
    for formula in step.action.formulas_mut() {
        formula.evidence.rows = 100;
    }
    step
}

/// Notes that `input` was 0 or 1 in the recording of a loop.
fn with_flag(mut step: Step, input: &str) -> Step {
    let range = FeatureRange { input: Expr::named(input), min: 0.0, max: 1.0 };
    step.action.formulas_mut()[0].evidence.ranges.push(range);
    step
}

/// A call site of a route or a statement, which has a `name` that formulas can read.
fn named_call(name: &str, operation: &str) -> Step {
    let callee = seffer_proto::OperationId::named("Db".into(), operation);
    Action::Call(Call::new(name, callee, Payload::default())).into()
}

#[test]
fn a_tidy_service_has_none() {
    let batched =
        batches("files", 25, Sequential, vec![call("A", &[("len(files)", "len(batch)")])]);
    let paged = times("ceil(n / 25)", Sequential, vec![call("A", &[])]);
    let sharded = Partition::Groups { key: formula("len(files[]) % 4") };
    for steps in [
        vec![batched],
        vec![paged],
        vec![parts(&["files"], sharded, Parallel, vec![call("A", &[])])],
        vec![times("3", Sequential, vec![call("A", &[])])],
        vec![times("min(n, 2)", Sequential, vec![call("A", &[])])],
        vec![times("ceil(n / 2)", Sequential, vec![call("A", &[])])],
        vec![each_of(&["files", "first 3"], vec![call("A", &[])])],
        vec![with_flag(times("1 + n", Sequential, vec![call("A", &[])]), "n")],
        vec![each(&["files"], vec![work("1"), fork(vec![], vec![vec![call("A", &[])]])])],
        vec![call("A", &[]), call("B", &[("n", "a.reply.n")])],
        vec![fork(vec![vec![call("A", &[])], vec![call("B", &[])]], vec![])],
        vec![repeat(vec![call("A", &[])], "a.status == \"OK\"", Some(3))],
        vec![each(&["files"], vec![work("1")])],
    ] {
        assert_eq!(of_steps(steps), []);
    }
}

#[test]
fn calls_per_element_are_priced_now_and_at_ten_times_the_list() {
    let body = vec![call("A", &[]), call("B", &[("n", "a.reply.n")])];
    let model = model(vec![buy(FOUR_FILES, vec![work("2"), each(&["files"], body)])]);
    insta::assert_snapshot!(model.show_findings(&model.findings()), @r"
    1. Front/Buy: 2 calls for each element of files
       calls     Back/A, Back/B
       formula   calls = 2 * len(files)
       cost      80% of the response time (8 s); 98% (80 s) at 10 times len(files)
       saving    up to 6 s if they ran together
       evidence  8 such calls per request, on average over 0 executions
       advice    ask for all elements in one call, or in batches
    ");
}

#[test]
fn the_own_time_in_a_loop_is_not_charged_to_its_calls() {
    let step = each(&["files"], vec![work("9"), call("A", &[])]);
    let found = only(CallPerElement, of_steps(vec![step]));
    assert_eq!((rounded(found.now), found.saving), ((4.0, 10.0), Some(3.0)));
    assert!(found.evidence.ends_with("the loop also has 36 s of own time"));
}

#[test]
fn a_title_says_how_often_the_loop_runs_and_calls() {
    let calls = |chances: &[&str]| {
        let site = |(chance, name): (&&str, &str)| when(chance, vec![call(name, &[])]);
        chances.iter().zip(["A", "B"]).map(site).collect()
    };
    let counted = |count| times(count, Sequential, calls(&["true"]));
    for (step, title) in [
        (each(&["files"], calls(&["chance 0.3"])), "a call for some elements of files"),
        (each(&["files"], calls(&["chance 0.8"])), "a call for most elements of files"),
        (
            each(&["files"], calls(&["true", "chance 0.3"])),
            "a call or more for each element of files",
        ),
        (
            each(&["files"], calls(&["true", "chance 0.8"])),
            "about 2 calls for each element of files",
        ),
        (counted("len(files)"), "a call for each element of files"),
        (counted("n"), "a loop that runs n times makes a call in each iteration"),
        (counted("floor(n / 2) + 3"), "a loop that grows with n makes a call in each iteration"),
        (
            counted("0.25 * n times 1 2"),
            "a loop that runs about 0.25 * n times makes a call in each iteration",
        ),
    ] {
        assert_eq!(only(CallPerElement, of_steps(vec![step])).title, title);
    }
}

#[test]
fn a_request_without_iterations_saves_nothing_and_its_flag_is_not_scaled() {
    let step = with_flag(times("delta * n", Sequential, vec![call("A", &[])]), "delta");
    let request = |delta| RequestClass::new(0.5, payload(&[("n", "10"), ("delta", delta)]));
    let front = Behaviour { requests: vec![request("0"), request("1")], ..buy(&[], vec![step]) };
    let found = only(CallPerElement, findings(vec![front]));
    assert!((found.saving.unwrap() - 4.5).abs() < 1e-9, "{found:?}");
    assert_eq!(tenfold(&found).0, "n");
}

#[test]
fn calls_in_a_transaction_cannot_run_together() {
    let query = |name| named_call(name, &format!("SELECT {name} FROM t"));
    let steps = vec![
        named_call("begin", "BEGIN"),
        query("a"),
        each(&["files"], vec![query("b")]),
        named_call("commit", "COMMIT"),
        query("c"),
        query("d"),
    ];
    let found = of_steps(steps);
    assert_eq!(only(CallPerElement, found.clone()).saving, None);
    let steps = only(IndependentCalls, found).steps;
    assert_eq!(Vec::from_iter(steps.iter().map(StepId::as_str)), ["call-c", "call-d"]);
}

#[test]
fn a_list_in_a_reply_is_traced_to_the_request_if_it_follows_from_that() {
    let steps = || vec![call("A", &[("n", "n")]), each(&["a.reply.ids"], vec![call("B", &[])])];
    for (length, input) in [("2 * n", "n"), ("one of 8", "len(a.reply.ids)")] {
        let lister = Behaviour::new(operation("A"), vec![reply(&[("len(ids)", length)])]);
        let found = only(CallPerElement, findings(vec![buy(FOUR_FILES, steps()), lister]));
        assert_eq!(tenfold(&found), (input, (80.0, 100.0)));
    }
}

#[test]
fn a_reply_is_not_scaled_past_the_cap_that_its_request_has() {
    let steps =
        vec![call("A", &[("n", "min(n, 25)")]), each(&["a.reply.ids"], vec![call("B", &[])])];
    let lister = Behaviour::new(operation("A"), vec![reply(&[("len(ids)", "n")])]);
    let found = only(CallPerElement, findings(vec![buy(FOUR_FILES, steps), lister]));
    assert_eq!(tenfold(&found), ("n", (25.0, 100.0)));
}

#[test]
fn a_cap_holds_at_ten_times_the_input() {
    let found =
        only(CallPerElement, of_steps(vec![times("min(n, 25)", Parallel, vec![call("A", &[])])]));
    assert_eq!((&*found.formula, found.saving), ("calls = min(n, 25)", None));
    let capped = each_of(&["files", "first 25"], vec![call("A", &[])]);
    assert_eq!(tenfold(&only(CallPerElement, of_steps(vec![capped]))).1, (25.0, 100.0));
}

#[test]
fn an_unexplained_count_is_a_finding_with_a_warning_if_it_gets_large() {
    let counted = |counts| of_steps(vec![learned(times(counts, Sequential, vec![call("A", &[])]))]);
    assert_eq!(counted("one of 1 2 3"), []);
    let found = only(CallPerElement, counted("one of 2 8"));
    assert_eq!(found.title, "a loop that runs up to 8 times makes a call in each iteration");
    assert!((tenfold(&found).1.0 - 50.0).abs() < 1.0, "{found:?}");
    assert!(found.warnings[0].contains("not fully explained"));
}

#[test]
fn growth_is_multiplied_across_tiers() {
    let front = |n| buy(FOUR_FILES, vec![each(&["files"], vec![call("A", &[("n", n)])])]);
    let middle = || behaviour("A", vec![call("B", &[("len(ids)", "n")])]);
    let back = || behaviour("B", vec![each(&["ids"], vec![call("C", &[])])]);
    let mut found = findings(vec![front("len(files)"), middle(), back()]);
    found.retain(|finding| finding.operation == operation("Buy"));
    assert_eq!(found.len(), 1, "the loop has one finding");
    let found = only(SuperlinearGrowth, found);
    assert_eq!(found.title, "the calls of Back/C grow with the square of len(files)");
    assert_eq!(found.formula, "calls grow as len(files) * len(files)");
    assert_eq!((rounded(found.now).0, tenfold(&found).1.0), (16.0, 1600.0));
    assert_eq!(found.calls, [operation("A"), operation("C")]);

    let linear = findings(vec![front("n"), middle(), back()]);
    assert!(linear.iter().all(|finding| finding.kind != SuperlinearGrowth));
}

#[test]
fn the_elements_of_batches_and_groups_add_up_to_linear_growth() {
    let inner = || vec![each(&["batch"], vec![call("A", &[])])];
    let by_key = Partition::Groups { key: formula("len(files[])") };
    for divided in
        [batches("files", 2, Sequential, inner()), parts(&["files"], by_key, Sequential, inner())]
    {
        assert!(of_steps(vec![divided]).iter().all(|finding| finding.kind == CallPerElement));
    }
}

#[test]
fn own_time_grows_faster_than_linear_only_if_the_steep_term_counts() {
    let found = only(SuperlinearGrowth, of_steps(vec![work("1 + n * n / 4")]));
    assert_eq!(found.title, "its own time grows with the square of n");
    assert_eq!(tenfold(&found), ("n", (401.0, 100.0)));
    assert_eq!(of_steps(vec![work("n + n * n / 1000")]), []);
}

#[test]
fn independent_calls_would_save_all_but_the_longest() {
    let steps = vec![
        call("A", &[]),
        call("B", &[("n", "a.reply.n")]),
        work("1"),
        call("C", &[("n", "a.reply.n")]),
        call("D", &[]),
    ];
    let slow = behaviour("C", vec![work("3")]);
    let found = only(IndependentCalls, findings(vec![buy(FOUR_FILES, steps), slow]));
    assert_eq!(found.calls, ["B", "C", "D"].map(operation));
    assert_eq!(found.formula, "1 s + 3 s + 1 s in place of max(1 s, 3 s, 1 s)");
    assert_eq!((rounded(found.now), found.saving), ((5.0, 71.0), Some(2.0)));
}

#[test]
fn independent_calls_in_a_loop_are_priced_at_ten_times_its_list() {
    let step = each(&["files"], vec![call("A", &[]), call("B", &[])]);
    let found = only(IndependentCalls, of_steps(vec![step]));
    assert_eq!(tenfold(&found), ("len(files)", (80.0, 100.0)));
}

#[test]
fn a_route_without_arguments_is_independent_only_at_a_tap() {
    let found_with = |reply_fields: &[(&str, &str)]| {
        let steps = vec![named_call("a", "GET /session"), named_call("b", "GET /banner")];
        let banner = steps[1].action.as_call().unwrap().operation.clone();
        let banner = Behaviour::new(banner, vec![work("1"), reply(reply_fields)]);
        let mut model = model(vec![buy(&[], steps), banner]);
        model.schema.messages.values_mut().for_each(|shape| shape.attributes = true);
        model.findings().len()
    };
    assert_eq!([found_with(&[("other", "12")]), found_with(&[])], [1, 0]);
}

#[test]
fn calls_that_may_depend_on_each_other_are_not_independent() {
    let first = || call("A", &[]);
    for steps in [
        vec![first(), bind("size", "a.reply.n"), call("B", &[("n", "size")])],
        vec![first(), when("a.reply.found", vec![call("B", &[])])],
        vec![first(), when("a.status != \"OK\"", vec![end("\"ABORTED\"", &[])]), call("B", &[])],
        vec![first(), learned(call("B", &[("n", "one of 1 2 3")]))],
        // A string of a fixed length may be a hash of the reply.
        vec![first(), send("B", "32")],
        vec![first(), learned(when("chance 0.5", vec![call("B", &[])]))],
        vec![call("Db:Db/INSERT INTO t", &[]), call("Db:Db/COMMIT", &[])],
        vec![named_call("write", "PUT /document"), named_call("read", "GET /document")],
    ] {
        assert_eq!(of_steps(steps), []);
    }
}

#[test]
fn repeated_calls_cost_their_share_of_the_callees_time() {
    let mut front = buy(FOUR_FILES, vec![work("4"), each(&["files"], vec![call("A", &[])])]);
    front.repeats.push(RepeatedCalls { callee: operation("A"), calls: 3.0, executions: 1.0 });
    let found = only(FindingKind::RepeatedCalls, findings(vec![front]));
    assert_eq!(found.formula, "repeats = 3 of 4 calls per request");
    assert_eq!(rounded(found.now).0, 3.0);
}

#[test]
fn polls_and_writes_are_repeated_on_purpose() {
    let kinds = |steps| {
        let mut front = buy(&[], steps);
        let callee = front.calls().next().unwrap().operation.clone();
        front.repeats.push(RepeatedCalls { callee, calls: 1.0, executions: 1.0 });
        Vec::from_iter(findings(vec![front]).iter().map(|finding| finding.kind))
    };
    let twice = |operation| vec![named_call("a", operation), named_call("b", operation)];
    assert_eq!(kinds(twice("GET /profile")), [FindingKind::RepeatedCalls]);
    assert_eq!(kinds(twice("POST /increment")), []);
    assert_eq!(kinds(vec![repeat(vec![call("A", &[])], "a.reply.found", Some(3))]), []);
}

#[test]
fn retries_multiply_if_the_inner_tier_hands_its_failure_on() {
    let retried = |name: &str, attempts| {
        let done = format!("{}.status == \"OK\"", name.to_lowercase());
        repeat(vec![call(name, &[])], &done, Some(attempts))
    };
    let statuses = format!("one of \"UNAVAILABLE\"{}", " \"OK\"".repeat(9));
    let flaky = || Behaviour::new(operation("B"), vec![work("1"), end(&statuses, &[])]);
    let middle = |status| Behaviour::new(operation("A"), vec![retried("B", 4), end(status, &[])]);
    let front = || buy(&[], vec![retried("A", 3)]);

    let found = only(NestedRetries, findings(vec![front(), middle("b.status"), flaky()]));
    assert_eq!(found.formula, "calls while it fails = 3 * 4 = 12");
    assert_eq!(found.calls, ["A", "B"].map(operation));
    assert!((found.now.seconds - 1.0 / 9.0).abs() < 0.03, "{found:?}");
    assert_eq!(tenfold(&found), ("the failures of Back/B", (11.0, 92.0)));
    assert_eq!(findings(vec![front(), middle("\"OK\""), flaky()]), []);
}

#[test]
fn a_connection_per_call_is_reported_once_for_a_component() {
    let with = |opened| {
        let counts = vec![ConnectionCount { callee: "Back".into(), opened, calls: 100 }];
        let steps = |connecting| {
            let refusal = when("n < 0", vec![end("\"ABORTED\"", &[])]);
            vec![work(connecting), refusal, call("A", &[]), work("5")]
        };
        let entries = [buy(&[], steps("2")), entry("Front:shop.Front/Look", &[], steps("1"))];
        findings(entries.map(|it| Behaviour { connections: counts.clone(), ..it }).into())
    };
    let found = only(ConnectionPerCall, with(98));
    assert_eq!((&found.operation, rounded(found.now)), (&operation("Buy"), (2.0, 25.0)));
    assert_eq!(found.formula, "connections = 0.98 * calls");
    assert_eq!(with(4), []);

    let shared = only(ConnectionPerCall, with(51));
    assert!(shared.is_of_component && !found.is_of_component);
    let summary = model(vec![]).summarise_findings(&[shared]).unwrap();
    assert_eq!(summary, "1 finding in Front: a new connection for 51% of its calls to Back");
}

#[test]
fn the_bottleneck_is_the_limit_that_allows_the_least_rate() {
    let mut model = model(vec![buy(&[], vec![work("1"), call("A", &[])])]);
    let limited = |name, workers| Component { workers: Some(workers), ..Component::new(name) };
    model.components = vec![limited("Back", 4), limited("Front", 100)];
    let found = only(Bottleneck, model.findings());
    assert_eq!(found.title, "Back is the bottleneck (4 workers)");
    assert_eq!(found.formula, "greatest rate = 4 / 1 s per request = 4 a second");
    assert_eq!(found.calls, [operation("A")]);
    assert!(found.evidence.starts_with("the model sets this limit, but no request was seen"));
    assert!(found.cost_text().ends_with("the queue grows without end at 10 times the rate"));
}

#[test]
fn findings_are_ranked_by_the_time_of_all_executions() {
    let looping = |name, executions, calls| {
        let steps = vec![times(calls, Sequential, vec![call("A", &[])])];
        Behaviour { executions, ..entry(name, FOUR_FILES, steps) }
    };
    let ranked = findings(vec![
        looping("Rare", 10, "50"),
        looping("Slow", 100, "20"),
        looping("Quick", 100, "10"),
    ]);
    let names = Vec::from_iter(ranked.iter().map(|finding| finding.operation.short_method()));
    assert_eq!(names, ["Slow", "Quick", "Rare"]);
}

#[test]
fn recursion_and_requests_too_large_to_run_end_quickly() {
    let recursive = buy(FOUR_FILES, vec![when("n > 0", vec![call("Buy", &[("n", "n - 1")])])]);
    assert_eq!(findings(vec![recursive]), []);
    let huge = buy(&[("n", "300000")], vec![times("n", Sequential, vec![call("A", &[])])]);
    let found = only(CallPerElement, findings(vec![huge]));
    assert_eq!(found.tenfold, None);
    assert!(found.warnings[0].starts_with("at 10 times n, a request takes over"));
}
