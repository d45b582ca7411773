//! Notes what the rows of a table were measured on, so that only the same experiment resumes it.
//! The checksums for `times.csv` are kept beside it, in `times.csv.subject`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use seffer_files::{Access, AtomicFile, text};
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::Error;

const HEADING: &str = "# By these checksums `seffer measure` knows the experiment of its table.\n";

/// The file that says what the rows of `table` were measured on.
pub fn provenance_file(table: &Path) -> PathBuf {
    table.with_added_extension("subject")
}

pub(super) struct Provenance {
    path: PathBuf,
    files: BTreeMap<String, PathBuf>,
    /// The checksums from before the experiment, for the files that no run has used yet.
    unused: BTreeMap<String, u32>,
    /// The checksums that the table's rows depend on.
    current: Checksums,
    /// The checksums in the file at `path`.
    saved: Option<Checksums>,
}

/// The settings themselves are not stored, because metadata may hold a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Checksums {
    settings: u32,
    files: BTreeMap<String, u32>,
}

impl Provenance {
    /// Reads the saved checksums. Without `force`, this fails if another kind of file is there.
    pub(super) fn open(experiment: &Experiment, table: &Path, force: bool) -> Result<Self, Error> {
        let path = provenance_file(table);
        let saved = text::read(&path).ok().and_then(|text| toml::from_str(&text).ok());
        if saved.is_none() && path.exists() && !force {
            let cause = format!("{} exists already, and is not from an experiment", path.display());
            return Err(Error::Other(cause + "; name another table, or replace it with --force"));
        }
        let files = experiment.benchmark_files();
        // A program may be executable but not readable, so unreadable files are left out.
        let unused = files.iter().filter_map(|(name, path)| Some((name.clone(), crc(path).ok()?)));
        let settings = crc32fast::hash(experiment.settings.as_bytes());
        let current = Checksums { settings, files: BTreeMap::new() };
        Ok(Self { path, unused: unused.collect(), files, current, saved })
    }

    /// Accepts the earlier rows of `table`, or fails if they were measured on something else.
    pub(super) fn resume(&mut self, table: &Path) -> Result<(), Error> {
        // A file that is no longer named belonged to a value that the design has dropped.
        let differs =
            |(name, old): &(&String, &u32)| self.unused.get(*name).is_some_and(|now| now != *old);
        let difference = match &self.saved {
            None => format!("{} is missing", self.path.display()),
            Some(saved) if saved.settings != self.current.settings => {
                "the command, the operation or the warm-up has changed".into()
            }
            Some(saved) if let Some((name, _)) = saved.files.iter().find(differs) => {
                format!("{name} has changed")
            }
            Some(saved) => {
                self.current = saved.clone();
                return Ok(());
            }
        };
        let cause = format!("{} is not this experiment's, as {difference}", table.display());
        Err(Error::Other(cause + "; name another file, or begin anew with --force"))
    }

    /// Call this after each run, with the files that the run named. If the first run that names a
    /// file changes it, then that file is an output of the command, and its checksum is not kept.
    pub(super) fn note_run(&mut self, names: &[String]) -> Result<(), Error> {
        for (name, before) in names.iter().filter_map(|name| self.unused.remove_entry(name)) {
            if crc(&self.files[&name]).is_ok_and(|after| after == before) {
                self.current.files.insert(name, before);
            }
        }
        if self.saved.as_ref() != Some(&self.current) {
            self.save().map_err(|cause| Error::cannot("write", self.path.display(), cause))?;
            self.saved = Some(self.current.clone());
        }
        Ok(())
    }

    fn save(&self) -> io::Result<()> {
        let text = toml::to_string(&self.current).expect("checksums are plain data");
        let mut output = AtomicFile::new(&self.path, Access::Inherited)?;
        write!(output.file(), "{HEADING}{text}")?;
        output.commit().map(drop)
    }
}

fn crc(path: &Path) -> io::Result<u32> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = crc32fast::Hasher::new();
    while !file.fill_buf()?.is_empty() {
        hasher.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(hasher.finalize())
}
