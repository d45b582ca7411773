//! From recordings to a model.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use seffer_model::{Behaviour, Model, ModelError};
use seffer_proto::{OperationId, Recording, Schema};

use crate::audit::{Traffic, audit};
use crate::execution::seconds;
use crate::finish::{Draft, Needs, recorded_requests};
use crate::observations::{Observations, Seen};
use crate::sample::sample;
use crate::structure::search;
use crate::tables::Fitter;

/// With fewer executions than this whose calls are known, guesses about more are the better basis.
const TOO_FEW: usize = 10;
/// The search recurses once per step of a behaviour.
const STACK_BYTES: usize = 256 << 20;

type Progress<'a> = dyn Fn(usize, usize) + Sync + 'a;

/// Collects recordings, and learns one model from them.
///
/// ```
/// use seffer_learner::Learner;
/// use seffer_proto::{Call, CallId, OperationId, Recording};
///
/// let ping = OperationId::new("Server", "net.Echo/Ping");
/// let mut recording = Recording::default();
/// recording.calls.push(Call::new(CallId(1), ping.clone(), 0, 2_000_000));
///
/// let mut learner = Learner::new(1);
/// learner.add(recording);
/// let model = learner.learn(|_done, _of| {})?;
/// assert_eq!(model.behaviour(&ping).map(|ping| ping.mean_seconds), Some(0.002));
/// # Ok::<(), seffer_learner::LearnError>(())
/// ```
pub struct Learner {
    pub(crate) seed: u64,
    pub(crate) observations: Observations,
}

/// Why there is no model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LearnError {
    /// Nothing was recorded but health checks and unfinished calls.
    #[error(
        "there is no finished call to learn from; send requests through the taps while recording"
    )]
    NoCalls,
    /// The system would not start the worker threads.
    #[error("cannot start threads: {0}")]
    Threads(String),
    /// The recordings disagree on a type, or the learner is at fault.
    #[error(
        "the learned model is inconsistent; were the traces recorded with different schemas? {0}"
    )]
    Inconsistent(#[from] ModelError),
}

impl Learner {
    /// The same recordings and seed give the same model, on any machine.
    pub fn new(seed: u64) -> Self {
        Self { seed, observations: Observations::default() }
    }

    /// Attributes the calls of one more recording.
    pub fn add(&mut self, recording: Recording) {
        self.observations.add(recording);
    }

    /// Learns every operation, on all cores. `progress` is told how many are done, of how many.
    ///
    /// # Errors
    /// If the recordings hold no execution.
    pub fn learn(self, progress: impl Fn(usize, usize) + Sync) -> Result<Model, LearnError> {
        self.learn_in_pool(&progress)
    }

    fn learn_in_pool(self, progress: &Progress) -> Result<Model, LearnError> {
        if self.observations.operations.is_empty() {
            return Err(LearnError::NoCalls);
        }
        let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        let pool = pool.map_err(|error| LearnError::Threads(error.to_string()))?;
        pool.install(|| self.learn_all(progress))
    }

    fn learn_all(self, progress: &Progress) -> Result<Model, LearnError> {
        let Self { seed, mut observations } = self;
        let mut operations = std::mem::take(&mut observations.operations);
        let mut traffic = Traffic::default();
        for (operation, seen) in &mut operations {
            traffic.caused.insert(operation.clone(), seen.caused);
            if !seen.from_outside.is_empty() {
                traffic.requests.insert(operation.clone(), std::mem::take(&mut seen.from_outside));
            }
        }
        let (schema, total, done) = (&observations.schema, operations.len(), AtomicUsize::new(0));
        let cpu_shares = observations.cpu.shares();
        progress(0, total);
        let drafts = operations.into_par_iter().map(|(operation, seen)| {
            let from_outside = traffic.requests.get(&operation).map_or(0, Vec::len);
            let mut draft = draft(schema, operation, seen, seed);
            draft.behaviour.outside_rate = observations.rate(from_outside as u64);
            draft.behaviour.cpu_share = cpu_shares.get(&draft.behaviour.operation).copied();
            let Behaviour { operation, warnings, .. } = &mut draft.behaviour;
            for (_, stray) in observations.strays.iter().filter(|(of, _)| of == operation) {
                warnings.push(format!(
                    "calls of {} never carry `baggage`, though other calls do, so time alone \
                     places them; if no request causes them, list the method in `background`",
                    stray.method
                ));
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            draft
        });
        let drafts: Vec<Draft> = drafts.collect();
        let needs = Needs::of(schema, drafts.iter().map(|draft| &draft.behaviour));
        let behaviours = drafts.into_par_iter().map(|draft| draft.finish(schema, &needs)).collect();

        let mut model = Model::new(schema.clone(), behaviours);
        model.background = observations.background();
        model.validate()?;
        audit(&mut model, &traffic, seed);
        Ok(model)
    }
}

fn draft(schema: &Schema, operation: OperationId, seen: Seen, seed: u64) -> Draft {
    let Seen { sure, mut doubtful, unprompted, .. } = seen;
    let mut executions = if sure.is_empty() { unprompted } else { sure };
    let requests =
        recorded_requests(schema, &operation, executions.iter().chain(&doubtful).collect(), seed);
    let guessed = executions.len() < TOO_FEW && executions.len() < doubtful.len();
    if guessed {
        executions.append(&mut doubtful);
    }
    let count = executions.len();
    let total_time: f64 = executions.iter().map(|e| seconds(e.call.end - e.call.start)).sum();
    let makes_calls = executions.iter().any(|execution| !execution.children.is_empty());

    let mut fitter = Fitter::new(operation.to_string(), seed);
    let nodes = search(schema, &sample(executions, seed), &mut fitter, guessed);
    let mut draft = Draft::new(schema, operation, nodes, requests, fitter);
    let behaviour = &mut draft.behaviour;
    (behaviour.executions, behaviour.left_out) = (count as u64, doubtful.len() as u64);
    behaviour.mean_seconds = total_time / count as f64;
    if guessed && makes_calls {
        behaviour.warnings.push(
            "unreliable: nearly all executions overlap others without context, so their calls are \
             guessed; record with one_at_a_time, or have the service hand on `baggage`"
                .to_owned(),
        );
    }
    draft
}
