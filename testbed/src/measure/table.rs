//! The CSV file of an experiment, which grows by a row with each run.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::Outcome;
use crate::Error;

/// The last column, which says `ok` or why a run failed.
pub(super) const STATUS: &str = "status";
const FAILED: &str = "failed: ";

pub(super) struct Table {
    path: PathBuf,
    file: File,
    /// The runs that it had already, by the cells of their points.
    earlier: BTreeMap<Vec<String>, VecDeque<Outcome>>,
}

impl Table {
    /// `columns` are the parameters, and then the figure.
    pub(super) fn open<'a>(
        path: &Path,
        columns: impl Iterator<Item = &'a str>,
        anew: bool,
    ) -> Result<Self, Error> {
        let (name, header): (_, Vec<_>) = (path.display(), columns.chain([STATUS]).collect());
        let unusable = |cause: std::io::Error| Error::Input(format!("cannot use {name}: {cause}"));
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::Input(format!(
                "cannot use {name}: a table must be a regular file, to be resumed"
            )));
        }
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).open(path).map_err(unusable)?;
        seffer_files::lock(&file).map_err(|_| {
            Error::Input(format!(
                "another seffer is writing {name}; wait for it, or name another file"
            ))
        })?;
        let mut content = Vec::new();
        if !anew {
            file.read_to_end(&mut content).map_err(unusable)?;
        }
        let mut table = Self { path: path.to_owned(), file, earlier: BTreeMap::new() };
        let whole = table.read(&content, &header).map_err(|cause| {
            Error::Input(format!("{name}{cause}, so it is not this experiment's; name another file, or replace it with --force"))
        })?;
        table.file.set_len(whole as u64).map_err(unusable)?;
        if whole == 0 {
            table.write(header)?;
        }
        Ok(table)
    }

    /// Gives how many bytes belong to whole rows: an interruption may have cut the last one short.
    fn read(&mut self, content: &[u8], header: &[&str]) -> Result<usize, String> {
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(content);
        let (mut row, mut whole) = (csv::StringRecord::new(), 0);
        loop {
            let (line, read) = (reader.position().line(), reader.read_record(&mut row));
            let end = reader.position().byte() as usize;
            let is_cut = end == content.len() && !content.ends_with(b"\n");
            let cells: Vec<&str> =
                row.iter().map(|cell| cell.trim_start_matches('\u{feff}')).collect();
            match (read, &cells[..]) {
                (Ok(false), _) => return Ok(content.len()),
                (_, cells) if whole == 0 && cells != header => {
                    return Err(format!(" does not have the columns {}", header.join(", ")));
                }
                _ if is_cut => return Ok(whole),
                _ if whole == 0 => {}
                (Ok(_), [point @ .., figure, status]) if cells.len() == header.len() => {
                    let outcome = match (status.strip_prefix(FAILED), figure.parse()) {
                        (Some(cause), _) => Err(cause.to_owned()),
                        (None, Ok(figure)) => Ok(figure),
                        _ => return Err(format!(":{line} has no figure")),
                    };
                    self.earlier
                        .entry(point.iter().map(|&cell| cell.into()).collect())
                        .or_default()
                        .push_back(outcome);
                }
                _ => return Err(format!(":{line} does not have {} cells of text", header.len())),
            }
            whole = end;
        }
    }

    /// The outcome of a run at this point that it had already, if one is left.
    pub(super) fn take(&mut self, point: &[String]) -> Option<Outcome> {
        self.earlier.get_mut(point)?.pop_front()
    }

    /// How many of the rows that it had already are not taken.
    pub(super) fn untaken(&self) -> u64 {
        self.earlier.values().map(|outcomes| outcomes.len() as u64).sum()
    }

    pub(super) fn append(&mut self, point: &[String], outcome: &Outcome) -> Result<(), Error> {
        let last = match outcome {
            Ok(figure) => [figure.to_string(), "ok".to_owned()],
            Err(cause) => [String::new(), format!("{FAILED}{cause}")],
        };
        self.write(point.iter().chain(&last))
    }

    fn write(&mut self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), Error> {
        let mut row = csv::Writer::from_writer(Vec::new());
        let written =
            row.write_record(cells).map_err(std::io::Error::from).and_then(|()| row.flush());
        written
            .and_then(|()| self.file.write_all(row.get_ref()))
            .map_err(|cause| Error::Input(format!("cannot write {}: {cause}", self.path.display())))
    }
}
