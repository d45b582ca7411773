//! What a table's rows were measured on. It is kept beside the table, as `times.csv.subject`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use seffer_files::{Access, AtomicFile};
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::Error;

const HEADING: &str = "# By these checksums `seffer measure` knows the experiment of its table.\n";

/// The file in which an experiment notes what the rows of `table` were measured on.
pub fn subject_file(table: &Path) -> PathBuf {
    table.with_added_extension("subject")
}

pub(super) struct Fingerprint {
    table: PathBuf,
    path: PathBuf,
    files: BTreeMap<String, PathBuf>,
    /// The checksums from before the experiment, of the files that no run has used since.
    unused: BTreeMap<String, u32>,
    /// Of the table's rows.
    rows: Checksums,
    /// What the file at `path` holds.
    saved: Option<Checksums>,
}

/// The settings themselves are not stored, as metadata may hold a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Checksums {
    settings: u32,
    files: BTreeMap<String, u32>,
}

impl Fingerprint {
    /// Fails if a file of another kind has its name, unless `force`.
    pub(super) fn of(experiment: &Experiment, table: &Path, force: bool) -> Result<Self, Error> {
        let path = subject_file(table);
        let saved = fs::read_to_string(&path).ok().and_then(|text| toml::from_str(&text).ok());
        if saved.is_none() && path.exists() && !force {
            return Err(Error::Input(format!(
                "{} exists already, and is not from an experiment; name another table, or replace it with --force",
                path.display()
            )));
        }
        let files = experiment.subject_files();
        let settings = crc32fast::hash(experiment.settings.as_bytes());
        let (unused, rows) = (checksums(&files), Checksums { settings, files: BTreeMap::new() });
        Ok(Self { table: table.to_owned(), path, files, unused, rows, saved })
    }

    /// Takes over the table's earlier rows. Fails unless they were measured on the same subject.
    pub(super) fn resume(&mut self) -> Result<(), Error> {
        if let Some(difference) = self.difference() {
            return Err(Error::Input(format!(
                "{} is not this experiment's, as {difference}; name another file, or begin anew with --force",
                self.table.display()
            )));
        }
        self.rows.files.extend(self.saved.iter().flat_map(|saved| saved.files.clone()));
        Ok(())
    }

    fn difference(&self) -> Option<String> {
        let Some(saved) = &self.saved else {
            return Some(format!("{} is missing", self.path.display()));
        };
        if saved.settings != self.rows.settings {
            return Some("the command, the operation or the warm-up has changed".into());
        }
        // A file that is no longer named belonged to a value that the design has dropped.
        let mut files = saved.files.iter();
        let changed =
            files.find(|(name, sum)| self.unused.get(*name).is_some_and(|now| now != *sum));
        changed.map(|(name, _)| format!("{name} has changed"))
    }

    /// Call it after each run, with the files that it named. One that the first such run has
    /// changed is an output of the command, and no part of the subject.
    pub(super) fn note_run(&mut self, names: &[String]) -> Result<(), Error> {
        for (name, before) in names.iter().filter_map(|name| self.unused.remove_entry(name)) {
            if checksum(&self.files[&name]).is_ok_and(|after| after == before) {
                self.rows.files.insert(name, before);
            }
        }
        if self.saved.as_ref() != Some(&self.rows) {
            self.save()?;
            self.saved = Some(self.rows.clone());
        }
        Ok(())
    }

    fn save(&self) -> Result<(), Error> {
        let text = toml::to_string(&self.rows).expect("checksums are plain data");
        let written = AtomicFile::new(&self.path, Access::Usual).and_then(|mut draft| {
            write!(draft.file(), "{HEADING}{text}")?;
            draft.install().map(drop)
        });
        written
            .map_err(|cause| Error::Input(format!("cannot write {}: {cause}", self.path.display())))
    }
}

/// A program may be executable but not readable, so such files are left out.
fn checksums(files: &BTreeMap<String, PathBuf>) -> BTreeMap<String, u32> {
    files.iter().filter_map(|(name, path)| Some((name.clone(), checksum(path).ok()?))).collect()
}

fn checksum(path: &Path) -> io::Result<u32> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hasher.finalize())
}
