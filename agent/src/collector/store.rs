//! The collector's file, which only ever ends after a whole request.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use seffer_files::lock;
use seffer_spans::{Delivery, Resumption};
use seffer_trace::TraceError;

use crate::Error;
use crate::recorder::create_trace;

pub(super) struct Store {
    file: File,
    /// The bytes that are acknowledged.
    length: u64,
}

impl Store {
    /// The store, and whether it continues an earlier one.
    pub(super) fn open(path: &Path, overwrite: bool) -> Result<(Self, bool), Error> {
        let failed = |cause| Error::Create { path: path.to_owned(), cause };
        let refused = |cause: &str| Error::Setting(format!("{} {cause}", path.display()));
        let earlier = match path.metadata() {
            Ok(about) if !about.is_file() => return Err(refused("is not a regular file")),
            Ok(_) => Some(File::options().write(true).open(path).map_err(failed)?),
            Err(_) => None,
        };
        earlier.as_ref().map_or(Ok(()), lock).map_err(failed)?;
        if let Some(file) = earlier
            && !overwrite
        {
            let length = match Resumption::of(path) {
                Ok(Resumption::At(length)) => length,
                Ok(Resumption::Damaged(at)) => {
                    return Err(refused(&format!(
                        "is damaged at byte {at}, and can be read up to there; go on in another file"
                    )));
                }
                Err(error @ (TraceError::Io { .. } | TraceError::Newer { .. })) => {
                    return Err(Error::Setting(error.to_string()));
                }
                _ => return Err(Error::TraceExists { path: path.to_owned() }),
            };
            file.set_len(length).map_err(failed)?;
            return Ok((Self { file, length }, true));
        }
        let header = Delivery::empty_trace();
        let file = create_trace(path, &header, overwrite)?;
        // Not every file system can flush a folder.
        let _ = path
            .canonicalize()
            .and_then(|path| File::open(path.parent().unwrap_or(&path))?.sync_all());
        file.sync_all().map_err(failed)?;
        Ok((Self { file, length: header.len() as u64 }, false))
    }

    /// Returns once `bytes` are on the disk. If it fails, none of them are kept.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut write = || {
            self.file.seek(SeekFrom::Start(self.length))?;
            self.file.write_all(bytes)?;
            self.file.sync_data()
        };
        let written = write();
        match written {
            Ok(()) => self.length += bytes.len() as u64,
            Err(_) => drop(self.file.set_len(self.length)),
        }
        written
    }
}
