//! Creates the trace file, so that it appears with its header or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use seffer_files::{Access, AtomicFile};
use seffer_trace::Form;

use crate::Error;

/// Returns the new file, locked and with `header` written. After an error an old file is untouched.
pub(crate) fn create_trace(path: &Path, header: &[u8], overwrite: bool) -> Result<File, Error> {
    let created = match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) if !overwrite => return Err(Error::TraceExists { path: path.to_owned() }),
        // A pipe or device is written to, never replaced.
        Ok(found) if !found.is_file() => {
            File::create(path).and_then(|mut file| file.write_all(header).map(|()| file))
        }
        _ => install(path, header),
    };
    created.map_err(|cause| Error::Create { path: path.to_owned(), cause })
}

fn install(path: &Path, header: &[u8]) -> io::Result<File> {
    // A new trace is private. One that replaces a trace keeps its permissions, which the user chose.
    let access = if Form::of(path).is_ok() { Access::Inherited } else { Access::Private };
    let mut replacement = AtomicFile::new(path, access)?;
    replacement.file().write_all(header)?;
    replacement.commit()
}
