//! The asynchronous runtime of the commands that use sockets.

/// Runs `work` on this thread alone. That takes the least CPU per call, and leaves the other cores
/// to the services.
pub(crate) fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
