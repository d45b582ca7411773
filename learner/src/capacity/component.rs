//! Finds the limit and the pools of one component, and words the doubts about them.

use std::collections::BTreeMap;
use std::iter::zip;

use itertools::iproduct;
use seffer_model::units::percent;
use seffer_model::{Component, ConnectionPool};
use seffer_proto::{Name, OperationId};

use super::discipline::Discipline;
use super::limit::{self, Limit, Verdict};
use super::pool::Pool;
use super::timeline::{self, Timeline};
use super::visits::ComponentVisits;
use super::waits::AllWaits;
use super::{MIN_WAITED, mean};
use crate::execution::seconds;

/// If the time outside a worker is longer than these nanoseconds, it is work and not the network.
const MAX_NETWORK_LATENCY: u64 = 2_000_000;
/// A load is steady if the variance of the number of open executions is below this share of its
/// mean. Random arrivals give 1 or more.
const STEADY: f64 = 0.3;

pub(super) struct ComponentSearch<'a> {
    pub(super) component: Component,
    /// The operations that visits refer to by their positions.
    pub(super) operations: &'a [OperationId],
}

impl ComponentSearch<'_> {
    /// `cpu_seconds` has the CPU time of one execution of each operation, where that was read.
    pub(super) fn run(
        mut self,
        visits: &ComponentVisits,
        cpu_seconds: &[Option<f64>],
    ) -> (Component, AllWaits) {
        if visits.is_sampled {
            let doubt = "its calls were sampled, which hides queues, so no limit was looked for; \
                         record all calls for a minute";
            self.component.doubts.push(doubt.to_owned());
            return (self.component, AllWaits::default());
        }
        let timelines: Vec<Timeline> = visits.busiest().map(Timeline::new).collect();
        let verdict = Limit::find(&timelines, cpu_seconds);
        let is_unexplained = matches!(verdict, Verdict::Unexplained);
        let limit = match verdict {
            Verdict::Found(limit) if limit.discipline != Discipline::Workers => Some(limit),
            Verdict::Found(limit) if !self.is_rather_a_pool(&limit, visits, cpu_seconds) => {
                Some(limit)
            }
            _ => None,
        };
        let mut pools = self.pools(&timelines, limit.as_ref());
        pools.retain(|_, pool| limit.as_ref().is_none_or(|limit| !limit.implies(pool)));
        self.describe(&timelines, limit.as_ref(), &pools, is_unexplained);
        if let Some(limit) = &limit {
            self.add_doubts(limit, visits, &timelines, cpu_seconds);
        }
        let mut waits = AllWaits::default();
        if limit.is_some() || !pools.is_empty() {
            for timeline in visits.all().map(Timeline::new) {
                waits.add(&timeline, self.operations, limit.as_ref(), pools.values());
            }
        }
        (self.component, waits)
    }

    /// The pools that explain the waiting which `limit` leaves, by their callees.
    fn pools(&self, timelines: &[Timeline], limit: Option<&Limit>) -> BTreeMap<Name, Pool> {
        let mut callees: BTreeMap<&Name, Vec<u32>> = BTreeMap::new();
        for operation in timeline::called_operations(timelines) {
            let callee = &self.operations[operation as usize].component;
            if *callee != self.component.name {
                callees.entry(callee).or_default().push(operation);
            }
        }
        let lost: Vec<_> =
            timelines.iter().map(|timeline| limit::losses(limit, timeline)).collect();
        let find = |(callee, operations): (&Name, _)| {
            Some((callee.clone(), Pool::find(operations, timelines, &lost)?))
        };
        callees.into_iter().filter_map(find).collect()
    }

    /// Workers that spend nearly all their time in one callee look like connections to it. Work that
    /// is done before the wait tells the two apart; without any, this adds a doubt.
    fn is_rather_a_pool(
        &mut self,
        limit: &Limit,
        visits: &ComponentVisits,
        cpu_seconds: &[Option<f64>],
    ) -> bool {
        let mut timelines: Vec<Timeline> = visits.busiest().map(Timeline::new).collect();
        let mut pools = self.pools(&timelines, None);
        pools.retain(|_, pool| pool.size <= limit.size);
        let Some((callee, pool)) = pools.iter().find(|(_, pool)| pool.size == limit.size) else {
            // The wait for a smaller pool looks like one for workers too, so they must show without it.
            for (pool, timeline) in iproduct!(pools.values(), 0..timelines.len()) {
                let timeline = &mut timelines[timeline];
                for (interval, _) in pool.waits(timeline, &limit::losses(None, timeline)) {
                    timeline.intervals[interval].is_evidence = false;
                }
            }
            return !pools.is_empty()
                && !matches!(Limit::find(&timelines, cpu_seconds), Verdict::Found(_));
        };
        if limit.latency > MAX_NETWORK_LATENCY {
            return true;
        }
        if pool.is_always_busy() {
            self.component.doubts.push(format!(
                "its workers do little but call {callee}, so the limit of {} may be that of a \
                 connection pool",
                limit.size
            ));
        }
        false
    }

    fn add_doubts(
        &mut self,
        limit: &Limit,
        visits: &ComponentVisits,
        timelines: &[Timeline],
        cpu_seconds: &[Option<f64>],
    ) {
        let Component { name, core_share, doubts, .. } = &mut self.component;
        let is_own = |operation: u32| self.operations[operation as usize].component == *name;
        let has_readings =
            zip(0.., cpu_seconds).any(|(it, seconds)| seconds.is_some() && is_own(it));
        doubts.extend(limit.doubt());
        if let Some(share) = core_share.filter(|_| !has_readings) {
            doubts.push(format!(
                "about {} of its own time runs one at a time, which may be one core or a lock; \
                 record with `pid` or `cgroup` to tell",
                percent(share)
            ));
        }
        if limit.discipline != Discipline::Workers {
            return;
        }
        if visits.is_timed_by_callers {
            doubts.push(format!(
                "it has no spans of its own, so its limit of {} may be that of its callers' \
                 connection pools",
                limit.size
            ));
        }
        if timeline::called_operations(timelines).into_iter().any(is_own) {
            let doubt = "it calls itself, and such a call is taken to need no worker; if it does, \
                         there are more workers, and a high load may leave none for those calls";
            doubts.push(doubt.to_owned());
        }
    }

    fn describe(
        &mut self,
        timelines: &[Timeline],
        limit: Option<&Limit>,
        pools: &BTreeMap<Name, Pool>,
        is_unexplained: bool,
    ) {
        let component = &mut self.component;
        let mut crowds: Vec<u32> = timelines.iter().flat_map(Timeline::crowds).collect();
        crowds.sort_unstable();
        component.seen_at_once = Some(crowds.iter().nth_back(MIN_WAITED).map_or(1, |met| met + 1));
        if let Some(limit) = limit {
            if limit.discipline == Discipline::Workers {
                component.workers = Some(limit.size);
                component.latency = seconds(limit.latency);
            } else {
                component.cores = Some(limit.size);
                component.core_share = Some(limit.discipline.share()).filter(|share| *share < 1.0);
            }
        } else if pools.is_empty() && is_steady(&crowds) {
            component.doubts.push(format!(
                "it nearly always had about {} executions at a time, so any waiting is taken as \
                 own time; record with `seffer drive --rate`, whose load varies",
                crowds[crowds.len() / 2] + 1
            ));
        } else if pools.is_empty() && is_unexplained {
            let doubt = "it was slower when it had many executions, but no workers or cores explain \
                         that, so its times hold only near the recorded load; record at a lower \
                         rate, on a quiet machine";
            component.doubts.push(doubt.to_owned());
        }
        for (callee, pool) in pools {
            let latency = seconds(pool.latency);
            let described = ConnectionPool::new(callee.clone(), pool.size);
            component.pools.push(ConnectionPool { latency, ..described });
            if pool.waits_in_transit {
                component.doubts.push(format!(
                    "its calls wait on their way to {callee}, so the {} connections may be workers \
                     of {callee}",
                    pool.size
                ));
            }
        }
    }
}

/// Whether executions met others, and always about as many, as in a closed loop.
fn is_steady(crowds: &[u32]) -> bool {
    let usual = mean(crowds.iter().map(|&met| met.into()));
    let variance = mean(crowds.iter().map(|&met| (f64::from(met) - usual).powi(2)));
    crowds.len() >= MIN_WAITED && usual > 0.9 && variance < STEADY * usual
}
