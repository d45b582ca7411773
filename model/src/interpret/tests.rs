use std::sync::Arc;

use seffer_proto::{Aspect, List, Message, Overflow, Path, Scalar, Value, Variable};

use crate::testing::*;
use crate::*;

fn message(fields: Vec<(&str, Value)>) -> Value {
    Value::Message(Message::new(0, fields.into_iter().map(|(n, v)| (n.into(), v)).collect()))
}

fn lengths(lengths: &[u64]) -> List {
    List::new(lengths.iter().copied().map(Value::Length).collect())
}

fn value(text: &str, frame: &Frame) -> f64 {
    text.parse::<Expr>().unwrap().evaluate(frame).number()
}

#[test]
fn a_sum_covers_the_current_outer_element_or_all_of_them() {
    let parts = [&[1, 2][..], &[10]].map(|l| message(vec![("files", Value::List(lengths(l)))]));
    let frame =
        Frame::new(Arc::new(message(vec![("parts", Value::List(List::new(parts.into())))])));
    assert_eq!(value("sum(len(parts[].files[]))", &frame), 13.0);
    let inside = frame.with_element(&Path::named("parts"), 0);
    assert_eq!(value("sum(len(parts[].files[]))", &inside), 3.0);
    assert_eq!(value("sum(len(parts[].files))", &inside), 3.0);
    assert_eq!(value("count(len(parts[].files[]) > 1)", &inside), 1.0);
}

#[test]
fn a_sum_includes_the_elements_past_the_cap() {
    let sums = vec![(Variable::new(Path::default(), Aspect::Len), 100.0)];
    let mut files = lengths(&[1, 2]);
    files.overflow = Some(Box::new(Overflow { len: 3, sums, ..Overflow::default() }));
    let frame = Frame::new(Arc::new(message(vec![("files", Value::List(files))])));
    assert_eq!(value("sum(len(files[])) + len(files)", &frame), 108.0);
    assert_eq!(value("n + 1", &frame.with_scalar(&"n".into(), Scalar::Number(2.0))), 3.0);
}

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
