//! Takes events in any order, and writes them as a trace.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

use seffer_proto::document::Alias;
use seffer_proto::{KeyId, Name, Protocol, Schema};

use super::sorter::Sorter;
use super::twins;
use crate::file::record::{Codec, each_event};
use crate::{CallId, Clock, Encoder, Event, Problem, Route, Start, Tap};

/// Calls with different weights need different routes. Beyond this many routes, weights are
/// rounded to `COARSE_DIGITS`.
const MAX_EXACT_ROUTES: usize = 10_000;
const COARSE_DIGITS: usize = 2;
/// Rounding to this many digits undoes the errors of summing weights.
const EXACT_DIGITS: usize = 6;
/// A weight that is this close to 1 is not stored.
const WEIGHT_TOLERANCE: f64 = 1e-4;
const WRITE_BYTES: usize = 1 << 18;
/// Begins the name of a merged trace's clock.
pub(super) const MERGED_CLOCK: &str = "joined-";

/// A merged trace that is being put together. Its times are nanoseconds since 1970.
#[derive(Default)]
pub struct Timeline {
    /// The schemas, by their numbers.
    pub schemas: Vec<Schema>,
    /// The warnings that the trace will store.
    pub problems: Vec<Problem>,
    /// How many inputs came more than once.
    pub duplicates: u64,
    /// The names of the aliases in documents.
    pub(super) names: BTreeMap<Alias, Name>,
    pub(super) taps: Vec<Tap>,
    tap_numbers: HashMap<Tap, u32>,
    /// Each route with the weight of its calls.
    pub(super) routes: Vec<(Route, f64)>,
    route_numbers: HashMap<RouteKey, u32>,
    /// How many calls sampling kept.
    calls: u64,
    /// How many calls they stand for.
    total_weight: f64,
    events: Sorter,
    earliest: Option<u64>,
    first_call: Option<CallId>,
}

/// The fields of a [`Route`], with the bits of its weight.
type RouteKey = (u32, Name, Protocol, Option<u32>, bool, Option<KeyId>, u64);

/// What a [`Timeline`] has written.
#[derive(Clone, Debug)]
pub struct Merged {
    /// The number of calls.
    pub calls: u64,
    /// The number of different operations.
    pub operations: usize,
    /// The time from the first call's start to the last one's end.
    pub nanoseconds: u64,
    /// The share of requests that sampling kept; none if it kept all.
    pub sample_rate: Option<f64>,
    /// How many inputs came more than once.
    pub duplicates: u64,
    /// What is missing or uncertain, worded for the user.
    pub problems: Vec<String>,
}

impl Timeline {
    /// Stores a warning in the trace.
    pub fn warn(&mut self, text: String) {
        self.problems.push(Problem::Other(text));
    }

    pub(super) fn schema(&mut self, schema: &Schema) -> u32 {
        let known = self.schemas.iter().position(|known| known == schema);
        known.unwrap_or_else(|| {
            self.schemas.push(schema.clone());
            self.schemas.len() - 1
        }) as u32
    }

    /// Returns the number of `tap`, and declares it if it is new.
    pub fn tap(&mut self, tap: Tap) -> u32 {
        *self.tap_numbers.entry(tap).or_insert_with_key(|tap| {
            self.taps.push(tap.clone());
            self.taps.len() as u32 - 1
        })
    }

    /// Returns the route number for calls of `route` that each stand for `weight` calls.
    pub fn route(&mut self, route: Route, mut weight: f64) -> u32 {
        if self.routes.len() >= MAX_EXACT_ROUTES {
            weight = round_to_digits(weight, COARSE_DIGITS);
        }
        let Route { tap, protocol, schema, background, key_id, .. } = route;
        let key =
            (tap, route.method.clone(), protocol, schema, background, key_id, weight.to_bits());
        *self.route_numbers.entry(key).or_insert_with(|| {
            self.routes.push((route, weight));
            self.routes.len() as u32 - 1
        })
    }

    /// Adds an event that has a time. Events with equal times keep their order.
    pub fn push(&mut self, event: &Event) -> io::Result<()> {
        if let Event::Start(start) = event {
            self.first_call.get_or_insert(start.call);
            if !start.dropped {
                self.calls += 1;
                self.total_weight += self.routes[start.route as usize].1;
            }
        }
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

    /// Takes all events out, by their times. Taps and routes stay declared.
    pub(super) fn take_events(&mut self) -> Sorter {
        self.calls = 0;
        self.total_weight = 0.0;
        self.earliest = None;
        std::mem::take(&mut self.events)
    }

    pub(super) fn rename_component(&mut self, old: &Name, new: &Name) {
        for tap in &mut self.taps {
            for name in tap.caller.iter_mut().chain([&mut tap.callee]).filter(|name| *name == old) {
                *name = new.clone();
            }
        }
        self.tap_numbers = self.taps.iter().cloned().zip(0..).collect();
    }

    /// Writes the whole trace.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<Merged> {
        twins::join(&mut self)?;
        let zero = self.earliest.unwrap_or(0);
        let rate = round_to_digits(self.calls as f64 / self.total_weight, EXACT_DIGITS);
        let sample_rate = (rate > 0.0 && rate < 1.0).then_some(rate);
        let mut encoder = self.declarations(zero, sample_rate);
        let mut now = zero;
        self.events.drain(|[time, ..], record| {
            now = time;
            each_event(record, |mut event| {
                event.map_times(|time| time.saturating_sub(zero));
                encoder.push(&event);
                if encoder.backlog() > WRITE_BYTES {
                    out.write_all(&encoder.take())
                } else {
                    Ok(())
                }
            })
        })?;
        encoder.push(&Event::Close { time: now - zero });
        out.write_all(&encoder.take())?;

        let routes = self.routes.iter().map(|(route, _)| route);
        let operations = routes.map(|route| (&self.taps[route.tap as usize].callee, &route.method));
        Ok(Merged {
            calls: self.calls,
            operations: operations.collect::<BTreeSet<_>>().len(),
            nanoseconds: now - zero,
            sample_rate,
            duplicates: self.duplicates,
            problems: self.problems.iter().map(Problem::to_string).collect(),
        })
    }

    /// Returns an encoder that holds everything that precedes the first call.
    fn declarations(&self, zero: u64, sample_rate: Option<f64>) -> Encoder {
        let name = format!("{MERGED_CLOCK}{:016x}", self.first_call.unwrap_or_default().0 ^ zero);
        let mut events = vec![Event::Clock(Clock { name: name.into(), unix_nanos: zero })];
        events.extend(self.schemas.iter().map(Cow::Borrowed).map(Event::Schema));
        events.extend(self.taps.iter().cloned().map(Event::Tap));
        events.extend(sample_rate.map(|rate| Event::Sampling { rate }));
        for (route, weight) in &self.routes {
            // A stored weight is what remains beyond the sample rate of the whole trace.
            let weight = round_to_digits(weight * sample_rate.unwrap_or(1.0), EXACT_DIGITS);
            let matters = weight.is_finite() && (weight - 1.0).abs() > WEIGHT_TOLERANCE;
            events.push(Event::Route(Route { weight: matters.then_some(weight), ..route.clone() }));
        }
        events.extend(
            self.names.clone().into_iter().map(|(alias, name)| Event::Name { alias, name }),
        );
        events.extend(self.problems.iter().cloned().map(Event::Problem));
        let mut encoder = Encoder::default();
        for event in &events {
            encoder.push(event);
        }
        encoder
    }
}

fn round_to_digits(number: f64, significant_digits: usize) -> f64 {
    format!("{number:.*e}", significant_digits - 1).parse().unwrap_or(number)
}
