//! Temporary files and folders. A global registry lets a signal handler remove them, since no
//! destructor runs when a signal ends the process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished [`AtomicFile`](crate::AtomicFile) and every [`TemporaryFolder`], just before
/// the process exits. Other threads cannot create or rename one while the result is alive.
#[must_use]
pub fn remove_temporaries() -> impl Sized {
    let paths = paths();
    for path in paths.iter() {
        remove(path);
    }
    paths
}

fn remove(path: &Path) {
    let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

/// A path that is removed when this is dropped.
pub(crate) struct Temporary(PathBuf);

impl Temporary {
    /// Registers the path that `make` creates. The registry is locked meanwhile, so that
    /// [`remove_temporaries`] cannot miss the path.
    pub(crate) fn new<T>(make: impl FnOnce() -> io::Result<(T, PathBuf)>) -> io::Result<(T, Self)> {
        let mut paths = paths();
        let (made, path) = make()?;
        paths.insert(path.clone());
        Ok((made, Self(path)))
    }

    pub(crate) fn rename(self, to: &Path) -> io::Result<()> {
        let mut paths = paths();
        fs::rename(&self.0, to)?;
        paths.remove(&self.0);
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut paths = paths();
        if paths.remove(&self.0) {
            remove(&self.0);
        }
    }
}

/// A temporary folder, which is removed with its content when this is dropped.
pub struct TemporaryFolder(Temporary);

impl TemporaryFolder {
    /// Creates a folder in the system's folder for temporary files.
    pub fn new() -> io::Result<Self> {
        Temporary::new(|| Ok(((), tempfile::tempdir()?.keep()))).map(|((), folder)| Self(folder))
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.0.0
    }
}
