//! Runs each proposer on a few made-up executions.

use std::sync::Arc;

use seffer_proto::{List, Message, Status, Value};
use serde_json::json;

use super::region::{Proposal, Region, Support};
use super::*;

/// A request: a number, and a list of numbers.
type Request = (i64, Vec<i64>);

/// A call of a method, which starts at some time and takes 8 units.
struct Made {
    method: &'static str,
    request: Request,
    start: Option<u64>,
    fails: bool,
}

fn made(method: &'static str, n: i64) -> Made {
    Made { method, request: (n, Vec::new()), start: None, fails: false }
}

fn carrying(xs: &[i64]) -> Made {
    Made { request: (0, xs.to_vec()), ..made("A", 0) }
}

fn schema() -> Schema {
    let field = |name, number, label| json!({"name": name, "number": number, "shape": {"int": "int64"}, "label": label});
    let types = json!({"request": "t.M", "reply": "t.M"});
    let schema = json!({
        "methods": {"t.S/Run": types, "t.S/A": types, "t.S/B": types},
        "messages": {"t.M": {"fields": [field("n", 1, "single"), field("xs", 2, "packed")]}},
        "enums": {},
    });
    serde_json::from_value(schema).unwrap()
}

/// Runs `service` on 60 requests, whose lists have up to 9 numbers from 1 to 40.
fn executions(service: impl Fn(&Request) -> Vec<Made>) -> Vec<Execution> {
    let mut number = 0;
    let mut recorded = |Made { method, request: (n, xs), fails, .. }: &Made, start, end| {
        let xs = Value::List(List::new(xs.iter().copied().map(Value::Int).collect()));
        let fields = vec![("n".into(), Value::Int(*n)), ("xs".into(), xs)];
        number += 1;
        RecordedCall {
            number,
            operation: OperationId::new("S", format!("t.S/{method}")),
            request: Arc::new(Value::Message(Message::new(0, fields))),
            reply: Arc::new(Value::Unset),
            status: if *fails { Status::NOT_FOUND } else { Status::OK },
            start,
            end,
            transit: 0,
        }
    };
    let execution = |nth: u64| {
        let draw = |what: u64, most: u64| (crate::hash::splitmix64(nth, what) % most) as i64 + 1;
        let request = (draw(0, 6), (0..draw(1, 9)).map(|at| draw(at as u64 + 2, 40)).collect());
        let calls = service(&request).into_iter().zip(0..).map(|(call, at)| {
            let start = call.start.unwrap_or(10 * at) + 1;
            recorded(&call, start, start + 8)
        });
        let children = calls.collect();
        let call = recorded(&Made { request, ..made("Run", 0) }, 0, 10_000);
        Execution { number: nth as u32, weight: 1.0, call, children }
    };
    (0..60).map(execution).collect()
}

/// The best supported candidates of `proposer` in words, with that support.
fn proposed(
    proposer: for<'c, 'a> fn(&Region<'c, 'a>, &mut Fitter) -> Vec<Proposal<'a>>,
    service: impl Fn(&Request) -> Vec<Made>,
) -> Option<(Support, Vec<String>)> {
    let (schema, executions) = (schema(), executions(service));
    let subtraces = subtraces(&executions);
    let context = request_scope(&schema, &subtraces);
    let proposals =
        proposer(&Region::new(&schema, &context, &subtraces, 0), &mut Fitter::new("t".into(), 1));
    let best = proposals.iter().map(|proposal| proposal.support).min()?;
    let texts = proposals
        .iter()
        .filter(|it| it.support == best)
        .map(|it| comparison::describe(&it.candidate));
    Some((best, texts.map(|text| crate::explanation::by_roles(&text)).unique().collect()))
}

#[track_caller]
fn check(found: Option<(Support, Vec<String>)>, support: Support, text: &str) {
    let (best, texts) = found.expect("nothing was proposed");
    assert_eq!((best, &*texts[0]), (support, text), "{texts:?}");
}

fn derived(service: impl Fn(&Request) -> Vec<Made>) -> Vec<String> {
    let (schema, executions) = (schema(), executions(service));
    let subtraces = subtraces(&executions);
    let context = request_scope(&schema, &subtraces);
    let lists = derived::propose(&schema, &context, &subtraces, 0, &mut Fitter::new("t".into(), 1));
    lists.iter().map(ListExpr::to_string).collect()
}

fn each<'x>(xs: impl IntoIterator<Item = &'x i64>) -> Vec<Made> {
    xs.into_iter().map(|x| made("A", *x)).collect()
}

#[test]
fn a_call_for_each_element_confirms_a_loop_over_them() {
    check(proposed(loops::over_lists, |(_, xs)| each(xs)), Support::Confirmed, "for each xs[]");
    check(
        proposed(loops::over_lists, |(_, xs)| each(xs.iter().filter(|x| **x > 9))),
        Support::Likely,
        "for each xs[]",
    );
    assert_eq!(proposed(loops::over_lists, |(n, _)| each(&vec![77; *n as usize])), None);
}

#[test]
fn batches_and_groups_are_confirmed_by_running_them() {
    let parts = |service: fn(&Request) -> Vec<Made>, text| {
        check(proposed(loops::over_lists, service), Support::Confirmed, text)
    };
    parts(|(_, xs)| xs.chunks(3).map(carrying).collect(), "for each part of 3 from xs");
    parts(|(n, xs)| xs.chunks(*n as usize).map(carrying).collect(), "for each part of n from xs");
    parts(
        |(_, xs)| {
            (0..3)
                .map(|key| xs.iter().copied().filter(|x| x % 3 == key).collect_vec())
                .filter(|it| !it.is_empty())
                .map(|it| carrying(&it))
                .collect()
        },
        "for each part by xs[] % 3 from xs",
    );
    let up_to_50 = |(_, xs): &Request| {
        let mut batches: Vec<Vec<i64>> = Vec::new();
        for &x in xs {
            match batches.last_mut().filter(|batch| batch.iter().sum::<i64>() + x <= 50) {
                Some(batch) => batch.push(x),
                None => batches.push(vec![x]),
            }
        }
        batches.iter().map(|batch| carrying(batch)).collect()
    };
    parts(up_to_50, "for each part from xs, while the total of xs[] stays within 50");
}

#[test]
fn calls_for_the_first_elements_confirm_a_break() {
    let before = |(_, xs): &Request| each(xs.iter().take_while(|x| **x < 35));
    check(
        proposed(loops::with_break, before),
        Support::Confirmed,
        "for each xs[], with a break before the calls",
    );
    let after = |(_, xs): &Request| each(xs.iter().take_while_inclusive(|x| **x < 35));
    check(
        proposed(loops::with_break, after),
        Support::Confirmed,
        "for each xs[], with a break after a call",
    );
    assert_eq!(proposed(loops::with_break, |(_, xs)| each(xs.iter().filter(|x| **x < 35))), None);
}

#[test]
fn failures_before_the_last_call_confirm_a_loop_until() {
    let tries = |fails: bool| {
        move |(n, _): &Request| {
            (1..=*n).map(|nth| Made { fails: fails && nth < *n, ..made("A", 0) }).collect()
        }
    };
    check(
        proposed(loops::until, tries(true)),
        Support::Confirmed,
        "a loop until a condition holds",
    );
    check(
        proposed(loops::until, tries(false)),
        Support::Possible,
        "a loop until a condition holds",
    );
}

#[test]
fn repeated_calls_may_be_counted() {
    let repeats = |(n, xs): &Request| (0..*n).flat_map(|_| each(xs)).collect();
    check(proposed(loops::counted, repeats), Support::Confirmed, "a counted loop");
    check(proposed(loops::periodic, repeats), Support::Confirmed, "a counted loop");
    assert_eq!(proposed(loops::periodic, |(_, xs)| each(xs)), None);
    assert_eq!(proposed(loops::counted_concurrently, repeats), None);
    let at_once = |(n, _): &Request| {
        (0..*n as u64).map(|nth| Made { start: Some(nth), ..made("A", 0) }).collect()
    };
    check(proposed(loops::counted_concurrently, at_once), Support::Likely, "a counted loop");
    let of_large =
        |(_, xs): &Request| xs.iter().filter(|x| **x > 20).map(|_| made("A", 0)).collect();
    check(proposed(loops::counted_by_aggregate, of_large), Support::Likely, "a counted loop");
    assert_eq!(proposed(loops::counted_by_aggregate, |(_, xs)| each(xs)), None);
}

#[test]
fn elements_are_guessed_only_without_evidence() {
    let some = |(n, xs): &Request| {
        (0..(xs[0] + n) as usize % (xs.len() + 1)).map(|_| made("A", 0)).collect()
    };
    check(proposed(loops::by_guess, some), Support::Guess, "for each xs[]");
    assert_eq!(proposed(loops::by_guess, |(_, xs)| each(xs)), None);
}

#[test]
fn calls_that_overlap_are_a_fork() {
    let both =
        |start| move |_: &Request| vec![made("A", 0), Made { start: Some(start), ..made("B", 0) }];
    check(proposed(fork::propose, both(2)), Support::Confirmed, "2 sequences in parallel");
    assert_eq!(proposed(fork::propose, both(20)), None);
}

#[test]
fn an_operation_on_both_sides_of_another_has_two_sites() {
    let around =
        |(n, xs): &Request| each(xs).into_iter().chain([made("B", 0), made("A", *n)]).collect();
    check(proposed(sites::propose, around), Support::Confirmed, "3 call sites");
}

#[test]
fn the_values_that_are_passed_on_give_a_list_expression() {
    assert_eq!(derived(|(_, xs)| each(xs.iter().unique())), ["xs distinct by xs[]"]);
    assert_eq!(
        derived(|(_, xs)| each(xs.iter().sorted().rev().take(3))),
        ["xs sorted by xs[] descending, first 3"]
    );
    assert_eq!(derived(|(n, xs)| each(xs.iter().take(*n as usize))), ["xs first n"]);
    let large =
        |(_, xs): &Request| vec![carrying(&xs.iter().copied().filter(|x| *x > 20).collect_vec())];
    assert_eq!(derived(large), ["xs where xs[] > 20"]);
    let combined =
        |(_, xs): &Request| each(xs.iter().filter(|x| **x > 10).unique().sorted().take(4));
    assert_eq!(
        derived(combined),
        ["xs where xs[] > 10, distinct by xs[], sorted by xs[], first 4"]
    );
}

#[test]
fn a_whole_list_or_a_guard_in_a_loop_needs_no_list_expression() {
    assert!(derived(|(_, xs)| vec![carrying(xs)]).is_empty());
    assert!(derived(|(_, xs)| each(xs)).is_empty());
    assert!(derived(|(_, xs)| each(xs.iter().filter(|x| **x > 20))).is_empty());
}
