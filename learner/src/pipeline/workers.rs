//! The threads that learn, and their progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::LearnError;

/// The search recurses once per step of a behaviour.
const STACK_BYTES: usize = 256 << 20;
/// An unfinished operation is expected to have this many tables left to fit.
const TABLES_LEFT: usize = 25;
/// How often progress is reported.
const TICK: Duration = Duration::from_millis(100);

/// How far learning has come.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) tables: Arc<AtomicUsize>,
    pub(super) operations_left: AtomicUsize,
}

/// Runs `work` on all cores. Meanwhile this thread tells `progress` how many tables are fitted, and
/// about how many there will be.
pub(super) fn run<T: Send>(
    progress: impl Fn(usize, usize),
    work: impl FnOnce(&Progress) -> Result<T, LearnError> + Send,
) -> Result<T, LearnError> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| LearnError::Threads(error.to_string()))?;
    let counters = &Progress::default();
    let (sender, receiver) = mpsc::channel();
    let report = || {
        let done = counters.tables.load(Ordering::Relaxed);
        progress(done, done + TABLES_LEFT * counters.operations_left.load(Ordering::Relaxed));
    };
    let outcome = pool.in_place_scope(|scope| {
        scope.spawn(move |_| _ = sender.send(work(counters)));
        loop {
            report();
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => break outcome,
            }
        }
    });
    report();
    outcome.expect("the scope passes a panic on")
}
