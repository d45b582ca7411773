//! The collector's file, which only ever ends after a whole request.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use seffer_files::lock;
use seffer_trace::file::Scanner;
use seffer_trace::{Form, TraceError};

use crate::Error;
use crate::recorder::create_trace;

pub(super) struct TraceFile {
    file: File,
    /// The length up to which requests have been acknowledged.
    length: u64,
}

impl TraceFile {
    /// Opens or creates the file, and also returns whether it continues an earlier trace.
    pub(super) fn open(path: &Path, overwrite: bool) -> Result<(Self, bool), Error> {
        let failed = |cause| Error::Create { path: path.to_owned(), cause };
        let earlier = match path.metadata() {
            Ok(about) if !about.is_file() => return Err(refused(path, "is not a regular file")),
            Ok(_) => Some(File::options().write(true).open(path).map_err(failed)?),
            Err(_) => None,
        };
        earlier.as_ref().map_or(Ok(()), lock).map_err(failed)?;
        let header = Form::Collected.empty_trace();
        if let Some(mut file) = earlier
            && !overwrite
        {
            let length = resumable_length(path)?;
            file.set_len(length).map_err(failed)?;
            // What follows is of the current version, whichever the trace was begun in.
            file.write_all(&header).map_err(failed)?;
            return Ok((Self { file, length }, true));
        }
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

/// The length at which an earlier trace can be continued. Whatever follows is a write that was cut
/// off, and so was never acknowledged.
fn resumable_length(path: &Path) -> Result<u64, Error> {
    let unreadable = |error: TraceError| Error::Setting(error.to_string());
    let trace = match Scanner::open(path) {
        Ok(trace) if trace.form() == Form::Collected => trace,
        Err(error @ (TraceError::Io { .. } | TraceError::Newer { .. })) => {
            return Err(unreadable(error));
        }
        _ => return Err(Error::TraceExists { path: path.to_owned() }),
    };
    let scan = trace.scan(|_, _| Ok(true)).map_err(TraceError::io(path)).map_err(unreadable)?;
    if scan.ends_in_damage {
        let at = scan.end;
        let cause =
            format!("is damaged at byte {at}, and can be read up to there; go on in another file");
        return Err(refused(path, &cause));
    }
    Ok(scan.end)
}

fn refused(path: &Path, cause: &str) -> Error {
    Error::Setting(format!("{} {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collector_goes_on_after_the_last_whole_block() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let length = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            resumable_length(file.path())
        };
        let empty = Form::Collected.empty_trace();
        let bytes = [&empty[..], &seffer_spans::name_blocks(&[(1, "a".into())])].concat();
        assert_eq!(length(&bytes).unwrap(), bytes.len() as u64);
        assert_eq!(length(&bytes[..bytes.len() - 1]).unwrap(), empty.len() as u64);
        assert!(matches!(length(&Form::Calls.empty_trace()), Err(Error::TraceExists { .. })));
    }
}
