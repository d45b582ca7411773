//! Writes long traces of a made-up shop. It reserves each item of an order, restocks if that
//! fails, and ships express orders.
//!
//! One watch is open from start to end, and a timer polls the stock each second.

use std::fs::File;
use std::io;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_proto::Schema;
use seffer_trace::CallId;
use serde_json::json;

mod writer;

use writer::TraceWriter;

const MICROSECOND: u64 = 1000;
const SECOND: u64 = 1_000_000_000;
/// This many orders of an ordinary size surround a long execution.
const ORDINARY_ORDERS: u64 = 200;

/// The caller, callee and method of each route. The constants below are positions in this list.
const ROUTES: [(Option<&str>, &str, &str); 6] = [
    (None, "Shop", "shop.Shop/Order"),
    (None, "Shop", "shop.Shop/Watch"),
    (Some("Shop"), "Stock", "shop.Stock/Reserve"),
    (Some("Shop"), "Stock", "shop.Stock/Restock"),
    (Some("Shop"), "Stock", "shop.Stock/Poll"),
    (Some("Shop"), "Post", "shop.Post/Ship"),
];
const ORDER: u32 = 0;
const WATCH: u32 = 1;
const RESERVE: u32 = 2;
const RESTOCK: u32 = 3;
const POLL: u32 = 4;
const SHIP: u32 = 5;

/// What the clients of the shop do.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    /// Eight orders at a time, whose calls carry baggage
    Baggage,
    /// One order after the other without a pause, and no baggage
    NoBaggage,
    /// Eight orders at a time, and no baggage
    Crowd,
    /// Like `baggage`, with about a thousand numbers more in each order
    Large,
    /// One order among ordinary ones has a long counted loop
    Counted,
    /// Like `counted`, with all iterations at once
    CountedAtOnce,
    /// One order among ordinary ones has a long list
    Listed,
    /// Like `listed`, with all iterations at once
    ListedAtOnce,
}

/// The one message type of every method.
#[derive(prost::Message)]
struct ShopMessage {
    #[prost(uint64, tag = "1")]
    amount: u64,
    #[prost(bool, tag = "2")]
    flag: bool,
    #[prost(bytes = "vec", tag = "3")]
    label: Vec<u8>,
    #[prost(uint64, repeated, tag = "4")]
    items: Vec<u64>,
    #[prost(uint64, repeated, tag = "5")]
    history: Vec<u64>,
}

fn schema() -> Schema {
    let number = json!({"int": "uint64"});
    let fields = json!([
        {"name": "amount", "number": 1, "shape": number, "label": "single"},
        {"name": "flag", "number": 2, "shape": "bool", "label": "single"},
        {"name": "label", "number": 3, "shape": "bytes", "label": "single"},
        {"name": "items", "number": 4, "shape": number, "label": "packed"},
        {"name": "history", "number": 5, "shape": number, "label": "packed"},
    ]);
    let method = json!({"request": "shop.Note", "reply": "shop.Note"});
    let methods: serde_json::Map<_, _> =
        ROUTES.map(|r| (r.2.into(), method.clone())).into_iter().collect();
    let schema =
        json!({"methods": methods, "messages": {"shop.Note": {"fields": fields}}, "enums": {}});
    serde_json::from_value(schema).expect("the schema is well formed")
}

/// What a trace holds.
#[derive(Default)]
pub struct Totals {
    /// The calls of `Order`.
    pub orders: u64,
    /// The calls of `Poll`.
    pub polls: u64,
    /// The calls of `Reserve`, `Restock` and `Ship`.
    pub caused: [u64; 3],
    /// The time until the last order has ended.
    pub nanoseconds: u64,
}

struct Shop {
    workload: Workload,
    writer: TraceWriter,
    rng: Pcg64,
    totals: Totals,
}

/// Writes a trace with about this many `calls`, or with one execution that makes as many.
pub fn record(workload: Workload, calls: u64, file: File) -> io::Result<Totals> {
    let writer = TraceWriter::new(file, &schema(), "shop.Note", &ROUTES);
    let mut shop =
        Shop { workload, writer, rng: Pcg64::seed_from_u64(1), totals: Totals::default() };
    let is_steady = matches!(
        workload,
        Workload::Baggage | Workload::NoBaggage | Workload::Crowd | Workload::Large
    );
    // Each client is represented by the time of its next order.
    let mut clients = vec![1; if workload == Workload::NoBaggage { 1 } else { 8 }];
    shop.writer.begin(WATCH, 0, None, &ShopMessage::default());
    let is_done = |shop: &Shop| {
        if is_steady { shop.writer.calls >= calls } else { shop.totals.orders > ORDINARY_ORDERS }
    };
    while !is_done(&shop) {
        clients.sort_unstable();
        while (shop.totals.polls + 1) * SECOND <= clients[0] {
            shop.totals.polls += 1;
            let time = shop.totals.polls * SECOND;
            let empty = &ShopMessage::default();
            shop.writer.call(POLL, time..time + 100 * MICROSECOND, None, [empty, empty]);
        }
        shop.writer.advance(clients[0])?;
        let is_long = !is_steady && shop.totals.orders == ORDINARY_ORDERS / 2;
        let iterations = if is_long { calls } else { shop.rng.random_range(0..=8) };
        clients[0] = shop.order(clients[0], iterations, is_steady) + 1;
    }
    shop.totals.nanoseconds = clients.into_iter().max().unwrap_or(0);
    shop.writer.close(shop.totals.nanoseconds + SECOND)?;
    Ok(shop.totals)
}

impl Shop {
    /// Serves an order from `now` on, and returns the time of its reply.
    fn order(&mut self, mut now: u64, iterations: u64, restocks: bool) -> u64 {
        use Workload::*;
        let workload = self.workload;
        let rng = &mut self.rng;
        let mut order = ShopMessage { flag: rng.random_bool(0.25), ..ShopMessage::default() };
        order.label = vec![b'x'; rng.random_range(1..400)];
        match workload {
            Counted | CountedAtOnce => order.amount = iterations,
            _ => order.items = (0..iterations).map(|_| rng.random_range(1..1000)).collect(),
        }
        if workload == Large {
            order.history =
                (0..rng.random_range(1..2000)).map(|_| rng.random_range(0..100)).collect();
        }
        let id = self.writer.begin(ORDER, now, None, &order);
        let parent = (!matches!(workload, NoBaggage | Crowd)).then_some(id);
        let mut done = now;
        for iteration in 0..iterations as usize {
            let amount = order.items.get(iteration).copied().unwrap_or(1);
            let request = ShopMessage { amount, ..ShopMessage::default() };
            let found = self.rng.random_bool(0.7);
            now += self.about(20);
            let reply = ShopMessage { flag: found, ..ShopMessage::default() };
            let at_once = matches!(workload, CountedAtOnce | ListedAtOnce);
            let length = self.about(if at_once { 500 + 30 * iterations } else { 500 });
            done = done.max(self.call(RESERVE, now..now + length, parent, [&request, &reply]));
            if restocks && !found {
                let request = ShopMessage { amount: 2 * amount + 10, ..ShopMessage::default() };
                let time = done + self.about(20)..done + self.about(900);
                done = self.call(RESTOCK, time, parent, [&request, &ShopMessage::default()]);
            }
            now = if at_once { now } else { done };
        }
        if order.flag {
            let request = ShopMessage { label: order.label, ..ShopMessage::default() };
            let time = done + self.about(20)..done + self.about(2000);
            done = self.call(SHIP, time, parent, [&request, &ShopMessage::default()]);
        }
        done += self.about(100);
        self.writer.end(id, done, &ShopMessage::default());
        self.totals.orders += 1;
        done
    }

    /// Records a call, and returns the time of its end.
    fn call(
        &mut self,
        route: u32,
        time: std::ops::Range<u64>,
        parent: Option<CallId>,
        messages: [&ShopMessage; 2],
    ) -> u64 {
        if let Some(index) = [RESERVE, RESTOCK, SHIP].iter().position(|other| *other == route) {
            self.totals.caused[index] += 1;
        }
        self.writer.call(route, time.clone(), parent, messages);
        time.end
    }

    /// Draws a time in nanoseconds that is within a tenth of `microseconds`.
    fn about(&mut self, microseconds: u64) -> u64 {
        microseconds * self.rng.random_range(MICROSECOND * 9 / 10..MICROSECOND * 11 / 10)
    }
}
