//! A running service, as a subject for the learner.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::explore::strategy::{Probe, Subject, Tally, Terrain};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_agent::{Agent, Dialer, Options};
use seffer_learner::Learner;
use seffer_model::Model;
use seffer_proto::{Name, Status};
use seffer_trace::Recording;
use tokio::runtime::Runtime;

use super::incident::{Fault, Incident, describe};
use super::{Ending, Limits};
use crate::grpc::{self, Channel, Head};
use crate::stub::{Place, Stubs};
use crate::{Error, Setup};

/// Why exploring cannot go on.
pub(super) enum Halt {
    Early(Ending),
    Error(Error),
}

pub(super) struct Live<'a> {
    runtime: &'a Runtime,
    setup: Setup,
    terrain: Arc<Terrain>,
    trace: &'a Path,
    limits: &'a Limits,
    agent: Agent,
    stubs: Stubs,
    /// For each workload, the way through its tap.
    routes: Vec<(Channel, Head)>,
    rng: Pcg64Mcg,
    pub(super) requests: usize,
    /// How many of them were answered.
    answered: usize,
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl<'a> Live<'a> {
    pub(super) fn start(
        runtime: &'a Runtime,
        mut setup: Setup,
        terrain: Arc<Terrain>,
        trace: &'a Path,
        options: Options,
        limits: &'a Limits,
    ) -> Result<Self, Error> {
        runtime.block_on(async {
            let metadata = setup.client.metadata()?;
            for dialer in setup.edges.iter().filter_map(|edge| edge.upstream.as_ref()) {
                Channel::connect(dialer).await?;
            }
            let stubs = Stubs::start(&mut setup, Place::BehindTaps, None, limits.seed).await?;
            // Other callers would be mixed up with the chosen requests.
            let entries: Vec<usize> =
                setup.workloads.iter().filter_map(|workload| workload.tap).collect();
            entries.iter().for_each(|&tap| setup.agent.make_private(tap));
            let agent = Agent::start(setup.agent.clone(), trace, options).await?;
            let (taps, mut routes) = (agent.summary().taps, Vec::new());
            for (workload, tap) in setup.workloads.iter().zip(entries) {
                let address: SocketAddr =
                    taps[tap].listen.parse().map_err(|_| setup.fault("a tap has no port"))?;
                let channel = Channel::connect(&Dialer::from(address)).await?;
                let head = channel.head(&workload.method, &metadata)?;
                routes.push((channel, head));
            }
            let rng = Pcg64Mcg::seed_from_u64(limits.seed);
            Ok(Self {
                runtime,
                setup,
                terrain,
                trace,
                limits,
                agent,
                stubs,
                routes,
                rng,
                requests: 0,
                answered: 0,
            })
        })
    }

    /// The model of the requests that were answered.
    pub(super) fn model_so_far(&mut self) -> Option<Model> {
        let mut recording = self.recording().ok()?;
        let mut requests = recording.calls.iter().filter(|call| call.caller.is_none());
        let end = requests.nth(self.answered).map_or(u64::MAX, |fatal| fatal.start);
        recording.calls.retain(|call| call.start < end);
        self.model(recording).ok()
    }

    pub(super) fn stop(self) -> Result<(), Error> {
        self.runtime.block_on(self.agent.stop())?;
        Ok(())
    }

    fn recording(&self) -> Result<Recording, Error> {
        self.runtime.block_on(self.agent.flush());
        Ok(Recording::read(self.trace)?)
    }

    fn model(&self, recording: Recording) -> Result<Model, Error> {
        let mut learner = Learner::new(self.limits.seed).without_validation();
        learner.add(recording);
        Ok(learner.learn(|_, _| {})?)
    }

    /// The first real component that takes no connection.
    async fn missing(&self) -> Option<Name> {
        // A process that is dying may still have its port for a moment.
        tokio::time::sleep(Duration::from_millis(2)).await;
        for edge in &self.setup.edges {
            if let Some(dialer) = &edge.upstream
                && Channel::connect(dialer).await.is_err()
            {
                return Some(edge.callee.clone());
            }
        }
        None
    }
}

impl Subject for Live<'_> {
    type Error = Halt;

    fn send(&mut self, probe: &Probe) -> Result<(), Halt> {
        if self.limits.stop.load(Ordering::Relaxed) {
            return Err(Halt::Early(Ending::Stopped));
        }
        let (entry, request) = self.terrain.request(probe);
        let (workload, (channel, head)) = (&self.setup.workloads[entry], &self.routes[entry]);
        let body = grpc::fill(
            &self.setup.schema,
            self.setup.request_type(&workload.method),
            &request,
            &mut self.rng,
        );
        let own =
            || workload.tap.map_or_else(|| "".into(), |tap| self.setup.edges[tap].callee.clone());
        self.stubs.follow(&self.terrain, probe);
        self.requests += 1;
        let fault = self.runtime.block_on(async {
            let ending = channel.call(head, body.clone(), self.setup.client.timeout).await;
            match ending.status {
                _ if ending.timed_out => Some((Fault::Hung, own())),
                // The tap says so even if the service is restarted at once.
                _ if ending.message.starts_with(seffer_agent::LOST_UPSTREAM)
                    && self.missing().await.is_none() =>
                {
                    Some((Fault::Crashed, own()))
                }
                Status::UNAVAILABLE | Status::INTERNAL | Status::UNKNOWN | Status::CANCELLED
                    if let Some(component) = self.missing().await =>
                {
                    Some((Fault::Crashed, component))
                }
                _ => {
                    self.agent.rest().await;
                    None
                }
            }
        });
        let Some((fault, component)) = fault else {
            self.answered += 1;
            return Ok(());
        };
        let failure = self
            .terrain
            .failure(probe)
            .map(|(method, status)| format!(", while calls of {method} got {status}"));
        let description = describe(&request) + &failure.unwrap_or_default();
        let incident = Incident {
            fault,
            component,
            method: workload.method.clone(),
            description,
            body: body.to_vec(),
        };
        Err(Halt::Early(Ending::Incident(incident)))
    }

    fn tally(&mut self) -> Result<Tally, Halt> {
        let mut tally = Tally::new();
        for call in self.recording()?.calls {
            let status = call.status.unwrap_or(Status::UNKNOWN);
            *tally.entry((call.operation, status)).or_default() += 1;
        }
        Ok(tally)
    }

    fn learn(&mut self) -> Result<Model, Halt> {
        Ok(self.model(self.recording()?)?)
    }
}
