//! Finds the delimiter and the header of a table, which is known as dialect detection.
//!
//! The start of the text is parsed with each delimiter. The one wins that gives a header of several
//! cells, and the most rows of the same width:
//!
//! ```text
//! n;ms       by `;`, the header has two cells, and so do both rows
//! 1;2,5      by `,`, the header has one cell
//! 2;4
//! ```

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::{list_name, no_such_column, same_name};

/// In order of preference. The comma comes last, as it is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The header must be among this many records.
const SAMPLED_RECORDS: usize = 100;

/// One line of the file, or several if a quoted cell holds line breaks.
pub(super) struct Record {
    pub line: u64,
    raw: StringRecord,
}

impl Record {
    /// Parses the records of `text` that have at least one filled cell.
    pub(super) fn all_in(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<Self>> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        let records = builder.from_reader(text.as_bytes()).into_records().map(|raw| {
            let raw = raw?;
            // The parser places a record before the empty lines that precede it.
            let line = raw.position().map_or(0, |start| {
                let rest = text.as_bytes()[start.byte() as usize..].iter();
                start.line() + rest.take_while(|byte| **byte == b'\n').count() as u64
            });
            Ok(Self { line, raw })
        });
        records.filter(|record| !record.as_ref().is_ok_and(|it| it.cells().all(str::is_empty)))
    }

    /// The cells, without the spaces and quotes around them.
    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        // A space before the opening quote hides the quotes from the parser.
        let cells = self.raw.iter().map(str::trim);
        cells.map(|cell| cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(cell))
    }

    fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }
}

pub(super) struct Layout {
    pub delimiter: u8,
    pub header: Record,
}

impl Layout {
    /// The header is the first record that names one of `known_columns`, so a title may precede it.
    pub(super) fn detect(text: &str, known_columns: &[&str]) -> Result<Self> {
        if let Some(layout) = Self::most_regular(text, known_columns)? {
            return Ok(layout);
        }
        let Self { header, .. } = Self::most_regular(text, &[])?.context("it is empty")?;
        bail!(no_such_column(known_columns[0], header.line, header.cells()))
    }

    fn most_regular(text: &str, known_columns: &[&str]) -> Result<Option<Self>> {
        let mut candidates = Vec::new();
        for delimiter in DELIMITERS {
            let sample = Record::all_in(text, delimiter).take(SAMPLED_RECORDS);
            let mut sample = sample.collect::<csv::Result<Vec<_>>>()?;
            let Some(at) = header_position(&sample, known_columns) else { continue };
            let width = sample[at].raw.len();
            let same_width = sample[at..].iter().filter(|record| record.raw.len() == width).count();
            let layout = Self { delimiter, header: sample.swap_remove(at) };
            candidates.push(((width > 1, same_width), layout));
        }
        // Unlike `max_by_key`, this takes the first of equal candidates.
        let best = candidates.into_iter().min_by_key(|(score, _)| Reverse(*score));
        Ok(best.map(|(_, layout)| layout))
    }

    /// Whether `record` lies below the header, and is neither a comment nor the header again.
    pub(super) fn is_data(&self, record: &Record) -> bool {
        let is_comment = record.raw.len() != self.header.raw.len()
            && record.cells().next().is_some_and(|first| first.starts_with('#'));
        record.line > self.header.line && !is_comment && !record.cells().eq(self.header.cells())
    }

    /// Fails if the cells of `record` cannot be matched with the columns.
    pub(super) fn check(&self, record @ Record { line, raw }: &Record) -> Result<()> {
        let width = self.header.raw.len();
        ensure!(
            raw.len() <= width || record.cells().skip(width).all(str::is_empty),
            "line {line} has {} cells, but the header has {width}; put quotes around a cell that \
             holds the delimiter",
            raw.len()
        );
        // An open quote takes the rest of the text into its cell, up to the last line break.
        let is_open = raw[raw.len() - 1].ends_with('\n');
        ensure!(!is_open, "line {line} opens a quote that is never closed");
        Ok(())
    }
}

/// Finds the first record that names one of `known_columns`. If none is known, it finds the first
/// that is more than half as full as the median record. A title of one cell passes neither test.
fn header_position(records: &[Record], known_columns: &[&str]) -> Option<usize> {
    let is_known = |cell: &str| {
        known_columns.iter().any(|name| same_name(cell, name) || same_name(list_name(cell), name))
    };
    let mut widths: Vec<_> = records.iter().map(|record| record.filled_cells().count()).collect();
    widths.sort_unstable();
    let median = *widths.get(widths.len() / 2)?;
    records.iter().position(|record| {
        let width = record.filled_cells().count();
        if known_columns.is_empty() {
            2 * width > median
        } else {
            width >= median.min(2) && record.cells().any(is_known)
        }
    })
}
