use crate::testing::*;
use crate::*;

#[test]
fn encoded_sizes_follow_from_the_fields() {
    let fields = [("n", "300"), ("len(files)", "2"), ("len(files[])", "200"), ("gift.n", "0")];
    let prediction = ask(&shop(vec![call("B", &fields)]), &[]).unwrap();
    assert_eq!(load(&prediction, "B").request_bytes, 3.0 + 2.0 * 203.0 + 2.0);
}

#[test]
fn iterations_overlap_as_far_as_their_limit_allows() {
    for (limit, seconds) in [
        (Concurrency::Sequential, 10.0),
        (Concurrency::AtMost(2), 6.0),
        (Concurrency::Parallel, 2.0),
    ] {
        let prediction =
            ask(&shop(vec![times("n", limit, vec![call("B", &[])])]), &["n=5"]).unwrap();
        assert_eq!((prediction.seconds, load(&prediction, "B").calls), (seconds, 5.0));
    }
}

#[test]
fn a_fork_waits_for_its_joined_branches_only() {
    let joined = vec![vec![call("A", &[])], vec![work("0.5")]];
    let prediction = ask(&shop(vec![fork(joined, vec![vec![call("B", &[])]])]), &[]).unwrap();
    assert_eq!((prediction.seconds, load(&prediction, "B").calls), (1.0, 1.0));
}

#[test]
fn a_repeat_stops_at_its_condition_or_its_cap() {
    let retry = repeat(vec![call("A", &[])], "a.reply.found", Some(3));
    let after = when("a.reply.found", vec![call("B", &[])]);
    let prediction = ask(&shop(vec![retry, after]), &[]).unwrap();
    assert_eq!(load(&prediction, "A").calls, 1.0 + 0.75 + 0.5625);
    assert_eq!(load(&prediction, "B").calls, 1.0 - 0.421875);
}

#[test]
fn batches_split_a_list() {
    let body = vec![call("B", &[("len(files)", "len(batch)"), ("len(files[])", "len(batch[])")])];
    let model = shop(vec![batches("files", 25, Concurrency::Sequential, body)]);
    let prediction = ask(&model, &["len(files)=51", "len(files[])=8"]).unwrap();
    assert_eq!((load(&prediction, "B").calls, load(&prediction, "B").request_bytes), (3.0, 510.0));
}

#[test]
fn a_return_ends_its_loop_and_all_after_it() {
    let body = vec![call("A", &[]), when("i == 2", vec![reply(&[])])];
    let prediction =
        ask(&shop(vec![times("9", Concurrency::Sequential, body), call("B", &[])]), &[]).unwrap();
    assert_eq!((load(&prediction, "A").calls, load(&prediction, "B").calls), (3.0, 0.0));
}

#[test]
fn recursion_is_cut_off_with_a_warning() {
    let prediction = ask(&shop(vec![call("Buy", &[])]), &[]).unwrap();
    assert_eq!(load(&prediction, "Buy").calls, 8.0);
    assert!(prediction.warnings[0].contains("calls itself"));
}

#[test]
fn an_aggregate_in_a_loop_covers_the_whole_list_and_is_evaluated_once() {
    // With a pass for each element, this would take 10^10 steps.
    let body = vec![when("count(ids[] > 1) == len(ids)", vec![call("A", &[])])];
    let copy = call("B", &[("len(ids)", "len(ids)"), ("ids[]", "ids[] + max(ids[])")]);
    let model = shop(vec![each(&["ids"], body), copy]);
    let prediction = ask(&model, &["len(ids)=100000", "ids[]=7"]).unwrap();
    assert_eq!(load(&prediction, "A").calls, 100_000.0);
}

#[test]
fn an_aggregate_follows_what_its_loop_binds() {
    let repeated = |count| vec![times(count, Concurrency::Sequential, vec![call("A", &[])])];
    let calls = |step| {
        let settings = ["len(ids)=5", "ids[]=2"];
        load(&ask(&shop(vec![step]), &settings).unwrap(), "A").calls
    };
    assert_eq!(calls(each(&["ids"], repeated("count(ids[] > i)"))), 10.0);
    assert_eq!(calls(batches("ids", 3, Concurrency::Sequential, repeated("sum(batch[])"))), 10.0);

    let lists = [("len(parts)", "2"), ("len(parts[].ids)", "one of 1 3"), ("parts[].ids[]", "1")];
    let differs = when("sum(parts[].ids[]) != len(parts[].ids)", vec![call("A", &[])]);
    let model = model(vec![buy(&lists, vec![each(&["parts"], vec![differs])])]);
    assert_eq!(load(&ask(&model, &[]).unwrap(), "A").calls, 0.0);
}
