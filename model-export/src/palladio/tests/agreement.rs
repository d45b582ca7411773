//! The export makes the calls, sends the bytes and takes the time that the model predicts.

use seffer_model::Concurrency::{AtMost, Parallel, Sequential};
use seffer_model::testing::*;
use seffer_model::{Action, Behaviour, Question, Step};

use super::simulator::Simulator;
use crate::OwnTime;
use crate::palladio::lower::lower;

#[track_caller]
pub(super) fn assert_agreement(behaviours: Vec<Behaviour>, runs: u32, tolerance: f64) {
    let question = Question::new(behaviours[0].operation.clone());
    let model = model(behaviours);
    model.validate().unwrap();
    let prediction = model.predict(&question).unwrap();
    let (pcm, _) = lower(&model, OwnTime::Delay).unwrap();
    let mut simulator = Simulator::new(&pcm);
    let seconds: f64 = (0..runs).map(|_| simulator.run()).sum();
    let close = |what: &str, total: f64, predicted: f64| {
        let simulated = total / f64::from(runs);
        let near = (simulated - predicted).abs() <= tolerance * predicted;
        assert!(near, "{what}: simulated {simulated}, predicted {predicted}");
    };
    assert_eq!(
        Vec::from_iter(simulator.loads.keys()),
        Vec::from_iter(prediction.operations.keys())
    );
    for (operation, load) in &prediction.operations {
        let [calls, sent, received] = simulator.loads[operation];
        close(&format!("calls of {operation}"), calls, load.calls);
        close(&format!("bytes to {operation}"), sent, load.request_bytes);
        close(&format!("bytes from {operation}"), received, load.reply_bytes);
    }
    close("seconds", seconds, prediction.seconds);
}

#[track_caller]
pub(super) fn exactly(behaviours: Vec<Behaviour>) {
    assert_agreement(behaviours, 1, 1e-9);
}

#[track_caller]
pub(super) fn on_average(behaviours: Vec<Behaviour>) {
    assert_agreement(behaviours, 8000, 0.05);
}

const FILES: &[(&str, &str)] = &[
    ("len(files)", "one of 0 2 5"),
    ("len(files[])", "one of 100 300 900"),
    ("len(types)", "len(files)"),
    ("types[]", r#"one of "TEXT" "IMAGE""#),
];

#[test]
fn an_element_and_a_let_read_the_same_each_time() {
    let shrink = vec![send("Zip", "len(files[])"), bind("size", "len(zip.reply.data)")];
    let store = |method| vec![send(method, "size")];
    let body = vec![
        branch("types[] == \"TEXT\"", shrink, vec![bind("size", "len(files[])")]),
        send("Hash", "size"),
        when("types[] == \"TEXT\" and size < len(files[])", vec![call("Log", &[])]),
        when("not hash.reply.found", vec![branch("size > 200", store("Large"), store("Small"))]),
    ];
    on_average(vec![
        buy(FILES, vec![each(&["files", "types"], body)]),
        behaviour("Zip", vec![reply(&[("len(data)", "len(data) times 0.25 0.75")])]),
        behaviour("Hash", vec![reply(&[("found", "chance 0.2")])]),
    ]);
}

#[test]
fn large_ids_in_the_workload_stay_apart() {
    let request = [
        ("id", "288230376151711744"),
        (
            "delta",
            "one of 288230376151711743 288230376151711744 288230376151711745 288230376151711750",
        ),
    ];
    let steps = ["id != delta", "id > delta", "delta - id > 5"].into_iter().zip(["A", "B", "C"]);
    on_average(vec![buy(
        &request,
        steps.map(|(guard, method)| when(guard, vec![call(method, &[])])).collect(),
    )]);
}

#[test]
fn the_iterator_fixes_an_element_too() {
    let large = when("len(files[]) > 200", vec![send("A", "len(files[])")]);
    on_average(vec![buy(FILES, vec![each(&["files"], vec![large])])]);
}

#[test]
fn every_kind_of_field_has_its_exact_size() {
    let sizes = [0, 1, 127, 128, 16_383, 16_384, 3_000_000];
    for (size, kind) in sizes.into_iter().zip(["TEXT", "IMAGE", "ODD"].into_iter().cycle()) {
        let (size, kind) = (size.to_string(), format!("{kind:?}"));
        let fields = [
            ("n", "1 - n"),
            ("len(data)", "n"),
            ("len(files)", "3"),
            ("len(files[])", "n"),
            ("len(types)", "n % 200"),
            ("types[]", "kind"),
            ("found", "n > 0"),
            ("has(gift)", "n != 1"),
            ("len(gift.gift.data)", "n"),
            ("action", "if n > 127 then \"put\" else \"get\""),
            ("put.ratio", "n / 7"),
            ("kind", "kind"),
            ("id", "n * n * 1000.5"),
            ("delta", "63 - n"),
            ("at", "at + n / 4"),
            ("user", "user"),
            ("len(ids)", "n % 50"),
            ("len(messages)", "2"),
            ("messages[].n", "n"),
            ("VALUE", "true"),
            ("other", "n / 2"),
        ];
        let request = [("n", &*size), ("kind", &*kind), ("user", "\"zoë\""), ("at", "1700000000")];
        exactly(vec![
            buy(&request, vec![call("A", &fields)]),
            behaviour("A", vec![reply(&fields)]),
        ]);
    }
}

#[test]
fn what_is_not_assigned_reads_as_unset() {
    let unset = "n == 0 and not found and kind == \"\" and not has(gift) and len(gift.data) == 0";
    exactly(vec![
        buy(&[], vec![call("A", &[]), when("len(a.reply.files) == 0", vec![call("C", &[])])]),
        behaviour(
            "A",
            vec![when(unset, vec![call("B", &[])]), each(&["parts"], vec![work("parts[].n")])],
        ),
    ]);
}

#[test]
fn the_last_batch_holds_the_rest() {
    let put = call("Save", &[("len(files)", "len(batch)"), ("len(files[])", "len(batch[])")]);
    let body =
        vec![put, each(&["batch"], vec![work("len(batch[]) * i")]), work("sum(len(batch[]))")];
    for len in ["25", "1001"] {
        let request = [("len(files)", len), ("len(files[])", "40")];
        exactly(vec![buy(&request, vec![batches("files", 25, Sequential, body.clone())])]);
    }
}

#[test]
fn loops_know_their_index_and_end_with_the_shortest_list() {
    let request = [("n", "7"), ("len(files)", "5"), ("len(types)", "3")];
    let steps = vec![
        times("n / 2", Sequential, vec![times("i", Sequential, vec![send("A", "i")]), work("i")]),
        each(&["files", "types"], vec![call("B", &[])]),
        each(&["files"], vec![when("i % 2 == 0", vec![call("C", &[])])]),
    ];
    exactly(vec![buy(&request, steps)]);
}

#[test]
fn nested_lists_and_lists_in_replies_are_drawn_element_by_element() {
    let request = [
        ("len(parts)", "3"),
        ("len(parts[].files)", "one of 0 4"),
        ("len(parts[].files[])", "one of 9 500"),
    ];
    let large = when("len(parts[].files[]) > 10", vec![send("A", "len(parts[].files[])")]);
    let hit = when("query.reply.parts[].n > 1", vec![send("B", "query.reply.parts[].n")]);
    on_average(vec![
        buy(
            &request,
            vec![
                each(&["parts"], vec![each(&["parts[].files"], vec![large])]),
                call("Query", &[]),
                each(&["query.reply.parts"], vec![hit]),
            ],
        ),
        behaviour(
            "Query",
            vec![reply(&[("len(parts)", "one of 1 3"), ("parts[].n", "one of 1 90")])],
        ),
    ]);
}

#[test]
fn totals_keep_their_distribution_where_a_step_depends_on_it() {
    let steps = vec![
        when(
            "sum(len(files[])) > 2000",
            vec![call("A", &[]), when("sum(len(files[])) > 2000", vec![call("B", &[])])],
        ),
        when("count(types[] == \"TEXT\") > 0", vec![call("C", &[])]),
        times("count(types[] != \"TEXT\")", Sequential, vec![call("D", &[])]),
        times(
            "count(len(files[]) > 200 and len(files[]) < 400 and types[] == \"TEXT\")",
            Sequential,
            vec![call("E", &[])],
        ),
        work("sum(len(files[])) / 1000"),
    ];
    on_average(vec![buy(FILES, steps.clone())]);
    let copy: Vec<_> = FILES.iter().map(|(target, _)| (*target, *target)).collect();
    on_average(vec![buy(FILES, vec![call("Inner", &copy)]), behaviour("Inner", steps)]);
    let request = [("len(parts)", "3"), ("len(parts[].files)", "2"), ("len(parts[].files[])", "5")];
    exactly(vec![buy(
        &request,
        vec![times("sum(len(parts[].files[]))", Sequential, vec![call("A", &[])])],
    )]);
}

const PARTS: &[(&str, &str)] = &[
    ("n", "20"),
    ("len(parts)", "one of 0 1 3 6"),
    ("parts[].n", "one of -5 10 25 40"),
    ("parts[].found", "chance 0.3"),
    ("parts[].kind", r#"one of "TEXT" "IMAGE" "ODD""#),
];

/// Steps that call one operation for each of `guards` that holds.
fn guarded(guards: &[&str]) -> Vec<Step> {
    let step = |(guard, nth): (&&str, u32)| when(guard, vec![call(&format!("M{nth}"), &[])]);
    guards.iter().zip(0..).map(step).collect()
}

#[test]
fn each_aggregate_decides_as_often_as_in_the_model() {
    let guards = [
        "any(parts[].found)",
        "all(parts[].n > 0 where not parts[].found)",
        "max(parts[].n) > 30",
        "max(-parts[].n) < -5",
        "min(parts[].n where parts[].n > 0) < 14",
        "ceil(count(parts[].n > n where not parts[].found) / 2) == 1",
        "sum(parts[].n where parts[].found or parts[].n > n) > 30",
        "first(parts[].kind where parts[].found) == \"\"",
        "last(parts[].found) or first(parts[].n) > n",
        "count_distinct(parts[].kind where parts[].n > 0) >= 2",
    ];
    assert_agreement(vec![buy(PARTS, guarded(&guards))], 3000, 0.08);
}

#[test]
fn aggregates_over_one_list_see_the_same_elements() {
    let never = [
        "min(parts[].n) > max(parts[].n)",
        "any(parts[].n > 30) != (max(parts[].n) > 30)",
        "len(parts) == 1 and first(parts[].n) != last(parts[].n)",
    ];
    let mut steps = guarded(&never);
    steps.push(when("any(parts[].found)", guarded(&["count(parts[].found) == 0"])));
    assert_agreement(vec![buy(PARTS, steps)], 300, 0.0);
}

#[test]
fn a_rare_element_occurs_more_often_in_a_longer_list() {
    for len in ["2", "20"] {
        let request = [("len(ids)", len), ("ids[]", "one of 1 1 1 1 1 1 1 1 1 40")];
        let steps = vec![when("max(ids[]) > 30", vec![call("A", &[])])];
        assert_agreement(vec![buy(&request, steps)], 2000, 0.1);
    }
}

#[test]
fn many_distinct_values_keep_their_mean() {
    let values: Vec<_> = (1..=30).chain([1; 10]).map(|value| value.to_string()).collect();
    let values = format!("one of {}", values.join(" "));
    for (len, values, runs) in [("40", &*values, 400), ("40", "7", 1), ("0", "7", 1)] {
        let request = [("len(ids)", len), ("ids[]", values)];
        assert_agreement(vec![buy(&request, vec![work("count_distinct(ids[])")])], runs, 0.06);
    }
}

#[test]
fn aggregates_keep_the_mean_of_times_and_sizes() {
    for formula in [
        "sum(parts[].n + 5 where parts[].found) / 2",
        "sum(parts[].n where parts[].n > n)",
        "ceil(count(parts[].found) / 8)",
        "if any(parts[].found) then max(parts[].n)^2 else 100",
    ] {
        let sent = call("A", &[("len(files)", "2"), ("len(files[])", formula)]);
        assert_agreement(vec![buy(PARTS, vec![work(formula), sent])], 2000, 0.1);
    }
}

#[test]
fn aggregates_nest_and_read_batches_replies_and_current_elements() {
    let request = [("len(parts)", "3"), ("len(parts[].ids)", "4"), ("parts[].ids[]", "5")];
    let steps = vec![
        work("sum(parts[].ids[])^2 + max(sum(parts[].ids[]))"),
        work("count(len(parts[].ids) == max(len(parts[].ids)))"),
        each(&["parts"], vec![work("sum(parts[].ids[] where parts[].ids[] > i + 3)")]),
        batches("parts", 2, Parallel, vec![work("sum(len(batch[].ids))^2")]),
        call("A", &[("len(parts)", "2"), ("parts[].n", "sum(parts[].ids[])")]),
        work("last(a.reply.ids[])"),
    ];
    let answer = reply(&[("len(ids)", "1"), ("ids[]", "min(parts[].n)")]);
    exactly(vec![buy(&request, steps), behaviour("A", vec![answer])]);
}

#[test]
fn retries_end_at_success_or_at_their_cap() {
    let charge = behaviour(
        "Charge",
        vec![end(r#"one of "OK" "ABORTED" "UNAVAILABLE""#, &[("len(data)", "50")])],
    );
    let paid = || {
        when("charge.status == \"OK\"", vec![send("Mail", "len(charge.reply.data)"), reply(&[])])
    };
    let retry =
        |cap| vec![repeat(vec![call("Charge", &[])], "charge.status == \"OK\"", cap), paid()];
    on_average(vec![buy(&[], retry(Some(3))), charge.clone()]);
    on_average(vec![buy(&[], retry(Some(500))), charge.clone()]);
    let steps = vec![
        times("3", Sequential, vec![call("Charge", &[]), paid(), work("2")]),
        call("Alarm", &[]),
    ];
    on_average(vec![buy(&[], steps), charge]);
}

#[test]
fn paging_goes_on_for_as_long_as_it_must() {
    for cap in [Some(1), Some(10), Some(11), Some(137), None] {
        let pages = repeat(vec![call("Page", &[("n", "i")])], "page.reply.found", cap);
        exactly(vec![
            buy(&[], vec![pages, work("i")]),
            behaviour("Page", vec![reply(&[("found", "n >= 1234")])]),
        ]);
    }
}

#[test]
fn an_early_return_skips_all_that_follows() {
    let fail = || end("\"ABORTED\"", &[("len(data)", "99")]);
    let inner = vec![
        when("chance 0.2", vec![fail()]),
        branch(
            "chance 0.5",
            vec![when("chance n / 10", vec![fail()]), bind("x", "1")],
            vec![bind("x", "50")],
        ),
        repeat(
            vec![send("A", "x"), when("chance 0.3", vec![reply(&[("n", "5")])])],
            "false",
            Some(2),
        ),
        send("B", "mostly x else 7 60"),
    ];
    on_average(vec![
        buy(
            &[],
            vec![
                call("Inner", &[("n", "4")]),
                when("inner.status != \"OK\"", vec![call("Alarm", &[])]),
            ],
        ),
        behaviour("Inner", inner),
    ]);
}

#[test]
fn a_fork_takes_its_longest_thread_and_keeps_its_replies() {
    let threads = vec![
        vec![call("A", &[("n", "n")]), bind("x", "a.reply.n + 1")],
        vec![work("2"), call("B", &[])],
    ];
    let steps = vec![
        fork(threads, vec![vec![work("50"), call("C", &[])]]),
        times("x", Sequential, vec![call("D", &[])]),
    ];
    exactly(vec![
        buy(&[("n", "3")], steps),
        behaviour("A", vec![call("E", &[("n", "n")]), reply(&[("n", "e.reply.n * 2")])]),
        behaviour("E", vec![work("1"), reply(&[("n", "n + 1")])]),
    ]);
}

#[test]
fn concurrent_iterations_overlap() {
    let request = [("n", "2"), ("len(files)", "37"), ("len(files[])", "10")];
    let upload = || send("A", "len(files[]) * n + i");
    exactly(vec![buy(&request, vec![each_with(&["files"], Parallel, vec![upload(), work("i")])])]);
    exactly(vec![buy(&request, vec![each_with(&["files"], AtMost(4), vec![upload()])])]);
    let inner = times("len(batch)", Parallel, vec![call("A", &[]), work("n")]);
    exactly(vec![buy(&request, vec![batches("files", 10, AtMost(2), vec![inner])])]);
    on_average(vec![buy(
        FILES,
        vec![each_with(&["files"], Parallel, vec![call("A", &[]), work("len(files[])")])],
    )]);
}

#[test]
fn a_concurrent_iteration_that_returns_lets_the_others_finish() {
    let body = vec![
        call("A", &[]),
        when("a.status != \"OK\"", vec![end("a.status", &[])]),
        call("B", &[]),
    ];
    on_average(vec![
        buy(&[], vec![times("3", Parallel, body), call("C", &[])]),
        behaviour("A", vec![end("mostly \"OK\" else \"ABORTED\"", &[])]),
    ]);
}

#[test]
fn transit_adds_time() {
    let mut far = call("A", &[]);
    let Action::Call(site) = &mut far.action else { unreachable!() };
    site.transit = Some(formula("0.25 * n"));
    exactly(vec![buy(&[("n", "2")], vec![far, work("0 - n"), work("0 / (n - 2)")])]);
}

#[test]
fn a_proxy_hands_on_a_recursive_message() {
    let request = [
        ("len(parts)", "one of 1 3"),
        ("parts[].action", r#"one of "put" "get""#),
        ("len(parts[].put.data)", "one of 100 300"),
        ("len(parts[].get)", "8"),
        ("action", r#"one of "put" """#),
        ("len(put.data)", "70"),
    ];
    let copy = request.map(|(target, _)| (target, target));
    let store = vec![
        each(&["parts"], vec![when("has(parts[].put)", vec![send("A", "len(parts[].put.data)")])]),
        send("B", "sum(len(parts[].put.data)) + len(put.data)"),
        call("C", &[("other", "encoded_size() + encoded_size(put)")]),
    ];
    on_average(vec![
        entry("Proxy:kv.KV/Txn", &request, vec![call("Store:kv.KV/Txn", &copy)]),
        behaviour("Store:kv.KV/Txn", store),
        behaviour("Store:kv.KV/Compact", vec![]),
    ]);
}

#[test]
fn recursion_ends_where_the_model_ends_it() {
    let deeper =
        when("n > 0", vec![call("Walk", &[("n", "n - 1")]), reply(&[("n", "walk.reply.n + 1")])]);
    let start = fork(vec![vec![call("Walk", &[("n", "n")])]], vec![]);
    for depth in ["3", "100"] {
        let steps = vec![start.clone(), times("walk.reply.n", Sequential, vec![call("A", &[])])];
        exactly(vec![
            buy(&[("n", depth)], steps),
            behaviour("Walk", vec![work("1"), deeper.clone()]),
        ]);
    }
    exactly(vec![
        buy(&[], vec![call("A", &[])]),
        behaviour("A", vec![work("1"), call("Buy", &[])]),
    ]);
}
