//! The records of a table, as places in one text, so that a long table takes few allocations.

use anyhow::Result;
use csv::{ReaderBuilder, StringRecord};
use rayon::prelude::*;

/// Text is split in pieces of about so many bytes, side by side.
const PIECE: usize = 1 << 20;

/// Records that are not blank.
pub(crate) struct Grid {
    /// Each cell is followed by one byte that is not part of it.
    text: String,
    /// For each piece of the text, where its cells start, and where another would.
    starts: Vec<Vec<u32>>,
    records: Vec<Record>,
}

#[derive(Clone, Copy)]
struct Record {
    line: u32,
    piece: u32,
    first: u32,
    width: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub line: u64,
    text: &'a str,
    starts: &'a [u32],
}

impl Grid {
    /// The first `limit` records of `text`, by the whole grammar of CSV.
    pub(super) fn parse(text: &str, delimiter: u8, limit: usize) -> Result<Self> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        let (mut reader, mut cells) = (builder.from_reader(text.as_bytes()), StringRecord::new());
        let mut grid = Self { text: String::new(), starts: vec![vec![0]], records: Vec::new() };
        while grid.len() < limit && reader.read_record(&mut cells)? {
            // A record's position lies before the empty lines that precede it.
            let line = cells.position().map_or(0, |start| {
                let rest = text.as_bytes()[start.byte() as usize..].iter();
                start.line() as u32 + rest.take_while(|byte| **byte == b'\n').count() as u32
            });
            let first = grid.starts[0].len() as u32 - 1;
            for cell in &cells {
                grid.text.extend([cell, "\n"]);
                grid.starts[0].push(grid.text.len() as u32);
            }
            let record = Record { line, piece: 0, first, width: cells.len() as u32 };
            if !record.row(&grid.text, &grid.starts[0]).is_blank() {
                grid.records.push(record);
            }
        }
        Ok(grid)
    }

    /// All records of `text`. Without quotes they are its lines, which are found much faster.
    pub(super) fn new(mut text: String, delimiter: u8) -> Result<Self> {
        if text.contains('"') {
            return Self::parse(&text, delimiter, usize::MAX);
        }
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < text.len() {
            let least = text.floor_char_boundary((start + PIECE).min(text.len() - 1));
            let end = text[least..].find('\n').map_or(text.len(), |at| least + at + 1);
            pieces.push(start..end);
            start = end;
        }
        let pieces: Vec<_> =
            pieces.into_par_iter().map(|piece| split(&text, piece, delimiter)).collect();
        let (mut grid, mut above) = (Self { text, starts: Vec::new(), records: Vec::new() }, 0);
        for (piece, (starts, records, lines)) in (0..).zip(pieces) {
            grid.records.extend(records.iter().map(|r| Record {
                line: above + r.line,
                piece,
                ..*r
            }));
            grid.starts.push(starts);
            above += lines;
        }
        Ok(grid)
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn row(&self, at: usize) -> Row<'_> {
        let record = self.records[at];
        record.row(&self.text, &self.starts[record.piece as usize])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|at| self.row(at))
    }

    pub(super) fn retain(&mut self, keep: impl Fn(Row) -> bool) {
        self.records.retain(|r| keep(r.row(&self.text, &self.starts[r.piece as usize])));
    }

    pub(super) fn pop(&mut self) {
        self.records.pop();
    }
}

/// The starts of the cells in some whole lines, their records, and how many lines they are.
fn split(text: &str, piece: std::ops::Range<usize>, delimiter: u8) -> (Vec<u32>, Vec<Record>, u32) {
    let (mut starts, mut records, mut line) = (vec![piece.start as u32], Vec::new(), 0);
    let mut place = piece.start as u32;
    for bytes in text[piece].split_inclusive('\n').map(str::as_bytes) {
        let first = starts.len() - 1;
        // Every place is written, and kept only after a delimiter: a branch would be mispredicted.
        starts.resize(first + 1 + bytes.len(), 0);
        let mut next = first + 1;
        for byte in bytes {
            place += 1;
            starts[next] = place;
            next += usize::from(*byte == delimiter);
        }
        starts.truncate(next + 1);
        line += 1;
        let record = Record { line, piece: 0, first: first as u32, width: (next - first) as u32 };
        if !record.row(text, &starts).is_blank() {
            records.push(record);
        }
    }
    (starts, records, line)
}

impl Record {
    fn row<'a>(self, text: &'a str, starts: &'a [u32]) -> Row<'a> {
        let starts = &starts[self.first as usize..][..=self.width as usize];
        Row { line: self.line.into(), text, starts }
    }
}

impl<'a> Row<'a> {
    pub(super) fn width(self) -> usize {
        self.starts.len() - 1
    }

    /// The cell as it stands; empty if the row ends before it.
    #[inline]
    pub(super) fn raw(self, column: usize) -> &'a str {
        match self.starts.get(column..column + 2) {
            Some(&[start, next]) => &self.text[start as usize..next as usize - 1],
            _ => "",
        }
    }

    /// The cell without the spaces around it.
    pub(crate) fn cell(self, column: usize) -> &'a str {
        let cell = self.raw(column).trim();
        // A space before the opening quote hides the quotes from the parser.
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.width()).map(move |column| self.cell(column))
    }

    pub(super) fn filled(self) -> impl Iterator<Item = &'a str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    fn is_blank(self) -> bool {
        self.filled().next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_without_quotes_are_split_as_the_parser_splits_them() {
        let lines = ["é,1\n", "\n", " , \n", "a,,b,\n", "22\n", ",x\n", "\n"];
        let text = (0..PIECE / 2).map(|at| lines[at * at / 3 % 7]).collect::<String>() + "end,";
        assert!(text.len() > PIECE);
        let parsed = Grid::parse(&text, b',', usize::MAX).unwrap();
        let split = Grid::new(text, b',').unwrap();
        assert_eq!(parsed.len(), split.len());
        for (a, b) in parsed.iter().zip(split.iter()) {
            assert!(a.line == b.line && a.cells().eq(b.cells()), "line {}", a.line);
        }
    }
}
