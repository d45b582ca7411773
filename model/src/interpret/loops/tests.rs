use seffer_proto::{Scalar, Value};

use crate::Concurrency::{AtMost, Parallel, Sequential};
use crate::testing::*;
use crate::*;

/// Runs `steps` on a request whose `parts` have these values of `n`, with their positions as `id`.
/// `A` replies with ten times its `n` and as many `ids` and `messages` as `n`, and fails for 0.
fn run(numbers: &[i64], steps: Vec<Step>) -> SimulatedCall {
    let answer = [
        ("n", "10 * n"),
        ("len(ids)", "n"),
        ("ids[]", "n"),
        ("len(messages)", "n"),
        ("messages[].n", "n"),
    ];
    let a = vec![work("1"), when("n == 0", vec![end("\"ABORTED\"", &[])]), reply(&answer)];
    let model = model(vec![behaviour("Buy", steps), behaviour("A", a)]);
    model.validate().unwrap();
    let fields = payload(&[("len(parts)", "0"), ("parts[].n", "0"), ("parts[].id", "0")]);
    let layout = MessageLayout::new(&model.schema, "shop.Order", &fields);
    let request = fields.build(&model.schema, "shop.Order", &layout, |field, at| {
        Scalar::Number(match field {
            0 => numbers.len() as f64,
            1 => numbers[at[0]] as f64,
            _ => at[0] as f64,
        })
    });
    model.simulate(model.behaviour(&operation("Buy")).unwrap(), request, 0).unwrap()
}

/// A call that `sent` shows as `value`.
fn note(value: &str) -> Step {
    call("B", &[("len(ids)", "1"), ("ids[]", value)])
}

/// A call that `sent` shows as the value of `element` for each element of `list`.
fn note_all(list: &str, element: &str) -> Step {
    call("B", &[("len(ids)", &format!("len({list})")), ("ids[]", element)])
}

/// The `ids` in each call of `B`, such as `1 2, 3`.
fn sent(numbers: &[i64], steps: Vec<Step>) -> String {
    let ids = |call: &SimulatedCall| {
        let ids = call.request.as_message().and_then(|it| it.field("ids")?.as_list()).unwrap();
        let text = |id: &Value| id.aspect(seffer_proto::Aspect::Value).number().to_string();
        Vec::from_iter(ids.items.iter().map(text)).join(" ")
    };
    let calls = run(numbers, steps).calls;
    Vec::from_iter(calls.iter().filter(|call| call.operation == operation("B")).map(ids)).join(", ")
}

fn ask_each() -> Vec<Step> {
    vec![call("A", &[("n", "parts[].n")])]
}

#[test]
fn clauses_apply_in_the_order_of_a_query() {
    for (clauses, positions) in [
        (&["where parts[].n > 3"][..], "0 2 3 5"),
        (&["where parts[].n == max(parts[].n)"], "2 5"),
        (&["distinct parts[].n"], "0 1 2 4"),
        (&["where parts[].id > 0", "distinct parts[].n"], "1 2 3 4"),
        (&["ascending parts[].n"], "4 1 0 3 2 5"),
        (&["descending parts[].n"], "2 5 0 3 1 4"),
        (&["distinct parts[].n", "descending parts[].n", "first 3"], "2 0 1"),
        (&["where parts[].n > 3", "first len(parts) / 2"], "0 2 3"),
        (&["first 9"], "0 1 2 3 4 5"),
        (&["first -1"], ""),
    ] {
        let (numbers, clauses) = ([5, 3, 9, 5, 1, 9], [&["parts"], clauses].concat());
        let named = vec![bind_list("some", &clauses), note_all("some", "some[].id")];
        assert_eq!(sent(&numbers, named.clone()), positions, "{clauses:?}");
        assert_eq!(sent(&[], named), "");
        let each = each_of(&clauses, vec![note("parts[].id")]);
        assert_eq!(sent(&numbers, vec![each]).replace(',', ""), positions, "{clauses:?}");
    }
}

#[test]
fn the_index_counts_the_elements_that_are_taken() {
    let each = each_of(&["parts", "where parts[].n > 3"], vec![note("i")]);
    assert_eq!(sent(&[1, 5, 1, 5], vec![each]), "0, 1");
}

#[test]
fn a_list_is_filtered_by_the_one_beside_it() {
    let steps = vec![
        bind_list("sorted", &["parts", "ascending parts[].n"]),
        bind_list("moved", &["parts, sorted", "where parts[].id != sorted[].id"]),
        note_all("moved", "moved[].n"),
    ];
    assert_eq!(sent(&[1, 7, 5, 2], steps), "7 2");
}

#[test]
fn parts_are_groups_or_end_at_their_first_limit() {
    let both = |size, partition| match partition {
        Partition::Batches { total, .. } => Partition::Batches { size: Some(formula(size)), total },
        groups => groups,
    };
    for (partition, expected) in [
        (Partition::Groups { key: formula("parts[].n % 3") }, "4 1 1 1, 6 12 3"),
        (Partition::batches_of(formula("len(parts) / 2")), "4 6 1 12, 3 1 1"),
        (Partition::batches_of(formula("n")), "4, 6, 1, 12, 3, 1, 1"),
        (up_to("parts[].n", "10", false), "4 6, 1, 12, 3 1 1"),
        (up_to("parts[].n", "10", true), "4 6, 1 12, 3 1 1"),
        (both("2", up_to("parts[].n", "10", false)), "4 6, 1, 12, 3 1, 1"),
    ] {
        let send = vec![note_all("batch", "batch[].n")];
        let steps = vec![parts(&["parts"], partition, Sequential, send)];
        assert_eq!(sent(&[4, 6, 1, 12, 3, 1, 1], steps.clone()), expected);
        assert_eq!(run(&[], steps).calls, []);
    }
}

#[test]
fn a_group_can_be_divided_again() {
    let pairs = Partition::batches_of(formula("2"));
    let inner = parts(&["batch"], pairs, Sequential, vec![note_all("batch", "batch[].n")]);
    let groups = Partition::Groups { key: formula("parts[].n > 4") };
    let steps = vec![parts(&["parts", "distinct parts[].n"], groups, Sequential, vec![inner])];
    assert_eq!(sent(&[1, 5, 2, 1, 3, 6], steps), "1 2, 3, 5 6");
}

#[test]
fn a_break_leaves_only_the_innermost_loop() {
    let inner = times("9", Sequential, vec![break_if("i == parts[].n"), note("i")]);
    let body = vec![inner, break_if("parts[].n == 1"), note("7")];
    assert_eq!(sent(&[2, 1, 3], vec![each(&["parts"], body), note("8")]), "0, 1, 7, 0, 8");
}

#[test]
fn a_break_cannot_stop_iterations_that_have_started() {
    let body = vec![note("i"), break_if("i == 1"), note("9")];
    let sent = |concurrency| sent(&[], vec![times("3", concurrency, body.clone())]);
    assert_eq!([Parallel, AtMost(2)].map(sent), ["0, 9, 1, 2, 9", "0, 9, 1"]);
}

#[test]
fn an_update_outlives_its_iteration_its_branch_and_its_loops() {
    let add = when("parts[].n > 1", vec![update("spent", "spent + parts[].n")]);
    let inner = each(&["parts"], vec![add, break_if("spent > 12"), note("spent")]);
    let steps = vec![bind("spent", "0"), times("2", Sequential, vec![inner]), note("spent")];
    assert_eq!(sent(&[3, 1, 5], steps), "3, 3, 8, 11, 11, 16");
}

#[test]
fn an_aggregate_follows_an_update() {
    let body = vec![note("count(parts[].n > least)"), update("least", "parts[].n")];
    assert_eq!(sent(&[1, 2, 3], vec![bind("least", "0"), each(&["parts"], body)]), "3, 2, 1");
}

#[test]
fn an_update_carries_a_reply_to_the_next_iteration() {
    let body = vec![call("A", &[("n", "cursor")]), update("cursor", "a.reply.n"), note("cursor")];
    let steps = vec![bind("cursor", "1"), repeat(body, "cursor > 500", None), note("cursor")];
    assert_eq!(sent(&[], steps), "10, 100, 1000, 1000");
}

#[test]
fn a_loop_keeps_the_replies_of_its_own_calls_that_succeeded() {
    let some =
        each(&["parts"], vec![when("parts[].n != 2", ask_each()), break_if("parts[].n == 3")]);
    let before = call("A", &[("n", "7")]);
    let steps = vec![before, keeping(some, "all", "a"), note_all("all", "all[].n")];
    assert_eq!(sent(&[1, 0, 2, 3, 4], steps), "10 30");
}

#[test]
fn a_nested_list_is_flattened_unless_a_loop_has_chosen_the_element() {
    let ask = || keeping(each_with(&["parts"], Parallel, ask_each()), "all", "a");
    let inner = || vec![bind_list("some", &["all[].ids", "first 4"]), note_all("some", "some[]")];
    assert_eq!(sent(&[2, 1, 3], [vec![ask()], inner()].concat()), "2 2 1 3");
    assert_eq!(sent(&[2, 1, 3], vec![ask(), each(&["all"], inner())]), "2 2, 1, 3 3 3");
    let both = each(&["all[].ids"], vec![note("all[].n + all[].ids[] + 100 * i")]);
    assert_eq!(sent(&[2, 1], vec![ask(), both]), "22, 122, 211");
}

#[test]
fn a_stream_is_read_while_its_call_is_open() {
    let read = each(&["a.reply.messages"], vec![note("a.reply.messages[].n")]);
    let steps = vec![fork(vec![vec![call("A", &[("n", "2")])], vec![read]], vec![])];
    assert_eq!(sent(&[], steps.clone()), "2, 2");
    assert_eq!(run(&[], steps).seconds, 2.0);
}

#[test]
fn long_lists_take_one_pass_for_each_construct() {
    // With a pass or a binding for each earlier element, this would take 10^10 steps.
    let numbers = Vec::from_iter(1..=100_000);
    let clauses = [
        "parts",
        "where parts[].n > max(parts[].n) / 2",
        "distinct parts[].n",
        "descending parts[].n",
    ];
    let add = |amount| vec![update("sum", &format!("sum + {amount}"))];
    let steps = vec![
        bind("sum", "0"),
        bind_list("some", &clauses),
        parts(
            &["some"],
            Partition::Groups { key: formula("some[].n") },
            Sequential,
            add("len(batch)"),
        ),
        parts(&["some"], up_to("1", "len(some) / 25000", false), Sequential, add("1")),
        keeping(each(&["some"], vec![call("A", &[("n", "1")])]), "all", "a"),
        each(&["all[].ids"], add("sum(all[].n) / 500000")),
        note("sum"),
    ];
    assert_eq!(sent(&numbers, steps), "125000");
}
