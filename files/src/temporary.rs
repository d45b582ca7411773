//! Temporary files and folders, listed so that they can be removed when a signal ends the process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every [`AtomicFile`](crate::AtomicFile) and [`Scratch`] folder, for a process that is about to die.
/// Until the result is dropped, other threads can neither make nor install one.
#[must_use]
pub fn remove_temporaries() -> impl Sized {
    let paths = paths();
    paths.iter().for_each(|path| remove(path));
    paths
}

fn remove(path: &Path) {
    let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

/// A path that is removed when this is dropped.
pub(crate) struct Temporary(PathBuf);

impl Temporary {
    /// No signal comes between `make` and the listing of what it has made.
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

/// A temporary folder, which is removed with its content.
pub struct Scratch(Temporary);

impl Scratch {
    /// Makes one in the system's folder for temporary files.
    pub fn new() -> io::Result<Self> {
        Temporary::new(|| Ok(((), tempfile::tempdir()?.keep()))).map(|((), folder)| Self(folder))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0.0
    }
}
