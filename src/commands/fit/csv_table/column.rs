//! Infers the type of a column, and parses its cells.

use std::cmp::Ordering;
use std::collections::HashMap;

use anyhow::{Result, anyhow, ensure};
use seffer_proto::Scalar;

use super::{CsvTable, DecimalMark, excerpt};

/// What people write for a missing number or flag. Among categories, these are ordinary names.
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "–", "?"];
/// How programs and spreadsheets write a number that is not finite, without its sign.
const NOT_FINITE: [&str; 8] =
    ["nan", "inf", "infinity", "∞", "#div/0!", "#num!", "1.#inf", "1.#ind"];
/// The type of a column is inferred from this many cells.
const SAMPLED_CELLS: usize = 1000;

/// The type of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Number,
    Flag,
    Category,
}

#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub(super) table: &'a CsvTable,
    pub index: usize,
    pub name: &'a str,
}

impl<'a> Column<'a> {
    fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.table.row_count()).map(move |row| self.table.cell(row, self.index))
    }

    /// The type that at least half of the cells have, so that one bad cell cannot change it.
    pub(crate) fn infer_type(self) -> ColumnType {
        let sample: Vec<_> =
            self.cells().filter(|it| !is_missing(it)).take(SAMPLED_CELLS).collect();
        let mostly = |test: fn(&str) -> bool| {
            2 * sample.iter().filter(|cell| test(cell)).count() >= sample.len()
        };
        if mostly(|cell| DecimalMark::BOTH.iter().any(|mark| mark.parse(cell).is_some())) {
            ColumnType::Number
        } else if mostly(|cell| parse_flag(cell).is_some()) {
            ColumnType::Flag
        } else {
            ColumnType::Category
        }
    }

    /// Quotes the first cell if every cell starts like a number, as `12 ms` and `$5` do.
    pub(crate) fn example_quantity(self) -> Option<String> {
        let starts_like_number = |cell: &str| {
            let digits = cell.trim_start_matches(['-', '$', '€', '£', ' ']);
            digits.starts_with(|first: char| first.is_ascii_digit())
        };
        let mut cells = self.cells().filter(|cell| !is_missing(cell)).peekable();
        let first = excerpt(cells.peek()?);
        cells.all(starts_like_number).then_some(first)
    }

    /// Parses each cell as a value of `kind`. A missing cell becomes [`Scalar::Unset`].
    pub(crate) fn parse(self, kind: ColumnType) -> Result<Vec<Scalar>> {
        let (parsed, expected) = match kind {
            ColumnType::Number => (self.numbers(self.decimal_mark()?), "a number"),
            ColumnType::Flag => (self.parse_with(parse_flag), "true or false"),
            ColumnType::Category => return Ok(self.categories()),
        };
        parsed.map_err(|row| {
            anyhow!(
                "{} is not {expected} like the rest of its column; correct or empty the cell, or \
                 name the column in --categories",
                self.describe_cell(row)
            )
        })
    }

    /// The error is the first row whose cell neither parses nor is missing.
    fn parse_with(self, parse: impl Fn(&str) -> Option<Scalar>) -> Result<Vec<Scalar>, usize> {
        let value = |(row, cell)| match parse(cell) {
            Some(value) => Ok(value),
            None if is_missing(cell) => Ok(Scalar::Unset),
            None => Err(row),
        };
        self.cells().enumerate().map(value).collect()
    }

    fn numbers(self, mark: DecimalMark) -> Result<Vec<Scalar>, usize> {
        let floats = self.parse_with(|cell| mark.parse(cell).map(Scalar::Number))?;
        if floats.iter().all(|float| float.number().abs() < Scalar::FLOAT_INTEGERS) {
            return Ok(floats);
        }
        // Floats round ids and times in nanoseconds, so a column of whole numbers is read exactly.
        let integers = self.parse_with(|cell| mark.parse_integer(cell).map(Scalar::from_integer));
        Ok(integers.unwrap_or(floats))
    }

    fn categories(self) -> Vec<Scalar> {
        // Equal names share one allocation.
        let mut known = HashMap::from([("", Scalar::Unset)]);
        let value =
            |cell| known.entry(cell).or_insert_with(|| Scalar::Category(cell.into())).clone();
        self.cells().map(value).collect()
    }

    /// The mark that the user gave, or that this column shows, or that all other columns agree on.
    fn decimal_mark(self) -> Result<DecimalMark> {
        let is_ambiguous = |cell| {
            has_mark(cell) && DecimalMark::Point.parse(cell) != DecimalMark::Comma.parse(cell)
        };
        if !self.cells().any(has_mark) {
            return Ok(DecimalMark::Point);
        }
        if let Some(mark) = self.table.decimal_mark.or_else(|| self.evident_mark()) {
            return Ok(mark);
        }
        let Some(row) = self.cells().position(is_ambiguous) else { return Ok(DecimalMark::Point) };
        let numeric =
            self.table.columns().filter(|column| column.infer_type() == ColumnType::Number);
        let mut marks: Vec<_> = numeric.filter_map(Column::evident_mark).collect();
        marks.dedup();
        if let [agreed] = marks[..] {
            return Ok(agreed);
        }
        // Where commas separate the cells, `1.234` is a fraction.
        ensure!(
            self.table.layout.delimiter == b',' && self.table.cell(row, self.index).contains('.'),
            "{} may hold a decimal mark or a thousands separator; give --decimal point or \
             --decimal comma",
            self.describe_cell(row)
        );
        Ok(DecimalMark::Point)
    }

    /// The mark with which more of the column's cells are numbers, if there is one.
    fn evident_mark(self) -> Option<DecimalMark> {
        let marked = || self.cells().filter(|cell| has_mark(cell));
        let numbers = |mark: DecimalMark| marked().filter_map(|cell| mark.parse(cell)).count();
        match numbers(DecimalMark::Point).cmp(&numbers(DecimalMark::Comma)) {
            Ordering::Greater => Some(DecimalMark::Point),
            Ordering::Less => Some(DecimalMark::Comma),
            Ordering::Equal => None,
        }
    }

    fn describe_cell(self, row: usize) -> String {
        let [name, cell] = [self.name, self.table.cell(row, self.index)].map(excerpt);
        format!("{}, line {}, column {name}: {cell}", self.table.name, self.table.line(row))
    }
}

fn has_mark(cell: &str) -> bool {
    cell.contains(['.', ','])
}

fn is_missing(cell: &str) -> bool {
    let unsigned = cell.strip_prefix(['+', '-', '−']).unwrap_or(cell);
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
        || NOT_FINITE.iter().any(|word| unsigned.eq_ignore_ascii_case(word))
        || unsigned.contains(['e', 'E']) && unsigned.parse() == Ok(f64::INFINITY)
}

fn parse_flag(cell: &str) -> Option<Scalar> {
    cell.to_ascii_lowercase().parse().ok().map(Scalar::Bool)
}
