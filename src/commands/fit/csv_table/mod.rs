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
mod list;
mod number;
mod unit;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

pub(super) use self::column::{Column, ColumnType, Parsed};
use self::layout::{Layout, Record};
pub(super) use self::list::{ListColumns, ListField, ListTable, list_name};
pub(super) use self::number::DecimalMark;
pub(super) use self::unit::{Scale, Unit, main_dimension};
use crate::files;

/// The first cell of a row that sums up the others.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// A message lists at most this many column names.
const MAX_LISTED_NAMES: usize = 60;

/// The header and the rows of a CSV file, still as text. [`Column`] parses the cells.
pub(super) struct CsvTable {
    /// What messages call the file.
    pub name: String,
    header_line: u64,
    delimiter: u8,
    /// How many columns the file has. Any others have been added by [`CsvTable::add_column`].
    width: usize,
    columns: Vec<StoredColumn>,
    /// The cells of all rows in one buffer, which takes far less memory than a buffer per row.
    cells: StringRecord,
    rows: Vec<Row>,
}

struct StoredColumn {
    name: String,
    /// One cell per row, if the file's own cells do not count.
    rewritten: Option<StringRecord>,
    /// The mark that the user has given, or that the notation implies. Without one, the cells must
    /// show it.
    decimal_mark: Option<DecimalMark>,
}

#[derive(Clone)]
struct Row {
    line: u64,
    /// The positions of the row's cells in [`CsvTable::cells`].
    cells: Range<usize>,
}

impl CsvTable {
    /// Reads a table whose header names one of `known_columns`. The path `-` is standard input.
    pub(super) fn read(
        path: &Path,
        known_columns: &[&str],
        decimal_mark: Option<DecimalMark>,
    ) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let failure = format!("cannot read {name}");
        // `Layout::check` recognises an open quote by a line break at the end of the text.
        let text = files::read_text(path)? + "\n";
        let layout = Layout::detect(&text, known_columns).context(failure.clone())?;
        let column = |name: &str| StoredColumn { name: name.into(), rewritten: None, decimal_mark };
        let columns: Vec<_> = layout.header.cells().map(column).collect();
        let mut table = Self {
            name,
            header_line: layout.header.line,
            delimiter: layout.delimiter,
            width: columns.len(),
            columns,
            cells: StringRecord::new(),
            rows: Vec::new(),
        };
        table.read_rows(&text, &layout).context(failure)?;
        Ok(table)
    }

    fn read_rows(&mut self, text: &str, layout: &Layout) -> Result<()> {
        for record in Record::all_in(text, layout.delimiter) {
            let record = record?;
            if layout.is_data(&record) {
                layout.check(&record)?;
                let start = self.cells.len();
                self.cells.extend(record.cells());
                self.rows.push(Row { line: record.line, cells: start..self.cells.len() });
            }
        }
        let line = self.header_line;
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
        match &self.columns[column].rewritten {
            Some(cells) => &cells[row],
            None => self.written_cell(row, column),
        }
    }

    fn written_cell(&self, row: usize, column: usize) -> &str {
        self.rows[row].cells.clone().nth(column).map_or("", |position| &self.cells[position])
    }

    /// The header as the file has it.
    pub(super) fn written_header(&self) -> impl Iterator<Item = &str> {
        self.columns[..self.width].iter().map(|column| &*column.name)
    }

    /// A row as the file has it.
    pub(super) fn written_row(&self, row: usize) -> impl Iterator<Item = &str> {
        (0..self.width).map(move |column| self.written_cell(row, column))
    }

    /// Gives a column other cells, one per row.
    pub(super) fn rewrite_column(&mut self, index: usize, cells: StringRecord) {
        self.columns[index].rewritten = Some(cells);
    }

    /// Adds a column with one cell per row.
    pub(super) fn add_column(
        &mut self,
        name: String,
        cells: StringRecord,
        decimal_mark: Option<DecimalMark>,
    ) {
        self.columns.push(StoredColumn { name, rewritten: Some(cells), decimal_mark });
    }

    /// Removes `rows`, which must be in ascending order.
    pub(super) fn remove_rows(&mut self, rows: &[usize]) {
        if rows.is_empty() {
            return;
        }
        let is_kept = |row: &usize| rows.binary_search(row).is_err();
        for cells in self.columns.iter_mut().filter_map(|column| column.rewritten.as_mut()) {
            *cells = (0..cells.len()).filter(is_kept).map(|row| &cells[row]).collect();
        }
        let kept = (0..self.rows.len()).filter(is_kept);
        self.rows = kept.map(|row| self.rows[row].clone()).collect();
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        (0..self.columns.len()).map(|index| self.column_at(index))
    }

    pub(super) fn column_at(&self, index: usize) -> Column<'_> {
        Column::new(self, index, &self.columns[index].name)
    }

    /// Whether a column is called `name`, in any letter case.
    pub(super) fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| same_name(&column.name, name))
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
            [] => {
                let names = self.columns().map(|column| column.name);
                bail!("{}: {}", self.name, no_such_column(name, self.header_line, names))
            }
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

fn no_such_column<'a>(name: &str, line: u64, names: impl Iterator<Item = &'a str>) -> String {
    let names = names.filter(|name| !name.is_empty());
    let names: Vec<_> = names.take(MAX_LISTED_NAMES).map(excerpt).collect();
    format!("there is no column `{name}`; line {line} names {}", names.join(", "))
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.trim().to_lowercase()
}

/// The start of a cell, in quotes for a message.
pub(super) fn excerpt(cell: &str) -> String {
    const MAX_CHARS: usize = 40;
    let start: String = cell.chars().take_while(|c| !c.is_control()).take(MAX_CHARS).collect();
    format!("`{start}{}`", if start.len() < cell.len() { "…" } else { "" })
}
