//! A running service behind taps, as the system under test.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_agent::{Agent, Endpoint, Options, TapInfo, UPSTREAM_UNREACHABLE};
use seffer_learner::Learner;
use seffer_model::Model;
use seffer_proto::{Name, Status, Value};
use seffer_trace::Recording;
use tokio::runtime::Runtime;

use super::incident::{Incident, IncidentKind, describe};
use super::{Case, Limits, StopReason};
use crate::active_learning::{CallCounts, SystemUnderTest, count_calls};
use crate::channel::{CallResult, Channel, RequestHead, reach};
use crate::inputs::{InputSpace, TestCase};
use crate::setup::may_be_grpc;
use crate::stub::{Placement, Stubs};
use crate::{Error, Setup, grpc};

/// A call may end with one of these because a service has died.
const CRASH_STATUSES: [Status; 4] =
    [Status::UNAVAILABLE, Status::INTERNAL, Status::UNKNOWN, Status::CANCELLED];
/// A process that is dying may keep its port for a moment.
const DYING_TIME: Duration = Duration::from_millis(2);

/// Why exploring ends in the middle of a round.
pub(super) enum Abort {
    Stop(StopReason),
    Error(Error),
}

pub(super) struct LiveSystem<'a> {
    runtime: &'a Runtime,
    setup: Setup,
    space: Arc<InputSpace>,
    trace: &'a Path,
    limits: &'a Limits,
    pub(super) agent: Agent,
    stubs: Stubs,
    /// The connection to the tap of each workload.
    routes: Vec<(Channel, RequestHead)>,
    rng: Pcg64Mcg,
    /// How many requests have been answered.
    pub(super) answered: usize,
}

impl<'a> LiveSystem<'a> {
    pub(super) async fn start(
        runtime: &'a Runtime,
        mut setup: Setup,
        space: Arc<InputSpace>,
        trace: &'a Path,
        options: Options,
        limits: &'a Limits,
    ) -> Result<Self, Error> {
        let metadata = setup.client.metadata()?;
        for edge in &setup.edges {
            probe(edge).await?;
        }
        let stubs = Stubs::start(&mut setup, Placement::BehindTaps, None, limits.seed).await?;
        let entry_taps: Vec<usize> = setup.workloads.iter().filter_map(|w| w.tap).collect();
        for &tap in &entry_taps {
            // The calls of other clients would be mixed up with the chosen requests.
            setup.agent.listen_on_loopback(tap);
        }
        let agent = Agent::start(setup.agent.clone(), trace, options).await?;
        let taps = agent.summary().taps;
        let mut routes = Vec::new();
        for (workload, tap) in setup.workloads.iter().zip(entry_taps) {
            let address = taps[tap].listen.parse::<SocketAddr>();
            let address = address.map_err(|_| setup.error("a tap has no port"))?;
            let channel = Channel::connect(&Endpoint::from(address), &workload.method).await?;
            let head = channel.head(&workload.method, &metadata)?;
            routes.push((channel, head));
        }
        let rng = Pcg64Mcg::seed_from_u64(limits.seed);
        Ok(Self { runtime, setup, space, trace, limits, agent, stubs, routes, rng, answered: 0 })
    }

    /// Learns from the requests that were answered, and so leaves out one that caused an incident.
    pub(super) fn learn_answered(&self) -> Result<Model, Error> {
        let mut recording = self.recording()?;
        let mut requests = recording.calls.iter().filter(|call| call.caller.is_none());
        let end = requests.nth(self.answered).map_or(u64::MAX, |unanswered| unanswered.start);
        recording.calls.retain(|call| call.start < end);
        self.learn_from(recording)
    }

    fn learn_from(&self, recording: Recording) -> Result<Model, Error> {
        let mut learner = Learner::new(self.limits.seed).without_validation();
        learner.add(recording);
        Ok(learner.learn(|_, _| {})?)
    }

    fn recording(&self) -> Result<Recording, Error> {
        self.agent.settle_names();
        self.runtime.block_on(self.agent.flush());
        Ok(Recording::read(self.trace)?)
    }

    /// Sends the request of a saved `case`, while the stubs repeat its answers.
    pub(super) fn repeat(&self, case: &Case) -> Result<Option<(IncidentKind, Name)>, Error> {
        let entry = self.space.entries.iter().position(|(entry, _)| entry.method == case.method);
        let missing = || self.setup.error(&format!("no [[workload]] calls {}", case.method));
        let entry = entry.ok_or_else(missing)?;
        self.stubs.repeat(&case.answers);
        Ok(self.exchange(entry, case.request()))
    }

    /// Sends a request to the operation at the position `entry`, and says if that did any harm.
    fn exchange(&self, entry: usize, body: Bytes) -> Option<(IncidentKind, Name)> {
        let (channel, head) = &self.routes[entry];
        self.runtime.block_on(async {
            let result = channel.call(head, body, self.setup.client.timeout).await;
            self.diagnose(result, &self.space.entries[entry].0.component).await
        })
    }

    /// Tells from the `result` of a request to `callee` whether a component has crashed or hung.
    async fn diagnose(&self, result: CallResult, callee: &Name) -> Option<(IncidentKind, Name)> {
        if result.timed_out {
            return Some((IncidentKind::Hang, callee.clone()));
        }
        // The tap reports a lost connection even if the service was restarted at once.
        let was_dropped = result.was_cut_off || result.message.starts_with(UPSTREAM_UNREACHABLE);
        if was_dropped || CRASH_STATUSES.contains(&result.status) {
            tokio::time::sleep(DYING_TIME).await;
            for edge in &self.setup.edges {
                if probe(edge).await.is_err() {
                    return Some((IncidentKind::Crash, edge.callee.clone()));
                }
            }
        }
        was_dropped.then(|| (IncidentKind::Crash, callee.clone()))
    }
}

/// Fails unless the service behind a tap takes connections. A stub always does.
async fn probe(edge: &TapInfo) -> Result<(), Error> {
    match &edge.upstream {
        Some(service) if may_be_grpc(edge) => {
            reach(service, grpc::Connection::open(service)).await.map(drop)
        }
        Some(service) => reach(service, service.connect_without_tls()).await.map(drop),
        None => Ok(()),
    }
}

impl SystemUnderTest for LiveSystem<'_> {
    type Error = Abort;

    fn send(&mut self, case: &TestCase, request: Value) -> Result<(), Abort> {
        if self.limits.stop.load(Ordering::Relaxed) {
            return Err(Abort::Stop(StopReason::Interrupted));
        }
        let (operation, _) = &self.space.entries[case.entry];
        let body =
            self.setup.workloads[case.entry].encode(&self.setup.schema, &request, &mut self.rng);
        self.stubs.follow(self.space.clone(), case.clone());
        let Some((kind, component)) = self.exchange(case.entry, body.clone()) else {
            self.runtime.block_on(self.agent.wait_until_idle());
            self.answered += 1;
            return Ok(());
        };
        let description = format!("{} {}", operation.method, describe(&request));
        let case = Case::new(operation.method.clone(), &body, self.stubs.answers());
        Err(Abort::Stop(StopReason::Incident(Incident { kind, component, description, case })))
    }

    fn call_counts(&mut self) -> Result<CallCounts, Abort> {
        Ok(count_calls(&self.recording().map_err(Abort::Error)?.calls))
    }

    fn learn(&mut self) -> Result<Model, Abort> {
        self.recording().and_then(|recording| self.learn_from(recording)).map_err(Abort::Error)
    }
}
