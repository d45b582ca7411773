//! Formulas read lists through aggregates.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_gp::{self as gp, Column, Fit, List, Settings, Table, Values};
use seffer_model::{Expr, Rule, Threshold};
use seffer_proto::Scalar;

use crate::tables::text;

#[derive(Clone, Copy)]
struct Item {
    price: u32,
    days: u32,
    gift: bool,
    kind: &'static str,
}

struct Order {
    limit: u32,
    items: Vec<Item>,
}

fn orders(seed: u64, count: usize) -> Vec<Order> {
    let rng = &mut Pcg64Mcg::seed_from_u64(seed);
    let item = |rng: &mut Pcg64Mcg| Item {
        price: rng.random_range(1..3000),
        days: rng.random_range(0..60),
        gift: rng.random_bool(0.2),
        kind: ["BOOK", "FOOD", "TOY"][rng.random_range(0..3)],
    };
    let order = |_| Order {
        limit: rng.random_range(0..3000),
        items: (0..rng.random_range(0..30)).map(|_| item(rng)).collect(),
    };
    (0..count).map(order).collect()
}

fn table(orders: &[Order], target: &[Scalar]) -> Table {
    let column =
        |source: &str, cells: Vec<Scalar>| Column::new(source.parse().unwrap(), Values::of(&cells));
    let of_rows = |source, cell: fn(&Order) -> u32| {
        column(source, orders.iter().map(|o| number(cell(o))).collect())
    };
    let of_items = |source, cell: fn(&Item) -> Scalar| {
        column(source, orders.iter().flat_map(|o| &o.items).map(cell).collect())
    };
    let items = List {
        lengths: orders.iter().map(|order| order.items.len()).collect(),
        columns: vec![
            of_items("items[].price", |item| number(item.price)),
            of_items("items[].days", |item| number(item.days)),
            of_items("items[].gift", |item| Scalar::Bool(item.gift)),
            of_items("items[].kind", |item| Scalar::Category(item.kind.into())),
        ],
    };
    let columns =
        vec![of_rows("limit", |o| o.limit), of_rows("len(items)", |o| o.items.len() as u32)];
    Table::new("y", columns, Values::of(target)).unwrap().with_lists(vec![items]).unwrap()
}

fn number(value: u32) -> Scalar {
    Scalar::Number(value.into())
}

fn fit(count: usize, target: impl FnMut(&Order) -> Scalar) -> Fit {
    let orders = orders(1, count);
    let target: Vec<Scalar> = orders.iter().map(target).collect();
    gp::fit(&table(&orders, &target), &Settings::for_models(1))
}

fn count(order: &Order, test: impl Fn(&Item) -> bool) -> u32 {
    order.items.iter().filter(|item| test(item)).count() as u32
}

#[test]
fn each_aggregate_comes_out_as_a_person_would_write_it() {
    type Truth = fn(&Order) -> Scalar;
    let cases: [(&str, Truth); 15] = [
        ("ceil(count(items[].days > 2) / 2)", |o| number(count(o, |i| i.days > 2).div_ceil(2))),
        ("max(items[].price) - min(items[].price)", |o| {
            let prices = || o.items.iter().map(|i| i.price);
            number(prices().max().unwrap_or(0) - prices().min().unwrap_or(0))
        }),
        ("sum(items[].days) / max(len(items), 1) > 30", |o| {
            Scalar::Bool(o.items.iter().map(|i| i.days).sum::<u32>() > 30 * o.items.len() as u32)
        }),
        ("count_distinct(items[].price % 8)", |o| {
            number((0..8).filter(|shard| count(o, |i| i.price % 8 == *shard) > 0).count() as u32)
        }),
        ("ceil(count(items[].days > 30) / 8)", |o| number(count(o, |i| i.days > 30).div_ceil(8))),
        ("max(items[].days) > 56", |o| Scalar::Bool(count(o, |i| i.days > 56) > 0)),
        ("min(items[].days) <= 3", |o| {
            Scalar::Bool(o.items.iter().map(|i| i.days).min().unwrap_or(0) < 4)
        }),
        ("any(items[].gift)", |o| Scalar::Bool(count(o, |i| i.gift) > 0)),
        ("all(items[].kind != \"TOY\")", |o| Scalar::Bool(count(o, |i| i.kind == "TOY") == 0)),
        ("sum(ceil(items[].price / 512))", |o| {
            number(o.items.iter().map(|i| i.price.div_ceil(512)).sum())
        }),
        ("sum(items[].price * items[].days where items[].gift)", |o| {
            number(o.items.iter().filter(|i| i.gift).map(|i| i.price * i.days).sum())
        }),
        ("first(items[].price where items[].kind == \"TOY\")", |o| {
            number(o.items.iter().find(|i| i.kind == "TOY").map_or(0, |i| i.price))
        }),
        ("last(items[].kind) == \"FOOD\"", |o| {
            Scalar::Bool(o.items.last().is_some_and(|i| i.kind == "FOOD"))
        }),
        ("count_distinct(items[].days) + 1", |o| {
            number(1 + (0..60).filter(|days| count(o, |i| i.days == *days) > 0).count() as u32)
        }),
        ("if any(items[].gift) then limit else count(items[].kind == \"BOOK\")", |o| {
            number(if count(o, |i| i.gift) > 0 { o.limit } else { count(o, |i| i.kind == "BOOK") })
        }),
    ];
    let found = cases.map(|(_, target)| text(&fit(200, target)));
    assert_eq!(found, cases.map(|(formula, _)| formula));
}

#[test]
fn a_threshold_on_elements_is_placed_with_all_rows_and_has_its_gap() {
    let fit = fit(3000, |order| number(count(order, |item| item.price > 1234)));
    assert_eq!(fit.formula.rule, Rule::Exact("count(items[].price > 1234)".parse().unwrap()));
    let input: Expr = "items[].price".parse().unwrap();
    assert_eq!(
        fit.formula.evidence.thresholds,
        [Threshold { input, below: 1234.0, above: 1235.0 }]
    );
}

#[test]
fn a_time_may_follow_an_aggregate() {
    let orders = orders(2, 200);
    let mut rng = Pcg64Mcg::seed_from_u64(2);
    let time = |order: &Order| {
        let slowest = order.items.iter().map(|item| item.price).max().unwrap_or(0);
        Scalar::Number((f64::from(slowest) + 300.0) * rng.random_range(0.97..1.03))
    };
    let times: Vec<Scalar> = orders.iter().map(time).collect();
    let found = text(&gp::fit(&table(&orders, &times).measured(), &Settings::for_models(1)));
    assert!(found.contains("max(items[].price)") && !found.contains("where"), "{found}");
}

#[test]
fn noise_gets_no_aggregate() {
    for seed in 0..12 {
        let orders = orders(seed, [15, 40, 150][seed as usize % 3]);
        let mut rng = Pcg64Mcg::seed_from_u64(seed + 100);
        let noise = |_| {
            if seed % 2 == 0 { Scalar::Bool(rng.random()) } else { number(rng.random_range(0..5)) }
        };
        let target: Vec<Scalar> = orders.iter().map(noise).collect();
        let fit = gp::fit(&table(&orders, &target), &Settings::for_models(seed));
        assert!(fit.formula.rule.is_independent(), "seed {seed}: {}", text(&fit));
    }
}

#[test]
fn lists_without_elements_or_with_too_many_break_nothing() {
    for length in [0, 30_000] {
        let mut orders = orders(3, 20);
        let item =
            orders.iter().flat_map(|order| &order.items).copied().take(7).collect::<Vec<_>>();
        for order in &mut orders {
            order.items = item.iter().copied().cycle().take(length).collect();
        }
        let target: Vec<Scalar> = orders.iter().map(|order| number(order.limit % 7)).collect();
        assert_eq!(text(&gp::fit(&table(&orders, &target), &Settings::for_models(1))), "limit % 7");
    }
}

#[test]
fn a_list_must_have_a_cell_for_each_element() {
    let days = Column::new("days[]".parse().unwrap(), Values::Numbers(vec![1.0, 2.0]));
    let table = Table::new("y", Vec::new(), Values::Numbers(vec![0.0])).unwrap();
    let error = table.with_lists(vec![List { lengths: vec![3], columns: vec![days] }]).unwrap_err();
    assert_eq!(error.to_string(), "table `y`: `days[]` has 2 cells for 3 elements");
}
