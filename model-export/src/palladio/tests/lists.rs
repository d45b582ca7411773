//! List expressions, parts, `break`, updates and lists of replies agree with the model.

use seffer_model::Concurrency::{AtMost, Parallel, Sequential};
use seffer_model::testing::*;
use seffer_model::{Action, Behaviour, Concurrency, Domain, Loop, Partition, Step};

use super::agreement::{assert_agreement, exactly};
use super::{export, ids, values};

/// Runs `steps` on lists that fit the slots and on longer ones, and exactly on alike elements.
#[track_caller]
fn agrees(steps: Vec<Step>, callees: &[Behaviour]) {
    let with = |request: &[(&str, &str)]| [&[buy(request, steps.clone())], callees].concat();
    for (len, runs) in [("0", 1), ("6", 300), ("20", 120)] {
        let request = [
            ("n", "100"),
            ("len(parts)", len),
            ("parts[].n", "one of 5 10 25 40 60"),
            ("parts[].id", "one of 1 2 3 4 5 6 7 8 9 10 11 12 13 14"),
            ("parts[].found", "chance 0.3"),
            ("len(parts[].data)", "one of 20 50 90 300 400 700"),
            ("len(parts[].files)", "one of 0 1 3"),
            ("len(parts[].files[])", "one of 10 200"),
        ];
        assert_agreement(with(&request), runs, 0.12);
    }
    let alike = with(&[
        ("n", "100"),
        ("len(parts)", "61"),
        ("parts[].n", "30"),
        ("parts[].id", "7"),
        ("parts[].found", "true"),
        ("len(parts[].data)", "400"),
        ("len(parts[].files)", "2"),
        ("len(parts[].files[])", "200"),
    ]);
    ids(&export(&model(alike.clone())));
    exactly(alike);
}

/// A call that copies `list`, whose elements are those of `parts`.
fn hand_on(method: &str, list: &str) -> Step {
    let [len, n, data] = ["len(*)", "*[].n", "len(*[].data)"].map(|it| it.replace('*', list));
    call(method, &[("len(parts)", &len), ("parts[].n", &n), ("len(parts[].data)", &data)])
}

fn each_at(clauses: &[&str], concurrency: Concurrency, body: Vec<Step>) -> Step {
    Loop::new("i", Domain::Elements(list(clauses)), concurrency, body).into()
}

fn by(key: &str) -> Partition {
    Partition::Groups { key: formula(key) }
}

const LONG: &str = "where len(parts[].data) > 100";

#[test]
fn a_list_that_is_handed_on_has_only_the_elements_that_passed() {
    let large = when("len(parts[].data) > 350", vec![call("B", &[])]);
    let steps = vec![
        bind_list("long", &["parts", LONG]),
        when("len(long) > 0", vec![hand_on("A", "long")]),
    ];
    agrees(steps, &[behaviour("A", vec![each(&["parts"], vec![large])])]);
}

#[test]
fn all_steps_see_the_same_selection() {
    let never = "len(long) != count(len(long[].data) > 100) or len(longer) > len(long)";
    let steps = vec![
        bind_list("long", &["parts", LONG]),
        bind_list("longer", &["long", "where len(long[].data) > 350"]),
        when(never, vec![call("Never", &[])]),
        each(&["longer"], vec![send("A", "len(longer[].data)")]),
    ];
    agrees(steps, &[]);
}

#[test]
fn a_loop_counts_only_the_elements_that_it_takes() {
    let body = || vec![send("A", "len(parts[].data)"), work("i")];
    for concurrency in [Sequential, Parallel] {
        agrees(vec![each_at(&["parts", LONG], concurrency, body())], &[]);
    }
    agrees(vec![each_of(&["parts", LONG, "first n / 40"], body())], &[]);
    agrees(vec![each_at(&["parts", "first 5"], AtMost(2), vec![send("A", "parts[].n")])], &[]);
}

#[test]
fn a_mere_filter_needs_no_internal_calls() {
    let project = export(&model(vec![buy(&[], vec![each_of(&["parts", LONG], vec![work("1")])])]));
    assert_eq!(values(&project, None, "parameter_CollectionIteratorAction").len(), 1);
    assert!(project.files.iter().all(|file| !file.text.contains("_internal")));
}

#[test]
fn each_distinct_key_is_taken_once() {
    let body = vec![call("A", &[("id", "parts[].id")])];
    agrees(vec![each_of(&["parts", "distinct parts[].id"], body)], &[]);
    let clauses = ["parts", LONG, "distinct parts[].id"];
    let fives = Partition::batches_of(formula("5"));
    agrees(vec![parts(&clauses, fives, Sequential, vec![hand_on("A", "batch")])], &[]);
}

#[test]
fn the_best_few_have_the_best_keys() {
    let body =
        || vec![send("A", "len(parts[].data)"), when("parts[].n > 10", vec![call("B", &[])])];
    for (order, first) in [("descending", "3"), ("ascending", "n / 50"), ("descending", "12")] {
        let clauses = [format!("{order} len(parts[].data)"), format!("first {first}")];
        agrees(
            vec![each_of(&["parts", "where parts[].n > 5", &clauses[0], &clauses[1]], body())],
            &[],
        );
    }
    let weighted = vec![work("i * parts[].n")];
    agrees(vec![each_of(&["parts", "ascending parts[].n"], weighted)], &[]);
}

#[test]
fn groups_share_all_elements_among_them() {
    for key in ["parts[].id % 4", "parts[].id", "len(parts[].data) > 100"] {
        agrees(vec![parts(&["parts"], by(key), Parallel, vec![hand_on("A", "batch")])], &[]);
    }
    let pairs = Partition::batches_of(formula("2"));
    let mut inner = parts(&["batch"], pairs, Sequential, vec![hand_on("A", "batch")]);
    inner.action.blocks_mut()[0].push(work("first(batch[].id % 3)"));
    agrees(vec![parts(&["parts", LONG], by("parts[].id % 3"), Sequential, vec![inner])], &[]);
}

#[test]
fn batches_end_at_their_total() {
    for (size, overshoots) in [(None, false), (None, true), (Some(formula("3")), false)] {
        let Partition::Batches { total, .. } = up_to("len(parts[].data)", "n * 10", overshoots)
        else {
            unreachable!()
        };
        let partition = Partition::Batches { size, total };
        agrees(vec![parts(&["parts"], partition, Sequential, vec![hand_on("A", "batch")])], &[]);
    }
}

#[test]
fn nested_lists_are_flattened() {
    let large = ["parts[].files", "where len(parts[].files[]) > 50"];
    let copy = call("B", &[("len(files)", "len(large)"), ("len(files[])", "len(large[])")]);
    let each_file = each(&["parts[].files"], vec![send("A", "len(parts[].files[]) + parts[].n")]);
    agrees(vec![each_file, bind_list("large", &large), copy], &[]);
}

#[test]
fn a_break_skips_the_rest_of_its_own_loop() {
    let nested = when("parts[].n > 5", vec![break_if("parts[].found"), call("B", &[])]);
    let inner = times("3", Sequential, vec![call("C", &[]), break_if("i == 1")]);
    let body = vec![call("A", &[]), inner, nested, call("D", &[])];
    for concurrency in [Sequential, Parallel] {
        let search = each_at(&["parts"], concurrency, body.clone());
        agrees(vec![times("2", Sequential, vec![search, call("E", &[])])], &[]);
    }
}

#[test]
fn a_budget_is_spent_element_by_element() {
    let body = vec![
        break_if("spent + parts[].n > n"),
        send("A", "spent"),
        update("spent", "spent + parts[].n"),
    ];
    agrees(vec![bind("spent", "0"), each(&["parts"], body), send("B", "spent")], &[]);
}

#[test]
fn concurrent_iterations_hand_back_their_updates() {
    let vote = behaviour("A", vec![work("1"), reply(&[("found", "n > 20")])]);
    let count = update("acks", "acks + (if a.reply.found then 1 else 0)");
    let body = vec![call("A", &[("n", "parts[].n")]), count];
    let commit = when("acks > len(parts) / 2", vec![call("B", &[])]);
    agrees(vec![bind("acks", "0"), each_at(&["parts"], Parallel, body), commit], &[vote]);
}

#[test]
fn concurrent_iterations_that_read_an_update_all_run() {
    let commit = when("acks == 2", vec![call("B", &[]), reply(&[])]);
    let mut steps = vec![
        bind("acks", "0"),
        times("5", Parallel, vec![call("A", &[]), update("acks", "acks + 1"), commit]),
    ];
    steps.push(call("Never", &[]));
    let behaviours = vec![buy(&[], steps), behaviour("A", vec![]), behaviour("B", vec![])];
    let assumptions = export(&model(behaviours.clone())).assumptions;
    assert!(assumptions.iter().any(|text| text.contains("run in order")));
    exactly(behaviours);
}

#[test]
fn a_loop_keeps_the_replies_that_succeeded() {
    let fields =
        [("found", "n > 20"), ("len(data)", "n * 9"), ("len(ids)", "n / 20"), ("ids[]", "5")];
    let query = behaviour(
        "A",
        vec![work("1"), when("n == 5", vec![end("\"ABORTED\"", &[])]), reply(&fields)],
    );
    for concurrency in [Sequential, Parallel] {
        let ask = each_at(&["parts"], concurrency, vec![call("A", &[("n", "parts[].n")])]);
        let fetch = vec![send("B", "len(all[].data)")];
        let steps = vec![
            keeping(ask, "all", "a"),
            each_at(&["all", "where all[].found"], concurrency, fetch),
            bind_list("hits", &["all[].ids"]),
            when(
                "len(hits) > 0",
                vec![call("C", &[("len(ids)", "len(hits)"), ("ids[]", "hits[]")])],
            ),
            when("count(all[].found) > 1", vec![send("D", "sum(encoded_size(all[]))")]),
            work("sum(len(all[].data) where all[].found) / 100"),
        ];
        agrees(steps, std::slice::from_ref(&query));
    }
}

#[test]
fn the_last_of_many_pages_is_kept() {
    let page = [("len(ids)", "min(4, 101 - n)"), ("ids[]", "1"), ("n", "n + 4")];
    let body = vec![call("A", &[("n", "cursor")]), update("cursor", "a.reply.n")];
    let pages = keeping(repeat(body, "cursor >= 101", None), "pages", "a");
    let steps = vec![bind("cursor", "0"), pages, each(&["pages[].ids"], vec![call("B", &[])])];
    exactly(vec![buy(&[], steps), behaviour("A", vec![reply(&page)])]);
}

#[test]
fn a_stream_is_read_while_it_is_received() {
    let messages = [("len(messages)", "len(parts)"), ("messages[].found", "parts[].n > 20")];
    let body = vec![call("B", &[]), when("a.reply.messages[].found", vec![call("C", &[])])];
    let threads = vec![vec![hand_on("A", "parts")], vec![each(&["a.reply.messages"], body)]];
    agrees(vec![fork(threads, vec![])], &[behaviour("A", vec![work("5"), reply(&messages)])]);
}

#[test]
fn each_arm_binds_its_own_list() {
    let [long, found] =
        [LONG, "where parts[].found"].map(|it| vec![bind_list("some", &["parts", it])]);
    agrees(vec![branch("len(parts) > 5", long, found), hand_on("A", "some")], &[]);
}

#[test]
fn what_lists_assume_is_listed() {
    let ask = keeping(each(&["parts"], vec![call("A", &[])]), "all", "a");
    let groups = parts(&["all[].ids"], by("all[].ids[]"), Sequential, vec![work("sum(batch[])")]);
    let stop: Step = Action::Break {}.into();
    let project =
        export(&model(vec![buy(&[], vec![ask, groups, times("2", AtMost(2), vec![stop])])]));
    for words in
        ["exact up to 8", "n * p", "no arrays", "are alike", "one of those replies", "run in order"]
    {
        assert!(project.assumptions.iter().any(|text| text.contains(words)), "{words}");
    }
}

#[test]
fn a_string_has_a_value_only_where_a_step_depends_on_it() {
    let request = [("len(files)", "6"), ("len(files[])", "20"), ("files[]", "one of 1 2 3 4")];
    let copy =
        [("len(files)", "len(files)"), ("len(files[])", "len(files[])"), ("files[]", "files[]")];
    let with_callee = |steps| vec![buy(&request, vec![call("A", &copy)]), behaviour("A", steps)];
    let tag = Some("specification_VariableCharacterisation");
    let reads_value = |behaviours| {
        values(&export(&model(behaviours)), tag, "specification")
            .contains(&"files.INNER.VALUE".to_owned())
    };
    let fetch = vec![call("B", &[("len(data)", "len(files[])"), ("data", "files[]")])];
    assert!(!reads_value(with_callee(vec![each(&["files"], fetch.clone())])));
    let deduplicating = with_callee(vec![each_of(&["files", "distinct files[]"], fetch)]);
    assert!(reads_value(deduplicating.clone()));
    assert_agreement(deduplicating, 300, 0.05);
}

#[test]
fn a_longer_list_in_a_reply_counts_for_more() {
    let answer = reply(&[("len(files)", "n / 20"), ("len(files[])", "n * n")]);
    let ask = keeping(each(&["parts"], vec![call("A", &[("n", "parts[].n")])]), "all", "a");
    let request = [("len(parts)", "3"), ("parts[].n", "one of 5 20 60")];
    let steps = vec![ask, each(&["all[].files"], vec![send("B", "len(all[].files[])")])];
    assert_agreement(vec![buy(&request, steps), behaviour("A", vec![answer])], 1500, 0.08);
}

#[test]
fn all_iterations_see_the_same_aggregate_of_the_request() {
    let body = vec![call("A", &[]), break_if("any(parts[].found)")];
    let request = [("len(parts)", "2"), ("parts[].found", "chance 0.3")];
    assert_agreement(vec![buy(&request, vec![times("9", Sequential, body)])], 1000, 0.08);
}
