//! Reads CSV tables as people and spreadsheets save them.
//!
//! ```text
//! Load test, 3 May     a title above the header is skipped
//! size;cached;ms       the header decides the delimiter
//! 1.500;TRUE;12,5      1500, true and 12.5, as `ms` shows that the decimal mark is a comma
//! 20;false;n/a         the last cell is missing
//! Total;;12,5          see `CsvTable::remove_totals`
//! ```

mod column;
mod layout;
mod number;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

pub(super) use self::column::{Column, ColumnType};
use self::layout::{Layout, Record};
pub(super) use self::number::DecimalMark;
use crate::files;

/// The first cell of a row that sums up the others.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// The header and the rows of a CSV file, still as text. [`Column`] parses the cells.
pub(super) struct CsvTable {
    /// What messages call the file.
    pub name: String,
    layout: Layout,
    /// The cells of all rows in one buffer, which takes far less memory than a buffer per row.
    cells: StringRecord,
    rows: Vec<Row>,
    /// The mark that the user has given. Without one, the cells must show it.
    decimal_mark: Option<DecimalMark>,
}

struct Row {
    line: u64,
    /// The positions of the row's cells in [`CsvTable::cells`].
    cells: Range<usize>,
}

impl CsvTable {
    /// Reads a table whose header names `known_column`. The path `-` is standard input.
    pub(super) fn read(
        path: &Path,
        known_column: Option<&str>,
        decimal_mark: Option<DecimalMark>,
    ) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let failure = format!("cannot read {name}");
        // `Layout::check` recognises an open quote by a line break at the end of the text.
        let text = files::read_text(path)? + "\n";
        let layout = Layout::detect(&text, known_column).context(failure.clone())?;
        let mut table =
            Self { name, layout, cells: StringRecord::new(), rows: Vec::new(), decimal_mark };
        table.read_rows(&text).context(failure)?;
        Ok(table)
    }

    fn read_rows(&mut self, text: &str) -> Result<()> {
        for record in Record::all_in(text, self.layout.delimiter) {
            let record = record?;
            if self.layout.is_data(&record) {
                self.layout.check(&record)?;
                let start = self.cells.len();
                self.cells.extend(record.cells());
                self.rows.push(Row { line: record.line, cells: start..self.cells.len() });
            }
        }
        let line = self.layout.header.line;
        ensure!(!self.rows.is_empty(), "there are no rows below the header in line {line}");
        Ok(())
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The line of the file in which `row` starts.
    pub(super) fn line(&self, row: usize) -> u64 {
        self.rows[row].line
    }

    /// The text of a cell, which is empty if the row ends before it.
    pub(super) fn cell(&self, row: usize, column: usize) -> &str {
        self.rows[row].cells.clone().nth(column).map_or("", |position| &self.cells[position])
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let names = self.layout.header.cells().enumerate();
        names.map(|(index, name)| Column { table: self, index, name })
    }

    /// Finds the column called `name`. If there is none in that letter case, any case will do.
    pub(super) fn column(&self, name: &str) -> Result<Column<'_>> {
        let named = || self.columns().filter(|column| !column.name.is_empty());
        let mut matches: Vec<_> = named().filter(|column| column.name == name).collect();
        if matches.is_empty() {
            matches.extend(named().filter(|column| same_name(column.name, name)));
        }
        match matches[..] {
            [only] => Ok(only),
            [] => bail!("{}: {}", self.name, self.layout.no_such_column(name)),
            [first, second, ..] => bail!(
                "{}: columns {} and {} are both called `{name}`; rename one",
                self.name,
                first.index + 1,
                second.index + 1
            ),
        }
    }

    /// Removes a last row that sums up the others, and returns its line.
    pub(super) fn remove_totals(&mut self) -> Option<u64> {
        let last = self.rows.len().checked_sub(1)?;
        let label = self.cell(last, 0);
        // A label that other rows have too is an ordinary category.
        let is_total = TOTALS.iter().any(|word| same_name(label.trim_end_matches(':'), word))
            && (0..last).all(|row| self.cell(row, 0) != label);
        if is_total { self.rows.pop().map(|row| row.line) } else { None }
    }
}

fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.trim().to_lowercase()
}

/// The start of a cell, in quotes for a message.
fn excerpt(cell: &str) -> String {
    const MAX_CHARS: usize = 40;
    let start: String = cell.chars().take_while(|c| !c.is_control()).take(MAX_CHARS).collect();
    format!("`{start}{}`", if start.len() < cell.len() { "…" } else { "" })
}
