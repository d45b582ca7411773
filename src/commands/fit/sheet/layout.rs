//! Finds the delimiter, the header and the rows in the text of a table.

use anyhow::{Context, Result, bail, ensure};

use super::grid::{Grid, Row};

/// In order of preference: a comma is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The header is looked for among so many records.
const PROBE: usize = 100;

/// The row that names the columns.
pub(crate) struct Header {
    line: u64,
    names: Vec<String>,
}

pub(super) struct Layout {
    pub delimiter: u8,
    pub header: Header,
    pub rows: Grid,
}

impl Header {
    fn of(row: Row) -> Self {
        Self { line: row.line, names: row.cells().map(str::to_owned).collect() }
    }

    pub(crate) fn cell(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Whether `row` lies below this header, and is neither a comment nor the header again.
    fn heads(&self, row: Row) -> bool {
        let first = row.cell(0);
        let is_comment = first.starts_with('#') && row.width() != self.names.len();
        let is_repeat = first == self.names[0] && row.cells().eq(self.cells());
        row.line > self.line && !is_comment && !is_repeat
    }
}

impl Layout {
    /// The header is the first row that names the column `key`, so any title may stand above it.
    pub(super) fn find(text: String, key: Option<&str>) -> Result<Self> {
        let grids = DELIMITERS.iter().map(|delimiter| Grid::parse(&text, *delimiter, PROBE));
        let grids: Vec<_> = grids.collect::<Result<_>>()?;
        let probes: Vec<Vec<_>> = grids.iter().map(|grid| grid.iter().collect()).collect();
        let best = |key: Option<&str>| {
            let found = DELIMITERS.iter().zip(&probes).filter_map(|(delimiter, rows)| {
                header(rows, key).map(|at| (*delimiter, regularity(&rows[at..]), rows[at]))
            });
            let best = found.rev().max_by_key(|(_, regularity, _)| *regularity);
            best.map(|(delimiter, _, row)| (delimiter, Header::of(row)))
        };
        let (_, likeliest) = best(None).context("it is empty")?;
        let Some((delimiter, header)) = best(key) else {
            bail!(no_such_column(key.unwrap_or_default(), &likeliest));
        };
        let mut rows = Grid::new(text, delimiter)?;
        rows.retain(|row| header.heads(row));
        ensure!(rows.len() > 0, "there are no rows below the header in line {}", header.line);
        rows.iter().try_for_each(|row| check(row, &header))?;
        Ok(Self { delimiter, header, rows })
    }
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.trim().to_lowercase()
}

pub(super) fn no_such_column(name: &str, header: &Header) -> String {
    let names: Vec<_> =
        header.cells().filter(|name| !name.is_empty()).take(40).map(excerpt).collect();
    format!("there is no column `{name}`; line {} names {}", header.line, names.join(", "))
}

/// The start of a cell, quoted for a message.
pub(super) fn excerpt(cell: &str) -> String {
    let start: String = cell.chars().take_while(|c| !c.is_control()).take(40).collect();
    format!("`{start}{}`", if start.len() < cell.len() { "…" } else { "" })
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
    let width = rows[0].width();
    (width > 1, rows.iter().filter(|row| row.width() == width).count())
}

fn check(row: Row, header: &Header) -> Result<()> {
    let (line, width) = (row.line, header.names.len());
    ensure!(
        (width..row.width()).all(|column| row.cell(column).is_empty()),
        "line {line} has {} cells, but the header has {width}; put quotes around a cell that \
         holds the delimiter",
        row.width()
    );
    // Such a quote takes the rest of the text into its cell.
    let last = row.raw(row.width() - 1);
    ensure!(!last.ends_with('\n'), "line {line} opens a quote that is never closed");
    Ok(())
}
