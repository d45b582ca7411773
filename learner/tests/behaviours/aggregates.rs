//! Guards, counts and fields may depend on the elements of a list.

use rand::RngExt;
use seffer_proto::Value::{Bool, Int};

use crate::plain::*;

#[test]
fn guards_on_any_and_max_read_as_their_source_does() {
    let learned = learn(300, |rng, run| {
        let pieces: Vec<(i64, bool)> = (0..rng.random_range(1..7))
            .map(|_| (rng.random_range(1..37), rng.random_bool(0.3)))
            .collect();
        let piece = |&(kilos, hazardous): &(i64, bool)| {
            fields([("hazardous", Bool(hazardous)), ("kilos", Int(kilos))])
        };
        run.request = fields([("pieces", list(pieces.iter().map(piece)))]);
        run.call_if(pieces.iter().any(|piece| piece.1), "A");
        run.call_if(pieces.iter().any(|piece| piece.0 > 30), "B");
        run.call_if(pieces.iter().all(|piece| piece.1), "C");
    });
    learned.shows("if any(pieces[].hazardous)").shows("if max(pieces[].kilos) > 30");
    learned.shows("if all(pieces[].hazardous)");
    let piece = |kilos| fields([("hazardous", Bool(false)), ("kilos", Int(kilos))]);
    let request = fields([("pieces", list((0..40).map(|nth| piece(20 + nth / 39 * 11))))]);
    assert_eq!(["A", "B", "C"].map(|method| learned.calls(&request, method)), [0.0, 1.0, 0.0]);
}

#[test]
fn the_recorded_mix_keeps_the_chance_of_any_where_such_elements_come_together() {
    let learned = learn(400, |rng, run| {
        let share = if rng.random_bool(0.3) { 0.3 } else { 0.0 };
        let flags: Vec<bool> =
            (0..rng.random_range(1..7)).map(|_| rng.random_bool(share)).collect();
        let piece = |&hazardous: &bool| fields([("hazardous", Bool(hazardous))]);
        run.request = fields([("pieces", list(flags.iter().map(piece)))]);
        run.call_if(flags.contains(&true), "A");
    });
    learned.shows("if any(pieces[].hazardous)").reproduces_its_calls();
}

#[test]
fn a_count_and_a_field_may_have_aggregates_inside() {
    let learned = learn(300, |rng, run| {
        let days: Vec<i64> =
            (0..rng.random_range(1..40)).map(|_| rng.random_range(0..60)).collect();
        run.request =
            fields([("loans", list(days.iter().map(|days| fields([("days", Int(*days))]))))]);
        let late = days.iter().filter(|days| **days > 30).count();
        run.call_times(late.div_ceil(8) as i64, "A");
        run.call(
            "B",
            fields([("span", Int(days.iter().max().unwrap() - days.iter().min().unwrap()))]),
        );
    });
    learned
        .shows("ceil(count(loans[].days > 30) / 8)")
        .shows("span = max(loans[].days) - min(loans[].days)");
    learned.reproduces_its_calls();
}

#[test]
fn an_aggregate_reads_the_list_of_the_current_element() {
    let learned = learn(200, |rng, run| {
        let mut order =
            || (0..rng.random_range(1..5)).map(|_| rng.random_range(1..100)).collect::<Vec<i64>>();
        let orders = [order(), order(), order()];
        let orders = &orders[..rng.random_range(1..=3)];
        let items = |prices: &Vec<i64>| {
            fields([("items", list(prices.iter().map(|price| fields([("price", Int(*price))]))))])
        };
        run.request = fields([("orders", list(orders.iter().map(items)))]);
        for prices in orders {
            run.call("A", fields([("dearest", Int(*prices.iter().max().unwrap()))]));
        }
        run.call("B", fields([("cheapest", Int(*orders.iter().flatten().min().unwrap()))]));
    });
    learned
        .shows("dearest = max(orders[].items[].price)")
        .shows("cheapest = min(orders[].items[].price)");
}
