//! Joins the calls that both a tap and a span saw. Such twins become one call, which has the tap's
//! messages, and the span's parent and children:
//!
//! ```text
//! tap     Shop/Order(items: 3)                  Shop/Order(items: 3)
//! spans   shop/Order                     ──▶      SELECT  SELECT  SELECT
//!           SELECT  SELECT  SELECT
//! ```
//!
//! `operations` finds what both sources record, `pairing` finds each call's twin, and `rewrite`
//! puts the result on the timeline.

mod operations;
mod pairing;
mod rewrite;

use std::collections::HashMap;
use std::io;

use serde::{Deserialize, Serialize};

use self::operations::SharedOperations;
use self::pairing::Pairing;
use super::sorter::Sorter;
use super::summary::encode;
use super::timeline::Timeline;
use crate::file::record::each_event;
use crate::{CallId, Event};

/// The second part of a key among the events. It sorts each pair before both of its calls.
const PAIR: u64 = 0;
const EVENT: u64 = 1;

/// A call as one source saw it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sighting {
    id: CallId,
    route: u32,
    is_span: bool,
    parent: Option<CallId>,
    trace_id: Option<u64>,
    start: u64,
    end: u64,
    is_incomplete: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pair {
    tapped: Sighting,
    span: Sighting,
}

pub(super) fn join(timeline: &mut Timeline) -> io::Result<()> {
    let mut operations = SharedOperations::find(timeline);
    if operations.is_empty() {
        return Ok(());
    }
    let mut events = Sorter::default();
    let mut pairing = Pairing::default();
    let mut open = HashMap::new();
    timeline.take_events().drain(|[time, ..], record| {
        events.push([time, EVENT, 0], |out| out.extend(record))?;
        each_event(record, |event| {
            if let Event::Start(start) = event
                && let Some(role) = operations.role_of(start.route)
            {
                open.insert(start.call, (start, role));
            } else if let Event::End { call, time: end, .. } = event
                && let Some((start, role)) = open.remove(&call)
            {
                let sighting = Sighting {
                    id: call,
                    route: start.route,
                    is_span: role.is_span,
                    parent: start.parent,
                    trace_id: start.trace_id,
                    start: start.time,
                    end,
                    is_incomplete: start.incomplete,
                };
                return pairing.add(role.operation, &sighting);
            }
            Ok(())
        })
    })?;
    pairing.finish(|operation, pair| {
        operations.confirm(operation);
        let time = pair.tapped.start.min(pair.span.start);
        events.push([time, PAIR, 0], |out| encode(&pair, out))
    })?;
    operations.adapt(timeline);
    rewrite::write_events(events, &operations, timeline)
}
