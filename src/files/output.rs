//! Decides whether a command may write a file, and writes it whole or not at all.
//!
//! Every output goes through here:
//!
//! ```text
//! let output = Output::claim(&args.output, Kind::Model, args.force, &args.traces)?;
//! let model = long_work()?;
//! output.write(&model.to_json())?;
//! ```
//!
//! Content that is streamed takes [`Output::stage_with`] and then [`Staged::commit`]. A file that
//! stays open, as a collector's does, takes [`Output::check`].

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use seffer_files::{Access, AtomicFile, lock};

use super::{Kind, is_trace, location};
use crate::signals;

/// A file that this command may write.
pub(crate) struct Output {
    path: PathBuf,
    kind: Kind,
    force: bool,
    /// The earlier file, locked against other seffers.
    earlier: Option<File>,
}

impl Output {
    /// Fails if `path` cannot or must not be written. Call it before any long work.
    ///
    /// `inputs` are all the files that the command reads; `-` is standard input. `force` allows
    /// replacing any file but an input, or one that another seffer is writing.
    pub(crate) fn claim(
        path: &Path,
        kind: Kind,
        force: bool,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let mut output = Self { path: path.to_owned(), kind, force, earlier: None };
        let name = path.display();
        ensure!(!path.exists() || path.is_file(), "cannot write {name}: it must be a regular file");
        if inputs.into_iter().any(|input| is_same_file(input.as_ref(), path)) {
            let what = if is_trace(path) { "a trace that is " } else { "" };
            bail!("{name} is {what}read by this command; name another file to write");
        }
        output.earlier = output.lock_earlier()?;
        // A file that is continued needs no new entry in its folder.
        if output.earlier.is_none() || !matches!(kind, Kind::Collected | Kind::Table) {
            output.check_folder()?;
        }
        Ok(output)
    }

    /// Like [`Self::claim`], for a file that an agent, a collector or an experiment will open and
    /// lock itself.
    pub(crate) fn check(
        path: &Path,
        kind: Kind,
        force: bool,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        Self::claim(path, kind, force, inputs).map(drop)
    }

    pub(crate) fn write(self, text: &str) -> Result<()> {
        self.stage(text)?.commit()
    }

    /// Writes `text`, but does not put it in place yet.
    pub(crate) fn stage(self, text: &str) -> Result<Staged> {
        let sealed = self.kind.seal().map(|seal| seal.apply(text));
        let text = sealed.as_deref().unwrap_or(text);
        self.stage_with(|file| file.write_all(text.as_bytes())).map(|(staged, ())| staged)
    }

    /// Likewise for content that is streamed. It also gives what `write` returns.
    pub(crate) fn stage_with<T>(
        self,
        write: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<(Staged, T)> {
        signals::clean_up_before_dying()?;
        // Only an earlier trace can have been shared on purpose. A shard holds recorded calls too.
        let is_private = self.kind.is_trace() && !is_trace(&self.path)
            || matches!(self.kind, Kind::Shard) && !self.path.exists();
        let access = if is_private { Access::Private } else { Access::Usual };
        let mut draft = AtomicFile::new(&self.path, access).with_context(|| self.failure())?;
        let written = write(draft.file()).with_context(|| self.failure())?;
        draft.file().sync_all().with_context(|| self.failure())?;
        Ok((Staged { output: self, draft }, written))
    }

    /// Opens and locks the file that is in the way, if there is one and it may be replaced.
    fn lock_earlier(&self) -> Result<Option<File>> {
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
            && let Some(objection) = self.kind.objection(&self.path).context(self.failure())?
        {
            bail!("{name} {objection}; choose another name, or replace it with --force");
        }
        Ok(Some(file))
    }

    fn check_folder(&self) -> Result<()> {
        let named = self.path.parent().filter(|folder| *folder != Path::new(""));
        let named = named.unwrap_or(Path::new("."));
        ensure!(named.is_dir(), "{}: there is no folder {}", self.failure(), named.display());
        let real = location(&self.path);
        let folder = real.parent().unwrap_or(named);
        // The error's own text would name the probe.
        let probe = tempfile::tempfile_in(folder).map_err(|error| io::Error::from(error.kind()));
        probe.map(drop).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// A complete output that is not yet in its place. Dropping it leaves the earlier file as it was.
#[must_use]
pub(crate) struct Staged {
    output: Output,
    draft: AtomicFile,
}

impl Staged {
    pub(crate) fn commit(mut self) -> Result<()> {
        // The file may have appeared or been edited since it was claimed.
        drop(self.output.earlier.take());
        drop(self.output.lock_earlier()?);
        self.draft.install().map(drop).with_context(|| self.output.failure())
    }
}

/// Whether both name one regular file, by whatever links.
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
