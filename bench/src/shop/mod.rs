//! A shop that reserves each item of an order, restocks if that fails, and ships express orders.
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

use writer::Writer;

const MICROSECOND: u64 = 1000;
const SECOND: u64 = 1_000_000_000;
/// The orders of an ordinary size around a long execution.
const ORDINARY: u64 = 200;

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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    /// Eight orders at a time, whose calls carry baggage
    Baggage,
    /// One order after the other without a pause, and no baggage
    NoBaggage,
    /// Like `baggage`, with about a thousand numbers more in each order
    Large,
    /// One order among ordinary ones has a long counted loop
    Counted,
    /// Likewise, with its turns all at once
    CountedAtOnce,
    /// One order among ordinary ones has a long list
    Listed,
    /// Likewise, with its turns all at once
    ListedAtOnce,
}

/// The one message type of every method.
#[derive(prost::Message)]
struct Note {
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
    pub orders: u64,
    pub polls: u64,
    /// The calls of `Reserve`, `Restock` and `Ship`.
    pub caused: [u64; 3],
    pub nanoseconds: u64,
}

struct Shop {
    workload: Workload,
    writer: Writer,
    rng: Pcg64,
    totals: Totals,
}

pub fn record(workload: Workload, calls: u64, file: File) -> io::Result<Totals> {
    let writer = Writer::new(file, &schema(), "shop.Note", &ROUTES);
    let mut shop =
        Shop { workload, writer, rng: Pcg64::seed_from_u64(1), totals: Totals::default() };
    let is_steady = matches!(workload, Workload::Baggage | Workload::NoBaggage | Workload::Large);
    let mut clients = vec![1; if workload == Workload::NoBaggage { 1 } else { 8 }];
    shop.writer.begin(WATCH, 0, None, &Note::default());
    while if is_steady { shop.writer.calls < calls } else { shop.totals.orders <= ORDINARY } {
        clients.sort_unstable();
        while (shop.totals.polls + 1) * SECOND <= clients[0] {
            shop.totals.polls += 1;
            let (time, empty) = (shop.totals.polls * SECOND, &Note::default());
            shop.writer.call(POLL, time..time + 100 * MICROSECOND, None, [empty, empty]);
        }
        shop.writer.advance(clients[0])?;
        let is_long = !is_steady && shop.totals.orders == ORDINARY / 2;
        let turns = if is_long { calls } else { shop.rng.random_range(0..=8) };
        clients[0] = shop.order(clients[0], turns, is_steady) + 1;
    }
    shop.totals.nanoseconds = clients.into_iter().max().unwrap_or(0);
    shop.writer.close(shop.totals.nanoseconds + SECOND)?;
    Ok(shop.totals)
}

impl Shop {
    /// Serves an order from `now` on, and gives the time of its reply.
    fn order(&mut self, mut now: u64, turns: u64, restocks: bool) -> u64 {
        use Workload::*;
        let (workload, rng) = (self.workload, &mut self.rng);
        let mut order = Note { flag: rng.random_bool(0.25), ..Note::default() };
        order.label = vec![b'x'; rng.random_range(1..400)];
        match workload {
            Counted | CountedAtOnce => order.amount = turns,
            _ => order.items = (0..turns).map(|_| rng.random_range(1..1000)).collect(),
        }
        if workload == Large {
            order.history =
                (0..rng.random_range(1..2000)).map(|_| rng.random_range(0..100)).collect();
        }
        let id = self.writer.begin(ORDER, now, None, &order);
        let (parent, mut done) = ((workload != NoBaggage).then_some(id), now);
        for turn in 0..turns as usize {
            let amount = order.items.get(turn).copied().unwrap_or(1);
            let (request, found) = (Note { amount, ..Note::default() }, self.rng.random_bool(0.7));
            now += self.about(20);
            let reply = Note { flag: found, ..Note::default() };
            let at_once = matches!(workload, CountedAtOnce | ListedAtOnce);
            let length = self.about(if at_once { 500 + 30 * turns } else { 500 });
            done = done.max(self.call(RESERVE, now..now + length, parent, [&request, &reply]));
            if restocks && !found {
                let request = Note { amount: 2 * amount + 10, ..Note::default() };
                let time = done + self.about(20)..done + self.about(900);
                done = self.call(RESTOCK, time, parent, [&request, &Note::default()]);
            }
            now = if at_once { now } else { done };
        }
        if order.flag {
            let request = Note { label: order.label, ..Note::default() };
            let time = done + self.about(20)..done + self.about(2000);
            done = self.call(SHIP, time, parent, [&request, &Note::default()]);
        }
        done += self.about(100);
        self.writer.end(id, done, &Note::default());
        self.totals.orders += 1;
        done
    }

    /// Gives the call's end.
    fn call(
        &mut self,
        route: u32,
        time: std::ops::Range<u64>,
        parent: Option<CallId>,
        messages: [&Note; 2],
    ) -> u64 {
        let counted = [RESERVE, RESTOCK, SHIP].iter().zip(&mut self.totals.caused);
        counted.for_each(|(other, total)| *total += u64::from(*other == route));
        self.writer.call(route, time.clone(), parent, messages);
        time.end
    }

    /// About so many microseconds, in nanoseconds.
    fn about(&mut self, microseconds: u64) -> u64 {
        microseconds * self.rng.random_range(MICROSECOND * 9 / 10..MICROSECOND * 11 / 10)
    }
}
