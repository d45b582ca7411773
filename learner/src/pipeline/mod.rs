//! Runs the stages in order, from recordings to a model.
//!
//! Recordings are attributed and sampled as they are added. Each [`operation`] is then learned
//! alone, on the [`workers`] of this process or in a [`shard`]. Joining the results finishes the
//! model.

mod operation;
mod shard;
mod workers;

use std::cmp::Reverse;
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use seffer_model::Model;
use seffer_proto::OperationId;
use seffer_trace::{Reader, Recording, TraceError};

pub use shard::{Shard, ShardError, Share};

use crate::attribution::{RecordingSource, TraceSource};
use crate::capacity::Limits;
use crate::features::Fitter;
use crate::hash::splitmix64;
use crate::sampling::{Observations, TraceSummary};
use crate::timing::CalleeTimes;
use crate::validation::check::{CheckResult, check};
use crate::{Explanations, LearnError};
use operation::{LearnedOperation, PartialModel};
use workers::Progress;

/// Keeps a bounded sample of recordings, and learns one model from it.
///
/// ```
/// use seffer_learner::Learner;
/// use seffer_trace::{Call, CallId, Recording};
/// use seffer_proto::OperationId;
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
    seed: u64,
    observations: Observations,
    is_validated: bool,
}

impl Learner {
    /// An empty learner. The same recordings and seed give the same model, on any machine.
    pub fn new(seed: u64) -> Self {
        Self { seed, observations: Observations::default(), is_validated: true }
    }

    /// Skips the comparison of the model's totals with the recorded ones. This is for calls that
    /// are no sample of any workload, such as those of an exploration.
    #[must_use]
    pub fn without_validation(self) -> Self {
        Self { is_validated: false, ..self }
    }

    /// Leaves out each operation that has one of these `parts` in its name, and all that its calls
    /// cause. The time of such a call counts as its caller's own.
    #[must_use]
    pub fn ignoring(mut self, parts: &[String]) -> Self {
        self.observations.ignored = parts.to_vec();
        self
    }

    /// Attributes the calls of one more recording.
    pub fn add(&mut self, recording: Recording) {
        let added = self.observations.add(&mut RecordingSource::new(recording), self.seed);
        added.expect("a recording in memory can be read");
    }

    /// Attributes the calls of one more trace, in memory that does not grow with its length.
    ///
    /// The trace is read several times. `progress` is told the pass, from 1, and its bytes so far.
    /// Afterwards `reader` has the trace's schema, taps and problems.
    ///
    /// # Errors
    /// If the file cannot be read, or is a pipe. The learner may then hold a part of it.
    pub fn read(
        &mut self,
        reader: &mut Reader,
        mut progress: impl FnMut(usize, u64),
    ) -> Result<TraceSummary, TraceError> {
        let contents =
            self.observations.add(&mut TraceSource::new(reader, &mut progress), self.seed)?;
        self.observations.has_unstated_sampling |= reader.has_unstated_sampling();
        self.observations.connections.add_connections(reader.connections());
        Ok(contents)
    }

    /// Learns every operation, on all cores. `progress` is told how many tables are fitted, and
    /// about how many there will be.
    ///
    /// # Errors
    /// If the recordings hold no execution.
    pub fn learn(self, progress: impl Fn(usize, usize) + Sync) -> Result<Model, LearnError> {
        Ok(self.explain(progress)?.0)
    }

    /// Like [`learn`](Self::learn), and also says how each operation's structure was chosen.
    ///
    /// # Errors
    /// As for [`learn`](Self::learn).
    pub fn explain(
        self,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<(Model, Explanations), LearnError> {
        workers::run(progress, |counters| self.learn_share(Share::WHOLE, counters)?.into_model())
    }

    /// Learns a share of the operations. Other processes learn the others from the same recordings,
    /// and [`Shard::merge`] gives the model that [`Self::learn`] would.
    ///
    /// # Errors
    /// If the recordings hold no execution.
    pub fn learn_shard(
        self,
        share: Share,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<Shard, LearnError> {
        let fingerprint = self.fingerprint();
        workers::run(progress, |counters| {
            Ok(Shard { share, fingerprint, learned: self.learn_share(share, counters)? })
        })
    }

    /// Compares the recordings with `model`. If something has changed, a model is learned from them
    /// to say what, and `progress` is told as by [`Self::learn`].
    ///
    /// # Errors
    /// If that model cannot be learned, or the recordings lack attributes that `model` reads.
    pub fn check(
        self,
        model: &Model,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<CheckResult, LearnError> {
        let Self { seed, observations, .. } = self;
        let relearn =
            |observations| Self { seed, observations, is_validated: false }.learn(progress);
        check(model, observations, seed, relearn)
    }

    /// A hash that tells other recordings, and other seeds, from these.
    fn fingerprint(&self) -> u64 {
        let words = self.observations.operations.iter().flat_map(|(operation, observed)| {
            let name = operation.to_string().into_bytes().into_iter().map(u64::from);
            name.chain([observed.known().seen, observed.totals().mean_seconds().to_bits()])
        });
        words.fold(self.seed, splitmix64)
    }

    fn learn_share(self, share: Share, progress: &Progress) -> Result<PartialModel, LearnError> {
        let Self { seed, mut observations, is_validated } = self;
        if observations.operations.is_empty() {
            return Err(LearnError::NoCalls);
        }
        let mut visits = std::mem::take(&mut observations.visits);
        if observations.has_unstated_sampling {
            visits.mark_sampled();
        }
        let limits = Limits::find(visits, &observations.cpu);
        let mut operations: Vec<_> =
            std::mem::take(&mut observations.operations).into_iter().collect();
        let mut callees = CalleeTimes::default();
        for (operation, observed) in operations.iter().filter(|(_, it)| !it.known().makes_calls) {
            let sample = observed.known().even.executions();
            callees.add(operation, observed.known().seen, sample.iter().map(|it| &**it));
        }
        // The shares take about equally long if they alternate in the order of the number of calls.
        operations.sort_by_cached_key(|(_, observed)| {
            let executions = observed.known().even.executions();
            Reverse(executions.iter().map(|e| 1 + e.children.len()).sum::<usize>())
        });
        let operations: Vec<_> = share.of(operations).collect();
        progress.operations_left.store(operations.len(), Ordering::Relaxed);
        let cpu = observations.cpu.demands();
        let learn = |(operation, observed): (OperationId, _)| {
            let mut fitter = Fitter::new(operation.to_string(), seed);
            fitter.fitted = progress.tables.clone();
            let cpu = cpu.get(&operation).cloned();
            let learned = LearnedOperation::new(
                &observations,
                (&limits, &callees),
                operation,
                observed,
                cpu,
                fitter,
                seed,
            );
            progress.operations_left.fetch_sub(1, Ordering::Relaxed);
            learned
        };
        let operations = operations.into_par_iter().map(learn).collect();
        let background = observations.background();
        let Observations { schema, ignored, .. } = observations;
        let components = limits.components;
        Ok(PartialModel { operations, schema, components, ignored, background, seed, is_validated })
    }
}
