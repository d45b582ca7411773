//! Models a live component in isolation: starts taps and stubs, and sends what the learner asks for.

mod incident;
mod live;
pub mod strategy;

use std::path::Path;
use std::sync::Arc;

use crate::explore::strategy::{Exploration, Terrain};
use seffer_agent::Options;
use seffer_model::{Action, Doubt, Expr, Model, Topic};
use seffer_proto::{Name, OperationId, Shape, Status};
use tokio::runtime::Runtime;

pub use incident::{Fault, Incident};

use crate::{Error, Setup};
use live::{Halt, Live};

/// How far to go.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The most requests.
    pub calls: usize,
    /// Seeds the requests and the learner.
    pub seed: u64,
    /// Ends the run after the current request, once it is set.
    pub stop: Arc<std::sync::atomic::AtomicBool>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { calls: 500, seed: 1, stop: Arc::default() }
    }
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome {
    /// None if no request was answered.
    pub model: Option<Model>,
    /// How many were sent.
    pub requests: usize,
    /// Why no more were.
    pub ending: Ending,
}

/// Why no more requests were sent.
#[derive(Debug)]
pub enum Ending {
    /// The model had stopped changing.
    Settled,
    /// The limit was reached.
    Spent,
    /// The caller asked for it.
    Stopped,
    /// The service crashed or hung.
    Incident(Incident),
}

/// Explores the workloads of `setup`, and records to `trace`. Taps and stubs run on `runtime`,
/// which needs threads of its own. `progress` is told of each round.
///
/// # Errors
/// If the config lacks something, a service cannot be reached, or the trace cannot be written.
pub fn run(
    runtime: &Runtime,
    mut setup: Setup,
    trace: &Path,
    options: Options,
    limits: &Limits,
    progress: impl FnMut(&Exploration),
) -> Result<Outcome, Error> {
    let terrain = Arc::new(terrain(&setup)?);
    keep_listed_text(&mut setup)?;
    let free = setup.replies.iter().filter(|replies| replies.stub.status.is_none());
    let (free, stubbed): (Vec<_>, _) =
        (free.map(|replies| replies.stub.method.clone()).collect(), stubbed(&setup));
    let mut live = Live::start(runtime, setup, terrain.clone(), trace, options, limits)?;
    let explored =
        crate::explore::strategy::explore(&terrain, &mut live, limits.calls, limits.seed, progress);
    let (requests, (model, ending)) = (
        live.requests,
        match explored {
            Ok(Exploration { model, is_settled: true, .. }) => (Some(model), Ending::Settled),
            Ok(Exploration { model, .. }) => (Some(model), Ending::Spent),
            Err(Halt::Early(ending)) => (live.model_so_far(), ending),
            Err(Halt::Error(error)) => return Err(error),
        },
    );
    live.stop()?;
    Ok(Outcome { model: model.map(|model| mark_stubs(model, &stubbed, &free)), requests, ending })
}

fn stubbed(setup: &Setup) -> Vec<Name> {
    setup
        .edges
        .iter()
        .filter(|edge| edge.upstream.is_none())
        .map(|edge| edge.callee.clone())
        .collect()
}

fn terrain(setup: &Setup) -> Result<Terrain, Error> {
    setup.need_workloads()?;
    let entries = setup.workloads.iter().map(|workload| {
        let cause = match workload.tap.map(|tap| &setup.edges[tap]) {
            _ if workload.replayed.is_some() => {
                "exploring makes its own requests; give `fields` in place of `requests`"
            }
            None => "there is no tap to send this to; add a [[tap]] without a `caller`",
            Some(edge) if edge.upstream.is_none() => {
                "the tap without a `caller` is a stub, so there is nothing to explore"
            }
            Some(edge) => {
                return Ok((
                    OperationId::new(edge.callee.clone(), workload.method.clone()),
                    workload.space.clone(),
                ));
            }
        };
        Err(Error::Input(format!("{}: {cause}", workload.place)))
    });
    let stubs = setup.replies.iter().map(|replies| replies.stub.clone()).collect();
    Terrain::new(entries.collect::<Result<_, _>>()?, stubs, stubbed(setup))
        .ok_or_else(|| setup.fault("there is no workload"))
}

/// Records the strings whose values the config lists, so that a guard on one can be found. A type
/// that a real service may answer with is left alone: its text is not the config's.
fn keep_listed_text(setup: &mut Setup) -> Result<(), Error> {
    let (original, mut schema) = (&setup.schema, seffer_proto::Schema::clone(&setup.schema));
    let is_isolated =
        setup.edges.iter().all(|edge| edge.caller.is_none() || edge.upstream.is_none());
    let is_real = |method: &Name| {
        !is_isolated || setup.workloads.iter().any(|workload| workload.method == *method)
    };
    let mut answered: Vec<&Name> =
        original.methods.iter().filter(|(name, _)| is_real(name)).map(|(_, m)| &m.reply).collect();
    let mut next = 0;
    while let Some(name) = answered.get(next).copied() {
        for field in original.messages.get(name).into_iter().flat_map(|shape| &shape.fields) {
            if let Shape::Message(inner) = &field.shape
                && !answered.contains(&inner)
            {
                answered.push(inner);
            }
        }
        next += 1;
    }
    let spaces = setup
        .workloads
        .iter()
        .map(|w| &w.space)
        .chain(setup.replies.iter().filter(|r| r.has_fields).map(|r| &r.stub.reply));
    for field in spaces.flat_map(|space| space.spelt_out(original)) {
        if field
            .rsplit_once('.')
            .is_some_and(|(owner, _)| answered.iter().all(|name| ***name != *owner))
        {
            schema.keep_text(&field).map_err(|error| Error::Input(error.to_string()))?;
        }
    }
    Ok(setup.agent.set_schema(schema)?)
}

/// Says which behaviours are a stub's, and takes the errors that were only tried out of those whose
/// status is `free`.
fn mark_stubs(mut model: Model, stubbed: &[Name], free: &[Name]) -> Model {
    for behaviour in
        model.behaviours.iter_mut().filter(|b| stubbed.contains(&b.operation.component))
    {
        let is_free = free.contains(&behaviour.operation.method);
        behaviour.visit_mut(&mut |step| {
            if let (true, Action::Return { status, .. }) = (is_free, &mut step.action) {
                *status = Expr::from(Status::OK).into();
            }
        });
        let text = "a stub answered, so these replies and times are not the real service's";
        behaviour.doubts = vec![Doubt::new(Topic::Steps, text)];
    }
    model
}
