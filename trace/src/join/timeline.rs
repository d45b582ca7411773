//! Takes events in any order, and writes them as a trace.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use super::Joined;
use super::sorter::Sorter;
use crate::CallId;
use crate::record::{Codec, each_event};
use crate::{Clock, Encoder, Event, Route, Start, Tap};
use seffer_proto::{Name, Schema};

/// Each weight of a route's calls is a route of its own. Beyond this many, weights keep two digits.
const MAX_EXACT_ROUTES: usize = 10_000;
/// Begins the name of a joined trace's clock.
pub(super) const JOINED: &str = "joined-";

/// Its times are nanoseconds since 1970.
#[derive(Default)]
pub(super) struct Timeline {
    pub(super) schemas: Vec<Schema>,
    taps: Vec<Tap>,
    tap_numbers: HashMap<Tap, u32>,
    /// Each with the number of calls that one of its calls stands for.
    routes: Vec<(Route, f64)>,
    route_numbers: HashMap<(u32, Name, Option<u32>, bool, u64), u32>,
    /// How many calls sampling kept.
    kept: u64,
    /// How many calls they stand for.
    represented: f64,
    events: Sorter,
    earliest: Option<u64>,
    first_call: Option<CallId>,
}

impl Timeline {
    pub(super) fn schema(&mut self, schema: &Schema) -> u32 {
        let known = self.schemas.iter().position(|known| known == schema);
        known.unwrap_or_else(|| {
            self.schemas.push(schema.clone());
            self.schemas.len() - 1
        }) as u32
    }

    pub(super) fn tap(&mut self, tap: Tap) -> u32 {
        *self.tap_numbers.entry(tap).or_insert_with_key(|tap| {
            self.taps.push(tap.clone());
            self.taps.len() as u32 - 1
        })
    }

    /// The number for the calls of `route` that each stand for `weight` calls.
    pub(super) fn route(&mut self, route: Route, weight: f64) -> u32 {
        let weight = if self.routes.len() < MAX_EXACT_ROUTES { weight } else { rounded(weight, 2) };
        let key =
            (route.tap, route.method.clone(), route.schema, route.background, weight.to_bits());
        *self.route_numbers.entry(key).or_insert_with(|| {
            self.routes.push((route, weight));
            self.routes.len() as u32 - 1
        })
    }

    pub(super) fn start(&mut self, start: Start) -> io::Result<()> {
        if !start.dropped {
            self.kept += 1;
            self.represented += self.routes[start.route as usize].1;
        }
        self.first_call.get_or_insert(start.call);
        self.push(&Event::Start(start))
    }

    /// Events of one time stay in the order in which they are pushed.
    pub(super) fn push(&mut self, event: &Event) -> io::Result<()> {
        let time = event.time().unwrap_or_default();
        let from = match *event {
            Event::Start(Start { caller_time: Some([from, _]), .. })
            | Event::Gap { start: from, .. }
            | Event::Cpu { start: from, .. } => from.min(time),
            _ => time,
        };
        self.earliest = Some(self.earliest.map_or(from, |earliest| earliest.min(from)));
        self.events.push([time, 0, 0], |out| Codec::default().append(event, out))
    }

    pub(super) fn write(self, out: &mut impl Write, joined: &mut Joined) -> io::Result<()> {
        let (mut encoder, zero) = (Encoder::default(), self.earliest.unwrap_or(0));
        self.declare(&mut encoder, zero, joined);
        joined.problems.iter().for_each(|text| encoder.push(&Event::Problem((&**text).into())));
        let mut now = zero;
        self.events.drain(|[time, ..], record| {
            now = time;
            each_event(record, |mut event| {
                event.retime(|time| time.saturating_sub(zero));
                encoder.push(&event);
                if encoder.backlog() > 1 << 18 { out.write_all(&encoder.take()) } else { Ok(()) }
            })
        })?;
        joined.nanoseconds = now - zero;
        encoder.push(&Event::Close { time: joined.nanoseconds });
        out.write_all(&encoder.take())
    }

    fn declare(&self, encoder: &mut Encoder, zero: u64, joined: &mut Joined) {
        let name = format!("{JOINED}{:016x}", self.first_call.map_or(0, |call| call.0) ^ zero);
        encoder.push(&Event::Clock(Clock::new(name.into(), zero)));
        self.schemas.iter().for_each(|schema| encoder.push(&Event::Schema(Cow::Borrowed(schema))));
        self.taps.iter().for_each(|tap| encoder.push(&Event::Tap(tap.clone())));

        let rate = Some(rounded(self.kept as f64 / self.represented, 6))
            .filter(|rate| *rate > 0.0 && *rate < 1.0);
        rate.into_iter().for_each(|rate| encoder.push(&Event::Sampling { rate }));
        for (route, weight) in &self.routes {
            let weight = rounded(weight * rate.unwrap_or(1.0), 6);
            let weight =
                Some(weight).filter(|weight| weight.is_finite() && (weight - 1.0).abs() > 1e-4);
            encoder.push(&Event::Route(Route { weight, ..route.clone() }));
        }
        let operation = |(route, _): &(Route, f64)| {
            (self.taps[route.tap as usize].callee.clone(), route.method.clone())
        };
        joined.operations = BTreeSet::from_iter(self.routes.iter().map(operation)).len();
        (joined.calls, joined.sample_rate) = (self.kept, rate);
    }
}

/// To this many significant digits. Six undo the rounding errors of a sum.
fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}
