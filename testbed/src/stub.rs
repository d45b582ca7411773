//! Stubs answer in place of the services that a component needs.
//!
//! A reply comes from the first of these that gives one: the test case that exploring is running,
//! the method's `[[stub]]` table, a model, the trace `replies`, and the default ranges of the reply's
//! fields.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_model::{Frame, Model, SimulatedCall};
use seffer_proto::{Label, Name, Schema, Shape, Status, Value};
use tokio::task::JoinSet;

use crate::explore::GivenAnswer;
use crate::grpc::{self, Reply};
use crate::inputs::{InputSpace, Sampler, StubSpec, TestCase};
use crate::serving::Answer;
use crate::setup::{is_bidirectional, may_be_grpc, routes};
use crate::{Error, Setup, http, lock};

/// Running stubs. They end when this is dropped.
pub struct Stubs {
    _servers: JoinSet<()>,
    shared: Arc<Shared>,
    /// The name of each stubbed component, with the address of its stub.
    pub addresses: Vec<(Name, String)>,
}

/// Where stubs listen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// At the `listen` addresses of their taps, which do not run.
    InPlaceOfTaps,
    /// On free loopback ports, to which their taps forward.
    BehindTaps,
}

struct Shared {
    schema: Arc<Schema>,
    specs: BTreeMap<Name, StubSpec>,
    model: Option<Model>,
    seed: u64,
    calls: AtomicU64,
    running_case: Mutex<Option<RunningCase>>,
    /// The answers of a saved case that are still to be repeated, by method.
    repeated: Mutex<BTreeMap<Name, VecDeque<GivenAnswer>>>,
}

/// The test case whose request exploring has sent last.
struct RunningCase {
    space: Arc<InputSpace>,
    case: TestCase,
    /// How often each stubbed method has been called during this request.
    calls: BTreeMap<usize, usize>,
    answers: Vec<GivenAnswer>,
}

struct Stub {
    component: Name,
    shared: Arc<Shared>,
}

impl Stubs {
    /// Starts a stub for each tap that has `stub = true`, on the current tokio runtime. Fails if an
    /// address is taken.
    pub async fn start(
        setup: &mut Setup,
        place: Placement,
        model: Option<Model>,
        seed: u64,
    ) -> Result<Self, Error> {
        let schema = setup.schema.clone();
        let specs = setup.stubs.iter().map(|spec| (spec.method.clone(), spec.clone())).collect();
        let (calls, running_case, repeated) = Default::default();
        let shared = Arc::new(Shared { schema, specs, model, seed, calls, running_case, repeated });
        let mut servers = JoinSet::new();
        let mut addresses = Vec::new();
        for (tap, edge) in setup.edges.iter().enumerate().filter(|(_, e)| e.upstream.is_none()) {
            let acceptor = match place {
                Placement::InPlaceOfTaps => setup.agent.listen(tap).await?,
                Placement::BehindTaps => setup.agent.redirect(tap).await?,
            };
            addresses.push((edge.callee.clone(), acceptor.address().to_owned()));
            let stub = Arc::new(Stub { component: edge.callee.clone(), shared: shared.clone() });
            if may_be_grpc(edge) {
                servers.spawn(grpc::serve(acceptor, stub));
            } else if http::routes(&setup.schema)
                .any(|(method, _)| routes::belongs_to(method, &edge.callee))
            {
                servers.spawn(http::serve(acceptor, stub));
            } else {
                let advice = "give it an `openapi` file, or name a trace of it in `shapes`";
                return Err(Error::Other(format!(
                    "{}: the stub for {} has no routes; {advice}",
                    edge.place, edge.callee
                )));
            }
        }
        Ok(Self { _servers: servers, shared, addresses })
    }

    /// How many calls the stubs have answered.
    pub fn calls(&self) -> u64 {
        self.shared.calls.load(Ordering::Relaxed)
    }

    /// Makes the stubs answer as `case` says from now on.
    pub(crate) fn follow(&self, space: Arc<InputSpace>, case: TestCase) {
        let (calls, answers) = Default::default();
        *lock(&self.shared.running_case) = Some(RunningCase { space, case, calls, answers });
    }

    /// The answers that the stubs have given since they began to follow a case.
    pub(crate) fn answers(&self) -> Vec<GivenAnswer> {
        lock(&self.shared.running_case)
            .as_ref()
            .map(|case| case.answers.clone())
            .unwrap_or_default()
    }

    /// Makes the next calls of each method get these `answers`, in their order.
    pub(crate) fn repeat(&self, answers: &[GivenAnswer]) {
        let mut repeated = lock(&self.shared.repeated);
        for answer in answers {
            repeated.entry(answer.method.clone()).or_default().push_back(answer.clone());
        }
    }
}

impl Stub {
    /// Runs this component's behaviour for `method`, or else the model's only behaviour for it.
    fn simulate(&self, method: &str, request: &Value, rng: &mut Pcg64Mcg) -> Option<SimulatedCall> {
        let model = self.shared.model.as_ref()?;
        let all =
            Vec::from_iter(model.behaviours.iter().filter(|b| *b.operation.method == *method));
        let behaviour = match all[..] {
            [only] => only,
            _ => all.iter().find(|behaviour| behaviour.operation.component == self.component)?,
        };
        model.simulate(behaviour, request.clone(), rng.random()).ok()
    }

    /// The answer that a saved case or the running test case has for this call. A new one gets `seed`.
    fn answer_of_case(&self, method: &str, request: &Value, seed: u64) -> Option<GivenAnswer> {
        if let Some(saved) =
            lock(&self.shared.repeated).get_mut(method).and_then(VecDeque::pop_front)
        {
            return Some(saved);
        }
        let mut running = lock(&self.shared.running_case);
        let RunningCase { space, case, calls, answers } = running.as_mut()?;
        let (status, reply) =
            space.reply(case, space.stub_of_method(method)?, calls, request, None);
        answers.push(GivenAnswer { method: method.into(), status, reply, seed });
        answers.last().cloned()
    }

    /// Draws the answer to a call of a method of the schema.
    fn answer(&self, method: &str, request: Value) -> Answer {
        let Shared { schema, specs, seed, calls, .. } = &*self.shared;
        let spec = &specs[method];
        let nth = calls.fetch_add(1, Ordering::Relaxed);
        let seed = seed.rotate_left(32) ^ nth;
        let of_case = self.answer_of_case(method, &request, seed);
        let mut rng = Pcg64Mcg::seed_from_u64(of_case.as_ref().map_or(seed, |given| given.seed));
        let simulated = self.simulate(method, &request, &mut rng);
        let frame = Frame::new(Arc::new(request));
        let [for_delay, for_status, for_reply] = [(); 3].map(|()| Sampler::uniform(rng.random()));

        let seconds = match &spec.delay {
            Some(delay) => delay.draw(&for_delay, &frame).number(),
            None => simulated.as_ref().map_or(0.0, |call| call.seconds),
        };
        let (status, reply) =
            of_case.map(|given| (given.status, given.reply)).unwrap_or_else(|| {
                let status = match &spec.status {
                    Some(status) => Status::from_scalar(&status.draw(&for_status, &frame)),
                    None => simulated.as_ref().map_or(Status::OK, |call| call.status),
                };
                match simulated {
                    Some(mut call) if !spec.has_fields && call.reply != Value::Unset => {
                        if !schema.explains_size(&spec.reply.message) {
                            let drawn = spec.reply.draw(&for_reply, Some(&frame));
                            complete(schema, &spec.reply.message, &mut call.reply, &drawn);
                        }
                        (status, call.reply)
                    }
                    _ => (status, spec.reply.draw(&for_reply, Some(&frame))),
                }
            });
        Answer {
            status,
            reply,
            delay: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
            rng,
        }
    }
}

/// Gives `message`, which has the type `name`, the fields that it must have but lacks, as `donor`
/// has them. A model leaves out what nothing depends on, but JSON has no default values.
fn complete(schema: &Schema, name: &str, message: &mut Value, donor: &Value) {
    let (Some(shape), Value::Message(message), Value::Message(donor)) =
        (schema.messages.get(name), message, donor)
    else {
        return;
    };
    for field in &shape.fields {
        let Some(theirs) = donor.field(&field.name) else { continue };
        let ours = message.fields.iter_mut().find(|(name, _)| *name == field.name);
        match (ours.map(|(_, value)| value), &field.shape, theirs) {
            (None, ..) if field.label == Label::Single => {
                message.fields.push((field.name.clone(), theirs.clone()));
            }
            (Some(Value::List(ours)), Shape::Message(inner), Value::List(theirs)) => {
                for (element, donor) in ours.items.iter_mut().zip(theirs.items.iter().cycle()) {
                    complete(schema, inner, element, donor);
                }
            }
            (Some(ours), Shape::Message(inner), _) => complete(schema, inner, ours, theirs),
            _ => {}
        }
    }
}

impl grpc::Service for Stub {
    fn is_bidirectional(&self, method: &str) -> bool {
        is_bidirectional(&self.shared.schema, method)
    }

    fn reply(&self, method: &str, messages: &[Bytes]) -> Reply {
        let schema = &self.shared.schema;
        let Some(types) = schema.methods.get(method) else {
            return Reply { status: Status::UNIMPLEMENTED, ..Reply::default() };
        };
        let messages: Vec<&[u8]> = messages.iter().map(Bytes::as_ref).collect();
        let request = schema.characterise_all(&types.request, &messages);
        let Answer { status, reply, delay, mut rng } = self.answer(method, request);
        let encoded =
            schema.encode_reply(&types.reply, &reply, &messages, &mut |content| rng.fill(content));
        Reply { status, body: grpc::join(&encoded), delay }
    }
}

impl http::Service for Stub {
    fn schema(&self) -> &Schema {
        &self.shared.schema
    }

    fn serves(&self, method: &str) -> bool {
        routes::belongs_to(method, &self.component)
    }

    fn answer(&self, method: &str, request: Value) -> Answer {
        Stub::answer(self, method, request)
    }
}
