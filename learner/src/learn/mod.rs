//! From recordings to a model.

mod piece;
mod shard;
mod validate;
mod workers;

use std::cmp::Reverse;
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use seffer_model::{Model, ModelError};
use seffer_trace::Reader;
use seffer_trace::{Recording, TraceError};

pub use shard::{Shard, ShardError, Share};

use crate::attribution::{RecordingSource, TraceSource};
use crate::execution::scramble;
use crate::observations::{Contents, Observations};
use crate::tables::Fitter;
use piece::{Piece, Pieces};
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
    pub(crate) seed: u64,
    pub(crate) observations: Observations,
    is_validated: bool,
}

/// Why there is no model.
#[derive(Debug, thiserror::Error)]
pub enum LearnError {
    /// Nothing was recorded but health checks and unfinished calls.
    #[error(
        "there is no finished call to learn from, other than probes; send requests while recording"
    )]
    NoCalls,
    /// A model reads attributes of spans that the recordings do not have.
    #[error("the model depends on {}, which no span in the traces has; import or collect with the same --attribute flags", .0.join(", "))]
    Attributes(Vec<String>),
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
        Self { seed, observations: Observations::default(), is_validated: true }
    }

    /// For calls that are no sample of any workload, as those of an exploration: the model's totals
    /// are not compared with the recorded ones.
    #[must_use]
    pub fn without_validation(self) -> Self {
        Self { is_validated: false, ..self }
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
    ) -> Result<Contents, TraceError> {
        let contents =
            self.observations.add(&mut TraceSource::new(reader, &mut progress), self.seed)?;
        self.observations.has_unstated_sampling |= reader.has_unstated_sampling();
        Ok(contents)
    }

    /// Learns every operation, on all cores. `progress` is told how many tables are fitted, and
    /// about how many there will be.
    ///
    /// # Errors
    /// If the recordings hold no execution.
    pub fn learn(self, progress: impl Fn(usize, usize) + Sync) -> Result<Model, LearnError> {
        workers::run(progress, |counters| self.pieces(Share::WHOLE, counters)?.into_model())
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
            Ok(Shard::new(share, fingerprint, self.pieces(share, counters)?))
        })
    }

    /// Tells other recordings, and other seeds, from these.
    fn fingerprint(&self) -> u64 {
        let figures = self.observations.operations.iter().flat_map(|(operation, seen)| {
            let name = operation.to_string().into_bytes().into_iter().map(u64::from);
            name.chain([seen.known().seen, seen.totals().mean_seconds().to_bits()])
        });
        figures.fold(self.seed, scramble)
    }

    fn pieces(self, share: Share, progress: &Progress) -> Result<Pieces, LearnError> {
        let Self { seed, mut observations, is_validated } = self;
        if observations.operations.is_empty() {
            return Err(LearnError::NoCalls);
        }
        let mut operations = Vec::from_iter(std::mem::take(&mut observations.operations));
        // Dealt out by their calls, the shares take about equally long.
        operations.sort_by_cached_key(|(_, seen)| {
            Reverse(
                seen.known().even.executions().iter().map(|e| 1 + e.children.len()).sum::<usize>(),
            )
        });
        let operations = Vec::from_iter(share.of(operations));
        progress.operations_left.store(operations.len(), Ordering::Relaxed);
        let cpu = observations.cpu.demands();
        let pieces = operations.into_par_iter().map(|(operation, seen)| {
            let mut fitter = Fitter::new(operation.to_string(), seed);
            fitter.fitted = progress.tables.clone();
            let cpu = cpu.get(&operation).cloned();
            let piece = Piece::learn(&observations, operation, seen, cpu, fitter, seed);
            progress.operations_left.fetch_sub(1, Ordering::Relaxed);
            piece
        });
        let (pieces, background) = (pieces.collect(), observations.background());
        Ok(Pieces { pieces, schema: observations.schema, background, seed, is_validated })
    }
}
