//! A file that takes the place of another only once it is complete.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::temporary::Temporary;
use crate::{Access, access, lock};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A hidden file beside its destination. It is removed unless it is [installed](Self::install).
pub struct AtomicFile {
    file: File,
    temporary: Temporary,
    destination: PathBuf,
}

impl AtomicFile {
    /// Begins a file for `path`. If that is a symbolic link, the file is for its target.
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

    /// Renames the file to its destination. It is [locked](lock) while the result stays open.
    ///
    /// # Errors
    /// With [`io::ErrorKind::ResourceBusy`] if the file that it would replace is locked.
    pub fn install(self) -> io::Result<File> {
        // Held across the rename, so that no writer starts on the file that is going away.
        let _earlier = match File::open(&self.destination) {
            Ok(earlier) => lock(&earlier).map(|()| Some(earlier))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        self.temporary.rename(&self.destination)?;
        Ok(self.file)
    }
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
        let mut draft = AtomicFile::new(path, access)?;
        draft.file().write_all(text.as_bytes())?;
        draft.install()
    }

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn permissions_are_kept_unless_the_file_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, Access::Usual, "first").unwrap();
        for kept in [0o600, 0o640, 0o444, 0o666] {
            fs::set_permissions(&path, PermissionsExt::from_mode(kept)).unwrap();
            write(&path, Access::Usual, "next").unwrap();
            assert_eq!(mode(&path), kept);
        }
        write(&path, Access::Private, "last").unwrap();
        assert_eq!(mode(&path), 0o600);
    }

    #[test]
    fn a_file_that_is_still_open_for_writing_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let live = write(&path, Access::Usual, "live").unwrap();
        let refusal = write(&path, Access::Usual, "other").unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::ResourceBusy);
        assert_eq!(fs::read(&path).unwrap(), b"live");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        drop(live);
        write(&path, Access::Usual, "other").unwrap();
    }

    #[test]
    fn a_link_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (link, cycle) = (folder.path().join("link"), folder.path().join("cycle"));
        symlink("target", &link).unwrap();
        for text in ["created", "replaced"] {
            write(&link, Access::Usual, text).unwrap();
            assert_eq!(fs::read_to_string(folder.path().join("target")).unwrap(), text);
        }
        symlink("cycle", &cycle).unwrap();
        assert!(write(&cycle, Access::Usual, "").is_err());
    }
}
