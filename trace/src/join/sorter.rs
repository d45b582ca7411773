//! Sorts more records than fit into memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

/// So many bytes are held before they go to a file. Tests take the way through files.
const ROOM: usize = if cfg!(test) { 1 << 9 } else { 40 << 20 };
/// So many files are merged into one, to stay under the limit on open files.
const MAX_FILES: usize = 48;

pub(super) type Key = [u64; 3];

/// Records with equal keys stay in the order in which they came.
#[derive(Default)]
pub(super) struct Sorter {
    /// Each record's key, and where it lies in `bytes`.
    index: Vec<(Key, u32, u32)>,
    bytes: Vec<u8>,
    files: Vec<File>,
}

impl Sorter {
    /// `write` appends the record.
    pub(super) fn push(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let end = u32::try_from(self.bytes.len()).map_err(|_| io::ErrorKind::FileTooLarge)?;
        self.index.push((key, start as u32, end));
        if self.bytes.len() + size_of_val(&self.index[..]) > ROOM { self.spill() } else { Ok(()) }
    }

    /// Gives `found` every record, by key.
    pub(super) fn drain(
        mut self,
        mut found: impl FnMut(Key, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.files.is_empty() {
            return self.drain_held(&mut found);
        }
        self.spill()?;
        drop((self.index, self.bytes));
        merge(self.files, &mut found)
    }

    fn drain_held(&mut self, found: Sink) -> io::Result<()> {
        self.index.sort_unstable();
        for (key, start, end) in self.index.drain(..) {
            found(key, &self.bytes[start as usize..end as usize])?;
        }
        self.bytes.clear();
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = to_file(|sink| self.drain_held(sink))?;
        self.files.push(file);
        if self.files.len() >= MAX_FILES {
            let files = std::mem::take(&mut self.files);
            self.files.push(to_file(|sink| merge(files, sink))?);
        }
        Ok(())
    }
}

type Sink<'a> = &'a mut dyn FnMut(Key, &[u8]) -> io::Result<()>;

fn to_file(fill: impl FnOnce(Sink) -> io::Result<()>) -> io::Result<File> {
    let mut out = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
    fill(&mut |[a, b, c], record| {
        out.write_all([a, b, c, record.len() as u64].map(u64::to_le_bytes).as_flattened())?;
        out.write_all(record)
    })?;
    let mut file = out.into_inner()?;
    file.rewind().map(|()| file)
}

fn merge(files: Vec<File>, found: Sink) -> io::Result<()> {
    let mut files =
        Vec::from_iter(files.into_iter().map(|file| BufReader::with_capacity(1 << 16, file)));
    let head = |file: &mut BufReader<File>, nth: usize| -> io::Result<_> {
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut words = [[0; 8]; 4];
        file.read_exact(words.as_flattened_mut())?;
        let [a, b, c, length] = words.map(u64::from_le_bytes);
        Ok(Some(Reverse(([a, b, c], nth, length as usize))))
    };
    let (mut heads, mut record) = (BinaryHeap::new(), Vec::new());
    for (nth, file) in files.iter_mut().enumerate() {
        heads.extend(head(file, nth)?);
    }
    while let Some(Reverse((key, nth, length))) = heads.pop() {
        record.resize(length, 0);
        files[nth].read_exact(&mut record)?;
        found(key, &record)?;
        heads.extend(head(&mut files[nth], nth)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort_in_memory() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for length in [0, 3, 2000] {
            let record = |nth: u16| {
                ([rng.random_range(0..9), 0, rng.random_range(0..3)], nth.to_string().into_bytes())
            };
            let mut records: Vec<(Key, Vec<u8>)> = (0..length).map(record).collect();
            let (mut sorter, mut sorted) = (Sorter::default(), Vec::new());
            for (key, record) in &records {
                sorter.push(*key, |out| out.extend(record)).unwrap();
            }
            let keep = |key, record: &[u8]| {
                sorted.push((key, record.to_vec()));
                Ok(())
            };
            sorter.drain(keep).unwrap();
            records.sort_by_key(|(key, _)| *key);
            assert_eq!(sorted, records);
        }
    }
}
