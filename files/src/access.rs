//! Who may read an output.

use std::fs::File;
use std::io;
use std::path::Path;

/// Who may read an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever could read the file that it replaces. A new file follows the umask.
    Usual,
    /// Only its owner.
    Private,
}

/// Creates `path`, which is to replace `destination`. It is at no time more readable than it ends up.
#[cfg(unix)]
pub(crate) fn create(path: &Path, destination: &Path, access: Access) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;

    let create = |mode| File::options().write(true).create_new(true).mode(mode).open(path);
    match (access, destination.metadata()) {
        (Access::Private, _) => create(0o600),
        (Access::Usual, Err(_)) => create(0o666),
        (Access::Usual, Ok(earlier)) => {
            create(0o600).inspect(|file| copy_permissions(destination, &earlier, file))
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn create(path: &Path, _: &Path, _: Access) -> io::Result<File> {
    File::create_new(path)
}

/// Where a step is not allowed, or the file system has no permissions, `file` stays private.
#[cfg(unix)]
fn copy_permissions(source: &Path, earlier: &std::fs::Metadata, file: &File) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let mut mode = earlier.mode() & 0o777;
    if fchown(file, None, Some(earlier.gid())).is_ok() {
        copy_access_list(source, file);
    } else {
        // The file now has another group, which gets no more than everyone.
        mode &= 0o707 | (mode & 0o007) << 3;
    }
    let _ = file.set_permissions(PermissionsExt::from_mode(mode));
    let _ = fchown(file, Some(earlier.uid()), None);
}

/// With a POSIX ACL, the group's bits of a mode are only a limit on the entries of that list.
#[cfg(target_os = "linux")]
fn copy_access_list(source: &Path, file: &File) {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};

    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 1 << 16];
    let _ = match getxattr(source, NAME, &mut list[..]) {
        Ok(length) => fsetxattr(file, NAME, &list[..length], XattrFlags::empty()),
        // The folder may have handed one down.
        Err(_) => fremovexattr(file, NAME),
    };
}

#[cfg(all(unix, not(target_os = "linux")))]
fn copy_access_list(_: &Path, _: &File) {}
