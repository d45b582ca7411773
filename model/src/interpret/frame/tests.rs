use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use seffer_proto::Message;
use seffer_proto::wire::CappedList;

use super::*;
use crate::Aggregation;

fn message(fields: Vec<(&str, Value)>) -> Value {
    Value::Message(Message::new(0, fields.into_iter().map(|(n, v)| (n.into(), v)).collect()))
}

fn frame(fields: Vec<(&str, Value)>) -> Frame {
    Frame::new(Arc::new(message(fields)))
}

fn capped(cap: usize, items: impl IntoIterator<Item = Value>) -> Value {
    let mut list = CappedList::new(cap);
    for item in items {
        list.push(item);
    }
    Value::List(list.into_list())
}

fn list(items: impl IntoIterator<Item = Value>) -> Value {
    capped(usize::MAX, items)
}

fn numbers(numbers: &[i64]) -> Value {
    list(numbers.iter().copied().map(Value::Int))
}

fn item(price: i64, gift: bool, kind: &str) -> Value {
    let kind = Value::Category(kind.into());
    message(vec![("price", Value::Int(price)), ("gift", Value::Bool(gift)), ("kind", kind)])
}

fn items() -> [Value; 4] {
    [item(5, false, "A"), item(40, false, "A"), item(7, true, "B"), item(60, false, "C")]
}

#[track_caller]
fn check(frame: &Frame, cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        let value = text.parse::<Expr>().unwrap().evaluate(frame);
        assert_eq!(Expr::from(value).to_string(), *wanted, "{text}");
    }
}

#[test]
fn terms_and_filters_read_elements_and_other_values() {
    let frame = frame(vec![("items", list(items())), ("days", numbers(&[1, 2, 3, 4]))]);
    let cases = [
        ("sum(items[].price where not items[].gift and items[].price > limit)", "100"),
        ("count(items[].kind == \"A\" where items[].price > limit)", "1"),
        ("min(items[].price where items[].price > limit) + max(-items[].price)", "2"),
        ("any(items[].gift) and not all(items[].gift)", "true"),
        ("all(items[].gift where items[].kind == \"B\")", "true"),
        ("first(items[].kind where items[].price == max(items[].price))", "\"C\""),
        ("last(days[] where items[].kind == \"A\")", "2"),
        ("count_distinct(items[].kind) + count_distinct(items[].gift)", "5"),
        ("count(items[].price > sum(items[].price) / len(items))", "2"),
    ];
    check(&frame.with_scalar(&"limit".into(), Scalar::Number(6.0)), &cases);
}

#[test]
fn no_elements_give_the_defaults() {
    let cases = [
        ("sum(x[]) + count(x[] < 1) + min(x[]) + max(x[]) + count_distinct(x[])", "0"),
        ("all(x[] > 1) and not any(x[] < 1)", "true"),
        ("first(x[]) == 0 and last(x[]) == \"\" and not first(x[] < 1)", "true"),
        ("max(y[] where y[] > 9)", "0"),
    ];
    check(&frame(vec![("x", numbers(&[])), ("y", numbers(&[-3]))]), &cases);
}

#[test]
fn integers_of_64_bits_stay_exact() {
    let ids = numbers(&[2, 1, 3, 2].map(|last| 1_800_000_000_000_000_000 + last));
    let cases = [
        ("max(ids[])", "1800000000000000003"),
        ("first(ids[]) - min(ids[])", "1"),
        ("last(ids[])", "1800000000000000002"),
        ("count_distinct(ids[])", "3"),
    ];
    check(&frame(vec![("ids", ids)]), &cases);
}

#[test]
fn an_aggregate_covers_the_current_outer_element_or_all_of_them() {
    let parts = [&[1, 2][..], &[10]].map(|sizes| message(vec![("sizes", numbers(sizes))]));
    let frame = frame(vec![("parts", list(parts)), ("rates", numbers(&[2, 3]))]);
    let per_part = [
        ("min(sum(parts[].sizes[]))", "3"),
        ("count(parts[].sizes[] == max(parts[].sizes[]))", "2"),
    ];
    check(&frame, &per_part);
    check(&frame, &[("sum(parts[].sizes[])", "13"), ("sum(rates[] * parts[].sizes[])", "36")]);
    let inside = frame.with_element(&Path::named("parts"), 0);
    let cases = [("max(parts[].sizes[])", "2"), ("sum(len(parts[].sizes))", "3"), per_part[0]];
    check(&inside, &cases);
}

#[test]
fn an_invariant_aggregate_is_not_evaluated_for_each_element() {
    // Four nested passes over this list would never end.
    let frame = frame(vec![("x", list((1..=10_000).map(Value::Int)))]);
    let text = "count(x[] >= max(x[] where x[] < max(x[] where x[] < max(x[]))))";
    check(&frame, &[(text, "3")]);
}

#[test]
fn totals_past_the_cap_give_exact_answers_for_one_variable() {
    let cases = [
        ("sum(items[].price) + len(items)", "116"),
        ("any(items[].gift) and not all(not items[].gift)", "true"),
        ("count(not items[].gift)", "3"),
        ("count(items[].kind != \"A\" where items[].kind != \"B\")", "1"),
        ("count_distinct(items[].kind)", "3"),
        ("max(if items[].gift then 9 else 1)", "9"),
        ("first(items[].kind where items[].kind == \"C\")", "\"C\""),
    ];
    for cap in 0..=4 {
        check(&frame(vec![("items", capped(cap, items()))]), &cases);
    }
    let orders = [1, 4].map(|len| message(vec![("items", capped(3, items()[..len].to_vec()))]));
    let cases = [("sum(orders[].items[].price)", "117"), ("count(not orders[].items[].gift)", "4")];
    check(&frame(vec![("orders", capped(1, orders))]), &cases);
}

#[test]
fn other_aggregates_take_the_elements_past_the_cap_to_be_like_the_first() {
    let cases = [
        ("count(items[].price > 30)", "2"),
        ("sum(items[].price where items[].kind == \"A\")", "90"),
        ("max(items[].price) + min(items[].price)", "45"),
        ("first(items[].price) + last(items[].price)", "45"),
        ("any(items[].price > 30) and all(items[].price < 50)", "true"),
    ];
    check(&frame(vec![("items", capped(2, items()))]), &cases);
}

#[test]
fn distinct_values_past_the_cap_are_estimated_from_the_rare_ones() {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    for range in [5, 800, 3000, i64::MAX] {
        let values: Vec<_> = (0..10_000).map(|_| Value::Int(rng.random_range(0..range))).collect();
        let distinct = |cap| {
            let frame = frame(vec![("x", capped(cap, values.clone()))]);
            "count_distinct(x[])".parse::<Expr>().unwrap().evaluate(&frame).number()
        };
        let ratio = distinct(1000) / distinct(usize::MAX);
        assert!((0.85..1.15).contains(&ratio), "{range}: {ratio}");
    }
}

#[test]
fn a_list_is_cut_short_if_it_or_a_list_around_it_is() {
    let orders = [1, 4].map(|len| message(vec![("items", capped(3, items()[..len].to_vec()))]));
    let outer = Path::named("orders");
    let inner = outer.each().field("items");
    let whole = frame(vec![("orders", list(orders.clone()))]);
    assert!(whole.is_cut_short(&inner) && !whole.is_cut_short(&outer));
    let cut = frame(vec![("orders", capped(1, orders))]);
    assert!(cut.is_cut_short(&inner) && cut.is_cut_short(&outer));
    assert!(!cut.with_element(&outer, 0).is_cut_short(&inner));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn the_interpreter_agrees_with_apply(
        op in prop::sample::select(&Aggregation::ALL),
        values in prop::collection::vec(
            prop::sample::select(&[0.0, -0.0, 0.1, 0.7, -3.0, 1e17, f64::INFINITY, f64::NAN]),
            0..6,
        ),
    ) {
        let is_on_conditions = matches!(op, Aggregation::Count | Aggregation::Any | Aggregation::All);
        let term = if is_on_conditions { "x[] > 0" } else { "x[]" };
        let expr: Expr = format!("{}({term} where x[] != 0.7)", op.name()).parse().unwrap();
        let found = expr.evaluate(&frame(vec![("x", list(values.iter().copied().map(Value::Float)))]));
        let kept = values.into_iter().filter(|x| *x != 0.7);
        let wanted = op.apply(kept.map(|x| if is_on_conditions { f64::from(x > 0.0) } else { x }));
        prop_assert!(found.as_number() == wanted || found.number().is_nan() && wanted.is_nan());
    }
}
