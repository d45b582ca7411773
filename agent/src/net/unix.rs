//! A listening Unix socket that cleans up its file.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::net::{UnixListener, UnixStream};

/// Removes its file when it is dropped.
pub(super) struct Listener {
    pub(super) socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub(super) async fn bind(path: &Path) -> io::Result<Self> {
        if is_abandoned(path).await {
            fs::remove_file(path)?;
        }
        Ok(Self { socket: UnixListener::bind(path)?, path: path.to_owned() })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Whether `path` is a socket that a killed process has left behind.
async fn is_abandoned(path: &Path) -> bool {
    let is_refused = |cause: io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
    fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
        && UnixStream::connect(path).await.is_err_and(is_refused)
}
