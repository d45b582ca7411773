//! Compares the connections that passed each tap with the calls that they carried.

use std::collections::BTreeMap;

use seffer_model::ConnectionCount;
use seffer_proto::Name;
use seffer_trace::{Connections, Tap};

/// The counts of each caller, by callee.
#[derive(Default)]
pub(crate) struct ConnectionCounts {
    /// The calls of the recording that is being read.
    calls: BTreeMap<(Name, Name), f64>,
    /// The connections and the calls of the recordings that have counted both.
    totals: BTreeMap<Name, BTreeMap<Name, (u64, f64)>>,
}

impl ConnectionCounts {
    pub(super) fn begin_recording(&mut self) {
        self.calls.clear();
    }

    /// Counts a call that stands for `weight` calls.
    pub(super) fn add_call(&mut self, caller: &Name, callee: &Name, weight: f64) {
        *self.calls.entry((caller.clone(), callee.clone())).or_default() += weight;
    }

    /// Adds the connections of the recording whose calls were counted last.
    pub(crate) fn add_connections(&mut self, taps: &[(Tap, Connections)]) {
        for (Tap { caller, callee, .. }, Connections { opened, unread }) in taps {
            let Some(caller) = caller else { continue };
            let callees = self.totals.entry(caller.clone()).or_default();
            let (connections, calls) = callees.entry(callee.clone()).or_default();
            // The calls of an unread connection are not counted.
            *connections = connections.saturating_add(opened.saturating_sub(*unread));
            *calls += self.calls.remove(&(caller.clone(), callee.clone())).unwrap_or(0.0);
        }
    }

    /// What `caller` opened to `callee`, if a tap counted that.
    pub(crate) fn between(&self, caller: &Name, callee: &Name) -> Option<ConnectionCount> {
        let (opened, calls) = *self.totals.get(caller)?.get(callee)?;
        Some(ConnectionCount { callee: callee.clone(), opened, calls: calls.round() as u64 })
    }
}

#[test]
fn only_the_calls_of_recordings_that_counted_connections_are_compared() {
    let [web, db]: [Name; 2] = ["Web", "Db"].map(Name::from);
    let mut counts = ConnectionCounts::default();
    counts.add_call(&web, &db, 1000.0);
    assert_eq!(counts.between(&web, &db), None);

    counts.begin_recording();
    counts.add_call(&web, &db, 50.0);
    let replica = (Tap::new(Some(web.clone()), db.clone()), Connections { opened: 30, unread: 5 });
    counts.add_connections(&[replica.clone(), replica]);
    assert_eq!(
        counts.between(&web, &db),
        Some(ConnectionCount { callee: db, opened: 50, calls: 50 })
    );
}
