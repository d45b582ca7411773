//! Tables as people and their spreadsheets save them.

mod cells;
mod grid;
mod layout;
mod number;
mod read;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::files;
pub(super) use cells::Cells;
use grid::{Grid, Row};
use layout::{Header, Layout, excerpt, no_such_column, same_name};
pub(super) use number::Decimal;

/// What stands for a missing number or flag. Among categories, these are names like any other.
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "–", "?"];
/// How programs and spreadsheets write a number that is not finite, without its sign.
const UNDEFINED: [&str; 8] =
    ["nan", "inf", "infinity", "∞", "#div/0!", "#num!", "1.#inf", "1.#ind"];
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// So many rows decide what kind a column is.
const PROBE: usize = 1000;

pub(super) struct Sheet {
    /// What messages call the file.
    pub name: String,
    pub header: Header,
    pub rows: Grid,
    delimiter: u8,
    decimal: Option<Decimal>,
}

/// What the cells of a column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Flag,
    Category,
}

impl Sheet {
    /// Reads a table that has the column `key`. Without `decimal`, its cells must show the mark.
    pub(super) fn read(path: &Path, key: Option<&str>, decimal: Option<Decimal>) -> Result<Self> {
        let name = match path.to_str() {
            Some("-") => "standard input".to_owned(),
            _ => path.display().to_string(),
        };
        let layout = Layout::find(files::read_text(path)?, key);
        let Layout { delimiter, header, rows } =
            layout.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, header, rows, delimiter, decimal })
    }

    /// Removes a last row that sums up the others, and gives its line.
    pub(super) fn remove_totals(&mut self) -> Option<u64> {
        let others = self.rows.len().checked_sub(1)?;
        let last = self.rows.row(others);
        let (label, line) = (last.cell(0), last.line);
        let is_total = TOTALS.iter().any(|word| same_name(label.trim_end_matches(':'), word))
            && self.texts(0).take(others).all(|cell| cell != label);
        is_total.then(|| self.rows.pop()).map(|()| line)
    }

    /// The column called `name`: in that letter case if there is one, or else in any.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let named = self.header.cells().enumerate().filter(|(_, cell)| !cell.is_empty());
            named.filter(|(_, cell)| is_match(cell)).map(|(at, _)| at).collect()
        };
        let exact = matching(&|cell| cell == name);
        let found = if exact.is_empty() { matching(&|cell| same_name(cell, name)) } else { exact };
        match found[..] {
            [only] => Ok(only),
            [] => bail!("{}: {}", self.name, no_such_column(name, &self.header)),
            [a, b, ..] => {
                let (file, a, b) = (&self.name, a + 1, b + 1);
                bail!("{file}: columns {a} and {b} are both called `{name}`; rename one")
            }
        }
    }

    /// What most cells of a column are, so that a bad one cannot change its kind.
    pub(super) fn kind(&self, column: usize) -> Kind {
        let cells = self.texts(column).filter(|cell| !is_missing(cell));
        let cells: Vec<_> = cells.take(PROBE).collect();
        let mostly = |test: fn(&str) -> bool| {
            2 * cells.iter().filter(|cell| test(cell)).count() >= cells.len()
        };
        if mostly(|cell| Decimal::BOTH.iter().any(|decimal| decimal.parse(cell).is_some())) {
            Kind::Number
        } else if mostly(|cell| flag(cell).is_some()) {
            Kind::Flag
        } else {
            Kind::Category
        }
    }

    /// A cell that looks like a quantity, if the whole column does.
    pub(super) fn quantity(&self, column: usize) -> Option<String> {
        let starts_as_number = |cell: &str| {
            let digits = cell.trim_start_matches(['-', '$', '€', '£', ' ']);
            digits.starts_with(|first: char| first.is_ascii_digit())
        };
        let mut cells = self.texts(column).filter(|cell| !is_missing(cell)).peekable();
        let first = excerpt(cells.peek()?);
        cells.all(starts_as_number).then_some(first)
    }

    fn texts(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.cell(column))
    }

    /// The mark that the column shows, or else the one that all other columns agree on.
    fn decimal(&self, column: usize) -> Result<Decimal> {
        if let Some(decimal) = self.decimal.or_else(|| self.shown_decimal(column, usize::MAX)) {
            return Ok(decimal);
        }
        let is_ambiguous = |row: &Row| {
            let cell = row.cell(column);
            cell.contains(['.', ',']) && Decimal::Point.parse(cell) != Decimal::Comma.parse(cell)
        };
        let Some(row) = self.rows.iter().find(is_ambiguous) else { return Ok(Decimal::Point) };
        let numeric = (0..self.header.cells().count()).filter(|&at| self.kind(at) == Kind::Number);
        let mut shown: Vec<_> =
            numeric.filter_map(|at| self.shown_decimal(at, usize::MAX)).collect();
        shown.dedup();
        if let [agreed] = shown[..] {
            return Ok(agreed);
        }
        ensure!(
            self.delimiter == b',' && row.cell(column).contains('.'),
            "{} may hold a decimal mark or a thousands separator; give --decimal point or \
             --decimal comma",
            self.place(row, column)
        );
        Ok(Decimal::Point)
    }

    /// The convention under which more cells are numbers, in so many `rows` of the column.
    fn shown_decimal(&self, column: usize, rows: usize) -> Option<Decimal> {
        let [point, comma] = Decimal::BOTH.map(|decimal| {
            let marked = self.texts(column).take(rows).filter(|cell| cell.contains(['.', ',']));
            marked.filter_map(|cell| decimal.parse(cell)).count()
        });
        (point != comma).then_some(if point > comma { Decimal::Point } else { Decimal::Comma })
    }

    fn place(&self, row: Row, column: usize) -> String {
        let [cell, name] = [row.cell(column), self.header.cell(column)].map(excerpt);
        format!("{}, line {}, column {name}: {cell}", self.name, row.line)
    }
}

fn is_missing(cell: &str) -> bool {
    let size = cell.strip_prefix(['+', '-', '−']).unwrap_or(cell);
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
        || UNDEFINED.iter().any(|word| size.eq_ignore_ascii_case(word))
        || size.contains(['e', 'E']) && size.parse() == Ok(f64::INFINITY)
}

fn flag(cell: &str) -> Option<bool> {
    let is = |word| cell.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}
