//! Raises the limit on open files. A tap needs two per caller, and the usual soft limit is 1,024.

use std::sync::OnceLock;

/// The soft and the hard limit that the process was started with.
static ORIGINAL: OnceLock<(u64, u64)> = OnceLock::new();

/// Raises the soft limit to the hard one, as far as the system allows.
pub(crate) fn raise_limit() {
    #[cfg(unix)]
    if let Ok(limits) = rlimit::Resource::NOFILE.get() {
        ORIGINAL.get_or_init(|| limits);
    }
    let _ = rlimit::increase_nofile_limit(u64::MAX);
}

/// Starts a child under the original limit. Programs that use `select` break under a higher one.
pub(crate) fn with_original_limit<T>(spawn: impl FnOnce() -> T) -> T {
    #[cfg(unix)]
    if let Some(&(soft, hard)) = ORIGINAL.get() {
        let _ = rlimit::Resource::NOFILE.set(soft, hard);
    }
    let spawned = spawn();
    raise_limit();
    spawned
}
