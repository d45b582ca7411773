//! Stands in for the services that a component needs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::explore::strategy::{Probe, Terrain};
use crate::inputs::Draft;
use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_agent::Config;
use seffer_model::{Behaviour, Frame, Model};
use seffer_proto::{Name, Schema, Status, Value};
use tokio::task::JoinSet;

use crate::grpc::{self, Answer, Service};
use crate::setup::Replies;
use crate::{Error, Setup};

/// Running stubs. Dropping them ends them.
pub struct Stubs {
    _servers: JoinSet<()>,
    shared: Arc<Shared>,
    /// The name of each component, and the address of its stub.
    pub addresses: Vec<(Name, String)>,
}

/// Where stubs listen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At the `listen` address of their taps, which do not run.
    InPlaceOfTaps,
    /// On free loopback ports, to which their taps forward.
    BehindTaps,
}

struct Shared {
    schema: Arc<Schema>,
    replies: BTreeMap<Name, Replies>,
    model: Option<Model>,
    seed: u64,
    calls: AtomicU64,
    script: Mutex<Option<Script>>,
}

/// The answers that an exploration wants for the request that is running.
struct Script {
    terrain: Arc<Terrain>,
    probe: Probe,
    /// The calls of each method so far.
    calls: BTreeMap<Name, usize>,
}

struct Component {
    name: Name,
    shared: Arc<Shared>,
}

impl Stubs {
    /// Starts a stub for each tap that has `stub = true`, on the current tokio runtime. What no
    /// `[[stub]]` table gives is drawn from `model`, as far as that has the operation.
    ///
    /// # Errors
    /// If an address is taken.
    pub async fn start(
        setup: &mut Setup,
        place: Place,
        model: Option<Model>,
        seed: u64,
    ) -> Result<Self, Error> {
        let replies = setup
            .replies
            .iter()
            .map(|replies| (replies.stub.method.clone(), replies.clone()))
            .collect();
        let (calls, script) = Default::default();
        let shared =
            Arc::new(Shared { schema: setup.schema.clone(), replies, model, seed, calls, script });
        let (mut servers, mut addresses) = (JoinSet::new(), Vec::new());
        for (tap, edge) in
            setup.edges.iter().enumerate().filter(|(_, edge)| edge.upstream.is_none())
        {
            let acceptor = match place {
                Place::InPlaceOfTaps => setup.agent.listen(tap).await?,
                Place::BehindTaps => setup.agent.redirect(tap).await?,
            };
            addresses.push((edge.callee.clone(), acceptor.address().to_owned()));
            servers.spawn(grpc::serve(
                acceptor,
                Arc::new(Component { name: edge.callee.clone(), shared: shared.clone() }),
            ));
        }
        Ok(Self { _servers: servers, shared, addresses })
    }

    /// How many calls they have answered.
    pub fn calls(&self) -> u64 {
        self.shared.calls.load(Ordering::Relaxed)
    }

    /// Has them answer as `probe` says from now on.
    pub(crate) fn follow(&self, terrain: &Arc<Terrain>, probe: &Probe) {
        let script =
            Script { terrain: terrain.clone(), probe: probe.clone(), calls: BTreeMap::new() };
        *self.shared.script.lock().unwrap_or_else(PoisonError::into_inner) = Some(script);
    }
}

impl Setup {
    /// The config of its taps, for an agent.
    pub fn into_taps(self) -> Config {
        self.agent
    }
}

impl Component {
    /// Its own behaviour in the model, or else the only one for this method.
    fn behaviour(&self, method: &str) -> Option<(&Model, &Behaviour)> {
        let model = self.shared.model.as_ref()?;
        let all: Vec<_> =
            model.behaviours.iter().filter(|b| *b.operation.method == *method).collect();
        let own = all.iter().find(|behaviour| behaviour.operation.component == self.name);
        Some((model, own.or(all.first().filter(|_| all.len() == 1))?))
    }

    fn scripted(&self, method: &Name, request: &Value) -> Option<(Status, Value)> {
        let mut script = self.shared.script.lock().unwrap_or_else(PoisonError::into_inner);
        let Script { terrain, probe, calls } = script.as_mut()?;
        let calls = calls.entry(method.clone()).or_default();
        terrain.answer(probe, method, std::mem::replace(calls, *calls + 1), request)
    }
}

impl Service for Component {
    fn is_dialogue(&self, method: &str) -> bool {
        let schema = &self.shared.schema;
        schema
            .methods
            .get(method)
            .is_some_and(|m| schema.is_stream(&m.request) && schema.is_stream(&m.reply))
    }

    fn answer(&self, method: &str, messages: &[Bytes]) -> Answer {
        let Shared { schema, replies, seed, calls, .. } = &*self.shared;
        let (Some(shape), Some(Replies { stub, delay, has_fields })) =
            (schema.methods.get(method), replies.get(method))
        else {
            return Answer::failure(Status::UNIMPLEMENTED);
        };
        let mut rng =
            Pcg64Mcg::seed_from_u64(seed.rotate_left(32) ^ calls.fetch_add(1, Ordering::Relaxed));
        let request = schema
            .characterise_all(&shape.request, &Vec::from_iter(messages.iter().map(|m| &m[..])));
        let modelled = self
            .behaviour(method)
            .and_then(|(model, b)| model.perform(b, request.clone(), rng.random()).ok());
        let scripted = self.scripted(&stub.method, &request);
        let frame = Frame::new(Arc::new(request));
        let [for_delay, for_status, for_reply] = [(); 3].map(|()| Draft::new(rng.random()));

        let seconds = delay.as_ref().map(|delay| delay.draw(&for_delay, Some(&frame)).number());
        let seconds = seconds.or(modelled.as_ref().map(|run| run.seconds)).unwrap_or(0.0);
        let (status, reply) = scripted.unwrap_or_else(|| {
            let status = stub
                .status
                .as_ref()
                .map(|status| Status::from_scalar(&status.draw(&for_status, Some(&frame))));
            let status = status.or(modelled.as_ref().map(|run| run.status)).unwrap_or(Status::OK);
            let reply =
                modelled.map(|run| run.reply).filter(|reply| !has_fields && *reply != Value::Unset);
            (status, reply.unwrap_or_else(|| stub.reply.draw(&for_reply, Some(&frame))))
        });
        Answer {
            status,
            body: grpc::fill(schema, &shape.reply, &reply, &mut rng),
            delay: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        }
    }
}
