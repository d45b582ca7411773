//! Keeps the numbers of schemas, taps and routes right when some declarations may have been lost.
//!
//! Declarations are numbered by their order, so the number of one that follows damage is uncertain.
//! It is held back until a recap, or the first call of a route, reveals the number.

use std::collections::{HashMap, HashSet};

use seffer_proto::Name;
use seffer_proto::binary::DecodeError;

use crate::file::record::each_event;
use crate::{Event, Route};

/// Takes the repaired events.
pub(crate) trait Sink: FnMut(Event) -> Result<(), DecodeError> {}
impl<F: FnMut(Event) -> Result<(), DecodeError>> Sink for F {}

/// The declarations that were passed on. Schemas and taps keep their numbers; routes get new ones.
#[derive(Default)]
pub(super) struct Declarations {
    clock: Option<Name>,
    has_sampling: bool,
    schemas: u32,
    pub(super) taps: u32,
    /// The routes, by their numbers in the file.
    routes: HashMap<u32, KnownRoute>,
    /// The next route's number in the file. After damage, this is only a lower bound.
    next_route: u32,
    /// This is set from damage until the next recap.
    unnumbered: Option<UnnumberedRoutes>,
}

#[derive(Clone, Copy)]
pub(super) struct KnownRoute {
    pub(super) number: u32,
    pub(super) tap: u32,
}

#[derive(Default)]
struct UnnumberedRoutes {
    /// The consecutive routes whose numbers are not known yet.
    held: Vec<Route>,
    /// Whether a route was declared since the last call started.
    is_just_declared: bool,
    /// The numbers of unknown routes that calls have used.
    used: HashSet<u32>,
}

impl Declarations {
    pub(super) fn note_damage(&mut self) {
        let unnumbered = self.unnumbered.get_or_insert_default();
        self.next_route += unnumbered.held.len() as u32;
        unnumbered.held.clear();
    }

    pub(super) fn add(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), DecodeError> {
        match (event, &mut self.unnumbered) {
            // Another recording begins here, whose numbers have other meanings.
            (Event::Clock(_), Some(_)) if self.clock.is_some() => Err(DecodeError::Invalid),
            (Event::Schema(_) | Event::Tap(_), Some(_)) => Ok(()),
            (Event::Route(route), Some(unnumbered)) => {
                unnumbered.held.push(route);
                unnumbered.is_just_declared = true;
                Ok(())
            }
            (Event::Route(route), None) => {
                let number = take_number(&mut self.next_route);
                self.add_route(number, route, sink)
            }
            (event, _) => self.pass(event, sink),
        }
    }

    /// Looks up the route of a starting call by its `number` in the file.
    ///
    /// An agent declares a route right before its first call. With `may_infer`, that call reveals
    /// the number of the last held route, and so the numbers of those before it.
    pub(super) fn route(
        &mut self,
        number: u32,
        may_infer: bool,
        sink: &mut impl Sink,
    ) -> Result<Option<KnownRoute>, DecodeError> {
        let known = self.routes.get(&number).copied();
        let Some(unnumbered) = &mut self.unnumbered else {
            return known.map(Some).ok_or(DecodeError::Invalid);
        };
        let is_just_declared = std::mem::take(&mut unnumbered.is_just_declared);
        let is_first_use = known.is_none() && unnumbered.used.insert(number);
        if !(is_first_use && is_just_declared && may_infer) {
            return Ok(known);
        }
        let next = number.checked_add(1).ok_or(DecodeError::Invalid)?;
        if let Some(first) = next.checked_sub(unnumbered.held.len() as u32)
            && first >= self.next_route
        {
            self.next_route = next;
            for (number, route) in (first..next).zip(std::mem::take(&mut unnumbered.held)) {
                if route.tap < self.taps && route.schema.is_none_or(|at| at < self.schemas) {
                    self.add_route(number, route, sink)?;
                }
            }
        }
        Ok(self.routes.get(&number).copied())
    }

    /// Passes on those declarations in a recap that were lost.
    pub(super) fn recap(
        &mut self,
        records: &[u8],
        sink: &mut impl Sink,
    ) -> Result<(), DecodeError> {
        if self.unnumbered.take().is_none() {
            return Ok(());
        }
        let [mut schemas, mut taps, mut routes] = [0; 3];
        each_event(records, |event| {
            let is_missing = match &event {
                Event::Clock(clock)
                    if self.clock.as_ref().is_some_and(|own| *own != clock.name) =>
                {
                    return Err(DecodeError::Invalid);
                }
                Event::Clock(_) => self.clock.is_none(),
                Event::Name { .. } => true,
                Event::Sampling { .. } => !self.has_sampling,
                Event::Schema(_) => take_number(&mut schemas) >= self.schemas,
                Event::Tap(_) => take_number(&mut taps) >= self.taps,
                Event::Route(_) => !self.routes.contains_key(&take_number(&mut routes)),
                _ => return Err(DecodeError::Invalid),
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

    fn add_route(
        &mut self,
        in_file: u32,
        route: Route,
        sink: &mut impl Sink,
    ) -> Result<(), DecodeError> {
        let number = self.routes.len() as u32;
        self.routes.insert(in_file, KnownRoute { number, tap: route.tap });
        sink(Event::Route(route))
    }

    fn pass(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), DecodeError> {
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
