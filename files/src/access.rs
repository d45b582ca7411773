//! The permissions of output files.

use std::fs::File;
use std::io;
use std::path::Path;

/// Who may read an output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever could read the file that it replaces. A new file follows the umask.
    Inherited,
    /// Only its owner.
    Private,
}

/// Creates the file `path`, which will replace `destination`. At no moment can more users read it
/// than `access` allows.
#[cfg(unix)]
pub(crate) fn create(path: &Path, destination: &Path, access: Access) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;

    let create = |mode| File::options().write(true).create_new(true).mode(mode).open(path);
    match (access, destination.metadata()) {
        (Access::Private, _) => create(0o600),
        (Access::Inherited, Err(_)) => create(0o666),
        (Access::Inherited, Ok(metadata)) => {
            create(0o600).inspect(|file| copy_permissions(destination, &metadata, file))
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn create(path: &Path, _: &Path, _: Access) -> io::Result<File> {
    File::create_new(path)
}

/// Gives `file` the owner, group and mode of `source`. If a step is not allowed, or the file system
/// has no permissions, `file` stays private.
#[cfg(unix)]
fn copy_permissions(source: &Path, metadata: &std::fs::Metadata, file: &File) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let mut mode = metadata.mode() & 0o777;
    if fchown(file, None, Some(metadata.gid())).is_ok() {
        copy_acl(source, file);
    } else {
        // The file has a different group, which must not get more rights than other users have.
        mode &= 0o707 | (mode & 0o007) << 3;
    }
    let _ = file.set_permissions(PermissionsExt::from_mode(mode));
    let _ = fchown(file, Some(metadata.uid()), None);
}

/// Copies the POSIX access control list. If a file has one, the group bits of its mode are only a
/// mask for the list's entries, so copying the mode alone could grant the group too much.
#[cfg(target_os = "linux")]
fn copy_acl(source: &Path, file: &File) {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};

    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 1 << 16];
    let _ = match getxattr(source, NAME, &mut list[..]) {
        Ok(length) => fsetxattr(file, NAME, &list[..length], XattrFlags::empty()),
        // The source has no list, but the new file may have inherited one from its folder.
        Err(_) => fremovexattr(file, NAME),
    };
}

#[cfg(all(unix, not(target_os = "linux")))]
fn copy_acl(_: &Path, _: &File) {}
