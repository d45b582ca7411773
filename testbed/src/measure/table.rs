//! The CSV file of an experiment, which grows by a row with each run.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{File, OpenOptions};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Measurement, STATUS};
use crate::Error;

/// In the status of a failed run, this comes before the cause.
const FAILED: &str = "failed: ";

pub(super) struct Table {
    path: PathBuf,
    writer: csv::Writer<File>,
    /// The rows that the file had already, by the cells of their points.
    earlier: BTreeMap<Vec<String>, VecDeque<Measurement>>,
}

impl Table {
    /// Opens or creates a regular file. The `columns` are the parameters, then the measured value.
    pub(super) fn open<'a>(
        path: &Path,
        columns: impl Iterator<Item = &'a str>,
        anew: bool,
    ) -> Result<Self, Error> {
        let name = path.display();
        let unusable = |cause| Error::cannot("use", &name, cause);
        let file = OpenOptions::new().read(true).append(true).create(true).open(path);
        let mut file = file.map_err(unusable)?;
        if seffer_files::lock(&file).is_err() {
            let advice = "wait for it, or name another file";
            return Err(Error::Other(format!("another seffer is writing {name}; {advice}")));
        }
        let mut content = Vec::new();
        if !anew {
            file.read_to_end(&mut content).map_err(unusable)?;
        }
        let header: Vec<_> = columns.chain([STATUS]).collect();
        let writer = csv::Writer::from_writer(file);
        let mut table = Self { path: path.to_owned(), writer, earlier: BTreeMap::new() };
        let intact = table.read(&content, &header).map_err(|cause| {
            let advice = "name another file, or replace it with --force";
            Error::Other(format!("{name}{cause}, so it is not this experiment's; {advice}"))
        })?;
        table.writer.get_ref().set_len(intact as u64).map_err(unusable)?;
        if intact == 0 {
            table.write(header)?;
        }
        Ok(table)
    }

    /// Reads the earlier rows, and returns how many bytes belong to whole ones, because an
    /// interruption may have cut the last one short. An error is worded to follow the file's name.
    fn read(&mut self, content: &[u8], header: &[&str]) -> Result<usize, String> {
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(content);
        let mut row = csv::StringRecord::new();
        let mut intact = 0;
        loop {
            let line = reader.position().line();
            let read = reader.read_record(&mut row);
            let end = reader.position().byte() as usize;
            let cells: Vec<&str> = row.iter().collect();
            match (read, &cells[..]) {
                (Ok(false), _) => return Ok(content.len()),
                _ if intact == 0 && cells != header => {
                    return Err(format!(" does not have the columns {}", header.join(", ")));
                }
                _ if end == content.len() && !content.ends_with(b"\n") => return Ok(intact),
                _ if intact == 0 => {}
                (Ok(_), [point @ .., value, status]) if cells.len() == header.len() => {
                    let measurement = match status.strip_prefix(FAILED) {
                        Some(cause) => Err(cause.to_owned()),
                        None => {
                            Ok(value.parse().or(Err(format!(":{line} has no measured value")))?)
                        }
                    };
                    let point = point.iter().map(|&cell| cell.into()).collect();
                    self.earlier.entry(point).or_default().push_back(measurement);
                }
                _ => return Err(format!(":{line} does not have {} cells of text", header.len())),
            }
            intact = end;
        }
    }

    /// Takes the next of the earlier rows for this point, if one is left.
    pub(super) fn take(&mut self, point: &[String]) -> Option<Measurement> {
        self.earlier.get_mut(point)?.pop_front()
    }

    /// How many of the earlier rows have not been taken.
    pub(super) fn untaken(&self) -> u64 {
        self.earlier.values().map(|rows| rows.len() as u64).sum()
    }

    pub(super) fn append(&mut self, point: &[String], result: &Measurement) -> Result<(), Error> {
        let last = match result {
            Ok(value) => [value.to_string(), "ok".to_owned()],
            Err(cause) => [String::new(), format!("{FAILED}{cause}")],
        };
        self.write(point.iter().chain(&last))
    }

    fn write(&mut self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), Error> {
        let written = self.writer.write_record(cells).and_then(|()| Ok(self.writer.flush()?));
        written.map_err(|cause| Error::cannot("write", self.path.display(), cause))
    }
}
