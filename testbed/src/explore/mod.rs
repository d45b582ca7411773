//! Models a live component in isolation. This starts its taps and stubs, and sends it the requests
//! that [`active_learning`] asks for.

mod case;
mod incident;
mod live;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use seffer_agent::Options;
use seffer_model::{Action, Doubt, Expr, Model, Topic};
use seffer_proto::{Name, OperationId, Shape, Status};
use tokio::runtime::Runtime;

pub use case::Case;
pub(crate) use case::GivenAnswer;
pub use incident::{Incident, IncidentKind};

use crate::active_learning::{self, Exploration};
use crate::inputs::InputSpace;
use crate::setup::routes::belongs_to;
use crate::{Error, Setup, http};
use live::{Abort, LiveSystem};

/// How far an exploration goes.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The most requests that are sent.
    pub requests: usize,
    /// Seeds the requests and the learner.
    pub seed: u64,
    /// Once this is set, the exploration ends after the current request.
    pub stop: Arc<AtomicBool>,
}

/// The result of an exploration.
#[derive(Debug)]
pub struct Outcome {
    /// There is no model if no request was answered.
    pub model: Option<Model>,
    /// How many requests were sent.
    pub requests: usize,
    /// Why no more were sent.
    pub reason: StopReason,
}

/// Why an exploration ended.
#[derive(Debug)]
pub enum StopReason {
    /// The model had stopped changing.
    Converged,
    /// The limit on requests was reached.
    BudgetSpent,
    /// The caller set [`Limits::stop`].
    Interrupted,
    /// A service crashed or hung.
    Incident(Incident),
}

/// Explores the workloads of `setup`, and records the calls to `trace`. Taps and stubs run on
/// `runtime`, which needs threads of its own. `progress` is called after each round.
pub fn run(
    runtime: &Runtime,
    mut setup: Setup,
    trace: &Path,
    options: Options,
    limits: &Limits,
    progress: impl FnMut(&Exploration),
) -> Result<Outcome, Error> {
    let space = Arc::new(input_space(&setup)?);
    keep_listed_text(&mut setup)?;
    keep_listed_http_text(&mut setup);
    let start = LiveSystem::start(runtime, setup, space.clone(), trace, options, limits);
    let mut system = runtime.block_on(start)?;
    let result =
        active_learning::explore(&space, &mut system, limits.requests, limits.seed, progress);
    let (mut model, reason) = match result {
        Ok(last) if last.has_converged => (Some(last.model), StopReason::Converged),
        Ok(last) => (Some(last.model), StopReason::BudgetSpent),
        Err(Abort::Stop(reason)) => (system.learn_answered().ok(), reason),
        Err(Abort::Error(error)) => return Err(error),
    };
    let requests = system.answered + usize::from(matches!(reason, StopReason::Incident(_)));
    runtime.block_on(system.agent.stop())?;
    if let Some(model) = &mut model {
        mark_stubs(model, &space);
    }
    Ok(Outcome { model, requests, reason })
}

/// Repeats a saved `case` with the taps and stubs of `setup`, and records its calls to `trace`.
/// Returns what happened to which component, if the case did harm again.
pub fn repeat(
    runtime: &Runtime,
    setup: Setup,
    trace: &Path,
    options: Options,
    case: &Case,
) -> Result<Option<(IncidentKind, Name)>, Error> {
    let space = Arc::new(input_space(&setup)?);
    let limits = Limits { requests: 1, seed: 1, stop: Arc::default() };
    let system =
        runtime.block_on(LiveSystem::start(runtime, setup, space, trace, options, &limits))?;
    let incident = system.repeat(case)?;
    runtime.block_on(system.agent.stop())?;
    Ok(incident)
}

fn input_space(setup: &Setup) -> Result<InputSpace, Error> {
    setup.require_workloads()?;
    let mut entries = Vec::new();
    for workload in &setup.workloads {
        let cause = match workload.tap.map(|tap| &setup.edges[tap]) {
            _ if workload.replayed.is_some() => {
                "exploring makes its own requests; give `fields` in place of `requests`"
            }
            None => "there is no tap to send this to; add a [[tap]] without a `caller`",
            Some(edge) if edge.upstream.is_none() => {
                "the tap without a `caller` is a stub, so there is nothing to explore"
            }
            Some(edge) => {
                let operation = OperationId::new(edge.callee.clone(), workload.method.clone());
                entries.push((operation, workload.space.clone()));
                continue;
            }
        };
        return Err(workload.error(cause));
    }
    let stubbed = setup.edges.iter().filter(|edge| edge.upstream.is_none());
    let stubbed = stubbed.map(|edge| edge.callee.clone()).collect();
    Ok(InputSpace::new(entries, setup.stubs.clone(), stubbed))
}

/// Has the taps record the strings whose values the config lists, so that a guard on one of them
/// can be found. A type that a real service may reply with is left out, as its text may be private.
fn keep_listed_text(setup: &mut Setup) -> Result<(), Error> {
    let (mut schema, _) = http::split(&setup.schema);
    let real_replies = real_reply_types(setup);
    let requests = setup.workloads.iter().map(|workload| &workload.space);
    let replies = setup.stubs.iter().filter(|stub| stub.has_fields).map(|stub| &stub.reply);
    for (name, adapted) in requests.chain(replies).flat_map(|space| &space.schema.messages) {
        for (old, new) in setup.schema.messages[name].fields.iter().zip(&adapted.fields) {
            let is_listed = old.shape == Shape::Text && new.shape == Shape::KeptText;
            if is_listed && !adapted.attributes && !old.dropped && !real_replies.contains(name) {
                let kept = schema.keep_text(&format!("{name}.{}", old.name));
                kept.map_err(|error| Error::Other(error.to_string()))?;
            }
        }
    }
    Ok(setup.agent.set_schema(schema)?)
}

/// Does the same for HTTP, where the cases of an `enum` are text too. A field is named by its path
/// alone, so one is left out if a real service may reply with that path.
fn keep_listed_http_text(setup: &mut Setup) {
    let is_real = |method: &str| {
        setup.edges.iter().any(|edge| edge.upstream.is_some() && belongs_to(method, &edge.callee))
    };
    let real = setup.schema.methods.iter().filter(|(method, _)| is_real(method));
    let real_replies = Vec::from_iter(real.map(|(_, types)| &types.reply));
    let requests = setup.workloads.iter().map(|workload| &workload.space);
    let replies = setup.stubs.iter().filter(|stub| !is_real(&stub.method)).map(|stub| &stub.reply);
    for space in requests.chain(replies).filter(|space| !setup.schema.explains_size(&space.message))
    {
        for path in space.listed_texts() {
            if real_replies
                .iter()
                .all(|reply| setup.schema.field_at(reply, path.segments()).is_none())
            {
                setup.agent.keep_http_text(path.to_string());
            }
        }
    }
}

/// The message types that may occur anywhere in the reply of a service that is no stub.
fn real_reply_types(setup: &Setup) -> BTreeSet<&Name> {
    let is_isolated = setup.edges.iter().all(|e| e.caller.is_none() || e.upstream.is_none());
    let is_entry = |method: &Name| setup.workloads.iter().any(|w| w.method == *method);
    let real = setup.schema.methods.iter().filter(|(method, _)| !is_isolated || is_entry(method));
    let mut pending: Vec<&Name> = real.map(|(_, types)| &types.reply).collect();
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            for field in setup.schema.messages.get(name).into_iter().flat_map(|m| &m.fields) {
                if let Shape::Message(inner) = &field.shape {
                    pending.push(inner);
                }
            }
        }
    }
    found
}

/// Marks the behaviours of the stubs as made up, and takes the injected faults out of them.
fn mark_stubs(model: &mut Model, space: &InputSpace) {
    for behaviour in &mut model.behaviours {
        if !space.stubbed.contains(&behaviour.operation.component) {
            continue;
        }
        let stub = space.stub_of(&behaviour.operation);
        if stub.is_some_and(|stub| space.stubs[stub].status.is_none()) {
            behaviour.visit_mut(&mut |step| {
                if let Action::Return { status, .. } = &mut step.action {
                    *status = Expr::from(Status::OK).into();
                }
            });
        }
        let text = "a stub answered, so these replies and times are not the real service's";
        behaviour.doubts = vec![Doubt::new(Topic::Steps, text)];
    }
}
