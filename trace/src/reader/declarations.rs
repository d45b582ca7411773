//! Keeps the numbers of schemas, taps and routes right when some declarations may have been lost.
//!
//! They are numbered by their order, so after damage the number of a new one is in doubt. It is held
//! back until a recap, or the first call of a route, tells.

use std::collections::{HashMap, HashSet};

use super::repair::Sink;
use crate::record::each_event;
use crate::{Event, Route};
use seffer_proto::Name;
use seffer_proto::binary::Fault;

/// What has been passed on. Schemas and taps keep their numbers, and routes are numbered anew.
#[derive(Default)]
pub(super) struct Declarations {
    clock: Option<Name>,
    has_sampling: bool,
    schemas: u32,
    pub(super) taps: u32,
    /// By their numbers in the file.
    routes: HashMap<u32, KnownRoute>,
    /// The next route's number in the file; while in doubt, the least that it can be.
    next_route: u32,
    doubt: Option<Doubt>,
}

#[derive(Clone, Copy)]
pub(super) struct KnownRoute {
    pub(super) number: u32,
    pub(super) tap: u32,
}

#[derive(Default)]
struct Doubt {
    /// The routes whose numbers are not known yet, in order and with none lost between them.
    held: Vec<Route>,
    /// Whether the last event declared one of them.
    is_fresh: bool,
    /// The numbers of unknown routes that calls have used.
    used: HashSet<u32>,
}

impl Declarations {
    pub(super) fn note_damage(&mut self) {
        let doubt = self.doubt.get_or_insert_default();
        self.next_route += doubt.held.len() as u32;
        doubt.held.clear();
    }

    pub(super) fn add(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), Fault> {
        match (event, &mut self.doubt) {
            // Another recording begins, whose numbers mean other things.
            (Event::Clock(_), Some(_)) if self.clock.is_some() => Err(Fault::Invalid),
            (Event::Schema(_) | Event::Tap(_), Some(_)) => Ok(()),
            (Event::Route(route), Some(doubt)) => {
                doubt.held.push(route);
                doubt.is_fresh = true;
                Ok(())
            }
            (Event::Route(route), None) => {
                self.next_route += 1;
                self.add_route(self.next_route - 1, route, sink)
            }
            (event, _) => self.pass(event, sink),
        }
    }

    /// The route of a call that starts, if it is known.
    ///
    /// An agent declares a route right before its first call. With `may_infer`, that gives the
    /// number of a held route, and of those before it.
    pub(super) fn route(
        &mut self,
        number: u32,
        may_infer: bool,
        sink: &mut impl Sink,
    ) -> Result<Option<KnownRoute>, Fault> {
        let known = self.routes.get(&number).copied();
        let Some(doubt) = &mut self.doubt else { return known.map(Some).ok_or(Fault::Invalid) };
        let is_fresh = std::mem::take(&mut doubt.is_fresh);
        if known.is_some() || !doubt.used.insert(number) || !is_fresh || !may_infer {
            return Ok(known);
        }
        let next = number.checked_add(1).ok_or(Fault::Invalid)?;
        let first = next.checked_sub(doubt.held.len() as u32);
        if let Some(first) = first.filter(|first| *first >= self.next_route) {
            self.next_route = next;
            for (number, route) in (first..next).zip(std::mem::take(&mut doubt.held)) {
                if route.tap < self.taps && route.schema.is_none_or(|at| at < self.schemas) {
                    self.add_route(number, route, sink)?;
                }
            }
        }
        Ok(self.routes.get(&number).copied())
    }

    /// Passes on what is missing of the records of a recap.
    pub(super) fn recap(&mut self, records: &[u8], sink: &mut impl Sink) -> Result<(), Fault> {
        if self.doubt.take().is_none() {
            return Ok(());
        }
        let (mut schemas, mut taps, mut routes) = (0, 0, 0);
        each_event(records, |event| {
            let is_missing = match &event {
                Event::Clock(clock)
                    if self.clock.as_ref().is_some_and(|own| *own != clock.name) =>
                {
                    return Err(Fault::Invalid);
                }
                Event::Clock(_) => self.clock.is_none(),
                Event::Sampling { .. } => !self.has_sampling,
                Event::Schema(_) => take_number(&mut schemas) >= self.schemas,
                Event::Tap(_) => take_number(&mut taps) >= self.taps,
                Event::Route(_) => !self.routes.contains_key(&take_number(&mut routes)),
                _ => return Err(Fault::Invalid),
            };
            match event {
                _ if !is_missing => Ok(()),
                Event::Route(route) => self.add_route(routes - 1, route, sink),
                event => self.pass(event, sink),
            }
        })?;
        self.next_route = routes;
        Ok(())
    }

    fn add_route(&mut self, in_file: u32, route: Route, sink: &mut impl Sink) -> Result<(), Fault> {
        self.routes
            .insert(in_file, KnownRoute { number: self.routes.len() as u32, tap: route.tap });
        sink(Event::Route(route))
    }

    fn pass(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), Fault> {
        match &event {
            Event::Clock(clock) => self.clock = Some(clock.name.clone()),
            Event::Sampling { .. } => self.has_sampling = true,
            Event::Schema(_) => self.schemas += 1,
            Event::Tap(_) => self.taps += 1,
            _ => {}
        }
        sink(event)
    }
}

fn take_number(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}
