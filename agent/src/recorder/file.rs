//! Creates the trace file, so that it appears with its header or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::Error;

/// The file, with `header` written. An earlier one is replaced only if all else has worked.
pub(crate) fn create_trace(path: &Path, header: &[u8], overwrite: bool) -> Result<File, Error> {
    let created = match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) if !overwrite => Err(io::ErrorKind::AlreadyExists.into()),
        Ok(found) if found.is_file() => {
            path.canonicalize().and_then(|real| install(&real, header, true))
        }
        // A pipe or device is written to, never replaced.
        Ok(_) => File::create(path).and_then(|mut file| file.write_all(header).map(|()| file)),
        Err(_) => install(path, header, overwrite),
    };
    created.map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => Error::TraceExists { path: path.to_owned() },
        _ => Error::Create { path: path.to_owned(), cause },
    })
}

fn install(path: &Path, header: &[u8], overwrite: bool) -> io::Result<File> {
    let folder = path.parent().unwrap_or(Path::new(""));
    // With the usual permissions and errors, which `tempfile`'s own way of opening would change.
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    draft.as_file_mut().write_all(header)?;
    let installed = if overwrite { draft.persist(path) } else { draft.persist_noclobber(path) };
    installed.map_err(|failure| failure.error)
}
