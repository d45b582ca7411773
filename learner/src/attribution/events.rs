//! Turns a recording into the events that the later passes read. It numbers the calls, and follows
//! the context of each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use seffer_trace::{Call, CallId, Detail, Entry, TraceError};

use super::Cause;
use super::context::{Contexts, Origin};
use super::index::TraceIndex;
use super::routes::{NumberMap, Route, Routes, element_at};
use super::source::Timeline;
use crate::execution::footprint;

/// Each call has these three events, in this order. One that the trace loses has none.
pub(super) enum Event {
    Begun(Begun),
    Ended(Ended),
    /// No later call names the call with this number as its parent.
    Closed(usize),
}

pub(super) struct Begun {
    pub(super) number: usize,
    pub(super) route: Rc<Route>,
    pub(super) start: u64,
    pub(super) is_dropped: bool,
    pub(super) origin: Origin,
}

pub(super) struct Ended {
    pub(super) number: usize,
    pub(super) route: Rc<Route>,
    pub(super) call: Box<Call>,
    /// The approximate memory that the call takes.
    pub(super) bytes: usize,
    pub(super) is_long_lived: bool,
    /// Whether it is certain enough which calls it made.
    pub(super) is_sure: bool,
}

impl Begun {
    pub(super) fn is_long_lived(&self) -> bool {
        matches!(self.origin, Origin::Known(Cause::LongLived))
    }
}

impl Event {
    /// The approximate memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        const EVENT_BYTES: usize = 128;
        EVENT_BYTES + if let Self::Ended(ended) = self { ended.bytes } else { 0 }
    }
}

/// A call that can be named as a parent.
struct Nameable {
    number: usize,
    route: Rc<Route>,
    is_open: bool,
}

/// One pass over a recording.
pub(super) struct Events<'a, 's> {
    timeline: &'a mut Timeline<'s>,
    index: &'a TraceIndex,
    routes: &'a mut Routes,
    /// How many calls have begun. It is the greatest number once the recording is over.
    begun: usize,
    calls: NumberMap<CallId, Nameable>,
    /// Indexed by replica.
    contexts: Vec<Contexts>,
    /// The calls that have ended, each with its [`TraceIndex::named_until`] and its number.
    ended: BinaryHeap<Reverse<(usize, usize, CallId)>>,
}

impl<'a, 's> Events<'a, 's> {
    pub(super) fn new(
        timeline: &'a mut Timeline<'s>,
        index: &'a TraceIndex,
        routes: &'a mut Routes,
    ) -> Result<Self, TraceError> {
        timeline.rewind(Detail::Messages)?;
        let (calls, contexts, ended) = Default::default();
        Ok(Self { timeline, index, routes, begun: 0, calls, contexts, ended })
    }

    pub(super) fn next(&mut self) -> Result<Option<Event>, TraceError> {
        loop {
            if let Some(number) = self.next_closed() {
                return Ok(Some(Event::Closed(number)));
            }
            if self.begun == usize::MAX {
                return Ok(None);
            }
            let event = match self.timeline.next()? {
                Some(Entry::Begun(call)) => self.begin(&call).map(Event::Begun),
                Some(Entry::Call(call) | Entry::Dropped(call)) => self.end(call).map(Event::Ended),
                Some(Entry::Gap(_) | Entry::Cpu(_)) => None,
                None => {
                    self.begun = usize::MAX;
                    None
                }
            };
            if event.is_some() {
                return Ok(event);
            }
        }
    }

    fn begin(&mut self, call: &Call) -> Option<Begun> {
        let number = self.begun;
        self.begun += 1;
        if self.index.is_abandoned(number) {
            return None;
        }
        let route = self.routes.of(call);
        let origin = self.origin(number, call, &route);
        let begun = Begun { number, route, start: call.start, is_dropped: call.dropped, origin };
        if !begun.is_long_lived() {
            element_at(&mut self.contexts, begun.route.serving.replica).begin(number, call);
        }
        self.calls.insert(call.id, Nameable { number, route: begun.route.clone(), is_open: true });
        Some(begun)
    }

    fn origin(&mut self, number: usize, call: &Call, route: &Route) -> Origin {
        if self.index.is_long_lived(number, route) {
            return Origin::Known(Cause::LongLived);
        }
        let Some(calling) = route.calling else { return Origin::Known(Cause::Outside) };
        let named = call.parent.and_then(|id| self.calls.get(&id));
        match named.filter(|parent| parent.route.serving.component == calling.component) {
            Some(parent) if self.index.is_long_lived(parent.number, &parent.route) => {
                Origin::Known(Cause::Background)
            }
            Some(parent) => Origin::Known(Cause::Context(parent.number)),
            None if call.dropped && call.parent.is_some() => Origin::Known(Cause::Dropped),
            None => element_at(&mut self.contexts, calling.replica).origin_of(call),
        }
    }

    fn end(&mut self, call: Box<Call>) -> Option<Ended> {
        let open = self.calls.get_mut(&call.id).filter(|open| open.is_open)?;
        open.is_open = false;
        let number = open.number;
        element_at(&mut self.contexts, open.route.serving.replica).end(number);
        self.ended.push(Reverse((self.index.named_until(call.id, self.begun), number, call.id)));
        Some(Ended {
            number,
            route: open.route.clone(),
            bytes: footprint(&call.request, &call.reply),
            call,
            is_long_lived: self.index.is_long_lived(number, &open.route),
            is_sure: true,
        })
    }

    fn next_closed(&mut self) -> Option<usize> {
        let &Reverse((named_until, number, id)) = self.ended.peek()?;
        if named_until > self.begun {
            return None;
        }
        self.ended.pop();
        if self.calls.get(&id).is_some_and(|call| call.number == number) {
            self.calls.remove(&id);
        }
        Some(number)
    }
}
