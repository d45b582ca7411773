//! Prints text in aligned columns.

use std::fmt;

use seffer_proto::printable;

/// Rows of cells. The first `name_columns` are aligned left, and the numbers after them right.
pub(crate) struct Table {
    name_columns: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(name_columns: usize) -> Self {
        Self { name_columns, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        let cells = cells.into_iter().map(|cell| printable(&cell.into()).into_owned());
        self.rows.push(cells.collect());
    }

    fn width(&self, column: usize) -> usize {
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widths: Vec<usize> = (0..columns).map(|column| self.width(column)).collect();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
                // A width in `format!` would panic above 65,535.
                let padding = " ".repeat(width - cell.chars().count());
                if column < self.name_columns {
                    format!("{cell}{padding}")
                } else {
                    format!("{padding}{cell}")
                }
            });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
