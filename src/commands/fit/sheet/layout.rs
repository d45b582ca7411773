//! Finds the delimiter, the header and the rows in the text of a table.

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

/// In order of preference: a comma is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The header is looked for among so many records.
const PROBE: usize = 100;

/// A record that is not blank.
pub(crate) struct Row {
    pub line: u64,
    cells: StringRecord,
}

pub(super) struct Layout {
    pub delimiter: u8,
    pub header: Row,
    pub rows: Vec<Row>,
}

impl Row {
    /// The cell without the spaces around it; empty if the row ends before it.
    pub(crate) fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).unwrap_or("").trim();
        // A space before the opening quote hides the quotes from the parser.
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).map(|column| self.cell(column))
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    fn is_comment(&self, header: &Row) -> bool {
        self.cell(0).starts_with('#') && self.cells.len() != header.cells.len()
    }
}

impl Layout {
    /// The header is the first row that names the column `key`, so any title may stand above it.
    pub(super) fn find(text: &str, key: Option<&str>) -> Result<Self> {
        let probes = DELIMITERS.map(|delimiter| {
            (delimiter, records(text, delimiter).take(PROBE).flatten().collect::<Vec<_>>())
        });
        let best = |key: Option<&str>| {
            let found = probes.iter().filter_map(|(delimiter, rows)| {
                header(rows, key).map(|at| (*delimiter, at, regularity(&rows[at..]), &rows[at]))
            });
            found.rev().max_by_key(|(_, _, regularity, _)| *regularity)
        };
        let (.., likeliest) = best(None).context("it is empty")?;
        let Some((delimiter, at, ..)) = best(key) else {
            bail!(no_such_column(key.unwrap_or_default(), likeliest));
        };
        let mut records = records(text, delimiter).skip(at);
        let header = records.next().context("it is empty")??;
        let mut rows = records.collect::<Result<Vec<_>>>()?;
        rows.retain(|row| !row.is_comment(&header) && !row.cells().eq(header.cells()));
        ensure!(!rows.is_empty(), "there are no rows below the header in line {}", header.line);
        rows.iter().try_for_each(|row| check(row, &header))?;
        Ok(Self { delimiter, header, rows })
    }
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.trim().to_lowercase()
}

pub(super) fn no_such_column(name: &str, header: &Row) -> String {
    let names: Vec<_> = header.filled().take(40).map(excerpt).collect();
    format!("there is no column `{name}`; line {} names {}", header.line, names.join(", "))
}

/// The start of a cell, quoted for a message.
pub(super) fn excerpt(cell: &str) -> String {
    let start: String = cell.chars().take_while(|c| !c.is_control()).take(40).collect();
    format!("`{start}{}`", if start.len() < cell.len() { "…" } else { "" })
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let row = move |record: csv::Result<StringRecord>| {
        let cells = record?;
        // A record's position lies before the empty lines that precede it.
        let line = cells.position().map_or(0, |start| {
            let rest = text.bytes().skip(start.byte() as usize);
            start.line() + rest.take_while(|byte| *byte == b'\n').count() as u64
        });
        Ok(Row { line, cells })
    };
    let rows = builder.from_reader(text.as_bytes()).into_records().map(row);
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.filled().next().is_none()))
}

/// The first row that names `key`, or else is nearly full. A title of one cell is neither.
fn header(rows: &[Row], key: Option<&str>) -> Option<usize> {
    let mut widths: Vec<_> = rows.iter().map(|row| row.filled().count()).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    rows.iter().position(|row| {
        let width = row.filled().count();
        match key {
            Some(key) => width >= usual.min(2) && row.cells().any(|cell| same_name(cell, key)),
            None => 2 * width > usual,
        }
    })
}

/// Whether the first of `rows` has several cells, and how many rows have just as many.
fn regularity(rows: &[Row]) -> (bool, usize) {
    let width = rows[0].cells.len();
    (width > 1, rows.iter().filter(|row| row.cells.len() == width).count())
}

fn check(row: &Row, header: &Row) -> Result<()> {
    let (line, width) = (row.line, header.cells.len());
    ensure!(
        row.cells().skip(width).all(str::is_empty),
        "line {line} has {} cells, but the header has {width}; put quotes around a cell that \
         holds the delimiter",
        row.cells.len()
    );
    // Such a quote takes the rest of the text into its cell.
    let last = row.cells.iter().next_back().unwrap_or("");
    ensure!(!last.ends_with('\n'), "line {line} opens a quote that is never closed");
    Ok(())
}
