//! Atomic replacement of a file: write a temporary file, then rename it over the destination.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::temporary::Temporary;
use crate::{Access, access};

/// The most symbolic links that are followed in a row. Linux has the same limit.
const MAX_LINKS: usize = 40;

/// An output file that appears at its destination only when [`Self::commit`] is called.
///
/// Until then it is a hidden file in the same folder, and dropping this value removes it.
pub struct AtomicFile {
    file: File,
    temporary: Temporary,
    destination: PathBuf,
}

impl AtomicFile {
    /// Starts a file that will replace `path`, or the target of `path` if that is a symbolic link.
    pub fn new(path: &Path, access: Access) -> io::Result<Self> {
        let destination = follow_links(path)?;
        let folder = destination.parent().unwrap_or(Path::new(""));
        let (file, temporary) = Temporary::new(|| {
            let create = |path: &Path| access::create(path, &destination, access);
            Ok(tempfile::Builder::new().prefix(".seffer-").make_in(folder, create)?.keep()?)
        })?;
        lock(&file)?;
        Ok(Self { file, temporary, destination })
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Renames the file to its destination. It stays [locked](lock) until the result is closed.
    ///
    /// # Errors
    /// Fails with [`io::ErrorKind::ResourceBusy`] if the file that it would replace is locked.
    pub fn commit(self) -> io::Result<File> {
        // The old file stays locked during the rename, so that no other writer starts on it.
        let _replaced = match File::open(&self.destination) {
            Ok(replaced) => lock(&replaced).map(|()| Some(replaced))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        self.temporary.rename(&self.destination)?;
        Ok(self.file)
    }
}

/// Takes the advisory lock that tells other processes that `file` is being written. Closing the
/// file releases it.
///
/// # Errors
/// Fails with [`io::ErrorKind::ResourceBusy`] if another writer holds the lock.
pub fn lock(file: &File) -> io::Result<()> {
    // On Windows a lock would shut out readers too.
    if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another seffer is writing it"));
    }
    // Other errors are ignored, because a file system without locks can still be written to.
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn write(path: &Path, access: Access, text: &str) -> io::Result<File> {
        let mut output = AtomicFile::new(path, access)?;
        output.file().write_all(text.as_bytes())?;
        output.commit()
    }

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn a_file_appears_only_when_it_is_complete() {
        let folder = crate::TemporaryFolder::new().unwrap();
        let path = folder.path().join("out");
        let mut output = AtomicFile::new(&path, Access::Inherited).unwrap();
        output.file().write_all(b"whole").unwrap();
        assert!(!path.exists());
        output.commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole");
    }

    #[test]
    fn permissions_are_kept_unless_the_file_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, Access::Inherited, "first").unwrap();
        for kept in [0o600, 0o640, 0o444, 0o666] {
            fs::set_permissions(&path, PermissionsExt::from_mode(kept)).unwrap();
            write(&path, Access::Inherited, "next").unwrap();
            assert_eq!(mode(&path), kept);
        }
        write(&path, Access::Private, "last").unwrap();
        assert_eq!(mode(&path), 0o600);
    }

    #[test]
    fn a_file_that_is_still_open_for_writing_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let live = write(&path, Access::Inherited, "live").unwrap();
        let error = write(&path, Access::Inherited, "other").unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ResourceBusy);
        assert_eq!(fs::read(&path).unwrap(), b"live");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        drop(live);
        write(&path, Access::Inherited, "other").unwrap();
    }

    #[test]
    fn a_link_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        symlink("target", &link).unwrap();
        for text in ["created", "replaced"] {
            write(&link, Access::Inherited, text).unwrap();
            assert_eq!(fs::read_to_string(folder.path().join("target")).unwrap(), text);
        }
        let cycle = folder.path().join("cycle");
        symlink("cycle", &cycle).unwrap();
        assert!(write(&cycle, Access::Inherited, "").is_err());
    }
}
