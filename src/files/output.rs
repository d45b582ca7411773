//! Decides whether a command may write a file, and replaces the file atomically.
//!
//! Every output goes through here:
//!
//! ```text
//! let output = Output::claim(&args.output, OutputKind::Model, args.force, &args.traces)?;
//! let model = long_work()?;
//! output.write(&model.to_json())?;
//! ```
//!
//! For content that is streamed, call [`Output::prepare_with`] and then [`PendingOutput::commit`]. For
//! a file that an agent, a collector or an experiment will open and lock itself, drop the claim.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use seffer_files::{Access, AtomicFile, lock};

use super::{OutputKind, is_trace, location};
use crate::signals;

/// A file that this command may write.
pub(crate) struct Output {
    path: PathBuf,
    kind: OutputKind,
    force: bool,
    /// The file that will be replaced, locked against other seffer processes.
    existing: Option<File>,
}

impl Output {
    /// Fails if `path` cannot or must not be written. Call it before any long work.
    ///
    /// `inputs` are all the files that the command reads; `-` is standard input. `force` allows
    /// replacing any file except an input and one that another seffer is writing.
    pub(crate) fn claim(
        path: &Path,
        kind: OutputKind,
        force: bool,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let mut output = Self { path: path.to_owned(), kind, force, existing: None };
        let name = path.display();
        ensure!(!path.exists() || path.is_file(), "cannot write {name}: it must be a regular file");
        if inputs.into_iter().any(|input| is_same_file(input.as_ref(), path)) {
            let what = if is_trace(path) { "a trace that is " } else { "" };
            bail!("{name} is {what}read by this command; name another file to write");
        }
        output.existing = output.lock_existing()?;
        // Appending to a file needs no permission to write to its folder.
        if output.existing.is_none()
            || !matches!(kind, OutputKind::CollectorTrace | OutputKind::ExperimentTable)
        {
            output.check_folder()?;
        }
        Ok(output)
    }

    pub(crate) fn write(self, text: &str) -> Result<()> {
        self.prepare(text)?.commit()
    }

    /// Writes `text` and its checksum to a temporary file beside the output.
    pub(crate) fn prepare(self, text: &str) -> Result<PendingOutput> {
        let with_checksum = self.kind.checksum_format().map(|format| format.add_to(text));
        let text = with_checksum.as_deref().unwrap_or(text);
        Ok(self.prepare_with(|file| file.write_all(text.as_bytes()))?.0)
    }

    /// Lets `write` fill a temporary file beside the output, and passes on what it returns.
    pub(crate) fn prepare_with<T>(
        self,
        write: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<(PendingOutput, T)> {
        signals::clean_up_before_dying()?;
        // Traces and shards hold recorded calls, so new ones are private. One that replaces an
        // earlier one keeps its permissions, as the user may have shared it on purpose.
        let is_private = match self.kind {
            OutputKind::Trace | OutputKind::CollectorTrace | OutputKind::RepeatableTrace => {
                !is_trace(&self.path)
            }
            kind => kind == OutputKind::Shard && !self.path.exists(),
        };
        let access = if is_private { Access::Private } else { Access::Inherited };
        let mut temporary = AtomicFile::new(&self.path, access).with_context(|| self.failure())?;
        let written = write(temporary.file()).with_context(|| self.failure())?;
        temporary.file().sync_all().with_context(|| self.failure())?;
        Ok((PendingOutput { output: self, temporary }, written))
    }

    /// Opens and locks the existing file, if there is one. Fails if it must not be replaced.
    fn lock_existing(&self) -> Result<Option<File>> {
        let name = self.path.display();
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| self.failure())?,
        };
        ensure!(
            lock(&file).is_ok(),
            "{name} is being written by another seffer; wait for it, or name another file"
        );
        // An empty file, as `mktemp` makes, has nothing to lose.
        if !self.force
            && file.metadata()?.len() > 0
            && let Some(reason) = self.kind.reason_to_keep(&self.path).context(self.failure())?
        {
            bail!("{name} {reason}; choose another name, or replace it with --force");
        }
        Ok(Some(file))
    }

    /// Fails unless a new file can be created beside the output.
    fn check_folder(&self) -> Result<()> {
        let named = self.path.parent().filter(|folder| *folder != Path::new(""));
        let named = named.unwrap_or(Path::new("."));
        ensure!(named.is_dir(), "{}: there is no folder {}", self.failure(), named.display());
        let real = location(&self.path);
        let folder = real.parent().unwrap_or(named);
        // Only the error's kind is kept, as its text would name the temporary file.
        let probe = tempfile::tempfile_in(folder).map_err(|error| io::Error::from(error.kind()));
        probe.map(drop).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// A complete output that is not yet in its place. Dropping it leaves the existing file as it was.
#[must_use]
pub(crate) struct PendingOutput {
    output: Output,
    temporary: AtomicFile,
}

impl PendingOutput {
    /// Replaces the output atomically.
    pub(crate) fn commit(mut self) -> Result<()> {
        // The file may have appeared or been edited since it was claimed.
        drop(self.output.existing.take());
        drop(self.output.lock_existing()?);
        self.temporary.commit().map(drop).with_context(|| self.output.failure())
    }
}

/// Whether both paths lead to the same regular file, also through symbolic or hard links.
fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = if input == Path::new("-") {
        Handle::stdin()
    } else if input.is_file() {
        Handle::from_path(input)
    } else {
        // Opening a pipe would wait for its writer.
        return false;
    };
    input.is_ok_and(|input| Handle::from_path(output).is_ok_and(|output| input == output))
}
