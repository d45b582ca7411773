//! An external merge sort, for more records than fit into memory.
//!
//! ```text
//! pushed:  5 2 8 | 1 9 4 | 7      memory is sorted into a temporary file whenever it is full
//! files:   2 5 8 | 1 4 9 | 7      draining merges the files: 1 2 4 5 7 8 9
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

/// This many bytes are held in memory. Tests have a tiny limit, so that they use files.
const MEMORY_LIMIT: usize = if cfg!(test) { 1 << 9 } else { 40 << 20 };
/// This many files are merged into one, to stay under the limit on open files.
const MAX_FILES: usize = 48;
const BUFFER_BYTES: usize = 1 << 16;

type Key = [u64; 3];

/// Sorts records of bytes by keys of three numbers. Records with equal keys keep their order.
#[derive(Default)]
pub struct Sorter {
    /// Each record's key, and where it lies in `bytes`.
    index: Vec<(Key, u32, u32)>,
    bytes: Vec<u8>,
    files: Vec<File>,
}

impl Sorter {
    /// Adds the record that `write` appends to the given buffer.
    pub fn push(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let end = u32::try_from(self.bytes.len()).map_err(|_| io::ErrorKind::FileTooLarge)?;
        self.index.push((key, start as u32, end));
        if self.bytes.len() + size_of_val(&self.index[..]) > MEMORY_LIMIT {
            self.spill()
        } else {
            Ok(())
        }
    }

    /// Passes every record to `visit`, in the order of the keys.
    pub fn drain(mut self, mut visit: impl FnMut(Key, &[u8]) -> io::Result<()>) -> io::Result<()> {
        if self.files.is_empty() {
            return self.drain_memory(&mut visit);
        }
        self.spill()?;
        drop((self.index, self.bytes));
        merge(self.files, &mut visit)
    }

    fn drain_memory(&mut self, visit: Sink) -> io::Result<()> {
        self.index.sort_unstable();
        for (key, start, end) in self.index.drain(..) {
            visit(key, &self.bytes[start as usize..end as usize])?;
        }
        self.bytes.clear();
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = to_file(|sink| self.drain_memory(sink))?;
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
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?);
    fill(&mut |[a, b, c], record| {
        out.write_all([a, b, c, record.len() as u64].map(u64::to_le_bytes).as_flattened())?;
        out.write_all(record)
    })?;
    let mut file = out.into_inner()?;
    file.rewind()?;
    Ok(file)
}

fn merge(files: Vec<File>, visit: Sink) -> io::Result<()> {
    let mut files: Vec<_> =
        files.into_iter().map(|file| BufReader::with_capacity(BUFFER_BYTES, file)).collect();
    // The heap holds the key of each file's next record. The file's number makes the sort stable.
    let head = |file: &mut BufReader<File>, number: usize| -> io::Result<_> {
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut words = [[0; 8]; 4];
        file.read_exact(words.as_flattened_mut())?;
        let [a, b, c, length] = words.map(u64::from_le_bytes);
        Ok(Some(Reverse(([a, b, c], number, length as usize))))
    };
    let mut heads = BinaryHeap::new();
    let mut record = Vec::new();
    for (number, file) in files.iter_mut().enumerate() {
        heads.extend(head(file, number)?);
    }
    while let Some(Reverse((key, number, length))) = heads.pop() {
        record.resize(length, 0);
        files[number].read_exact(&mut record)?;
        visit(key, &record)?;
        heads.extend(head(&mut files[number], number)?);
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
            let record = |number: u16| {
                (
                    [rng.random_range(0..9), 0, rng.random_range(0..3)],
                    number.to_string().into_bytes(),
                )
            };
            let mut records: Vec<(Key, Vec<u8>)> = (0..length).map(record).collect();
            let mut sorter = Sorter::default();
            let mut sorted = Vec::new();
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
